"""Finished runs on disk, so that an interrupted study resumes.

A run's file is named by a digest of all that decides it, so other data or settings never find it.
"""

from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load, save

from dissensus.core.digests import job_digest
from dissensus.core.errors import warn
from dissensus.core.outputs import atomic_file, write_text
from dissensus.core.predictions import QUANTITIES, Mixture, Predictions
from dissensus.core.ratings import Ratings
from dissensus.jobs.compare.lineup import Contender
from dissensus.jobs.compare.result import Run

_FORMAT_VERSION = 1
_MARKER = ".dissensus-compare"
_SCORED = ("shares", *QUANTITIES)


def is_study_folder(folder: Path) -> bool:
    return (folder / _MARKER).is_file()


def claim(folder: Path) -> None:
    write_text(folder / _MARKER, "`dissensus compare` wrote this folder, and may replace its results.\n")


def run_path(folder: Path, data: str, contender: Contender, seed: int) -> Path:
    digest = job_digest(_FORMAT_VERSION, version("dissensus"), data, contender.to_dict())
    return folder / "runs" / f"{contender.name}-seed{seed}-{digest}.safetensors"


def save_run(run: Run, path: Path) -> None:
    arrays = {name: getattr(run.predictions, name) for name in _SCORED}
    arrays |= {"threshold": run.threshold, "panel_size": run.predictions.panel_size}
    if (mixture := run.predictions.mixture) is not None:
        arrays |= {"weights": mixture.weights, "alphas": mixture.alphas}
    present = {name: np.ascontiguousarray(values) for name, values in arrays.items() if values is not None}
    with atomic_file(path) as draft:
        draft.write_bytes(save(present))


def load_run(path: Path, test: Ratings) -> Run | None:
    if not path.exists():
        return None
    try:
        arrays = load(path.read_bytes())
    except SafetensorError:
        warn(f"{path} is damaged, so that run is done again.")
        return None
    scored: dict[str, Any] = {name: arrays.get(name) for name in _SCORED}
    mixture = Mixture(arrays["weights"], arrays["alphas"]) if "weights" in arrays else None
    threshold, panel_size = (
        arrays[key].item() if key in arrays else None for key in ("threshold", "panel_size")
    )
    return Run(
        Predictions(test.scale, test.items, mixture=mixture, panel_size=panel_size, **scored), threshold
    )
