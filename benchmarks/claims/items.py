"""Each item's estimates, the count of real splits and the noise ceiling."""

from dataclasses import replace

import numpy as np
from scipy.stats import spearmanr

from claims import Design, coverage, false_alarm, power, trial
from claims.world import simulate
from dissensus.core.scale import Scale
from dissensus.jobs.audit.analysis import count_splits
from dissensus.stats import shares
from dissensus.stats.dirichlet.gate import fit_gates
from dissensus.stats.dirichlet.items import estimate_items
from dissensus.stats.dirichlet.polarisation import fewest_real_splits, split_beyond_luck
from dissensus.stats.dirichlet.population import fit_population
from dissensus.stats.patterns import Patterns
from dissensus.stats.scoring.ceiling import noise_ceiling


def _study(design, rng, **settings):
    world = simulate(design, rng, **settings)
    counts = np.zeros(world.shares.shape, dtype=int)
    np.add.at(counts, (world.frame["item"].to_numpy(), world.frame["rating"].to_numpy()), 1)
    return counts, world.shares, Scale(world.scale)


def _varied(design, rng):
    """Items differ in how far raters scatter, and one in ten has two camps."""
    noise, apart = 0.12 * rng.lognormal(0, 0.4, design.items), 0.5 * (rng.random(design.items) < 0.1)
    return _study(design, rng, noise=noise, apart=apart)


def _coverages(who, prior, counts, truth, scale, rng):
    steps = rng.choice(len(scale), min(len(scale), 5), replace=False)
    true = {
        "mean": shares.mean_step(truth),
        "variance": shares.variance(truth),
        "opposition": shares.opposition(truth, scale),
        "entropy": shares.entropy(truth),
        "minority_share": 1 - truth.max(axis=1),
    } | {scale.columns[step]: truth[:, step] for step in steps}
    found = estimate_items(prior, counts, scale, list(true)).measures
    covered = {name: np.mean((found[name][:, 1] <= x) & (x <= found[name][:, 2])) for name, x in true.items()}
    covered["shares"] = np.mean([covered.pop(scale.columns[step]) for step in steps])
    for name, rate in covered.items():
        yield name, coverage(f"{who}: an item's {name.replace('_', ' ')} (other raters)", rate, 0.9)


@trial(runs=72, quick=2)
def without_texts(design, rng):
    counts, truth, scale = _varied(design, rng)
    for _, outcome in _coverages("audit, estimate", fit_population(counts, scale), counts, truth, scale, rng):
        yield outcome


@trial(runs=72, quick=2)
def with_a_model(design, rng):
    """The model learns from other items, by ten scores of which one foretells the mean, well or badly."""
    counts, truth, scale = _varied(replace(design, items=2 * design.items), rng)
    scores, means = rng.normal(size=(len(counts), 10)), shares.mean_step(truth)
    scores[:, 0] = rng.uniform(0.2, 1.5) * scores[:, 0] + means / means.std()
    scores = (scores - scores.mean(axis=0)) / scores.std(axis=0)
    old, new = np.split(np.arange(len(counts)), 2)
    (head,) = fit_gates(counts[old], scale, scores[old], [np.ones(len(old), dtype=bool)])
    found = _coverages("estimate with a model", head(scores[new]), counts[new], truth[new], scale, rng)
    yield from (outcome for name, outcome in found if name not in ("entropy", "minority_share"))


@trial(runs=288, quick=8)
def real_splits(design, rng):
    """Nothing there: up to every item has two camps at the ends, but falls just short of being polarised."""
    claim, items = "audit: the bound on real splits is above zero", np.ones(design.items, dtype=int)
    _, truth, scale = _study(design, rng)
    nearly = np.bincount([0, design.levels - 1], [0.245, 0.755])
    replaced = (rng.random(design.items) < rng.uniform(0, 1.5)) | _polarised(truth, scale)
    counts = rng.multinomial(design.panel, np.where(replaced[:, None], nearly, truth))
    yield false_alarm(claim, fewest_real_splits(counts, items, scale) > 0)

    apart = 0.9 * (rng.random(design.items) < 0.3)
    counts, truth, scale = _study(design, rng, apart=apart)
    fewest = fewest_real_splits(counts, items, scale)
    yield power(claim, fewest > 0)
    real = _polarised(truth, scale).sum()
    yield coverage("audit: at least so many splits are real (other raters)", fewest <= real, 0.95)


def _splits(counts, scale):
    patterns = Patterns.of(counts)
    prior = fit_population(patterns.counts, scale, patterns.frequency)
    return count_splits(scale, patterns, estimate_items(prior, patterns.counts, scale, []))


@trial(runs=288, quick=4)
def splits_by_luck(design, rng):
    """Nothing there: up to every item has a camp half a rater short of a quarter, or of under a sixth."""
    claim, items = "audit: some splits are real", np.ones(design.items, dtype=int)
    _, truth, scale = _study(design, rng)
    smaller = max(1 / 4 - 0.5 / design.panel, 1 / 6) - 0.005
    nearly = np.bincount([0, design.levels - 1], [smaller, 1 - smaller])
    replaced = (rng.random(design.items) < rng.uniform(0, 1.5)) | (
        shares.opposition(truth, scale) > 2 * smaller
    )
    counts = rng.multinomial(design.panel, np.where(replaced[:, None], nearly, truth))
    yield false_alarm(claim, split_beyond_luck(counts, items, scale))
    truth[:20] = np.bincount([0, design.levels - 1], [0.5, 0.5])
    yield power(claim, split_beyond_luck(rng.multinomial(design.panel, truth), items, scale))


@trial(
    runs=120, quick=2, designs=[Design(levels, panel, "equal") for levels in (7, 9) for panel in (5, 10, 20)]
)
def wide_bells(design, rng):
    """Every item is one bell near the middle, most of them wide enough for an opposition of 0.5."""
    counts, truth, scale = _study(design, rng, item_spread=0.04, noise=rng.uniform(0.2, 0.35))
    assert not _polarised(truth, scale).any()
    yield false_alarm(
        "audit: some splits are real, among wide bells", _splits(counts, scale).at_least_real > 0
    )


@trial(runs=108, quick=3)
def ceilings(design, rng):
    """Nothing there: all items have the same true shares."""
    counts, _, scale = _study(design, rng, item_spread=0.0)
    yield false_alarm("ceiling: items can be ranked by variance", _ranks(noise_ceiling(counts, scale)))

    counts, truth, scale = _varied(design, rng)
    ceiling = noise_ceiling(counts, scale)
    yield power("ceiling: items can be ranked by variance", _ranks(ceiling))
    true, seen = shares.variance(truth), shares.unbiased_variance(counts)
    scored = {
        "cross_entropy": -np.mean(np.sum(shares.shares_of(counts) * np.log(truth + 1e-12), axis=1)),
        "variance_mse": np.mean((true - seen) ** 2),
        "variance_spearman": spearmanr(true, seen).statistic,
    }
    for name, (low, high) in ceiling.ranges.items():
        yield coverage(f"ceiling: {name.replace('_', ' ')} (other raters)", low <= scored[name] <= high, 0.9)


def _polarised(truth, scale):
    return shares.two_camps(truth, scale)


def _ranks(ceiling):
    return "variance_spearman" in ceiling.scores
