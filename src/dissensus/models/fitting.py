"""From ratings to a `Model`, for any method."""

import shutil
import tempfile
import weakref
from collections.abc import Mapping, Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path

import numpy as np

from dissensus.core.criteria import Criteria
from dissensus.core.errors import DissensusError, warn
from dissensus.core.items import Items
from dissensus.core.messages import option
from dissensus.core.options import PathArg
from dissensus.core.ratings import Ratings
from dissensus.core.schema import Schema
from dissensus.encoders import Encoder
from dissensus.models import registry
from dissensus.models.assessment import assess
from dissensus.models.constant import Constant
from dissensus.models.method import Ability, build_settings
from dissensus.models.model import Model, Models
from dissensus.models.needs import Gaps, usable_inputs
from dissensus.models.sharing import sharing
from dissensus.stats.scoring.metrics import best_threshold
from dissensus.stats.splits import split

EncoderArg = PathArg | Encoder | Sequence[PathArg | Encoder] | None

MIN_TEXTS = 10
_VALIDATION_SHARE = 0.2


def fit_models(
    training: Criteria[Ratings],
    validation: Mapping[str, Ratings] | None = None,
    *,
    method: str = registry.DEFAULT_METHOD,
    encoder: EncoderArg = None,
    seed: int = 0,
    settings: Mapping[str, object] | None = None,
    workspace: Path | None = None,
    corpus: Items | None = None,
) -> Models:
    """`fit_model` for each criterion. Each text is encoded once."""
    encoders = open_encoders(encoder, method, any(ratings.has_text for ratings in training.values()))

    def fit(ratings: Ratings) -> Model:
        number = list(training.values()).index(ratings)
        return fit_model(
            ratings,
            (validation or {}).get(list(training)[number]),
            method=method,
            encoder=encoders,
            seed=seed,
            settings=settings,
            workspace=workspace and workspace / str(number),
            corpus=corpus,
        )

    with sharing(encoders, len(training)):
        return Models(training.map(fit))


def open_encoders(encoder: EncoderArg, method: str, has_text: bool = True) -> tuple[Encoder, ...]:
    """At least one: the method's own where none is named, and `none` where there is no text."""
    given = [encoder] if encoder is None or isinstance(encoder, str | PathLike | Encoder) else encoder
    opened = [each if isinstance(each, Encoder) else Encoder(str(each)) for each in given if each]
    if not has_text:
        return (Encoder("none"),)
    if len(opened) > 1 and any(each.is_none for each in opened):
        raise DissensusError(f"{option(encoder='none')} goes alone. The n-grams are always read.")
    if len({each.name for each in opened}) < len(opened):
        raise DissensusError(f"{option('encoder')} names one encoder twice.")
    return tuple(opened) or (Encoder(registry.METHODS[registry.check_method(method)]),)


def fit_model(
    training: Ratings,
    validation: Ratings | None = None,
    *,
    method: str = registry.DEFAULT_METHOD,
    encoder: EncoderArg = None,
    seed: int = 0,
    settings: Mapping[str, object] | None = None,
    workspace: Path | None = None,
    corpus: Items | None = None,
) -> Model:
    """Every item must have a rating. Without a `workspace`, checkpoints last as long as the model."""
    method_type = registry.method_type(method)
    typed_settings = build_settings(method_type.settings_type, settings or {})
    encoders = open_encoders(encoder, method, training.has_text)
    everything = training if validation is None else training.join(validation)
    cross_fits = Ability.CROSS_FITTING in method_type.abilities
    schema = replace(everything.schema, inputs=usable_inputs(everything.units))
    _check_learnable(everything if cross_fits else training, schema, corpus)

    if schema.inputs:
        gaps = Gaps([schema])
        gaps.count(everything.units)
        gaps.report()

    if cross_fits:
        training, validation = everything, None
        basis = f"Cross-validated on all {len(training):,} items: each was predicted without its ratings."
    else:
        training, validation = _parts(everything, None if validation is None else len(training), seed)
        basis = (
            f"On {len(validation):,} validation items. They also guided training, so these flatter a little."
        )

    fitted = method_type(method, schema, typed_settings, encoders, seed, training.panel_size, corpus)
    if everything.units.inputs or len(encoders) > 1:
        fitted.require(Ability.SIDE_INPUTS, f"{side_inputs()} or a second {option('encoder')}")
    if corpus is not None:
        fitted.require(Ability.DISTILLING, option("distil"))
    if workspace is None:
        workspace = Path(tempfile.mkdtemp(prefix="dissensus-"))
        weakref.finalize(fitted, shutil.rmtree, workspace, ignore_errors=True)
    predictions = fitted.fit(training, validation, workspace)

    judged = training if validation is None else validation
    constant = Constant.fit(training.counts, training.scale)
    threshold = best_threshold(judged.counts, predictions)
    return Model(
        fitted,
        schema,
        constant,
        threshold,
        assess(judged, predictions, constant, threshold),
        basis,
        np.unique(everything.units.text_keys),
        {"items": len(everything), "ratings": everything.table.height},
    )


def side_inputs() -> str:
    return ", ".join(map(option, ("verdicts", "judge", "feature")))


def where_texts_are() -> str:
    return f"Name their column with {option('text')}, or their file with {option('texts')}."


def _parts(everything: Ratings, training_items: int | None, seed: int) -> tuple[Ratings, Ratings]:
    if training_items is None:
        first, second = split(everything.units.clusters, (1 - _VALIDATION_SHARE, _VALIDATION_SHARE), seed)
    else:
        first, second = np.split(np.arange(len(everything)), [training_items])
        if repeated := np.isin(everything.units.text_keys[second], everything.units.text_keys[first]).sum():
            warn(f"{repeated:,} of {len(second):,} validation items repeat a training text and context.")
    return everything.take(first), everything.take(second)


def _check_learnable(ratings: Ratings, schema: Schema, corpus: Items | None) -> None:
    if not ratings.has_text and (corpus is not None or not ratings.units.inputs):
        raise DissensusError(
            f"Training needs the texts. {where_texts_are()}"
            + (f" Verdicts or features will do too: {side_inputs()}." if corpus is None else "")
        )
    distinct = len(np.unique(ratings.units.text_keys))
    noun = "texts" if ratings.has_text else "items"
    if distinct < MIN_TEXTS:
        raise DissensusError(
            f"Too few items: training needs at least {MIN_TEXTS} different rated {noun}, and there are "
            f"{distinct}. A useful model takes a few hundred. `dissensus audit` works on any number."
        )
    if not ratings.has_text and not schema.inputs:
        raise DissensusError("There is no text, and none of the verdicts or features is of use. Check them.")
    used = np.flatnonzero(ratings.counts.sum(axis=0))
    if len(used) < 2:
        raise DissensusError(
            f"Every rating is {ratings.scale.levels[used[0]]!r}, so there is nothing to learn."
        )
    if ratings.counts.sum(axis=1).max() < 2:
        warn(
            "No item has two ratings, so raters' disagreement cannot be told from the model's doubt. "
            "Trust the predicted shares, but not the variance, opposition or p_disagree."
        )
