"""What a Dirichlet mixture says about an item's true shares, in closed form."""

from collections.abc import Callable

import numpy as np
from scipy.sparse import csr_array
from scipy.special import betainc, betaln, gammaln

from dissensus.core.arrays import Floats, Ints
from dissensus.core.predictions import Mixture
from dissensus.core.scale import Scale
from dissensus.stats import shares as summaries
from dissensus.stats.patterns import Patterns

# Lighter components are spared the special functions.
_NEGLIGIBLE = 1e-14
_SMALLEST_LOG = -300.0
# Short products beat gamma functions for speed.
_LONGEST_PRODUCT = 16


def update(prior: Mixture, counts: Floats | Ints) -> Mixture:
    """Bayes' rule: each component gains the counts, and is reweighed by how well it foresaw them."""
    evidence = log_evidence(prior.alphas, counts if prior.counts is None else counts + prior.counts)
    if prior.counts is not None:
        evidence -= log_evidence(prior.alphas, prior.counts)
        counts = counts + prior.counts
    evidence -= evidence.max(axis=1, keepdims=True)
    # Smaller chances are slow to work out, and would leave nothing where the prior rules the likeliest out.
    weights = np.exp(np.maximum(evidence, _SMALLEST_LOG, out=evidence)) * prior.weights
    weights /= weights.sum(axis=1, keepdims=True)
    if prior.is_shared:
        return Mixture(weights, prior.alphas, counts)
    return Mixture(weights, prior.alphas + counts[:, None, :])


