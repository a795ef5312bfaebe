"""Score files of any size: a batch at a time, in input order, here or on a Dask cluster."""

import hashlib
import shutil
import tempfile
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any, Unpack

import polars as pl

from dissensus.core.digests import job_digest
from dissensus.core.errors import DissensusError
from dissensus.core.items import Items
from dissensus.core.options import PathArg, ReadOptions, Source
from dissensus.core.outputs import atomic_file, paths_in
from dissensus.core.progress import log, track
from dissensus.models import store
from dissensus.models.model import Model, load
from dissensus.workflows.modelling.cluster import connect, ordered_map
from dissensus.writing import check_table, write_batches

_ROWS_A_PART = 2048
# Two flags travel with the rows, for the closing note, and are not written.
_TRUNCATED, _UNKNOWN_RATER = "\0truncated", "\0unknown rater"


def predict(
    model: "Model | PathArg",
    source: Source,
    output: PathArg,
    *,
    keep: Sequence[str] = (),
    cut: str | float | None = None,
    by_rater: bool = False,
    workers: int | None = None,
    scheduler: str | None = None,
    **options: Unpack[ReadOptions],
) -> int:
    """Stream predictions into `output`, and return the number of rows. `Model.predict` works in memory.

    On a cluster, finished parts are kept beside the output until it is whole, so that a rerun resumes.
    """
    target = check_table(output, paths_in(model, source, options.get("texts")))
    loaded = model if isinstance(model, Model) else load(model)
    if by_rater and cut is not None:
        raise DissensusError(
            "--cut is about most raters and --by-rater about one. Use them in separate runs."
        )
    if cut is not None:
        loaded.scale.cut_step(cut)
    batches = loaded.read_items(
        source, options, keep=[keep] if isinstance(keep, str) else keep, by_rater=by_rater
    )
    if workers is None and scheduler is None:
        return _write((_score(loaded, batch, cut, by_rater) for batch in batches), target)

    parts = target.with_name(f".{target.name}.parts")
    with ExitStack() as stack:
        if isinstance(model, Model):
            folder = Path(stack.enter_context(tempfile.TemporaryDirectory()), "model")
            model.save(folder)
        else:
            folder = Path(model).resolve()
        job = _Job(folder, _manifest_digest(folder), cut, by_rater)
        client = stack.enter_context(connect(workers, scheduler))
        rows = _write(_resuming(client, job, batches, parts), target)
    shutil.rmtree(parts, ignore_errors=True)
    return rows


def _score(model: Model, batch: Items, cut: str | float | None, by_rater: bool) -> pl.DataFrame:
    if by_rater:
        frame, predictions = model.predict_pairs(batch)
        unknown = pl.Series(_UNKNOWN_RATER, ~model.method.knows_raters(batch.frame["rater"].to_list()))
        frame = frame.with_columns(unknown)
    else:
        predictions = model.predict_items(batch, cut)
        frame = predictions.to_polars().with_columns(pl.lit(False).alias(_UNKNOWN_RATER))
    truncated = pl.lit(False) if predictions.truncated is None else pl.Series(predictions.truncated)
    return frame.with_columns(truncated.alias(_TRUNCATED))


def _write(scored: Iterable[pl.DataFrame], target: Path) -> int:
    flagged = dict.fromkeys((_TRUNCATED, _UNKNOWN_RATER), 0)
    with track("Predicting", None) as advance:

        def frames() -> Iterator[pl.DataFrame]:
            for frame in scored:
                for flag in flagged:
                    flagged[flag] += int(frame[flag].sum())
                yield frame.drop(flagged)
                advance(frame.height)

        rows = write_batches(frames(), target)
    if flagged[_TRUNCATED]:
        log.info(f"{flagged[_TRUNCATED]:,} of {rows:,} texts were cut at the encoder's length.")
    if flagged[_UNKNOWN_RATER]:
        log.info(
            f"{flagged[_UNKNOWN_RATER]:,} of {rows:,} rows name an unknown rater, "
            "and got the population's shares."
        )
    return rows


@dataclass(frozen=True)
class _Job:
    """What a worker does with a batch."""

    folder: Path
    manifest_digest: str
    cut: str | float | None
    by_rater: bool

    def __call__(self, batch: Items) -> pl.DataFrame:
        return _score(_worker_model(self.folder, self.manifest_digest), batch, self.cut, self.by_rater)

    def part_name(self, batch: Items) -> str:
        """By content, so that a changed input, model or option can never pick up a stale part."""
        return job_digest(self.manifest_digest, self.cut, self.by_rater, batch) + ".arrow"


def _resuming(client: Any, job: _Job, batches: Iterable[Items], folder: Path) -> Iterator[pl.DataFrame]:
    """Every part in order: read from `folder` if an earlier run finished it, or made on the cluster."""
    waiting: deque[tuple[Path, bool]] = deque()

    def unfinished() -> Iterator[Items]:
        for batch in batches:
            for piece in batch.batches(_ROWS_A_PART):
                part = folder / job.part_name(piece)
                waiting.append((part, part.exists()))
                if not waiting[-1][1]:
                    yield piece

    reused = 0

    def finished_earlier() -> Iterator[pl.DataFrame]:
        nonlocal reused
        while waiting and waiting[0][1]:
            reused += 1
            yield pl.read_ipc(waiting.popleft()[0].read_bytes())

    for frame in ordered_map(client, job, unfinished()):
        yield from finished_earlier()
        with atomic_file(waiting.popleft()[0]) as draft:
            frame.write_ipc(draft, compression="lz4")
        yield frame
    yield from finished_earlier()
    if reused:
        log.info(f"Resumed: {reused:,} parts were already finished.")


@lru_cache(maxsize=1)
def _worker_model(folder: Path, manifest_digest: str) -> Model:
    if not (folder / store.MANIFEST).is_file() or _manifest_digest(folder) != manifest_digest:
        raise DissensusError(
            f"A worker does not have this model at {folder}. Share or copy the folder to that path."
        )
    return load(folder)


def _manifest_digest(folder: Path) -> str:
    return hashlib.sha256((folder / store.MANIFEST).read_bytes()).hexdigest()
