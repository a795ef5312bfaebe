"""Score a model, or anyone's predictions, against ratings."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Unpack

import numpy as np

from dissensus.core.errors import DissensusError, warn
from dissensus.core.options import ReadOptions, Source
from dissensus.core.predictions import Predictions
from dissensus.core.ratings import Ratings
from dissensus.models.assessment import Assessment, assess, ruled_out
from dissensus.models.constant import Constant
from dissensus.models.model import Model, load
from dissensus.reading import as_ratings, read_table
from dissensus.stats.scoring.ceiling import Ceiling, noise_ceiling
from dissensus.stats.scoring.metrics import best_threshold
from dissensus.workflows.evaluate.outside_predictions import match_predictions, widen_scale


@dataclass(frozen=True, eq=False, repr=False)
class Evaluation(Assessment):
    """An `Assessment`, with what it was made from.

    Attributes:
        ceiling: What a perfect model could score with these panel sizes.
        overlap: How many items the model was trained on; None if that cannot be known.
        notes: Caveats, in sentences.
    """

    ratings: Ratings
    predictions: Predictions
    ceiling: Ceiling
    overlap: int | None
    notes: tuple[str, ...]

    def __repr__(self) -> str:
        return str(self)

    def to_dict(self) -> dict[str, Any]:
        return super().to_dict() | {
            "ceiling": self.ceiling.to_dict(),
            "overlap": self.overlap,
            "notes": list(self.notes),
        }


def evaluate(
    predictor: "Model | Predictions | Source",
    source: "Source | Ratings",
    *,
    seed: int = 0,
    **options: Unpack[ReadOptions],
) -> Evaluation:
    """Score `predictor` on the ratings in `source`.

    `predictor` is a model or its folder, or predictions from anywhere: a file or frame with `item` or `text`,
    and `p_<level>` columns, a `variance` or a `predicted` level.
    """
    if isinstance(predictor, str | os.PathLike) and Path(predictor).is_dir():
        predictor = load(predictor)
    notes = []
    if isinstance(predictor, Model):
        ratings = as_ratings(source, options, like=predictor.schema)
        if not ratings.has_text:
            raise DissensusError(
                "A model needs the texts. Name their column with --text, or their file with --texts."
            )
        predictions = predictor.predict_items(ratings.units)
        constant, threshold = predictor.constant, predictor.threshold
        overlap = int(np.isin(ratings.units.groups, predictor.trained_on).sum())
        if overlap:
            notes.append(
                f"{overlap:,} of {len(ratings):,} items have a text and context that the model was trained "
                "on, so these scores may be better than on new texts."
            )
    else:
        table = read_table(predictor.to_polars() if isinstance(predictor, Predictions) else predictor)
        ratings = as_ratings(source, options)
        if "scale" not in options:
            ratings = widen_scale(ratings, table)
        predictions = match_predictions(table, ratings)
        constant, threshold = (
            Constant.fit(ratings.counts, ratings.scale),
            best_threshold(ratings.counts, predictions),
        )
        overlap = None
        notes.append(
            "With no training data, the constant and the disagree threshold were fitted on these ratings."
        )
    if surprises := ruled_out(ratings, predictions):
        notes.append(
            f"On {surprises:,} items a rater chose a level that was given no chance. Each such rating costs "
            "27.6 nats of cross entropy; Wasserstein distance is fairer to hard labels."
        )
    assessment = assess(ratings, predictions, constant, threshold, seed)
    if not assessment.scores:
        raise DissensusError("Nothing can be scored: a variance needs items with at least two ratings.")
    for note in notes:
        warn(note)
    return Evaluation(
        **vars(assessment),
        ratings=ratings,
        predictions=predictions,
        ceiling=noise_ceiling(ratings.counts, ratings.scale, seed=seed),
        overlap=overlap,
        notes=tuple(notes),
    )
