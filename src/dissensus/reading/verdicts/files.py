"""Files of verdicts, in the standard columns, in a tool's log, or in any shape that ratings may have."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import PurePath

import numpy as np
import polars as pl

from dissensus.core.errors import DissensusError, warn
from dissensus.core.messages import COLUMN, counted, listed, option
from dissensus.core.options import Source
from dissensus.core.predictions import QUANTITIES
from dissensus.core.progress import log
from dissensus.core.schema import Columns
from dissensus.reading import hints
from dissensus.reading.cells.strings import joined, tidy
from dissensus.reading.containers.sources import open_tables
from dissensus.reading.containers.table import Table, filled, matching, name_key
from dissensus.reading.entries import TextsFile, item_ids, read_entries
from dissensus.reading.formats.export import Export
from dissensus.reading.formats.registry import FORMATS, open_export
from dissensus.reading.pairs import USUAL_COLUMNS, pair_columns
from dissensus.reading.request import Request
from dissensus.reading.roles import resolve
from dissensus.reading.sheet import read_sheets
from dissensus.reading.verdicts.replies import Replies, split_replies

# The second spelling is that of LLM-Rubric's published files.
_PROBABILITY = re.compile(r"p[_ ](.+)|answer(\d+)_prob", re.IGNORECASE)
_LABELS = ("rating", "predicted", "winner")
_NAMES = ("item", "judge", "criterion", "score", "text", "p_*", *_LABELS)
_MOST_SPARE = 200


def read_verdict_files(request: Request, item_columns: Sequence[str], *, has_ids: bool) -> list[Replies]:
    """`item_columns` are those of the ratings, whose names a file of verdicts may share."""
    if request.verdicts is None:
        return []
    return read_replies(request.verdicts, request, item_columns, has_ids=has_ids)


def read_replies(
    source: Source,
    request: Request,
    item_columns: Sequence[str],
    *,
    has_ids: bool,
    also: Sequence[str] = (),
    labels: Sequence[str] = (),
) -> list[Replies]:
    """`also` names further columns of answers to keep, and `labels` has other names for `rating`."""
    names = [*_NAMES, *also, *labels, *item_columns, *request.names]
    tables = open_tables(source, names, request.encoding, sheets=request.sheets)
    for table in tables:
        if not len(table):
            warn("A file holds no verdicts.", f"It is {table.name}.")
    files = [_File(each, request, tuple(item_columns), has_ids, also, labels) for each in tables if len(each)]
    return _with_judges([each for file in files for each in file.replies()])


@dataclass
class _File:
    """One table of verdicts. Its standard columns count first, and then the flags that name the ratings'."""

    table: Table
    request: Request
    item_columns: tuple[str, ...]
    has_ids: bool
    also: Sequence[str]
    labels: Sequence[str]

    def __post_init__(self) -> None:
        if not self._answers(self.table) and _maps_ids(self.table, self.request):
            cells = {"item": self.table.columns, "rating": self.table.frame.row(0)}
            frame = pl.DataFrame(cells, schema=dict.fromkeys(cells, pl.String))
            self.table = Table(self.table.name, frame, np.arange(1, frame.height + 1), "key")
        self.request = _for_table(self.request, self.table, is_standard=bool(self._answers(self.table)))
        self.export = open_export(self.table, self.request.asked)

    def replies(self) -> Iterator[Replies]:
        export, flags = self.export, self.request.flags
        table, is_log = export.table, export.machines is not None
        if export.machines is not None:
            table = table.take(export.machines.to_numpy())
            for note in table.notes:
                log.info(note)
            if not len(table):
                raise DissensusError(f"{table.name} holds only people's ratings, and no machine's verdict.")
        answers = self._answers(table) if is_log or not (export.questions or export.turned_from) else {}
        if not answers:
            yield from self._laid_out()
            return
        raters = [*filter(None, [flags.rater, export.columns.rater]), "rater"]
        judge = table.find(*raters) if is_log else table.find("judge", *raters)
        criterion = table.find(
            *filter(None, [flags.criterion, self.request.remembered.criterion, "criterion"])
        )
        naming, used = self._naming(table)
        spare = _spare(table, {*used, *answers.values(), judge, criterion})
        if not judge and (
            likely := [name for name in hints.raters(spare.columns) if spare[name].n_unique() > 1]
        ):
            raise DissensusError(
                f"In {table.name}, {likely[0]!r} may tell judges apart: it holds "
                f"{listed(spare[likely[0]].unique(maintain_order=True), 3)}. If so, rename it to 'judge'; if "
                "not, delete it."
            )
        cells = pl.DataFrame({role: table[name] for role, name in answers.items()})
        judges, criteria = (table.get(*filter(None, [name])) for name in (judge, criterion))
        if is_log and not (is_scored := filled(criteria)).all():
            # A sample that ended in an error has a row with no scorer.
            naming = {role: each.filter(is_scored) for role, each in naming.items()}
            judges, criteria, cells = (
                judges.filter(is_scored),
                criteria.filter(is_scored),
                cells.filter(is_scored),
            )
            spare = spare.filter(is_scored) if spare.width else spare
        judges = _judges(judges, table)
        for each in split_replies(judges, criteria, naming, cells, table, spare):
            is_open = is_log or table.find(*flags.rating[:1]) == answers.get("score", "")
            yield replace(each, may_be_scores=is_open)

    def _answers(self, table: Table) -> dict[str, str]:
        """The table's standard columns, by their names in `Replies.cells`."""
        found = {name: table.require(name) for name in ("score", *self.also) if table.has(name)}
        if label := table.find(*self.labels, *_LABELS):
            found["rating"] = label
        for name in table.columns:
            if level := _PROBABILITY.fullmatch(name):
                # `p_Disagree` is a level's share, and `p_disagree` is not.
                own = name.lower() if name.isupper() else f"p_{level[1] or level[2]}"
                found = {role: each for role, each in found.items() if each != name}
                found[own if own in QUANTITIES else f"p_{level[1] or level[2]}"] = name
        if found and table.has("confidence"):
            found["confidence"] = table.require("confidence")
        return found

    def _laid_out(self) -> Iterator[Replies]:
        """In any shape of a file of ratings, whose raters are then the judges."""
        export, request = self.export, self.request
        table = export.table
        naming, used = self._naming(table)
        named = () if export.turned_from else tuple(name for name in used if name not in export.item_parts)
        request = replace(request, flags=replace(request.flags, item=named[:1], text=named[:1]))
        roles = resolve(export, request, None, "items")
        if not any(each.columns for each in roles.answers.values()):
            raise DissensusError(
                f"{table.name} has no verdicts. Its columns are {listed(table.columns, 40)}. Rename the "
                "answers' column to 'rating' if it holds levels, or to 'score' if it holds any number; or, "
                "for probabilities, name a column 'p_LEVEL' for each level. If each column is a judge, give "
                f"the file among the ratings' files instead, and name each with {option(judge=COLUMN)}; or, "
                f"if the ratings too have a column for each rater, pass {option(layout='wide')}."
            )
        taken = roles.taken.union(used, *(each.columns for each in roles.answers.values()))
        spare = _spare(table, {*taken, table.find("judge"), table.find("confidence")})
        for sheet in read_sheets(export, request, roles, read_entries(table, roles, TextsFile(request))):
            votes, rows = sheet.votes, sheet.votes.rows
            labels = votes.labels.names.gather(votes.labels.codes).set(pl.Series(~sheet.has_label), None)
            cells = labels.to_frame("rating")
            if table.has("confidence") and "confidence" not in map(name_key, taken):
                cells = cells.with_columns(confidence=table["confidence"].gather(rows))
            judges = table.get("judge").gather(rows)
            if votes.raters and not table.has("judge"):
                judges = votes.raters.names.gather(votes.raters.codes)
            criteria = table.get(*filter(None, [roles.criterion])).fill_null(sheet.criterion).gather(rows)
            names = {role: each.gather(rows) for role, each in naming.items()}
            own = spare[rows] if spare.width else spare
            yield from split_replies(_judges(judges, table), criteria, names, cells, table, own)

    def _naming(self, table: Table) -> tuple[dict[str, pl.Series], list[str]]:
        """`Replies.naming`, and the columns that it comes from."""
        request, export = self.request, self.export
        texts = _texts(export, request)
        naming = {"text": table[texts[0]]} if texts else {}
        if texts[1:]:
            naming["context"] = joined([table[name] for name in texts[1:]], "\n", skip_blanks=True)
        own = export.columns.item or ("item",)
        choices = [self.item_columns if self.has_ids else (), own, (*own, *export.item_parts)]
        ids = [tuple(map(table.require, names)) for names in choices if names and table.has(*names)]
        ids = list(dict.fromkeys(ids))
        roles = ("item", "alias") if self.has_ids else ("number",)
        naming |= {
            role: item_ids(table, names) for role, names in zip(roles, ids[:1] + ids[1:][-1:], strict=False)
        }
        if not naming and (self.has_ids or hints.ids(table.columns)):
            raise DissensusError(
                f"{table.name} does not say which item each verdict is about. Its columns are "
                f"{listed(table.columns, 40)}. Rename {listed(hints.ids(table.columns)[:1]) or 'the ids'} "
                "to 'item'."
            )
        if not self.has_ids:
            naming["row"] = table.get()
        usual = (names for names in USUAL_COLUMNS if table.has(*names))
        if sides := pair_columns(table, request) or export.pair or next(usual, ()):
            naming |= {"first": table[sides[0]], "second": table[sides[1]]}
        used = [*(ids[0] if ids else ()), *texts]
        if request.by and (part := table.find(request.by)):
            naming["part"] = table[part]
            used.append(part)
        return naming, used


