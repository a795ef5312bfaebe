"""In a CSV file, an apostrophe keeps a spreadsheet from running a text as a formula.

A text that already starts with apostrophes before such a character gains one more, so `unguard` is exact.
"""

import polars as pl

_RUNS = r"'*(?:\s*[=+\-@]|[\t\r])"
_NUMBER = r"^[+-]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?$"
_QUOTATION = r"^'[^']*\p{L}[^']* [^']+'\W*$|^'[^' ]+' \p{L}+ \p{L}"


def guard(cells: pl.Expr) -> pl.Expr:
    runs = cells.str.contains(f"^{_RUNS}") & ~cells.str.contains(_NUMBER)
    return pl.when(runs).then(cells.str.replace("^", "'")).otherwise(cells)


def unguard(cells: pl.Series) -> pl.Series:
    """A column that `guard` did not write stays as it is: it has bare formulas, or only quotations."""
    # Those that start with an apostrophe, found several times sooner than by `starts_with`.
    marked = cells < "("
    if not marked.any() or not (marked := marked & (cells >= "'")).any():
        return cells
    bare = cells.filter(~marked & cells.str.contains(f"^{_RUNS}"))
    guarded = cells.filter(marked & cells.str.contains(f"^{_RUNS}"))
    if not bare.str.contains(_NUMBER).all() or guarded.str.contains(_QUOTATION).all():
        return cells
    return cells.str.replace(f"^'({_RUNS})", "$1")
