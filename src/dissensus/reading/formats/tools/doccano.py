"""doccano's export: a file for each member of the project, who is known only by the file's name."""

from pathlib import PurePath

from dissensus.core.schema import Columns
from dissensus.reading.cells.nested import decoded
from dissensus.reading.containers.table import Table
from dissensus.reading.formats.export import Export, Format, Question, one_answer
from dissensus.reading.request import Request

_COLLABORATIVE = "all"


def _recognises(table: Table) -> bool:
    """Its four names are common ones, so a table that names raters or repeats an id is somebody's own."""
    has_rater = any(map(table.has, ("rater", "annotator", "worker", "user", "rating")))
    has_names = table.has("id", "text", "label") and "Comments" in table.columns
    return has_names and not has_rater and table["id"].is_unique().all()


def _open(table: Table, request: Request) -> Export:
    member = PurePath(table.name.removesuffix(".gz")).stem
    labels = [cell.split("#") if isinstance(cell, str) else cell for cell in decoded(table, "label")]
    rater = None if member == _COLLABORATIVE else "file name"
    table = table.adding(
        {table.require("label"): list(map(one_answer, labels)), "file name": [member] * len(table)}
    )
    columns = Columns(text=("text",), item=("id",), rater=rater, layout="long")
    return Export(table, columns, (), {"label": Question(table.require("label"))})


FORMAT = Format("doccano", "'id', 'text', 'label' and 'Comments'", _recognises, _open)
