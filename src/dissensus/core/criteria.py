"""A study asks one question of each item, or several. Everything else in `core` is about one."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any, Self, TypeVar

import polars as pl

from dissensus.core.errors import DissensusError, about
from dissensus.core.messages import listed, option
from dissensus.core.scale import as_number

T = TypeVar("T")
R = TypeVar("R")


class Criteria(Mapping[str, T]):
    """By each criterion's name: the ratings, the model or the result that it alone would give."""

    def __init__(self, by_name: Mapping[str, T]) -> None:
        self._by_name = dict(by_name)

    def __getitem__(self, name: str) -> T:
        return self._by_name[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._by_name)

    def __len__(self) -> int:
        return len(self._by_name)

    def __repr__(self) -> str:
        return "\n\n".join(f"{name}\n{value!r}" for name, value in self.items())

    def map(self, work: Callable[[T], R]) -> "Criteria[R]":
        """With several criteria, the work's errors and warnings say which one they are about."""
        done = {}
        for name, value in self.items():
            with about(name if len(self) > 1 else ""):
                done[name] = work(value)
        return Criteria(done)

    def unwrapped(self) -> T | Self:
        """What a public function returns: the value itself, where there is just one criterion."""
        return self if len(self) > 1 else next(iter(self.values()))

    def only(self, command: str) -> T:
        if len(self) > 1:
            raise DissensusError(
                f"{command} takes one criterion, and there are {len(self)}: {listed(self)}. "
                f"Choose one, as in {option(criteria=next(iter(self)))}."
            )
        return next(iter(self.values()))

    def to_polars(self: "Criteria[Any]") -> pl.DataFrame:
        """The criteria's tables as one, with a `criterion` column."""
        return stack({name: value.to_polars() for name, value in self.items()})

    def to_dict(self: "Criteria[Any]") -> dict[str, Any]:
        return {"criteria": {name: value.to_dict() for name, value in self.items()}}


def stack(tables: Mapping[str, pl.DataFrame]) -> pl.DataFrame:
    """One table as it is, or several under each other with `criterion` as the second column.

    Where the scales differ, a level's column is null for the criteria that lack it.
    """
    if len(tables) == 1:
        return next(iter(tables.values()))
    order: list[str] = []
    for table in tables.values():
        # A new level's column goes beside the other levels', not at the end.
        at = 0
        for column in table.columns:
            if column not in order:
                order.insert(at, column)
            at = order.index(column) + 1
    numbered = {name: n for name in order if name[:2] == "p_" and (n := as_number(name[2:])) is not None}
    rising = iter(sorted(numbered, key=numbered.__getitem__))
    order = [next(rising) if name in numbered else name for name in order]
    order.insert(1, "criterion")
    named = [table.with_columns(criterion=pl.lit(name)) for name, table in tables.items()]
    return pl.concat(named, how="diagonal_relaxed").select(order)
