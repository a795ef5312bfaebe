"""`replay`'s findings, `plan`'s settled decisions, and estimates that allow for who rated."""

from dataclasses import replace

import numpy as np
import polars as pl

import dissensus
from claims import GRID, Design, coverage, false_alarm, power, trial
from claims.world import simulate

# A replay takes large panels, half of whose items teach the model.
REPLAYED = tuple(Design(levels, 15, raters, 400) for levels in (2, 5, 11) for raters in ("equal", "unequal"))


def _says(replay, words):
    return any(words in line for line in replay.conclusions())


@trial(runs=48, quick=0, designs=REPLAYED)
def replay(design, rng):
    cut = design.levels // 2 if rng.random() < 0.5 else None
    alike = simulate(design, rng, item_spread=0)
    found = dissensus.replay(alike.frame, scale=alike.scale, cut=cut, rounds=2)
    yield false_alarm("replay: estimating saves ratings", _says(found, "a saving of"))
    yield false_alarm("replay: planning is better", _says(found, "better at"))

    varied = simulate(design, rng, noise=rng.choice([0.03, 0.3], design.items), item_spread=0.3)
    found = dissensus.replay(varied.frame, scale=varied.scale, cut=cut, rounds=2)
    yield power("replay: estimating saves ratings", _says(found, "a saving of"))
    yield power("replay: planning is better", _says(found, "better at"))
    if cut is None and design.raters == "equal":
        # The error of raw shares from five is their sampling variance, over all such items.
        many = replace(design, items=5000)
        below = simulate(many, rng, noise=rng.choice([0.03, 0.3], many.items), item_spread=0.3).shares.cumsum(
            1
        )
        error = next(point.error for point in found.found.curves["raw"] if point.ratings == 5)
        truth = (below * (1 - below)).sum(axis=1).mean() / 5
        yield coverage("replay: a policy's error (other items)", error.low <= truth <= error.high, 0.95)


@trial(runs=36, quick=1, designs=[replace(each, panel=3) for each in REPLAYED])
def judges_save(design, rng):
    world = simulate(design, rng)
    for outcome, signal in ((false_alarm, 0.0), (power, 1.0)):
        score = signal * world.positions + rng.normal(0, 0.08, design.items)
        verdicts = pl.DataFrame({"item": np.arange(design.items), "judge": "a", "score": score})
        found = dissensus.replay(world.frame, scale=world.scale, verdicts=verdicts, rounds=1)
        yield outcome("replay: judges save ratings", found.found.inputs_save.low > 0)


@trial(runs=72, quick=2, designs=GRID)
def estimates(design, rng):
    world, cut = simulate(design, rng), design.levels // 2
    table = dissensus.estimate(world.frame, scale=world.scale, cut=cut).to_polars()
    covered = (table["low_mean"].to_numpy() <= world.means) & (world.means <= table["high_mean"].to_numpy())
    yield coverage("estimate: the mean, given who rated (the pool's other raters)", covered.mean(), 0.9)
    reasons = dissensus.plan(world.frame, scale=world.scale, cut=cut, budget=1).to_polars()["reason"]
    said_yes, yes = (reasons == "settled: yes").to_numpy(), world.shares[:, cut:].sum(axis=1) > 0.5
    yield false_alarm("plan: an item is settled as yes", said_yes[~yes].mean())
    yield power("plan: an item is settled as yes", said_yes[yes].mean())
