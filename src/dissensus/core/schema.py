"""What a model expects of its input, and where a file kept it."""

from dataclasses import dataclass
from typing import Literal, Self

import polars as pl

from dissensus.core.scale import Scale

FeatureKind = Literal["number", "category", "vector"]
VerdictKind = Literal["rating", "shares", "score"]
# Why a column has its role: a flag, a model's memory, the format, or its standard name.
Origin = Literal["flag", "model", "format", "name"]


@dataclass(frozen=True)
class Columns:
    """Where a file kept each thing. A model stores this, so that like files need no flags.

    Attributes:
        criterion: The column that says which question a row answers.
        judges: The raters or columns of the ratings file that are machines.
        round_to: The step that ratings were rounded to.
        pair: The two columns that name what a vote compares.
        multiple: The criteria are the labels of a question that allows several.
        repeats: Which of a rater's ratings of one item counts, where the user said.
        literal_verdicts: The model was fitted to verdicts in which `missing` held for levels alone, and in
            which a lone column of probabilities was scaled to one. It must go on getting them so.
    """

    text: tuple[str, ...] = ()
    item: tuple[str, ...] = ()
    rating: tuple[str, ...] = ()
    rater: str | None = None
    layout: str | None = None
    format: str | None = None
    missing: tuple[str, ...] = ()
    criterion: str | None = None
    judges: tuple[str, ...] = ()
    round_to: float | None = None
    cluster: str | None = None
    pair: tuple[str, ...] = ()
    multiple: bool = False
    repeats: str | None = None
    literal_verdicts: bool = False


@dataclass(frozen=True)
class Input:
    """An input beside the text: a feature's column, or a judge on one criterion and its scale.

    `width` is a vector's length.
    """

    name: str
    kind: FeatureKind | VerdictKind
    criterion: str = ""
    scale: Scale | None = None
    width: int = 0

    @classmethod
    def of(cls, name: str, feature: pl.Series) -> Self:
        width = feature.dtype.size if isinstance(feature.dtype, pl.Array) else 0
        return cls(name, cls.kind_of(feature), width=width)

    @staticmethod
    def kind_of(feature: pl.Series) -> FeatureKind:
        return (
            "vector" if feature.dtype == pl.Array else "category" if feature.dtype == pl.String else "number"
        )

    @property
    def is_judge(self) -> bool:
        return self.kind in ("rating", "shares", "score")


@dataclass(frozen=True)
class Schema:
    """One criterion's scale, and the inputs that a model of it reads."""

    scale: Scale
    columns: Columns
    has_context: bool
    has_text: bool = True
    inputs: tuple[Input, ...] = ()
    criterion: str = ""
