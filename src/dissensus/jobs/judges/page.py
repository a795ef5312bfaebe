"""What only the page of `judges` shows, and its figures."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from matplotlib.ticker import PercentFormatter

from dissensus.core.arrays import Ints
from dissensus.core.estimate import Estimate
from dissensus.jobs.judges import findings
from dissensus.jobs.judges.assessment import Assessment
from dissensus.render import forest
from dissensus.render.blocks import Block, Cell, Chart, Folded, Heading, Note, Table, Widget
from dissensus.render.charts import COLOURS, GREY, label, labels, new_figure
from dissensus.render.numbers import fixed, percent, signed, whole
from dissensus.stats.judging.judge import MOST_LEVELS, Judge
from dissensus.stats.judging.panel import Agreement

Rows = Sequence[dict[str, Any]]

_MOST_RATERS = 50
_MOST_PAIRS = 200
_LEADS = {"advantage": "Lead in advantage", "same": "Lead in share matched", "gap": "Steps closer"}


def comparison(found: Assessment) -> Iterator[Block]:
    yield Note(
        "Under each figure is its 95% interval, which allows for other items like these, rated by the same "
        "people. "
        + (
            "Each rater in turn competes with the judge to match an item's other raters, and a tie is a win "
            "for both. Advantage is how often the judge wins. Winning rate is the share of raters who "
            "clearly lead it by less than the margin; from 0.5 it can stand in. This is the alternative "
            "annotator test of Calderon, Reichart and Dror (2025)."
            if found.is_tested
            else "Kappa is 0 for agreement by chance, and 1 for perfect agreement."
        )
    )
    yield from overview_charts(found)
    if pairs := found.differences.height:
        rows: list[list[str | Cell]] = [
            [
                higher,
                lower,
                Cell.of(Estimate(*lead), lambda value: signed(value, 3)),
                Cell("clear", mark="strong") if clear else "not shown",
            ]
            for higher, lower, *lead, clear in found.differences.head(_MOST_PAIRS).rows()
        ]
        headers = ["Ranked higher", "Ranked lower", _LEADS[found.ranked_by], "Ahead?"]
        note = Note("Each interval is 95% for its own pair. What is clear allows for the number of pairs.")
        table = Table(headers, rows, 2, more=pairs - len(rows))
        yield Folded("Every pair of judges, on the items that both were asked", [table, note])
    yield Heading("Each judge" if len(found.judges) > 1 else "In detail")


def section(judge: Judge, groups: Sequence[str], raters: Rows, misses: Rows, *, is_alone: bool) -> Widget:
    """A judge that is alone has had its findings said already."""
    levels, answers, counts = _confusion(judge)
    heat = np.ceil(5 * counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)).astype(int)
    rows = [
        [
            row["rater"],
            whole(row["items"]),
            percent(row["judge_wins"]),
            percent(row["rater_wins"]),
            "yes" if row["replaceable"] else "no",
        ]
        for row in raters[:_MOST_RATERS]
    ]
    headers = ["Rater", "Items", "Judge wins", "Rater wins", "Judge passes"]
    tests = Folded("The test against each rater", [Table(headers, rows, more=len(raters) - len(rows))])
    context = {
        "judge": judge,
        "is_open": is_alone,
        "headline": findings.headline(judge),
        "sentences": [] if is_alone else findings.details(judge, groups),
        "agreement": [_agreement(judge), None if is_alone else findings.by_group(judge, groups)],
        "others": [_other_figures(judge)],
        "by_level": [_by_level(judge)],
        "levels": levels,
        "answers": answers,
        "confusion": np.dstack([counts, heat]).tolist(),
        "misses": misses,
        "tests": [tests] if rows else [],
    }
    return Widget(__package__, "judge.html", context, ["judge.css"])


def _agreement(judge: Judge) -> Table:
    form = findings.form_of(judge.panel)
    agreed = "Where people are closest" if judge.panel.most_discord_agreed else "Where people are unanimous"
    parts: dict[str, Agreement | None] = {"Items with two ratings or more": judge.agreement}
    if judge.agreed and judge.split:
        parts |= {agreed: judge.agreed, "Where people split": judge.split}
    rows: list[list[str | Cell]] = [
        [name, whole(each.items), *(Cell.of(one, form) for one in (each.judge, each.people, each.difference))]
        for name, each in parts.items()
        if each and each.judge
    ]
    headers = ["Steps apart" if judge.gap else "Same answer", "Items", "Judge and a rater"]
    unknown = ["", ""] if rows else []
    if not rows or judge.agreement.items < judge.asked.sum():
        rows.append(
            ["All rated items", whole(judge.asked.sum()), Cell.of(judge.agreement.overall, form), *unknown]
        )
    return Table(headers + ["Two raters", "Difference"] * bool(unknown), rows)


def _by_level(judge: Judge) -> Table:
    """The commonest levels, in the scale's order."""
    totals, levels = judge.confusion.sum(axis=1), judge.panel.scale.levels
    rows: list[list[str | Cell]] = [
        [levels[step], Cell.of(judge.precision[step], percent), Cell.of(judge.recall[step], percent)]
        for step in np.sort(np.argsort(-totals, kind="stable")[:MOST_LEVELS])
    ]
    return Table(["Level", "Precision", "Recall"], rows)


