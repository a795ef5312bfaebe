"""Stage one: a few scores for each item, from ridge regressions on its embeddings and its n-grams."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from typing import Any, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray
from threadpoolctl import threadpool_limits

from dissensus.core.arrays import Floats, Ints
from dissensus.core.cores import thread_count, thread_map
from dissensus.core.progress import track
from dissensus.core.ratings import Ratings
from dissensus.encoders import Embedded
from dissensus.encoders.embedded import unit_rows
from dissensus.encoders.ngrams import Vocabulary
from dissensus.models.default.kernels import (
    EmbeddingKernel,
    FocusedKernel,
    Kernel,
    NgramKernel,
    distinct_texts,
    similarity,
)
from dissensus.models.default.targets import regression_targets
from dissensus.stats.ridge import CrossFit, cross_fit

# Saved models rely on these weights.
_FIELD_WEIGHTS = {"text": 1.0, "context": 0.3}
_INNER_WEIGHT = 2.0

_FIELDS = tuple(_FIELD_WEIGHTS)
_PENALTIES = (0.1, 0.25, 0.5, 1.0, 2.5, 8.0, 40.0)
_ITERATIONS = 20
# Standard deviations. A text unlike any in training must not push the mixture to absurd certainty.
_LARGEST_SCORE = 6.0

# One regression's kernel: a weighted sum, by the features that each term reads.
Blend = dict[str, tuple[Kernel, float]]


@dataclass(frozen=True, eq=False)
class Landmarks:
    """The embedding half of the regressions. `centre` and `spread` standardise the raw embeddings."""

    centre: Floats
    spread: Floats
    points: Floats
    weights: Floats


@dataclass(frozen=True, eq=False)
class TextScorer:
    """`ngrams` has a vocabulary and weights for the text and, if the model reads one, for the context."""

    ngrams: list[tuple[Vocabulary, Floats]]
    landmarks: Landmarks | None
    centre: Floats
    spread: Floats

    @property
    def reads_context(self) -> bool:
        return len(self.ngrams) > 1

    def __call__(self, items: pl.DataFrame, embedded: Sequence[Embedded]) -> Floats:
        scores = np.zeros((items.height, len(self.centre) - 1))
        for field, (vocabulary, weights) in zip(_FIELDS, self.ngrams, strict=False):
            distinct, row_of = distinct_texts(items[field].to_list())
            scores += vocabulary.project(distinct, weights)[row_of]
        if self.landmarks is not None:
            points = _points(embedded, self.landmarks.centre, self.landmarks.spread)
            scores += similarity(points, self._precise_points) @ self.landmarks.weights
        return _standardised(_with_length(scores, items), self.centre, self.spread)

    @cached_property
    def _precise_points(self) -> Floats:
        """Double precision, so that the order of summing, which varies with the batch, leaves no trace."""
        assert self.landmarks is not None
        return self.landmarks.points.astype(float)

    def to_arrays(self) -> dict[str, NDArray[Any]]:
        arrays: dict[str, NDArray[Any]] = {"centre": self.centre, "spread": self.spread}
        for field, (vocabulary, weights) in zip(_FIELDS, self.ngrams, strict=False):
            arrays |= {f"{field}.buckets": vocabulary.buckets, f"{field}.idf": vocabulary.idf}
            arrays[f"{field}.weights"] = weights
        if self.landmarks is not None:
            arrays |= {f"landmarks.{name}": array for name, array in vars(self.landmarks).items()}
        return arrays

    @classmethod
    def from_arrays(cls, arrays: dict[str, NDArray[Any]]) -> Self:
        ngrams = [
            (Vocabulary(arrays[f"{field}.buckets"], arrays[f"{field}.idf"]), arrays[f"{field}.weights"])
            for field in _FIELDS
            if f"{field}.weights" in arrays
        ]
        own = {
            name.partition(".")[2]: array for name, array in arrays.items() if name.startswith("landmarks.")
        }
        return cls(ngrams, Landmarks(**own) if own else None, arrays["centre"], arrays["spread"])


def fit_scorer(
    ratings: Ratings, embedded: Sequence[Embedded], folds: Ints, landmark_count: int, seed: int
) -> tuple[TextScorer, Floats]:
    """The scorer, and each training item's scores from regressions that never saw its fold."""
    targets, weights = regression_targets(ratings)
    fields = _FIELDS if ratings.has_context else _FIELDS[:1]
    by_field = {field: NgramKernel(ratings.items[field].to_list()) for field in fields}
    ngrams: Blend = {field: (kernel, _FIELD_WEIGHTS[field]) for field, kernel in by_field.items()}
    if embedded:
        centre, spread = _embedding_moments(embedded)
        distinct = np.unique(ratings.units.groups, return_index=True)[1]
        rows = np.random.default_rng(seed).permutation(distinct)[:landmark_count]
        embeddings = EmbeddingKernel(_points(embedded, centre, spread), rows)
        both: Blend = {field: (kernel, weight / 3) for field, (kernel, weight) in ngrams.items()}
        # The first costs as much as the other two, which run beside it.
        blends: list[Blend] = [
            both | {"landmarks": (embeddings, 2 / 3)},
            {"landmarks": (embeddings, 1)},
            ngrams,
        ]
    else:
        blends = [ngrams | {"text": (FocusedKernel(by_field["text"], targets, folds), 1)}, ngrams]

    def regress(blend: Blend) -> CrossFit:
        def product(duals: Floats) -> Floats:
            return reduce(np.add, (weight * kernel(duals) for kernel, weight in blend.values()))

        return cross_fit(product, targets, weights, folds, _PENALTIES, _ITERATIONS, advance)

    threads_each = max(1, thread_count() // 2)
    with track("Fitting", len(blends) * _ITERATIONS) as advance, threadpool_limits(threads_each):
        fits = list(thread_map(regress, blends))

    def weights_on(features: str, count: int) -> Floats:
        columns = [
            blend[features][1] * blend[features][0].weights(fit.duals)
            if features in blend
            else np.zeros((count, targets.shape[1]), dtype=np.float32)
            for blend, fit in zip(blends, fits, strict=True)
        ]
        return np.hstack(columns)

    ngram_weights = [
        (kernel.vocabulary, weights_on(field, len(kernel.vocabulary))) for field, kernel in by_field.items()
    ]
    landmarks = None
    if embedded:
        landmarks = Landmarks(centre, spread, embeddings.landmarks, weights_on("landmarks", len(rows)))
    held_out = _with_length(np.hstack([fit.held_out for fit in fits]), ratings.items)
    mean, deviation = held_out.mean(axis=0), held_out.std(axis=0)
    # A score that never varied carries nothing, and is scaled to zero.
    deviation[deviation < 1e-6] = np.inf
    offsets = np.concatenate([*(fit.offsets for fit in fits), [0.0]])
    return TextScorer(ngram_weights, landmarks, mean + offsets, deviation), _standardised(
        held_out, mean, deviation
    )


def _with_length(scores: Floats, items: pl.DataFrame) -> Floats:
    """Both kernels are blind to a text's length, so it is one more score."""
    return np.column_stack([scores, np.log1p(items["text"].str.len_chars().to_numpy())])


def _standardised(scores: Floats, centre: Floats, spread: Floats) -> Floats:
    return np.clip((scores - centre) / spread, -_LARGEST_SCORE, _LARGEST_SCORE)


def _blocks(embedded: Sequence[Embedded]) -> list[tuple[Floats, float]]:
    """Each kind of vector, with its weight in the cosine."""
    return [
        (block, field_weight * weight)
        for part, field_weight in zip(embedded, _FIELD_WEIGHTS.values(), strict=False)
        for block, weight in ((part.vectors, 1.0), (part.inner, _INNER_WEIGHT))
        if block.shape[1]
    ]


def _embedding_moments(embedded: Sequence[Embedded]) -> tuple[Floats, Floats]:
    """Spreads are softened, so that a dimension that hardly varies is not blown up."""
    deviations = [block.std(axis=0) for block, _ in _blocks(embedded)]
    spread = np.concatenate([deviation + 0.3 * deviation.mean() + 1e-4 for deviation in deviations])
    return np.concatenate([block.mean(axis=0) for block, _ in _blocks(embedded)]), spread


def _points(embedded: Sequence[Embedded], centre: Floats, spread: Floats) -> Floats:
    parts, start = [], 0
    for block, weight in _blocks(embedded):
        columns = slice(start, start := start + block.shape[1])
        parts.append(weight**0.5 * unit_rows((block - centre[columns]) / spread[columns]))
    return unit_rows(np.hstack(parts))
