"""Columns beside the raters' that are no person's: a sheet's formulas, and its remarks."""

import re
from collections.abc import Callable, Container, Sequence
from functools import partial
from typing import Any

import numpy as np

from dissensus.core.arrays import Floats
from dissensus.reading.plausibility.panel import Panel

_NAME = re.compile(
    r"(?i)(.*[\s_.-])?(total|sum|mean|average|avg|median|majority|consensus|adjudicated|gold|final|sd|std|"
    r"stdev|variance|count|agreement|notes?|comments?|remarks?|reason|explanation|rationale)([\s_.-]\D*)?"
)
_FORMULAS: dict[str, Callable[..., Any]] = {
    "sum": np.nansum,
    "mean": np.nanmean,
    "median": np.nanmedian,
    "maximum": np.nanmax,
    "minimum": np.nanmin,
    "standard deviation": partial(np.nanstd, ddof=1),
    "variance": partial(np.nanvar, ddof=1),
    "count": lambda cells, axis: np.sum(~np.isnan(cells), axis=axis),
}
# Rows on which the others differ, which it takes to rule out that a rater matched their median by luck.
_TELLING_ROWS = 30


def find_summaries(panel: Panel, named: Container[str]) -> dict[str, str]:
    """Why each is thought to be none. A column that the user `named` is not doubted for its name."""
    causes = {
        name: "is named for a summary or for remarks"
        for name, codes in zip(panel.names, panel.codes.T, strict=True)
        if name not in named and _NAME.fullmatch(name) and (codes >= 0).any()
    }
    if len(causes) > len(panel.names) - 2:
        causes = {}  # as in `ana final`, `ben final`
    # They stand at a sheet's edges, often several together.
    for at in dict.fromkeys([*range(len(panel.names))[:-5:-1], 0]):
        others = [n for n, name in enumerate(panel.names) if n != at and name not in causes]
        before = [n for n in others if n < at]
        for columns in dict.fromkeys(map(tuple, (others, before, before[:-1]))):
            if len(columns) > 1 and (formula := _formula(panel.numbers[:, at], panel.numbers[:, columns])):
                causes[panel.names[at]] = f"is the {formula} of other columns"
        if len(others) > 1 and (cause := _of_words(panel, at, others)):
            causes[panel.names[at]] = cause
    return causes


def _formula(own: Floats, others: Floats) -> str | None:
    """One that gives numbers which no rater used gives itself away in a few rows."""
    rows = ~np.isnan(own) & (np.sum(~np.isnan(others), axis=1) > 1)
    own, others = own[rows], others[rows]
    if len(own) < 3 or np.ptp(own) == 0:
        return None
    is_told = (
        others.shape[1] > 2 and (np.nanmax(others, axis=1) > np.nanmin(others, axis=1)).sum() >= _TELLING_ROWS
    )
    if not is_told and np.isin(own, others, invert=True).sum() < 2:
        return None
    for name, formula in _FORMULAS.items():
        if np.abs(own - formula(others, axis=1)).max() < 0.051:
            return name
    return "rounded mean" if is_told and np.abs(own - np.nanmean(others, axis=1)).max() <= 0.5 else None


def _of_words(panel: Panel, at: int, others: Sequence[int]) -> str | None:
    rows = panel.codes[:, at] >= 0
    own, theirs = panel.codes[rows, at], panel.codes[:, others]
    words = np.unique(own[np.isnan(panel.numbers[rows, at])])
    if 2 * len(words) <= len(np.unique(own)):
        return None
    if np.isin(words, theirs).mean() < 0.5 and (len(words) > 2 or rows.mean() <= 0.5):
        is_shared = (np.intersect1d(theirs[:, 0], theirs[:, 1:]) >= 0).any()
        return "has words that the others do not use" if is_shared else None
    agreeing, sizes = (theirs[rows] == own[:, None]).sum(axis=1), (theirs[rows] >= 0).sum(axis=1)
    most = np.max([(theirs[rows] == code).sum(axis=1) for code in words[:20]], axis=0)
    is_majority = len(others) > 2 and (agreeing >= most).all() and (agreeing < sizes).sum() >= _TELLING_ROWS
    return "is the majority of other columns" if is_majority else None
