"""One judge against the people who rated the same items: the figures, each worked out when it is wanted."""

from dataclasses import dataclass
from functools import cached_property
from itertools import compress
from typing import Literal, Self

import numpy as np

from dissensus.core.arrays import Bools, Floats, Ints
from dissensus.core.estimate import Estimate
from dissensus.core.verdicts import Verdicts
from dissensus.stats.differences import Differences
from dissensus.stats.intervals import Bounds
from dissensus.stats.judging.agreement import among_people, differ, kappa, mcnemar, spearman, to_people
from dissensus.stats.judging.alt_test import AltTest
from dissensus.stats.judging.answers import answers_of, calibrated_answers
from dissensus.stats.judging.panel import WINS, Agreement, Panel
from dissensus.stats.multiplicity import adjusted

MOST_LEVELS = 11
_MISSES = 6
# Every judge is tested for a bias, unasked, so it takes more than the usual 5%.
_BIAS_LEVEL = 0.025

Standing = Literal["yes", "no", "not shown", "untested"]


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


@dataclass(frozen=True, eq=False)
class Judge:
    """`answers` are as `answers_of` gives them. Figures that the data cannot give are None."""

    panel: Panel
    verdicts: Verdicts
    answers: Ints

    @classmethod
    def of(cls, verdicts: Verdicts, panel: Panel) -> Self:
        return cls(panel, verdicts, answers_of(verdicts, panel))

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
        return self.panel.mean(test.people_by_item - test.judge_by_item, WINS, test.weights > 0, test.weights)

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
        panel, among = self.panel, self.asked & self._has_levels
        return kappa(panel.shares[among], self.answers[among], panel.clusters[among], panel.weights[among])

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
        return spearman(judge, people, panel.weights[self.verdicts.answered])

    @cached_property
    def bias(self) -> dict[int, Estimate]:
        """Its mean less people's, in each of the panel's `leans`. Calibrated scores have none."""
        panel = self.panel
        found = {
            step: panel.mean(self._excess(step), panel.lean_bounds, self.on_scale)
            for step in (() if self.gives_scores else panel.leans)
        }
        return {step: each for step, each in found.items() if each}

    def _excess(self, step: int) -> Floats:
        lean = self.panel.leans[step]
        return lean[self.answers % len(lean)] - self.panel.shares @ lean

    @property
    def clear_bias(self) -> int | None:
        """The key of the largest that is clear, allowing for their number.

        The interval alone takes a few misses to one side for a skew, and McNemar's test alone a skew for a
        bias. So it takes both.
        """
        steps, weights = list(self.bias), self.panel.weights * self.on_scale
        by_interval = Differences.of([(step, step, each) for step, each in self.bias.items()]).p
        by_signs = [mcnemar(weights * self._excess(step), self.panel.clusters) for step in steps]
        clear = compress(steps, adjusted(np.maximum(by_interval, by_signs), "holm") <= _BIAS_LEVEL)
        return max(clear, key=lambda step: abs(self.bias[step].value), default=None)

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
        calibrated = calibrated_answers(self.verdicts, panel)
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
        own, bounds = panel.measure.table[answer, rating], panel.measure.bounds
        found: dict[int | None, tuple[Floats, Differences]] = {
            None: panel.between_groups(own, self.asked, bounds)
        }
        for level, lean in panel.leans.items() if len(panel.leans) <= MOST_LEVELS else ():
            excess = lean[answer % len(lean)] - lean[rating]
            found[level] = panel.between_groups(excess, self.on_scale, panel.lean_bounds)
        drifts = []
        for step, (means, pairs) in found.items():
            gaps = pairs.difference * (adjusted(pairs.p, "holm") * len(found) <= 0.05)
            if step is None and gaps.any():
                gaps = gaps * ~self._people_differ_alike(own, pairs)
            if gaps.any():
                low, high = int(pairs.second[gaps.argmax()]), int(pairs.first[gaps.argmax()])
                drifts.append(Drift(step, (low, high), (means[low], means[high])))
        biases = sorted(
            (each for each in drifts if each.step is not None), key=lambda each: np.ptp(each.values)
        )
        return [*biases[-1:], *(each for each in drifts if each.step is None)]

    def _people_differ_alike(self, by_rating: Floats, pairs: Differences) -> Bools:
        """For each pair of groups. Where one's items are harder for people too, the judge has not changed."""
        panel = self.panel
        people = among_people(panel.counts, panel.measure.table)
        among, bounds = self.asked & ~np.isnan(people), panel.measure.of_differences
        if 2 * among.sum() < self.asked.sum():
            return np.zeros(len(pairs.first), bool)
        excess = by_rating - people[panel.votes[0]]
        return panel.between_groups(excess, among, bounds, (pairs.first, pairs.second))[1].low <= 0
