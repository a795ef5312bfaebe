"""What `judges` returns."""

from dataclasses import asdict, dataclass, replace
from typing import Any, Self

import numpy as np
import polars as pl

from dissensus.core.items import Items
from dissensus.core.ratings import Raters, Ratings, Receipt
from dissensus.core.reported import Reported
from dissensus.jobs.judges import findings
from dissensus.jobs.judges.judge import Judge
from dissensus.stats.alt_test import AltTest


@dataclass(frozen=True, eq=False, repr=False)
class Judges(Reported):
    """Print it for the findings.

    Attributes:
        judges: By name, from the best down.
        ranked_by: `advantage` where every judge could be tested; else agreement with people, `same` or `gap`.
        differences: A row a pair of judges: `higher`, `lower`, `difference`, `low`, `high`, and whether it is
            `clear` once the number of pairs is allowed for.
        constant: The one answer that agrees best with people, which `constant_test` puts to the test.
    """

    drawn_by = "jobs.judges.page"

    ratings: Ratings
    margin: float
    judges: dict[str, Judge]
    ranked_by: str
    differences: pl.DataFrame
    constant: str
    constant_test: AltTest | None
    agreed_means_unanimous: bool
    warnings: tuple[str, ...]

    def __repr__(self) -> str:
        lines = [findings.verdict(self, judge) for judge in self.judges.values()]
        return "\n".join([self.answer, *(f"- {line}" for line in lines)])

    @property
    def answer(self) -> str:
        return findings.answer(self)

    def redacted(self) -> Self:
        """A copy without texts, the names of files, or ids. Raters are numbered from the busiest down."""
        ratings, empty = self.ratings, pl.lit("")
        known = ratings.rater_index[ratings.rater_index >= 0]
        places = (-np.bincount(known, minlength=len(ratings.raters))).argsort(kind="stable").argsort()
        ids = pl.format("Item {}", pl.int_range(1, pl.len() + 1))
        hidden = replace(
            ratings,
            units=Items(ratings.items.select(item=ids, text=empty, context=empty)),
            people=Raters(tuple(f"Rater {place + 1}" for place in places)),
            receipt=Receipt(dropped=ratings.receipt.dropped),
        )
        return replace(self, ratings=hidden)

    def to_polars(self) -> pl.DataFrame:
        """A row a judge, from the best down."""
        rows = []
        for judge in self.judges.values():
            row = {"judge": judge.name, **_outcome(judge)}
            for name, found in (("same", judge.same), ("gap", judge.gap)):
                if found:
                    own = found.judge or found.overall
                    row |= {name: own and own.value, f"people_{name}": found.people and found.people.value}
            rows.append(row)
        types = {"judge": pl.String, "answered": pl.Int64, "passes": pl.Boolean}
        return pl.DataFrame(rows, {name: types.get(name, pl.Float64) for name in rows[0]})

    def to_dict(self) -> dict[str, Any]:
        """What `--json` prints."""
        test = self.constant_test
        return {
            "answer": self.answer,
            "items": len(self.ratings),
            "scale": list(self.ratings.scale.levels),
            "margin": self.margin,
            "judges": {name: self._described(judge) for name, judge in self.judges.items()},
            "ranked_by": self.ranked_by,
            "differences": self.differences.to_dicts(),
            "constant": {
                "rating": self.constant,
                "passes": test and test.passes,
                "advantage": test and test.advantage,
            },
            "warnings": list(self.warnings),
        }

    def raters_of(self, judge: Judge) -> list[dict[str, Any]]:
        """The test against each rater, from the busiest down."""
        if (test := judge.test) is None:
            return []
        names = [self.ratings.raters[number] for number in test.raters]
        figures = {
            name: getattr(test, name) for name in ("items", "judge_wins", "rater_wins", "p", "replaceable")
        }
        return (
            pl.DataFrame({"rater": names, **figures})
            .sort("items", descending=True, maintain_order=True)
            .to_dicts()
        )

    def misses_of(self, judge: Judge) -> list[dict[str, Any]]:
        return [
            self.ratings.items.select("item", "text", "context").row(row, named=True)
            | {
                "verdict": self.ratings.scale.levels[judge.answers[row]],
                "confidence": confidence,
                "counts": self.ratings.counts[row].tolist(),
            }
            for row, confidence in judge.misses.items()
        ]

    def _described(self, judge: Judge) -> dict[str, Any]:
        scale, bias = self.ratings.scale, [asdict(each) for each in judge.bias]
        parts = ("shortfall", "same", "gap", "agreed", "split", "consistency", "calibration")
        return {
            "verdict": findings.verdict(self, judge),
            **_outcome(judge),
            "advantage_interval": judge.advantage and [judge.advantage.low, judge.advantage.high],
            **{name: (part := getattr(judge, name)) and asdict(part) for name in parts},
            "spearman": judge.spearman,
            "bias": None
            if not bias
            else bias[0]
            if scale.ordered
            else dict(zip(scale.levels, bias, strict=True)),
            "confusion": judge.confusion.tolist(),
            "raters": self.raters_of(judge),
            "misses": self.misses_of(judge),
        }


def _outcome(judge: Judge) -> dict[str, Any]:
    return {
        "answered": judge.answered,
        "passes": judge.passes,
        "winning_rate": judge.test and judge.test.winning_rate,
        "advantage": judge.test and judge.test.advantage,
    }
