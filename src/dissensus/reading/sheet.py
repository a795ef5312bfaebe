"""One file, read as far as it can be without the others: its entries, and its votes on a criterion."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
import polars as pl

from dissensus.core.arrays import Bools
from dissensus.core.distinct import distinct
from dissensus.core.errors import DissensusError
from dissensus.core.messages import COLUMN, listed, option
from dissensus.core.scale import level_key
from dissensus.core.schema import Columns, Origin
from dissensus.reading import hints
from dissensus.reading.answers import RatingColumns
from dissensus.reading.cells.strings import tidy
from dissensus.reading.cells.times import TIME_COLUMNS
from dissensus.reading.containers.table import Table, filled, matching
from dissensus.reading.containers.vectors import as_numbers
from dissensus.reading.entries import Entries
from dissensus.reading.formats.export import Export, Question
from dissensus.reading.layouts.by_rater import no_votes
from dissensus.reading.layouts.choice import detect_layout, of_raters, read_votes
from dissensus.reading.layouts.votes import AMBIGUOUS, VOID, Coded, RatingCells
from dissensus.reading.request import Request
from dissensus.reading.roles import Roles


@dataclass(frozen=True, eq=False)
class Sheet:
    """
    Attributes:
        criterion: Empty if it has no name, or while a column still says each row's.
        attributes: For each column of `--group`, each vote's value.
        covered: The rows that are about this criterion, unless all are.
        label_of: Where the criterion is one label of a question that allows several: that question.
        has_a_row_a_tick: A rater's rows for an item then make up one answer.
    """

    export: Export
    roles: Roles
    entries: Entries
    votes: RatingCells
    answers: RatingColumns
    columns: Columns
    criterion: str = ""
    attributes: Mapping[str, pl.Series] = field(default_factory=dict)
    covered: Bools | None = None
    notes: tuple[str, ...] = ()
    label_of: str = ""
    has_a_row_a_tick: bool = False

    @property
    def table(self) -> Table:
        return self.export.table

    @property
    def question(self) -> Question:
        return self.answers.question

    @property
    def origins(self) -> dict[str, Origin]:
        return {**self.roles.origins, "rating": self.answers.origin}

    @property
    def unused(self) -> list[str]:
        return _unused(self.table, self.roles)

    @property
    def has_label(self) -> Bools:
        """For each vote, whether its cell holds something that may be a rating."""
        names = self.votes.labels.names
        is_void = names.str.starts_with(VOID) & ~(names.str.starts_with(AMBIGUOUS) & self.columns.multiple)
        return (filled(names) & ~is_void.fill_null(False)).to_numpy()[self.votes.labels.codes]

    def seconds(self) -> pl.Series | None:
        """How long each vote took, where the export or a column named `seconds` says."""
        is_plain = self.columns.layout in ("long", "one-hot") and not self.columns.format
        column = self.export.seconds or (self.table.find("seconds") if is_plain else None)
        if not column or column in self.roles.taken or column in self.answers.columns:
            return None
        seconds = as_numbers(self.table[column], self.table.has_decimal_commas)[0].fill_nan(None)
        return seconds.gather(self.votes.rows).cast(pl.Float32) if seconds.count() else None

    def times(self) -> pl.Series | None:
        """When each vote was given, or its place in the rater's order, as the file spells it."""
        if self.votes.raters is None or self.columns.layout not in ("long", "one-hot"):
            return None
        names = ("order", *TIME_COLUMNS)
        found = [column for name in names for column in matching(name, self.table.columns)]
        column = next(
            (each for each in found if each not in (*self.roles.taken, *self.answers.columns)), None
        )
        if column is None:
            return None
        cells = self.table[column]
        # A small number under `time` is more likely the time that the rating took.
        if (
            matching("time", [column])
            and (cells.head(100).cast(pl.Float64, strict=False).fill_null(np.inf) < 1e8).any()
        ):
            return None
        return (
            cells
            if len(self.votes.rows) == len(cells) and self.covered is None
            else cells.gather(self.votes.rows)
        )

    def votes_by(self, patterns: Sequence[str]) -> tuple[Bools, set[str]]:
        """Which votes are by the raters that these names or globs mean, and which of them mean any."""
        raters = self.votes.raters
        if raters is None or not patterns:
            return np.zeros(len(self.votes.rows), dtype=bool), set()
        names = tidy(raters.names)
        matched = {pattern: matching(pattern, names.drop_nulls()) for pattern in patterns}
        # Ids that differ only in letter case are one rater.
        chosen = [name.lower() for each in matched.values() for name in each]
        is_chosen = names.str.to_lowercase().is_in(chosen).fill_null(False).to_numpy()
        return is_chosen[raters.codes], {pattern for pattern, each in matched.items() if each}

    def keeping(self, wanted: Bools) -> Self:
        """Some of the votes, as if the file had no others."""
        votes = self.votes
        kept = replace(
            votes,
            rows=votes.rows[wanted],
            labels=_keeping(votes.labels, wanted),
            raters=votes.raters and _keeping(votes.raters, wanted),
            slots=None if votes.slots is None else votes.slots[wanted],
        )
        return replace(
            self, votes=kept, attributes={name: each.filter(wanted) for name, each in self.attributes.items()}
        )

    def dropping(self, unwanted: Bools, reason: str) -> Self:
        """Ratings that do not count, but that the receipt does."""
        labels = self.votes.labels
        # Where several labels are allowed, a blank is an answer too.
        has_several = labels.names.str.starts_with(AMBIGUOUS).fill_null(False).to_numpy()[labels.codes]
        is_answer = self.has_label | has_several | self.columns.multiple
        codes = np.where(unwanted & is_answer, len(labels.names), labels.codes)
        names = pl.concat([labels.names, pl.Series([VOID + reason])])
        return replace(self, votes=replace(self.votes, labels=Coded(codes, names)))


