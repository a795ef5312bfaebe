"""The five-seed study on each of six data sets, and the figures that test the paper's findings.

A data set's three files are pooled and split anew for each seed. It resumes from the output folder.
"""

import argparse
from pathlib import Path

import numpy as np
from measure import print_table

import dissensus
from dissensus.jobs.compare.folder import write_study
from dissensus.models.registry import DEFAULT_METHOD, PAPER_OBJECTIVES
from dissensus.stats import shares
from dissensus.stats.scoring import binning

DATA_SETS = ("sbic", "convabuse", "popquorn", "csc", "amazon", "dices")
SIGNS = {"best": "**{}**", "tied": "{} ~"}
# Each claims that the first method beats the second.
CLAIMS = [
    *(("variance", other, "variance_mse") for other in ("emd-mse", "kl", "constant")),
    *(("emd-mse", other, "variance_mse") for other in ("emd", "kl", "binary-ce")),
    ("emd", "variance", "variance_spearman"),
    ("emd-mse", "kl", "variance_spearman"),
    ("variance", "constant", "disagree_f1"),
]


def print_metric(studies, metric_title):
    """A row a method and a column a data set."""
    columns = {}
    for name, study in studies.items():
        for table in study.score_tables():
            for position, header in enumerate(table.headers):
                if header.startswith(metric_title):
                    columns[name] = {row[0]: row[position] for row in table.rows}
    rows = [
        [
            row,
            *(
                SIGNS.get(by[row].mark, "{}").format(by[row].text.lstrip("*~ ")[:5])
                for by in columns.values()
            ),
        ]
        for row, cell in next(iter(columns.values())).items()
        if cell.text
    ]
    print_table([metric_title, *columns], rows)
    print()


def top_opposition_bins(study, method):
    """Observed and predicted opposition in the highest bin of the observation, then of the prediction."""
    counts = np.concatenate([split.test.counts for split in study.splits])
    predicted = np.concatenate([split.runs[method].predictions.opposition for split in study.splits])
    paired = counts.sum(axis=1) > 1
    pair = shares.opposition(shares.shares_of(counts[paired]), study.ratings.scale), predicted[paired]
    return [
        f"{bins.observed[-1]:.2f}, {bins.predicted[-1]:.2f}"
        for bins in (binning.by_observed(*pair), binning.by_predicted(*pair))
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("splits", type=Path, help="A folder for each data set: train, validation, test.csv")
    parser.add_argument("output", type=Path)
    parser.add_argument("--data", nargs="+", choices=DATA_SETS, default=DATA_SETS)
    parser.add_argument("--without-mixture", action="store_true")
    arguments = parser.parse_args()

    methods = PAPER_OBJECTIVES if arguments.without_mixture else (DEFAULT_METHOD, *PAPER_OBJECTIVES)
    studies = {}
    for name in arguments.data:
        files = [arguments.splits / name / f"{part}.csv" for part in ("train", "validation", "test")]
        studies[name] = dissensus.compare(
            files, methods=methods, encoder="Xenova/all-MiniLM-L6-v2", workspace=arguments.output / name
        )
        write_study(studies[name], arguments.output / name)

    for title in ("Variance MSE", "Variance Spearman", "Disagree F1", "Cross entropy", "Opposition Spearman"):
        print_metric(studies, title)
    rows = [
        [f"{first} against {second}, {metric}", *(s.verdict(first, second, metric) for s in studies.values())]
        for first, second, metric in CLAIMS
    ]
    print_table(["Paired interval", *studies], rows)
    print()
    tops = zip(*(top_opposition_bins(study, "kl") for study in studies.values()), strict=True)
    labels = ("Highest bin of the observation", "Highest bin of the prediction")
    rows = [[label, *cells] for label, cells in zip(labels, tops, strict=True)]
    print_table(["Opposition for kl: observed, predicted", *studies], rows)


if __name__ == "__main__":
    main()
