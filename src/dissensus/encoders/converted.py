"""Published BERT-style classifiers and sentence encoders, rebuilt in 8 bits from their own weights."""

import json
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open

from dissensus.core.errors import DissensusError
from dissensus.core.progress import log
from dissensus.encoders import locate
from dissensus.encoders.bert import Architecture, graph_of
from dissensus.encoders.network import Network, as_bytes, built_once
from dissensus.encoders.onnx import MAX_TOKENS

_WEIGHTS = "model.safetensors"
_KINDS = ("bert", "distilbert", "roberta", "xlm-roberta")
# A graph of more would pass protobuf's limit of 2 GB.
_MOST_WEIGHTS = 1.5e9
_BERTS_NAMES = {
    r"^(bert|distilbert|roberta)\.": "",
    r"^transformer\.": "encoder.",
    r"\.q_lin\.": ".self.query.",
    r"\.k_lin\.": ".self.key.",
    r"\.v_lin\.": ".self.value.",
    r"\.out_lin\.": ".output.dense.",
    r"\.sa_layer_norm\.": ".attention.output.LayerNorm.",
    r"\.ffn\.lin1\.": ".intermediate.dense.",
    r"\.ffn\.lin2\.": ".output.dense.",
    r"\.output_layer_norm\.": ".output.LayerNorm.",
    r"\.gamma$": ".weight",
    r"\.beta$": ".bias",
    r"^(pooler\.dense|pre_classifier|classifier\.dense)\.": "pooler.",
    r"^classifier\.out_proj\.": "classifier.",
}


@dataclass(frozen=True)
class _Source:
    name: str
    revision: str

    def file(self, name: str) -> Path | None:
        return locate.optional_file(self.name, self.revision, name)

    def settings(self, name: str) -> Any:
        file = self.file(name)
        try:
            return json.loads(file.read_bytes()) if file else {}
        except ValueError as error:
            raise locate.unavailable(self.name, error) from None


@dataclass(frozen=True)
class _Plan:
    """`first_place` is the row of the first token in the table of positions."""

    architecture: Architecture
    tokens: int
    first_place: int


def is_convertible(name: str, revision: str) -> bool:
    """Whether the network, its pooling and its files are all of kinds that `converted` reproduces."""
    source = _Source(name, revision)
    if not _plan(source) or not (source.file("tokenizer.json") or source.file("vocab.txt")):
        return False
    if (file := source.file(_WEIGHTS)) is None:
        return False
    try:
        with safe_open(file, "numpy") as stored:
            names = stored.keys()
            # numpy has no bfloat16.
            return all(stored.get_slice(name).get_dtype() != "BF16" for name in names)
    except SafetensorError as error:
        raise locate.unavailable(name, error) from None


def converted(name: str, revision: str) -> Network:
    return built_once(name, revision, lambda: _build(_Source(name, revision)))


def _plan(source: _Source) -> _Plan | None:
    config = source.settings("config.json")
    kind = config.get("model_type")
    if (
        kind not in _KINDS
        or config.get("hidden_act", config.get("activation")) != "gelu"
        or config.get("position_embedding_type", "absolute") != "absolute"
        or config.get("is_decoder")
        or config.get("auto_map")
    ):
        return None
    layers, heads, width = (
        config.get(berts, config.get(other))
        for berts, other in (
            ("num_hidden_layers", "n_layers"),
            ("num_attention_heads", "n_heads"),
            ("hidden_size", "dim"),
        )
    )
    if 12 * layers * width**2 > _MOST_WEIGHTS:
        return None
    first_place = config.get("pad_token_id", 1) + 1 if kind.endswith("roberta") else 0
    room, epsilon = config["max_position_embeddings"] - first_place, config.get("layer_norm_eps", 1e-12)
    if locate.is_classifier(source.name, source.revision):
        head = Architecture(layers, heads, epsilon, head="Relu" if kind == "distilbert" else "Tanh")
        limit = source.settings("tokenizer_config.json").get("model_max_length", room)
        return _Plan(head, int(min(room, limit, MAX_TOKENS)), first_place)
    # Without sentence-transformers' own files, what it would do is its business.
    modules = {each["type"].rpartition(".")[2]: each["path"] for each in source.settings("modules.json")}
    if set(modules) - {"Normalize"} != {"Transformer", "Pooling"} or modules["Transformer"]:
        return None
    pooling = source.settings(f"{modules['Pooling']}/config.json")
    modes = {key.split("_")[2] for key, used in pooling.items() if key.startswith("pooling_mode_") and used}
    mode = pooling.get("pooling_mode") or "+".join(modes)
    own = source.settings("sentence_bert_config.json")
    prompt = source.settings("config_sentence_transformers.json").get("default_prompt_name")
    if mode not in ("mean", "cls") or prompt or own.get("do_lower_case") or layers < 2:
        return None
    limit = own.get("max_seq_length") or source.settings("tokenizer_config.json").get(
        "model_max_length", room
    )
    pooled = Architecture(layers, heads, epsilon, "mean" if mode == "mean" else "first")
    return _Plan(pooled, int(min(room, limit)), first_place)


def _build(source: _Source) -> Network:
    folder = Path(source.name)
    if not locate.is_folder(source.name):
        folder = locate.snapshot(source.name, source.revision, ("config.json", _WEIGHTS))
    if (plan := _plan(source)) is None:
        raise DissensusError(f"The encoder {source.name!r} lacks files that it had. Restore them.")
    log.info(f"Building {source.name} in 8 bits. This happens once.")
    try:
        weights = _weights(folder / _WEIGHTS)
        graph = graph_of(weights, plan.architecture)
        places = weights["embeddings.position_embeddings.weight"][plan.first_place :][: plan.tokens]
        types = weights.get("embeddings.token_type_embeddings.weight", np.zeros(1, np.float32))
        words = weights["embeddings.word_embeddings.weight"].astype(np.float16)
    except (KeyError, SafetensorError) as error:
        raise locate.unavailable(source.name, ValueError(f"Its weights are incomplete: {error}")) from None
    zero, scale = np.array([[0], [1]], np.float32)
    return Network(
        as_bytes(_tokenizer(source).encode()), as_bytes(graph), words, zero, scale, places + types[0]
    )


def _weights(file: Path) -> dict[str, NDArray[Any]]:
    weights = {}
    with safe_open(file, "numpy") as stored:
        # Sorted, so that a classifier's own first layer replaces a pooler that it does not use.
        for name in sorted(stored.keys(), key=lambda name: "classifier" in name):
            array = stored.get_tensor(name).astype(np.float32, copy=False)
            for pattern, berts in _BERTS_NAMES.items():
                name = re.sub(pattern, berts, name)
            weights[name] = array if name.startswith("embeddings") else array.T
    return weights


def _tokenizer(source: _Source) -> str:
    if file := source.file("tokenizer.json"):
        return file.read_text(encoding="utf-8")
    from tokenizers.implementations.bert_wordpiece import BertWordPieceTokenizer

    if (vocabulary := source.file("vocab.txt")) is None:
        raise locate.unavailable(source.name, ValueError("It has no tokenizer.json or vocab.txt."))
    settings = source.settings("tokenizer_config.json")
    return BertWordPieceTokenizer(
        str(vocabulary),
        handle_chinese_chars=settings.get("tokenize_chinese_chars", True),
        strip_accents=settings.get("strip_accents"),
        lowercase=settings.get("do_lower_case", True),
    ).to_str()
