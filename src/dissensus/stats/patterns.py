"""Items with the same counts have the same statistics, so each distinct row is worked out once."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from dissensus.core.arrays import Ints


@dataclass(frozen=True, eq=False)
class Patterns:
    """The distinct rows of counts, in an order that does not depend on the items' order."""

    counts: Ints
    frequency: Ints
    of_item: Ints

    @classmethod
    def of(cls, counts: NDArray[Any], frequency: Ints | None = None) -> Self:
        """A row stands for `frequency` items. Counts may be fractions."""
        # Several times quicker than np.unique(axis=0), above all on narrow integers.
        narrow = counts.astype(np.min_scalar_type(int(counts.max(initial=0))))
        if counts.dtype.kind == "f" and (narrow != counts).any():
            narrow = counts
        order = np.lexsort(narrow.T)
        in_order = narrow.T.take(order, axis=1)
        is_new = np.ones(len(counts), dtype=bool)
        is_new[1:] = (in_order[:, 1:] != in_order[:, :-1]).any(axis=0)
        of_item = np.empty(len(counts), dtype=np.intp)
        of_item[order] = is_new.cumsum() - 1
        return cls(counts[order[is_new]], np.bincount(of_item, frequency).astype(int), of_item)

    @property
    def sizes(self) -> Ints:
        return self.counts.sum(axis=1)

    def rated(self) -> "Patterns":
        rated = self.sizes > 0
        of_item = (rated.cumsum() - 1)[self.of_item[rated[self.of_item]]]
        return Patterns(self.counts[rated], self.frequency[rated], of_item)

    def at_most(self, rows: int, rng: np.random.Generator) -> tuple[Ints, Ints]:
        """The counts and frequencies of all rows or, where there are too many, of a sample of items."""
        if len(self.counts) <= rows:
            return self.counts, self.frequency
        sampled = rng.multivariate_hypergeometric(self.frequency, rows)
        return self.counts[sampled > 0], sampled[sampled > 0]
