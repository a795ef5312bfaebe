"""The claims of `rank`.

A battle has a merit: the gap between its systems' strengths, plus its own luck. Voters and judges each see it
through noise, and call a close one a tie. So Bradley and Terry's model is only roughly true, and the truth is
its fit to endless votes.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import polars as pl
from scipy.special import ndtr

import dissensus
from claims import Design, coverage, false_alarm, power, shared, trial
from dissensus.core.verdicts import Verdicts
from dissensus.jobs.rank.board import Board, Judge, is_biased
from dissensus.reading.pairs import VOTES
from dissensus.stats.ranking.bradley_terry import POINTS, Fit
from dissensus.stats.ranking.leaderboard import Battles, leaderboard

_LUCK, _NOISE, _TIE = 1.1, 1.2, 0.5
_ONE = [Design(3, 1, "equal")]


@dataclass(frozen=True)
class Arena:
    """Strengths, tastes and `side` are in about log odds.

    Attributes:
        taste: How far a voter's liking for a system strays from the pool's.
        knack: How far a system's strength varies with the prompt.
    """

    strengths: np.ndarray
    taste: float = 0.0
    knack: float = 0.0
    side: float = 0.0

    @cached_property
    def truth(self):
        first, second = np.triu_indices(len(self.strengths), 1)
        gaps = self.strengths[first] - self.strengths[second]
        spread = np.sqrt(_LUCK**2 + _NOISE**2 + 2 * self.taste**2 + 2 * self.knack**2)
        rows, sides = np.tile(np.arange(len(gaps)), 2), np.repeat([1.0, -1.0], len(gaps))
        shares = sum(ndtr((gaps[rows] + self.side * sides + edge) / spread) for edge in (-_TIE, _TIE)) / 2
        votes = Battles(first, second, np.arange(len(gaps)), len(self.strengths)).votes(rows, shares, sides)
        return Fit.of(votes, np.ones(len(self.strengths), bool), sided=True).scores

    def battles(self, rng, count, prompts=None):
        """With their merits. Unless there are `prompts`, each has its own."""
        systems = len(self.strengths)
        first = rng.integers(systems, size=count)
        second = (first + rng.integers(1, systems, count)) % systems
        cluster = np.arange(count) if prompts is None else np.arange(count) * prompts // count
        strengths = self.strengths + rng.normal(0, self.knack, (cluster[-1] + 1, systems))
        merits = strengths[cluster, first] - strengths[cluster, second] + rng.normal(0, _LUCK, count)
        return Battles(first, second, cluster, systems), merits

    def votes(self, rng, battles, merits, rows, workloads=None, sides=None):
        voter = (
            None
            if workloads is None
            else rng.choice(len(workloads), len(rows), p=workloads / workloads.sum())
        )
        sides = np.ones(len(rows)) if sides is None else sides
        seen = merits[rows] + self.side * sides + rng.normal(0, _NOISE, len(rows))
        if voter is not None:
            tastes = rng.normal(0, self.taste, (len(workloads), battles.systems))
            seen += tastes[voter, battles.first[rows]] - tastes[voter, battles.second[rows]]
        return battles.votes(rows, _vote(seen), sides, voter)


def _vote(seen):
    return 0.5 + np.sign(seen) * (np.abs(seen) > _TIE) / 2


def _judge(rng, battles, merits, *, favours=0.0, side=0.0, both=False):
    """It likes each system `favours` more than people do."""
    favours, ones = np.broadcast_to(favours, battles.systems), np.ones(len(battles), int)
    merits = merits + favours[battles.first] - favours[battles.second]
    steps = [2 - 2 * _vote(merits + side * each + rng.normal(0, _NOISE, len(merits))) for each in (1, -1)]
    first, second = (
        Verdicts("", "", "rating", VOTES, np.eye(3)[each.astype(int)], ones, 0 * ones) for each in steps
    )
    return Judge.of(replace(first, orders=(first, second if both else first.blank(len(ones)))), battles)


def _board(battles, votes, judge=None):
    found = leaderboard(battles, votes, judge and judge.leads(battles)[:, None])
    return Board(None, pl.Series(map(str, range(battles.systems))), found, [judge] if judge else [], [])


def _holds(scores, truth):
    return (scores.low <= truth) & (truth <= scores.high)


def _claims(design, board, truth):
    """Systems that are equal may take any of their ranks, and the ranges must hold all of those."""
    found, gaps = board.found, (truth - truth[:, None]).round(6)
    best, worst = 1 + (gaps > 0).sum(axis=1), (gaps >= 0).sum(axis=1)
    scored = ~np.isnan(found.scores.value)
    if scored.all():
        yield coverage(f"rank: a score, {design}", _holds(found.scores, truth).mean(), 0.95)
    holds = ((found.ranks[0] <= best) & (worst <= found.ranks[1]))[found.ranked].all()
    yield coverage(f"rank: all ranges of ranks, {design}", holds, 0.95)


def _arena(rng, systems, **more):
    """In half of the studies, most systems are equal."""
    return Arena(rng.normal(0, 0.6, systems) * (rng.random(systems) < rng.choice([0.2, 1])), **more)


@trial(runs=400, quick=3, designs=_ONE)
def votes_alone(design, rng):
    arena = _arena(rng, rng.choice([2, 4, 12]))
    for name, each in (("100 votes a system", 50), ("12 votes a system", 6)):
        battles, merits = arena.battles(rng, each * len(arena.strengths))
        board = _board(battles, arena.votes(rng, battles, merits, np.arange(len(battles))))
        yield from _claims(name, board, arena.truth)
        if not np.ptp(arena.strengths):
            yield false_alarm("rank: a clear difference", board.differences["clear"].any())
        elif each > 6:
            yield power("rank: a clear difference", board.differences["clear"].any())
        yield false_alarm("rank: people prefer a side", is_biased(board.found.sided.first_wins))


@trial(runs=300, quick=2, designs=_ONE)
def voters(design, rng):
    """A voter's taste for a system has a spread of 50 points, or none."""
    arena = _arena(rng, rng.choice([2, 4, 12]), taste=rng.choice([0, 0.3, 0.3]))
    for name, workloads in (
        ("three voters cast most votes", np.array([40, 25, 15, *[0.2] * 100])),
        ("three voters in all", np.ones(3)),
    ):
        battles, merits = arena.battles(rng, 150 * len(arena.strengths))
        votes = arena.votes(rng, battles, merits, np.arange(len(battles)), workloads)
        yield from _claims(name, _board(battles, votes), arena.truth)


