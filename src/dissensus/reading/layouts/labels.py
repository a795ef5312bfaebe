"""One rater's answer, which may be spelled as a list, name several levels or have a decimal comma."""

import re
from dataclasses import replace

import polars as pl

from dissensus.core.scale import MAX_LEVELS, Scale, level_key
from dissensus.reading.cells.nested import parse_cell
from dissensus.reading.containers.table import Table
from dissensus.reading.layouts.votes import AMBIGUOUS, Coded, Votes, one_answer

# A half, a quarter or a third, which two ratings with a comma between them seldom all look like.
FRACTION = r"^\s*-?[0-9]+,(0|5|25|75|33|66|67)0?\s*$"
_DECIMAL = re.compile(r"\s*-?[0-9]+,[0-9]+\s*")


def one_each(votes: Votes, table: Table, scale: Scale | None) -> Votes:
    names = votes.labels.names
    if len(names) > 50 * MAX_LEVELS or not names.str.contains(r"^\s*\[|[,;|]").any():
        return votes
    stated = {level_key(level) for level in scale.levels} if scale else set()
    labels = [name if not name or level_key(name) in stated else _unlisted(name) for name in names]
    # Where nobody is named, a cell with commas may as well hold several raters' ratings.
    if votes.raters is not None or votes.slots is not None:
        levels = stated or {level_key(label) for label in labels if label}
        marked = [
            each for each in labels if each and len(parts_of(each)) > 1 and level_key(each) not in stated
        ]
        numbers = list(filter(_DECIMAL.fullmatch, marked))
        meant = {
            each: AMBIGUOUS for each in marked if each not in numbers and _are_levels(each, levels, scale)
        }
        if numbers and not table.has_decimal_commas:
            are_pairs = all(len(levels.intersection(parts_of(each))) == 2 for each in numbers)
            # Beside a plain 1, a 1,0 is no decimal.
            may_be_whole = any(each.endswith(",0") for each in numbers)
            if all(re.match(FRACTION, each) for each in numbers) and not (are_pairs and may_be_whole):
                meant |= {each: each.replace(",", ".") for each in numbers}
                note = f"Ratings such as {numbers[0]!r} were read as having a decimal comma."
                votes = replace(votes, notes=(*votes.notes, note))
            elif are_pairs:
                meant |= dict.fromkeys(numbers, AMBIGUOUS)
        labels = [label and meant.get(label, label) for label in labels]
    return replace(votes, labels=Coded(votes.labels.codes, pl.Series(labels, dtype=pl.String)))


def parts_of(label: str) -> list[str]:
    return [level_key(part) for part in re.split(r"[,;|]", label)]


def is_joined(label: str) -> bool:
    """People put a space after a comma, and a program that joins labels seldom does."""
    return len(parts_of(label)) > 1 and not re.search(r"[,;|]\s", label)


def _unlisted(cell: str) -> str | None:
    value = parse_cell(cell.strip(), lambda: f"The rating {cell[:20]!r}")
    return one_answer(value) if isinstance(value, list) else cell


def _are_levels(label: str, levels: set[str], scale: Scale | None) -> bool:
    """Without a scale, one part that was also chosen alone will do: the other may be rare."""
    known = [part in levels for part in parts_of(label)]
    return all(known) or (any(known) and not scale and is_joined(label))
