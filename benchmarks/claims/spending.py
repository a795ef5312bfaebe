"""`replay`'s findings, `plan`'s settled decisions, and estimates that allow for who rated."""

from dataclasses import replace

import numpy as np
import polars as pl
from scipy import stats

import dissensus
from claims import GRID, Design, coverage, false_alarm, power, shared, trial
from claims.world import simulate
from dissensus.stats.spending.savings import summarise

# A replay takes large panels, half of whose items teach the model.
REPLAYED = tuple(Design(levels, 15, raters, 400) for levels in (2, 5, 11) for raters in ("equal", "unequal"))


def _says(replay, words):
    return any(words in line for line in replay.conclusions())


@trial(runs=24, quick=0, designs=REPLAYED)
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


@trial(runs=150, designs=[each for each in REPLAYED if each.raters == "equal"])
def replayed_error(design, rng):
    """The error of raw shares from five is their sampling variance, over all such items."""
    varied, many = (
        simulate(replace(design, items=items), rng, noise=rng.choice([0.03, 0.3], items), item_spread=0.3)
        for items in (design.items, 5000)
    )
    found, below = dissensus.replay(varied.frame, scale=varied.scale, rounds=1), many.shares.cumsum(axis=1)
    error = next(point.error for point in found.findings.curves["raw"] if point.ratings == 5)
    truth = (below * (1 - below)).sum(axis=1).mean() / 5
    yield coverage("replay: a policy's error (other items)", error.low <= truth <= error.high, 0.95)


@trial(runs=200, real=True, designs=[Design(9, 20, "real", 300)])
def shuffled_reviews(design, rng):
    """Real ratings, dealt out again at random, so that no item differs from another."""
    ratings = dissensus.read(shared() / "splits/amazon/train.csv")
    rows = ratings.take(rng.permutation(len(ratings))[: design.items]).to_polars()
    rows = rows.select("item", pl.col("rating").shuffle(int(rng.integers(2**31))))
    found = dissensus.replay(rows, scale=ratings.scale, cut=rng.choice([None, 1]), rounds=2)
    yield false_alarm("replay: a saving, on shuffled reviews", _says(found, "a saving of"))
    yield false_alarm("replay: planning is better, on shuffled reviews", _says(found, "better at"))


@trial(runs=300, quick=3, designs=[Design(2, 15, "clustered", items) for items in (100, 200, 400)])
def replayed_clusters(design, rng):
    """Ten items of a cluster have the same true share, so their errors are alike."""
    clusters = np.arange(design.items) // 10
    shares = rng.random(design.items // 10)[clusters]
    error = ((rng.binomial(5, shares, (10, design.items)) / 5 - shares) ** 2).mean(axis=0)
    outcomes = dict.fromkeys(("constant", "raw", "even", "one_round"), dict.fromkeys((0, 5), error[:, None]))
    found = summarise(outcomes, np.full(design.items, 5), 5, 0, clusters, 0).reference.error
    yield coverage("replay: a policy's error (other clusters)", found.low <= 1 / 30 <= found.high, 0.95)


@trial(runs=36, quick=1, designs=[replace(each, panel=3) for each in REPLAYED])
def judges_save(design, rng):
    world = simulate(design, rng)
    for outcome, signal in ((false_alarm, 0.0), (power, 1.0)):
        score = signal * world.positions + rng.normal(0, 0.08, design.items)
        verdicts = pl.DataFrame({"item": np.arange(design.items), "judge": "a", "score": score})
        found = dissensus.replay(world.frame, scale=world.scale, verdicts=verdicts, rounds=1)
        yield outcome("replay: judges save ratings", found.findings.inputs_save.low > 0)


def labelled(world, cut, estimated):
    table, yes = estimated.to_polars(), world.shares[:, cut:].sum(axis=1) > 0.5
    said_yes, expected = (table["label"] == "yes").to_numpy(), estimated.to_dict()["expected"]
    yield from borne_out("right labels", (said_yes == yes).mean(), expected["accuracy"])
    yield from borne_out("precision", yes[said_yes].mean(), expected["precision"])
    yield from borne_out("recall", said_yes[yes].mean(), expected["recall"])
    of_five = stats.binom.sf(2, 5, world.shares[:, cut:].sum(axis=1).clip(max=1))
    foreseen = estimated.to_dict()["expected_by_panel"][4]["recall"]
    yield from borne_out("recall by five new raters", of_five[said_yes].sum() / of_five.sum(), foreseen)
    if len(world.scale) not in (5, 11):
        return
    levels = dissensus.estimate(world.frame, scale=world.scale).to_polars()
    right = levels["label"].cast(int).to_numpy() == world.shares.argmax(axis=1)
    yield from borne_out("right levels, with no cut", right.mean(), levels["confidence"].mean())


def borne_out(claim, real, expected):
    yield coverage(f"estimate: {claim}, real over expected", real / expected, 1.0)


@trial(runs=36, quick=2, designs=GRID)
def estimates(design, rng):
    world, cut = simulate(design, rng), design.levels // 2
    estimated = dissensus.estimate(world.frame, scale=world.scale, cut=cut)
    table = estimated.to_polars()
    covered = (table["low_mean"].to_numpy() <= world.means) & (world.means <= table["high_mean"].to_numpy())
    yield coverage("estimate: the mean, given who rated (the pool's other raters)", covered.mean(), 0.9)
    yield from labelled(world, cut, estimated)
    reasons = dissensus.plan(world.frame, scale=world.scale, cut=cut, budget=1).to_polars()["reason"]
    said_yes, yes = (reasons == "settled: yes").to_numpy(), world.shares[:, cut:].sum(axis=1) > 0.5
    yield false_alarm("plan: an item is settled as yes", said_yes[~yes].mean())
    yield power("plan: an item is settled as yes", said_yes[yes].mean())
