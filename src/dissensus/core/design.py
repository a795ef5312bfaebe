"""How a study was built: which items belong together, and how the rated ones were chosen."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields, replace
from typing import Self

import numpy as np
import polars as pl

from dissensus.core.arrays import Ints


@dataclass(frozen=True, eq=False)
class Design:
    """Columns with a row an item, each under its name in the user's file. None where the study has none.

    Attributes:
        group: The value of `--by`, such as a system. One id in two groups is two items.
        cluster: Items with one value were drawn together. An item with a null was drawn alone.
        first: Of the two things that a vote compares, the one that the scale's first level favours.
        second: The other. Whichever way round the two were shown, they are one item.
        chance: The chance that `sample` drew the item to be rated.
    """

    group: pl.Series | None = None
    cluster: pl.Series | None = None
    first: pl.Series | None = None
    second: pl.Series | None = None
    chance: pl.Series | None = None

    @classmethod
    def concat(cls, designs: Sequence["Design"], sizes: Sequence[int]) -> Self:
        """A column that only some of the designs have is null for the others."""
        found = {role: values for each in reversed(designs) for role, values in each.columns.items()}
        sized = list(zip(designs, sizes, strict=True))
        return cls(
            **{
                role: pl.concat([each.columns.get(role, like.clear(size)) for each, size in sized])
                for role, like in found.items()
            }
        )

    @property
    def columns(self) -> dict[str, pl.Series]:
        """Those that the study has, by role."""
        return {
            each.name: values for each in fields(self) if (values := getattr(self, each.name)) is not None
        }

    @property
    def is_paired(self) -> bool:
        return self.first is not None

    def take(self, rows: Ints | slice) -> Self:
        return type(self)(**{role: values[rows] for role, values in self.columns.items()})


@dataclass(frozen=True, eq=False)
class SpareColumns:
    """The files' columns that have no role, and parts of an id. None is looked at until a job asks.

    Attributes:
        tables: For each file: its cells, some of their rows, and the item of each of those rows.
        count: How many items were read.
        chosen: Which of those these are now, unless they are all.
    """

    tables: tuple[tuple[pl.DataFrame, Ints, Ints], ...] = ()
    count: int = 0
    chosen: Ints | None = None

    @property
    def names(self) -> list[str]:
        return list({name: None for cells, _, _ in self.tables for name in cells.columns})

    def get(self, name: str) -> pl.Series | None:
        """A string or null for each item. None unless the column exists and no item has two values in it."""
        parts = [
            pl.DataFrame({"item": items, "value": cells.get_column(name).gather(rows).str.strip_chars()})
            for cells, rows, items in self.tables
            if name in cells.columns
        ]
        if not parts:
            return None
        known = pl.concat(parts).filter(pl.col("item") >= 0, pl.col("value") != "").unique()
        if known["item"].n_unique() < known.height:
            return None
        positions = np.full(self.count, known.height)
        positions[known["item"].to_numpy()] = np.arange(known.height)
        values = known["value"].extend_constant(None, 1).alias(name)
        return values.gather(positions if self.chosen is None else positions[self.chosen])

    def __iter__(self) -> Iterator[pl.Series]:
        """Those that describe items, and not ratings or raters."""
        return (values for name in self.names if (values := self.get(name)) is not None)

    def take(self, rows: Ints | slice) -> Self:
        if not self.tables:
            return self
        return replace(self, chosen=(np.arange(self.count) if self.chosen is None else self.chosen)[rows])
