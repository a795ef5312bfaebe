"""How a study was built: which items belong together, and how the rated ones were chosen."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Self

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
