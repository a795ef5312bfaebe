"""doccano's export: a file for each member of the project, who is known only by the file's name.

Each row also has the metadata that was imported with its text, under any names, and these are never ratings.
"""

from pathlib import PurePath
from typing import Any

import polars as pl

from dissensus.core.messages import listed, option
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
        return (
            bool({".zip", ".tar", ".tgz"} & set(PurePath(table.name.lower()).parent.suffixes))
            and not may_be_own
        )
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
    doubt = void = None
    if _member(table) != _COLLABORATIVE:
        added = {label: list(map(one_answer, labels)), "file name": [_member(table)] * len(table)}
        columns = Columns(text=text, item=("id",), rater="file name", layout="long")
        if asked.multiple and not any(labels):
            void = pl.repeat("member who labelled nothing", len(table), eager=True)
    else:
        added = {label: list(map(one_answer if asked.multiple else as_cell, labels))}
        columns = Columns(text=text, item=("id",), layout="long" if asked.multiple else "list")
        several = [each for each in labels if len(each) > 1]
        is_settled = asked.multiple or asked.flags.layout
        if several and not is_settled and all(len(set(map(str, each))) == len(each) for each in several):
            doubt = (
                f"{table.name} pools the members' labels, and no text has one twice. If {listed(several[0])} "
                f"are several members' ratings, pass {option(format='doccano', layout='list')}; if a member "
                f"may choose several labels, pass {option(multiple=True)}."
            )
    # Metadata must not pass for the columns that need no flag.
    named = {*asked.flags.rating, *asked.flags.text, *asked.carried, asked.flags.rater}
    unwanted = [name for each in ("rater", "raters") if (name := table.find(each)) and name not in named]
    table = table.adding(added).dropping(unwanted)
    return Export(table, columns, (), {"label": Question(label)}, void, doubt=doubt)


def _member(table: Table) -> str:
    return table.stem


def _labels(table: Table) -> list[list[Any]]:
    cells = decoded(table, table.find("label", "cats") or "")
    return [cell if isinstance(cell, list) else str(cell).split("#") if cell else [] for cell in cells]


FORMAT = Format("doccano", "'id', 'text' and 'label'", _recognises, _open, fits=_fits)
