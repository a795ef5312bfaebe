"""Each rater against the others who rated the same items, and against their own repeats.

Everything is a sum over the ratings, so the cost is linear in their number whatever the panels' sizes.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.special import chdtri, stdtr, stdtrit

from dissensus.core.arrays import Bools, Floats, Ints
from dissensus.core.ratings import Ratings

FEWEST_FOR_INTERVAL = 3
FEWEST_FOR_NOISE = 8

_Z = 1.959964
# A rater's spread is blended with this many ratings of everyone's, so that a lucky run is not certainty.
_BORROWED = 3
_FALSE_DISCOVERIES = 0.05


@dataclass(frozen=True, eq=False)
class CoRatings:
    """A row for each known rater's rating of an item that someone else rated too."""

    raters: int
    item: Ints
    rater: Ints
    step: Ints
    others_mean: Floats
    others_alike: Floats

    @classmethod
    def of(cls, ratings: Ratings) -> Self:
        counts = ratings.counts
        sizes, sums = counts.sum(axis=1), counts @ np.arange(counts.shape[1])
        kept = (ratings.rater_index >= 0) & (sizes[ratings.item_index] > 1)
        item, rater, step = ratings.item_index[kept], ratings.rater_index[kept], ratings.steps[kept]
        others = sizes[item] - 1
        return cls(
            len(ratings.raters),
            item,
            rater,
            step,
            (sums[item] - step) / others,
            (counts[item, step] - 1) / others,
        )

    def total(self, values: Floats | Ints | None = None) -> Floats:
        return np.bincount(self.rater, values, minlength=self.raters).astype(float)

    def pools(self) -> Ints:
        """Raters linked by any chain of shared items form a pool: 1 is the largest, and 0 is none."""
        nodes = self.raters + int(self.item.max(initial=0)) + 1
        links = coo_array(
            (np.ones(len(self.item), bool), (self.rater, self.raters + self.item)), (nodes, nodes)
        )
        label = connected_components(links, directed=False)[1][: self.raters]
        linked = self.total() > 0
        _, pool, sizes = np.unique(label[linked], return_inverse=True, return_counts=True)
        numbers = np.zeros(self.raters, dtype=int)
        numbers[linked] = np.argsort(np.argsort(-sizes, kind="stable"))[pool] + 1
        return numbers


def profiles(ratings: Ratings, co: CoRatings) -> pl.DataFrame:
    """A row a rater. Intervals are 95%, and a figure that the ratings cannot support is null."""
    shared, pools = co.total(), co.pools()
    known = ratings.rater_index[ratings.rater_index >= 0]
    columns = {
        "rater": pl.Series(ratings.raters, dtype=pl.String),
        "n": np.bincount(known, minlength=co.raters),
        "n_shared": shared.astype(int),
        "pool": pl.Series(pools).replace(0, None),
        **_share("agreement", co.total(co.others_alike), shared),
    }
    if ratings.scale.ordered:
        with np.errstate(divide="ignore", invalid="ignore"):
            columns |= _strictness(co, shared, len(ratings.scale) - 1) | _noise(co, shared)
    repeats = repeated(ratings)
    rater = repeats["rater"].to_numpy()
    pairs = np.bincount(rater, minlength=co.raters)
    same = np.bincount(rater, repeats["same"].to_numpy(), minlength=co.raters)
    return pl.DataFrame(columns | {"n_repeated": pairs} | _share("consistency", same, pairs)).fill_nan(None)


def repeated(ratings: Ratings) -> pl.DataFrame:
    """For each item that a rater saw again, `same`: the share of earlier answers equal to their last."""
    keys = ["item", "rater"]
    return (
        ratings.repeats.filter(pl.col("rater") >= 0)
        .join(ratings.table.select(*keys, last="step"), on=keys)
        .group_by(keys)
        .agg(same=(pl.col("step") == pl.col("last")).mean())
        .sort(keys)
    )


@dataclass(frozen=True)
class Consistency:
    """On the items that a rater saw again: how often they matched themselves, and their co-raters."""

    repeated: int
    with_self: float
    low: float
    high: float
    with_others: float | None


