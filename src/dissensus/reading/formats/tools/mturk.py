"""Mechanical Turk's batch results: a row an assignment."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from dissensus.core.schema import Columns
from dissensus.reading.cells.nested import decoded
from dissensus.reading.containers.table import Table, filled, matching
from dissensus.reading.formats.export import Export, Format, Question, mapping, objects, reasons
from dissensus.reading.formats.tools.answers import ANSWER, with_records
from dissensus.reading.layouts.by_level import ticked
from dissensus.reading.request import Request

_NUMBERED = re.compile(r"(.*?)[_.-]?([0-9]+)")
_RADIO = re.compile(r"(.*)[_. ](-?[0-9]+)\.on|([^_]*)_(.*)\.on|()(.*)\.on|(.*)\.([^.]+)", re.IGNORECASE)


def _recognises(table: Table) -> bool:
    return table.has("HITId", "WorkerId") and bool(_prefixed(table, "Answer."))


def _prefixed(table: Table, prefix: str) -> dict[str, str]:
    return {
        name[len(prefix) :].strip(): name for name in table.columns if name.lower().startswith(prefix.lower())
    }


def _open(table: Table, request: Request) -> Export:
    if packed := table.find("Answer.taskAnswers"):
        table = with_records(table, [_unpack(cell) for cell in decoded(table, packed)])
    answers = {name: column for name, column in _prefixed(table, "Answer.").items() if column != packed}
    table, questions = _with_radios_merged(table, answers)
    fields = _prefixed(table, "Input.")
    export = Export(
        table, Columns(item=("HITId",), rater="WorkerId", layout="long"), tuple(fields.values()), questions
    )
    if not any(matching(name, [*questions, *answers.values()]) for name in request.flags.rating):
        export = _an_item_a_row(export, fields)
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


def _with_radios_merged(table: Table, answers: dict[str, str]) -> tuple[Table, dict[str, Question]]:
    """A radio group has a column of true and false for each button: `tone_4.on`, or `tone.4`."""
    groups: defaultdict[str, dict[str, str]] = defaultdict(dict)
    questions = {}
    for name, column in answers.items():
        parts = _RADIO.fullmatch(name)
        cells = table[column].filter(filled(table[column])).str.to_lowercase()
        if parts and cells.is_in(["true", "false"]).all():
            group, level = (part for part in parts.groups() if part is not None)
            groups[group][column] = level
        else:
            questions[name] = Question(column)
    # Buttons named only for their levels (`not_rude.on`, `very_rude.on`) are one group.
    for group in [group for group, buttons in groups.items() if len(buttons) == 1 and group]:
        (column,) = groups.pop(group)
        groups[""][column] = column.partition(".")[2].removesuffix(".on")
    for group, buttons in groups.items():
        name, levels = group or "answer", tuple(buttons.values())
        labels = ticked(table, list(buttons), levels)
        table = table.adding({f"{ANSWER}{name}": labels.names.gather(labels.codes)})
        questions[name] = Question(f"{ANSWER}{name}", levels)
    return table, questions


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
