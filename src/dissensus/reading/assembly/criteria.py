"""Which criteria the files hold, and each one's share of their votes."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from dissensus.core.arrays import Ints
from dissensus.core.errors import DissensusError, warn
from dissensus.core.messages import counted, listed, option
from dissensus.reading.answers import RatingColumns
from dissensus.reading.assembly.repeats import FEW
from dissensus.reading.cells.strings import identify
from dissensus.reading.containers.table import matching
from dissensus.reading.request import Request, criterion_key
from dissensus.reading.sheet import Sheet

MAX_CRITERIA = 200
# A file's sheets: one for each criterion that has columns of its own, or else just one.
FileSheets = Sequence[Sheet]


@dataclass(frozen=True, eq=False)
class _Column:
    """A file's criterion column: each row's position in `names`, or -1 where it is blank."""

    codes: Ints
    names: list[str]


def settle_columns(files: Sequence[FileSheets], codes: Ints, request: Request) -> list[FileSheets]:
    """A column that is merely named `criterion` counts if criteria are wanted, or an item has several."""
    columns = [file[0].roles.criterion for file in files]
    is_chosen = any(
        column and file[0].origins["criterion"] != "name" for column, file in zip(columns, files, strict=True)
    )
    if not any(columns) or is_chosen or request.wanted_criteria:
        return list(files)
    is_open = not request.likes and any(file[0].answers.columns and file[0].roles.naming for file in files)
    cells = pl.concat([file[0].table.get(*filter(None, [file[0].roles.criterion])) for file in files])
    values, names = identify(cells)
    known = (values >= 0) & (codes >= 0)
    last = np.zeros(codes.max(initial=0) + 1, dtype=values.dtype)
    last[codes[known]] = values[known]
    if (last[codes[known]] != values[known]).any():
        return list(files)
    # Many values are each item's own rubric. A few that many items share may well be questions.
    if is_open and 1 < len(names) <= min(20, len(last) // 10):
        naming = files[0][0].roles.naming
        raise DissensusError(
            f"The column 'criterion' has the values {listed(names, 4)}, and no item has more than one. To "
            f"read each as a question of its own, pass {option(criterion='criterion')}. To pool them, pass "
            f"{option(item=[*naming, 'criterion'])}."
        )
    hint = (
        f"To read each value of 'criterion' as a question of its own, pass {option(criterion='criterion')}."
    )
    return [
        [
            replace(
                sheet,
                roles=replace(sheet.roles, criterion=None),
                columns=replace(sheet.columns, criterion=None),
                notes=(*sheet.notes, hint) if len(names) > 1 else sheet.notes,
            )
            for sheet in file
        ]
        for file in files
    ]


def split_by_criterion(
    files: Sequence[FileSheets], request: Request, judged: Sequence[str]
) -> tuple[dict[str, list[Sheet]], dict[str, str]]:
    """For each criterion, a sheet from each file; and each criterion's name, by its spelling in the files.

    `judged` has the criteria that verdicts name, from which a study that names none may take its name.
    """
    columns = [_column(file[0]) for file in files]
    spellings: dict[str, str] = {}
    for file, column in zip(files, columns, strict=True):
        for name in column.names if column else filter(None, (sheet.criterion for sheet in file)):
            spellings.setdefault(criterion_key(name), name)
    found = list(spellings.values())
    first = next((file[0] for file in files if file[0].answers.columns), files[0][0])
    if not found and not first.answers.columns and (judged or not first.export.questions):
        # A list of items awaits ratings on whatever the verdicts or the user name.
        found = list(judged) or [name for name in request.criteria if not set(name) & set("*?[")]
    if request.multiple:
        asked = [name for pattern in request.wanted_criteria for name in matching(pattern, found)]
        names = {name: name for name in asked or found or [""]}
    else:
        names = _chosen(found, first, request) or _unnamed(first, request, judged)
    for file, column in zip(files, columns, strict=True):
        sheet = file[0]
        if len(names) > 1 and not column and not sheet.criterion and sheet.has_label.any():
            raise DissensusError(
                f"{sheet.table.name} does not say which of the criteria {listed(names.values())} its ratings "
                f"are of. Add a column 'criterion', or choose one with {option('criteria')}."
            )
        if column and (lost := np.flatnonzero((column.codes[sheet.votes.rows] < 0) & sheet.has_label)).size:
            where = sheet.table.place(sheet.votes.rows[lost[0]])
            if len(lost) > max(1, FEW * sheet.has_label.sum()):
                raise DissensusError(
                    f"{len(lost):,} ratings have no criterion, the first at {where}. Fill in "
                    f"{sheet.roles.criterion!r} on every row, or delete those rows."
                )
            warn(f"Dropped {counted(len(lost), 'rating')} with no criterion.", f"The first is at {where}.")
    return {name: _sheets_of(spelling, name, files, columns) for spelling, name in names.items()}, names


def _column(sheet: Sheet) -> _Column | None:
    if not sheet.roles.criterion:
        return None
    codes, names = identify(sheet.table[sheet.roles.criterion])
    if len(names) > MAX_CRITERIA:
        raise DissensusError(
            f"{sheet.roles.criterion!r} in {sheet.table.name} has {len(names):,} values; the limit is "
            f"{MAX_CRITERIA} criteria. Check that {option('criterion')} names the column of questions."
        )
    return _Column(codes, names.to_list())


def _chosen(found: list[str], first: Sheet, request: Request) -> dict[str, str]:
    """A model's names count before the files'."""
    trained = list(filter(None, request.likes))
    if trained:
        if found and not any(criterion_key(name) in map(criterion_key, found) for name in trained):
            raise _lacks(first, trained, found)
        return {name: name for name in trained}
    if unknown := [pattern for pattern in request.criteria if not matching(pattern, found)]:
        raise _lacks(first, unknown, found or list(first.export.questions))
    chosen = [name for pattern in request.criteria for name in matching(pattern, found)] or found
    if len(chosen) > MAX_CRITERIA:
        raise DissensusError(
            f"{option('criteria')} matches {len(chosen):,} columns; the limit is {MAX_CRITERIA}."
        )
    if request.likes and len(set(chosen)) > 1:
        raise DissensusError(
            f"{first.table.name} has the criteria {listed(chosen, 40)}, and the model has one. "
            f"Choose it with {option('criteria')}."
        )
    return {name: "" if request.likes else name for name in chosen}


def _unnamed(first: Sheet, request: Request, judged: Sequence[str]) -> dict[str, str]:
    """The ratings' column, or their one value of `criterion`, may say which of the verdicts are on them."""
    if not judged:
        return {"": ""}
    stated = first.table.get("criterion").drop_nulls().unique().str.strip_chars().to_list()
    own = [*stated[: len(stated) == 1], *first.columns.rating[:1]]
    name = next((name for each in own for name in judged if criterion_key(name) == criterion_key(each)), "")
    if not name and len(judged) == 1 and len(stated) != 1:
        name = judged[0]
    if not name and not request.inputs:
        warn(
            "The verdicts are on several criteria, and nothing says which of those the ratings are on.",
            f"They are {listed(judged)}. Add a column 'criterion' to the ratings.",
        )
    return {name: "" if request.likes else name}


