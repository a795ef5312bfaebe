"""Scores of predictions against observed counts, and where one would mean nothing."""

from collections.abc import Collection, Iterable, Iterator, Mapping

import numpy as np

from dissensus.core.arrays import Bools, Floats, Hashes, Ints
from dissensus.core.estimate import Estimate
from dissensus.core.predictions import Predictions
from dissensus.core.ratings import Ratings
from dissensus.core.scale import Scale
from dissensus.stats import shares
from dissensus.stats.dirichlet import posterior
from dissensus.stats.splits import assign_folds

TITLES = {
    "cross_entropy": "Cross entropy",
    "wasserstein": "Wasserstein",
    "label_agreement": "Label agreement",
    "variance_mse": "Variance MSE",
    "variance_spearman": "Variance Spearman",
    "opposition_mse": "Opposition MSE",
    "opposition_spearman": "Opposition Spearman",
    "disagree_f1": "Disagree F1",
    "disagree_brier": "Disagree Brier",
}
IN_PROSE = {name: title[0].lower() + title[1:] for name, title in TITLES.items()} | {
    "wasserstein": "Wasserstein distance"
}
HIGHER_IS_BETTER = frozenset({"label_agreement", "variance_spearman", "opposition_spearman", "disagree_f1"})
NO_PLAIN_MEAN = frozenset({"variance_spearman", "opposition_spearman", "disagree_f1"})
FEWEST_TEXTS = 5
_FOLDS = 5
# A level that was ruled out and then chosen costs 27.6 nats, not infinity.
SMALLEST_SHARE = 1e-12

SINGLE_LABELS = "a single label says nothing of how raters spread"
_NEARLY_ALL = 0.95
_MOST_LOSS_FROM_ZEROS = 0.1


class Scorer:
    """Scores one set of predictions, on the metrics that they support.

    Those of spread skip once-rated items. Disagreement is predicted where `disagreement_signal` exceeds
    `threshold`. `labels` adds label agreement.

    Attributes:
        by_item: For each metric, values whose mean is the score; NaN for a skipped item. Where the metric is
            no plain mean, they are the score plus each item's influence on it, so one interval serves all.
    """

    def __init__(
        self,
        counts: Ints,
        predictions: Predictions,
        threshold: Floats | float | None = None,
        *,
        labels: bool = False,
    ) -> None:
        observed = shares.shares_of(counts)
        sizes = counts.sum(axis=1)
        self.by_item: dict[str, Floats] = {}
        self._paired = paired = sizes > 1

        if predictions.shares is not None:
            self.by_item["cross_entropy"] = cross_entropy(observed, predictions.shares)
            if predictions.scale.ordered:
                self.by_item["wasserstein"] = wasserstein(observed, predictions.shares)
            if labels:
                likeliest = predictions.shares == predictions.shares.max(axis=1, keepdims=True)
                self.by_item["label_agreement"] = (observed * likeliest).sum(axis=1) / likeliest.sum(axis=1)
        if not paired.any():
            return
        if predictions.variance is not None:
            self._add_pair("variance", shares.unbiased_variance(counts), predictions.variance)
        if predictions.opposition is not None:
            self._add_pair(
                "opposition", shares.opposition(observed, predictions.scale), predictions.opposition
            )
        disagreed = split_panels(counts[paired])
        if threshold is not None and (signal := disagreement_signal(predictions)) is not None:
            self._add("disagree_f1", _f1((signal > threshold)[paired], disagreed))
        if (chance := _p_disagree(predictions, sizes)) is not None:
            self._add("disagree_brier", (chance[paired] - disagreed) ** 2)

    def __call__(self) -> dict[str, float]:
        # Rounding removes the float error from influences, which sum to zero.
        return {name: round(float(np.nanmean(values)), 14) + 0.0 for name, values in self.by_item.items()}

    def _add_pair(self, name: str, observed: Floats, predicted: Floats) -> None:
        observed, predicted = observed[self._paired].round(9), predicted[self._paired]
        self._add(f"{name}_mse", (observed - predicted) ** 2)
        self._add(f"{name}_spearman", _spearman(observed, predicted))

    def _add(self, name: str, of_paired: Floats) -> None:
        self.by_item[name] = np.full(len(self._paired), np.nan)
        self.by_item[name][self._paired] = of_paired


