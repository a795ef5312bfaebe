"""An audit's plain figures, which its findings, tables and page put into words."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
import polars as pl

from dissensus.core.arrays import Floats, Ints
from dissensus.core.estimate import Estimate
from dissensus.core.ratings import Ratings
from dissensus.stats.agreement.coefficients import Agreement
from dissensus.stats.agreement.parts import Parts
from dissensus.stats.intervals import wilson
from dissensus.stats.raters.concerns import Concern
from dissensus.stats.raters.groups import Groups
from dissensus.stats.raters.profiles import Consistency
from dissensus.stats.scoring.ceiling import Ceiling
from dissensus.stats.shares import shares_of, two_camps
from dissensus.stats.words import ContestedWord

Selection = Literal["answer", "disagreement"]

_EXAMPLES = 6
# A longer scale is shown by this many stretches.
_MOST_LEVELS, _STRETCHES = 11, 5


@dataclass(frozen=True)
class Splits:
    """How far the panels can be taken at their word.

    Attributes:
        unanimous_would_differ: On the unanimous items, the chance that two new raters differ.
        look_polarised: Items whose panel is in two camps; None on a nominal scale.
        of_which_real: How many of those are expected to be so among all raters.
        hidden: How many of the other items are.
        at_least_real: A 95% lower bound on the two together, which assumes nothing of how items vary.
            It is 1 where small panels are split beyond luck, but allow no firmer count.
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
        gold: The share of right answers, and their number, where any are known.
        ticks: For one label among several: how often a co-rater ticks it, when a rater does.
        selection: What the items that got more ratings stand out by, if they do.
        first_round: Then, how many of each item's ratings the comparisons rest on, if those can be told.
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
    words: tuple[ContestedWord, ...] = ()
    gold: tuple[Estimate, int] | None = None
    ticks: Estimate | None = None
    selection: Selection | None = None
    first_round: int | None = None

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

    def divided(self) -> pl.DataFrame:
        """The most polarising items whose own ratings bear that out, without copies."""
        scale, spread = self.ratings.scale, pl.col(self.spread)
        among = (pl.col(self.split) > 0) & (spread >= spread.filter(pl.col("n") > 1).mean() - 1e-9)
        if self.splits and self.splits.at_least_real:
            among = pl.lit(two_camps(shares_of(self.ratings.counts), scale))
        return _distinct(self._first(100 * _EXAMPLES, among, -pl.col(f"{self.split}_estimate"))).head(
            _EXAMPLES
        )

    @cached_property
    def stretches(self) -> dict[str, slice]:
        """The steps under each name: a level each or, on a long ordered scale, a range of them."""
        levels = self.ratings.scale.levels
        if len(levels) <= _MOST_LEVELS or not self.ratings.scale.ordered:
            return {level: slice(step, step + 1) for step, level in enumerate(levels)}
        ranges = np.array_split(np.arange(len(levels)), _STRETCHES)
        return {f"{levels[own[0]]} to {levels[own[-1]]}": slice(own[0], own[-1] + 1) for own in ranges}

    @cached_property
    def calibration_set(self) -> pl.DataFrame:
        """For each `level`, the items that most surely belong there, with the `share` of raters who said so.

        That share is over a half. Among equals the choice is random, since a file's first rows are alike.
        """
        counts, sizes = self.ratings.counts, self.items["n"].to_numpy()
        starts = [each.start for each in self.stretches.values()]
        votes = counts if len(starts) == counts.shape[1] else np.add.reduceat(counts, starts, axis=1)
        cells = np.flatnonzero(votes > np.maximum(sizes // 2, 1)[:, None])
        cells = np.random.default_rng(0).permutation(cells)
        rows, level = np.divmod(cells, len(starts))
        share, spread = votes.take(cells) / sizes[rows], self.items[self.spread].to_numpy()[rows].round(9)
        doubt = -wilson(share, sizes[rows])[0].round(9)
        by_level = (np.flatnonzero(level == each) for each in range(len(starts)))
        chosen = np.concatenate([own[_lowest(100, doubt[own], spread[own])] for own in by_level])
        names = pl.Series("level", list(self.stretches))
        found = _distinct(self.items[rows[chosen]].with_columns(names[level[chosen]], share=share[chosen]))
        return found.filter(pl.int_range(pl.len()).over("level") < -(-_EXAMPLES // len(names)))

    def _first(self, count: int, among: pl.Expr, order: pl.Expr) -> pl.DataFrame:
        rows, values = self.items.select(pl.arg_where(among).alias("row"), order.filter(among).alias("value"))
        return self.items[rows.gather(_lowest(count, values.to_numpy()))]


def _lowest(count: int, values: Floats, *among_equals: Floats) -> Ints:
    """The start of a stable sort, without sorting the rest."""
    last = np.partition(values, count)[count] if count < len(values) else np.inf
    rows = np.flatnonzero(~(values > last))
    return rows[np.lexsort([each[rows] for each in (*among_equals, values)])[:count]]


def names_of(ratings: Ratings) -> pl.DataFrame:
    """The columns that say which item a row is about."""
    design = ratings.units.design
    roles = {"part": design.group, "first": design.first, "second": design.second}
    own = [values.alias(name) for name, values in roles.items() if values is not None]
    return ratings.items.select("item", *own, "text", *["context"] * ratings.has_context)


def _distinct(items: pl.DataFrame) -> pl.DataFrame:
    """The first of each text, whatever its case, spacing and punctuation. Pairs differ by their sides too."""
    letters = pl.col("text").str.to_lowercase().str.replace_all(r"[\s\p{P}]+", "")
    key = pl.when(pl.col("text") != "").then(letters).otherwise("item")
    return items.filter(pl.struct(key, pl.col("^(first|second)$")).is_first_distinct())
