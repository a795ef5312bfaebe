"""doccano's export: a file for each member of the project, who is known only by the file's name.

Each row also has the metadata that was imported with its text, under any names, and these are never ratings.
"""

from pathlib import PurePath
from typing import Any

from dissensus.core.errors import warn
from dissensus.core.schema import Columns
from dissensus.reading.cells.nested import decoded
from dissensus.reading.containers.table import Table, as_cell
from dissensus.reading.formats.export import Asked, Export, Format, Question
from dissensus.reading.layouts.votes import one_answer

_COLLABORATIVE = "all"
_OWN_TABLES_HAVE = ("rater", "annotator", "worker", "user", "rating", "ratings")


def _fits(table: Table) -> bool:
    """The text was `data` before 1.7, and an intent project's labels are `cats`."""
    has_names = (
        table.has("id") and any(map(table.has, ("text", "data"))) and any(map(table.has, ("label", "cats")))
    )
    return has_names and table["id"].is_unique().all()


def _recognises(table: Table) -> bool:
    """Its names are common ones, so it takes more than they to tell it from somebody's own table."""
    if not _fits(table):
        return False
    has_lists = table.get("label", "cats").str.contains(r'^\[(\]|")').all(ignore_nulls=False) is True
    may_be_own = any(map(table.has, _OWN_TABLES_HAVE))
    if "Comments" in table.columns:
        return has_lists or table.has_siblings or not may_be_own
    if not has_lists:
        return ".zip" in PurePath(table.name.lower()).parent.suffixes and not may_be_own
    # A list of several raters' labels would often hold one twice.
    chosen = [labels for labels in _labels(table) if labels]
    is_one_members = all(len(set(map(str, each))) == len(each) for each in chosen) and (
        2 * sum(len(each) == 1 for each in chosen) >= len(chosen)
    )
    return (is_one_members or _member(table) == _COLLABORATIVE) and (table.has_siblings or not may_be_own)


def _open(table: Table, asked: Asked) -> Export:
    label, labels = table.find("label", "cats") or "", _labels(table)
    text = (table.find("text", "data") or "",)
    added: dict[str, list[str | None]]
    if _member(table) != _COLLABORATIVE:
        added = {label: list(map(one_answer, labels)), "file name": [_member(table)] * len(table)}
        columns = Columns(text=text, item=("id",), rater="file name", layout="long")
    else:
        several = [each for each in labels if len(each) > 1]
        if several and all(len(set(map(str, each))) == len(each) for each in several):
            warn(
                f"{table.name} pools the members' labels, and each was read as one rating. No text has a "
                "label twice: if the project lets a member choose several, these are not ratings."
            )
        added = {label: list(map(as_cell, labels))}
        columns = Columns(text=text, item=("id",), layout="list")
    # Metadata must not pass for the columns that need no flag.
    named = {*asked.flags.rating, *asked.flags.text, *asked.carried, asked.flags.rater}
    unwanted = [name for each in ("rater", "raters") if (name := table.find(each)) and name not in named]
    return Export(table.adding(added).dropping(unwanted), columns, (), {"label": Question(label)})


def _member(table: Table) -> str:
    return PurePath(table.name.removesuffix(".gz")).stem


def _labels(table: Table) -> list[list[Any]]:
    cells = decoded(table, table.find("label", "cats") or "")
    return [cell if isinstance(cell, list) else str(cell).split("#") if cell else [] for cell in cells]


FORMAT = Format("doccano", "'id', 'text' and 'label'", _recognises, _open, fits=_fits)
