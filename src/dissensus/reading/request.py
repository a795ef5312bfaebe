"""The reading options, checked and put in one shape."""

import csv
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import Self

from dissensus.core.errors import DissensusError, listed
from dissensus.core.options import ReadOptions, Source
from dissensus.core.scale import Scale
from dissensus.core.schema import Columns, Schema

STANDARD_NAMES = ("item", "text", "context", "rater", "rating", "ratings")
LAYOUTS = ("long", "wide", "slots", "list", "counts", "one-hot", "respondents")


@dataclass(frozen=True, eq=False)
class Request:
    """What the user asked for (`flags` and the rest), and what a model or a training set expects (`like`)."""

    flags: Columns
    like: Schema | None = None
    texts: "Source | None" = None
    scale: Scale | None = None
    nominal: bool = False
    camps: tuple[str, ...] = ()
    min_ratings: int = 0
    group: str | None = None
    keep: tuple[str, ...] = ()

    @classmethod
    def of(
        cls,
        options: ReadOptions,
        like: Schema | None = None,
        group: str | None = None,
        keep: Sequence[str] = (),
    ) -> Self:
        if unknown := [name for name in options if name not in ReadOptions.__annotations__]:
            raise DissensusError(
                f"There is no option {listed(unknown)}. Reading takes {listed(ReadOptions.__annotations__)}."
            )
        layout = options.get("layout") and options["layout"].lower().replace("_", "-")
        if layout and layout not in LAYOUTS:
            raise DissensusError(f"There is no layout {layout!r}. Choose from {listed(LAYOUTS)}.")
        least = options.get("min_ratings") or 0
        if not isinstance(least, Integral) or least < 0:
            raise DissensusError(f"--min-ratings takes a whole number of 0 or more, not {least!r}.")
        flags = Columns(
            text=_several(options.get("text")),
            item=_several(options.get("item")),
            rating=_several(options.get("rating")),
            rater=next(iter(_several(options.get("rater"))), None),
            layout=layout,
            format=options.get("format") and options["format"].lower().replace("_", "-").replace(" ", "-"),
            missing=_several(options.get("missing")),
        )
        given = options.get("scale")
        if not isinstance(given, Scale | Iterable | None):
            raise DissensusError(f"--scale takes the levels from low to high, as in 1,2,3, not {given!r}.")
        nominal = bool(options.get("nominal")) or (isinstance(given, Scale) and not given.ordered)
        levels = _levels(given)
        scale = Scale(levels, ordered=not nominal) if levels else None
        camps = _levels(options.get("camps") or (given.camps if isinstance(given, Scale) else None))
        return cls(
            flags, like, options.get("texts"), scale, nominal, camps, int(least), group, _several(keep)
        )

    @property
    def remembered(self) -> Columns:
        return self.like.columns if self.like else Columns()

    @property
    def missing(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(self.flags.missing + self.remembered.missing))

    @property
    def known_scale(self) -> Scale | None:
        return self.scale or (self.like.scale if self.like else None)

    @property
    def names(self) -> list[str]:
        """Every column name that could matter."""
        named = [
            name
            for columns in (self.flags, self.remembered)
            for name in (*columns.text, *columns.item, *columns.rating, columns.rater)
        ]
        return [name for name in (*named, self.group, *self.keep, *STANDARD_NAMES) if name]


def _several(value: object) -> tuple[str, ...]:
    if value is None:
        return ()
    values = value if isinstance(value, Iterable) and not isinstance(value, str) else [value]
    return tuple(dict.fromkeys(map(str, values)))


def _levels(value: "str | Scale | Iterable[object] | None") -> tuple[str, ...]:
    """A string is one line of CSV, so that a level with a comma can stand in quotes."""
    if isinstance(value, str):
        return tuple(next(csv.reader([" ".join(value.splitlines())], skipinitialspace=True)))
    if isinstance(value, Scale):
        return value.levels
    return () if value is None else tuple(map(str, value))
