"""How to read a file: the options that every command shares."""

import re
from collections.abc import Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, TypeAlias, TypedDict

if TYPE_CHECKING:
    import pandas as pd
    import polars as pl
    from numpy.typing import ArrayLike, NDArray

    from dissensus.core.scale import Scale

PathArg: TypeAlias = str | PathLike[str]
OneSource: TypeAlias = "PathArg | pl.DataFrame | pd.DataFrame | NDArray[Any]"
Source: TypeAlias = "OneSource | Sequence[OneSource]"
Levels: TypeAlias = "str | Sequence[str | float] | Scale"
Repeats = Literal["last", "first", "highest", "lowest"]

# Levels may hold the sign too: `1=low,2,3=high` and `<=5,>5` name no criterion.
_NAMED_SCALE = re.compile(r'\s*(?![-+.\d\s]*=)([^=,"]*[^=,"<>\s])\s*=([^=]+)')


class TableOptions(TypedDict, total=False):
    """The flags for reading one table, as keyword arguments."""

    text: str | Sequence[str]
    rating: str | Sequence[str]
    rater: str
    item: str | Sequence[str]
    cluster: str
    pair: str | Sequence[str]
    criterion: str
    criteria: str | Sequence[str]
    scale: "Levels | Mapping[str, Levels]"
    nominal: bool
    camps: str | Sequence[str | float]
    multiple: bool
    repeats: Repeats
    missing: str | float | Sequence[str | float]
    round_to: float
    layout: str
    format: str
    sheet: str | Sequence[str]
    encoding: str
    min_ratings: int
    drop_rater: str | Sequence[str]
    verdicts: Source
    judge: str | Sequence[str]
    feature: "str | Sequence[str] | NDArray[Any] | Mapping[str, ArrayLike]"


class ReadOptions(TableOptions, total=False):
    """All of the command line's reading flags: also a second table that holds the texts."""

    texts: Source


def inputs_of(options: ReadOptions, *sources: object) -> list[Path]:
    """Every path that a run reads, which its outputs must not replace.

    Each source may be a path, several, or anything else, which is passed over.
    """
    given = (options.get("texts"), options.get("verdicts"), *sources)
    flat = [one for source in given for one in (source if isinstance(source, list | tuple) else [source])]
    return [Path(one) for one in flat if isinstance(one, str | PathLike)]


def scales_by_criterion(flags: Sequence[str]) -> dict[str, str]:
    """Each `--scale` under the criterion that it names, or under `*`."""
    parsed = ((_NAMED_SCALE.fullmatch(flag), flag) for flag in flags)
    return {named[1] if named else "*": named[2] if named else flag for named, flag in parsed}
