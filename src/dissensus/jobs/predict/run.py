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

import numpy as np
import polars as pl

from dissensus.core.criteria import Criteria
from dissensus.core.cuts import Cut, cuts_for
from dissensus.core.digests import job_digest
from dissensus.core.errors import DissensusError
from dissensus.core.items import Items
from dissensus.core.messages import listed, option
from dissensus.core.options import PathArg, ReadOptions, Source, inputs_of
from dissensus.core.outputs import atomic_file
from dissensus.core.predictions import Predictions
from dissensus.core.progress import log, track
from dissensus.jobs.workers import connect, ordered_map
from dissensus.models import store
from dissensus.models.arguments import read_batches, refuse_together
from dissensus.models.model import Model, Models, item_by_item, open_models
from dissensus.models.needs import Gaps
from dissensus.reading import chosen_criteria
from dissensus.writing import check_table, write_batches

_ROWS_A_PART = 2048
# Two flags travel with the rows, for the closing note, and are not written.
_TRUNCATED, _UNKNOWN_RATER = "\0truncated", "\0unknown rater"


def predict(
    model: "Model | Criteria[Model] | PathArg",
    source: Source,
    output: PathArg,
    *,
    keep: Sequence[str] = (),
    cut: Cut = None,
    by_rater: bool = False,
    jury: str | Sequence[str] = (),
    workers: int | None = None,
    scheduler: str | None = None,
    **options: Unpack[ReadOptions],
) -> int:
    """Stream predictions into `output`, and return the number of rows. `Model.predict` works in memory.

    On a cluster, finished parts are kept beside the output until it is whole, so that a rerun resumes.

    Args:
        keep: Columns to copy through.
        cut: A level, for `p_majority`.
        by_rater: A row for each item and rater that the input pairs.
        jury: Groups of raters to predict for, each as `COLUMN=VALUE` or `COLUMN=VALUE:WEIGHT`.

    >>> import tempfile, dissensus
    >>> texts = [f"a {word} note, number {n}" for n in range(10) for word in ("kind", "cruel")]
    >>> table = pl.DataFrame({"text": texts, "ratings": [[1, 1, 2], [3, 3, 2]] * 10})
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     predict(dissensus.train(table, encoder="none"), table, f"{folder}/predictions.csv")
    20
    """
    target = check_table(output, inputs_of(options, model, source))
    models = Models(chosen_criteria(open_models(model), options))
    refuse_together(cut, jury, by_rater)
    request = _Asked(tuple(models), cut, by_rater, (jury,) if isinstance(jury, str) else tuple(jury))
    if cut is not None and (
        uncut := [name for name, its in cuts_for(models.scales, cut).items() if its is None]
    ):
        log.info(
            f"{option(cut=cut)} does not divide the scale of {listed(uncut)}, whose p_majority stays empty."
        )
    kept = [keep] if isinstance(keep, str) else keep
    batches = read_batches(source, options, models.schemas, keep=kept, by_rater=by_rater)
    gaps = Gaps(list(models.schemas.values()))
    batches = map(gaps.count, batches)
    if workers is None and scheduler is None:
        return _write((request.score(models, batch) for batch in batches), target, gaps)

    parts = target.with_name(f".{target.name}.parts")
    with ExitStack() as stack:
        if isinstance(model, Model | Criteria):
            folder = Path(stack.enter_context(tempfile.TemporaryDirectory()), "model")
            models.save(folder)
        else:
            folder = Path(model).resolve()
        job = _Task(folder, _manifest_digest(folder), request)
        client = stack.enter_context(connect(workers, scheduler))
        rows = _write(_resuming(client, job, batches, parts), target, gaps)
    shutil.rmtree(parts, ignore_errors=True)
    return rows


@dataclass(frozen=True)
class _Asked:
    """What is asked of each batch."""

    criteria: tuple[str, ...]
    cut: Cut
    by_rater: bool
    jury: tuple[str, ...]

    def score(self, models: Models, batch: Items) -> pl.DataFrame:
        asked = Models({name: models[name] for name in self.criteria})
        predicted = (
            asked.predict_jury(batch, self.jury) if self.jury else asked.predict_items(batch, self.cut)
        )
        return item_by_item({name: self._table(asked[name], predicted[name]) for name in asked})

    def _table(self, model: Model, predictions: Predictions) -> pl.DataFrame:
        unknown = np.zeros(len(predictions), dtype=bool)
        truncated = unknown if predictions.truncated is None else predictions.truncated
        if self.by_rater:
            table = model.raters_table(predictions)
            unknown = ~model.method.knows_raters(table["rater"].to_list())
        else:
            table = predictions.to_polars()
        return table.with_columns(pl.Series(_UNKNOWN_RATER, unknown), pl.Series(_TRUNCATED, truncated))


def _write(scored: Iterable[pl.DataFrame], target: Path, gaps: Gaps) -> int:
    flagged = dict.fromkeys((_TRUNCATED, _UNKNOWN_RATER), 0)
    criteria, unfamiliar = len(gaps.schemas), 0
    with track("Predicting", None) as advance:

        def frames() -> Iterator[pl.DataFrame]:
            nonlocal unfamiliar
            for frame in scored:
                unfamiliar += int(
                    frame["unfamiliar"].fill_null(False).to_numpy().reshape(-1, criteria).any(axis=1).sum()
                )
                for flag in flagged:
                    flagged[flag] += int(frame[flag].sum())
                yield frame.drop(flagged)
                advance(frame.height // criteria)
            # Before the output takes its place, since an input that no item had is an error.
            gaps.report()

        rows = write_batches(frames(), target)
    if truncated := flagged[_TRUNCATED] // criteria:
        log.info(f"{truncated:,} of {gaps.items:,} texts were cut at the encoder's length.")
    if unfamiliar:
        log.info(
            f"{unfamiliar:,} of {gaps.items:,} texts are unlike those that the model learnt from. They are "
            "marked as unfamiliar, and their predictions are widened: do not act on those without a person."
        )
    if flagged[_UNKNOWN_RATER]:
        log.info(
            f"{flagged[_UNKNOWN_RATER]:,} of {rows:,} rows name an unknown rater, "
            "and got the population's shares."
        )
    return rows


@dataclass(frozen=True)
class _Task:
    """What a worker does with a batch."""

    folder: Path
    manifest_digest: str
    request: _Asked

    def __call__(self, batch: Items) -> pl.DataFrame:
        return self.request.score(_worker_model(self.folder, self.manifest_digest), batch)

    def part_name(self, batch: Items) -> str:
        """By content, so that a changed input, model or option can never pick up a stale part."""
        return job_digest(self.manifest_digest, self.request, batch) + ".arrow"


def _resuming(client: Any, job: _Task, batches: Iterable[Items], folder: Path) -> Iterator[pl.DataFrame]:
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
def _worker_model(folder: Path, manifest_digest: str) -> Models:
    if not (folder / store.MANIFEST).is_file() or _manifest_digest(folder) != manifest_digest:
        raise DissensusError(
            f"A worker does not have this model at {folder}. Share or copy the folder to that path."
        )
    return open_models(folder)


def _manifest_digest(folder: Path) -> str:
    return hashlib.sha256((folder / store.MANIFEST).read_bytes()).hexdigest()
