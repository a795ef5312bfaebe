"""Each level's probability, from the tokens of whole answers.

A token that starts just one level gives that level its probability. One that starts several, as `1` does `1`
and `10`, is shared: only a reply that took it shows how it divides. If the shared tokens hold a chance a,
some of n replies take one with chance 1 - (1 - a)^n. Dividing a by that when they do, and giving them nothing
when they do not, leaves every share unbiased (Horvitz and Thompson).
"""

import math
import re
from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate

import numpy as np

from dissensus.core.arrays import Floats
from dissensus.core.scale import Scale
from dissensus.jobs.ask.replies import Reply, Stated, Token, after_thoughts

_MARKUP = " \t\r\n*_`\"'#([{+"
_END_OF_REPLY = re.compile(r"|<.*>")
# Shared tokens with less of the probability than this are worth no further request.
_NEGLIGIBLE = 0.01


@dataclass(frozen=True, eq=False)
class Fork:
    """One place in an answer.

    Attributes:
        known: By level, the probability of the tokens that start no other.
        shared: The probability of the other tokens, by the levels that they start.
        taken: If the reply took a shared token, the shares that its later tokens give.
        is_exact: Whether `taken` would be the same in any reply that took a shared token.
    """

    known: Floats
    shared: dict[tuple[int, ...], float]
    taken: Floats | None = None
    is_exact: bool = False

    @property
    def shared_chance(self) -> float:
        return sum(self.shared.values()) / (sum(self.shared.values()) + float(self.known.sum()))

    @property
    def alone(self) -> Floats:
        """The estimate from this one reply."""
        return self.known / self.known.sum() if self.taken is None else self.taken


def first_fork(reply: Reply, stated: Stated, scale: Scale) -> Fork | None:
    """None unless the tokens spell the answer, and come with their alternatives."""
    tokens, text = reply.tokens, after_thoughts(reply.text)
    spelled = "".join(token.text for token in tokens)
    offset = spelled.find(text.strip())
    if offset < 0:
        return None
    start = offset + stated.start - (len(text) - len(text.lstrip()))
    at = bisect_right(list(accumulate(len(token.text) for token in tokens)), start)
    return _fork(tokens[at:], "", stated.step, scale) if tokens[at].alternatives else None


def is_enough(forks: Sequence[Fork]) -> bool:
    """Whether further replies would add little to these."""
    return bool(forks) and (forks[0].shared_chance < _NEGLIGIBLE or any(each.is_exact for each in forks))


def level_shares(forks: Sequence[Fork], draws: int) -> Floats:
    """`draws` is how many answers there were, or would have been had none been enough."""
    chance = forks[0].shared_chance
    taken = [each.taken for each in forks if each.taken is not None]
    if chance < _NEGLIGIBLE or not taken:
        return forks[0].alone
    weight = min(chance / (1 - (1 - chance) ** draws), 1)
    known = forks[0].known / (forks[0].known.sum() or 1)
    return weight * np.mean(taken, axis=0) + (1 - weight) * known


def _fork(tokens: Sequence[Token], written: str, step: int, scale: Scale) -> Fork:
    """`written` is the start of the answer so far, and `step` the level that it came to."""
    certain = Fork(np.eye(len(scale))[step], {})
    # Some servers leave out a reply's last token, which ends it. Had the reply ended here, we would not see
    # the alternatives; so seeing them would tell against the level that ends here.
    could_end = written and scale.find(_bare(written)) is not None
    if not tokens or (could_end and not _END_OF_REPLY.fullmatch(tokens[-1].text)):
        return certain
    own, alternatives = tokens[0]
    offered = {_bare(written + text) for text, _ in alternatives}
    if own not in (text for text, _ in alternatives):
        return certain
    known, shared, is_shared = np.zeros(len(scale)), dict[tuple[int, ...], float](), False
    for text, log_probability in alternatives:
        steps = _started(written, text, offered, scale)
        if text == own and step not in steps:
            steps = (step,)
        probability = math.exp(min(log_probability, 0))
        if len(steps) == 1:
            known[steps[0]] += probability
        elif steps:
            shared[steps] = shared.get(steps, 0) + probability
            is_shared |= text == own
    if not (known.any() or any(shared.values())):
        return certain
    if not is_shared:
        return Fork(known, shared) if known.any() else certain
    following = _fork(tokens[1:], written + own, step, scale)
    is_only = sum(each >= _NEGLIGIBLE for each in shared.values()) <= 1
    is_seen = np.count_nonzero(following.known) > 1 and following.shared_chance < _NEGLIGIBLE
    return Fork(known, shared, following.alone, bool(is_only and is_seen))


def _started(written: str, token: str, offered: set[str], scale: Scale) -> tuple[int, ...]:
    """The levels that a reply may still name after this token."""
    if written and _END_OF_REPLY.fullmatch(token):
        return tuple(step for step in [scale.find(_bare(written))] if step is not None)
    start = (written + token).lstrip(_MARKUP).casefold()
    steps = [step for step, level in enumerate(scale.levels) if start and level.casefold().startswith(start)]
    whole = scale.find(_bare(written + token))
    if whole is None:
        if written and not token[:1].isalnum() and not steps:
            return _started(written, "", offered, scale)
        # `I` is far likelier to start `I cannot` than `invalid`.
        return () if len(start) == 1 and start.isalpha() else tuple(steps)
    # `no` may start `no answer` but hardly `not sure`, and `1` may start `10` unless that is one token.
    longer = [scale.levels[step].casefold() for step in steps if step != whole]
    if any(level not in offered and not level[len(start)].isalpha() for level in longer):
        return tuple(sorted({*steps, whole}))
    return (whole,)


def _bare(words: str) -> str:
    return words.strip(_MARKUP + ".,)]").casefold()
