"""`estimate`'s labels from three ratings an item, beside a vote and crowd-kit's Dawid-Skene.

    python benchmarks/labels.py SPLITS [--draws 3] [--seed 0] [--encoder none] [--judges N]

The majority of each item's other ratings judges, and items where those tie are left out. Train and validation
items only. It fails unless `label` has the vote's F1 and no more wrong labels, each within two standard
errors, and the measured recall is within five points of both the one that `estimate` prints and the one that
it expects against panels like those that judge. A small panel errs too, and finds a lower recall than the
whole pool would: `--judges` shows by how much, where there are many.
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
from scipy import stats

import dissensus
from dissensus.jobs.prior import open_inputs, weigh
from dissensus.stats.dirichlet.posterior import update
from dissensus.stats.spending.labels import Expected

CUTS = {"popquorn": 3, "dices": 2, "amazon": 2}
SEEN = 3


def panel_says_yes(study, model, step: int, sizes: np.ndarray) -> np.ndarray:
    """Under each item's posterior: that most of so many new raters say yes, given that they do not tie."""
    (evidence,) = weigh(*open_inputs(study, model, None, {}), None, 0, False).values()
    belief, above = update(evidence.prior, evidence.counts), np.arange(len(study.scale)) >= step
    # scipy's own sums over the outcomes are far slower.
    high = np.arange(sizes.max() + 1)[:, None, None]
    chances = (
        belief.weights * stats.betabinom.pmf(high, sizes, belief.totals(above), belief.totals(~above))
    ).sum(axis=2)
    yes, no = ((chances * side[..., 0]).sum(axis=0) for side in (2 * high > sizes, 2 * high < sizes))
    return yes / (yes + no)


def labels(rows: pl.DataFrame, scale, cut: int, seed: int, encoder: str | None, judges: int):
    """A row an item with the truth and each method's label, and the chances that the truth is yes."""
    place = pl.int_range(pl.len()).shuffle(seed).rank().over("item")
    rows = rows.with_columns(shown=place <= SEEN, yes=pl.col("rating").cast(float) >= cut)
    rows = rows.filter(place <= SEEN + judges)
    shown, yes = rows.filter("shown"), pl.col("yes").mean()
    study = dissensus.read(shown.drop("shown", "yes"), scale=scale)
    model = dissensus.train(study, encoder=encoder)
    estimates = dissensus.estimate(study, model=model, cut=cut)
    others = rows.group_by("item").agg(others=(~pl.col("shown")).sum())
    sizes = study.items.join(others, on="item", maintain_order="left")["others"].to_numpy().astype(int)
    table = estimates.to_polars().select(
        "item",
        half=pl.col("p_majority") > 0.5,
        label=pl.col("label") == "yes",
        by_panel=panel_says_yes(study, model, scale.index(cut), sizes[:, None]),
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
    parser.add_argument("--judges", type=int, default=1000, help="Judge by at most so many other ratings.")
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
    table, missed = [], []
    for name in arguments.data:
        ratings = dissensus.read(
            [arguments.splits / name / f"{part}.csv" for part in ("train", "validation")]
        )
        seeds = range(arguments.seed, arguments.seed + arguments.draws)
        rows, judges = ratings.to_polars(), arguments.judges
        draws = [labels(rows, ratings.scale, CUTS[name], x, arguments.encoder, judges) for x in seeds]
        items = pl.concat([each for each, _ in draws])
        # The first row is the items as they are. An item's draws are resampled together.
        of_item = items["item"].rank("dense").to_numpy() - 1
        weights = np.vstack([np.ones(len(ratings)), np.random.default_rng(0).poisson(1, (300, len(ratings)))])
        found = {
            key: scores(items["truth"].to_numpy(), items[key].to_numpy(), weights[:, of_item])
            for key in titles
        }
        pool = np.mean([[each.by_pool.precision, each.by_pool.recall] for _, each in draws], axis=0)
        by_panel = Expected.of(items["label"].to_numpy(), items["by_panel"].to_numpy())
        panel, others = (by_panel.precision, by_panel.recall), min(ratings.panel_size - SEEN, judges)
        cells = ("{:.1%}, {:.0%}, {:.0%}, {:.2f}".format(*each[:, 0]) for each in found.values())
        table.append(
            (f"`{name}`, {CUTS[name]}", others, *cells, *("{:.0%}, {:.0%}".format(*x) for x in (pool, panel)))
        )
        wrong, _, _, f1 = found["label"] - found["vote"]
        misses = {
            "wrong labels": wrong[0] > 2 * wrong[1:].std(),
            "F1": -f1[0] > 2 * f1[1:].std(),
            "the printed recall": abs(pool[1] - found["label"][2, 0]) > 0.05,
            "the recall by such panels": abs(by_panel.recall - found["label"][2, 0]) > 0.05,
        }
        missed += [f"{what} on {name}" for what, is_missed in misses.items() if is_missed]
    print("Each cell is wrong labels, precision, recall and F1; the last two, precision and recall.\n")
    print_table(("Data, cut", "Others", *titles.values(), "Expected by the pool", "By such panels"), table)
    print(f"Missed: {'; '.join(missed)}" if missed else "Every check holds.")
    return bool(missed)


if __name__ == "__main__":
    sys.exit(main())
