"""Position bias: whether the side that is shown first wins more often than its system would otherwise."""

from dataclasses import dataclass

import numpy as np
from scipy.special import chdtri, expit

from dissensus.core.arrays import Bools
from dissensus.core.estimate import Estimate
from dissensus.stats.intervals import wilson
from dissensus.stats.ranking.bradley_terry import POINTS, Fit, Votes


@dataclass(frozen=True)
class Sided:
    """
    Attributes:
        first_wins: The share of the win that the side shown first would get, were each battle shown both
            ways. None where the orders cannot tell sides from systems.
    """

    fit: Fit
    first_wins: Estimate | None = None


def fit_sides(votes: Votes, anchors: Bools, *, shrunk: bool = False) -> Sided:
    """The scores allow for the side where it matters: where it is clear, or some systems had it more often.

    Elsewhere they are Bradley and Terry's plain ones, as any other program gives them.
    """
    plain = Fit.of(votes, anchors, shrunk=shrunk)
    with_systems, of_side = plain.information[-1], plain.information[-1, -1]
    # How much of the sides the systems foretell. At 1, the two are one thing.
    confounded = with_systems @ plain.bread @ with_systems / of_side
    orders = votes.table(votes.weight, len(anchors)) > 0
    # With each pair in one order, only the model's shape would tell the two apart.
    if confounded > (0.95 if (orders & orders.T).any() else 0.5) or (not shrunk and is_sorted(votes)):
        return Sided(plain)
    fit = Fit.of(votes, anchors, sided=True, shrunk=shrunk)
    variance, gaps = fit.variance(), fit.terms[votes.first] - fit.terms[votes.second]
    if not np.isfinite(variance.total[-1]):
        return Sided(plain)
    chances = expit(fit.terms[-1] + np.array([gaps, -gaps]))
    share, slope = (
        np.average(each.mean(axis=0), weights=votes.weight) for each in (chances, chances * (1 - chances))
    )
    # On the log odds, a side that nearly always wins would have an interval too wide to show it.
    error = np.sqrt(variance.total[-1])
    low, high = wilson(
        share, share * (1 - share) / (slope * error / POINTS) ** 2, variance.margin()[-1] / error
    )
    matters = not low <= 0.5 <= high or confounded * len(votes) > chdtri(len(anchors) - 1, 0.01)
    return Sided(fit if matters else plain, Estimate(float(share), float(low), float(high)))


def is_sorted(votes: Votes) -> bool:
    """Whether one side never won, as in a file that lists each winner first."""
    leans = votes.shown_share - 0.5
    return bool((leans >= 0).all() or (leans <= 0).all())
