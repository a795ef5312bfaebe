"""What to say to a language model, and how to read a level or the levels' probabilities from its reply."""

import math
import re
from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate

from dissensus.core.scale import Scale, as_number

_MARKUP = " \t\r\n*_`\"'#([{"
_LEAD = (
    r"""[\s*_`"'#(\[{]*(?:(?:the|my|final| )*(?:answer|rating|score|label|verdict)(?: is)?[\s*_`"':=(\[]+)?"""
)
# `3.5`, `3-4` and `3 or 4` are not 3. A word must end its clause, or `No doubt` would be a no.
_AFTER_NUMBER = r"(?!\w|[.,]\d|[ \t]*(?:[,|\u2013-]|or|to)[ \t]*\d)"
_AFTER_WORD = r"(?=[ \t]*(?:$|[^\w \t'/|-]| - ))"
# Tokens that could start several levels may hold this much of the probability before samples take over.
_MOST_AMBIGUOUS = 0.05


@dataclass(frozen=True)
class Token:
    """One token of a reply, and the log-probabilities of the likeliest tokens in its place."""

    text: str
    alternatives: Sequence[tuple[str, float]]


def prompt_for(question: str, scale: Scale, text: str, context: str) -> str:
    """The text stands between fences that it does not contain, so it cannot close them."""
    fence = "`" * max(3, 1 + max(map(len, re.findall("`+", f"{text} {context}")), default=0))
    shown = [
        f"{name}:\n{fence}\n{part}\n{fence}" for name, part in (("Context", context), ("Text", text)) if part
    ]
    levels = " | ".join(scale.levels)
    return "\n\n".join([*shown, question, f"Answer with exactly one of these, and nothing else: {levels}"])


def find_answer(reply: str, scale: Scale, *, cut_short: bool) -> tuple[int, int] | None:
    """The step of the level that opens the reply or, failing that, its last line; and where it stands."""
    thoughts, ended, _ = reply.rpartition("</think>")
    starts = [len(thoughts + ended)]
    if not cut_short:
        starts.append(max(starts[0], reply.rstrip().rfind("\n") + 1))
    longest_first = sorted(enumerate(scale.levels), key=lambda each: -len(each[1]))
    levels = "|".join(
        f"(?P<step{step}>{re.escape(level)}){_AFTER_WORD if as_number(level) is None else _AFTER_NUMBER}"
        for step, level in longest_first
    )
    pattern = re.compile(f"{_LEAD}(?:{levels})", re.IGNORECASE)
    for start in starts:
        if (found := pattern.match(reply, start)) and found.lastgroup:
            could_go_on = found.end() == len(reply) and len(_starting(found[found.lastgroup], scale)) > 1
            if not (cut_short and could_go_on):
                return int(found.lastgroup.removeprefix("step")), found.start(found.lastgroup)
    return None


def level_shares(tokens: Sequence[Token], scale: Scale, *, cut_short: bool) -> list[float] | None:
    """The probability of each level where the answer starts, or None if the tokens do not tell.

    A token that starts just one level counts for it. Where the reply's own token starts several, as `model`
    does `model_a` and `model_b`, the next token divides its probability.
    """
    answer = find_answer("".join(token.text for token in tokens), scale, cut_short=cut_short)
    first = bisect_right(list(accumulate(len(token.text) for token in tokens)), answer[1] if answer else 0)
    shares, ambiguous = [0.0] * len(scale), 0.0
    written, weight = "", 1.0
    for token in tokens[first:]:
        offered = {(written + text).strip(_MARKUP).casefold() for text, _ in token.alternatives}
        followed = 0.0
        for text, log_probability in token.alternatives:
            probability = weight * math.exp(min(log_probability, 0))
            steps = _starting(written + text, scale)
            if len(steps) > 1 and text == token.text and token is not tokens[-1]:
                followed = probability
            elif (step := _meant(written, text, steps, offered, scale, text == token.text)) is not None:
                shares[step] += probability
            elif steps:
                ambiguous += probability
        if not followed:
            break
        written, weight = written + token.text, followed
    total = sum(shares)
    return [share / total for share in shares] if total >= 0.5 and ambiguous <= _MOST_AMBIGUOUS else None


def _starting(written: str, scale: Scale) -> list[int]:
    start = written.lstrip(_MARKUP).casefold()
    return [step for step, level in enumerate(scale.levels) if start and level.casefold().startswith(start)]


def _meant(
    written: str, token: str, steps: list[int], offered: set[str], scale: Scale, last: bool
) -> int | None:
    """The one level that `written` and `token` spell or start, given the `steps` that they could start.

    `last` says that the reply ended there.
    """
    if len(steps) == 1:
        return steps[0]
    whole = (written + token).strip(_MARKUP + ".,").casefold()
    if not steps:
        ends = written and not token[:1].isalnum()
        return scale.find(written.strip(_MARKUP) if ends else whole)
    # `1` may be the start of `10`, unless `10` is a token of its own.
    longer = any(each != whole and each.startswith(whole) for each in offered)
    return scale.find(whole) if last or longer else None
