"""How much of the gap to the default model a quick tier closes by learning from unrated texts.

    python benchmarks/distilling.py DATA [--only movies davidson] [--tiers none static] [--seed N]

DATA holds the published files (docs/reference/datasets.md).
Of each set, 1,500 random texts keep their ratings, 1,500
are for testing, and up to 12,000 others are the corpus. The gap is that from `none` to the default.
"""

import argparse
import sys
from pathlib import Path

import numpy as np
from measure import print_table

import dissensus

# The file, how to read it, and the part of the gap that distilling must close.
SETS = {
    "movies": ("vader/movieReviewSnippets_anonDataRatings.txt", {"format": "vader"}, 1 / 2),
    "davidson": (
        "davidson/labeled_data.csv",
        {"text": "tweet", "scale": "neither,offensive_language,hate_speech"},
        1 / 3,
    ),
}


def trial(ratings, tiers, seed):
    """By title: held-out cross entropy as training reports it, and the evaluation on the test texts."""
    order = np.random.default_rng(seed).permutation(np.unique(ratings.units.clusters, return_index=True)[1])
    rated, test, corpus = (ratings.take(rows) for rows in np.split(order[:15_000], [1500, 3000]))
    runs = {"default": {}, "none": {"encoder": "none"}}
    for tier in tiers:
        runs |= {tier: {"encoder": tier}, f"{tier}, taught": {"encoder": tier, "distil": corpus.items}}
    models = {title: dissensus.train(rated, **options) for title, options in runs.items()}
    return {
        title: (model.held_out.scores["cross_entropy"].value, dissensus.evaluate(model, test))
        for title, model in models.items()
    }


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--only", nargs="+", choices=SETS, default=list(SETS))
    parser.add_argument("--tiers", nargs="+", choices=["none", "static"], default=["none", "static"])
    parser.add_argument("--seed", type=int, default=0)
    given = parser.parse_args()

    rows, missed = [], False
    for name in given.only:
        file, options, required = SETS[name]
        results = trial(dissensus.read(given.data / file, **options), given.tiers, given.seed)
        entropy = {title: tested.scores["cross_entropy"].value for title, (_, tested) in results.items()}
        for title, (held_out, tested) in results.items():
            closed = (entropy["none"] - entropy[title]) / (entropy["none"] - entropy["default"])
            figures = held_out, entropy[title], tested.scores["variance_mse"].value
            rows.append((name, title, *(f"{each:.3f}" for each in figures), f"{closed:.0%}"))
            missed |= title.endswith("taught") and closed < required
        constant = (f"{tested.baseline[metric]:.3f}" for metric in ("cross_entropy", "variance_mse"))
        rows.append((name, "constant", "", *constant, ""))
    print_table(("Data", "Model", "Held out", "Test cross entropy", "Test variance MSE", "Gap closed"), rows)
    return missed


if __name__ == "__main__":
    sys.exit(main())
