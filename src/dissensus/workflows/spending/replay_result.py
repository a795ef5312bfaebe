"""What a replay found: each policy's errors, and what it saves, with 95% intervals from resampled items."""

import math
from dataclasses import asdict, dataclass
from itertools import groupby
from typing import Any

import numpy as np
import polars as pl

from dissensus.core.arrays import Floats, Ints
from dissensus.stats.scoring.metrics import Estimate, resample_weights
from dissensus.stats.spending.backtest import ratings_to_match

_PLANS = ("one_round", "rounds")
_POLICIES = ("constant", "raw", "even", *_PLANS)
_RESAMPLES = 1000


@dataclass(frozen=True)
class Setup:
    """`on_sale` ratings of each item could be bought; `judges` is the median number left to judge by.

    The savings are against the raw shares, or the majority vote, of `panel` ratings an item.
    """

    cut: str | None
    rounds: int
    items: int
    orders: int
    on_sale: int
    judges: int
    panel: int
    training_items: int
    training_ratings: int


@dataclass(frozen=True)
class Point:
    """`over_even` is the error less that of even spending on the same items; below zero is better."""

    ratings: float
    error: Estimate
    over_even: Estimate


@dataclass(frozen=True)
class Saving:
    """What a policy needs to be as good as the raw panel. Where it never is, the figures are infinite.

    Attributes:
        ratings: Ratings an item.
        saving: The share of the panel's ratings that is not bought.
        saving_with_training: The same, charging all the training ratings to the replayed items.
        break_even_items: How many items it takes for the ratings saved to repay the training.
    """

    ratings: Estimate
    saving: Estimate
    saving_with_training: Estimate
    break_even_items: int | None


@dataclass(frozen=True, repr=False)
class Replay:
    """Results by policy: `constant`, `raw`, `even`, `one_round` and, if there are several, `rounds`."""

    setup: Setup
    curves: dict[str, list[Point]]
    savings: dict[str, Saving]

    def __repr__(self) -> str:
        return "\n".join(self.verdict())

    @property
    def measure(self) -> str:
        return "Distribution error" if self.setup.cut is None else "Wrong decisions"

    @property
    def reference(self) -> str:
        return (
            f"{'raw shares from' if self.setup.cut is None else 'a majority of'} {self.setup.panel} ratings"
        )

    def title(self, policy: str) -> str:
        return {
            "constant": "Constant",
            "raw": "Raw shares" if self.setup.cut is None else "Majority vote",
            "even": "Estimate, even spending",
            "one_round": "Plan, one round",
            "rounds": f"Plan, {self.setup.rounds} rounds",
        }[policy]

    def verdict(self) -> list[str]:
        """The findings in sentences: what estimating saves, then whether planning adds to it."""
        even = self.savings["even"]
        if even.saving.value <= 0:
            lines = [f"Estimating with even spending saves nothing against {self.reference} on these items."]
        else:
            lines = [
                f"Estimating with even spending matches {self.reference} at {even.ratings.value:.1f} ratings "
                f"an item: a saving of {_spell(even.saving, '.0%')}, before training."
            ]
        raw = {point.ratings: point.error.value for point in self.curves["raw"]}
        fewest = min(spent for spent, error in raw.items() if error <= raw[self.setup.panel])
        if fewest < self.setup.panel:
            lines.append(f"Savings flatter here: with no model, a panel of {fewest:g} was already as good.")
        return lines + [self._against_even(policy) for policy in _PLANS if policy in self.curves]

    def error_table(self) -> tuple[list[str], list[list[str]]]:
        style = ".4f" if self.setup.cut is None else ".1%"
        cells = [{point.ratings: point.error.value for point in curve} for curve in self.curves.values()]
        rows = [
            [
                f"{point.ratings:g}",
                *(f"{by[point.ratings]:{style}}" if point.ratings in by else "" for by in cells),
            ]
            for point in self.curves["even"]
        ]
        return ["Ratings an item", *map(self.title, self.curves)], rows

    def saving_table(self) -> tuple[list[str], list[list[str]]]:
        rows = [
            [
                self.title(policy),
                _spell(found.ratings, ".1f"),
                _spell(found.saving, ".0%"),
                _spell(found.saving_with_training, ".0%"),
                "never" if found.break_even_items is None else f"{found.break_even_items:,} items",
            ]
            for policy, found in self.savings.items()
        ]
        return ["Policy", "Ratings an item", "Saving", "Saving with training", "Training repaid after"], rows

    def to_polars(self) -> pl.DataFrame:
        """A row for each policy and number of ratings an item."""
        rows = [
            (policy, point.ratings, point.error.value, point.error.low, point.error.high)
            for policy, curve in self.curves.items()
            for point in curve
        ]
        return pl.DataFrame(rows, schema=["policy", "ratings", "error", "low", "high"], orient="row")

    def to_dict(self) -> dict[str, Any]:
        return asdict(self) | {"verdict": self.verdict()}

    def _against_even(self, policy: str) -> str:
        spans: dict[str, list[str]] = {}
        for word, run in groupby(self.curves[policy], _compared):
            first, *others = (f"{point.ratings:g}" for point in run)
            if word:
                spans.setdefault(word, []).append(f"{first} to {others[-1]}" if others else first)
        findings = [f"{word} at {', '.join(where)}" for word, where in spans.items()]
        rounds = "one round" if policy == "one_round" else f"{self.setup.rounds} rounds"
        finding = f"{' and '.join(findings)} ratings an item" if findings else "not clearly better or worse"
        return f"Against even spending, planning in {rounds} is {finding}."


def summarise(setup: Setup, errors: dict[str, dict[float, Floats]], groups: Ints, seed: int) -> Replay:
    """`errors` holds each item's error, by policy and by ratings spent an item."""
    # The first row weighs the items as they are, and each other row is a resample.
    weights = np.array([np.ones(len(groups)), *resample_weights(groups, _RESAMPLES, seed)])
    weights /= weights.sum(axis=1, keepdims=True)
    means = {
        policy: {spent: weights @ error for spent, error in errors[policy].items()}
        for policy in _POLICIES
        if policy in errors
    }
    curves = {
        policy: [
            Point(float(spent), _estimate(mean), _estimate(mean - means["even"][spent]))
            for spent, mean in curve.items()
        ]
        for policy, curve in means.items()
    }
    target = means["raw"][setup.panel]
    savings = {
        policy: _saving(setup, means[policy], target) for policy in ("even", *_PLANS) if policy in means
    }
    return Replay(setup, curves, savings)


def _compared(point: Point) -> str | None:
    return "better" if point.over_even.high < 0 else "worse" if point.over_even.low > 0 else None


def _saving(setup: Setup, curve: dict[float, Floats], target: Floats) -> Saving:
    resampled = zip(np.column_stack(list(curve.values())), target, strict=True)
    needed = np.array([ratings_to_match(list(curve), errors, wanted) for errors, wanted in resampled])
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


def _spell(found: Estimate, style: str) -> str:
    value, low, high = (
        f"{x:z{style}}" if math.isfinite(x) else "no match" for x in (found.value, found.low, found.high)
    )
    return f"{value} ({low} to {high})" if math.isfinite(found.value) else value
