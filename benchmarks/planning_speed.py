"""Plan a million items in under a minute.

python benchmarks/planning_speed.py
"""

import argparse
import json
import tempfile
from pathlib import Path

import numpy as np
import polars as pl
from measure import DISSENSUS, best_seconds, print_table, run

from dissensus.core.predictions import Mixture
from dissensus.stats.dirichlet.posterior import update
from dissensus.stats.spending.planning import Goal, allocate

LIMIT_SECONDS = 60
LEVELS = 5


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--items", type=int, default=1_000_000)
    items = parser.parse_args().items
    budget, rng = 2 * items, np.random.default_rng(0)
    counts = rng.multinomial(rng.integers(1, 4, items), rng.dirichlet(np.full(LEVELS, 0.4), items))
    # As from a text model, no two items have the same prior.
    prior = Mixture(rng.dirichlet(np.ones(12), items), rng.lognormal(0, 1, (items, 12, LEVELS)))
    held, least, most = counts.sum(axis=1), np.zeros(items, dtype=int), np.full(items, 10)
    peer = best_seconds(lambda: update(prior, counts), 1)

    timings = {}
    with tempfile.TemporaryDirectory() as folder:
        source, output = Path(folder, "ratings.csv"), Path(folder, "plan.csv")
        item, step = np.divmod(np.repeat(np.arange(counts.size), counts.ravel()), LEVELS)
        pl.DataFrame({"item": item, "rater": np.arange(len(item)) % 500, "rating": step}).write_csv(source)
        for name, cut in (("distributions", None), ("decisions", 2)):
            seconds = best_seconds(
                lambda cut=cut: allocate(
                    Goal(True, cut).forecast(prior, counts, 10)[0], held, budget, least, most
                ),
                1,
            )
            timings[f"Allocation from given priors, {name}"] = (seconds, "")
            flags = () if cut is None else ("--cut", cut)
            done = run(*DISSENSUS, "plan", source, "--budget", budget, "-o", output, "--json", *flags)
            assert json.loads(done.stdout)["spent"] == budget
            timings[f"`plan`, file to file, no texts, {name}"] = (done.seconds, f"{done.peak_megabytes:.0f}")

    print_table(
        (f"{items:,} items", "Seconds", "Times one posterior update", "Peak MB"),
        [
            (name, f"{seconds:.1f}", f"{seconds / peer:.1f}", peak)
            for name, (seconds, peak) in timings.items()
        ],
    )
    raise SystemExit(max(seconds for seconds, _ in timings.values()) > LIMIT_SECONDS)


if __name__ == "__main__":
    main()
