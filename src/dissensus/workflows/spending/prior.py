"""What is believed of each item before its own ratings count: the start of `estimate` and `plan`."""

import numpy as np

from dissensus.core.errors import DissensusError, warn
from dissensus.core.items import Items
from dissensus.core.options import PathArg, ReadOptions, Source
from dissensus.core.predictions import Mixture
from dissensus.core.progress import log, showing, track
from dissensus.core.ratings import Ratings
from dissensus.models.fitting import fit_model
from dissensus.models.method import Ability
from dissensus.models.model import Model, load
from dissensus.reading import as_ratings
from dissensus.stats.dirichlet.population import flat_prior, population_prior

FEWEST_ITEMS_TO_LEARN = 20
_ITEMS_AT_ONCE = 8192


def open_inputs(
    source: "Source | Ratings", model: Model | PathArg | None, encoder: str | None, options: ReadOptions
) -> tuple[Ratings, Model | None]:
    """Every item, rated or not, and the model if one is given."""
    if model is None:
        return as_ratings(source, options, keep_unrated=True), None
    if encoder is not None:
        raise DissensusError("A model brings its own encoder. Give --model or --encoder, not both.")
    model = model if isinstance(model, Model) else load(model)
    model.method.require(Ability.POSTERIOR, "Weighing ratings against a model")
    ratings = as_ratings(source, options, like=model.schema, keep_unrated=True)
    if not ratings.has_text:
        raise DissensusError(
            "The model predicts from texts, and these items have none. Name their column with --text, join "
            "them with --texts FILE, or leave out --model."
        )
    if model.schema.has_context and not ratings.has_context:
        # Without its context, an item that the model was trained on would pass for new, and count twice.
        raise DissensusError(
            "The model was trained with a context for each text, and these items have none. Name its column "
            "with a second --text, or leave out --model."
        )
    return ratings, model


def prior_for(ratings: Ratings, model: Model | None, encoder: str | None, seed: int) -> Mixture:
    """No item's prior is a prediction made from its own ratings."""
    if len(ratings.scale) < 2:
        raise DissensusError(
            f"Every rating is {ratings.scale.levels[0]!r}, so the other levels are unknown. "
            "List them all with --scale a,b,c."
        )
    if model is not None:
        return _predict_prior(model, ratings.units)
    sizes = ratings.counts.sum(axis=1)
    rated = sizes > 0
    texts = len(np.unique(ratings.units.groups[rated])) if ratings.has_text else 0
    if rated.sum() < FEWEST_ITEMS_TO_LEARN:
        warn(
            f"Learning from this file takes {FEWEST_ITEMS_TO_LEARN} rated items, and it has {rated.sum()}. "
            "No text is used: each item starts from equal shares. Give --model, or rate more items first."
        )
        return flat_prior(len(ratings), len(ratings.scale))
    if (sizes > 1).sum() < FEWEST_ITEMS_TO_LEARN:
        warn(
            "Too few items have two ratings to show how far raters disagree, so the weight of a rating and "
            "the intervals are guesses. Give --model, or rate some items again."
        )
    if texts < FEWEST_ITEMS_TO_LEARN:
        warn(
            f"Learning from texts takes {FEWEST_ITEMS_TO_LEARN} different rated ones, and there are {texts}. "
            "No text is used: each item starts from the other items' ratings. If the items do have texts, "
            "name them with --text or --texts."
        )
        return population_prior(ratings.counts, seed)
    log.info(f"Fitting the default model on {rated.sum():,} rated items.")
    return _predict_prior(fit_model(ratings.rated(), encoder=encoder, seed=seed), ratings.units)


def _predict_prior(model: Model, items: Items) -> Mixture:
    parts = []
    with track("Predicting from the texts", len(items)) as advance, showing():
        for batch in items.batches(_ITEMS_AT_ONCE):
            parts.append(model.method.priors(batch))
            advance(len(batch))
    return Mixture(
        np.concatenate([part.weights for part in parts]), np.concatenate([part.alphas for part in parts])
    )
