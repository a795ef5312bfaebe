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
from dissensus.encoders import Encoder, locate
from dissensus.models import registry, store
from dissensus.models.assessment import assess
from dissensus.models.constant import Constant
from dissensus.models.copies import are_known, known_keys, whole_clusters
from dissensus.models.lexicon import Lexicon
from dissensus.models.method import Ability, Corpus, build_settings
from dissensus.models.model import Model, Models
from dissensus.models.needs import Gaps, usable_inputs
from dissensus.models.sharing import sharing
from dissensus.stats.scoring.metrics import best_threshold, held_out_thresholds
from dissensus.stats.splits import split

EncoderArg = PathArg | Encoder | Sequence[PathArg | Encoder] | None

MIN_TEXTS = 10
_FEWEST_CLUSTERS = 5
_MOST_SEEN = 0.02
_VALIDATION_SHARE = 0.2
_SPREAD = ("variance", "opposition", "p_disagree")


def fit_models(
    training: Criteria[Ratings],
    validation: Mapping[str, Ratings] | None = None,
    *,
    method: str = registry.DEFAULT_METHOD,
    encoder: EncoderArg = None,
    seed: int = 0,
    settings: Mapping[str, object] | None = None,
    workspace: Path | None = None,
    corpus: Corpus | None = None,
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

    with sharing((*encoders, *(corpus.teachers if corpus else ())), len(training)):
        return Models(training.map(fit))


def open_encoders(encoder: EncoderArg, method: str, has_text: bool = True) -> tuple[Encoder, ...]:
    """At least one: the method's own where none is named, and `none` where there is no text."""
    opened = _opened(encoder)
    if not has_text:
        return (Encoder("none"),)
    if len(opened) > 1 and any(each.is_none for each in opened):
        raise DissensusError(f"{option(encoder='none')} goes alone. The n-grams are always read.")
    if len({each.name for each in opened}) < len(opened):
        raise DissensusError(f"{option('encoder')} names one encoder twice.")
    if (
        opened
        and opened[0].is_related_classifier
        and Ability.SIDE_INPUTS in registry.method_type(method).abilities
    ):
        opened.insert(
            0,
            next(
                (opened.pop(at) for at, each in enumerate(opened) if each.name == locate.MINILM),
                Encoder(locate.MINILM),
            ),
        )
    return tuple(opened) or (Encoder(registry.METHODS[registry.check_method(method)]),)


def student_and_teachers(encoder: EncoderArg, method: str) -> tuple[Encoder, tuple[Encoder, ...]]:
    """For distilling: the model keeps the first encoder, and any others teach it beside the default one."""
    named = _opened(encoder)
    is_quick = bool(named) and (named[0].is_none or named[0].is_static)
    others = open_encoders(named[is_quick:], method)
    student = named[0] if is_quick else others[0]
    if not is_quick and len(others) == 1:
        raise DissensusError(
            f"{option('distil')} needs a model that is quicker than its teacher. Choose a quick tier, as in "
            f"{option(encoder='static')}, or a teacher, as in {option(encoder='toxicity')}."
        )
    if is_quick and all(each.name != locate.MINILM for each in others):
        others = (Encoder(locate.MINILM), *others)
    return student, others


def fit_model(
    training: Ratings,
    validation: Ratings | None = None,
    *,
    method: str = registry.DEFAULT_METHOD,
    encoder: EncoderArg = None,
    seed: int = 0,
    settings: Mapping[str, object] | None = None,
    workspace: Path | None = None,
    corpus: Corpus | None = None,
) -> Model:
    """Every item must have a rating. Without a `workspace`, checkpoints last as long as the model."""
    method_type = registry.method_type(method)
    typed_settings = build_settings(method_type.settings_type, settings or {})
    encoders = open_encoders(encoder, method, training.has_text)
    everything = training if validation is None else training.join(validation)
    cross_fits = Ability.CROSS_FITTING in method_type.abilities
    schema = replace(everything.schema, inputs=usable_inputs(everything.units))
    _check_learnable(everything if cross_fits else training, schema, corpus)
    _check_encoders(encoders, everything.units)

    if schema.inputs:
        gaps = Gaps([schema])
        gaps.count(everything.units)
        gaps.report()

    if cross_fits:
        training, validation = everything, None
        whose = "its" if training.units.design.cluster is None else "its cluster's"
        basis = f"Cross-validated on all {len(training):,} items: each was predicted without {whose} ratings."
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
    thresholds = held_out_thresholds(judged.counts, predictions, judged.units.clusters)
    return Model(
        fitted,
        fitted.schema,
        constant,
        best_threshold(judged.counts, predictions),
        assess(judged, predictions, constant, thresholds),
        basis,
        np.unique(everything.units.text_keys),
        {"items": len(everything), "ratings": everything.table.height},
        known_keys(everything.units, fitted.schema),
        _SPREAD if training.sizes.max() < 2 else (),
        lexicon=None if Ability.POSTERIOR in fitted.abilities else Lexicon.fit(training.units),
    )


def without_copies(part: Ratings, name: str, earlier: Sequence[Ratings]) -> Ratings:
    """Leave out the items of a validation or test part that a model has already learnt from."""
    schema = earlier[0].schema
    copied = are_known(
        part.units, schema, np.concatenate([known_keys(each.units, schema) for each in earlier])
    )
    if copied.all():
        raise DissensusError(
            f"Every {name} item repeats one that the model learns from. Give it other items"
            + ("." if schema.has_text else ", with ids of their own.")
        )
    if copied.any():
        warn(
            f"{copied.sum():,} of {len(part):,} {name} items repeat one that the model learns from, and are "
            "left out."
        )
    return part.take(~copied)


def _opened(encoder: EncoderArg) -> list[Encoder]:
    given = [encoder] if encoder is None or isinstance(encoder, str | PathLike | Encoder) else encoder
    return [each if isinstance(each, Encoder) else Encoder(str(each)) for each in given if each]


def side_inputs() -> str:
    return ", ".join(map(option, ("verdicts", "judge", "feature")))


def where_texts_are() -> str:
    return f"Name their column with {option('text')}, or their file with {option('texts')}."


def _parts(everything: Ratings, training_items: int | None, seed: int) -> tuple[Ratings, Ratings]:
    if training_items is None:
        first, second = split(
            whole_clusters(everything.units), (1 - _VALIDATION_SHARE, _VALIDATION_SHARE), seed
        )
        return everything.take(first), everything.take(second)
    training, validation = map(everything.take, np.split(np.arange(len(everything)), [training_items]))
    return training, without_copies(validation, "validation", [training])


def _check_encoders(encoders: Sequence[Encoder], items: Items) -> None:
    """One that we fine-tuned on these texts has seen every fold, so that no figure would be held out."""
    for folder in (Path(each.name).parent for each in encoders if locate.is_folder(each.name)):
        if (folder / store.TRAINED_ON).is_file():
            seen = int(np.isin(items.text_keys, store.trained_on(folder)["hashes"]).sum())
            if seen > _MOST_SEEN * len(items):
                raise DissensusError(
                    f"The encoder in {folder} was fine-tuned on {seen:,} of these {len(items):,} items, so "
                    "the "
                    "held-out figures would be false. Use the encoder that it started from, or other items."
                )


def _check_learnable(ratings: Ratings, schema: Schema, corpus: Corpus | None) -> None:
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
    if (clusters := len(np.unique(whole_clusters(ratings.units)))) < _FEWEST_CLUSTERS:
        raise DissensusError(
            f"Training holds out whole clusters, which takes at least {_FEWEST_CLUSTERS}, and these items "
            f"form {clusters}. Clusters that share a text count as one. Name a finer column with "
            f"{option('cluster')}."
        )
    if not ratings.has_text and not schema.inputs:
        raise DissensusError("There is no text, and none of the verdicts or features is of use. Check them.")
    used = np.flatnonzero(ratings.counts.sum(axis=0))
    if len(used) < 2:
        raise DissensusError(
            f"Every rating is {ratings.scale.levels[used[0]]!r}, so there is nothing to learn."
        )
    if ratings.sizes.max() < 2:
        warn(
            "No item has two ratings, so raters' disagreement cannot be told from the model's doubt. "
            "The model predicts shares, and leaves variance, opposition and p_disagree empty."
        )
