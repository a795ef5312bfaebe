"""False alarms, power and coverage of every claim, on simulated studies whose truth is known.

    python benchmarks/calibration.py [TRIAL...] [--runs FACTOR] [--by-design] [--published FOLDER]

A TRIAL is the start of a name, such as `audit` for all of `claims/audit.py`. With FOLDER, which holds
`data`, `splits` and `judged`, real studies are tried too, with their effects shuffled away.
"""

import argparse
import multiprocessing
import os
import sys
from collections import defaultdict
from functools import partial

import numpy as np
from claims import PUBLISHED, Design, Outcome, Trial, all_trials, shortfall
from measure import print_table

MEASURES = ("false alarms", "power", "coverage")


def rows_of(trial: Trial, runs: int, seed: int, by_design: bool) -> tuple[list[list[str]], list[str]]:
    """A row a claim, and the claims that miss their limits."""
    found: dict[str, dict[str, list[tuple[Design, Outcome]]]] = defaultdict(lambda: defaultdict(list))
    for design, outcome in trial.outcomes(runs, seed):
        found[outcome.claim][outcome.measure].append((design, outcome))
    rows, missed = [], []
    for claim, measures in found.items():
        cells = dict.fromkeys(MEASURES, "")
        for measure, results in measures.items():
            first, rate = results[0][1], np.mean([outcome.value for _, outcome in results])
            by_kind = _by_kind(results)
            worst = (max if measure == "false alarms" else min)(by_kind.values())
            cells[measure] = f"{rate:.1%} ({worst:.0%})" + (f" of {first.stated:.0%}" if first.stated else "")
            if by_design:
                cells[measure] += " " + ", ".join(f"{kind}: {value:.0%}" for kind, value in by_kind.items())
            if shortfall(first, rate) > 0:
                missed.append(claim)
        rows.append([claim, str(max(map(len, measures.values()))), *cells.values()])
    return rows, missed


def _by_kind(results: list[tuple[Design, Outcome]]) -> dict[str, float]:
    """The rate for each number of levels, each size of panel and each kind of rater."""
    values = defaultdict(list)
    for design, outcome in results:
        for kind in (f"{design.levels} levels", f"panel {design.panel}", design.raters):
            values[kind].append(outcome.value)
    return {kind: float(np.mean(values[kind])) for kind in sorted(values)}


def _run(arguments: argparse.Namespace, name: str) -> tuple[list[list[str]], list[str]]:
    trial = next(each for each in all_trials() if each.name == name)
    return rows_of(trial, max(1, round(trial.runs * arguments.runs)), arguments.seed, arguments.by_design)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("trials", nargs="*", default=[""])
    parser.add_argument("--runs", type=float, default=1.0, help="Multiply each trial's number of runs.")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--jobs", type=int, default=1, help="How many trials to run at once.")
    parser.add_argument("--by-design", action="store_true")
    parser.add_argument("--published", metavar="FOLDER")
    arguments = parser.parse_args()
    if arguments.published:
        os.environ[PUBLISHED] = arguments.published

    names = [
        trial.name
        for trial in all_trials()
        if trial.name.startswith(tuple(arguments.trials)) and (arguments.published or not trial.real)
    ]
    print_table(("Trial", "Claim", "Runs", *(measure.capitalize() for measure in MEASURES)), [])
    missed = []
    with multiprocessing.get_context("spawn").Pool(arguments.jobs) as pool:
        for name, (rows, own) in zip(names, pool.imap(partial(_run, arguments), names), strict=True):
            for at, row in enumerate(rows):
                print("| " + " | ".join(["" if at else f"`{name}`", *row]) + " |", flush=True)
            missed += [f"{name}: {claim}" for claim in own]
    print("In brackets: the worst rate for any one number of levels, size of panel or kind of rater.")
    print(f"Missed: {'; '.join(missed)}" if missed else "Every claim holds.")
    return bool(missed)


if __name__ == "__main__":
    sys.exit(main())
