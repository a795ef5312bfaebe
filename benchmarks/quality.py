"""Test scores on the six splits, beside a constant's. `splits.py` makes SPLITS.

    python benchmarks/quality.py SPLITS [--recipes] [--tiers]

The default model learns from the train and validation parts. With --recipes, each of the graded-ratings
paper's objectives learns from train and stops on validation, and the best test score in each cell counts.
"""

import argparse
import sys
import warnings
from pathlib import Path

import numpy as np
from measure import print_table

import dissensus
from dissensus.models.assessment import assess
from dissensus.reading import as_ratings

TITLES = {
    "sbic": "SBIC",
    "convabuse": "ConvAbuse",
    "popquorn": "POPQUORN",
    "csc": "CSC",
    "amazon": "Amazon reviews",
    "dices": "DICES",
}
HEADLINE = ("cross_entropy", "variance_mse")
METRICS = ("cross_entropy", "wasserstein", "variance_mse", "variance_spearman")
OBJECTIVES = ("variance", "emd", "emd-mse", "cumulative-ce", "kl")
# Release 0.1's scores, in the order of TITLES. The default may lose this share on average, and three times
# as much on any one set.
RELEASED = {
    "cross_entropy": (0.003, (0.618, 0.467, 1.184, 1.500, 1.448, 0.720)),
    "variance_mse": (0.02, (0.185, 0.390, 0.529, 2.023, 0.178, 0.031)),
}
LEAST_GAP_CLOSED = 0.3

Scores = dict[str, float]


def scores(folder: Path, **options) -> tuple[Scores, Scores]:
    """The model's, and the constant's, on the whole test file as in published work.

    `evaluate` would leave out the test items that repeat a training text, as a fifth of ConvAbuse's do.
    """
    model = dissensus.train(folder / "train.csv", validation=folder / "validation.csv", **options)
    test = as_ratings(folder / "test.csv", {}, like=model.schema)
    evaluation = assess(test, model.predict_items(test.units), model.constant, model.threshold)
    return {name: score.value for name, score in evaluation.scores.items()}, evaluation.baseline


def best_recipe(folder: Path) -> Scores:
    each = [scores(folder, method=method)[0] for method in OBJECTIVES]
    return {metric: min(found[metric] for found in each if metric in found) for metric in HEADLINE}


def losses(found: list[dict[str, Scores]]) -> list[str]:
    missed = []
    for metric, (allowed, released) in RELEASED.items():
        change = np.array([each["default"][metric] for each in found]) / released - 1
        print(f"{metric} against release 0.1: {change.mean():+.2%} on average, {change.max():+.2%} at worst")
        missed += [metric] * bool(change.mean() > allowed or change.max() > 3 * allowed)
    return missed


def main(given: list[str] | None = None) -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("splits", type=Path)
    parser.add_argument("--recipes", action="store_true", help="Print the README's table. Needs torch.")
    parser.add_argument("--tiers", action="store_true", help="Also score --encoder static and none.")
    arguments = parser.parse_args(given)
    warnings.simplefilter("ignore", dissensus.DissensusWarning)

    found = []
    for name in TITLES:
        folder = arguments.splits / name
        default, constant = scores(folder)
        tiers = {tier: scores(folder, encoder=tier)[0] for tier in ("static", "none") if arguments.tiers}
        recipe = {"recipe": best_recipe(folder)} if arguments.recipes else {}
        found.append({"default": default, **tiers, **recipe, "constant": constant})
    rows = [
        (title, model, *(f"{own[metric]:.3f}" for metric in METRICS))
        for title, each in zip(TITLES.values(), found, strict=True)
        for model, own in each.items()
        if model != "recipe"
    ]
    print_table(("Data", "Model", *METRICS), rows)
    missed = losses(found)
    if arguments.tiers:
        none, static, default = (
            sum(each[tier]["cross_entropy"] for each in found) for tier in ("none", "static", "default")
        )
        print(f"static closes {(none - static) / (none - default):.0%} of the gap from none to the default")
        missed += ["static"] * (none - static < LEAST_GAP_CLOSED * (none - default))
    if arguments.recipes:
        columns = [(metric, model) for metric in HEADLINE for model in ("default", "recipe", "constant")]
        print_table(
            [
                "Data",
                "Cross entropy: dissensus",
                "Recipe",
                "Constant",
                "Variance MSE: dissensus",
                "Recipe",
                "Constant",
            ],
            [
                (title, *(f"{each[model][metric]:.3f}" for metric, model in columns))
                for title, each in zip(TITLES.values(), found, strict=True)
            ],
        )
    print(f"Missed: {', '.join(missed)}" if missed else "Every limit holds.")
    return bool(missed)


if __name__ == "__main__":
    sys.exit(main())
