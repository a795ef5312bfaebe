"""Label Studio: JSON (a record a task), and JSON-MIN and CSV (a row an annotation)."""

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import polars as pl

from dissensus.core.scale import as_number
from dissensus.core.schema import Columns
from dissensus.reading import hints
from dissensus.reading.cells.nested import decoded
from dissensus.reading.containers.table import Table, filled, matching, name_key
from dissensus.reading.formats.export import (
    ANSWER,
    Asked,
    Export,
    Format,
    Question,
    expanded,
    mapping,
    objects,
    questions_of,
    with_records,
)
from dissensus.reading.layouts.votes import one_answer

_BOOKKEEPING = (
    "id",
    "annotator",
    "annotation_id",
    "created_at",
    "updated_at",
    "lead_time",
    "agreement",
    "history",
)
# Tasks that `plan` or `sample` wrote have an item, a text, and one of these.
_PLANNED = ("additional", "round")
_DATA = "_data_"
_SIDES = (("a", "b"), ("1", "2"), ("left", "right"), ("first", "second"), ("x", "y"))
_VALUE_KEYS = ("rating", "choices", "number", "selected", "taxonomy")


def _is_nested(table: Table) -> bool:
    return table.has("id", "data") and (table.has("annotations") or table.has("completions"))


def _fits(table: Table) -> bool:
    return _is_nested(table) or table.has("id", "annotator")


def _recognises(table: Table) -> bool:
    return _is_nested(table) or table.has("id", "annotator", "annotation_id", "lead_time")


def is_planned(table: Table) -> bool:
    """Whether this is an export of the tasks that `plan` or `sample` wrote."""
    if not _is_nested(table):
        return _recognises(table) and table.has("item", "text") and any(map(table.has, _PLANNED))
    keys = (mapping(cell).keys() for cell in decoded(table, "data"))
    return bool(len(table)) and all({"item", "text"} <= each and each & set(_PLANNED) for each in keys)


def _open(table: Table, asked: Asked) -> Export:
    export = _open_tasks(table) if _is_nested(table) else _open_flat(table, asked)
    names = [
        name for each in asked.questions for name in matching(each, export.questions)
    ] or export.questions
    answers = {each for name in names for each in export.table[export.questions[name].column].unique()}
    return _with_pair(export) if {"left", "right"} >= answers - {None} > set() else export


def _with_pair(export: Export) -> Export:
    """The Pairwise control compares two fields that are named alike. Two more may name their systems."""
    table, keys = export.table, {name_key(name): name for name in export.fields}
    pairs = [
        (name, keys[twin])
        for key, name in keys.items()
        for first, second in _SIDES
        for twin in {key.removesuffix(first) + second, second + key.removeprefix(first)}
        if twin in keys and (key.endswith(first) or key.startswith(first))
    ]
    if not pairs:
        return export
    pairs.sort(key=lambda pair: table[pair[0]].str.len_chars().sum())
    named = [pair for pair in pairs if re.search("(?i)model|system", pair[0])]
    pair, shown = (named or pairs)[0], pairs[-1]
    others = [name for name in hints.texts(table, export.fields) if not any(name in each for each in pairs)]
    text = () if table.has("text") else tuple(others) if len(others) == 1 else shown
    return replace(export, columns=replace(export.columns, text=text), pair=pair)


def _open_tasks(table: Table) -> Export:
    column = table.find("annotations", "completions") or ""
    cells = decoded(table, column)
    annotations = [[_annotation(each) for each in objects(cell)] for cell in cells]
    data = [
        {_field_name(key): value for key, value in mapping(cell).items()} for cell in decoded(table, "data")
    ]
    fields = tuple({key: None for record in data for key in record if key != "item"})
    table = expanded(with_records(table, data), annotations, drop=(column, "data", "drafts", "predictions"))
    results = [each for cell in cells for one in objects(cell) for each in objects(one.get("result"))]
    typed = {str(each.get("from_name")) for each in results if _typed_number(each.get("value"))}
    questions = questions_of(table, minor=typed if len(typed) < len(questions_of(table)) else ())
    export = Export(
        table, _columns(table), fields, questions, table.get("void"), seconds=table.find("lead_time")
    )
    return replace(export, controls=_controls(table, questions))


def _controls(table: Table, questions: Mapping[str, Question]) -> pl.DataFrame | None:
    """The others' answers to the tasks on which one annotation is marked as the ground truth."""
    is_truth = table.get("ground truth").eq_missing("true")
    if not is_truth.any() or not questions:
        return None
    rows = pl.select(task=table["id"], rater=table["annotator"], is_truth=is_truth, void=table.get("void"))
    found = [
        rows.with_columns(criterion=pl.lit(name), rating=table[question.column])
        .with_columns(gold=pl.col("rating").filter("is_truth").first().over("task"))
        .filter(~pl.col("is_truth"), pl.col("void").is_null(), pl.col("gold").is_not_null())
        for name, question in questions.items()
    ]
    return pl.concat(found).select("rater", "criterion", "rating", "gold")


