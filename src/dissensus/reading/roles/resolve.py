"""Which columns hold what: the flags decide, then a model's memory, the format and the standard names."""

from collections.abc import Container, Iterable, Sequence
from dataclasses import dataclass, field, replace

from dissensus.core.errors import DissensusError, listed
from dissensus.core.schema import Columns
from dissensus.reading.containers.table import Table, filled, matching
from dissensus.reading.formats.export import Export, Question, choose
from dissensus.reading.request import Request
from dissensus.reading.roles import hints


@dataclass(frozen=True)
class Answers:
    """The columns of ratings, and the `names` (questions or globs) to remember them by."""

    columns: Sequence[str] = ()
    names: tuple[str, ...] = ()
    layout: str | None = None
    question: Question = field(default_factory=lambda: Question(""))


def text_columns(export: Export, request: Request, table: Table) -> tuple[str, ...]:
    """The judged text, then any context, in `table`: the export's own or a file of texts."""
    remembered = _remembered(export, request).text
    fields = export.fields if table is export.table else ()
    if request.flags.text:
        chosen = [_field(table, name, fields, "--text") for name in request.flags.text]
    elif remembered and table.has(remembered[0]):
        chosen = _present(table, remembered)
    elif export.columns.text and table.has(export.columns.text[0]):
        return tuple(_present(table, export.columns.text))
    elif fields:
        named = [name for name in fields if matching("text", [_bare(name)])]
        chosen = named or choose("field that may be the text", "--text", fields, (), table.name)
    else:
        chosen = _present(table, ["text"])
    if len(chosen) == 1:
        chosen += [name for name in fields if _bare(name) == "context"] or _present(table, ["context"])
    return tuple(dict.fromkeys(chosen))


def item_columns(export: Export, request: Request) -> tuple[str, ...]:
    table = export.table
    if request.flags.item:
        return tuple(_field(table, name, export.fields, "--item") for name in request.flags.item)
    for names in (export.columns.item, _remembered(export, request).item, ("item",)):
        if names and table.has(*names):
            return tuple(_present(table, names))
    return ()


def rater_columns(export: Export, request: Request) -> list[str]:
    """One column or, beside several columns of ratings, one for each."""
    table = export.table
    if request.flags.rater:
        return _matches(table, [request.flags.rater], (), "--rater")
    for name in (_remembered(export, request).rater, export.columns.rater, "rater", "raters"):
        if name and (found := _present(table, [name]) or matching(name, table.columns)):
            return found
    return []


def rating_columns(export: Export, request: Request, taken: Container[str]) -> Answers:
    table, flags, remembered = export.table, request.flags, request.remembered
    free = [name for name in table.columns if name not in taken]
    if export.questions:
        return _question(export, request, free)
    if flags.rating:
        found = _matches(table, flags.rating, taken, "--rating")
        return Answers(found, flags.rating, flags.layout)
    standard = _present(table, ["rating", "ratings"])
    recalled = list(dict.fromkeys(name for each in remembered.rating for name in matching(each, free)))
    # A glob such as `r*` must not swallow the standard columns of a plain file.
    was_plain = not remembered.format and remembered.layout != "respondents"
    if recalled and was_plain and (not standard or table.has(*remembered.rating)):
        layout = remembered.layout if remembered.layout not in ("long", "list") else None
        return Answers(recalled, remembered.rating, flags.layout or layout)
    if len(standard) > 1:
        standard = choose("column of ratings", "--rating", standard, (), table.name)
    if not standard and recalled and len(remembered.rating) == 1 and table.has(*remembered.rating):
        standard = recalled
    found, layout = (standard, flags.layout) if standard else _unnamed(table, request, free)
    return Answers(found, tuple(found), layout)


