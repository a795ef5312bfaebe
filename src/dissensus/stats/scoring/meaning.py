"""Where a score would be noise, or would blame predictions for what they never claimed."""

from collections.abc import Iterable, Mapping

import numpy as np

from dissensus.core.arrays import Ints
from dissensus.core.predictions import Predictions
from dissensus.core.ratings import Ratings
from dissensus.stats import shares
from dissensus.stats.scoring.metrics import IN_PROSE, SMALLEST_SHARE, cross_entropy, split_panels

_NEARLY_ALL = 0.95
_MOST_LOSS_FROM_ZEROS = 0.1


def without_meaning(
    metrics: Iterable[str], ratings: Ratings, predictions: Predictions | None = None
) -> dict[str, str]:
    """Those of the metrics that should not be judged, each with the reason."""
    paired = ratings.counts[ratings.counts.sum(axis=1) > 1]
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
    if predictions is not None and needs_labels(ratings.counts, predictions):
        reasons["cross_entropy"] = (
            "raters chose levels that were given no chance, which it punishes without bound"
        )
        if is_single_labels(predictions):
            reason = "a single label says nothing of how raters spread"
            reasons = dict.fromkeys(("cross_entropy", "variance", "opposition", "disagree"), reason)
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
