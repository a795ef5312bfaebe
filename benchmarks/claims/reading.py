"""The reader's stop for a scale that hinges on a stray value, which must let ordinary studies pass."""

from functools import cache

import numpy as np
import polars as pl

from claims import Design, false_alarm, power, shared, trial
from dissensus import DissensusError, read

# Here `raters` names a published study.
PUBLISHED = [
    Design(0, 0, name, items)
    for name in ("amazon", "convabuse", "csc", "dices", "popquorn", "sbic")
    for items in (20, 100, 400)
]
SIMULATED = [Design(levels, 3, "equal", items) for levels in (2, 3, 5, 7, 11) for items in (20, 100, 1000)]


def stops(items, ratings) -> bool:
    try:
        read(pl.DataFrame({"item": items, "rating": ratings}))
    except DissensusError:
        return True
    return False


def outcomes(items, ratings, rng, case):
    claim = f"Reading: the scale hinges on a stray value, {case}"
    yield false_alarm(claim, stops(items, ratings))
    slipped = ratings.copy()
    slipped[rng.integers(len(ratings))] = ratings.max() + 1
    yield power(claim, stops(items, slipped))
    if ratings.min() == 1:
        coded = np.where(np.arange(len(ratings)) % 30 == 0, -1, ratings)
        yield power(f"Reading: the scale hinges on a code of -1, {case}", stops(items, coded))


@trial(runs=300, quick=8, designs=SIMULATED)
def strays(design, rng):
    """Studies lean to one end, so that the other is often rare or unused."""
    items = np.arange(design.items).repeat(design.panel)
    views = rng.normal(rng.uniform(0.1, 0.9), 0.2, design.items)[items] + rng.normal(0, 0.15, len(items))
    steps = np.clip(np.floor(views * design.levels), 0, design.levels - 1).astype(int)
    yield from outcomes(items, steps + (design.levels not in (2, 11)), rng, "in simulated studies")


@cache
def published(name):
    return read(shared() / "splits" / name / "train.csv")


@trial(runs=270, designs=PUBLISHED, real=True)
def strays_in_published_studies(design, rng):
    study = published(design.raters)
    drawn = study.take(rng.choice(len(study), design.items, replace=False))
    levels = study.scale.values.astype(int)[drawn.steps]
    yield from outcomes(drawn.item_index, levels, rng, "in parts of published studies")
