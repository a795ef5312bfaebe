"""Toloka's assignments: a row for each task and worker."""

from dissensus.core.schema import Columns
from dissensus.reading.containers.table import Table, filled, matching
from dissensus.reading.formats.export import Export, Format, Question, reasons
from dissensus.reading.request import Request

_WORKER = "ASSIGNMENT:worker_id"


def _open(table: Table, request: Request) -> Export:
    for name in matching("GOLDEN:*", table.columns):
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
    )


def _recognises(table: Table) -> bool:
    return all(matching(prefix, table.columns) for prefix in ("INPUT:*", "OUTPUT:*"))


FORMAT = Format("toloka", "'INPUT:*' and 'OUTPUT:*'", _recognises, _open)
