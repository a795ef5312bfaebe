"""Stage two: Dirichlet mixtures that the scores gate, one without each fold and a last one on every item."""

from collections.abc import Sequence

import numpy as np
from threadpoolctl import threadpool_limits

from dissensus.core.arrays import Floats, Ints
from dissensus.core.cores import thread_map
from dissensus.core.progress import track
from dissensus.core.ratings import Ratings
from dissensus.models.default.lesson import FOLDS
from dissensus.models.store import Arrays
from dissensus.stats.dirichlet.fit import GatedMixture, MixtureSettings, fit_mixture


def fit_heads(
    ratings: Ratings, scores: Floats, folds: Ints, components: int, seed: int, weights: Floats | None = None
) -> list[GatedMixture]:
    counts = ratings.counts
    # Small binary panels have few distinct outcomes; spare components would only dilute the gate.
    settings = MixtureSettings(components=min(components, len(np.unique(counts, axis=0))))

    def fit_without(fold: int) -> GatedMixture:
        rows = folds != fold
        frequency = None if weights is None else weights[rows]
        head = fit_mixture(counts[rows], scores[rows], settings=settings, frequency=frequency, seed=seed)
        advance(1)
        return head

    with track("Calibrating", FOLDS + 1) as advance, threadpool_limits(1):
        return list(thread_map(fit_without, range(FOLDS + 1)))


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
