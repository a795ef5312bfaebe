"""What a replay found, in sentences, tables and charts."""

import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import asdict, dataclass
from functools import partial
from itertools import groupby
from typing import Any

import polars as pl

from dissensus.core.estimate import Estimate
from dissensus.core.messages import option
from dissensus.core.ratings import Ratings
from dissensus.render.blocks import Block, Cell, Chart, Folded, Heading, Note, OnPage, Table
from dissensus.render.numbers import fixed, percent, with_span
from dissensus.render.result import Result
from dissensus.stats.spending.planning import Goal
from dissensus.stats.spending.savings import PLANS, WITHOUT_INPUTS, Findings, Point, Saving

# As a share of the error that the ratings on sale remove. A smaller difference is not worth a sentence.
_LEAST_DIFFERENCE = 0.005
_tenths = partial(fixed, digits=1)


@dataclass(frozen=True)
class Setup:
    """`on_sale` ratings of each item could be bought; `judges` is the median number held back.

    The savings are against the raw shares, or the majority vote, of `panel` ratings an item.
    """

    cut: str | None
    miss_cost: float | None
    rounds: int
    items: int
    clusters: int
    orders: int
    on_sale: int
    judges: int
    panel: int
    training_items: int
    training_ratings: int
    rater_leans: bool = False


