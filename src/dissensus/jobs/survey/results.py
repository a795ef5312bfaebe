"""What a survey's answers say."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import polars as pl

from dissensus.core.errors import DissensusError
from dissensus.jobs.survey.store import CHOICES, Survey
from dissensus.stats import preference

_MAX_COUNT = 10**9


@dataclass(frozen=True)
class Option:
    """One of the three answers. `p_value` is the paper's test; it and `share` are None before any answer."""

    name: str
    count: int
    share: float | None
    p_value: float | None


@dataclass(frozen=True)
class Participants:
    """Those who gave at least one answer, and how many of them chose each model more often than the other."""

    answered: int
    finished: int
    favour_first: int
    favour_second: int


@dataclass(frozen=True)
class Results:
    """`participants` is None for plain counts, whose head-to-head test takes answers as independent."""

    options: list[Option]
    head_to_head: preference.HeadToHead | None
    participants: Participants | None

    @property
    def answers(self) -> int:
        return sum(option.count for option in self.options)

    def to_dict(self) -> dict[str, Any]:
        return {
            "answers": self.answers,
            "participants": self.participants and asdict(self.participants),
            "options": dict(zip(CHOICES, map(asdict, self.options), strict=True)),
            "head_to_head": self.head_to_head and asdict(self.head_to_head),
        }


def results_of(survey: Survey) -> Results:
    tallies = (
        survey.answers()
        .group_by("participant")
        .agg((pl.col("choice") == choice).sum().alias(choice) for choice in CHOICES)
    )
    counts = tallies.sort("participant").select(CHOICES).to_numpy().astype(np.int64)
    participants = Participants(
        answered=len(counts),
        finished=int((counts.sum(axis=1) == len(survey.pairs)).sum()),
        favour_first=int((counts[:, 0] > counts[:, 1]).sum()),
        favour_second=int((counts[:, 1] > counts[:, 0]).sum()),
    )
    options = _options(survey.models, counts.sum(axis=0).tolist())
    return Results(options, preference.head_to_head(counts[:, :2], len(survey.pairs)), participants)


def results_of_counts(counts: Sequence[int]) -> Results:
    """From the totals for the first model, the second and "no difference"."""
    if len(counts) != 3 or not all(0 <= count <= _MAX_COUNT for count in counts) or not any(counts):
        raise DissensusError(
            "--counts takes three whole numbers, not all zero and at most a billion: the answers for the "
            'first model, for the second and for "no difference", as in --counts 118,198,44.'
        )
    options = _options(["first model", "second model"], counts)
    return Results(options, preference.head_to_head_of_totals(counts[0], counts[1]), None)


def _options(models: Sequence[str], counts: Sequence[int]) -> list[Option]:
    names, total = [*models, "no difference"], sum(counts)
    if not total:
        return [Option(name, 0, None, None) for name in names]
    p_values = preference.against_chance(np.array(counts)).tolist()
    return [Option(name, n, n / total, p) for name, n, p in zip(names, counts, p_values, strict=True)]
