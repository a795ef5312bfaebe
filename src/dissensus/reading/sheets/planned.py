"""An export of the tasks that `plan` wrote, read beside the files that the plan was made from."""

from dataclasses import replace

from dissensus.core.schema import Columns
from dissensus.reading.containers.table import Table, matching
from dissensus.reading.formats.registry import open_export
from dissensus.reading.request import Request
from dissensus.reading.sheets.entries import TextsFile
from dissensus.reading.sheets.sheet import Purpose, Sheet, read_sheet


def read_planned(table: Table, request: Request, earlier: Sheet, purpose: Purpose) -> Sheet:
    """The flags name the other files' columns: here, `--item id` would be Label Studio's own numbering."""
    own = replace(request, flags=Columns(missing=request.flags.missing), texts=None)
    export = open_export(table, own)
    asked = tuple(name for name in request.flags.rating if matching(name, export.questions))
    # Where the other files have no ids, the plan's are only row numbers, and the texts must match instead.
    entries, width = earlier.entries, 1 + export.table.has("context")
    by_text = entries.by == "text" and len(entries.taken) == len(entries.text_names) == width
    own = replace(own, flags=replace(own.flags, rating=asked, item=("text",) if by_text else ()))
    return read_sheet(export, own, TextsFile(own), purpose=purpose)
