"""What the audit says of agreement, parts, criteria, labels and words."""

from dataclasses import replace
from functools import cache

import numpy as np
import polars as pl
from scipy.special import ndtr
from scipy.stats import spearmanr

import dissensus
from claims import GRID, Design, coverage, false_alarm, power, shared, trial
from claims.world import simulate
from dissensus.core import design as core
from dissensus.core.items import Items
from dissensus.core.ratings import Raters, Ratings
from dissensus.core.scale import Scale
from dissensus.jobs.audit.analysis import audit_raters, item_table
from dissensus.jobs.audit.result import Audit
from dissensus.jobs.audit.tables import TITLES
from dissensus.stats.agreement.parts import compare_parts
from dissensus.stats.agreement.sets import exact, masi, set_alphas, tick_agreement
from dissensus.stats.agreement.uncertainty import rank_correlation
from dissensus.stats.patterns import Patterns
from dissensus.stats.raters.co_ratings import CoRatings
from dissensus.stats.scoring.ceiling import NO_CEILING
from dissensus.stats.words import contested_words

# The defaults of `simulate`.
ITEM_SPREAD, SHIFT_SPREAD, NOISE = 0.18, 0.08, 0.12
EQUAL = [design for design in GRID if design.raters == "equal"]

FEW_RATERS = [design for design in GRID if design.panel < 15]


