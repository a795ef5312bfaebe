"""The judges against each other."""

from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from typing import Self

import numpy as np
import polars as pl

from dissensus.core.estimate import Estimate
from dissensus.stats.differences import Differences
from dissensus.stats.judging.judge import Judge
from dissensus.stats.judging.panel import WINS, Panel


@dataclass(frozen=True, eq=False)
class Assessment:
    """Every judge, from the best down.

    Attributes:
        ranked_by: `advantage` where every judge could be tested; else agreement with people, `same` or `gap`.
    """

    panel: Panel
    judges: list[Judge]
    ranked_by: str

    @classmethod
    def of(cls, panel: Panel, judges: list[Judge]) -> Self:
        by_advantage = all(each.advantage for each in judges if each.agreement.overall)

        def place(judge: Judge) -> float:
            score = judge.advantage if by_advantage else judge.agreement.overall
            if score is None:
                return np.inf
            return -score.value if by_advantage or not panel.in_steps else score.value

        ranked_by = "advantage" if by_advantage else "gap" if panel.in_steps else "same"
        return cls(panel, sorted(judges, key=place), ranked_by)

    @property
    def is_tested(self) -> bool:
        return any(each.test for each in self.judges)

    @property
    def constant_passes_too(self) -> bool:
        test = self.panel.constant_test
        return bool(test and test.passes and any(each.passes for each in self.judges))

    @cached_property
    def differences(self) -> pl.DataFrame:
        """Each pair, on the items that both were asked. Above zero, the one ranked higher is better."""
        pairs = combinations(enumerate(self.judges), 2)
        leads = [(i, j, lead) for (i, first), (j, second) in pairs if (lead := self._lead(first, second))]
        table = Differences.of(leads).to_polars(pl.Series([each.name for each in self.judges]))
        return table.with_columns(pl.col("clear") & (pl.col("difference") > 0))

    def _lead(self, first: Judge, second: Judge) -> Estimate | None:
        if self.ranked_by == "advantage" and first.test and second.test:
            weights = np.minimum(first.test.weights, second.test.weights)
            lead = first.test.judge_by_item - second.test.judge_by_item
            return self.panel.mean(lead, WINS, weights > 0, weights)
        return self.panel.lead(first.answers, second.answers)
