"""Votes between two things: which columns name them, and which side an answer favours."""

import re
from dataclasses import replace

import polars as pl

from dissensus.core.distinct import distinct
from dissensus.core.scale import Scale, level_key
from dissensus.reading.cells.strings import tidy
from dissensus.reading.containers.table import Table
from dissensus.reading.request import Request

VOTES = Scale(("first", "tie", "second"))
WINNER = "winner"

USUAL_COLUMNS = (("model_a", "model_b"), ("left", "right"))
_NOUN = "(?:model|response|system|option|output|answer|assistant|side|text)[ _-]?"
_BETTER = "(?:(?: is)? better| wins|vote)?"
_WORDS = {
    "first": re.compile(rf"(?:(?:{_NOUN})?a|{_NOUN}1|left|first){_BETTER}"),
    "second": re.compile(rf"(?:(?:{_NOUN})?b|{_NOUN}2|right|second){_BETTER}"),
    "tie": re.compile(
        r"tie.*|draw|equal|(?:about the )?same|no preference|both[ _-]?(?:are )?(?:bad|good)(?:_vote)?",
        re.DOTALL,
    ),
}


def pair_columns(table: Table, request: Request) -> tuple[str, ...]:
    """The table's two columns that name the sides, if it has them. The usual ones count beside votes."""
    for names in filter(None, (request.pair, request.remembered.pair)):
        if table.has(*names):
            return tuple(map(table.require, names))
    usual = next((names for names in USUAL_COLUMNS if table.has(*names)), ())
    if request.pair or not usual or (request.like and request.like.scale.levels != VOTES.levels):
        return ()
    column = table.find(*request.flags.rating[:1] or ("rating", WINNER))
    is_paired = column and (column == table.find(WINNER) or are_votes(table[column]))
    return tuple(map(table.require, usual)) if is_paired else ()


def are_votes(answers: pl.Series) -> bool:
    labels = answers.head(1_000).drop_nulls()
    return 2 * sum(_side(label) is not None for label in labels) > len(labels)


def side_key(names: pl.Series) -> pl.Series:
    """What two spellings of one side have in common. Unlike raters, `v2` and `v2.0` may be two."""
    codes, spellings = distinct(names)
    return tidy(spellings.str.normalize("NFKC")).str.to_lowercase().str.strip_suffix(".").gather(codes)


def pair_key(firsts: pl.Series, seconds: pl.Series) -> pl.Series:
    """Equal for the same two sides in either order. Null where one is blank."""
    first, second = side_key(firsts), side_key(seconds)
    is_sorted = (first <= second).fill_null(True)
    return first.zip_with(is_sorted, second) + "\0" + second.zip_with(is_sorted, first)


def is_graded(scale: Scale) -> bool:
    """Whether a stated scale is more than a list of the plain votes."""
    sides = list(map(_side, scale.levels))
    return None in sides or sides.count("first") != 1 or sides.count("second") != 1


def graded_levels(request: Request) -> list[str]:
    """The levels of every graded scale that the user or a model states, in lower case."""
    scales = [*request.scales.values(), *(schema.scale for schema in request.likes.values())]
    return [level.lower() for scale in scales if scale and is_graded(scale) for level in scale.levels]


def on_votes(request: Request) -> Request:
    """The request of a study of pairs, whose scale is `VOTES` wherever it is not graded."""

    def scale_for(stated: Scale | None, is_nominal: bool) -> Scale:
        if stated and is_graded(stated):
            return stated
        return replace(VOTES, ordered=not (is_nominal or request.all_nominal))

    default = {} if request.likes else {"*": scale_for(None, False)}
    return replace(
        request, scales=default | {name: scale_for(each, not each) for name, each in request.scales.items()}
    )


def as_shown(
    labels: pl.Series, firsts: pl.Series | None = None, seconds: pl.Series | None = None
) -> pl.Series:
    """Answers as levels of `VOTES`, given each one's sides as they were shown. Any other answer stays."""
    codes, names = distinct(labels)
    columns = {} if firsts is None or seconds is None else {firsts.name: "first", seconds.name: "second"}
    sides = pl.Series(
        [name and (_side(name) or columns.get(name.strip())) for name in names], dtype=pl.String
    )
    by_place = sides.gather(codes).replace("", None)
    if firsts is None or seconds is None:
        return by_place.zip_with(by_place.is_not_null(), labels)
    own = side_key(names).gather(codes)
    frame = pl.DataFrame({"label": labels, "place": by_place}).with_columns(
        name=pl.when(own == side_key(firsts))
        .then(pl.lit("first"))
        .when(own == side_key(seconds))
        .then(pl.lit("second"))
    )
    # Systems may be called A and B. An A is then a place only if some vote cannot be a name.
    are_places = (frame["place"].is_in(["first", "second"]) & frame["name"].is_null()).any()
    order = ("place", "name") if are_places else ("name", "place")
    return frame.select(pl.coalesce(*order, "label")).to_series().alias(labels.name)


def _side(label: str) -> str | None:
    key = level_key(label).strip("[]()")
    return next((side for side, words in _WORDS.items() if words.fullmatch(key)), None)
