"""TF-IDF of hashed character and word n-grams, worked out for many texts at once in numpy.

Saved models depend on every constant and step of the hashing: changing one needs a new model format.
"""

import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from dissensus.core.arrays import Bools, Floats, Ints
from dissensus.core.cores import thread_map

Hashes = NDArray[np.uint32]

# A key packs a text's number in its batch, one bit for the family and a bucket into 32 bits,
# so that one sort counts every n-gram of a batch.
_BUCKET_BITS = 21
_COLUMN_BITS = _BUCKET_BITS + 1
_COLUMNS = 1 << _COLUMN_BITS
_BATCH_TEXTS = 1 << (32 - _COLUMN_BITS)
_BATCH_CHARACTERS = 50_000
_LONGEST_CHARACTER_GRAM = 5
_STEP, _SCATTER = np.uint32(0x01000193), np.uint32(0x9E3779B1)
_SPACE = ord(" ")


class Coverage(NamedTuple):
    """Texts by families: how many different n-grams each holds, and how many of those a vocabulary knows."""

    held: Ints
    known: Ints


@dataclass(frozen=True, eq=False)
class Vocabulary:
    """The hashed n-grams of the training texts, with their inverse document frequencies."""

    buckets: Ints
    idf: Floats

    @classmethod
    def fit(cls, texts: Sequence[str]) -> Self:
        distinct = list(dict.fromkeys(texts))
        frequency = np.zeros(_COLUMNS, dtype=np.int32)
        for batch in _batches(distinct):
            np.add.at(frequency, _count(batch)[1], np.int32(1))
        buckets = np.flatnonzero(frequency).astype(np.int32)
        return cls(buckets, (1 + np.log((1 + len(distinct)) / (1 + frequency[buckets]))).astype(np.float32))

    def __len__(self) -> int:
        return len(self.buckets)

    def transform(self, texts: Sequence[str]) -> sparse.csr_array:
        """Rows of at most unit length, shared equally between characters and words."""
        return sparse.vstack([rows for rows, _ in thread_map(self._weigh, _batches(texts))], format="csr")

    def project(self, texts: Sequence[str], weights: Floats) -> tuple[Floats, Coverage]:
        """`transform(texts) @ weights`, holding a batch of n-grams at a time, and what it passed over."""

        def projected(batch: Sequence[str]) -> tuple[Floats, Ints, Ints]:
            rows, coverage = self._weigh(batch)
            return rows @ weights, *coverage

        scores, held, known = map(np.concatenate, zip(*thread_map(projected, _batches(texts)), strict=True))
        return scores, Coverage(held, known)

    @property
    def families(self) -> Bools:
        """N-grams by two: whether each is one of characters, and whether of words."""
        return (self.buckets >> _BUCKET_BITS)[:, None] == np.arange(2)

    @property
    def occupancy(self) -> Floats:
        """In each family, the chance that a new n-gram passes for a known one."""
        return np.diff(np.searchsorted(self.buckets, np.arange(3) << _BUCKET_BITS)) / (1 << _BUCKET_BITS)

    @cached_property
    def _column_of(self) -> Ints:
        columns = np.full(_COLUMNS, -1, dtype=np.int32)
        columns[self.buckets] = np.arange(len(self))
        return columns

    @cached_property
    def _idf_with_unseen(self) -> Floats:
        return np.append(self.idf, self.idf.max(initial=1))

    def _weigh(self, texts: Sequence[str]) -> tuple[sparse.csr_array, Coverage]:
        rows, buckets, counts = _count(texts)
        columns = self._column_of[buckets]
        values = (1 + np.log(counts, dtype=np.float32)) * self._idf_with_unseen[columns]
        # Unseen n-grams count towards the length, as a training text's unique ones do. Otherwise new texts
        # would get larger scores than the held-out ones on which the mixture was calibrated.
        family = 2 * rows + (buckets >> _BUCKET_BITS)
        values /= np.sqrt(2 * np.bincount(family, values * values), dtype=np.float32)[family]
        seen = columns >= 0
        edges = np.arange(2 * len(texts) + 1, dtype=np.int32)
        held, known = np.searchsorted(family, edges), np.searchsorted(family[seen], edges).astype(np.int32)
        weighed = sparse.csr_array(
            (values[seen], columns[seen], known[::2].copy()), shape=(len(texts), len(self))
        )
        return weighed, Coverage(np.diff(held).reshape(-1, 2), np.diff(known).reshape(-1, 2))


def _batches(texts: Sequence[str]) -> Iterator[Sequence[str]]:
    start = characters = 0
    for end, text in enumerate(texts, start=1):
        characters += len(text)
        if characters >= _BATCH_CHARACTERS or end - start == _BATCH_TEXTS or end == len(texts):
            yield texts[start:end]
            start, characters = end, 0


def _count(texts: Sequence[str]) -> tuple[Ints, Ints, Ints]:
    """Rows, buckets and counts, sorted by row and bucket."""
    padded = [f" {' '.join(unicodedata.normalize('NFKC', text).lower().split())} " for text in texts]
    codes = np.frombuffer("".join(padded).encode("utf-32-le"), dtype="<u4")
    numbers = np.arange(len(texts), dtype=np.uint32) << np.uint32(_COLUMN_BITS)
    rows = np.repeat(numbers, [len(text) for text in padded])
    keys = np.concatenate([*_character_keys(codes, rows), *_word_keys(codes, rows)])
    keys, counts = np.unique(keys, return_counts=True)
    return (keys >> _COLUMN_BITS).view(np.int32), (keys & (_COLUMNS - 1)).view(np.int32), counts


def _character_keys(codes: Hashes, rows: Hashes) -> Iterator[Hashes]:
    """Runs of two to five characters within a word, the spaces around it included."""
    solid = codes != _SPACE
    hashes = codes[:-1] * _STEP + codes[1:]
    inside = solid[:-1] | solid[1:]
    for length in range(2, _LONGEST_CHARACTER_GRAM + 1):
        yield (rows[: len(hashes)] | _bucket(hashes))[inside]
        hashes = hashes[:-1] * _STEP + codes[length:]
        inside = inside[:-1] & solid[length - 1 : -1]


def _word_keys(codes: Hashes, rows: Hashes) -> Iterator[Hashes]:
    """Words and pairs of them. A punctuation mark or an emoji is a word of its own."""
    letter = np.strings.isalnum(codes.view("<U1"))
    solid = codes != _SPACE
    opens = (solid & ~(letter & np.roll(letter, 1)))[solid]
    starts = np.flatnonzero(opens)
    if not len(starts):
        return
    place = (np.arange(len(opens)) - starts[np.cumsum(opens) - 1]).astype(np.uint32)
    mixed = (codes[solid] + (place << 21)) * _SCATTER
    words = np.add.reduceat((mixed ^ (mixed >> 15)) * _STEP, starts, dtype=np.uint32)
    family = rows[solid][starts] | np.uint32(1 << _BUCKET_BITS)
    yield family | _bucket(words)
    yield (family[1:] | _bucket(words[:-1] * _STEP + words[1:]))[family[:-1] == family[1:]]


def _bucket(hashes: Hashes) -> Hashes:
    return (hashes * _SCATTER) >> np.uint32(32 - _BUCKET_BITS)