def with_arrow(metric: str) -> str:
    return f"{TITLES[metric]} {'↑' if metric in HIGHER_IS_BETTER else '↓'}"


def chief_among(metrics: Collection[str]) -> list[str]:
    """What a verdict goes by: one metric for the distribution, and one for its spread."""
    distribution = [name for name in ("cross_entropy", "wasserstein", "label_agreement") if name in metrics]
    return distribution[:1] + ["variance_mse"] * ("variance_mse" in metrics)


def is_better(metric: str, first: float, second: float) -> bool:
    """By more than rounding."""
    return (first - second if metric in HIGHER_IS_BETTER else second - first) > 1e-9


def outcome(metric: str, difference: Estimate) -> str:
    """Whether a score less another shows it to be "better" or "worse", or leaves it "unclear"."""
    ends = difference.low, difference.high
    if all(is_better(metric, end, 0) for end in ends):
        return "better"
    return "worse" if all(is_better(metric, 0, end) for end in ends) else "unclear"


def value_range(metric: str, scale: Scale) -> tuple[float, float]:
    steps = len(scale) - 1
    # Two ratings at the two ends have the largest unbiased variance.
    highest = {"cross_entropy": -np.log(SMALLEST_SHARE), "wasserstein": steps, "variance_mse": steps**4 / 4}
    return -1.0 if metric.endswith("spearman") else 0.0, float(highest.get(metric, 1))


def cross_entropy(observed: Floats, predicted: Floats) -> Floats:
    """-sum_k o_k ln p_k, for each item."""
    return (observed * -np.log(np.maximum(predicted, SMALLEST_SHARE))).sum(axis=-1)


def wasserstein(observed: Floats, predicted: Floats) -> Floats:
    """sum_k |O_k - P_k| over the running totals of the shares, for each item."""
    return np.abs((observed - predicted).cumsum(axis=-1)).sum(axis=-1)


def split_panels(counts: Ints) -> Bools:
    return (counts > 0).sum(axis=1) > 1


def resample_weights(groups: Hashes | Ints, resamples: int, seed: int) -> Iterator[Ints]:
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
    disagreed = split_panels(counts[paired])
    values, group = np.unique(signal[paired], return_inverse=True)
    hits = np.bincount(group, disagreed)[::-1].cumsum()[::-1]
    flagged = np.bincount(group)[::-1].cumsum()[::-1]
    best = int(np.argmax(hits / (flagged + disagreed.sum())))
    return -1.0 if best == 0 else float(values[best - 1 : best + 1].mean())


def held_out_thresholds(counts: Ints, predictions: Predictions, clusters: Hashes) -> Floats | None:
    """For each item, the best threshold on the other folds, so that choosing it does not flatter the F1."""
    if best_threshold(counts, predictions) is None:
        return None
    folds = assign_folds(clusters, _FOLDS, 0)
    # An item without ratings has no say.
    found = (best_threshold(counts * (folds != fold)[:, None], predictions) for fold in range(_FOLDS))
    return np.array([-1.0 if each is None else each for each in found])[folds]


def _p_disagree(predictions: Predictions, sizes: Ints) -> Floats | None:
    """The chance of disagreement in a panel of each item's real size, where that can be worked out."""
    if predictions.p_disagree is None:
        return None
    if predictions.mixture is not None:
        return posterior.p_disagree(predictions.mixture, sizes)
    if predictions.shares is not None and predictions.panel_size is not None:
        return shares.p_disagree(predictions.shares, sizes)
    return predictions.p_disagree