def consistency(ratings: Ratings, co: CoRatings) -> Consistency | None:
    repeats = repeated(ratings)
    if repeats.is_empty():
        return None
    shared = pl.DataFrame({"item": co.item, "rater": co.rater, "alike": co.others_alike})
    alike = shared.join(repeats, on=["item", "rater"], how="semi")["alike"].to_numpy()
    share = _share("", repeats["same"].to_numpy().sum(keepdims=True), np.array([repeats.height]))
    value, low, high = (float(each[0]) for each in share.values())
    return Consistency(repeats.height, value, low, high, float(alike.mean()) if len(alike) else None)


def _share(name: str, hits: Floats | Ints, trials: Floats | Ints) -> dict[str, Floats]:
    """With Wilson's interval, which errs on the wide side where a trial can be a partial hit."""
    with np.errstate(divide="ignore", invalid="ignore"):
        share = hits / trials
        centre = (hits + _Z**2 / 2) / (trials + _Z**2)
        half = _Z * np.sqrt(trials * share * (1 - share) + _Z**2 / 4) / (trials + _Z**2)
    return {
        name: share,
        f"{name}_low": (centre - half).clip(0, 1),
        f"{name}_high": (centre + half).clip(0, 1),
    }


def _strictness(co: CoRatings, shared: Floats, span: int) -> dict[str, Floats | pl.Series]:
    """The mean number of steps above the co-raters' mean."""
    gap = co.step - co.others_mean
    mean = co.total(gap) / shared
    squares, freedom = co.total((gap - mean[co.rater]) ** 2), np.maximum(shared - 1, 0)
    error = np.sqrt(_blended(squares, freedom) / shared)
    error[shared < FEWEST_FOR_INTERVAL] = np.nan
    half = stdtrit(freedom + _BORROWED, 0.975) * error
    beyond_chance = _discoveries(2 * stdtr(freedom + _BORROWED, -np.abs(mean / error)))
    return {
        "strictness": mean,
        "strictness_low": np.maximum(mean - half, -span),
        "strictness_high": np.minimum(mean + half, span),
        "leaning": pl.Series([None, "strict", "lenient"]).gather(beyond_chance * np.where(mean > 0, 1, 2)),
    }


def _noise(co: CoRatings, shared: Floats) -> dict[str, Floats]:
    """The scatter, in steps, about the rater's own straight line on the co-raters' mean.

    The line absorbs whatever is steady: rating higher, using less of the scale, even reading it upside down.
    """
    own, others = (x - (co.total(x) / shared)[co.rater] for x in (co.step, co.others_mean))
    own_squares, others_squares, products = co.total(own**2), co.total(others**2), co.total(own * others)
    sloped = others_squares > 1e-9
    residuals = own - np.where(sloped, products / others_squares, 0)[co.rater] * others
    squares, freedom = co.total(residuals**2), np.maximum(shared - 1 - sloped, 0)
    variance = np.where(shared >= FEWEST_FOR_NOISE, squares / freedom, np.nan)

    # Residuals on a short scale are far from normal, and heavy tails cost degrees of freedom.
    fourths = co.total(residuals**4)
    typical = max(3.0, np.nan_to_num(fourths.sum() * shared.sum() / squares.sum() ** 2))
    own_kurtosis = np.where(squares > 1e-9, fourths * shared / squares**2, typical)
    kurtosis = (shared * own_kurtosis + 30 * typical) / (shared + 30)
    effective = 2 * freedom / (kurtosis - 1)
    cautious = np.maximum(variance, _blended(squares, freedom))
    follows = products / np.sqrt(own_squares * others_squares)
    return {
        "noise": np.sqrt(variance).round(9),
        "noise_low": np.sqrt(variance * effective / chdtri(effective, 0.025)).round(9),
        "noise_high": np.sqrt(cautious * effective / chdtri(effective, 0.975)).round(9),
        "correlation": np.where(sloped & (shared >= FEWEST_FOR_NOISE), follows.clip(-1, 1), np.nan),
    }


def _blended(squares: Floats, freedom: Floats) -> Floats:
    return (squares + _BORROWED * squares.sum() / freedom.sum()) / (freedom + _BORROWED)


def _discoveries(p_values: Floats) -> Bools:
    """Benjamini and Hochberg's rule: among thousands of raters, hundreds would pass a plain test by luck."""
    tested = np.sort(p_values[~np.isnan(p_values)])
    passing = tested[tested <= _FALSE_DISCOVERIES * np.arange(1, len(tested) + 1) / len(tested)]
    return p_values <= passing.max(initial=-1.0)
