"""Score a model, or anyone's predictions, against ratings."""

import os
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Unpack

import numpy as np

from dissensus.core.arrays import Bools
from dissensus.core.criteria import Criteria
from dissensus.core.errors import DissensusError, check_seed, warn
from dissensus.core.messages import option
from dissensus.core.options import ReadOptions, Source, inputs_of
from dissensus.core.predictions import Predictions
from dissensus.core.ratings import Ratings
from dissensus.core.scale import Scale
from dissensus.jobs.evaluate import outside
from dissensus.jobs.evaluate.groups import ByGroup, check_groups
from dissensus.jobs.evaluate.result import Evaluation
from dissensus.jobs.evaluate.routing import check_request, route
from dissensus.models.assessment import assess, scorers
from dissensus.models.constant import Constant
from dissensus.models.copies import can_be_known
from dissensus.models.fitting import where_texts_are
from dissensus.models.method import Ability
from dissensus.models.model import Model, open_models
from dissensus.models.sharing import sharing
from dissensus.reading import read_criteria
from dissensus.render.result import reported
from dissensus.stats.scoring.ceiling import Ceiling, noise_ceiling
from dissensus.stats.scoring.metrics import chief_among, held_out_thresholds, is_single_labels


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
    by: str | None = None,
    seed: int = 0,
    **options: Unpack[ReadOptions],
) -> Any:
    """Score `predictor` on the ratings in `source`. With several criteria, the result maps each to its own.

    Args:
        predictor: A model or its folder, or predictions from anywhere: a file or frame with `item` or `text`,
            and `p_<level>` columns, a `variance` or a `predicted` level.
        cut: With `max_miss`, find the `routing` threshold that clears at most that share of the items whose
            majority is at this level or above.
        by: A column of the items, such as a dialect, for each of whose values to give scores and a miss rate.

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
        study = read_criteria(source, options, like=models.schemas, by=by)
        with sharing(models.encoders, len(study)):
            return study.map(lambda one: _of_model(models[one.criterion], one, request)).unwrapped()

    study = read_criteria(source, options, by=by)
    study.map(check_groups)
    if cut is not None:
        study.map(lambda one: one.scale.require_order("Routing"))
    matched = outside.matched(
        given.to_polars() if isinstance(parts[0], Predictions) else given, study, options
    )
    name = ", ".join(path.name for path in inputs_of({}, given))
    rated_on = Criteria({criterion: (each, study[criterion].scale) for criterion, each in matched.items()})
    return rated_on.map(lambda pair: _of_table(*pair, name, request)).unwrapped()


def _of_model(model: Model, ratings: Ratings, request: _Options) -> Evaluation:
    if model.schema.has_text and not ratings.has_text:
        raise DissensusError(f"This model needs the texts. {where_texts_are()}")
    model.check_inputs(ratings.units)
    check_groups(ratings)
    seen, what = model.was_trained_on(ratings.units), "text" if model.schema.has_text else "id or vector"
    if seen.all():
        raise DissensusError(
            f"The model was trained on all {len(ratings):,} of these items, going by their {what}, so its "
            "scores on them would say nothing of new ones. Give it other items"
            + ", with ids of their own" * (not model.schema.has_text)
            + ". Its card has the held-out figures of training."
        )
    if seen.any():
        warn(
            f"{seen.sum():,} of {len(ratings):,} items are left out, since the model was trained on their "
            f"{what}."
        )
    overlap = int(seen.sum()) if can_be_known(ratings.units, model.schema).any() else None
    ratings, has_posterior = ratings.take(~seen), Ability.POSTERIOR in model.method.abilities
    predictions = model.predict_items(ratings.units, request.cut if has_posterior else None)
    ceiling = _ceiling(ratings, ratings.scale, request.seed)
    found = _evaluation(ratings, predictions, np.zeros(len(ratings), bool), model, ceiling, request)
    return replace(found, name=model.name, overlap=overlap)


def _of_table(matched: outside.Matched, rated_on: Scale, name: str, request: _Options) -> Evaluation:
    ratings, predictions, refused = matched.ratings, matched.predictions, matched.refused
    if not refused.all() and is_single_labels(predictions.take(~refused)):
        warn(
            "These predictions are single labels. To learn whether their judge can stand in for a rater, use "
            "`dissensus judges`."
        )
    found = _evaluation(
        ratings, predictions, refused, None, _ceiling(ratings, rated_on, request.seed), request
    )
    return replace(found, name=name, unanswered=matched.left_out)


def _ceiling(ratings: Ratings, rated_on: Scale, seed: int) -> Ceiling:
    """The ratings' own: without the levels that only the predictions added at the ends of the scale."""
    steps = np.array([ratings.scale.index(level) for level in rated_on.levels])
    if rated_on.ordered and (np.diff(steps) != 1).any():
        return noise_ceiling(ratings.counts, ratings.scale, seed=seed)
    return noise_ceiling(ratings.counts[:, steps], rated_on, seed=seed)


def _evaluation(
    ratings: Ratings,
    predictions: Predictions,
    refused: Bools,
    model: Model | None,
    ceiling: Ceiling,
    request: _Options,
) -> Evaluation:
    routing = None
    if request.cut is not None and request.max_miss is not None:
        routing = route(ratings, predictions, request.cut, request.max_miss, refused)
    constant = model.constant if model else Constant.fit(ratings.counts, ratings.scale)
    filled = constant.blended(predictions, refused) if refused.any() else predictions
    threshold = (
        model.threshold if model else held_out_thresholds(ratings.counts, filled, ratings.units.clusters)
    )
    subject = "The model" if model else "The predictor"
    assessment = assess(
        ratings, filled, constant if model else None, threshold, subject=subject, refused=refused
    )
    if not (assessment.scores or routing):
        raise DissensusError(
            f"A `p_majority` alone serves only routing: add {option('cut')} and {option('max_miss')}."
            if predictions.p_majority is not None
            else "Nothing can be scored: a variance needs items with at least two ratings."
        )
    by = None
    if ratings.units.design.group is not None:
        scorer, baseline = scorers(ratings, filled, constant, threshold, refused)
        chief = {name: scorer.by_item[name] for name in chief_among(assessment.judged)}
        by = ByGroup.of(ratings, filled, chief, baseline, routing)
    if ceiling.scores.keys() & assessment.judged:
        for caveat in ceiling.caveats({name: assessment.scores[name].value for name in assessment.judged}):
            warn(caveat)
    return Evaluation(
        **vars(assessment),
        ratings=ratings,
        predictions=filled,
        model=model.description if model else None,
        name="",
        ceiling=ceiling,
        overlap=None,
        unanswered=0,
        refused=int(refused.sum()),
        routing=routing,
        by=by,
    )
