"""The model card: what a saved model is, how good it is and what it reveals. Users' edits to it are kept."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from difflib import SequenceMatcher

from dissensus.render.blocks import Block
from dissensus.render.text import escaped, markdown

# A criterion's facts by label, and its summary.
Section = tuple[Mapping[str, str], Iterable[Block]]


def write_card(sections: Mapping[str, Section], reveals: Sequence[str]) -> str:
    parts = [
        "# A dissensus model",
        "It predicts how the raters of its training data would rate a new text. Other people, or texts of "
        "another kind, may be rated differently: check with `dissensus evaluate` before relying on it.",
    ]
    several = len(sections) > 1
    for name, (facts, blocks) in sections.items():
        parts += [f"## {escaped(name)}"] * several
        parts.append("\n".join(f"- **{label}:** {escaped(fact)}" for label, fact in facts.items()))
        parts.append(markdown(blocks, 2 + several))
    parts += [
        "## What this folder reveals",
        escaped(" ".join(reveals)) + " Share it as you would share the data.",
    ]
    return "\n\n".join(parts) + "\n"


def keep_edits(edited: str, generated: str | None, fresh: str) -> str:
    """A three-way merge by lines. Where the user and the new model both changed a line, both stay.

    `generated` is the card before the edits; None where its folder does not say.
    """
    theirs, new = _lines(edited), _lines(fresh)
    if generated is None:
        shapes = set(map(_shape, new))
        base = [line for line in theirs if _shape(line) in shapes]
    else:
        base = _lines(generated)
    blocks = SequenceMatcher(None, base, new, autojunk=False).get_matching_blocks()
    place = {old + step: at + step for old, at, size in blocks for step in range(size)}
    removed: set[int | None] = set()
    added: dict[int, list[str]] = defaultdict(list)
    for change, start, end, first, last in SequenceMatcher(None, base, theirs, autojunk=False).get_opcodes():
        if change != "equal":
            removed |= {place.get(line) for line in range(start, end)}
            before = next((place[line] for line in range(start, len(base)) if line in place), len(new))
            added[before] += theirs[first:last]
    lines = []
    for number, line in enumerate(new):
        lines += added[number] + ([] if number in removed else [line])
    return "".join(lines + added[len(new)]).lstrip("\n") + "\n"


def _lines(card: str) -> list[str]:
    """Each with the line breaks before it, since blank lines alone would match one another anywhere."""
    return re.findall(r"\n+[^\n]+", "\n\n" + card)


def _shape(line: str) -> str:
    """What a generated line has in common with its like in another model's card."""
    line = re.sub(r"[-+]?\d[\d,.]*", "0", line.strip())
    if re.fullmatch(r"\|[^|]+\| 0 [(|] ?0 to 0.*", line):
        return "a score"
    if label := re.match(r"- \*\*[^*]+\*\*|\| (Metric|---) \||\**The model (?=beats|does not beat)", line):
        return label.group().lstrip("*")
    words = line.split()
    return " ".join(words[:3] + words[-3:])
