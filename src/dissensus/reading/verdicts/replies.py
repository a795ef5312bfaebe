"""Machines' answers as they were written: in files of verdicts, or among the ratings."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import PurePath

import polars as pl

from dissensus.core.arrays import Hashes
from dissensus.core.errors import DissensusError, warn
from dissensus.core.items import Items
from dissensus.core.messages import listed
from dissensus.core.schema import Input
from dissensus.reading import hints
from dissensus.reading.cells.strings import loosely, tidy
from dissensus.reading.containers import open_tables
from dissensus.reading.containers.table import Table, matching, name_key
from dissensus.reading.entries import item_ids
from dissensus.reading.request import Request, criterion_key

# Judges times criteria. More than this means that a column of ids was taken for one of them.
MAX_JUDGES = 1_000
# The second spelling is that of LLM-Rubric's published files.
_PROBABILITY = re.compile(r"p[_ ](.+)|answer(\d+)_prob", re.IGNORECASE)
_NAMES = ("item", "judge", "criterion", "rating", "score", "text", "p_*")


@dataclass(frozen=True, eq=False)
class Replies:
    """One judge's rows on one criterion, from one source.

    Attributes:
        on: What names a row's item: some of `item`, `text`, `context` and `part`.
        keys: Each row's hash of those.
        cells: Any of `rating`, `score`, and `p_` with a level.
    """

    judge: str
    criterion: str
    on: tuple[str, ...]
    keys: Hashes
    cells: pl.DataFrame
    has_decimal_commas: bool = False

    @property
    def levels(self) -> dict[str, str]:
        """The level that each column of probabilities names."""
        return {name: name[2:] for name in self.cells.columns if name.startswith("p_")}


def keys_of(columns: Mapping[str, pl.Series]) -> Hashes:
    plain = {
        role: tidy(loosely(cells) if role == "part" else cells).fill_null("")
        for role, cells in columns.items()
    }
    return pl.DataFrame(plain).hash_rows().to_numpy()


def naming_columns(items: Items, on: Iterable[str]) -> dict[str, pl.Series]:
    """The items' own values of what names them."""
    columns = {**items.frame.to_dict(), "part": items.design.group}
    return {role: cells for role in on if (cells := columns[role]) is not None}


def split_replies(
    judges: pl.Series, criteria: pl.Series, naming: Mapping[str, pl.Series], cells: pl.DataFrame, table: Table
) -> Iterator[Replies]:
    keys = keys_of(naming)
    whose = pl.DataFrame({"judge": judges, "criterion": tidy(criteria).fill_null("")}).with_row_index()
    whose = whose.with_columns(pl.col("judge").first().over(pl.col("judge").str.to_lowercase()))
    grouped = whose.group_by("judge", "criterion", maintain_order=True).agg("index")
    if grouped.height > MAX_JUDGES:
        raise DissensusError(
            f"{table.name} has {grouped.height:,} pairs of a judge and a criterion; the limit is "
            f"{MAX_JUDGES:,}. Check that those columns hold names, and not ids."
        )
    for (judge, criterion), rows in zip(grouped.drop("index").rows(), grouped["index"], strict=True):
        yield Replies(judge, criterion, tuple(naming), keys[rows], cells[rows], table.has_decimal_commas)


def read_verdict_files(request: Request, item_columns: Sequence[str], *, has_ids: bool) -> list[Replies]:
    """`item_columns` are those of the ratings, whose names a file of verdicts may share."""
    if request.verdicts is None:
        return []
    names = [*_NAMES, *item_columns, *request.wanted_criteria]
    tables = open_tables(request.verdicts, names, request.encoding)
    return [each for table in tables for each in _from_table(table, request, item_columns, has_ids)]


