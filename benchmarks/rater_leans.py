"""What rater ids add to `estimate`: the squared error of an item's mean, from a few of its ratings.

    python benchmarks/rater_leans.py SPLITS [--encoder none] [--draws 5]

The other ratings judge, less their own sampling noise. Train and validation items only. With the ids
shuffled, raters are equal and should change nothing.
"""

import argparse
import sys
import warnings
from pathlib import Path

import numpy as np
import polars as pl
from measure import print_table

import dissensus

SEEN = {"popquorn": 3, "csc": 2}


def errors(rows: pl.DataFrame, seen: int, seed: int, encoder: str | None) -> list[float]:
    """Of the constant, with `ignore_raters`, with the ids, and with shuffled ids."""
    rows = rows.sample(fraction=1, shuffle=True, seed=seed)
    rows = rows.with_columns(shown=pl.int_range(pl.len()).over("item") < seen)
    shown, rating = rows.filter("shown").drop("shown"), pl.col("rating").cast(float)
    truth = (
        rows.filter(~pl.col("shown")).group_by("item").agg(true=rating.mean(), noise=rating.var() / pl.len())
    )
    # Other ids for the same item's ratings must stay distinct, or they would pass for repeats.
    stranger = pl.format(
        "{}-{}", pl.int_range(pl.len()).shuffle(seed) % 80, pl.int_range(pl.len()).over("item")
    )
    tables = [
        dissensus.estimate(given, encoder=encoder, ignore_raters=ignore).to_polars()
        for given, ignore in ((shown, True), (shown, False), (shown.with_columns(rater=stranger), False))
    ]
    constant = tables[0].with_columns(mean=shown.select(rating.mean()).item())
    error = ((pl.col("mean") - pl.col("true")) ** 2 - pl.col("noise")).mean()
    return [table.join(truth, on="item").select(error).item() for table in (constant, *tables)]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("splits", type=Path)
    parser.add_argument("--encoder")
    parser.add_argument("--draws", type=int, default=3)
    parser.add_argument("--data", nargs="+", default=list(SEEN))
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", dissensus.DissensusWarning)

    table, missed = [], False
    for name in arguments.data:
        files = [arguments.splits / name / f"{part}.csv" for part in ("train", "validation")]
        rows = dissensus.read(files).to_polars()
        for texts in (True, False):
            given = rows if texts else rows.select("item", "rater", "rating")
            draws = [errors(given, SEEN[name], seed, arguments.encoder) for seed in range(arguments.draws)]
            constant, plain, with_ids, shuffled = np.mean(draws, axis=0)
            changes = (f"{each:.3f} ({each / plain - 1:+z.1%})" for each in (with_ids, shuffled))
            table.append(
                (name, SEEN[name], "yes" if texts else "no", f"{constant:.3f}", f"{plain:.3f}", *changes)
            )
            missed |= with_ids > 0.95 * plain or shuffled > 1.01 * plain
    print_table(
        ("Data", "Ratings", "Texts", "Constant", "`--ignore-raters`", "With ids", "Shuffled ids"), table
    )
    return bool(missed)


if __name__ == "__main__":
    sys.exit(main())
