"""The scores of a model that knew every item's true shares, judged by panels as small as the real ones."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from typing import Any, NamedTuple

import numpy as np

from dissensus.core.arrays import Floats, Ints
from dissensus.core.estimate import Estimate
from dissensus.core.predictions import Mixture
from dissensus.core.scale import Scale
from dissensus.stats import shares
from dissensus.stats.dirichlet import posterior
from dissensus.stats.dirichlet.draws import Draws
from dissensus.stats.dirichlet.population import fit_population
from dissensus.stats.patterns import Patterns
from dissensus.stats.scoring.metrics import HIGHER_IS_BETTER, is_better

_ASSUMPTION = (
    "The ceiling assumes that an item's ratings are independent draws from its true shares, and that true "
    "shares vary between items as in a Dirichlet mixture fitted to these ratings. Its 90% range allows for "
    "the luck of these panels and the error of that fit."
)
_BEATEN = (
    "A score beats the whole range of its noise ceiling. The model may have seen these ratings, or know "
    "something of the panels, such as who rated; or the ceiling is wrong."
)
_MOST_ITEMS = 3_000
_SIMULATED_PANELS, _SIMULATED_CELLS = 24_000, 600_000
_ENOUGH_ITEMS = 300
_FEWEST_TO_RANK = 20
# The noise in a variance is a fourth moment, which it takes four ratings to see.
_ENOUGH_RATINGS = 4
_SPLITS = 4
# Above the 1.64 of a one-sided test at 5%, since the prior has seen both halves of each panel.
_SIGNIFICANT = 2.0
# Of a 90% range. The panels' luck comes in twice: in the score, and in the fit that foretells it.
_STANDARD_ERRORS = 1.645 * 2**0.5
# The error that more items do not cure, in the mixture's account of small panels. Over the panel size.
_MISFIT = 0.15


@dataclass(frozen=True)
class Ceiling:
    """`scores` and their 90% `ranges` hold only the metrics that the scale and the panels support."""

    scores: dict[str, float]
    assumption: str = _ASSUMPTION
    warning: str | None = None
    ranges: dict[str, tuple[float, float]] = field(default_factory=dict)

    @property
    def withheld(self) -> list[str]:
        """The metrics that the scale and the panels allow, and for which the ratings support no figure."""
        return ["variance_spearman"] * (
            "variance_mse" in self.scores and "variance_spearman" not in self.scores
        )

    @property
    def estimates(self) -> dict[str, Estimate]:
        return {name: Estimate(score, *self.ranges.get(name, ())) for name, score in self.scores.items()}

    def to_dict(self) -> dict[str, Any]:
        ranges = {name: list(ends) for name, ends in self.ranges.items()}
        return asdict(self) | {"scores": self.scores | dict.fromkeys(self.withheld), "ranges": ranges}

    def caveats(self, *reached: Mapping[str, float]) -> list[str]:
        """Its own, and one more if a score that was `reached` on these ratings beats its whole range."""
        beaten = any(
            is_better(name, scores[name], ends[name in HIGHER_IS_BETTER])
            for scores in reached
            for name, ends in self.ranges.items()
            if name in scores
        )
        return [each for each in (self.warning, _BEATEN * beaten) if each]


class _Figure(NamedTuple):
    value: float
    low: float
    high: float


NO_CEILING = Ceiling({}, warning="No item has two ratings, so there is no noise ceiling.")


def noise_ceiling(counts: Ints, scale: Scale, *, seed: int = 0) -> Ceiling:
    patterns = Patterns.of(counts)
    if not (patterns.sizes > 1).any():
        return NO_CEILING
    return ceiling_of(patterns, fit_population(patterns.counts, scale, patterns.frequency), scale, seed)


def ceiling_of(patterns: Patterns, prior: Mixture, scale: Scale, seed: int) -> Ceiling:
    """Draw true shares for each item, deal it a new panel of its real size, and score the truth on that.

    `prior` is the population's, with a row for each pattern.
    """
    paired = np.repeat(patterns.sizes, patterns.frequency * (patterns.sizes > 1))
    panel, items = int(np.median(paired)), len(patterns.of_item)
    rng = np.random.default_rng(seed)
    rows = np.sort(patterns.of_item)[np.linspace(0, items - 1, min(items, _MOST_ITEMS)).astype(int)]
    counts, prior = patterns.counts[rows], prior[rows]
    belief = posterior.update(prior, counts)
    draws = max(2, min(_SIMULATED_PANELS, _SIMULATED_CELLS // len(scale)) // len(counts))
    drawn = Draws.of(belief, scale, draws, rng)
    truth = drawn.shares().reshape(-1, len(scale))
    sizes = np.repeat(counts.sum(axis=1), draws)
    dealt = rng.multinomial(sizes, truth)

    smooth = drawn.centres(belief, draws).entropy().mean()
    figures = {"cross_entropy": _cross_entropy(truth, dealt, smooth, items, panel)}
    unranked = False
    if scale.ordered and panel > 2 and (sizes > 1).any():
        true, seen = shares.variance(truth[sizes > 1]), shares.unbiased_variance(dealt[sizes > 1])
        figures["variance_mse"] = _variance_mse(patterns, (true - seen) ** 2, sizes[sizes > 1], panel)
        unranked = not _variances_differ(counts, prior, rng)
        if not unranked:
            figures["variance_spearman"] = _spearman(
                patterns, true, seen, figures["variance_mse"].value, panel
            )
    return Ceiling(
        {name: float(figure.value) for name, figure in figures.items()},
        warning=_warning(panel, len(paired), scale, unranked),
        ranges={name: (max(float(low), 0.0), float(high)) for name, (_, low, high) in figures.items()},
    )


def _cross_entropy(truth: Floats, dealt: Ints, smooth: float, items: int, panel: int) -> _Figure:
    """The range reaches the entropy of `smooth` shares, which few ratings cannot tell from lumpy ones."""
    value = shares.entropy(truth).mean()
    losses = -(shares.shares_of(dealt) * np.log(truth)).sum(axis=1)
    margin = _STANDARD_ERRORS * losses.std() / np.sqrt(items) + _MISFIT / panel * min(value, 0.5)
    return _Figure(value, value - margin, max(value, smooth) + margin)


def _variance_mse(patterns: Patterns, noise: Floats, sizes: Ints, panel: int) -> _Figure:
    """`noise` holds the squared errors in simulated panels of these `sizes`."""
    error = noise.std() / np.sqrt(patterns.frequency[patterns.sizes > 1].sum())
    large = patterns.sizes >= _ENOUGH_RATINGS
    if patterns.frequency[large].sum() >= _ENOUGH_ITEMS:
        # Large panels measure their own noise, whatever the shape of the population.
        measured = np.average(_variance_noise(patterns.counts[large]), weights=patterns.frequency[large])
        noise = np.where(sizes >= _ENOUGH_RATINGS, max(float(measured), 0.0), noise)
    value = noise.mean()
    margin = _STANDARD_ERRORS * error + (panel < _ENOUGH_RATINGS) * _MISFIT * value
    return _Figure(value, value - margin, value + margin)


def _spearman(patterns: Patterns, true: Floats, seen: Floats, noise: float, panel: int) -> _Figure:
    paired = patterns.sizes > 1
    observed = np.repeat(shares.unbiased_variance(patterns.counts[paired]), patterns.frequency[paired])
    simulated = np.corrcoef(_ranks(true), _ranks(seen))[0, 1] if np.ptp(seen) else 0.0
    # The measured noise implies a Pearson correlation, which is unbiased but unsteady. Half of its
    # distance from the simulation's own is taken as the mixture's error.
    simulated_noise = float(np.mean((true - seen) ** 2))
    measured = not np.isclose(noise, simulated_noise, rtol=1e-12)
    error = (_pearson(simulated_noise, seen) - _pearson(noise, observed)) / 2 if measured else 0.0
    value = np.clip(simulated - error, 0, 1)
    margin = _STANDARD_ERRORS * (1 - value**2) / np.sqrt(len(observed)) + abs(error) + _MISFIT / panel
    return _Figure(value, value - margin, min(value + margin, 1.0))


def _variances_differ(counts: Ints, prior: Mixture, rng: np.random.Generator) -> bool:
    """Whether half of a panel foretells the other half's variance. It cannot if all items have the same."""
    able = counts.sum(axis=1) > 2
    if able.sum() < _FEWEST_TO_RANK:
        return False
    counts, prior, products = counts[able], prior[able], np.zeros(able.sum())
    for _ in range(_SPLITS):
        half = _half_of(counts, rng)
        rest = Patterns.of(counts - half)
        belief = posterior.update(prior[: len(rest.counts)], rest.counts)
        foretold = _ranks(posterior.expected_variance(belief).round(9)[rest.of_item])
        found = shares.unbiased_variance(half)
        products += (foretold - foretold.mean()) * (found - found.mean())
    return bool(products.sum() > _SIGNIFICANT * np.sqrt(len(products)) * products.std() > 0)


