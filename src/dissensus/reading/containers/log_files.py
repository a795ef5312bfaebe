"""Evaluation tools' logs as a row a sample, without the transcripts that make up most of their size."""

import json
import re
import sys
from functools import partial
from typing import Any

import numpy as np

from dissensus.core.errors import DissensusError
from dissensus.reading import limits
from dissensus.reading.containers.files import File, check_unpacked
from dissensus.reading.containers.table import Table, as_frame

_INSPECT_START = re.compile(r'\s*\{\s*"version":\s*\d+,\s*"status":\s*"\w+",\s*"eval":')
_SAMPLE_FIELDS = ("id", "epoch", "input", "output", "scores", "metadata")


def read_archive(file: File) -> Table:
    """Inspect's `.eval`: a zip with a header, and a JSON file for each sample and epoch."""
    if sys.version_info >= (3, 14):
        import zipfile

        from compression.zstd import ZstdError
    else:
        from backports.zstd import ZstdError, zipfile

    try:
        with file.open() as stream, zipfile.ZipFile(stream) as archive:
            # A sample that was run again is appended under the same name.
            members = {member.filename: member for member in archive.infolist()}
            header = members.get("header.json") or members["_journal/start.json"]
            samples = [each for name, each in members.items() if re.fullmatch(r"samples/.+\.json", name)]
            _check_sizes(file, [each.file_size for each in (header, *samples)])
            document = _load(archive.open(header))
            document["samples"] = [trimmed(_load(archive.open(each))) for each in samples]
    except DissensusError:
        raise
    except (zipfile.BadZipFile, ZstdError, KeyError, TypeError, ValueError, RuntimeError) as error:
        raise DissensusError(f"{file} is not a readable log of Inspect ({error}). Copy it again.") from None
    if (table := as_table(document, file)) is None:
        raise DissensusError(f"{file} has no header as Inspect writes it. Check that it is such a log.")
    return table


def has_transcripts(text: str) -> bool:
    return bool(_INSPECT_START.match(text))


def trimmed(value: dict[str, Any]) -> dict[str, Any]:
    """Any object of an Inspect log: if it is a sample, only what it was asked, answered and scored."""
    if not ("epoch" in value and "input" in value and "target" in value):
        return value
    scores = value.get("scores")
    for score in scores.values() if isinstance(scores, dict) else ():
        if isinstance(score, dict):
            score.pop("metadata", None)
    return {name: value.get(name) for name in _SAMPLE_FIELDS}


def as_table(document: Any, file: File) -> Table | None:
    """None unless the document is a log of Inspect, promptfoo or DeepEval."""
    match document:
        case {"eval": {"task": _}, "version": _}:
            records, about = document.get("samples") or [], {"eval": document["eval"]}
        case {"results": {"results": [{"promptIdx": _}, *_] as records}}:
            about = {}
        case {"testRunData": {"testCases": list()} as run}:
            return as_table(run, file)
        case {"testCases": list(records)} if {"conversationalTestCases", "testPassed"} & set(document):
            records = [*records, *(document.get("conversationalTestCases") or ())]
            about = {"hyperparameters": document.get("hyperparameters")}
        case _:
            return None
    records = [each for each in records if isinstance(each, dict)]
    if not records:
        raise DissensusError(f"{file} is a log with no samples. Run the evaluation with its samples logged.")
    _check_count(file, len(records))
    frame = as_frame(records, str(file))
    return Table(str(file), frame, np.arange(1, len(records) + 1), "sample", about=about)


def _check_count(file: File, samples: int) -> None:
    if samples > limits.LOG_SAMPLES:
        raise DissensusError(
            f"{file} has {samples:,} samples; the limit is {limits.LOG_SAMPLES:,}. Split the log."
        )


def _check_sizes(file: File, sizes: list[int]) -> None:
    _check_count(file, len(sizes) - 1)
    check_unpacked(file.path, sum(sizes), is_streamed=True)
    if max(sizes) > limits.SAMPLE_BYTES:
        raise DissensusError(
            f"A sample of {file} takes {max(sizes) / 2**20:,.0f} MB; the limit is "
            f"{limits.SAMPLE_BYTES / 2**20:,.0f}. Log it without its images or transcript."
        )


def _load(member: Any) -> Any:
    """In small steps, since each is unpacked whole before the member's stated size cuts it off."""
    with member:
        return json.loads(b"".join(iter(partial(member.read1, 4096), b"")))
