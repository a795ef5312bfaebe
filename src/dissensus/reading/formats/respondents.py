"""A row for each rater and a column for each item: a plain table or mapping, or a survey with its grids."""

import re
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from glob import escape

import numpy as np
import polars as pl

from dissensus.core.errors import DissensusError
from dissensus.core.messages import listed, option
from dissensus.core.schema import Columns
from dissensus.reading import hints
from dissensus.reading.cells.nested import decoded
from dissensus.reading.containers.table import Table, as_frame, filled, matching
from dissensus.reading.formats.export import ANSWER, SECONDS, Asked, Export, choose, mapping, questions_of

# A question's words before or after an item's text: up to a mark, or else the first three.
_OPENING = re.compile(r"^[^:?\n]{3,200}?(?:[:?]\s|\s-\s|\n)|^(?:\S+\s+){3}")
_CLOSING = re.compile(r"\s-\s(?!.*\s-\s).+$|(?:\s\S+){3}\?$")


@dataclass(frozen=True, eq=False)
class Survey:
    """The responses that count, and what their columns are.

    Attributes:
        rater: The column that names respondents, if any; `raters` has a name for each all the same.
        grids: Each question's columns.
        aliases: The questions that have each wording.
        bookkeeping: Columns that are no answers, which a glob passes over.
        wording: Each column's, where its name is only a tag.
        typed: Columns of typed answers, which a glob passes over if it matches any other.
    """

    format: str
    table: Table
    rater: str | None
    raters: pl.Series
    grids: Mapping[str, list[str]]
    aliases: Mapping[str, list[str]] = field(default_factory=dict)
    bookkeeping: frozenset[str] = frozenset()
    typed: frozenset[str] = frozenset()
    wording: Mapping[str, str] = field(default_factory=dict)


def open_respondents(table: Table, asked: Asked) -> Export:
    flags, remembered = asked.flags, asked.remembered
    if table.index and not table.has(flags.rater or "rater"):
        counts_up = table.index == tuple(map(str, range(len(table))))
        if not counts_up or flags.rater or remembered.rater == "key":
            table = _transposed(table, flags.rater or remembered.rater or "item")
        elif not (flags.rating or remembered.rating):
            raise DissensusError(
                f"The inner keys of {table.name} count from 0: they may be items' ids, or a saved frame's "
                f"rows. If {listed(table.columns, 3)} are raters, add {option(rater='key')}; if they are "
                f"items, add {option(rating='*')}."
            )
    rater = (
        table.require(flags.rater, option("rater"))
        if flags.rater
        else table.find(remembered.rater or "rater", "rater", *(["item"] if table.is_keyed else []))
    )
    kept = [found for name in asked.carried if (found := table.find(name))]
    free = [name for name in table.columns if name != rater and name not in kept]
    named = flags.rating or tuple(name for name in remembered.rating if matching(name, free))
    columns = table.with_twins(choose("column", "rating", free, named or ["*"], table.name))
    raters = table[rater] if rater else by_row(table)
    if len(columns) == 1 and table[columns[0]].str.starts_with("{").any():
        answers = as_frame([mapping(cell) for cell in decoded(table, columns[0])], table.name)
        table, columns = table.adding({cells.name: cells for cells in answers}), answers.columns
    elif not named and not table.is_keyed:
        likely = set(hints.ratings(table, free))
        if doubtful := [name for name in free if name not in likely]:
            raise DissensusError(
                f"In {table.name}, {listed(doubtful)} may not be an item's column. Name the items' columns "
                f"with {option('rating')} and a glob, or the respondents' with {option('rater')}."
            )
    turned = turn_respondents(
        table, dict(zip(columns, columns, strict=True)), raters, kept, blanks_answer=asked.multiple
    )
    return Export(turned, turned_from=Columns(rating=named or ("*",), rater=rater, layout="respondents"))


def _transposed(table: Table, keys: str) -> Table:
    frame = table.frame.transpose(column_names=table.index).insert_column(0, pl.Series(keys, table.columns))
    return replace(table, frame=frame, numbers=np.arange(1, frame.height + 1), is_keyed=True, vectors={})


def by_row(table: Table) -> pl.Series:
    """Names for respondents who have none."""
    return f"{table.stem}:" + pl.Series(table.numbers).cast(pl.String)


def turn_respondents(
    table: Table,
    texts: Mapping[str, str],
    raters: pl.Series,
    keep: Sequence[str],
    ids: Sequence[str] = (),
    *,
    blanks_answer: bool = False,
) -> Table:
    """A row a respondent to a row a rating. `texts` maps each item's column to its text.

    Args:
        blanks_answer: For whoever answered any of the items, a blank says that nothing applies.
    """
    columns = list(texts)
    cells = pl.concat([table[name] for name in columns], rechunk=True)
    answered = filled(cells).to_numpy(writable=True).reshape(len(columns), len(table))
    if blanks_answer:
        answered[:] = answered.any(axis=0)
    # An item that nobody rated still needs a row.
    answered[~answered.any(axis=1), :1] = True
    items, rows = np.nonzero(answered)
    turned = {
        "item": pl.Series(ids or columns, dtype=pl.String).gather(items),
        "text": pl.Series(list(texts.values()), dtype=pl.String).gather(items),
        "rater": raters.gather(rows),
        "rating": cells.filter(answered.ravel()),
    }
    kept = {name: table[name].gather(rows) for name in keep if table.has(name)}
    return replace(
        table, frame=pl.DataFrame(kept | turned), numbers=table.numbers[rows], twins=frozenset(), vectors={}
    )


