"""The claims of `means` and `sample`."""

from dataclasses import replace
from functools import cache

import numpy as np
import polars as pl
from scipy.special import ndtr

import dissensus
from claims import Design, coverage, false_alarm, power, shared, trial
from claims.world import simulate

ONE_RATING = tuple(Design(levels, 1, "unequal") for levels in (2, 5, 11, 101))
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


def _means(design, items, verdicts=None, **options):
    options |= {} if verdicts is None else {"verdicts": verdicts}
    return _checked(items, by="system", scale=range(design.levels), **options)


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


def _rated(design, seen, **columns):
    """A row a rating, from where each lies on a scale from 0 to 1; NaN for an item that nobody rated."""
    rating = np.where(np.isnan(seen), np.nan, _level(design, np.nan_to_num(seen)))
    columns = {name: np.broadcast_to(values, seen.shape).ravel() for name, values in columns.items()}
    return pl.DataFrame({**columns, "rating": rating.ravel()}).fill_nan(None)


def _mean_level(design, centre, spread):
    return ndtr((centre - np.arange(1, design.levels) / design.levels) / spread).sum()


def _alike(name, result, truth):
    """The claims about groups that do not differ."""
    yield coverage(f"means, {name}: a mean", _covered(result.table, truth), 0.95)
    yield coverage(f"means, {name}: a difference", _covered(result.differences, 0), 0.95)
    yield false_alarm(f"means, {name}: two groups clearly differ", result.differences["clear"].any())


@trial(runs=180, quick=18, designs=ONE_RATING)
def own_raters(design, rng):
    """Each version has 3, 5 or 10 raters of its own. Or all share 2, 3 or 10, each busiest with one."""
    for name, pool in (("own raters", rng.choice([3, 5, 10])), ("shared unevenly", rng.choice([2, 3, 10]))):
        version, raters = np.arange(3)[:, None], rng.integers(pool, size=(3, design.items))
        if name == "own raters":
            raters += version * pool
        else:
            raters = np.where(rng.random(raters.shape) < 0.5, version % pool, raters)
        seen = rng.normal(0.5, _SPREAD, design.items) + rng.normal(0, 0.1, 3 * pool)[raters]
        seen += rng.normal(0, _NOISE, seen.shape)
        ids = {"item": np.arange(design.items), "system": np.array(SYSTEMS)[version], "rater": raters}
        result = _means(design, _rated(design, seen, **ids))[0]
        found = _alike(name, result, _mean_level(design, 0.5, np.sqrt(_SPREAD**2 + 0.1**2 + _NOISE**2)))
        # With a few shared raters, a mean is said to be theirs alone.
        yield from list(found)[name != "own raters" :]
    pairs = _means(
        design, _rated(design, seen + 0.3 * (version == 0), **ids | {"rater": raters + version * pool})
    )[0].differences
    yield power("means, own raters: two groups clearly differ", pairs["clear"].any())


@trial(runs=140, quick=2, designs=ONE_RATING)
def clusters(design, rng):
    """Sixty passages of 2 to 20 questions, on which the judge errs alike. Whole ones are rated, or not."""
    passage = np.repeat(np.arange(60), rng.integers(2, 21, 60))
    truth = rng.normal(0.5, 0.15, 60)[passage] + rng.normal(0, 0.1, len(passage))
    judged = truth + rng.normal(0, 0.1, 60)[passage] + rng.normal(0, 0.05, len(passage))
    is_rated = rng.permutation(60)[passage] < 30 if rng.random() < 0.5 else rng.random(len(passage)) < 0.3
    seen = np.where(is_rated, truth + rng.normal(0, _NOISE, len(passage)), np.nan)
    ids = np.arange(len(passage))
    items = _rated(design, seen, item=ids, system=np.array(SYSTEMS)[passage % 2], passage=passage)
    verdicts = _verdicts(ids, judge=_level(design, judged))
    result, stopped = _means(design, items, verdicts, cluster="passage")
    yield from _alike("clusters", result, _mean_level(design, 0.5, np.sqrt(0.15**2 + 0.1**2 + _NOISE**2)))
    yield false_alarm("means, clusters: not a random sample", stopped)

    def is_named(items):
        return any("passage" in str(each) for each in _means(design, items)[0].caveats)

    yield power("means: ratings cluster by an unused column", is_named(items))
    shuffled = items.with_columns(passage=rng.permutation(passage))
    yield false_alarm("means: ratings cluster by an unused column", is_named(shuffled))


