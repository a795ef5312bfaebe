"""What is believed of each item before its own ratings count, and how those count."""

from dataclasses import dataclass
from numbers import Real

import numpy as np

from dissensus.core.arrays import Bools, Floats, Ints
from dissensus.core.criteria import Criteria
from dissensus.core.cuts import Cut, cuts_for
from dissensus.core.errors import DissensusError, warn
from dissensus.core.messages import FILE, LEVEL, counted, option
from dissensus.core.options import PathArg, ReadOptions, Source
from dissensus.core.predictions import Mixture
from dissensus.core.progress import log, showing, track
from dissensus.core.ratings import Ratings
from dissensus.encoders import Encoder
from dissensus.models.fitting import EncoderArg, fit_model, open_encoders
from dissensus.models.method import Ability, Prior
from dissensus.models.model import Model, Models, open_models
from dissensus.models.registry import DEFAULT_METHOD
from dissensus.models.sharing import sharing
from dissensus.reading import read_criteria
from dissensus.stats.dirichlet.population import fit_population
from dissensus.stats.spending.leans import Leans
from dissensus.stats.spending.planning import Goal

FEWEST_ITEMS_TO_LEARN = 20
_ITEMS_AT_ONCE = 8192
_HIGHEST_COST = 1000


@dataclass(frozen=True, eq=False)
class Evidence:
    """One criterion's items: each one's posterior is `prior` updated by `counts`.

    Attributes:
        knows_spread: Whether the prior has seen an item rated twice, without which disagreement is a guess.
    """

    ratings: Ratings
    prior: Mixture
    counts: Floats | Ints
    panel_size: int
    knows_spread: bool

    @property
    def unfamiliar(self) -> Bools | None:
        return self.prior.unfamiliar if isinstance(self.prior, Prior) else None

    @property
    def unjudged(self) -> Bools:
        """The items that neither a person nor the model has judged."""
        unrated: Bools = self.ratings.sizes == 0
        return np.zeros_like(unrated) if self.unfamiliar is None else self.unfamiliar & unrated


def open_inputs(
    source: "Source | Ratings | Criteria[Ratings]",
    model: Model | Models | PathArg | None,
    encoder: EncoderArg,
    options: ReadOptions,
    *,
    by: str | None = None,
) -> tuple[Criteria[Ratings], Models | None]:
    """Every item, rated or not, and the model if one is given."""
    if model is None:
        return read_criteria(source, options, keep_unrated=True, by=by), None
    if encoder:
        raise DissensusError(
            f"A model brings its own encoder. Give {option('model')} or {option('encoder')}, not both."
        )
    models = open_models(model)
    for each in models.values():
        each.method.require(Ability.POSTERIOR, "Weighing ratings against a model")
    study = read_criteria(source, options, like=models.schemas, keep_unrated=True, by=by)
    for name, ratings in study.items():
        _check_suits(models[name], ratings)
    return study, models


def goals_for(study: Criteria[Ratings], cut: Cut, miss_cost: float | None) -> dict[str, Goal]:
    cost = 1.0 if miss_cost is None else miss_cost
    if miss_cost is not None and cut is None:
        raise DissensusError(f"{option('miss_cost')} is about a decision. Name one with {option(cut=LEVEL)}.")
    if not isinstance(cost, Real) or not 1 / _HIGHEST_COST <= cost <= _HIGHEST_COST:
        raise DissensusError(
            f"{option('miss_cost')} is how many false alarms a miss costs: a number from "
            f"{1 / _HIGHEST_COST} to {_HIGHEST_COST}, not {cost!r}."
        )
    scales = {name: ratings.scale for name, ratings in study.items()}
    return {
        name: Goal(scales[name].ordered, None if level is None else scales[name].cut_step(level), float(cost))
        for name, level in cuts_for(scales, cut).items()
    }


