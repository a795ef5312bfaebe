"""What `judges` found, in plain words and in the table that every medium shows."""

from collections.abc import Callable, Sequence

import numpy as np
import polars as pl

from dissensus.core.estimate import Estimate
from dissensus.core.messages import counted
from dissensus.jobs.judges.assessment import Assessment
from dissensus.render.blocks import Cell, Table
from dissensus.render.numbers import fixed, percent, signed, whole, with_span
from dissensus.stats.judging.alt_test import FEWEST_ITEMS
from dissensus.stats.judging.answers import FEWEST_TO_CALIBRATE
from dissensus.stats.judging.judge import Judge
from dissensus.stats.judging.panel import Panel

_MARKS = {"yes": "better", "no": "worse"}


def answer(found: Assessment) -> str:
    too = f" But always answering {found.panel.constant_level!r} passes too."
    return _who_passes(found.judges) + too * found.constant_passes_too


def _who_passes(judges: Sequence[Judge]) -> str:
    best, count = judges[0], len(judges)
    if count == 1:
        return headline(best)
    if passing := [each.name for each in judges if each.passes]:
        if len(passing) == count:
            return f"All {count} judges can stand in for a rater. {passing[0]} ranks first."
        if len(passing) > 3:
            return f"{len(passing)} of {count} judges can stand in for a rater, led by {passing[0]}."
        return f"Of {count} judges, {_joined(passing)} can stand in for a rater."
    standings = {each.standing for each in judges}
    if standings == {"untested"}:
        if not best.agreement.overall:
            return "These ratings cannot tell whether a judge can stand in for a rater."
        return f"Of {count} judges, {best.name} agrees most with people. {_quality(best, 'It')}"
    verb = "can" if standings == {"no"} else "is shown to be able to"
    return f"None of the {count} judges {verb} stand in for a rater. {best.name} comes closest."


def headline(judge: Judge) -> str:
    if judge.test is None and judge.agreement.overall:
        return _quality(judge, judge.name)
    return {
        "yes": "{} can stand in for a rater.",
        "no": "{} cannot stand in for a rater.",
        "not shown": "{} is not shown to be able to stand in for a rater.",
        "untested": "These ratings cannot tell whether {} can stand in for a rater.",
    }[judge.standing].format(judge.name)


def _quality(judge: Judge, subject: str) -> str:
    found, panel = judge.agreement, judge.panel
    own, constant = with_span(found.overall, form_of(panel)), form_of(panel)(found.constant)
    said = f"is {own} steps from people's rating" if judge.gap else f"matches {own} of people's labels"
    always = f"always answering {panel.constant_level!r}"
    if not judge.over_constant or judge.over_constant.low <= 0:
        how = "worse" if judge.over_constant and judge.over_constant.high < 0 else "not clearly better"
        return f"{subject} {said}, which is {how} than the {constant} of {always}."
    kappa = f", with a kappa of {fixed(judge.kappa.value)}" if judge.kappa and not judge.gap else ""
    return (
        f"{subject} {said}{kappa}; {always} {f'is {constant} away' if judge.gap else f'matches {constant}'}."
    )


def grounds(judge: Judge) -> str:
    if judge.test is None:
        return _needs(judge)
    margin = judge.panel.margin
    against = f"against {judge.test.replaceable.sum()} of {counted(len(judge.test.raters), 'rater')}"
    match judge.standing, judge.shortfall:
        case "no", Estimate(value):
            return (
                f"It passes {against}. Its win rate is {value:.2f} below theirs, clearly beyond the margin."
            )
        case "not shown", _ if judge.test.passes:
            return (
                f"It would pass {against}, but the items that it has no verdict on differ from the rest in "
                "what people said. Get its verdicts on those too."
            )
        case "not shown", Estimate() as shortfall:
            return (
                f"It passes {against}, and half are needed. Their win rate less its own is "
                f"{with_span(shortfall)}, and the margin {margin:g}: more items for each rater may settle it."
            )
    return f"It passes {against}, at a margin of {margin:g}."


def _needs(judge: Judge) -> str:
    """Why the test could not be run, and what it would take."""
    if judge.gives_scores and judge.answered < FEWEST_TO_CALIBRATE:
        return f"Calibrating its scores takes {FEWEST_TO_CALIBRATE} rated items, and it has {judge.answered}."
    wanted = (
        f"To test whether it can stand in for a rater takes named raters with {FEWEST_ITEMS} items each "
        "that someone else rated too"
    )
    item, rater, _ = judge.panel.votes
    usable = (judge.panel.counts.sum(axis=1) > 1) & judge.asked
    if not usable.any():
        return f"{wanted}. No item that it answered has two ratings."
    if (rater < 0).all():
        return f"{wanted}. These ratings are anonymous."
    return f"{wanted}. The busiest has {np.bincount(rater[usable[item] & (rater >= 0)], minlength=1).max()}."


