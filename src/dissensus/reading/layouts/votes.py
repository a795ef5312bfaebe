"""What every layout yields: cells with one rater's answer each, however that is spelled."""

import re
from collections.abc import Container, Iterable
from dataclasses import dataclass, replace
from typing import Any, Self

import polars as pl

from dissensus.core.arrays import Ints
from dissensus.core.distinct import distinct
from dissensus.core.scale import MAX_LEVELS, Scale, level_key
from dissensus.reading.cells.nested import parse_cell
from dissensus.reading.containers.table import Table, as_cell

# A label that starts with this noncharacter is no rating, and goes on to say why.
VOID = "\ufdd0"
AMBIGUOUS = VOID + "ambiguous"
# A half, a quarter or a third, which two ratings with a comma between them seldom all look like.
FRACTION = r"^\s*-?[0-9]+,(0|5|25|75|33|66|67)0?\s*$"
_DECIMAL = re.compile(r"\s*-?[0-9]+,[0-9]+\s*")


@dataclass(frozen=True, eq=False)
class Coded:
    """A long column of few different strings: each cell's position in `names`."""

    codes: Ints
    names: pl.Series

    @classmethod
    def of(cls, cells: pl.Series) -> Self:
        return cls(*distinct(cells))

    @property
    def cells(self) -> pl.Series:
        return self.names.gather(self.codes)


@dataclass(frozen=True, eq=False)
class RatingCells:
    """The cells that should each hold a rating, in the file's order.

    Attributes:
        rows: The position of each one's row in the table.
        slots: Each one's place among its row's.
        offered: Labels that the columns show to exist, even if nobody chose them.
        blanks_count: A blank is a dropped row here, and not just a gap in a row.
    """

    rows: Ints
    labels: Coded
    raters: Coded | None = None
    slots: Ints | None = None
    offered: tuple[str, ...] = ()
    blanks_count: bool = False
    notes: tuple[str, ...] = ()


def several(labels: Iterable[str]) -> str:
    """The label of an answer that chose all of these. It is ambiguous, unless the question allows that."""
    return VOID.join([AMBIGUOUS, *labels])


def one_answer(value: Any) -> str | None:
    """The label in an answer that may be a list of choices."""
    if not isinstance(value, list):
        return as_cell(value)
    if len(value) > 1:
        return several(filter(None, map(as_cell, value)))
    return one_answer(value[0]) if value else None


def one_each(votes: RatingCells, table: Table, scale: Scale | None) -> RatingCells:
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
            each: _split(each) for each in marked if each not in numbers and _are_levels(each, levels, scale)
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
                meant |= {each: _split(each) for each in numbers}
        labels = [label and meant.get(label, label) for label in labels]
    return replace(votes, labels=Coded(votes.labels.codes, pl.Series(labels, dtype=pl.String)))


def parts_of(label: str) -> list[str]:
    return [level_key(part) for part in re.split(r"[,;|]", label)]


def made_of(label: str, known: Container[str]) -> list[str]:
    """The known labels that this one joins by any mark or word, as in `spam + insult`; or else none."""
    for between in (r"[,;|]", r"[,;|/+&\n]|\sand\s", r"\s"):
        parts = [part.strip() for part in re.split(between, label) if part.strip()]
        if len(set(map(level_key, parts))) > 1 and all(level_key(part) in known for part in parts):
            return parts
    return []


def is_joined(label: str) -> bool:
    """People put a space after a comma, and a program that joins labels seldom does."""
    return len(parts_of(label)) > 1 and not re.search(r"[,;|]\s", label)


def _split(label: str) -> str:
    return several(part.strip() for part in re.split(r"[,;|]", label))


def _unlisted(cell: str) -> str | None:
    value = parse_cell(cell.strip(), lambda: f"The rating {cell[:20]!r}")
    return one_answer(value) if isinstance(value, list) else cell


def _are_levels(label: str, levels: set[str], scale: Scale | None) -> bool:
    """Without a scale, one part that was also chosen alone will do: the other may be rare."""
    known = [part in levels for part in parts_of(label)]
    return all(known) or (any(known) and not scale and is_joined(label))
