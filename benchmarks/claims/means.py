"""The claims of `means` and `sample`."""

from dataclasses import replace

import numpy as np
import polars as pl
from scipy.special import ndtr

import dissensus
from claims import coverage, false_alarm, power, trial
from claims.world import simulate

SYSTEMS = ("a", "b", "c")
_SPREAD, _NOISE = 0.18, 0.12


def _level(design, positions):
    return np.clip((positions * design.levels).astype(int), 0, design.levels - 1)


def _verdicts(ids, **by_judge):
    frames = [pl.DataFrame({"item": ids, "judge": name, "rating": given}) for name, given in by_judge.items()]
    return pl.concat(frames, how="vertical_relaxed")


def _systems(design, rng, rated, *, gap=0, useless=False, chosen=False):
    """Three systems answer the same prompts; people rate `c` `gap` levels lower. The judge favours `a`.

    In half of the studies most ratings are at the top of the scale. Returns the items, the verdicts and each
    system's true shares.
    """
    panel = len(SYSTEMS) * design.panel
    shifts = rng.normal(rng.choice([0, 0.3]), 0.08 * (design.raters != "equal"), 2 * panel)
    world = simulate(replace(design, panel=panel), rng, item_spread=_SPREAD, noise=_NOISE, shifts=shifts)
    ratings = rng.permuted(world.frame["rating"].to_numpy().reshape(design.items, panel), axis=1)
    ratings = ratings.reshape(design.items, len(SYSTEMS), -1).swapaxes(0, 1).copy()
    ratings[2] = np.maximum(ratings[2] - gap, 0)
    edges = np.arange(1, design.levels)[:, None] / design.levels
    below = ndtr((edges - 0.5 - shifts) / np.hypot(_SPREAD, _NOISE)).mean(axis=1)
    shares = np.diff(below, prepend=0, append=1)
    lowered = np.bincount(np.maximum(np.arange(design.levels) - gap, 0), shares, design.levels)

    seen = (
        rng.random((3, design.items)) if useless else world.positions + rng.normal(0, 0.08, (3, design.items))
    )
    judged = _level(design, seen)
    judged[0] = np.minimum(judged[0] + max(1, design.levels // 5), design.levels - 1)
    order = np.argsort(rng.random((3, design.items)) - 2 * chosen * seen, axis=1)
    is_rated = order.argsort(axis=1) < rated
    ids = [f"{prompt}-{system}" for system in SYSTEMS for prompt in range(design.items)]
    items = pl.DataFrame(
        {
            "item": np.repeat(ids, design.panel),
            "system": np.repeat(SYSTEMS, design.items * design.panel),
            "rating": np.where(is_rated[..., None], ratings, np.nan).ravel(),
        }
    ).fill_nan(None)
    return items, _verdicts(ids, judge=judged.ravel()), np.array([shares, shares, lowered])


def _means(design, items, verdicts, **options):
    return _checked(items, verdicts=verdicts, by="system", scale=range(design.levels), **options)


def _covered(table, truth, prefix=""):
    return np.mean((table[f"{prefix}low"].to_numpy() <= truth) & (truth <= table[f"{prefix}high"].to_numpy()))


def _checked(*source, **options):
    """The result, and whether it took saying that the sample is random."""
    try:
        return dissensus.means(*source, **options), False
    except dissensus.DissensusError as error:
        if "not a random sample" not in str(error):
            raise
    return dissensus.means(*source, sample="random", **options), True


@trial(runs=180, quick=3)
def means(design, rng):
    items, verdicts, shares = _systems(design, rng, 40, gap=max(1, design.levels // 5))
    (result, stopped), truth = _means(design, items, verdicts), shares @ np.arange(design.levels)
    yield coverage("means: a mean, 40 of 200 rated", _covered(result.table, truth), 0.95)
    yield coverage("means: the ratings alone", _covered(result.table, truth, "human_"), 0.95)
    pairs = result.differences
    higher, lower = ([SYSTEMS.index(name) for name in pairs[side]] for side in ("higher", "lower"))
    yield coverage("means: a paired difference", _covered(pairs, truth[higher] - truth[lower]), 0.95)
    yield power("means: two groups clearly differ", pairs.filter(lower="c")["clear"].mean() or 0)
    yield power("means: the help was worth ratings", result.worth is not None)
    yield false_alarm("means: not a random sample", stopped)

    # With nothing to find: the systems are alike, and half of the judges are useless.
    useless = rng.random() < 0.5
    items, verdicts, shares = _systems(design, rng, 10, useless=useless)
    covered = _covered(_means(design, items, verdicts)[0].table, shares @ np.arange(design.levels))
    yield coverage("means: a mean, 10 of 200 rated", covered, 0.95)
    result = _means(design, *_systems(design, rng, 60, useless=useless)[:2])[0]
    yield false_alarm("means: two groups clearly differ", result.differences["clear"].any())
    if useless:
        yield false_alarm("means: the help was worth ratings", result.worth is not None)
    else:
        yield power(
            "means: not a random sample", _means(design, *_systems(design, rng, 40, chosen=True)[:2])[1]
        )


@trial(runs=72, quick=2)
def shares(design, rng):
    items, verdicts, shares = _systems(design, rng, 40)
    cut = int(0.8 * design.levels)
    result = _means(design, items, verdicts, cut=cut)[0]
    yield coverage("means: a share at a cut", _covered(result.table, shares[:, cut:].sum(axis=1)), 0.95)
    if design.levels <= 11:
        result = _means(design, items, verdicts, nominal=True)[0]
        yield coverage("means: a category's share", _covered(result.table, shares.ravel()), 0.95)
