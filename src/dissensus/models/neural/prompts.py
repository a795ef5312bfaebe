"""The four-part prompt of `instruct`, and its labels, as tokens."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Any

from dissensus.core.errors import DissensusError
from dissensus.core.messages import listed, option
from dissensus.core.scale import Scale
from dissensus.models.neural.tuning import Tokens

# A field takes the space before it, as a word's first token does.
_FIELD = re.compile(r"( ?\{(?:text|context)\})")
_FEWEST_TEXT_TOKENS = 4


@dataclass(frozen=True)
class Wording:
    """The prompt's parts, a line each; None is the default for the data, and an empty part is left out."""

    scenario: str = "Several people each rated the same text."
    instruction: str | None = None
    text: str | None = None
    response: str = "Answer:"
    labels: tuple[str, ...] | None = None

    def label_names(self, scale: Scale) -> list[str]:
        names = [name.strip() for name in self.labels or scale.levels]
        if len(names) != len(scale) or "" in names:
            raise DissensusError(
                f"The setting 'labels' must name each of the {len(scale)} levels in order ({scale}), and it "
                f"holds {listed(names)}."
            )
        return names

    def template(self, scale: Scale, with_context: bool) -> str:
        instruction, text = self.instruction, self.text
        if instruction is None:
            instruction = "Give your rating, from low to high" if scale.ordered else "Choose a category"
            instruction += ": {labels}."
        if text is None:
            text = "Context: {context}\nText: {text}" if with_context else "Text: {text}"
        lines = "\n".join(part for part in (self.scenario, instruction, text, self.response) if part)
        return lines.replace("{labels}", ", ".join(self.label_names(scale)))


class Prompter:
    """Tokenizes the wording and the user's text apart, so that only the latter is ever cut."""

    def __init__(self, template: str, tokenizer: Any, max_tokens: int, causal: bool) -> None:
        self.tokenizer, self.causal = tokenizer, causal
        self._control = set(tokenizer.all_special_ids) - {tokenizer.unk_token_id}
        pieces = _FIELD.split(template)
        self._fields = pieces[1::2]
        self._fixed = [self._tokens(piece) for piece in pieces[::2]]
        marked = tokenizer("a", return_special_tokens_mask=True)
        own = [place for place, special in enumerate(marked["special_tokens_mask"]) if not special]
        opening = marked["input_ids"][: own[0]]
        if self._fixed[0][: len(opening)] != opening:
            self._fixed[0] = opening + self._fixed[0]
        if not causal:
            self._fixed[-1] += marked["input_ids"][own[-1] + 1 :]
        self._room = max_tokens - sum(map(len, self._fixed))
        if self._room < _FEWEST_TEXT_TOKENS * len(self._fields):
            raise DissensusError(
                f"The prompt takes {max_tokens - self._room} of the {max_tokens} tokens allowed, which "
                "leaves no room for the text. Shorten it, or raise the setting 'max_tokens'."
            )

    def prompt(self, text: str, context: str) -> tuple[Tokens, bool]:
        """The tokens, and whether the text or the context was cut."""
        values = [self._plain(field.format(text=text, context=context)) for field in self._fields]
        longest = _longest_allowed([len(value) for value in values], self._room)
        tokens = list(self._fixed[0])
        for value, fixed in zip(values, self._fixed[1:], strict=True):
            tokens += value[:longest] + fixed
        return tuple(tokens) or (self.tokenizer.eos_token_id,), any(len(value) > longest for value in values)

    def labels(self, names: Sequence[str], after: str) -> list[Tokens]:
        """Each label as the answer to a prompt that ends with `after`."""
        space = " " if self.causal and not after[-1].isspace() else ""
        labels = [tuple(self._plain(space + name)) for name in names]
        pairs = list(combinations(range(len(labels)), 2))
        for one, other in pairs:
            if labels[one] == labels[other]:
                raise DissensusError(
                    f"This model reads the labels {names[one]!r} and {names[other]!r} as the same tokens. "
                    f"Give each level a word that it knows, with {option(settings={'labels': 'a,b,c'})}."
                )
        # Where "1" is the start of "10", its likelihood would include the other's unless it has to end.
        nested = any(all(a == b for a, b in zip(labels[i], labels[j], strict=False)) for i, j in pairs)
        return [(*label, self.tokenizer.eos_token_id) if nested or not label else label for label in labels]

    def _tokens(self, text: str, **options: bool) -> list[int]:
        return self.tokenizer(text, add_special_tokens=False, verbose=False, **options)["input_ids"]

    def _plain(self, text: str) -> list[int]:
        """A text that spells a control token, such as `</s>`, must not act as one."""
        return [
            token for token in self._tokens(text, split_special_tokens=True) if token not in self._control
        ]


def _longest_allowed(lengths: list[int], room: int) -> int:
    """The length to cut fields to, so that they fit; a short field leaves its spare room to the others."""
    for done, length in enumerate(sorted(lengths)):
        if length > (even := room // (len(lengths) - done)):
            return even
        room -= length
    return max(lengths)
