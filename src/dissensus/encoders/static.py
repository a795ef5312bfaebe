"""The static encoder: a text is the mean of its tokens' own vectors, from a table that is made once."""

from collections.abc import Sequence
from itertools import chain

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load_file, save
from scipy import sparse

from dissensus.core.arrays import Floats
from dissensus.core.outputs import atomic_file
from dissensus.core.progress import Advance, log, track
from dissensus.encoders import locate
from dissensus.encoders.embedded import Embedded
from dissensus.encoders.minilm import minilm_backend, minilm_tokens


class StaticBackend:
    def __init__(self) -> None:
        self.tokens, self.table = minilm_tokens(), _kept_table()

    def encode(self, texts: Sequence[str], advance: Advance) -> Embedded:
        tokens, truncated = self.tokens(texts)
        starts = np.cumsum([0, *map(len, tokens)])
        ids = np.fromiter(chain.from_iterable(tokens), np.int32, starts[-1])
        holds = sparse.csr_array((np.ones(len(ids), np.float32), ids, starts), (len(texts), len(self.table)))
        advance(len(texts))
        return Embedded.of(holds @ self.table, None, truncated)


def token_table() -> Floats:
    """Each token of the vocabulary, encoded as a text of its own."""
    encoder = minilm_backend()
    first, last = encoder.tokens([""])[0][0]
    texts = [[first, token, last] for token in range(encoder.tokens.tokenizer.get_vocab_size())]
    with track("Making the token table", len(texts)) as advance:
        return encoder.pool(texts, advance)[0]


def _kept_table() -> Floats:
    """It holds nothing of any user's, so it lies beside the downloads, and not in the embedding cache."""
    from huggingface_hub import cached_assets_path

    file = cached_assets_path("dissensus") / f"static-{locate.OWN_REVISIONS[locate.STATIC]}.safetensors"
    try:
        table = load_file(file)["table"]
    except (FileNotFoundError, SafetensorError):
        log.info(f"Making the static encoder's table in {file}; this happens once.")
        table = token_table().astype(np.float16)
        with atomic_file(file) as draft:
            draft.write_bytes(save({"table": table}))
    return table.astype(np.float32)
