"""A leaderboard from people's votes, helped by what machines say of more battles than people saw."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components, shortest_path

from dissensus.core.arrays import Bools, Floats, Ints
from dissensus.stats.differences import Differences, differences
from dissensus.stats.pooling import FEWEST_POOLED, pooled
from dissensus.stats.ranking.bradley_terry import POINTS, Fit, Votes, of_scores
from dissensus.stats.ranking.sides import Sided, fit_sides
from dissensus.stats.sampling.left_out import deviations, group_averages
from dissensus.stats.variance import Variance, codes


@dataclass(frozen=True, eq=False)
class Battles:
    """All that there are, with a vote or without. Systems and clusters are numbered from 0."""

    first: Ints
    second: Ints
    cluster: Ints
    systems: int

    def __len__(self) -> int:
        return len(self.first)

    def votes(self, battle: Ints, share: Floats, side: Floats, voter: Ints | None = None) -> Votes:
        first, second, cluster = self.first[battle], self.second[battle], self.cluster[battle]
        voter = np.full(len(battle), -1) if voter is None else voter
        return Votes(first, second, share, side, np.ones(len(battle)), cluster, voter, battle)

    @cached_property
    def pairs(self) -> Ints:
        """A number for each two systems, in either order."""
        return codes(np.minimum(self.first, self.second) * self.systems + np.maximum(self.first, self.second))

    def within_pairs(self, columns: Floats) -> Floats:
        """How much more each battle's columns favour its first system than in that pair's other battles."""
        turn = np.where(self.first < self.second, 1, -1).astype(columns.dtype)[:, None]
        return columns - turn * group_averages(turn * columns, self.pairs, self.pairs.max() + 1)[self.pairs]


@dataclass(frozen=True, eq=False)
class Chains:
    """Who beat whom, directly or through others. A tie counts both ways.

    Scores are finite only among systems that each reach each (Ford, American Mathematical Monthly 64, 1957).

    Attributes:
        wins: Systems by systems: the row's share of the wins over the column, summed over votes.
        circle: A number for each set of systems that all reach each other.
        met: A number for each set that met, directly or through others.
    """

    wins: Floats
    circle: Ints
    met: Ints

    @classmethod
    def of(cls, votes: Votes, systems: int) -> Self:
        wins = votes.table(votes.shown_share, systems) + votes.table(1 - votes.shown_share, systems).T
        return cls(wins, *(connected_components(wins > 0, connection=how)[1] for how in ("strong", "weak")))

    @property
    def votes(self) -> Ints:
        return (self.wins + self.wins.T).sum(axis=1).round().astype(int)

    @cached_property
    def core(self) -> Bools:
        """The largest circle or, of two as large, the one with more votes."""
        sizes = np.bincount(self.circle, 1 + self.votes / (self.votes.sum() + 1))
        return self.circle == sizes.argmax()

    @cached_property
    def reaches(self) -> Bools:
        if not self.circle.any():
            return np.ones_like(self.wins, bool)
        return np.isfinite(shortest_path(csr_array(self.wins > 0), unweighted=True))

    @cached_property
    def above(self) -> Bools:
        """Those that reach the core. Unless it reaches them too, their scores have no upper end."""
        return self.reaches[:, self.core.argmax()]

    @cached_property
    def below(self) -> Bools:
        return self.reaches[self.core.argmax()]

    def softened(self, votes: Votes) -> Votes:
        """With one tie spread over the votes between two circles, which keeps the gap between them finite."""
        ends = np.sort([self.circle[votes.first], self.circle[votes.second]], axis=0)
        if not (crosses := ends[0] != ends[1]).any():
            return votes
        link = codes(ends[0] * len(self.circle) + ends[1])
        return replace(
            votes, share=votes.share + crosses * (0.5 - votes.share) / (np.bincount(link)[link] + 1)
        )


@dataclass(frozen=True, eq=False)
class Scores:
    """In points, a value a system. What the votes do not bound is NaN."""

    value: Floats
    low: Floats
    high: Floats


@dataclass(frozen=True, eq=False)
class Leaderboard:
    """
    Attributes:
        alone: From the votes alone.
        unbiased: Scores that verdicts have sharpened but not drawn towards them, and their `variance`.
            Differences rest on these. They are numbers for every system, whether or not they mean anything.
        sided: The fit to the votes alone, and people's position bias.
    """

    chains: Chains
    scores: Scores
    alone: Scores
    unbiased: Floats
    variance: Variance
    sided: Sided

    @property
    def ranked(self) -> Bools:
        return self.chains.above | self.chains.below

    @cached_property
    def order(self) -> Ints:
        """From the best down, and then those that cannot be ranked."""
        chains, value = self.chains, np.where(np.isnan(self.scores.value), self.unbiased, self.scores.value)
        return np.lexsort([-value.round(6), chains.below.astype(int) - chains.above, ~self.ranked])

    @cached_property
    def differences(self) -> Differences:
        """Each two ranked systems, the higher first, where a chain of wins leads from it to the other.

        Those that are `clear` hold all at once, at 95%.
        """
        order = self.order[: self.ranked.sum()]
        higher, lower = (order[each] for each in np.triu_indices(len(order), 1))
        known = np.asarray(self.variance.clusters) > 1
        kept = self.chains.reaches[higher, lower] & known[higher] & known[lower]
        return differences(self.unbiased, self.variance, (higher[kept], lower[kept]), method="holm")

    @cached_property
    def ranks(self) -> Floats:
        """A row of best ranks and a row of worst, by counting the differences that are clear."""
        pairs, systems = self.differences, len(self.order)
        sides = np.where(pairs.difference > 0, [pairs.first, pairs.second], [pairs.second, pairs.first])
        beats, beaten = (np.bincount(each[pairs.clear], minlength=systems) for each in sides)
        place = self.order.argsort() + 1
        ends = [np.minimum(1 + beaten, place), np.maximum(self.ranked.sum() - beats, place)]
        return np.where(self.ranked, ends, np.nan)


def leaderboard(battles: Battles, votes: Votes, columns: Floats | None = None) -> Leaderboard:
    """Scores from the votes, which must be a random sample of each pair's battles or be weighed as one.

    Columns help twice. A battle that they say went unusually well for one side was a lucky draw, and that
    luck is taken out of its vote: this is prediction-powered inference (Angelopoulos et al., Science 382,
    2023) within each pair of systems, so a judge's favour cancels. Then the scores are `pooled` with the
    columns' own.

    Args:
        columns: Battles by predictors of the first system's share, with 0 for an even battle.
    """
    chains = Chains.of(votes, battles.systems)
    linked = chains.met == chains.met[chains.core.argmax()]
    sided = fit_sides(chains.softened(votes.take(linked[votes.first])), chains.core)
    fit, variance = sided.fit, of_scores(sided.fit.variance())
    alone = _bounded(chains, *_ends(fit.scores, variance.margin()))
    board = Leaderboard(chains, alone, alone, fit.scores, variance, sided)
    return board if columns is None else _helped(board, fit, battles, columns)


def _helped(board: Leaderboard, fit: Fit, battles: Battles, columns: Floats) -> Leaderboard:
    within, votes, clusters = battles.within_pairs(columns), fit.votes, int(battles.cluster.max()) + 1
    voted, battle = np.unique(votes.battle, return_inverse=True)
    residuals = np.bincount(battle, fit.residuals) / np.bincount(battle)
    luck = deviations(within, residuals[:, None], voted, np.zeros(len(within), int))[:, 0].astype(float)
    if not luck.any():
        return board
    fit = fit.corrected(luck[votes.battle])
    # What is usual for a pair is an estimate too, to which each of its battles adds.
    weights = np.bincount(battles.pairs[votes.battle], votes.weight, battles.pairs.max() + 1)
    every = replace(fit, votes=battles.votes(np.arange(len(battles)), luck, np.zeros(len(battles))))
    usual = every.summed((weights / np.bincount(battles.pairs))[battles.pairs] * luck, battles.cluster)
    by_cluster = fit.by_cluster(clusters) + usual
    variance = of_scores(fit.variance(by_cluster))
    margins = variance.margin()
    found = _ends(fit.scores, margins)

    if (kept := np.flatnonzero(board.chains.core & np.isfinite(margins))).size >= FEWEST_POOLED:
        hints = _judged(battles, columns @ np.linalg.lstsq(within.T @ within, within.T @ luck, rcond=None)[0])
        products = (hints.by_cluster(clusters).T @ by_cluster).toarray()
        shared = POINTS**2 * (hints.bread @ products * fit.bread).sum(axis=1)
        covariance = variance.by_cluster[:, kept].T @ variance.by_cluster[:, kept]
        np.fill_diagonal(covariance, variance.total[kept])
        found[:, kept] = pooled(fit.scores[kept], covariance, margins[kept], hints.scores[kept], shared[kept])
    return replace(board, scores=_bounded(board.chains, *found), unbiased=fit.scores, variance=variance)


def _judged(battles: Battles, leads: Floats) -> Fit:
    """The scores that these predictions give, once stretched to be as decisive as votes."""
    shares = np.clip(0.5 + leads / max(2 * np.quantile(np.abs(leads), 0.95), 1e-12), 0, 1)
    votes = battles.votes(np.arange(len(battles)), shares, np.ones(len(battles)))
    return Fit.of(votes, np.ones(battles.systems, bool), shrunk=True)


def _ends(values: Floats, margins: Floats) -> Floats:
    return np.array([values, values - margins, values + margins])


def _bounded(chains: Chains, value: Floats, low: Floats, high: Floats) -> Scores:
    if chains.core.sum() < 2:
        return Scores(*np.full((3, len(value)), np.nan))
    ends = (chains.core, value), (chains.above, low), (chains.below, high)
    return Scores(*(np.where(known, each, np.nan) for known, each in ends))
