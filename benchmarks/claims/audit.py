"""What the audit says of agreement, raters, groups, parts and criteria."""

from dataclasses import replace
from functools import cache

import numpy as np
import polars as pl
from scipy.special import ndtr
from scipy.stats import spearmanr

from claims import GRID, coverage, false_alarm, power, trial
from claims.world import simulate
from dissensus.core.design import Design
from dissensus.core.items import Items
from dissensus.core.ratings import Raters, Ratings
from dissensus.core.scale import Scale
from dissensus.jobs.audit.result import Audit
from dissensus.jobs.audit.run import audit_raters
from dissensus.jobs.audit.tables import TITLES
from dissensus.stats.agreement.uncertainty import rank_correlation
from dissensus.stats.patterns import Patterns
from dissensus.stats.scoring.ceiling import NO_CEILING

# The defaults of `simulate`.
ITEM_SPREAD, SHIFT_SPREAD, NOISE = 0.18, 0.08, 0.12
EQUAL = [design for design in GRID if design.raters == "equal"]

FEW_RATERS = [design for design in GRID if design.panel < 15]


def audited(frame, design, group=(), *, by=None, nominal=False, repeats=None):
    """The audit, but for the reading and the estimates of items, which take the most time."""
    ids, item = np.unique(
        frame["item"].to_numpy() * 10 + (frame[by].to_numpy() if by else 0), return_inverse=True
    )
    names, first, rater = np.unique(
        frame["rater"].to_numpy().astype(str), return_index=True, return_inverse=True
    )
    table = pl.DataFrame({"item": item, "rater": rater, "step": frame["rating"]}).cast(pl.Int32)
    ratings = Ratings(
        Scale(tuple(range(design.levels)), ordered=not nominal),
        Items(
            pl.DataFrame({"item": (ids // 10).astype(str), "text": "", "context": ""}),
            design=Design(by and pl.Series(by, (ids % 10).astype(str))),
        ),
        table.with_columns(frame.select("^seconds$")),
        Raters(tuple(names.tolist()), {name: tuple(frame[name][first].cast(str)) for name in group}),
        table.clear() if repeats is None else table.with_columns(step=repeats),
    )
    fields = audit_raters(ratings, Patterns.of(ratings.counts), group)
    return Audit(ratings, items=ratings.items, splits=None, ceiling=NO_CEILING, **fields)


def says(audit, words):
    return any(words in str(finding) for finding in audit.findings)


def holds(found, truth):
    return found.low <= truth <= found.high


def normal_grid(spread, points):
    nodes, weights = np.polynomial.hermite_e.hermegauss(points)
    return spread * nodes, weights / weights.sum()


def chances(levels, centres, noise=NOISE):
    below = ndtr((np.arange(1, levels) / levels - centres[..., None]) / noise)
    return np.diff(below, axis=-1, prepend=0, append=1)


@cache
def population(levels, shift_spread, noise=NOISE):
    """Each coefficient among all items and raters, by quadrature."""
    (position, of_item), (shift, of_rater) = normal_grid(ITEM_SPREAD, 40), normal_grid(shift_spread, 9)
    each = chances(levels, 0.5 + shift[:, None] + position, noise)
    pooled = np.tensordot(of_rater, each, 1)
    joint, shares = pooled.T @ (of_item[:, None] * pooled), of_item @ pooled
    steps, ranks = np.arange(levels) / (levels - 1), shares.cumsum() - shares / 2
    differ, squared = 1 - np.eye(levels), (steps[:, None] - steps) ** 2

    def alpha(distance):
        return 1 - (joint * distance).sum() / (shares @ distance @ shares)

    def gwet(distance):
        chance = (1 - distance).sum() / levels / (levels - 1) * (1 - shares @ shares)
        return 1 - (joint * distance).sum() / (1 - chance)

    own = of_item @ each
    kappas = 1 - np.einsum("i,aik,bik->ab", of_item, each @ squared, each) / (own @ squared @ own.T)
    return {
        "nominal": alpha(differ),
        "ordinal": alpha((ranks[:, None] - ranks) ** 2),
        "interval": alpha(squared),
        "pair": np.trace(joint),
        "fleiss_kappa": alpha(differ),
        "gwet_ac1": gwet(differ),
        "gwet_ac2": gwet(squared),
        "cohen_kappa": of_rater @ kappas @ of_rater,
        "icc_single": alpha(squared),
    }


def shift_spread(design):
    return 0.0 if design.raters == "equal" else SHIFT_SPREAD


@trial(runs=324, quick=10)
def ordinary_raters(design, rng):
    """Nobody is careless. A pool is 20 raters, or 60 for panels of 15."""
    result = audited(simulate(design, rng).frame, design)
    truth = population(design.levels, shift_spread(design))
    single = truth["icc_single"]
    truth = truth | {"icc_average": design.panel * single / (1 + (design.panel - 1) * single)}
    for name, found in result.agreement.coefficients.items():
        if found:
            yield coverage(f"{TITLES[name]} (other items and raters)", holds(found, truth[name]), 0.95)
    yield false_alarm("A rater is of concern", bool(result.concerns))
    yield false_alarm("Some raters hold a view of their own", bool(result.bloc))
    yield false_alarm("Raters agree less than chance", says(result, "less than chance"))
    yield power(
        "Raters agree beyond chance", not says(result, "hardly more") and not says(result, "to judge")
    )
    nominal = audited(simulate(design, rng).frame, design, nominal=True)
    yield false_alarm("A rater is of concern, on a nominal scale", bool(nominal.concerns))


@trial(runs=288, quick=8, designs=FEW_RATERS)
def small_team(design, rng):
    shifts = rng.normal(0, shift_spread(design), 2 * design.panel)
    found = audited(simulate(design, rng, shifts=shifts).frame, design).agreement.coefficients
    truth = population(design.levels, shift_spread(design))
    for name in ("ordinal", "cohen_kappa"):
        claim = f"{TITLES[name]}, of 6 or 10 raters (other items and raters)"
        yield coverage(claim, holds(found[name], truth[name]), 0.95)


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
    for name, title, true in (("agreement", "agreement", truth["pair"]),):
        covered = (raters[f"{name}_low"] <= true) & (raters[f"{name}_high"] >= true)
        yield coverage(f"A rater's {title} (other items)", covered.mean(), 0.95)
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


@trial(runs=144, quick=6)
def identical_items(design, rng):
    """No answer can follow the items, so none is to blame."""
    result = audited(simulate(design, rng, item_spread=0).frame, design)
    beyond = any(says(result, words) for words in ("agree little", "only in part", "well."))
    yield false_alarm("Raters agree beyond chance", beyond)
    yield false_alarm("A rater is of concern, on identical items", bool(result.concerns))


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


@trial(runs=144, quick=6)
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


@trial(runs=144, quick=4)
def parts(design, rng):
    """Four batches of other items and raters; then two rounds of the same, the second with half the noise."""
    batches = [
        simulate(replace(design, items=100), rng).frame.with_columns(
            batch=batch, item=pl.col("item") + 100 * batch, rater=pl.col("rater") + f"-{batch}"
        )
        for batch in range(4)
    ]
    result = audited(pl.concat(batches), design, by="batch")
    yield false_alarm("Agreement differs between parts", says(result, "Agreement differs"))
    covered = result.parts.differences.select(pl.lit(0).is_between("low", "high").mean()).item()
    yield coverage("A difference between batches (other items and raters)", covered, 0.95)

    world = simulate(design, rng)
    seen = world.positions[world.frame["item"]] + world.shifts[world.frame["rater"].str.slice(1).cast(int)]
    again = (
        ((seen + rng.normal(0, NOISE / 2, len(seen))) * design.levels).clip(0, design.levels - 1).astype(int)
    )
    rounds = [world.frame.with_columns(round=1), world.frame.with_columns(round=2, rating=again)]
    result = audited(pl.concat(rounds), design, by="round")
    before, after = (
        population(design.levels, shift_spread(design), noise)["ordinal"] for noise in (NOISE, NOISE / 2)
    )
    found = result.parts.differences.row(0, named=True)
    yield power("Agreement differs between parts", says(result, "Agreement differs"))
    yield coverage(
        "A difference between rounds (other items and raters)",
        found["low"] <= after - before <= found["high"],
        0.95,
    )


def two_criteria(levels, panel, items, rng):
    """Each item's mean and variance on two criteria, whose positions correlate by 0.6."""
    positions = rng.multivariate_normal([0.5, 0.5], ITEM_SPREAD**2 * np.array([[1, 0.6], [0.6, 1]]), items)
    seen = positions[..., None] + rng.normal(0, NOISE, (items, 2, panel))
    steps = (seen * levels).clip(0, levels - 1).astype(int)
    return steps.mean(axis=2), steps.var(axis=2).round(9)


@cache
def true_correlations(levels, panel):
    return [
        spearmanr(*each.T).statistic for each in two_criteria(levels, panel, 50_000, np.random.default_rng(0))
    ]


@trial(runs=600, quick=2, designs=EQUAL)
def criteria(design, rng):
    measures = two_criteria(design.levels, design.panel, design.items, rng)
    for values, truth in zip(measures, true_correlations(design.levels, design.panel), strict=True):
        found = rank_correlation(*map(pl.Series, values.T), design.items)
        yield coverage("A correlation between criteria (other items)", holds(found, truth), 0.95)
