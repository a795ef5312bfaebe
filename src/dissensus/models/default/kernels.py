"""Notions of how alike two items are. Each multiplies in time linear in the number of items."""

from collections.abc import Sequence
from typing import Protocol

import numpy as np
from scipy import linalg, sparse

from dissensus.core.arrays import Floats, Ints
from dissensus.encoders.ngrams import Vocabulary
from dissensus.stats.ridge import training_masks

_SHARPNESS = 2.0
# Keeps the landmarks' own kernel well conditioned in single precision.
_JITTER = 0.01


class Kernel(Protocol):
    def __call__(self, duals: Floats) -> Floats:
        """The kernel's matrix, which is never built, times `duals`."""

    def weights(self, duals: Floats, fit: int = -1) -> Floats:
        """What to multiply a new item's features by: its TF-IDF row, or its similarities to the landmarks."""


def similarity(points: Floats, landmarks: Floats) -> Floats:
    """exp(2 (cosine - 1)), for points of unit length."""
    cosines = points @ landmarks.T
    cosines -= 1
    cosines *= _SHARPNESS
    return np.exp(cosines, out=cosines)


class EmbeddingKernel:
    """`similarity` among all points, through a bounded number of landmarks (Nyström's approximation)."""

    def __init__(self, points: Floats, landmark_rows: Ints) -> None:
        self.landmarks = points[landmark_rows]
        self.to_landmarks = similarity(points, self.landmarks)
        among = self.to_landmarks[landmark_rows]
        among[np.diag_indices_from(among)] += _JITTER
        self.factor = linalg.cho_factor(among, overwrite_a=True, check_finite=False)

    def __call__(self, duals: Floats) -> Floats:
        return self.to_landmarks @ self.weights(duals)

    def weights(self, duals: Floats, fit: int = -1) -> Floats:
        return linalg.cho_solve(self.factor, self.to_landmarks.T @ duals, check_finite=False)


class NgramKernel:
    """Dot products of TF-IDF rows. Repeated texts, as contexts often are, share one row."""

    def __init__(self, texts: Sequence[str]) -> None:
        distinct, self.row_of = distinct_texts(texts)
        self.vocabulary = Vocabulary.fit(distinct)
        self.rows = self.vocabulary.transform(distinct)
        copies = np.ones(len(texts), dtype=np.float32)
        self.merge = sparse.csr_array((copies, (self.row_of, np.arange(len(texts)))))
        # Most n-grams occur in one text only, and add to nothing but its likeness to itself.
        unique = np.bincount(self.rows.indices, minlength=len(self.vocabulary)) == 1
        self.own = (self.rows.power(2) @ unique.astype(np.float32))[:, None]
        self.shared = self.rows[:, ~unique]

    def __call__(self, duals: Floats) -> Floats:
        merged = self.merge @ duals
        return (self.shared @ (self.shared.T @ merged) + self.own * merged)[self.row_of]

    def weights(self, duals: Floats, fit: int = -1) -> Floats:
        return self.rows.T @ (self.merge @ duals)


class FocusedKernel:
    """An `NgramKernel` that stresses the n-grams whose texts were rated unusually, as NB-SVM does.

    Each fit has its own stresses, from its own training items, so held-out scores stay honest.
    """

    def __init__(self, plain: NgramKernel, targets: Floats, folds: Ints) -> None:
        self.plain = plain
        holders = plain.rows.astype(bool).T
        stresses = []
        for trains, own in zip(training_masks(folds).T, targets.swapaxes(0, 1), strict=True):
            totals = holders @ (plain.merge @ (np.column_stack([np.ones(len(own)), own]) * trains[:, None]))
            # The mean target of an n-gram's texts, as if three more had been average.
            unusual = np.linalg.norm(totals[:, 1:], axis=1) / (totals[:, 0] + 3)
            stress = unusual / (np.linalg.norm(own.std(axis=0)) + 1e-9) + 0.05
            stresses.append(stress / ((plain.rows.power(2) @ stress).mean() + 1e-9))
        self.stress = np.column_stack(stresses).astype(np.float32)

    def __call__(self, duals: Floats) -> Floats:
        weights = self.plain.weights(duals).reshape(*self.stress.shape, -1) * self.stress[..., None]
        return (self.plain.rows @ weights.reshape(len(weights), -1))[self.plain.row_of]

    def weights(self, duals: Floats, fit: int = -1) -> Floats:
        return self.plain.weights(duals) * self.stress[:, fit, None]


def distinct_texts(texts: Sequence[str]) -> tuple[list[str], Ints]:
    """The different texts, and each text's place among them."""
    place: dict[str, int] = {}
    places = [place.setdefault(text, len(place)) for text in texts]
    return list(place), np.array(places)
