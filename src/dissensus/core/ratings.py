"""Ratings in long form, with the record of how they were read."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import compress
from typing import Self

import numpy as np
import polars as pl

from dissensus.core.arrays import Bools, Ints
from dissensus.core.errors import Caveat
from dissensus.core.items import Items
from dissensus.core.scale import Scale
from dissensus.core.schema import Columns, Origin, Schema
from dissensus.core.verdicts import Verdicts

ANONYMOUS = -1


def _no_rows(*columns: str) -> pl.DataFrame:
    return pl.DataFrame(schema=dict.fromkeys(columns, pl.Int32))


@dataclass(frozen=True)
class Raters:
    """The people who rated. `attributes` holds, by column, each one's value; None where it is blank."""

    ids: tuple[str, ...] = ()
    attributes: Mapping[str, tuple[str | None, ...]] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.ids)

    def keep(self, which: Bools) -> Self:
        attributes = {name: tuple(compress(values, which)) for name, values in self.attributes.items()}
        return type(self)(tuple(compress(self.ids, which)), attributes)

    def join(self, other: "Raters") -> Self:
        """Raters with one id are one person."""
        ids = tuple(dict.fromkeys(self.ids + other.ids))
        attributes = {}
        for name in {**self.attributes, **other.attributes}:
            known = {
                rater: value
                for people in (other, self)
                for rater, value in zip(people.ids, people.attributes.get(name, ()), strict=False)
                if value is not None
            }
            attributes[name] = tuple(map(known.get, ids))
        return type(self)(ids, attributes)


@dataclass(frozen=True)
class Receipt:
    """How the ratings were read.

    Attributes:
        dropped: Ratings that do not count, by reason.
        verdicts: For each judge, over all the criteria: how many answers were `used`, `blank`, `unparsed`,
            `off scale` or on `other items`, and how many were `absent`.
        origins: Where the choice of each role's column came from.
        caveats: Those of the reading, which every result of these ratings carries.
    """

    files: tuple[str, ...] = ()
    columns: Columns = field(default_factory=Columns)
    dropped: dict[str, int] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    verdicts: Mapping[str, Mapping[str, int]] = field(default_factory=dict)
    origins: Mapping[str, Origin] = field(default_factory=dict)
    caveats: tuple[Caveat, ...] = ()


