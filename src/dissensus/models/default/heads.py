"""Stage two: Dirichlet mixtures that the scores gate, one without each fold and a last one on every item."""

from collections.abc import Sequence

import numpy as np

from dissensus.core.arrays import Floats, Ints
from dissensus.core.ratings import Ratings
from dissensus.models.default.lesson import FOLDS
from dissensus.models.store import Arrays
from dissensus.stats.dirichlet.gate import GatedMixture, fit_gates


def fit_heads(
    ratings: Ratings, scores: Floats, folds: Ints, components: int, seed: int, weights: Floats | None = None
) -> list[GatedMixture]:
    subsets = [folds != fold for fold in range(FOLDS + 1)]
    return fit_gates(
        ratings.counts, ratings.scale, scores, subsets, directions=components, weights=weights, seed=seed
    )


def heads_to_arrays(heads: Sequence[GatedMixture]) -> Arrays:
    return {
        "log_weights": np.stack([head.log_weights for head in heads]),
        "log_alphas": np.stack([head.log_alphas for head in heads]),
        "gate": np.stack([head.gate for head in heads]),
        "tilt": np.stack([head.tilt for head in heads]),
    }


def heads_from_arrays(arrays: Arrays) -> list[GatedMixture]:
    stacks = (arrays[name] for name in ("log_weights", "log_alphas", "gate", "tilt"))
    return [GatedMixture(*own) for own in zip(*stacks, strict=True)]
