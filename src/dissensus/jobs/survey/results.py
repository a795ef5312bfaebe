"""What a survey's answers say."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from dissensus.core.errors import DissensusError, warn
from dissensus.core.messages import counted, option
from dissensus.jobs.survey.store import CHOICES, Survey
from dissensus.render.blocks import Block, Finding, Note, Table
from dissensus.render.numbers import fixed, percent, span
from dissensus.render.result import Result, reported
from dissensus.stats import preference

_MAX_COUNT = 10**9
# Five people who always chose one model leave p at 0.06.
_FEWEST_PEOPLE = 6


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


@dataclass(frozen=True, eq=False, repr=False)
class Preferences(Result):
    """`participants` and `answers` are None for plain counts."""

    title = "Which model people prefer"

    options: list[Option]
    head_to_head: preference.HeadToHead | None
    participants: Participants | None = None
    answers: pl.DataFrame | None = None

    @property
    def total(self) -> int:
        return sum(each.count for each in self.options)

    @property
    def answer(self) -> str | Finding:
        test, (first, second, _) = self.head_to_head, self.options
        if not self.total:
            return "Nobody has answered yet."
        if test is None:
            return "No answer chose either model, so there is no head-to-head test."
        if test.p_value < 0.05:
            headline = f"People's preference is clear: {(second if test.share.value > 0.5 else first).name}."
        elif self.participants and self.participants.answered < _FEWEST_PEOPLE:
            headline = f"Too few people to tell: it takes {_FEWEST_PEOPLE} at the least."
        else:
            headline = "These answers show no clear preference."
        p_value = "p < 0.0001" if test.p_value < 0.0001 else f"p = {fixed(test.p_value, 4)}"
        return Finding(
            headline,
            f"Head to head, {second.name} won {percent(test.share.value, 1)} of the answers that chose a "
            f"model (95% interval {span(test.share, partial(percent, digits=1))}), two-sided {p_value}.",
        )

    def blocks(self) -> Iterator[Block]:
        if not self.total:
            return
        people, (first, second, _) = self.participants, self.options
        who = (
            f" from {counted(people.answered, 'person', 'people')}; {people.finished:,} finished"
            if people
            else ""
        )
        rows = [(x.name, f"{x.count:,}", fixed(x.share, 4), fixed(x.p_value, 4)) for x in self.options]
        yield Table(
            ["Preference", "Count", "Share", "p against 1/3"],
            rows,
            caption=f"{counted(self.total, 'answer')}{who}.",
        )
        if people:
            yield (
                f"Participants who chose {first.name} more often than {second.name}: "
                f"{people.favour_first:,}; the reverse: {people.favour_second:,}."
            )
            yield Note(
                "The head-to-head result speaks of other people on these same texts, and allows for each "
                "answering many times. The table's tests do not."
            )

    def figures(self) -> dict[str, Any]:
        test = self.head_to_head
        return {
            "answers": self.total,
            "participants": self.participants and asdict(self.participants),
            "options": dict(zip(CHOICES, map(asdict, self.options), strict=True)),
            "head_to_head": test
            and {
                "share": test.share.value,
                "interval": [test.share.low, test.share.high],
                "p_value": test.p_value,
            },
        }


@reported
def results_of(survey: Survey) -> Preferences:
    answers = survey.answers()
    tallies = answers.group_by("participant").agg(
        (pl.col("choice") == each).sum().alias(each) for each in CHOICES
    )
    counts = tallies.sort("participant").select(CHOICES).to_numpy().astype(np.int64)
    participants = Participants(
        answered=len(counts),
        finished=int((counts.sum(axis=1) == len(survey.pairs)).sum()),
        favour_first=int((counts[:, 0] > counts[:, 1]).sum()),
        favour_second=int((counts[:, 1] > counts[:, 0]).sum()),
    )
    options = _options(survey.models, counts.sum(axis=0).tolist())
    return Preferences(options, preference.head_to_head(counts), participants, answers)


@reported
def results_of_counts(counts: Sequence[int]) -> Preferences:
    """From the totals for the first model, the second and "no difference"."""
    if len(counts) != 3 or not all(0 <= count <= _MAX_COUNT for count in counts) or not any(counts):
        raise DissensusError(
            f"{option('counts')} takes three whole numbers, not all zero and at most a billion: the answers "
            'for the first model, for the second and for "no difference", as in '
            f"{option(counts='118,198,44')}."
        )
    warn(
        "Totals do not say who answered, so every test here takes the answers as independent. If people "
        "answered several times each, the evidence is probably weaker than it looks."
    )
    options = _options(["first model", "second model"], counts)
    return Preferences(options, preference.head_to_head_of_totals(counts[0], counts[1]))


def _options(models: Sequence[str], counts: Sequence[int]) -> list[Option]:
    names, total = [*models, "no difference"], sum(counts)
    if not total:
        return [Option(name, 0, None, None) for name in names]
    p_values = preference.against_chance(np.array(counts)).tolist()
    return [Option(name, n, n / total, p) for name, n, p in zip(names, counts, p_values, strict=True)]
