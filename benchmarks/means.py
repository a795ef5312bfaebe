"""`means` and `sample`: on published ratings, against ppi-python, and at a million verdicts.

    python benchmarks/means.py summeval FOLDER [--rated 20] [--draws 200] [--judges all|useless|favouring]
    python benchmarks/means.py choosing FOLDER [--draws 200] [--judges all|useless|wrong]
    python benchmarks/means.py precision FOLDER [--draws 200]
    python benchmarks/means.py gate [--draws 2000]
    python benchmarks/means.py peer [--draws 200]
    python benchmarks/means.py scale [--verdicts 1000000]

FOLDER holds `summeval` from github.com/nitaytech/AltTest, as `ratings.csv` (item, system, criterion, rater,
rating) and `verdicts.csv` (item, criterion, judge, rating); and `politeness` from
github.com/kristinagligoric/cdi-tutorial, as the same two files, with `text` and `confidence`.
"""

import argparse
import sys
import tempfile
import time
import warnings
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl
from claims.means import two_rounds
from measure import DISSENSUS, print_table, run

import dissensus
from dissensus.stats.intervals import Bounds
from dissensus.stats.sampling.gate import decide
from dissensus.stats.sampling.means import Sample, group_means


def summeval(arguments) -> bool:
    """Only some of each system's 100 items keep their ratings. The truth is the mean of all 100."""
    folder = arguments.folder / "summeval"
    study = dissensus.read(folder / "ratings.csv", verdicts=folder / "verdicts.csv", by="system")
    rng, rows, errors = np.random.default_rng(0), [], []
    for criterion, ratings in study.items():
        truth = dissensus.means(ratings, by="system").to_polars()["mean"].to_numpy()
        systems = ratings.units.design.group.to_numpy()
        members = [np.flatnonzero(systems == system) for system in np.unique(systems)]
        draws = []
        for _ in range(arguments.draws):
            kept = np.concatenate([rng.choice(each, arguments.rated, replace=False) for each in members])
            units = replace(ratings.units, verdicts=_verdicts(ratings, arguments.judges, rng))
            few = replace(ratings, units=units, table=ratings.table.filter(np.isin(ratings.item_index, kept)))
            table = dissensus.means(few, by="system", sample="random").to_polars()
            draws.append(
                [table.select(f"{of}mean", f"{of}low", f"{of}high").to_numpy().T for of in ("", "human_")]
            )
        helped, alone = (_scores(*each, truth) for each in np.transpose(draws, (1, 2, 0, 3)))
        errors.append((helped[0] / alone[0], helped[1], helped[2]))
        rows.append([criterion, f"{errors[-1][0]:.2f}", *_cells(helped), *_cells(alone)])
    error, _, width = np.mean(errors, axis=0)
    print_table(("Criterion", "Squared error", "Coverage", "Width", "Alone: coverage", "Width"), rows)
    print(f"On average: squared error {error:.3f} of the ratings' alone, width {width:.3f}.")
    return min(each[1] for each in errors) >= 0.9 and error <= (0.85 if arguments.judges == "all" else 1.1)


def _verdicts(ratings, kind, rng):
    """All six judges; or one, shuffled or a whole level kinder to the worst system."""
    if kind == "all":
        return ratings.units.verdicts
    judge = next(each for each in ratings.own_verdicts if each.judge == "gpt-4o")
    if kind == "useless":
        return (judge.take(rng.permutation(len(ratings))),)
    steps = np.minimum(judge.values.argmax(axis=1) + (ratings.units.design.group == "M11").to_numpy(), 4)
    return (replace(judge, values=np.eye(5, dtype=np.float32)[steps]),)


def _scores(mean, low, high, truth):
    return np.mean((mean - truth) ** 2), np.mean((low <= truth) & (truth <= high)), np.mean(high - low)


def _cells(scores):
    return f"{scores[1]:.0%}", f"{scores[2]:.3f}"