def read_sheets(
    export: Export, request: Request, roles: Roles, entries: Entries, *, pools_rows: bool = True
) -> list[Sheet]:
    """One for each criterion that has columns of its own, or else just one."""
    return [_read_sheet(export, request.about(name), roles, entries, pools_rows) for name in roles.answers]


def first_vote(sheets: Sequence[Sheet], is_wanted: Callable[[str], bool]) -> tuple[str, str]:
    """The first label of this kind, and where it stands."""
    for sheet in sheets:
        labels = sheet.votes.labels
        found = np.array([bool(name) and is_wanted(name) for name in labels.names], dtype=bool)[labels.codes]
        if found.any():
            at = int(found.argmax())
            return labels.names[int(labels.codes[at])], sheet.table.place(sheet.votes.rows[at])
    return "", sheets[0].table.name


def known_raters(sheet: Sheet) -> str:
    raters = sheet.votes.raters
    return f"Its raters are {listed(raters.names.drop_nulls())}." if raters else "Its ratings are anonymous."


def _read_sheet(export: Export, request: Request, roles: Roles, entries: Entries, pools_rows: bool) -> Sheet:
    table, answers = export.table, roles.answers[request.criterion]
    layout, votes = _votes(export, request, answers, roles.raters)
    unused = _unused(table, roles)
    # A vote on a pair with no id is a battle of its own.
    needs_names = pools_rows and not roles.pair and layout in ("long", "one-hot")
    if entries.by == "row" and needs_names and (roles.raters or unused):
        raise _no_items(table, unused)
    if export.turned_from:
        columns = replace(export.turned_from, text=() if roles.texts is None else roles.text)
    else:
        several = request.flags.rater or request.remembered.rater
        rater = several if len(roles.raters) > 1 else next(iter(roles.raters), None)
        columns = Columns(roles.text, roles.item, answers.names, rater, layout)
    columns = replace(
        columns,
        format=export.columns.format,
        missing=request.missing,
        criterion=roles.criterion,
        judges=request.judges,
        round_to=request.round_to,
        multiple=request.multiple,
        repeats=request.repeats or export.columns.repeats,
    )
    attributes = {name: of_raters(layout, table, votes, column) for name, column in roles.attributes.items()}
    hinted = (
        ()
        if columns.format or export.turned_from or not pools_rows
        else _unused_hints(table, columns, votes, unused)
    )
    notes = (*table.notes, *votes.notes, *hinted)
    return Sheet(export, roles, entries, votes, answers, columns, request.criterion, attributes, notes=notes)


