"""Careless raters planted in POPQUORN: how many the audit names, beside crowd-kit's MACE and Dawid-Skene.

    python benchmarks/careless_raters.py DATA/popquorn/raw_data.csv [--seeds 10] [--peer-seeds 3]

Eight raters' answers are replaced, two of each kind. The peers only rank raters, so each is given the cut
that names as many raters as the audit did. Untouched raters who are named count as false, though some of
them may well be careless.
"""

import argparse
import sys
import time
import warnings
from collections import defaultdict
from dataclasses import replace

import numpy as np
from measure import print_table

import dissensus

KINDS = ("constant", "uniform", "overall shares", "reversed")


def planted(ratings, rng):
    """The ratings with eight raters replaced, and each one's kind."""
    steps, levels = ratings.steps.copy(), len(ratings.scale)
    chosen = dict(zip(rng.choice(len(ratings.raters), 8, replace=False), KINDS * 2, strict=True))
    for rater, kind in chosen.items():
        own = ratings.rater_index == rater
        steps[own] = {
            "constant": rng.integers(levels),
            "uniform": rng.integers(levels, size=own.sum()),
            "overall shares": rng.choice(ratings.steps, own.sum()),
            "reversed": levels - 1 - steps[own],
        }[kind]
    kinds = {ratings.raters[rater]: kind for rater, kind in chosen.items()}
    return replace(ratings, table=ratings.table.with_columns(step=steps)), kinds


def by_audit(ratings, _):
    return set(dissensus.audit(ratings).raters.drop_nulls("concern")["rater"])


def by_mace(ratings, count):
    from crowdkit.aggregation import MACE

    frame = as_crowd_kit(ratings)
    # Its second column is the chance of not spamming, with workers in the order of the frame.
    honest = MACE(n_restarts=1).fit(frame).spamming_[:, 1]
    return set(frame["worker"].unique()[np.argsort(honest)[:count]])


def by_dawid_skene(ratings, count):
    """By each rater's accuracy, which finds more here than the spread or information of their errors."""
    from crowdkit.aggregation import DawidSkene

    fitted = DawidSkene().fit(as_crowd_kit(ratings))
    errors = fitted.errors_
    right = errors.index.get_level_values("label").to_numpy()[:, None] == errors.columns.to_numpy()
    accuracy = (errors * right * fitted.priors_).sum(axis=1).groupby("worker").sum()
    return set(accuracy.nsmallest(count).index)


def as_crowd_kit(ratings):
    frame = ratings.to_polars().select(task="item", worker="rater", label="rating")
    return frame.to_pandas()


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("file")
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--peer-seeds", type=int, default=3)
    given = parser.parse_args()
    warnings.simplefilter("ignore")
    ratings = dissensus.read(given.file, item="instance_id", rater="user_id", rating="offensiveness")
    methods = {"dissensus audit": by_audit, "MACE, one start": by_mace, "Dawid-Skene": by_dawid_skene}
    results = {name: defaultdict(list) for name in methods}
    for seed in range(given.seeds):
        study, kinds = planted(ratings, np.random.default_rng(seed))
        count = 0
        for name, method in list(methods.items())[: 3 if seed < given.peer_seeds else 1]:
            start = time.process_time()
            named = method(study, count)
            count, result = len(named), results[name]
            result["seconds"].append(time.process_time() - start)
            result["others"].append(len(named - set(kinds)) / (len(ratings.raters) - len(kinds)))
            for rater, kind in kinds.items():
                result[kind].append(rater in named)
                result["planted"].append(rater in named)
    shares = ("planted", *KINDS, "others")
    print_table(
        ["Method", "Seeds", *map(str.capitalize, shares), "CPU seconds"],
        [
            (
                name,
                len(each["others"]),
                *(f"{np.mean(each[key]):.1%}" for key in shares),
                f"{np.median(each['seconds']):.2f}",
            )
            for name, each in results.items()
            if each
        ],
    )
    ours = results["dissensus audit"]
    return np.mean(ours["planted"]) >= 0.9 and np.mean(ours["others"]) <= 0.05


if __name__ == "__main__":
    sys.exit(0 if main() else 1)
