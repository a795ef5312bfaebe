"""What the audit says of single raters and of their groups."""

from dataclasses import replace

import numpy as np
import polars as pl

from claims import GRID, coverage, false_alarm, power, trial
from claims.audit import (
    EQUAL,
    FEW_RATERS,
    ITEM_SPREAD,
    NOISE,
    audit_of,
    audited,
    chances,
    coded,
    holds,
    normal_grid,
    population,
    published,
    says,
    shift_spread,
)
from claims.world import simulate


@trial(runs=144, quick=4, designs=EQUAL)
def equal_raters(design, rng):
    """Then one of them rates a fifth of the scale lower."""
    result = audited(simulate(design, rng).frame, design)
    truth = population(design.levels, 0.0)
    yield coverage(
        "Alpha (other items, the same raters)", holds(result.agreement.same_raters, truth["ordinal"]), 0.95
    )
    yield false_alarm("A rater rates higher or lower", not says(result, "No rater clearly"))
    raters = result.raters
    covered = (raters["agreement_low"] <= truth["pair"]) & (raters["agreement_high"] >= truth["pair"])
    yield coverage("A rater's agreement (other items)", covered.mean(), 0.95)
    noise = np.sqrt((raters["noise"] ** 2).mean())
    yield coverage(
        "A rater's noise (other items)",
        ((raters["noise_low"] <= noise) & (raters["noise_high"] >= noise)).mean(),
        0.95,
    )

    shifts = np.append(-0.2, np.zeros(design.panel + 1))
    leaning = set(
        audited(simulate(design, rng, shifts=shifts).frame, design).raters.drop_nulls("leaning")["rater"]
    )
    yield power("A rater rates higher or lower", "r0" in leaning)
    yield false_alarm("Others stand out beside one lower rater", bool(leaning - {"r0"}))


@trial(runs=72, quick=4)
def offsets(design, rng):
    world = simulate(design, rng)
    position, weights = normal_grid(ITEM_SPREAD, 40)
    means = weights @ chances(design.levels, 0.5 + world.shifts[:, None] + position) @ world.scale
    raters = audited(world.frame, design).raters
    true = pl.lit(means[raters["rater"].str.slice(1).cast(int)])
    covered = raters.with_columns(true=true).select(
        (pl.col("true") - pl.col("true").median().over("pool")).is_between("offset_low", "offset_high").mean()
    )
    yield coverage("A rater's offset (other items)", covered.item(), 0.95)


@trial(runs=72, quick=4)
def careless_raters(design, rng):
    """One rater at a time. Everyone is timed, and some are steadily quicker than others."""
    frame = simulate(design, rng).frame
    rating, item, rater = (frame[name].to_numpy() for name in ("rating", "item", "rater"))
    own, source = rater == "r0", frame.filter(pl.col("rater") == "r0")

    def named(changed, kinds, who="r0", **options):
        found = audited(changed, design, **options).concerns
        return any(each.rater == who and each.kind in kinds for each in found)

    def answering(answers):
        return frame.with_columns(rating=np.where(own, answers, rating))

    shuffled = answering(rng.permutation(rating))
    yield power("One answer throughout", named(answering(rng.integers(design.levels)), ["constant"]))
    yield power("A rater is of concern", named(shuffled, ["unrelated", "reversed"]))
    yield power(
        "A rater is of concern, on a nominal scale", named(shuffled, ["unrelated", "reversed"], nominal=True)
    )
    yield power("Scale used backwards", named(answering(design.levels - 1 - rating), ["reversed"]))
    yield power(
        "Copying", named(pl.concat([frame, source.with_columns(rater=pl.lit("copy"))]), ["copying"], "copy")
    )

    who = np.unique(rater, return_inverse=True)[1]
    log_seconds = 3 + rng.normal(0, 0.5, who.max() + 1)[who] + rng.normal(0, 0.5, design.items)[item]
    seconds = np.exp(log_seconds + rng.normal(0, 0.5, len(item)))
    for outcome, times in (
        (false_alarm, seconds),
        (power, np.where(own, rng.uniform(0.5, 2, len(own)), seconds)),
    ):
        timed = frame.with_columns(seconds=times)
        yield outcome(
            "Implausible speed", any(each.kind == "speed" for each in audited(timed, design).concerns)
        )


