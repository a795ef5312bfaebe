"""Label Studio: JSON (a record a task), and JSON-MIN and CSV (a row an annotation)."""

from typing import Any

from dissensus.core.scale import as_number
from dissensus.core.schema import Columns
from dissensus.reading import hints
from dissensus.reading.cells.nested import decoded
from dissensus.reading.containers.table import Table, filled, matching
from dissensus.reading.formats.export import (
    ANSWER,
    Asked,
    Export,
    Format,
    expanded,
    mapping,
    objects,
    questions_of,
    with_records,
)
from dissensus.reading.layouts.votes import AMBIGUOUS, one_answer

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
_PLANNED = ("item", "text", "additional")
_VALUE_KEYS = ("rating", "choices", "number", "selected", "taxonomy")


def _is_nested(table: Table) -> bool:
    return table.has("id", "data") and (table.has("annotations") or table.has("completions"))


def _fits(table: Table) -> bool:
    return _is_nested(table) or table.has("id", "annotator")


def _recognises(table: Table) -> bool:
    return _is_nested(table) or table.has("id", "annotator", "annotation_id", "lead_time")


def is_planned(table: Table) -> bool:
    """Whether this is an export of the tasks that `plan` wrote."""
    if not _is_nested(table):
        return _recognises(table) and table.has(*_PLANNED)
    return bool(len(table)) and all(set(_PLANNED) <= set(mapping(cell)) for cell in decoded(table, "data"))


def _open(table: Table, asked: Asked) -> Export:
    return _open_tasks(table) if _is_nested(table) else _open_flat(table, asked)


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
    return Export(
        table, _columns(table), fields, questions, table.get("void"), seconds=table.find("lead_time")
    )


def _columns(table: Table) -> Columns:
    """Tasks that `plan` wrote carry their item's id, which outlasts the project's own numbering."""
    item = "item" if filled(table.get("item")).all() else "id"
    return Columns(item=(item,), rater="annotator", layout="long")


def _field_name(key: str) -> str:
    return f"_data_{key}" if key in (*_BOOKKEEPING, "data", "void") else key


def _annotation(annotation: dict[str, Any]) -> dict[str, Any]:
    author = annotation.get("completed_by")
    record = {
        "annotator": author.get("email") or author.get("id") if isinstance(author, dict) else author,
        "annotation_id": annotation.get("id"),
        "updated_at": annotation.get("updated_at") or annotation.get("created_at"),
        "lead_time": annotation.get("lead_time"),
    }
    reviews = objects(annotation.get("reviews"))
    if annotation.get("was_cancelled") or annotation.get("skipped"):
        record["void"] = "cancelled"
    elif reviews and max(reviews, key=lambda review: str(review.get("created_at"))).get("accepted") is False:
        record["void"] = "rejected"
    for result in objects(annotation.get("result")):
        if any(key in mapping(result.get("value")) for key in _VALUE_KEYS) or _typed_number(
            result.get("value")
        ):
            column = f"{ANSWER}{result.get('from_name')}"
            record[column] = AMBIGUOUS if column in record else _label(result["value"])
    return record


def _open_flat(table: Table, asked: Asked) -> Export:
    """Nothing marks a column as data or as a control, but only data is the same on all of a task's rows."""
    ours = ("item", "additional", "rated_by") if is_planned(table) else ("item",)
    own = [
        name for name in table.columns if not any(matching(each, [name]) for each in (*_BOOKKEEPING, *ours))
    ]
    tasks = table["id"].n_unique()
    steady = [name for name in own if table["id"].to_frame().with_columns(table[name]).n_unique() == tasks]
    named = [name for each in asked.questions for name in matching(each, own)]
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
        if name not in texts and (name in named or name not in data or name not in steady)
    ]
    table = table.adding({f"{ANSWER}{name}": list(map(_label, decoded(table, name))) for name in controls})
    fields = tuple(dict.fromkeys((*texts, *fields)))
    return Export(table, _columns(table), fields, questions_of(table), seconds=table.find("lead_time"))


def _label(value: Any) -> str | None:
    if isinstance(value, list) and len(value) == 1:
        return _label(value[0])
    if not isinstance(value, dict):
        return one_answer(value)
    if isinstance(paths := value.get("taxonomy"), list):
        return one_answer([" > ".join(map(str, path)) if isinstance(path, list) else path for path in paths])
    return one_answer(next((value[key] for key in _VALUE_KEYS if key in value), _typed_number(value)))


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
