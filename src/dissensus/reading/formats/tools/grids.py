"""What survey tools share: a row a respondent, a column an item, and a grid of items for each question."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace

import polars as pl

from dissensus.core.errors import DissensusError
from dissensus.core.messages import listed, option
from dissensus.core.schema import Columns
from dissensus.reading.containers.table import Table, matching
from dissensus.reading.formats.export import ANSWER, SECONDS, Asked, Export, choose, questions_of
from dissensus.reading.formats.respondents import turn_respondents


@dataclass(frozen=True, eq=False)
class Survey:
    """The responses that count, and what their columns are.

    Attributes:
        rater: The column that names respondents, if any; `raters` has a name for each all the same.
        grids: Each question's columns.
        aliases: The questions that have each wording.
        bookkeeping: Columns that are no answers, which a glob passes over.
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
        table = _side_by_side(survey, {name: texts_of(several[name]) for name in wanted}, kept, texts_are_ids)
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
    table = turn_respondents(table, texts, survey.raters, kept, list(texts.values()) if texts_are_ids else ())
    origin = Columns(rating=names, layout="respondents", rater=survey.rater)
    return Export(table, seconds=seconds, ids_restart=not texts_are_ids, turned_from=origin)


def _item_columns(survey: Survey, names: Sequence[str]) -> tuple[Table, list[str]]:
    """The columns of the grids with these names; or any columns, by name or glob."""
    table, columns = survey.table, list[str]()
    for name in names:
        plain = matching(name, table.columns)
        if name in survey.grids or not plain:
            grids = choose("question", "rating", survey.grids, [name], table.name)
            columns += [column for grid in grids for column in survey.grids[grid]]
            continue
        answers = [each for each in plain if each not in survey.bookkeeping and each != SECONDS]
        answers = [each for each in answers if each not in survey.typed] or answers or plain
        if others := [each for each in plain if each not in answers and each != SECONDS]:
            table = table.noting(f"{name!r} also matches {listed(others, 5)}, which hold no ratings.")
        columns += answers
    return table, list(dict.fromkeys(columns))


def _side_by_side(
    survey: Survey, texts: Mapping[str, Mapping[str, str]], kept: Sequence[str], texts_are_ids: bool
) -> Table:
    """A column for each question. A text is one item in all of them, with the id that it has in the first."""
    ids: dict[tuple[str, int], str] = {}
    parts = []
    for question, own in texts.items():
        seen, own_ids = Counter[str](), []
        for column, text in own.items():
            seen[text] += 1
            own_ids.append(ids.setdefault((text, seen[text]), text if texts_are_ids else column))
        turned = turn_respondents(survey.table, own, survey.raters, kept, own_ids)
        parts.append(
            turned.frame.rename({"rating": f"{ANSWER}{question}"}).with_columns(**{"\0": turned.numbers})
        )
    rows = pl.concat(parts, how="diagonal").group_by("item", "\0", maintain_order=True)
    frame = rows.agg(pl.all().drop_nulls().first())
    return replace(
        survey.table, frame=frame.drop("\0"), numbers=frame["\0"].to_numpy(), twins=frozenset(), vectors={}
    )
