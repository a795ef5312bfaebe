"""The levels that a rater can choose from."""

import csv
import math
import re
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from itertools import pairwise
from typing import Any, Self

import numpy as np

from dissensus.core.arrays import Floats
from dissensus.core.errors import DissensusError
from dissensus.core.messages import VALUE, Metavar, listed, option

MAX_LEVELS = 101
_STEP = Metavar("STEP")
_RANGE = re.compile(r"\s*([-+]?\d{1,15})\s*\.\.\s*([-+]?\d{1,15})\s*")


def as_number(label: str) -> float | None:
    try:
        number = float(label)
    except ValueError:
        return None
    # float() also reads "nan", "inf" and "1_0", which are words here.
    return number if math.isfinite(number) and "_" not in label else None


def spell(level: object) -> str:
    """One spelling for each number (`4`, `4.0`, `+4`); words only lose their outer spaces."""
    label = str(level).strip()
    number = as_number(label)
    return label if number is None else f"{number + 0.0:.12g}"


def level_key(level: object) -> str:
    """What two spellings of one level have in common."""
    words = " ".join(unicodedata.normalize("NFKC", spell(level)).casefold().split())
    return words.removesuffix(".") if words[-2:-1].isalpha() else words


def rounded(label: str, step: float) -> str:
    """A number at the nearest multiple of `step`, with halves going away from zero. A word stays."""
    if as_number(label) is None:
        return label
    number, unit = Fraction(spell(label)), Fraction(spell(step))
    multiples = math.floor(abs(number) / unit + Fraction(1, 2))
    return spell(math.copysign(multiples * unit, number))


def parse_levels(given: str | Iterable[object], *, ranges: bool = True) -> tuple[str, ...]:
    """A string is a range of whole numbers, or a line of CSV: a level with a comma can stand in quotes."""
    if not isinstance(given, str):
        return tuple(map(str, given))
    if ranges and (ends := _RANGE.fullmatch(given)):
        first, last = int(ends[1]), int(ends[2])
        if abs(last - first) >= MAX_LEVELS:
            raise DissensusError(
                f"{option(scale=given)} has {abs(last - first) + 1:,} levels; the limit is {MAX_LEVELS}. "
                f"Leave it out, and round the ratings with {option(round_to=_STEP)}."
            )
        return tuple(map(str, range(first, last + 1) if first <= last else range(first, last - 1, -1)))
    return tuple(next(csv.reader([" ".join(given.splitlines())], skipinitialspace=True)))


