"""Bradley and Terry's scores (Biometrika 39, 1952), with a term for the side that is shown first.

    log odds that a beats b = score_a - score_b + side, where a is shown first

A vote is a share of the win, so a tie is half a win each. The errors are a sandwich's: they hold where the
model is only roughly true, and allow for clusters and for voters' tastes.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy.sparse import csr_array
from scipy.special import expit

from dissensus.core.arrays import Bools, Floats, Ints
from dissensus.stats.variance import Variance, powers, summed

MEAN = 1000.0
# Elo's points in one unit of log odds.
POINTS = 400 / np.log(10)
# The precision of a prior, in log odds, that keeps a term finite and moves no other noticeably.
_WEAK = 0.02
# What the other systems show of voters' tastes counts for as much as this many voters of a system's own.
_POOLED_VOTERS = 6
_TINY = 1e-100


@dataclass(frozen=True, eq=False)
class Votes:
    """A value a vote. Systems, clusters and voters are numbered from 0.

    Attributes:
        share: The first system's share of the win.
        side: 1 where the first was shown first, and -1 where the second was.
        voter: Negative where unknown.
        battle: The row of what was voted on, in a list of battles.
    """

    first: Ints
    second: Ints
    share: Floats
    side: Floats
    weight: Floats
    cluster: Ints
    voter: Ints
    battle: Ints

    def __len__(self) -> int:
        return len(self.share)

    @property
    def shown_share(self) -> Floats:
        """That of the side shown first."""
        return 0.5 + self.side * (self.share - 0.5)

    def table(self, values: Floats, systems: int) -> Floats:
        """The votes' values, summed by the system that was shown first and then the other."""
        cells = np.where(
            self.side > 0, self.first * systems + self.second, self.second * systems + self.first
        )
        return summed(values, cells, systems**2).reshape(systems, systems)

    def take(self, which: Bools | Ints) -> Self:
        return type(self)(**{name: values[which] for name, values in vars(self).items()})


