"""What a Dirichlet mixture says about an item's true shares. All but the intervals are closed forms."""

import numpy as np
from scipy.special import betainc, betaln, gammaln, softmax

from dissensus.core.arrays import Floats, Ints
from dissensus.core.predictions import Mixture
from dissensus.core.scale import Scale
from dissensus.stats import shares as summaries

_CELLS_AT_ONCE = 2_000_000


def update(prior: Mixture, counts: Ints) -> Mixture:
    """The posterior after seeing each item's counts."""
    alphas = prior.alphas + counts[:, None, :]
    evidence = _log_beta(alphas) - _log_beta(prior.alphas)
    with np.errstate(divide="ignore"):
        return Mixture(softmax(np.log(prior.weights) + evidence, axis=1), alphas)


def expected_shares(mixture: Mixture) -> Floats:
    return np.einsum("nc,nck->nk", mixture.weights / mixture.alphas.sum(axis=2), mixture.alphas)


def expected_variance(mixture: Mixture) -> Floats:
    """Raters' variance alone: doubt about where the item lies is left out."""
    total = mixture.alphas.sum(axis=2)
    return _average(mixture, summaries.variance(mixture.alphas / total[..., None]) * total / (total + 1))


def expected_opposition(mixture: Mixture, scale: Scale) -> Floats:
    # The index is 2 S^2 min(R, 1 - R), where the camps' joint share S and its split R are independent betas.
    low, high = summaries.camp_totals(mixture.alphas, scale)
    both, total = low + high, mixture.alphas.sum(axis=2)
    joint_squared = both * (both + 1) / (total * (total + 1))
    # The mean of min(R, 1 - R), by a recurrence that calls the slow incomplete beta function only once.
    less, more = np.minimum(low, high), np.maximum(low, high)
    edge = np.exp((1 - both) * np.log(2) - betaln(less, more))
    smaller = (less + (more - less) * betainc(more, less, 0.5) - edge) / both
    return _average(mixture, 2 * joint_squared * smaller.clip(min=0))


def p_disagree(mixture: Mixture, panel_size: int | Ints) -> Floats:
    """The chance that a new panel is not unanimous."""
    size = np.reshape(panel_size, (-1, 1, 1))
    total = mixture.alphas.sum(axis=2, keepdims=True)
    all_alike = (
        gammaln(mixture.alphas + size) - gammaln(mixture.alphas) + gammaln(total) - gammaln(total + size)
    )
    return np.clip(1 - _average(mixture, np.exp(all_alike).sum(axis=2)), 0.0, 1.0)


def p_majority(mixture: Mixture, cut_step: int) -> Floats:
    """The chance that more than half of all raters would choose `cut_step` or above."""
    below, above = mixture.alphas[..., :cut_step].sum(axis=2), mixture.alphas[..., cut_step:].sum(axis=2)
    return np.clip(_average(mixture, betainc(below, above, 0.5)), 0.0, 1.0)


def draw_shares(mixture: Mixture, draws: int, rng: np.random.Generator) -> Floats:
    """Items by draws by levels. Components are drawn evenly along their weights, which lowers the noise."""
    points = (np.arange(draws) + rng.random((len(mixture), 1))) / draws
    component = (points[..., None] > mixture.weights.cumsum(axis=1)[:, None, :-1]).sum(axis=2)
    alphas = np.take_along_axis(mixture.alphas, component[..., None], axis=1)
    gammas = np.maximum(rng.standard_gamma(alphas), np.finfo(float).tiny)
    return gammas / gammas.sum(axis=2, keepdims=True)


def intervals(
    mixture: Mixture, scale: Scale, *, coverage: float = 0.9, draws: int = 400, seed: int = 0
) -> dict[str, Floats]:
    """Central intervals, items by (low, high): of each `p_<level>` and, if ordered, the three summaries."""
    rng = np.random.default_rng(seed)
    names = scale.columns + (["mean", "variance", "opposition"] if scale.ordered else [])
    bounds = np.empty((len(names), len(mixture), 2))
    rows = max(1, _CELLS_AT_ONCE // (draws * len(scale)))
    for start in range(0, len(mixture), rows):
        shares = draw_shares(mixture[start : start + rows], draws, rng)
        values = list(np.moveaxis(shares, 2, 0))
        if scale.ordered:
            values += [shares @ scale.values, summaries.variance(shares), summaries.opposition(shares, scale)]
        ends = np.quantile(np.stack(values), [(1 - coverage) / 2, (1 + coverage) / 2], axis=2)
        bounds[:, start : start + rows] = np.moveaxis(ends, 0, 2)
    return dict(zip(names, bounds, strict=True))


def _average(mixture: Mixture, by_component: Floats) -> Floats:
    return (mixture.weights * by_component).sum(axis=1)


def _log_beta(alphas: Floats) -> Floats:
    return gammaln(alphas).sum(axis=2) - gammaln(alphas.sum(axis=2))
