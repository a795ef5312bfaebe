"""Merged cells of a sheet. The file holds a range's value only in its first cell, and it stands for all."""

import re
import zipfile
from xml.etree import ElementTree

import numpy as np
import polars as pl

_CELL_WITH_CONTENT = r'<(?:\w+:)?c [^>]*?r="[A-Z]+[0-9]+"(?:[^>]*[^/>])?>'
_RANGE = re.compile(rb'mergeCell ref="([A-Z]+)([0-9]+):([A-Z]+)([0-9]+)"')


def column_number(letters: str) -> int:
    return sum((ord(letter) - 64) * 26**place for place, letter in enumerate(reversed(letters)))


def filled_cells(xml: bytes) -> pl.Series:
    """Their references, such as `B7`."""
    tags = pl.Series([xml.decode(errors="replace")]).str.extract_all(_CELL_WITH_CONTENT).explode()
    return tags.str.extract(r'r="(\w+)"').drop_nulls()


def unmerged(body: pl.DataFrame, first_row: int, archive: zipfile.ZipFile, sheet: str) -> pl.DataFrame:
    """`body` starts at the sheet's row `first_row`, and at its first column with content."""
    if not any(cells.has_nulls() for cells in body):
        return body
    xml = _sheet_xml(archive, sheet)
    ranges = [
        each for each in _RANGE.findall(xml, max(xml.rfind(b"sheetData>"), 0)) if int(each[1]) >= first_row
    ]
    if not ranges:
        return body
    first_column = min(map(column_number, filled_cells(xml).str.strip_chars_end("0123456789").unique()))
    cells = body.to_numpy()
    contents = np.not_equal(cells, np.array(None)).sum(axis=1)
    room = cells.size
    for left, top, right, bottom in ranges:
        row, column = int(top) - first_row, column_number(left.decode()) - first_column
        if row >= body.height or not 0 <= column < body.width:
            continue
        block = cells[
            row : int(bottom) - first_row + 1, column : column_number(right.decode()) - first_column + 1
        ]
        is_heading = block.shape[1] > 1 and contents[row] == 1
        # Sound ranges never overlap, so together they are no larger than the sheet.
        if not is_heading and (room := room - block.size) >= 0:
            block[:] = block[0, 0]
    return pl.DataFrame(
        [pl.Series(name, cells[:, n].tolist(), pl.String) for n, name in enumerate(body.columns)]
    )


def _sheet_xml(archive: zipfile.ZipFile, name: str) -> bytes:
    sheets = ElementTree.fromstring(archive.read("xl/workbook.xml")).findall(".//{*}sheet")
    (own,) = (each for each in sheets if each.get("name") == name)
    relation = next(value for key, value in own.attrib.items() if key.endswith("}id"))
    relations = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    target = next(each.attrib["Target"] for each in relations if each.get("Id") == relation)
    return archive.read(target[1:] if target.startswith("/") else f"xl/{target}")
