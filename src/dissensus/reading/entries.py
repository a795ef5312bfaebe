"""What each row of a table is about: its item, its text and its context."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import polars as pl

from dissensus.core.errors import DissensusError
from dissensus.core.messages import COLUMN, listed, option
from dissensus.reading import hints, limits
from dissensus.reading.cells.paths import reach
from dissensus.reading.cells.strings import joined, tidy
from dissensus.reading.containers.sources import open_tables
from dissensus.reading.containers.table import Table, stack
from dissensus.reading.pairs import pair_key
from dissensus.reading.request import Request
from dissensus.reading.roles import Roles

_BETWEEN = "\n\0\n"


@dataclass(frozen=True, eq=False)
class Entries:
    """Columns as long as the table.

    Attributes:
        by: What `key` is: an id, the text with whatever else tells items apart, or nothing.
        group: The value of `--by`.
        first: With `second`, the two things that a vote compares, as the row has them.
        text_rows: Each row's position in the file of texts; null if that file lacks its id.
    """

    by: Literal["id", "text", "row"]
    key: pl.Series
    text: pl.Series
    context: pl.Series
    group: pl.Series | None = None
    first: pl.Series | None = None
    second: pl.Series | None = None
    text_rows: pl.Series | None = None

    @property
    def unmatched(self) -> pl.Series | None:
        """Whether a row's id is missing from the file of texts, if any is."""
        return self.text_rows.is_null() if self.text_rows is not None and self.text_rows.has_nulls() else None

    @property
    def matched_key(self) -> pl.Series:
        return self.key if self.unmatched is None else self.key.clone().set(self.unmatched, None)


class TextsFile:
    """The file that `--texts` names, read and indexed once."""

    def __init__(self, request: Request) -> None:
        self.request = request
        self._indexes: dict[tuple[Table, tuple[str, ...], tuple[str, ...]], pl.DataFrame] = {}

    @cached_property
    def table(self) -> Table | None:
        request = self.request
        if request.texts is None:
            return None
        tables = open_tables(
            request.texts, [*request.names, "id"], request.encoding, request.feature_columns, request.sheets
        )
        return reach(stack(tables), request.names)

    def index(self, texts: Table, roles: Roles) -> pl.DataFrame:
        """A row an id: `key`, `text`, `context`, and its position, `index`."""
        asked = (texts, roles.item, roles.text)
        if asked not in self._indexes:
            self._indexes[asked] = _index(texts, roles)
        return self._indexes[asked]


def read_entries(table: Table, roles: Roles, texts_file: TextsFile) -> Entries:
    if roles.texts is not None:
        return _joined(table, roles, roles.texts, texts_file)
    text, context = _texts(table, roles.text)
    design = {role: table[name] for role, name in roles.design.items()}
    if roles.identity == "id":
        is_the_pair = roles.pair and set(roles.item) == set(roles.pair)
        key = (
            pair_key(design["first"], design["second"]).str.replace("\0", "|")
            if is_the_pair
            else item_ids(table, roles.item)
        )
        return Entries("id", key, text, context, **design)
    key = text
    if len(roles.naming) > 1:
        cells = pl.DataFrame(
            [
                table[name].str.strip_chars().fill_null("").alias(str(at))
                for at, name in enumerate(roles.naming)
            ]
        )
        # The two answers of a pair are the same texts in either order.
        parts = (
            pl.concat_list(pl.all()).list.sort().list.join(_BETWEEN)
            if roles.pair
            else pl.concat_str(pl.all(), separator=_BETWEEN)
        )
        key = cells.select(parts).to_series().replace(_BETWEEN * (cells.width - 1), None)
    return Entries(roles.identity, key, text, context, **design)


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


def item_ids(table: Table, names: tuple[str, ...]) -> pl.Series:
    if len(names) == 1:
        return table[names[0]]
    parts = [table[name].str.strip_chars().str.replace_all(r"([\\|])", r"\$1") for name in names]
    return joined(parts, "|").replace("|" * (len(names) - 1), None)


def _joined(table: Table, roles: Roles, texts: Table, texts_file: TextsFile) -> Entries:
    if not roles.item:
        shared = [name for name in table.columns if texts.has(name)] or hints.ids(table.columns)
        raise DissensusError(
            f"{option('texts')} joins by id, and {table.name} has no column named 'item'. Name its id with "
            f"{hints.either('item', shared) or option(item=COLUMN)}."
        )
    known = texts_file.index(texts, roles)
    key = tidy(item_ids(table, roles.item))
    found = key.to_frame("key").join(known, on="key", how="left", maintain_order="left")
    if len(table) and not found["index"].count():
        raise DissensusError(
            f"No id of {table.name} ({listed(key.unique(maintain_order=True), 3)}) is among those of "
            f"{texts.name} ({listed(known['key'], 3)}). Check {option('item')} and {option('texts')}."
        )
    design = {
        role: table[name] if table.has(name) else texts[name].gather(found["index"])
        for role, name in roles.design.items()
    }
    return Entries(
        "id",
        key,
        found["text"].fill_null(""),
        found["context"].fill_null(""),
        text_rows=found["index"],
        **design,
    )


def _index(texts: Table, roles: Roles) -> pl.DataFrame:
    id_names = roles.item if texts.has(*roles.item) else (texts.find("item", "id") or "",)
    if len(id_names) < len(roles.item) or not id_names[0]:
        raise DissensusError(
            f"{texts.name} needs a column of ids named {listed([*roles.item, 'item', 'id'])}. "
            f"Its columns are {listed(texts.columns, 40)}."
        )
    if not roles.text and not any(
        map(texts.has, [*roles.features.values(), *roles.design.values(), *filter(None, [roles.cluster])])
    ):
        raise no_text(texts)
    text, context = _texts(texts, roles.text)
    known = pl.DataFrame({"key": tidy(item_ids(texts, id_names)), "text": text, "context": context})
    known = known.with_row_index().drop_nulls("key").unique(known.columns, keep="first", maintain_order=True)
    if (clashes := known.filter(pl.col("key").is_duplicated())).height:
        rows = clashes.filter(pl.col("key") == clashes["key"][0])["index"]
        raise two_texts(clashes["key"][0], texts.place(rows[0]), texts.place(rows[1]))
    return known


def two_texts(item: str, first: str, second: str, naming: Sequence[str] = ()) -> DissensusError:
    """`naming` has columns that would give each text an id of its own."""
    advice = (
        f"If {naming[-1]!r} tells items apart, pass {option(item=naming)}."
        if naming
        else f"If ids start afresh in each file or part, repeat {option('item')} to add a column that tells "
        f"them apart, or give {option('item')} the text's column."
    )
    return DissensusError(
        f"The item {item!r} has two different texts or contexts: see {first} and {second}. {advice}"
    )


def no_text(table: Table) -> DissensusError:
    likely = hints.texts(table, table.columns[:200])
    return DissensusError(
        f"{table.name} has no column named 'text'. Its columns are {listed(table.columns, 40)}. "
        f"Name it with {hints.either('text', likely) or option(text=COLUMN)}."
    )
