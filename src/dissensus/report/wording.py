"""Figures and users' words, as every page writes them."""

import math
import re
from pathlib import Path

from markupsafe import Markup, escape

from dissensus.core.ratings import Ratings
from dissensus.core.scale import Scale, as_number

NOTHING = "–"  # noqa: RUF001
_MINUS = "−"  # noqa: RUF001
_RIGHT_TO_LEFT = "\u0590-\u08ff\ufb1d-\ufdff\ufe70-\ufefc\U00010800-\U00010fff\U0001e800-\U0001efff"
_RIGHT_TO_LEFT_RUN = re.compile(f"[{_RIGHT_TO_LEFT}]+(?:[ \u200c\u200d]+[{_RIGHT_TO_LEFT}]+)*")
_DIRECTION_CONTROLS = re.compile("[\u200f\u202a-\u202e\u2066-\u2069]")
_COMMAND = re.compile(r"`((?:dissensus |--)[\w .-]+)`", re.ASCII)
_MOST_LEVELS_LISTED = 14


def fixed(value: float | None, digits: int = 2) -> str:
    return _number(value, f"z,.{digits}f")


def signed(value: float | None, digits: int = 2) -> str:
    return _number(value, f"+z,.{digits}f" if value and round(value, digits) else f"z.{digits}f")


def percent(value: float | None, digits: int = 0) -> str:
    return _number(value, f"z,.{digits}%")


def whole(value: float | None) -> str:
    return fixed(value, 0)


def clip(text: str, most: int) -> str:
    return text if len(text) <= most else text[: most - 1] + "…"


def isolated(sentence: object) -> Markup:
    """A sentence in which no right-to-left name can reorder the words and figures around it.

    A command in backticks becomes code.
    """
    if isinstance(sentence, Markup):
        return sentence
    safe = str(escape(_DIRECTION_CONTROLS.sub("", str(sentence))))
    return Markup(_RIGHT_TO_LEFT_RUN.sub(r"<bdi>\g<0></bdi>", _COMMAND.sub(r"<code>\1</code>", safe)))


def data_facts(ratings: Ratings, *, redact: bool = False) -> dict[str, str]:
    """What a page says of its data. The sender's folders are no business of its readers."""
    items, count = len(ratings), ratings.table.height
    size = f"{items:,} item{'s' * (items != 1)}, {count:,} rating{'s' * (count != 1)}"
    files = "" if redact else clip(", ".join(Path(name).name for name in ratings.receipt.files), 120)
    facts = {
        "Data": f"{files}: {size}" if files else size,
        "Criterion": clip(ratings.criterion, 120),
        "Scale": scale_in_words(ratings.scale),
    }
    return {name: fact for name, fact in facts.items() if fact}


def scale_in_words(scale: Scale) -> str:
    """Worded levels come with the numbers that their means are counted in."""
    names = [clip(level, 40) for level in scale.levels]
    many = len(names) > _MOST_LEVELS_LISTED
    if not scale.ordered:
        return f"{len(names)} categories: " + ", ".join(names[:_MOST_LEVELS_LISTED] + ["…"] * many)
    if any(as_number(level) is None for level in scale.levels):
        names = [f"{name} ({step})" for step, name in enumerate(names)]
    return f"{names[0]} to {names[-1]}, in {len(names)} levels" if many else " < ".join(names)


def _number(value: float | None, form: str) -> str:
    return NOTHING if value is None or not math.isfinite(value) else format(value, form).replace("-", _MINUS)
