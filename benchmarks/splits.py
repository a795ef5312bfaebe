"""Rebuild the benchmark splits from the published files, and print the README's table.

    python benchmarks/splits.py DATA SPLITS [--no-table]

`parts/sources.csv` says where each file of DATA is published. `parts/NAME.csv` has a row for each item of a
split: its part, and its id as dissensus reads the published file.
"""

import argparse
import hashlib
import sys
from pathlib import Path

import polars as pl
import quality

import dissensus

PARTS = Path(__file__).with_name("parts")
SOURCES = pl.read_csv(PARTS / "sources.csv")
OPTIONS = {
    "sbic": {"format": "sbic"},
    "convabuse": {"format": "convabuse"},
    "popquorn": {"item": "instance_id", "rater": "user_id", "rating": "offensiveness"},
    "csc": {"format": "lewidi"},
    "amazon": {"format": "vader"},
    "dices": {"format": "judge-bench"},
}
DICES_CONTEXT = 300


def check_sources(data: Path) -> None:
    problems = []
    for file, published, digest in SOURCES.select("file", "published", "sha256").iter_rows():
        if not (data / file).is_file():
            problems.append(f"{data / file} is missing. It is published at {published}")
        elif hashlib.sha256((data / file).read_bytes()).hexdigest() != digest:
            print(f"{data / file} differs from the copy that the figures come from.", file=sys.stderr)
    if problems:
        sys.exit("\n".join(problems))


def rebuild(name: str, data: Path, folder: Path) -> None:
    # VADER's reader finds the file of texts beside that of the ratings.
    files = [data / file for file in SOURCES.filter(split=name)["file"] if "GroundTruth" not in file]
    ratings = dissensus.read(files, **OPTIONS[name])
    rows = ratings.to_polars().rename({"item": "published"})
    if name == "convabuse":
        rows = rows.with_columns(pl.col("rater").str.strip_prefix("Annotator"))
    if name == "dices":
        steps = {level: str(step) for step, level in enumerate(ratings.scale.levels)}
        rows = rows.with_columns(pl.col("rating").replace(steps), pl.col("context").str.tail(DICES_CONTEXT))
    parts = pl.read_csv(PARTS / f"{name}.csv", infer_schema=False)
    parts = parts.with_columns(item=pl.format(f"{name}-{{}}", pl.int_range(pl.len())))
    rows = parts.join(rows, on="published", maintain_order="left_right").drop("published")
    if rows["item"].n_unique() < parts.height:
        sys.exit(f"The files of {name} lack {parts.height - rows['item'].n_unique():,} of its items.")
    if not ratings.raters:
        listed = pl.format("[{}]", pl.col("rating").str.join(", "))
        rows = rows.group_by(pl.exclude("rater", "rating"), maintain_order=True).agg(ratings=listed)
    folder.mkdir(parents=True, exist_ok=True)
    for (part,), own in rows.partition_by("part", as_dict=True, include_key=False).items():
        own.write_csv(folder / f"{part}.csv")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("splits", type=Path, help="A new or empty folder.")
    parser.add_argument("--no-table", action="store_true")
    arguments = parser.parse_args()
    if arguments.splits.exists() and any(arguments.splits.iterdir()):
        sys.exit(f"{arguments.splits} is not empty. To score splits that exist, run quality.py.")
    check_sources(arguments.data)
    for name in OPTIONS:
        rebuild(name, arguments.data, arguments.splits / name)
    return 0 if arguments.no_table else quality.main([str(arguments.splits), "--recipes"])


if __name__ == "__main__":
    sys.exit(main())
