"""The default method: scores of the text, then a Dirichlet mixture that they gate."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray
from safetensors.numpy import load_file, save_file
from threadpoolctl import threadpool_limits

from dissensus.core.arrays import Bools, Floats, Ints
from dissensus.core.cores import thread_map
from dissensus.core.errors import DissensusError
from dissensus.core.items import Items
from dissensus.core.predictions import Mixture, Predictions
from dissensus.core.progress import track
from dissensus.core.ratings import Ratings
from dissensus.encoders import Embedded
from dissensus.models.default.raters import RaterEffects
from dissensus.models.default.scores import TextScorer, fit_scorer
from dissensus.models.method import Ability, Method
from dissensus.models.outputs import from_mixture
from dissensus.models.settings import require
from dissensus.stats.dirichlet.fit import GatedMixture, MixtureSettings, fit_mixture
from dissensus.stats.splits import assign_folds

_FOLDS = 5


@dataclass(frozen=True)
class Settings:
    components: int = MixtureSettings.components
    landmarks: int = 2048

    def __post_init__(self) -> None:
        require(1 <= self.components <= 64, "components", "from 1 to 64")
        require(1 <= self.landmarks <= 8192, "landmarks", "from 1 to 8192")


@dataclass(frozen=True, eq=False)
class OutOfFold:
    """Each training text's fold, and its scores from regressions that never saw that fold."""

    hashes: NDArray[np.uint64]  # sorted
    folds: Ints
    scores: Floats


class MixtureMethod(Method[Settings]):
    settings_type = Settings
    abilities = frozenset(Ability)

    scorer: TextScorer
    # One head fitted without each fold, and a last one fitted on every item.
    heads: list[GatedMixture]
    out_of_fold: OutOfFold
    raters: RaterEffects | None

    def fit(self, training: Ratings, validation: Ratings | None, workspace: Path) -> Predictions:
        embedded = self._embed(training.items, training.has_context)
        folds = assign_folds(training.units.groups, _FOLDS, self.seed)
        self.scorer, scores = fit_scorer(training, embedded, folds, self.settings.landmarks, self.seed)
        self.heads = self._fit_heads(training.counts, scores, folds)
        hashes, first = np.unique(training.units.groups, return_index=True)
        self.out_of_fold = OutOfFold(hashes, folds[first], scores[first].astype(np.float32))
        held_out = self._mixture(scores, folds)
        self.raters = RaterEffects.fit(training, held_out) if training.raters else None
        return from_mixture(held_out, self.scale, training.items, self.panel_size, _truncated(embedded))

    def predict(self, items: Items) -> Predictions:
        embedded = self._embed(items.frame, self.scorer.reads_context)
        mixture = self.heads[-1](self.scorer(items.frame, embedded))
        return from_mixture(mixture, self.scale, items.frame, self.panel_size, _truncated(embedded))

    def priors(self, items: Items) -> Mixture:
        """What the text alone says. For a training text, that is what was learnt without its fold."""
        if not self.scorer.reads_context:
            items = items.without_context()
        asked, known = items.groups, self.out_of_fold
        row = np.searchsorted(known.hashes, asked).clip(max=len(known.hashes) - 1)
        new = known.hashes[row] != asked
        scores = known.scores[row].astype(float)
        if new.any():
            unseen = items.frame.filter(new)
            scores[new] = self.scorer(unseen, self._embed(unseen, self.scorer.reads_context))
        return self._mixture(scores, np.where(new, len(self.heads) - 1, known.folds[row]))

    def knows_raters(self, raters: Sequence[str]) -> Bools:
        return super().knows_raters(raters) if self.raters is None else self.raters.knows(raters)

    def predict_raters(self, population: Predictions, raters: Sequence[str]) -> Floats:
        if self.raters is None:
            raise DissensusError(
                "This model was trained without rater ids. Train it again with --rater COLUMN."
            )
        assert population.mixture is not None
        return self.raters.shares(population.mixture, raters)

    def save(self, folder: Path) -> dict[str, Any]:
        heads = {name: np.stack([vars(head)[name] for head in self.heads]) for name in vars(self.heads[0])}
        parts = {"scorer": self.scorer.to_arrays(), "heads": heads, "out-of-fold": vars(self.out_of_fold)}
        for part, arrays in parts.items():
            # safetensors writes an array's memory as it lies, whatever its strides.
            contiguous = {name: np.ascontiguousarray(array) for name, array in arrays.items()}
            save_file(contiguous, folder / f"{part}.safetensors")
        return {"raters": None if self.raters is None else self.raters.save(folder)}

    def restore(self, folder: Path, state: dict[str, Any]) -> None:
        self.scorer = TextScorer.from_arrays(load_file(folder / "scorer.safetensors"))
        heads = load_file(folder / "heads.safetensors")
        self.heads = [
            GatedMixture(**{name: stack[number] for name, stack in heads.items()})
            for number in range(len(heads["gate"]))
        ]
        self.out_of_fold = OutOfFold(**load_file(folder / "out-of-fold.safetensors"))
        self.raters = None if state["raters"] is None else RaterEffects.restore(folder, state["raters"])

    def reveals(self) -> list[str]:
        return [
            "It also holds the embeddings of up to a few thousand of them, from which much of their wording "
            "can be recovered; hashes of their words and word pieces; and, where raters had ids, each one's "
            "habits under a salted hash, which anyone who guesses an id can check."
        ]

    def _embed(self, items: pl.DataFrame, with_context: bool) -> list[Embedded]:
        if self.encoder.is_none:
            return []
        return [part for part in self.encoder.embed_items(items, with_context) if part is not None]

    def _fit_heads(self, counts: Ints, scores: Floats, folds: Ints) -> list[GatedMixture]:
        # Small binary panels have few distinct outcomes; spare components would only dilute the gate.
        outcomes = len(np.unique(counts, axis=0))
        settings = MixtureSettings(components=min(self.settings.components, outcomes))

        def fit_without(fold: int) -> GatedMixture:
            head = fit_mixture(
                counts[folds != fold], scores[folds != fold], settings=settings, seed=self.seed
            )
            advance(1)
            return head

        with track("Calibrating", _FOLDS + 1) as advance, threadpool_limits(1):
            return list(thread_map(fit_without, range(_FOLDS + 1)))

    def _mixture(self, scores: Floats, head_numbers: Ints) -> Mixture:
        mixture = self.heads[-1](scores)
        for number, head in enumerate(self.heads[:-1]):
            rows = head_numbers == number
            part = head(scores[rows])
            mixture.weights[rows], mixture.alphas[rows] = part.weights, part.alphas
        return mixture


def _truncated(embedded: Sequence[Embedded]) -> Bools | None:
    return np.any([part.truncated for part in embedded], axis=0) if embedded else None
