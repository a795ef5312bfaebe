"""`judges`: against published figures, and at a million verdicts.

    python benchmarks/judges.py published FOLDER
    python benchmarks/judges.py scale [--verdicts 1000000]

FOLDER holds `cebab`, `framing` and `mtbench` from github.com/nitaytech/AltTest, each as `ratings.csv` (item,
rater, rating) and `verdicts.csv` (item, judge, rating).
"""

import argparse
import sys
import tempfile
import warnings
from pathlib import Path

import numpy as np
import polars as pl
from measure import DISSENSUS, print_table, run

import dissensus

JUDGES = ("gemini_flash", "gemini_pro", "gpt-4o", "gpt-4o-mini", "llama-31", "mistral-v03")
# Calderon, Reichart and Dror (ACL 2025): the options, then each judge's winning rate and advantage.
PUBLISHED = {
    "cebab": ({"margin": 0.1}, (0.6, 0.8, 0.9, 0.9, 0.6, 0.5), (0.82, 0.87, 0.90, 0.89, 0.85, 0.83)),
    "framing": (
        {"margin": 0.15, "nominal": True},
        (1, 1, 1, 1, 0.5, 0.25),
        (0.83, 0.91, 0.92, 0.87, 0.80, 0.80),
    ),
    "mtbench": ({"margin": 0.2, "nominal": True}, (0,) * 6, (0.72, 0.76, 0.77, 0.74, 0.69, 0.68)),
}


def published(arguments) -> bool:
    rows, furthest = [], 0.0
    for name, (options, *figures) in PUBLISHED.items():
        folder = arguments.folder / name
        found = dissensus.judges(
            folder / "ratings.csv", verdicts=folder / "verdicts.csv", **options
        ).to_dict()
        ours = np.array(
            [[found["judges"][judge][key] for judge in JUDGES] for key in ("winning_rate", "advantage")]
        )
        furthest = max(furthest, np.abs(ours - figures).max())
        rows.append([name, *(f"{rate:.2f} / {advantage:.2f}" for rate, advantage in ours.T)])
    print_table(("Data", *JUDGES), rows)
    print(f"The furthest from its published value is off by {furthest:.3f}.")
    return furthest <= 0.01


def scale(arguments) -> bool:
    """From files: five judges, and three ratings of every item."""
    rng, items = np.random.default_rng(0), arguments.verdicts // 5
    position = rng.normal(3, 1, items)
    with tempfile.TemporaryDirectory() as folder:
        files = Path(folder, "ratings.csv"), Path(folder, "verdicts.csv")
        for file, who, each, pool in zip(files, ("rater", "judge"), (3, 5), (50, 5), strict=True):
            rows = np.repeat(np.arange(items), each)
            answers = np.clip(position[rows] + rng.normal(0, 0.7, len(rows)), 1, 5).round().astype(int)
            pl.DataFrame({"item": rows, who: np.arange(len(rows)) % pool, "rating": answers}).write_csv(file)
        done = run(*DISSENSUS, "judges", files[0], "--verdicts", files[1], "-o", Path(folder, "out.html"))
    print(f"{items:,} items: {done.seconds:.1f} seconds and {done.peak_megabytes:,.0f} MB.")
    return done.seconds < 60 and done.peak_megabytes < 2000


def main() -> int:
    parts = {each.__name__: each for each in (published, scale)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("part", choices=parts)
    parser.add_argument("folder", type=Path, nargs="?")
    parser.add_argument("--verdicts", type=int, default=1_000_000)
    arguments = parser.parse_args()
    if arguments.part == "published" and not arguments.folder:
        parser.error("published needs the FOLDER of data")
    warnings.simplefilter("ignore", dissensus.DissensusWarning)
    return not parts[arguments.part](arguments)


if __name__ == "__main__":
    sys.exit(main())
