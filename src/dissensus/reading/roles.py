"""The one step that settles which column holds what.

For each role the flags decide, then a model's memory, then the format, and last the standard names.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

from dissensus.core.errors import DissensusError
from dissensus.core.messages import listed, option
from dissensus.core.schema import Columns, Origin
from dissensus.reading.answers import (
    RatingColumns,
    criteria_columns,
    matches,
    no_ratings,
    present,
    rating_columns,
)
from dissensus.reading.containers.table import Table, matching, name_key
from dissensus.reading.formats.export import Export, choose
from dissensus.reading.layouts.lists import holds_several
from dissensus.reading.pairs import WINNER, pair_columns
from dissensus.reading.request import Request

# What the caller is after: ratings; the items, with any ratings that they have; a list of items beside files
# of ratings; who goes with which item; or only what a model reads.
Purpose = Literal["ratings", "items", "list", "raters", "inputs"]

_OF_ITEMS = ("item", "text", "context", "cluster")
_OF_RATINGS = ("rater", "raters", "rating", "ratings")
# What `sample` writes beside the items.
_DRAWN = ("chance", "round", "listed")


@dataclass(frozen=True, eq=False)
class Roles:
    """A table's columns by what they hold, as the table spells them.

    Attributes:
        texts: A second table, joined by id. It has the `text`, and may have the `design` and `features`.
        group: The column of `--by`.
        pair: The two columns that name what a vote compares.
        cluster: That of `--cluster`, or one named `cluster` that has no other role.
        features: Each feature's column, by the feature's name.
        judges: Columns of machines' answers.
        raters: One column or, beside several columns of ratings, one for each.
        criterion: The column that says which question a row answers.
        attributes: Each column of `--group`, by the name that it was asked for.
        answers: By criterion. There is just one, with no name, unless each criterion has its own columns.
        origins: Where the choice for each role came from.
    """

    item: tuple[str, ...]
    text: tuple[str, ...]
    texts: Table | None
    origins: Mapping[str, Origin]
    group: str | None = None
    pair: tuple[str, ...] = ()
    cluster: str | None = None
    features: Mapping[str, str] = field(default_factory=dict)
    judges: tuple[str, ...] = ()
    raters: tuple[str, ...] = ()
    criterion: str | None = None
    attributes: Mapping[str, str] = field(default_factory=dict)
    answers: Mapping[str, RatingColumns] = field(default_factory=lambda: {"": RatingColumns()})

    @property
    def naming(self) -> tuple[str, ...]:
        """The table's own columns that say what a row is about."""
        return self.item if self.texts is not None else tuple(dict.fromkeys(self.item + self.text))

    @property
    def identity(self) -> Literal["id", "text", "row"]:
        """What tells items apart: an id, the text with whatever else `--item` names, or nothing."""
        if self.texts is not None or (self.item and not set(self.item) & set(self.text)):
            return "id"
        return "text" if self.naming else "row"

    @property
    def taken(self) -> set[str]:
        """The columns with a role other than the ratings."""
        others = (*self.features.values(), *self.judges, *self.raters, *self.attributes.values())
        return {*self.naming, *others, *self.design.values(), *filter(None, [self.criterion, self.cluster])}

    @property
    def design(self) -> dict[str, str]:
        """The columns that tell items with one id apart, by their names in `Design`."""
        sides = dict(zip(("first", "second"), self.pair, strict=False))
        return sides | ({"group": self.group} if self.group else {})


