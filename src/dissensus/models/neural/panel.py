"""Who gets a sub-model: each rater or, failing that, each rating slot."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from dissensus.core.arrays import Ints
from dissensus.core.errors import DissensusError, warn
from dissensus.core.messages import listed
from dissensus.core.progress import log
from dissensus.core.ratings import Ratings

FEWEST_SEATS = 3
FEWEST_RATINGS = 10
# Left to choose, we go by raters or a file's slots only if that keeps this much of the training ratings.
_COVERAGE = 0.8


@dataclass(frozen=True, eq=False)
class Seat:
    """One sub-model's ratings, as rows of the training and validation tables."""

    name: str
    training: Ints
    validation: Ints


def assign_seats(
    training: Ratings, validation: Ratings, by: Literal["auto", "rater", "slot"], most: int, seed: int
) -> list[Seat]:
    def busiest(names: list[str], taught: Ints, checked: Ints) -> list[Seat]:
        sizes = np.bincount(taught[taught >= 0], minlength=len(names))
        usable = np.flatnonzero((sizes >= FEWEST_RATINGS) & np.isin(np.arange(len(names)), checked))
        kept = np.sort(usable[np.argsort(-sizes[usable], kind="stable")][:most])
        return [Seat(names[n], np.flatnonzero(taught == n), np.flatnonzero(checked == n)) for n in kept]

    def will_do(seats: list[Seat]) -> bool:
        covered = sum(len(seat.training) for seat in seats) / training.table.height
        return len(seats) >= FEWEST_SEATS and covered >= _COVERAGE

    enough = f"{FEWEST_RATINGS} training ratings and one validation rating"
    if by != "slot":
        names = [f"rater {name}" for name in training.raters]
        seats = busiest(names, training.rater_index, validation.rater_index)
        if will_do(seats) or (by == "rater" and len(seats) >= FEWEST_SEATS):
            seated = {seat.name for seat in seats}
            active = [names[number] for number in np.unique(training.rater_index) if number >= 0]
            if left_out := [name for name in active if name not in seated]:
                warn(
                    f"No sub-model for {listed(left_out, most=5)}: each needs {enough}, and the setting "
                    f"'max_sub_models' allows {most}."
                )
            return seats
        if by == "rater":
            raise DissensusError(
                f"by=rater needs {FEWEST_SEATS} known raters with {enough} each, and there are {len(seats)}. "
                "Name the raters' column with --rater, or use --set by=slot."
            )
        if training.raters:
            log.info(
                f"The {len(training.raters):,} raters are too few or too many for a sub-model each (from "
                f"{FEWEST_SEATS} to {most}, with {enough}), so sub-models follow rating slots."
            )

    if all("slot" in part.table.columns for part in (training, validation)):
        taught, checked = (part.table["slot"].fill_null(-1).to_numpy() for part in (training, validation))
        if will_do(seats := busiest(_slot_names(int(taught.max()) + 1), taught, checked)):
            return seats

    count = int(np.clip(training.panel_size, FEWEST_SEATS, most))
    rng = np.random.default_rng(seed)
    seats = busiest(_slot_names(count), deal(training, count, rng), deal(validation, count, rng))
    if len(seats) < FEWEST_SEATS:
        raise DissensusError(
            f"There are too few ratings for {FEWEST_SEATS} sub-models, which need {enough} each. Add "
            "ratings, or use --method soft."
        )
    return seats


def deal(ratings: Ratings, slots: int, rng: np.random.Generator) -> Ints:
    """Each rating's slot: an item's ratings are shuffled, then dealt round the slots like cards.

    The order as read will not do. Counts arrive sorted by level, which would make slot 1 the lenient one.
    """
    order = np.lexsort((rng.random(ratings.table.height), ratings.item_index))
    return np.argsort(order) % slots


def _slot_names(count: int) -> list[str]:
    return [f"slot {number + 1}" for number in range(count)]
