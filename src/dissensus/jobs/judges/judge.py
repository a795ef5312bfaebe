"""One judge against the people who rated the same items."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.stats import spearmanr

from dissensus.core.arrays import Bools, Floats, Ints
from dissensus.core.estimate import Estimate
from dissensus.core.ratings import Ratings
from dissensus.core.verdicts import Verdicts
from dissensus.stats import alt_test as stand_in
from dissensus.stats.alt_test import AltTest
from dissensus.stats.intervals import Bounds, mean_of
from dissensus.stats.sampling.left_out import deviations
from dissensus.stats.sampling.predictors import columns_of

FEWEST_TO_CALIBRATE = 20
_MOST_LEVELS_FOR_MEDIAN = 7
_MISSES = 6


@dataclass(frozen=True)
class Agreement:
    """A mean over items, of the share of equal answers or of the gap between answers in steps.

    Attributes:
        overall: The judge against a rater, on every rated item that it answered.
        constant: The same, for the one answer that does best on all the items.
        items: How many of them have two ratings. The rest is on these alone.
        people: One rater against another.
        difference: The judge's less the people's.
    """

    overall: Estimate | None
    constant: float | None
    items: int
    judge: Estimate | None
    people: Estimate | None
    difference: Estimate | None


@dataclass(frozen=True)
class Calibration:
    """The judge's answers, mapped to people's by what the other items show.

    The figures have no intervals: the mapping varies with the items too, which these would not show.

    Attributes:
        gain: How much better it then agrees with people.
        helps, beats_constant: Whether it is clearly better than before, and than the best constant answer.
    """

    agreement: float
    gain: float
    helps: bool
    beats_constant: bool
    passes: bool | None


@dataclass(frozen=True, eq=False)
class Judge:
    """Figures that the data cannot give are None.

    Attributes:
        answered: The number of rated items with a usable verdict.
        gives_scores: Its numbers were calibrated to levels first, each item's without its own ratings.
        answers: Each item's step; negative where there is none.
        shortfall: How much more often a rater wins the test's contest than the judge does.
        same, gap: Agreement, as the share of equal answers and, on an ordered scale, in steps.
        agreed, split: Agreement in the study's main measure, on the items where people agree and the others.
        bias: The judge's mean step less people's or, on a nominal scale, its share of each level less theirs.
        confusion: Ratings, by the rater's level and then the judge's.
        consistency: How often two of its samples for one item are the same.
        misses: The items that it gets most confidently wrong, and how sure it was of each.
    """

    name: str
    answered: int
    gives_scores: bool
    answers: Ints
    test: AltTest | None
    advantage: Estimate | None
    shortfall: Estimate | None
    same: Agreement
    gap: Agreement | None
    agreed: Agreement | None
    split: Agreement | None
    spearman: float | None
    bias: list[Estimate]
    confusion: Ints
    consistency: Estimate | None
    calibration: Calibration | None
    misses: dict[int, float]

    @property
    def agreement(self) -> Agreement:
        return self.gap or self.same

    @property
    def passes(self) -> bool | None:
        return self.test and self.test.passes


@dataclass(frozen=True)
class Measure:
    """How an answer is compared with a rating. `table` holds the value for every two levels."""

    table: Floats
    bounds: Bounds
    higher_is_better: bool

    @property
    def of_differences(self) -> Bounds:
        return Bounds(-self.bounds.high, self.bounds.high, 2 * self.bounds.levels - 1)


@dataclass(frozen=True, eq=False)
class Panel:
    """The people's side of every comparison. Each of its items has a rating."""

    ratings: Ratings
    margin: float

    @cached_property
    def same(self) -> Measure:
        return Measure(np.eye(len(self.ratings.scale)), Bounds(), True)

    @cached_property
    def measure(self) -> Measure:
        """The main one: the gap, where a near miss differs from a far one."""
        levels = len(self.ratings.scale)
        if levels <= 2 or not self.ratings.scale.ordered:
            return self.same
        return Measure(stand_in.distances(levels, True), Bounds(0, levels - 1, levels), False)

    @cached_property
    def shares(self) -> Floats:
        return self.ratings.counts / self.ratings.counts.sum(axis=1, keepdims=True)

    @cached_property
    def clusters(self) -> Ints:
        if not self.ratings.has_text:
            return np.arange(len(self.ratings))
        return np.unique(self.ratings.units.clusters, return_inverse=True)[1]

    @cached_property
    def distance(self) -> Floats:
        return stand_in.distances(len(self.ratings.scale), self.ratings.scale.ordered)

    @cached_property
    def discord(self) -> Floats:
        return stand_in.among_people(self.ratings.counts, self.distance)

    @cached_property
    def most_discord_agreed(self) -> float:
        """People agree on the unanimous items or, where those are few, on the closest fifth."""
        known = self.discord[~np.isnan(self.discord)]
        return float(np.quantile(known, 0.2, method="lower")) if len(known) else 0.0

    def constant(self, measure: Measure) -> int:
        totals = self.shares.sum(axis=0) @ measure.table
        return int(totals.argmax() if measure.higher_is_better else totals.argmin())

    def test(self, answers: Ints) -> AltTest | None:
        ratings = self.ratings
        votes = ratings.item_index, ratings.rater_index, ratings.steps
        return stand_in.alt_test(ratings.counts, votes, answers, ratings.scale.ordered, self.margin)

    def by_item(self, answers: Ints, measure: Measure) -> Floats:
        return stand_in.to_people(self.ratings.counts, answers, measure.table)

    def mean(
        self, values: Floats, bounds: Bounds, among: Bools, weights: Floats | None = None
    ) -> Estimate | None:
        return mean_of(
            values[among], bounds, self.clusters[among], None if weights is None else weights[among]
        )

    def lead(self, first: Ints, second: Ints) -> Estimate | None:
        """How much better the first answers agree with people than the second, where there are both."""
        measure = self.measure
        lead = self.by_item(first, measure) - self.by_item(second, measure)
        both = (first >= 0) & (second >= 0)
        return self.mean(lead if measure.higher_is_better else -lead, measure.of_differences, both)

    def agreement(self, answers: Ints, measure: Measure, among: Bools) -> Agreement:
        judge, people = (
            self.by_item(answers, measure),
            stand_in.among_people(self.ratings.counts, measure.table),
        )
        paired = among & ~np.isnan(people)
        constant = self.shares[among] @ measure.table[self.constant(measure)]
        return Agreement(
            self.mean(judge, measure.bounds, among),
            float(constant.mean()) if len(constant) else None,
            int(paired.sum()),
            self.mean(judge, measure.bounds, paired),
            self.mean(people, measure.bounds, paired),
            self.mean(judge - people, measure.of_differences, paired),
        )


