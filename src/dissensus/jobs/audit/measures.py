"""An audit's plain figures, which its findings, tables and page put into words."""

from dataclasses import dataclass

import polars as pl

from dissensus.core.ratings import Ratings
from dissensus.stats.agreement.coefficients import Agreement
from dissensus.stats.agreement.parts import Parts
from dissensus.stats.raters.concerns import Concern
from dissensus.stats.raters.groups import Groups
from dissensus.stats.raters.profiles import Consistency
from dissensus.stats.scoring.ceiling import Ceiling


@dataclass(frozen=True)
class Splits:
    """How far the panels can be taken at their word.

    Attributes:
        unanimous_would_differ: On the unanimous items, the chance that two new raters differ.
        look_polarised: Items whose panel is in two camps; None on a nominal scale.
        of_which_real: How many of those are expected to be so among all raters.
        hidden: How many of the other items are.
        at_least_real: A 95% lower bound on the two together, which assumes nothing of how items vary.
    """

    unanimous: int
    unanimous_would_differ: float | None
    look_polarised: int | None = None
    of_which_real: float | None = None
    hidden: float | None = None
    at_least_real: int | None = None


@dataclass(frozen=True, eq=False, repr=False)
class Measures:
    """
    Attributes:
        items: A row a rated item, in input order: the table of `--items`.
        raters: A row a known rater: the table of `--raters`.
        bloc: Raters who depart from the rest together, and so hold a view.
        groups: By the column of each rater attribute.
    """

    ratings: Ratings
    agreement: Agreement
    items: pl.DataFrame
    raters: pl.DataFrame
    splits: Splits | None
    consistency: Consistency | None
    concerns: tuple[Concern, ...]
    bloc: tuple[str, ...]
    groups: dict[str, Groups]
    parts: Parts | None
    ceiling: Ceiling

    @property
    def alpha(self) -> dict[str, float | None]:
        """Krippendorff's alpha: `nominal`, `ordinal` and `interval`; None where it is undefined."""
        return self.agreement.alpha

    @property
    def split(self) -> str:
        """The measure that makes an item polarising."""
        return "opposition" if self.ratings.scale.ordered else "entropy"

    @property
    def spread(self) -> str:
        """The measure that makes an item agreed."""
        return "variance" if self.ratings.scale.ordered else "entropy"

    def most_polarising(self, count: int = 10) -> pl.DataFrame:
        """Items on which raters differed, by estimated opposition or, on a nominal scale, entropy."""
        return self._first(count, pl.col("minority_share") > 0, -pl.col(f"{self.split}_estimate"))

    def most_agreed(self, count: int = 10) -> pl.DataFrame:
        """Items with two ratings or more, by lowest estimated variance or, on a nominal scale, entropy."""
        return self._first(count, pl.col("n") > 1, pl.col(f"{self.spread}_estimate"))

    def _first(self, count: int, among: pl.Expr, order: pl.Expr) -> pl.DataFrame:
        position = self.items.select(pl.arg_where(among).sort_by(order.filter(among), maintain_order=True))
        return self.items[position.to_series().head(count)]
