"""One group's leaderboard under its systems' names, with the judges beside it."""

from collections.abc import Callable, Sequence
from dataclasses import astuple, dataclass, replace
from functools import cached_property, partial
from typing import Self

import numpy as np
import polars as pl
from scipy.special import expit

from dissensus.core.arrays import Floats
from dissensus.core.estimate import Estimate
from dissensus.core.verdicts import Verdicts
from dissensus.jobs.gate import Gate, against
from dissensus.stats.differences import Differences, differences
from dissensus.stats.intervals import share_interval
from dissensus.stats.multiplicity import adjusted
from dissensus.stats.ranking.bradley_terry import POINTS, Votes
from dissensus.stats.ranking.favour import favour
from dissensus.stats.ranking.leaderboard import Battles, Leaderboard
from dissensus.stats.ranking.sides import Sided, fit_sides

# In points: 60 wins in a hundred.
_USUAL_GAP = 70.0
# Odds of a hundred thousand.
_FURTHEST = 2000.0


def first_shares(levels: int) -> Floats:
    """For each level of a vote, the first side's share of the win."""
    return np.linspace(1, 0, levels)


@dataclass(frozen=True, eq=False)
class Judge:
    """A judge's own ranking.

    Attributes:
        reversals: Of the battles that it saw in both orders, the share where it named opposite winners.
    """

    name: str
    sided: Sided
    reversals: Estimate | None

    @classmethod
    def of(cls, verdicts: Verdicts, battles: Battles) -> Self:
        orders = verdicts.orders or (verdicts, verdicts.blank(len(battles)))
        shares = np.array([each.values @ first_shares(each.values.shape[1]) for each in orders])
        order, battle = np.nonzero(~np.isnan(shares))
        votes = battles.votes(battle, shares[order, battle], 1.0 - 2 * order)
        sided = fit_sides(votes, np.ones(battles.systems, bool), shrunk=True)
        both = ~np.isnan(shares).any(axis=0)
        turns = (shares[:, both] - 0.5).round(6).prod(axis=0) < 0
        reversals = share_interval(1.0 * turns, battles.cluster[both]) if both.any() else None
        return cls(verdicts.judge, sided if verdicts.orders else Sided(sided.fit), reversals)

    @property
    def votes(self) -> Votes:
        return self.sided.fit.votes

    def leads(self, battles: Battles) -> Floats:
        """How far it favours each battle's first system, had neither been shown first.

        A battle that it did not answer gets what its scores expect.
        """
        fit, votes = self.sided.fit, self.votes
        expected = expit(fit.terms[battles.first] - fit.terms[battles.second])
        surprise, answers = (np.bincount(votes.battle, each, len(battles)) for each in (fit.residuals, None))
        return expected - 0.5 + surprise / np.maximum(answers, 1)