@trial(runs=180, quick=8)
def minority_view(design, rng):
    """A fifth of the raters see three items in ten the other way round, or much higher."""
    frame = simulate(design, rng).frame
    member, contested = pl.col("rater").str.slice(1).cast(int) % 5 == 0, pl.col("item") % 10 < 3
    top = design.levels - 1
    view = (
        top - pl.col("rating") if rng.random() < 0.5 else (pl.col("rating") + design.levels // 2).clip(0, top)
    )
    result = audited(
        frame.with_columns(rating=pl.when(member & contested).then(view).otherwise("rating")), design
    )
    yield false_alarm(
        "A rater with a minority view is of concern", result.raters.filter(member)["concern"].count() > 0
    )


@trial(runs=180, quick=3)
def groups(design, rng):
    """Two attributes that mean nothing; then one whose first group is a tenth of the scale higher."""
    pool, number = max(20, 4 * design.panel), pl.col("rater").str.slice(1).cast(int)
    shifts = rng.normal(0, shift_spread(design), pool)
    labels = {"side": number % 2, "team": number % 3}
    null = audited(
        simulate(design, rng, shifts=shifts).frame.with_columns(**labels), design, ["side", "team"]
    )
    yield false_alarm("Groups of raters differ", says(null, "differ by more than chance"))
    frame = simulate(design, rng, shifts=shifts + 0.1 * (np.arange(pool) % 2)).frame
    yield power(
        "Groups of raters differ",
        says(audited(frame.with_columns(**labels), design, ["side"]), "differ by more than chance"),
    )


@trial(runs=432, quick=6)
def repeats(design, rng):
    """Raters see every item again. Without views of their own, they match themselves no more than others."""
    world = simulate(design, rng)
    item, shift = world.frame["item"].to_numpy(), world.shifts[world.frame["rater"].str.slice(1).cast(int)]

    def shown_twice(view):
        centres = world.positions[item] + shift + view
        seen = (centres + rng.normal(0, NOISE, (2, len(item)))) * design.levels
        earlier, last = seen.clip(0, design.levels - 1).astype(int)
        return audited(world.frame.with_columns(rating=last), design, repeats=earlier).consistency

    if design.raters == "equal":
        found = shown_twice(0.0)
        yield false_alarm("Disagreement is partly a steady view", found.steady)
        yield coverage(
            "Raters match themselves (other items)",
            holds(found, population(design.levels, 0.0)["pair"]),
            0.95,
        )
    yield power("Disagreement is partly a steady view", shown_twice(rng.normal(0, NOISE, len(item))).steady)


def changed(result, rater=None):
    return [each for each in result.concerns if each.kind == "changed" and rater in (None, each.rater)]


def with_lapse(ratings, rater, how, rng):
    """The rater's last third turns `constant`, `uniform` or `random` from the overall shares."""
    steps, own = ratings.steps.copy(), np.flatnonzero(ratings.rater_index == rater)
    last = own[np.argsort(ratings.table["time"].cast(int).to_numpy()[own])][2 * len(own) // 3 :]
    steps[last] = {
        "constant": rng.choice(steps),
        "uniform": rng.integers(len(ratings.scale), size=len(last)),
        "random": rng.choice(steps, len(last)),
    }[how]
    return replace(ratings, table=ratings.table.with_columns(step=steps))


def at_random_times(ratings, rng):
    return replace(
        ratings,
        table=ratings.table.with_columns(time=pl.Series(rng.permutation(ratings.table.height)).cast(str)),
    )


def lapses(ratings, rater, rng, where=""):
    yield false_alarm(f"A rater changed part-way{where}", bool(changed(audit_of(ratings))))
    for how in ("constant", "uniform", "random"):
        result = audit_of(with_lapse(ratings, rater, how, rng))
        found = changed(result, ratings.raters[rater])
        yield power(f"A rater turned {how} for the last third{where}", bool(found))
        yield false_alarm(f"Another rater changed, beside that one{where}", len(changed(result)) > len(found))


@trial(runs=192, quick=3, designs=FEW_RATERS)
def changes(design, rng):
    """Everyone gives 300 ratings, in an order of their own."""
    shifts = rng.normal(0, shift_spread(design), 3 * design.panel)
    ratings = coded(simulate(replace(design, items=900), rng, shifts=shifts).frame, design)
    yield from lapses(at_random_times(ratings, rng), 0, rng)


@trial(runs=144, quick=3, designs=FEW_RATERS)
def changing_items(design, rng):
    """The raters stay as they were. The last third of the items is harder, lower, or all alike."""
    shifts = rng.normal(0, shift_spread(design), 3 * design.panel)
    first = simulate(replace(design, items=600), rng, shifts=shifts).frame
    later = [{"noise": 3 * NOISE}, {"item_spread": 0.03}, {"shifts": shifts - 0.3}][rng.integers(3)]
    last = simulate(replace(design, items=300), rng, **{"shifts": shifts} | later).frame
    frame = pl.concat([first, last.with_columns(pl.col("item") + 600)]).with_columns(
        time=pl.col("item").cast(str)
    )
    yield false_alarm(
        "A rater changed part-way, where only the items did", bool(changed(audited(frame, design)))
    )


@trial(runs=240, quick=3, designs=[each for each in EQUAL if each.levels < 101])
def gold(design, rng):
    """Half the items have a right answer. Then one rater answers at random."""
    world = simulate(design, rng)
    right = (world.positions * design.levels).clip(0, design.levels - 1).astype(int)
    known = np.where(np.arange(design.items) % 2, right, -1)
    position, weights = (
        np.linspace(-0.3, 1.3, 4001),
        np.exp(-((np.linspace(-0.8, 0.8, 4001) / ITEM_SPREAD) ** 2) / 2),
    )
    step = (position * design.levels).clip(0, design.levels - 1).astype(int)
    truth = np.average(chances(design.levels, position)[np.arange(len(step)), step], weights=weights)
    result = audited(world.frame, design, gold=known)
    yield coverage("Accuracy on gold (other items and raters)", holds(result.gold[0], truth), 0.95)
    covered = result.raters.select(pl.lit(truth).is_between("gold_accuracy_low", "gold_accuracy_high").mean())
    yield coverage("A rater's accuracy on gold (other items)", covered.item(), 0.95)
    yield false_alarm("Often wrong on gold", any(each.kind == "gold" for each in result.concerns))
    guessing = np.where(
        world.frame["rater"] == "r0",
        rng.integers(design.levels, size=world.frame.height),
        world.frame["rating"],
    )
    found = audited(world.frame.with_columns(rating=guessing), design, gold=right).concerns
    yield power("Often wrong on gold", any((each.rater, each.kind) == ("r0", "gold") for each in found))


@trial(runs=100, designs=GRID[:1], real=True)
def shuffled_times(design, rng):
    """ConvAbuse's eight raters, with about 300 ratings each."""
    ratings = published("ConvAbuse")
    some = at_random_times(ratings.take(np.sort(rng.choice(len(ratings), 800, replace=False))), rng)
    yield from lapses(some, int(rng.integers(len(some.raters))), rng, ": ConvAbuse")