def details(judge: Judge, groups: Sequence[str]) -> list[str]:
    """The test's outcome, its agreement with people, and then whatever else is beyond chance."""
    is_calibrated = judge.gives_scores and judge.agreement.overall
    sentences = [
        judge.test and grounds(judge),
        is_calibrated and "Its scores were calibrated to levels, each item's without its own ratings.",
        _agreement(judge),
        _detection(judge),
        _failures(judge),
        _bias(judge),
        *drifts(judge, groups),
        _calibration(judge),
        judge.consistency
        and f"Asked twice, it repeats its answer {judge.consistency.value:.0%} of the time.",
        not judge.test and grounds(judge),
    ]
    return [sentence for sentence in sentences if isinstance(sentence, str) and sentence]


def _agreement(judge: Judge) -> str:
    found, form = judge.agreement, form_of(judge.panel)
    if found.overall is None or (judge.test is None and not found.people):
        return ""
    own, people, constant = (
        ("is {} steps from a rater on average", "raters are {} from each other", "is {} away")
        if judge.gap
        else ("matches a rater {} of the time", "raters match each other {}", "matches {}")
    )
    said = f"It {own.format(form(found.overall.value))}"
    always = f"always answering {judge.panel.constant_level!r} {constant.format(form(found.constant))}"
    if not (found.judge and found.people):
        return f"{said}, and {always}."
    people = people.format(form(found.people.value))
    if found.items == judge.asked.sum():
        return f"{said}; {people}, and {always}."
    where = f"On the {counted(found.items, 'item')} with two ratings"
    return f"{said}, and {always}. {where} its figure is {form(found.judge.value)}, and {people}."


def _detection(judge: Judge) -> str:
    """On a scale of two levels, how it does on the second."""
    levels = judge.panel.scale.levels
    if len(levels) != 2 or not judge.recall[1]:
        return ""
    found = (
        f"Where people say {levels[1]!r} it does {with_span(judge.recall[1], percent)} of the time (recall)"
    )
    right = judge.precision[1]
    return (
        f"{found}, and where it does, {with_span(right, percent)} of people do (precision)."
        if right
        else f"{found}."
    )


def _failures(judge: Judge) -> str:
    share = f"{judge.failed.sum():,} of {counted(int(judge.asked.sum()), 'item')}"
    return f"It refused or answered off the scale on {share}, which count as wrong." * bool(
        judge.failed.any()
    )


def _bias(judge: Judge) -> str:
    if (step := judge.clear_bias) is None:
        return ""
    value = judge.bias[step].value
    if judge.panel.leans_in_steps and judge.gap:
        return f"It rates {abs(value):.2f} steps {'above' if value > 0 else 'below'} people."
    step += judge.panel.leans_in_steps
    own = np.average(judge.answers == step, weights=judge.panel.weights * judge.on_scale)
    level, how = judge.panel.scale.levels[step], "often" if value > 0 else "seldom"
    return f"It answers {level!r} too {how}: {own:.0%} of the time, to people's {own - value:.0%}."


def drifts(judge: Judge, groups: Sequence[str]) -> list[str]:
    sentences, panel = [], judge.panel
    for each in judge.drifts:
        form: Callable[[float], str] = signed
        if each.step is None:
            what, form = "Its distance from a rater" if judge.gap else "Its agreement", form_of(panel)
        elif panel.leans_in_steps and judge.gap:
            what = "Its bias, in steps above people,"
        else:
            level = panel.scale.levels[each.step + panel.leans_in_steps]
            what, form = f"Its share of {level!r}, less people's,", percent
        low, high = (
            f"{form(value)} in {groups[at]!r}" for at, value in zip(each.groups, each.values, strict=True)
        )
        sentences.append(f"{what} clearly differs by group: {low}, and {high}.")
    return sentences


def _calibration(judge: Judge) -> str:
    """Empty unless the gain is clear."""
    found = judge.calibration
    if found is None or not found.helps:
        return ""
    value, constant = found.agreement, judge.panel.constant_level
    outcome = f"be {value:.2f} steps from a rater" if judge.gap else f"match a rater {value:.0%} of the time"
    if not found.beats_constant:
        return f"Calibrated, it would {outcome}: not clearly better than always answering {constant!r}."
    passing = {True: ", and pass", False: ", and still not pass", None: ""}
    return (
        f"Calibrated to these ratings, it would {outcome}{passing[None if judge.passes else found.passes]}."
    )


