"""The people who rated, and how well any set of answers agrees with them."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy.sparse import csr_array

from dissensus.core.arrays import Bools, Floats, Ints
from dissensus.core.estimate import Estimate
from dissensus.core.scale import Scale
from dissensus.stats.differences import Differences, differences
from dissensus.stats.intervals import Bounds, mean_of, score_margins, share_interval
from dissensus.stats.judging.agreement import among_people, distances, to_people
from dissensus.stats.judging.alt_test import AltTest, alt_test
from dissensus.stats.variance import Variance, codes, powers, summed

WINS = Bounds(-1, 1, 3)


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
        weights: How many items each stands for.
        is_paired: Whether the ratings are votes between two sides.
    """

    scale: Scale
    votes: tuple[Ints, Ints, Ints]
    clusters: Ints
    weights: Floats
    margin: float
    groups: Ints | None = None
    is_paired: bool = False

    def __len__(self) -> int:
        return len(self.clusters)

    def take(self, which: Bools) -> Self:
        item, rater, step = (column[which[self.votes[0]]] for column in self.votes)
        votes = (np.cumsum(which) - 1)[item], rater, step
        return replace(
            self, votes=votes, clusters=codes(self.clusters[which]), weights=self.weights[which], groups=None
        )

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
        return self.measure.of_differences if self.leans_in_steps else WINS

    def constant(self, measure: Measure) -> int:
        totals = measure.table[:-1] @ (self.weights @ self.shares)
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
        return alt_test(
            self.counts, self.votes, answers, self.clusters, self.scale.ordered, self.margin, self.weights
        )

    def by_item(self, answers: Ints, measure: Measure) -> Floats:
        return to_people(self.counts, answers, measure.table)

    def mean(
        self, values: Floats, bounds: Bounds, among: Bools, weights: Floats | None = None
    ) -> Estimate | None:
        weights = self.weights if weights is None else weights
        return mean_of(values[among], bounds, self.clusters[among], weights[among])

    def share(self, hits: Floats, parts: Floats) -> Estimate | None:
        """Over such a part of each item."""
        among, weights = parts > 0, parts * self.weights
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
            float(np.average(constant, weights=self.weights[among])) if len(constant) else None,
            int(paired.sum()),
            self.mean(judge, measure.bounds, paired),
            self.mean(people, measure.bounds, paired),
            self.mean(judge - people, measure.of_differences, paired),
        )

    def between_groups(
        self, by_rating: Floats, among: Bools, bounds: Bounds, pairs: tuple[Ints, Ints] | None = None
    ) -> tuple[Floats, Differences]:
        """Each group's mean over items, and their differences.

        These allow for clusters, and for raters' leans as far as the groups have different raters.
        """
        assert self.groups is not None
        kept, count = among[self.votes[0]], int(self.groups.max()) + 1
        item, rater, values = self.votes[0][kept], self.votes[1][kept], by_rating[kept]
        group = self.groups[item]
        held = np.bincount(self.groups[among], self.weights[among])
        weights = self.weights[item] / (self.counts.sum(axis=1)[item] * held[group])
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
        return means, differences(means, variance, pairs, margins=score_margins(variance, bounds.room(means)))
