"""What a replay found: each policy's errors and what it saves, as tables and sentences."""

import math
from dataclasses import asdict, dataclass
from itertools import groupby
from typing import Any

import polars as pl

from dissensus.core.estimate import Estimate
from dissensus.core.ratings import Ratings
from dissensus.core.reported import Reported

PLANS = ("one_round", "rounds")
WITHOUT_INPUTS = "without_inputs"
# As a share of the error that the ratings on sale remove. A smaller difference is not worth a sentence.
_LEAST_DIFFERENCE = 0.005


@dataclass(frozen=True)
class Setup:
    """`on_sale` ratings of each item could be bought; `judges` is the median number held back.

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
    rater_leans: bool = False


@dataclass(frozen=True)
class Point:
    """`over_even` is the error less that of even spending on the same items; below zero is better.

    The plans' intervals for it hold at all their budgets at once.
    """

    ratings: float
    error: Estimate
    over_even: Estimate


@dataclass(frozen=True)
class Saving:
    """What a policy needs to be as good as the raw panel. Where it never is, the figures are infinite.

    They are NaN where the raw panel is not clearly better than a constant, so that matching it shows nothing.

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


@dataclass(frozen=True, eq=False, repr=False)
class Replay(Reported):
    """Results by policy: `constant`, `raw`, `even`, `one_round` and, if there are several, `rounds`.

    Attributes:
        inputs_save: With verdicts or features, which the policy `without_inputs` ignores: how many fewer
            ratings an item match its estimate from `setup.panel`. NaN where its ratings do not clearly help.
        ratings_help: Whether all the ratings on sale clearly beat none. If not, a plan wins by wasting them.
    """

    drawn_by = "jobs.budget.replay_page"

    ratings: Ratings
    setup: Setup
    curves: dict[str, list[Point]]
    savings: dict[str, Saving]
    inputs_save: Estimate | None
    ratings_help: bool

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

    @property
    def inputs(self) -> str:
        kinds = {"judges" if each.is_judge else "features" for each in self.ratings.units.inputs}
        return " and ".join(sorted(kinds, reverse=True))

    @property
    def has_savings(self) -> bool:
        return not math.isnan(self.savings["even"].ratings.value)

    def title(self, policy: str) -> str:
        return {
            "constant": "Constant",
            "raw": "Raw shares" if self.setup.cut is None else "Majority vote",
            WITHOUT_INPUTS: f"Estimate without the {self.inputs}",
            "even": "Estimate, even spending",
            "one_round": "Plan, one round",
            "rounds": f"Plan, {self.setup.rounds} rounds",
        }[policy]

    def verdict(self) -> list[str]:
        """The findings in sentences: what estimating saves, what the inputs do, and whether planning adds."""
        lines = self._estimating() + ([] if self.inputs_save is None else [self._of_inputs(self.inputs_save)])
        if not self.ratings_help:
            return [
                *lines,
                "Buying ratings does not clearly lower the error here, so planning is not judged.",
            ]
        return lines + [self._against_even(policy) for policy in PLANS if policy in self.curves]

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
        return {
            "setup": asdict(self.setup),
            "curves": {policy: list(map(asdict, curve)) for policy, curve in self.curves.items()},
            "savings": {policy: asdict(saving) for policy, saving in self.savings.items()},
            "inputs_save": self.inputs_save and asdict(self.inputs_save),
            "verdict": self.verdict(),
        }

    def _estimating(self) -> list[str]:
        even = self.savings["even"]
        if not self.has_savings:
            lines = [
                "No saving can be given: on these items the constant, one answer for all, is not clearly "
                f"worse than {self.reference}."
            ]
            if self.curves["constant"][0].over_even.low > 0:
                lines.append("The model beats that constant before any rating is bought.")
            return lines
        if even.saving.low <= 0:
            return [f"Estimating with even spending shows no clear saving against {self.reference}."]
        lines = [
            f"Estimating with even spending matches {self.reference} at {even.ratings.value:.1f} ratings "
            f"an item: a saving of {_spell(even.saving, '.0%')}, before training."
        ]
        raw = {point.ratings: point.error.value for point in self.curves["raw"]}
        fewest = min(spent for spent, error in raw.items() if error <= raw[self.setup.panel])
        if fewest < self.setup.panel:
            lines.append(f"Savings flatter here: with no model, a panel of {fewest:g} was already as good.")
        return lines

    def _of_inputs(self, saved: Estimate) -> str:
        panel = self.setup.panel
        if math.isnan(saved.value):
            return f"What the {self.inputs} save cannot be told: without them, ratings do not clearly help."
        if saved.low <= 0:
            return f"The {self.inputs} show no clear saving of human ratings."
        if saved.low >= panel:
            return f"The {self.inputs} save at least {panel} human ratings an item."
        return (
            f"The {self.inputs} save {_spell(saved, '.1f')} of {panel} human ratings an item: "
            f"{panel - saved.value:.1f} with them are as good as {panel} without."
        )

    def _against_even(self, policy: str) -> str:
        first_point, last_point = self.curves["even"][0], self.curves["even"][-1]
        least = _LEAST_DIFFERENCE * abs(first_point.error.value - last_point.error.value)
        spans: dict[str, list[str]] = {}
        for word, run in groupby(self.curves[policy], lambda point: _compared(point.over_even, least)):
            first, *others = (f"{point.ratings:g}" for point in run)
            if word:
                spans.setdefault(word, []).append(f"{first} to {others[-1]}" if others else first)
        findings = [f"{word} at {', '.join(where)}" for word, where in spans.items()]
        rounds = "one round" if policy == "one_round" else f"{self.setup.rounds} rounds"
        finding = f"{' and '.join(findings)} ratings an item" if findings else "not clearly better or worse"
        return f"Against even spending, planning in {rounds} is {finding}."


def _compared(gap: Estimate, least: float) -> str | None:
    if abs(gap.value) <= least:
        return None
    return "better" if gap.high < 0 else "worse" if gap.low > 0 else None


def _spell(found: Estimate, style: str) -> str:
    value, low, high = (
        f"{x:z{style}}" if math.isfinite(x) else "no match" for x in (found.value, found.low, found.high)
    )
    return f"{value} ({low} to {high})" if math.isfinite(found.value) else value