def ranking(found: Assessment) -> str:
    first = found.judges[0].name
    pairs = found.differences.filter(higher=first)
    if pairs.is_empty():
        return ""
    if close := pairs.filter(~pl.col("clear"))["lower"].to_list():
        return f"These items do not show that {first} is ahead of {_joined(close, 'or')}."
    return f"{first} is clearly ahead of {_joined(pairs['lower'].to_list())}."


def overview(found: Assessment) -> Table:
    """A row a judge, and one for the constant. What these ratings give for no judge has no column."""
    panel, form = found.panel, form_of(found.panel)
    own, people = _headers(panel)
    rows: list[dict[str, str | Cell]] = []
    for judge in found.judges:
        agreement, row = judge.agreement, dict[str, str | Cell](Judge=judge.name)
        if found.is_tested:
            row["Stands in?"] = Cell(judge.standing, mark=_MARKS.get(judge.standing, ""))
            row["Winning rate"] = fixed(judge.test and judge.test.winning_rate)
            row["Advantage"] = Cell.of(judge.advantage)
            row |= {
                own: Cell.of(agreement.judge or agreement.overall, form),
                people: Cell.of(agreement.people, form),
            }
        else:
            row |= {own: Cell.of(agreement.overall, form), "Kappa": Cell.of(judge.kappa)}
            if len(panel.scale) == 2:
                row[f"Precision of {panel.scale.levels[1]!r}"] = Cell.of(judge.precision[1], percent)
                row["Recall"] = Cell.of(judge.recall[1], percent)
        row["Answered"] = whole(judge.answered)
        if any(each.failed.any() for each in found.judges):
            row["Failed"] = whole(judge.failed.sum())
        rows.append(row)
    fullest = max(found.judges, key=lambda judge: judge.asked.sum())
    rows.append({"Judge": f"Always {panel.constant_level!r}", own: form(fullest.agreement.constant)})
    if test := panel.constant_test:
        rows[-1] |= {"Winning rate": fixed(test.winning_rate), "Advantage": fixed(test.advantage)}
        rows[-1]["Stands in?"] = "passes" if test.passes else "fails"
    return Table(
        list(rows[0]), [[row.get(name, "") for name in rows[0]] for row in rows], 1 + found.is_tested
    )


def by_group(judge: Judge, groups: Sequence[str]) -> Table:
    panel = judge.panel
    has_bias, is_tested = panel.leans_in_steps and bool(judge.bias), any(each.test for each in judge.by_group)
    has_people, form = any(each.agreement.people for each in judge.by_group), form_of(panel)
    (own, people), (bias, bias_form) = _headers(panel), bias_column(panel)
    rows: list[list[str | Cell]] = [
        [
            name,
            whole(each.asked.sum()),
            Cell.of(each.agreement.overall, form),
            *[Cell.of(each.agreement.people, form)] * has_people,
            Cell.of(each.kappa),
            *[Cell.of(each.bias.get(0), bias_form)] * has_bias,
            *[each.standing] * is_tested,
        ]
        for name, each in in_order(groups, judge.by_group)
    ]
    headers = ["Group", "Items", own, *[people] * has_people, "Kappa", *[bias] * has_bias]
    return Table(headers + ["Stands in?"] * is_tested, rows, caption=f"{judge.name}, by group")


def bias_column(panel: Panel) -> tuple[str, Callable[[float], str]]:
    """Its name and form on an ordered scale. On two levels, a step is a share."""
    if panel.in_steps:
        return "Steps above people", signed
    return f"Share of {panel.scale.levels[-1]!r}, less people's", percent


def _headers(panel: Panel) -> tuple[str, str]:
    """For the judge's agreement, and for people's own."""
    return ("Steps from a rater", "Between raters") if panel.in_steps else ("Matches a rater", "Raters match")


def in_order(groups: Sequence[str], parts: Sequence[Judge]) -> list[tuple[str, Judge]]:
    """By name, with numbers in their own order. Aliases thus say nothing of the names behind them."""
    names = pl.DataFrame({"name": groups}, {"name": pl.String})
    order = names.select(pl.arg_sort_by(pl.col("name").cast(pl.Float64, strict=False), "name")).to_series()
    return [(groups[at], parts[at]) for at in order]


def form_of(panel: Panel) -> Callable[[float | None], str]:
    return fixed if panel.in_steps else percent


def _joined(names: list[str], word: str = "and") -> str:
    names = names if len(names) <= 5 else [*names[:4], f"{len(names) - 4} others"]
    return f"{', '.join(names[:-1])} {word} {names[-1]}" if len(names) > 1 else names[0]
