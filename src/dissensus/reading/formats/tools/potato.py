"""Potato: a row for each item and rater, with `{question: {label: value}}` nested or spread over columns.

The export does not say a question's type. A choice is its label, with a value that only marks it. Other types
hold the answer in the value, under a fixed label or under the name of a grid's row.
"""

import re
from collections import Counter, defaultdict
from pathlib import PurePath
from typing import Any

from dissensus.core.messages import FILE, option
from dissensus.core.scale import as_number, level_key
from dissensus.core.schema import Columns
from dissensus.reading.cells.nested import decoded
from dissensus.reading.containers.table import Table, as_cell
from dissensus.reading.formats.export import (
    ANSWER,
    SECONDS,
    Asked,
    Export,
    Format,
    Question,
    mapping,
    reasons,
)
from dissensus.reading.layouts.votes import VOID, one_answer

Labels = dict[str, str]

_HOLD_THE_ANSWER = (
    "slider",
    "select-one",
    "number",
    "selection",
    "scale_value",
    "decision",
    "confidence_level",
)
_TEXT_BOX = "text_box"
_REMARKS = re.compile(r"free_response|justification|_.*")
_POINT = re.compile(r"(?i:scale[_ ])?([0-9]+)")
_TIME_SPENT = re.compile(r"(\d+)d (\d+)h (\d+)m (\d+)s")


def _is_version_1(table: Table) -> bool:
    return table.has("displayed_text") and (
        table.has("label_annotations") or any(":::" in name for name in table.columns)
    )


def _recognises(table: Table) -> bool:
    has_labels = table.has("labels") or any("." in name for name in table.columns)
    return _is_version_1(table) or (
        table.has("instance_id", "user_id") and has_labels and not table.has("rating")
    )


def _open(table: Table, asked: Asked) -> Export:
    columns = Columns(item=("instance_id",), rater="user_id", layout="long")
    questions: dict[str, Question] = {}
    by_schema = _labels_by_schema(table)
    grids = {schema: rows for schema, rows in by_schema.items() if _is_grid(schema, rows)}
    uses = Counter([*by_schema.keys() - grids, *(name for rows in grids.values() for name in _names(rows))])
    for schema, rows in by_schema.items():
        for name in _names(rows) if schema in grids else ():
            column = f"{schema}.{name}"
            table = table.adding({column: [row.get(name) for row in rows]})
            questions[name if uses[name] == 1 else column] = Question(column)
        if schema not in grids and not _is_remark(rows):
            table = table.adding({f"{ANSWER}{schema}": [_answer(schema, row) for row in rows]})
            questions[schema] = Question(f"{ANSWER}{schema}")
    if _is_version_1(table):
        return _version_1(table, questions)
    if asked.texts is None and not table.has("text"):
        table = table.noting(
            f"Potato does not export the texts. Give the project's input file as {option(texts=FILE)}."
        )
    # Potato marks the models and tools among its raters. Under --judge their answers are verdicts.
    origins = table.get("annotator_origin").str.replace(r'(?s)^\{.*"kind": *"(\w+)".*', "$1")
    void = None if asked.judges else "given by " + reasons(origins, ["human"])
    return Export(table, columns, (), questions, void=void)


def _version_1(table: Table, questions: dict[str, Question]) -> Export:
    item, rater = table.find("instance_id", "id"), table.find("user_id", "user")
    if not rater and item and table[item].is_unique().all():
        # Each rater has a folder. In early versions, the file that pools them names nobody.
        rater = "folder name"
        table = table.adding({rater: [PurePath(table.name).parent.name] * len(table)})
    spent = [_TIME_SPENT.search(cell or "") for cell in table.get("behavioral_data")]
    seconds = [
        parts
        and str(
            sum(int(count) * unit for count, unit in zip(parts.groups(), (86_400, 3600, 60, 1), strict=True))
        )
        for parts in spent
    ]
    columns = Columns(text=("displayed_text",), item=(item,) if item else (), rater=rater, layout="long")
    return Export(
        table.adding({SECONDS: seconds}), columns, (), questions, seconds=SECONDS if any(spent) else None
    )


