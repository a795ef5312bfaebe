"""From each replayed item's errors to curves and savings, with 95% intervals from resampled items."""

import math

import numpy as np

from dissensus.core.arrays import Floats, Ints
from dissensus.core.estimate import Estimate
from dissensus.core.ratings import Ratings
from dissensus.jobs.budget.replay_result import PLANS, WITHOUT_INPUTS, Point, Replay, Saving, Setup
from dissensus.stats.scoring.metrics import resample_weights
from dissensus.stats.spending.backtest import ratings_to_match

_POLICIES = ("constant", "raw", WITHOUT_INPUTS, "even", *PLANS)
_RESAMPLES = 1000
_NO_NUMBER = Estimate(math.nan, math.nan, math.nan)
_NO_SAVING = Saving(_NO_NUMBER, _NO_NUMBER, _NO_NUMBER, None)


def summarise(
    ratings: Ratings, setup: Setup, errors: dict[str, dict[float, Floats]], groups: Ints, seed: int
) -> Replay:
    """`errors` holds each item's error, by policy and by ratings spent an item."""
    # The first row weighs the items as they are, and each other row is a resample.
    weights = np.array([np.ones(len(groups)), *resample_weights(groups, _RESAMPLES, seed)])
    weights /= weights.sum(axis=1, keepdims=True)
    means = {
        policy: {spent: weights @ error for spent, error in errors[policy].items()}
        for policy in _POLICIES
        if policy in errors
    }
    gaps = {
        (policy, n): mean - means["even"][n] for policy, curve in means.items() for n, mean in curve.items()
    }
    over_even = {key: _estimate(gap) for key, gap in gaps.items()}
    over_even |= _simultaneous({key: gap for key, gap in gaps.items() if key[0] in PLANS})
    curves = {
        policy: [Point(float(n), _estimate(mean), over_even[policy, n]) for n, mean in curve.items()]
        for policy, curve in means.items()
    }
    target = means["raw"][setup.panel]
    measurable = _estimate(means["constant"][0] - target).low > 0
    savings = {
        policy: _saving(setup, means[policy], target) if measurable else _NO_SAVING
        for policy in ("even", *PLANS)
        if policy in means
    }
    inputs_save = None
    if bare := means.get(WITHOUT_INPUTS):
        measurable = _estimate(bare[0] - bare[setup.panel]).low > 0
        needed = _needed(means["even"], bare[setup.panel])
        inputs_save = _estimate(setup.panel - needed) if measurable else _NO_NUMBER
    ratings_help = _estimate(means["even"][0] - means["even"][setup.on_sale]).low > 0
    return Replay(ratings, setup, curves, savings, inputs_save, ratings_help)


def _simultaneous(gaps: dict[tuple[str, float], Floats]) -> dict[tuple[str, float], Estimate]:
    """Intervals that all hold at once, from the resamples' largest standardised departure."""
    values = np.column_stack(list(gaps.values()))
    spread = values[1:].std(axis=0)
    width = spread * np.quantile((np.abs(values[1:] - values[0]) / (spread + 1e-15)).max(axis=1), 0.95)
    ends = np.column_stack([values[0], values[0] - width, values[0] + width]).tolist()
    return {key: Estimate(*row) for key, row in zip(gaps, ends, strict=True)}


def _needed(curve: dict[float, Floats], target: Floats) -> Floats:
    resampled = zip(np.column_stack(list(curve.values())), target, strict=True)
    return np.array([ratings_to_match(list(curve), errors, wanted) for errors, wanted in resampled])


def _saving(setup: Setup, curve: dict[float, Floats], target: Floats) -> Saving:
    needed = _needed(curve, target)
    overhead = setup.training_ratings / setup.items
    saved = setup.panel - needed[0]
    return Saving(
        _estimate(needed),
        _estimate(1 - needed / setup.panel),
        _estimate(1 - (needed + overhead) / setup.panel),
        math.ceil(setup.training_ratings / saved) if saved > 1e-6 else None,
    )


def _estimate(values: Floats) -> Estimate:
    # Interpolating between infinities would give NaN.
    low, high = np.quantile(values[1:], [0.025, 0.975], method="nearest")
    return Estimate(float(values[0]), float(low), float(high))
