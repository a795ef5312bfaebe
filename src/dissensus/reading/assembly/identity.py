"""Which rows, of all the files, are one item."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import PurePath

import numpy as np
import polars as pl

from dissensus.core.arrays import Bools, Ints
from dissensus.core.design import Design
from dissensus.core.errors import DissensusError, warn
from dissensus.core.items import Items
from dissensus.core.messages import listed
from dissensus.reading.assembly.people import merge_spellings
from dissensus.reading.cells.strings import TYPOGRAPHY, as_typed, distinct, first_positions, identify, tidy
from dissensus.reading.containers.table import filled
from dissensus.reading.entries import two_texts
from dissensus.reading.sheet import Sheet


@dataclass(frozen=True, eq=False)
class Identity:
    """`codes` has the position in `items` for each row of the files laid end to end, or -1 if it has none."""

    items: Items
    codes: Ints
    notes: tuple[str, ...] = ()


class Rows:
    """The rows of several files, laid end to end."""

    def __init__(self, sheets: Sequence[Sheet]) -> None:
        self.sheets = sheets
        self.starts = np.cumsum([0, *(len(sheet.table) for sheet in sheets)])

    def __len__(self) -> int:
        return int(self.starts[-1])

    def file_of(self, rows: Ints) -> Ints:
        return np.searchsorted(self.starts, rows, side="right") - 1

    def texts(self) -> dict[str, pl.Series]:
        return {
            "text": pl.concat([sheet.entries.text for sheet in self.sheets]),
            "context": pl.concat([sheet.entries.context for sheet in self.sheets]),
        }

    def place(self, row: int) -> str:
        file = int(self.file_of(np.array(row)))
        return self.sheets[file].table.place(row - self.starts[file])


def find_items(rows: Rows) -> Identity:
    sheets = rows.sheets
    if len(kinds := {sheet.entries.by: sheet.table.name for sheet in sheets}) > 1:
        ways = ", ".join(f"{name} by {by}" for by, name in kinds.items())
        raise DissensusError(
            f"The files do not identify items in one way: {ways}. Give them the same columns, or give --item "
            "the text's column."
        )
    keys = [_keys(sheet) for sheet in sheets]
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


def _by_id(rows: Rows, keys: pl.Series) -> Identity:
    codes, ids = identify(keys)
    codes, names, parts = _within_parts(rows, codes, ids)
    first = first_positions(codes)
    columns = {"item": names}
    for name, cells in rows.texts().items():
        source, clash = source_rows(cells, codes, first)
        if clash:
            raise two_texts(names[int(codes[clash[0]])], rows.place(clash[0]), rows.place(clash[1]))
        columns[name] = cells if len(source) == len(cells) else cells.gather(source)
    _warn_of_like_ids(ids)
    return Identity(Items(pl.DataFrame(columns), design=Design(parts)), codes)


def _without_ids(rows: Rows, keys: pl.Series | None) -> Identity:
    codes: Ints = np.arange(len(rows), dtype=np.int32)
    if keys is not None:
        codes, names = identify(keys)
    first = first_positions(codes)
    if keys is not None and len(names) < len(rows):
        _warn_of_like_texts(names, rows, first)
    # `predict` numbers a file's rows in the same way, so the two can be joined.
    codes, numbers, parts = _within_parts(rows, codes, pl.Series(first + 1).cast(pl.String))
    first = first if parts is None else first_positions(codes)
    items = pl.DataFrame({"item": numbers} | {name: cells[first] for name, cells in rows.texts().items()})
    return Identity(Items(items, design=Design(parts)), codes)


def _within_parts(rows: Rows, codes: Ints, ids: pl.Series) -> tuple[Ints, pl.Series, pl.Series | None]:
    """Each row's item, where one id in two parts is two items; and each item's id and part."""
    if all(sheet.entries.part is None for sheet in rows.sheets):
        return codes, ids, None
    cells = [sheet.table.get() if sheet.entries.part is None else sheet.entries.part for sheet in rows.sheets]
    spelled, spellings = identify(pl.concat(cells))
    numbers, names = merge_spellings(spellings)
    parts = np.append(numbers, -1)[spelled]
    # People write a part once, and leave it blank on the item's other rows.
    known = (parts >= 0) & (codes >= 0)
    only = np.full(len(ids) + 1, -1)
    only[codes[known]] = parts[known]
    only[codes[known & (parts != only[codes])]] = -1
    parts = np.where(parts >= 0, parts, only[codes])
    split = np.full(len(codes), -1, dtype=np.int32)
    split[codes >= 0] = distinct(
        pl.Series((codes.astype(np.int64) * (len(names) + 1) + parts + 1)[codes >= 0])
    )[0]
    first = first_positions(split)
    return split, ids.gather(codes[first]), names.clone().append(names.clear(1)).gather(parts[first])


def _keys(sheet: Sheet) -> pl.Series:
    entries = sheet.entries
    return entries.key if entries.unmatched is None else entries.key.clone().set(entries.unmatched, None)


def source_rows(cells: pl.Series, codes: Ints, first: Ints) -> tuple[Ints, tuple[int, int] | None]:
    """The row to take each item's cell from, and two rows of one item that disagree, if there are any."""
    if len(first) in (0, len(codes)) or not cells.str.len_bytes().max():
        return first, None
    hashes = cells.hash().to_numpy()
    differing = np.flatnonzero((hashes != hashes[first].take(codes)) & (codes >= 0))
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
    stems = [PurePath(sheet.table.name).stem for sheet in sheets]
    return stems if len(set(stems)) == len(stems) else [sheet.table.name for sheet in sheets]


def overlap(rows: Rows, row: Ints, item: Ints, counted: Bools) -> tuple[str, ...]:
    """A note or a warning about items with ratings in several files, given each vote's row and item."""
    if len(rows.sheets) == 1:
        return ()
    files = pl.DataFrame({"item": item, "file": rows.file_of(row)}).filter(counted)
    shared = int((files.group_by("item").agg(pl.col("file").n_unique())["file"] > 1).sum())
    if not shared:
        return ()
    note = f"{shared:,} items are in more than one file, and their ratings were pooled."
    if all(sheet.roles.text for sheet in rows.sheets if sheet.answers.columns):
        return (note,)
    warn(f"{note} No text confirms that they are the same. If ids start afresh, read the files one by one.")
    return ()


def _warn_of_like_ids(names: pl.Series) -> None:
    plain = names.str.to_lowercase().str.strip_suffix(".0")
    if (plain != names).any() and plain.n_unique() < len(names):
        twins = names.filter(plain == plain.filter(plain.is_duplicated())[0])
        warn(f"Item ids such as {listed(twins)} look alike, and were kept apart. If they are one, mend them.")


def _warn_of_like_texts(texts: pl.Series, rows: Rows, first: Ints) -> None:
    typeset = (texts.str.len_bytes() != texts.str.len_chars()).arg_true()
    typeset = typeset.filter(texts.gather(typeset).str.contains_any(list(TYPOGRAPHY)))
    typed = texts.gather(typeset).str.replace_many(TYPOGRAPHY)
    if len(typed) and len(twins := texts.is_in(typed.implode()).arg_true()):
        one, other = twins[0], typeset.filter(typed == texts[twins[0]])[0]
        warn(
            f"{len(twins):,} texts differ from another only in their quotes, dashes or spaces, and are "
            f"separate items: see {rows.place(first[one])} and {rows.place(first[other])}. Mend them."
        )