def _shares(folder):
    """By name: every item's rating, the options, and the sizes of the sample and of its pilot."""
    people, judges = (pl.read_csv(folder / "summeval" / name) for name in ("ratings.csv", "verdicts.csv"))
    for criterion in ("consistency", "coherence"):
        # Rounded down, a mean reaches the cut just where it is 3 or more.
        means = (
            people.filter(criterion=criterion)
            .group_by("item", maintain_order=True)
            .agg(pl.mean("rating").floor())
        )
        verdicts = judges.filter(criterion=criterion).drop("criterion")
        yield (
            f"SummEval, {criterion} below 3",
            dissensus.read(means, verdicts=verdicts, scale="1..5"),
            {"cut": 3},
            300,
            80,
        )
    people = pl.read_csv(folder / "politeness/ratings.csv").drop("text")
    yield (
        "Politeness",
        dissensus.read(people, verdicts=folder / "politeness/verdicts.csv"),
        {"cut": 1},
        500,
        100,
    )


def choosing(arguments) -> bool:
    """A random pilot and a round that leans, against one random sample of the same size."""
    rng, rows, holds = np.random.default_rng(1), [], True
    for name, ratings, given, size, pilot in _shares(arguments.folder):
        outcomes = ratings.counts[:, ratings.scale.cut_step(given["cut"]) :].sum(axis=1)
        alone, found = outcomes.var(ddof=1) * (1 / size - 1 / len(outcomes)), []
        for seed in range(1000, 1000 + arguments.draws):
            units = replace(ratings.units, verdicts=_spoilt(ratings, outcomes, arguments.judges, rng))
            study = replace(ratings, units=units)
            kept = np.isin(ratings.item_index, rng.choice(len(ratings), size, replace=False))
            at_random = dissensus.means(
                replace(study, table=study.table.filter(kept)), sample="random", **given
            )
            chosen = two_rounds(study, pilot, seed, {"budget": size - pilot}, **given)
            found.append([each.select("mean", "low", "high").row(0) for each in (at_random.table, chosen)])
        at_random, chosen = (_scores(*each, outcomes.mean()) for each in np.transpose(found, (1, 2, 0)))
        rows.append(
            [
                name,
                *(cell for each in (at_random, chosen) for cell in (f"{each[0] / alone:.2f}", *_cells(each))),
            ]
        )
        holds &= chosen[1] >= 0.91
    print_table(
        ("Share", "Random: squared error", "Coverage", "Width", "Chosen: squared error", "Coverage", "Width"),
        rows,
    )
    print(f"Errors are relative to random ratings alone, within about {(2 / arguments.draws) ** 0.5:.0%}.")
    return holds


def _spoilt(ratings, outcomes, kind, rng):
    """The judges as they are; or shuffled; or all sure of the opposite on a third of the rarer items."""
    if kind == "all":
        return ratings.units.verdicts
    rows, rare = rng.permutation(len(ratings)), outcomes == (outcomes.mean() < 0.5)
    if kind == "wrong":
        leaning = sum(each.values @ ratings.scale.values for each in ratings.own_verdicts)
        surest = np.argmin(leaning) if outcomes.mean() < 0.5 else np.argmax(leaning)
        rows = np.where(rare & (rng.random(len(rows)) < 1 / 3), surest, np.arange(len(rows)))
    return tuple(each.take(rows) for each in ratings.units.verdicts)


