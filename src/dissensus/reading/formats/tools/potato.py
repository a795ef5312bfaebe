"""Potato's exports: a row for each item and rater, without the text."""

from collections import defaultdict
from typing import Any

from dissensus.core.schema import Columns
from dissensus.reading.cells.nested import as_cell, decoded
from dissensus.reading.containers.table import Table
from dissensus.reading.formats.export import VOID, Export, Format, mapping, one_answer
from dissensus.reading.formats.tools.answers import ANSWER, questions_of, with_records
from dissensus.reading.request import Request

_UNCHOSEN = (None, "", "false", "False")


def _recognises(table: Table) -> bool:
    has_labels = table.has("labels") or any("." in name for name in table.columns)
    return table.has("instance_id", "user_id") and has_labels and not table.has("rating")


def _open(table: Table, request: Request) -> Export:
    rows = decoded(table, "labels") if table.has("labels") else _from_sparse_columns(table)
    records = [{f"{ANSWER}{name}": _label(labels) for name, labels in mapping(row).items()} for row in rows]
    table = with_records(table, records)
    if request.texts is None and not table.has("text"):
        table = table.noting(
            "Potato does not export the texts. Give the project's input file as --texts FILE."
        )
    return Export(
        table, Columns(item=("instance_id",), rater="user_id", layout="long"), (), questions_of(table)
    )


def _from_sparse_columns(table: Table) -> list[dict[str, Any]]:
    rows: list[dict[str, Any]] = [defaultdict(dict) for _ in range(len(table))]
    schemas = {name.partition(".")[0]: None for name in table.columns if "." in name}
    for name in table.columns:
        schema, _, label = name.partition(".")
        for row, cell in zip(rows, table[name], strict=True) if label else ():
            row[schema][label] = cell
    # Where old data holds several points for one answer, a bare column has the one that counts.
    for schema in filter(table.has, schemas):
        for row, cell in zip(rows, table[schema], strict=True):
            row[schema] = {cell: cell} if cell else row[schema]
    return rows


def _label(labels: Any) -> str | None:
    """The chosen label's name, since old versions stored point 10 with the value 0."""
    if not isinstance(labels, dict):
        return one_answer(labels)
    if "slider" in labels:
        return one_answer(labels["slider"])
    chosen = [name for name, value in labels.items() if as_cell(value) not in _UNCHOSEN]
    return f"{VOID}bad text" if "bad_text" in chosen else one_answer(chosen)


FORMAT = Format("potato", "'instance_id', 'user_id' and 'labels' or 'SCHEMA.LABEL'", _recognises, _open)
