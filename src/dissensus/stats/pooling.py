"""Noisy estimates of many systems, drawn towards what machines say, with intervals that hold for each.

The model is Fay and Herriot's (JASA 74, 1979): truth = a + b hint + u, where the line and the spread of u are
learnt from the systems themselves, and one system in ten may lie far from the line. A system's value is its
posterior mean.

The posterior's interval would be right only on average, and wrong for the very system that the machines
favour. So the interval is Yu and Hoff's (Biometrika 105, 2018), which inverts tests of the system's own
estimate. The other systems only decide how each test splits its 5% between its two tails, which makes the
interval shorter where they are right and leaves its coverage whole where they are wrong.
"""

import numpy as np
from scipy.special import expit, ndtri, softmax

from dissensus.core.arrays import Floats

FEWEST_POOLED = 5
_OUTLIERS = 0.1
# Spreads about the line, as shares of the estimates' own.
_SPREADS = np.geomspace(0.03, 1, 12)
# The least of the 5% that a tail gets. It keeps an interval short where the hint is far off.
_LEAST_TAIL = 0.01
_NORMAL = ndtri(0.975)


def pooled(
    estimates: Floats, covariance: Floats, margins: Floats, hints: Floats, shared: Floats | float = 0.0
) -> tuple[Floats, Floats, Floats]:
    """Each system's value, and the ends of its 95% interval. With too few systems, they are as they came.

    Args:
        estimates: Unbiased, and all finite.
        covariance: Of their errors.
        margins: How far their own 95% intervals reach: a row for down and a row for up, or one for both.
        hints: What machines say of each system, in any unit. They may be biased or useless.
        shared: The covariance of each hint's error with its estimate's, where they rest on the same items.
    """
    count, (down, up) = len(estimates), np.broadcast_to(margins, (2, len(estimates)))
    own = covariance.diagonal()
    if count < FEWEST_POOLED or not (np.ptp(hints) > 0 and np.ptp(estimates) > 0 and (own > 0).all()):
        return estimates, estimates - down, estimates + up
    hint = (hints - hints.mean()) / hints.std()
    # An error that all the systems share moves the line, and none of them away from it.
    noise = np.maximum(
        (own - 2 * covariance.mean(axis=0) + covariance.mean()) * count / (count - 1), own / 100
    )
    lines = _Lines(estimates, noise, hint)
    value = softmax(lines.fit.sum(axis=1)) @ lines.posterior
    value += estimates.mean() - value.mean()

    weights = softmax(lines.fit.sum(axis=1, keepdims=True) - lines.fit, axis=0)
    smoother = np.einsum("sk,skj->kj", weights, lines.smoother)
    slope, spread = (weights * lines.slope).sum(axis=0), (weights * lines.doubt).sum(axis=0)
    carried = smoother @ covariance
    # What the others say of a system must not move with that system's own error.
    leak = np.clip((carried.diagonal() + slope * shared / hints.std()) / own, -1, 0.9)
    spread += np.maximum((carried * smoother).sum(axis=1) - leak**2 * own, 0)
    ahead = estimates - smoother @ estimates
    low = estimates - _reach(-ahead, down / _NORMAL, leak, spread)
    high = estimates + _reach(ahead, up / _NORMAL, leak, spread)
    return value, np.minimum(low, value), np.maximum(high, value)


class _Lines:
    """For each spread, and each system in turn, the line through the other systems.

    Attributes:
        smoother: The weights of the other estimates in each system's prediction.
        doubt: The variance of the truth about that prediction, had the other estimates no error.
        fit: The log density of each estimate, given the others.
    """

    def __init__(self, estimates: Floats, noise: Floats, hint: Floats) -> None:
        columns, far = np.column_stack([np.ones(len(hint)), hint]), estimates.var()
        near = far * _SPREADS[:, None] ** 2
        # A first axis is for the two kinds of system: those near the line, and outliers.
        spreads, prior = np.array([near, near + far]), np.array([1 - _OUTLIERS, _OUTLIERS])[:, None, None]
        kinds = prior
        for _ in range(4):
            precision = (kinds / (noise + spreads)).sum(axis=0)
            parts = precision[..., None, None] * columns[:, :, None] * columns[:, None, :]
            # A slope of ten times the estimates' spread is out of the question, which keeps any line finite.
            inverse = np.linalg.inv(parts.sum(axis=1, keepdims=True) - parts + np.diag([0, 0.01 / far]))
            moments = columns * (precision * estimates)[..., None]
            line = np.einsum("skij,skj->ski", inverse, moments.sum(axis=1, keepdims=True) - moments)
            reach = np.einsum("ki,skij->skj", columns, inverse)
            errors = estimates - (line * columns).sum(axis=2)
            variances = noise + spreads + (reach * columns).sum(axis=2)
            densities = np.log(prior) - (np.log(variances) + errors**2 / variances) / 2
            kinds = softmax(densities, axis=0)
        self.smoother = reach @ columns.T * precision[:, None] * (1 - np.eye(len(hint)))
        self.slope, self.fit = line[..., 1], np.logaddexp(*densities)
        self.doubt = near * (1 + (self.smoother**2).sum(axis=2))
        self.posterior = estimates - errors * noise * (kinds / variances).sum(axis=0)


def _reach(ahead: Floats, error: Floats, leak: Floats, spread: Floats) -> Floats:
    """How far above an estimate its interval ends, where it lies so far `ahead` of what the others expect.

    The test of a truth t gives a share w of its 5% to estimates that fall short of it, where
    ndtri(0.05 w) - ndtri(0.05 (1 - w)) = 2 error (t - expected) / spread. Both sides are monotone in w.
    """
    logits = np.outer([1, -1], np.full(len(ahead), np.log(_LEAST_TAIL / (1 - _LEAST_TAIL))))
    for _ in range(20):
        middle = logits.mean(axis=0)
        short, over = ndtri(0.05 * expit(middle)), ndtri(0.05 * expit(-middle))
        is_low = (short - over) * spread < 2 * error * (ahead - (1 - leak) * error * short)
        logits = np.where(is_low, [middle, logits[1]], [logits[0], middle])
    return -error * short
