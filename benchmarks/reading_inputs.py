"""Read a million verdicts, and 100,000 vectors of 1,536 numbers, beside Polars' own time to parse the file.

The files are simulated. Each reading runs in a process of its own, whose peak memory is reported.
"""

import argparse
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import polars as pl
from measure import print_table, run

import dissensus

JUDGES, WIDTH = 5, 1536
PARSERS = {".csv": pl.read_csv, ".parquet": pl.read_parquet}
MOST_MEGABYTES = {"verdicts.csv": 2000, "vectors.parquet": 3000}


def write_files(items: int, folder: Path) -> None:
    rng = np.random.default_rng(0)
    ids = "item-" + pl.Series(range(2 * items)).cast(pl.String)
    rated = pl.DataFrame({"item": ids, "ratings": rng.integers(1, 6, size=(len(ids), 3))})
    rated.write_parquet(folder / "ratings.parquet")
    item = rng.permutation(np.arange(len(ids)).repeat(JUDGES))
    judge = "judge-" + pl.Series(rng.integers(JUDGES, size=len(item))).cast(pl.String)
    verdicts = pl.DataFrame(
        {"item": ids.gather(item), "judge": judge, "rating": rng.integers(1, 6, size=len(item))}
    )
    verdicts.write_csv(folder / "verdicts.csv")
    vectors = rng.standard_normal((items, WIDTH), dtype=np.float32)
    rated.head(items).with_columns(embedding=vectors).write_parquet(folder / "vectors.parquet")


def read(path: Path) -> None:
    if path.stem == "verdicts":
        ratings = dissensus.read(path.with_name("ratings.parquet"), verdicts=path)
        assert sum(each.samples.sum() for each in ratings.own_verdicts) == JUDGES * len(ratings)
    else:
        assert dissensus.read(path, feature="embedding").schema.inputs[0].width == WIDTH


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--items", type=int, default=100_000, help="with vectors; there are ten verdicts for each"
    )
    for hidden in ("--write", "--read", "--parse"):
        parser.add_argument(hidden, type=Path, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.write:
        return write_files(arguments.items, arguments.write)
    if path := arguments.read or arguments.parse:
        work = read if arguments.read else PARSERS[path.suffix]
        dissensus.read(np.ones((2, 2)))  # so that no import is timed
        start = time.perf_counter()
        work(path)
        return print(time.perf_counter() - start)

    rows, met = [], True
    with tempfile.TemporaryDirectory() as folder:
        run(sys.executable, __file__, "--items", arguments.items, "--write", folder)
        for name, most in MOST_MEGABYTES.items():
            peer, ours = (
                run(sys.executable, __file__, job, Path(folder, name)) for job in ("--parse", "--read")
            )
            met &= ours.peak_megabytes < most
            seconds = (f"{float(each.stdout):.2f}" for each in (peer, ours))
            rows.append((name, *seconds, f"{peer.peak_megabytes:.0f}", f"{ours.peak_megabytes:.0f}"))
    print_table(("File", "Polars (s)", "dissensus (s)", "Polars' peak (MB)", "Peak (MB)"), rows)
    sys.exit(0 if met else 1)


if __name__ == "__main__":
    main()