def _half_of(counts: Ints, rng: np.random.Generator) -> Ints:
    """A random half of each row's ratings, rounded up."""
    cells, sizes = np.repeat(np.arange(counts.size), counts.ravel()), counts.sum(axis=1)
    shuffled = cells[np.argsort(cells // counts.shape[1] + rng.random(len(cells)))]
    first_half = np.arange(len(cells)) < np.repeat(sizes.cumsum() - sizes // 2, sizes)
    return np.bincount(shuffled[first_half], minlength=counts.size).reshape(counts.shape)


def _variance_noise(counts: Ints) -> Floats:
    """An unbiased estimate of the squared error of each observed variance."""
    n, observed = counts.sum(axis=1).astype(float), shares.shares_of(counts)
    squares = (np.arange(counts.shape[1]) - shares.mean_step(observed)[:, None]) ** 2
    second, fourth = (observed * squares).sum(axis=1), (observed * squares**2).sum(axis=1)
    true_squared = n * ((n**2 - 3 * n + 3) * second**2 - (n - 1) * fourth) / ((n - 1) * (n - 2) * (n - 3))
    return (second * n / (n - 1)) ** 2 - true_squared


def _pearson(noise: float, variances: Floats) -> float:
    return float(np.sqrt(max(0.0, 1 - noise / variances.var()))) if variances.var() else 0.0


def _ranks(values: Floats) -> Floats:
    _, tie, sizes = np.unique(values, return_inverse=True, return_counts=True)
    return (sizes.cumsum() - sizes / 2)[tie]


def _warning(panel: int, items: int, scale: Scale, unranked: bool) -> str | None:
    if panel == 2:
        return "Panels of two say little about the noise ceiling: its cross entropy is rough" + (
            ", and there is no figure for variance." if scale.ordered else "."
        )
    caveats = []
    if unranked:
        caveats.append(
            "The ratings do not show that items differ in variance, so there is no ceiling for ranking them."
        )
    if panel < _ENOUGH_RATINGS:
        caveats.append(
            "Panels of three cannot pin the noise ceiling down, which takes four ratings an item. "
            "Read its figures as rough."
        )
    elif items < _ENOUGH_ITEMS:
        caveats.append(
            f"The noise ceiling is rough: fewer than {_ENOUGH_ITEMS} items have two ratings or more."
        )
    return " ".join(caveats) or None
