"""A leaderboard from people's votes on pairs, and what machines say of more battles than people saw."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Unpack

import numpy as np
import polars as pl
from scipy.special import chdtri

from dissensus.core.arrays import Ints
from dissensus.core.criteria import Criteria
from dissensus.core.errors import DissensusError, warn
from dissensus.core.messages import Metavar, listed, option
from dissensus.core.options import ReadOptions, Source
from dissensus.core.ratings import Ratings
from dissensus.jobs.gate import against, check_gate
from dissensus.jobs.rank.board import Board, Judge, first_shares
from dissensus.jobs.rank.result import Ranking
from dissensus.jobs.sampled import Rounds, SampleArg, as_drawn
from dissensus.reading import read_criteria
from dissensus.render.result import reported
from dissensus.stats.ranking.bradley_terry import Fit, of_scores
from dissensus.stats.ranking.leaderboard import Battles, leaderboard
from dissensus.stats.ranking.sides import is_sorted
from dissensus.stats.sampling.clusters import groups_of, separate_draws, unused_clustering
from dissensus.stats.sampling.predictors import Predictor, predictors_of
from dissensus.stats.variance import codes

_MOST_SYSTEMS = 1000
_MOST_GROUPS = 200
_MOST_JUDGES = 100
# The judges' consensus is expected to say this many times as much as any one column.
_CONSENSUS = 2.0


@reported
def rank(
    source: "Source | Ratings | Criteria[Ratings]",
    *,
    by: str | None = None,
    sample: SampleArg = None,
    baseline: str | None = None,
    margin: float | None = None,
    **options: Unpack[ReadOptions],
) -> Ranking | Criteria[Ranking]:
    """Score and rank systems from votes on pairs of them, on the Elo scale.

    Verdicts and features sharpen the scores, and each system's interval holds even where they favour it. The
    battles with a vote must have been drawn by `sample`, or at random from each pair's.

    Args:
        source: A row a vote. A battle that nobody voted on has an empty winner, or is only in the verdicts.
        by: A column that divides the battles into groups, each with its own leaderboard.
        sample: What `sample` wrote, for each round; or `"random"`, to state that the draw was random.
        baseline: A system. The result's `gate` then says whether each other is no worse.
        margin: How many points below the baseline still pass.

    >>> import dissensus, polars as pl
    >>> votes = pl.DataFrame({"left": ["old", "new"] * 40, "right": ["new", "old"] * 40})
    >>> votes = votes.with_columns(winner=pl.Series(["new"] * 60 + ["old"] * 20))
    >>> dissensus.rank(votes).to_polars().select("system", pl.col("score").round(), "worst_rank").rows()
    [('new', 1095.0, 1), ('old', 905.0, 2)]
    """
    check_gate(baseline, margin)
    if margin and margin < 1:
        raise DissensusError(
            f"{option('margin')} is in points here, not a share such as {margin:g}. A system that is 35 "
            "points behind wins 45% of the votes."
        )
    rounds = Rounds.read(sample)
    criteria = read_criteria(source, options, keep_unrated=True, both_orders=True, by=by)
    return criteria.map(lambda each: _ranking(each, rounds, bool(by), baseline, margin)).unwrapped()


def _ranking(
    given: Ratings, rounds: Rounds, by_group: bool, baseline: str | None, margin: float | None
) -> Ranking:
    given = _contests(given)
    if len(given.own_verdicts) > _MOST_JUDGES:
        raise DissensusError(
            f"There are {len(given.own_verdicts):,} judges, and the limit is {_MOST_JUDGES}."
        )
    if baseline is not None:
        against(baseline, _systems(given).to_list())
    drawn = as_drawn(given, rounds, list(_upsets(given)))
    helping = {each.judge for each in drawn.units.verdicts}
    ratings = replace(drawn, units=replace(drawn.units, verdicts=given.units.verdicts))
    names, groups = groups_of(ratings.units)
    if names is None or not by_group:
        boards = [_board(None, ratings, helping)]
    elif len(names) > _MOST_GROUPS:
        raise DissensusError(f"{option('by')} makes {len(names):,} groups, and the limit is {_MOST_GROUPS}.")
    else:
        voted = np.bincount(groups[ratings.item_index], minlength=len(names)) > 0
        if not voted.all():
            warn(
                "A group without votes has no leaderboard.",
                f"That is so of {listed(names.filter(~voted), 6)}.",
            )
        boards = [_board(names[int(at)], ratings.take(groups == at), helping) for at in np.flatnonzero(voted)]
    if baseline is not None:
        if lacking := [each.group for each in boards if str(baseline) not in each.names]:
            raise DissensusError(f"The baseline {str(baseline)!r} has no battle in {listed(lacking, 6)}.")
        boards = [each.gated(str(baseline), margin) for each in boards]
    return Ranking(ratings, boards)


def _contests(ratings: Ratings) -> Ratings:
    """The battles between two systems, or an error."""
    first, second = ratings.units.design.first, ratings.units.design.second
    if first is None or second is None:
        raise DissensusError(
            "A ranking takes votes on pairs: columns model_a, model_b and winner. If the two sides are in "
            f"other columns, name them with {option(pair=Metavar('A,B'))}. For systems that were rated on a "
            "scale, use `dissensus means`."
        )
    if len(ratings.scale) < 2 or (len(ratings.scale) > 3 and not ratings.scale.ordered):
        raise DissensusError(
            "Graded votes need their order, from 'the first is much better' to 'the second is'. List them "
            f"with {option(scale='a,b,c')}."
        )
    is_contest = (first != second).fill_null(False).to_numpy()
    if not is_contest.all():
        warn(f"{(~is_contest).sum():,} of the battles are not between two systems, and are left out.")
        ratings = ratings.take(is_contest)
    if not ratings.table.height:
        raise DissensusError("No battle between two systems has a vote. Draw some with `dissensus sample`.")
    return ratings


def _upsets(ratings: Ratings) -> Iterator[Predictor]:
    """How far the judges go against their usual winner. People may have been sent just those battles."""
    on_scale = [each.values for each in ratings.own_verdicts if each.scale is not None]
    if on_scale:
        leads = sum(np.nan_to_num(each @ first_shares(each.shape[1]) - 0.5) for each in on_scale)
        sides = {side: ratings.units.design.columns[side] for side in ("first", "second")}
        upsets = -pl.col("lead") * pl.col("lead").mean().over(*sides).sign()
        yield Predictor("consensus", "", pl.DataFrame({**sides, "lead": leads}).select(upsets).to_numpy())


def _systems(ratings: Ratings) -> pl.Series:
    sides = ratings.units.design.columns
    names = pl.concat([sides["first"].unique(), sides["second"].unique()]).unique().sort().alias("system")
    if len(names) > _MOST_SYSTEMS:
        raise DissensusError(
            f"There are {len(names):,} systems, and the limit is {_MOST_SYSTEMS:,}. Check that "
            f"{option('pair')} names the systems' columns, and not their answers'."
        )
    return names


def _board(group: str | None, ratings: Ratings, helping: set[str]) -> Board:
    names, design = _systems(ratings), ratings.units.design.columns
    first, second = (
        design[side].cast(pl.Enum(names)).to_physical().to_numpy().astype(np.int64)
        for side in ("first", "second")
    )
    battles = Battles(first, second, separate_draws(ratings.units), len(names))
    shares, side = (
        first_shares(len(ratings.scale))[ratings.steps],
        1.0 - 2 * ratings.table["swapped"].to_numpy(),
    )
    votes = battles.votes(ratings.item_index, shares, side, ratings.rater_index)
    if "chance" in design:
        weights = 1 / design["chance"].to_numpy()[ratings.item_index]
        votes = replace(votes, weight=weights / weights.mean())

    on_scale = [each for each in ratings.own_verdicts if each.scale is not None and each.answered.any()]
    judges = [Judge.of(each, battles) for each in on_scale]
    leads = {each.name: each.leads(battles) for each in judges if each.name in helping}
    columns = [each / (each.std() or 1) for each in leads.values()]
    columns += [_CONSENSUS * np.mean(columns, axis=0)] if len(columns) > 1 else []
    others = tuple(each for each in ratings.units.verdicts if each not in on_scale and each.judge in helping)
    further = list(predictors_of(replace(ratings, units=replace(ratings.units, verdicts=others)), None))
    columns += [each.columns for each in further]

    found = leaderboard(battles, votes, np.column_stack(columns) if columns else None)
    helpers = list(dict.fromkeys([*leads, *(each.name for each in further if each.name)]))
    board = Board(group, names, found, judges, helpers if found.scores is not found.alone else [])
    _warn_of_unranked(board)
    _warn_of_design(board, ratings)
    return board


def _warn_of_unranked(board: Board) -> None:
    chains, names = board.found.chains, board.names
    is_linked = chains.met == chains.met[chains.core.argmax()]
    never_lost, never_won = (is_linked & (chains.wins.sum(axis=axis) == 0) for axis in (0, 1))
    apart = is_linked & ~chains.core & ~never_lost & ~never_won
    for which, what in (
        (chains.votes == 0, "A system with no vote cannot be ranked."),
        (
            ~is_linked & (chains.votes > 0),
            "Systems that never met the ranked ones, directly or through others, cannot be ranked with them. "
            "Have people vote on a pair from each set, or rank each set alone.",
        ),
        (never_lost, "A system that never lost or tied gets no score, since none would be too high."),
        (never_won, "A system that never won or tied gets no score, since none would be too low."),
        (apart & chains.above, "Systems that never lost to or tied with those below them get no score."),
        (apart & chains.below, "Systems that never beat or tied with those above them get no score."),
        (
            is_linked & ~board.found.ranked,
            "A system cannot be ranked if no chain of wins leads from it to the others, or from them to it.",
        ),
        (
            ~np.isnan(board.found.scores.value) & np.isnan(board.found.scores.low),
            "A score that rests on one vote or one cluster has no interval.",
        ),
    ):
        if which.any():
            where = "" if board.group is None else f", in {board.group!r}"
            warn(what, f"That is so of {listed(names.filter(which), 6)}{where}.")


def _warn_of_design(board: Board, ratings: Ratings) -> None:
    sided, where = board.found.sided, "" if board.group is None else f" That is in {board.group!r}."
    if sided.first_wins is None and not is_sorted(sided.fit.votes):
        warn(
            "The systems seldom or never changed sides in the file, so a preference for one side cannot be "
            "told from the scores. They hold if voters saw each pair in a random order.",
            where,
        )
    if unused := unused_clustering(ratings.units, partial(_widening, sided.fit)):
        name, widening = unused
        warn(
            "The votes plainly cluster by an unused column. If it names prompts or voters, the intervals "
            f"should be about {widening:.1f} times as wide.",
            f"It is {name!r}: add {option(cluster=name)} or {option(rater=name)}.{where}",
        )


def _widening(fit: Fit, clusters: Ints) -> float:
    """How many times as wide these clusters would make the intervals; 1 unless that is beyond chance."""
    votes = replace(fit.votes, voter=np.full(len(fit.votes), -1))
    now, then = (
        of_scores(replace(fit, votes=each).variance())
        for each in (votes, replace(votes, cluster=codes(clusters[votes.battle])))
    )
    ratios = (then.total / now.total)[np.isfinite(then.total / now.total)]
    freedom = max((np.sum(then.clusters) - len(then.total)) / 2, 1)
    return (
        float(np.sqrt(ratios.mean()))
        if len(ratios) and ratios.mean() * freedom > chdtri(freedom, 1e-3)
        else 1.0
    )
