"""How the rated items were chosen: by the rounds that `sample` wrote, or else at random, which is checked."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self, TypeAlias

import numpy as np
import polars as pl

from dissensus.core.arrays import Bools, Floats, Ints
from dissensus.core.errors import DissensusError, warn
from dissensus.core.items import Items
from dissensus.core.messages import FILE, counted, listed, option
from dissensus.core.options import OneSource
from dissensus.core.ratings import Ratings
from dissensus.jobs.sampling_options import RANDOM
from dissensus.reading import read_table
from dissensus.stats.sampling.clusters import clusters_of, groups_of, possible_clusters, shared_in_ids
from dissensus.stats.sampling.predictors import Predictor, of_texts, predictors_of
from dissensus.stats.sampling.randomness import Selection
from dissensus.stats.sampling.rounds import round_weights
from dissensus.stats.variance import codes

SampleArg: TypeAlias = "OneSource | Sequence[OneSource] | None"

# The chance is only a bound, so random draws are stopped far less often than this.
_TOO_UNLIKELY = 0.05
_MOST_COLUMNS_CHECKED = 150
_GROWTH_THAT_MATTERS = 1.05
# Files without the column `round` follow any that have it, in the order given.
_UNNUMBERED = 10**6
_OF_A_ROUND = ("chance", "round", "listed")
_WHERE_THEY_DIFFER = {
    "verdicts": "the verdicts of {}",
    "confidence": "the confidence of {}",
    "consensus": "the judges' consensus",
    "feature": "the feature {}",
    "model": "the model's predictions",
    "texts": "their texts",
}


class Unrepresentative(DissensusError):
    """The rated items cannot stand for the others."""


@dataclass(frozen=True, eq=False)
class Rounds:
    """What the user says of the draw.

    Attributes:
        tables: One for each round, in order, with a row for each item that it drew.
        is_random: Whether the rated items that are in none are stated to be a random sample.
    """

    tables: Sequence[pl.DataFrame] = ()
    is_random: bool = False

    @classmethod
    def read(cls, given: SampleArg) -> Self:
        sources = [] if given is None else list(given) if isinstance(given, list | tuple) else [given]
        files = [each for each in sources if not (isinstance(each, str) and each == RANDOM)]
        tables = [
            part for at, each in enumerate(files) for part in _read_round(each, at).partition_by("round")
        ]
        return cls(sorted(tables, key=lambda table: table["round"][0]), len(files) < len(sources))

    def with_those_of(self, items: Items) -> Self:
        """Ratings are often typed into a round's own file, which then brings its chances along."""
        columns = [each for name in _OF_A_ROUND if (each := items.spare.get(name)) is not None]
        if len(columns) < len(_OF_A_ROUND):
            return self
        own = _read_round(names_of(items).with_columns(columns).drop_nulls("chance"), len(self.tables))
        further = own.filter(~pl.col("round").is_in(self.numbers)).partition_by("round")
        return replace(self, tables=sorted([*self.tables, *further], key=lambda table: table["round"][0]))

    @property
    def numbers(self) -> list[int]:
        """Those of the rounds that have one."""
        return [number for table in self.tables if (number := table["round"][0]) < _UNNUMBERED]

    def places(self, items: Items) -> tuple[Ints, Floats, int]:
        """Each item's first round, or -1, and its chance in it; and how many drawn items are absent."""
        rounds, chances, absent = np.full(len(items), -1), np.ones(len(items)), 0
        for at, table in reversed(list(enumerate(self.tables))):
            own = names_of(items, table)
            if table.select(own.columns).is_duplicated().any() and not items.numbered:
                raise DissensusError(
                    "An id repeats within one round of the sample. If it was drawn for each system, name "
                    f"that column here too, with {option('by')}."
                )
            drawn = _tidy(table[own.columns]).with_columns(table["chance"])
            if len(sides := [each.name for each in _sides(items) if each.name in own.columns]) == 2:
                # A pair is one item whichever way round it was first seen.
                in_order = pl.min_horizontal(sides).alias(sides[0]), pl.max_horizontal(sides).alias(sides[1])
                own, drawn = own.with_columns(in_order), drawn.with_columns(in_order)
            found = own.with_row_index().join(drawn, on=own.columns)
            if found.is_empty():
                raise DissensusError(
                    f"None of a sample's items is in the files. It has {listed(drawn[:, 0], 3)}, and they "
                    f"have {listed(own[:, 0], 3)}. Read the same files, in the same way, as for the draw."
                )
            rounds[found["index"]], chances[found["index"]] = at, found["chance"]
            absent += drawn.join(own, on=own.columns, how="anti").height
        return rounds, chances, absent


