"""Files and frames to tables of strings. Nothing here knows what a rating is."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path

from dissensus.core.errors import DissensusError
from dissensus.core.options import Source
from dissensus.reading.containers import delimited, frames, json_records, workbook
from dissensus.reading.containers.files import File, files_at
from dissensus.reading.containers.table import Table, stack
from dissensus.reading.containers.vectors import Features, no_features, with_vectors

_DELIMITED = (".csv", ".tsv", ".tab", ".txt")
_JSON = (".json", ".jsonl", ".ndjson")
_PARQUET = (".parquet", ".pq")
SUFFIXES = (*_DELIMITED, *_JSON, *_PARQUET, ".xlsx")


def open_tables(
    source: Source, names: Sequence[str], encoding: str | None = None, features: Features = no_features
) -> list[Table]:
    """A table for each file or frame. `names` are columns to expect, by which a header is found."""
    return [stack(list(batches)) for batches in open_batches(source, names, None, encoding, features)]


def open_batches(
    source: Source,
    names: Sequence[str],
    rows: int | None,
    encoding: str | None = None,
    features: Features = no_features,
) -> list[Iterator[Table]]:
    """For each file or frame, its rows in batches: of about `rows`, where the container allows."""
    parts = list(source) if isinstance(source, Sequence) and not isinstance(source, str) else [source]
    if not parts:
        raise DissensusError("There is nothing to read. Give at least one file.")
    seen: set[Path] = set()
    opened: list[Iterator[Table]] = []
    for number, part in enumerate(parts, 1):
        if not isinstance(part, str | PathLike):
            name = "the frame" if len(parts) == 1 else f"frame {number}"
            opened.append(iter([frames.from_frame(part, name, features)]))
            continue
        files = files_at(Path(part), SUFFIXES)
        paths = {file.path.resolve() for file in files}
        if seen & paths:
            raise DissensusError(f"{part} is given twice. Give each file once.")
        seen |= paths
        opened += [_batches(replace(file, stated_encoding=encoding), names, rows, features) for file in files]
    return opened


def _batches(file: File, names: Sequence[str], rows: int | None, features: Features) -> Iterator[Table]:
    with file.reporting_damage():
        if rows is None or file.suffix in (*_PARQUET, ".xlsx"):
            file.check_unpacked_size()
        if file.suffix in _DELIMITED:
            batches = delimited.read(file, names, rows, features)
        elif file.suffix in _JSON:
            batches = json_records.read(file)
        elif file.suffix in _PARQUET:
            batches = frames.read_parquet(file, rows, features)
        else:
            batches = iter([workbook.read(file, names)])
        yield from (with_vectors(batch, features) for batch in batches)
