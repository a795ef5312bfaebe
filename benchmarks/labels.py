"""`estimate`'s labels from three ratings an item, beside a vote and crowd-kit's Dawid-Skene.

    python benchmarks/labels.py SPLITS [--draws 10] [--seed 0] [--encoder none]

Each item's other ratings judge. Train and validation items only. It fails unless `label` has the vote's F1
and no more wrong labels, each within two standard errors, and each recall that `estimate` prints is within
five points of the real one, wherever the other ratings can measure it. The whole pool's is also inferred
from six judges, and must be within five points of that interval.
"""

import argparse
import sys
import warnings
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
from crowdkit.aggregation import DawidSkene
from measure import print_table
from scipy import optimize, special

import dissensus

CUTS = {"popquorn": 3, "dices": 2, "amazon": 2}
SEEN = 3
# Many judges stand for the whole pool. From few, its recall can only be inferred, and roughly.
FEW, MANY = 6, 50
METHODS = {
    "constant": "Always no",
    "vote": "Vote",
    "skene": "Dawid-Skene",
    "half": "`p_majority` > 0.5",
    "label": "`label`",
}


def labels(ratings, cut: int, seed: int, encoder: str | None) -> tuple[pl.DataFrame, dict]:
    """A row an item, with each method's label and the `others` in random order; and what `estimate` says."""
    rows = ratings.to_polars().sample(fraction=1, shuffle=True, seed=seed)
    rows = rows.with_columns(
        shown=pl.int_range(pl.len()).over("item") < SEEN, yes=pl.col("rating").cast(float) >= cut
    )
    shown = rows.filter("shown")
    estimates = dissensus.estimate(shown.drop("shown", "yes"), scale=ratings.scale, cut=cut, encoder=encoder)
    table = estimates.to_polars().select(
        "item", "p_majority", constant=False, half=pl.col("p_majority") > 0.5, label=pl.col("label") == "yes"
    )
    # Without ids, the raters are one.
    votes = shown.select(
        task="item", worker=pl.col("rater").fill_null("anyone"), label=pl.col("yes").cast(int)
    )
    skene = DawidSkene(n_iter=100).fit_predict(pd.DataFrame(votes.to_dict(as_series=False)))
    table = table.with_columns(skene=skene[table["item"].to_list()].to_numpy() == 1)
    table = table.join(shown.group_by("item").agg(vote=pl.col("yes").mean() > 0.5), on="item")
    others = rows.filter(~pl.col("shown")).group_by("item").agg(others="yes")
    return table.join(others, on="item").sort("item"), estimates.to_dict()


def scores(items: pl.DataFrame) -> dict[str, np.ndarray]:
    """Wrong labels, precision, recall and F1, by the others' majority: as they are, then 300 resamples."""
    items = items.with_columns(share=pl.col("others").list.mean()).filter(pl.col("share") != 0.5)
    # An item's draws are resampled together.
    of_item, truth = items["item"].rank("dense").to_numpy() - 1, items["share"].to_numpy() > 0.5
    size = of_item.max() + 1
    weights = np.vstack([np.ones(size), np.random.default_rng(0).poisson(1, (300, size))])[:, of_item]

    def of(said: np.ndarray) -> np.ndarray:
        hits, said_yes, yes = weights @ (truth & said), weights @ said, weights @ truth
        wrong = (said_yes + yes - 2 * hits) / weights.sum(axis=1)
        return np.array([wrong, hits / np.maximum(said_yes, 1), hits / yes, 2 * hits / (said_yes + yes)])

    return {method: of(items[method].to_numpy()) for method in METHODS}


def recall_by(items: pl.DataFrame, judges: int) -> float:
    others = pl.col("others").list
    return items.filter(others.len() >= judges, others.head(judges).list.mean() > 0.5)["label"].mean()


def recall_by_pool(items: pl.DataFrame, judges: int, weights: np.ndarray) -> float:
    """With the judges' own errors taken out: a beta-binomial for their answers, in each of four strata."""
    others, said, chance = items["others"].list.head(judges).list, items["label"], items["p_majority"]
    strata = np.where(said, 3, np.searchsorted(np.quantile(chance.filter(~said), [0.5, 0.8]), chance))
    answers = pl.DataFrame(
        {"stratum": strata, "yes": others.sum(), "no": others.len() - others.sum(), "items": weights}
    )

    def truly_yes(stratum: int) -> float:
        rows = answers.filter(stratum=stratum).drop("stratum").group_by("yes", "no").sum().sort("yes", "no")
        yes, no, count = rows.to_numpy().T

        def loss(logs: np.ndarray) -> float:
            a, b = np.exp(logs)
            return count @ (special.betaln(a, b) - special.betaln(a + yes, b + no))

        a, b = np.exp(optimize.minimize(loss, [0, 1], method="Nelder-Mead", bounds=[(-4, 7)] * 2).x)
        return count @ special.betainc(b + no, a + yes, 0.5)

    found = [truly_yes(stratum) for stratum in range(4)]
    return found[-1] / sum(found)