def log_evidence(alphas: Floats, counts: Floats | Ints) -> Floats:
    """Items by components: the Dirichlet-multinomial log chance of the ratings, in the order they came.

    A fraction of a rating brings that fraction of a whole one's evidence.
    """
    sizes = counts.sum(axis=1)
    if alphas.ndim == 3:
        gained = _log_rising(alphas, counts[:, None, :]).sum(axis=2)
        return gained - _log_rising(alphas.sum(axis=2), sizes[:, None])
    # The total is one more column, with the opposite sign. Each column and whole count is worked out once.
    alphas, counts = np.column_stack([alphas, alphas.sum(axis=1)]), np.column_stack([counts, sizes])
    width = counts.shape[1]
    row, column = np.nonzero(counts)
    whole, part = np.divmod(counts[row, column], 1)
    weight = np.concatenate([1 - part, part]) * np.tile(np.where(column == width - 1, -1.0, 1.0), 2)
    used = weight != 0
    key = np.concatenate([whole, whole + 1]).astype(int) * width + np.tile(column, 2)
    keys, cell = np.unique(key[used], return_inverse=True)
    holds = csr_array((weight[used], (np.tile(row, 2)[used], cell)), shape=(len(counts), len(keys)))
    return holds @ _log_rising(alphas.T[keys % width], keys[:, None] // width)


def expected_shares(mixture: Mixture) -> Floats:
    scaled = mixture.weights / concentration(mixture)
    if not mixture.is_shared:
        return np.einsum("nc,nck->nk", scaled, mixture.alphas)
    shares = scaled @ mixture.alphas
    return shares if mixture.counts is None else shares + scaled.sum(axis=1, keepdims=True) * mixture.counts


def expected_variance(mixture: Mixture) -> Floats:
    """Raters' variance alone: doubt about where the item lies is left out."""
    steps, total = np.arange(mixture.alphas.shape[-1], dtype=float), concentration(mixture)
    squares = mixture.totals(steps**2) - mixture.totals(steps) ** 2 / total
    return np.maximum(np.einsum("nc,nc->n", mixture.weights, squares / (total + 1)), 0.0)


def expected_opposition(mixture: Mixture, scale: Scale) -> Floats:
    low, high = summaries.camp_levels(scale)
    return _average(_mean_opposition, mixture, low, high, np.ones(len(scale)))


def p_disagree(mixture: Mixture, panel_size: int | Ints) -> Floats:
    """The chance that a new panel is not unanimous."""
    sizes = np.broadcast_to(panel_size, len(mixture))
    alike = np.empty(len(mixture))
    for size in np.unique(sizes):
        rows = sizes == size
        alike[rows] = _p_unanimous(mixture if rows.all() else mixture[rows], int(size))
    return np.clip(1 - alike, 0.0, 1.0)


def p_majority(mixture: Mixture, cut_step: int) -> Floats:
    """The chance that more than half of all raters would choose `cut_step` or above."""
    is_below = np.arange(mixture.alphas.shape[-1]) < cut_step
    chance = _average(
        lambda below, above: betainc(below, above, 0.5), mixture, is_below * 1.0, ~is_below * 1.0
    )
    return np.clip(chance, 0.0, 1.0)


def concentration(mixture: Mixture) -> Floats:
    return mixture.totals(np.ones(mixture.alphas.shape[-1]))


def _mean_opposition(low: Floats, high: Floats, total: Floats) -> Floats:
    # The index is 2 S^2 min(R, 1 - R), where the camps' joint share S and its split R are independent betas.
    both = low + high
    joint_squared = both * (both + 1) / (total * (total + 1))
    # The mean of min(R, 1 - R), by a recurrence that calls the slow incomplete beta function only once.
    less, more = np.minimum(low, high), np.maximum(low, high)
    edge = np.exp((1 - both) * np.log(2) - betaln(less, more))
    smaller = (less + (more - less) * betainc(more, less, 0.5) - edge) / both
    return 2 * joint_squared * smaller.clip(min=0)


def _p_unanimous(mixture: Mixture, size: int) -> Floats:
    """The sum over levels of alpha (alpha + 1) ... (alpha + size - 1), over the same product of the total."""
    alphas, counts = mixture.alphas, mixture.counts
    if counts is None:
        by_level = _log_rising(alphas, size) - _log_rising(alphas.sum(axis=-1, keepdims=True), size)
        return (mixture.weights * np.exp(by_level).sum(axis=-1)).sum(axis=1)
    # Only the levels that hold a rating differ from the shared components.
    totals, of_item = np.unique(counts.sum(axis=1), return_inverse=True)
    log_total = _log_rising(alphas.sum(axis=1) + totals[:, None], size)
    log_unseen = _log_rising(alphas, size)
    peak = log_unseen.max(axis=1)
    unseen = np.exp(log_unseen - peak[:, None]).sum(axis=1) * np.exp(peak - log_total)
    row, level = np.nonzero(counts)
    cells, cell = np.unique(
        counts[row, level] + 1j * (level * len(totals) + of_item[row]), return_inverse=True
    )
    at, total = np.divmod(cells.imag.astype(int), len(totals))
    log_seen = _log_rising(alphas.T[at] + cells.real[:, None], size)
    gained = np.exp(log_seen - log_total[total]) - np.exp(log_unseen.T[at] - log_total[total])
    holds = csr_array((np.ones(len(row)), (row, cell)), shape=(len(counts), len(cells)))
    return np.einsum("nc,nc->n", mixture.weights, unseen[of_item] + holds @ gained)


def _average(function: Callable[..., Floats], mixture: Mixture, *by_level: Floats) -> Floats:
    """The mean over components of a costly function of their totals."""
    if mixture.counts is None:
        return (mixture.weights * function(*map(mixture.totals, by_level))).sum(axis=1)
    projection = np.column_stack(by_level)
    tallies = Patterns.of(mixture.counts @ projection)
    seen, of_item = tallies.counts, tallies.of_item
    members = csr_array((np.ones(len(mixture)), (of_item, np.arange(len(mixture)))))
    row, component = np.nonzero(members @ mixture.weights > _NEGLIGIBLE)
    values = np.zeros((len(seen), len(mixture.alphas)))
    values[row, component] = function(*(seen[row] + (mixture.alphas @ projection)[component]).T)
    return np.einsum("nc,nc->n", mixture.weights, values[of_item])


def _log_rising(alphas: Floats, counts: Floats | Ints | int) -> Floats:
    """log(a (a + 1) ... (a + count - 1)), and straight lines between whole counts."""
    whole, part = np.divmod(counts, 1)
    if (most := int(np.max(whole, initial=0))) > _LONGEST_PRODUCT:
        logs = gammaln(alphas + whole) - gammaln(alphas)
    else:
        product = np.ones(np.broadcast_shapes(alphas.shape, np.shape(whole)))
        for term in range(most):
            np.multiply(product, alphas + term, out=product, where=whole > term)
        logs = np.log(product)
    return logs + part * np.log(alphas + whole) if np.any(part) else logs