def precision(arguments) -> bool:
    """The margin that a pilot of 80 promises, against the one that then comes out."""
    (_, rare, *_), (_, coherence, *_), (_, polite, *_) = _shares(arguments.folder)
    cases = (
        ("SummEval, consistency below 3", rare, {"cut": 3}, 0.03),
        ("SummEval, mean consistency", rare, {}, 0.1),
        ("SummEval, mean coherence", coherence, {}, 0.1),
        ("Politeness", polite, {}, 0.04),
    )
    rows, holds = [], True
    for name, ratings, given, margin in cases:
        tables = pl.concat(
            two_rounds(ratings, 80, seed, {"precision": margin}, **given)
            for seed in range(1000, 1000 + arguments.draws)
        )
        ratios = (tables["high"] - tables["low"]).to_numpy() / 2 / margin
        met, close = np.mean(ratios <= 1.2), np.mean(np.abs(ratios - 1) <= 0.2)
        rows.append(
            [
                name,
                margin,
                f"{tables['rated'].median():.0f}",
                f"{np.median(ratios):.2f}",
                f"{met:.0%}",
                f"{close:.0%}",
            ]
        )
        holds &= met >= 0.9
    print_table(
        ("Figure", "Margin", "Rated, median", "Margin to promise", "At most a fifth over", "Within a fifth"),
        rows,
    )
    return holds


