"""Stage one: a few scores for each item, from ridge regressions on its embeddings and its n-grams."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial, reduce
from typing import Self

import numpy as np
import polars as pl
from threadpoolctl import threadpool_limits

from dissensus.core.arrays import Floats
from dissensus.core.cores import thread_count, thread_map
from dissensus.core.progress import track
from dissensus.encoders.ngrams import Vocabulary
from dissensus.models.default.kernels import FocusedKernel, Kernel, NgramKernel, distinct_texts
from dissensus.models.default.lesson import ITERATIONS, Lesson
from dissensus.models.default.vectors import FIELD_WEIGHTS, Landmarks, VectorKernel, Vectors
from dissensus.models.sharing import shared
from dissensus.models.store import Arrays
from dissensus.stats.ridge import CrossFit

_FIELDS = tuple(FIELD_WEIGHTS)
# Standard deviations. A text unlike any in training must not push the mixture to absurd certainty.
_LARGEST_SCORE = 6.0
# In log characters. Among texts of nearly one length, a character more must not count as a great difference.
_LEAST_LENGTH_SPREAD = 0.25

# One regression's kernel: a weighted sum, by the features that each term reads.
Blend = dict[str, tuple[Kernel, float]]


@dataclass(frozen=True, eq=False)
class TextScorer:
    """`ngrams` has a vocabulary and weights for the text and, if the model reads one, for the context."""

    ngrams: list[tuple[Vocabulary, Floats]]
    landmarks: Landmarks | None
    centre: Floats
    spread: Floats

    def __call__(self, items: pl.DataFrame, vectors: Vectors, quickly: bool = False) -> Floats:
        scores = np.zeros((items.height, len(self.centre) - 1))
        for field, (vocabulary, weights) in zip(_FIELDS, self.ngrams, strict=False):
            distinct, row_of = distinct_texts(items[field].to_list())
            scores += vocabulary.project(distinct, weights)[row_of]
        if self.landmarks is not None:
            scores += self.landmarks.quickly(vectors) if quickly else self.landmarks(vectors)
        return standardised(_with_length(scores, items), self.centre, self.spread)

    def to_arrays(self) -> Arrays:
        arrays: Arrays = {"centre": self.centre, "spread": self.spread}
        for field, (vocabulary, weights) in zip(_FIELDS, self.ngrams, strict=False):
            arrays |= {f"{field}.buckets": vocabulary.buckets, f"{field}.idf": vocabulary.idf}
            arrays[f"{field}.weights"] = weights
        return arrays | ({} if self.landmarks is None else self.landmarks.to_arrays("landmarks"))

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Self:
        ngrams = [
            (Vocabulary(arrays[f"{field}.buckets"], arrays[f"{field}.idf"]), arrays[f"{field}.weights"])
            for field in _FIELDS
            if f"{field}.weights" in arrays
        ]
        landmarks = Landmarks.from_arrays(arrays, "landmarks") if "landmarks.points" in arrays else None
        return cls(ngrams, landmarks, arrays["centre"], arrays["spread"])


class TextFit:
    """The regressions on some texts. `held_out` has each rated item's scores from the fit without its fold.

    With `blend`, the embeddings also join the n-grams in one kernel, which pays for a network's vectors.
    Otherwise a second regression on the n-grams stresses the telling ones.
    """

    def __init__(
        self,
        items: pl.DataFrame,
        with_context: bool,
        embeddings: VectorKernel | None,
        blend: bool,
        lesson: Lesson,
    ) -> None:
        self._embeddings = embeddings
        self._by_field: dict[str, NgramKernel] = {}
        for field in _FIELDS[: 1 + with_context]:
            texts = items[field].to_list()
            self._by_field[field] = shared(field, texts, partial(NgramKernel, texts))
        ngrams: Blend = {field: (kernel, FIELD_WEIGHTS[field]) for field, kernel in self._by_field.items()}
        # The first costs as much as the others, which run beside it.
        if embeddings and blend:
            first: Blend = {field: (kernel, weight / 3) for field, (kernel, weight) in ngrams.items()}
            first["landmarks"] = embeddings, 2 / 3
        else:
            first = ngrams | {
                "text": (FocusedKernel(self._by_field["text"], lesson.targets, lesson.folds), 1)
            }
        alone: list[Blend] = [{"landmarks": (embeddings, 1)}] if embeddings else []
        self._blends = [first, *alone, ngrams]

        def regress(terms: Blend) -> CrossFit:
            def product(duals: Floats) -> Floats:
                return reduce(np.add, (weight * kernel(duals) for kernel, weight in terms.values()))

            return lesson.regress(product, advance)

        threads_each = max(1, thread_count() // 2)
        with track("Fitting", len(self._blends) * ITERATIONS) as advance, threadpool_limits(threads_each):
            self._fits = list(thread_map(regress, self._blends))
        scores = _with_length(np.hstack([fit.held_out for fit in self._fits]), items)[lesson.folds >= 0]
        self._mean, self._deviation = moments(scores)
        self._deviation[-1] = max(self._deviation[-1], _LEAST_LENGTH_SPREAD)
        self.held_out = standardised(scores, self._mean, self._deviation)

    def scorer(self, fits: Sequence[int] = (-1,)) -> TextScorer:
        """It gives the scores of each of `fits` in turn, and then the length once."""

        def weights_on(features: str, count: int) -> Floats:
            columns = [
                terms[features][1] * terms[features][0].weights(fit.duals[:, number], number)
                if features in terms
                else np.zeros((count, fit.duals.shape[2]), dtype=np.float32)
                for number in fits
                for terms, fit in zip(self._blends, self._fits, strict=True)
            ]
            return np.hstack(columns)

        ngrams = [
            (kernel.vocabulary, weights_on(field, len(kernel.vocabulary)))
            for field, kernel in self._by_field.items()
        ]
        kernel = self._embeddings
        landmarks = kernel.with_weights(weights_on("landmarks", len(kernel.landmarks))) if kernel else None
        offsets = np.concatenate([*(fit.offsets[number] for number in fits for fit in self._fits), [0.0]])
        mean, deviation = (
            np.append(np.tile(x[:-1], len(fits)), x[-1]) for x in (self._mean, self._deviation)
        )
        return TextScorer(ngrams, landmarks, mean + offsets, deviation)


def moments(scores: Floats) -> tuple[Floats, Floats]:
    """The centre and the spread. A score that never varied carries nothing, and is scaled to zero."""
    deviation = np.nanstd(scores, axis=0)
    return np.nanmean(scores, axis=0), np.where(deviation < 1e-6, np.inf, deviation)


def standardised(scores: Floats, centre: Floats, spread: Floats) -> Floats:
    return np.clip((scores - centre) / spread, -_LARGEST_SCORE, _LARGEST_SCORE)


def _with_length(scores: Floats, items: pl.DataFrame) -> Floats:
    """Both kernels are blind to a text's length, so it is one more score."""
    return np.column_stack([scores, np.log1p(items["text"].str.len_chars().to_numpy())])
