"""Work on whole columns of strings."""

from collections.abc import Sequence

import numpy as np
import polars as pl
from numpy.typing import NDArray

from dissensus.core.arrays import Ints

# Only a string with one of these can have a second, composed spelling.
_COMBINING = r"[\p{M}\u1100-\u11ff]"

# What word processors and web pages put in place of what was typed.
TYPOGRAPHY = dict(zip("\u00a0\u2018\u2019\u201c\u201d\u2013\u2014", " ''\"\"--", strict=True))


def tidy(cells: pl.Series) -> pl.Series:
    """One spelling for strings that look the same: no outer spaces, accents composed, null for a blank."""
    if cells.is_empty():
        return cells
    cells = cells.str.strip_chars()
    accented = (cells.str.len_bytes() != cells.str.len_chars()).arg_true()
    if len(accented) and len(combining := accented.filter(cells.gather(accented).str.contains(_COMBINING))):
        cells = cells.scatter(combining, cells.gather(combining).str.normalize("NFC"))
    empty = cells.str.len_bytes() == 0
    return cells.set(empty.fill_null(False), None) if empty.any() else cells


def as_typed(texts: pl.Series) -> pl.Series:
    return tidy(texts).str.replace_many(TYPOGRAPHY).str.replace_all(r"\s+", " ")


def loosely(names: pl.Series) -> pl.Series:
    """What `Ana`, `ANA` and `ana.` have in common, or `4` and `4.0`. Not `7` and `007`."""
    return names.str.normalize("NFKC").str.strip_chars().str.to_lowercase().str.replace(r"(.)\.0?$", "$1")


def shared_start(strings: Sequence[str]) -> str:
    low, high = min(strings), max(strings)
    return low[: next((n for n, (a, b) in enumerate(zip(low, high, strict=False)) if a != b), len(low))]


def distinct(cells: pl.Series) -> tuple[Ints, pl.Series]:
    """Each cell's number, handed out in order of appearance, and the distinct cells."""
    hashes, starts = cells.hash().to_numpy(), None
    # An item's rows mostly stand together, and then the first of each run will do.
    if 2 * np.count_nonzero(changes := hashes[1:] != hashes[:-1]) < len(changes):
        starts = np.flatnonzero(np.r_[True, changes])
        hashes = hashes.take(starts)
    first = _first_equal(hashes)
    heads = np.flatnonzero(first == np.arange(len(first), dtype=np.int32))
    numbers = np.empty(len(first), dtype=np.int32)
    numbers[heads] = np.arange(len(heads), dtype=np.int32)
    numbers = numbers.take(first)
    if starts is not None:
        numbers, heads = numbers.repeat(np.diff(starts, append=len(cells))), starts.take(heads)
    return numbers, cells if len(heads) == len(cells) else cells.gather(heads)


def _first_equal(hashes: NDArray[np.uint64]) -> Ints:
    """For each 64-bit hash, the position of the first that equals it.

    A hash table filled by array operations takes a fraction of the time of grouping the strings.
    """
    if not len(hashes):
        return np.array([], dtype=np.int32)
    bits = len(hashes).bit_length() + 1
    slots = (hashes >> np.uint64(64 - bits)).view(np.int64)
    table = np.empty(2**bits, dtype=np.int32)
    table[slots[::-1]] = np.arange(len(hashes), dtype=np.int32)[::-1]
    first = table.take(slots)
    displaced = np.flatnonzero(hashes.take(first) != hashes)
    # An odd factor keeps different hashes apart, and gives them new slots.
    first[displaced] = displaced[_first_equal(hashes[displaced] * np.uint64(0x9E3779B97F4A7C15))]
    return first


def identify(cells: pl.Series) -> tuple[Ints, pl.Series]:
    """Like `distinct`, for tidied cells; a blank is numbered -1."""
    codes, names = distinct(cells)
    tidied = tidy(names)
    if not tidied.has_nulls() and (tidied.str.len_bytes() == names.str.len_bytes()).all():
        return codes, names
    merged, names = distinct(tidied)
    present = names.is_not_null().to_numpy()
    renumbered = np.where(present, np.cumsum(present, dtype=np.int32) - 1, -1)
    return renumbered[merged][codes], names.drop_nulls()


def first_positions(codes: Ints) -> Ints:
    """Where each number first stands, given numbers that were handed out in order of appearance."""
    return np.flatnonzero(np.diff(np.maximum.accumulate(codes), prepend=-1))


def joined(columns: list[pl.Series], separator: str, *, skip_blanks: bool = False) -> pl.Series:
    if len(columns) == 1:
        return columns[0]
    parts = [pl.lit(cells.replace("", None) if skip_blanks else cells.fill_null("")) for cells in columns]
    return pl.select(pl.concat_str(parts, separator=separator, ignore_nulls=True)).to_series()