@dataclass(frozen=True)
class Scale:
    """Equally spaced levels from low to high or, when `ordered` is false, plain categories.

    `camps` holds the low camp's last level and the high camp's first, to override the opposition index's.
    """

    levels: tuple[str, ...]
    ordered: bool = True
    camps: tuple[str, str] | None = None

    def __post_init__(self) -> None:
        if isinstance(self.levels, str):
            raise DissensusError(f"Give Scale a list of levels, not the string {self.levels!r}.")
        object.__setattr__(self, "levels", tuple(map(spell, self.levels)))
        _refuse_too_many(len(self))
        keys = {level_key(level) for level in self.levels}
        if not keys or "" in keys or len(keys) < len(self):
            raise DissensusError(f"A scale's levels must be distinct and not blank: {listed(self.levels)}.")
        if "disagree" in self.levels or "majority" in self.levels:
            # Their columns would collide with p_disagree and p_majority.
            object.__setattr__(
                self,
                "levels",
                tuple(x.capitalize() if x in ("disagree", "majority") else x for x in self.levels),
            )
        if self.camps is not None:
            self.require_order(option("camps"))
            if len(self.camps) != 2 or self.index(self.camps[0]) >= self.index(self.camps[1]):
                raise DissensusError(
                    f"{option('camps')} takes the low camp's last level and the high camp's first, in that "
                    f"order, from {listed(self.levels)}."
                )
            object.__setattr__(self, "camps", tuple(self.levels[self.index(end)] for end in self.camps))

    @classmethod
    def infer(cls, labels: Iterable[object], *, nominal: bool = False) -> Self:
        """The scale that observed labels imply. Numbers order themselves; words never do."""
        found = list({level_key(label): spell(label) for label in sorted(map(str, labels))[::-1]}.values())
        _refuse_too_many(len(found))
        numbers = sorted(number for label in found if (number := as_number(label)) is not None)
        if len(numbers) == len(found):
            return cls(tuple(map(spell, numbers if nominal else _fill_gaps(numbers))), ordered=not nominal)
        if nominal:
            return cls(tuple(sorted(found, key=level_key)), ordered=False)
        raise DissensusError(
            f"The ratings include words, whose order is unknown: {listed(found[::-1])}. List the levels from "
            f"low to high with {option(scale='a,b,c')}, pass {option(nominal=True)} if they have no order, "
            f"or set a non-answer aside with {option(missing=VALUE)}."
        )

    def __len__(self) -> int:
        return len(self.levels)

    def __str__(self) -> str:
        levels = self.levels
        is_long_range = (
            len(self) > 21 and as_number(levels[0]) is not None and np.ptp(np.diff(self.values)) < 1e-9
        )
        return (" < " if self.ordered else ", ").join(
            (*levels[:3], "...", levels[-1]) if is_long_range else levels
        )

    @property
    def values(self) -> Floats:
        """The scale's own numbers, or 0..K-1 for words."""
        numbers = [as_number(level) for level in self.levels]
        return np.arange(len(self), dtype=float) if None in numbers else np.array(numbers, dtype=float)

    @property
    def columns(self) -> list[str]:
        return [f"p_{level}" for level in self.levels]

    @property
    def camp_bounds(self) -> tuple[int, int]:
        """Steps `[:low]` are the low camp and `[high:]` the high one; any between are the middle."""
        if self.camps is not None:
            return self.index(self.camps[0]) + 1, self.index(self.camps[1])
        # On a long scale, the levels next to the midpoint are no camp: the middle is the central quarter.
        size = max(1, (len(self) - 1) // 2) if len(self) <= 10 else (3 * len(self) + 3) // 8
        return size, max(size, len(self) - size)

    def find(self, level: object) -> int | None:
        """A level's step, whatever its letter case or number spelling."""
        key = level_key(level)
        return next((step for step, name in enumerate(self.levels) if level_key(name) == key), None)

    def index(self, level: object) -> int:
        step = self.find(level)
        if step is None:
            raise DissensusError(f"{str(level)!r} is not a level of the scale ({self}).")
        return step

    def cut_step(self, level: object) -> int:
        """The step of a `--cut`, which must leave levels on both of its sides."""
        self.require_order(option("cut"))
        step = self.index(level)
        if step == 0:
            raise DissensusError(
                f"Every rating is {self.levels[0]!r} or above. Give {option('cut')} a higher level."
            )
        return step

    def require_order(self, purpose: str) -> None:
        if not self.ordered:
            raise DissensusError(f"{purpose} needs an ordered scale, and this one is nominal ({self}).")

    def with_camps(self, camps: Iterable[object]) -> Self:
        return replace(self, camps=tuple(map(spell, camps)))  # type: ignore[arg-type]

    def to_dict(self) -> dict[str, Any]:
        return {
            "levels": list(self.levels),
            "ordered": self.ordered,
            "camps": self.camps and list(self.camps),
        }

    @classmethod
    def from_dict(cls, saved: dict[str, Any]) -> Self:
        return cls(tuple(saved["levels"]), saved["ordered"], saved["camps"] and tuple(saved["camps"]))


def _refuse_too_many(count: int) -> None:
    if count > MAX_LEVELS:
        raise DissensusError(
            f"The ratings take {count:,} different values; the limit is {MAX_LEVELS} levels. Check that "
            f"{option('rating')} names the right column. Bin continuous scores with "
            f"{option(round_to=_STEP)}: for scores from 0 to 1, a step of 0.1 gives 11 levels."
        )


def _fill_gaps(numbers: list[float]) -> list[float]:
    if len(numbers) < 3:
        return numbers
    exact = [Fraction(spell(number)) for number in numbers]
    gaps = [high - low for low, high in pairwise(exact)]
    unit = math.lcm(*(gap.denominator for gap in gaps))
    step = Fraction(math.gcd(*(int(gap * unit) for gap in gaps)), unit)
    count = int((exact[-1] - exact[0]) / step) + 1
    if count > 2 * len(numbers):
        low, high = min(int(exact[0]), 1), int(exact[-1])
        is_whole = all(number.denominator == 1 for number in exact) and high - low < MAX_LEVELS
        raise DissensusError(
            f"The ratings {listed(map(spell, numbers))} are not evenly spaced: filling the gaps would give "
            f"{count:,} levels. "
            + (
                f"If they are from a scale of whole numbers, pass {option(scale=f'{low}..{high}')}. "
                "Otherwise list"
                if is_whole
                else "List"
            )
            + f" the levels with {option(scale='a,b,c')}, or set a code for no answer aside with "
            f"{option(missing=VALUE)}."
        )
    return [float(exact[0] + step * position) for position in range(count)]


def as_written(levels: Sequence[str]) -> str:
    """As `parse_levels` takes them."""
    if levels[0].lstrip("-").isdecimal() and list(levels) == [
        str(int(levels[0]) + step) for step in range(len(levels))
    ]:
        return f"{levels[0]}..{levels[-1]}"
    return ",".join(f'"{level}"' if "," in level else level for level in levels)