def no_ratings(table: Table, taken: Container[str]) -> DissensusError:
    if table.is_lines:
        return DissensusError(f"{table.name} is plain text, with no ratings. Give a table with a header row.")
    free = [name for name in table.columns if name not in taken][:200]
    likely = hints.ratings(table, free)
    advice = [f"Name it with {hints.either('--rating', likely) or '--rating COLUMN'}."]
    if len(likely) > 1:
        advice.append(
            "If each of several columns is a rater, repeat --rating or give a glob; if each counts a "
            "level's votes, add --layout counts; if each is an item, add --layout respondents."
        )
    others = [
        hints.flags("--text", [] if table.has("text") else hints.texts(table, free)[:1]),
        hints.flags("--rater", hints.raters(free)[:1]),
    ]
    if any(others):
        advice.append(f"You may also need {' '.join(filter(None, others))}.")
    return DissensusError(
        f"{table.name} has no column named 'rating' or 'ratings'. Its columns are "
        f"{listed(table.columns, 40)}. {' '.join(advice)}"
    )


def _question(export: Export, request: Request, free: list[str]) -> Answers:
    table, asked = export.table, request.flags.rating
    layout = request.flags.layout or export.columns.layout
    questions = {name: each for name, each in export.questions.items() if matching(each.column, free)}
    by_column = {each.column: name for name, each in questions.items()}
    asked = tuple(name if matching(name, questions) else by_column.get(name, name) for name in asked)
    is_column = all(table.has(name) and not matching(name, questions) for name in asked)
    if asked and is_column:
        return Answers(_present(table, asked), asked, layout)
    if not asked and any(matching(name, questions) for name in request.remembered.rating[:1]):
        asked = request.remembered.rating[:1]
    answered = [
        name
        for name, each in questions.items()
        if any(filled(table[column]).any() for column in matching(each.column, free))
    ]
    answered = answered or list(questions)[: len(questions) == 1]
    if not asked and not answered:
        return Answers()
    names = choose("question", "--rating", questions if asked else answered, asked, table.name)
    if len(names) > 1:
        raise DissensusError(f"--rating matches the questions {listed(names)}. Read one at a time.")
    question = questions[names[0]]
    return Answers(matching(question.column, free), (names[0],), layout, question)


def _unnamed(table: Table, request: Request, free: list[str]) -> tuple[list[str], str | None]:
    """Columns that are named after the levels, or all that are left when --layout says what they are."""
    layout, scale = request.flags.layout, request.known_scale
    if scale and layout in (None, "counts", "one-hot"):
        levels = [name for name in free if scale.find(name) is not None]
        if len(levels) > 1 and (layout or len(levels) == len(scale)):
            return levels, layout
    if layout in (None, "long", "list") or not free:
        return [], layout
    likely = hints.ratings(table, free)
    if doubtful := [name for name in free if name not in likely]:
        raise DissensusError(
            f"In {table.name}, {listed(doubtful)} may not hold ratings. Name the columns that do, as in "
            f"{hints.flags('--rating', likely[:3]) or '--rating COLUMN'}, or give the others a role with "
            "--text or --item."
        )
    return free, layout


def _remembered(export: Export, request: Request) -> Columns:
    """A model's columns say nothing about another format's."""
    remembered = request.remembered
    if export.columns.format in (None, remembered.format):
        return remembered
    return replace(Columns(), text=tuple(name for name in remembered.text if name in export.fields))


def _present(table: Table, names: Iterable[str]) -> list[str]:
    return [found for name in names if (found := table.find(name))]


def _bare(name: str) -> str:
    """`Input.text` and `INPUT:text` are also just `text`."""
    return name.replace(":", ".").rpartition(".")[2]


def _field(table: Table, name: str, fields: Sequence[str], flag: str) -> str:
    prefixed = [each for each in fields if matching(name, [_bare(each)])]
    return prefixed[0] if prefixed and not table.has(name) else table.require(name, flag)


def _matches(table: Table, patterns: Sequence[str], taken: Container[str], flag: str) -> list[str]:
    free = [name for name in table.columns if name not in taken]
    found = []
    for pattern in patterns:
        matched = _present(table, [pattern]) or matching(pattern, free)
        if not matched:
            raise table.lacks(pattern, flag)
        found += matched
    return list(dict.fromkeys(found))