def resolve(
    export: Export, request: Request, texts: Table | None, purpose: Purpose, planned_from: Roles | None = None
) -> Roles:
    """`planned_from` is for an export of `plan`'s tasks: the roles in the file that it planned from."""
    table = export.table
    flags = request.flags
    if planned_from:
        flags, texts = _flags_of_tasks(export, flags, planned_from), None
    elif export.turned_from:
        # The flags for the raters and the ratings were spent on turning the table.
        text = () if texts is None else flags.text
        flags = Columns(text, rating=("rating",), rater="rater", layout="long", criterion=flags.criterion)
    elif export.machines is not None:
        # The flags may name the columns of people's ratings in another file.
        item, text = (names if table.has(*names) else () for names in (flags.item, flags.text))
        flags = Columns(text, item)
    elif purpose in ("items", "list") and table.columns == ["text"]:
        # A plain list of new texts: the flags name the other files' columns.
        flags, texts = Columns(), None
    elif purpose == "list":
        item = flags.item if table.has(*flags.item) or not table.has("item") else ()
        has_text = texts is not None or table.has(*flags.text[:1])
        flags = replace(flags, item=item, text=flags.text if has_text else ())

    roles = _what_is_rated(export, request, flags, texts if export.texts is None else export.texts)
    roles = _with_inputs(_with_design(roles, export, request), table, request)
    if purpose == "inputs":
        return _with_criterion(roles, export, request, replace(flags, criterion=None))
    if purpose == "list" or (purpose == "items" and set(table.columns) <= {*roles.taken, *roles.text}):
        return roles
    roles = _with_criterion(_with_raters(roles, export, request, flags), export, request, flags)
    if purpose == "raters" and not request.judges and _has_a_rater_a_row(export, roles):
        return roles
    if (roles.pair or request.pair) and not flags.rating and table.has(WINNER) and not table.has("rating"):
        flags = flags if request.criteria and not roles.criterion else replace(flags, rating=(WINNER,))
    return _with_answers(roles, export, request, flags, is_needed=purpose == "ratings")


def lists_items(export: Export, request: Request) -> bool:
    """Whether a table has no column that could hold ratings or name a rater. Any others may be there."""
    table, flags, remembered = export.table, request.flags, request.remembered
    if export.columns.format or export.turned_from or table.is_matrix:
        return False
    signs = [*request.questions, *remembered.rating, flags.rater, remembered.rater, *_OF_RATINGS]
    signs += [WINNER] * bool(request.pair or pair_columns(table, request))
    others = [*flags.item, *flags.text, *request.carried, *request.feature_names, *_OF_ITEMS]
    taken = {name for pattern in others for name in matching(pattern, table.columns)}
    free = [name for name in table.columns if name not in taken]
    if any(matching(name, free) for name in filter(None, signs)):
        return False
    scale = request.known_scale
    if scale and sum(scale.find(name) is not None for name in free) > 1:
        return False
    return not free or bool(request.questions) or flags.layout in (None, "long", "list")


def _flags_of_tasks(export: Export, flags: Columns, earlier: Roles) -> Columns:
    """The flags name the other files' columns: here, `--item id` would be Label Studio's own numbering."""
    # Where the other files have no ids, the plan's are only row numbers, and the texts must match instead.
    width = 1 + export.table.has("context")
    by_text = earlier.identity == "text" and len(earlier.naming) == len(earlier.text) == width
    asked = tuple(name for name in flags.rating if matching(name, export.questions))
    return Columns(rating=asked, item=("text",) if by_text else ())


def _what_is_rated(export: Export, request: Request, flags: Columns, texts: Table | None) -> Roles:
    remembered = _remembered(export, request)
    item, item_origin = _item_columns(export, flags, remembered)
    text, text_origin = _text_columns(export, flags, remembered, texts)
    origins: dict[str, Origin] = {"item": item_origin, "text": text_origin}
    return Roles(item, text, texts, origins)


def _item_columns(export: Export, flags: Columns, remembered: Columns) -> tuple[tuple[str, ...], Origin]:
    table = export.table
    if flags.item:
        return tuple(_field(table, name, export.fields, option("item")) for name in flags.item), "flag"
    # A tool's own id comes before a model's memory, since `plan`'s tasks carry theirs in another column.
    choices: dict[Origin, tuple[str, ...]] = {"format": export.columns.item, "model": remembered.item}
    for origin, names in choices.items():
        if names and table.has(*names):
            return tuple(present(table, names)), origin
    return tuple(present(table, ["item"])), "name"