@dataclass(frozen=True, eq=False)
class Board:
    """`group` is None without `by`. `helpers` names the judges and features that sharpened the scores."""

    group: str | None
    names: pl.Series
    found: Leaderboard
    judges: Sequence[Judge]
    helpers: Sequence[str]
    gate: Gate | None = None

    def gated(self, baseline: str, margin: float | None) -> Self:
        """On the scores that are not pooled: a release must not pass because the judges like it."""
        names, found, chains = self.names.to_list(), self.found, self.found.chains
        others, base = against(baseline, names)
        pairs = differences(found.unbiased, found.variance, (others, base))
        known = found.ranked[others] & found.ranked[base] & (chains.reaches | chains.reaches.T)[others, base]
        gap, low, high = np.where(known, [pairs.difference, pairs.low, pairs.high], np.nan)
        votes = chains.votes[others] + chains.votes[base] - (chains.wins + chains.wins.T)[others, base]
        # More votes from the same people would leave their tastes as they are.
        lasting = found.variance.of_raters_between(others, base)[0] / found.variance.between(others, base)
        pairs = replace(pairs, difference=gap, low=low, high=high)
        made = partial(Gate.of, names, usual_gap=_USUAL_GAP, ratings=votes, lasting=lasting)
        gate, duels = made(pairs, margin), _of_duels(made, pairs, margin or 0.0)
        is_duel = ~(chains.core[others] & chains.core[base]) | (len(names) == 2)
        steadied = {names[at]: duels.decisions[names[at]] for at in others[is_duel]}
        return replace(self, gate=replace(gate, decisions={**gate.decisions, **steadied}))

    @cached_property
    def ranking(self) -> pl.DataFrame:
        found = self.found
        best, worst = (pl.Series(each, nan_to_null=True).cast(pl.Int64) for each in found.ranks)
        own, alone = (
            {f"{prefix}score": each.value, f"{prefix}low": each.low, f"{prefix}high": each.high}
            for prefix, each in (("", found.scores), ("human_", found.alone))
        )
        columns = {
            "system": self.names,
            **own,
            "best_rank": best,
            "worst_rank": worst,
            "votes": found.chains.votes,
        }
        return pl.DataFrame(columns | alone, nan_to_null=True)[found.order]

    @cached_property
    def differences(self) -> pl.DataFrame:
        """Each is that of the two scores as they are given, and its interval reaches that far."""
        found, pairs = self.found, self.found.differences
        gap = found.scores.value[pairs.first] - found.scores.value[pairs.second]
        is_finite = found.chains.circle[pairs.first] == found.chains.circle[pairs.second]
        gap = np.where(is_finite & np.isnan(gap), pairs.difference, gap)
        low, high = np.fmin(pairs.low, gap), np.where(is_finite, np.maximum(pairs.high, gap), np.nan)
        table = replace(pairs, difference=gap, low=low, high=high).to_polars(self.names)
        return table.with_columns(clear=pairs.clear & (low > 0)).fill_nan(None)

    @cached_property
    def favour(self) -> pl.DataFrame:
        """A row a judge and system: how many `points` higher it puts that one than people do."""
        found = [favour(each.sided.fit, self.found) for each in self.judges]
        table = pl.concat(
            pl.DataFrame(
                {
                    "system": self.names[each.first],
                    "points": each.difference,
                    "low": each.low,
                    "high": each.high,
                    "p": each.p,
                }
            ).select(pl.lit(name).alias("judge"), pl.all())
            for name, each in [
                ("", Differences.of([])),
                *zip((each.name for each in self.judges), found, strict=True),
            ]
        )
        return table.drop("p").with_columns(clear=adjusted(table["p"].to_numpy(), "holm") <= 0.05)

    @property
    def sides(self) -> list[tuple[str | None, Estimate | None, Estimate | None]]:
        """For people, who have no name, and then each judge: the first side's wins, and the reversals."""
        judges = ((each.name, each.sided.first_wins, each.reversals) for each in self.judges)
        return [(None, self.found.sided.first_wins, None), *judges]


def _of_duels(made: Callable[[Differences, float], Gate], pairs: Differences, margin: float) -> Gate:
    """Decided on the arcsine of the share of wins. In points, the error grows with the lead and hides it.

    That matters between just two systems, and for one that never lost.
    """

    def steadied(points: Floats | float) -> Floats:
        return 2 * POINTS * np.arcsin(np.tanh(points / (2 * POINTS)))

    def restored(found: Estimate) -> Estimate:
        angles = np.clip(astuple(found), -steadied(_FURTHEST), steadied(_FURTHEST)) / (2 * POINTS)
        value, *ends = (2 * POINTS * np.arctanh(np.sin(angles))).tolist()
        return Estimate(value, *ends) if found.has_interval else Estimate(value)

    gap = pairs.difference
    centre, reach = steadied(gap), (pairs.high - gap) / np.cosh(gap / (2 * POINTS))
    gate = made(
        replace(pairs, difference=centre, low=centre - reach, high=centre + reach), float(steadied(margin))
    )
    decisions = {
        name: replace(each, difference=each.difference and restored(each.difference))
        for name, each in gate.decisions.items()
    }
    return replace(gate, margin=margin, decisions=decisions)


def is_biased(first_wins: Estimate | None) -> bool:
    return first_wins is not None and not first_wins.low <= 0.5 <= first_wins.high
