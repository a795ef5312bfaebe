"""The prior that uses no text: what kinds of item a data set holds, and how many of each."""

import numpy as np
from scipy.special import softmax

from dissensus.core.arrays import Floats, Ints
from dissensus.core.predictions import Mixture
from dissensus.core.scale import Scale
from dissensus.stats.dirichlet.kinds import Kinds, habit_classes
from dissensus.stats.dirichlet.weights import Evidence, fit_weights, warn_unless_converged
from dissensus.stats.patterns import Patterns

_ROWS_TO_WEIGH = 2500
_ROWS_FOR_HABITS = 600
# Towards the raters' habits: the most ratings that count from an item, and those imagined at each level.
_MOST_RATINGS, _IMAGINED_RATINGS = 8, 10
# The rarest kinds, which together take this share of the items, are dropped for speed.
_UNNEEDED = 0.003


def fit_population(counts: Floats | Ints, scale: Scale, frequency: Ints | None = None) -> Mixture:
    """The one prior that describes all these items, once for each row. A row stands for `frequency` items."""
    kinds, weights = fit_kinds(Patterns.of(counts, frequency), scale)
    return Mixture(np.broadcast_to(weights, (len(counts), len(weights))), kinds.alphas)


def fit_kinds(patterns: Patterns, scale: Scale) -> tuple[Kinds, Floats]:
    """The kinds that these items need, with the raters' favourite levels built in, and their weights."""
    rng, rated = np.random.default_rng(0), patterns.rated()
    counts, items = rated.at_most(_ROWS_TO_WEIGH, rng)
    kinds = Kinds.of(scale, counts)
    if not len(counts):
        return kinds, kinds.weights
    kinds = _with_habits(kinds, *rated.at_most(_ROWS_FOR_HABITS, rng))
    evidence = Evidence.of(kinds, counts, items)
    fit = fit_weights(kinds, evidence)
    warn_unless_converged(fit)
    weights = softmax(fit.log_weights)
    used = evidence.shared_out(weights, items) / items.sum()
    order = np.argsort(used)
    needed = kinds.is_loose.copy()
    needed[order] |= used[order].cumsum() > _UNNEEDED
    return kinds.take(needed), weights[needed] / weights[needed].sum()


def _with_habits(kinds: Kinds, counts: Floats | Ints, items: Ints) -> Kinds:
    """Scale each class of levels by how many times more often it is chosen than the items' kinds explain."""
    classes, sizes = habit_classes(kinds.scale), counts.sum(axis=1)
    ratings = items * np.minimum(sizes, _MOST_RATINGS)
    seen = np.bincount(classes, (ratings / sizes) @ counts) + _IMAGINED_RATINGS
    favoured, bent = np.ones(len(seen)), kinds
    for _ in range(2 if len(seen) < len(classes) else 8):
        evidence = Evidence.of(bent, counts, items)
        expected = evidence.shared_out(evidence.rough_weights(kinds.weights, 8), ratings) @ bent.shapes
        favoured = seen / (np.bincount(classes, expected) / favoured + _IMAGINED_RATINGS)
        bent = kinds.favouring(favoured[classes])
    return bent