def _text_columns(
    export: Export, flags: Columns, remembered: Columns, texts: Table | None
) -> tuple[tuple[str, ...], Origin]:
    """The judged text, then any context."""
    table, fields = (export.table, export.fields) if texts is None else (texts, ())
    origin: Origin
    if flags.text:
        chosen, origin = [_field(table, name, fields, option("text")) for name in flags.text], "flag"
    elif remembered.text and table.has(remembered.text[0]):
        chosen, origin = present(table, remembered.text), "model"
    elif export.columns.text and table.has(export.columns.text[0]):
        return tuple(present(table, export.columns.text)), "format"
    elif fields:
        named = [name for name in fields if matching("text", [_bare(name)])]
        chosen = named or choose("field that may be the text", "text", fields, (), table.name)
        origin = "format"
    else:
        chosen, origin = present(table, ["text"]), "name"
    if len(chosen) == 1:
        chosen += [name for name in fields if _bare(name) == "context"] or present(table, ["context"])
    return tuple(dict.fromkeys(chosen)), origin


def _with_inputs(roles: Roles, table: Table, request: Request) -> Roles:
    """One file may lack what another has, so whether each was found is asked once all are read."""
    tables = [table] if roles.texts is None else [table, roles.texts]
    judges = [name for pattern in request.judges for name in _named(table, pattern, roles.naming)]
    trained = {name_key(each.name): each.name for each in request.inputs if not each.is_judge}
    features = {
        name if name in trained.values() else trained.get(name_key(name), name.strip()): each.require(name)
        for each in tables
        for pattern, names in request.feature_columns(each.columns).items()
        for name in names
        if each.has(pattern) or name not in (*roles.item, *roles.text)
    }
    return replace(roles, features=features, judges=tuple(dict.fromkeys(judges)))


def _with_design(roles: Roles, export: Export, request: Request) -> Roles:
    """The columns of the group, the cluster and the pair, which may all be in the file of texts."""
    table = export.table
    tables = [table] if roles.texts is None else [table, roles.texts]

    def find(name: str | None) -> str | None:
        prefixed = [each for each in export.fields if name and matching(name, [_bare(each)])]
        return next(filter(None, (each.find(name, *prefixed) for each in tables)), None) if name else None

    group, cluster = find(request.by), find(request.cluster or request.remembered.cluster)
    if not cluster and not request.cluster and not matching("cluster", request.names):
        cluster = find("cluster")
    named = tuple(filter(None, map(find, request.pair)))
    pair = named if len(named) == 2 else export.pair or pair_columns(table, request)
    item = roles.item
    if pair and not item and table.has("question_id"):
        # As Chatbot Arena and MT-Bench name their battles.
        item = tuple(present(table, ["question_id", "turn"]))
    item = tuple(name for name in item if name not in pair) or item
    if (parts := [name for name in export.item_parts if name != group]) and (item or roles.text):
        item = tuple(dict.fromkeys([*(item or roles.text), *parts]))
    return replace(roles, item=item, group=group, cluster=cluster, pair=pair)


def _with_raters(roles: Roles, export: Export, request: Request, flags: Columns) -> Roles:
    table = export.table
    attributes = {name: table.require(name, option("group")) for name in request.groups}
    choices: dict[Origin, Sequence[str | None]] = {
        "flag": [flags.rater],
        "model": [_remembered(export, request).rater],
        "format": [export.columns.rater],
        "name": ["rater", "raters", *(["judge"] if roles.pair and "judge" not in roles.taken else [])],
    }
    for origin, names in choices.items():
        for name in filter(None, names):
            if origin == "flag" or matching(name, table.columns):
                raters = tuple(matches(table, [name], table.columns, option("rater")))
                return replace(
                    roles, raters=raters, attributes=attributes, origins={**roles.origins, "rater": origin}
                )
    return replace(roles, attributes=attributes)


