"""The gate of `means` and `rank`: whether each group or system is no worse than a baseline."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any, Literal, Self

import numpy as np

from dissensus.core.arrays import Floats, Ints
from dissensus.core.errors import DissensusError
from dissensus.core.estimate import Estimate
from dissensus.core.messages import NAME, counted, listed, option
from dissensus.render.blocks import Block, Finding, Note
from dissensus.render.numbers import with_span
from dissensus.stats.differences import Differences
from dissensus.stats.sampling.gate import decide

Form = Callable[[float], str]
_MOST_NAMED = 5


@dataclass(frozen=True)
class Decision:
    """
    Attributes:
        difference: Less the baseline, with a confidence sequence. None where either has no rating.
        more: About how many more ratings of the two would decide it, if that can be said.
    """

    outcome: Literal["pass", "fail", "undecided"]
    difference: Estimate | None
    more: int | None = None


@dataclass(frozen=True)
class Gate:
    """`decisions` has one for each other group or system. `direction` says which way is better."""

    baseline: str
    margin: float
    decisions: Mapping[str, Decision]
    direction: str = ""

    @classmethod
    def of(
        cls,
        names: Sequence[str],
        found: Differences,
        margin: float | None,
        *,
        usual_gap: float,
        ratings: Floats | Ints,
        lasting: Floats | float = 0.0,
        room: Floats | float = math.inf,
    ) -> Self:
        """From the differences of the pairs that `against` gives. `ratings` is how many each rests on."""
        made, decisions = decide(found, margin or 0.0, usual_gap, lasting, room), {}
        further = np.maximum(ratings, 1) * (made.growth - 1)
        for at, (gap, more) in enumerate(zip(made.difference, further, strict=True)):
            ends = (float(made.low[at]), float(made.high[at])) if found.tested[at] else ()
            difference = Estimate(float(gap), *ends) if np.isfinite(gap) else None
            if made.passes[at] or made.fails[at]:
                decision = Decision("pass" if made.passes[at] else "fail", difference)
            else:
                decision = Decision(
                    "undecided", difference, roughly(max(more, 1)) if np.isfinite(more) else None
                )
            decisions[names[found.first[at]]] = decision
        return cls(names[found.second[0]], margin or 0.0, decisions)

    @property
    def passes(self) -> bool:
        return all(each.outcome == "pass" for each in self.decisions.values())

    def renamed(self, aliases: Mapping[str, str]) -> Self:
        decisions = {aliases.get(name, name): each for name, each in self.decisions.items()}
        return replace(self, baseline=aliases.get(self.baseline, self.baseline), decisions=decisions)

    def to_dict(self) -> dict[str, Any]:
        def row(each: Decision) -> dict[str, Any]:
            gap, low, high = (each.difference or Estimate(math.nan)).to_dict().values()
            return {"outcome": each.outcome, "difference": gap, "low": low, "high": high, "more": each.more}

        return {name: row(each) for name, each in self.decisions.items()}

    @property
    def answer(self) -> str:
        if self.passes:
            return f"The gate is passed, against {self.baseline}. {self.direction}".strip()
        parts = []
        for outcome, one, many in (("fail", "fails", "fail"), ("undecided", "is undecided", "are undecided")):
            if names := [name for name, each in self.decisions.items() if each.outcome == outcome]:
                who = ", ".join(names) if len(names) <= _MOST_NAMED else f"{len(names):,}"
                parts.append(f"{who} {one if len(names) == 1 else many}")
        return (
            f"The gate is not passed, against {self.baseline}: {'; '.join(parts)}. {self.direction}".strip()
        )

    def blocks(self, form: Form, noun: str = "rating") -> Iterator[Block]:
        """A sentence for each, those that hold the gate shut first."""
        for outcome in ("fail", "undecided", "pass"):
            for name, each in self.decisions.items():
                if each.outcome == outcome:
                    yield Finding(f"{name}: {outcome}.", self._reason(each, form, noun))
        turning = f" To turn the gate round, list the levels from worst to best with {option('scale')}."
        yield Note(
            "The gate's ranges are wider than 95% intervals, so that a wrong pass has at most a 5% chance "
            f"however often you rerun it as {noun}s arrive.{turning * bool(self.direction)}"
        )

    def _reason(self, each: Decision, form: Form, noun: str) -> str:
        if each.difference is None or not each.difference.has_interval:
            return f"These {noun}s give no interval for its difference from {self.baseline}."
        worse = f"worse by more than {form(self.margin)}" if self.margin else "worse"
        gap = f"Its difference from {self.baseline} is {with_span(each.difference, form)}"
        if each.outcome != "undecided":
            return f"{gap}: {'not' if each.outcome == 'pass' else 'clearly'} {worse}."
        if each.more is not None:
            more = counted(each.more, f"more {noun}")
            way = f"If the difference stays, about {more} of the two would decide it."
        else:
            way = f"That is too near the line for more {noun}s alone to decide it."
        unlikely = f" An equal one passes only with a {option('margin')}." * (
            each.more is None and not self.margin
        )
        return f"{gap}: it may be {worse}. {way}{unlikely}"


def check_gate(baseline: object, margin: object) -> None:
    """Before the work."""
    if margin is not None and baseline is None:
        raise DissensusError(
            f"{option('margin')} is a distance from a baseline. Add {option(baseline=NAME)}."
        )
    if margin is not None and not (isinstance(margin, Real) and 0 <= float(margin) < math.inf):
        raise DissensusError(f"{option('margin')} takes a number of 0 or more, not {margin!r}.")


def against(baseline: object, names: Sequence[str]) -> tuple[Ints, Ints]:
    """The pairs of each other one with the baseline, by their places among `names`."""
    if str(baseline) not in names:
        raise DissensusError(f"{option('baseline')} takes one of {listed(names)}, not {str(baseline)!r}.")
    if len(names) < 2:
        raise DissensusError(f"There is nothing beside {names[0]!r} to hold against it.")
    others = np.delete(np.arange(len(names)), place := names.index(str(baseline)))
    return others, np.full(len(others), place)


def roughly(count: float) -> int:
    """To two figures."""
    return int(float(f"{round(count):.2g}"))
