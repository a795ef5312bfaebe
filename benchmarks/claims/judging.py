"""The claims of `judges` and `means`."""

from dataclasses import replace
from functools import cache

import numpy as np
import polars as pl
from scipy.special import ndtr

import dissensus
from claims import GRID, coverage, false_alarm, power, trial
from claims.world import simulate
from dissensus.jobs.judges import findings
from dissensus.jobs.judges.judge import Panel

MARGIN = 0.1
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
    return dissensus.means(items, verdicts=verdicts, by="system", scale=range(design.levels), **options)


def _covered(table, truth, prefix=""):
    return np.mean((table[f"{prefix}low"].to_numpy() <= truth) & (truth <= table[f"{prefix}high"].to_numpy()))


def _is_not_random(result):
    return any("not a random sample" in warning for warning in result.warnings)


@trial(runs=180, quick=3)
def means(design, rng):
    items, verdicts, shares = _systems(design, rng, 40, gap=max(1, design.levels // 5))
    result, truth = _means(design, items, verdicts), shares @ np.arange(design.levels)
    yield coverage("means: a mean, 40 of 200 rated", _covered(result.table, truth), 0.95)
    yield coverage("means: the ratings alone", _covered(result.table, truth, "human_"), 0.95)
    pairs = result.differences
    higher, lower = ([SYSTEMS.index(name) for name in pairs[side]] for side in ("higher", "lower"))
    yield coverage("means: a paired difference", _covered(pairs, truth[higher] - truth[lower]), 0.95)
    yield power("means: two groups clearly differ", pairs.filter(lower="c")["clear"].mean() or 0)
    yield power("means: the help was worth ratings", result.worth is not None)
    yield false_alarm("means: not a random sample", _is_not_random(result))

    # With nothing to find: the systems are alike, and half of the judges are useless.
    useless = rng.random() < 0.5
    items, verdicts, shares = _systems(design, rng, 10, useless=useless)
    covered = _covered(_means(design, items, verdicts).table, shares @ np.arange(design.levels))
    yield coverage("means: a mean, 10 of 200 rated", covered, 0.95)
    result = _means(design, *_systems(design, rng, 60, useless=useless)[:2])
    yield false_alarm("means: two groups clearly differ", result.differences["clear"].any())
    if useless:
        yield false_alarm("means: the help was worth ratings", result.worth is not None)
    else:
        result = _means(design, *_systems(design, rng, 40, chosen=True)[:2])
        yield power("means: not a random sample", _is_not_random(result))


@trial(runs=72, quick=2)
def shares(design, rng):
    items, verdicts, shares = _systems(design, rng, 40)
    cut = int(0.8 * design.levels)
    result = _means(design, items, verdicts, cut=cut)
    yield coverage("means: a share at a cut", _covered(result.table, shares[:, cut:].sum(axis=1)), 0.95)
    if design.levels <= 11:
        result = _means(design, items, verdicts, nominal=True)
        yield coverage("means: a category's share", _covered(result.table, shares.ravel()), 0.95)


@cache
def _population(design):
    """2,000 items from which studies are drawn, so that every truth is known exactly; and some judges."""
    rng = np.random.default_rng(GRID.index(design))
    shifts = rng.normal(0, 0.08 * (design.raters != "equal"), 2 * design.panel)
    world = simulate(replace(design, items=2000), rng, shifts=shifts)
    panel = Panel(dissensus.read(world.frame, scale=world.scale), MARGIN)
    answers = {
        "fair": _level(design, world.positions + rng.normal(0, _NOISE, 2000)),
        "twin": _level(design, world.positions + rng.normal(0, _NOISE, 2000)),
        "best": (world.shares.cumsum(axis=1) < 0.5).sum(axis=1),
        "lenient": _level(design, world.positions + 0.25),
        "contrary": np.where(world.positions < 0.5, design.levels - 1, 0),
    }
    return world, panel, answers, {name: panel.test(given) for name, given in answers.items()}


def _study(design, rng, **judges):
    """Each judge is a function of the rows that were drawn."""
    world = _population(design)[0]
    rows = rng.integers(2000, size=design.items)
    ratings = world.frame[(rows[:, None] * design.panel + np.arange(design.panel)).ravel()]
    ratings = ratings.with_columns(item=np.repeat(np.arange(design.items), design.panel))
    given = {name: answer(rows) for name, answer in judges.items()}
    verdicts = pl.concat(
        [_verdicts(np.arange(len(each)) % design.items, **{name: each}) for name, each in given.items()]
    )
    return dissensus.judges(ratings, verdicts=verdicts, scale=world.scale, margin=MARGIN)


def _holds(estimate, truth):
    return estimate.low <= truth <= estimate.high


@trial(runs=216, quick=2)
def standing_in(design, rng):
    """With nothing to find, a judge errs just often enough to trail by the margin."""
    world, _, answers, tests = _population(design)
    good, bad = (tests[name].rater_wins - tests[name].judge_wins for name in ("best", "contrary"))
    for_half = np.sort((MARGIN - good) / (bad - good))[len(good) // 2]
    on_average = (MARGIN - good.mean()) / (bad.mean() - good.mean())

    def erring(rate):
        return lambda rows: np.where(
            rng.random(len(rows)) < rate, answers["contrary"][rows], answers["best"][rows]
        )

    own = world.frame["rating"].to_numpy().reshape(2000, -1)
    result = _study(
        design,
        rng,
        for_half=erring(for_half),
        on_average=erring(on_average),
        best=erring(0),
        poor=erring(on_average + 0.2),
        unbiased=lambda rows: own[rows, rng.integers(design.panel, size=len(rows))],
        lenient=answers["lenient"].take,
    )
    judges = result.judges
    yield false_alarm("judges: can stand in", judges["for_half"].passes)
    yield power("judges: can stand in", judges["best"].passes)
    yield false_alarm("judges: cannot stand in", findings.standing(judges["on_average"], MARGIN) == "no")
    yield power("judges: cannot stand in", findings.standing(judges["poor"], MARGIN) == "no")
    yield false_alarm("judges: is biased", bool(findings.bias(result, judges["unbiased"])))
    yield power("judges: is biased", bool(findings.bias(result, judges["lenient"])))
    yield false_alarm("judges: calibration would help", bool(findings.calibration(result, judges["best"])))
    if design.levels > 2:
        yield power("judges: calibration would help", bool(findings.calibration(result, judges["lenient"])))


@trial(runs=216, quick=4)
def agreement(design, rng):
    """Three judges that are alike, but for chance. One is asked three times, and is sure 70% of the time."""
    world, panel, answers, tests = _population(design)
    pair = np.array([answers["fair"], answers["twin"]])

    def either(rows):
        return pair[rng.integers(2, size=len(rows)), rows]

    result = _study(design, rng, a=either, b=either, c=either)
    judge, measure = result.judges["a"], panel.measure
    yield false_alarm("judges: one is clearly ahead", result.differences["clear"].any())
    yield coverage("judges: a difference between two", _covered(result.differences, 0), 0.95)
    both = tests["fair"], tests["twin"]
    yield coverage(
        "judges: advantage", _holds(judge.advantage, np.mean([each.advantage for each in both])), 0.95
    )
    shortfall = np.mean([each.rater_wins - each.judge_wins for each in both])
    yield coverage("judges: shortfall", _holds(judge.shortfall, shortfall), 0.95)
    truths = [panel.agreement(each, measure, np.ones(2000, bool)) for each in pair]
    for part in ("judge", "people", "difference"):
        truth = np.mean([getattr(each, part).value for each in truths])
        yield coverage(f"judges: agreement ({part})", _holds(getattr(judge.agreement, part), truth), 0.95)
    if result.agreed_means_unanimous:
        for part, among in (("agreed", panel.discord == 0), ("split", panel.discord > 0)):
            truth = np.mean([panel.by_item(each, measure)[among] for each in pair])
            yield coverage(
                "judges: agreement where people agree or split",
                _holds(getattr(judge, part).judge, truth),
                0.95,
            )
    yield coverage("judges: bias", _holds(judge.bias[0], pair.mean() - world.frame["rating"].mean()), 0.95)

    def sampled(rows):
        steady = np.tile(answers["best"][rows], 3)
        return np.where(rng.random(len(steady)) < 0.7, steady, rng.integers(design.levels, size=len(steady)))

    result = _study(design, rng, sampled=sampled, lenient=answers["lenient"].take)
    judge = result.judges["sampled"]
    yield power("judges: one is clearly ahead", result.differences["clear"].any())
    yield coverage("judges: self-consistency", _holds(judge.consistency, 0.49 + 0.51 / design.levels), 0.95)
