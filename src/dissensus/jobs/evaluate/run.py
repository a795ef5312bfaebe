"""Score a model, or anyone's predictions, against ratings."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Unpack

import numpy as np
import polars as pl

from dissensus.core.criteria import Criteria
from dissensus.core.errors import DissensusError, check_seed, warn
from dissensus.core.messages import option
from dissensus.core.options import ReadOptions, Source, inputs_of
from dissensus.core.predictions import Predictions
from dissensus.core.ratings import Ratings
from dissensus.jobs.evaluate import outside_predictions as outside
from dissensus.jobs.evaluate.result import Evaluation
from dissensus.jobs.evaluate.routing import check_request, route
from dissensus.models.assessment import assess
from dissensus.models.fitting import where_texts_are
from dissensus.models.method import Ability
from dissensus.models.model import Model, open_models
from dissensus.models.sharing import sharing
from dissensus.reading import read_criteria, read_table
from dissensus.render.result import reported
from dissensus.stats.scoring.ceiling import noise_ceiling
from dissensus.stats.scoring.metrics import best_threshold, is_single_labels


@dataclass(frozen=True)
class _Options:
    cut: str | float | None
    max_miss: float | None
    seed: int


@reported
def evaluate(
    predictor: "Model | Predictions | Criteria[Model] | Criteria[Predictions] | Source",
    source: "Source | Ratings | Criteria[Ratings]",
    *,
    cut: str | float | None = None,
    max_miss: float | None = None,
    seed: int = 0,
    **options: Unpack[ReadOptions],
) -> Any:
    """Score `predictor` on the ratings in `source`. With several criteria, the result maps each to its own.

    Args:
        predictor: A model or its folder, or predictions from anywhere: a file or frame with `item` or `text`,
            and `p_<level>` columns, a `variance` or a `predicted` level.
        cut: With `max_miss`, find the `routing` threshold that clears at most that share of the items whose
            majority is at this level or above.

    >>> import dissensus, polars as pl
    >>> ratings = pl.DataFrame({"item": range(8), "ratings": [[0, 0, 0], [1, 1, 0]] * 4})
    >>> guesses = pl.DataFrame({"item": range(8), "p_0": [0.9, 0.3] * 4, "p_1": [0.1, 0.7] * 4})
    >>> result = dissensus.evaluate(guesses, ratings)
    >>> round(result.scores["cross_entropy"].value, 3), round(result.baseline["cross_entropy"], 3)
    (0.372, 0.637)
    """
    check_seed(seed)
    check_request(cut, max_miss)
    request = _Options(cut, max_miss, seed)
    parts = list(predictor.values()) if isinstance(predictor, Criteria) else [predictor]
    given: Any = predictor
    if isinstance(parts[0], Model) or (isinstance(given, str | os.PathLike) and Path(given).is_dir()):
        models = open_models(given)
        study = read_criteria(source, options, like=models.schemas)
        with sharing(models.encoders, len(study)):
            return study.map(lambda one: _of_model(models[one.criterion], one, request)).unwrapped()

    table = read_table(given.to_polars() if isinstance(parts[0], Predictions) else given)
    name = ", ".join(path.name for path in inputs_of({}, given))
    pairs = outside.by_criterion(table, read_criteria(source, options))
    return pairs.map(lambda pair: _of_table(*pair, name, request, options)).unwrapped()


def _of_model(model: Model, ratings: Ratings, request: _Options) -> Evaluation:
    if model.schema.has_text and not ratings.has_text:
        raise DissensusError(f"This model needs the texts. {where_texts_are()}")
    model.check_inputs(ratings.units)
    has_posterior = Ability.POSTERIOR in model.method.abilities
    predictions = model.predict_items(ratings.units, request.cut if has_posterior else None)
    return _evaluation(ratings, predictions, model, model.name, request, [])


def _of_table(
    table: pl.DataFrame, ratings: Ratings, name: str, request: _Options, options: ReadOptions
) -> Evaluation:
    if "scale" not in options:
        ratings = outside.widen_scale(ratings, table)
    if request.cut is not None:
        ratings.scale.cut_step(request.cut)
    answered, predictions, notes = outside.match_predictions(table, ratings)
    if is_single_labels(predictions):
        notes.append(
            "These predictions are single labels. To learn whether their judge can stand in for a rater, use "
            "`dissensus judges`."
        )
    return _evaluation(answered, predictions, None, name, request, notes, len(ratings) - len(answered))


def _evaluation(
    ratings: Ratings,
    predictions: Predictions,
    model: Model | None,
    name: str,
    request: _Options,
    notes: list[str],
    unanswered: int = 0,
) -> Evaluation:
    seen = np.isin(ratings.units.text_keys, model.trained_on if model else [])
    if seen.any():
        what = "a text and context" if ratings.has_text else "an id"
        notes.append(
            f"{seen.sum():,} of {len(ratings):,} items have {what} that the model was trained on, so these "
            "scores may be better than on new ones."
            + " The routing leaves them out."
            * (request.cut is not None)
        )
    routing = None
    if request.cut is not None and request.max_miss is not None:
        routing = route(ratings, predictions, request.cut, request.max_miss, ~seen)
    if model:
        assessment = assess(ratings, predictions, model.constant, model.threshold)
    else:
        threshold = best_threshold(ratings.counts, predictions)
        assessment = assess(ratings, predictions, None, threshold, subject="The predictor")
    if not (assessment.scores or routing):
        raise DissensusError(
            f"A `p_majority` alone serves only routing: add {option('cut')} and {option('max_miss')}."
            if predictions.p_majority is not None
            else "Nothing can be scored: a variance needs items with at least two ratings."
        )
    if assessment.scores and not model:
        fitted = "and the disagree threshold were" if "disagree_f1" in assessment.judged else "was"
        notes.append(f"With no training data, the constant {fitted} fitted on these ratings.")
    for note in notes:
        warn(note)
    ceiling = noise_ceiling(ratings.counts, ratings.scale, seed=request.seed)
    reached = {metric: score.value for metric, score in assessment.scores.items()}
    ceiling = ceiling.given(reached).given(assessment.baseline)
    if ceiling.warning and ceiling.scores.keys() & assessment.judged:
        warn(ceiling.warning)
    return Evaluation(
        **vars(assessment),
        ratings=ratings,
        predictions=predictions,
        model=model.description if model else None,
        name=name,
        ceiling=ceiling,
        overlap=int(seen.sum()) if model else None,
        unanswered=unanswered,
        routing=routing,
    )
