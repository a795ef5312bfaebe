"""A judge's own scores beside people's: which systems it favours more than they do."""

from dataclasses import replace
from typing import Any

import numpy as np

from dissensus.core.arrays import Floats, Ints
from dissensus.stats.differences import Differences, differences
from dissensus.stats.ranking.bradley_terry import Fit, of_scores
from dissensus.stats.ranking.leaderboard import Leaderboard
from dissensus.stats.variance import Variance

# How far the slope of people's scores on a judge's is expected to lie from 1.
_SLOPE_SPREAD = 0.5


def favour(judge: Fit, people: Leaderboard) -> Differences:
    """For each system that both scored, in `first`: how many points higher the judge puts it than people do.

    A judge that is only more decisive than people favours nobody, so its scores are first brought to people's
    by a line through the other systems. Systems that are clearly off that line do not help to draw it.
    """
    own = of_scores(judge.variance())
    kept = np.flatnonzero(people.chains.core & np.isfinite(own.total) & np.isfinite(people.variance.total))
    if len(kept) < 2:
        return Differences.of([], "holm")
    scores, noise = judge.scores[kept] - judge.scores[kept].mean(), (own.total + people.variance.total)[kept]
    gaps, precision = scores - people.unbiased[kept], 1 / noise
    columns = np.column_stack([np.ones(len(kept)), scores])
    for _ in range(1 + min(len(kept) // 4, 10)):
        parts = precision[:, None, None] * columns[:, :, None] * columns[:, None, :]
        inverse = np.linalg.inv(parts.sum(axis=0) - parts + np.diag([0, _SLOPE_SPREAD**-2]))
        weights = -np.einsum("ki,kij->kj", columns, inverse) @ columns.T * precision
        np.fill_diagonal(weights, 1)
        slope = 1 - (inverse[:, 1] @ (columns.T @ (precision * gaps))).mean()
        found = _against_zero(weights @ gaps, people.variance, slope * own.by_cluster, kept, weights)
        if not (off := found.clear & (precision > 0)).any():
            break
        precision[np.where(off, np.abs(found.difference) / (found.high - found.low), 0).argmax()] = 0
    return replace(found, first=kept, second=kept)


def _against_zero(
    values: Floats, people: Variance, judge: Floats, kept: Ints, weights: Floats
) -> Differences:
    """The two sides' errors are added. They mostly go together, so that is on the wide side."""
    parts: dict[str, Any] = {"by_cluster": np.vstack([people.by_cluster, judge])}
    if people.by_rater is not None:
        parts |= {"by_rater": people.by_rater, "by_cell": people.by_cell}
    # A last estimate of zero, which has no error, is what each is compared with.
    mapped: dict[str, Any] = {
        name: np.pad(each[:, kept] @ weights.T, [(0, 0), (0, 1)]) for name, each in parts.items()
    }
    counts: dict[str, Any] = {
        name: np.append(np.broadcast_to(getattr(people, name), judge.shape[1])[kept], 1e9)
        for name in ("clusters", "raters")
    }
    pairs = np.arange(len(kept)), np.full(len(kept), len(kept))
    return differences(np.append(values, 0), Variance(**mapped, **counts), pairs, method="holm")
