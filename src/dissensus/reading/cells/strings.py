"""Work on whole columns of strings."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from dissensus.core.arrays import Ints
from dissensus.core.distinct import distinct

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
    highest = np.maximum.accumulate(codes)
    return np.flatnonzero(np.r_[highest[:1] >= 0, highest[1:] > highest[:-1]])


def joined(columns: list[pl.Series], separator: str, *, skip_blanks: bool = False) -> pl.Series:
    if len(columns) == 1:
        return columns[0]
    parts = [pl.lit(cells.replace("", None) if skip_blanks else cells.fill_null("")) for cells in columns]
    return pl.select(pl.concat_str(parts, separator=separator, ignore_nulls=True)).to_series()
