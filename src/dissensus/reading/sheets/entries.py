"""What each row of a table is about: its item, its text and its context."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np
import polars as pl

from dissensus.core.errors import DissensusError, listed
from dissensus.reading import limits
from dissensus.reading.cells.nested import reach
from dissensus.reading.cells.strings import joined, tidy
from dissensus.reading.containers import open_tables
from dissensus.reading.containers.table import Table, stack
from dissensus.reading.formats.export import Export
from dissensus.reading.request import Request
from dissensus.reading.roles import hints
from dissensus.reading.roles.resolve import item_columns, text_columns


@dataclass(frozen=True, eq=False)
class Entries:
    """Columns as long as the table.

    Attributes:
        by: What `key` is: an id, the text with whatever else tells items apart, or nothing.
        unmatched: Whether a row's id is missing from the file of texts.
        taken: The table's columns that were used.
    """

    by: Literal["id", "text", "row"]
    key: pl.Series
    text: pl.Series
    context: pl.Series
    item_names: tuple[str, ...]
    text_names: tuple[str, ...]
    taken: tuple[str, ...]
    unmatched: pl.Series | None = None


class TextsFile:
    """The file that `--texts` names, read once."""

    def __init__(self, request: Request) -> None:
        self.request = request

    @cached_property
    def table(self) -> Table | None:
        if self.request.texts is None:
            return None
        return stack(open_tables(self.request.texts, [*self.request.names, "id"]))


def read_entries(export: Export, request: Request, texts_file: TextsFile) -> Entries:
    table = export.table
    item_names = item_columns(export, request)
    texts = export.texts if export.texts is not None else texts_file.table
    if texts is not None:
        return _joined(export, request, item_names, reach(texts, request.names))
    text_names = text_columns(export, request, table)
    text, context = _texts(table, text_names)
    taken = tuple(dict.fromkeys(item_names + text_names))
    if item_names and not set(item_names) & set(text_names):
        return Entries("id", _ids(table, item_names), text, context, item_names, text_names, taken)
    key = text if len(taken) < 2 else joined([table[name].str.strip_chars() for name in taken], "\n\0\n")
    if len(taken) > 1:
        key = key.replace("\n\0\n" * (len(taken) - 1), None)
    return Entries("text" if taken else "row", key, text, context, item_names, text_names, taken)


def _texts(table: Table, names: tuple[str, ...]) -> tuple[pl.Series, pl.Series]:
    for name in names:
        cells = table[name]
        too_long = cells.str.len_bytes() > limits.TEXT_CHARACTERS
        if too_long.any() and (too_long := cells.str.len_chars() > limits.TEXT_CHARACTERS).any():
            raise DissensusError(
                f"{table.place(too_long.arg_true()[0])}: the text in {name!r} has more than "
                f"{limits.TEXT_CHARACTERS:,} characters, which is the limit. Shorten it."
            )
    nothing = pl.repeat("", len(table), eager=True)
    text = table[names[0]].fill_null("") if names else nothing
    contexts = [table[name] for name in names[1:]]
    return text, joined(contexts, "\n", skip_blanks=True).fill_null("") if contexts else nothing


def _ids(table: Table, names: tuple[str, ...]) -> pl.Series:
    if len(names) == 1:
        return table[names[0]]
    parts = [table[name].str.strip_chars().str.replace_all(r"([\\|])", r"\$1") for name in names]
    return joined(parts, "|").replace("|" * (len(names) - 1), None)


def _joined(export: Export, request: Request, item_names: tuple[str, ...], texts: Table) -> Entries:
    table = export.table
    if not item_names:
        shared = [name for name in table.columns if texts.has(name)] or hints.ids(table.columns)
        raise DissensusError(
            f"--texts joins by id, and {table.name} has no column named 'item'. Name its id with "
            f"{hints.either('--item', shared) or '--item COLUMN'}."
        )
    id_names = item_names if texts.has(*item_names) else (texts.find("item", "id") or "",)
    if len(id_names) < len(item_names) or not id_names[0]:
        raise DissensusError(
            f"{texts.name} needs a column of ids named {listed([*item_names, 'item', 'id'])}. "
            f"Its columns are {listed(texts.columns, 40)}."
        )
    text_names = text_columns(export, request, texts)
    if not text_names:
        raise no_text(texts)
    text, context = _texts(texts, text_names)
    known = pl.DataFrame({"key": tidy(_ids(texts, id_names)), "text": text, "context": context})
    known = known.with_row_index().drop_nulls("key").unique(known.columns, keep="first", maintain_order=True)
    if (clashes := known.filter(pl.col("key").is_duplicated())).height:
        rows = clashes.filter(pl.col("key") == clashes["key"][0])["index"]
        raise two_texts(clashes["key"][0], texts.place(rows[0]), texts.place(rows[1]))
    key = tidy(_ids(table, item_names))
    found = key.to_frame("key").join(known, on="key", how="left", maintain_order="left")
    unmatched = found["index"].is_null()
    if len(table) and unmatched.all():
        raise DissensusError(
            f"No id of {table.name} ({listed(key.unique(maintain_order=True), 3)}) is among those of "
            f"{texts.name} ({listed(known['key'], 3)}). Check --item and --texts."
        )
    entries = Entries(
        "id",
        key,
        found["text"].fill_null(""),
        found["context"].fill_null(""),
        item_names,
        text_names,
        item_names,
    )
    return replace(entries, unmatched=unmatched) if np.any(unmatched.to_numpy()) else entries


def two_texts(item: str, first: str, second: str) -> DissensusError:
    return DissensusError(
        f"The item {item!r} has two different texts or contexts: see {first} and {second}. If ids start "
        "afresh in each file or part, repeat --item to add a column that tells them apart, or give --item "
        "the text's column."
    )


def no_text(table: Table) -> DissensusError:
    likely = hints.texts(table, table.columns[:200])
    return DissensusError(
        f"{table.name} has no column named 'text'. Its columns are {listed(table.columns, 40)}. "
        f"Name it with {hints.either('--text', likely) or '--text COLUMN'}."
    )