def gate(arguments) -> bool:
    """Two systems with ratings of 1 to 5, or of pass and fail, in twelve equal batches. Runs are groups."""
    rng, rows, holds, runs = np.random.default_rng(1), [], True, arguments.draws
    for name, shares, margin in (
        ("1 to 5", (0.05, 0.1, 0.25, 0.35, 0.25), 0.3),
        ("1 to 5", (0.05, 0.1, 0.25, 0.35, 0.25), 0.1),
        ("90% pass", (0.1, 0.9), 0.05),
    ):
        levels, shares = np.arange(len(shares)), np.array(shares)
        # What one look with a one-sided 5% test takes, to pass an equal system four times in five.
        single = 2 * (shares @ levels**2 - (shares @ levels) ** 2) * ((1.645 + 0.842) / margin) ** 2
        batch, bounds, passed = int(2.5 * single / 12), Bounds(0, levels[-1], len(levels)), []
        for _ in range(runs // 100):
            ratings = rng.choice(levels, (12 * batch, 300), p=shares).astype(float)
            worse = ratings[:, 200:]
            worse -= (worse > 0) * (rng.random(worse.shape) < margin / shares[1:].sum())
            looks = []
            for look in range(1, 13):
                rated = np.arange(300 * batch * look)
                found = group_means(Sample(rated % 300, rated, rated), ratings.ravel()[rated], bounds)
                pairs = found.differences((np.arange(100, 300), np.arange(200) % 100))
                looks.append(decide(pairs, margin, 0.05 * levels[-1]).passes)
            passed.append(np.reshape(looks, (12, 2, 100)))
        equal, worse = np.concatenate(passed, axis=2).swapaxes(0, 1)
        rates = worse.any(axis=0).mean(), equal.any(axis=0).mean(), equal[-1].mean()
        rows.append([name, margin, f"{12 * batch:,}", *(f"{each:.1%}" for each in rates)])
        holds &= rates[0] <= 0.06 and rates[2] >= 0.8
    print_table(
        ("Ratings", "Margin", "Rated, each", "Worse: ever passes", "Equal: ever passes", "At the last look"),
        rows,
    )
    print("Each has 2.5 times the ratings that a single look would take.")
    return holds


def peer(arguments) -> bool:
    """One judge, and one group of 10,000 items. The judge is noisy, and lenient."""
    from ppi_py import ppi_mean_ci, ppi_mean_pointestimate
    from scipy.stats import norm

    rng, rows, widest = np.random.default_rng(0), [], 0.0
    for name, edges, rated in (
        ("1 to 5", (-1.5, -0.5, 0.5, 1.5), 300),
        ("1 to 5", (-1.5, -0.5, 0.5, 1.5), 1000),
        ("yes or no", (0.8,), 500),
    ):
        truth, found, seconds = norm.sf(edges).sum(), [], np.zeros(2)
        for _ in range(arguments.draws):
            seen = rng.normal(size=10_000)
            people, judge = (
                np.searchsorted(edges, each) for each in (seen, seen + rng.normal(0.3, 0.6, 10_000))
            )
            items = pl.DataFrame(
                {"item": np.arange(10_000), "rating": [*people[:rated].tolist(), *[None] * (10_000 - rated)]}
            )
            ratings = dissensus.read(items, verdicts=items.with_columns(judge=pl.lit("a"), rating=judge))
            arrays = [each.astype(float) for each in (people[:rated], judge[:rated], judge[rated:])]
            start = time.process_time()
            ours = dissensus.means(ratings).to_polars().select("mean", "low", "high").row(0)
            middle = time.process_time()
            theirs = ppi_mean_ci(*arrays, alpha=0.05)
            seconds += middle - start, time.process_time() - middle
            found.append([ours, np.ravel([ppi_mean_pointestimate(*arrays), *theirs])])
        ours, theirs = (_scores(*each, truth) for each in np.transpose(found, (1, 2, 0)))
        widest = max(widest, ours[2] / theirs[2])
        ratios = f"{ours[0] / theirs[0]:.2f}", f"{ours[2] / theirs[2]:.3f}"
        times = " and ".join(f"{1000 * each / arguments.draws:.1f}" for each in seconds)
        rows.append([name, rated, *ratios, f"{ours[1]:.1%} and {theirs[1]:.1%}", times])
    print_table(("Scale", "Rated", "Squared error", "Width", "Coverage", "CPU milliseconds"), rows)
    print("Ratios are ours to ppi-python's; of two figures, ours is the first.")
    return widest <= 1.03


def scale(arguments) -> bool:
    """From files, with one judge and with five."""
    rng, rows, holds = np.random.default_rng(0), [], True
    for command, judges, rated in (("means", 1, 0.01), ("means", 5, 0.01)):
        count = arguments.verdicts // judges
        ids, position = np.arange(count), rng.normal(3, 1, count)

        def answers(rows, position=position):
            return np.clip(position[rows] + rng.normal(0, 0.7, len(rows)), 1, 5).round().astype(int)

        seen = np.repeat(ids[: int(rated * count)], 3)
        ratings = pl.DataFrame({"item": seen, "rater": np.arange(len(seen)) % 50, "rating": answers(seen)})
        ratings = pl.concat([ratings, pl.DataFrame({"item": ids[int(rated * count) :]})], how="diagonal")
        asked = np.repeat(ids, judges)
        verdicts = pl.DataFrame(
            {"item": asked, "judge": np.arange(len(asked)) % judges, "rating": answers(asked)}
        )
        with tempfile.TemporaryDirectory() as folder:
            files = Path(folder, "ratings.csv"), Path(folder, "verdicts.csv")
            ratings.with_columns(system=pl.col("item") % 20).write_csv(files[0])
            verdicts.write_csv(files[1])
            by = ("--by", "system") * (command == "means")
            done = run(
                *DISSENSUS, command, files[0], "--verdicts", files[1], *by, "-o", Path(folder, "out.html")
            )
        holds &= done.seconds < 60 and done.peak_megabytes < 2000
        rows.append(
            [
                command,
                judges,
                f"{count:,}",
                f"{len(seen):,}",
                f"{done.seconds:.1f}",
                f"{done.peak_megabytes:,.0f}",
            ]
        )
    print_table(("Command", "Judges", "Items", "Ratings", "Seconds", "Peak MB"), rows)
    return holds


def main() -> int:
    parts = {each.__name__: each for each in (summeval, choosing, precision, gate, peer, scale)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("part", choices=parts)
    parser.add_argument("folder", type=Path, nargs="?")
    parser.add_argument("--rated", type=int, default=20)
    parser.add_argument("--draws", type=int, default=200)
    parser.add_argument("--judges", choices=("all", "useless", "favouring", "wrong"), default="all")
    parser.add_argument("--verdicts", type=int, default=1_000_000)
    arguments = parser.parse_args()
    if arguments.part in ("summeval", "choosing", "precision") and not arguments.folder:
        parser.error(f"{arguments.part} needs the FOLDER of data")
    warnings.simplefilter("ignore", dissensus.DissensusWarning)
    return not parts[arguments.part](arguments)


if __name__ == "__main__":
    sys.exit(main())
