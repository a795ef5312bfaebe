"""How good predictions are: each score with its interval, beside a constant's, and a verdict in words."""

from dataclasses import asdict, dataclass
from typing import Any, Self

import numpy as np

from dissensus.core.predictions import Predictions
from dissensus.core.ratings import Ratings
from dissensus.models.constant import ALWAYS_DISAGREE, Constant
from dissensus.stats.scoring.metrics import TITLES, Estimate, Scorer, resample_weights

_DECIDING = {
    "cross_entropy": "cross entropy",
    "wasserstein": "Wasserstein distance",
    "variance_mse": "variance MSE",
}
_TOO_FEW_TO_TELL = 5


@dataclass(frozen=True, eq=False)
class Assessment:
    """Intervals are 95% bootstrap intervals over distinct texts.

    Attributes:
        scores: By metric; only those that the predictions support.
        baseline: The constant's scores. Its disagree F1 is that of always answering "disagree".
        verdict: Whether the predictions beat the constant, by paired resampling.
        items: How many were scored.
        truncated: How many of them were cut at the encoder's length.
    """

    scores: dict[str, Estimate]
    baseline: dict[str, float]
    verdict: str
    items: int
    truncated: int

    def __str__(self) -> str:
        lines = [
            f"{title:<20} {score:>8} {interval:>17} {constant:>9}"
            for title, score, interval, constant in self.rows()
        ]
        return "\n".join(
            [f"{'':<20} {'Score':>8} {'95% interval':>17} {'Constant':>9}", *lines, self.verdict]
        )

    def rows(self) -> list[tuple[str, str, str, str]]:
        """Title, score, interval and the constant's score, for a table."""
        return [
            (
                TITLES[name],
                f"{score.value:.3f}",
                f"{score.low:.3f} to {score.high:.3f}",
                f"{self.baseline[name]:.3f}",
            )
            for name, score in self.scores.items()
        ]

    def to_dict(self) -> dict[str, Any]:
        return {
            "items": self.items,
            "truncated": self.truncated,
            "scores": {name: asdict(score) for name, score in self.scores.items()},
            "baseline": self.baseline,
            "verdict": self.verdict,
        }

    @classmethod
    def from_dict(cls, saved: dict[str, Any]) -> Self:
        scores: Any = {name: Estimate(**score) for name, score in saved["scores"].items()}
        return cls(**saved | {"scores": scores})


def assess(
    ratings: Ratings, predictions: Predictions, constant: Constant, threshold: float | None, seed: int = 0
) -> Assessment:
    model = Scorer(ratings.counts, predictions, threshold)
    baseline = Scorer(ratings.counts, constant.predict(ratings.items, ratings.scale), ALWAYS_DISAGREE)
    scores, constant_scores = model(), baseline()
    # Cross entropy punishes any hard label without bound, so such predictions are judged by distance.
    spared = "cross_entropy" if "wasserstein" in scores and ruled_out(ratings, predictions) else "wasserstein"
    deciding = [name for name in _DECIDING if name in scores and name != spared]
    # Intervals on many items are narrow, and need fewer resamples.
    resamples = int(np.clip(1_000_000 // len(ratings), 200, 1000))
    groups = ratings.units.groups
    resampled: dict[str, list[float]] = {name: [] for name in scores}
    gains: dict[str, list[float]] = {name: [] for name in deciding}
    for weights in resample_weights(groups, resamples, seed):
        for name, value in model(weights).items():
            resampled[name].append(value)
        for name, value in baseline.mean_losses(weights).items():
            if name in gains:
                gains[name].append(value - resampled[name][-1])
    gain = {
        name: Estimate.from_resamples(constant_scores[name] - scores[name], gains[name]) for name in deciding
    }
    return Assessment(
        scores={name: Estimate.from_resamples(value, resampled[name]) for name, value in scores.items()},
        baseline={name: constant_scores[name] for name in scores},
        verdict=_verdict(gain)
        if len(np.unique(groups)) >= _TOO_FEW_TO_TELL
        else "Too few texts for a verdict.",
        items=len(ratings),
        truncated=0 if predictions.truncated is None else int(predictions.truncated.sum()),
    )


def ruled_out(ratings: Ratings, predictions: Predictions) -> int:
    """On how many items a rater chose a level that was given no chance."""
    if predictions.shares is None:
        return 0
    return int(((predictions.shares == 0) & (ratings.counts > 0)).any(axis=1).sum())


def _verdict(gains: dict[str, Estimate]) -> str:
    """One sentence for each outcome that some deciding metric had."""
    outcomes: dict[str, list[str]] = {}
    for name, gain in gains.items():
        if gain.low > 0:
            sentence = "The model beats the constant on {}."
        elif gain.high < 0:
            sentence = "The model does not beat the constant on {}: it is worse."
        else:
            sentence = "The model does not beat the constant on {}: the difference is within the noise."
        outcomes.setdefault(sentence, []).append(_DECIDING[name])
    return " ".join(sentence.format(" and ".join(names)) for sentence, names in outcomes.items())
