"""`evaluate` and `compare`: verdicts, intervals, error bars and routing.

A trial draws its test sets from one large simulated study, whose scores stand for the truth. The intervals
are about other items, so the raters stay the same.
"""

from dataclasses import replace
from functools import cached_property, lru_cache
from itertools import combinations

import numpy as np
import polars as pl
from scipy.special import ndtr

import dissensus
from claims import GRID, Design, coverage, false_alarm, power, shared, trial
from claims.world import simulate
from dissensus.core.design import Design as StudyDesign
from dissensus.core.items import Items
from dissensus.core.predictions import Predictions
from dissensus.core.ratings import Ratings
from dissensus.core.scale import Scale
from dissensus.jobs.compare.study import CONSTANT, Run, SplitResult, Study
from dissensus.jobs.evaluate.groups import ByGroup
from dissensus.jobs.evaluate.routing import route
from dissensus.models.assessment import assess
from dissensus.models.constant import Constant
from dissensus.models.fitting import fit_model
from dissensus.models.outputs import from_shares
from dissensus.stats.scoring import binning, routing
from dissensus.stats.scoring.ceiling import NO_CEILING
from dissensus.stats.scoring.metrics import (
    Scorer,
    chief_among,
    cross_entropy,
    held_out_thresholds,
)
from dissensus.stats.shares import shares_of
from dissensus.stats.splits import split

_POPULATION = 4_000
_NARROW = [design for design in GRID if design.levels <= 11]
_MEANS = ("cross_entropy", "wasserstein", "variance_mse", "opposition_mse", "disagree_brier")


