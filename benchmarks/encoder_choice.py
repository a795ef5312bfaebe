"""What another encoder gains over the default one, in English and in Arabic, by cross-validation."""

import argparse
import warnings
from pathlib import Path

from measure import print_table

import dissensus

MPNET = "sentence-transformers/all-mpnet-base-v2"
MULTILINGUAL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
METRICS = ("cross_entropy", "variance_mse")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="The folder that holds lewidi/ArMIS_*.json")
    parser.add_argument("splits", type=Path, help="The folder that holds convabuse/")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", dissensus.DissensusWarning)

    studies = {
        "ArMIS": (MULTILINGUAL, [arguments.data / f"lewidi/ArMIS_{part}.json" for part in ("train", "dev")]),
        "ConvAbuse": (
            MPNET,
            [arguments.splits / f"convabuse/{part}.csv" for part in ("train", "validation")],
        ),
    }
    rows = []
    for name, (other, files) in studies.items():
        ratings = dissensus.read(files)
        for encoder in ("minilm", other, "none"):
            found = dissensus.train(ratings, encoder=encoder).held_out
            rows.append(
                [name, encoder.rpartition("/")[2], *(f"{found.scores[x].value:.3f}" for x in METRICS)]
            )
        rows.append([name, "The constant", *(f"{found.baseline[x]:.3f}" for x in METRICS)])
    print_table(["Data", "Encoder", "Cross entropy", "Variance MSE"], rows)


if __name__ == "__main__":
    main()
