"""One rater's answer, which may be spelled as a list, name several levels or have a decimal comma."""

import re
from dataclasses import replace

import polars as pl

from dissensus.core.scale import MAX_LEVELS, Scale, as_number, level_key
from dissensus.reading.cells.nested import parse_cell
from dissensus.reading.formats.export import AMBIGUOUS, one_answer
from dissensus.reading.layouts.votes import Coded, Votes

# A half, a quarter or a third, which two ratings with a comma between them seldom all look like.
FRACTION = r"^\s*-?[0-9]+,(0|5|25|75|33|66|67)0?\s*$"


def one_each(votes: Votes, scale: Scale | None) -> Votes:
    names = votes.labels.names
    if len(names) > 50 * MAX_LEVELS or not names.str.contains(r"^\s*\[|[,;|]").any():
        return votes
    labels = [
        name if not name or (scale and scale.find(name) is not None) else _unlisted(name) for name in names
    ]
    notes = votes.notes
    # Where nobody is named, a cell with commas may as well hold several raters' ratings.
    if votes.raters is not None or votes.slots is not None:
        levels = {level_key(level) for level in (scale.levels if scale else filter(None, labels))}
        with_commas = [
            label for label in labels if label and "," in label and not (scale and level_key(label) in levels)
        ]
        if with_commas and all(re.match(FRACTION, label) for label in with_commas):
            labels = [
                label.replace(",", ".") if label and label in with_commas else label for label in labels
            ]
            notes = (*notes, f"Ratings such as {with_commas[0]!r} were read as having a decimal comma.")
        labels = [AMBIGUOUS if label and _names_several(label, levels, scale) else label for label in labels]
    return replace(votes, labels=Coded(votes.labels.codes, pl.Series(labels, dtype=pl.String)), notes=notes)


def parts_of(label: str) -> list[str]:
    return [level_key(part) for part in re.split(r"[,;|]", label)]


def _unlisted(cell: str) -> str | None:
    value = parse_cell(cell.strip(), lambda: f"The rating {cell[:20]!r}")
    return one_answer(value) if isinstance(value, list) else cell


def _names_several(label: str, levels: set[str], scale: Scale | None) -> bool:
    """`spam,rude`, if both are levels. With no space after the comma, one will do: the other may be rare."""
    parts = parts_of(label)
    if (
        len(parts) < 2
        or (scale and level_key(label) in levels)
        or as_number(label.replace(",", ".")) is not None
    ):
        return False
    known = [part in levels for part in parts]
    return all(known) or (any(known) and not scale and not re.search(r"[,;|]\s", label))
