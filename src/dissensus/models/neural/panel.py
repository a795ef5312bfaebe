"""Who gets a sub-model, each rater or each rating slot, and how sub-models' predictions are combined."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np
import polars as pl

from dissensus.core.arrays import Floats, Ints
from dissensus.core.errors import DissensusError, warn
from dissensus.core.messages import listed, option
from dissensus.core.progress import log
from dissensus.core.ratings import Ratings

FEWEST_MEMBERS = 3
FEWEST_RATINGS = 10
# Left to choose, we go by raters or a file's slots only if that keeps this much of the training ratings.
_COVERAGE = 0.8

Rule: TypeAlias = Literal["votes", "mean"]
# For each rule, the validation cross entropy of the best sub-model, of the best two, and so on.
Curves: TypeAlias = dict[Rule, list[float]]

RULES: dict[Rule, str] = {"mean": "mean probability", "votes": "votes"}


@dataclass(frozen=True, eq=False)
class Member:
    """One sub-model's ratings, as rows of the training and validation tables."""

    name: str
    training: Ints
    validation: Ints


def assign_members(
    training: Ratings, validation: Ratings, by: Literal["auto", "rater", "slot"], most: int, seed: int
) -> list[Member]:
    def busiest(names: list[str], taught: Ints, checked: Ints) -> list[Member]:
        sizes = np.bincount(taught[taught >= 0], minlength=len(names))
        usable = np.flatnonzero((sizes >= FEWEST_RATINGS) & np.isin(np.arange(len(names)), checked))
        kept = np.sort(usable[np.argsort(-sizes[usable], kind="stable")][:most])
        return [Member(names[n], np.flatnonzero(taught == n), np.flatnonzero(checked == n)) for n in kept]

    def will_do(members: list[Member]) -> bool:
        covered = sum(len(member.training) for member in members) / training.table.height
        return len(members) >= FEWEST_MEMBERS and covered >= _COVERAGE

    enough = f"{FEWEST_RATINGS} training ratings and one validation rating"
    if by != "slot":
        names = [f"rater {name}" for name in training.raters]
        members = busiest(names, training.rater_index, validation.rater_index)
        if will_do(members) or (by == "rater" and len(members) >= FEWEST_MEMBERS):
            chosen = {member.name for member in members}
            active = [names[number] for number in np.unique(training.rater_index) if number >= 0]
            if left_out := [name for name in active if name not in chosen]:
                warn(
                    f"Some raters have no sub-model: each needs {enough}, and the setting "
                    f"'max_sub_models' allows {most}.",
                    f"There is none for {listed(left_out, most=5)}.",
                )
            return members
        if by == "rater":
            raise DissensusError(
                f"by=rater needs {FEWEST_MEMBERS} known raters with {enough} each, and there are "
                f"{len(members)}. "
                f"Name the raters' column with {option('rater')}, or use {option(settings={'by': 'slot'})}."
            )
        if training.raters:
            log.info(
                f"The {len(training.raters):,} raters are too few or too many for a sub-model each (from "
                f"{FEWEST_MEMBERS} to {most}, with {enough}), so sub-models follow rating slots."
            )

    if all("slot" in part.table.columns for part in (training, validation)) and not _is_sorted(training):
        taught, checked = (part.table["slot"].fill_null(-1).to_numpy() for part in (training, validation))
        if will_do(members := busiest(_slot_names(int(taught.max()) + 1), taught, checked)):
            return members

    count = int(np.clip(training.panel_size, FEWEST_MEMBERS, most))
    rng = np.random.default_rng(seed)
    members = busiest(_slot_names(count), deal(training, count, rng), deal(validation, count, rng))
    if len(members) < FEWEST_MEMBERS:
        raise DissensusError(
            f"There are too few ratings for {FEWEST_MEMBERS} sub-models, which need {enough} each. Add "
            f"ratings, or use {option(method='soft')}."
        )
    return members


def deal(ratings: Ratings, slots: int, rng: np.random.Generator) -> Ints:
    """Each rating's slot: an item's ratings are shuffled, then dealt round the slots like cards.

    The order as read will not do. Counts arrive sorted by level, which would make slot 1 the lenient one.
    """
    order = np.lexsort((rng.random(ratings.table.height), ratings.item_index))
    return np.argsort(order) % slots


def _is_sorted(ratings: Ratings) -> bool:
    """Where a file sorts each item's ratings, its slots are no raters but the lowest rating and so on."""
    gaps = pl.col("step").sort_by("slot").diff().drop_nulls()
    items = ratings.table.group_by("item").agg(rises=(gaps > 0).any(), falls=(gaps < 0).any())
    return bool(items["rises"].any() != items["falls"].any())


def _slot_names(count: int) -> list[str]:
    return [f"slot {number + 1}" for number in range(count)]


def combine(members: Floats, rule: Rule, prior: Floats, smoothing: float) -> Floats:
    """`members` is sub-models by items by levels.

    A level without votes would cost an infinite loss, so `smoothing` more votes are shared out as `prior`.
    """
    if rule == "mean":
        return members.mean(axis=0)
    votes = (members.argmax(axis=-1)[..., None] == np.arange(len(prior))).sum(axis=0)
    return (votes + smoothing * prior) / (len(members) + smoothing)


def curves(ranked: Floats, observed: Floats, prior: Floats, smoothing: float) -> Curves:
    def cross_entropy(shares: Floats) -> float:
        return float(-(observed * np.log(np.maximum(shares, np.finfo(float).tiny))).sum(axis=1).mean())

    sizes = range(1, len(ranked) + 1)
    return {
        rule: [cross_entropy(combine(ranked[:n], rule, prior, smoothing)) for n in sizes] for rule in RULES
    }


def choose(measured: Curves, rule: Rule | Literal["auto"], top: int | None) -> tuple[Rule, int]:
    """The lowest point of the curves that the settings allow; of equals, the one with fewest sub-models."""
    rules = list(RULES) if rule == "auto" else [rule]
    sizes = [top] if top else range(FEWEST_MEMBERS, len(measured["mean"]) + 1)
    choices = [(candidate, size) for size in sizes for candidate in rules]
    return min(choices, key=lambda choice: measured[choice[0]][choice[1] - 1])