def _maps_ids(table: Table, request: Request) -> bool:
    """One JSON object from ids to answers was opened as a single record."""
    is_one_object = len(table) == 1 and table.name.endswith(".json") and len(table.columns) > 2
    if not is_one_object or request.flags.layout or any(map(table.has, [*_NAMES, *request.names])):
        return False
    return not any((cell or "").startswith(("{", "[")) for cell in table.frame.row(0))


def _for_table(request: Request, table: Table, *, is_standard: bool) -> Request:
    """One set of flags serves the ratings and the verdicts, so those that do not fit this table go."""

    def fitting(names: Iterable[str | None]) -> tuple[str, ...]:
        starts = {name: re.split(r"[.\[]", name)[0] for name in names if name}
        return tuple(
            name
            for name, start in starts.items()
            if named or matching(name, table.columns) or matching(start, table.columns)
        )

    flags, remembered = request.flags, request.remembered
    known = FORMATS.get(flags.format or "")
    named = bool(known and (known.fits or known.recognises)(table))
    rating = fitting(flags.rating or remembered.rating)
    layout = None if is_standard else flags.layout
    if not is_standard and not layout and not rating and len(flags.rating) > 1:
        layout = "wide"
    own = Columns(
        text=fitting(flags.text),
        item=fitting(flags.item),
        rating=rating,
        rater=next(iter(fitting([flags.rater or remembered.rater])), None),
        layout=layout,
        # `--format plain` settles doubts about the ratings, and a log of verdicts is still a log.
        format=flags.format if named or (is_standard and not known) else None,
        criterion=next(iter(fitting([flags.criterion or remembered.criterion])), None),
    )
    likes = {
        name: replace(each, inputs=(), columns=replace(each.columns, judges=()))
        for name, each in request.likes.items()
    }
    return replace(request, flags=own, likes=likes, texts=None, features=(), arrays={}, groups=(), keep=())


