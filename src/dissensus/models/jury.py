"""`--jury COLUMN=VALUE[:WEIGHT]`: which groups of raters a prediction is for."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from dissensus.core.errors import DissensusError
from dissensus.core.messages import listed
from dissensus.core.scale import as_number, level_key


class Seat(NamedTuple):
    """A group, by its position among its column's values, and its share of the jury."""

    column: str
    group: int
    share: float


def seats_of(jury: Sequence[str], groups: Mapping[str, Sequence[str]]) -> list[Seat]:
    """`groups` has each column's values. A seat without a weight has 1."""
    if not groups:
        raise DissensusError(
            "--jury needs a model that knows groups of raters. Train it with --group COLUMN."
        )
    weights: dict[tuple[str, int], float] = {}
    for seat in jury:
        named = [each for each in groups if seat.casefold().startswith(f"{each}=".casefold())]
        if not named:
            raise DissensusError(
                f"--jury takes COLUMN=VALUE or COLUMN=VALUE:WEIGHT, not {seat!r}. "
                f"The model's columns are {listed(groups)}."
            )
        column = max(named, key=len)
        group, weight = _find(seat[len(column) + 1 :], column, groups[column])
        weights[column, group] = weights.get((column, group), 0) + weight
    total = sum(weights.values())
    if not total:
        raise DissensusError("Every weight in --jury is 0. Give some group a share.")
    return [Seat(*key, weight / total) for key, weight in weights.items()]


def _find(asked: str, column: str, values: Sequence[str]) -> tuple[int, float]:
    """A value may hold a colon itself."""
    places = {level_key(value): place for place, value in enumerate(values)}
    if level_key(asked) in places:
        return places[level_key(asked)], 1.0
    value, _, written = asked.rpartition(":")
    if not value or level_key(value) not in places:
        raise DissensusError(
            f"No rater of this model has {value or asked!r} for {column!r}. Choose from {listed(values, 30)}."
        )
    weight = as_number(written)
    if weight is None or weight < 0:
        raise DissensusError(f"A weight in --jury is a number, 0 or more, not {written!r}.")
    return places[level_key(value)], weight
