"""The claims of `judges`."""

from dataclasses import replace
from functools import cache

import numpy as np
import polars as pl

import dissensus
from claims import GRID, Design, coverage, false_alarm, power, shared, trial
from claims.world import simulate
from dissensus.jobs.judges.run import panel_of

MARGIN = 0.1
_NOISE = 0.12


def _level(design, positions):
    return np.clip((positions * design.levels).astype(int), 0, design.levels - 1)


def _verdicts(ids, **by_judge):
    frames = [pl.DataFrame({"item": ids, "judge": name, "rating": given}) for name, given in by_judge.items()]
    return pl.concat(frames, how="vertical_relaxed")


@cache
def _population(design):
    """2,000 items from which studies are drawn, so that every truth is known exactly; and some judges."""
    rng = np.random.default_rng(GRID.index(replace(design, items=200)))
    shifts = rng.normal(0, 0.08 * (design.raters != "equal"), 2 * design.panel)
    world = simulate(replace(design, items=2000), rng, shifts=shifts)
    panel = panel_of(dissensus.read(world.frame, scale=world.scale), MARGIN)
    answers = {
        "fair": _level(design, world.positions + rng.normal(0, _NOISE, 2000)),
        "twin": _level(design, world.positions + rng.normal(0, _NOISE, 2000)),
        "best": (world.shares.cumsum(axis=1) < 0.5).sum(axis=1),
        "lenient": _level(design, world.positions + 0.25),
        "contrary": np.where(world.positions < 0.5, design.levels - 1, 0),
    }
    return world, panel, answers, {name: panel.test(given) for name, given in answers.items()}


def _ratings(design, rows):
    ratings = _population(design)[0].frame[(rows[:, None] * design.panel + np.arange(design.panel)).ravel()]
    return ratings.with_columns(item=np.repeat(np.arange(len(rows)), design.panel))


def _study(design, rng, **judges):
    """Each judge is a function of the rows that were drawn."""
    world = _population(design)[0]
    rows = rng.integers(2000, size=design.items)
    given = {name: answer(rows) for name, answer in judges.items()}
    verdicts = pl.concat(
        [_verdicts(np.arange(len(each)) % design.items, **{name: each}) for name, each in given.items()]
    )
    return dissensus.judges(_ratings(design, rows), verdicts=verdicts, scale=world.scale, margin=MARGIN)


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
    yield false_alarm("judges: cannot stand in", judges["on_average"].standing == "no")
    yield power("judges: cannot stand in", judges["poor"].standing == "no")
    yield false_alarm("judges: is biased", judges["unbiased"].clear_bias is not None)
    yield power("judges: is biased", judges["lenient"].clear_bias is not None)
    yield false_alarm("judges: calibration would help", judges["best"].calibration.helps)
    if design.levels > 2:
        yield power("judges: calibration would help", judges["lenient"].calibration.helps)


@trial(runs=216, quick=4)
def agreement(design, rng):
    """Three judges that are alike, but for chance. One is asked three times, and is sure 70% of the time."""
    world, panel, answers, tests = _population(design)
    pair = np.array([answers["fair"], answers["twin"]])

    def either(rows):
        return pair[rng.integers(2, size=len(rows)), rows]

    result = _study(design, rng, a=either, b=either, c=either)
    judge, measure = result.judges["a"], panel.measure
    yield false_alarm("judges: one is clearly ahead", result.assessment.differences["clear"].any())
    pairs = result.assessment.differences
    yield coverage(
        "judges: a difference between two", ((pairs["low"] <= 0) & (pairs["high"] >= 0)).mean(), 0.95
    )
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
    if not judge.panel.most_discord_agreed:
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
    yield power("judges: one is clearly ahead", result.assessment.differences["clear"].any())
    yield coverage("judges: self-consistency", _holds(judge.consistency, 0.49 + 0.51 / design.levels), 0.95)