class Population:
    """`guesses` holds two equally good predictors' shares, each partly those of a random nearby item."""

    def __init__(self, design):
        rng = np.random.default_rng([design.levels, design.panel, len(design.raters)])
        noise = rng.uniform(0.05, 0.2, _POPULATION)
        world = simulate(
            replace(design, items=_POPULATION),
            rng,
            noise=noise,
            shifts=rng.normal(0, 0.08 * (design.raters != "equal"), max(12, 2 * design.panel)),
        )
        self.design, self.scale, self.truth = design, Scale(world.scale), world.shares
        self.steps = world.frame["rating"].to_numpy().reshape(_POPULATION, design.panel)
        self.everything = self.ratings(np.arange(_POPULATION))
        order = np.argsort(world.positions)
        near = np.argsort(order) + rng.normal(0, _POPULATION / 10, (2, _POPULATION)).astype(int)
        # No guess rules a level out.
        self.guesses = 0.5 * self.truth[order[near.clip(0, _POPULATION - 1)]] + 0.3 * self.truth
        self.guesses += 0.2 * self.truth.mean(axis=0)
        losses = cross_entropy(shares_of(self.everything.counts), self.guesses[0])
        self.by_error = np.lexsort((losses, np.argsort(order) // 400))

    @cached_property
    def guessed(self) -> Predictions:
        return self.predictions(self.guesses[0], self.everything)

    @cached_property
    def true_scores(self):
        return Scorer(self.everything.counts, self.guessed)()

    def draw(self, rng, items=None):
        return rng.integers(_POPULATION, size=items or self.design.items)

    def draw_clusters(self, rng, items):
        """Rows, and their clusters of 1 to 12. A cluster's items lie close, and are guessed alike."""
        cluster = np.repeat(np.arange(items), rng.integers(1, 13, items))[:items]
        near = self.draw(rng, items)[cluster] + rng.integers(40, size=items)
        return self.by_error[near % _POPULATION], cluster

    def ratings(self, rows, words=None, **design):
        ids = pl.int_range(len(rows), eager=True).cast(pl.String)
        items = pl.DataFrame({"item": ids, "text": ids if words is None else words, "context": ""})
        table = {
            "item": np.arange(len(rows)).repeat(self.design.panel),
            "rater": -1,
            "step": self.steps[rows].ravel(),
        }
        columns = {role: pl.Series(role, values).cast(pl.String) for role, values in design.items()}
        return Ratings(
            self.scale, Items(items, design=StudyDesign(**columns)), pl.DataFrame(table).cast(pl.Int32)
        )

    def predictions(self, shares, ratings) -> Predictions:
        return from_shares(shares, self.scale, ratings.items, self.design.panel)


population = lru_cache(maxsize=len(GRID))(Population)


def _inside(estimate, truth):
    return estimate.low - 1e-9 <= truth <= estimate.high + 1e-9


@trial(runs=540, quick=6)
def intervals(design, rng):
    people = population(design)
    constant = Constant.fit(people.ratings(people.draw(rng)).counts, people.scale)
    everything = people.predictions(people.guesses[0], people.everything)
    threshold = float(np.quantile(everything.variance, 0.2))
    truth = Scorer(people.everything.counts, everything, threshold)()
    baseline = constant.scorer(people.everything)()
    rows = people.draw(rng)
    result = assess(people.ratings(rows), everything.take(rows), constant, threshold)
    for kind, is_mean in ("a mean loss", True), ("Spearman or F1", False):
        names = [name for name in result.judged if (name in _MEANS) == is_mean]
        own = [_inside(result.scores[name], truth[name]) for name in names]
        paired = [_inside(result.differences[name], truth[name] - baseline[name]) for name in names]
        yield coverage(f"evaluate: {kind}", np.mean(own), 0.95)
        yield coverage(f"evaluate: {kind}, less the constant's", np.mean(paired), 0.95)
    yield power("evaluate: beats the constant", "beats" in result.verdict)


@trial(runs=720, quick=6)
def predictions_without_skill(design, rng):
    """The true constant, nudged towards another item's guess. Half of the runs leave it exactly constant."""
    people = population(design)
    ratings, nudge = people.ratings(people.draw(rng)), rng.choice([0, 0.02])
    average = shares_of(people.everything.counts).mean(axis=0)
    shares = (1 - nudge) * average + nudge * people.guesses[0][people.draw(rng)]
    predictions = people.predictions(shares, ratings)
    result = assess(
        ratings, predictions, None, held_out_thresholds(ratings.counts, predictions, ratings.units.clusters)
    )
    yield false_alarm("evaluate: beats the constant", "beats" in result.verdict)
    yield false_alarm("evaluate: worse on cross entropy", result.outcomes["cross_entropy"] == "worse")
    yield false_alarm(
        "evaluate: one metric is better", np.mean([one == "better" for one in result.outcomes.values()])
    )


@trial(runs=36, quick=1)
def model_of_meaningless_texts(design, rng):
    people = population(design)

    def sample(items):
        words = [" ".join(f"w{word}" for word in row) for row in rng.integers(300, size=(items, 6))]
        return people.ratings(people.draw(rng, items), words)

    model, test = fit_model(sample(design.items), encoder="none"), sample(3 * design.items)
    result = assess(test, model.predict_items(test.units), model.constant, model.threshold)
    yield false_alarm("train: beats the constant", "beats" in model.held_out.verdict)
    yield false_alarm("evaluate: a trained model beats the constant", "beats" in result.verdict)


@trial(runs=720, quick=6)
def reliability(design, rng):
    """The true shares are calibrated, so each bar should hold its bin's predicted share."""
    people = population(design)
    rows = people.draw(rng)
    predicted = people.truth[rows]
    observed = shares_of(rng.multinomial(design.panel, predicted))
    if design.levels > 11:
        observed, predicted = observed.cumsum(axis=1)[:, :-1].clip(0, 1), predicted.cumsum(axis=1)[:, :-1]
    bins = binning.reliability(observed, predicted, np.arange(len(rows)))
    yield coverage("evaluate: a reliability bar", np.mean([_inside(seen, said) for said, seen in bins]), 0.95)


@trial(runs=3600, quick=6)
def miss_rate(design, rng):
    """Positives may be rare or common. The promise is of panels' majorities; the pool's is checked too."""
    people = population(design)
    step = int(np.clip(round(rng.choice([0.35, 0.5, 0.65]) * design.levels), 1, design.levels - 1))
    scores = people.guesses[0][:, step:].sum(axis=1)
    by_panel = routing.majority_at(people.everything.counts, step)
    rows = people.draw(rng, 3 * design.items)
    curve = routing.tradeoff(scores[rows], by_panel[rows], np.arange(len(rows)))
    at = curve.safest_within(0.05)
    yield power("routing: clears something", at is not None and curve.cleared[at] > 0)
    if at is not None:
        cleared = scores < curve.thresholds[at]
        by_pool = people.truth[:, step:].sum(axis=1) > 0.5
        yield coverage(
            "routing: miss rate kept, by the panel's majority", cleared[by_panel].mean() <= 0.05, 0.95
        )
        yield coverage(
            "routing: miss rate kept, by all raters' majority", cleared[by_pool].mean() <= 0.05, 0.95
        )


@trial(runs=360, quick=3, designs=_NARROW)
def clusters(design, rng):
    people = population(design)
    constant = Constant.fit(people.everything.counts, people.scale)
    rows, cluster = people.draw_clusters(rng, 3 * design.items)
    ratings = people.ratings(rows, cluster=cluster)
    result, truth = assess(ratings, people.guessed.take(rows), constant, None), people.true_scores
    covered = [_inside(result.scores[name], truth[name]) for name in result.judged]
    yield coverage("evaluate --cluster: a score", np.mean(covered), 0.95)
    yield power("evaluate --cluster: beats the constant", "beats" in result.verdict)
    unrelated = (
        0.98 * np.array(constant.shares) + 0.02 * people.guesses[0][people.draw(rng, len(rows))[cluster]]
    )
    verdict = assess(ratings, people.predictions(unrelated, ratings), None, None).verdict
    yield false_alarm("evaluate --cluster: beats the constant", "beats" in verdict)


@trial(runs=1800, quick=6, designs=_NARROW)
def miss_rate_in_clusters(design, rng):
    """A cluster's items score alike, and the larger clusters score lower."""
    sizes = np.where(rng.random(300) < 0.2, 3 * design.panel, 1)
    cluster = np.repeat(np.arange(300), sizes)
    scores = (rng.normal(size=300) - (sizes > 1))[cluster] + 0.3 * rng.normal(size=len(cluster))
    curve = routing.tradeoff(scores, np.ones(len(scores), bool), cluster)
    at = curve.safest_within(0.1)
    yield power("routing --cluster: clears something", at is not None)
    if at is not None:
        in_large = 0.6 * design.panel / (0.6 * design.panel + 0.8)
        missed = ndtr((curve.thresholds[at] + np.array([1, 0])) / np.hypot(1, 0.3)) @ [in_large, 1 - in_large]
        yield coverage("routing --cluster: miss rate kept", missed <= 0.1, 0.95)


@trial(runs=360, quick=3, designs=_NARROW)
def refusals(design, rng):
    """A judge refuses two thirds of the items: those that it is least sure of or, without skill, any."""
    people = population(design)
    rows = people.draw(rng)
    ratings, constant = people.ratings(rows), Constant.fit(people.everything.counts, people.scale)

    def beats(shares, refused):
        filled = constant.blended(people.predictions(shares, ratings), refused)
        return "beats" in assess(ratings, filled, None, None, refused=refused).verdict

    sure = people.guesses[0][rows].max(axis=1)
    yield power(
        "evaluate: a judge that refuses beats the constant",
        beats(people.guesses[0][rows], sure < np.quantile(sure, 2 / 3)),
    )
    blind = 0.98 * np.array(constant.shares) + 0.02 * people.guesses[0][people.draw(rng)]
    yield false_alarm(
        "evaluate: a judge that refuses beats the constant", beats(blind, rng.random(len(rows)) < 2 / 3)
    )


def _by_group(ratings, predictions, cut):
    scores = Scorer(ratings.counts, predictions)
    chief = {name: scores.by_item[name] for name in chief_among(scores.by_item)}
    rule = route(ratings, predictions, cut, 0.2, np.zeros(len(ratings), bool))
    return ByGroup.of(ratings, predictions, chief, scores, rule)


@trial(runs=360, quick=3, designs=_NARROW)
def groups(design, rng):
    """Four groups of unequal size, which take whole clusters, cut across them, or have none."""
    people, items, cut = population(design), 3 * design.items, design.levels // 2
    rows, cluster = people.draw_clusters(rng, items)
    group, kind = rng.choice(4, items, p=[0.5, 0.3, 0.15, 0.05]), rng.choice(["whole", "across", "none"])
    if kind == "none":
        rows, cluster = people.draw(rng, items), np.arange(items)
    group = group[cluster] if kind == "whole" else group
    ratings = people.ratings(rows, cluster=cluster, group=group)
    alike = _by_group(ratings, people.guessed.take(rows), cut)
    name = "evaluate --by" + " --cluster" * (kind != "none")
    yield false_alarm(f"{name}: any difference is clear", any(gap.clear for gap in alike.gaps))
    yield coverage(f"{name}: a difference", np.mean([_inside(gap.difference, 0) for gap in alike.gaps]), 0.95)
    tilted = people.guesses[0][rows] * np.exp(-3 * np.outer(group == 1, np.linspace(0, 1, design.levels)))
    unlike = _by_group(ratings, people.predictions(tilted, ratings), cut)
    for measure in ("bias", "miss_rate"):
        found = any(gap.clear and gap.measure == measure for gap in unlike.gaps)
        yield power(f"{name}: a group's {measure.replace('_', ' ')} differs", found)


@lru_cache
def _popquorn():
    folder = shared() / "splits/popquorn"
    model = dissensus.train(folder / "train.csv", encoder="none")
    ratings = dissensus.read([folder / "validation.csv", folder / "test.csv"])
    return ratings, model.predict_items(ratings.units, 3)


@trial(runs=300, designs=[Design(5, 8, "unequal")], real=True)
def groups_of_popquorn(design, rng):
    ratings, predictions = _popquorn()
    group = pl.Series("group", rng.choice(list("abcd"), len(ratings), p=[0.5, 0.3, 0.15, 0.05]))
    shuffled = replace(ratings, units=replace(ratings.units, design=StudyDesign(group)))
    gaps = _by_group(shuffled, predictions, 3).gaps
    yield false_alarm("evaluate --by: POPQUORN in made-up groups", any(gap.clear for gap in gaps))


@trial(runs=180, quick=1, designs=_NARROW)
def many_methods(design, rng):
    """Six equally good methods on one split, each with noise of its own."""
    people = population(design)
    rows = people.draw(rng)
    test, runs = people.ratings(rows), {}
    for name in "abcdef":
        shares = 0.8 * people.guesses[0][rows] + 0.2 * people.guesses[1][people.draw(rng)]
        runs[name] = Run(replace(people.predictions(shares, test), opposition=None), None)
    split = SplitResult(
        0, len(test), len(test), test, Constant.fit(test.counts, people.scale), runs, NO_CEILING
    )
    study = Study(test, [split], {name: {} for name in runs}, {})
    called = [study.verdict(*pair, "cross_entropy") != "unclear" for pair in combinations(runs, 2)]
    yield false_alarm("compare: any of six equal methods beats another", any(called))


@trial(runs=216, quick=3)
def comparison(design, rng):
    """Two stand-in methods mix a guess with the training average, by a weight that varies by seed."""
    people = population(design)
    seeds, given = rng.choice([1, 2, 5]), rng.random() < 0.3
    rows = people.draw(rng, 4 * design.items)
    ratings = people.ratings(rows)

    def study(skills):
        splits = []
        for seed in range(seeds):
            training, _, test = split(ratings.units.clusters, (0.5, 0.25, 0.25), 0 if given else seed)
            constant, tested = Constant.fit(ratings.counts[training], people.scale), ratings.take(test)
            runs = {}
            for name, guesses, skill in zip("ab", people.guesses, skills, strict=True):
                weight = rng.uniform(0.95, 1) * skill if skill else 0.02
                seen = guesses[rows[test] if skill else people.draw(rng, len(test))]
                shares = weight * seen + (1 - weight) * np.array(constant.shares)
                runs[name] = Run(replace(people.predictions(shares, tested), opposition=None), None)
            splits.append(SplitResult(seed, len(training), len(test), tested, constant, runs, NO_CEILING))
        return Study(ratings, splits, {"a": {}, "b": {}}, {"Test": tested} if given else {})

    equal, unskilled, unequal = study((0.8, 0.8)), study((0, 0)), study((0.8, 0.3))
    chief = chief_among(equal.metrics)
    yield false_alarm("compare: names a winner", any(equal.winners.values()))
    beaten = [unskilled.verdict("a", CONSTANT, metric) == "better" for metric in chief]
    yield false_alarm("compare: better than the constant", any(beaten))
    covered = [_inside(equal.differences["a", "b"][metric], 0) for metric in chief]
    yield coverage("compare: a difference", np.mean(covered), 0.95)
    yield power("compare: names a winner", unequal.winners["cross_entropy"] == "a")
