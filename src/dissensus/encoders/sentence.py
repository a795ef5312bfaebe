"""Any sentence-transformers model, on a GPU when there is one."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from dissensus.core.progress import Advance
from dissensus.encoders.embedded import Embedded, middle_layers
from dissensus.encoders.locate import cache_first, unavailable
from dissensus.encoders.quiet import quiet

_BATCH_TEXTS = 32


class SentenceBackend:
    def __init__(self, name: str, revision: str | None) -> None:
        from sentence_transformers import SentenceTransformer

        try:
            with quiet():
                self.model = cache_first(SentenceTransformer, name, revision, "modules.json")
        except Exception as error:  # Any of several libraries may be the one to refuse.
            raise unavailable(name, error) from None
        if hasattr(network := self.model[0], "auto_model"):
            network.auto_model.config.output_hidden_states = True
            network.register_forward_hook(_pool_middle_layers)

    def encode(self, texts: Sequence[str], advance: Advance) -> Embedded:
        return in_batches(self._encode_batch, texts, advance)

    def _encode_batch(self, texts: list[str]) -> Embedded:
        vectors, inner = [], []
        for row in self.model.encode(
            texts, batch_size=len(texts), output_value=None, show_progress_bar=False
        ):
            vectors.append(row["sentence_embedding"].float().cpu().numpy())
            inner.append(row["inner"].float().cpu().numpy() if "inner" in row else vectors[-1][:0])
        return Embedded.of(np.stack(vectors), np.stack(inner), np.array(self._too_long(texts)))

    def _too_long(self, texts: list[str]) -> list[bool]:
        limit = self.model.max_seq_length
        # Static embedding models have no limit, and a tokenizer of another kind.
        if not limit or not callable(self.model.tokenizer):
            return [False] * len(texts)
        tokens = self.model.tokenizer(texts, truncation=True, max_length=limit + 1)["input_ids"]
        return [len(ids) > limit for ids in tokens]


def in_batches(encode: Callable[[list[str]], Embedded], texts: Sequence[str], advance: Advance) -> Embedded:
    """Texts of like length go together, so that little is padded."""
    order = np.argsort([len(text) for text in texts], kind="stable")
    batches = []
    for start in range(0, len(texts), _BATCH_TEXTS):
        batches.append(encode([texts[row] for row in order[start : start + _BATCH_TEXTS]]))
        advance(len(batches[-1].vectors))
    return Embedded.concat(batches).take(np.argsort(order))


def _pool_middle_layers(module: Any, arguments: Any, features: dict[str, Any]) -> None:
    layers = features.pop("all_layer_embeddings")
    lower, upper = middle_layers(len(layers) - 1)
    tokens = layers[lower] + layers[upper]
    features["inner"] = (tokens.float() * features["attention_mask"][..., None]).sum(dim=1)