@trial(runs=220, quick=2, designs=ONE_RATING)
def same_prompts(design, rng):
    """Eight systems answer 100 prompts, and the answers to one draw of 20 are rated."""
    prompt, system = np.arange(100), np.array(list("abcdefgh"))[:, None]
    truth = rng.normal(0.6, _SPREAD, 100) + rng.normal(0, 0.08, (8, 100))
    judged = truth + rng.normal(0, 0.08, 100) + rng.normal(0, 0.05, truth.shape)
    seen = np.where(rng.permutation(100) < 20, truth + rng.normal(0, _NOISE, truth.shape), np.nan)
    items = _rated(design, seen, item=np.char.add(system, prompt.astype(str)), system=system)
    result, stopped = _means(design, items, _verdicts(items["item"], judge=_level(design, judged).ravel()))
    yield from _alike(
        "the same prompts", result, _mean_level(design, 0.6, np.sqrt(_SPREAD**2 + 0.08**2 + _NOISE**2))
    )
    yield false_alarm("means, the same prompts: not a random sample", stopped)


@trial(runs=200, quick=2, designs=ONE_RATING)
def favoured(design, rng):
    """Ten systems, with 20 of 100 items rated. The judge is right about all but the first."""
    centres, system = rng.uniform(0.4, 0.7, (10, 1)), np.arange(10)[:, None]
    truth = centres + rng.normal(0, _SPREAD, (10, 100))
    judged = truth + rng.normal(0, 0.1, truth.shape) + rng.choice([0.03, 0.06, 0.12]) * (system == 0)
    is_rated = rng.random(truth.shape).argsort(axis=1) < 20
    seen = np.where(is_rated, truth + rng.normal(0, _NOISE, truth.shape), np.nan)
    items = _rated(design, seen, item=np.arange(1000).reshape(10, -1), system=system)
    table = _means(design, items, _verdicts(items["item"], judge=_level(design, judged).ravel()))[0].table
    means = np.array([_mean_level(design, each, np.hypot(_SPREAD, _NOISE)) for each in centres])
    yield coverage("means, pooled: a mean", _covered(table, means), 0.95)
    yield coverage(
        "means, pooled: the mean of a system that the judge favours", _covered(table[0], means[0]), 0.95
    )


def _keeping(ratings, is_rated):
    return replace(ratings, table=ratings.table.filter(is_rated[ratings.item_index]))


@trial(runs=100, quick=2, designs=ONE_RATING)
def gate(design, rng):
    """Twelve looks, at 30 more prompts each. `b` is worse than `a` by just the margin, and `c` is as good."""
    spread, ids = np.hypot(_SPREAD, _NOISE), np.arange(3000).reshape(3, -1)
    truth = rng.normal(0.55, _SPREAD, 1000) - np.array([[0], [0.04], [0]])
    margin = _mean_level(design, 0.55, spread) - _mean_level(design, 0.51, spread)
    seen = truth + rng.normal(0, _NOISE, truth.shape)
    items = _rated(design, seen, item=ids, system=np.array(SYSTEMS)[:, None], cluster=np.arange(1000))
    judged = _verdicts(ids.ravel(), judge=_level(design, truth + rng.normal(0, 0.1, truth.shape)).ravel())
    study = dissensus.read(items, verdicts=judged, by="system", scale=range(design.levels))
    given = {"by": "system", "baseline": "a", "margin": margin, "sample": "random"}
    looks = [
        dissensus.means(_keeping(study, ids.ravel() % 1000 < 30 * look), **given).gate.decisions
        for look in range(1, 13)
    ]
    for outcome in ("pass", "fail"):
        wrong = any(each["b"].outcome == outcome for each in looks)
        yield false_alarm(f"means: the gate says {outcome}, in twelve looks", wrong)
    yield power(
        "means: the gate says pass, in twelve looks", any(each["c"].outcome == "pass" for each in looks)
    )


def two_rounds(ratings, pilot, seed, second, **given):
    """What `means` makes of a pilot and a `second` round, where `ratings` has every item's."""
    ids, rounds = ratings.items["item"], []
    rated = np.zeros(len(ids), bool)
    for size in ({"budget": pilot}, second):
        drawn = dissensus.sample(
            _keeping(ratings, rated), sample=rounds, seed=seed, **size, **given
        ).to_polars()
        rounds += [drawn] * bool(drawn.height)
        rated |= ids.is_in(drawn["item"].implode()).to_numpy()
    return dissensus.means(_keeping(ratings, rated), sample=rounds, **given).table


@trial(runs=120, quick=1, designs=ONE_RATING)
def sample(design, rng):
    """A pilot of 80 among 3,000 items, then a round for a margin. The top level is rare or common."""
    centre, kind = rng.choice([0.25, 0.5]), rng.choice(["good", "useless", "wrong"])
    truth = rng.normal(centre, _SPREAD, 3000)
    judged = rng.normal(centre, _SPREAD, 3000) if kind == "useless" else truth + rng.normal(0, 0.05, 3000)
    # This one is sure that a fifth of the highest items are the lowest.
    judged[(kind == "wrong") & (truth > centre + _SPREAD) & (rng.random(3000) < 0.2)] = 0
    items = _rated(design, truth + rng.normal(0, 0.05, 3000), item=np.arange(3000))
    scores = pl.DataFrame({"item": np.arange(3000), "judge": "judge", "score": judged})
    study, margin = (
        dissensus.read(items, verdicts=scores, scale=range(design.levels)),
        0.025 * (design.levels - 1),
    )
    table = two_rounds(study, 80, int(rng.integers(2**31)), {"precision": margin})
    covered = _covered(table, _mean_level(design, centre, np.hypot(_SPREAD, 0.05)))
    yield coverage("sample: a mean, after a round that leans", covered, 0.95)
    yield coverage(
        "sample: the promised margin, within a fifth",
        (table["high"] - table["low"]).item() <= 2.4 * margin,
        0.9,
    )


