"""What machines said of the items. Machines are never counted as people."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from dissensus.core.arrays import Bools, Floats, Ints
from dissensus.core.errors import DissensusError
from dissensus.core.scale import Scale
from dissensus.core.schema import Input, VerdictKind


@dataclass(frozen=True, eq=False)
class Verdicts:
    """One judge's answers on one criterion, a row an item.

    Attributes:
        criterion: Empty where the study has no named criterion, or the answers name none.
        kind: `rating` for levels, `shares` for probabilities of the levels, `score` for any number.
        scale: The levels of `values`; None for a score.
        values: The mean of an item's samples: items by levels, or by one for a score. NaN with no sample.
        samples: How many usable answers each item has.
    """

    judge: str
    criterion: str
    kind: VerdictKind
    scale: Scale | None
    values: Floats
    samples: Ints

    @classmethod
    def concat(cls, sets: Sequence[Self]) -> Self:
        if len({(each.kind == "score", each.values.shape[1]) for each in sets}) > 1:
            raise DissensusError(
                f"The judge {sets[0].judge!r} answers on different scales in different files."
            )
        return replace(
            sets[0],
            values=np.concatenate([each.values for each in sets]),
            samples=np.concatenate([each.samples for each in sets]),
        )

    @property
    def answered(self) -> Bools:
        return self.samples > 0

    @property
    def input(self) -> Input:
        return Input(self.judge, self.kind, self.criterion, self.scale)

    def take(self, rows: Ints | slice) -> Self:
        return replace(self, values=self.values[rows], samples=self.samples[rows])

    def on(self, scale: Scale) -> Self:
        """The same answers on another scale. Those that it lacks are lost."""
        if self.scale is None or self.scale == scale:
            return self
        values = np.zeros((len(self.values), len(scale)))
        for level, column in zip(self.scale.levels, self.values.T, strict=True):
            if (step := scale.find(level)) is not None:
                values[:, step] = column
        kept = np.nan_to_num(values.sum(axis=1))
        values /= np.where(kept > 0, kept, np.nan)[:, None]
        samples = np.ceil(np.round(self.samples * kept, 6)).astype(self.samples.dtype)
        return replace(self, scale=scale, values=values, samples=samples)

    def blank(self, items: int) -> Self:
        """The same judge, on items that it never saw."""
        values = np.full((items, self.values.shape[1]), np.nan, self.values.dtype)
        return replace(self, values=values, samples=np.zeros(items, self.samples.dtype))
