"""Every command's figures on published files, beside those of an earlier commit.

    python benchmarks/same_figures.py FOLDER [--against COMMIT] [--only START...]

FOLDER holds `data`, `splits` and `judged`. A change that should move no figure must print "same" throughout.
Sentences may be reworded and figures added; a figure that moves or goes is listed.
"""

import argparse
import contextlib
import io
import json
import math
import os
import pickle
import re
import shlex
import subprocess
import sys
import tarfile
import tempfile
from collections import Counter
from pathlib import Path

import polars as pl
from measure import print_table
from published_files import PAGE, ROW, expand

ROOT = Path(__file__).parents[1]
POPQUORN = "data/popquorn/raw_data.csv --item instance_id --rater user_id --rating offensiveness"
CEBAB = "judged/cebab/ratings.csv --verdicts judged/cebab/verdicts.csv"
SUMMEVAL = "--verdicts judged/summeval/verdicts.csv"
TABLES = "--json --items OUT/items.parquet --raters OUT/raters.parquet"
TABLE = "-o OUT/table.parquet"
# MODELS holds what the earlier commit trained, which shows that stored models still give what they did.
MODELS = {
    "popquorn": "splits/popquorn/train.csv",
    "convabuse": "splits/convabuse/train.csv --encoder static",
    "cebab": "judged/cebab/train.csv --verdicts judged/cebab/verdicts.csv --encoder none",
}
CASES = {
    **{
        f"convert {name}": f"convert {' '.join(f'data/{file}' for file in expand(files))} {flags} {TABLE}"
        for name, files, flags, *_ in ROW.findall(PAGE.read_text(encoding="utf-8"))
    },
    "audit popquorn": f"audit {POPQUORN} --group gender {TABLES}",
    "audit convabuse": f"audit data/convabuse/ConvAbuseEMNLPfull.csv --format convabuse {TABLES}",
    "audit dices": f"audit data/dices/dices_990.json --format judge-bench {TABLES}",
    "audit framing": f"audit judged/framing/ratings.csv --nominal {TABLES}",
    "audit summeval": f"audit judged/summeval/ratings.csv --criteria coherence,fluency --by system {TABLES}",
    "audit rubric": "audit judged/rubric/human_judges_synth_all_FIXED_ANON.tsv --format llm-rubric "
    f"--criteria Q1,Q8 --missing 0 {TABLES}",
    "judges cebab": f"judges {CEBAB} --json",
    "judges framing": "judges judged/framing/ratings.csv --verdicts judged/framing/verdicts.csv --nominal "
    "--margin 0.15 --json",
    "judges mtbench": "judges judged/mtbench/ratings.csv --verdicts judged/mtbench/verdicts.csv --nominal "
    "--margin 0.2 --json",
    "judges summeval": f"judges judged/summeval/ratings.csv {SUMMEVAL} --margin 0.2 --json",
    "means cebab": f"means {CEBAB} --cut 4 --json",
    "means summeval": f"means MODELS/fifth.csv {SUMMEVAL} --by system --json",
    **{f"train {name}": f"train {flags} -o OUT/model" for name, flags in MODELS.items()},
    "predict popquorn": f"predict MODELS/popquorn splits/popquorn/test.csv --cut 3 {TABLE}",
    "predict convabuse": f"predict MODELS/convabuse splits/convabuse/test.csv --by-rater {TABLE}",
    "predict cebab": "predict MODELS/cebab judged/cebab/test.csv --verdicts judged/cebab/verdicts.csv "
    + TABLE,
    "evaluate popquorn": "evaluate MODELS/popquorn splits/popquorn/test.csv --cut 3 --max-miss 0.2 --json",
    "evaluate convabuse": "evaluate MODELS/convabuse splits/convabuse/test.csv --json",
    "evaluate outside": "evaluate judged/cebab/ratings.csv --predictions MODELS/gpt-4o.csv --json",
    "compare cebab": "compare judged/cebab/train.csv --methods mixture --encoder none --seeds 2 --json "
    "-o OUT/study",
    "estimate popquorn": f"estimate splits/popquorn/test.csv --model MODELS/popquorn --cut 3 {TABLE}",
    "estimate cebab": f"estimate {CEBAB} {TABLE}",
    "plan popquorn": f"plan splits/popquorn/test.csv --model MODELS/popquorn --budget 200 --json {TABLE}",
    "replay dices": "replay splits/dices/train.csv --cut 2 --encoder none --json",
}


def record(shared: Path, models: Path, saved: Path, names: list[str]) -> None:
    """Run the cases with whichever dissensus is on the path, and keep each one's figures by their place."""
    os.chdir(shared)
    for name in names:
        with tempfile.TemporaryDirectory() as folder:
            out, command = Path(folder), CASES[name]
            _prepare(models, command)
            printed = _run(command.replace("MODELS", str(models)).replace("OUT", folder))
            figures = dict(_leaves("", json.loads(printed))) if "--json" in command else {}
            if (out / "model").exists():
                test = (
                    re.sub(r" --encoder \w+", "", command).replace("train.csv", "test.csv").split(" -o ")[0]
                )
                _run(f"{test.replace('train', f'predict {out}/model', 1)} -o {out}/table.parquet")
            for file in out.glob("*.parquet"):
                figures |= {f"{file.stem}.{each.name}": each.to_list() for each in pl.read_parquet(file)}
        _file(saved, name).write_bytes(pickle.dumps(figures))


