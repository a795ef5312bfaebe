"""What only the page of `rank` shows, and its figures."""

from collections.abc import Iterator

import numpy as np

from dissensus.core.estimate import Estimate
from dissensus.jobs.rank.board import Board, Judge
from dissensus.render import forest
from dissensus.render.blocks import Block, Cell, Chart, Folded, Heading, Note, Table, Widget
from dissensus.render.charts import COLOURS, GREY, label, labels, new_axes
from dissensus.render.numbers import percent, whole

_MOST_IN_WINS = 30
_MOST_PAIRS = 500
_MOST_LABELLED = 4


def charts(board: Board) -> Iterator[Chart]:
    yield from _forest(board)
    yield from _judges(board)


def leaderboard(board: Board) -> Iterator[Block]:
    """On a wide screen, it stands beside the table that follows."""
    yield Widget(__package__, "beside.html", {"charts": list(_forest(board))}, ["rank.css"])


def _forest(board: Board) -> Iterator[Chart]:
    shown = board.ranking.drop_nulls("score").head(forest.MOST_ROWS)
    if shown.is_empty():
        return
    helped = bool(board.helpers)
    figure, axes = forest.new_forest(shown["system"].to_list(), 0.3 if helped else 0.22)
    forest.draw_intervals(
        axes,
        shown.select("score", "low", "high").rows(),
        COLOURS[0],
        "With the judges" if board.judges else "With help",
        offset=-0.16 * helped,
    )
    if helped:
        alone = shown.select("human_score", "human_low", "human_high").rows()
        forest.draw_intervals(axes, alone, GREY, "Votes alone", offset=0.16, marker="s")
        forest.add_legend(figure)
    axes.set_xlabel("Score")
    cut = f" These are the best {shown.height}." * (shown.height < board.ranking["score"].count())
    yield Chart(
        _key(board, "leaderboard"), "Scores", f"Higher is better. The intervals are 95%.{cut}", figure
    )


def details(board: Board) -> Iterator[Block]:
    """Under one heading each or, where there are groups, folded away."""
    parts = {"Who beats whom": _wins(board), "Sides": _sides(board), "Judges against people": _judges(board)}
    for title, blocks in parts.items():
        if made := list(blocks):
            yield from [Heading(title), *made] if board.group is None else [Folded(title, made)]


def _wins(board: Board) -> Iterator[Block]:
    found, pairs = board.found, board.found.differences
    order = found.order[found.chains.votes[found.order] > 0][:_MOST_IN_WINS]
    clear = np.zeros_like(found.chains.wins, bool)
    clear[pairs.first, pairs.second] = clear[pairs.second, pairs.first] = pairs.clear
    wins, clear = (each[np.ix_(order, order)] for each in (found.chains.wins, clear))
    votes = (wins + wins.T).round()
    cells = np.dstack([wins / np.maximum(votes, 1), votes, clear]).tolist()
    yield Widget(
        __package__, "wins.html", {"names": board.names[order].to_list(), "cells": cells}, ["rank.css"]
    )
    yield Note(
        "The row's percentage of the wins over the column, with a tie as half a win, above the number of "
        "votes. Bold marks a clear difference in score, which all the votes bear on."
        + f" These are the best {len(order)} systems."
        * bool(len(order) < np.count_nonzero(found.chains.votes))
    )
    rows: list[list[str | Cell]] = [
        [
            higher,
            lower,
            Cell(f"above {whole(low)}") if gap is None else Cell.of(Estimate(gap, low, high), whole),
            Cell("clear", mark="strong") if is_clear else "not shown",
        ]
        for higher, lower, gap, low, high, is_clear in board.differences.head(_MOST_PAIRS).rows()
    ]
    table = Table(
        ["Higher", "Lower", "Lead in points", "Ahead?"], rows, 2, more=board.differences.height - len(rows)
    )
    note = Note("Each interval is 95% for its own pair. Those that are clear hold all at once.")
    yield Folded("Every difference", [table, note]) if rows else None


def _sides(board: Board) -> Iterator[Block]:
    both = any(each.reversals for each in board.judges)
    rows: list[list[str | Cell]] = [
        [name or "People", Cell.of(wins, percent), *[Cell.of(turns, percent)] * both]
        for name, wins, turns in board.sides
        if wins or turns
    ]
    if rows:
        yield Table(["Who", "The first side wins", *["Reverses itself"] * both], rows)
        yield Note(
            "The share of the wins that goes to the side shown first, systems aside: 50% is no bias."
            + " A judge reverses itself where it names opposite winners for a battle's two orders." * both
        )


def _judges(board: Board) -> Iterator[Chart]:
    return (_against_people(board, each) for each in board.judges if each.name in board.favour["judge"])


def _against_people(board: Board, judge: Judge) -> Chart:
    found, alone = board.favour.filter(judge=judge.name), board.found.alone
    systems = np.flatnonzero(board.names.is_in(found["system"].implode()))
    points = (found["points"] * found["clear"]).to_numpy()
    own, people = judge.sided.fit.scores[systems], alone.value[systems]
    own = own - own.mean() + people.mean()
    figure, axes = new_axes(3.6)
    axes.axline((people.mean(),) * 2, slope=1, color=GREY, linestyle=":", linewidth=1)
    axes.hlines(own, alone.low[systems], alone.high[systems], color=GREY, linewidth=1)
    kinds = np.sign(points)
    for kind, colour, marker in ((0, COLOURS[0], "o"), (1, COLOURS[1], "^"), (-1, COLOURS[2], "v")):
        axes.plot(people[kinds == kind], own[kinds == kind], marker, color=colour, markersize=4 + abs(kind))
    names = labels(board.names[systems].to_list())
    for at in np.argsort(-np.abs(points))[: min(_MOST_LABELLED, np.count_nonzero(points))]:
        align = "left" if people[at] < people.mean() else "right"
        axes.annotate(
            names[at],
            (people[at], own[at]),
            (0, 5 if kinds[at] > 0 else -11),
            textcoords="offset points",
            ha=align,
            size=7,
        )
    axes.set(xlabel="Score from people's votes", ylabel=f"Score from {label(judge.name)}")
    caption = (
        "A point a system, with people's 95% interval. On the dotted line the two agree. Triangles mark "
        "systems that the judge clearly favours (up) or slights (down), beyond being more or less decisive."
    )
    return Chart(_key(board, f"judge/{judge.name}"), judge.name, caption, figure)


def _key(board: Board, name: str) -> str:
    return name if board.group is None else f"{board.group}/{name}"
