"""Doubts about what was taken for one item, and about how much was dropped."""

import re
from collections.abc import Iterator, Sequence
from shlex import quote

import polars as pl

from dissensus.core.messages import listed
from dissensus.core.ratings import Ratings
from dissensus.reading import hints
from dissensus.reading.sheet import Sheet

_SAMPLE_ROWS = 20_000
_MOST_CRITERIA = 20


def doubts(ratings: Ratings, sheets: Sequence[Sheet]) -> Iterator[str]:
    columns = ratings.receipt.columns
    if len(ratings) == 1 and columns.item and not columns.format:
        yield f"There is only one item. Check that {listed(columns.item)} identifies items."
    yield from _repeats(ratings, sheets[0])
    yield from _several_answers(ratings)
    yield from _answers_that_are_data(ratings, sheets[0])
    yield from _texts_under_several_ids(ratings)
    yield from _rows_within_a_text(ratings, sheets[0])


def _repeats(ratings: Ratings, sheet: Sheet) -> Iterator[str]:
    dropped, columns = ratings.receipt.dropped, sheet.columns
    repeated = dropped.get("repeated", 0) and dropped["repeated"] + dropped.get("copy", 0)
    total = repeated + ratings.table.height
    if repeated < (max(2, 0.3 * total) if columns.layout == "wide" else max(4, 0.4 * total)):
        return
    start = f"{repeated:,} of {total:,} ratings were dropped as a rater's repeats"
    if columns.layout == "wide":
        names = quote(",".join(sheet.answers.columns))
        raters = hints.flags("--rater", hints.raters(sheet.table.columns)[:1])
        yield (
            f"{start}, since one item has several rows. If the columns are criteria and not raters, leave "
            f"out --rating and --layout, and pass {f'--criteria {names} {raters}'.strip()}."
        )
    elif apart := _telling_apart(sheet):
        yield f"{start}, though {apart[0]!r} tells them apart. {_advice(sheet, apart[0])}"
    elif repeated >= 20 and not columns.format:
        yield f"{start}. Check that --item or --text tells the items apart, and --rater the people."


def _telling_apart(sheet: Sheet) -> list[str]:
    """Unused columns that differ among a rater's rows for one item, and yet recur. Fewest values first."""
    table, columns = sheet.table, sheet.columns
    named = [*(columns.item or columns.text), columns.rater or ""]
    if columns.format or not table.has(*named):
        return []
    rows = table.frame.head(_SAMPLE_ROWS).unique()
    pairs = [rows.get_column(table.require(name)) for name in dict.fromkeys(named)]
    used = {*(each.name for each in pairs), *sheet.answers.columns}
    found = [
        cells
        for cells in rows.get_columns()[:200]
        if cells.name not in used
        and not re.search(r"(?i)time|date|_at$|seconds", cells.name)
        and cells.n_unique() <= len(cells) / 2
        and pl.DataFrame([*pairs, cells]).n_unique() >= 0.95 * len(cells)
    ]
    return [cells.name for cells in sorted(found, key=pl.Series.n_unique)]


def _advice(sheet: Sheet, column: str) -> str:
    items = hints.flags("--item", [*(sheet.columns.item or sheet.columns.text), column])
    advice = f"If it tells items apart, pass {items}."
    if sheet.table[column].head(_SAMPLE_ROWS).n_unique() > _MOST_CRITERIA:
        return advice
    return f"If it says which question a row answers, pass --criterion {quote(column)}. {advice}"


def _several_answers(ratings: Ratings) -> Iterator[str]:
    ambiguous = ratings.receipt.dropped.get("ambiguous", 0)
    if ambiguous >= 4 and ambiguous > ratings.table.height:
        yield (
            f"{ambiguous:,} of {ambiguous + ratings.table.height:,} answers were dropped, since each has "
            "several levels. A question that allows several is no scale: give each of its options a column "
            "of its own, as a criterion."
        )


def _answers_that_are_data(ratings: Ratings, sheet: Sheet) -> Iterator[str]:
    """A flat export has a task's fields beside its answers, and only the answers differ between raters."""
    names = sheet.columns.rating
    is_a_field = sheet.answers.origin == "format" and names and names[0] in sheet.export.fields
    if is_a_field and sheet.columns.format == "label-studio" and ratings.table.height >= 2 * len(ratings) > 2:
        yield (
            f"All of a task's raters have the same {listed(names)}, which may be its data: then the export "
            f"holds no answers. If these are the answers, pass {hints.flags('--rating', names)}."
        )


def _texts_under_several_ids(ratings: Ratings) -> Iterator[str]:
    """Ids that number the rows or the files leave each rating alone with its copy of the text."""
    units, columns = ratings.units, ratings.receipt.columns
    if (
        not columns.item
        or not columns.text
        or units.features
        or units.verdicts
        or units.design.group is not None
    ):
        return
    if not 0 < ratings.table.height < 1.1 * len(ratings) or columns.text[0] in columns.item:
        return
    texts = ratings.items.filter(pl.col("text") != "").select("text", "context")
    if texts.height >= 4 and (different := texts.hash_rows().n_unique()) <= 0.75 * texts.height:
        yield (
            f"Equal texts have different ids: {texts.height:,} items have {different:,} texts, and hardly "
            f"any has two ratings. To pool each text's, pass {hints.flags('--item', columns.text)}."
        )


def _rows_within_a_text(ratings: Ratings, sheet: Sheet) -> Iterator[str]:
    """One text's opening quote may pair up with a later one's inch mark, and take in the rows between."""
    table, texts = sheet.table, ratings.items["text"]
    if not table.separator or not sheet.columns.text or not table.has(sheet.columns.text[0]):
        return
    texts = texts.filter(texts.str.contains("\n", literal=True))
    if texts.is_empty() or len(table.columns) > 50:
        return
    mark, at = re.escape(table.separator), table.columns.index(table.require(sheet.columns.text[0]))
    rating = "|".join(["-?[0-9][-0-9.;| ]*", *map(re.escape, ratings.scale.levels)])
    cells = [f"(?:{rating})" if name in sheet.answers.columns else rf"[^{mark}\n]*" for name in table.columns]
    # The rest of one row, any whole rows, and the start of another.
    first, whole, last = (mark.join(each) for each in (cells[at:], cells, cells[: at + 1]))
    if (
        len(found := texts.filter(texts.str.contains(rf"\A{first}\r?\n(?:{whole}\r?\n)*{last}\z")))
        and len(cells) > 1
    ):
        yield (
            f"In {table.name}, the text {listed(found[:1])} seems to hold other rows. If it starts with a "
            'quote of its own, put it in double quotes, and write each quote within it twice ("").'
        )
