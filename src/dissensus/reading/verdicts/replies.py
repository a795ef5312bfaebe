"""Machines' answers as they were written: in files of verdicts, or among the ratings."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import PurePath

import polars as pl

from dissensus.core.errors import DissensusError
from dissensus.core.items import Items
from dissensus.core.schema import Input
from dissensus.reading.cells.strings import tidy
from dissensus.reading.containers.table import Table, name_key
from dissensus.reading.request import criterion_key

# Judges times criteria. More than this means that a column of ids was taken for one of them.
MAX_JUDGES = 1_000


@dataclass(frozen=True, eq=False)
class Replies:
    """One judge's rows on one criterion, from one source.

    Attributes:
        naming: What may name a row's item. `item` and `alias` are ids. Beside ratings without ids, `number`
            is the file's own id and `row` a row's place. Then `text`, `context`, `part`, `first`, `second`.
        cells: Any of `rating`, `score`, `confidence`, and `p_` with a level.
        spare: A file's other columns. None for replies that stood among the ratings, whose items are known.
        may_be_scores: As in a tool's log, only the answers themselves show whether they are levels.
    """

    judge: str
    criterion: str
    naming: pl.DataFrame
    cells: pl.DataFrame
    table: Table
    spare: pl.DataFrame | None = None
    may_be_scores: bool = False

    def __len__(self) -> int:
        return self.cells.height

    def is_named_after(self, name: str) -> bool:
        """Whether these words stand in the file's name, or are its folder's."""
        words, folder = _words(name), PurePath(self.table.name).parent.name
        return bool(words.strip()) and (words in _words(self.table.stem) or words == _words(folder))


def naming_columns(items: Items, on: Iterable[str]) -> dict[str, pl.Series]:
    """The items' own values of what names them, with the sides of a pair."""
    design = items.design
    columns = {**items.frame.to_dict(), "part": design.group, "first": design.first, "second": design.second}
    return {role: cells for role in (*on, "first", "second") if (cells := columns[role]) is not None}


def split_replies(
    judges: pl.Series,
    criteria: pl.Series,
    naming: Mapping[str, pl.Series],
    cells: pl.DataFrame,
    table: Table,
    spare: pl.DataFrame | None = None,
) -> Iterator[Replies]:
    """Where `cells` has a true `turned`, the sides were shown in the other order than `naming` has them."""
    names = pl.DataFrame(dict(naming))
    if "turned" in cells.columns:
        first, second, turned = names["first"], names["second"], cells["turned"]
        names = names.with_columns(
            first=second.zip_with(turned, first), second=first.zip_with(turned, second)
        )
        cells = cells.drop("turned")
    whose = pl.DataFrame(
        {"judge": _one_spelling(judges), "criterion": tidy(criteria).fill_null("")}
    ).with_row_index()
    grouped = whose.group_by("judge", "criterion", maintain_order=True).agg("index")
    if grouped.height > MAX_JUDGES:
        raise DissensusError(
            f"{table.name} has {grouped.height:,} pairs of a judge and a criterion; the limit is "
            f"{MAX_JUDGES:,}. Check that those columns hold names, and not ids."
        )
    for (judge, criterion), rows in zip(grouped.drop("index").rows(), grouped["index"], strict=True):
        own = spare[rows] if spare is not None and spare.width else spare
        yield Replies(judge, criterion, names[rows], cells[rows], table, own)


def renamed(replies: Sequence[Replies], names: Mapping[str, str], inputs: Sequence[Input]) -> list[Replies]:
    """Under the names of the study's criteria, given for each spelling, and of the model's inputs."""
    by_key = {criterion_key(spelling): name for spelling, name in names.items()}

    def as_studied(one: Replies) -> Replies:
        is_trained_so = any((each.name, each.criterion) == (one.judge, "") for each in inputs)
        if not one.criterion and one.spare is not None and not is_trained_so:
            named = sorted(filter(one.is_named_after, names), key=len, reverse=True)
            if named and all(_words(each) in _words(named[0]) for each in named):
                return replace(one, criterion=names[named[0]])
        return replace(one, criterion=by_key.get(criterion_key(one.criterion), one.criterion))

    replies = list(map(as_studied, replies))
    # A log names its criteria after its scorers. Where people answered one question, those are its judges.
    logged = {(each.criterion, each.judge) for each in replies if each.may_be_scores and each.criterion}
    if len(own := set(names.values())) == 1 and not own & {criterion for criterion, _ in logged}:
        judges = Counter(criterion for criterion, _ in logged)
        replies = [
            replace(
                each,
                criterion=min(own),
                judge=each.criterion + f" ({each.judge})" * (judges[each.criterion] > 1),
            )
            if (each.criterion, each.judge) in logged
            else each
            for each in replies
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


def _one_spelling(names: pl.Series) -> pl.Series:
    key = pl.col("name").str.normalize("NFKC").str.to_lowercase().str.strip_suffix(".")
    spellings = names.unique(maintain_order=True)
    first = spellings.to_frame("name").select(pl.col("name").first().over(key)).to_series()
    return names if (first == spellings).all() else names.replace(spellings, first)


def _words(name: str) -> str:
    return " " + " ".join(re.findall(r"[^\W_]+", name.casefold())) + " "