def _f1(flagged: Bools, actual: Bools) -> Floats:
    """F1, which is 2 E[flagged and actual] / E[flagged + actual], plus each item's influence on it."""
    hits, both = 2.0 * (flagged & actual), flagged.astype(float) + actual
    if not both.any():
        return both
    score = hits.sum() / both.sum()
    return score + (hits - score * both) / both.mean()


def _spearman(first: Floats, second: Floats) -> Floats:
    """The correlation of the mid-ranks, plus each item's influence on it; 0 when either side is constant."""
    ties = [np.unique(values, return_inverse=True)[1] for values in (first, second)]
    if not (ties[0].any() and ties[1].any()):
        return np.zeros(len(first))

    def above(side: int, values: Floats) -> Floats:
        """For each item, the mean of `values` where an item ranks above it, counting ties by half."""
        totals = np.bincount(ties[side], values)
        return (totals.sum() - totals.cumsum() + totals / 2)[ties[side]] / len(values)

    x, y = (0.5 - above(side, np.ones(len(first))) for side in (0, 1))
    spread = np.sqrt((x**2).mean() * (y**2).mean())
    score = (x * y).mean() / spread
    # An item counts once for itself, and once for lifting the ranks of those above it.
    influence = (x * y + above(0, y) + above(1, x)) / spread
    for side, ranks in enumerate((x, y)):
        influence -= score / 2 * (ranks**2 + 2 * above(side, ranks)) / (ranks**2).mean()
    return score + influence - influence.mean()


def without_meaning(
    metrics: Iterable[str],
    ratings: Ratings,
    predictions: Predictions | None = None,
    answered: Bools | None = None,
) -> dict[str, str]:
    """Those of the metrics that should not be judged, each with the reason."""
    paired = ratings.counts[ratings.sizes > 1]
    # By the start of the metrics' names.
    reasons = {}
    if len(paired):
        split = split_panels(paired).mean()
        if split == 0:
            reasons["disagree"] = "every panel is unanimous"
        elif split >= _NEARLY_ALL:
            reasons["disagree"] = f"{'every' if split == 1 else 'nearly every'} panel disagrees"
        if np.ptp(shares.unbiased_variance(paired)) == 0:
            reasons["variance_spearman"] = "every panel has the same variance"
        opposition = shares.opposition(shares.shares_of(paired), ratings.scale)
        if not opposition.any():
            reasons["opposition"] = "no panel has raters in both camps"
        elif np.ptp(opposition) == 0:
            reasons["opposition_spearman"] = "every panel has the same opposition"
    counts = ratings.counts
    if predictions is not None and answered is not None:
        counts, predictions = counts[answered], predictions.take(answered)
    if predictions is not None and needs_labels(counts, predictions):
        reasons["cross_entropy"] = (
            "raters chose levels that were given no chance, which it punishes without bound"
        )
        if is_single_labels(predictions):
            reasons = dict.fromkeys(("cross_entropy", "variance", "opposition", "disagree"), SINGLE_LABELS)
    return {name: why for name in metrics for start, why in reasons.items() if name.startswith(start)}


def explained(reasons: Mapping[str, str]) -> list[str]:
    """A sentence for each reason."""
    names: dict[str, list[str]] = {}
    for name, reason in reasons.items():
        names.setdefault(reason, []).append(IN_PROSE[name])
    return [f"Not judged, since {reason}: {', '.join(each)}." for reason, each in names.items()]


def is_single_labels(predictions: Predictions) -> bool:
    return predictions.shares is not None and bool((predictions.shares.max(axis=1) == 1).all())


def needs_labels(counts: Ints, predictions: Predictions) -> bool:
    """Whether the predictions are labels, or so sure that their zeros drive the cross entropy."""
    if predictions.shares is None:
        return False
    observed = shares.shares_of(counts)
    from_zeros = -np.log(SMALLEST_SHARE) * observed[predictions.shares == 0].sum()
    limit = _MOST_LOSS_FROM_ZEROS * cross_entropy(observed, predictions.shares).sum()
    return is_single_labels(predictions) or bool(from_zeros > limit)