def _texts(export: Export, request: Request) -> list[str]:
    """The columns of the text and of any context."""
    table = export.table
    for names in (request.flags.text, request.remembered.text, export.columns.text, ("text",)):
        if names and table.has(*names):
            context = table.find("context") if len(names) == 1 else None
            return list(dict.fromkeys([*map(table.require, names), *filter(None, [context])]))
    return []


def _judges(cells: pl.Series, table: Table) -> pl.Series:
    """A blank is the judge that the other rows name. With none named, `_with_judges` names it."""
    names = tidy(cells)
    if not names.has_nulls() or not names.count():
        return names.fill_null("")
    if names.drop_nulls().n_unique() > 1:
        warn(
            f"{counted(names.null_count(), 'verdict')} named no judge, and went to none of the others.",
            f"They are in {table.name}.",
        )
        return names.fill_null("")
    return names.fill_null(names.drop_nulls()[0])


def _spare(table: Table, used: set[str | None]) -> pl.DataFrame:
    return pl.DataFrame([table.frame[name] for name in table.columns[:_MOST_SPARE] if name not in used])


def _with_judges(replies: Sequence[Replies]) -> list[Replies]:
    """A judge with no name has its file's. Files of one name are one judge only if they share no item."""
    unnamed = [each for each in replies if not each.judge]
    stems = Counter(table.stem for table in {each.table for each in unnamed})
    shared = set()
    for stem in (stem for stem, count in stems.items() if count > 1):
        rows = [
            each.naming.with_columns(criterion=pl.lit(each.criterion)).unique()
            for each in unnamed
            if each.table.stem == stem
        ]
        if pl.concat([each.hash_rows() for each in rows]).is_duplicated().any():
            shared.add(stem)

    def name(table: Table) -> str:
        if table.unit == "position":
            return table.name.replace("the frame", "judge")
        if table.stem not in shared:
            return table.stem
        folders = {
            PurePath(each.table.name).parent.parts for each in unnamed if each.table.stem == table.stem
        }
        own = PurePath(table.name).parent.parts
        depth = next(n for n in range(1, 999) if len({each[-n:] for each in folders}) == len(folders))
        return "/".join([*own[-depth:], table.stem]) if len(folders) > 1 else PurePath(table.name).name

    return [each if each.judge else replace(each, judge=name(each.table)) for each in replies]