def _run(command: str) -> str:
    from dissensus.cli import main

    out, err = io.StringIO(), io.StringIO()
    with contextlib.redirect_stdout(out), contextlib.redirect_stderr(err):
        try:
            main(shlex.split(command))
        except SystemExit as stop:
            if stop.code:
                raise RuntimeError(f"dissensus {command}\n{err.getvalue()}") from None
    return out.getvalue()


def _prepare(models: Path, command: str) -> None:
    for name in re.findall(r"MODELS/(\S+)", command):
        if (models / name).exists():
            continue
        if name == "fifth.csv":
            is_drawn = pl.col("item").str.extract(r"^(\d+)").cast(int) % 5 == 0
            rows = pl.read_csv("judged/summeval/ratings.csv")
            rows.with_columns(rating=pl.when(is_drawn).then("rating")).write_csv(models / name)
        elif name == "gpt-4o.csv":
            pl.read_csv("judged/cebab/verdicts.csv").filter(judge="gpt-4o").drop("judge").write_csv(
                models / name
            )
        else:
            _run(f"train {MODELS[name]} -o {models / name}")


def _leaves(place: str, value):
    if isinstance(value, dict):
        for key, inner in value.items():
            yield from _leaves(f"{place}.{key}".lstrip("."), inner)
    elif isinstance(value, list):
        for at, inner in enumerate(value):
            yield from _leaves(f"{place}[{at}]", inner)
    elif not (isinstance(value, str) and (value.endswith(".") or not value)):
        yield place, [value]


def _file(folder: Path, name: str) -> Path:
    return folder / re.sub(r"\W+", "-", name)


def _is_same(old, new) -> bool:
    if isinstance(old, float) and isinstance(new, int | float):
        return math.isclose(old, new, rel_tol=1e-5, abs_tol=1e-6) or (math.isnan(old) and math.isnan(new))
    return old == new


def changes(before: dict, after: dict) -> list[str]:
    counts, examples = Counter(), {}
    for place, old in before.items():
        kind, new = re.sub(r"\[\d+\]", "[]", place), after.get(place)
        if new is None or len(new) != len(old):
            moved, example = len(old), "gone" if new is None else f"{len(old)} rows to {len(new)}"
        else:
            pairs = [pair for pair in zip(old, new, strict=True) if not _is_same(*pair)]
            moved, example = len(pairs), pairs and "{!s:.12} to {!s:.12}".format(*pairs[0])
        if moved:
            counts[kind] += moved
            examples.setdefault(kind, example)
    return [f"{kind} ({count}: {examples[kind]})" for kind, count in counts.items()]


def checked_out(revision: str) -> Path:
    """A folder with that commit's `src`, where what it gave is kept too."""
    commit = subprocess.check_output(["git", "rev-parse", revision], cwd=ROOT, text=True).strip()
    earlier = ROOT / ".same-figures" / commit
    if not (earlier / "src").exists():
        archive = subprocess.check_output(["git", "archive", commit, "src"], cwd=ROOT)
        with tarfile.open(fileobj=io.BytesIO(archive)) as files:
            files.extractall(earlier, filter="data")
    return earlier


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--against", default="df88853")
    parser.add_argument("--only", nargs="+", default=[""], help="Such as audit, or 'judges cebab'.")
    parser.add_argument("--record", nargs=2, type=Path, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    names = [name for name in CASES if name.startswith(tuple(arguments.only))]
    if arguments.record:
        record(arguments.folder, *arguments.record, names)
        return 0

    def run(source: Path, saved: Path, which: list[str]) -> None:
        command = [sys.executable, __file__, arguments.folder.resolve(), "--record", earlier, saved, "--only"]
        # The number of threads moves a trained model a little.
        variables = os.environ | {"PYTHONPATH": str(source), "OMP_NUM_THREADS": "1"}
        subprocess.run([*command, *which], env=variables, check=True)

    earlier = checked_out(arguments.against)
    if unrecorded := [name for name in names if not _file(earlier, name).exists()]:
        run(earlier / "src", earlier, unrecorded)
    with tempfile.TemporaryDirectory() as folder:
        run(ROOT / "src", Path(folder), names)
        found = {
            name: [pickle.loads(_file(each, name).read_bytes()) for each in (earlier, Path(folder))]
            for name in names
        }
    moved = {name: changes(*both) for name, both in found.items()}
    rows = [
        [name, f"{sum(map(len, found[name][0].values())):,}", "; ".join(moved[name]) or "same"]
        for name in names
    ]
    print_table(("Case", "Figures", f"Against {arguments.against}"), rows)
    return any(moved.values())


if __name__ == "__main__":
    sys.exit(main())