def renamed(replies: Sequence[Replies], names: Mapping[str, str], inputs: Sequence[Input]) -> list[Replies]:
    """Under the names of the study's criteria, given for each spelling, and of the model's inputs."""
    by_key = {criterion_key(spelling): name for spelling, name in names.items()}
    replies = [
        replace(each, criterion=by_key.get(criterion_key(each.criterion), each.criterion)) for each in replies
    ]

    def as_trained(one: Replies) -> Replies:
        trained = [each for each in inputs if each.is_judge and name_key(each.name) == name_key(one.judge)]
        trained = [each for each in trained if each.name == one.judge] or trained
        answered = {each.criterion for each in replies if each.judge == one.judge}
        same = [each for each in trained if criterion_key(each.criterion) == criterion_key(one.criterion)]
        # A file about one criterion need not name it, in training or now.
        if not same and len(trained) == 1 and "" in (trained[0].criterion, one.criterion):
            is_own = len(set(names.values())) == 1 and one.criterion in names.values()
            same = trained if len(answered) == 1 or (is_own and "" not in answered) else []
        return replace(one, judge=same[0].name, criterion=same[0].criterion) if same else one

    return [as_trained(each) for each in replies] if inputs else replies


def _from_table(
    table: Table, request: Request, item_columns: Sequence[str], has_ids: bool
) -> Iterator[Replies]:
    if not len(table):
        warn(f"{table.name} holds no verdicts.")
    naming = _naming(table, item_columns, has_ids)
    if request.by and table.has(request.by):
        naming["part"] = table[request.by]
    judges = _judges(table)
    cells = {name: table[name] for name in ("rating", "score") if table.has(name)}
    for name in table.columns:
        if level := _PROBABILITY.fullmatch(name):
            cells[f"p_{level[1] or level[2]}"] = table[name]
    if cells:
        criteria = table.get(
            *filter(None, [request.flags.criterion, request.remembered.criterion, "criterion"])
        )
        yield from split_replies(judges, criteria, naming, pl.DataFrame(cells), table)
        return
    # Like the ratings, the file may have a column for each criterion.
    columns = [name for pattern in request.wanted_criteria for name in matching(pattern, table.columns)]
    if not columns:
        raise DissensusError(
            f"{table.name} has no verdicts. Its columns are {listed(table.columns, 40)}. Rename the answers' "
            "column to 'rating' if it holds levels, or to 'score' if it holds any number; or, for "
            "probabilities, name a column 'p_LEVEL' for each level."
        )
    for name in dict.fromkeys(columns):
        criteria = pl.repeat(name, len(table), eager=True)
        yield from split_replies(judges, criteria, naming, table[name].to_frame("rating"), table)


def _naming(table: Table, item_columns: Sequence[str], has_ids: bool) -> dict[str, pl.Series]:
    """Row numbers are a poor sort of id, so without real ones a text counts first."""
    texts = {role: table[role] for role in ("text", "context") if table.has(role, "text")}
    if texts and not has_ids:
        return texts
    if table.has("item"):
        return {"item": table["item"]}
    if has_ids and item_columns and table.has(*item_columns):
        return {"item": item_ids(table, tuple(item_columns))}
    if not texts:
        likely = hints.ids(table.columns)
        raise DissensusError(
            f"{table.name} does not say which item each verdict is about. Its columns are "
            f"{listed(table.columns, 40)}. Rename {listed(likely[:1]) or 'the column of ids'} to 'item'."
        )
    return texts


def _judges(table: Table) -> pl.Series:
    is_frame = table.unit == "position"
    own = (
        table.name.replace("the frame", "judge")
        if is_frame
        else PurePath(table.name.removesuffix(".gz")).stem
    )
    if not table.has("judge"):
        likely = [*hints.raters(table.columns), *filter(table.has, ("model", "llm"))]
        if several := [name for name in likely if table[name].n_unique() > 1]:
            warn(
                f"All of {table.name} was read as one judge's verdicts. If {several[0]!r} tells judges "
                "apart, rename it to 'judge'."
            )
    return tidy(table.get("judge")).fill_null(own)
