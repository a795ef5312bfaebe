"""ConvAbuse: the full file has a row a rating, and the split files a group of columns for each rater."""

from dataclasses import replace

import polars as pl

from dissensus.core.schema import Columns
from dissensus.reading.containers.table import Table, matching
from dissensus.reading.formats.datasets.declared import levels
from dissensus.reading.formats.export import Export, Format, Question
from dissensus.reading.formats.tools.answers import expanded
from dissensus.reading.layouts.by_level import ticked
from dissensus.reading.request import Request

_PUBLISHED = ("1", "0", "-1", "-2", "-3")
_QUESTION = Question("is_abuse", scale=levels(0, 4), recode=dict(zip(_PUBLISHED, levels(0, 4), strict=True)))
_COLUMNS = Columns(
    text=("user", "agent"),
    item=("conv_id", "prev_agent", "prev_user", "agent", "user"),
    rater="annotator_id",
    layout="long",
)


def _recognises(table: Table) -> bool:
    return table.has(*_COLUMNS.item) and bool(matching("*is_abuse.-3", table.columns))


def _open(table: Table, request: Request) -> Export:
    columns = _COLUMNS
    if not table.has("annotator_id"):
        # The split files changed some letter case, which makes four pairs of items look alike.
        table, columns = _a_row_a_rating(table), replace(_COLUMNS, item=("example_id",))
    labels = ticked(table, [f"is_abuse.{label}" for label in _PUBLISHED], _PUBLISHED)
    table = table.adding({"is_abuse": labels.names.gather(labels.codes)})
    return Export(table, columns, questions={"is_abuse": _QUESTION})


def _a_row_a_rating(table: Table) -> Table:
    """A rater who saw an item twice has both ticks in each cell, as in `1, 0`."""
    raters = [name.removesuffix("_is_abuse.-3") for name in matching("*_is_abuse.-3", table.columns)]
    names = [f"is_abuse.{label}" for label in _PUBLISHED]
    records: list[list[dict[str, str]]] = [[] for _ in range(len(table))]
    for rater in raters:
        cells = pl.DataFrame([table[f"{rater}_{name}"].fill_null("").str.split(",") for name in names])
        for own, lists in zip(records, cells.iter_rows(), strict=True):
            turns = [ticks for ticks in zip(*lists, strict=False) if any(ticks)]
            own += [{"annotator_id": rater, **dict(zip(names, ticks, strict=True))} for ticks in turns]
    return expanded(table, records, drop=[name for name in table.columns if name.startswith(tuple(raters))])


FORMAT = Format("convabuse", "'conv_id', the four utterances and 'is_abuse.*'", _recognises, _open)
