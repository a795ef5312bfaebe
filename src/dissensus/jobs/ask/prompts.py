"""What is put to the language model: the questions, and the texts or pairs."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import polars as pl

from dissensus.core.errors import DissensusError, warn
from dissensus.core.messages import COLUMN, counted, listed, option
from dissensus.core.options import ReadOptions, Source
from dissensus.core.scale import Scale, parse_levels
from dissensus.reading import iter_items
from dissensus.reading.cells.strings import joined, tidy
from dissensus.reading.containers.sources import open_tables
from dissensus.reading.containers.table import stack
from dissensus.reading.entries import item_ids
from dissensus.reading.formats.registry import open_export
from dissensus.reading.pairs import as_shown, is_graded
from dissensus.reading.request import Request

_SIDES = Scale(("A", "tie", "B"))


@dataclass(frozen=True)
class Question:
    """`scale` has the levels as the model is offered them, and `written` as the verdicts give them."""

    words: str
    scale: Scale
    written: Scale

    def prompt(self, shown: Mapping[str, str]) -> str:
        """Each text stands between fences that none contains, so it cannot close them."""
        fence = "`" * max(3, 1 + max(map(len, re.findall("`+", " ".join(shown.values()))), default=0))
        parts = [
            f"{name}:\n{fence}\n{part}\n{fence}" for name, part in shown.items() if part or name != "Context"
        ]
        levels = " | ".join(self.scale.levels)
        return "\n\n".join(
            [*parts, self.words, f"Answer with exactly one of these, and nothing else: {levels}"]
        )


@dataclass(frozen=True, eq=False)
class Texts:
    """A row for each prompt: what names it in the verdicts, and what the model sees, by its heading."""

    names: pl.DataFrame
    shown: pl.DataFrame


def questions_of(question: str | Mapping[str, str], scale: Any, *, of_pairs: bool) -> dict[str, Question]:
    asked = {"": question} if isinstance(question, str) else question
    scales = scale if isinstance(scale, Mapping) else {"*": scale or ()}
    if strays := scales.keys() - {"*", *asked}:
        raise DissensusError(f"{option('scale')} names {listed(sorted(strays))}, and no question does.")
    if not asked or not all(words.strip() for words in asked.values()):
        raise DissensusError(f"{option('question')} is empty. Ask what the raters were asked.")
    questions = {}
    for name, words in asked.items():
        given: Any = scales.get(name, scales.get("*", ()))
        levels = given.levels if isinstance(given, Scale) else parse_levels(given)
        if len(levels) < 2 and (levels or not of_pairs):
            raise DissensusError(
                f"List two levels or more{f' for {name!r}' if name else ''}: {option(scale='a,b,c')}."
            )
        offered = Scale(levels) if levels else _SIDES
        is_votes = of_pairs and not is_graded(offered)
        written = Scale(tuple(as_shown(pl.Series(offered.levels)))) if is_votes else offered
        questions[name] = Question(words, offered, written)
    return questions


def read_texts(source: Source, options: ReadOptions) -> Texts:
    batches = list(iter_items(source, options))
    rows = pl.concat([batch.frame.select("item", "text", "context") for batch in batches])
    items = rows.filter(pl.col("text").str.strip_chars() != "").unique(maintain_order=True)
    if items.is_empty():
        raise DissensusError(f"Every text is empty. Check {option('text')}.")
    _check_ids(items, ["item"])
    if empty := rows["item"].n_unique() - items.height:
        warn(f"Left out {counted(empty, 'item')} with no text.")
    # Row numbers join nothing, so then the texts name the items.
    names = (
        ["item", "text", *["context"] * (items["context"] != "").any()] if batches[0].numbered else ["item"]
    )
    return Texts(items.select(names), items.select(Context="context", Text="text"))


def read_pairs(source: Source, options: ReadOptions) -> Texts:
    """Each pair in both orders, since most judges like one side better."""
    request = Request.of(options)
    table = stack(open_tables(source, request.names, request.encoding, sheets=request.sheets))
    table = open_export(table, request.asked).table
    sides = [table.require(name, option("pair")) for name in request.pair]
    texts = [table.require(name, option("text")) for name in request.flags.text]
    if len(texts) < 2:
        if any(re.search("model|system", name, re.IGNORECASE) for name in sides):
            raise DissensusError(
                f"{listed(sides)} only name the sides. Give the column with each one's text, in the same "
                f"order, and then any with context: {option(text=[COLUMN, COLUMN])}."
            )
        texts = [*sides, *(texts or filter(table.has, ["text"]))]
    contexts = [table[name] for name in texts[2:] or filter(table.has, ["context"])] or [table.get()]
    ids = tuple(table.require(name, option("item")) for name in request.flags.item or ["item"])
    rows = pl.DataFrame(
        {
            "item": tidy(item_ids(table, ids)),
            "first": tidy(table[sides[0]]),
            "second": tidy(table[sides[1]]),
            "Context": joined(contexts, "\n", skip_blanks=True).fill_null(""),
            "A": table[texts[0]].fill_null(""),
            "B": table[texts[1]].fill_null(""),
        }
    ).drop_nulls()
    if rows.height < len(table):
        warn(f"Left out {counted(len(table) - rows.height, 'row')} with no id, or with a side missing.")
    if rows.is_empty():
        raise DissensusError(f"{table.name} has no whole pair. Check {option('pair')}.")
    turned = rows.select("item", first="second", second="first", Context="Context", A="B", B="A")
    both = pl.concat([rows.with_row_index(), turned.with_row_index()]).sort("index", maintain_order=True)
    both = both.drop("index").unique(maintain_order=True)
    _check_ids(both, ["item", "first", "second"])
    names = both.select("item", pl.col("first").alias(sides[0]), pl.col("second").alias(sides[1]))
    return Texts(names, both.select("Context", "A", "B"))


def _check_ids(rows: pl.DataFrame, key: list[str]) -> None:
    if (repeated := rows["item"].filter(rows.select(key).is_duplicated())).len():
        raise DissensusError(
            f"The items {listed(repeated.unique(maintain_order=True), 3)} each have several texts, and a "
            f"verdict names only its item. Give {option('item')} each column that it takes to tell them "
            "apart."
        )
