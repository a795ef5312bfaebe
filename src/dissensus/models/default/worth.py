"""What each input is worth: how much worse the held-out predictions get without it."""

from collections.abc import Callable, Sequence

import numpy as np

from dissensus.core.arrays import Floats, Ints
from dissensus.core.estimate import Estimate
from dissensus.core.predictions import Mixture
from dissensus.core.progress import track
from dissensus.core.ratings import Ratings
from dissensus.models.default.columns import Block
from dissensus.models.needs import TEXT
from dissensus.stats.dirichlet.posterior import expected_shares
from dissensus.stats.intervals import mean_interval
from dissensus.stats.scoring.metrics import SMALLEST_SHARE
from dissensus.stats.shares import shares_of

# Larger studies are sampled, which keeps this a small part of training.
_MOST_ITEMS = 3000


def input_worth(
    blocks: Sequence[Block],
    ratings: Ratings,
    folds: Ints,
    predict: Callable[[Floats, Ints], Mixture],
    seed: int,
) -> dict[str, Estimate]:
    """The rise in out-of-fold cross entropy when an input is treated as missing, and the others stay.

    Inputs that say the same are each worth little, so all judges are also left out together.
    """
    owners = np.repeat([block.owner for block in blocks], [block.values.shape[1] for block in blocks])
    sets = {str(owner): owners == owner for owner in dict.fromkeys(owners)}
    if TEXT in sets:
        sets[TEXT] = sets[TEXT] | np.strings.startswith(owners, "encoder ")
    if sum(name.startswith("judge ") for name in sets) > 1:
        sets["all judges together"] = np.strings.startswith(owners, "judge ")
    rows = np.random.default_rng(seed).permutation(len(ratings))[:_MOST_ITEMS]
    columns, observed = np.hstack([block.values[rows] for block in blocks]), shares_of(ratings.counts[rows])

    def losses(given: Floats) -> Floats:
        shares = expected_shares(predict(given, folds[rows]))
        advance(1)
        return -(observed * np.log(np.maximum(shares, SMALLEST_SHARE))).sum(axis=1)

    with track("Weighing the inputs", len(sets) + 1) as advance:
        with_all, groups = losses(columns), ratings.units.clusters[rows]
        return {
            name: mean_interval(losses(np.where(left_out, np.nan, columns)) - with_all, groups)
            for name, left_out in sets.items()
        }
