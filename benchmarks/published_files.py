"""Run the commands in docs/reference/datasets.md on the published files, and check its counts."""

import argparse
import re
import sys
import tempfile
from pathlib import Path

import polars as pl
from measure import DISSENSUS, print_table, run

PAGE = Path(__file__).parents[1] / "docs/reference/datasets.md"
ROW = re.compile(r"^\| (.+) \| `DATA/(\S+) (.+)` \| ([\d,]+) \| ([\d,]+) \|", re.MULTILINE)


def expand(pattern: str) -> list[str]:
    braces = re.search(r"\{(.*)\}", pattern)
    return [pattern.replace(braces[0], part) for part in braces[1].split(",")] if braces else [pattern]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that the page calls DATA/")
    data = parser.parse_args().data
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        output = Path(folder, "tidy.parquet")
        for name, pattern, flags, *stated in ROW.findall(PAGE.read_text(encoding="utf-8")):
            run(
                *DISSENSUS,
                "convert",
                *(data / file for file in expand(pattern)),
                *flags.split(),
                "-o",
                output,
            )
            tidy = pl.read_parquet(output)
            found = [f"{tidy['item'].n_unique():,}", f"{tidy.height:,}"]
            rows.append((name, *found, "yes" if found == stated else "no"))
    print_table(("Data set", "Items", "Ratings", "As stated"), rows)
    sys.exit(0 if rows and all(row[-1] == "yes" for row in rows) else 1)


if __name__ == "__main__":
    main()
