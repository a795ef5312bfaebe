"""The one type for a figure with an interval."""

import math
from dataclasses import asdict, dataclass
from typing import Self


@dataclass(frozen=True)
class Estimate:
    """The interval is 95% unless its source says otherwise. Where there is none, its ends are infinite."""

    value: float
    low: float = -math.inf
    high: float = math.inf

    @property
    def has_interval(self) -> bool:
        return math.isfinite(self.low) and math.isfinite(self.high)

    def within(self, lowest: float, highest: float) -> Self:
        """Cut to the values that are possible."""
        low, high = min(max(self.low, lowest), self.value), max(min(self.high, highest), self.value)
        return type(self)(self.value, float(low), float(high))

    def to_dict(self) -> dict[str, float | None]:
        """As in JSON, where an end that the data do not give is null."""
        return {name: float(end) if math.isfinite(end) else None for name, end in asdict(self).items()}

    @classmethod
    def from_dict(cls, saved: dict[str, float | None]) -> Self:
        return cls(**{name: end for name in ("value", "low", "high") if (end := saved[name]) is not None})