def as_drawn(ratings: Ratings, rounds: Rounds, further: Sequence[Predictor] = ()) -> Ratings:
    """The ratings that can stand for all the items, or an error.

    With the files of a sample, `design.chance` is the inverse of how many items a rated one stands for, and
    null for the others. Inputs that could only mislead are dropped.

    Args:
        further: What else is known of each item, such as a model's predictions.
    """
    is_rated, rounds = ratings.sizes > 0, rounds.with_those_of(ratings.units)
    ratings = _with_useful_inputs(ratings, is_rated)
    if rounds.tables:
        return _weighed(ratings, rounds, is_rated, further)
    if not rounds.is_random and (where := _where_unlike(ratings, is_rated, further)):
        raise Unrepresentative(
            f"The rated items are evidently not a random sample: they differ from the others in {where}, so "
            "their ratings cannot stand for the others'. Items that a plan or a filter chose will not do. "
            f"Draw them with `dissensus sample`, and give its file with {option(sample=FILE)}. If they were "
            f"drawn at random after all, say so with {option(sample=RANDOM)}."
        )
    return ratings


def _weighed(ratings: Ratings, rounds: Rounds, is_rated: Bools, further: Sequence[Predictor]) -> Ratings:
    units, groups = ratings.units, groups_of(ratings.units)[1]
    places, chances, absent = rounds.places(units)
    drawn, sound = places >= 0, _still_sound(rounds, places, groups, is_rated)
    if skipped := int((drawn & ~is_rated).sum()) + absent:
        strata = groups * len(sound) + places
        where = None if rounds.is_random else _where_unlike(ratings, is_rated, further, drawn, strata)
        unrated = f"Of the {drawn.sum() + absent:,} items that were drawn, {skipped:,} had no rating"
        if where:
            raise Unrepresentative(
                f"{unrated}, and they differ from the rated ones in {where}, which would bias the figures. "
                f"Have them rated. If they were left out at random after all, add {option(sample=RANDOM)}."
            )
        warn(f"{unrated}. The figures hold if those are like the others that were drawn.")

    if (outside := is_rated & ~drawn).any():
        # They take the first round that has no file.
        missing = min({*range(1, len(sound) + 2)} - {*rounds.numbers})
        place = sum(number < missing for number in rounds.numbers)
        left = ~drawn | (places >= place)
        is_random = rounds.is_random or (
            place < len(sound) and not _where_unlike(ratings, outside, further, left)
        )
        rate = np.bincount(groups, outside) / np.bincount(groups, left).clip(1)
        places = np.where(outside, place, places + (places >= place))
        chances, sound = np.where(outside, rate[groups], chances), np.insert(sound, place, is_random)
        if not rounds.is_random:
            _warn_of_outsiders(int(outside.sum()), is_random, is_last=place == len(sound) - 1)

    # The files may hold little but the drawn items.
    stretch = max(1, *((table["listed"][0] or 0) / len(units) for table in rounds.tables))
    weights = round_weights(groups, places, chances, is_rated, sound, stretch)
    if not weights.any():
        raise Unrepresentative(
            "None of the sample's items has a rating yet, and no other can stand for the rest."
        )
    chance = pl.Series("chance", 1 / np.where(weights > 0, weights, np.nan), nan_to_null=True)
    units = replace(units, design=replace(units.design, chance=chance))
    if (places >= 0).all() and chances[places == places.max()].min() < 1 and units.inputs:
        warn("The files list only the items that were drawn, so verdicts and features have nothing to add.")
        units = replace(units, verdicts=(), features={})
    return replace(ratings, units=units, table=ratings.table.filter(weights[ratings.item_index] > 0))


def _warn_of_outsiders(count: int, is_random: bool, is_last: bool) -> None:
    which = f"{counted(count, 'rated item')} {'is' if count == 1 else 'are'} in no file of the sample"
    if is_random:
        warn(f"{which}. They were rated earlier, and count as a random sample, which they seem to be.")
    elif is_last:
        warn(
            f"{which}, and left out. Give each round's file with {option('sample')} or, if they were drawn "
            f"at random, add {option(sample=RANDOM)}."
        )
    else:
        warn(f"{which}. They are evidently no random sample, so each stands only for itself.")


def _still_sound(rounds: Rounds, places: Ints, groups: Ints, is_rated: Bools) -> Bools:
    """Items that joined a group after a round had no chance in it, and it cannot speak for them."""
    sizes = np.bincount(groups)
    now = [sizes[np.unique(groups[places == at])].sum() for at in range(len(rounds.tables))]
    then = [table["listed"][0] or np.inf for table in rounds.tables]
    sound = np.array(now) <= _GROWTH_THAT_MATTERS * np.array(then)
    if sound.all() or rounds.is_random:
        return sound | True
    stale = sound.argmin()
    grown = f"A round was drawn from {then[stale]:,} items, and the files now list {now[stale]:,}"
    if not (is_rated & (places >= 0) & sound[places]).any():
        raise Unrepresentative(
            f"{grown}, so its ratings cannot stand for them all. Give the list that it was drawn from, or "
            f"draw another round. If the new items are like the old, add {option(sample=RANDOM)}."
        )
    warn(f"{grown}. So its items stand only for themselves, and the later rounds for the rest.")
    return sound


