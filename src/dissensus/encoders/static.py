"""The static encoder: a text is the mean of its tokens' vectors, from the default encoder's own table.

That table is the network's input. Vectors from deeper layers, made token by token, predict no better.
"""

from collections.abc import Sequence
from itertools import chain

import numpy as np
import polars as pl
from scipy import sparse

from dissensus.core.arrays import Ints
from dissensus.core.progress import Advance
from dissensus.encoders.embedded import Embedded
from dissensus.encoders.minilm import minilm
from dissensus.encoders.onnx import MAX_CHARACTERS

# The tokenizer cuts at every space and punctuation mark, so each distinct piece is tokenised once.
_PIECES = r"[[:punct:]]|[^ [:punct:]]+"


class StaticBackend:
    def __init__(self) -> None:
        network = minilm()
        self.tokenizer, self.table = network.tokenizer(), network.vectors(slice(None))
        self.tokenizer.no_padding()
        self.tokenizer.no_truncation()

    def encode(self, texts: Sequence[str], advance: Advance) -> Embedded:
        whole = pl.Series(texts, dtype=pl.String)
        pieces = whole.str.head(MAX_CHARACTERS).str.extract_all(_PIECES)
        every = pieces.explode().drop_nulls()
        distinct = every.unique()
        places = every.cast(pl.Enum(distinct)).to_physical().to_numpy()
        tokens = self._tokens_of(distinct.to_list())
        ids = np.fromiter(chain.from_iterable(tokens), np.int32)
        by_piece = _rows(ids, np.fromiter(map(len, tokens), int), len(self.table)) @ self.table
        vectors = _rows(places, pieces.list.len().to_numpy(), len(distinct)) @ by_piece
        advance(len(texts))
        return Embedded.of(vectors, None, (whole.str.len_chars() > MAX_CHARACTERS).to_numpy())

    def _tokens_of(self, pieces: list[str]) -> list[list[int]]:
        """Most are plain words of the vocabulary, which is far quicker to ask than the tokenizer."""
        known = [self.tokenizer.token_to_id(piece.lower()) if piece.isascii() else None for piece in pieces]
        others = [piece for piece, token in zip(pieces, known, strict=True) if token is None]
        encodings = iter(self.tokenizer.encode_batch_fast(others, add_special_tokens=False))
        return [next(encodings).ids if token is None else [token] for token in known]


def _rows(columns: Ints, lengths: Ints, width: int) -> sparse.csr_array:
    """Ones at `columns`, of which each row takes the next few."""
    starts = np.append(0, lengths.cumsum(dtype=np.int64))
    return sparse.csr_array((np.ones(len(columns), np.float32), columns, starts), (len(lengths), width))
