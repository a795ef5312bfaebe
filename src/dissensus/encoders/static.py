"""The static encoder: a text is the mean of its tokens' vectors, from the default encoder's own table.

That table is the network's input. Vectors from deeper layers, made token by token, predicted no better.
"""

from collections.abc import Sequence
from itertools import chain

import numpy as np
from scipy import sparse

from dissensus.core.progress import Advance
from dissensus.encoders.embedded import Embedded
from dissensus.encoders.minilm import Published


class StaticBackend:
    def __init__(self) -> None:
        published = Published()
        self.tokens, self.table = published.tokens, published.embeddings("word")
        # The marks around every text would only say how short it is.
        self.table[self.tokens([""])[0][0]] = 0

    def encode(self, texts: Sequence[str], advance: Advance) -> Embedded:
        tokens, truncated = self.tokens(texts)
        starts = np.cumsum([0, *map(len, tokens)])
        ids = np.fromiter(chain.from_iterable(tokens), np.int32, starts[-1])
        holds = sparse.csr_array((np.ones(len(ids), np.float32), ids, starts), (len(texts), len(self.table)))
        advance(len(texts))
        return Embedded.of(holds @ self.table, None, truncated)
