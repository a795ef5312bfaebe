"""How common each kind of item is: over all items, or given each item's scores.

    log weight of kind k for item i = smooth(k) + sum over s of score(i, s) smooth_s(k) + constant(i)

The smooth functions maximise the marginal likelihood under a Gaussian prior (g-modelling: Efron, Biometrika
2016). Without that prior the likelihood picks a few clusters of items, and intervals are too narrow.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import softmax

from dissensus.core.arrays import Floats, Ints
from dissensus.core.errors import warn
from dissensus.core.messages import option
from dissensus.stats.dirichlet.kinds import Kinds
from dissensus.stats.dirichlet.posterior import log_evidence
from dissensus.stats.solvers import minimise

_ITERATIONS = 200
# Nats an item, over the last ten iterations.
_STILL_GAINING = 1e-4
# Single precision holds the product of two such chances.
_SMALLEST_LOG = -40.0
_ROWS_AT_ONCE = 512
# Pairs of ratings at which fine detail gets half of its variance.
_PAIRS_FOR_DETAIL = 10_000


@dataclass(frozen=True, eq=False)
class Evidence:
    """What some rows of counts say about the kinds.

    Attributes:
        chances: Rows by kinds: the chance of the counts, over that under the likeliest kind.
        items: How many items each row stands for.
        sizes: The number of ratings in each row.
    """

    chances: Floats
    items: Floats | Ints
    sizes: Floats | Ints

    @classmethod
    def of(cls, kinds: Kinds, counts: Floats | Ints, items: Floats | Ints) -> "Evidence":
        chances = log_evidence(kinds.alphas, counts).astype(np.float32)
        chances -= chances.max(axis=1, keepdims=True)
        np.exp(np.maximum(chances, _SMALLEST_LOG, out=chances), out=chances)
        return cls(chances, items, counts.sum(axis=1))

    def __getitem__(self, rows: Ints) -> "Evidence":
        return Evidence(self.chances[rows], self.items[rows], self.sizes[rows])

    def shared_out(self, weights: Floats, amounts: Floats | Ints) -> Floats:
        """Each row's amount, split among the kinds by their posterior chances, and summed."""
        evidence = self.chances @ weights.astype(np.float32)
        return weights * ((amounts / evidence).astype(np.float32) @ self.chances)

    def rough_weights(self, weights: Floats, rounds: int) -> Floats:
        """A few rounds of expectation-maximisation."""
        start = weights
        for _ in range(rounds):
            weights = (self.shared_out(weights, self.items) + start) / (self.items.sum() + 1)
        return weights


@dataclass(frozen=True, eq=False)
class Weights:
    log_weights: Floats  # kinds
    gate: Floats  # scores x kinds
    converged: bool


def fit_weights(
    kinds: Kinds, evidence: Evidence, scores: Floats | None = None, gate_basis: Floats | None = None
) -> Weights:
    """`gate_basis`, kinds by functions, holds the ways in which `scores` may move the log weights."""
    items = evidence.items
    if scores is None or gate_basis is None:
        scores, gate_basis = np.zeros((len(items), 0)), np.zeros((len(kinds.weights), 0))
    likely = evidence.rough_weights(kinds.weights, 3)
    gated, gated_variances = principal_axes(gate_basis, likely)
    # Steep slopes alone would send every item to an end. With a parabola, they move a narrow bell instead.
    main = gated[:, -3:]
    first, second = np.triu_indices(main.shape[1])
    bowls = 4 * np.hstack([main, main[:, first] * main[:, second]])
    own, own_variances = principal_axes(np.hstack([kinds.smooth_basis(detail_for(evidence)), bowls]), likely)
    strengths, axes = np.linalg.eigh((scores.T * items) @ scores)
    inputs = np.column_stack([np.ones(len(scores)), scores @ axes]).astype(np.float32)
    # On uncorrelated axes, scaled by the rough curvature, the search takes several times fewer steps.
    curvature = np.append(items.sum() * own_variances, np.outer(strengths.clip(min=0), gated_variances))
    scaling = 1 / np.sqrt(0.4 * curvature + 1)

    def table(coefficients: Floats) -> Floats:
        first, rest = np.split(coefficients, [own.shape[1]])
        gate = rest.reshape(len(strengths), gated.shape[1]) @ gated.T
        return np.vstack([np.log(kinds.weights) + own @ first, gate])

    def objective(position: Floats) -> tuple[float, Floats]:
        coefficients = position * scaling
        value, slopes = _log_likelihood(table(coefficients), inputs, evidence)
        slope = np.append(slopes[0] @ own, slopes[1:] @ gated)
        return coefficients @ coefficients / 2 - value, (coefficients - slope) * scaling

    position, values = minimise(objective, len(scaling), _ITERATIONS, 1e-6)
    still_gaining = len(values) > _ITERATIONS and values[-10:][0] - values[-1] > _STILL_GAINING * items.sum()
    best = table(position * scaling)
    return Weights(best[0], axes @ best[1:], not still_gaining)


def warn_unless_converged(*fits: Weights) -> None:
    if not all(fit.converged for fit in fits):
        warn(
            "The fit of the prior did not converge, so estimates and their intervals "
            f"may be off. On a wide scale, fewer levels may help ({option('round_to')})."
        )


def detail_for(evidence: Evidence) -> float:
    """It takes many items with several ratings each to tell fine differences between kinds."""
    pairs = evidence.items @ np.clip(evidence.sizes - 1, 0, 20)
    return float(np.sqrt(pairs / (pairs + _PAIRS_FOR_DETAIL)))


def principal_axes(basis: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """The basis turned onto axes that are uncorrelated under `weights`, and their variances, largest last."""
    centred = basis - weights @ basis
    variances, axes = np.linalg.eigh((centred.T * weights) @ centred)
    return centred @ axes, variances.clip(min=0)


def _log_likelihood(table: Floats, inputs: Floats, evidence: Evidence) -> tuple[float, Floats]:
    """And its slope in `table`, which is inputs by kinds."""
    items = evidence.items
    if len(table) == 1:
        weights = softmax(table[0]).clip(min=np.exp(_SMALLEST_LOG))
        value = items @ np.log(evidence.chances @ weights.astype(np.float32), dtype=float)
        return float(value), (evidence.shared_out(weights, items) - items.sum() * weights)[None]
    value, slopes, table = 0.0, np.zeros(table.shape), table.astype(np.float32)
    for start in range(0, len(items), _ROWS_AT_ONCE):
        part = slice(start, start + _ROWS_AT_ONCE)
        prior = inputs[part] @ table
        prior -= prior.max(axis=1, keepdims=True)
        np.exp(np.maximum(prior, _SMALLEST_LOG, out=prior), out=prior)
        joint = prior * evidence.chances[part]
        total, chance = prior.sum(axis=1), joint.sum(axis=1)
        weighted = inputs[part].T * items[part].astype(np.float32)
        slopes += (weighted / chance) @ joint - (weighted / total) @ prior
        value += items[part] @ np.log(chance / total, dtype=float)
    return float(value), slopes
