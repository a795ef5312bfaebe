"""Simulations with a known truth, for every verdict, flag, count and interval that dissensus gives.

A module here holds the trials of one part of the product. A trial simulates one study of a given design and
yields what became of each claim. `calibration.py` repeats the trials and tabulates them.
"""

import importlib
import os
import pkgutil
import warnings
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import product
from pathlib import Path

import numpy as np

MOST_FALSE_ALARMS = 0.07
COVERAGE_SLACK = 0.04
PUBLISHED = "DISSENSUS_PUBLISHED"


@dataclass(frozen=True)
class Design:
    """`raters` are `equal`, `unequal` (each has a shift) or unequal and assigned in `blocks`."""

    levels: int
    panel: int
    raters: str
    items: int = 200


GRID = tuple(Design(*each) for each in product((2, 5, 11, 101), (3, 5, 15), ("equal", "unequal", "blocks")))


@dataclass(frozen=True)
class Outcome:
    """`value` is whether a claim fired or covered or, of many in one run, the share that did."""

    claim: str
    measure: str
    value: float
    stated: float | None = None


def false_alarm(claim: str, fired: float) -> Outcome:
    return Outcome(claim, "false alarms", float(fired))


def power(claim: str, fired: float) -> Outcome:
    return Outcome(claim, "power", float(fired))


def coverage(claim: str, covered: float, stated: float) -> Outcome:
    return Outcome(claim, "coverage", float(covered), stated)


@dataclass(frozen=True)
class Trial:
    """`runs` is how many studies the benchmark simulates, and `quick` how many the tests do.

    A trial that is `real` shuffles a published study, which it finds under `shared()`.
    """

    simulate: Callable[[Design, np.random.Generator], Iterable[Outcome]]
    designs: tuple[Design, ...]
    runs: int
    quick: int
    real: bool = False

    @property
    def name(self) -> str:
        return f"{self.simulate.__module__.rpartition('.')[2]}.{self.simulate.__name__}"

    def outcomes(self, runs: int, seed: int = 0) -> Iterator[tuple[Design, Outcome]]:
        """The designs take turns, in a shuffled order, so that a few runs still vary."""
        order = np.random.default_rng(seed).permutation(len(self.designs))
        for run in range(runs):
            design = self.designs[order[run % len(order)]]
            with warnings.catch_warnings(action="ignore"):
                found = list(self.simulate(design, np.random.default_rng([seed, run])))
            yield from ((design, outcome) for outcome in found)


def trial(
    *, runs: int, quick: int = 0, designs: Iterable[Design] = GRID, real: bool = False
) -> Callable[..., Trial]:
    return lambda simulate: Trial(simulate, tuple(designs), runs, 0 if real else quick, real)


def shared() -> Path:
    """The folder that holds `data`, `splits` and `judged`: the benchmark's `--published`."""
    return Path(os.environ[PUBLISHED])


def all_trials() -> list[Trial]:
    modules = [importlib.import_module(f"{__name__}.{each.name}") for each in pkgutil.iter_modules(__path__)]
    return [found for module in modules for found in vars(module).values() if isinstance(found, Trial)]


def shortfall(outcome: Outcome, rate: float) -> float:
    """How far a rate lies on the wrong side of its limit; zero or less where it holds."""
    if outcome.stated is not None:
        return outcome.stated - COVERAGE_SLACK - rate
    return rate - MOST_FALSE_ALARMS if outcome.measure == "false alarms" else 0.0