def _unused(table: Table, roles: Roles) -> list[str]:
    """The columns with no role, among the first 200."""
    used = roles.taken.union(roles.text, *(each.columns for each in roles.answers.values()))
    return [name for name in table.columns[:200] if name not in used]


def _votes(
    export: Export, request: Request, answers: RatingColumns, raters: tuple[str, ...]
) -> tuple[str, RatingCells]:
    table, columns = export.table, answers.columns
    scale = request.scale if request.multiple else request.known_scale
    if not columns:
        return "long", no_votes(len(table), table[raters[0]] if raters else None)
    if export.doubt:
        raise DissensusError(export.doubt)
    layout = answers.layout or detect_layout(table, columns, raters, scale, multiple=request.multiple)
    if table.is_matrix and layout in ("counts", "one-hot") and scale and len(scale) == len(columns):
        # A matrix's columns have no names: they are the levels, in order.
        named = dict(zip(scale.levels, table.frame, strict=True))
        table, columns = replace(table, frame=pl.DataFrame(named)), scale.levels
    votes = read_votes(layout, table, columns, raters, scale, multiple=request.multiple)
    return layout, votes if export.void is None else _voided(votes, export.void)


def _keeping(coded: Coded, wanted: Bools) -> Coded:
    codes, used = distinct(pl.Series(coded.codes[wanted]))
    return Coded(codes, coded.names.gather(used))


def _voided(votes: RatingCells, void: pl.Series) -> RatingCells:
    codes, reasons = distinct(void)
    is_void = reasons.is_not_null().to_numpy()[codes][votes.rows]
    labels = Coded(
        np.where(is_void, len(votes.labels.names) + codes[votes.rows], votes.labels.codes),
        pl.concat([votes.labels.names, VOID + reasons]),
    )
    return replace(votes, labels=labels)


def _no_items(table: Table, unused: list[str]) -> DissensusError:
    options = [hints.either("text", hints.texts(table, unused))]
    options.append(hints.either("item", hints.ids(unused)))
    return DissensusError(
        f"Nothing tells which rows of {table.name} rate the same item: it has no column named 'item' or "
        f"'text'. Its columns are {listed(table.columns, 40)}. "
        f"Pass {' or '.join(filter(None, options)) or f'{option(item=COLUMN)} or {option(text=COLUMN)}'}."
    )


def _unused_hints(table: Table, columns: Columns, votes: RatingCells, unused: list[str]) -> Iterator[str]:
    """Columns that were not used, though they look as if they should be."""
    if not columns.text and (likely := hints.texts(table, unused)):
        yield f"There is no text. To use a column as the text, pass {hints.either('text', likely)}."
    if not columns.item and (likely := hints.ids(unused)):
        yield f"To identify items by a column, pass {hints.either('item', likely)}."
    if votes.raters is None and columns.layout != "counts" and (likely := hints.raters(unused)):
        yield f"The ratings are anonymous. To name raters, pass {hints.either('rater', likely)}."
    if columns.layout in ("wide", "slots"):

        def levels(cells: pl.Series) -> set[str]:
            return set(map(level_key, cells.head(500).drop_nulls().unique())) - {""}

        own = levels(votes.labels.names)
        if likely := [name for name in hints.ratings(table, unused) if set() < levels(table[name]) <= own]:
            how = f"Add any with {option('rating')}."
            yield f"Not read, though they hold the same levels: {listed(likely)}. {how}"