def _columns(table: Table) -> Columns:
    """Tasks that `plan` wrote carry their item's id, which outlasts the project's own numbering."""
    item = "item" if filled(table.get("item")).all() else "id"
    return Columns(item=(item,), rater="annotator", layout="long")


def _field_name(key: str) -> str:
    return _DATA + key if key in (*_BOOKKEEPING, "data", "void") else key


def _annotation(annotation: dict[str, Any]) -> dict[str, Any]:
    author = annotation.get("completed_by")
    record = {
        "annotator": author.get("email") or author.get("id") if isinstance(author, dict) else author,
        "annotation_id": annotation.get("id"),
        "updated_at": annotation.get("updated_at") or annotation.get("created_at"),
        "lead_time": annotation.get("lead_time"),
        "ground truth": annotation.get("ground_truth") or None,
    }
    reviews = objects(annotation.get("reviews"))
    if annotation.get("was_cancelled") or annotation.get("skipped"):
        record["void"] = "cancelled"
    elif reviews and max(reviews, key=lambda review: str(review.get("created_at"))).get("accepted") is False:
        record["void"] = "rejected"
    values: dict[str, list[Any]] = {}
    for result in objects(annotation.get("result")):
        if any(key in mapping(result.get("value")) for key in _VALUE_KEYS) or _typed_number(
            result.get("value")
        ):
            column = f"{ANSWER}{result.get('from_name')}"
            values.setdefault(column, []).append(result["value"])
    return record | {column: _label(own) for column, own in values.items()}


def _open_flat(table: Table, asked: Asked) -> Export:
    """Nothing marks a column as data or as a control, but only data is the same on all of a task's rows."""
    ours = ("item", "rated_by", "chance", *_PLANNED) if is_planned(table) else ("item",)
    own = [
        name for name in table.columns if not any(matching(each, [name]) for each in (*_BOOKKEEPING, *ours))
    ]
    # The CSV puts a prefix before a data field that has a control's name.
    renamed = {name.removeprefix(_DATA): name for name in own if name.startswith(_DATA)}
    colliding = [name for name in renamed if name in own]
    table = table.adding({f"{ANSWER}{name}": list(map(_label, decoded(table, name))) for name in colliding})
    table = table.adding({name: table[renamed[name]] for name in colliding})
    own = [name for name in own if name not in (renamed[each] for each in colliding)]
    known = {*colliding, *renamed.values()}
    tasks = table["id"].n_unique()
    steady = [name for name in own if table["id"].to_frame().with_columns(table[name]).n_unique() == tasks]
    named = [name for each in asked.questions for name in matching(each, own) if name not in known]
    fields = tuple(name for name in steady if name not in named)
    texts = [name for each in asked.flags.text or ("text", "context") for name in matching(each, own)]
    # JSON-MIN has the task's data before its id.
    order = table.columns.index
    is_in_order = table.unit == "record" and order(table.require("id")) < order(table.require("annotator"))
    data = {name for name in own if is_in_order and order(name) < order(table.require("id"))}
    if not is_in_order and (len(table) > tasks > 1 or tasks > 11):
        data = {name for name in hints.texts(table, steady) if table[name].n_unique() >= 0.9 * tasks}
    controls = [
        name
        for name in own
        if name not in texts
        and name not in known
        and (name in named or name not in data or name not in steady)
    ]
    table = table.adding({f"{ANSWER}{name}": list(map(_label, decoded(table, name))) for name in controls})
    fields = tuple(dict.fromkeys((*texts, *fields)))
    return Export(table, _columns(table), fields, questions_of(table), seconds=table.find("lead_time"))


def _label(value: Any) -> str | None:
    return one_answer(_chosen(value))


def _chosen(value: Any) -> list[Any]:
    if isinstance(value, list):
        return [label for each in value for label in _chosen(each)]
    if not isinstance(value, dict):
        return [] if value is None else [value]
    if isinstance(paths := value.get("taxonomy"), list):
        return [" > ".join(map(str, path)) if isinstance(path, list) else path for path in paths]
    return _chosen(next((value[key] for key in _VALUE_KEYS if key in value), _typed_number(value)))


def _typed_number(value: Any) -> str | None:
    """A TextArea's one line, if it is a number."""
    lines = mapping(value).get("text")
    return (
        line if isinstance(lines, list) and as_number(line := one_answer(lines) or "") is not None else None
    )


FORMAT = Format(
    "label-studio",
    "'data' and 'annotations', or 'annotator', 'annotation_id' and 'lead_time'",
    _recognises,
    _open,
    fits=_fits,
)