@trial(runs=200, quick=2, designs=_ONE)
def clusters(design, rng):
    """People vote on every battle of a third of the prompts."""
    arena = _arena(rng, 8, knack=0.8)
    battles, merits = arena.battles(rng, 2400, prompts=90)
    judge = _judge(rng, battles, merits)
    board = _board(battles, arena.votes(rng, battles, merits, np.arange(800)), judge)
    yield from _claims("30 prompts and a judge", board, arena.truth)
    yield false_alarm("rank: a judge favours a system, with clusters", board.favour["clear"].any())


@trial(runs=600, quick=4, designs=_ONE)
def favoured(design, rng):
    """The judge is right about every system but the first."""
    arena, points = Arena(rng.normal(0, 0.6, 10)), rng.choice([0, 30, 60, 120])
    battles, merits = arena.battles(rng, 5000)
    judge = _judge(rng, battles, merits, favours=np.eye(10)[0] * points / POINTS)
    board = _board(battles, arena.votes(rng, battles, merits, np.arange(600)), judge)
    yield from _claims("with a judge", board, arena.truth)
    holds = _holds(board.found.scores, arena.truth)[0]
    yield coverage(f"rank: the score of a system that the judge favours by {points}", holds, 0.95)
    if not points:
        yield false_alarm("rank: a judge favours a system", board.favour["clear"].any())
    elif points == 120:
        yield power("rank: a judge favours a system", board.favour["clear"][0])


@trial(runs=200, quick=2, designs=_ONE)
def all_voted(design, rng):
    """The judge saw only what people did, so that their luck is shared."""
    arena = _arena(rng, 10)
    battles, merits = arena.battles(rng, 600)
    board = _board(battles, arena.votes(rng, battles, merits, np.arange(600)), _judge(rng, battles, merits))
    yield from _claims("a judge of the same battles", board, arena.truth)


