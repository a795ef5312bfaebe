"""Which rows, of all the files, are one item."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import PurePath

import numpy as np
import polars as pl

from dissensus.core.arrays import Bools, Ints
from dissensus.core.design import Design
from dissensus.core.distinct import at_rising, distinct
from dissensus.core.errors import DissensusError, warn
from dissensus.core.items import Items
from dissensus.core.messages import counted, listed, option
from dissensus.reading.assembly.people import merge_spellings
from dissensus.reading.cells.strings import TYPOGRAPHY, as_typed, first_positions, identify, tidy
from dissensus.reading.containers.table import filled
from dissensus.reading.entries import two_texts
from dissensus.reading.pairs import side_key
from dissensus.reading.sheet import Sheet


@dataclass(frozen=True, eq=False)
class Identity:
    """The items, and for each row of the files laid end to end:

    Attributes:
        codes: Its position in `items`, or -1 if it has none.
        swapped: For pairs, whether it has the sides the other way round than its item.
    """

    items: Items
    codes: Ints
    swapped: Bools | None = None
    notes: tuple[str, ...] = ()


class Rows:
    """The rows of several files, laid end to end."""

    def __init__(self, sheets: Sequence[Sheet]) -> None:
        self.sheets = sheets
        self.starts = np.cumsum([0, *(len(sheet.table) for sheet in sheets)])

    def __len__(self) -> int:
        return int(self.starts[-1])

    def of_votes(self) -> Ints:
        """Each vote's row."""
        starts = zip(self.sheets, self.starts, strict=False)
        return np.concatenate([sheet.votes.rows + int(start) for sheet, start in starts])

    def by_file(self, values: Ints) -> list[Ints]:
        return np.split(values, self.starts[1:-1])

    def file_of(self, rows: Ints) -> Ints:
        return np.searchsorted(self.starts, rows, side="right") - 1

    def locate(self, row: int) -> tuple[Sheet, int]:
        file = int(self.file_of(np.array(row)))
        return self.sheets[file], int(row - self.starts[file])

    def place(self, row: int) -> str:
        sheet, at = self.locate(row)
        return sheet.table.place(at)

    def column(self, role: str) -> pl.Series | None:
        """One of the `Entries`."""
        found = [getattr(sheet.entries, role) for sheet in self.sheets]
        return end_to_end(found, [len(sheet.table) for sheet in self.sheets])


def end_to_end(columns: Sequence[pl.Series | None], sizes: Sequence[int]) -> pl.Series | None:
    """Null for a file that lacks the column, and None if all do."""
    some = next((each for each in columns if each is not None), None)
    if some is None:
        return None
    sized = zip(columns, sizes, strict=True)
    return pl.concat([some.clear(size) if each is None else each for each, size in sized]).alias(some.name)


def find_items(rows: Rows) -> Identity:
    """Rows with one id, or else with one text, are one item wherever they stand."""
    sheets = rows.sheets
    if len(kinds := {sheet.entries.by: sheet.table.name for sheet in sheets}) > 1:
        ways = ", ".join(f"{name} by {by}" for by, name in kinds.items())
        raise DissensusError(
            f"The files do not identify items in one way: {ways}. Give them the same columns, or give "
            f"{option('item')} the text's column."
        )
    keys = [sheet.entries.matched_key for sheet in sheets]
    if "id" not in kinds:
        return _without_ids(rows, pl.concat(keys) if "text" in kinds else None)
    try:
        return _by_id(rows, pl.concat(keys))
    except DissensusError:
        if len(sheets) == 1 or not all(sheet.export.ids_restart for sheet in sheets):
            raise
    prefixed = [f"{stem}:" + tidy(key) for stem, key in zip(_stems(sheets), keys, strict=True)]
    found = _by_id(rows, pl.concat(prefixed))
    note = (
        f"Ids start afresh in each file, so each now has its file's name: {found.items.frame['item'][0]!r}."
    )
    return replace(found, notes=(note,))


def find_runs(rows: Rows, before: int) -> Identity:
    """A file's adjacent rows with one id are one item. Rows without ids are numbered on from `before`."""
    parts, kept = [], np.ones(len(rows), dtype=bool)
    for sheet, start in zip(rows.sheets, rows.starts, strict=False):
        entries = sheet.entries
        ids = tidy(entries.key) if entries.by == "id" else None
        if ids is None or ids.has_nulls():
            numbers = pl.Series(np.arange(len(sheet.table)) + before + start + 1).cast(pl.String)
            ids = numbers if ids is None else ids.zip_with(ids.is_not_null(), "row " + numbers)
        if entries.unmatched is not None:
            kept[start : start + len(ids)] = ~entries.unmatched.to_numpy()
        parts.append(ids)
    starts = np.concatenate([ids.ne_missing(ids.shift()).to_numpy() for ids in parts]) & kept
    codes = np.where(kept, np.cumsum(starts, dtype=np.int32) - 1, -1)
    return _identity(rows, codes, pl.concat(parts).filter(starts))