def weigh(
    study: Criteria[Ratings], models: Models | None, encoder: EncoderArg, seed: int, ignore_raters: bool
) -> Criteria[Evidence]:
    encoders = encoders_for(study, encoder) if models is None else models.encoders
    model_of = {} if models is None else {study[name]: models[name] for name in study}

    def weigh_one(ratings: Ratings) -> Evidence:
        model = model_of.get(ratings)
        prior = learn_prior(ratings, encoders, seed) if model is None else predict_prior(model, ratings)
        leans = None if ignore_raters else Leans.fit(ratings, prior)
        if leans:
            log.info(
                "Raters differ, so each item's ratings count in the light of who gave them. "
                f"{option(ignore_raters=True)} counts them as they stand."
            )
        counts = leans.as_pool(ratings, prior) if leans else ratings.counts
        knows_spread = bool((ratings.sizes > 1).any()) if model is None else not model.withheld
        if model and model.withheld:
            warn("The model never saw an item rated twice, so how much a rating counts is a guess.")
        evidence = Evidence(ratings, prior, counts, (model or ratings).panel_size, knows_spread)
        if unjudged := int(evidence.unjudged.sum()):
            warn(
                f"For {counted(unjudged, 'unrated item')}, marked unfamiliar, the text is unlike those that "
                "the model learnt from, so its figures say little. Have a person rate each."
            )
        return evidence

    with sharing(encoders, len(study)):
        return study.map(weigh_one)


def encoders_for(study: Criteria[Ratings], encoder: EncoderArg) -> tuple[Encoder, ...]:
    return open_encoders(encoder, DEFAULT_METHOD, any(ratings.has_text for ratings in study.values()))


def learn_prior(ratings: Ratings, encoders: tuple[Encoder, ...], seed: int) -> Mixture:
    """From the default model, fitted on these items; with nothing for it to read, from all their ratings."""
    if len(ratings.scale) < 2:
        raise DissensusError(
            f"Every rating is {ratings.scale.levels[0]!r}, so the other levels are unknown. "
            f"List them all with {option(scale='a,b,c')}."
        )
    sizes, readable = ratings.sizes, ratings.has_text or ratings.units.inputs
    if (rated := int((sizes > 0).sum())) < FEWEST_ITEMS_TO_LEARN:
        warn(
            f"Learning from this file takes {FEWEST_ITEMS_TO_LEARN} rated items, and it has {rated}. "
            f"Only the ratings are used, so the estimates are rough. Give {option('model')}, or rate more "
            "items first."
        )
        return fit_population(ratings.counts, ratings.scale)
    if (sizes > 1).sum() < FEWEST_ITEMS_TO_LEARN:
        warn(
            "Too few items have two ratings to show how far raters disagree, so how much a rating counts "
            f"is a guess. Give {option('model')}, or rate some items again."
        )
    distinct = _distinct_rated(ratings) if readable else 0
    if distinct < FEWEST_ITEMS_TO_LEARN:
        warn(
            f"Learning from texts takes {FEWEST_ITEMS_TO_LEARN} different rated ones, and there are "
            f"{distinct}. No text is used: each item starts from how all the items were rated. If the items "
            f"do have texts, name them with {option('text')} or {option('texts')}."
        )
        return fit_population(ratings.counts, ratings.scale)
    log.info(f"Fitting the default model on {rated:,} rated items.")
    return predict_prior(fit_model(ratings.rated(), encoder=encoders, seed=seed), ratings)


def reads_text(ratings: Ratings) -> bool:
    """Whether `learn_prior` has enough texts to use them."""
    return ratings.has_text and _distinct_rated(ratings) >= FEWEST_ITEMS_TO_LEARN


def _distinct_rated(ratings: Ratings) -> int:
    return len(np.unique(ratings.units.text_keys[ratings.counts.any(axis=1)]))


def _check_suits(model: Model, ratings: Ratings) -> None:
    if model.schema.has_text and not ratings.has_text:
        raise DissensusError(
            "The model predicts from texts, and these items have none. Name their column with "
            f"{option('text')}, join them with {option(texts=FILE)}, or leave out {option('model')}."
        )
    if model.schema.has_context and not ratings.has_context:
        # Without its context, an item that the model was trained on would pass for new, and count twice.
        raise DissensusError(
            "The model was trained with a context for each text, and these items have none. Name its column "
            f"second in {option('text')}, or leave out {option('model')}."
        )


def predict_prior(model: Model, ratings: Ratings) -> Prior:
    model.check_inputs(ratings.units)
    parts = []
    with track("Predicting", len(ratings)) as advance, showing():
        for batch in ratings.units.batches(_ITEMS_AT_ONCE):
            parts.append(model.method.priors(batch))
            advance(len(batch))
    whole = Mixture.concatenate(parts)
    marks = [each.unfamiliar for each in parts if each.unfamiliar is not None]
    return Prior(whole.weights, whole.alphas, unfamiliar=np.concatenate(marks) if marks else None)
