"""Scores of predictions against observed counts."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from dissensus.core.arrays import Bools, Floats, Ints
from dissensus.core.predictions import Predictions
from dissensus.stats import shares
from dissensus.stats.dirichlet import posterior

TITLES = {
    "cross_entropy": "Cross entropy",
    "wasserstein": "Wasserstein",
    "variance_mse": "Variance MSE",
    "variance_spearman": "Variance Spearman",
    "opposition_mse": "Opposition MSE",
    "opposition_spearman": "Opposition Spearman",
    "disagree_f1": "Disagree F1",
    "disagree_brier": "Disagree Brier",
}
HIGHER_IS_BETTER = frozenset({"variance_spearman", "opposition_spearman", "disagree_f1"})

# A level that was ruled out and then chosen costs 27.6 nats, not infinity.
_SMALLEST_SHARE = 1e-12


class Scorer:
    """Scores one set of predictions under any weighting of the items, which makes resampling cheap.

    It gives only the metrics that the predictions support. All but cross entropy and Wasserstein distance
    skip once-rated items. Disagreement is predicted where `disagreement_signal` exceeds `threshold`.
    """

    def __init__(self, counts: Ints, predictions: Predictions, threshold: float | None = None) -> None:
        observed = shares.shares_of(counts)
        sizes = counts.sum(axis=1)
        self._paired = sizes > 1
        self._disagreed = ((counts > 0).sum(axis=1) > 1)[self._paired]
        self._losses: dict[str, Floats] = {}
        self._paired_losses: dict[str, Floats] = {}
        self._ties: dict[str, tuple[Ints, Ints]] = {}
        self._flagged: Bools | None = None

        if predictions.shares is not None:
            surprise = -np.log(np.maximum(predictions.shares, _SMALLEST_SHARE))
            self._losses["cross_entropy"] = (observed * surprise).sum(axis=1)
            if predictions.scale.ordered:
                self._losses["wasserstein"] = np.abs((observed - predictions.shares).cumsum(axis=1)).sum(
                    axis=1
                )
        if not self._paired.any():
            return
        if predictions.variance is not None:
            self._add_pair("variance", shares.unbiased_variance(counts), predictions.variance)
        if predictions.opposition is not None:
            self._add_pair(
                "opposition", shares.opposition(observed, predictions.scale), predictions.opposition
            )
        if (chance := _p_disagree(predictions, sizes)) is not None:
            self._paired_losses["disagree_brier"] = (chance[self._paired] - self._disagreed) ** 2
        if threshold is not None and (signal := disagreement_signal(predictions)) is not None:
            self._flagged = signal[self._paired] > threshold

    def __call__(self, weights: Floats | Ints | None = None) -> dict[str, float]:
        every = np.ones(len(self._paired)) if weights is None else weights.astype(float)
        paired = every[self._paired]
        scores = self.mean_losses(every)
        scores |= {name: _spearman(*ties, paired) for name, ties in self._ties.items()}
        if self._flagged is not None:
            both = paired @ self._flagged + paired @ self._disagreed
            scores["disagree_f1"] = (
                float(2 * paired @ (self._flagged & self._disagreed) / both) if both else 0.0
            )
        return {name: scores[name] for name in TITLES if name in scores}

    def mean_losses(self, weights: Floats | Ints) -> dict[str, float]:
        """The metrics that are plain means over items."""
        every = weights.astype(float)
        paired = every[self._paired]
        losses = {name: _mean(loss, every) for name, loss in self._losses.items()}
        return losses | {name: _mean(loss, paired) for name, loss in self._paired_losses.items()}

    def _add_pair(self, name: str, observed: Floats, predicted: Floats) -> None:
        observed, predicted = observed[self._paired].round(9), predicted[self._paired]
        self._paired_losses[f"{name}_mse"] = (observed - predicted) ** 2
        self._ties[f"{name}_spearman"] = (_tie_groups(observed), _tie_groups(predicted))


@dataclass(frozen=True)
class Estimate:
    value: float
    low: float
    high: float

    @classmethod
    def from_resamples(
        cls, value: float, resampled: list[float] | Floats, coverage: float = 0.95
    ) -> "Estimate":
        low, high = np.nanquantile(resampled, [(1 - coverage) / 2, (1 + coverage) / 2])
        return cls(value, float(low), float(high))


def resample_weights(groups: Ints, resamples: int, seed: int) -> Iterator[Ints]:
    """Bootstrap weights for the items. Copies of one text are drawn together."""
    rng = np.random.default_rng(seed)
    distinct, group = np.unique(groups, return_inverse=True)
    for _ in range(resamples):
        yield np.bincount(rng.integers(len(distinct), size=len(distinct)), minlength=len(distinct))[group]


def disagreement_signal(predictions: Predictions) -> Floats | None:
    """What the disagree threshold applies to: variance or, on a nominal scale, `p_disagree`."""
    return predictions.variance if predictions.scale.ordered else predictions.p_disagree


def best_threshold(counts: Ints, predictions: Predictions) -> float | None:
    """The threshold with the highest disagree F1 on these items; below zero it flags every item."""
    signal, paired = disagreement_signal(predictions), counts.sum(axis=1) > 1
    if signal is None or not paired.any():
        return None
    disagreed = (counts[paired] > 0).sum(axis=1) > 1
    values, group = np.unique(signal[paired], return_inverse=True)
    hits = np.bincount(group, disagreed)[::-1].cumsum()[::-1]
    flagged = np.bincount(group)[::-1].cumsum()[::-1]
    best = int(np.argmax(hits / (flagged + disagreed.sum())))
    return -1.0 if best == 0 else float(values[best - 1 : best + 1].mean())


def _p_disagree(predictions: Predictions, sizes: Ints) -> Floats | None:
    """The chance of disagreement in a panel of each item's real size, where that can be worked out."""
    if predictions.mixture is not None:
        return posterior.p_disagree(predictions.mixture, sizes)
    if predictions.shares is not None and predictions.panel_size is not None:
        return shares.p_disagree(predictions.shares, sizes)
    return predictions.p_disagree


def _mean(values: Floats, weights: Floats) -> float:
    return float(weights @ values / weights.sum()) if weights.any() else float("nan")


def _tie_groups(values: Floats) -> Ints:
    return np.unique(values, return_inverse=True)[1]


def _spearman(first: Ints, second: Ints, weights: Floats) -> float:
    """Rank correlation, an item of weight w standing for w copies; 0 when either side is constant."""

    def centred_ranks(ties: Ints) -> Floats:
        size = np.bincount(ties, weights)
        return (size.cumsum() - size / 2 - weights.sum() / 2)[ties]

    x, y = centred_ranks(first), centred_ranks(second)
    spread = np.sqrt((weights @ x**2) * (weights @ y**2))
    return float(weights @ (x * y) / spread) if spread > 0 else 0.0
