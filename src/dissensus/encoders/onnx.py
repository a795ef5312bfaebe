"""Encoders that run on onnxruntime, and the plain export of a BERT-style network among them."""

import os
import re
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from dissensus.core.arrays import Bools, Floats, Ints
from dissensus.core.cores import thread_map
from dissensus.core.errors import warn
from dissensus.core.progress import Advance
from dissensus.encoders.embedded import Embedded, middle_layers

if TYPE_CHECKING:
    from tokenizers import Tokenizer

MAX_TOKENS = 256
# The tokenizer reads a whole text before it cuts, at a great cost in memory for a very long one.
MAX_CHARACTERS = 100 * MAX_TOKENS
# Small enough that a batch's activations stay in a core's own cache.
_BATCH_TOKENS = 512
_LAYER_OUTPUT = re.compile(r"/encoder/layer\.(\d+)/output/LayerNorm/(?:Add_1|LayerNormalization)_output_0")

# From texts by token ids to each text's last vector, middle vector and logits.
Run = Callable[[Ints], tuple[Floats, Floats, Floats]]


class Tokens:
    def __init__(self, tokenizer: "Tokenizer", limit: int = MAX_TOKENS) -> None:
        self.tokenizer = tokenizer
        self.tokenizer.no_padding()
        self.tokenizer.enable_truncation(limit)

    def __call__(self, texts: Sequence[str]) -> tuple[list[list[int]], Bools]:
        """Each text's ids, and whether it was cut."""
        encodings = self.tokenizer.encode_batch_fast([text[:MAX_CHARACTERS] for text in texts])
        too_long = np.array([len(text) > MAX_CHARACTERS for text in texts])
        return [each.ids for each in encodings], too_long | [bool(each.overflowing) for each in encodings]


class OnnxBackend:
    """Each core runs batches of its own, which is faster than sharing one batch among cores."""

    def __init__(self, tokens: Tokens, run: Run) -> None:
        self.tokens, self.run = tokens, run

    def encode(self, texts: Sequence[str], advance: Advance) -> Embedded:
        tokens, truncated = self.tokens(texts)
        batches = list(_batches(np.array([len(ids) for ids in tokens])))
        pooled = []
        for parts in thread_map(lambda rows: self.run(np.array([tokens[row] for row in rows])), batches):
            pooled.append(parts)
            advance(len(parts[0]))
        back = np.argsort(np.concatenate(batches))
        last, middle, logits = (np.concatenate(part)[back] for part in zip(*pooled, strict=True))
        return Embedded.of(last, middle, truncated, logits)


def open_session(model: bytes, *, fused: bool = False) -> Any:
    """onnxruntime's fused sum and normalisation takes four times as long as the two apart."""
    # Users' texts are sensitive, and onnxruntime reads this only while it is imported.
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(
        model,
        options,
        providers=["CPUExecutionProvider"],
        disabled_optimizers=[] if fused else ["SkipLayerNormFusion"],
    )


def exported_backend(folder: Path) -> OnnxBackend:
    """`onnx/model.onnx`, with mean pooling."""
    import onnx
    from tokenizers import Tokenizer

    model = onnx.load(folder / "onnx/model.onnx")
    middle = _middle_outputs([name for node in model.graph.node for name in node.output])
    if not middle:
        warn(
            "The encoder's middle layers are not named as by PyTorch's exporter, so only its last layer is "
            "read. That tells less of a text's tone.",
            f"It is in {folder}.",
        )
    outputs = [model.graph.output[0].name, *middle]
    model.graph.output.extend(onnx.ValueInfoProto(name=name) for name in middle)
    session = open_session(model.SerializeToString())
    inputs = [each.name for each in session.get_inputs()]

    def run(ids: Ints) -> tuple[Floats, Floats, Floats]:
        feed = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        last, *inner = (
            layer.mean(axis=1) for layer in session.run(outputs, {key: feed[key] for key in inputs})
        )
        return last, np.sum(inner, axis=0) if inner else last[:, :0], last[:, :0]

    return OnnxBackend(Tokens(Tokenizer.from_file(str(folder / "tokenizer.json"))), run)


def _middle_outputs(tensors: list[str]) -> list[str]:
    """The middle layers' tensors, as PyTorch's exporter names them. The last layer's is named apart."""
    names = {int(found[1]) + 1: found[0] for found in map(_LAYER_OUTPUT.search, tensors) if found}
    return [names[layer] for layer in sorted(set(middle_layers(len(names) + 1))) if layer in names]


def _batches(lengths: Ints) -> Iterator[Ints]:
    """Texts of exactly one length each: no work goes on padding, and no text affects another's vector."""
    order = np.argsort(-lengths, kind="stable")
    for alike in np.split(order, np.flatnonzero(np.diff(lengths[order])) + 1):
        yield from np.array_split(alike, -(-len(alike) * lengths[alike[0]] // _BATCH_TOKENS))
