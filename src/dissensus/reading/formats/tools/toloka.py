"""Toloka's assignments: a row for each task and worker."""

import numpy as np
import polars as pl

from dissensus.core.distinct import distinct
from dissensus.core.schema import Columns
from dissensus.reading.cells.times import iso_seconds
from dissensus.reading.containers.table import Table, filled, matching
from dissensus.reading.formats.export import SECONDS, Asked, Export, Format, Question, per_rating, reasons

_WORKER = "ASSIGNMENT:worker_id"
_PAGE = "ASSIGNMENT:assignment_id"
_TIMES = ("ASSIGNMENT:started", "ASSIGNMENT:submitted")


def _open(table: Table, asked: Asked) -> Export:
    if table.has(*_TIMES, _PAGE):
        started, submitted = (iso_seconds(table[name]) for name in _TIMES)
        pages, _ = distinct(table[_PAGE])
        table = table.adding({SECONDS: per_rating(submitted - started, np.bincount(pages)[pages])})
    golden = matching("GOLDEN:*", table.columns)
    controls = [
        pl.select(
            rater=table.get(_WORKER),
            criterion=pl.lit(name.partition(":")[2]),
            rating=table.get(f"OUTPUT:{name.partition(':')[2]}"),
            gold=table[name],
        ).filter(filled(table[name]))
        for name in golden
    ]
    for name in golden:
        table = table.without(filled(table[name]), "control task")
    fields = tuple(matching("INPUT:*", table.columns))
    # An assignment is a page of tasks, so its id is no item's.
    item = ("ASSIGNMENT:task_id",) if table.has("ASSIGNMENT:task_id") else fields
    return Export(
        table.adding({"created_at": table.get("ASSIGNMENT:started")}),
        Columns(item=item, rater=_WORKER, layout="long"),
        fields,
        {name.partition(":")[2]: Question(name) for name in matching("OUTPUT:*", table.columns)},
        void=reasons(table.get("ASSIGNMENT:status"), ("approved", "accepted", "submitted")),
        seconds=table.find(SECONDS),
        controls=pl.concat(controls) if controls else None,
    )


def _recognises(table: Table) -> bool:
    return all(matching(prefix, table.columns) for prefix in ("INPUT:*", "OUTPUT:*"))


FORMAT = Format("toloka", "'INPUT:*' and 'OUTPUT:*'", _recognises, _open)
