"""Below which score items can be cleared without people."""

from dataclasses import dataclass
from decimal import ROUND_FLOOR, Context
from typing import Any

import numpy as np

from dissensus.core.arrays import Bools
from dissensus.core.errors import DissensusError
from dissensus.core.messages import option
from dissensus.core.predictions import Predictions
from dissensus.core.ratings import Ratings
from dissensus.stats.scoring.routing import CONFIDENCE, Tradeoff, majority_at, positives_needed, tradeoff


@dataclass(frozen=True, eq=False)
class Routing:
    """A positive is an item on which more than half of the panel chose `cut` or a higher level.

    Attributes:
        score: The predicted column, or sum of columns, that the threshold applies to.
        threshold: Items that score below it are cleared. None with too few positives.
        cleared: The share of these items that it clears.
        positives: How many independent positives there are. Copies of a text, or a cluster, count as one.
        needed: How many the guarantee takes.
        skips_unfamiliar: Whether the predictions mark unfamiliar texts, which are never cleared.
        positive: Which of these items are positives, and `missed` which of those it clears.
    """

    cut: str
    max_miss: float
    score: str
    threshold: float | None
    cleared: float
    positives: int
    needed: int
    curve: Tradeoff
    skips_unfamiliar: bool
    positive: Bools
    missed: Bools

    def __str__(self) -> str:
        rate, positive = (
            f"{100 * self.max_miss:.4g}%",
            f"items that most of a panel rates {self.cut} or above",
        )
        if self.threshold is None:
            return (
                f"Nothing can be cleared yet. To promise a miss rate of {rate} takes {self.needed:,} "
                f"{positive}, and these ratings have {self.positives:,}."
                + " Those of one cluster or text count as one."
                * (self.positives < int(self.positive.sum()))
            )
        if not self.cleared:
            return (
                f"No item can be cleared at a miss rate of {rate}: too many {positive} get the lowest score."
            )
        # Rounded down, so that the printed figure keeps the promise too.
        shown = Context(prec=3, rounding=ROUND_FLOOR).create_decimal(repr(self.threshold))
        unless = " and that are not unfamiliar" * self.skips_unfamiliar
        return (
            f"Clear the items whose {self.score} is below {shown:g}{unless}, which is {self.cleared:.0%} of "
            f"them. With {CONFIDENCE:.0%} confidence, that misses at most {rate} of the {positive}."
        )

    def to_dict(self) -> dict[str, Any]:
        names = ("cut", "max_miss", "score", "threshold", "cleared", "positives", "needed")
        return {name: getattr(self, name) for name in names}


def check_request(cut: str | float | None, max_miss: float | None) -> None:
    if (cut is None) != (max_miss is None):
        raise DissensusError(f"Routing takes both a level and a rate, as in {option(cut=4, max_miss=0.05)}.")
    if max_miss is not None and not 0 < max_miss < 1:
        raise DissensusError(
            f"{option('max_miss')} is a share between 0 and 1, such as 0.05, not {max_miss:g}."
        )


def route(
    ratings: Ratings, predictions: Predictions, cut: str | float, max_miss: float, refused: Bools
) -> Routing:
    """A `refused` item has no score, and is never cleared."""
    scale = ratings.scale
    step = scale.cut_step(cut)
    if predictions.p_majority is not None:
        name, scores = "p_majority", predictions.p_majority
    elif predictions.shares is not None:
        columns = scale.columns[step:]
        name = " + ".join(columns if len(columns) <= 3 else [columns[0], "...", columns[-1]])
        scores = predictions.shares[:, step:].sum(axis=1)
    else:
        raise DissensusError("Routing needs predicted shares or a `p_majority`, and these have neither.")
    scores, positive = np.where(refused, scores.max(), scores), majority_at(ratings.counts, step)
    clearable = ~refused if predictions.unfamiliar is None else ~refused & ~predictions.unfamiliar
    curve = tradeoff(scores, positive, ratings.units.clusters, clearable)
    at = curve.safest_within(max_miss)
    threshold = None if at is None else float(curve.thresholds[at])
    return Routing(
        cut=scale.levels[step],
        max_miss=max_miss,
        score=name,
        threshold=threshold,
        cleared=0.0 if at is None else float(curve.cleared[at]),
        positives=curve.trials,
        needed=positives_needed(max_miss),
        curve=curve,
        skips_unfamiliar=predictions.unfamiliar is not None,
        positive=positive,
        missed=positive & clearable & (scores < (-np.inf if threshold is None else threshold)),
    )