@dataclass(frozen=True, eq=False)
class Fit:
    """The systems' scores and then the side's term, in log odds.

    Attributes:
        bread: The inverse of the `information`, which turns a change in the gradient into one in the terms.
    """

    votes: Votes
    terms: Floats
    information: Floats
    bread: Floats

    @classmethod
    def of(cls, votes: Votes, anchors: Bools, *, sided: bool = False, shrunk: bool = False) -> Self:
        """Newton's method. Unless the scores are `shrunk`, chains of wins must lead from each system to each.

        Args:
            anchors: For each system, whether it is among those whose scores sum to zero.
            sided: Whether to fit the side's term, or keep it at zero.
        """
        systems = len(anchors)
        totals, wins = (
            votes.table(each, systems) for each in (votes.weight, votes.weight * votes.shown_share)
        )
        anchor, free = np.append(anchors, 0.0), slice(systems + sided)
        is_absent = ~(totals + totals.T).any(axis=0)
        prior = np.outer(anchor, anchor) + np.diag(_WEAK * np.append(is_absent | shrunk, True))
        terms = np.zeros(systems + 1)
        for _ in range(100):
            chance = expit(terms[:-1, None] - terms[:-1] + terms[-1])
            information = _information(totals * chance * (1 - chance))
            gradient = _gradient(wins - totals * chance) - prior @ terms
            step = np.linalg.solve((information + prior)[free, free], gradient[free])
            terms[free] += step / max(1, np.abs(step).max())
            if np.abs(step).max() < 1e-7:
                break
        bread = np.zeros_like(information)
        bread[free, free] = np.linalg.inv((information + prior)[free, free])
        centring = np.eye(systems + 1) - np.outer(np.arange(systems + 1) < systems, anchor / anchor.sum())
        return cls(votes, terms, information, centring @ bread @ centring.T)

    @property
    def scores(self) -> Floats:
        """In points."""
        return MEAN + POINTS * self.terms[:-1]

    @cached_property
    def residuals(self) -> Floats:
        votes, terms = self.votes, self.terms
        return votes.share - expit(terms[votes.first] - terms[votes.second] + votes.side * terms[-1])

    def summed(self, values: Floats, rows: Ints, count: int = 0, *, signed: bool = True) -> csr_array:
        """The votes' values, added up in these rows, under the terms that each vote bears on."""
        votes, systems = self.votes, len(self.terms) - 1
        second, side = (-values, values * votes.side) if signed else (values, values)
        columns = np.concatenate([votes.first, votes.second, np.full(len(votes), systems)])
        shape = max(count, int(rows.max()) + 1), systems + 1
        return csr_array((np.concatenate([values, second, side]), (np.tile(rows, 3), columns)), shape)

    def corrected(self, luck: Floats) -> Self:
        """One step on, for votes from each of which its `luck` is taken away."""
        votes = self.votes
        step = self.bread @ _gradient(votes.table(votes.weight * luck * votes.side, len(self.terms) - 1))
        return replace(self, votes=replace(votes, share=votes.share - luck), terms=self.terms - step)

    def by_cluster(self, clusters: int = 0) -> csr_array:
        """What each cluster adds to the gradient."""
        return self.summed(self.votes.weight * self.residuals, self.votes.cluster, clusters)

    def variance(self, by_cluster: csr_array | None = None) -> Variance:
        """Of the terms, in points. Its rows are a square root of the covariance, as few as the terms."""
        votes, systems = self.votes, len(self.terms) - 1
        totals, squares = (
            _information(votes.table(votes.weight**power, systems)).diagonal() for power in (1, 2)
        )
        counts = totals**2 / np.maximum(squares, _TINY)
        # As if each system had one more vote, against all its others: a few may be alike by luck.
        unseen = votes.weight**2 / 4 / np.minimum(counts[votes.first], counts[votes.second])
        meat = _gram(self.by_cluster() if by_cluster is None else by_cluster) + _information(
            votes.table(unseen, systems)
        )
        clusters = totals**2 / np.maximum(
            _squares(self.summed(votes.weight, votes.cluster, signed=False)), _TINY
        )
        variance = Variance(
            _root(meat) @ self.bread * POINTS, np.where(clusters > 1.5, np.maximum(clusters, 2), 1)
        )
        workloads = np.bincount(votes.voter[votes.voter >= 0])
        if np.count_nonzero(workloads) < 2 or workloads.max() < 2:
            return variance
        return replace(self, votes=votes.take(votes.voter >= 0))._with_voters(
            variance, np.maximum(totals, _TINY)
        )

    def _with_voters(self, variance: Variance, totals: Floats) -> Variance:
        """A voter's taste for a system moves all their votes on it.

        A busy voter pulls the fit their way, which hides that taste, so their sums are scaled up as a
        jackknife's would be. A few voters show little of one system, so the systems' figures are pooled.
        """
        votes, size = self.votes, len(self.terms)
        span = int(votes.cluster.max()) + 1
        cells, cell = np.unique(votes.voter.astype(np.int64) * span + votes.cluster, return_inverse=True)
        work = self.summed(votes.weight, votes.voter, signed=False)

        def freed(rows: Ints, voters: Ints, power: float) -> Floats:
            sums = self.summed(votes.weight * self.residuals, rows).tocoo()
            sums.data /= (1 - np.minimum(work[voters[sums.row], sums.col] / totals[sums.col], 0.9)) ** power
            return _root(_gram(sums.tocsr())) @ self.bread * POINTS

        by_voter, by_cell = freed(votes.voter, np.arange(work.shape[0]), 1), freed(cell, cells // span, 0.5)
        # The variance that tastes of unit variance would give each score, beyond what its clusters show.
        exposure = (_squares(work) - _squares(self.summed(votes.weight, cell, signed=False))) / totals**2
        exposure, excess = np.maximum(exposure[:-1], 0), (powers(by_voter, 2) - powers(by_cell, 2))[:-1]
        trust = exposure / np.maximum(powers(variance.by_cluster, 2)[:-1], 1e-12) ** 2
        taste = max(trust @ excess, 0) / max(trust @ exposure, _TINY)
        voters = np.maximum(work.sum(axis=0) ** 2 / np.maximum(_squares(work), _TINY), 2)
        own = np.append(voters[:-1] / (voters[:-1] + _POOLED_VOTERS), 1)
        shared = np.sqrt((1 - own[:-1]) * taste * exposure)[:, None] * np.eye(size - 1, size)
        freedom = (voters - 1) / (own**2 + (1 - own**2) / (size - 2))
        by_rater = np.vstack([by_voter * np.sqrt(own), shared])
        return replace(variance, by_rater=by_rater, by_cell=by_cell * np.sqrt(own), raters=freedom + 1)


def of_scores(variance: Variance) -> Variance:
    """Without the side's term."""
    parts: dict[str, Any] = {
        name: each[..., :-1] for name, each in vars(variance).items() if isinstance(each, np.ndarray)
    }
    return replace(variance, **parts)


def _gradient(table: Floats) -> Floats:
    return np.append(table.sum(axis=1) - table.sum(axis=0), table.sum())


def _information(table: Floats) -> Floats:
    both, sides = table + table.T, _gradient(table)
    information = np.empty((len(sides),) * 2)
    information[:-1, :-1], information[-1], information[:, -1] = (
        np.diag(both.sum(axis=0)) - both,
        sides,
        sides,
    )
    return information


def _gram(rows: csr_array) -> Floats:
    return np.asarray((rows.T @ rows).toarray())


def _root(gram: Floats) -> Floats:
    values, vectors = np.linalg.eigh(gram)
    return np.sqrt(np.maximum(values, 0))[:, None] * vectors.T


def _squares(rows: csr_array) -> Floats:
    return summed(rows.data**2, rows.indices, rows.shape[1])
