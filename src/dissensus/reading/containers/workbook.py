"""xlsx: the sheet that holds the table."""

import io
import re
import zipfile
from collections.abc import Sequence

import polars as pl

from dissensus.core.errors import DissensusError, warn
from dissensus.core.messages import listed
from dissensus.reading import limits
from dissensus.reading.containers.files import File, check_unpacked
from dissensus.reading.containers.grid import (
    SAMPLE_ROWS,
    find_header,
    is_data,
    under_header,
    without_trimmings,
)
from dissensus.reading.containers.merged import column_number, filled_cells, unmerged
from dissensus.reading.containers.table import Table

_DIMENSION = re.compile(rb'dimension ref="(?:\w+:)?([A-Z]+)([0-9]+)"')


def read(file: File, names: Sequence[str]) -> Table:
    import fastexcel

    with file.open() as stream:
        data = stream.read()
    _check_size(file, data)
    try:
        book = fastexcel.read_excel(data)
        loaded = (book.load_sheet(n, header_row=None, skip_rows=0, dtypes="string") for n in book.sheet_names)
        sheets = {sheet.name: pl.DataFrame(sheet) for sheet in loaded if sheet.visible == "visible"}
    except fastexcel.FastExcelError as error:
        cause = str(error).splitlines()[0]
        raise DissensusError(f"{file} is not a readable xlsx file ({cause}). Save it again.") from None
    found = {name: find_header(cells.head(SAMPLE_ROWS).rows(), names) for name, cells in sheets.items()}
    headers = {name: header for name, header in found.items() if header}
    if not headers:
        raise DissensusError(f"{file} is empty. Check the export.")
    fit = {name: (header.known, header.filled > 1) for name, header in headers.items()}
    chosen, *rivals = [name for name in fit if fit[name] == max(fit.values())]
    if rivals:
        warn(
            f"Only the sheet {chosen!r} of {file} was read, and not {listed(rivals)}. "
            "To read another, save it as a file of its own."
        )
    source = f"{file}, sheet {chosen!r}" if len(sheets) > 1 else str(file)
    header = headers[chosen]
    start = header.position + (not is_data(header, source))
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        body = unmerged(sheets[chosen].slice(start), start + 1, archive, chosen)
    return without_trimmings(under_header(source, header, body, start + 1))


def _check_size(file: File, data: bytes) -> None:
    """A sheet is loaded as a full rectangle, so one stray cell in a far corner would take all the memory."""
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        check_unpacked(file.path, sum(member.file_size for member in archive.infolist()))
        for name in archive.namelist():
            if "worksheets/" not in name or not name.endswith(".xml"):
                continue
            with archive.open(name) as sheet:
                head = sheet.read(4096)
                stated = _DIMENSION.search(head)
                if stated and 1 < _area(stated[1].decode(), int(stated[2])) <= limits.CELLS:
                    continue
                # The stated size also counts cells that have only a style.
                corners = filled_cells(head + sheet.read())
            column = max(corners.str.strip_chars_end("0123456789").unique(), key=column_number, default="A")
            row = max(corners.str.extract("([0-9]+)").cast(pl.Int64, strict=False).drop_nulls(), default=1)
            if _area(column, row) > limits.CELLS:
                raise DissensusError(
                    f"A sheet of {file} reaches column {column} and row {row:,}; the limit is "
                    f"{limits.CELLS:,} cells. Delete the stray cells beyond the table."
                )


def _area(column: str, row: int) -> int:
    return column_number(column) * row
