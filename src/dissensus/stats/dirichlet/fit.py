"""Fit a Dirichlet mixture to raw counts. Per-item scores, if any, gate and tilt its components."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.cluster.vq import kmeans2
from scipy.optimize import minimize
from scipy.special import digamma, gammaln, log_softmax, softmax

from dissensus.core.arrays import Floats, Ints
from dissensus.core.predictions import Mixture

_LARGEST_LOG = 9.0
_LONGEST_PRODUCT = 24


@dataclass(frozen=True)
class MixtureSettings:
    """The penalties are L2 weights against a log likelihood summed over items."""

    components: int = 12
    start_concentration: float = 6.0
    gate_penalty: float = 8.0
    tilt_penalty: float = 80.0
    start_penalty: float = 1.0
    iterations: int = 60


@dataclass(frozen=True, eq=False)
class GatedMixture:
    """Maps an item's scores to its mixture. With no scores, every item gets the population's."""

    log_weights: Floats  # components
    log_alphas: Floats  # components x levels
    gate: Floats  # scores x components
    tilt: Floats  # scores x levels

    def __call__(self, scores: Floats) -> Mixture:
        weights = softmax(self.log_weights + scores @ self.gate, axis=1)
        return Mixture(weights, _bounded_exp(self.log_alphas) * _bounded_exp(scores @ self.tilt)[:, None, :])

    def population(self, items: int) -> Mixture:
        return self(np.zeros((items, len(self.gate))))


def fit_mixture(
    counts: Ints,
    scores: Floats | None = None,
    *,
    settings: MixtureSettings = MixtureSettings(),
    frequency: Floats | Ints | None = None,
    seed: int = 0,
) -> GatedMixture:
    """Maximise the penalised Dirichlet-multinomial likelihood. A row stands for `frequency` items."""
    scores = np.zeros((len(counts), 0)) if scores is None else scores
    weight = np.ones(len(counts)) if frequency is None else np.asarray(frequency, dtype=float)
    start = _start(counts, weight, scores.shape[1], settings, seed)
    parts = (start.log_weights, start.log_alphas, start.gate, start.tilt)
    origin = np.concatenate([part.ravel() for part in parts])
    sizes = [part.size for part in parts]
    strengths = (settings.start_penalty, settings.start_penalty, settings.gate_penalty, settings.tilt_penalty)
    penalty = np.repeat(strengths, sizes)
    likelihood = _Likelihood(counts, scores, weight)

    def unpack(vector: Floats) -> GatedMixture:
        pieces = np.split(vector, np.cumsum(sizes)[:-1])
        return GatedMixture(*(piece.reshape(part.shape) for piece, part in zip(pieces, parts, strict=True)))

    # The scores are strongly correlated. Searching along whitened directions takes several times fewer steps.
    information = (scores.T * weight) @ scores
    shapes = (weight.sum() / settings.components / 2, weight.sum() / settings.components / 4)
    basis = sparse.block_diag(
        [
            *(
                sparse.eye_array(size) / np.sqrt(shape + settings.start_penalty)
                for size, shape in zip(sizes, shapes, strict=False)
            ),
            _whitening(information / settings.components / 2, settings.gate_penalty, settings.components),
            _whitening(information / 4, settings.tilt_penalty, counts.shape[1]),
        ],
        format="csr",
    )

    def objective(position: Floats) -> tuple[float, Floats]:
        moved = basis @ position
        value, gradient = likelihood(unpack(origin + moved))
        return penalty @ moved**2 / 2 - value, basis @ (penalty * moved - gradient)

    options = {"maxiter": settings.iterations, "ftol": 1e-7}
    best = minimize(objective, np.zeros_like(origin), jac=True, method="L-BFGS-B", options=options)
    return unpack(origin + basis @ best.x)


def _whitening(information: Floats, penalty: float, columns: int) -> sparse.sparray:
    """The symmetric inverse square root of the rough curvature, for a scores-by-columns parameter."""
    values, vectors = np.linalg.eigh(information)
    return sparse.kron((vectors / np.sqrt(values + penalty)) @ vectors.T, sparse.eye_array(columns))


class _Likelihood:
    """The log likelihood and its gradient. Arrays are components by items, or by cells that hold a rating."""

    def __init__(self, counts: Ints, scores: Floats, weight: Floats) -> None:
        # Items and cells go by falling count, which `_log_rising` needs.
        order = np.argsort(-counts.sum(axis=1), kind="stable")
        counts, self.scores, self.weight = counts[order], scores[order].T.copy(), weight[order]
        self.sizes = counts.sum(axis=1)
        rows, levels = np.nonzero(counts)
        order = np.argsort(-counts[rows, levels], kind="stable")
        self.rows, self.levels = rows[order], levels[order]
        self.cells = counts[self.rows, self.levels]
        self.level_of_cell = sparse.csr_array(
            (np.ones(len(rows)), (self.levels, np.arange(len(rows)))), shape=(counts.shape[1], len(rows))
        )

    def __call__(self, model: GatedMixture) -> tuple[float, Floats]:
        base, tilt = _bounded_exp(model.log_alphas), _bounded_exp(model.tilt.T @ self.scores)
        log_prior = log_softmax(model.log_weights[:, None] + model.gate.T @ self.scores, axis=0)
        seen = base.take(self.levels, axis=1) * tilt[self.levels, self.rows]
        log_total, total_slope = _log_rising(base @ tilt, self.sizes)
        log_seen, seen_slope = _log_rising(seen, self.cells)
        joint = log_prior - log_total + [np.bincount(self.rows, row, len(self.sizes)) for row in log_seen]
        peak = joint.max(axis=0)
        posterior = np.exp(joint - peak)
        evidence = posterior.sum(axis=0)
        posterior *= self.weight / evidence

        by_total = posterior * total_slope
        by_cell = posterior.take(self.rows, axis=1) * seen * seen_slope
        by_tilt = -(base.T @ by_total) * tilt
        by_tilt[self.levels, self.rows] += by_cell.sum(axis=0)
        by_gate = posterior - np.exp(log_prior) * self.weight
        gradient = (
            by_gate.sum(axis=1),
            (self.level_of_cell @ by_cell.T).T - base * (by_total @ tilt.T),
            self.scores @ by_gate.T,
            self.scores @ by_tilt.T,
        )
        return float(self.weight @ (peak + np.log(evidence))), np.concatenate(
            [part.ravel() for part in gradient]
        )


def _log_rising(alphas: Floats, falling_counts: Ints) -> tuple[Floats, Floats]:
    """log(a (a + 1) ... (a + count - 1)) and its slope. Short products beat gamma functions for speed."""
    product, slope = np.ones_like(alphas), np.zeros_like(alphas)
    *reach, long = np.searchsorted(-falling_counts, -np.arange(_LONGEST_PRODUCT + 1))
    for term, end in enumerate(reach):
        if end > long:
            factor = alphas[:, long:end] + term
            product[:, long:end] *= factor
            slope[:, long:end] += 1 / factor
    value = np.log(product)
    start, stop = alphas[:, :long], alphas[:, :long] + falling_counts[:long]
    value[:, :long], slope[:, :long] = gammaln(stop) - gammaln(start), digamma(stop) - digamma(start)
    return value, slope


def _bounded_exp(logs: Floats) -> Floats:
    return np.exp(np.clip(logs, -_LARGEST_LOG, _LARGEST_LOG))


def _start(counts: Ints, weight: Floats, width: int, settings: MixtureSettings, seed: int) -> GatedMixture:
    """Components at the k-means centres of smoothed cumulative shares."""
    rng = np.random.default_rng(seed)
    overall = weight @ counts + 0.5
    smoothed = (counts + overall / overall.sum()) / (counts.sum(axis=1, keepdims=True) + 1)
    sample = smoothed[rng.choice(len(counts), 4000, p=weight / weight.sum())].cumsum(axis=1)
    distinct = len(np.unique(sample.round(6), axis=0))
    centres, nearest = kmeans2(sample, min(settings.components, distinct), minit="++", seed=rng)
    # With fewer distinct items than components, the spare ones are copies.
    used = np.arange(settings.components) % len(centres)
    shares = np.diff(centres[used], axis=1, prepend=0.0)
    return GatedMixture(
        np.log((np.bincount(nearest, minlength=len(centres))[used] + 1) / len(sample)),
        np.log(settings.start_concentration * np.maximum(shares, 1e-4)),
        np.zeros((width, settings.components)),
        np.zeros((width, counts.shape[1])),
    )
