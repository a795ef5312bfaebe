"""What `evaluate` returns: scores beside a constant's, routing and calibration."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

from dissensus.core.predictions import Predictions
from dissensus.core.ratings import Ratings
from dissensus.core.redaction import Aliases
from dissensus.jobs.evaluate.groups import ByGroup
from dissensus.jobs.evaluate.routing import Routing
from dissensus.models.assessment import Assessment
from dissensus.render.blocks import Block, Finding, Heading, Note, OnPage
from dissensus.render.result import Result
from dissensus.stats.scoring.ceiling import Ceiling
from dissensus.stats.scoring.metrics import SINGLE_LABELS


@dataclass(frozen=True, eq=False, repr=False)
class Evaluation(Result, Assessment):
    """An `Assessment`, with what it was made from.

    Attributes:
        ratings: Those that were scored.
        model: What kind of model made the predictions; None for predictions from outside.
        name: The model's folder or the predictions' file, if there is one.
        ceiling: What a perfect model could score with these panel sizes.
        overlap: How many items are left out as trained on; None if that cannot be known.
        unanswered: How many rated items are left out since they have no prediction.
        refused: How many got a refusal or an answer off the scale, and are scored as the constant.
    """

    title: ClassVar[str] = "Evaluation"

    ratings: Ratings
    predictions: Predictions
    model: str | None
    name: str
    ceiling: Ceiling
    overlap: int | None
    unanswered: int
    refused: int
    routing: Routing | None
    by: ByGroup | None

    @property
    def answer(self) -> str:
        return str(self.routing or self.verdict)

    @property
    def notes(self) -> list[str]:
        return [str(each) for each in self.caveats]

    @property
    def unfamiliar(self) -> int | None:
        return None if self.predictions.unfamiliar is None else int(self.predictions.unfamiliar.sum())

    def facts(self) -> Mapping[str, str]:
        about = ": ".join(filter(None, [self.name, self.model])) or "made elsewhere"
        return {**super().facts(), self._subject: about}

    def figures(self) -> dict[str, Any]:
        return Assessment.to_dict(self) | {
            "ceiling": self.ceiling.to_dict(),
            "overlap": self.overlap,
            "unanswered": self.unanswered,
            "refused": self.refused,
            "unfamiliar": self.unfamiliar,
            **({"by": self.by.to_dict()} if self.by else {}),
            **({"routing": self.routing.to_dict()} if self.routing else {}),
            "notes": self.notes,
        }

    def blocks(self) -> Iterator[Block]:
        yield OnPage(self._routing_blocks)
        if self.judged:
            yield OnPage(lambda: [Heading("Scores")])
            yield Finding(self.verdict) if self.routing else None
            yield from self.score_blocks(self._subject, self.ceiling.estimates)
            if self.ceiling.scores.keys() & self.judged:
                yield Note("The noise ceiling is a perfect model's score on these panels, with a 90% range.")
            if not self.model:
                yield Note(
                    "With no training data, the constant was fitted on these ratings, which favours it."
                )
            yield OnPage(self._method)
        if self.unfamiliar:
            yield f"{self.unfamiliar:,} of {self.items:,} texts are unfamiliar: unlike those of training."
        yield from self.by.blocks() if self.by else ()
        yield OnPage(self._figures)

    def hiding(self, aliases: Aliases) -> Self:
        hidden = super().hiding(aliases)
        predictions = replace(self.predictions, items=hidden.ratings.items)
        return replace(
            hidden, name="", predictions=predictions, by=self.by and self.by.renamed(aliases.groups)
        )

    @property
    def _subject(self) -> str:
        return "Model" if self.model else "Predictions"

    def _routing_blocks(self) -> Iterator[Block]:
        from dissensus.jobs.evaluate.charts import routing_chart

        if self.routing:
            yield Heading("Routing")
            yield (
                f"A positive is an item on which more than half of the panel chose {self.routing.cut} or a "
                "higher level. The promise holds for new items like these, so these must be a random sample "
                "of what will be routed, or at least of its positives."
            )
            yield routing_chart(self.routing)

    def _method(self) -> Iterator[Block]:
        yield Note(
            "The intervals are for other texts, rated as these were. The difference is paired by item, so it "
            "can be clear even where a score's own interval holds the constant. It counts as better only if "
            "no other constant would score as well."
            + " Distances and variances count the scale's steps."
            * self.ratings.scale.ordered
        )
        yield Note(self.ceiling.assumption) if self.ceiling.scores.keys() & self.judged else None

    def _figures(self) -> Iterator[Block]:
        from dissensus.jobs.evaluate.charts import data_chart, prediction_charts, reliability_chart

        ratings, predictions = self.ratings, self.predictions
        yield Heading("Figures")
        if self.not_judged.get("cross_entropy") != SINGLE_LABELS:
            yield reliability_chart(ratings, predictions)
        yield from prediction_charts([(ratings.counts, {"": predictions})], ratings.scale, self.not_judged)
        yield data_chart(ratings)
