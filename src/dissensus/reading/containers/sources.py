"""Whatever the user gives as input, opened by its kind of container."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path

from dissensus.core.errors import DissensusError, warn
from dissensus.core.options import Source
from dissensus.core.progress import log
from dissensus.reading.containers import delimited, frames, json_records, log_files
from dissensus.reading.containers.files import File, files_at
from dissensus.reading.containers.table import Table, stack
from dissensus.reading.containers.vectors import Features, no_features, with_vectors

_DELIMITED = (".csv", ".tsv", ".tab", ".txt")
_JSON = (".json", ".jsonl", ".ndjson")
_PARQUET = (".parquet", ".pq")
SUFFIXES = (*_DELIMITED, *_JSON, *_PARQUET, ".xlsx", ".eval")


def open_tables(
    source: Source,
    names: Sequence[str],
    encoding: str | None = None,
    features: Features = no_features,
    sheets: Sequence[str] = (),
) -> list[Table]:
    """A table for each file, sheet or frame. `names` are columns to expect, by which a header is found."""
    return [stack(list(batches)) for batches in open_batches(source, names, None, encoding, features, sheets)]


def open_batches(
    source: Source,
    names: Sequence[str],
    rows: int | None,
    encoding: str | None = None,
    features: Features = no_features,
    sheets: Sequence[str] = (),
) -> list[Iterator[Table]]:
    """For each file or frame, its rows in batches: of about `rows`, where the container allows."""
    parts = list(source) if isinstance(source, Sequence) and not isinstance(source, str) else [source]
    if not parts:
        raise DissensusError("There is nothing to read. Give at least one file.")
    seen: set[Path] = set()
    files: dict[int, list[File]] = {}
    for number, part in enumerate(parts, 1):
        if isinstance(part, str | PathLike):
            files[number] = [
                replace(file, stated_encoding=encoding) for file in files_at(Path(part), SUFFIXES)
            ]
            paths = {file.path.resolve() for file in files[number]}
            if seen & paths:
                raise DissensusError(f"{part} is given twice. Give each file once.")
            seen |= paths
    empty = _empty_ones([file for each in files.values() for file in each], len(parts))
    opened: list[Iterator[Table]] = []
    for number, part in enumerate(parts, 1):
        if number in files:
            several = len(parts) > 1 or Path(str(part)) != Path(str(files[number][0]))
            for file in (each for each in files[number] if each not in empty):
                for batches in _tables(file, names, rows, features, sheets):
                    opened.append(_finished(file, batches, features, several))
        else:
            name = "the frame" if len(parts) == 1 else f"frame {number}"
            opened.append(iter([frames.from_frame(part, name, features)]))
    return opened


def _empty_ones(files: Sequence[File], sources: int) -> list[File]:
    """doccano writes an empty file for a member who did nothing. With no other file, that is an error."""
    empty = [file for file in files if file.is_empty()] if len(files) > 1 else []
    if not empty or len(empty) == len(files):
        return []
    names = f"Left out as empty: {', '.join(map(str, empty))}."
    if sources > 1:
        warn("A file was empty.", names)
    else:
        log.info(names)
    return empty


def _tables(
    file: File, names: Sequence[str], rows: int | None, features: Features, sheets: Sequence[str]
) -> list[Iterable[Table]]:
    """The batches of each table in the file."""
    with file.reporting_damage():
        if rows is None or file.suffix in (*_PARQUET, ".xlsx"):
            file.check_unpacked_size()
        if file.suffix in _DELIMITED:
            return [delimited.read(file, names, rows, features)]
        if file.suffix in _JSON:
            return [json_records.read(file)]
        if file.suffix == ".eval":
            return [[log_files.read_archive(file)]]
        if file.suffix in _PARQUET:
            return [frames.read_parquet(file, rows, features)]
        from dissensus.reading.containers import workbook

        return [[table] for table in workbook.read(file, names, sheets)]


def _finished(file: File, batches: Iterable[Table], features: Features, several: bool) -> Iterator[Table]:
    with file.reporting_damage():
        for batch in batches:
            yield with_vectors(replace(batch, has_siblings=several or batch.has_siblings), features)
