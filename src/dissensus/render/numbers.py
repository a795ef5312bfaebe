"""Figures, and the facts of a study, as every result writes them. A page turns hyphens into minus signs."""

import math
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from dissensus.core.estimate import Estimate

if TYPE_CHECKING:
    from dissensus.core.ratings import Ratings
    from dissensus.core.scale import Scale

NOTHING = "–"  # noqa: RUF001
_MOST_LEVELS_LISTED = 14


def fixed(value: float | None, digits: int = 2) -> str:
    return _number(value, f"z,.{digits}f")


def signed(value: float | None, digits: int = 2) -> str:
    return _number(value, f"+z,.{digits}f" if value and round(value, digits) else f"z.{digits}f")


def percent(value: float | None, digits: int = 0) -> str:
    return _number(value, f"z,.{digits}%")


def share(value: float | None) -> str:
    """A percentage that never reads as all or none unless it is.

    >>> [share(each) for each in (0, 0.003, 0.5, 0.997, 1)]
    ['0%', '<1%', '50%', '>99%', '100%']
    """
    if value is not None and 0 < value < 1 and not 0.005 < value < 0.995:
        return "<1%" if value < 0.5 else ">99%"
    return percent(value)


def whole(value: float | None) -> str:
    return fixed(value, 0)


def written(score: float, *, signed: bool = False) -> str:
    """Three decimals, fewer for a slider's large squares, and more where a difference would read as zero."""
    size = abs(score)
    digits = 0 if size >= 1000 else 1 if size >= 100 else 5 if signed and 0 < size < 0.0005 else 3
    return _number(score, f"{'+' if signed and round(score, digits) else ''}z,.{digits}f")


def span(estimate: Estimate | None, form: Callable[[float], str] = fixed) -> str:
    """The interval alone; empty where there is none."""
    return f"{form(estimate.low)} to {form(estimate.high)}" if estimate and estimate.has_interval else ""


def with_span(estimate: Estimate | None, form: Callable[[float], str] = fixed) -> str:
    """
    >>> with_span(Estimate(0.5, 0.25, 0.75), percent), with_span(Estimate(-1))
    ('50% (25% to 75%)', '-1.00')
    """
    if estimate is None:
        return NOTHING
    return form(estimate.value) + (f" ({span(estimate, form)})" if estimate.has_interval else "")


def clip(text: str, most: int) -> str:
    return text if len(text) <= most else text[: most - 1] + "…"


def data_facts(ratings: "Ratings", *, redact: bool = False) -> dict[str, str]:
    """What a page says of its data. The sender's folders are no business of its readers."""
    items, count = len(ratings), ratings.table.height
    size = f"{items:,} item{'s' * (items != 1)}, {count:,} rating{'s' * (count != 1)}"
    files = "" if redact else clip(", ".join(Path(name).name for name in ratings.receipt.files), 120)
    facts = {
        "Data": f"{files}: {size}" if files else size,
        "Criterion": clip(ratings.criterion, 120),
        "Scale": scale_in_words(ratings.scale),
    }
    return {name: fact for name, fact in facts.items() if fact}


def scale_in_words(scale: "Scale") -> str:
    """Worded levels come with the numbers that their means are counted in."""
    from dissensus.core.scale import as_number

    names = [clip(level, 40) for level in scale.levels]
    many = len(names) > _MOST_LEVELS_LISTED
    if not scale.ordered:
        return f"{len(names)} categories: " + ", ".join(names[:_MOST_LEVELS_LISTED] + ["…"] * many)
    if any(as_number(level) is None for level in scale.levels):
        names = [f"{name} ({step})" for step, name in enumerate(names)]
    return f"{names[0]} to {names[-1]}, in {len(names)} levels" if many else " < ".join(names)


def _number(value: float | None, form: str) -> str:
    return NOTHING if value is None or not math.isfinite(value) else format(value, form)