@cache
def _published(name):
    if name == "POPQUORN":
        table = pl.read_csv(shared() / "data/popquorn/raw_data.csv")
        return table.select(item="instance_id", rater="user_id", rating="offensiveness")
    if name == "ConvAbuse":
        return (
            dissensus.read(shared() / "data/convabuse/ConvAbuseEMNLPfull.csv")
            .to_polars()
            .select("item", "rater", "rating")
        )
    folder = shared() / "judged" / name.lower()
    by = "system" if name == "SummEval" else None
    return dissensus.read(folder / "ratings.csv", verdicts=folder / "verdicts.csv", by=by)


@trial(runs=150, designs=ONE_RATING[:1], real=True)
def shuffled_raters(_, rng):
    """Whole raters go to made-up versions of the guidelines: twenty of POPQUORN's, and ConvAbuse's eight."""
    for name in ("POPQUORN", "ConvAbuse"):
        table = _published(name)
        raters = rng.permutation(table["rater"].unique().sort())[:20]
        versions = pl.DataFrame({"rater": raters, "version": np.arange(len(raters)) % 2})
        scale = table["rating"].cast(float).cast(int).unique().sort().to_list()
        result = dissensus.means(table.join(versions, on="rater"), by="version", scale=scale)
        yield from _alike(f"{name}'s raters shuffled", result, table["rating"].cast(float).mean())


@trial(runs=100, designs=ONE_RATING[:1], real=True)
def shuffled_systems(_, rng):
    """The systems' names are shuffled within each article, and the answers to 20 articles stay rated."""
    ratings = rng.choice(np.array(list(_published("SummEval").values()), object))
    article = ratings.items["item"].str.split("-").list.first().cast(int).rank("dense").to_numpy() - 1
    system = pl.Series("system", np.lexsort([rng.random(len(article)), article]).argsort() % 16).cast(str)
    frame = ratings.items.with_columns(item=pl.Series(article).cast(str) + "-" + system)
    units = replace(ratings.units, frame=frame, design=replace(ratings.units.design, group=system))
    result, stopped = _checked(
        _keeping(replace(ratings, units=units), rng.permutation(100)[article] < 20), by="system"
    )
    yield from _alike("SummEval's systems shuffled", result, ratings.scale.values[ratings.steps].mean())
    yield false_alarm("means, SummEval's systems shuffled: not a random sample", stopped)


@trial(runs=100, designs=ONE_RATING[:1], real=True)
def doubtful(_, rng):
    """A hundred of the politeness items: at random, or by the square of the judge's doubt."""
    ratings = _published("politeness")
    doubt = (1 - ratings.own_verdicts[0].confidence) ** 2
    # Half of the time, it comes as the probability of the judge's own answer.
    judge = ratings.own_verdicts[0]
    shares = np.where(judge.values > 0.5, judge.confidence[:, None], 1 - judge.confidence[:, None])
    units = replace(ratings.units, verdicts=(replace(judge, kind="shares", values=shares, confidence=None),))
    ratings = replace(ratings, units=units) if rng.random() < 0.5 else ratings
    for claim, chances in ((false_alarm, None), (power, doubt / doubt.sum())):
        rated = np.isin(np.arange(len(doubt)), rng.choice(len(doubt), 100, replace=False, p=chances))
        yield claim("means, politeness: not a random sample", _checked(_keeping(ratings, rated))[1])


@trial(runs=300, quick=2, designs=[Design(2, panel, "equal", 300) for panel in (1, 2)])
def second_looks(design, rng):
    """Items get two more ratings if a first one flags them; or, with nothing to find, if they are harmful."""
    harm = rng.beta(0.5, 2, design.items)
    said = rng.random((design.items, design.panel + 2)) < harm[:, None]

    def means(again):
        sizes = design.panel + 2 * again
        given = said[np.arange(design.panel + 2) < sizes[:, None]].astype(int)
        return dissensus.means(
            pl.DataFrame({"item": np.repeat(np.arange(design.items), sizes), "rating": given})
        )

    row = means(said[:, : design.panel].any(axis=1)).to_polars().row(0, named=True)
    yield coverage(
        "means: a mean, with a second look at flagged items", row["low"] <= 0.2 <= row["high"], 0.95
    )
    yield false_alarm("means: first ratings decided on more", bool(means(harm > 0.3).to_dict()["caveats"]))
