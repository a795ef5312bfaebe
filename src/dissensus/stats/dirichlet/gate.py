"""The prior that uses an item's scores: they make some kinds of item likelier than others."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import softmax
from threadpoolctl import threadpool_limits

from dissensus.core.arrays import Bools, Floats, Ints
from dissensus.core.cores import thread_map
from dissensus.core.predictions import Mixture
from dissensus.core.progress import track
from dissensus.core.scale import Scale
from dissensus.stats.dirichlet.kinds import Kinds
from dissensus.stats.dirichlet.population import fit_kinds
from dissensus.stats.dirichlet.weights import (
    Evidence,
    Weights,
    detail_for,
    fit_weights,
    principal_axes,
    warn_unless_converged,
)
from dissensus.stats.patterns import Patterns
from dissensus.stats.shares import shares_of

DIRECTIONS = 24
# A gate has a few hundred numbers, which more items would not sharpen.
_MOST_ITEMS = 50_000
_RIDGE = 30.0
# The prior's scale for the slope on any score, and on a blend of them that predicts the shares.
_PLAIN, _PREDICTIVE = 0.3, 5.0
_LARGEST_LOG = 9.0


@dataclass(frozen=True, eq=False)
class GatedMixture:
    """Maps an item's scores to its mixture.

    Only in models of format 1 does `tilt` have columns: by them, the scores also scale each level.
    """

    log_weights: Floats  # components
    log_alphas: Floats  # components x levels
    gate: Floats  # scores x components
    tilt: Floats  # scores x levels

    def __call__(self, scores: Floats) -> Mixture:
        weights = softmax(self.log_weights + scores @ self.gate, axis=1)
        if not self.tilt.shape[1]:
            return Mixture(weights, np.exp(self.log_alphas))
        return Mixture(weights, _bounded_exp(self.log_alphas) * _bounded_exp(scores @ self.tilt)[:, None, :])


def fit_gates(
    counts: Ints,
    scale: Scale,
    scores: Floats,
    subsets: Sequence[Bools],
    *,
    directions: int = DIRECTIONS,
    weights: Floats | None = None,
    seed: int = 0,
) -> list[GatedMixture]:
    """One fit for each subset of the items, from centred scores. An item counts by its `weights`.

    The fits share their kinds, so that their mixtures join cheaply. The scores can move the kinds' weights in
    so many `directions` and, on a nominal scale, in one more for each category.
    """
    kinds, _ = fit_kinds(Patterns.of(counts), scale)
    sample = np.sort(np.random.default_rng(seed).permutation(len(counts))[:_MOST_ITEMS])
    counts, scores = counts[sample], scores[sample]
    evidence = Evidence.of(kinds, counts, np.ones(len(counts)) if weights is None else weights[sample])

    def fit_on(subset: Bools) -> Weights:
        rows = np.flatnonzero(subset[sample])
        own, emphasis = evidence[rows], _emphasis(counts[rows], scale, scores[rows])
        basis = _gate_basis(kinds, own)[:, -directions - (0 if scale.ordered else len(scale)) :]
        fit = fit_weights(kinds, own, scores[rows] @ emphasis, basis)
        advance(1)
        return Weights(fit.log_weights, emphasis @ fit.gate, fit.converged)

    with track("Calibrating", len(subsets)) as advance, threadpool_limits(1):
        fits = list(thread_map(fit_on, subsets))
    warn_unless_converged(*fits)
    no_tilt = np.zeros((scores.shape[1], 0))
    return [GatedMixture(fit.log_weights, np.log(kinds.alphas), fit.gate, no_tilt) for fit in fits]


def _gate_basis(kinds: Kinds, evidence: Evidence) -> Floats:
    """Kinds by directions, the freest last. Scores can pin an item's place down closely, by a steep slope."""
    parts = [0.18 * kinds.smooth_basis(detail_for(evidence)), 0.7 * kinds.outlines]
    if kinds.scale.ordered:
        parts += [3 * kinds.places, 3 * (kinds.places - 0.5) ** 2]
    return principal_axes(np.column_stack(parts), evidence.rough_weights(kinds.weights, 3))[0]


def _emphasis(counts: Ints, scale: Scale, scores: Floats) -> Floats:
    """Scores by scores: stretches the blends of them that predict the shares, for the prior to spare."""
    sizes, observed, levels = counts.sum(axis=1), shares_of(counts), len(scale)
    if scale.ordered:
        observed = observed @ np.cos(
            np.pi * np.outer(np.arange(levels) + 0.5, np.arange(1, min(levels, 5))) / levels
        )
    weighted, identity = scores.T * (sizes / (sizes + 1.5)), np.eye(scores.shape[1])
    slopes = np.linalg.solve(
        weighted @ scores + _RIDGE * identity, weighted @ (observed - observed.mean(axis=0))
    )
    blends = slopes / max((scores @ slopes).std(axis=0).max(initial=0), 1e-9)
    return np.linalg.cholesky(_PLAIN**2 * identity + _PREDICTIVE**2 * blends @ blends.T)


def _bounded_exp(logs: Floats) -> Floats:
    return np.exp(np.clip(logs, -_LARGEST_LOG, _LARGEST_LOG))
