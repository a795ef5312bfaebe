"""JSON and JSON Lines, told apart by their content: either is often saved under the other's extension."""

import json
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import polars as pl

from dissensus.core.errors import DissensusError
from dissensus.reading import limits
from dissensus.reading.containers import log_files
from dissensus.reading.containers.files import File
from dissensus.reading.containers.table import Table, as_frame

# Polars recurses without a limit, turns half an emoji into NUL, and keeps no count of empty lines.
_NOT_FOR_POLARS = (
    rf"(?:[\[{{][^\n\[{{]*){{{limits.NESTING}}}"
    r"|\\u[dD][89abAB][0-9a-fA-F]{2}(?:[^\\]|\\[^u]|\\u[^dD])"
)
# One record may hold a list of objects too, and is no wrapper of them.
_RECORDS_HAVE = {"text", "comment", "ratings", "annotations", "external_id"}
Hook = Callable[[dict[str, Any]], Any] | None


def read(file: File) -> Iterator[Table]:
    if _is_lines(file):
        yield from _read_lines(file)
        return
    document = _document(file)
    if (log := log_files.as_table(document, file)) is not None:
        yield log
        return
    is_nested = (
        isinstance(document, dict) and document and all(isinstance(x, dict) for x in document.values())
    )
    if is_nested:
        yield _from_mapping(document, str(file))
    else:
        records = _records_in(document, file)
        yield Table(str(file), as_frame(records, str(file)), np.arange(1, len(records) + 1), "record")


def _document(file: File) -> Any:
    if not file.is_packed and (size := file.path.stat().st_size) > limits.DOCUMENT_BYTES:
        raise DissensusError(
            f"{file} takes {size / 2**20:,.0f} MB, and the limit for one JSON document is "
            f"{limits.DOCUMENT_BYTES / 2**20:,.0f}. Save it as JSON Lines or, if it is Inspect's, as .eval."
        )
    with file.open_text() as stream:
        text = stream.read()
    return _parse(text, file, 1, log_files.trimmed if log_files.has_transcripts(text) else None)


def parse_json(text: str, place: Callable[[], str], hook: Hook = None) -> Any:
    """`json.loads` within the nesting limit."""
    try:
        value = json.loads(text, strict=False, object_hook=hook)
        if text.count("[") + text.count("{") <= limits.NESTING or _depth(value) <= limits.NESTING:
            return value
    except RecursionError:
        pass
    raise DissensusError(f"{place()} is nested more than {limits.NESTING} levels deep. Flatten it.")


def _from_mapping(document: dict[str, dict[str, Any]], name: str) -> Table:
    """Records by their ids or, as pandas saves a table, columns that map each row's number to its cell."""
    keys = list({key: None for value in document.values() for key in value})
    is_deeper = all(isinstance(cell, dict) for value in document.values() for cell in value.values())
    if is_deeper or not all(key.isdecimal() for key in keys):
        records = [{"item": key} | value for key, value in document.items()]
        return Table(name, as_frame(records, name), np.arange(1, len(records) + 1), "record", is_keyed=True)
    records = [{column: cells.get(key) for column, cells in document.items()} for key in keys]
    return Table(name, as_frame(records, name), np.arange(1, len(keys) + 1), "record", index=tuple(keys))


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


def _parse(text: str, file: File, line: int, hook: Hook = None) -> Any:
    try:
        return parse_json(text, lambda: f"{file}, line {line}", hook)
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
    """The records of a list, of a wrapper, or of a table as pandas saves one."""
    if not isinstance(document, list | dict) or not document:
        raise DissensusError(f"{file} holds no records. It should be a list of objects.")
    if isinstance(document, list):
        return [_as_record(value) for value in document]
    values = list(document.values())
    if all(isinstance(document.get(key), list) for key in ("columns", "data")):
        names = list(map(str, document["columns"]))
        return [dict(zip(names, row, strict=False)) for row in document["data"] if isinstance(row, list)]
    wrapped = [value for value in values if isinstance(value, list) and value and isinstance(value[0], dict)]
    if len(wrapped) == 1 and not _RECORDS_HAVE & set(document):
        return [_as_record(value) for value in wrapped[0]]
    if all(isinstance(value, list) and len(value) == len(values[0]) for value in values) and not wrapped:
        return [dict(zip(document, row, strict=True)) for row in zip(*values, strict=True)]
    return [document]


def _depth(value: Any) -> int:
    depth, level = 0, [value]
    while level := [each for each in level if isinstance(each, list | dict)]:
        depth += 1
        level = [inner for each in level for inner in (each.values() if isinstance(each, dict) else each)]
    return depth
