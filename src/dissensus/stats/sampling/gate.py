"""Whether a difference is above a line, however often that is asked as ratings arrive.

A 95% interval that is looked at twelve times crosses the line by luck in one run of eight. A confidence
sequence holds at all times together. This is the asymptotic one of Waudby-Smith, Arbour, Sinha, Kennedy and
Ramdas (Annals of Statistics 2024; arXiv 2103.06476): a gap of z standard errors is believed once its
likelihood ratio against no gap, averaged over a half-normal prior on the gap, reaches 20 (Ville's
inequality). For a prior whose variance is v times the estimate's, and k = v / (1 + v),

    ratio = 2 sqrt(1 - k) exp(k z^2 / 2) Phi(z sqrt k)
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import log_ndtr, ndtr, stdtrit

from dissensus.core.arrays import Bools, Floats
from dissensus.stats.differences import Differences

_RISK = 0.05
# The prior is mostly on gaps of about the margin, which is what an equal system has.
_ON_THE_MARGIN = 0.8
_MOST_GROWTH = 100.0


@dataclass(frozen=True, eq=False)
class Decisions:
    """A value a difference. `low` and `high` are each wrong, at some look or other, one time in twenty.

    Attributes:
        growth: By what factor the ratings must grow to decide it, if the difference stays as it is. It is
            infinite where a hundred times as many would not do.
    """

    difference: Floats
    low: Floats
    high: Floats
    passes: Bools
    fails: Bools
    growth: Floats


def decide(
    found: Differences,
    margin: float,
    usual_gap: float,
    lasting: Floats | float = 0.0,
    room: Floats | float = np.inf,
) -> Decisions:
    """A difference passes once it is shown to be above -`margin`, and fails once it is shown to be below.

    Args:
        found: With 95% intervals for a single look.
        usual_gap: A difference that would be worth finding. It tunes the sequence, so it must not depend on
            the ratings.
        lasting: The share of each difference's variance that more ratings would leave.
        room: The growth at which no listed item is left to rate. New items lessen the `lasting` part too.
    """
    gap, freedom = found.difference, np.asarray(found.freedom)
    below, above = np.array([gap - found.low, found.high - gap]) / stdtrit(freedom, 0.975)

    def reach(error: Floats, growth: Floats | float = 1.0) -> Floats:
        return -error * stdtrit(freedom * growth, ndtr(-_boundary(error, margin, usual_gap)))

    low, high = gap - reach(below), gap + reach(above)
    error = np.where(gap > -margin, below, above)
    least, most = np.ones(len(gap)), np.full(len(gap), _MOST_GROWTH**2)
    for _ in range(12):
        growth = np.sqrt(least * most)
        left = (lasting * np.minimum(growth, room) + 1 - lasting) / growth
        enough = reach(error * np.sqrt(left), growth) < np.abs(gap + margin)
        least, most = np.where(enough, least, growth), np.where(enough, growth, most)
    return Decisions(
        gap, low, high, low >= -margin, high < -margin, np.where(most <= _MOST_GROWTH, most, np.inf)
    )


def _boundary(error: Floats, margin: float, usual_gap: float) -> Floats:
    """How many standard errors are believed: about 2.8 where the prior fits, against 1.6 for one look."""
    error = np.maximum(np.nan_to_num(error, nan=1, posinf=1), 1e-9 * usual_gap)[..., None]
    spread = (np.array([margin or usual_gap / 2, 2 * usual_gap]) / error) ** 2
    kept, prior = spread / (1 + spread), np.array([_ON_THE_MARGIN, 1 - _ON_THE_MARGIN])
    low, high = np.zeros_like(error), np.full_like(error, 30)
    for _ in range(24):
        z = (low + high) / 2
        logs = np.log(2 * prior) - np.log1p(spread) / 2 + kept * z**2 / 2 + log_ndtr(z * np.sqrt(kept))
        believed = np.logaddexp(logs[..., :1], logs[..., 1:]) >= -np.log(_RISK)
        low, high = np.where(believed, low, z), np.where(believed, z, high)
    return high[..., 0]
