"""A language model's reply, and the level that it names, if it is a whole answer."""

import re
from dataclasses import dataclass
from functools import cache
from typing import Literal, NamedTuple

from dissensus.core.scale import Scale, as_number

_THOUGHTS_END = re.compile(r".*(?:</think(?:ing)?>|\[/THINK\]|<\|channel\|>final<\|message\|>)", re.DOTALL)
_THOUGHTS_START = re.compile(r"<think(?:ing)?>|\[THINK\]|<\|channel\|>analysis")
_WORDY_LINE = re.compile(r"^(?!```).*[^\W_].*$", re.MULTILINE)
_MARKS = r"""[\s*_`"'#(\[{]*"""
_LABEL = r"""(?:(?:the|my|final|overall| )*(?:answer|rating|score|label|verdict)(?: is)?[\s*_`"':=(\[]+)"""
# `3.5`, `3-4` and `3 or 4` are not 3, nor `yes, or no` a yes.
_HEDGE = r"[.,]\d|\s*[,(|\u2013-]?\s*(?:(?:or|to|maybe|perhaps)\s+|[,|\u2013-]\s*)\d|\W*\bor\b"
# A level must end its clause, or `No doubt` would be a no and `2 errors` a 2.
_CLAUSE_END = re.compile(r"""[*_`"']*\s*(?:$|[^\w\s'/|-]|- )|\s+(?:because|since)\b""", re.IGNORECASE)
_LIST_ITEM = re.compile(r"^\W*\d+[.)]\s+\S", re.MULTILINE)
_REFUSAL = re.compile(
    r"\bI(?:['\u2019]m| am)? ?(?:can ?not|can['\u2019]t|won['\u2019]t|will not|unable to|not able to)\b"
    r"\W+(?:\w+\W+){0,2}?(?:help|assist|comply|rate|answer|provide|evaluate|judge|engage|say|do that)",
    re.IGNORECASE,
)


class Token(NamedTuple):
    """One token of a reply, and the log-probabilities of the likeliest tokens in its place."""

    text: str
    alternatives: tuple[tuple[str, float], ...] = ()


@dataclass(frozen=True)
class Reply:
    """What the server sent. Nothing here depends on how we read it.

    Attributes:
        tokens: Those of the text after any thoughts. Empty where the server gives no log-probabilities.
        limit: The most tokens that it was allowed.
    """

    text: str
    ending: Literal["whole", "cut short", "refused", "filtered"] = "whole"
    tokens: tuple[Token, ...] = ()
    limit: int = 0

    @property
    def is_refusal(self) -> bool:
        return self.ending in ("refused", "filtered") or bool(_REFUSAL.search(after_thoughts(self.text)))


class Stated(NamedTuple):
    """A level, where it starts in the text after any thoughts, and how plainly it was given."""

    step: int
    start: int
    plainness: int


def after_thoughts(text: str) -> str:
    thoughts = _THOUGHTS_END.match(text)
    rest = text[thoughts.end() :] if thoughts else text
    return "" if _THOUGHTS_START.search(rest) else rest


def find_answer(reply: Reply, scale: Scale) -> Stated | None:
    """The level that opens the first or the last line. Where they differ, the plainer of the two counts."""
    if reply.ending != "whole":
        return None
    text = after_thoughts(reply.text)
    lines = list(_WORDY_LINE.finditer(text))
    found = [each for line in lines[:1] + lines[1:][-1:] if (each := _stated(text, line, scale))]
    plainest = [each for each in found if each.plainness == max(one.plainness for one in found)]
    if len({each.step for each in plainest}) != 1 or (not plainest[0].plainness and reply.is_refusal):
        return None
    # Probabilities mean most where the model first commits itself.
    return next(each for each in found if each.step == plainest[0].step)


def _stated(text: str, line: re.Match[str], scale: Scale) -> Stated | None:
    found = _opening(scale).match(text, line.start(), line.end())
    if not found:
        return None
    step = next(step for step in range(len(scale)) if found[f"step{step}"])
    rest = text[found.end() : line.end()]
    if re.match(_HEDGE, rest, re.IGNORECASE) or not _CLAUSE_END.match(rest):
        return None
    if not found["label"] and _LIST_ITEM.match(line[0]):
        is_first_of_many = len(_LIST_ITEM.findall(text)) > 1 or re.match(r"\W*first", rest, re.IGNORECASE)
        if is_first_of_many or rest.rstrip().endswith(":"):
            return None
    is_alone = not re.search(r"[^\W_]", rest)
    return Stated(step, found.start(f"step{step}"), 2 * bool(found["label"]) + is_alone)


@cache
def _opening(scale: Scale) -> re.Pattern[str]:
    longest_first = sorted(enumerate(scale.levels), key=lambda each: -len(each[1]))
    levels = "|".join(f"(?P<step{step}>{re.escape(level)})" for step, level in longest_first)
    unit = ""
    if all(as_number(level) is not None for level in scale.levels):
        top = re.escape(scale.levels[int(scale.values.argmax())])
        unit = rf"(?:\.0+(?!\d))?(?:\**\s*(?:/|out of)\s*{top}(?!\d))?(?: stars?| points?)?"
    return re.compile(rf"{_MARKS}(?P<label>{_LABEL})?\+?(?:{levels})(?![^\W_]){unit}", re.IGNORECASE)
