"""JSON and JSON Lines, told apart by their content: either is often saved under the other's extension."""

import json
from collections.abc import Iterator
from typing import Any

import numpy as np
import polars as pl

from dissensus.core.errors import DissensusError
from dissensus.reading import limits
from dissensus.reading.cells.nested import as_frame, parse_json
from dissensus.reading.containers.files import File
from dissensus.reading.containers.table import Table

# Polars recurses without a limit, turns half an emoji into NUL, and keeps no count of empty lines.
_NOT_FOR_POLARS = (
    rf"(?:[\[{{][^\n\[{{]*){{{limits.NESTING}}}"
    r"|\\u[dD][89abAB][0-9a-fA-F]{2}(?:[^\\]|\\[^u]|\\u[^dD])"
)


def read(file: File) -> Iterator[Table]:
    if _is_lines(file):
        yield from _read_lines(file)
        return
    with file.open_text() as text:
        document = _parse(text.read(), file, 1)
    records = _records_in(document, file)
    yield Table(str(file), as_frame(records, str(file)), np.arange(1, len(records) + 1), "record")


def _is_lines(file: File) -> bool:
    """Whether the first line is a whole value, and another follows."""
    with file.open_text() as text:
        lines = filter(str.strip, iter(lambda: text.readline(limits.LINE_CHARACTERS), ""))
        first, second = next(lines, None), next(lines, None)
    if first is None:
        raise DissensusError(f"{file} is empty. Check the export.")
    if second is None or len(first) == limits.LINE_CHARACTERS:
        return False
    try:
        json.loads(first, strict=False)
    except (ValueError, RecursionError):
        return False
    return True


def _read_lines(file: File) -> Iterator[Table]:
    start = 1
    for block in file.blocks():
        count = block.count("\n") + (not block.endswith("\n"))
        frame = _flat_records(block)
        if frame is not None and frame.height == count:
            yield Table(str(file), frame, np.arange(start, start + count), "line")
        elif lines := {start + n: line for n, line in enumerate(block.split("\n")) if line.strip()}:
            records = [_as_record(_parse(line, file, number)) for number, line in lines.items()]
            yield Table(str(file), as_frame(records, str(file)), np.array(list(lines)), "line")
        start += count


def _flat_records(block: str) -> pl.DataFrame | None:
    """Polars' quicker reading, for lines that hold only plain values and lists of numbers."""
    if pl.Series([block]).str.contains(_NOT_FOR_POLARS).item():
        return None
    data = block.encode()
    try:
        schema = pl.scan_ndjson(data, infer_schema_length=None).collect_schema()
        is_flat = all(
            not kind.is_nested() or (isinstance(kind, pl.List) and kind.inner.is_numeric())
            for kind in schema.values()
        )
        if is_flat and 0 < len(schema) <= 200:
            return pl.read_ndjson(data, schema=dict.fromkeys(schema, pl.String))
    except pl.exceptions.PolarsError:
        pass
    return None


def _parse(text: str, file: File, line: int) -> Any:
    try:
        return parse_json(text, lambda: f"{file}, line {line}")
    except DissensusError:
        raise
    except ValueError as error:
        at = f"line {line + error.lineno - 1}" if isinstance(error, json.JSONDecodeError) else f"line {line}"
        cause = (
            f"{error.msg} at character {error.colno}" if isinstance(error, json.JSONDecodeError) else error
        )
        raise DissensusError(f"{file}, {at} is not valid JSON: {cause}. Mend or remove it.") from None


def _as_record(value: Any) -> dict[str, Any]:
    if isinstance(value, dict):
        return value
    return {"ratings" if isinstance(value, list) else "text": value}


def _records_in(document: Any, file: File) -> list[dict[str, Any]]:
    """The records of a list, of a mapping from ids, of a wrapper, or of a table as pandas saves one."""
    if not isinstance(document, list | dict) or not document:
        raise DissensusError(f"{file} holds no records. It should be a list of objects.")
    if isinstance(document, list):
        return [_as_record(value) for value in document]
    values = list(document.values())
    if all(isinstance(value, dict) for value in values):
        if not all(key.isdigit() for value in values for key in value):
            return [{"item": key} | value for key, value in document.items()]
        rows = {row: None for value in values for row in value}
        return [{name: column.get(row) for name, column in document.items()} for row in rows]
    if all(isinstance(document.get(key), list) for key in ("columns", "data")):
        names = list(map(str, document["columns"]))
        return [dict(zip(names, row, strict=False)) for row in document["data"] if isinstance(row, list)]
    wrapped = [value for value in values if isinstance(value, list) and value and isinstance(value[0], dict)]
    if len(wrapped) == 1 and not {"text", "comment", "ratings", "annotations"} & set(document):
        return [_as_record(value) for value in wrapped[0]]
    if all(isinstance(value, list) and len(value) == len(values[0]) for value in values) and not wrapped:
        return [dict(zip(document, row, strict=True)) for row in zip(*values, strict=True)]
    return [document]
