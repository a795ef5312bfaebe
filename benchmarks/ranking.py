"""`rank`: against evalica, with few votes on Chatbot Arena, and at a million votes.

    python benchmarks/ranking.py peer FOLDER
    python benchmarks/ranking.py pooling FOLDER [--votes 1000] [--draws 100] [--shuffled] [--favour POINTS]
    python benchmarks/ranking.py scale [--votes 1000000]

FOLDER holds `arena`, from github.com/Networks-Learning/prediction-powered-ranking: `human.csv` and a file for
each judge, with the columns item, model_a, model_b and winner.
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
from scipy.special import expit
from scipy.stats import kendalltau

import dissensus

JUDGES = ("gpt-4", "claude-3-opus", "gpt-3.5")


def peer(arguments) -> bool:
    """Both start from a table in memory, and are timed by the processor."""
    import evalica

    votes = pl.read_csv(arguments.folder / "arena" / "human.csv")
    sides = {"model_a": evalica.Winner.X, "model_b": evalica.Winner.Y}
    given = (
        votes["model_a"].to_list(),
        votes["model_b"].to_list(),
        [sides.get(each, evalica.Winner.Draw) for each in votes["winner"]],
    )
    theirs = 400 * np.log10(evalica.bradley_terry(*given).scores)
    ours = dissensus.rank(votes).to_polars()
    furthest = np.abs(
        ours["score"].to_numpy() - (theirs - theirs.mean() + 1000)[ours["system"].to_list()]
    ).max()
    seconds = [
        min(_seconds(work) for _ in range(3))
        for work in (
            lambda: dissensus.rank(votes).to_dict(),
            lambda: evalica.bootstrap(
                evalica.bradley_terry, *given, n_resamples=100, bootstrap_method="percentile"
            ),
        )
    ]
    print(f"Scores differ by at most {furthest:.2f} points.")
    print(
        f"With intervals: {seconds[0]:.2f} s to its {seconds[1]:.2f}, a ratio of {np.divide(*seconds):.2f}."
    )
    return furthest < 1 and seconds[0] < seconds[1] / 5


def _seconds(work) -> float:
    start = time.process_time()
    work()
    return time.process_time() - start


def pooling(arguments) -> bool:
    """Only some random battles keep their votes. The truth is the fit to all."""
    folder, rng = arguments.folder / "arena", np.random.default_rng(arguments.seed)
    people = pl.read_csv(folder / "human.csv")
    truth = _by_name(dissensus.rank(people))["score"].to_numpy()
    verdicts = [pl.read_csv(folder / f"{name}.csv").with_columns(judge=pl.lit(name)) for name in JUDGES]
    if arguments.shuffled:
        verdicts = [each.with_columns(pl.col("winner").shuffle(seed)) for seed, each in enumerate(verdicts)]
    if arguments.favour:
        verdicts = [_favouring(each, arguments.system, arguments.favour, rng) for each in verdicts]
    study, tables = dissensus.read(people, verdicts=verdicts), []
    for _ in range(arguments.draws):
        kept = rng.choice(len(study), arguments.votes or 1000, replace=False)
        few = replace(study, table=study.table[np.sort(kept)])
        tables.append(_by_name(dissensus.rank(few, sample="random")))

    def column(name):
        return np.array([each[name].to_numpy() for each in tables], float)

    rows, figures, favoured = [], [], tables[0]["system"].index_of(arguments.system)
    for name, of in (("With the judges", ""), ("Votes alone", "human_")):
        score, low, high = (column(of + each) for each in ("score", "low", "high"))
        covered = ((low <= truth) & (truth <= high)).mean(axis=0)
        figures.append((np.nanmean((score - truth) ** 2), np.nanmean(high - low) / 2, covered.min()))
        tau = np.mean([kendalltau(each, truth, nan_policy="omit")[0] for each in score])
        shares = (f"{each:.1%}" for each in (covered.mean(), covered.min(), covered[favoured]))
        rows.append([name, f"{figures[-1][0]:.0f}", f"{tau:.2f}", f"{figures[-1][1]:.1f}", *shares])
    print_table(
        ("", "Squared error", "Kendall's tau", "Margin", "Coverage", "Lowest", arguments.system), rows
    )
    rank = (-truth).argsort().argsort() + 1
    together = ((column("best_rank") <= rank) & (rank <= column("worst_rank"))).all(axis=1).mean()
    error, width, _ = np.divide(*figures)
    print(
        f"Of the votes alone: squared error {error:.3f}, width {width:.3f}. All ranks held in {together:.0%}."
    )
    return (
        error <= (1.05 if arguments.shuffled or arguments.favour else 0.4)
        and width <= 1
        and figures[0][2] >= 0.91
        and together >= 0.93
    )


def _by_name(result):
    return result.to_polars().sort("system")


def _favouring(verdicts, system, points, rng):
    """Some of its losses and ties become wins, until its odds of winning are so many points higher."""
    side = verdicts.select(
        pl.coalesce(pl.when(pl.col(name) == system).then(pl.lit(name)) for name in ("model_a", "model_b"))
    ).to_series()
    own = verdicts.filter(side.is_not_null())["winner"]
    share = (own == side.drop_nulls()).mean() + own.str.starts_with("tie").mean() / 2
    wanted = expit(np.log(share / (1 - share)) + points * np.log(10) / 400)
    turned = side.is_not_null() & pl.Series(rng.random(len(side)) < (wanted - share) / (1 - share))
    return verdicts.with_columns(winner=side.zip_with(turned, verdicts["winner"]))


def scale(arguments) -> bool:
    """From a file to a page: 300 systems, and 20,000 voters of whom a few are busy."""
    rng, count = np.random.default_rng(0), arguments.votes or 1_000_000
    first, strengths = rng.integers(300, size=count), rng.normal(0, 0.7, 300)
    second = (first + rng.integers(1, 300, count)) % 300
    wins = rng.random(count) < expit(strengths[first] - strengths[second])
    votes = pl.DataFrame(
        {"model_a": first, "model_b": second, "rater": (20_000 * rng.random(count) ** 4).astype(int)}
    )
    votes = votes.with_columns(pl.format("system-{}", name).alias(name) for name in ("model_a", "model_b"))
    with tempfile.TemporaryDirectory() as folder:
        votes.with_columns(winner=np.where(wins, "model_a", "model_b")).write_csv(
            file := Path(folder, "votes.csv")
        )
        done = run(*DISSENSUS, "rank", file, "-o", Path(folder, "rank.html"))
    print(f"{count:,} votes: {done.seconds:.1f} seconds and {done.peak_megabytes:,.0f} MB.")
    return done.seconds < 60 and done.peak_megabytes < 2000


def main() -> int:
    parts = {each.__name__: each for each in (peer, pooling, scale)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("part", choices=parts)
    parser.add_argument("folder", type=Path, nargs="?")
    parser.add_argument("--votes", type=int)
    parser.add_argument("--draws", type=int, default=100)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--shuffled", action="store_true", help="Make the judges useless.")
    parser.add_argument("--favour", type=float, metavar="POINTS", help="Make the judges favour one system.")
    parser.add_argument("--system", default="koala-13b", help="That system.")
    arguments = parser.parse_args()
    if arguments.part != "scale" and not arguments.folder:
        parser.error(f"{arguments.part} needs the FOLDER of data")
    warnings.simplefilter("ignore", dissensus.DissensusWarning)
    return not parts[arguments.part](arguments)


if __name__ == "__main__":
    sys.exit(main())
