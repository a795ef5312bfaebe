"""Our frozen heads on the fixed splits, against an independent run of the paper's recipe.

Each must come within 10% of the reference, or beat it: on cross entropy or, for `variance`, variance MSE.
"""

import argparse
import sys
from pathlib import Path

from measure import print_table

import dissensus

JUDGED_BY = {
    "kl": "cross_entropy",
    "cumulative-ce": "cross_entropy",
    "emd-mse": "cross_entropy",
    "variance": "variance_mse",
}
# In the order of JUDGED_BY: one run each of an MLP (512, 256) on MiniLM-L6 embeddings.
# ConvAbuse is not here, since `compare` leaves out the fifth of its test items that repeat earlier ones.
REFERENCE = {
    "sbic": (0.681, 0.689, 0.718, 0.197),
    "popquorn": (1.207, 1.204, 1.206, 0.585),
    "csc": (1.523, 1.520, 1.569, 2.058),
    "amazon": (1.598, 1.650, 1.901, 0.196),
    "dices": (0.725, 0.728, 0.729, 0.035),
}
ALLOWANCE = 1.1


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("splits", type=Path, help="A folder for each data set: train, validation, test.csv")
    parser.add_argument("--data", nargs="+", choices=REFERENCE, default=list(REFERENCE))
    parser.add_argument("--seeds", type=int, default=1)
    arguments = parser.parse_args()

    rows, missed = [], False
    for name in arguments.data:
        folder = arguments.splits / name
        scores = dissensus.compare(
            folder / "train.csv",
            validation=folder / "validation.csv",
            test=folder / "test.csv",
            methods=list(JUDGED_BY),
            encoder="Xenova/all-MiniLM-L6-v2",
            seeds=arguments.seeds,
        ).scores
        row = [name]
        for (method, metric), reference in zip(JUDGED_BY.items(), REFERENCE[name], strict=True):
            ours = round(scores[method][metric].mean, 3)
            missed |= (miss := ours > ALLOWANCE * reference)
            row.append(f"{ours:.3f} ({reference:.3f}){' MISSED' if miss else ''}")
        constant = scores["constant"]
        rows.append([*row, f"{constant['cross_entropy'].mean:.3f}, {constant['variance_mse'].mean:.3f}"])
    print_table(["Ours (reference)", *JUDGED_BY, "Constant"], rows)
    return missed


if __name__ == "__main__":
    sys.exit(main())
