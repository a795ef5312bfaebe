"""What the audit's sentences and printed tables are made of."""

from dataclasses import dataclass

from dissensus.core.scale import Scale


@dataclass(frozen=True)
class Finding:
    """`topic` is the section of the page that bears it out."""

    topic: str
    headline: str
    detail: str

    def __str__(self) -> str:
        return f"{self.headline} {self.detail}"


@dataclass(frozen=True)
class TextTable:
    """For the terminal and the page alike. The first `left` columns hold words."""

    headers: list[str]
    rows: list[list[str]]
    left: int = 1


def between(low: float | None, high: float | None, style: str = ".2f") -> str:
    return "" if low is None or high is None else f"{low:z{style}} to {high:z{style}}"


def with_interval(value: float | None, low: float | None, high: float | None) -> str:
    if value is None:
        return "undefined"
    return f"{value:z.2f} ({between(low, high)})" if low is not None else f"{value:z.2f}"


def step_size(scale: Scale) -> float | None:
    """A step in the scale's own numbers, where they are evenly spaced and it is not 1."""
    sizes = {round(abs(float(size)), 9) for size in scale.values[1:] - scale.values[:-1]}
    return sizes.pop() if scale.ordered and len(sizes) == 1 and sizes != {1} else None


def steps(number: float, scale: Scale) -> str:
    if len(scale) == 2:
        return f"{100 * number:.0f} percentage points"
    size = step_size(scale)
    return f"{number:.2f} steps" + (f" ({number * size:.3g} on the scale)" if size else "")


def variance_unit(scale: Scale) -> str:
    unit = "Variance is in squared steps, and a step is the distance between neighbouring levels"
    size = step_size(scale)
    return (
        f"{unit}: here {size:g}, so multiply by {size**2:g} for the scale's own units."
        if size
        else f"{unit}."
    )