def turn(
    survey: Survey,
    asked: Asked,
    texts_of: Callable[[list[str]], dict[str, str]],
    *,
    texts_are_ids: bool = False,
) -> Export:
    """A row for each item and respondent. `texts_of` gives the texts of one question's columns."""
    kept = [*asked.carried, SECONDS]
    seconds = SECONDS if survey.table.has(SECONDS) else None
    several = {name: columns for name, columns in survey.grids.items() if len(columns) > 1}
    if asked.criteria and not asked.flags.rating and several:
        wanted = [name for each in asked.criteria for name in matching(each, several)] or several
        table = _side_by_side(
            survey, {name: texts_of(several[name]) for name in wanted}, kept, texts_are_ids, asked.multiple
        )
        columns = Columns(text=("text",), item=("item",), rater=asked.flags.rater or "rater", layout="long")
        table = table.adding({columns.rater or "": table["rater"]})
        return Export(table, columns, (), questions_of(table), seconds=seconds, ids_restart=not texts_are_ids)
    remembered = asked.remembered.rating if asked.remembered.format == survey.format else ()
    named = [grid for name in asked.flags.rating or remembered for grid in survey.aliases.get(name) or [name]]
    if not named and not several:
        raise DissensusError(
            f"{survey.table.name} has no matrix question. If each item is a question of its own, name their "
            f"columns with a glob, such as {option(rating='Q*')}."
        )
    names = tuple(named or choose("question", "rating", several, (), survey.table.name))
    table, items = _item_columns(survey, names)
    texts = texts_of(items)
    ids = list(texts.values()) if texts_are_ids else []
    table = turn_respondents(table, texts, survey.raters, kept, ids, blanks_answer=asked.multiple)
    origin = Columns(rating=names, layout="respondents", rater=survey.rater)
    return Export(table, seconds=seconds, ids_restart=not texts_are_ids, turned_from=origin)


def _item_columns(survey: Survey, names: Sequence[str]) -> tuple[Table, list[str]]:
    """The columns of the grids with these names; or any columns, by a name, a wording or a glob."""
    table, columns = survey.table, list[str]()
    for name in names:
        plain = table.with_twins(matching(name, table.columns))
        if not plain and not matching(name, survey.grids):
            worded = set(matching(name, survey.wording.values()))
            plain = [column for column, words in survey.wording.items() if words in worded]
        if name in survey.grids or not plain:
            grids = choose("question", "rating", survey.grids, [name], table.name)
            columns += [column for grid in grids for column in survey.grids[grid]]
            continue
        answers = [each for each in plain if each not in survey.bookkeeping and each != SECONDS]
        answers = [each for each in answers if each not in survey.typed] or answers or plain
        if others := [each for each in plain if each not in answers and each != SECONDS]:
            table = table.noting(f"{name!r} also matches {listed(others, 5)}, which hold no ratings.")
        _check_one_question(survey, name, [each for each in answers if each not in names])
        columns += answers
    return table, list(dict.fromkeys(columns))


def _check_one_question(survey: Survey, glob: str, columns: Sequence[str]) -> None:
    """Where most of a glob's columns are worded alike, the rest may be other questions, such as an age."""
    wordings = {name: survey.wording.get(name, name) for name in columns}
    for ends, shape in ((_OPENING, "{}*"), (_CLOSING, "*{}")):
        shared = {name: found[0] for name, words in wordings.items() if (found := ends.search(words))}
        for words, times in Counter(shared.values()).most_common(1):
            others = [name for name in columns if shared.get(name) != words]
            if times > 2 and 0 < 2 * len(others) <= times:
                alike = shape.format(escape(words))
                raise DissensusError(
                    f"In {survey.table.name}, {glob!r} matches {times} columns worded {alike!r}, and also "
                    f"{listed(others, 5)} ({listed((wordings[name] for name in others), 2)}). "
                    f"If that is another question, pass {option(rating=alike)}; if not, "
                    f"{option(rating=[glob, *others[:20]])}."
                )


def _side_by_side(
    survey: Survey,
    texts: Mapping[str, Mapping[str, str]],
    kept: Sequence[str],
    texts_are_ids: bool,
    multiple: bool,
) -> Table:
    """A column for each question. A text is one item in all of them, with the id that it has in the first."""
    ids: dict[tuple[str, int], str] = {}
    parts = []
    for question, own in texts.items():
        seen, own_ids = Counter[str](), []
        for column, text in own.items():
            seen[text] += 1
            own_ids.append(ids.setdefault((text, seen[text]), text if texts_are_ids else column))
        turned = turn_respondents(survey.table, own, survey.raters, kept, own_ids, blanks_answer=multiple)
        parts.append(
            turned.frame.rename({"rating": f"{ANSWER}{question}"}).with_columns(**{"\0": turned.numbers})
        )
    rows = pl.concat(parts, how="diagonal").group_by("item", "\0", maintain_order=True)
    frame = rows.agg(pl.all().drop_nulls().first())
    return replace(
        survey.table, frame=frame.drop("\0"), numbers=frame["\0"].to_numpy(), twins=frozenset(), vectors={}
    )