def _labels_by_schema(table: Table) -> dict[str, list[Labels]]:
    nested = table.find("labels", "label_annotations")
    rows = decoded(table, nested) if nested else _from_columns(table)
    by_schema: defaultdict[str, list[Labels]] = defaultdict(lambda: [{} for _ in rows])
    for position, row in enumerate(rows):
        for schema, labels in mapping(row).items():
            pairs = labels.items() if isinstance(labels, dict) else [(schema, one_answer(labels))]
            by_schema[schema][position] = {
                name: cell
                for name, value in pairs
                if (cell := as_cell(value)) and not _REMARKS.fullmatch(name) and value is not False
            }
    return {schema: rows for schema, rows in by_schema.items() if any(rows) or len(by_schema) == 1}


def _from_columns(table: Table) -> list[dict[str, Any]]:
    rows: list[dict[str, Any]] = [defaultdict(dict) for _ in range(len(table))]
    mark = ":::" if _is_version_1(table) else "."
    schemas = {name.partition(mark)[0]: None for name in table.columns if mark in name}
    for name in table.columns:
        schema, _, label = name.partition(mark)
        for row, cell in zip(rows, table[name], strict=True) if label and schema != "span_annotation" else ():
            row[schema][label] = cell
    # Where old data holds several points for one answer, a bare column has the value of the one that counts.
    for schema in filter(table.has, schemas):
        for row, cell in zip(rows, table[schema], strict=True):
            if cell:
                row[schema] = {k: value for k, value in row[schema].items() if value == cell} or {cell: cell}
    return rows


def _names(rows: list[Labels]) -> list[str]:
    return list({name: None for row in rows for name in row})


def _is_remark(rows: list[Labels]) -> bool:
    """Version 1 keeps a typed number under the same label as a typed remark."""
    typed = [row[_TEXT_BOX] for row in rows if _TEXT_BOX in row]
    return 2 * sum(as_number(cell) is None for cell in typed) > len(typed)


def _is_grid(schema: str, rows: list[Labels]) -> bool:
    pairs = {pair for row in rows for pair in row.items()}
    if any(name in (*_HOLD_THE_ANSWER, _TEXT_BOX) for name, _ in pairs) or _names(rows) == [schema]:
        return False
    if schema == "slider":  # version 1 has the question's name as the label
        return True
    answered = [row for row in rows if row]
    values = {(name, level_key(value)) for name, value in pairs if not _marks(schema, name, value)}
    if {value for _, value in values} == {"false"}:
        return sum(len(_chosen(row)) == 1 for row in answered) < 0.8 * len(answered)
    # What is left of a choice is its key on the keyboard: one for each label, and never all of them at once.
    names = {name for name, _ in values}
    return (
        len(values) > len(names)
        or any(len({row[name] for name in names & set(row)}) < len(names & set(row)) for row in answered)
        or (len(names) > 1 and all(names <= set(row) for row in answered))
    )


def _marks(schema: str, name: str, value: str) -> bool:
    """Whether the value only says that this label was chosen. Older versions store point 10 as 0."""
    point = _POINT.fullmatch(name)
    marks = (
        name,
        f"{schema}:::{name}",
        "true",
        "on",
        int(point[1][-1]) if point else name,
        point[1] if point else name,
    )
    return name == "bad_text" or level_key(value) in map(level_key, marks)


def _chosen(labels: Labels) -> list[str]:
    return [name for name, value in labels.items() if value.lower() != "false" or name.lower() == "false"]


def _answer(schema: str, labels: Labels) -> str | None:
    if "bad_text" in labels:
        return f"{VOID}bad text"
    if held := [value for name, value in labels.items() if name in (*_HOLD_THE_ANSWER, _TEXT_BOX, schema)]:
        return held[0]
    return one_answer([point[1] if (point := _POINT.fullmatch(name)) else name for name in _chosen(labels)])


FORMAT = Format("potato", "'instance_id', 'user_id' and 'labels' or 'SCHEMA.LABEL'", _recognises, _open)
