"""The template engine of every page. Users' words stay text."""

import re
from collections.abc import Callable
from functools import cache

from jinja2 import ChoiceLoader, Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape

from dissensus.render import numbers

_RIGHT_TO_LEFT = "\u0590-\u08ff\ufb1d-\ufdff\ufe70-\ufefc\U00010800-\U00010fff\U0001e800-\U0001efff"
_RIGHT_TO_LEFT_RUN = re.compile(f"[{_RIGHT_TO_LEFT}]+(?:[ \u200c\u200d]+[{_RIGHT_TO_LEFT}]+)*")
_DIRECTION_CONTROLS = re.compile("[\u200f\u202a-\u202e\u2066-\u2069]")
_COMMAND = re.compile(r"`((?:dissensus |--)[\w .-]+)`", re.ASCII)
_SIGN = re.compile(r"(?<![^\s(])-(?=\d[\d.,]*%?(?:$|[\s).,;:]))")
_MINUS = "−"  # noqa: RUF001


@cache
def environment(*packages: str) -> Environment:
    """An escaping engine for these packages' templates and the shared ones."""
    engine = Environment(
        loader=ChoiceLoader([PackageLoader(name) for name in (*packages, "dissensus.render")]),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    forms: list[Callable[..., str]] = [
        numbers.fixed,
        numbers.signed,
        numbers.percent,
        numbers.share,
        numbers.whole,
    ]
    engine.filters |= {form.__name__: _with_minus(form) for form in forms}
    engine.filters |= {"clip": numbers.clip, "isolated": isolated}
    return engine


def _with_minus(form: Callable[..., str]) -> Callable[..., str]:
    return lambda *given: form(*given).replace("-", _MINUS)


def isolated(sentence: object) -> Markup:
    """A sentence in which no right-to-left name can reorder the words and figures around it.

    A command in backticks becomes code, and a negative figure's hyphen a minus sign.
    """
    if isinstance(sentence, Markup):
        return sentence
    safe = str(escape(_SIGN.sub(_MINUS, _DIRECTION_CONTROLS.sub("", str(sentence)))))
    return Markup(_RIGHT_TO_LEFT_RUN.sub(r"<bdi>\g<0></bdi>", _COMMAND.sub(r"<code>\1</code>", safe)))
