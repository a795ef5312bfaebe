"""What a group of raters would say, and how far the few who stand for it may mislead.

A rater's effects (see `effects`) are u ~ N(g, S), where g is the mean of their group and S is common to all
groups. A group's g has a normal prior around 0, which draws a small group a little towards the pool. Given
each rater's likelihood to second order, the posterior is that of a linear mixed model.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import softmax

from dissensus.core.arrays import Floats, Ints
from dissensus.stats.gaussian import even_draws
from dissensus.stats.raters.effects import START_VARIANCE, Evidence, habit_features

_EM_STEPS = 20
# Saved models rely on this.
_RATERS_DRAWN = 32
_CELLS_AT_ONCE = 2_000_000


@dataclass(frozen=True, eq=False)
class GroupMeans:
    """Each group's g, with its posterior covariance, and the covariance S of raters `within` a group."""

    means: Floats
    covariances: Floats
    within: Floats

    @classmethod
    def fit(cls, evidence: Evidence, groups: Ints, prior: Floats | None = None) -> tuple[Self, Floats]:
        """By EM. Also, for each rater, the g that their group would have without them.

        Without a `prior` covariance for the g, they are held at zero, and `within` is that of all raters.
        """
        information, curvature = evidence.information[..., None], evidence.curvature
        count, width = evidence.information.shape
        shrinkage = np.eye(width) * 1e9 if prior is None else np.linalg.inv(prior)
        within: Floats = np.eye(width) * START_VARIANCE if prior is None else prior
        for _ in range(_EM_STEPS):
            precision = np.linalg.inv(within)
            own = np.linalg.inv(curvature + precision)
            # What each rater's ratings say of their group's mean, once their own effects are integrated out.
            weight, says = precision @ own @ curvature, precision @ own @ information
            weights, said = _by_group(weight, groups) + shrinkage, _by_group(says, groups)
            covariances = np.linalg.inv(weights)
            means = covariances @ said
            apart, carried = (own @ (information - curvature @ means[groups]))[..., 0], own @ curvature
            unsure = own + carried @ covariances[groups] @ carried.transpose(0, 2, 1)
            within = (apart.T @ apart + unsure.sum(axis=0) + START_VARIANCE * np.eye(width)) / (count + 1)
        left_out = np.linalg.solve(weights[groups] - weight, said[groups] - says)
        return cls(means[..., 0], covariances, within), left_out[..., 0]


def group_shares(shares: Floats, means: Floats, within: Floats, habits: Floats) -> tuple[Floats, Floats]:
    """Row for row, the average shares of raters around `means` where the pool has `shares`.

    Also their slopes in the mean effects: rows by levels by effects.
    """
    offsets = even_draws(_RATERS_DRAWN, len(within)) @ np.linalg.cholesky(within).T
    means = np.broadcast_to(means, (len(shares), len(within)))
    averages, slopes = np.empty(shares.shape), np.empty((*shares.shape, len(within)))
    rows = max(1, _CELLS_AT_ONCE // (_RATERS_DRAWN * shares.shape[1]))
    for part in (slice(start, start + rows) for start in range(0, len(shares), rows)):
        features = habit_features(shares[part], habits)
        moved = (means[part, None] + offsets) @ features.transpose(0, 2, 1)
        each = softmax(np.log(np.maximum(shares[part], 1e-12))[:, None] + moved, axis=2)
        averages[part] = each.mean(axis=1)
        expected = each.transpose(0, 2, 1) @ (each @ features) / _RATERS_DRAWN
        slopes[part] = averages[part, :, None] * features - expected
    return averages, slopes


def _by_group(values: Floats, groups: Ints) -> Floats:
    sums = np.zeros((groups.max() + 1, *values.shape[1:]))
    np.add.at(sums, groups, values)
    return sums
