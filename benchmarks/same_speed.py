"""Whole runs of the command line, as ratios to the same runs at an earlier commit.

    python benchmarks/same_speed.py FOLDER [--against COMMIT] [--repeats 5]

FOLDER holds `data` and `splits`. The two take turns and the best time counts. Each uses a model that it
trained itself, and no run finds its texts' vectors in the cache.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import polars as pl
from measure import DISSENSUS, compile_as_installed, print_table
from same_figures import ROOT, checked_out

# The command, and the ratio that it must not pass.
RUNS = {
    "audit of 1,000 ratings": ("audit small.csv", 0.7),
    "predict of one text": ("predict OWN/minilm one.txt -o out.csv", 0.7),
    "convert of a million ratings": ("convert large.csv -o out.parquet", 1.1),
    "convert of Davidson's counts": (
        "convert DATA/davidson/labeled_data.csv --text tweet --scale neither,offensive_language,hate_speech "
        "-o out.parquet",
        1.1,
    ),
    "convert of DICES's JSON": ("convert DATA/dices/dices_990.json --format judge-bench -o out.parquet", 1.1),
    "predict of 4,000 texts, minilm": ("predict OWN/minilm some.csv -o out.parquet", 1.1),
    "predict of 100,000 texts, static": ("predict OWN/static many.csv -o out.parquet", 1.1),
    "predict of 100,000 texts, none": ("predict OWN/none many.csv -o out.parquet", 1.1),
}


def write_inputs(shared: Path, folder: Path) -> None:
    rng = np.random.default_rng(0)
    for name, items, raters in (("small", 200, 20), ("large", 200_000, 2_000)):
        item = np.arange(items).repeat(5)
        rater = (rng.integers(raters, size=items).repeat(5) + np.tile(np.arange(5), items)) % raters
        rating = (rng.normal(3, 1, items)[item] + rng.normal(0, 0.8, len(item))).round().clip(1, 5)
        rows = pl.DataFrame({"item": item, "rater": rater, "rating": rating.astype(int)})
        rows.with_columns(text=pl.format("text {}", "item")).write_csv(folder / f"{name}.csv")
    tweets = pl.read_csv(shared / "data/davidson/labeled_data.csv").select(text="tweet")
    many = tweets.sample(100_000, with_replacement=True, seed=0)
    many.select(text=pl.format("{} {}", "text", pl.int_range(pl.len()))).write_csv(folder / "many.csv")
    tweets.head(4_000).write_csv(folder / "some.csv")
    (folder / "one.txt").write_text("Oh, brilliant.\n")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--against", default="df88853")
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument("--only", default="", help="The start of a run's name.")
    arguments = parser.parse_args()
    shared, sources = arguments.folder.resolve(), {"then": checked_out(arguments.against), "now": ROOT}
    for each in sources.values():
        compile_as_installed(each / "src")

    with tempfile.TemporaryDirectory() as scratch:

        def seconds(side: str, command: str) -> float:
            Path(scratch, side, "embeddings.sqlite").unlink(missing_ok=True)
            words = command.replace("OWN", side).replace("DATA", str(shared / "data")).split()
            own = {"PYTHONPATH": str(sources[side] / "src"), "DISSENSUS_CACHE": side}
            start = time.perf_counter()
            subprocess.run(
                [*DISSENSUS, *words], cwd=scratch, env=os.environ | own, check=True, capture_output=True
            )
            return time.perf_counter() - start

        write_inputs(shared, Path(scratch))
        rows, missed = [], []
        for name, (command, most) in RUNS.items():
            if not name.startswith(arguments.only):
                continue
            for side in sources:
                if (tier := command.partition("OWN/")[2].partition(" ")[0]) and not Path(
                    scratch, side, tier
                ).exists():
                    seconds(side, f"train {shared}/splits/popquorn/train.csv --encoder {tier} -o OWN/{tier}")
            times = [[seconds(side, command) for side in sources] for _ in range(arguments.repeats)]
            then, now = np.min(times, axis=0)
            rows.append([name, f"{then:.2f}", f"{now:.2f}", f"{now / then:.2f}"])
            missed += [name] * bool(now / then > most)
    print_table(("Run", f"Seconds at {arguments.against}", "Now", "Ratio"), rows)
    print(f"Missed: {'; '.join(missed)}" if missed else "Every target is met.")
    return bool(missed)


if __name__ == "__main__":
    sys.exit(main())
