"""Doubts about what was taken for one item, and for one answer."""

import re
from collections.abc import Sequence

import polars as pl

from dissensus.core.errors import DissensusError, warn
from dissensus.core.messages import listed, option
from dissensus.core.ratings import Ratings
from dissensus.reading.assembly.repeats import FEW
from dissensus.reading.formats.registry import PLAIN
from dissensus.reading.layouts.votes import AMBIGUOUS, VOID
from dissensus.reading.request import Request
from dissensus.reading.sheet import Sheet, first_vote


def check_items(ratings: Ratings, sheets: Sequence[Sheet], request: Request) -> None:
    columns = ratings.receipt.columns
    sheet = next((each for each in sheets if each.columns.rating), sheets[0])
    if len(ratings) == 1 and columns.item and not columns.format:
        warn("There is only one item.", f"Check that {listed(columns.item)} identifies items.")
    _several_labels(ratings, sheets)
    _answers_that_are_data(ratings, sheet)
    _texts_under_several_ids(ratings, sheet)
    if request.flags.format != PLAIN:
        _rows_within_a_text(ratings, sheet)


def _several_labels(ratings: Ratings, sheets: Sequence[Sheet]) -> None:
    """Where most tick nothing, the few who tick several are a larger share than they seem."""
    dropped = ratings.receipt.dropped
    several, blank = dropped.get("ambiguous", 0), 0 if ratings.scale.ordered else dropped.get("blank", 0)
    total = several + ratings.table.height
    if several < 2 or (several <= FEW * total and blank < total / 4):
        return
    label, place = first_vote(sheets, lambda label: label.startswith(AMBIGUOUS))
    raise DissensusError(
        f"{several:,} of {total:,} answers have several labels, such as {listed(label.split(VOID)[2:])} at "
        f"{place}. If the question allows several, pass {option(multiple=True)}. To leave those answers out, "
        f"pass {option(missing='*;*')}."
    )


def _answers_that_are_data(ratings: Ratings, sheet: Sheet) -> None:
    """A flat export has a task's fields beside its answers, and only the answers differ between raters."""
    names = sheet.columns.rating
    is_a_field = sheet.answers.origin == "format" and names and names[0] in sheet.export.fields
    if is_a_field and sheet.columns.format == "label-studio" and ratings.table.height >= 2 * len(ratings) > 2:
        raise DissensusError(
            f"All of a task's raters have the same {listed(names)}, which may be its data: then the export "
            f"holds no answers. If these are the answers, pass {option(rating=names)}."
        )


def _texts_under_several_ids(ratings: Ratings, sheet: Sheet) -> None:
    """Ids that number the rows or the files leave each rating alone with its copy of the text."""
    units, columns = ratings.units, ratings.receipt.columns
    if not columns.item or not columns.text or units.features or units.verdicts or units.design.columns:
        return
    if not 0 < ratings.table.height < 1.1 * len(ratings) or columns.text[0] in columns.item:
        return
    texts = ratings.items.filter(pl.col("text") != "").select("text", "context")
    if texts.height < 4 or (different := texts.hash_rows().n_unique()) > 0.75 * texts.height:
        return
    found = (
        f"Equal texts have different ids: {texts.height:,} items have {different:,} texts, and hardly any "
        "has two ratings."
    )
    pooling = f"To pool each text's, pass {option(item=columns.text)}."
    origin = sheet.origins["item"]
    if origin == "format" or (origin == "name" and len(ratings.raters) > 1):
        raise DissensusError(f"{found} {pooling} If the ids are right, pass {option(item=columns.item)}.")
    warn(found, pooling)


def _rows_within_a_text(ratings: Ratings, sheet: Sheet) -> None:
    """One text's opening quote may pair up with a later one's inch mark, and take in the rows between."""
    table, texts = sheet.table, ratings.items["text"]
    if not table.separator or not sheet.columns.text or not table.has(sheet.columns.text[0]):
        return
    texts = texts.filter(texts.str.contains("\n", literal=True))
    if texts.is_empty() or not 1 < len(table.columns) <= 50:
        return
    mark, at = re.escape(table.separator), table.columns.index(table.require(sheet.columns.text[0]))
    rating = "|".join(["-?[0-9][-0-9.;| ]*", *map(re.escape, ratings.scale.levels)])
    cells = [f"(?:{rating})" if name in sheet.answers.columns else rf"[^{mark}\n]*" for name in table.columns]
    # The rest of one row, any whole rows, and the start of another.
    first, whole, last = (mark.join(each) for each in (cells[at:], cells, cells[: at + 1]))
    if len(found := texts.filter(texts.str.contains(rf"\A{first}\r?\n(?:{whole}\r?\n)*{last}\z"))):
        raise DissensusError(
            f"In {table.name}, the text {listed(found[:1])} seems to hold other rows. If it starts with a "
            'quote of its own, put it in double quotes, and write each quote within it twice (""). If it is '
            f"one text, pass {option(format=PLAIN)}."
        )
