"""Read ratings, fit a model and, if asked, save it."""

import shutil
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Unpack

from dissensus.core.digests import job_digest
from dissensus.core.options import PathArg, ReadOptions, Source
from dissensus.core.outputs import check_folder, paths_in
from dissensus.core.ratings import Ratings
from dissensus.encoders import Encoder
from dissensus.models import registry, store
from dissensus.models.fitting import fit_model
from dissensus.models.model import Model, load
from dissensus.models.settings import build_settings
from dissensus.reading import as_ratings
from dissensus.workflows.modelling.cluster import encoding_on_cluster


def train(
    source: "Source | Ratings",
    *,
    validation: "Source | Ratings | None" = None,
    method: str = registry.DEFAULT_METHOD,
    encoder: PathArg | None = None,
    seed: int = 0,
    settings: Mapping[str, object] | None = None,
    output: PathArg | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    **options: Unpack[ReadOptions],
) -> Model:
    """Train a model; `model.held_out` says how good it is.

    Args:
        validation: More ratings. `mixture` trains on them too; other methods stop early on them.
        encoder: A model on the Hugging Face Hub, a folder, or "none" for n-grams alone.
        settings: The method's settings, by name.
        output: A folder to save to. Checkpoints are kept beside it, so that an interrupted run resumes.
        workers: Encode on a local Dask cluster of this many processes.
        scheduler: Encode on the Dask cluster at this address.
    """
    typed_settings = build_settings(registry.method_type(method).settings_type, settings or {})
    frozen = Encoder(str(encoder or registry.entry(method).default_encoder))
    if output is not None:
        check_folder(
            output, store.is_model_folder, paths_in(source, validation, options.get("texts"), encoder)
        )
    training = as_ratings(source, options)
    held_back = None if validation is None else as_ratings(validation, options, like=training.schema)

    workspace = None
    if output is not None:
        job = job_digest(method, frozen.identity, seed, typed_settings, training, held_back)
        target = Path(output).resolve()
        workspace = target.with_name(f".{target.name}.checkpoints") / job
    with encoding_on_cluster(frozen, workers, scheduler):
        model = fit_model(
            training,
            held_back,
            method=method,
            encoder=frozen,
            seed=seed,
            settings=settings,
            workspace=workspace,
        )
    if output is None or workspace is None:
        return model
    model.save(output)
    if not workspace.exists():
        return model
    # The model's weights lived in the workspace; from now on they come from the saved folder.
    shutil.rmtree(workspace)
    with suppress(OSError):
        workspace.parent.rmdir()
    return load(output)
