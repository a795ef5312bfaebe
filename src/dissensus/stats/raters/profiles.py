"""Each rater against the others who rated the same items, and against their own repeats.

Everything is a sum over the ratings, so the cost is linear in their number whatever the panels' sizes.
"""

from dataclasses import dataclass

import numpy as np
import polars as pl
from scipy.special import chdtri, stdtr, stdtrit

from dissensus.core.arrays import Floats, Ints
from dissensus.core.ratings import Ratings
from dissensus.stats.intervals import Bounds, mean_of, wilson
from dissensus.stats.multiplicity import adjusted
from dissensus.stats.raters.co_ratings import CoRatings
from dissensus.stats.raters.gold import Checks
from dissensus.stats.raters.offsets import from_the_median
from dissensus.stats.shares import shares_of, variance

FEWEST_FOR_INTERVAL = 3
FEWEST_FOR_NOISE = 8

# A rater's spread is blended with this many ratings of everyone's, so that a lucky run is not certainty.
_BORROWED = 3
_FALSE_DISCOVERIES = 0.05
# In standard deviations of all the ratings.
_GAP_THAT_MATTERS = 0.4


def profiles(
    ratings: Ratings, co: CoRatings, offsets: Floats | None, checks: Checks | None = None
) -> pl.DataFrame:
    """A row a rater. Intervals are 95%, and a figure that the ratings cannot support is null.

    `offsets` is None on a nominal scale.
    """
    shared = co.shared
    columns = {
        "rater": pl.Series(ratings.raters, dtype=pl.String),
        "n": np.bincount(ratings.rater_index + 1, minlength=co.raters + 1)[1:],
        "n_shared": shared.astype(int),
        "pool": pl.Series(co.pools).replace(0, None),
        **_share("agreement", co.totals(lambda part: [part.others_alike])[0], shared),
    }
    if offsets is not None:
        with np.errstate(divide="ignore", invalid="ignore"):
            # Which side of a pair comes first is arbitrary, so no rater of pairs rates higher.
            columns |= ({} if ratings.units.design.is_paired else _leaning(co, offsets)) | _noise(co, shared)
    if checks is not None:
        columns["n_gold"] = checks.asked.astype(int)
        columns |= _share("gold_accuracy", checks.total(checks.right), checks.asked)
    repeats = repeated(ratings)
    rater = repeats["rater"].to_numpy()
    pairs = np.bincount(rater, minlength=co.raters)
    same = np.bincount(rater, repeats["same"].to_numpy(), minlength=co.raters)
    return pl.DataFrame(columns | {"n_repeated": pairs} | _share("consistency", same, pairs)).fill_nan(None)


def gap_that_matters(counts: Ints) -> float:
    """In steps. With ratings enough, nearly everyone is beyond chance by a gap that nobody would notice."""
    return _GAP_THAT_MATTERS * float(np.sqrt(variance(shares_of(np.einsum("nk->k", counts)))))


def repeated(ratings: Ratings) -> pl.DataFrame:
    """For each item that a rater saw again, `same`: the share of earlier answers equal to their last."""
    keys = ["item", "rater"]
    if ratings.repeats.is_empty():
        return pl.DataFrame(schema={"item": pl.Int32, "rater": pl.Int32, "same": pl.Float64})
    return (
        ratings.repeats.filter(pl.col("rater") >= 0)
        .join(ratings.table.select(*keys, last="step"), on=keys)
        .group_by(keys)
        .agg(same=(pl.col("step") == pl.col("last")).mean())
        .sort(keys)
    )


@dataclass(frozen=True)
class Consistency:
    """On the items that a rater saw again: how often they matched themselves, and their co-raters.

    Attributes:
        steady: Whether they match themselves more than each other, beyond chance.
    """

    repeated: int
    with_self: float
    low: float
    high: float
    with_others: float | None = None
    steady: bool = False


