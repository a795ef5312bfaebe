"""Judges against the people who rated the same items: the figures, each worked out when it is wanted."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations
from typing import Literal, Self

import numpy as np
import polars as pl
from scipy.sparse import csr_array

from dissensus.core.arrays import Bools, Floats, Ints
from dissensus.core.estimate import Estimate
from dissensus.core.scale import Scale
from dissensus.core.verdicts import Verdicts
from dissensus.stats.alt_test import (
    AltTest,
    alt_test,
    among_people,
    differ,
    distances,
    kappa,
    likeliest,
    to_people,
)
from dissensus.stats.differences import Differences, differences
from dissensus.stats.intervals import Bounds, mean_of, score_margins, share_interval
from dissensus.stats.multiplicity import adjusted
from dissensus.stats.sampling.left_out import deviations
from dissensus.stats.sampling.predictors import columns_of
from dissensus.stats.variance import Variance, codes, powers, summed

FEWEST_TO_CALIBRATE = 20
MOST_LEVELS = 11
_MOST_LEVELS_FOR_MEDIAN = 7
_MISSES = 6
_WINS = Bounds(-1, 1, 3)

Standing = Literal["yes", "no", "not shown", "untested"]


@dataclass(frozen=True)
class Agreement:
    """A mean over items, of the share of equal answers or of the gap between answers in steps.

    Attributes:
        overall: The judge against a rater, on every rated item that it was asked.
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


@dataclass(frozen=True)
class Drift:
    """Two groups in which a judge clearly differs: in its agreement or, with `step`, in a bias."""

    step: int | None
    groups: tuple[int, int]
    values: tuple[float, float]


@dataclass(frozen=True)
class Measure:
    """How an answer is compared with a rating. `table` has a row an answer, the last a failure."""

    table: Floats
    bounds: Bounds
    higher_is_better: bool

    @property
    def of_differences(self) -> Bounds:
        return Bounds(-self.bounds.high, self.bounds.high, 2 * self.bounds.levels - 1)


