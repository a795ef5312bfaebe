"""Mechanical Turk's batch results: a row an assignment."""

import re
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from dissensus.core.arrays import Bools
from dissensus.core.schema import Columns
from dissensus.reading.cells.nested import decoded
from dissensus.reading.containers.table import Table, filled, matching
from dissensus.reading.formats.export import (
    ANSWER,
    SECONDS,
    Asked,
    Export,
    Format,
    Question,
    mapping,
    objects,
    per_rating,
    reasons,
    with_records,
)
from dissensus.reading.layouts.by_level import ticked

_NUMBERED = re.compile(r"(.*?)[_.-]?([0-9]+)")
_RADIO = re.compile(
    r"(.*)[_. ](-?[0-9]+)\.on|([^_]*)_(.*)\.on|()(.*)\.on|(.*?)\.(-?[0-9]+\.[0-9]+)|(.*)\.([^.]+)",
    re.IGNORECASE,
)


def _recognises(table: Table) -> bool:
    return table.has("HITId", "WorkerId") and bool(_prefixed(table, "Answer."))


def _prefixed(table: Table, prefix: str) -> dict[str, str]:
    return {
        name[len(prefix) :].strip(): name for name in table.columns if name.lower().startswith(prefix.lower())
    }


def _open(table: Table, asked: Asked) -> Export:
    if packed := table.find("Answer.taskAnswers"):
        table = with_records(table, [_unpack(cell) for cell in decoded(table, packed)])
    answers = {name: column for name, column in _prefixed(table, "Answer.").items() if column != packed}
    table, questions = _with_radios_merged(table, answers, asked.multiple)
    fields = _prefixed(table, "Input.")
    columns = Columns(item=("HITId",), rater="WorkerId", layout="long")
    export = Export(table, columns, tuple(fields.values()), questions)
    # `--criteria 'tone*'` means the question `tone`, and not its numbered parts.
    named = asked.flags.rating or [name for name in asked.questions if not set(name) & set("*?[")]
    if not any(matching(name, [*questions, *answers.values()]) for name in named):
        export = _an_item_a_row(export, fields)
    if work_time := table.find("WorkTimeInSeconds"):
        seconds = per_rating(export.table[work_time], len(export.table) // max(len(table), 1))
        export = replace(export, table=export.table.adding({SECONDS: seconds}), seconds=SECONDS)
    return replace(export, void=reasons(export.table.get("AssignmentStatus"), ("approved", "submitted")))


def _unpack(cell: Any) -> dict[str, Any]:
    """`taskAnswers` as the columns that a batch file otherwise has."""
    columns: dict[str, Any] = {}
    for name, value in mapping(next(iter(objects(cell)), cell)).items():
        parts = (
            {f".{option}": tick for option, tick in value.items()} if isinstance(value, dict) else {"": value}
        )
        columns |= {f"Answer.{name}{suffix}": part for suffix, part in parts.items()}
    return columns


def _with_radios_merged(
    table: Table, answers: dict[str, str], multiple: bool
) -> tuple[Table, dict[str, Question]]:
    """A radio group has a column of true and false for each button. Any other such column is a checkbox."""
    ticks = {}
    for name, column in answers.items():
        cells = table[column].str.strip_chars().str.to_lowercase()
        if "." in name and cells.filter(filled(cells)).is_in(["true", "false"]).all():
            ticks[name] = (cells == "true").fill_null(False).to_numpy()
    groups = _radio_groups(ticks, multiple)
    buttons = {name for levels in groups.values() for name in levels}
    questions = {name: Question(column) for name, column in answers.items() if name not in buttons}
    for group, levels in groups.items():
        labels = ticked(table, [answers[name] for name in levels], list(levels.values()))
        table = table.adding({f"{ANSWER}{group}": labels.names.gather(labels.codes)})
        questions[group] = Question(f"{ANSWER}{group}", tuple(levels.values()))
    return table, questions


def _radio_groups(ticks: dict[str, Bools], multiple: bool) -> dict[str, dict[str, str]]:
    """Each group's buttons with their levels. A button is `NAME.VALUE`, and its value is `on` unless set."""

    def are_radios(names: Collection[str]) -> bool:
        chosen = np.sum([ticks[name] for name in names], axis=0)
        return len(names) > 1 and (multiple or ((chosen == 1).mean() >= 0.5 and (chosen > 1).mean() <= 0.1))

    groups: defaultdict[str, dict[str, str]] = defaultdict(dict)
    for name in ticks:
        parts = _RADIO.fullmatch(name)
        group, level = (part for part in parts.groups() if part is not None) if parts else ("", name)
        groups[group][name] = level
    # The names may share no group's: `very_rude.on` and `polite.on`, or `button1.yes` and `button2.no`.
    loose = [name for group, names in groups.items() if len(names) == 1 or not group for name in names]
    if len(groups) > 1 and all(name.endswith(".on") for name in ticks) and are_radios(ticks):
        loose = list(ticks)
    valued = [name for name in loose if not name.endswith(".on")]
    found = {group: levels for group, levels in groups.items() if not set(levels) & set(loose)}
    by_stem = defaultdict(list)
    for name in loose:
        by_stem[name.partition(".")[0].rstrip("_-0123456789")].append(name)
    whole = next((names for names in (valued, loose) if names and are_radios(names)), None)
    for group, names in ({"answer": whole} if whole else by_stem).items():
        if are_radios(names):
            values = [name.partition(".")[2] for name in names]
            levels = (
                values if len(set(values)) == len(values) else [name.rpartition(".")[0] for name in names]
            )
            found[group] = dict(zip(names, levels, strict=True))
    return found


def _an_item_a_row(export: Export, fields: dict[str, str]) -> Export:
    """A HIT may hold several items, with inputs and answers numbered alike: `text1`, `tone1`, `text2`, ..."""
    inputs, answers = _numbered(list(fields)), _numbered(list(export.questions))
    numbers = next(
        (list(each) for each in inputs.values() if any(each.keys() == a.keys() for a in answers.values())), []
    )
    if len(numbers) < 2:
        return export
    table, size = export.table, len(export.table)
    order = np.arange(size * len(numbers)).reshape(len(numbers), size).T.ravel()

    def interleaved(columns: Sequence[pl.Series]) -> pl.Series:
        return pl.concat(columns).gather(order)

    inputs = {stem: names for stem, names in inputs.items() if list(names) == numbers}
    answers = {stem: names for stem, names in answers.items() if list(names) == numbers}
    added = {"HITId": interleaved([table["HITId"] + f":{number}" for number in numbers])}
    added |= {
        f"Input.{stem}": interleaved([table[fields[n]] for n in names.values()])
        for stem, names in inputs.items()
    }
    questions = {}
    for stem, names in answers.items():
        own = [export.questions[name] for name in names.values()]
        added[f"{ANSWER}{stem}"] = interleaved([table[question.column] for question in own])
        questions[stem] = Question(f"{ANSWER}{stem}", own[0].offered)
    table = table.take(np.repeat(np.arange(size), len(numbers))).adding(added)
    return replace(export, table=table, fields=tuple(f"Input.{stem}" for stem in inputs), questions=questions)


def _numbered(names: Sequence[str]) -> dict[str, dict[int, str]]:
    groups: defaultdict[str, dict[int, str]] = defaultdict(dict)
    for name in names:
        if parts := _NUMBERED.fullmatch(name):
            groups[parts[1]][int(parts[2])] = name
    return {stem: dict(sorted(group.items())) for stem, group in groups.items()}


FORMAT = Format("mturk", "'HITId', 'WorkerId' and 'Answer.*'", _recognises, _open)