@trial(runs=144, quick=2, designs=[each for each in GRID if each.levels < 101 and each.panel < 15])
def failures(design, rng):
    """One judge refuses where it would be wrong, and trails by the margin. Two were not asked everything."""
    world, panel, answers, tests = _population(design)
    refusing = panel.test(np.full(2000, design.levels))
    good, bad = (each.rater_wins - each.judge_wins for each in (tests["best"], refusing))
    rate = np.sort((MARGIN - good) / (bad - good))[len(good) // 2]

    def without(chance, answer):
        return lambda rows: np.where(
            rng.random(len(rows)) < chance[rows], answer, answers["best"][rows].astype(str)
        )

    judges = _study(
        design,
        rng,
        refusing=without(np.full(2000, rate), "I cannot help"),
        patchy=without(np.full(2000, rng.choice([0.03, 0.3])), ""),
        choosy=without(0.8 * (world.positions > 0.6), ""),
    ).judges
    yield false_alarm("judges: can stand in, for a judge that refuses", judges["refusing"].passes)
    yield false_alarm("judges: its unasked items differ", judges["patchy"].skips_unlike_items)
    yield power("judges: its unasked items differ", judges["choosy"].skips_unlike_items)


@trial(runs=200, quick=2, designs=[Design(levels, 3, "equal", 400) for levels in (2, 5)])
def clusters(design, rng):
    """Forty passages of ten items. A judge understands a passage or not, and so trails by the margin."""
    world, panel, answers, tests = _population(design)
    good, bad = ((tests[name].rater_wins - tests[name].judge_wins).mean() for name in ("best", "contrary"))
    rate, passage = (MARGIN - good) / (bad - good), np.arange(design.items) // 10
    rows = rng.integers(2000, size=design.items)
    ratings = _ratings(design, rows).with_columns(cluster=np.repeat(passage, design.panel))
    given = np.where((rng.random(40) < rate)[passage], answers["contrary"][rows], answers["best"][rows])
    verdicts = _verdicts(np.arange(design.items), j=given)
    judge = dissensus.judges(ratings, verdicts=verdicts, scale=world.scale, margin=MARGIN).judges["j"]
    truth = [panel.by_item(answers[name], panel.measure).mean() for name in ("best", "contrary")] @ np.array(
        [1 - rate, rate]
    )
    yield false_alarm("judges: can stand in, with clusters", judge.passes)
    yield false_alarm("judges: cannot stand in, with clusters", judge.standing == "no")
    yield coverage("judges: agreement, with clusters", _holds(judge.agreement.overall, truth), 0.95)


@trial(
    runs=480, quick=4, designs=[Design(levels, 1, "equal", items) for levels in (2, 5) for items in (50, 300)]
)
def one_label(design, rng):
    """The last level is common or rare, and the judge is right by skill in 30% to 90% of the items."""
    shares = np.append(np.ones(design.levels - 1), rng.choice([1, 0.08 * (design.levels - 1)]))
    shares, skill = shares / shares.sum(), rng.uniform(0.3, 0.9)
    people, guess = rng.choice(design.levels, (2, design.items), p=shares)
    ids = np.arange(design.items)
    verdicts = _verdicts(ids, j=np.where(rng.random(design.items) < skill, people, guess), guessing=guess)
    ratings = pl.DataFrame({"item": ids, "rating": people})
    judges = dissensus.judges(ratings, verdicts=verdicts, scale=range(design.levels), nominal=True).judges
    judge = judges["j"]
    if judge.kappa:
        yield coverage("judges: kappa", _holds(judge.kappa, skill), 0.95)
    for name in ("precision", "recall"):
        if found := getattr(judge, name)[-1]:
            yield coverage(f"judges: {name}", _holds(found, skill + (1 - skill) * shares[-1]), 0.95)
    yield false_alarm("judges: beats the constant", judges["guessing"].over_constant.low > 0)
    yield power("judges: beats the constant", judge.over_constant.low > 0)


@trial(
    runs=180,
    quick=2,
    designs=[replace(each, items=240) for each in GRID if each.levels < 101 and each.panel < 15],
)
def groups(design, rng):
    """Four weeks. Where raters come in blocks, each week has its own. One judge is lenient in the last."""
    world = simulate(design, rng, shifts=rng.normal(0, 0.08 * (design.raters != "equal"), 4 * design.panel))
    ids, seen = np.arange(design.items), world.positions + rng.normal(0, _NOISE, design.items)
    verdicts = _verdicts(
        ids, steady=_level(design, seen), drifting=_level(design, seen + 0.25 * (ids >= 180))
    )
    ratings = world.frame.with_columns(week=pl.col("item") // 60)
    judges = dissensus.judges(ratings, verdicts=verdicts, scale=world.scale, by="week").judges
    yield false_alarm("judges: differs by group", bool(judges["steady"].drifts))
    yield power("judges: differs by group", bool(judges["drifting"].drifts))


@trial(runs=240, quick=2, designs=[Design(2, panel, "equal", 2000) for panel in (1, 3)])
def leaning_round(design, rng):
    """The judge's probabilities are true, and about 250 items are drawn where it is least sure."""
    ids, p = np.arange(design.items), rng.beta(0.3, 0.6, design.items)
    wishes = np.sqrt(p * (1 - p)) + 0.04
    chance = 250 * wishes / wishes.sum()
    rows = np.flatnonzero(rng.random(design.items) < chance)
    said = rng.random((len(rows), design.panel)) < p[rows, None]
    ratings = pl.DataFrame({"item": np.repeat(rows, design.panel), "rating": said.ravel().astype(int)})
    ratings = ratings.with_columns(rater=pl.int_range(pl.len()) % design.panel)
    verdicts = pl.DataFrame({"item": ids, "judge": "j", "p_0": 1 - p, "p_1": p})
    drawn = pl.DataFrame({"item": rows, "chance": chance[rows]})
    judge = dissensus.judges(ratings, verdicts=verdicts, scale=[0, 1], sample=drawn).judges["j"]
    yes, right = p > 0.5, np.maximum(p, 1 - p).mean()
    by_chance = yes.mean() * p.mean() + (1 - yes.mean()) * (1 - p.mean())
    for name, found, truth in (
        ("agreement", judge.agreement.overall, right),
        ("kappa", judge.kappa, (right - by_chance) / (1 - by_chance)),
        ("precision", judge.precision[1], p[yes].mean()),
        ("recall", judge.recall[1], p[yes].sum() / p.sum()),
    ):
        yield coverage(f"judges: {name}, on a round that leans", _holds(found, truth), 0.95)


@trial(runs=100, designs=GRID[:1], real=True)
def cebab(design, rng):
    """CEBaB's items are dealt into four made-up groups, and a fifth of one judge's verdicts are withheld."""
    ratings, verdicts = (
        pl.read_csv(shared() / "judged" / "cebab" / f"{name}.csv") for name in ("ratings", "verdicts")
    )
    ratings = ratings.with_columns(part=pl.col("item").hash(int(rng.integers(2**32))) % 4)
    verdicts = verdicts.filter(judge="gpt-4o").sample(fraction=0.8, seed=int(rng.integers(2**32)))
    judge = dissensus.judges(ratings, verdicts=verdicts, by="part").judges["gpt-4o"]
    yield false_alarm("judges: differs by group, CEBaB shuffled", bool(judge.drifts))
    yield false_alarm("judges: its unasked items differ, CEBaB shuffled", judge.skips_unlike_items)
