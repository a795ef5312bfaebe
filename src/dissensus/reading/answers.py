"""Which columns hold the ratings, and of which criterion."""

from collections.abc import Container, Sequence
from dataclasses import dataclass, field, replace

from dissensus.core.errors import DissensusError
from dissensus.core.messages import COLUMN, listed, option
from dissensus.core.scale import level_key
from dissensus.core.schema import Columns, Origin
from dissensus.reading import hints
from dissensus.reading.containers.table import Table, filled, matching
from dissensus.reading.formats.export import Export, Question, choose
from dissensus.reading.request import Request


@dataclass(frozen=True)
class RatingColumns:
    """The columns of ratings, and the `names` (questions or globs) to remember them by."""

    columns: Sequence[str] = ()
    names: tuple[str, ...] = ()
    layout: str | None = None
    origin: Origin = "name"
    question: Question = field(default_factory=lambda: Question(""))


def criteria_columns(
    export: Export, request: Request, flags: Columns, free: list[str]
) -> dict[str, RatingColumns]:
    """The questions or columns that `--criteria` or a model names, each as its own criterion."""
    layout = flags.layout or export.columns.layout
    origin: Origin = "flag" if request.criteria else "model"
    questions = _questions(export, free)
    found = {}
    for pattern in request.wanted_criteria:
        for name in matching(pattern, questions):
            question = questions[name]
            found[name] = RatingColumns(matching(question.column, free), (name,), layout, origin, question)
        for name in () if matching(pattern, questions) else matching(pattern, free):
            found[name] = RatingColumns([export.table.require(name)], (name,), layout, origin)
    return {name: _with_order(answers, export.table, request) for name, answers in found.items()}


def rating_columns(export: Export, request: Request, flags: Columns, free: list[str]) -> RatingColumns:
    """The ratings of a table that has one question, or a column that says which."""
    if export.questions:
        return _question(export, request, flags, free)
    return _with_order(_plain_columns(export.table, request, flags, free), export.table, request)


def matches(table: Table, patterns: Sequence[str], free: Sequence[str], flag: str) -> list[str]:
    """A name may be any column's, and a glob only means those that are `free`."""
    found = []
    for pattern in patterns:
        matched = present(table, [pattern]) or matching(pattern, free)
        if not matched:
            raise table.lacks(pattern, flag)
        found += matched
    return list(dict.fromkeys(found))


def present(table: Table, names: Sequence[str]) -> list[str]:
    return [found for name in names if (found := table.find(name))]


def no_ratings(table: Table, taken: Container[str]) -> DissensusError:
    if table.is_lines:
        return DissensusError(f"{table.name} is plain text, with no ratings. Give a table with a header row.")
    free = [name for name in table.columns if name not in taken][:200]
    likely = hints.ratings(table, free)
    advice = [f"Name it with {hints.either('rating', likely) or option(rating=COLUMN)}."]
    if len(likely) > 1:
        advice.append(
            f"If each of several columns is a rater, repeat {option('rating')} or give a glob; if each is a "
            f"question, list them with {option(criteria='A,B')}; if each counts a level's votes, add "
            f"{option(layout='counts')}; if each is an item, add {option(layout='respondents')}."
        )
    others = {"text": [] if table.has("text") else hints.texts(table, free), "rater": hints.raters(free)}
    if needed := {keyword: names[0] for keyword, names in others.items() if names}:
        advice.append(f"You may also need {option(**needed)}.")
    return DissensusError(
        f"{table.name} has no column named 'rating' or 'ratings'. Its columns are "
        f"{listed(table.columns, 40)}. {' '.join(advice)}"
    )


