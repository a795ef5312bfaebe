"""Numbers for the distinct values of a long column."""

import numpy as np
import polars as pl

from dissensus.core.arrays import Hashes, Ints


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
    return numbers, at_rising(cells, heads)


def at_rising(cells: pl.Series, positions: Ints) -> pl.Series:
    """As `gather`, which is ten times as slow as a filter on a column in many chunks."""
    if len(positions) == len(cells):
        return cells
    wanted = np.zeros(len(cells), bool)
    wanted[positions] = True
    return cells.filter(wanted).rechunk()


def _first_equal(hashes: Hashes) -> Ints:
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
