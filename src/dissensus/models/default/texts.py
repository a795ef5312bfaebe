"""What the model takes from a text: the scores of the n-grams and the first encoder, and of any others."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
import polars as pl

from dissensus.core.arrays import Bools, Floats
from dissensus.core.items import Items
from dissensus.encoders import Embedded, Encoder
from dissensus.models.default.columns import Block
from dissensus.models.default.lesson import FOLDS, Lesson
from dissensus.models.default.scores import TextFit, TextScorer
from dissensus.models.default.vectors import VectorKernel, VectorScorer, vectors_of
from dissensus.models.needs import TEXT
from dissensus.models.sharing import shared
from dissensus.models.store import Arrays

# With more, comparing a text with them would cost more than the rest of that tier together.
_MOST_STATIC_LANDMARKS = 1024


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

    def kernel(self, number: int, lesson: Lesson, landmarks: int) -> VectorKernel:
        encoder = self.encoders[number]
        rows = lesson.landmark_rows[
            : min(landmarks, _MOST_STATIC_LANDMARKS) if encoder.is_static else landmarks
        ]
        made_from = self.items.text_keys.tobytes(), rows.tobytes()
        return shared(
            encoder.name + " kernel",
            made_from,
            lambda: VectorKernel(vectors_of(self.embedded[number]), rows, whiten=number > 0),
        )

    def fit_first(self, lesson: Lesson, landmarks: int) -> TextFit:
        """The regressions on the n-grams and the first encoder."""
        kernel = self.kernel(0, lesson, landmarks) if self.embedded[0] else None
        return TextFit(self.frame, self.with_context, kernel, not self.encoders[0].is_static, lesson)


@dataclass(frozen=True, eq=False)
class TextColumns:
    first: TextScorer
    further: list[VectorScorer]

    @classmethod
    def fit(cls, texts: Texts, lesson: Lesson, landmarks: int) -> tuple[Self, list[Block]]:
        """Also the rated items' blocks, out of fold."""
        rated, fit = lesson.folds >= 0, texts.fit_first(lesson, landmarks)
        fitted, blocks = cls(fit.scorer(), []), [Block(TEXT, "text", fit.held_out)]
        del fit
        for number, encoder in enumerate(texts.encoders):
            owner = f"encoder {Path(encoder.name).name!r}" if number else TEXT
            if number:
                scorer, scores = VectorScorer.fit(texts.kernel(number, lesson, landmarks), lesson)
                fitted.further.append(scorer)
                blocks.append(Block(owner, "encoders", scores[rated]))
            if texts.logits(number).shape[1]:
                blocks.append(Block(owner, "logits", texts.logits(number)[rated]))
        return fitted, blocks

    def __call__(self, texts: Texts) -> Floats:
        first = self.first(texts.frame, vectors_of(texts.embedded[0]), quickly=texts.encoders[0].is_static)
        columns = [first, texts.logits(0)]
        for number, scorer in enumerate(self.further, start=1):
            last = np.full(len(texts.items), FOLDS)
            columns += [scorer(vectors_of(texts.embedded[number]), last), texts.logits(number)]
        return np.hstack(columns)

    def to_arrays(self) -> Arrays:
        arrays = self.first.to_arrays()
        for number, scorer in enumerate(self.further, start=1):
            arrays |= scorer.to_arrays(f"encoder-{number}")
        return arrays

    @classmethod
    def from_arrays(cls, arrays: Arrays, encoders: int) -> Self:
        further = [VectorScorer.from_arrays(arrays, f"encoder-{number}") for number in range(1, encoders)]
        return cls(TextScorer.from_arrays(arrays), further)
