"""The mixture fitted without text: what kinds of item a data set holds, and which kind each one may be."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array
from scipy.special import betainc, expit, gammaln, softmax

from dissensus.core.arrays import Floats, Ints
from dissensus.core.scale import Scale
from dissensus.stats.dirichlet.fit import MixtureSettings, fit_mixture
from dissensus.stats.patterns import Patterns

_SETTINGS = MixtureSettings(
    components=8,
    start_concentration=10.0,
    gate_penalty=0.0,
    tilt_penalty=0.0,
    start_penalty=0.3,
    iterations=60,
)
_ROWS_TO_FIT = 600
_ROWS_TO_WEIGH = 20_000
_MOST_CONCENTRATED = 60.0
_ITEMS_PER_CONCENTRATION = 5
_FITTED_WEIGHT = 0.2
# Run to convergence, the weights would collapse onto a few components again.
_WEIGHING_ROUNDS = 30
# As if this many items had been spread evenly over the components, which matters in a small study.
_IMAGINED_ITEMS = 10.0


@dataclass(frozen=True, eq=False)
class ItemKinds:
    """One Dirichlet mixture that all items share."""

    weights: Floats  # components
    alphas: Floats  # components x levels

    def draw(self, counts: Ints, draws: int, rng: np.random.Generator) -> Floats:
        """True shares given each row's counts: rows by draws by levels."""
        chances = softmax(np.log(self.weights) + _log_evidence(self.alphas, counts), axis=1)
        # Evenly spaced points along the weights choose the components, which lowers the noise.
        passed = np.floor(chances.cumsum(axis=1) * draws + rng.random((len(counts), 1))).clip(max=draws)
        passed[:, -1] = draws
        times = np.diff(passed.astype(int), axis=1, prepend=0)
        component = np.repeat(np.tile(np.arange(len(self.weights)), len(counts)), times.ravel())
        alphas = self.alphas[component.reshape(len(counts), draws)] + counts[:, None, :]
        gammas = np.maximum(rng.standard_gamma(alphas), np.finfo(float).tiny)
        return gammas / gammas.sum(axis=2, keepdims=True)


def fit_kinds(patterns: Patterns, scale: Scale, seed: int) -> ItemKinds:
    """The default model's mixture, with a fixed family of shapes to fill the gaps between its components.

    Small panels cannot tell a few tight clusters of items from a smooth spread. Left alone, the likelihood
    picks the clusters, and its 90% intervals for variance then cover about 80%.
    """
    rng = np.random.default_rng(seed)
    counts, frequency = patterns.at_most(_ROWS_TO_FIT, rng)
    fitted = fit_mixture(counts, settings=_SETTINGS, frequency=frequency, seed=seed).population(1)
    # In a small study a component is fitted to a handful of items, and hugs their luck.
    limit = min(_MOST_CONCENTRATED, len(patterns.of_item) / _ITEMS_PER_CONCENTRATION)
    loosened = fitted.alphas[0] / (1 + fitted.alphas[0].sum(axis=1, keepdims=True) / limit)
    shapes = _ordered_shapes(len(scale)) if scale.ordered else _nominal_shapes(frequency @ counts)
    alphas = np.vstack([loosened, shapes])
    weights = np.append(
        fitted.weights[0] * _FITTED_WEIGHT, np.full(len(shapes), (1 - _FITTED_WEIGHT) / len(shapes))
    )

    counts, frequency = patterns.at_most(_ROWS_TO_WEIGH, rng)
    likelihood = softmax(_log_evidence(alphas, counts), axis=1)
    for _ in range(_WEIGHING_ROUNDS):
        items = weights * ((frequency / (likelihood @ weights)) @ likelihood) + _IMAGINED_ITEMS / len(weights)
        weights = items / items.sum()
    return ItemKinds(weights, alphas)


def _ordered_shapes(levels: int) -> Floats:
    """Binned beta densities at every position, from two camps at the ends to one narrow peak."""
    position = expit(np.linspace(-2.8, 2.8, 19))[:, None, None]
    narrowness = np.geomspace(0.4, max(4 * levels, min(levels, 15) ** 2), 9)[:, None]
    below = betainc(position * narrowness, (1 - position) * narrowness, np.linspace(0, 1, levels + 1))
    return 42 * (np.diff(below, axis=2).reshape(-1, levels) + 1e-4)


def _nominal_shapes(totals: Ints) -> Floats:
    """Each category ahead of the others by a lot or by a little."""
    overall = (totals + 1) / (totals + 1).sum()
    lead = np.array([0.97, 0.8, 0.55, 0.25])[:, None, None]
    return 10 * (lead * np.eye(len(totals)) + (1 - lead) * overall).reshape(-1, len(totals))


def _log_evidence(alphas: Floats, counts: Ints) -> Floats:
    """Rows by components. Special functions are needed once per level and count, not once per cell."""
    levels = counts.shape[1]
    row, level = np.nonzero(counts)
    cells, cell = np.unique(counts[row, level] * levels + level, return_inverse=True)
    seen = alphas.T[cells % levels]
    gained = gammaln(seen + cells[:, None] // levels) - gammaln(seen)
    sizes, size = np.unique(counts.sum(axis=1), return_inverse=True)
    total = alphas.sum(axis=1)
    holds = csr_array((np.ones(len(row)), (row, cell)), shape=(len(counts), len(cells)))
    return holds @ gained - (gammaln(total + sizes[:, None]) - gammaln(total))[size]
