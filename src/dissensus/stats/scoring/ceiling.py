"""The scores of a model that knew every item's true shares, judged by panels as small as the real ones."""

from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np

from dissensus.core.arrays import Floats, Ints
from dissensus.core.predictions import Mixture
from dissensus.core.scale import Scale
from dissensus.stats import shares
from dissensus.stats.dirichlet.item_kinds import ItemKinds, fit_kinds
from dissensus.stats.patterns import Patterns

_ASSUMPTION = (
    "The ceiling assumes that an item's ratings are independent draws from its true shares, and that true "
    "shares vary between items as in a Dirichlet mixture fitted to these ratings."
)
_MOST_ITEMS = 4_000
_SIMULATED_PANELS = 24_000
_ENOUGH_ITEMS = 300
# The noise in a variance is a fourth moment, which it takes four ratings to see.
_ENOUGH_RATINGS = 4


@dataclass(frozen=True)
class Ceiling:
    """`scores` holds only the metrics that the scale and the panels support."""

    scores: dict[str, float]
    assumption: str = _ASSUMPTION
    warning: str | None = None
    ranges: dict[str, tuple[float, float]] = field(default_factory=dict)

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)


NO_CEILING = Ceiling({}, warning="No item has two ratings, so there is no noise ceiling.")


def noise_ceiling(counts: Ints, scale: Scale, *, seed: int = 0) -> Ceiling:
    patterns = Patterns.of(counts)
    if not (patterns.sizes > 1).any():
        return NO_CEILING
    return ceiling_of(patterns, fit_kinds(patterns, scale, seed), scale, seed)


def ceiling_of(patterns: Patterns, kinds: ItemKinds | Mixture, scale: Scale, seed: int) -> Ceiling:
    """Draw true shares for each item, deal it a new panel of its real size, and score the truth on that."""
    if isinstance(kinds, Mixture):
        kinds = ItemKinds(kinds.weights[0], kinds.alphas)
    paired = np.repeat(patterns.sizes, patterns.frequency * (patterns.sizes > 1))
    panel = int(np.median(paired))
    rng = np.random.default_rng(seed)
    evenly = np.linspace(0, len(patterns.of_item) - 1, min(len(patterns.of_item), _MOST_ITEMS)).astype(int)
    counts = patterns.counts[np.sort(patterns.of_item)[evenly]]
    draws = _SIMULATED_PANELS // len(counts)
    truth = kinds.draw(counts, draws, rng).reshape(-1, len(scale))
    sizes = np.repeat(counts.sum(axis=1), draws)
    scores = {"cross_entropy": float(shares.entropy(truth).mean())}
    if scale.ordered and panel > 2 and (sizes > 1).any():
        scores |= _variance_scores(patterns, truth[sizes > 1], sizes[sizes > 1], rng)
    return Ceiling(scores, warning=_warning(panel, len(paired), scale))


def _variance_scores(
    patterns: Patterns, truth: Floats, sizes: Ints, rng: np.random.Generator
) -> dict[str, float]:
    true, seen = shares.variance(truth), shares.unbiased_variance(rng.multinomial(sizes, truth))
    noise = (true - seen) ** 2
    simulated_noise = float(noise.mean())
    large = patterns.sizes >= _ENOUGH_RATINGS
    if patterns.frequency[large].sum() >= _ENOUGH_ITEMS:
        # Large panels measure their own noise, whatever the shape of the population.
        measured = np.average(_variance_noise(patterns.counts[large]), weights=patterns.frequency[large])
        noise[sizes >= _ENOUGH_RATINGS] = max(float(measured), 0.0)
    scores = {"variance_mse": float(noise.mean())}

    paired = patterns.sizes > 1
    observed = np.repeat(shares.unbiased_variance(patterns.counts[paired]), patterns.frequency[paired])
    if np.ptp(observed) > 0 and np.ptp(seen) > 0:
        simulated = np.corrcoef(_ranks(true), _ranks(seen))[0, 1]
        # The measured noise implies a Pearson correlation, which is unbiased but unsteady. Half of its
        # distance from the simulation's own is taken as the mixture's error.
        error = _pearson(simulated_noise, seen) - _pearson(scores["variance_mse"], observed)
        measured_any = scores["variance_mse"] != simulated_noise
        scores["variance_spearman"] = float(np.clip(simulated - measured_any * error / 2, 0, 1))
    return scores


def _variance_noise(counts: Ints) -> Floats:
    """An unbiased estimate of the squared error of each observed variance."""
    n, observed = counts.sum(axis=1).astype(float), shares.shares_of(counts)
    squares = (np.arange(counts.shape[1]) - shares.mean_step(observed)[:, None]) ** 2
    second, fourth = (observed * squares).sum(axis=1), (observed * squares**2).sum(axis=1)
    true_squared = n * ((n**2 - 3 * n + 3) * second**2 - (n - 1) * fourth) / ((n - 1) * (n - 2) * (n - 3))
    return (second * n / (n - 1)) ** 2 - true_squared


def _pearson(noise: float, variances: Floats) -> float:
    return float(np.sqrt(max(0.0, 1 - noise / variances.var())))


def _ranks(values: Floats) -> Floats:
    _, tie, sizes = np.unique(values, return_inverse=True, return_counts=True)
    return (sizes.cumsum() - sizes / 2)[tie]


def _warning(panel: int, items: int, scale: Scale) -> str | None:
    if panel == 2:
        return "Panels of two say little about the noise ceiling: its cross entropy is rough" + (
            ", and there is no figure for variance." if scale.ordered else "."
        )
    if panel < _ENOUGH_RATINGS:
        return (
            "Panels of three cannot pin the noise ceiling down, which takes four ratings an item. "
            "Read its figures as rough."
        )
    if items < _ENOUGH_ITEMS:
        return f"The noise ceiling is rough: fewer than {_ENOUGH_ITEMS} items have two ratings or more."
    return None
