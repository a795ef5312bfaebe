"""How each rater departs from the population: a multinomial logit with a random effect for each rater.

A rater's log shares are the population's plus a weighted sum of a few habits. The weights of all raters come
from one normal distribution, whose covariance is learnt too. So the data set the amount of shrinkage, and a
habit on which raters do not differ fades out.

In a group, a rater's effects are u ~ N(g, S), where S is common to all groups. The group's mean g has a
normal prior around 0, which draws a small group a little towards the pool. Given each rater's likelihood to
second order, the posterior is that of a linear mixed model.
"""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from scipy import sparse
from scipy.special import softmax

from dissensus.core.arrays import Floats, Ints
from dissensus.stats.gaussian import even_draws

_MOST_LEVEL_HABITS = 11
_NEWTON_STEPS = 6
_LONGEST_STEP = 2.0
_COVARIANCE_STEPS = 8
_RATERS_FOR_COVARIANCE = 2000
START_VARIANCE = 0.3
_CELLS_AT_ONCE = 1_000_000

_EM_STEPS = 20
# Saved models rely on this.
_RATERS_DRAWN = 32


class Likelihoods(NamedTuple):
    """Each rater's log likelihood of effects u, as `information @ u - u @ curvature @ u / 2`."""

    information: Floats
    curvature: Floats

    @classmethod
    def at(cls, effects: Floats, shares: Floats, steps: Ints, raters: Ints, habits: Floats) -> Self:
        """Expanded around `effects`, from a row a rating."""
        gradient, curvature = _derivatives(shares, steps, raters, habits, effects)
        return cls(gradient + np.einsum("rde,re->rd", curvature, effects), curvature)


def level_habits(totals: Ints, ordered: bool) -> Floats:
    """Levels by habits: a liking for each level or, on a long scale, for each stretch or common category."""
    levels = len(totals)
    if levels <= _MOST_LEVEL_HABITS:
        return np.eye(levels)
    if not ordered:
        return np.eye(levels)[:, np.argsort(-totals, kind="stable")[:_MOST_LEVEL_HABITS]]
    place = np.linspace(0, _MOST_LEVEL_HABITS - 1, levels)
    return np.maximum(1 - np.abs(place[:, None] - np.arange(_MOST_LEVEL_HABITS)), 0.0)


def apply_effects(shares: Floats, effects: Floats, habits: Floats) -> Floats:
    """Row for row, the shares of a rater with these effects, where the population has `shares`."""
    log_shares = np.log(np.maximum(shares, 1e-12))
    return softmax(log_shares + effects[:, :-1] @ habits.T + effects[:, -1:] * _typicality(shares), axis=1)


def habit_features(shares: Floats, habits: Floats) -> Floats:
    """Rows by levels by effects: what a unit of each effect adds to the log shares."""
    features = np.empty((*shares.shape, habits.shape[1] + 1))
    features[..., :-1], features[..., -1] = habits, _typicality(shares)
    return features


def fit_effects(shares: Floats, steps: Ints, raters: Ints, habits: Floats) -> Floats:
    """Raters by effects, from a row a rating. Newton steps alternate with EM on the covariance."""
    count, width = int(raters.max()) + 1, habits.shape[1] + 1
    effects = np.zeros((count, width))
    precision: Floats = np.eye(width) / START_VARIANCE
    for _ in range(_NEWTON_STEPS):
        information, curvature = Likelihoods.at(effects, shares, steps, raters, habits)
        some = slice(None, None, -(-count // _RATERS_FOR_COVARIANCE))
        precision = _learn_precision(information[some], curvature[some], precision)
        move = np.linalg.solve(curvature + precision, information[..., None])[..., 0] - effects
        # A full Newton step overshoots for a rater who favours a rare level.
        effects += move / np.maximum(np.abs(move).max(axis=1, keepdims=True) / _LONGEST_STEP, 1.0)
    return effects


def _typicality(shares: Floats) -> Floats:
    """The last habit, following the crowd. It is bounded, so that no rater makes the rarest level likely."""
    return np.log(shares + 0.02)


def _derivatives(
    shares: Floats, steps: Ints, raters: Ints, habits: Floats, effects: Floats
) -> tuple[Floats, Floats]:
    """Each rater's gradient and negative Hessian of the log likelihood."""
    count, width = effects.shape
    gradient, curvature = np.zeros((count, width)), np.zeros((count, width * width))
    rows = max(1, _CELLS_AT_ONCE // (width * max(width, len(habits))))
    for start in range(0, len(steps), rows):
        part = slice(start, start + rows)
        size = len(steps[part])
        chance = apply_effects(shares[part], effects[raters[part]], habits)
        features = habit_features(shares[part], habits)
        features -= chance[:, None, :] @ features
        present, rater = np.unique(raters[part], return_inverse=True)
        by_rater = sparse.csr_array((np.ones(size), (rater, np.arange(size))))
        gradient[present] += by_rater @ features[np.arange(size), steps[part]]
        covariance = features.transpose(0, 2, 1) @ (features * chance[..., None])
        curvature[present] += by_rater @ covariance.reshape(size, -1)
    return gradient, curvature.reshape(count, width, width)


def _learn_precision(information: Floats, curvature: Floats, precision: Floats) -> Floats:
    """One imaginary rater with the starting variance keeps a handful of raters from a singular covariance."""
    for _ in range(_COVARIANCE_STEPS):
        covariances = np.linalg.inv(curvature + precision)
        effects = np.einsum("rde,re->rd", covariances, information)
        scatter = effects.T @ effects + covariances.sum(axis=0) + START_VARIANCE * np.eye(len(precision))
        precision = np.linalg.inv(scatter / (len(information) + 1))
    return precision


@dataclass(frozen=True, eq=False)
class GroupHabits:
    """Each group's g, with its posterior covariance, and the covariance S of raters `within` a group."""

    means: Floats
    covariances: Floats
    within: Floats

    @classmethod
    def fit(cls, evidence: Likelihoods, groups: Ints, prior: Floats | None = None) -> tuple[Self, Floats]:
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