@trial(runs=200, quick=8, designs=_ONE)
def sides(design, rng):
    """People and the judge prefer the first side, where the first system stands four times in five."""
    arena = _arena(rng, 6, side=0.6)
    battles, merits = arena.battles(rng, 2000)
    has_it = (battles.first == 0) * 1.0 - (battles.second == 0)
    shown = np.where(rng.random(2000) < 0.5 + 0.3 * has_it, 1.0, -1.0)
    votes = arena.votes(rng, battles, merits, np.arange(600), sides=shown[:600])
    board = _board(battles, votes, _judge(rng, battles, merits, side=1.5, both=True))
    yield coverage(
        "rank: the score of a system that mostly has the better side",
        _holds(board.found.scores, arena.truth)[0],
        0.95,
    )
    yield power("rank: people prefer a side", is_biased(board.found.sided.first_wins))
    yield power("rank: a judge prefers a side", is_biased(board.judges[0].sided.first_wins))
    yield false_alarm(
        "rank: a judge prefers a side", is_biased(_judge(rng, battles, merits).sided.first_wins)
    )

    gaps = np.subtract.outer(arena.strengths, arena.strengths)[~np.eye(6, dtype=bool)]
    wins = np.mean([ndtr((gaps + 0.6 + edge) / np.hypot(_LUCK, _NOISE)) for edge in (-_TIE, _TIE)])
    found = board.found.sided.first_wins
    yield coverage("rank: the first side's wins", found.low <= wins <= found.high, 0.95)
    merit = gaps[:, None] + np.random.default_rng(0).normal(0, _LUCK, 2000)
    ahead, behind = (
        ndtr((sign * merit + np.array([1.5, -1.5])[:, None, None] - _TIE) / _NOISE) for sign in (1, -1)
    )
    turns, found = np.mean(ahead[0] * behind[0] + ahead[1] * behind[1]), board.judges[0].reversals
    yield coverage("rank: a judge's reversals", found.low <= turns <= found.high, 0.95)


@trial(runs=150, quick=1, designs=_ONE)
def gate(design, rng):
    """Twelve looks at an equal system, and at one that the judge favours and is worse by just the margin."""
    arena = Arena(np.array([0, -0.25, 0]))
    margin = arena.truth[0] - arena.truth[1]
    battles, merits = arena.battles(rng, 4000)
    judge = _judge(rng, battles, merits, favours=np.array([0, 0.5, 0]))
    votes = arena.votes(rng, battles, merits, np.arange(1800))
    looks = [
        _board(battles, votes.take(np.arange(150 * week)), judge).gated("0", margin) for week in range(1, 13)
    ]
    worse, equal = ([each.gate.decisions[name].outcome for each in looks] for name in "12")
    yield false_alarm("rank: the gate passes, in twelve looks", "pass" in worse)
    yield false_alarm("rank: the gate fails, in twelve looks", "fail" in worse)
    yield power("rank: the gate passes, in twelve looks", "pass" in equal)


@trial(runs=300, quick=1, designs=_ONE)
def duel(design, rng):
    """Two systems and no judge, looked at after every 10 or 100 votes."""
    arena, batch = Arena(np.array([0, -rng.choice([0, 0.3])])), rng.choice([10, 100])
    battles, merits = arena.battles(rng, 12 * batch)
    votes, margin = arena.votes(rng, battles, merits, np.arange(12 * batch)), abs(np.diff(arena.truth)[0])
    looks = [_board(battles, votes.take(np.arange(batch * week))).gated("0", margin) for week in range(1, 13)]
    yield false_alarm("rank: the gate passes, for two systems", any(each.gate.passes for each in looks))


@trial(runs=100, designs=_ONE, real=True)
def mt_bench(design, rng):
    """MT-Bench's votes and GPT-4's, with the six systems' names shuffled within each question."""
    votes, verdicts = (
        pl.read_ndjson(shared() / "judged" / "mtbench-votes" / f"{name}.jsonl")
        for name in ("human", "gpt4_pair")
    )
    names, shuffled = (
        sorted({*votes["model_a"]}),
        rng.random((votes["question_id"].max() + 1, 6)).argsort(axis=1),
    )

    def renamed(table):
        return table.with_columns(
            **{
                side: shuffled[
                    table["question_id"], table[side].replace_strict(names, range(6), return_dtype=int)
                ]
                for side in ("model_a", "model_b")
            }
        )

    result = dissensus.rank(
        renamed(votes), verdicts=renamed(verdicts), cluster="question_id", sample="random"
    )
    board = result.boards[0]
    yield coverage("rank: a score, MT-Bench shuffled", _holds(board.found.scores, 1000).mean(), 0.95)
    yield false_alarm("rank: a clear difference, MT-Bench shuffled", board.differences["clear"].any())
    yield false_alarm("rank: a judge favours a system, MT-Bench shuffled", board.favour["clear"].any())