def with_ids(sheets: Sequence[Sheet]) -> list[Sheet]:
    """Beside files with ids, a bare text takes the id of the item with that text, or one like `new.txt:3`."""
    bare = [sheet for sheet in sheets if sheet.entries.by == "text" and not sheet.answers.columns]
    named = [sheet for sheet in sheets if sheet.entries.by == "id"]
    if not bare or not named:
        return list(sheets)

    def words(sheet: Sheet) -> pl.DataFrame:
        return pl.DataFrame(
            {"text": tidy(sheet.entries.text), "context": tidy(sheet.entries.context).fill_null("")}
        )

    keys = [sheet.entries.key for sheet in named] + [
        f"{PurePath(sheet.table.name).name}:" + pl.Series(sheet.table.numbers).cast(pl.String)
        for sheet in bare
    ]
    known = pl.concat(
        words(sheet).with_columns(key=key) for sheet, key in zip(named + bare, keys, strict=True)
    )
    known = known.drop_nulls().unique(["text", "context"], keep="first")

    def renamed(sheet: Sheet) -> Sheet:
        key = words(sheet).join(known, on=["text", "context"], how="left", maintain_order="left")["key"]
        return replace(sheet, entries=replace(sheet.entries, by="id", key=key))

    return [renamed(sheet) if sheet in bare else sheet for sheet in sheets]


def _by_id(rows: Rows, keys: pl.Series) -> Identity:
    codes, ids = identify(keys)
    # A column of whole numbers that has a blank in it comes out of pandas as 7.0.
    if ids.str.ends_with(".0").any():
        codes, ids = _merged(codes, ids, ids.str.replace(r"^([0-9]+)\.0$", "$1"))
    found = _identity(rows, codes, ids)
    _check_letter_case(found.items, ids, rows.sheets[0])
    return found


def _without_ids(rows: Rows, keys: pl.Series | None) -> Identity:
    codes: Ints = np.arange(len(rows), dtype=np.int32)
    notes: tuple[str, ...] = ()
    if keys is not None:
        codes, written = identify(keys)
        typeset = (written.str.len_bytes() != written.str.len_chars()).arg_true()
        # Where no text comes twice, each row is meant as an item of its own.
        if len(written) < len(rows) and len(typeset):
            typed = written.clone().scatter(typeset, written.gather(typeset).str.replace_many(TYPOGRAPHY))
            codes, texts = _merged(codes, written, typed)
            if twins := len(written) - len(texts):
                notes = (
                    f"Took {counted(twins, 'text')} for another that differs only in quotes, dashes or "
                    "spaces.",
                )
    # `predict` numbers a file's rows in the same way, so the two can be joined.
    numbers = pl.Series(first_positions(codes) + 1).cast(pl.String)
    return replace(_identity(rows, codes, numbers, has_one_text=True), notes=notes)


def _merged(codes: Ints, names: pl.Series, plain: pl.Series) -> tuple[Ints, pl.Series]:
    """Names with one plain spelling become one. If there are none such, all stay as they were written."""
    numbers, merged = distinct(plain)
    return (codes, names) if len(merged) == len(names) else (np.append(numbers, np.int32(-1))[codes], merged)


def _identity(rows: Rows, codes: Ints, ids: pl.Series, *, has_one_text: bool = False) -> Identity:
    """`codes` has each row's position in `ids`. One id in two groups, or with two pairs, is two items."""
    items, design, swapped = codes, Design(), None
    if (cells := rows.column("group")) is not None:
        spelled, spellings = identify(cells)
        numbers, names = merge_spellings(spellings)
        groups = _filled_in(np.append(numbers, -1)[spelled], codes)
        items = _split(items, groups)
    firsts, seconds = rows.column("first"), rows.column("second")
    if firsts is not None and seconds is not None:
        items, design, swapped = _pairs(items, firsts, seconds)
    first = first_positions(items)
    if cells is not None:
        design = replace(design, group=names.extend_constant(None, 1).gather(groups[first]).alias(cells.name))
    columns = {"item": ids if items is codes else ids.gather(codes[first])}
    for name in ("text", "context"):
        texts = pl.concat([getattr(sheet.entries, name) for sheet in rows.sheets])
        source, clash = (first, None) if has_one_text else _source_rows(texts, items, first, swapped)
        if clash:
            item, naming = columns["item"][int(items[clash[0]])], _fuller_id(rows.locate(clash[1])[0])
            raise two_texts(item, rows.place(clash[0]), rows.place(clash[1]), naming)
        columns[name] = at_rising(texts, first) if source is first else texts.gather(source)
    numbered = rows.sheets[0].entries.by != "id"
    return Identity(Items(pl.DataFrame(columns), design=design, numbered=numbered), items, swapped)


