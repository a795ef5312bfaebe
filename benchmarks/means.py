"""`means` and `sample`: on published ratings, against ppi-python, and at a million verdicts.

    python benchmarks/means.py summeval FOLDER [--rated 20] [--draws 200] [--judges all|useless|favouring]
    python benchmarks/means.py peer [--draws 200]
    python benchmarks/means.py scale [--verdicts 1000000]

FOLDER holds `summeval` from github.com/nitaytech/AltTest, as `ratings.csv` (item, system, criterion, rater,
rating) and `verdicts.csv` (item, criterion, judge, rating).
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
from measure import DISSENSUS, print_table, run

import dissensus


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
    parts = {each.__name__: each for each in (summeval, peer, scale)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("part", choices=parts)
    parser.add_argument("folder", type=Path, nargs="?")
    parser.add_argument("--rated", type=int, default=20)
    parser.add_argument("--draws", type=int, default=200)
    parser.add_argument("--judges", choices=("all", "useless", "favouring"), default="all")
    parser.add_argument("--verdicts", type=int, default=1_000_000)
    arguments = parser.parse_args()
    if arguments.part == "summeval" and not arguments.folder:
        parser.error(f"{arguments.part} needs the FOLDER of data")
    warnings.simplefilter("ignore", dissensus.DissensusWarning)
    return not parts[arguments.part](arguments)


if __name__ == "__main__":
    sys.exit(main())
