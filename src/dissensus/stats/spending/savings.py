"""From each replayed item's outcomes to curves and savings, with 95% intervals from resampled clusters."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from scipy.special import ndtri, stdtrit

from dissensus.core.arrays import Floats, Hashes, Ints
from dissensus.core.estimate import Estimate
from dissensus.stats.scoring.metrics import resample_weights

PLANS = ("one_round", "rounds")
WITHOUT_INPUTS = "without_inputs"
_POLICIES = ("constant", "raw", WITHOUT_INPUTS, "even", *PLANS)
_RESAMPLES = 1000
_NO_NUMBER = Estimate(math.nan)

# By policy and by ratings spent an item: an outcome, as `backtest.Shuffle` gives them.
Outcomes: TypeAlias = dict[str, dict[float, Floats]]


@dataclass(frozen=True)
class Point:
    """A policy at one budget.

    Attributes:
        over_even: The error less that of even spending on the same items; below zero is better. The plans'
            intervals for it hold at all their budgets at once.
        recall: For a decision, the share of the held-back majorities' yeses that it finds.
    """

    ratings: float
    error: Estimate
    over_even: Estimate
    recall: Estimate | None


@dataclass(frozen=True)
class Saving:
    """What a policy needs to be as good as the raw panel. Where it never is, the figures are infinite.

    They are NaN where the raw panel is not clearly better than a constant, so that matching it shows nothing.

    Attributes:
        ratings: Ratings an item.
        saving: The share of the panel's ratings that is not bought.
        saving_with_training: The same, charging all the training ratings to the replayed items.
        break_even_items: How many items it takes for the ratings saved to repay the training.
        recall: At that budget.
    """

    ratings: Estimate = _NO_NUMBER
    saving: Estimate = _NO_NUMBER
    saving_with_training: Estimate = _NO_NUMBER
    break_even_items: int | None = None
    recall: Estimate | None = None


@dataclass(frozen=True)
class Findings:
    """By policy: `constant`, `raw`, `even`, `one_round` and, if there are several, `rounds`.

    Attributes:
        reference: The raw panel, with the ratings that it takes: a vote stops once it is settled.
        inputs_save: With verdicts or features, which the policy `without_inputs` ignores: how many fewer
            ratings an item match its estimate from a whole panel. NaN where its ratings do not clearly help.
        ratings_help: Whether all the ratings on sale clearly beat none. If not, a plan wins by wasting them.
    """

    curves: dict[str, list[Point]]
    reference: Point
    savings: dict[str, Saving]
    inputs_save: Estimate | None
    ratings_help: bool


def summarise(
    outcomes: Outcomes, taken: Floats, panel: int, training_ratings: int, clusters: Hashes | Ints, seed: int
) -> Findings:
    """`taken` is how many ratings each item takes under the raw panel."""
    weights = _resamples(clusters, seed)
    means = {p: {n: (weights @ x).T for n, x in outcomes[p].items()} for p in _POLICIES if p in outcomes}
    errors = {policy: {n: mean[0] for n, mean in curve.items()} for policy, curve in means.items()}
    gaps = {(policy, n): x - errors["even"][n] for policy, curve in errors.items() for n, x in curve.items()}
    over_even = {key: _estimate(gap) for key, gap in gaps.items()}
    over_even |= _simultaneous({key: gap for key, gap in gaps.items() if key[0] in PLANS})
    target, cost = errors["raw"][panel], (weights @ taken).round(9)

    def point(policy: str, n: float, ratings: float) -> Point:
        return Point(
            float(ratings), _estimate(errors[policy][n]), over_even[policy, n], _recall(means[policy][n])
        )

    def saving(policy: str) -> Saving:
        needed = _needed(errors[policy], target)
        saved, spent = cost[0] - needed[0], list(means[policy])
        # The curve at that budget, by straight lines.
        parts = [np.interp(needed[0], spent, row) for row in np.eye(len(spent))]
        return Saving(
            _estimate(needed),
            _estimate(1 - needed / cost),
            _estimate(1 - (needed + training_ratings / len(clusters)) / cost),
            math.ceil(round(training_ratings / saved, 6)) if saved > 1e-6 else None,
            _recall(np.tensordot(parts, list(means[policy].values()), 1)) if np.isfinite(saved) else None,
        )

    measurable = _estimate(errors["constant"][0] - target).low > 0
    inputs_save = None
    if bare := errors.get(WITHOUT_INPUTS):
        saved = _estimate(panel - _needed(errors["even"], bare[panel]))
        inputs_save = saved if _estimate(bare[0] - bare[panel]).low > 0 else _NO_NUMBER
    return Findings(
        {policy: [point(policy, n, n) for n in curve] for policy, curve in means.items()},
        point("raw", panel, cost[0]),
        {
            policy: saving(policy) if measurable else Saving()
            for policy in ("even", *PLANS)
            if policy in means
        },
        inputs_save,
        _estimate(errors["even"][0] - errors["even"][max(errors["even"])]).low > 0,
    )


def ratings_to_match(spent: Sequence[float], errors: Floats, target: float) -> float:
    """Where a curve of errors first comes down to `target`, by straight lines; infinite if it never does."""
    reached = np.flatnonzero(errors <= target + 1e-12)
    if not len(reached):
        return float("inf")
    after = int(reached[0])
    if after == 0:
        return float(spent[0])
    return float(np.interp(target, errors[[after, after - 1]], [spent[after], spent[after - 1]]))


def _resamples(clusters: Hashes | Ints, seed: int) -> Floats:
    """The first row weighs the items as they are, and each other row is a resample of whole clusters.

    Resamples of few clusters vary too little, so they are stretched as far as Student's interval is.
    """
    weights = np.array([np.ones(len(clusters)), *resample_weights(clusters, _RESAMPLES, seed)])
    weights /= weights.sum(axis=1, keepdims=True)
    count = len(np.unique(clusters))
    stretch = np.sqrt(count / (count - 1)) * stdtrit(count - 1, 0.975) / ndtri(0.975)
    return weights[0] + stretch * (weights - weights[0])


def _needed(curve: dict[float, Floats], target: Floats) -> Floats:
    resampled = zip(np.column_stack(list(curve.values())), target, strict=True)
    return np.array([ratings_to_match(list(curve), errors, wanted) for errors, wanted in resampled])


def _recall(means: Floats) -> Estimate | None:
    if len(means) == 1 or not means[1:, 0].any():
        return None
    hits, misses = means[1:, means[1:].sum(axis=0) > 0]
    return _estimate(hits / (hits + misses)).within(0, 1)


def _simultaneous(gaps: dict[tuple[str, float], Floats]) -> dict[tuple[str, float], Estimate]:
    """Intervals that all hold at once, from the resamples' largest standardised departure."""
    values = np.column_stack(list(gaps.values()))
    spread = values[1:].std(axis=0)
    width = spread * np.quantile((np.abs(values[1:] - values[0]) / (spread + 1e-15)).max(axis=1), 0.95)
    ends = np.column_stack([values[0], values[0] - width, values[0] + width]).tolist()
    return {key: Estimate(*row) for key, row in zip(gaps, ends, strict=True)}


def _estimate(values: Floats) -> Estimate:
    # Interpolating between infinities would give NaN.
    low, high = np.quantile(values[1:], [0.025, 0.975], method="nearest")
    return Estimate(float(values[0]), float(low), float(high))