def _plain_columns(table: Table, request: Request, flags: Columns, free: list[str]) -> RatingColumns:
    remembered = request.remembered
    if flags.rating:
        return RatingColumns(
            matches(table, flags.rating, free, option("rating")), flags.rating, flags.layout, "flag"
        )
    if table.is_matrix:
        return RatingColumns(free, ("*",), flags.layout or "wide", "format")
    standard = present(table, ["rating", "ratings"])
    recalled = list(dict.fromkeys(name for each in remembered.rating for name in matching(each, free)))
    # A glob such as `r*` must not swallow the standard columns of a plain file.
    was_plain = not remembered.format and remembered.layout != "respondents"
    if recalled and was_plain and (not standard or table.has(*remembered.rating)):
        layout = remembered.layout if remembered.layout not in ("long", "list") else None
        return RatingColumns(recalled, remembered.rating, flags.layout or layout, "model")
    if len(standard) > 1:
        standard = choose("column of ratings", "rating", standard, (), table.name)
    if not standard and recalled and len(remembered.rating) == 1 and table.has(*remembered.rating):
        return RatingColumns(recalled, tuple(recalled), flags.layout, "model")
    found = standard or _unnamed(table, request, flags.layout, free)
    return RatingColumns(found, tuple(found), flags.layout)


def _with_order(answers: RatingColumns, table: Table, request: Request) -> RatingColumns:
    """An ordered Categorical says what the scale is."""
    orders = {table.orders.get(name, ()) for name in answers.columns}
    if len(orders) != 1 or answers.question.scale:
        return answers
    levels = tuple(level for level in orders.pop() if level_key(level) not in map(level_key, request.missing))
    return replace(answers, question=replace(answers.question, scale=levels))


def _questions(export: Export, free: list[str]) -> dict[str, Question]:
    return {name: each for name, each in export.questions.items() if matching(each.column, free)}


def _question(export: Export, request: Request, flags: Columns, free: list[str]) -> RatingColumns:
    table, layout = export.table, flags.layout or export.columns.layout
    questions = _questions(export, free)
    by_column = {each.column: name for name, each in questions.items()}
    asked = tuple(name if matching(name, questions) else by_column.get(name, name) for name in flags.rating)
    origin: Origin = "flag" if asked else "format"
    if asked and all(table.has(name) and not matching(name, questions) for name in asked):
        return RatingColumns(present(table, asked), asked, layout, origin)
    if not asked and any(matching(name, questions) for name in request.remembered.rating[:1]):
        asked, origin = request.remembered.rating[:1], "model"
    names = choose("question", "rating", questions, asked, table.name) if asked else _answered(export, free)
    if not names:
        return RatingColumns()
    if len(names) > 1:
        problem = (
            f"{option('rating')} matches the questions"
            if asked
            else f"{table.name} has more than one question:"
        )
        raise DissensusError(
            f"{problem} {listed(names, 40)}. Choose with {hints.either('rating', names)}, or read several "
            f"with {option(criteria=','.join(names[:4]))}."
        )
    question = questions[names[0]]
    return RatingColumns(matching(question.column, free), (names[0],), layout, origin, question)


def _answered(export: Export, free: list[str]) -> list[str]:
    main = {name: each for name, each in _questions(export, free).items() if each.is_main}
    answered = [
        name
        for name, each in main.items()
        if any(filled(export.table[column]).any() for column in matching(each.column, free))
    ]
    return answered or list(main)[: len(main) == 1]


def _unnamed(table: Table, request: Request, layout: str | None, free: list[str]) -> list[str]:
    """Columns that are named after the levels, or all that are left when `--layout` says what they are."""
    scale = request.known_scale
    if scale and layout in (None, "counts", "one-hot"):
        levels = [name for name in free if scale.find(name) is not None]
        if len(levels) > 1 and (layout or len(levels) == len(scale)):
            return levels
    if layout in (None, "long", "list") or not free:
        return []
    likely = hints.ratings(table, free)
    if doubtful := [name for name in free if name not in likely]:
        raise DissensusError(
            f"In {table.name}, {listed(doubtful)} may not hold ratings. Name the columns that do, as in "
            f"{option(rating=likely[:3] or COLUMN)}, or give the others a role with {option('text')} or "
            f"{option('item')}."
        )
    return free