def _lacks(first: Sheet, wanted: Sequence[str], found: Sequence[str]) -> DissensusError:
    has = (
        f"Choose from {listed(found, 40)}" if found else f"Its columns are {listed(first.table.columns, 40)}"
    )
    return DissensusError(f"{first.table.name} has no criterion {listed(wanted)}. {has}.")


def _sheets_of(
    spelling: str, name: str, files: Sequence[FileSheets], columns: Sequence[_Column | None]
) -> list[Sheet]:
    sheets = [replace(sheet, criterion=name) for sheet in _shares(criterion_key(spelling), files, columns)]
    if any(sheet.covered is None or sheet.covered.any() for sheet in sheets):
        return sheets
    # A model's criterion that nobody has rated yet.
    return [replace(sheet, covered=None) for sheet in sheets]


def _shares(key: str, files: Sequence[FileSheets], columns: Sequence[_Column | None]) -> Iterator[Sheet]:
    for file, column in zip(files, columns, strict=True):
        first, rows = file[0], file[0].votes.rows
        if column:
            # A row with no criterion is an item that awaits ratings on all of them.
            is_own = np.array([*(criterion_key(name) == key for name in column.names), False])[column.codes]
            is_blank = column.codes < 0
            sheet = first.dropping(is_blank[rows], "no criterion") if is_blank.any() else first
            wanted = is_own[rows] | (is_blank[rows] & first.has_label)
            yield replace(sheet.keeping(wanted), covered=is_own | is_blank)
        elif own := [sheet for sheet in file if criterion_key(sheet.criterion) in (key, "")]:
            yield own[0]
        else:
            empty = first.keeping(np.zeros(len(rows), dtype=bool))
            yield replace(
                empty,
                votes=replace(empty.votes, offered=()),
                answers=RatingColumns(),
                columns=replace(first.columns, rating=()),
                covered=np.zeros(len(first.table), dtype=bool),
            )
