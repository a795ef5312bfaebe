"""Google Forms: a row a submission, and a column `question [row]` for each row of a grid."""

import re
from collections import defaultdict
from collections.abc import Container, Sequence

import numpy as np
import polars as pl

from dissensus.reading.cells.strings import tidy
from dissensus.reading.cells.times import read_times
from dissensus.reading.containers.table import Table, filled, matching, name_key
from dissensus.reading.formats.export import Asked, Export, Format
from dissensus.reading.formats.respondents import Survey, by_row, turn
from dissensus.reading.layouts.votes import VOID

_UNTITLED = "untitled"
_GRID_ROW = re.compile(r"(|.*?\s)\[(.*)\]", re.DOTALL)
_EMAIL = re.compile(r"(?i)(e-?mail([ -]add?ress?e?)?|username|.*adresse e-mail|.*correo electr.nico)")


def _split(name: str) -> tuple[str, str] | None:
    """A grid's title and its row. Either may have brackets of its own."""
    if not (parts := _GRID_ROW.fullmatch(name)):
        return None
    depth = 0
    for mark in reversed(list(re.finditer(r"[\[\]]", name))):
        depth += 1 if mark[0] == "]" else -1
        if depth <= 0 and not name[max(mark.start() - 1, 0) : mark.start()].strip():
            return name[: mark.start()].strip() or _UNTITLED, name[mark.end() : -1]
    return parts[1].strip() or _UNTITLED, parts[2]


def _grids(table: Table) -> dict[str, list[str]]:
    """Questions with one title are a grid too, whose items the form showed in some other way."""
    grids, spellings = defaultdict(list), dict[str, str]()
    for name in table.columns:
        headed = table.as_headed(name)
        if parts := _split(headed) or (headed in table.twins and (headed, "")):
            grids[spellings.setdefault(name_key(parts[0]), parts[0])].append(name)
    return grids


def _fits(table: Table) -> bool:
    # The first column's name is translated with the form.
    starts_with_times = table.frame.to_series(0).head(5).str.contains(r"^\d+[/.-]\d+[/.-]\d+.*\d:\d\d").any()
    return table.has("Timestamp") or bool(starts_with_times)


def _recognises(table: Table) -> bool:
    if any(map(table.has, ("text", "item", "rating", "ratings"))):
        return False
    # Somebody's own table may repeat a short name, such as `label`.
    grids = (rows for title, rows in _grids(table).items() if title not in table.twins or len(title) > 15)
    return any(len(rows) > 1 for rows in grids) and _fits(table)


def _open(table: Table, asked: Asked) -> Export:
    email = asked.flags.rater or _email_column(table)
    bookkeeping = frozenset(filter(None, [table.columns[0], email, "rater"]))
    rows = by_row(table)
    raters = tidy(table[email]).zip_with(tidy(table[email]).is_not_null(), rows) if email else rows
    grids = _grids(table)
    answers = [name for name in table.columns if name not in bookkeeping and name not in asked.carried]
    named = table.with_twins(name for each in asked.questions for name in matching(each, answers))
    main = {*named, *(name for names in grids.values() for name in names)} or set(answers)
    table = _with_latest_answers(table.adding({"rater": raters}), answers, main)

    def texts(columns: list[str]) -> dict[str, str]:
        found = {name: _split(table.as_headed(name)) for name in columns}
        return {
            name: parts[1] + name.removeprefix(table.as_headed(name)) if parts else name
            for name, parts in found.items()
        }

    survey = Survey("google-forms", table, email, table["rater"], grids, bookkeeping=bookkeeping)
    return turn(survey, asked, texts, texts_are_ids=True)


def _email_column(table: Table) -> str | None:
    """Its name is in the form's language. It follows the time, or a quiz's score."""
    addresses = (
        name
        for name in table.columns[1:3]
        if len(cells := tidy(table[name]).drop_nulls()) and cells.str.contains(r"^\S+@\S+\.\S+$").all()
    )
    return next(filter(_EMAIL.fullmatch, table.columns), None) or next(addresses, None)


def _with_latest_answers(table: Table, answers: Sequence[str], main: Container[str]) -> Table:
    """A later submission replaces what it answers, and no more: people may send a section at a time."""
    people = table["rater"].str.to_lowercase()
    if people.is_unique().all():
        return table
    times = read_times(table.adding({"updated_at": table.frame.to_series(0)}), np.arange(len(table)))
    orders = [each.rank("ordinal") for each in times.values()]
    order = orders[0] if not orders[0].has_nulls() and orders[0].equals(orders[1]) else np.arange(len(table))
    rows = pl.DataFrame({"person": people, "order": order})
    latest = pl.when("given").then("order").max().over("person")
    given = {name: filled(table[name]) for name in answers}
    is_old = {
        name: rows.with_columns(given=own).select(pl.col("given") & (pl.col("order") < latest)).to_series()
        for name, own in given.items()
    }
    again = pl.repeat(f"{VOID}answered again", len(table), eager=True)
    table = table.adding({name: again.zip_with(old, table[name]) for name, old in is_old.items()})
    replaced, standing = np.zeros((2, len(table)), dtype=bool)
    for name in answers:
        replaced |= is_old[name].to_numpy()
        # A remark that only the earlier submission has does not keep it.
        if name in main:
            standing |= (given[name] & ~is_old[name]).to_numpy()
    return table.without(replaced & ~standing, "earlier submission")


FORMAT = Format("google-forms", "'Timestamp' and a column for each item", _recognises, _open, fits=_fits)
