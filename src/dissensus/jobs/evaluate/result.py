"""What `evaluate` returns."""

from dataclasses import dataclass
from typing import Any

from dissensus.core.predictions import Predictions
from dissensus.core.ratings import Ratings
from dissensus.core.reported import Reported
from dissensus.jobs.evaluate.routing import Routing
from dissensus.models.assessment import Assessment
from dissensus.stats.scoring.ceiling import Ceiling


@dataclass(frozen=True, eq=False, repr=False)
class Evaluation(Assessment, Reported):
    """An `Assessment`, with what it was made from.

    Attributes:
        ratings: Those that were scored.
        model: What kind of model made the predictions; None for predictions from outside.
        name: The model's folder or the predictions' file, if there is one.
        ceiling: What a perfect model could score with these panel sizes.
        overlap: How many items the model was trained on; None if that cannot be known.
        unanswered: How many rated items had no usable prediction, and so are left out.
        notes: Caveats, in sentences.
    """

    drawn_by = "jobs.evaluate.page"

    ratings: Ratings
    predictions: Predictions
    model: str | None
    name: str
    ceiling: Ceiling
    overlap: int | None
    unanswered: int
    routing: Routing | None
    notes: tuple[str, ...]

    def __repr__(self) -> str:
        return str(self)

    def __str__(self) -> str:
        return super().__str__() + (f"\n{self.routing}" if self.routing else "")

    def to_dict(self) -> dict[str, Any]:
        return super().to_dict() | {
            "ceiling": self.ceiling.to_dict(),
            "overlap": self.overlap,
            "unanswered": self.unanswered,
            **({"routing": self.routing.to_dict()} if self.routing else {}),
            "notes": list(self.notes),
        }
