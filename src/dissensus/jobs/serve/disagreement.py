"""What the try page says of one text: the raters' spread beside the average text's, and the model's doubt."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from dissensus.core.arrays import Floats
from dissensus.core.predictions import Predictions
from dissensus.models.model import Model
from dissensus.stats import shares
from dissensus.stats.dirichlet.items import estimate_items

Spread = Literal["less", "alike", "more", "unknown"]

# A text's disagreement must be this many times the average, or the average this many times it.
_CLEAR_RATIO = 1.25
_PROBABLE = 0.6
# Where the model did not tell texts apart, noise alone takes some past the lower bar.
_PROBABLE_OF_ANY = 0.8


@dataclass(frozen=True)
class Disagreement:
    """A method without a posterior has no `ranges` or `p_polarised`: its shares hold its doubt as well.

    Attributes:
        spread: The expected variance against the average text's or, on a nominal scale, `p_differ`.
            It is "unknown" unless the model told texts apart on held-out items.
        p_differ: The chance that two raters differ.
        p_polarised: The chance that the true shares are two opposed camps, with a dip between them.
        ranges: By `mean`, `variance` and each level's column: where the true value lies, with 90% chance.
    """

    spread: Spread
    p_differ: float | None
    p_polarised: float | None
    ranges: dict[str, tuple[float, float]]

    @property
    def is_polarised(self) -> bool:
        return (self.p_polarised or 0) > (_PROBABLE_OF_ANY if self.spread == "unknown" else _PROBABLE)

    @property
    def is_unpolarised(self) -> bool:
        return self.p_polarised is not None and self.p_polarised < 1 - _PROBABLE


def disagreements(model: Model, predicted: Predictions) -> list[Disagreement]:
    """One for each predicted item."""
    scale, mixture, nothing = model.scale, predicted.mixture, [None] * len(predicted)
    # A model that never saw an item rated twice knows nothing of how raters differ.
    knows_raters = predicted.p_disagree is not None
    differ = shares.p_disagree(predicted.shares, 2) if predicted.shares is not None and knows_raters else None
    polarised, measures = None, {}
    if mixture is not None and knows_raters:
        # With two levels the variance follows from the mean, and its central range would miss even splits.
        names = (["mean"] + ["variance"] * (len(scale) > 2)) * scale.ordered + scale.columns
        found = estimate_items(mixture, np.zeros((len(predicted), len(scale))), scale, names)
        measures, differ = found.measures, found.p_disagree
        polarised = found.p_polarised if scale.ordered else None
    return [
        Disagreement(
            spread, p_differ, p_polarised, {name: tuple(each[row, 1:]) for name, each in measures.items()}
        )
        for row, (spread, p_differ, p_polarised) in enumerate(
            zip(
                _spreads(model, predicted.variance if scale.ordered else differ, len(predicted)),
                nothing if differ is None else differ.tolist(),
                nothing if polarised is None else polarised.tolist(),
                strict=True,
            )
        )
    ]


def _spreads(model: Model, own: Floats | None, count: int) -> list[Spread]:
    average = model.constant.variance if model.scale.ordered else model.constant.p_differ
    if own is None or not average or not _tells_texts_apart(model):
        return ["unknown"] * count
    # On a nominal scale these are odds, since a chance near 1 could not grow by a quarter.
    this, usual = (own, average) if model.scale.ordered else (own * (1 - average), average * (1 - own))
    more, less = this > usual * _CLEAR_RATIO, this * _CLEAR_RATIO < usual
    return np.select([more, less], ["more", "less"], "alike").tolist()


def _tells_texts_apart(model: Model) -> bool:
    """Its held-out variances rank the items, and are not so far off that the average would be closer."""
    scores, baseline = model.held_out.scores, model.held_out.baseline
    if not model.scale.ordered:
        # The Brier score of disagreement is not judged where nearly every panel splits.
        outcomes = model.held_out.outcomes
        return outcomes.get("disagree_brier", outcomes.get("cross_entropy")) == "better"
    return (
        "variance_spearman" in scores
        and scores["variance_spearman"].low > 0
        and scores["variance_mse"].value < baseline["variance_mse"]
    )
