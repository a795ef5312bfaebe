"""`estimate`'s labels from three ratings an item, beside a vote and crowd-kit's Dawid-Skene.

    python benchmarks/labels.py SPLITS [--draws 3] [--seed 0] [--encoder none]

The majority of each item's other ratings judges, and items where those tie are left out. Train and validation
items only. It fails unless `label` has the vote's F1 and no more wrong labels, each within two standard
errors, and the recall that it expects is within five points of the real one. Where fewer than ten raters
judge, that is the recall which it expects against five.
"""

import argparse
import sys
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
from crowdkit.aggregation import DawidSkene
from measure import print_table

import dissensus

CUTS = {"popquorn": 3, "dices": 2, "amazon": 2}
SEEN = 3


def labels(rows: pl.DataFrame, scale, cut: int, seed: int, encoder: str | None):
    """A row an item with the truth and each method's label; and what `estimate` expects."""
    rows = rows.with_columns(
        shown=pl.int_range(pl.len()).shuffle(seed).rank().over("item") <= SEEN,
        yes=pl.col("rating").cast(float) >= cut,
    )
    shown, yes = rows.filter("shown"), pl.col("yes").mean()
    estimates = dissensus.estimate(shown.drop("shown", "yes"), scale=scale, cut=cut, encoder=encoder)
    table = estimates.to_polars().select(
        "item", half=pl.col("p_majority") > 0.5, label=pl.col("label") == "yes"
    )
    table = table.join(shown.group_by("item").agg(vote=yes > 0.5), on="item").with_columns(constant=False)
    # Without ids, the raters are one.
    votes = shown.select(
        task="item", worker=pl.col("rater").fill_null("anyone"), label=pl.col("yes").cast(int)
    )
    skene = DawidSkene(n_iter=100).fit_predict(pd.DataFrame(votes.to_dict(as_series=False)))
    table = table.with_columns(skene=skene[table["item"].to_list()].to_numpy() == 1)
    truth = rows.filter(~pl.col("shown")).group_by("item").agg(share=yes).filter(pl.col("share") != 0.5)
    return table.join(truth.select("item", truth=pl.col("share") > 0.5), on="item").sort("item"), estimates


def scores(truth: np.ndarray, said: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Wrong labels, precision, recall and F1, for each row of weights."""
    hits, said_yes, yes = weights @ (truth & said), weights @ said, weights @ truth
    wrong = (said_yes + yes - 2 * hits) / weights.sum(axis=1)
    return np.array([wrong, hits / np.maximum(said_yes, 1), hits / yes, 2 * hits / (said_yes + yes)])


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("splits", type=Path)
    parser.add_argument("--encoder")
    parser.add_argument("--draws", type=int, default=3)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--data", nargs="+", default=list(CUTS))
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")

    titles = {
        "constant": "Always no",
        "vote": "Vote",
        "skene": "Dawid-Skene",
        "half": "`p_majority` > 0.5",
        "label": "`label`",
    }
    table, missed = [], False
    for name in arguments.data:
        ratings = dissensus.read(
            [arguments.splits / name / f"{part}.csv" for part in ("train", "validation")]
        )
        seeds = range(arguments.seed, arguments.seed + arguments.draws)
        draws = [labels(ratings.to_polars(), ratings.scale, CUTS[name], x, arguments.encoder) for x in seeds]
        items = pl.concat([each for each, _ in draws])
        # The first row is the items as they are. An item's draws are resampled together.
        of_item = items["item"].rank("dense").to_numpy() - 1
        weights = np.vstack([np.ones(len(ratings)), np.random.default_rng(0).poisson(1, (300, len(ratings)))])
        found = {
            key: scores(items["truth"].to_numpy(), items[key].to_numpy(), weights[:, of_item])
            for key in titles
        }
        pool, five = (
            np.mean(
                [[each.to_dict()[judge][key] for key in ("precision", "recall")] for _, each in draws], axis=0
            )
            for judge in ("expected", "expected_by_five")
        )
        others = ratings.panel_size - SEEN
        cells = ("{:.1%}, {:.0%}, {:.0%}, {:.2f}".format(*each[:, 0]) for each in found.values())
        table.append(
            (f"`{name}`, {CUTS[name]}", others, *cells, *("{:.0%}, {:.0%}".format(*x) for x in (pool, five)))
        )
        wrong, _, _, f1 = found["label"] - found["vote"]
        missed |= wrong[0] > 2 * wrong[1:].std() or -f1[0] > 2 * f1[1:].std()
        missed |= abs((five if others < 10 else pool)[1] - found["label"][2, 0]) > 0.05
    print("Each cell is wrong labels, precision, recall and F1; the last two, precision and recall.\n")
    print_table(("Data, cut", "Others", *titles.values(), "Expected by the pool", "By five"), table)
    return bool(missed)


if __name__ == "__main__":
    sys.exit(main())