def inferred_recall(draws: list[pl.DataFrame], judges: int) -> tuple[float, float]:
    """The whole pool's recall as so many judges imply it, and its 95% margin over items."""
    size = len(draws[0])
    resamples = [np.ones(size), *np.random.default_rng(0).poisson(1, (40, size))]
    found = [np.mean([recall_by_pool(items, judges, each) for items in draws]) for each in resamples]
    return found[0], 1.96 * np.std(found[1:])


def recalls(items: pl.DataFrame, figures: dict) -> Iterator[tuple[str, float, float]]:
    """Who judges, the recall that `estimate` prints for them, and the real one."""
    by_panel = pl.DataFrame(figures["expected_by_panel"])
    sizes = items.select(raters=pl.col("others").list.len())
    for judges, printed in by_panel.select("raters", "recall").rows():
        if judges in (1, 3, 5, 9, 15) and judges <= sizes["raters"].median():
            yield str(judges), printed, recall_by(items, judges)
    # Each item is judged by as many as it has left.
    panels, weight = sizes.join(by_panel, on="raters"), pl.col("yes_items")
    printed = panels.select(weight.dot("recall") / weight.sum()).item()
    real = items.filter(pl.col("others").list.mean() > 0.5)["label"].mean()
    yield (
        "All the others",
        figures["expected"]["recall"] if sizes["raters"].median() >= MANY else printed,
        real,
    )


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("splits", type=Path)
    parser.add_argument("--encoder")
    parser.add_argument("--draws", type=int, default=10)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--data", nargs="+", default=list(CUTS))
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")

    table, by_judges, missed = [], {}, []
    for name in arguments.data:
        ratings = dissensus.read(
            [arguments.splits / name / f"{part}.csv" for part in ("train", "validation")]
        )
        seeds = range(arguments.seed, arguments.seed + arguments.draws)
        draws = [labels(ratings, CUTS[name], seed, arguments.encoder) for seed in seeds]
        found = scores(pl.concat([items for items, _ in draws]))
        cells = ("{:.1%}, {:.0%}, {:.0%}, {:.2f}".format(*each[:, 0]) for each in found.values())
        table.append((f"`{name}`, {CUTS[name]}", ratings.panel_size - SEEN, *cells))
        wrong, _, _, f1 = found["label"] - found["vote"]
        misses = {"wrong labels": wrong[0] > 2 * wrong[1:].std(), "F1": -f1[0] > 2 * f1[1:].std()}

        rows = [row for draw in draws for row in recalls(*draw)]
        pairs = pl.DataFrame(rows, ["judges", "printed", "real"], orient="row")
        for judges, printed, real in pairs.group_by("judges", maintain_order=True).mean().rows():
            by_judges.setdefault(judges, {})[name] = f"{printed:.1%}, {real:.1%}"
            misses[f"recall ({judges})"] = abs(printed - real) > 0.05
        pool = np.mean([figures["expected"]["recall"] for _, figures in draws])
        real, margin = inferred_recall([items for items, _ in draws], FEW)
        by_judges.setdefault("The pool, inferred from six", {})[name] = (
            f"{pool:.1%}, {real:.1%} ± {margin:.1%}"
        )
        misses["recall (the pool)"] = abs(pool - real) > 0.05 + margin
        missed += [f"{what} on {name}" for what, is_missed in misses.items() if is_missed]

    print("Each cell is wrong labels, precision, recall and F1.\n")
    print_table(("Data, cut", "Others", *METHODS.values()), table)
    print("\nEach cell is the recall that `estimate` prints, and the real one.\n")
    order = sorted(by_judges, key=lambda judges: int(judges) if judges.isdecimal() else MANY)
    print_table(
        ("Judges", *(f"`{name}`" for name in arguments.data)),
        [(judges, *(by_judges[judges].get(name, "") for name in arguments.data)) for judges in order],
    )
    print(f"Missed: {'; '.join(missed)}" if missed else "Every check holds.")
    return bool(missed)


if __name__ == "__main__":
    sys.exit(main())
