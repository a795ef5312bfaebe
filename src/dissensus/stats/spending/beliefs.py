"""Work something out from each item's posterior, in bounded memory."""

from collections.abc import Callable

import numpy as np

from dissensus.core.arrays import Floats, Ints
from dissensus.core.cores import thread_map
from dissensus.core.predictions import Mixture
from dissensus.stats.dirichlet.posterior import update
from dissensus.stats.patterns import Patterns

_CELLS_AT_ONCE = 200_000


def of_posterior(work: Callable[[Mixture], Floats], prior: Mixture, counts: Floats | Ints) -> Floats:
    """`work`'s row for each item. Where the items share one prior, equal counts are worked out once."""
    of_item: Ints | slice = slice(None)
    if prior.is_uniform:
        patterns = Patterns.of(counts)
        prior, counts, of_item = prior[: len(patterns.counts)], patterns.counts, patterns.of_item
    components, levels = prior.alphas.shape[-2:]
    rows = max(1, _CELLS_AT_ONCE // (levels * max(components, levels)))
    parts = (slice(start, start + rows) for start in range(0, len(counts), rows))
    return np.concatenate(list(thread_map(lambda part: work(update(prior[part], counts[part])), parts)))[
        of_item
    ]
