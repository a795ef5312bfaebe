"""What every method returns."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import polars as pl

from dissensus.core.arrays import Bools, Floats, Ints
from dissensus.core.scale import Scale

if TYPE_CHECKING:
    import pandas as pd

# What may be predicted of an item beside its shares: the fields of `Predictions`, and their columns.
QUANTITIES = ("mean", "variance", "opposition", "p_disagree", "p_majority")


@dataclass(frozen=True, eq=False)
class Mixture:
    """For each item, a mixture of Dirichlet distributions over its true shares.

    Attributes:
        weights: Items by components.
        alphas: Components by levels where all items share them, or else items by components by levels.
        counts: Items by levels, to add to every shared component. Kept apart, they take little memory.
    """

    weights: Floats
    alphas: Floats
    counts: Floats | Ints | None = None

    @classmethod
    def concatenate(cls, parts: Sequence["Mixture"]) -> "Mixture":
        weights, first = np.concatenate([part.weights for part in parts]), parts[0].alphas
        if first.ndim == 2 and all(p.counts is None and np.array_equal(p.alphas, first) for p in parts):
            return cls(weights, first)
        each = [part.totals(np.eye(first.shape[-1])) for part in parts]
        whole = [np.broadcast_to(x, (len(part), *x.shape[1:])) for part, x in zip(parts, each, strict=True)]
        return cls(weights, np.concatenate(whole))

    def __len__(self) -> int:
        return len(self.weights)

    def __getitem__(self, which: Ints | Bools | slice) -> "Mixture":
        if self.is_uniform:
            rows = len(np.empty((len(self), 0))[which])
            return Mixture(np.broadcast_to(self.weights[:1], (rows, len(self.alphas))), self.alphas)
        return Mixture(
            self.weights[which],
            self.alphas if self.is_shared else self.alphas[which],
            None if self.counts is None else self.counts[which],
        )

    @property
    def is_shared(self) -> bool:
        return self.alphas.ndim == 2

    @property
    def is_uniform(self) -> bool:
        """Whether one row of weights, broadcast, serves every item."""
        return self.is_shared and self.counts is None and self.weights.strides[0] == 0

    def totals(self, by_level: Floats | Ints | Bools) -> Floats:
        """Each Dirichlet's parameters times `by_level`: items (or one, if they are alike) by components."""
        totals = self.alphas @ by_level
        if not self.is_shared:
            return totals
        return totals[None] if self.counts is None else totals + (self.counts @ by_level)[:, None]


@dataclass(frozen=True, eq=False, repr=False)
class Predictions:
    """One row for each of `items`. Whatever a method does not really predict is None.

    Attributes:
        items: `item`, `text`, `context`, and any columns kept from the input.
        shares: Items by levels; each row sums to 1.
        mean: In the scale's own numbers.
        variance: In squared steps.
        p_disagree: The chance that a panel is not unanimous.
        p_majority: The chance that most raters choose the level of the cut or a higher one.
        truncated: Whether the encoder saw only the start of the text or of its context.
        unfamiliar: Whether the text is unlike those of training. Its prediction has been widened.
        blank: The columns that this model cannot fill, and that a table still has.
        panel_size: The panel that `p_disagree` speaks of, where it follows from the shares or the mixture.
    """

    scale: Scale
    items: pl.DataFrame
    shares: Floats | None = None
    mean: Floats | None = None
    variance: Floats | None = None
    opposition: Floats | None = None
    p_disagree: Floats | None = None
    p_majority: Floats | None = None
    mixture: Mixture | None = None
    truncated: Bools | None = None
    panel_size: int | None = None
    unfamiliar: Bools | None = None
    blank: tuple[str, ...] = ()

    def __len__(self) -> int:
        return self.items.height

    def __repr__(self) -> str:
        return f"Predictions\n{self.to_polars()}"

    def take(self, which: Ints | Bools) -> Self:
        chosen = np.arange(len(self))[which]
        per_item: dict[str, Any] = {
            name: value[chosen]
            for name, value in vars(self).items()
            if isinstance(value, np.ndarray | pl.DataFrame | Mixture)
        }
        return replace(self, **per_item)

    def to_polars(self) -> pl.DataFrame:
        """The table that `dissensus predict` writes."""
        shares = () if self.shares is None else zip(self.scale.columns, self.shares.T, strict=True)
        predicted = [
            *(pl.Series(name, values, pl.Float64) for name, values in shares),
            *self.columns(*QUANTITIES, "unfamiliar"),
        ]
        kept = self.items.drop("item", "text", "context")
        return self.items.select("item", "text").hstack([*predicted, *kept.get_columns()])

    def columns(self, *names: str) -> Iterator[pl.Series]:
        for name in names:
            values, kind = getattr(self, name), pl.Float64 if name in QUANTITIES else pl.Boolean
            if values is not None:
                yield pl.Series(name, values, kind)
            elif name in self.blank:
                yield pl.Series(name, dtype=kind).clear(len(self))

    def to_pandas(self) -> "pd.DataFrame":
        import pandas as pd

        return pd.DataFrame({column.name: column.to_numpy() for column in self.to_polars()})