@dataclass(frozen=True, eq=False)
class Panel:
    """The people's side of every comparison. Each of its items has a rating.

    Attributes:
        votes: The item, the rater (negative if anonymous) and the step of each rating.
        clusters, groups: A number for each item.
        is_paired: Whether the ratings are votes between two sides.
    """

    scale: Scale
    votes: tuple[Ints, Ints, Ints]
    clusters: Ints
    margin: float
    groups: Ints | None = None
    is_paired: bool = False

    def __len__(self) -> int:
        return len(self.clusters)

    def take(self, which: Bools) -> Self:
        item, rater, step = (column[which[self.votes[0]]] for column in self.votes)
        votes = (np.cumsum(which) - 1)[item], rater, step
        return replace(self, votes=votes, clusters=codes(self.clusters[which]), groups=None)

    @cached_property
    def counts(self) -> Ints:
        cells = self.votes[0].astype(np.int64) * len(self.scale) + self.votes[2]
        return np.bincount(cells, minlength=len(self) * len(self.scale)).reshape(len(self), -1)

    @cached_property
    def shares(self) -> Floats:
        return self.counts / self.counts.sum(axis=1, keepdims=True)

    @cached_property
    def same(self) -> Measure:
        return Measure(1 - distances(len(self.scale), False), Bounds(), True)

    @cached_property
    def measure(self) -> Measure:
        """The main one: the gap, where a near miss differs from a far one."""
        levels = len(self.scale)
        if levels <= 2 or not self.scale.ordered:
            return self.same
        return Measure(self.distance, Bounds(0, levels - 1, levels), False)

    @property
    def in_steps(self) -> bool:
        return self.measure is not self.same

    @cached_property
    def distance(self) -> Floats:
        return distances(len(self.scale), self.scale.ordered)

    @cached_property
    def discord(self) -> Floats:
        return among_people(self.counts, self.distance)

    @cached_property
    def most_discord_agreed(self) -> float:
        """People agree on the unanimous items or, where those are few, on the closest fifth."""
        known = self.discord[~np.isnan(self.discord)]
        return float(np.quantile(known, 0.2, method="lower")) if len(known) else 0.0

    @cached_property
    def leans(self) -> dict[int, Floats]:
        """What a bias is measured in, by step: the step itself or, without order, each level's share."""
        steps = np.arange(len(self.scale))
        if self.is_paired:
            # Which side is an item's first is an accident of the file. Only a tie means the same throughout.
            return {len(steps) // 2: 1.0 * (steps == len(steps) // 2)} if len(steps) % 2 else {}
        return {0: steps * 1.0} if self.scale.ordered else dict(enumerate(np.eye(len(steps))))

    @property
    def leans_in_steps(self) -> bool:
        return self.scale.ordered and not self.is_paired

    @property
    def lean_bounds(self) -> Bounds:
        return self.measure.of_differences if self.leans_in_steps else _WINS

    def constant(self, measure: Measure) -> int:
        totals = measure.table[:-1] @ self.shares.sum(axis=0)
        return int(totals.argmax() if measure.higher_is_better else totals.argmin())

    @cached_property
    def constant_answers(self) -> Ints:
        return np.full(len(self), self.constant(self.measure))

    @property
    def constant_level(self) -> str:
        return self.scale.levels[self.constant_answers[0]]

    @cached_property
    def constant_test(self) -> AltTest | None:
        return self.test(self.constant_answers)

    def test(self, answers: Ints) -> AltTest | None:
        return alt_test(self.counts, self.votes, answers, self.clusters, self.scale.ordered, self.margin)

    def by_item(self, answers: Ints, measure: Measure) -> Floats:
        return to_people(self.counts, answers, measure.table)

    def mean(
        self, values: Floats, bounds: Bounds, among: Bools, weights: Floats | None = None
    ) -> Estimate | None:
        return mean_of(
            values[among], bounds, self.clusters[among], None if weights is None else weights[among]
        )

    def share(self, hits: Floats, weights: Floats) -> Estimate | None:
        among = weights > 0
        return share_interval(hits[among], self.clusters[among], weights[among]) if among.any() else None

    def lead(self, first: Ints, second: Ints) -> Estimate | None:
        """How much better the first answers agree with people than the second, where there are both."""
        measure = self.measure
        lead = self.by_item(first, measure) - self.by_item(second, measure)
        both = (first >= 0) & (second >= 0)
        return self.mean(lead if measure.higher_is_better else -lead, measure.of_differences, both)

    def agreement(self, answers: Ints, measure: Measure, among: Bools) -> Agreement:
        judge, people = self.by_item(answers, measure), among_people(self.counts, measure.table)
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

    def between_groups(self, by_rating: Floats, among: Bools, bounds: Bounds) -> tuple[Floats, Differences]:
        """Each group's mean over items, and their differences.

        These allow for clusters, and for raters' leans as far as the groups have different raters.
        """
        assert self.groups is not None
        kept, count = among[self.votes[0]], int(self.groups.max()) + 1
        item, rater, values = self.votes[0][kept], self.votes[1][kept], by_rating[kept]
        group = self.groups[item]
        weights = 1 / (self.counts.sum(axis=1)[item] * np.bincount(self.groups[among])[group])
        means = summed(weights * values, group, count)
        residuals, known = values - means[group], rater >= 0
        by_cluster = csr_array((weights * residuals, (self.clusters[item], group)), (len(self), count))
        variance = Variance(by_cluster, np.bincount(by_cluster.indices, minlength=count))
        if known.any():
            rater, residuals = codes(rater[known]), residuals[known]
            work, sizes = (
                csr_array((weights[known], (rater, group[known])), (rater.max() + 1, count)),
                np.bincount(rater),
            )
            leans, noise = (
                np.bincount(rater, residuals) / sizes,
                np.sqrt(np.bincount(rater, residuals**2)) / sizes,
            )
            raters = powers(work, 1) ** 2 / np.maximum(powers(work, 2), 1e-300)
            variance = replace(
                variance, by_rater=work * leans[:, None], by_cell=work * noise[:, None], raters=raters
            )
        return means, differences(means, variance, margins=score_margins(variance, bounds.room(means)))


@dataclass(frozen=True, eq=False)
class Judge:
    """Figures that the data cannot give are None.

    Attributes:
        answers: Each item's step: negative where it was not asked, and one past the last where it failed.
    """

    panel: Panel
    verdicts: Verdicts
    answers: Ints

    @classmethod
    def of(cls, verdicts: Verdicts, panel: Panel) -> Self:
        """Its answer is its commonest sample or its likeliest level. Scores are calibrated to levels."""
        if verdicts.scale is None:
            answers, backing = _calibrated(verdicts, panel), verdicts.samples * 1.0
        else:
            shares = np.nan_to_num(verdicts.values)
            answers = np.where(verdicts.answered, likeliest(shares, panel.scale.ordered), -1)
            backing = verdicts.samples * (shares.max(axis=1) if verdicts.kind == "rating" else 1)
            if verdicts.orders:
                answers = _reconciled(answers, verdicts)
        return cls(panel, verdicts, np.where(verdicts.failures > backing + 1e-3, len(panel.scale), answers))

    @property
    def name(self) -> str:
        return self.verdicts.judge

    @property
    def gives_scores(self) -> bool:
        return self.verdicts.scale is None

    @cached_property
    def asked(self) -> Bools:
        return self.answers >= 0

    @cached_property
    def failed(self) -> Bools:
        return self.answers == len(self.panel.scale)

    @cached_property
    def on_scale(self) -> Bools:
        return self.asked & ~self.failed

    @property
    def answered(self) -> int:
        return int((self.verdicts.answered & ~self.failed).sum())

    @cached_property
    def test(self) -> AltTest | None:
        return self.panel.test(self.answers) if self._has_levels else None

    @property
    def _has_levels(self) -> bool:
        """Scores that are too few to calibrate leave only the failures, which would misrepresent it."""
        return bool(self.on_scale.any()) or not self.answered

    @cached_property
    def skips_unlike_items(self) -> bool:
        """Whether the items that it was never asked differ from the rest in what people said."""
        panel, levels = self.panel, len(self.panel.scale)
        if self.verdicts.asked.all():
            return False
        said = [panel.discord, *(panel.shares @ lean for lean in panel.leans.values())]
        said += list(panel.shares.T) if panel.leans_in_steps and 2 < levels <= MOST_LEVELS else []
        return differ(np.column_stack(said), self.verdicts.asked, panel.clusters)

    @property
    def passes(self) -> bool | None:
        return self.test and self.test.passes and not self.skips_unlike_items

    @property
    def standing(self) -> Standing:
        """Not passing proves nothing by itself: "no" takes a shortfall clearly beyond the margin."""
        if self.test is None:
            return "untested"
        if self.passes:
            return "yes"
        return "no" if self.shortfall and self.shortfall.low > self.panel.margin else "not shown"

    @cached_property
    def advantage(self) -> Estimate | None:
        test = self.test
        return test and self.panel.mean(test.judge_by_item, Bounds(), test.weights > 0, test.weights)

    @cached_property
    def shortfall(self) -> Estimate | None:
        """How much more often a rater wins the test's contest than the judge does."""
        if (test := self.test) is None:
            return None
        return self.panel.mean(
            test.people_by_item - test.judge_by_item, _WINS, test.weights > 0, test.weights
        )

    @cached_property
    def same(self) -> Agreement:
        return self.panel.agreement(self.answers, self.panel.same, self.asked & self._has_levels)

    @cached_property
    def gap(self) -> Agreement | None:
        panel, among = self.panel, self.asked & self._has_levels
        return panel.agreement(self.answers, panel.measure, among) if panel.in_steps else None

    @property
    def agreement(self) -> Agreement:
        return self.gap or self.same

    @cached_property
    def agreed(self) -> Agreement | None:
        return self._where(self.panel.discord <= self.panel.most_discord_agreed)

    @cached_property
    def split(self) -> Agreement | None:
        return self._where(self.panel.discord > self.panel.most_discord_agreed)

    def _where(self, part: Bools) -> Agreement | None:
        among = part & self.asked & self._has_levels
        return self.panel.agreement(self.answers, self.panel.measure, among) if among.sum() > 1 else None

    @cached_property
    def over_constant(self) -> Estimate | None:
        return self.panel.lead(self.answers, self.panel.constant_answers)

    @cached_property
    def kappa(self) -> Estimate | None:
        among = self.asked & self._has_levels
        return kappa(self.panel.shares[among], self.answers[among], self.panel.clusters[among])

    @cached_property
    def precision(self) -> list[Estimate | None]:
        """By step: where it gives the level, how often a rater does."""
        panel = self.panel
        return [panel.share(each, 1.0 * (self.answers == step)) for step, each in enumerate(panel.shares.T)]

    @cached_property
    def recall(self) -> list[Estimate | None]:
        """By step: where a rater gives the level, how often it does."""
        panel, among = self.panel, self.asked & self._has_levels
        return [
            panel.share(1.0 * (self.answers == step), each * among)
            for step, each in enumerate(panel.shares.T)
        ]

    @cached_property
    def confusion(self) -> Ints:
        """Ratings, by the rater's level and then the judge's answer. The last column is for failures."""
        answers, levels = self.answers[self.asked], len(self.panel.scale)
        return np.array(
            [np.bincount(answers, row, levels + 1) for row in self.panel.counts[self.asked].T], int
        )

    @cached_property
    def spearman(self) -> float | None:
        values, panel = self.verdicts.values[self.verdicts.answered], self.panel
        if not panel.scale.ordered or len(values) < 3:
            return None
        judge = values[:, 0] if self.gives_scores else values @ np.arange(values.shape[1])
        people = (panel.shares[self.verdicts.answered] @ np.arange(len(panel.scale))).round(9)
        ranks = [pl.Series(each).rank().to_numpy() for each in (judge, people)]
        return float(np.corrcoef(ranks)[0, 1]) if np.ptp(judge) and np.ptp(people) else None

    @cached_property
    def bias(self) -> dict[int, Estimate]:
        """Its mean less people's, in each of the panel's `leans`. Calibrated scores have none."""
        panel, steps = self.panel, self.answers % len(self.panel.scale)
        found = {
            step: panel.mean(lean[steps] - panel.shares @ lean, panel.lean_bounds, self.on_scale)
            for step, lean in ({} if self.gives_scores else panel.leans).items()
        }
        return {step: each for step, each in found.items() if each}

    @property
    def clear_bias(self) -> int | None:
        """The key of the largest that is clear, allowing for their number."""
        clear = Differences.of([(step, step, each) for step, each in self.bias.items()], "holm")
        return max(
            clear.first[clear.clear].tolist(), key=lambda step: abs(self.bias[step].value), default=None
        )

    @cached_property
    def consistency(self) -> Estimate | None:
        """How often two of its samples for one item are the same."""
        if self.verdicts.kind != "rating":
            return None
        samples, squares = self.verdicts.samples, (self.verdicts.values.astype(float) ** 2).sum(axis=1)
        same = (samples * squares - 1) / np.maximum(samples - 1, 1)
        return self.panel.mean(np.clip(same.round(6), 0, 1), Bounds(), samples > 1)

    @cached_property
    def calibration(self) -> Calibration | None:
        if self.gives_scores:
            return None
        panel, measure = self.panel, self.panel.measure
        calibrated = _calibrated(self.verdicts, panel)
        if (calibrated >= 0).any():
            calibrated = np.where(self.failed, self.answers, calibrated)
        agreement = panel.mean(panel.by_item(calibrated, measure), measure.bounds, calibrated >= 0)
        gain, over_constant = (
            panel.lead(calibrated, each) for each in (self.answers, panel.constant_answers)
        )
        if not (agreement and gain and over_constant):
            return None
        test = panel.test(calibrated)
        passes = test and test.passes and not self.skips_unlike_items
        return Calibration(agreement.value, gain.value, gain.low > 0, over_constant.low > 0, passes)

    @cached_property
    def misses(self) -> dict[int, float]:
        """The rows that it gets most confidently wrong, and how sure it was of each."""
        counts, steps = self.panel.counts, self.answers % len(self.panel.scale)
        sure = np.ones(len(counts)) if self.gives_scores else np.nan_to_num(self.verdicts.values).max(axis=1)
        sizes = counts.sum(axis=1)
        excess = to_people(counts, steps, self.panel.distance) - np.nan_to_num(self.panel.discord)
        # Five raters against the judge say more than one.
        wrongness = sure * excess * sizes / (sizes + 1)
        wrong = np.flatnonzero(
            self.on_scale & (excess > 0) & (4 * counts[np.arange(len(counts)), steps] < sizes)
        )
        stated = sure if self.verdicts.confidence is None else self.verdicts.confidence
        worst = wrong[np.lexsort([-stated[wrong], -wrongness[wrong]])[:_MISSES]]
        return {int(row): float(sure[row]) for row in worst}

    @cached_property
    def by_group(self) -> "list[Judge]":
        groups = self.panel.groups
        members = [] if groups is None else [groups == each for each in range(groups.max() + 1)]
        return [
            Judge(self.panel.take(each), self.verdicts.take(np.flatnonzero(each)), self.answers[each])
            for each in members
        ]

    @cached_property
    def drifts(self) -> list[Drift]:
        """In agreement and in bias, the widest difference between groups that is clear among them all."""
        panel = self.panel
        if panel.groups is None or not self.on_scale.any():
            return []
        answer, rating = self.answers[panel.votes[0]], panel.votes[2]
        found: dict[int | None, tuple[Floats, Differences]] = {
            None: panel.between_groups(panel.measure.table[answer, rating], self.asked, panel.measure.bounds)
        }
        for level, lean in panel.leans.items() if len(panel.leans) <= MOST_LEVELS else ():
            excess = lean[answer % len(lean)] - lean[rating]
            found[level] = panel.between_groups(excess, self.on_scale, panel.lean_bounds)
        drifts = []
        for step, (means, pairs) in found.items():
            gaps = pairs.difference * (adjusted(pairs.p, "holm") * len(found) <= 0.05)
            if gaps.any():
                low, high = int(pairs.second[gaps.argmax()]), int(pairs.first[gaps.argmax()])
                drifts.append(Drift(step, (low, high), (means[low], means[high])))
        biases = sorted(
            (each for each in drifts if each.step is not None), key=lambda each: np.ptp(each.values)
        )
        return [*biases[-1:], *(each for each in drifts if each.step is None)]


@dataclass(frozen=True, eq=False)
class Assessment:
    """Every judge, from the best down.

    Attributes:
        ranked_by: `advantage` where every judge could be tested; else agreement with people, `same` or `gap`.
    """

    panel: Panel
    judges: list[Judge]
    ranked_by: str

    @classmethod
    def of(cls, panel: Panel, judges: list[Judge]) -> Self:
        by_advantage = all(each.advantage for each in judges if each.agreement.overall)

        def place(judge: Judge) -> float:
            score = judge.advantage if by_advantage else judge.agreement.overall
            if score is None:
                return np.inf
            return -score.value if by_advantage or not panel.in_steps else score.value

        ranked_by = "advantage" if by_advantage else "gap" if panel.in_steps else "same"
        return cls(panel, sorted(judges, key=place), ranked_by)

    @property
    def is_tested(self) -> bool:
        return any(each.test for each in self.judges)

    @property
    def constant_passes_too(self) -> bool:
        test = self.panel.constant_test
        return bool(test and test.passes and any(each.passes for each in self.judges))

    @cached_property
    def differences(self) -> pl.DataFrame:
        """Each pair, on the items that both were asked. Above zero, the one ranked higher is better."""
        pairs = combinations(enumerate(self.judges), 2)
        leads = [(i, j, lead) for (i, first), (j, second) in pairs if (lead := self._lead(first, second))]
        table = Differences.of(leads).to_polars(pl.Series([each.name for each in self.judges]))
        return table.with_columns(pl.col("clear") & (pl.col("difference") > 0))

    def _lead(self, first: Judge, second: Judge) -> Estimate | None:
        if self.ranked_by == "advantage" and first.test and second.test:
            weights = np.minimum(first.test.weights, second.test.weights)
            lead = first.test.judge_by_item - second.test.judge_by_item
            return self.panel.mean(lead, _WINS, weights > 0, weights)
        return self.panel.lead(first.answers, second.answers)


def _reconciled(answers: Ints, verdicts: Verdicts) -> Ints:
    """Where a pair's two orders got different answers: the level between them, or the one nearer a tie."""
    first, second = (likeliest(np.nan_to_num(each.values), True) for each in verdicts.orders)
    centre = (verdicts.values.shape[1] - 1) / 2
    mean = (first + second) / 2
    between = np.where(mean > centre, np.floor(mean), np.ceil(mean)).astype(int)
    return np.where(verdicts.orders[0].answered & verdicts.orders[1].answered, between, answers)


def _calibrated(verdicts: Verdicts, panel: Panel) -> Ints:
    """For each item, the level that people give on other items with such a verdict.

    That is their commonest category or their median level. Where verdicts are too fine for each to have many
    items, it is the level nearest their mean.
    """
    scale, rows = panel.scale, np.flatnonzero(verdicts.answered)
    answers = np.full(len(panel), -1)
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
