"""Read ratings, fit a model and, if asked, save it."""

import shutil
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Unpack

from dissensus.core.criteria import Criteria
from dissensus.core.digests import job_digest
from dissensus.core.errors import DissensusError, check_seed, collecting
from dissensus.core.items import Items
from dissensus.core.messages import option
from dissensus.core.options import PathArg, ReadOptions, Source, inputs_of
from dissensus.core.outputs import check_folder
from dissensus.core.ratings import Ratings
from dissensus.core.schema import Schema
from dissensus.encoders import Encoder
from dissensus.jobs.workers import encoding_on_cluster
from dissensus.models import registry, store
from dissensus.models.fitting import fit_models, open_encoders, student_and_teachers
from dissensus.models.method import Ability, Corpus, build_settings
from dissensus.models.model import Model, Models, open_models
from dissensus.reading import iter_items, read_criteria


def train(
    source: "Source | Ratings | Criteria[Ratings]",
    *,
    validation: "Source | Ratings | Criteria[Ratings] | None" = None,
    method: str = registry.DEFAULT_METHOD,
    encoder: PathArg | Sequence[PathArg] | None = None,
    distil: "Source | None" = None,
    group: str | Sequence[str] = (),
    seed: int = 0,
    settings: Mapping[str, object] | None = None,
    output: PathArg | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    **options: Unpack[ReadOptions],
) -> Model | Models:
    """Train a model; `model.held_out` says how good it is. Several criteria give a mapping of models.

    >>> import polars as pl
    >>> texts = [f"a {word} note, number {n}" for n in range(10) for word in ("kind", "cruel")]
    >>> table = pl.DataFrame({"text": texts, "ratings": [[1, 1, 2], [3, 3, 2]] * 10})
    >>> model = train(table, encoder="none")
    >>> model.predict(["a kind word", "a cruel word"]).mean.round().tolist()
    [1.0, 3.0]

    Args:
        validation: More ratings. `mixture` trains on them too; other methods stop early on them.
        encoder: "toxicity" or "sentiment" to add a related classifier, "static" or "none" for speed, a model
            on the Hugging Face Hub or a folder; or several.
        distil: Unrated texts, which a teacher labels. The model keeps only the first encoder, and the
            teacher has the default one and the rest.
        group: Columns that describe raters, such as their age, for `predict(jury=...)`.
        settings: The method's settings, by name.
        output: A folder to save to. Checkpoints are kept beside it, so that an interrupted run resumes.
        workers: Encode on a local Dask cluster of this many processes.
        scheduler: Encode on the Dask cluster at this address.
    """
    check_seed(seed)
    method_type = registry.method_type(method)
    typed_settings = build_settings(method_type.settings_type, settings or {})
    teachers: tuple[Encoder, ...] = ()
    if distil is None:
        encoders = open_encoders(encoder, method)
    else:
        student, teachers = student_and_teachers(encoder, method)
        encoders = (student,)
    if group and Ability.RATERS not in method_type.abilities:
        raise DissensusError(
            f"{option('group')} needs a `mixture` model: {method!r} cannot {Ability.RATERS.value}."
        )
    if output is not None:
        check_folder(output, store.is_model_folder, inputs_of(options, source, validation, encoder, distil))
    groups = [group] if isinstance(group, str) else list(group)
    with collecting() as caveats:
        training = _read(source, options, groups)
        like = {name: ratings.schema for name, ratings in training.items()}
        held_back = None if validation is None else _read(validation, options, groups, like)
        corpus = None if distil is None else Corpus(_read_corpus(distil, like, options), teachers)

        workspace = None
        # A method that cross-fits keeps no checkpoints.
        if output is not None and Ability.CROSS_FITTING not in method_type.abilities:
            data = [*training.values(), None, *(held_back or {}).values()]
            job = job_digest(method, [each.identity for each in encoders], seed, typed_settings, *data)
            target = Path(output).resolve()
            workspace = target.with_name(f".{target.name}.checkpoints") / job
        with encoding_on_cluster((*encoders, *teachers), workers, scheduler):
            models = fit_models(
                training,
                held_back,
                method=method,
                encoder=encoders,
                seed=seed,
                settings=settings,
                workspace=workspace,
                corpus=corpus,
            )
    for name, model in models.items():
        own = [each for each in caveats if each.subject == name or each.subject not in models]
        model.caveats = tuple({str(each): each for each in (*training[name].receipt.caveats, *own)}.values())
    if output is None:
        return models.unwrapped()
    models.save(output)
    if workspace is None or not workspace.exists():
        return models.unwrapped()
    # The model's weights lived in the workspace; from now on they come from the saved folder.
    shutil.rmtree(workspace)
    with suppress(OSError):
        workspace.parent.rmdir()
    saved = open_models(output)
    return Models({name: replace(saved[name], caveats=models[name].caveats) for name in saved}).unwrapped()


def _read(
    source: "Source | Ratings | Criteria[Ratings]",
    options: ReadOptions,
    groups: Sequence[str],
    like: Mapping[str, Schema] | None = None,
) -> Criteria[Ratings]:
    """A model reveals its groups, so it gets only those that were asked for."""

    def with_groups(ratings: Ratings) -> Ratings:
        attributes = {name: ratings.people.attributes[name] for name in groups}
        return replace(ratings, people=replace(ratings.people, attributes=attributes))

    return read_criteria(source, options, like=like, groups=groups).map(with_groups)


def _read_corpus(source: Source, like: Mapping[str, Schema], options: ReadOptions) -> Items:
    """As `predict` would read it, but for the texts alone."""
    of_texts = {name: replace(schema, inputs=()) for name, schema in like.items()}
    own: ReadOptions = {"encoding": options["encoding"]} if "encoding" in options else {}
    return Items.concat(list(iter_items(source, own, like=of_texts)))
