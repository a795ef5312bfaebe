"""Machines among the raters and columns of the ratings: those of `--judge`, and those that a log marks."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from dissensus.core.arrays import Bools, Ints
from dissensus.core.distinct import distinct
from dissensus.core.errors import DissensusError
from dissensus.core.messages import listed, option
from dissensus.core.scale import Scale
from dissensus.reading.answers import RatingColumns
from dissensus.reading.assembly.criteria import FileSheets
from dissensus.reading.assembly.identity import Identity, Rows
from dissensus.reading.assembly.multiple import answer_on, ticked_in
from dissensus.reading.cells.strings import tidy
from dissensus.reading.containers.table import matching
from dissensus.reading.layouts.votes import VOID
from dissensus.reading.request import Request, criterion_key
from dissensus.reading.sheet import Sheet, known_raters
from dissensus.reading.verdicts.judges import Judges
from dissensus.reading.verdicts.replies import Replies, naming_columns, renamed, split_replies


def without_machines(
    files: Sequence[FileSheets], rows: Rows, identity: Identity, request: Request, *, must_find: bool
) -> tuple[Sequence[FileSheets], list[Replies]]:
    """The people's votes, and the machines' as replies."""
    if not request.judges and all(sheet.export.machines is None for sheet in rows.sheets):
        return files, []
    people: list[FileSheets] = []
    replies: list[Replies] = []
    found: set[str] = set()
    for file, start in zip(files, rows.starts, strict=False):
        replies += _of_columns(file[0], identity, int(start))
        found.update(pattern for pattern in request.judges if matching(pattern, file[0].roles.judges))
        sheets = []
        for sheet in file:
            by_machines, patterns = sheet.votes_by(request.judges)
            found |= patterns
            if sheet.export.machines is not None:
                by_machines = (
                    by_machines | sheet.export.machines.fill_null(False).to_numpy()[sheet.votes.rows]
                )
            replies += _of_raters(sheet, by_machines, identity, int(start))
            own = sheet.keeping(~by_machines) if by_machines.any() else sheet
            sheets.append(
                _as_list(own) if sheet.export.machines is not None and not own.has_label.any() else own
            )
        people.append(sheets)
    unknown = [pattern for pattern in request.judges if pattern not in found]
    if must_find and unknown and not request.likes:
        first = files[0][0]
        raise DissensusError(
            f"{option('judge')} names raters or columns of the ratings that are machines, and "
            f"{first.table.name} has none called {listed(unknown)}. {known_raters(first)}"
        )
    return people, replies


def judges_of(
    replies: Sequence[Replies],
    request: Request,
    scales: Mapping[str, Scale],
    names: Mapping[str, str],
    labels: Mapping[str, str],
    *,
    only_inputs: bool = False,
) -> Judges:
    """The replies under the names of the study's criteria, ready to be joined to items.

    Args:
        names: Each criterion's name, by its spelling in the files.
        labels: For each criterion that is one label of a question, that question.
        only_inputs: Leave out those that the model does not read.
    """
    replies = [each for one in replies for each in _by_label(one, labels, request)]
    replies = renamed(replies, names, request.inputs)
    if only_inputs:
        wanted = {(each.name, each.criterion) for each in request.inputs if each.is_judge}
        replies = [each for each in replies if (each.judge, each.criterion) in wanted]
    return Judges(replies, request, scales)


def _as_list(log: Sheet) -> Sheet:
    """A log with no people in it only lists items. Its scorers are no criteria of the study."""
    return replace(
        log,
        roles=replace(log.roles, criterion=None),
        votes=replace(log.votes, blanks_count=False),
        answers=RatingColumns(),
        columns=replace(log.columns, criterion=None, rating=()),
        criterion="",
    )


def _by_label(replies: Replies, labels: Mapping[str, str], request: Request) -> Iterator[Replies]:
    """A judge that lists the labels that apply says yes or no to each."""
    asked = criterion_key(replies.criterion)
    is_one = len(set(labels.values())) == 1 and asked not in map(criterion_key, labels)
    own = [
        name
        for name, question in labels.items()
        if criterion_key(question) == asked or (is_one and "" in (asked, question))
    ]
    if not own or "rating" not in replies.cells.columns:
        yield replies
        return
    known = {name: name.partition(": ")[2] or name for name in own}
    codes, cells = distinct(replies.cells["rating"])
    ticked = ticked_in(cells, request, known.values())
    # As for people, a blank is nothing ticked unless the judge has another way to say so.
    blank = None if () in ticked or request.is_missing("") else ()
    for name, label in known.items():
        answers = pl.Series(
            [answer_on(label, blank if each is None else each) for each in ticked], dtype=pl.String
        )
        answers = answers.set(answers.str.starts_with(VOID).fill_null(False), None)
        yield replace(replies, criterion=name, cells=replies.cells.with_columns(rating=answers.gather(codes)))


def _of_raters(sheet: Sheet, by_machines: Bools, identity: Identity, start: int) -> Iterator[Replies]:
    votes = sheet.votes
    wanted = by_machines & (identity.codes[votes.rows + start] >= 0)
    if votes.raters is None or not wanted.any():
        return iter(())
    rows = votes.rows[wanted]
    cells = (
        votes.labels.cells.filter(wanted).set(pl.Series(~sheet.has_label[wanted]), None).to_frame("rating")
    )
    column = sheet.roles.criterion
    criteria = (
        sheet.table[column].gather(rows) if column else pl.repeat(sheet.criterion, len(rows), eager=True)
    )
    judges = tidy(votes.raters.names).gather(votes.raters.codes[wanted])
    if sheet.export.machines is None:
        return _replies(judges, criteria, cells, rows + start, identity, sheet)
    if sheet.table.has("score"):
        cells = cells.with_columns(score=sheet.table["score"].gather(rows))
    is_scored = tidy(criteria).is_not_null() | (not column)
    logged = _replies(
        judges.filter(is_scored),
        criteria.filter(is_scored),
        cells.filter(is_scored),
        rows[is_scored.to_numpy()] + start,
        identity,
        sheet,
    )
    return (replace(each, may_be_scores=True) for each in logged)


def _of_columns(sheet: Sheet, identity: Identity, start: int) -> Iterator[Replies]:
    """An answer that each of an item's rows repeats is one."""
    table, column = sheet.table, sheet.roles.criterion
    row = np.arange(len(table)) + start
    about = pl.DataFrame(
        {"row": row, "code": identity.codes[row], "criterion": tidy(table.get(*filter(None, [column])))}
    )
    about = about.with_columns(swapped=False if identity.swapped is None else identity.swapped[row])
    for judge in sheet.roles.judges:
        cells = about.with_columns(rating=tidy(table[judge])).filter(pl.col("code") >= 0)
        if column:
            cells = cells.filter(pl.col("criterion").is_not_null() | pl.col("rating").is_not_null())
        cells = cells.unique(["code", "criterion", "swapped", "rating"], keep="first", maintain_order=True)
        cells = cells.filter(pl.col("rating").is_not_null() | (pl.len().over("code", "criterion") == 1))
        judges = pl.repeat(judge, cells.height, eager=True)
        yield from _replies(
            judges, cells["criterion"], cells.select("rating"), cells["row"].to_numpy(), identity, sheet
        )


def _replies(
    judges: pl.Series, criteria: pl.Series, cells: pl.DataFrame, rows: Ints, identity: Identity, sheet: Sheet
) -> Iterator[Replies]:
    named = naming_columns(identity.items, ("item", "part"))
    naming = {role: each.gather(identity.codes[rows]) for role, each in named.items()}
    if identity.swapped is not None:
        cells = cells.with_columns(turned=identity.swapped[rows])
    return split_replies(judges, criteria, naming, cells, sheet.table)
