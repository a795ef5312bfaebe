"""What `train` says of its inputs and of groups of raters, and the intervals of `predict --jury`."""

from dataclasses import replace

import numpy as np
import polars as pl
from scipy.special import ndtr

import dissensus
from claims import GRID, Design, coverage, false_alarm, power, trial
from claims.world import simulate
from dissensus.core.predictions import Predictions
from dissensus.models.assessment import helps
from dissensus.models.default.columns import InputColumns
from dissensus.models.default.diagnostics import leaking_inputs
from dissensus.models.default.familiarity import Familiarity, Novelty
from dissensus.models.default.groups import GroupEffects
from dissensus.models.default.kernels import NgramKernel
from dissensus.models.default.targets import Targets
from dissensus.reading import as_ratings
from dissensus.stats.dirichlet.items import COVERAGE
from dissensus.stats.shares import shares_of

NEW_ITEMS = 2000


def with_features(world, **features):
    rows = world.frame["item"].to_numpy()
    table = world.frame.with_columns(**{name: values[rows] for name, values in features.items()})
    return dissensus.read(table, scale=world.scale, feature=list(features))


@trial(runs=108, quick=2)
def input_worth(design, rng):
    """Two honest signals of an item's position, and noise. The truth is what the model loses on new items."""

    def signals(world):
        count = len(world.positions)
        sharp, blunt = world.positions + [[0.1], [0.2]] * rng.normal(size=(2, count))
        return with_features(world, sharp=sharp, blunt=blunt, noise=rng.normal(size=count))

    world = simulate(design, rng)
    model = dissensus.train(signals(world))
    yield false_alarm("train: an input helps", helps(model.worth["feature 'noise'"]))
    yield power("train: an input helps", helps(model.worth["feature 'sharp'"]))

    new = signals(simulate(replace(design, items=NEW_ITEMS), rng, shifts=world.shifts))

    def loss(features):
        shares = model.predict_items(replace(new.units, features=features)).shares
        return -(shares_of(new.counts) * np.log(shares)).sum(axis=1).mean()

    features = new.units.features
    rise = loss({**features, "sharp": features["sharp"].clear(NEW_ITEMS)}) - loss(features)
    stated = model.worth["feature 'sharp'"]
    yield coverage("train: an input's worth (other items)", stated.low <= rise <= stated.high, 0.95)


@trial(runs=108, quick=12)
def leak(design, rng):
    """Even an item's true mean is an honest input. The mean or the median of its ratings is not."""
    world = simulate(design, rng)
    given = world.frame["rating"].to_numpy().reshape(design.items, -1)
    ratings = with_features(
        world, truth=world.means, mean=given.mean(axis=1), median=np.median(given, axis=1)
    )
    blocks = InputColumns.fit(ratings.units.inputs, ratings.units, Targets.of(ratings, 0), 0)[1]
    named = leaking_inputs(blocks, ratings)
    yield false_alarm("train: an input leaks the ratings", "feature 'truth'" in named)
    yield power("train: an input leaks the ratings (mean)", "feature 'mean'" in named)
    yield power("train: an input leaks the ratings (median)", "feature 'median'" in named)


@trial(runs=216, quick=6)
def juries(design, rng):
    """`team` has a fifth of the raters, shifted; `desk` is random. The pool's shares are given."""
    pool, spread = max(30, 4 * design.panel), 0.0 if design.raters == "equal" else 0.08
    few, gap = rng.permutation(pool) < pool // 5, 0.15
    world = simulate(design, rng, shifts=rng.normal(0, spread, pool) + gap * few)
    rater = world.frame["rater"].str.slice(1).cast(int).to_numpy()
    table = world.frame.with_columns(
        team=pl.Series(np.where(few, "few", "many")[rater]), desk=pl.Series(rng.permutation(pool)[rater] % 3)
    )
    ratings = as_ratings(table, {"scale": world.scale}, groups=["team", "desk"])
    fitted = GroupEffects.fit(ratings, world.shares)
    yield false_alarm("train: groups help", fitted.columns["desk"].helps)
    yield power("train: groups help", fitted.columns["team"].helps)

    edges = np.arange(1, design.levels) / design.levels
    population = Predictions(ratings.scale, ratings.items, shares=world.shares)
    for team, shift in (("few", gap), ("many", 0.0)):
        truth = ndtr((world.positions[:, None] + shift - edges) / np.hypot(0.12, spread)).sum(axis=1)
        said = fitted.predict(population, [f"team={team}"]).items
        covered = (said["low_mean"].to_numpy() <= truth) & (truth <= said["high_mean"].to_numpy())
        yield coverage(f"predict --jury: the mean of {team} raters (other raters)", covered.mean(), COVERAGE)


def sentences(rng, count, language="w"):
    """Of 3 to 20 words, which follow Zipf's law."""
    return [
        " ".join(f"{language}{word}" for word in rng.zipf(1.3, size) % 5000)
        for size in rng.integers(3, 21, count)
    ]


@trial(runs=36, quick=1, designs=[Design(5, 3, "equal", items) for items in (50, 200, 1000)])
def unfamiliar(design, rng):
    known = sentences(rng, design.items)
    kernel = NgramKernel(known)
    vocabulary = kernel.vocabulary
    limits = Familiarity.fit(
        Novelty.of(kernel.coverage(np.arange(design.items)), vocabulary.occupancy), pl.Series(known)
    )

    def marked(texts):
        coverage = vocabulary.project(texts, vocabulary.idf)[1]
        return (limits.distrust(Novelty.of(coverage, vocabulary.occupancy), pl.Series(texts)) > 0).mean()

    yield false_alarm("predict: a text is unfamiliar", marked(sentences(rng, 300)))
    yield power("predict: a text is unfamiliar", marked(sentences(rng, 300, "x")))


@trial(runs=24, quick=1, designs=[design for design in GRID if design.levels <= 11])
def clusters(design, rng):
    """A cluster's items share a position and a word of their own, which says nothing of other clusters."""
    cluster = np.arange(design.items) // 5
    world = simulate(design, rng)
    alike = np.argsort(world.positions)
    texts = pl.DataFrame({"item": alike, "cluster": cluster, "text": sentences(rng, design.items)})
    texts = texts.with_columns(text=pl.format("{} {}", pl.col("cluster").hash(), "text"))
    model = dissensus.train(world.frame.join(texts, on="item"), scale=world.scale, encoder="none")
    yield false_alarm("train --cluster: beats the constant", "beats" in model.held_out.verdict)