def assess(verdicts: Verdicts, panel: Panel) -> Judge:
    scale, counts = panel.ratings.scale, panel.ratings.counts
    calibrated, gives_scores = _calibrated(verdicts, panel), verdicts.scale is None
    if gives_scores:
        answers, confidence = calibrated, np.ones(len(counts))
    else:
        shares = np.nan_to_num(verdicts.values)
        answers = np.where(verdicts.answered, stand_in.likeliest(shares, scale.ordered), -1)
        confidence = shares.max(axis=1)
    answered = answers >= 0
    test = panel.test(answers)
    advantage = shortfall = None
    if test:
        tested, lead = test.weights > 0, test.people_by_item - test.judge_by_item
        advantage = panel.mean(test.judge_by_item, Bounds(), tested, test.weights)
        shortfall = panel.mean(lead, Bounds(-1, 1, 3), tested, test.weights)
    agreed, split = (
        panel.agreement(answers, panel.measure, answered & part) if (answered & part).sum() > 1 else None
        for part in (panel.discord <= panel.most_discord_agreed, panel.discord > panel.most_discord_agreed)
    )
    return Judge(
        name=verdicts.judge,
        answered=int(verdicts.answered.sum()),
        gives_scores=gives_scores,
        answers=answers,
        test=test,
        advantage=advantage,
        shortfall=shortfall,
        same=panel.agreement(answers, panel.same, answered),
        gap=None if panel.measure is panel.same else panel.agreement(answers, panel.measure, answered),
        agreed=agreed,
        split=split,
        spearman=_spearman(verdicts, panel) if scale.ordered else None,
        bias=[] if gives_scores else _bias(answers, panel),
        confusion=np.array(
            [np.bincount(answers[answered], row, len(scale)) for row in counts[answered].T], int
        ),
        consistency=_consistency(verdicts, panel),
        calibration=None if gives_scores else _calibration(answers, calibrated, panel),
        misses=_misses(answers, confidence, panel),
    )