def _fuller_id(sheet: Sheet) -> tuple[str, ...]:
    """The id's columns, and an unused one with few values that leaves each id one text; or nothing."""
    rows = pl.DataFrame({name: getattr(sheet.entries, name) for name in ("key", "text", "context")})

    def settles(cells: pl.Series) -> bool:
        return rows.with_columns(part=cells).n_unique() == rows.select("key", part=cells).n_unique()

    if not sheet.roles.item or rows.n_unique() == rows["key"].n_unique():
        return ()
    unused = sorted(map(sheet.table.__getitem__, sheet.unused), key=pl.Series.n_unique)
    fitting = (cells.name for cells in unused if 2 * cells.n_unique() <= len(cells) and settles(cells))
    return next(((*sheet.roles.item, name) for name in fitting), ())


def _pairs(codes: Ints, firsts: pl.Series, seconds: pl.Series) -> tuple[Ints, Design, Bools]:
    """An item's sides are in the order of the first row that names them."""
    spelled, spellings = identify(pl.concat([firsts, seconds.alias(firsts.name)]))
    numbers, _ = distinct(side_key(spellings))
    names = spellings.gather(first_positions(numbers))
    one, other = np.append(numbers, -1)[spelled].astype(np.int64).reshape(2, -1)
    low = np.minimum(one, other)
    pairs = _filled_in(np.where(low < 0, -1, low * len(names) + np.maximum(one, other)), codes)
    items = _split(np.where(pairs < 0, -1, codes), pairs)
    naming = np.flatnonzero((low >= 0) & (items >= 0))[::-1]
    first = np.zeros(items.max(initial=-1) + 1, dtype=np.int64)
    first[items[naming]] = naming
    swapped = np.zeros(len(codes), dtype=bool)
    swapped[naming] = one[naming] != one[first[items[naming]]]
    sides = names.gather(one[first]).alias(firsts.name), names.gather(other[first]).alias(seconds.name)
    return items, Design(first=sides[0], second=sides[1]), swapped


def _filled_in(values: Ints, codes: Ints) -> Ints:
    """People write a value once, and leave it blank (-1) on the item's other rows."""
    if values.min(initial=0) >= 0:
        return values
    known = (values >= 0) & (codes >= 0)
    only = np.full(codes.max(initial=-1) + 2, -1)
    only[codes[known]] = values[known]
    only[codes[known & (values != only[codes])]] = -1
    return np.where(values >= 0, values, only[codes])


def _split(codes: Ints, values: Ints) -> Ints:
    """A number for each combination, in order of appearance."""
    dense = distinct(pl.Series(values))[0]
    combined = codes.astype(np.int64) * len(codes) + dense
    split = np.full(len(codes), -1, dtype=np.int32)
    split[codes >= 0] = distinct(pl.Series(combined[codes >= 0]))[0]
    return split


def _source_rows(
    cells: pl.Series, codes: Ints, first: Ints, swapped: Bools | None
) -> tuple[Ints, tuple[int, int] | None]:
    """The row to take each item's cell from, and two rows of one item that disagree, if there are any."""
    if len(first) in (0, len(codes)) or not cells.str.len_bytes().max():
        return first, None
    hashes = cells.hash().to_numpy()
    differs = (hashes != hashes[first].take(codes)) & (codes >= 0)
    # The two answers of a pair trade places with its sides.
    differing = np.flatnonzero(differs if swapped is None else differs & ~swapped)
    if not len(differing):
        return first, None
    # People write a text once and leave it blank on the item's other rows.
    differing = differing[filled(cells.gather(differing)).to_numpy()]
    source = first.copy()
    mending = differing[~filled(cells.gather(first[codes[differing]])).to_numpy()][::-1]
    source[codes[mending]] = mending
    same = as_typed(cells.gather(differing)) == as_typed(cells.gather(source[codes[differing]]))
    clashing = differing[~same.to_numpy()]
    return source, (int(source[codes[clashing[0]]]), int(clashing[0])) if len(clashing) else None


def _stems(sheets: Sequence[Sheet]) -> list[str]:
    stems = [sheet.table.stem for sheet in sheets]
    return stems if len(set(stems)) == len(stems) else [sheet.table.name for sheet in sheets]


def _check_letter_case(items: Items, ids: pl.Series, sheet: Sheet) -> None:
    """`A1` and `a1` are two items if their texts differ, or if the user says that the ids are right."""
    lower = ids.str.to_lowercase()
    if (
        (sheet.origins["item"] != "name" and len(sheet.roles.item) > 1)
        or (lower == ids).all()
        or lower.n_unique() == len(ids)
    ):
        return
    frame = items.frame.unique().with_columns(lower=pl.col("item").str.to_lowercase())
    twins = frame.filter(pl.struct("lower", "text", "context").is_duplicated()).sort("lower", "item")["item"]
    if twins.is_empty():
        return
    if sheet.origins["item"] == "name":
        raise DissensusError(
            f"The item ids {listed(twins[:2])} differ only in letter case. If they are one item, spell them "
            f"alike. If they are two, pass {option(item=sheet.roles.item)}."
        )
    warn("Some item ids differ only in letter case, and are separate items.", f"See {listed(twins[:2])}.")