@dataclass(frozen=True, eq=False, repr=False)
class Ratings:
    """One criterion: the items, and who gave each which level.

    Attributes:
        units: The items, in input order, with their inputs. An item may have no rating yet.
        table: A row a counted rating: `item` (a row of `units`), `rater` (a position in `people`, or -1),
            `step` (a position on the scale); `slot` where the file orders an item's anonymous ratings; and
            `seconds` where it says how long each rating took. Pairs add `swapped`: the rater saw the sides
            the other way round, and `step` has been turned to match. `time` is as the file spells it.
        people: Empty when the ratings are anonymous.
        repeats: Earlier ratings that a rater's last one replaced: `item`, `rater`, `step`.
        criterion: The question's name; empty where the study names none.
        question: Where the criterion is one label of a question that allows several: that question.
        controls: Answers to a tool's control tasks, which are no ratings: `rater`, `step` and `gold`.
    """

    scale: Scale
    units: Items
    table: pl.DataFrame
    people: Raters = field(default_factory=Raters)
    repeats: pl.DataFrame = field(default_factory=lambda: _no_rows("item", "rater", "step"))
    receipt: Receipt = field(default_factory=Receipt)
    criterion: str = ""
    question: str = ""
    controls: pl.DataFrame = field(default_factory=lambda: _no_rows("rater", "step", "gold"))

    def __len__(self) -> int:
        return len(self.units)

    def __repr__(self) -> str:
        return (
            f"Ratings({len(self):,} items, {self.table.height:,} ratings, "
            f"{len(self.raters):,} known raters, scale {self.scale})"
        )

    @property
    def items(self) -> pl.DataFrame:
        """A row an item: `item`, `text` and `context`."""
        return self.units.frame

    @property
    def raters(self) -> tuple[str, ...]:
        return self.people.ids

    @property
    def own_verdicts(self) -> tuple[Verdicts, ...]:
        """Each judge's verdicts on this criterion. All but scores are on this scale."""
        by_judge = {
            each.judge: each
            for criterion in ("", self.criterion)
            for each in self.units.verdicts
            if each.criterion == criterion and (each.scale is None or each.scale.levels == self.scale.levels)
        }
        return tuple(by_judge.values())

    @property
    def item_index(self) -> Ints:
        return self.table["item"].to_numpy()

    @property
    def rater_index(self) -> Ints:
        return self.table["rater"].to_numpy()

    @property
    def steps(self) -> Ints:
        return self.table["step"].to_numpy()

    @cached_property
    def counts(self) -> Ints:
        """Items by levels: how many raters chose each."""
        levels = len(self.scale)
        cells = self.item_index.astype(np.int64) * levels + self.steps
        return np.bincount(cells, minlength=len(self) * levels).reshape(len(self), levels)

    @cached_property
    def sizes(self) -> Ints:
        """Each item's number of ratings."""
        return np.einsum("nk->n", self.counts)

    @property
    def has_text(self) -> bool:
        return self.units.has_text

    @property
    def has_context(self) -> bool:
        return self.units.has_context

    @property
    def schema(self) -> Schema:
        return Schema(
            self.scale,
            self.receipt.columns,
            self.has_context,
            self.has_text,
            self.units.inputs,
            self.criterion,
        )

    @property
    def panel_size(self) -> int:
        """The median number of ratings of a rated item, and at least the two that disagreement takes."""
        return max(2, round(float(np.median(self.sizes[self.sizes > 0])))) if self.sizes.any() else 2

    def take(self, which: Ints | Bools) -> Self:
        """Some of the items, by mask or by distinct positions. Raters keep their numbers."""
        chosen = np.arange(len(self))[which]
        position = np.full(len(self), -1, dtype=np.int32)
        position[chosen] = np.arange(len(chosen))

        def renumber(rows: pl.DataFrame) -> pl.DataFrame:
            return rows.with_columns(item=position[rows["item"].to_numpy()]).filter(pl.col("item") >= 0)

        return replace(
            self, units=self.units.take(chosen), table=renumber(self.table), repeats=renumber(self.repeats)
        )

    def rated(self, at_least: int = 1) -> Self:
        enough = self.sizes >= at_least
        return self if enough.all() else self.take(enough)

    def in_one_order(self) -> Self:
        """Of a rater's votes on both orders of a pair, one; the other becomes a repeat.

        Agreement is between people, so it takes one vote from each. Any fixed rule for the order would turn a
        liking for one side into agreement, or into disagreement, so it is drawn by a seeded lot.
        """
        if "swapped" not in self.table.columns:
            return self
        keys = self.item_index.astype(np.int64) * (len(self.raters) + 1) + self.rater_index
        _, which, times = np.unique(keys, return_inverse=True, return_counts=True)
        drawn = np.random.default_rng(0).random(len(times))[which] < 0.5
        is_other = (times[which] > 1) & (self.rater_index >= 0) & (self.table["swapped"].to_numpy() != drawn)
        others = self.table.filter(is_other).select(self.repeats.columns)
        if others.is_empty():
            return self
        dropped = {**self.receipt.dropped, "other order": others.height}
        return replace(
            self,
            table=self.table.filter(~is_other),
            repeats=pl.concat([self.repeats, others], how="vertical_relaxed"),
            receipt=replace(self.receipt, dropped=dropped),
        )

    def join(self, other: "Ratings") -> Self:
        """These items, then another set's on the same scale. Raters with one id are one person."""
        people = self.people.join(other.people)
        number = {name: position for position, name in enumerate(people.ids)}
        renumbered = np.array([*(number[name] for name in other.raters), ANONYMOUS], dtype=np.int32)

        def stack(mine: pl.DataFrame, theirs: pl.DataFrame) -> pl.DataFrame:
            moved = theirs.with_columns(
                item=pl.col("item") + len(self), rater=renumbered[theirs["rater"].to_numpy()]
            )
            shared = [name for name in mine.columns if name in moved.columns]
            return pl.concat([mine[shared], moved[shared]], how="vertical_relaxed")

        return replace(
            self,
            units=Items.concat([self.units, other.units]),
            table=stack(self.table, other.table),
            people=people,
            repeats=stack(self.repeats, other.repeats),
        )

    def to_polars(self) -> pl.DataFrame:
        """A row a rating: `item`, `text`, `context` and the design's columns, `rater`, `rating`.

        A pair's sides and its vote are as the rater saw them.
        """
        rows = self.table.sort("item", maintain_order=True)
        names = pl.Series("rater", [*self.raters, None], dtype=pl.String)
        levels = pl.Series("rating", self.scale.levels, dtype=pl.String)
        items = self.items if self.has_context else self.items.drop("context")
        design = {each.name: each for each in self.units.design.columns.values()}
        own = [each for name, each in design.items() if name not in (*items.columns, "rater", "rating")]
        tidy, steps = items.with_columns(own)[rows["item"]], rows["step"]
        first, second = self.units.design.first, self.units.design.second
        if first is not None and second is not None and "swapped" in rows.columns:
            swapped, one, other = rows["swapped"], first.gather(rows["item"]), second.gather(rows["item"])
            steps = (len(self.scale) - 1 - steps).zip_with(swapped, steps)
            tidy = tidy.with_columns(one.zip_with(~swapped, other), other.zip_with(~swapped, one))
        return tidy.with_columns(names.gather(rows["rater"]), levels.gather(steps))