@dataclass(frozen=True, eq=False, repr=False)
class Replay(Result):
    """`model` is what the model read texts with; empty if it read none."""

    title = "What fewer ratings would have given"

    ratings: Ratings
    goal: Goal
    setup: Setup
    model: str
    findings: Findings

    @property
    def answer(self) -> str:
        return self.conclusions()[0]

    def conclusions(self) -> list[str]:
        """What estimating saves, what the inputs do, and whether planning adds."""
        lines = [*self._of_savings(), *self._of_recall(), *self._of_inputs()]
        if not self.findings.ratings_help:
            return [
                *lines,
                "Buying ratings does not clearly lower the error here, so planning is not judged.",
            ]
        return lines + [self._against_even(policy) for policy in PLANS if policy in self.findings.curves]

    def facts(self) -> Mapping[str, str]:
        read = [self.model] * bool(self.model) + [f"the {self._inputs}"] * bool(self._inputs)
        cost = self.goal.miss_cost
        cut, items, clusters = self.setup.cut, self.setup.items, self.setup.clusters
        goal = f"Do most raters choose {cut} or above? A false alarm costs 1, and a miss {cost:g}."
        return {
            **super().facts(),
            "Goal": "Each item's distribution of ratings" if cut is None else goal,
            "Model": f"mixture on {', with '.join(read)}" if read else "The ratings alone",
            "Replayed": f"{items:,} items" + f" in {clusters:,} clusters" * (clusters < items),
        }

    def blocks(self) -> Iterator[Block]:
        setup = self.setup
        yield from self.conclusions()[1:]
        yield OnPage(self._charts)
        if self._has_savings:
            yield Heading(f"What it takes to match {self._reference}")
            yield self.saving_table()
            yield Note(
                f"Ranges are 95% intervals. The model learnt from {setup.training_ratings:,} ratings of "
                f"{setup.training_items:,} other items. “With training” charges all of them to the replayed "
                "items."
            )
        yield Heading(f"{self.goal.measure.capitalize()}, by ratings spent")
        yield self.error_table()
        yield OnPage(self._details)

    def error_table(self) -> Table:
        form = partial(percent, digits=1) if self.goal.counts_mistakes else partial(fixed, digits=4)
        return self._by_budget(lambda point: form(point.error.value))

    def recall_table(self) -> Table:
        return self._by_budget(lambda point: percent(point.recall.value if point.recall else None))

    def saving_table(self) -> Table:
        reference, with_recall = self.findings.reference, self.findings.reference.recall is not None
        rows: list[list[str | Cell]] = [
            [
                self._title(policy),
                _matched(each.ratings, _tenths),
                *[Cell.of(each.recall, percent)] * with_recall,
                _matched(each.saving, percent),
                _matched(each.saving_with_training, percent),
                _repaid(each),
            ]
            for policy, each in self.findings.savings.items()
        ]
        if with_recall:
            recall = Cell.of(reference.recall, percent)
            rows.insert(0, ["Vote, until settled", _tenths(reference.ratings), recall, "", "", ""])
        headers = [
            "Ratings an item",
            *["Recall"] * with_recall,
            "Saving",
            "With training",
            "Training repaid after",
        ]
        return Table(["Policy", *headers], rows)

    def to_polars(self) -> pl.DataFrame:
        """A row for each policy and number of ratings an item."""
        rows = [
            {
                "policy": policy,
                "ratings": point.ratings,
                "error": point.error.value,
                "low": point.error.low,
                "high": point.error.high,
            }
            | ({"recall": point.recall.value} if point.recall else {})
            for policy, curve in self.findings.curves.items()
            for point in curve
        ]
        return pl.DataFrame(rows)

    def figures(self) -> dict[str, Any]:
        found = self.findings
        return {
            "setup": asdict(self.setup),
            "curves": {policy: list(map(_as_dict, curve)) for policy, curve in found.curves.items()},
            "reference": _as_dict(found.reference),
            "savings": {policy: _as_dict(saving) for policy, saving in found.savings.items()},
            "inputs_save": found.inputs_save and found.inputs_save.to_dict(),
            "verdict": self.conclusions(),
        }

    @property
    def _reference(self) -> str:
        return (
            f"{'raw shares from' if self.setup.cut is None else 'a majority of'} {self.setup.panel} ratings"
        )

    @property
    def _inputs(self) -> str:
        kinds = {"judges" if each.is_judge else "features" for each in self.ratings.units.inputs}
        return " and ".join(sorted(kinds, reverse=True))

    @property
    def _has_savings(self) -> bool:
        return not math.isnan(self.findings.savings["even"].ratings.value)

    def _title(self, policy: str) -> str:
        return {
            "raw": "Raw shares" if self.setup.cut is None else "Majority vote",
            WITHOUT_INPUTS: f"Estimate without the {self._inputs}",
            "even": "Estimate, even spending",
            "one_round": "Plan, one round",
            "rounds": f"Plan, {self.setup.rounds} rounds",
        }[policy]

    def _by_budget(self, figure: Callable[[Point], str]) -> Table:
        (_, (constant,)), *curves = self.findings.curves.items()
        cells = [{point.ratings: figure(point) for point in curve} for _, curve in curves]
        spent = [point.ratings for point in self.findings.curves["even"]]
        return Table(
            ["Ratings", *(self._title(policy) for policy, _ in curves)],
            [[f"{n:g} an item", *(by.get(n, "") for by in cells)] for n in spent],
            caption=f"The constant, one answer for every item, has {figure(constant)}.",
        )

    def _saves(self, policy: str) -> bool:
        return self.findings.savings[policy].saving.low > 0

    @property
    def _leading(self) -> str:
        """Even spending or, if it saves more, the plan with the most rounds."""
        savings, plan = self.findings.savings, list(self.findings.savings)[-1]
        is_ahead = self._saves(plan) and savings[plan].saving.value > savings["even"].saving.value
        return plan if self.findings.ratings_help and is_ahead else "even"

    def _subject(self, policy: str) -> str:
        rounds = "one round" if policy == "one_round" else f"{self.setup.rounds} rounds"
        return "estimating with even spending" if policy == "even" else f"planning in {rounds}"

    def _of_savings(self) -> Iterator[str]:
        curves, reference = self.findings.curves, self._reference
        if not self._has_savings:
            yield (
                "No saving can be given: on these items the constant, one answer for all, is not clearly "
                f"worse than {reference}."
            )
            if curves["constant"][0].over_even.low > 0:
                yield "The model beats that constant before any rating is bought."
            return
        if self.setup.cut is not None:
            reference += (
                f" that stops once it is settled ({_tenths(self.findings.reference.ratings)} an item)"
            )
        for policy in dict.fromkeys((self._leading, "even")):
            subject, found = self._subject(policy).capitalize(), self.findings.savings[policy]
            if self._saves(policy):
                yield (
                    f"{subject} matches {reference} at {_tenths(found.ratings.value)} ratings an item: a "
                    f"saving of {with_span(found.saving, percent)}, before training."
                )
            elif found.saving.high < 0:
                yield f"{subject} saves nothing: it takes more ratings to match {reference}."
            else:
                yield f"{subject} shows no clear saving against {reference}."
            reference = "it"
        as_good = (p.ratings for p in curves["raw"] if p.error.value <= self.findings.reference.error.value)
        if self._saves(self._leading) and (fewest := min(as_good)) < self.setup.panel:
            yield f"Savings flatter here: with no model, a panel of {fewest:g} was already as good."

    def _of_recall(self) -> Iterator[str]:
        """Few wrong decisions can hide many misses."""
        policy, vote = self._leading, self.findings.reference.recall
        spent, ours = self.findings.savings[policy].ratings.value, self.findings.savings[policy].recall
        if not self._saves(policy):
            spent = self.setup.panel
            ours = next(point.recall for point in self.findings.curves[policy] if point.ratings == spent)
        if vote and ours:
            remedy = f" To find more, raise {option('miss_cost')}." * (ours.high < vote.value)
            yield (
                f"At {_tenths(spent)} ratings an item, {self._subject(policy)} finds "
                f"{with_span(ours, percent)} of the items that are yes, where the vote finds "
                f"{percent(vote.value)}.{remedy}"
            )

    def _of_inputs(self) -> Iterator[str]:
        saved, panel, inputs = self.findings.inputs_save, self.setup.panel, self._inputs
        if saved is None:
            return
        if math.isnan(saved.value):
            yield f"What the {inputs} save cannot be told: without them, ratings do not clearly help."
        elif saved.low <= 0:
            yield f"The {inputs} show no clear saving of human ratings."
        elif saved.low >= panel:
            yield f"The {inputs} save at least {panel} human ratings an item."
        else:
            yield (
                f"The {inputs} save {with_span(saved, _tenths)} of {panel} human ratings an item: "
                f"{_tenths(panel - saved.value)} with them are as good as {panel} without."
            )

    def _against_even(self, policy: str) -> str:
        even = self.findings.curves["even"]
        least = _LEAST_DIFFERENCE * abs(even[0].error.value - even[-1].error.value)
        spans: dict[str, list[str]] = {}
        for word, run in groupby(
            self.findings.curves[policy], lambda point: _compared(point.over_even, least)
        ):
            first, *others = (f"{point.ratings:g}" for point in run)
            if word:
                spans.setdefault(word, []).append(f"{first} to {others[-1]}" if others else first)
        findings = [f"{word} at {', '.join(where)}" for word, where in spans.items()]
        finding = f"{' and '.join(findings)} ratings an item" if findings else "not clearly better or worse"
        return f"Against even spending, {self._subject(policy)} is {finding}."

    def _details(self) -> Iterator[Block]:
        setup = self.setup
        yield Note("With no ratings, the estimate is the model's alone.")
        if self.findings.reference.recall:
            yield Folded("Recall, by ratings spent", [self.recall_table()])
        yield Heading("How this was measured")
        leans = " So did the raters' leans, which every estimate allows for." * setup.rater_leans
        yield (
            f"The model learnt from at most {max(setup.panel, 3)} random ratings of each training item, and "
            f"from no replayed item.{leans} Each replayed item's ratings were shuffled. A policy could buy "
            f"the first {setup.on_sale}; the rest, typically {setup.judges}, were held back to judge by."
        )
        if setup.cut is not None:
            yield (
                "A decision is wrong if it differs from the held-back majority. Those ratings are a sample "
                "too, so even a perfect decision is sometimes counted as wrong. A tied vote is no, which "
                "helps even-numbered panels where no is the commoner answer."
            )
        else:
            lone = " One rating does not show its noise, so every error is too high by the same amount."
            yield (
                "The error is the squared distance to the held-back shares (cumulative, on an ordered "
                f"scale), less their own sampling noise.{lone * (setup.judges < 2)}"
            )
        yield (
            f"The figures are means over {setup.orders} shuffles. The intervals are about other items: they "
            "hold the raters, the model and the plans fixed."
        )

    def _charts(self) -> Iterator[Chart]:
        from dissensus.jobs.budget.replay_charts import replay_charts

        return replay_charts(self.findings, self.goal, self._title, self._reference)


def _compared(gap: Estimate, least: float) -> str | None:
    if abs(gap.value) <= least:
        return None
    return "better" if gap.high < 0 else "worse" if gap.low > 0 else None


def _matched(found: Estimate, form: Callable[[float], str]) -> Cell:
    low, high = (form(end) if math.isfinite(end) else "no match" for end in (found.low, found.high))
    return Cell(form(found.value), f"{low} to {high}") if math.isfinite(found.value) else Cell("no match")


def _repaid(found: Saving) -> str:
    if found.saving.low > 0 and found.break_even_items is not None:
        return f"{found.break_even_items:,} items"
    return "never" if found.saving.high <= 0 else "not shown"


def _as_dict(figures: Point | Saving) -> dict[str, Any]:
    return {
        name: each.to_dict() if isinstance(each, Estimate) else each for name, each in vars(figures).items()
    }