def consistency(ratings: Ratings, co: CoRatings) -> Consistency | None:
    repeats = repeated(ratings)
    if repeats.is_empty():
        return None
    shared = pl.DataFrame({"item": co.item, "rater": co.rater, "alike": co.others_alike})
    shared = shared.join(repeats, on=["item", "rater"], maintain_order="left")
    same = repeats["same"].to_numpy()
    by_item, by_repeat = np.bincount(repeats["item"].to_numpy(), same - same.mean()), same - same.mean()
    # Repeats of one item are alike, and so count for fewer: the design effect.
    effective = len(same) / max(1, float(by_item @ by_item) / max(float(by_repeat @ by_repeat), 1e-9))
    value, low, high = map(float, (same.mean(), *wilson(same.mean(), effective)))
    if shared.is_empty():
        return Consistency(repeats.height, value, low, high)
    item, alike = shared["item"].to_numpy(), shared["alike"].to_numpy()
    clusters = item if co.clusters is None else co.clusters[item]
    lead = mean_of(shared["same"].to_numpy() - alike, Bounds(-1, 1, 3), clusters)
    return Consistency(repeats.height, value, low, high, float(alike.mean()), bool(lead and lead.low > 0))


def _share(name: str, hits: Floats | Ints, trials: Floats | Ints) -> dict[str, Floats]:
    share = hits / np.where(trials > 0, trials, np.nan)
    return dict(zip((name, f"{name}_low", f"{name}_high"), (share, *wilson(share, trials)), strict=True))


def _leaning(co: CoRatings, offsets: Floats) -> dict[str, Floats | pl.Series]:
    """`offset` is the mean number of steps above the typical rater."""
    gap = co.by_row(lambda part: part.gaps(offsets))
    mean, degrees, span = co.total(gap) / co.shared, np.maximum(co.shared - 1, 0), co.levels - 1
    gap -= mean.take(co.rater)
    error = np.sqrt(_blended(co.squares(gap), degrees) / co.shared)
    offset, error = from_the_median(mean, np.where(co.shared < FEWEST_FOR_INTERVAL, np.nan, error), co.pools)
    # Among thousands of raters, hundreds would pass a plain test by luck.
    beyond_chance = adjusted(2 * stdtr(degrees + _BORROWED, -np.abs(offset / error))) <= _FALSE_DISCOVERIES
    leans = beyond_chance & (np.abs(offset) >= gap_that_matters(co.counts)) & (not co.is_rare)
    half = stdtrit(degrees + _BORROWED, 0.975) * error
    return {
        "leaning": pl.Series([None, "higher", "lower"]).gather(leans * np.where(offset > 0, 1, 2)),
        "offset": offset.clip(-span, span),
        "offset_low": np.maximum(offset - half, -span),
        "offset_high": np.minimum(offset + half, span),
    }


def _noise(co: CoRatings, shared: Floats) -> dict[str, Floats]:
    """The scatter, in steps, about the rater's own straight line on the co-raters' mean.

    The line absorbs whatever is steady: rating higher, using less of the scale, even reading it upside down.
    """
    _, others_squares, products = co.moments
    sloped = others_squares > 1e-9
    slope = np.where(sloped, products / others_squares, 0)

    def powers(part: CoRatings) -> list[Floats]:
        own, others = co.centred(part)
        squares = (own - slope.take(part.rater) * others) ** 2
        return [squares, squares**2]

    (squares, fourths), degrees = co.totals(powers), np.maximum(shared - 1 - sloped, 0)
    scatter = np.where(shared >= FEWEST_FOR_NOISE, squares / degrees, np.nan)

    # Residuals on a short scale are far from normal, and heavy tails cost degrees of freedom.
    typical = max(3.0, np.nan_to_num(fourths.sum() * shared.sum() / squares.sum() ** 2))
    own_kurtosis = np.where(squares > 1e-9, fourths * shared / squares**2, typical)
    kurtosis = (shared * own_kurtosis + 30 * typical) / (shared + 30)
    effective = 2 * degrees / (kurtosis - 1)
    cautious = np.maximum(scatter, _blended(squares, degrees))
    return {
        "noise": np.sqrt(scatter).round(9),
        "noise_low": np.sqrt(scatter * effective / chdtri(effective, 0.025)).round(9),
        "noise_high": np.sqrt(cautious * effective / chdtri(effective, 0.975)).round(9),
        "correlation": np.where(shared >= FEWEST_FOR_NOISE, co.correlation, np.nan),
    }


def _blended(squares: Floats, degrees: Floats) -> Floats:
    return (squares + _BORROWED * squares.sum() / degrees.sum()) / (degrees + _BORROWED)
