"""Ratings as a matrix of items by raters, for tests of the audit."""

import numpy as np
import polars as pl

from dissensus.core.items import Items
from dissensus.core.ratings import Raters, Ratings
from dissensus.core.scale import Scale
from dissensus.jobs.audit.analysis import audit_raters
from dissensus.stats.patterns import Patterns


def coded(rows):
    return pl.DataFrame(
        np.array(rows, dtype=np.int32).reshape(-1, 3), ["item", "rater", "step"], orient="row"
    )


def from_matrix(steps, levels=5, ordered=True, groups=None, **more):
    """Items by raters, with -1 where a rater did not rate."""
    steps = np.asarray(steps)
    item, rater = np.nonzero(steps >= 0)
    return Ratings(
        Scale(tuple(range(levels)), ordered),
        Items(
            pl.DataFrame({"item": [f"i{number}" for number in range(len(steps))], "text": "", "context": ""})
        ),
        coded(np.column_stack([item, rater, steps[item, rater]])),
        Raters(tuple(f"r{number}" for number in range(steps.shape[1])), {"group": groups} if groups else {}),
        **more,
    )


def crowd(items, people, seed=0, shift=0.0):
    rng = np.random.default_rng(seed)
    seen = rng.uniform(0.5, 3.5, (items, 1)) + shift + rng.normal(0, 0.5, (items, people))
    return seen.round().clip(0, 4).astype(int)


def about_raters(steps, **more):
    ratings = from_matrix(steps, **more)
    return audit_raters(ratings, Patterns.of(ratings.counts), list(ratings.people.attributes))


def long_form(steps, **columns):
    item, rater = np.nonzero(steps >= 0)
    frame = pl.DataFrame({"item": item + 1, "rater": rater + 1, "rating": steps[item, rater]})
    return frame.with_columns(**{name: pl.lit(value) for name, value in columns.items()})


def width(estimate):
    return estimate.high - estimate.low
