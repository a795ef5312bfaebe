"""Studies in which an item's first ratings decided whether it got more."""

from dataclasses import replace
from functools import cache

import numpy as np
import polars as pl

import dissensus
from claims import GRID, Design, coverage, false_alarm, power, shared, trial
from claims.world import simulate
from dissensus.jobs.looks import first_round

_RATING, _PLACE = pl.col("rating"), pl.int_range(pl.len()).over("item")
DESIGNS = (
    "a tie-breaker",
    "a third for a wide gap",
    "a second look at all but the lowest",
    "more until three agree",
)
_REAL = ("popquorn", "dices", "sbic", "csc")
_FIVE = [replace(each, items=600) for each in GRID if each.panel == 5 and each.levels < 101]


def thinned(frame, design, levels):
    """The ratings that one of the `DESIGNS` would have asked for, or a flag from the middle level up."""
    first_two, agreeing = _RATING.head(2), pl.int_range(1, pl.len() + 1).over("item", "rating")
    apart, first = (first_two.max() - first_two.min()).over("item"), _RATING.first().over("item")
    kept = {
        "a tie-breaker": 2 + (apart > 0) > _PLACE,
        "a third for a wide gap": 2 + (apart > levels // 4) > _PLACE,
        "a second look at all but the lowest": 1 + (first > 0) > _PLACE,
        "more until three agree": pl.col("most").shift(fill_value=0).cum_max().over("item") < 3,
        "a flag": 1 + (first >= levels // 2) > _PLACE,
    }
    return frame.with_columns(most=agreeing).filter(kept[design]).drop("most")


def _shuffled(frame, rng):
    return frame.sample(fraction=1, shuffle=True, seed=int(rng.integers(2**31)))


def _holds(estimate, truth):
    return estimate is not None and estimate.low <= truth <= estimate.high


@trial(runs=360, quick=3)
def noticed(design, rng):
    """Items get their full panel by chance, after a high first rating, or where the first two differ."""
    world = simulate(replace(design, items=2 * design.items), rng)
    frame = _shuffled(world.frame, rng)
    lucky = pl.col("item").is_in(np.flatnonzero(rng.random(2 * design.items) < 0.3).tolist())

    def found(first, again):
        kept = frame.filter((first > _PLACE) | again)
        return first_round(dissensus.read(kept, scale=world.scale)) is not None

    claim = "audit: first ratings decided which items got more"
    yield false_alarm(claim, found(1, lucky) or found(2, lucky))
    yield power(f"{claim}, by a flag", found(1, _RATING.first().over("item") >= design.levels // 2))
    yield power(f"{claim}, by a tie", found(2, _RATING.head(2).n_unique().over("item") > 1))


def _audited(frame, scale, truth, designs, rng):
    """In the order of rating, or in none."""
    for name in designs:
        given = thinned(frame, name, len(scale))
        found = dissensus.audit(given if rng.random() < 0.5 else _shuffled(given, rng), scale=scale).agreement
        yield power(f"audit: alpha, with {name}", bool(found.items))
        if not found.items:
            continue
        yield coverage(f"audit: alpha, with {name}", _holds(found.coefficients["ordinal"], truth[0]), 0.95)
        yield coverage(
            "audit: pair agreement, with those", _holds(found.coefficients["pair"], truth[1]), 0.95
        )


def _truth(frame, scale):
    found = dissensus.audit(frame, scale=scale).agreement
    return found.value("ordinal"), found.value("pair")


@cache
def _population(design):
    world = simulate(replace(design, items=20_000), np.random.default_rng(0))
    return world.frame, world.scale, _truth(world.frame, world.scale), world


def _drawn(frame, items, rng):
    """Items with replacement, and each one's ratings in a new order."""
    ids = frame["item"].unique(maintain_order=True)
    chosen = pl.DataFrame({"item": ids[rng.integers(len(ids), size=items)]}).with_row_index()
    rows = chosen.join(frame, on="item", maintain_order="left_right")
    return _shuffled(rows.rename({"item": "source", "index": "item"}), rng)


@trial(runs=180, quick=4, designs=_FIVE)
def agreement(design, rng):
    frame, scale, truth, _ = _population(design)
    drawn = _drawn(frame, design.items, rng).drop("source")
    yield from _audited(drawn, scale, truth, DESIGNS, rng)


@cache
def _study(name):
    ratings = dissensus.read(shared() / "splits" / name / "train.csv")
    frame = pl.DataFrame({"item": ratings.item_index, "rater": ratings.rater_index, "rating": ratings.steps})
    frame, scale = frame if ratings.raters else frame.drop("rater"), list(range(len(ratings.scale)))
    return frame, scale, _truth(frame, scale)


@trial(runs=160, real=True, designs=[Design(0, 0, name, 600) for name in _REAL])
def real_agreement(design, rng):
    """Against the figures from all the ratings. SBIC has three an item, and so none to add to three."""
    frame, scale, truth = _study(design.raters)
    drawn = _drawn(frame, design.items, rng).drop("source").filter(_PLACE < 9)
    for each in _audited(drawn, scale, truth, DESIGNS[: 3 + (design.raters != "sbic")], rng):
        yield replace(each, claim=f"{each.claim}, on real studies")
    lucky = drawn.filter(2 + pl.col("item") % 2 > _PLACE)
    found = first_round(dissensus.read(lucky, scale=scale))
    yield false_alarm("audit: first ratings decided, on real studies thinned at random", found is not None)


@trial(runs=450, quick=4, designs=_FIVE)
def judges(design, rng):
    """The judge gives each item's likeliest level, so later ratings side with it more than first ones."""
    frame, scale, _, world = _population(design)
    answers, drawn = world.shares.argmax(axis=1), _drawn(frame, design.items, rng)
    items = drawn.select("item", "source").unique().sort("item")
    verdicts = items.select("item", judge=pl.lit("j"), rating=answers[items["source"]])
    given = frame["rating"].to_numpy().reshape(-1, design.panel)
    gaps = np.abs(given[:, :, None] - given[:, None]).mean() * design.panel / (design.panel - 1)
    truth = {"overall": np.abs(given - answers[:, None]).mean(), "people": gaps}
    bias = answers.mean() - given.mean()
    for name in ("a tie-breaker", "a flag"):
        ratings = thinned(drawn.drop("source"), name, design.levels)
        ratings = ratings if rng.random() < 0.5 else _shuffled(ratings, rng)
        judge = dissensus.judges(ratings, verdicts=verdicts, scale=scale).judges["j"]
        for part in [*truth][: 1 + (name != "a flag")]:
            holds = _holds(getattr(judge.agreement, part), truth[part] if scale[2:] else 1 - truth[part])
            yield coverage(f"judges: agreement ({part}), with {name}", holds, 0.95)
        yield coverage(f"judges: bias, with {name}", _holds(judge.bias[0], bias), 0.95)
