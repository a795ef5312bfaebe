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
            A pair's are about the item's own first and second, and each order of showing has half the say.
        samples: How many usable answers each item has.
        failures: How many refusals and answers off the scale, which are wrong answers. A blank and a value of
            `missing=` are neither these nor samples.
        confidence: The mean of the numbers that the judge gave beside its answers, in its own unit, or NaN.
        orders: For pairs, the answers given with the item's first side shown first, and those with it shown
            second. Both are turned round to the item's own order. Empty if the orders are unknown.
    """

    judge: str
    criterion: str
    kind: VerdictKind
    scale: Scale | None
    values: Floats
    samples: Ints
    failures: Ints
    confidence: Floats | None = None
    orders: tuple[Self, ...] = ()

    @classmethod
    def concat(cls, sets: Sequence[Self]) -> Self:
        if len({(each.kind == "score", each.values.shape[1]) for each in sets}) > 1:
            raise DissensusError(
                f"The judge {sets[0].judge!r} answers on different scales in different files."
            )
        stated = [each.samples * np.nan if each.confidence is None else each.confidence for each in sets]
        paired = sets if any(each.orders for each in sets) else ()
        orders = [each.orders or (each.blank(len(each.samples)),) * 2 for each in paired]
        return replace(
            sets[0],
            values=np.concatenate([each.values for each in sets]),
            samples=np.concatenate([each.samples for each in sets]),
            failures=np.concatenate([each.failures for each in sets]),
            confidence=np.concatenate(stated) if any(each.confidence is not None for each in sets) else None,
            orders=tuple(map(cls.concat, zip(*orders, strict=True))),
        )

    @property
    def answered(self) -> Bools:
        return self.samples > 0

    @property
    def asked(self) -> Bools:
        """The items with an answer, right or wrong."""
        return self.samples + self.failures > 0

    @property
    def failed(self) -> Bools:
        """The items on which every answer was a failure."""
        return self.asked & ~self.answered

    @property
    def input(self) -> Input:
        """A judge's `width` is 1 if it states its confidence."""
        return Input(self.judge, self.kind, self.criterion, self.scale, int(self.confidence is not None))

    def take(self, rows: Ints | slice) -> Self:
        return replace(
            self,
            values=self.values[rows],
            samples=self.samples[rows],
            failures=self.failures[rows],
            confidence=None if self.confidence is None else self.confidence[rows],
            orders=tuple(each.take(rows) for each in self.orders),
        )

    def on(self, scale: Scale) -> Self:
        """The same answers on another scale. Those that it lacks become failures."""
        if self.scale is None or self.scale == scale:
            return self
        values = np.zeros((len(self.values), len(scale)))
        for level, column in zip(self.scale.levels, self.values.T, strict=True):
            if (step := scale.find(level)) is not None:
                values[:, step] = column
        kept = np.nan_to_num(values.sum(axis=1))
        values /= np.where(kept > 0, kept, np.nan)[:, None]
        samples = np.ceil(np.round(self.samples * kept, 6)).astype(self.samples.dtype)
        return replace(
            self,
            scale=scale,
            values=values,
            samples=samples,
            failures=self.failures + self.samples - samples,
            orders=tuple(each.on(scale) for each in self.orders),
        )

    def blank(self, items: int) -> Self:
        """The same judge, on items that it never saw."""
        values = np.full((items, self.values.shape[1]), np.nan, self.values.dtype)
        none = np.zeros(items, self.samples.dtype)
        return replace(self, values=values, samples=none, failures=none, confidence=None, orders=())
