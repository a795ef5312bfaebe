"""VADER: tab-separated lines with no header and no quoting. The lexicon has its words in place of ids."""

from dataclasses import replace
from pathlib import Path

import polars as pl

from dissensus.core.errors import DissensusError
from dissensus.core.schema import Columns
from dissensus.reading.containers import open_tables
from dissensus.reading.containers.table import Table, stack
from dissensus.reading.formats.datasets.declared import levels
from dissensus.reading.formats.export import Export, Format, Question
from dissensus.reading.request import Request

_RATINGS_LINE = r"^[^\t]*\t[^\t]+\t[^\t]+\t\[[-0-9, ]*\]\s*$"
_QUESTIONS = {"ratings": Question("ratings", scale=levels(-4, 4))}


def _recognises(table: Table) -> bool:
    return table.is_lines and len(table) > 0 and table["text"].head(20).str.contains(_RATINGS_LINE).all()


def _open(table: Table, request: Request) -> Export:
    table = _split(table, "item", "mean", "deviation", "ratings")
    if not table["item"].str.contains(r"^[0-9]+(_[0-9]+)?$").all():
        return Export(
            table.adding({"text": table["item"]}), Columns(item=("text",), layout="list"), (), _QUESTIONS
        )
    beside = Path(table.name.replace("_anonDataRatings", "_GroundTruth"))
    source = (
        beside if request.texts is None and str(beside) != table.name and beside.is_file() else request.texts
    )
    texts = None if source is None else stack(open_tables(source, request.names, request.encoding))
    if texts is None:
        table = table.noting("The texts are in the matching GroundTruth file. Give it as --texts FILE.")
    elif texts.is_lines:
        table, texts = (
            table.noting(f"The texts are from {texts.name}."),
            _split(texts, "item", "mean", "text"),
        )
    return Export(table, Columns(layout="list"), (), _QUESTIONS, ids_restart=True, texts=texts)


def _split(table: Table, *names: str) -> Table:
    cells = table["text"].str.splitn("\t", len(names)).struct.rename_fields(names).struct.unnest()
    if len(short := cells.get_column(names[-1]).is_null().arg_true()):
        raise DissensusError(f"{table.place(short[0])} should have {', '.join(names)}, separated by tabs.")
    return replace(table, frame=pl.DataFrame(cells), is_lines=False)


FORMAT = Format("vader", "lines of an id, a mean, a deviation and a list of ratings", _recognises, _open)
