"""Stage two: Dirichlet mixtures that scores gate. Several inputs' columns first become a few scores."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from dissensus.core.arrays import Bools, Floats, Ints
from dissensus.core.errors import DissensusError
from dissensus.core.messages import option
from dissensus.core.predictions import Mixture
from dissensus.core.ratings import Ratings
from dissensus.models.default.columns import ColumnGroup
from dissensus.models.default.targets import FOLDS, Targets
from dissensus.models.default.texts import moments
from dissensus.models.store import Arrays
from dissensus.stats.dirichlet.gate import GatedMixture, fit_gates
from dissensus.stats.gaussian import Gaussian, even_draws
from dissensus.stats.ridge import relevance_ridge, training_masks

_MOST_COLUMNS = 1500
# A score's standard deviation, were it to explain all of its target. The mixture's penalties then weigh
# least on the scores that have shown most.
_STRENGTH = 3.5
_CELLS_AT_ONCE = 2_000_000
# Saved models rely on these. An outlying input must not push the mixture to absurd certainty.
_LARGEST_COLUMN = 8.0
_DRAWS, _DRAWN_DIRECTIONS = 16, 5

Head = Callable[[Floats], Mixture]


@dataclass(frozen=True, eq=False)
class Combiner:
    """Two regressions of the targets, with and without the curved columns, for each fit.

    Attributes:
        centre: Of each column; `spread` gives each block a total variance of 1.
        joint: The standardised columns' distribution, which says what a missing input might have been.
        weights: Fits by columns by scores.
    """

    centre: Floats
    spread: Floats
    joint: Gaussian
    weights: Floats

    @classmethod
    def fit(cls, blocks: Sequence[ColumnGroup], targets: Targets) -> tuple[Self, Floats, Floats]:
        """Also the training items' scores, out of fold, and how much each item should count in stage two."""
        raw = np.hstack([block.values for block in blocks])
        if raw.shape[1] > _MOST_COLUMNS:
            raise DissensusError(
                f"These verdicts and features make {raw.shape[1]:,} columns; the limit is {_MOST_COLUMNS:,}. "
                f"Use fewer, or make a vector of many numbers with one glob in {option('feature')}."
            )
        groups = np.repeat(np.arange(len(blocks)), [block.values.shape[1] for block in blocks])
        centre, deviation = moments(raw)
        total = np.sqrt(np.bincount(groups, np.nan_to_num(deviation, posinf=0) ** 2))[groups]
        spread = np.where(np.isfinite(deviation), total, np.inf)
        columns = _standardised(raw, centre, spread)
        joint = Gaussian.fit(columns)
        gaps = list(joint.gaps(columns))
        for gap in gaps:
            columns[np.ix_(gap.rows, gap.columns)] = gap.means

        wanted = np.tile((targets.values[:, -1] * (targets.weights > 0)), 2)
        weights = _regress(columns - joint.mean, groups, blocks, targets)
        scores = np.empty(wanted.shape)
        for fold, own in enumerate(weights):
            scores[targets.folds == fold] = (columns[targets.folds == fold] - joint.mean) @ own
        errors = ((scores - wanted) ** 2).mean(axis=0) + 1e-9
        explained = (1 - errors / (wanted.var(axis=0) + 1e-9)).clip(min=0)
        gain = _STRENGTH * explained / moments(scores)[1]

        # Stage two is to learn what complete inputs say, so an item counts less for what it lacks.
        unknown = np.zeros(len(raw))
        for gap in gaps:
            slopes = weights[-1, gap.columns]
            unknown[gap.rows] = ((slopes * (gap.covariance @ slopes)).sum(axis=0) / errors).max()
        reliability = (1 + unknown.min()) ** 2 / (1 + unknown) ** 2
        direct = np.eye(len(groups))[:, _direct(blocks)[groups]] * (total / deviation)[:, None]
        weights = np.concatenate(
            [weights * gain, np.broadcast_to(direct, (len(weights), *direct.shape))], axis=2
        )
        scores = np.hstack([scores * gain, (columns - joint.mean) @ direct])
        return cls(centre, spread, joint, weights), scores, reliability

    def mixture(self, raw: Floats, fit: int, head: Head) -> Mixture:
        """An item that lacks inputs gets the average of the mixtures that their likely values would give."""
        columns, weights = _standardised(raw, self.centre, self.spread), self.weights[fit]
        incomplete = np.isnan(columns).any(axis=1)
        directions = min(_DRAWN_DIRECTIONS, weights.shape[1])
        axes, place = np.empty((incomplete.sum(), directions, weights.shape[1])), incomplete.cumsum() - 1
        for gap in list(self.joint.gaps(columns)):
            columns[np.ix_(gap.rows, gap.columns)] = gap.means
            variances, vectors = np.linalg.eigh(
                weights[gap.columns].T @ gap.covariance @ weights[gap.columns]
            )
            vectors *= np.where(vectors.sum(axis=0) < 0, -1, 1)
            axes[place[gap.rows]] = (vectors * np.sqrt(variances.clip(min=0))).T[::-1][:directions]
        scores = (columns - self.joint.mean) @ weights
        mixture = head(scores)
        rows, lacking = max(1, _CELLS_AT_ONCE // (_DRAWS * len(mixture.alphas))), np.flatnonzero(incomplete)
        for part in (slice(start, start + rows) for start in range(0, len(lacking), rows)):
            drawn = scores[lacking[part], None] + even_draws(_DRAWS, directions) @ axes[part]
            # The components are the same for all scores, so mixtures average by their weights.
            each = head(drawn.reshape(-1, scores.shape[1])).weights
            mixture.weights[lacking[part]] = each.reshape(len(drawn), _DRAWS, -1).mean(axis=1)
        return mixture

    def to_arrays(self) -> Arrays:
        return {
            "centre": self.centre,
            "spread": self.spread,
            "mean": self.joint.mean,
            "covariance": self.joint.covariance,
            "weights": self.weights,
        }

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Self:
        joint = Gaussian(arrays["mean"], arrays["covariance"])
        return cls(arrays["centre"], arrays["spread"], joint, arrays["weights"])


def _direct(blocks: Sequence[ColumnGroup]) -> Bools:
    """With a further encoder, the mixture gains from also reading each encoder's own scores."""
    families = np.array([block.family for block in blocks])
    return np.isin(families, ["text", "encoders", "logits"]) & ("encoders" in families)


def _standardised(raw: Floats, centre: Floats, spread: Floats) -> Floats:
    return np.clip((raw - centre) / spread, -_LARGEST_COLUMN, _LARGEST_COLUMN)


def _regress(columns: Floats, groups: Ints, blocks: Sequence[ColumnGroup], targets: Targets) -> Floats:
    """On a skewed scale the mixture does better on straight scores, which it bends itself. It gets both."""
    families = np.unique([f"{block.family} {block.curved}" for block in blocks], return_inverse=True)[1]
    straight = np.array([not block.curved for block in blocks])[groups]
    summaries, masks = targets.values[:, -1] * (targets.weights > 0), training_masks(targets.folds).T
    weights = np.zeros((len(masks), len(groups), 2, summaries.shape[1]))
    for fit, rows in enumerate(masks):
        for number, used in enumerate((np.ones_like(straight), straight)):
            weights[fit, used, number] = relevance_ridge(
                columns[np.ix_(rows, used)], summaries[rows], targets.weights[rows, 0], groups[used], families
            )
    return weights.reshape(len(masks), len(groups), -1)


def fit_heads(
    ratings: Ratings, scores: Floats, folds: Ints, components: int, seed: int, weights: Floats | None = None
) -> list[GatedMixture]:
    subsets = [folds != fold for fold in range(FOLDS + 1)]
    return fit_gates(
        ratings.counts, ratings.scale, scores, subsets, directions=components, weights=weights, seed=seed
    )


def heads_to_arrays(heads: Sequence[GatedMixture]) -> Arrays:
    return {
        "log_weights": np.stack([head.log_weights for head in heads]),
        "log_alphas": np.stack([head.log_alphas for head in heads]),
        "gate": np.stack([head.gate for head in heads]),
        "tilt": np.stack([head.tilt for head in heads]),
    }


def heads_from_arrays(arrays: Arrays) -> list[GatedMixture]:
    stacks = (arrays[name] for name in ("log_weights", "log_alphas", "gate", "tilt"))
    return [GatedMixture(*own) for own in zip(*stacks, strict=True)]
