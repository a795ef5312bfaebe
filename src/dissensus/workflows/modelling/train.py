"""Read ratings, fit a model and, if asked, save it."""

import shutil
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Unpack

from dissensus.core.criteria import Criteria
from dissensus.core.digests import job_digest
from dissensus.core.errors import check_seed
from dissensus.core.options import PathArg, ReadOptions, Source, inputs_of
from dissensus.core.outputs import check_folder
from dissensus.core.ratings import Ratings
from dissensus.models import registry, store
from dissensus.models.fitting import fit_models, open_encoders
from dissensus.models.method import Ability
from dissensus.models.model import Model, Models, load
from dissensus.models.settings import build_settings
from dissensus.reading import read_criteria
from dissensus.workflows.modelling.cluster import encoding_on_cluster


def train(
    source: "Source | Ratings | Criteria[Ratings]",
    *,
    validation: "Source | Ratings | Criteria[Ratings] | None" = None,
    method: str = registry.DEFAULT_METHOD,
    encoder: PathArg | Sequence[PathArg] | None = None,
    seed: int = 0,
    settings: Mapping[str, object] | None = None,
    output: PathArg | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    **options: Unpack[ReadOptions],
) -> Model | Models:
    """Train a model; `model.held_out` says how good it is.

    Args:
        validation: More ratings. `mixture` trains on them too; other methods stop early on them.
        encoder: A model on the Hugging Face Hub, a folder, or "none" for n-grams alone.
        settings: The method's settings, by name.
        output: A folder to save to. Checkpoints are kept beside it, so that an interrupted run resumes.
        workers: Encode on a local Dask cluster of this many processes.
        scheduler: Encode on the Dask cluster at this address.
    """
    check_seed(seed)
    method_type = registry.method_type(method)
    typed_settings = build_settings(method_type.settings_type, settings or {})
    encoders = open_encoders(encoder, method)
    if output is not None:
        check_folder(output, store.is_model_folder, inputs_of(options, source, validation, encoder))
    training = read_criteria(source, options)
    like = {name: ratings.schema for name, ratings in training.items()}
    held_back = None if validation is None else read_criteria(validation, options, like=like)

    workspace = None
    # A method that cross-fits keeps no checkpoints.
    if output is not None and Ability.CROSS_FITTING not in method_type.abilities:
        data = [*training.values(), None, *(held_back or {}).values()]
        job = job_digest(method, [each.identity for each in encoders], seed, typed_settings, *data)
        target = Path(output).resolve()
        workspace = target.with_name(f".{target.name}.checkpoints") / job
    with encoding_on_cluster(encoders, workers, scheduler):
        models = fit_models(
            training,
            held_back,
            method=method,
            encoder=encoders,
            seed=seed,
            settings=settings,
            workspace=workspace,
        )
    if output is None:
        return models.unwrapped()
    models.save(output)
    if workspace is None or not workspace.exists():
        return models.unwrapped()
    # The model's weights lived in the workspace; from now on they come from the saved folder.
    shutil.rmtree(workspace)
    with suppress(OSError):
        workspace.parent.rmdir()
    return load(output)
