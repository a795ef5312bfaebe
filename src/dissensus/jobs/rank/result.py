"""What `rank` returns, and what it says."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np
import polars as pl

from dissensus.core.estimate import Estimate
from dissensus.core.messages import counted, listed
from dissensus.core.ratings import Ratings
from dissensus.core.redaction import Aliases
from dissensus.jobs.gate import Gate
from dissensus.jobs.rank.board import Board, is_biased
from dissensus.render.blocks import Block, Cell, Chart, Finding, Heading, Note, OnPage, Table
from dissensus.render.numbers import NOTHING, percent, whole, with_span
from dissensus.render.result import Result

_MOST_NAMED = 4


@dataclass(frozen=True, eq=False, repr=False)
class Ranking(Result):
    """Print it for the leaderboard. `boards` has one for each group of `by`, or else just one."""

    title = "Leaderboard"

    ratings: Ratings
    boards: Sequence[Board]

    @property
    def gate(self) -> Gate | None:
        """With `by`, each system is held against the baseline in each group, as `system (group)`."""
        gates = [(each.group, each.gate) for each in self.boards if each.gate]
        decisions = {
            name if group is None else f"{name} ({group})": decision
            for group, gate in gates
            for name, decision in gate.decisions.items()
        }
        return replace(gates[0][1], decisions=decisions) if gates else None

    @property
    def answer(self) -> str:
        if gate := self.gate:
            return gate.answer
        if self.boards[0].group is None:
            return _leader(self.boards[0])
        tops = [each.ranking.row(0, named=True) for each in self.boards]
        name, leads = Counter(each["system"] for each in tops).most_common(1)[0]
        clear = sum(each["system"] == name and each["worst_rank"] == 1 for each in tops) or "none"
        return f"{name} leads in {leads} of {counted(len(tops), 'group')}, and clearly so in {clear}."

    def facts(self) -> Mapping[str, str]:
        ratings, facts = self.ratings, dict(super().facts())
        sizes = f"{counted(len(ratings), 'battle')}, {counted(ratings.table.height, 'vote')}"
        facts["Data"] = "".join(facts["Data"].rpartition(": ")[:2]) + sizes
        if len(ratings.scale) <= 3:
            del facts["Scale"]
        return facts | {"Voters": whole(len(ratings.raters)) if ratings.raters else "anonymous"}

    def blocks(self) -> Iterator[Block]:
        column = self.ratings.units.design.group
        for board in self.boards:
            if board.group is not None and column is not None:
                yield Heading(f"{column.name}: {board.group}")
            if board.group is not None or board.gate:
                yield _leader(board)
            yield OnPage(partial(_drawn, "leaderboard", board))
            yield _table(board)
            if board is self.boards[0] and self.to_polars()["score"].count():
                yield Note(
                    "Scores average 1,000, and a lead of 100 points wins 64% of votes. Each interval is 95%. "
                    "The ranges of ranks hold all at once, at 95%."
                    + " They and the gate are not drawn towards the judges."
                    * bool(board.helpers and board.gate)
                )
            yield from _findings(board)
            if board.gate:
                yield Heading("The gate") if board.group is None else None
                yield from board.gate.blocks(whole, "vote")
            yield OnPage(partial(_drawn, "details", board))

    def charts(self) -> Iterator[Chart]:
        return (chart for board in self.boards for chart in _drawn("charts", board))

    def to_polars(self) -> pl.DataFrame:
        """A row a system, from the best down."""
        return self._stacked("ranking")

    def figures(self) -> dict[str, Any]:
        sides = [
            ({} if board.group is None else {"group": board.group})
            | {
                "judge": name,
                "first_wins": wins and wins.to_dict(),
                "clear": is_biased(wins),
                "reversals": turns and turns.to_dict(),
            }
            for board in self.boards
            for name, wins, turns in board.sides
        ]
        return {
            "answer": self.answer,
            "battles": len(self.ratings),
            "votes": self.ratings.table.height,
            "ranking": self.to_polars().to_dicts(),
            "differences": self._stacked("differences").to_dicts(),
            "position_bias": sides,
            "favour": self._stacked("favour").to_dicts(),
            **({"gate": gate.to_dict()} if (gate := self.gate) else {}),
        }

    def hiding(self, aliases: Aliases) -> Self:
        judges = {each.judge for each in self.ratings.units.verdicts}
        boards = [
            replace(
                each,
                group=each.group and aliases.groups.get(each.group, each.group),
                names=aliases.of_sides(each.names),
                gate=each.gate and each.gate.renamed(aliases.sides),
                helpers=list(dict.fromkeys(name if name in judges else "features" for name in each.helpers)),
            )
            for each in self.boards
        ]
        return replace(super().hiding(aliases), boards=sorted(boards, key=lambda each: each.group or ""))

    def _stacked(self, name: str) -> pl.DataFrame:
        if self.boards[0].group is None:
            return getattr(self.boards[0], name)
        return pl.concat(
            getattr(each, name).select(pl.lit(each.group).alias("group"), pl.all()) for each in self.boards
        )


def _drawn(part: str, board: Board) -> Iterator[Any]:
    from dissensus.jobs.rank import page

    return getattr(page, part)(board)


def _leader(board: Board) -> str:
    ranked = board.ranking.drop_nulls("best_rank")
    best, *rivals = ranked.filter(best_rank=1)["system"]
    among = f"the {ranked.height:,} systems" + " that can be ranked" * (ranked.height < len(board.names))
    if not rivals:
        return f"{best} is clearly the best of {among}."
    if not board.found.differences.clear.any():
        return f"These votes show no clear difference among {among}."
    who = (
        f"{len(rivals)} others"
        if len(rivals) > _MOST_NAMED
        else " or ".join(filter(None, [", ".join(rivals[:-1]), rivals[-1]]))
    )
    return f"{best} leads {among}, but {'any of ' * (len(rivals) > _MOST_NAMED)}{who} may be the best."


def _table(board: Board) -> Table:
    def score(value: float | None, low: float | None, high: float | None) -> Cell:
        if value is not None:
            return Cell.of(
                Estimate(value) if low is None or high is None else Estimate(value, low, high), whole
            )
        return Cell(
            f"above {whole(low)}" if low is not None else NOTHING if high is None else f"below {whole(high)}"
        )

    rows: list[list[str | Cell]] = [
        [
            system,
            NOTHING if best is None else str(best) + f" to {worst}" * (worst > best),
            score(value, low, high),
            *[score(*alone)] * bool(board.helpers),
            whole(votes),
        ]
        for system, value, low, high, best, worst, votes, *alone in board.ranking.rows()
    ]
    return Table(["System", "Rank", "Score", *["From votes alone"] * bool(board.helpers), "Votes"], rows)


def _findings(board: Board) -> Iterator[Finding]:
    found = board.found
    both = ~np.isnan(found.scores.high - found.scores.low)
    if board.helpers and both.any():
        saved = 1 - np.mean(
            (found.scores.high - found.scores.low)[both] / (found.alone.high - found.alone.low)[both]
        )
        how = f"{percent(saved)} narrower than" if saved >= 0.015 else "no narrower than"
        yield Finding(
            f"Intervals are {how} from the votes alone.", f"The scores draw on {listed(board.helpers, 6)}."
        )
    if is_biased(found.sided.first_wins):
        yield _side("People prefer", found.sided.first_wins, "The scores allow for that.")
    for judge in board.judges:
        turns = f"Of battles in both orders, {with_span(judge.reversals, percent)} get opposite winners."
        if is_biased(judge.sided.first_wins):
            yield _side(f"{judge.name} prefers", judge.sided.first_wins, turns * bool(judge.reversals))
        elif judge.reversals and judge.reversals.value:
            yield Finding(f"{judge.name} reverses itself.", turns)
        own = board.favour.filter("clear", pl.col("points") > 0, judge=judge.name)
        if favoured := own.sort("points", descending=True).to_dicts():
            parts = [
                f"{row['system']} by {with_span(Estimate(row['points'], row['low'], row['high']), whole)}"
                for row in favoured[:_MOST_NAMED]
            ]
            more = f", and {len(favoured) - len(parts)} more" * (len(favoured) > len(parts))
            what = favoured[0]["system"] if len(favoured) == 1 else f"{len(favoured)} systems"
            yield Finding(
                f"{judge.name} favours {what} more than people do.", f"In points: {', '.join(parts)}{more}."
            )


def _side(who: str, first_wins: Estimate | None, more: str) -> Finding:
    assert first_wins is not None
    return Finding(
        f"{who} the side shown {'first' if first_wins.value > 0.5 else 'second'}.",
        f"The first takes {with_span(first_wins, percent)} of the wins, systems aside. {more}".strip(),
    )