def _with_useful_inputs(ratings: Ratings, is_rated: Bools) -> Ratings:
    """One that no unrated item has says nothing of those, nor of how the others were chosen."""
    units = ratings.units
    if is_rated.all():
        return ratings
    verdicts = tuple(each for each in units.verdicts if each.asked[~is_rated].any())
    features = {name: each for name, each in units.features.items() if each.filter(~is_rated).count()}
    lacking = {each.judge for each in units.verdicts} - {each.judge for each in verdicts}
    lacking |= {*units.features} - {*features}
    if lacking:
        warn(
            "A judge or a feature that no unrated item has cannot help, and is left out.",
            f"That is so of {listed(sorted(lacking))}.",
        )
    return replace(ratings, units=replace(units, verdicts=verdicts, features=features))


def _where_unlike(
    ratings: Ratings,
    chosen: Bools,
    further: Sequence[Predictor],
    among: Bools | None = None,
    strata: Ints | None = None,
) -> str | None:
    """In what the chosen items differ from the others more than a random draw would, if in anything."""
    units, rows = ratings.units, np.arange(len(ratings)) if among is None else np.flatnonzero(among)
    if chosen[rows].all() or not (units.inputs or units.has_text or further):
        return None
    groups = groups_of(units)[1]
    # Each group's list may give the prompts in one order, with nothing else to show it.
    in_order = pl.DataFrame({"group": groups}).select(pl.int_range(pl.len()).over("group")).to_series()
    together = [
        clusters_of(units)[0],
        in_order.to_numpy(),
        *dict(possible_clusters(units)).values(),
        *shared_in_ids(units),
    ]
    strata = groups if strata is None else strata
    if units.design.is_paired:
        # A ranking holds at any rate for each pair of systems.
        strata = codes(pl.DataFrame([pl.Series("", strata), *_sides(units)]).hash_rows().to_numpy())
    everything = Selection(strata, chosen, together)
    rows = rows[everything.take(rows).thinned()]
    some, selection = ratings.take(rows), everything.take(rows)
    known = [*predictors_of(some, None), *(replace(each, columns=each.columns[rows]) for each in further)]
    checks = [(each, selection) for each in known]
    # A list of items may come without the texts that the ratings have.
    worded = (some.items["text"] != "").to_numpy()
    if len(set(chosen[rows][worded])) == 2:
        selection = everything.take(rows[worded])
        checks += [(each, selection) for each in of_texts(some.items["text"].filter(worded))]
    chances = [how.chance(each.columns[:, :_MOST_COLUMNS_CHECKED], each.tolerance) for each, how in checks]
    if not chances or min(chances) * len(chances) >= _TOO_UNLIKELY:
        return None
    telling = checks[int(np.argmin(chances))][0]
    return _WHERE_THEY_DIFFER[telling.kind].format(telling.name)


def _read_round(source: OneSource, at: int) -> pl.DataFrame:
    table = read_table(source)
    name = "The sample" if not isinstance(source, str) and not hasattr(source, "__fspath__") else str(source)
    if lacking := [column for column in ("item", "chance") if column not in table.columns]:
        raise DissensusError(
            f"{name} has no column {listed(lacking)}. Give a file that `dissensus sample` wrote."
        )

    def numbers(column: str) -> pl.Series:
        cells = table.get_column(column, default=pl.Series(column, [None] * table.height, pl.String))
        # A spreadsheet may have saved it with decimal commas.
        return cells.str.strip_chars().str.replace(",", ".").cast(pl.Float64, strict=False)

    chance = numbers("chance")
    if len(wrong := table["chance"].filter(~chance.is_between(0, 1, "right").fill_null(False))):
        raise DissensusError(
            f"{name}: a chance is above 0 and at most 1, not {listed(wrong.fill_null(''), 3)}."
        )
    whole = [numbers(column).cast(pl.Int64, strict=False) for column in ("round", "listed")]
    return table.with_columns(chance, whole[0].fill_null(_UNNUMBERED + at), whole[1])


def names_of(items: Items, table: pl.DataFrame | None = None) -> pl.DataFrame:
    """What tells the items apart; with a `table` of some of them, in the columns that it has.

    Row numbers would change with the files' order, so their texts stand in for them.
    """
    has = (lambda name: True) if table is None else table.columns.__contains__
    worded = items.numbered and items.has_text and has("text")
    names = items.frame.select(filter(has, ("text", "context") if worded else ("item",)))
    for columns in ([items.design.group], _sides(items)):
        known = [each for each in columns if each is not None and has(each.name)]
        if known and names.is_duplicated().any():
            names = names.with_columns(known)
    return _tidy(names)


def _sides(items: Items) -> list[pl.Series]:
    return [each for each in (items.design.first, items.design.second) if each is not None]


def _tidy(names: pl.DataFrame) -> pl.DataFrame:
    return names.select(pl.all().cast(pl.String).fill_null("").str.strip_chars())
