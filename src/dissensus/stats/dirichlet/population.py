"""Priors that use no text."""

import numpy as np

from dissensus.core.arrays import Floats, Ints
from dissensus.core.predictions import Mixture
from dissensus.core.scale import Scale
from dissensus.stats.dirichlet.fit import fit_mixture
from dissensus.stats.dirichlet.item_kinds import fit_kinds
from dissensus.stats.patterns import Patterns

_FOLDS = 5
_MOST_ITEMS_TO_FIT = 20_000
_FLAT_STRENGTH = 2.0


def fit_population(counts: Floats | Ints, scale: Scale, frequency: Ints | None = None) -> Mixture:
    """The one prior that describes all these items, once for each row. A row stands for `frequency` items."""
    whole = np.rint(counts).astype(int)
    rated = whole.any(axis=1)
    if not rated.any():
        return Mixture(np.broadcast_to(1.0, (len(counts), 1)), np.full((1, len(scale)), 2 / len(scale)))
    items = np.repeat(whole[rated], 1 if frequency is None else frequency[rated], axis=0)
    kinds = fit_kinds(Patterns.of(items), scale, 0)
    return Mixture(np.broadcast_to(kinds.weights, (len(counts), len(kinds.weights))), kinds.alphas)


def population_prior(counts: Ints, seed: int) -> Mixture:
    """For each item, the mixture that describes the other items. It takes at least two rated ones."""
    shuffled = np.random.default_rng(seed).permutation(len(counts))
    rated = shuffled[counts[shuffled].any(axis=1)][:_MOST_ITEMS_TO_FIT]
    fold = np.zeros(len(counts), dtype=int)
    fold[rated] = np.arange(len(rated)) % _FOLDS
    weights, alphas = [], []
    for held_out in range(_FOLDS):
        patterns, frequency = np.unique(counts[rated[fold[rated] != held_out]], axis=0, return_counts=True)
        fitted = fit_mixture(patterns, frequency=frequency, seed=seed).population(1)
        weights.append(fitted.weights)
        alphas.append(fitted.alphas)
    return Mixture(np.concatenate(weights), np.concatenate(alphas))[fold]


def flat_prior(items: int, levels: int) -> Mixture:
    """Two imaginary ratings spread over the levels: Laplace's rule, on a binary scale."""
    return Mixture(np.ones((items, 1)), np.full((items, 1, levels), _FLAT_STRENGTH / levels))
