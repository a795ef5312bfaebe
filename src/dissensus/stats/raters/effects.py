"""How each rater departs from the population: a multinomial logit with a random effect for each rater.

A rater's log shares are the population's plus a weighted sum of a few habits. The weights of all raters come
from one normal distribution, whose covariance is learnt too. So the data set the amount of shrinkage, and a
habit on which raters do not differ fades out.
"""

from typing import NamedTuple, Self

import numpy as np
from scipy import sparse
from scipy.special import softmax

from dissensus.core.arrays import Floats, Ints

_MOST_LEVEL_HABITS = 11
_NEWTON_STEPS = 6
_LONGEST_STEP = 2.0
_COVARIANCE_STEPS = 8
_RATERS_FOR_COVARIANCE = 2000
START_VARIANCE = 0.3
_CELLS_AT_ONCE = 1_000_000


class Evidence(NamedTuple):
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
        information, curvature = Evidence.at(effects, shares, steps, raters, habits)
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
