"""Are the estimates better than the observed ones, their intervals and the ceiling right, on a slider?"""

import argparse
import sys
import time
from pathlib import Path

import numpy as np
import polars as pl
from scipy.stats import spearmanr
from simulated_items import PROCESSES

import dissensus
from dissensus.core.scale import Scale
from dissensus.stats import shares
from dissensus.stats.dirichlet import items
from dissensus.stats.dirichlet.population import fit_population
from dissensus.stats.patterns import Patterns
from dissensus.stats.scoring.ceiling import ceiling_of


def fit(counts, scale):
    patterns = Patterns.of(counts)
    prior = fit_population(patterns.counts, scale, patterns.frequency)
    estimates = items.estimate_items(prior, patterns.counts, scale, items.measures_of(scale)).measures
    by_item = {name: values[patterns.of_item] for name, values in estimates.items()}
    return by_item, ceiling_of(patterns, prior, scale, 0).scores


def held_out_errors(ratings, seed):
    """From four ratings an item, squared errors against the item's other ratings."""
    rng = np.random.default_rng(seed)
    four = np.array([rng.multivariate_hypergeometric(row, 4) for row in ratings.counts])
    seen, others = items.observed(four, ratings.scale), items.observed(ratings.counts - four, ratings.scale)
    estimates, _ = fit(four, ratings.scale)
    return [
        [
            np.mean((guess - others[name]) ** 2)
            for guess in (seen[name], others[name].mean(), estimates[name][:, 0])
        ]
        for name in ("variance", "opposition")
    ]


def real_data(splits, parts, seeds):
    print("\n| Data | Measure | Observed | Best constant | Estimate |\n|---|---|---|---|---|")
    met = True
    for name in ("dices", "amazon"):
        ratings = dissensus.read([splits / name / f"{part}.csv" for part in parts], min_ratings=6)
        errors = np.mean([held_out_errors(ratings, seed) for seed in range(seeds)], axis=0)
        for measure, row in zip(("variance", "opposition"), errors, strict=True):
            print(f"| {name} | {measure} | " + " | ".join(f"{error:.4f}" for error in row) + " |")
        met &= errors[0, 2] < errors[0, :2].min()
    return met


def simulate(process, count, panel, seed):
    """Coverage of three intervals, then the errors of the three ceilings."""
    rng = np.random.default_rng(seed)
    truth = process(count, rng)
    scale = Scale(tuple(range(truth.shape[1])))
    estimates, ceiling = fit(rng.multinomial(panel, truth), scale)
    true = {
        "mean": shares.mean_step(truth),
        "variance": shares.variance(truth),
        "opposition": shares.opposition(truth, scale),
    }
    covered = [
        np.mean((estimates[name][:, 1] <= x) & (x <= estimates[name][:, 2])) for name, x in true.items()
    ]
    variance = np.repeat(true["variance"], 50)
    seen = shares.unbiased_variance(rng.multinomial(panel, np.repeat(truth, 50, axis=0)))
    return [
        *covered,
        ceiling["cross_entropy"] / shares.entropy(truth).mean() - 1,
        ceiling["variance_mse"] / np.mean((variance - seen) ** 2) - 1,
        ceiling.get("variance_spearman", np.nan) - spearmanr(variance, seen).statistic,
    ]


def simulated_data(count, seeds):
    print("\n| Panel | Process | Mean | Variance | Opposition | Cross entropy | Variance MSE | Spearman |")
    print("|---" * 8 + "|")
    met = True
    for panel in (3, 5, 20):
        for name, process in PROCESSES.items():
            row = np.mean([simulate(process, count, panel, seed) for seed in range(seeds)], axis=0)
            cells = (
                [f"{x:.1%}" for x in row[:3]]
                + [f"{x:+.1%}" for x in row[3:5]]
                + [f"{row[5]:+.3f}".replace("+nan", "not always given")]
            )
            print(f"| {panel} | {name} | {' | '.join(cells)} |", flush=True)
            met &= (
                panel == 3 or (np.abs(row - [0.9, 0.9, 0.9, 0, 0, 0]) <= [0.05] * 3 + [0.1, 0.1, 0.05]).all()
            )
    return met


def slider_study(levels, count):
    """Five ratings an item, with a spread of 3 in 100. A text holds its item's place to the nearest tenth."""
    rng = np.random.default_rng(0)
    places = rng.uniform(0.1, 0.9, count)
    given = np.rint(rng.normal(places[:, None], 0.03, (count, 5)).clip(0, 1) * (levels - 1)).astype(int)
    texts = [
        f"{'very ' * round(10 * place)}good, place{round(10 * place)} {n}" for n, place in enumerate(places)
    ]
    return pl.DataFrame({"item": range(count), "text": texts, "ratings": given.tolist()}), places, given


def slider():
    frame, places, given = slider_study(101, 1000)
    true, variance, scale = 100 * places, 9 + 1 / 12, list(range(101))
    columns = ("mean", "low_mean", "high_mean", "variance")
    audited = dissensus.audit(frame, scale=scale).items
    tables = {
        "`audit`": audited.select("mean_estimate", "mean_low", "mean_high", "variance_estimate"),
        "`estimate`, with texts": dissensus.estimate(frame, scale=scale, encoder="none").to_polars()[columns],
    }
    print(f"\n| Slider | Mean's error over the raw mean's | Covers mean | Variance (truly {variance:.1f}) |")
    print("|---|---|---|---|")
    met = True
    for name, table in tables.items():
        mean, low, high, spread = table.to_numpy().T
        error = np.linalg.norm(mean - true) / np.linalg.norm(given.mean(axis=1) - true)
        covered = np.mean((low <= true) & (true <= high))
        print(f"| {name} | {error:.3f} | {covered:.1%} | {spread.mean():.1f} |")
        met &= error <= 1.03 and covered >= 0.86 and abs(spread.mean() / variance - 1) <= 0.2
    return met


def slider_cost():
    for count in (1000, 20_000):
        seconds = {}
        for levels in (5, 101):
            frame, start = slider_study(levels, count)[0], time.process_time()
            dissensus.audit(frame, scale=list(range(levels)))
            seconds[levels] = time.process_time() - start
        print(f"{count:,} items: {seconds[101]:.1f} CPU s on 101 levels, and {seconds[5]:.1f} on five.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("splits", type=Path, nargs="?", help="The folder that holds dices/ and amazon/.")
    parser.add_argument("--parts", nargs="+", default=["train", "validation", "test"])
    parser.add_argument("--items", type=int, default=2000)
    parser.add_argument("--seeds", type=int, default=3)
    given = parser.parse_args()
    results = [real_data(given.splits, given.parts, given.seeds)] if given.splits else []
    results += [simulated_data(given.items, given.seeds), slider()]
    slider_cost()
    sys.exit(0 if all(results) else 1)