def _other_figures(judge: Judge) -> Table:
    figures = {"Kappa": Cell.of(judge.kappa)}
    if judge.gap:
        figures["Same answer as a rater"] = Cell.of(judge.same.judge or judge.same.overall, percent)
        figures["Same answer from two raters"] = Cell.of(judge.same.people, percent)
    if judge.spearman is not None:
        figures["Rank correlation with people's mean"] = Cell(fixed(judge.spearman))
    if judge.panel.leans_in_steps:
        name, form = findings.bias_column(judge.panel)
        figures[name] = Cell.of(judge.bias.get(0), form)
    else:
        for step, bias in sorted(judge.bias.items(), key=lambda each: -abs(each[1].value))[:4]:
            figures[f"Share of {judge.panel.scale.levels[step]!r}, less people's"] = Cell.of(bias, percent)
    figures["Same answer when asked twice"] = Cell.of(judge.consistency, percent)
    if found := judge.calibration:
        name, gain = ("Steps", signed(found.gain)) if judge.gap else ("Matches", percent(found.gain))
        figures[f"{name} gained by calibration"] = Cell(gain, "" if found.helps else "no clear gain")
    return Table(["Measure", "Value"], [[name, cell] for name, cell in figures.items() if cell.text])


def _confusion(judge: Judge) -> tuple[list[str], list[str], Ints]:
    """The rows' names, the columns' and the counts. A wide scale is cut up, and rare levels are pooled."""
    scale, counts, failures = judge.panel.scale, judge.confusion[:, :-1], judge.confusion[:, -1:]
    names, steps = list(scale.levels), np.arange(len(scale))
    if len(scale) > MOST_LEVELS:
        if scale.ordered:
            bins = np.array_split(steps, min(10, len(scale) // 2))
            names = [f"{names[each[0]]} to {names[each[-1]]}" for each in bins]
        else:
            common = np.argsort(-counts.sum(axis=0) - counts.sum(axis=1), kind="stable")
            bins = [*common[: MOST_LEVELS - 1, None], common[MOST_LEVELS - 1 :]]
            names = [*(names[each[0]] for each in bins[:-1]), "(others)"]
        member = np.array([np.isin(steps, each) for each in bins], dtype=int)
        counts, failures = member @ counts @ member.T, member @ failures
    if failures.any():
        return names, [*names, "(failed)"], np.hstack([counts, failures])
    return names, names, counts


def overview_charts(found: Assessment) -> Iterator[Chart]:
    if judges := [judge for judge in found.judges if judge.agreement.overall][: forest.MOST_ROWS]:
        yield _agreement_chart(judges)
    if tested := [judge for judge in judges if judge.shortfall]:
        yield _shortfall_chart(tested)


def _interval(estimate: Estimate | None) -> forest.Interval:
    return (estimate.value, estimate.low, estimate.high) if estimate else (None, None, None)


def _agreement_chart(judges: Sequence[Judge]) -> Chart:
    panel, found = judges[0].panel, [judge.agreement for judge in judges]
    figure, axes = forest.new_forest([judge.name for judge in judges], 0.32)
    has_people = any(each.people for each in found)
    own = [_interval(each.judge or each.overall) for each in found]
    forest.draw_intervals(axes, own, COLOURS[0], "Judge", offset=-0.14 * has_people)
    if has_people:
        people = [_interval(each.people) for each in found]
        forest.draw_intervals(axes, people, GREY, "Another rater", offset=0.14, marker="s")
    constant = max(judges, key=lambda judge: judge.asked.sum()).agreement.constant or 0
    axes.axvline(constant, color=COLOURS[1], linestyle=":", label=f"Always {label(panel.constant_level, 12)}")
    forest.add_legend(figure)
    axes.set_xlabel("Steps from a rater" if panel.in_steps else "Same answer as a rater")
    if not panel.in_steps:
        axes.xaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    caption = f"{'Lower' if panel.in_steps else 'Higher'} is better. The intervals are 95%."
    caption += " Each judge and the raters are compared on the same items." * has_people
    return Chart("agreement", "Agreement with people", caption, figure)


def _shortfall_chart(judges: Sequence[Judge]) -> Chart:
    figure, axes = forest.new_forest([judge.name for judge in judges], 0.32)
    forest.draw_intervals(axes, [_interval(judge.shortfall) for judge in judges], COLOURS[0], "Judge")
    axes.axvline(0, color=GREY, label="A rater")
    axes.axvline(judges[0].panel.margin, color=COLOURS[1], linestyle=":", label="The margin")
    axes.set_xlabel("Rater's wins less judge's")
    forest.add_legend(figure)
    caption = (
        "Lower is better. This is the mean over raters, with its 95% interval. To pass, a judge must be "
        "clearly left of the margin against half of them, one by one."
    )
    return Chart("shortfall", "Shortfall against a rater", caption, figure)


def confusion_chart(judge: Judge) -> Chart:
    names, answers, counts = _confusion(judge)
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    figure = new_figure(3.8)
    axes = figure.subplots()
    axes.imshow(shares, cmap="Blues", vmin=0, vmax=1, interpolation="none")
    ticks = labels(answers, 14)
    slanted = sum(map(len, ticks)) > 28
    axes.set_xticks(range(len(ticks)), ticks, rotation=45 * slanted, ha="right" if slanted else "center")
    axes.set_yticks(range(len(names)), ticks[: len(names)])
    axes.set(xlabel=f"{label(judge.name)} said", ylabel="A rater said")
    for row, column in np.argwhere(counts):
        colour = "white" if shares[row, column] > 0.55 else "black"
        size = 9 if len(names) <= 7 else 6
        axes.text(column, row, f"{counts[row, column]:,}", ha="center", va="center", color=colour, size=size)
    caption = "Numbers of ratings, shaded by their share of the row."
    return Chart(f"confusion/{judge.name}", f"{judge.name} against raters", caption, figure)