def coded(frame, design, group=(), *, by=None, nominal=False, repeats=None):
    """What reading the frame would give. It may have a `cluster`, `seconds` and a `time`."""
    keys = frame["item"].to_numpy() * 10 + (frame[by].to_numpy() if by else 0)
    ids, row, item = np.unique(keys, return_index=True, return_inverse=True)
    names = frame["rater"].unique().sort()
    rater = frame["rater"].rank("dense").to_numpy() - 1
    first = np.unique(rater, return_index=True)[1]
    table = pl.DataFrame({"item": item, "rater": rater, "step": frame["rating"]}).cast(pl.Int32)
    roles = {"group": by, "cluster": "cluster"}
    return Ratings(
        Scale(tuple(range(design.levels)), ordered=not nominal),
        Items(
            pl.DataFrame({"item": ids // 10, "text": "", "context": ""}).cast(pl.String),
            design=core.Design(
                **{role: frame[name][row].cast(str) for role, name in roles.items() if name in frame.columns}
            ),
        ),
        table.with_columns(frame.select("^(seconds|time)$")),
        Raters(tuple(names), {name: tuple(frame[name][first].cast(str)) for name in group}),
        table.clear() if repeats is None else table.with_columns(step=repeats),
    )


def audit_of(ratings, gold=None):
    """The audit, but for the estimates of items, which take the most time."""
    patterns = Patterns.of(ratings.counts)
    fields = audit_raters(ratings, patterns, list(ratings.people.attributes), gold)
    return Audit(
        ratings, items=item_table(ratings, patterns, None), splits=None, ceiling=NO_CEILING, **fields
    )


def audited(frame, design, *group, gold=None, **options):
    return audit_of(coded(frame, design, *group, **options), gold)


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


@trial(runs=144, quick=6)
def identical_items(design, rng):
    """No answer can follow the items, so none is to blame."""
    result = audited(simulate(design, rng, item_spread=0).frame, design)
    beyond = any(says(result, words) for words in ("agree little", "only in part", "well."))
    yield false_alarm("Raters agree beyond chance", beyond)
    yield false_alarm("A rater is of concern, on identical items", bool(result.concerns))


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
    yield false_alarm("Agreement differs between parts", result.parts.differences["beyond_chance"].any())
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
    yield power("Agreement differs between parts", result.parts.differences["beyond_chance"].any())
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


def no_difference(parts, where):
    """The parts differ in nothing but their draws of items and raters."""
    for name, table in (("level", parts.levels), ("agreement", parts.differences)):
        yield false_alarm(f"Parts differ in {name}: {where}", table["beyond_chance"].any())
        if (known := table.drop_nulls("low")).height:
            covered = known.select(pl.lit(0).is_between("low", "high").mean()).item()
            yield coverage(f"A difference in {name}: {where}", covered, 0.95)


@trial(runs=300, quick=4, designs=[each for each in FEW_RATERS if each.raters == "unequal"])
def own_raters(design, rng):
    """Two versions with 3 to 10 raters each; then the same raters, who rate the second a tenth higher."""
    pool, small = int(rng.integers(design.panel, 11)), replace(design, items=100)
    shifts = rng.normal(0, SHIFT_SPREAD, (2, pool))

    def versions(each_shifts, own):
        frames = [simulate(small, rng, shifts=each).frame for each in each_shifts]
        renamed = (
            frame.with_columns(
                version=at, item=pl.col("item") + 100 * at, rater=pl.col("rater") + "b" * at * own
            )
            for at, frame in enumerate(frames)
        )
        return audited(pl.concat(renamed), design, by="version").parts

    yield from no_difference(versions(shifts, True), "each with its own raters")
    yield power(
        "Parts differ in level", versions([shifts[0], shifts[0] + 0.1], False).levels["beyond_chance"][0]
    )


@trial(runs=300, quick=4, designs=[each for each in FEW_RATERS if each.raters != "blocks"])
def clusters(design, rng):
    """Forty passages of ten items. Items differ half by their passage, which raters see unalike."""
    item = np.repeat(np.arange(400), design.panel)
    rater = rng.random((400, 12)).argsort(axis=1)[:, : design.panel].ravel()
    passage, shifts = item // 10, rng.normal(0, shift_spread(design), 12)
    position = (rng.normal(0, ITEM_SPREAD, 40)[passage] + rng.normal(0, ITEM_SPREAD, 400)[item]) / 2**0.5
    noise = 0.6 * rng.normal(0, NOISE, (40, 12))[passage, rater] + 0.8 * rng.normal(0, NOISE, len(item))
    rating = ((0.5 + position + shifts[rater] + noise) * design.levels).clip(0, design.levels - 1).astype(int)
    frame = pl.DataFrame({"item": item, "rater": rater.astype(str), "rating": rating, "cluster": passage})
    result = audited(frame.with_columns(half=passage % 2), design, by="half")
    truth = population(design.levels, shift_spread(design))["ordinal"]
    yield coverage("Alpha, in clusters", holds(result.agreement.coefficients["ordinal"], truth), 0.95)
    yield from no_difference(result.parts, "in clusters")
    yield false_alarm("A rater is of concern, in clusters", bool(result.concerns))
    if design.raters == "equal":
        covered = result.raters.select(pl.lit(0).is_between("offset_low", "offset_high").mean()).item()
        yield coverage("A rater's offset, in clusters", covered, 0.95)


@cache
def rare_alpha(bar, shift_spread, signal):
    (position, of_item), (shift, of_rater) = normal_grid(signal, 100), normal_grid(shift_spread, 15)
    ticked = of_rater @ ndtr((position + shift[:, None] - bar) / np.sqrt(1 - signal**2))
    return (of_item @ ticked**2 - (of_item @ ticked) ** 2) / (of_item @ ticked * (1 - of_item @ ticked))


@trial(
    runs=600,
    quick=8,
    designs=[Design(2, panel, raters, 1500) for panel in (3, 5) for raters in ("equal", "unequal")],
)
def rare_labels(design, rng):
    """From one tick in a thousand to one in twenty. Unequal raters' rates differ severalfold."""
    bar, signal, spread = (
        rng.choice([3.1, 2.7, 2.3, 2.0, 1.7]),
        rng.choice([0.5, 0.75, 0.9]),
        3 * shift_spread(design),
    )
    item = np.repeat(np.arange(design.items), design.panel)
    rater = rng.random((design.items, 10)).argsort(axis=1)[:, : design.panel].ravel()
    seen = rng.normal(0, signal, design.items)[item] + rng.normal(0, spread, 10)[rater]
    ticked = seen + rng.normal(0, np.sqrt(1 - signal**2), len(item)) > bar
    result = audited(pl.DataFrame({"item": item, "rater": rater.astype(str), "rating": ticked * 1}), design)
    yield false_alarm("A rater is of concern, on a rare label", bool(result.concerns))
    if (alpha := result.agreement.coefficients["ordinal"]) and alpha.has_interval:
        yield coverage("Alpha, of a rare label", holds(alpha, rare_alpha(bar, spread, signal)), 0.95)


def with_texts(ratings, texts):
    return replace(ratings, units=replace(ratings.units, frame=ratings.items.with_columns(text=texts)))


@trial(runs=288, quick=4)
def words(design, rng):
    """A tenth of the items have twice the noise. Their texts say nothing of it; then they share a word."""
    design = replace(design, items=600)
    noisy = np.arange(design.items) % 10 == 0
    ratings = coded(simulate(design, rng, noise=NOISE * (1 + noisy)).frame, design)
    texts = pl.Series([" ".join(f"w{n}" for n in row) for row in rng.zipf(1.2, (design.items, 20)) % 300])
    yield false_alarm(
        "A word marks contested texts", bool(contested_words(with_texts(ratings, texts), None, 0))
    )
    found = contested_words(with_texts(ratings, texts + pl.Series(np.where(noisy, " irony", ""))), None, 0)
    yield power("A word marks contested texts", any(each.word == "irony" for each in found))

    passage = np.arange(design.items) // 10
    ratings = coded(simulate(design, rng, noise=NOISE * rng.lognormal(0, 0.4, 60)[passage]).frame, design)
    found = contested_words(with_texts(ratings, texts[passage] + " " + texts.str.head(20)), passage, 0)
    yield false_alarm("A word marks contested texts, in clusters", bool(found))


def tick_all(items, panel, pool, spread, rng):
    """Items by raters by three labels, and who rated."""
    rater = (
        rng.random((items, pool)).argsort(axis=1)[:, :panel]
        if pool
        else np.arange(items * panel).reshape(-1, panel)
    )
    seen = rng.normal(0, 1, (items, 1, 3)) + rng.normal(0, spread, (rater.max() + 1, 3))[rater]
    return seen + rng.normal(0, 0.6, seen.shape) > 0.6, rater


@cache
def true_sets(spread):
    ticks = 1.0 * tick_all(400_000, 2, 0, spread, np.random.default_rng(0))[0]

    def apart(distance, one, other):
        return distance(one.sum(axis=1), other.sum(axis=1), (one * other).sum(axis=1)).mean()

    one, other = ticks[:, 0], ticks[:, 1]
    alphas = [1 - apart(each, one, other) / apart(each, one, other[::-1]) for each in (exact, masi)]
    return *alphas, (one * other).sum() / one.sum()


@trial(
    runs=400,
    quick=4,
    designs=[Design(2, panel, raters) for panel in (3, 5) for raters in ("equal", "unequal")],
)
def sets(design, rng):
    spread = 3 * shift_spread(design)
    ticks, rater = tick_all(design.items, design.panel, 20, spread, rng)
    frame = pl.DataFrame(
        {"item": np.repeat(np.arange(design.items), design.panel), "rater": rater.ravel().astype(str)}
    )
    labels = [coded(frame.with_columns(rating=1 * each), design) for each in ticks.reshape(-1, 3).T]
    found = [*set_alphas(labels, None).values(), tick_agreement(CoRatings.of(labels[0]))]
    names = ("Alpha of sets", "Alpha of sets, by MASI", "Agreement on ticks (other items)")
    for name, estimate, truth in zip(names, found, true_sets(spread), strict=True):
        yield coverage(name, holds(estimate, truth), 0.95)


@cache
def published(name):
    if name == "POPQUORN":
        columns = {"item": "instance_id", "rater": "user_id", "rating": "offensiveness"}
        return dissensus.read(shared() / "data/popquorn/raw_data.csv", **columns)
    return dissensus.read(shared() / "data/convabuse/ConvAbuseEMNLPfull.csv", format="convabuse").rated()


PUBLISHED = ("POPQUORN", "ConvAbuse")


@trial(runs=250, designs=GRID[:1], real=True)
def shuffled_raters(design, rng):
    """Whole raters are dealt to two made-up versions."""
    for name in PUBLISHED:
        ratings = published(name)
        version = (rng.permutation(len(ratings.raters)) % 2)[ratings.rater_index]
        frame = ratings.table.select(
            "item", pl.col("rater").cast(str), rating="step", version=pl.Series(version)
        )
        split = coded(frame, replace(design, levels=len(ratings.scale)), by="version")
        parts = compare_parts(split, split.units.design.group, split.items["item"].cast(int).to_numpy())
        yield from no_difference(parts, f"{name}'s raters shuffled")


@trial(runs=250, designs=GRID[:1], real=True)
def shuffled_texts(design, rng):
    for name in PUBLISHED:
        ratings = published(name)
        found = contested_words(
            with_texts(ratings, ratings.items["text"][rng.permutation(len(ratings))]), None, 0
        )
        yield false_alarm(f"A word marks contested texts: {name}'s shuffled", bool(found))
