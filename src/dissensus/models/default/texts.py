"""Stage one: a few scores for each text, from ridge regressions on its n-grams and its embeddings."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial, reduce
from pathlib import Path
from typing import Self

import numpy as np
import polars as pl
from threadpoolctl import threadpool_limits

from dissensus.core.arrays import Bools, Floats
from dissensus.core.cores import thread_count, thread_map
from dissensus.core.items import Items
from dissensus.core.progress import track
from dissensus.encoders import Embedded, Encoder
from dissensus.encoders.ngrams import Vocabulary
from dissensus.models.default.columns import ColumnGroup
from dissensus.models.default.familiarity import Novelty
from dissensus.models.default.kernels import (
    FIELD_WEIGHTS,
    FocusedKernel,
    Kernel,
    Landmarks,
    NgramKernel,
    VectorKernel,
    Vectors,
    VectorScorer,
    distinct_texts,
    vectors_of,
)
from dissensus.models.default.targets import FOLDS, ITERATIONS, Targets
from dissensus.models.needs import TEXT
from dissensus.models.sharing import shared
from dissensus.models.store import Arrays
from dissensus.stats.ridge import CrossFit

_FIELDS = tuple(FIELD_WEIGHTS)
_RARE_IN_A_COPY, _COSINE_OF_A_COPY = 3, 0.99
# Standard deviations. A text unlike any in training must not push the mixture to absurd certainty.
_LARGEST_SCORE = 6.0
# In log characters. Among texts of nearly one length, a character more must not count as a great difference.
_LEAST_LENGTH_SPREAD = 0.25

# One regression's kernel: a weighted sum, by the features that each term reads.
Blend = dict[str, tuple[Kernel, float]]

# With more, comparing a text with them would cost more than the rest of that tier together.
_MOST_STATIC_LANDMARKS = 1024


@dataclass(frozen=True, eq=False)
class TextScorer:
    """`ngrams` has a vocabulary and weights for the text and, if the model reads one, for the context."""

    ngrams: list[tuple[Vocabulary, Floats]]
    landmarks: Landmarks | None
    centre: Floats
    spread: Floats

    def __call__(
        self, items: pl.DataFrame, vectors: Vectors, quickly: bool = False
    ) -> tuple[Floats, Novelty]:
        scores, novelty = np.zeros((items.height, len(self.centre) - 1)), {}
        for field, (vocabulary, weights) in zip(_FIELDS, self.ngrams, strict=False):
            distinct, row_of = distinct_texts(items[field].to_list())
            projected, coverage = vocabulary.project(distinct, weights)
            scores += projected[row_of]
            novelty[field] = Novelty(*(each[row_of] for each in Novelty.of(coverage, vocabulary.occupancy)))
        if self.landmarks is not None:
            scores += self.landmarks.quickly(vectors) if quickly else self.landmarks(vectors)
        return standardised(_with_length(scores, items), self.centre, self.spread), novelty["text"]

    def recognises(self, items: pl.DataFrame, embed: Callable[[Bools], Vectors]) -> Bools:
        """Copies of training texts. All their n-grams are known, and some are rare or they are landmarks."""
        spelt = np.ones(items.height, bool)
        for field, (vocabulary, _) in zip(_FIELDS, self.ngrams, strict=False):
            _, (held, known) = vocabulary.project(items[field].to_list(), vocabulary.idf)
            spelt &= (held == known).all(axis=1)
        vocabulary = self.ngrams[0][0]
        in_one_text = vocabulary.families[:, 1] & (vocabulary.idf == vocabulary.idf.max(initial=0))
        rare = vocabulary.transform(items["text"].to_list()).astype(bool) @ in_one_text.astype(int)
        found = spelt & (rare >= _RARE_IN_A_COPY)
        if self.landmarks is not None and (unsure := spelt & ~found).any():
            found[unsure] = self.landmarks.nearest(embed(unsure)) > _COSINE_OF_A_COPY
        return found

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
        targets: Targets,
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
                "text": (FocusedKernel(self._by_field["text"], targets.values, targets.folds), 1)
            }
        alone: list[Blend] = [{"landmarks": (embeddings, 1)}] if embeddings else []
        self._blends = [first, *alone, ngrams]

        def regress(terms: Blend) -> CrossFit:
            def product(duals: Floats) -> Floats:
                return reduce(np.add, (weight * kernel(duals) for kernel, weight in terms.values()))

            return targets.regress(product, advance)

        threads_each = max(1, thread_count() // 2)
        with track("Fitting", len(self._blends) * ITERATIONS) as advance, threadpool_limits(threads_each):
            self._fits = list(thread_map(regress, self._blends))
        scores = _with_length(np.hstack([fit.held_out for fit in self._fits]), items)[targets.folds >= 0]
        self._mean, self._deviation = moments(scores)
        self._deviation[-1] = max(self._deviation[-1], _LEAST_LENGTH_SPREAD)
        self.held_out = standardised(scores, self._mean, self._deviation)

    def novelty(self, items: Items) -> Novelty:
        return self._by_field["text"].novelty(items)

    def scorer(self, fits: Sequence[int]) -> TextScorer:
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


@dataclass(frozen=True, eq=False)
class Texts:
    """Items, and by encoder the embeddings of their texts and, if those are read, of their contexts."""

    items: Items
    with_context: bool
    encoders: Sequence[Encoder]
    embedded: list[list[Embedded]]

    @classmethod
    def embed(cls, items: Items, with_context: bool, encoders: Sequence[Encoder]) -> Self:
        embedded = [
            [] if each.is_none else [x for x in each.embed_items(items.frame, with_context) if x is not None]
            for each in encoders
        ]
        return cls(items, with_context, encoders, embedded)

    @property
    def frame(self) -> pl.DataFrame:
        return self.items.frame

    @property
    def truncated(self) -> Bools | None:
        parts = [part.truncated for own in self.embedded for part in own]
        return np.any(parts, axis=0) if parts else None

    def logits(self, number: int) -> Floats:
        return self.embedded[number][0].logits if self.embedded[number] else np.zeros((len(self.items), 0))

    def kernel(self, number: int, targets: Targets, landmarks: int) -> VectorKernel:
        encoder = self.encoders[number]
        rows = targets.landmark_rows[
            : min(landmarks, _MOST_STATIC_LANDMARKS) if encoder.is_static else landmarks
        ]
        made_from = self.items.text_keys.tobytes(), rows.tobytes()
        return shared(
            encoder.name + " kernel",
            made_from,
            lambda: VectorKernel(vectors_of(self.embedded[number]), rows, whiten=number > 0),
        )

    def fit_first(self, targets: Targets, landmarks: int) -> TextFit:
        """The regressions on the n-grams and the first encoder."""
        kernel = self.kernel(0, targets, landmarks) if self.embedded[0] else None
        return TextFit(self.frame, self.with_context, kernel, not self.encoders[0].is_static, targets)


@dataclass(frozen=True, eq=False)
class TextColumns:
    """`fits` are those that `first` holds. Only a teacher has more than the last."""

    first: TextScorer
    further: list[VectorScorer]
    fits: tuple[int, ...] = (FOLDS,)

    @classmethod
    def fit(
        cls, texts: Texts, targets: Targets, landmarks: int, fits: Sequence[int] = (FOLDS,)
    ) -> tuple[Self, list[ColumnGroup], Novelty]:
        """Also the rated items' blocks and novelty, out of fold."""
        rated, fit = targets.folds >= 0, texts.fit_first(targets, landmarks)
        fitted, blocks = cls(fit.scorer(fits), [], tuple(fits)), [ColumnGroup(TEXT, "text", fit.held_out)]
        novelty = Novelty(*(each[rated] for each in fit.novelty(texts.items)))
        del fit
        for number, encoder in enumerate(texts.encoders):
            owner = f"encoder {Path(encoder.name).name!r}" if number else TEXT
            if number:
                scorer, scores = VectorScorer.fit(texts.kernel(number, targets, landmarks), targets)
                fitted.further.append(scorer)
                blocks.append(ColumnGroup(owner, "encoders", scores[rated]))
            if texts.logits(number).shape[1]:
                blocks.append(ColumnGroup(owner, "logits", texts.logits(number)[rated]))
        return fitted, blocks, novelty

    def __call__(self, texts: Texts) -> tuple[list[Floats], Novelty]:
        """The columns by each of the fits."""
        first, novelty = self.first(texts.frame, vectors_of(texts.embedded[0]), texts.encoders[0].is_static)
        by_fit = [
            [own, first[:, -1:], texts.logits(0)] for own in np.split(first[:, :-1], len(self.fits), axis=1)
        ]
        for number, scorer in enumerate(self.further, start=1):
            scores = scorer.by_fit(vectors_of(texts.embedded[number]))
            for fit, columns in zip(self.fits, by_fit, strict=True):
                columns += [scores[:, fit], texts.logits(number)]
        return [np.hstack(columns) for columns in by_fit], novelty

    def to_arrays(self) -> Arrays:
        arrays = self.first.to_arrays()
        for number, scorer in enumerate(self.further, start=1):
            arrays |= scorer.to_arrays(f"encoder-{number}")
        return arrays

    @classmethod
    def from_arrays(cls, arrays: Arrays, encoders: int) -> Self:
        further = [VectorScorer.from_arrays(arrays, f"encoder-{number}") for number in range(1, encoders)]
        return cls(TextScorer.from_arrays(arrays), further)