def _calibrated(verdicts: Verdicts, panel: Panel) -> Ints:
    """For each item, the level that people give on other items with such a verdict.

    That is their commonest category or their median level. Where verdicts are too fine for each to have many
    items, it is the level nearest their mean.
    """
    scale, rows = panel.ratings.scale, np.flatnonzero(verdicts.answered)
    answers = np.full(len(panel.ratings), -1)
    if len(rows) < FEWEST_TO_CALIBRATE:
        return answers
    columns, shares = columns_of(verdicts.take(rows), scale.ordered), panel.shares[rows]

    def expected(outcomes: Floats) -> Floats:
        away = deviations(columns, outcomes, np.arange(len(rows)), np.zeros(len(rows), int))
        residuals = outcomes - away
        return away + (residuals.sum(axis=0) - residuals) / (len(rows) - 1)

    if not scale.ordered:
        answers[rows] = expected(shares).argmax(axis=1)
    elif verdicts.scale is not None and len(scale) <= _MOST_LEVELS_FOR_MEDIAN:
        answers[rows] = (expected(shares.cumsum(axis=1)[:, :-1]) < 0.5).sum(axis=1)
    else:
        answers[rows] = (
            expected(shares @ np.arange(len(scale))[:, None])[:, 0].round().clip(0, len(scale) - 1)
        )
    return answers


def _calibration(answers: Ints, calibrated: Ints, panel: Panel) -> Calibration | None:
    measure, among = panel.measure, calibrated >= 0
    agreement = panel.mean(panel.by_item(calibrated, measure), measure.bounds, among)
    gain = panel.lead(calibrated, answers)
    over_constant = panel.lead(calibrated, np.full(len(answers), panel.constant(measure)))
    if not (agreement and gain and over_constant):
        return None
    test = panel.test(calibrated)
    return Calibration(agreement.value, gain.value, gain.low > 0, over_constant.low > 0, test and test.passes)


def _spearman(verdicts: Verdicts, panel: Panel) -> float | None:
    values = verdicts.values[verdicts.answered]
    judge = values[:, 0] if verdicts.scale is None else values @ np.arange(values.shape[1])
    people = (panel.shares[verdicts.answered] @ np.arange(panel.shares.shape[1])).round(9)
    return float(spearmanr(judge, people)[0]) if len(judge) > 2 and np.ptp(judge) and np.ptp(people) else None


def _bias(answers: Ints, panel: Panel) -> list[Estimate]:
    levels = len(panel.ratings.scale)
    if panel.ratings.scale.ordered:
        excess, bounds = [answers - panel.shares @ np.arange(levels)], panel.measure.of_differences
    else:
        excess, bounds = (
            [(answers == step) - panel.shares[:, step] for step in range(levels)],
            Bounds(-1, 1, 3),
        )
    return [found for each in excess if (found := panel.mean(each, bounds, answers >= 0))]


def _consistency(verdicts: Verdicts, panel: Panel) -> Estimate | None:
    if verdicts.kind != "rating":
        return None
    samples = verdicts.samples
    same = (samples * (verdicts.values.astype(float) ** 2).sum(axis=1) - 1) / np.maximum(samples - 1, 1)
    return panel.mean(np.clip(same.round(6), 0, 1), Bounds(), samples > 1)


def _misses(answers: Ints, confidence: Floats, panel: Panel) -> dict[int, float]:
    """Answers that few raters gave, by how much further from people they are than people from each other."""
    counts = panel.ratings.counts
    sizes = counts.sum(axis=1)
    excess = stand_in.to_people(counts, answers, panel.distance) - np.nan_to_num(panel.discord)
    # Five raters against the judge say more than one.
    wrongness = confidence * excess * sizes / (sizes + 1)
    wrong = np.flatnonzero(
        (answers >= 0) & (excess > 0) & (4 * counts[np.arange(len(counts)), answers] < sizes)
    )
    worst = wrong[np.argsort(-wrongness[wrong], kind="stable")[:_MISSES]]
    return {int(row): float(confidence[row]) for row in worst}
