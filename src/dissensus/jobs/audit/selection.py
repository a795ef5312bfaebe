"""Studies in which an item's first ratings decided whether it got more. Most figures take that for chance."""

from dataclasses import replace
from typing import TypeVar

import numpy as np
import polars as pl

from dissensus.core.arrays import Bools, Floats
from dissensus.core.errors import warn
from dissensus.jobs.audit.measures import Measures, Selection
from dissensus.jobs.audit.rater_findings import concern_column
from dissensus.stats.patterns import Patterns
from dissensus.stats.shares import shares_of

M = TypeVar("M", bound=Measures)

_FEWEST = 20
_STANDARD_ERRORS = 4.5
_GAP_IN_SHARE = 0.1
_TIMES_AS_DIVIDED = 3
_CAVEATS: dict[Selection, str] = {
    "answer": "The items with two ratings or more are unlike the rest, as when only flagged items get a "
    "second look. Agreement on them can be far from the study's, and no rater is judged by their answers. "
    "Have a random sample rated twice, and audit that.",
    "disagreement": "The items with more ratings are far more divided than the rest, as when a tie-breaker "
    "is called. That biases agreement, and no split is called real. Audit the first round by itself.",
}


def allowing_for_selection(audit: M, patterns: Patterns) -> M:
    """Without the claims that the choice of items alone could bring about."""
    if (selection := selection_in(patterns, audit.ratings.scale.ordered)) is None:
        return audit
    warn(_CAVEATS[selection])
    audit = replace(audit, selection=selection)
    if audit.splits and audit.splits.at_least_real:
        audit = replace(audit, splits=replace(audit.splits, at_least_real=0))
    if selection == "disagreement":
        return audit
    concerns = tuple(each for each in audit.concerns if each.kind in ("gold", "speed"))
    raters = audit.raters.with_columns(
        concern_column(concerns), pl.col("^leaning$").replace(["higher", "lower"], None)
    )
    # These take chance from all the items and agreement from those rated twice, and can fall below -1.
    mixed = dict.fromkeys(("fleiss_kappa", "gwet_ac1", "gwet_ac2"))
    agreement = replace(audit.agreement, coefficients=audit.agreement.coefficients | mixed)
    return replace(audit, agreement=agreement, concerns=concerns, bloc=(), raters=raters)


def selection_in(patterns: Patterns, ordered: bool) -> Selection | None:
    sizes, items, paired = patterns.sizes, patterns.frequency, patterns.sizes > 1
    if sizes.min() == sizes.max():
        return None
    shares = shares_of(patterns.counts)
    again, once, clear = _compared(shares.cumsum(axis=1) if ordered else shares, items * 1.0, paired)
    if (clear & (np.abs(again - once) * items[~paired].sum() / items.sum() >= _GAP_IN_SHARE)).any():
        return "answer"
    differ = (1 - (shares**2).sum(axis=1)) * sizes / np.maximum(sizes - 1, 1)
    for size in np.unique(sizes[paired])[:-1][:10]:
        larger, smaller, clear = _compared(differ[:, None], items * 1.0 * paired, sizes > size)
        if (clear & (larger >= _TIMES_AS_DIVIDED * smaller)).any():
            return "disagreement"
    return None


def _compared(values: Floats, items: Floats, first: Bools) -> tuple[Floats, Floats, Bools]:
    """Each column's mean among the `first` rows and among the others, and whether their gap is clear."""
    weights = np.array([items * first, items * ~first])
    totals = weights.sum(axis=1, keepdims=True)
    one, other = weights @ values / np.maximum(totals, 1)
    # The larger variance serves both sides, since a small side may show none by luck.
    variance = (weights @ values**2 / np.maximum(totals, 1) - np.array([one, other]) ** 2).max(axis=0)
    error = np.sqrt(variance.clip(min=1e-9) * (1 / np.maximum(totals, 1)).sum())
    return one, other, (np.abs(one - other) > _STANDARD_ERRORS * error) & (totals.min() >= _FEWEST)
