"""The audit of a million ratings: alpha against krippendorff's, and the whole against crowd-kit's alpha."""

import argparse
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import krippendorff
import numpy as np
import polars as pl
from measure import DISSENSUS, best_seconds, compile_as_installed, print_table, run

import dissensus
from dissensus.stats.agreement.coefficients import agreement
from dissensus.stats.agreement.panels import Panels
from dissensus.stats.patterns import Patterns

MOST_OF_CROWD_KIT = 0.4

# It prints the time of the call alone, without Python's start, the imports or the reading of the file.
CROWD_KIT = """
import sys, time
import pandas as pd
from crowdkit.metrics.data import alpha_krippendorff
frame = pd.read_csv(sys.argv[1], usecols=["item", "rater", "rating"])
frame = frame.rename(columns={"item": "task", "rater": "worker", "rating": "label"})
start = time.perf_counter()
alpha_krippendorff(frame)
print(time.perf_counter() - start)
"""


def write_ratings(path, items, raters):
    rng = np.random.default_rng(0)
    item = np.repeat(np.arange(items), 5)
    rater = (
        rng.integers(raters, size=(items, 1)) + rng.integers(1, raters // 5, (items, 5)).cumsum(axis=1)
    ) % raters
    seen = (
        rng.normal(3, 1, items)[item]
        + rng.normal(0, 0.3, raters)[rater.ravel()]
        + rng.normal(0, 0.8, len(item))
    )
    frame = pl.DataFrame(
        {"item": item, "rater": rater.ravel(), "rating": seen.round().clip(1, 5).astype(int)}
    )
    text = pl.format(
        "Comment number {}, which is about as long as a short post on a forum tends to be.", "item"
    )
    frame.with_columns(text=text, rater=pl.format("rater-{}", "rater")).write_csv(path)


def alpha_seconds(path):
    """Both start from coded ratings and count them. Ours gives three alphas, with intervals over items."""
    ratings = dissensus.read(path)
    item, step, levels = ratings.item_index.astype(np.int64), ratings.steps, len(ratings.scale)

    def ours():
        # A copy has not counted its ratings yet.
        return agreement(Panels(Patterns.of(replace(ratings).counts), ratings.scale), others=False).alpha[
            "ordinal"
        ]

    def theirs():
        counts = np.bincount(item * levels + step, minlength=len(ratings) * levels).reshape(-1, levels)
        return krippendorff.alpha(value_counts=counts, level_of_measurement="ordinal")

    assert abs(ours() - theirs()) < 1e-9
    return best_seconds(ours, 5), best_seconds(theirs, 5)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--items", type=int, default=200_000)
    parser.add_argument("--raters", type=int, default=5_000)
    parser.add_argument("--repeats", type=int, default=5, help="The two take turns, and the best counts.")
    given = parser.parse_args()
    compile_as_installed(Path(dissensus.__file__).parent)
    with tempfile.TemporaryDirectory() as folder:
        path, page = Path(folder, "ratings.csv"), Path(folder, "report.html")
        write_ratings(path, given.items, given.raters)
        turns = [
            (run(*DISSENSUS, "audit", path, "--json"), run(sys.executable, "-c", CROWD_KIT, path))
            for _ in range(given.repeats)
        ]
        run(*DISSENSUS, "audit", path, "-o", page)
        ours, theirs = alpha_seconds(path)
        megabytes = page.stat().st_size / 1e6

    whole, script, call = np.min([(a.seconds, b.seconds, float(b.stdout)) for a, b in turns], axis=0)
    peak = max(audit.peak_megabytes for audit, _ in turns)

    def timed(name, mine, peer):
        return name, f"{mine:.3f} s", f"{peer:.3f} s", f"{mine / peer:.2f}"

    print_table(
        ["Measure", "dissensus", "Peer", "Ratio"],
        [
            timed("Alpha, against krippendorff", ours, theirs),
            timed("`audit --json`, against a crowd-kit script", whole, script),
            timed("`audit --json`, against crowd-kit's call alone", whole, call),
            ("Peak memory of `audit --json`", f"{peak:.0f} MB", "", ""),
            ("Size of the page", f"{megabytes:.1f} MB", "", ""),
        ],
    )
    return ours <= theirs and whole <= MOST_OF_CROWD_KIT * call and peak < 1500 and megabytes < 5


if __name__ == "__main__":
    sys.exit(0 if main() else 1)
