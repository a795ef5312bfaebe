"""One file, read as far as it can be without the others: its entries and its votes."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import polars as pl

from dissensus.core.errors import DissensusError, listed
from dissensus.core.scale import level_key
from dissensus.core.schema import Columns
from dissensus.reading import layouts
from dissensus.reading.cells.strings import distinct
from dissensus.reading.containers.table import Table
from dissensus.reading.formats.export import VOID, Export, Question
from dissensus.reading.layouts.by_rater import read_long
from dissensus.reading.layouts.lists import holds_several
from dissensus.reading.layouts.votes import Coded, Votes
from dissensus.reading.request import Request
from dissensus.reading.roles import hints
from dissensus.reading.roles.resolve import Answers, no_ratings, rater_columns, rating_columns
from dissensus.reading.sheets.entries import Entries, TextsFile, read_entries

# What the caller is after: ratings in each file, or in some of them; the items, with any ratings that they
# have; or who goes with which item.
Purpose = Literal["ratings", "some ratings", "items", "raters"]


@dataclass(frozen=True, eq=False)
class Sheet:
    """`groups` holds each vote's value in the column that `--group` names."""

    export: Export
    entries: Entries
    votes: Votes
    question: Question
    columns: Columns
    groups: pl.Series | None = None
    notes: tuple[str, ...] = ()

    @property
    def table(self) -> Table:
        return self.export.table


def read_sheet(export: Export, request: Request, texts_file: TextsFile, *, purpose: Purpose) -> Sheet:
    table = export.table
    if export.turned_from:
        standard = Columns(rating=("rating",), rater="rater", layout="long", missing=request.flags.missing)
        request = replace(request, flags=standard)
    if purpose in ("items", "some ratings") and list(table.columns) == ["text"]:
        # A plain list of new texts: the flags name the other files' columns.
        request = replace(request, flags=Columns(), texts=None)
        texts_file = TextsFile(request)
    entries = read_entries(export, request, texts_file)
    if purpose in ("items", "some ratings") and _holds_only_texts(table, entries):
        # Texts that await ratings: the flags for the other files' raters and ratings do not apply.
        layout, votes = _votes(export, request, Answers(), [])
        columns = Columns(entries.text_names, entries.item_names, layout=layout)
        return Sheet(export, entries, votes, Question(""), columns, table.get(), table.notes)
    raters = rater_columns(export, request)
    group = table.require(request.group, "--group") if request.group else None
    taken = {*entries.taken, *raters, *filter(None, [group])}
    has_a_rater_a_row = (
        len(raters) == 1 and export.columns.layout != "list" and not holds_several(table[raters[0]])
    )
    is_enough = purpose == "raters" and has_a_rater_a_row
    answers = Answers() if is_enough else rating_columns(export, request, taken)
    if not answers.columns and purpose in ("ratings", "some ratings") and not export.questions:
        raise no_ratings(table, taken)
    if both := taken.intersection(answers.columns):
        raise DissensusError(f"{listed(both)} cannot be the ratings and have another role too.")

    layout, votes = _votes(export, request, answers, raters)
    unused = [name for name in table.columns[:200] if name not in taken and name not in answers.columns]
    if entries.by == "row" and layout in ("long", "one-hot") and (raters or unused):
        raise _no_items(table, unused)
    rater = request.flags.rater or request.remembered.rater if len(raters) > 1 else next(iter(raters), None)
    columns = export.turned_from or Columns(
        entries.text_names, entries.item_names, answers.names, rater, layout
    )
    columns = replace(columns, format=export.columns.format, missing=request.missing)
    groups = layouts.attribute(layout, table, votes, group) if group else None
    notes = () if columns.format or export.turned_from else _unused_hints(table, columns, votes, unused)
    return Sheet(
        export, entries, votes, answers.question, columns, groups, (*table.notes, *votes.notes, *notes)
    )


def _holds_only_texts(table: Table, entries: Entries) -> bool:
    """Its texts may have come from `--texts`, if that file is an input too."""
    return set(table.columns) <= {*entries.taken, *entries.text_names}


def _votes(export: Export, request: Request, answers: Answers, raters: list[str]) -> tuple[str, Votes]:
    table, scale = export.table, request.known_scale
    if not answers.columns:
        return "long", replace(
            read_long(table.get(), table[raters[0]] if raters else None), blanks_count=False
        )
    layout = answers.layout or layouts.detect(table, answers.columns, raters, scale)
    votes = layouts.read_votes(layout, table, answers.columns, raters, scale)
    return layout, votes if export.void is None else _voided(votes, export.void)


def _voided(votes: Votes, void: pl.Series) -> Votes:
    codes, reasons = distinct(void)
    is_void = reasons.is_not_null().to_numpy()[codes][votes.rows]
    labels = Coded(
        np.where(is_void, len(votes.labels.names) + codes[votes.rows], votes.labels.codes),
        pl.concat([votes.labels.names, VOID + reasons]),
    )
    return replace(votes, labels=labels)


def _no_items(table: Table, unused: list[str]) -> DissensusError:
    options = [hints.either("--text", hints.texts(table, unused))]
    options.append(hints.either("--item", hints.ids(unused)))
    return DissensusError(
        f"Nothing tells which rows of {table.name} rate the same item: it has no column named 'item' or "
        f"'text'. Its columns are {listed(table.columns, 40)}. "
        f"Pass {' or '.join(filter(None, options)) or '--item COLUMN or --text COLUMN'}."
    )


def _unused_hints(table: Table, columns: Columns, votes: Votes, unused: list[str]) -> Iterator[str]:
    """Columns that were not used, though they look as if they should be."""
    if not columns.text and (likely := hints.texts(table, unused)):
        yield f"There is no text. To use a column as the text, pass {hints.either('--text', likely)}."
    if not columns.item and (likely := hints.ids(unused)):
        yield f"To identify items by a column, pass {hints.either('--item', likely)}."
    if votes.raters is None and columns.layout != "counts" and (likely := hints.raters(unused)):
        yield f"The ratings are anonymous. To name raters, pass {hints.either('--rater', likely)}."
    if columns.layout in ("wide", "slots"):

        def levels(cells: pl.Series) -> set[str]:
            return set(map(level_key, cells.head(500).drop_nulls().unique())) - {""}

        own = levels(votes.labels.names)
        if likely := [name for name in hints.ratings(table, unused) if set() < levels(table[name]) <= own]:
            yield f"Not read, though they hold the same levels: {listed(likely)}. Add any with --rating."