def _with_criterion(roles: Roles, export: Export, request: Request, flags: Columns) -> Roles:
    table = export.table
    remembered = _remembered(export, request).criterion
    origin: Origin
    if flags.criterion:
        column, origin = _field(table, flags.criterion, export.fields, option("criterion")), "flag"
    elif remembered and table.has(remembered):
        column, origin = table.require(remembered), "model"
    elif export.columns.criterion:
        column, origin = export.columns.criterion, "format"
    else:
        column, origin = table.find("criterion") or "", "name"
        if not column or column in roles.taken or column in present(table, flags.rating):
            return roles
    return replace(roles, criterion=column, origins={**roles.origins, "criterion": origin})


def _with_answers(
    roles: Roles, export: Export, request: Request, flags: Columns, *, is_needed: bool
) -> Roles:
    table, taken, wanted = export.table, roles.taken, request.wanted_criteria
    drawn = present(table, _DRAWN) if table.has(*_DRAWN[:2]) else []
    free = [name for name in table.columns if name not in taken and name not in drawn]
    answers = criteria_columns(export, request, flags, free)
    if roles.criterion and answers:
        values = table[roles.criterion].drop_nulls().unique().str.strip_chars()
        if roles.origins["criterion"] != "name" or any(matching(name, values) for name in wanted):
            answers = {}
        else:
            roles = replace(roles, criterion=None)
    if answers and flags.rating:
        if len(request.likes) != 1 and not request.multiple:
            raise DissensusError(
                f"In {table.name}, the criteria {listed(answers)} have columns of their own, so "
                f"{option('rating')} has nothing to name. Leave it out, or choose one criterion."
            )
        answers = {}
    if not answers:
        if request.criteria and not request.likes and not roles.criterion and not request.multiple:
            if len(export.questions) > 1:
                return roles
            if is_needed and not export.questions:
                matches(table, request.criteria, free, option("criteria"))
        answers = {"": _without_judges(rating_columns(export, request, flags, free), roles)}
    if is_needed and not export.questions and not any(each.columns for each in answers.values()):
        if export.columns.format:
            raise DissensusError(
                f"{table.name} is an export of {export.columns.format} that holds no answers that can be "
                "ratings. Export it again with its annotations."
            )
        raise no_ratings(table, taken)
    if both := taken.intersection(name for each in answers.values() for name in each.columns):
        raise DissensusError(f"{listed(both)} cannot be the ratings and have another role too.")
    return replace(roles, answers=answers)


def _without_judges(answers: RatingColumns, roles: Roles) -> RatingColumns:
    """Where a column is a rater, `--rating` may name the machines among them."""
    people = [name for name in answers.columns if name not in roles.judges]
    if len(people) in (0, len(answers.columns)):
        return answers
    names = tuple(
        name for name in answers.names if not matching(name, roles.judges) or matching(name, people)
    )
    is_one_person = len(people) == 1 and not roles.raters
    return replace(
        answers, columns=people, names=names, layout=answers.layout or ("wide" if is_one_person else None)
    )


def _has_a_rater_a_row(export: Export, roles: Roles) -> bool:
    is_one = len(roles.raters) == 1 and export.columns.layout != "list"
    return is_one and not holds_several(export.table[roles.raters[0]])


def _remembered(export: Export, request: Request) -> Columns:
    """A model's columns say nothing about another format's."""
    remembered = request.remembered
    if export.columns.format in (None, remembered.format):
        return remembered
    return Columns(text=tuple(name for name in remembered.text if name in export.fields))


def _named(table: Table, pattern: str, taken: Sequence[str]) -> list[str]:
    others = (*taken, *present(table, [*_OF_RATINGS, "criterion"]))
    return matching(pattern, [name for name in table.columns if name not in others])


def _bare(name: str) -> str:
    """`Input.text` and `INPUT:text` are also just `text`."""
    return name.replace(":", ".").rpartition(".")[2]


def _field(table: Table, name: str, fields: Sequence[str], flag: str) -> str:
    prefixed = [each for each in fields if matching(name, [_bare(each)])]
    return prefixed[0] if prefixed and not table.has(name) else table.require(name, flag)
