"""Label Studio: JSON (a record a task), and JSON-MIN and CSV (a row an annotation)."""

from typing import Any

from dissensus.core.schema import Columns
from dissensus.reading.cells.nested import decoded
from dissensus.reading.containers.table import Table, filled, matching
from dissensus.reading.formats.export import AMBIGUOUS, Export, Format, mapping, objects, one_answer
from dissensus.reading.formats.tools.answers import ANSWER, expanded, questions_of, with_records
from dissensus.reading.request import Request

_BOOKKEEPING = ("id", "annotator", "annotation_id", "created_at", "updated_at", "lead_time", "agreement")
_PLANNED = ("item", "text", "additional")
_VALUE_KEYS = ("rating", "choices", "number")


def _is_nested(table: Table) -> bool:
    return table.has("id", "data") and (table.has("annotations") or table.has("completions"))


def _recognises(table: Table) -> bool:
    return _is_nested(table) or table.has("id", "annotator", "annotation_id", "lead_time")


def is_planned(table: Table) -> bool:
    """Whether this is an export of the tasks that `plan` wrote."""
    if not _is_nested(table):
        return _recognises(table) and table.has(*_PLANNED)
    return bool(len(table)) and all(set(_PLANNED) <= set(mapping(cell)) for cell in decoded(table, "data"))


def _open(table: Table, request: Request) -> Export:
    return _open_tasks(table) if _is_nested(table) else _open_flat(table, request)


def _open_tasks(table: Table) -> Export:
    column = table.find("annotations", "completions") or ""
    annotations = [[_annotation(each) for each in objects(cell)] for cell in decoded(table, column)]
    data = [
        {_field_name(key): value for key, value in mapping(cell).items()} for cell in decoded(table, "data")
    ]
    fields = tuple({key: None for record in data for key in record if key != "item"})
    table = expanded(with_records(table, data), annotations, drop=(column, "data", "drafts", "predictions"))
    return Export(table, _columns(table), fields, questions_of(table), void=table.get("void"))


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
    }
    reviews = objects(annotation.get("reviews"))
    if annotation.get("was_cancelled") or annotation.get("skipped"):
        record["void"] = "cancelled"
    elif reviews and max(reviews, key=lambda review: str(review.get("created_at"))).get("accepted") is False:
        record["void"] = "rejected"
    for result in objects(annotation.get("result")):
        if any(key in mapping(result.get("value")) for key in _VALUE_KEYS):
            column = f"{ANSWER}{result.get('from_name')}"
            record[column] = AMBIGUOUS if column in record else _label(result["value"])
    return record


def _open_flat(table: Table, request: Request) -> Export:
    """Nothing marks a column as data or as a control, but only data is the same on all of a task's rows."""
    ours = ("item", "additional", "rated_by") if is_planned(table) else ("item",)
    own = [
        name for name in table.columns if not any(matching(each, [name]) for each in (*_BOOKKEEPING, *ours))
    ]
    tasks = table["id"].n_unique()
    steady = [name for name in own if table["id"].to_frame().with_columns(table[name]).n_unique() == tasks]
    asked = [name for each in request.flags.rating for name in matching(each, own)]
    fields = tuple(name for name in steady if name not in asked)
    texts = [name for each in request.flags.text or ("text", "context") for name in matching(each, own)]
    answers = {
        f"{ANSWER}{name}": list(map(_label, decoded(table, name))) for name in own if name not in texts
    }
    table = table.adding(answers)
    return Export(table, _columns(table), tuple(dict.fromkeys((*texts, *fields))), questions_of(table))


def _label(value: Any) -> str | None:
    if isinstance(value, list) and len(value) == 1:
        return _label(value[0])
    if isinstance(value, dict):
        return one_answer(next((value[key] for key in _VALUE_KEYS if key in value), None))
    return one_answer(value)


FORMAT = Format(
    "label-studio",
    "'data' and 'annotations', or 'annotator', 'annotation_id' and 'lead_time'",
    _recognises,
    _open,
)
