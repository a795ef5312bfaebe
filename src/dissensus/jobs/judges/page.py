"""The page of `judges`."""

from typing import Any

import numpy as np

from dissensus.core.estimate import Estimate
from dissensus.jobs.judges import findings
from dissensus.jobs.judges.charts import confusion_chart, confusion_table, overview_charts
from dissensus.jobs.judges.judge import Agreement, Judge
from dissensus.jobs.judges.result import Judges
from dissensus.render.blocks import Cell, Chart
from dissensus.render.frame import Page
from dissensus.render.numbers import data_facts, fixed, percent, signed, whole

Table = tuple[list[str], list[list[Any]]]

_MARKS = {"yes": "better", "no": "worse"}
_MOST_RATERS = 50
_MOST_PAIRS = 200


def page(result: Judges, *, redact: bool = False) -> Page:
    result = result.redacted() if redact else result
    raters = whole(len(result.ratings.raters)) if result.ratings.raters else "anonymous"
    facts = data_facts(result.ratings) | {"Raters": raters, "Margin": f"{result.margin:g}"}
    context = {
        "result": result,
        "ranking": findings.ranking(result),
        "overview": _overview(result),
        "charts": overview_charts(result),
        "differences": _differences(result),
        "tested": any(judge.test for judge in result.judges.values()),
        "judges": [_section(result, judge) for judge in result.judges.values()],
    }
    return Page("Judges against people", result.answer, facts, "judges.html", context, ("judges.css",))


def charts(result: Judges) -> list[Chart]:
    answering = [judge for judge in result.judges.values() if judge.confusion.any()]
    return [*overview_charts(result), *(confusion_chart(result, judge) for judge in answering)]


def _cell(estimate: Estimate | None, form: Any = fixed) -> Cell:
    return (
        Cell(form(estimate.value), f"{form(estimate.low)} to {form(estimate.high)}") if estimate else Cell()
    )


def _overview(result: Judges) -> tuple[list[str], list[list[Any]], None, int]:
    first = next(iter(result.judges.values()))
    form = fixed if first.gap else percent
    rows: list[list[Any]] = []
    for judge in result.judges.values():
        standing, found = findings.standing(judge, result.margin), judge.agreement
        rows.append(
            [
                judge.name,
                Cell(standing.capitalize(), mark=_MARKS.get(standing, "")),
                fixed(judge.test and judge.test.winning_rate),
                _cell(judge.advantage),
                _cell(found.judge or found.overall, form),
                _cell(found.people, form),
                whole(judge.answered),
            ]
        )
    test, fullest = result.constant_test, max(result.judges.values(), key=lambda judge: judge.answered)
    figures = (
        fixed(test and test.winning_rate),
        fixed(test and test.advantage),
        form(fullest.agreement.constant),
    )
    rows.append(
        [
            f"Always {result.constant!r}",
            ("Passes" if test.passes else "Fails") if test else "",
            *figures,
            "",
            "",
        ]
    )
    measures = ("Steps from a rater", "Between raters") if first.gap else ("Matches a rater", "Raters match")
    return ["Judge", "Stands in?", "Winning rate", "Advantage", *measures, "Answered"], rows, None, 2


def _differences(result: Judges) -> tuple[list[str], list[list[Any]], None, int]:
    measure = {"advantage": "Lead in advantage", "same": "Lead in share matched", "gap": "Steps closer"}
    rows = [
        [
            higher,
            lower,
            _cell(Estimate(*lead), lambda value: signed(value, 3)),
            Cell("clear", mark="strong") if clear else "not shown",
        ]
        for higher, lower, *lead, clear in result.differences.head(_MOST_PAIRS).rows()
    ]
    return ["Ranked higher", "Ranked lower", measure[result.ranked_by], "Verdict"], rows, None, 2


def _section(result: Judges, judge: Judge) -> dict[str, Any]:
    names, counts = confusion_table(result, judge)
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    raters = [
        [
            row["rater"],
            whole(row["items"]),
            percent(row["judge_wins"]),
            percent(row["rater_wins"]),
            "yes" if row["replaceable"] else "no",
        ]
        for row in result.raters_of(judge)[:_MOST_RATERS]
    ]
    return {
        "judge": judge,
        "standing": findings.standing(judge, result.margin),
        "headline": findings.headline(judge, result.margin),
        "sentences": [findings.grounds(result, judge), *findings.details(result, judge)],
        "agreement": _agreement(result, judge),
        "others": _other_figures(result, judge),
        "levels": names,
        "confusion": [
            list(zip(row, heat, strict=True))
            for row, heat in zip(counts, np.ceil(5 * shares).astype(int), strict=True)
        ],
        "raters": (["Rater", "Items", "Judge wins", "Rater wins", "Judge passes"], raters),
        "misses": result.misses_of(judge),
    }


def _agreement(result: Judges, judge: Judge) -> Table:
    form = fixed if judge.gap else percent
    agreed = "Where people are unanimous" if result.agreed_means_unanimous else "Where people are closest"
    parts: dict[str, Agreement | None] = {"Items with two ratings or more": judge.agreement}
    if judge.agreed and judge.split:
        parts |= {agreed: judge.agreed, "Where people split": judge.split}
    rows: list[list[Any]] = [
        [
            name,
            whole(found.items),
            _cell(found.judge, form),
            _cell(found.people, form),
            _cell(found.difference, form),
        ]
        for name, found in parts.items()
        if found and found.judge
    ]
    if not rows or judge.agreement.items < judge.answered:
        rows.append(["All rated items", whole(judge.answered), _cell(judge.agreement.overall, form), "", ""])
    return [
        "Steps apart" if judge.gap else "Same answer",
        "Items",
        "Judge and a rater",
        "Two raters",
        "Difference",
    ], rows


def _other_figures(result: Judges, judge: Judge) -> Table:
    scale, figures = result.ratings.scale, {}
    if judge.gap:
        figures["Same answer as a rater"] = _cell(judge.same.judge or judge.same.overall, percent)
        figures["Same answer from two raters"] = _cell(judge.same.people, percent)
    figures["Rank correlation with people's mean"] = Cell(
        "" if judge.spearman is None else fixed(judge.spearman)
    )
    if scale.ordered:
        figures["Steps above people"] = _cell(judge.bias[0] if judge.bias else None, signed)
    elif judge.bias:
        largest = sorted(zip(scale.levels, judge.bias, strict=True), key=lambda each: -abs(each[1].value))
        figures |= {f"Share of {level!r}, less people's": _cell(bias, percent) for level, bias in largest[:4]}
    figures["Same answer when asked twice"] = _cell(judge.consistency, percent)
    if judge.calibration:
        name, form = ("Steps gained", signed) if judge.gap else ("Matches gained", percent)
        figures[f"{name} by calibration"] = Cell(
            form(judge.calibration.gain), "" if judge.calibration.helps else "no clear gain"
        )
    return ["Measure", "Value"], [[name, cell] for name, cell in figures.items() if cell.text]
