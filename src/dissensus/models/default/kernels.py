"""Notions of how alike two items are, and regressions on them. Each multiplies in linear time."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol, Self

import numpy as np

# `scipy.linalg` loads on first use, which predicting never makes.
import scipy
from scipy import sparse

from dissensus.core.arrays import Bools, Floats, Ints
from dissensus.core.items import Items
from dissensus.core.progress import track
from dissensus.encoders import Embedded
from dissensus.encoders.embedded import unit_rows
from dissensus.encoders.ngrams import Coverage, Vocabulary
from dissensus.models.copies import whole_clusters
from dissensus.models.default.familiarity import Novelty
from dissensus.models.default.targets import ITERATIONS, Targets
from dissensus.models.store import Arrays
from dissensus.stats.ridge import training_masks
from dissensus.stats.variance import codes

_SHARPNESS = 2.0
# Keeps the landmarks' own kernel well conditioned in single precision.
_JITTER = 0.01

# Saved models rely on these weights.
FIELD_WEIGHTS = {"text": 1.0, "context": 0.3}
_INNER_WEIGHT = 2.0
_BLOCK_ROWS = 192

# Each kind of vector that the items have, with its weight in the cosine.
Vectors = Sequence[tuple[Floats, float]]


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
        self.factor = scipy.linalg.cho_factor(among, overwrite_a=True, check_finite=False)

    def __call__(self, duals: Floats) -> Floats:
        return self.to_landmarks @ self.weights(duals)

    def weights(self, duals: Floats, fit: int = -1) -> Floats:
        return scipy.linalg.cho_solve(self.factor, self.to_landmarks.T @ duals, check_finite=False)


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

    def novelty(self, items: Items) -> Novelty:
        """Each of the kernel's items', had its cluster not been among them."""
        return Novelty.of(self.coverage(codes(whole_clusters(items))), self.vocabulary.occupancy)

    def coverage(self, clusters: Ints) -> Coverage:
        """Each item's, by the vocabulary of the other clusters. Those are numbered from 0."""
        holds = self.rows.astype(bool)
        texts_of = sparse.csr_array((np.ones(len(clusters), bool), (clusters, self.row_of)))
        in_several = np.bincount((texts_of @ holds).indices, minlength=len(self.vocabulary)) > 1
        families = self.vocabulary.families.astype(np.int32)
        held, known = holds @ families, holds @ (families * in_several[:, None])
        return Coverage(held[self.row_of], known[self.row_of])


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


def vectors_of(embedded: Sequence[Embedded]) -> Vectors:
    """From the text's embedding and, if there is one, the context's."""
    return [
        (block, field_weight * weight)
        for part, field_weight in zip(embedded, FIELD_WEIGHTS.values(), strict=False)
        for block, weight in ((part.vectors, 1.0), (part.inner, _INNER_WEIGHT))
        if block.shape[1]
    ]


@dataclass(frozen=True, eq=False)
class Landmarks:
    """Regressions on the likeness to some training items.

    `centre` and `spread` standardise raw vectors, and `whitening`, if any, then evens out their directions.
    """

    centre: Floats
    spread: Floats
    points: Floats
    weights: Floats
    whitening: Floats | None = None

    def __call__(self, vectors: Vectors) -> Floats:
        points = _points(vectors, self.centre, self.spread)
        if self.whitening is not None:
            points = unit_rows(points @ self.whitening.astype(float))
        return similarity(points, self._precise_points) @ self.weights

    def quickly(self, vectors: Vectors) -> Floats:
        """In single precision. Blocks of one shape keep the order of summing the same for any batch."""
        points = _points(vectors, self.centre, self.spread)
        padded = np.pad(points, ((0, -len(points) % _BLOCK_ROWS), (0, 0)))
        blocks = padded.reshape(-1, _BLOCK_ROWS, points.shape[1])
        return np.concatenate([similarity(block, self.points) @ self.weights for block in blocks])[
            : len(points)
        ]

    def nearest(self, vectors: Vectors) -> Floats:
        """The cosine to the nearest landmark."""
        return (_points(vectors, self.centre, self.spread) @ self.points.T).max(axis=1)

    @cached_property
    def _precise_points(self) -> Floats:
        """Double precision, so that the order of summing, which varies with the batch, leaves no trace."""
        return self.points.astype(float)

    def to_arrays(self, prefix: str) -> Arrays:
        own = {"centre": self.centre, "spread": self.spread, "points": self.points, "weights": self.weights}
        own |= {} if self.whitening is None else {"whitening": self.whitening}
        return {f"{prefix}.{name}": array for name, array in own.items()}

    @classmethod
    def from_arrays(cls, arrays: Arrays, prefix: str) -> Self:
        centre, spread, points, weights = (
            arrays[f"{prefix}.{name}"] for name in ("centre", "spread", "points", "weights")
        )
        return cls(centre, spread, points, weights, arrays.get(f"{prefix}.whitening"))


class VectorKernel(EmbeddingKernel):
    """An `EmbeddingKernel` of raw vectors, standardised by the rows that are `present`."""

    def __init__(
        self, vectors: Vectors, landmark_rows: Ints, present: Bools | None = None, whiten: bool = False
    ) -> None:
        blocks = [block if present is None or present.all() else block[present] for block, _ in vectors]
        deviations = [block.std(axis=0) for block in blocks]
        # Softened, so that a dimension that hardly varies is not blown up.
        self.spread = np.concatenate([each + 0.3 * each.mean() + 1e-4 for each in deviations])
        self.centre = np.concatenate([block.mean(axis=0) for block in blocks])
        points = _points(vectors, self.centre, self.spread)
        self.whitening = _half_whitening(points) if whiten else None
        super().__init__(
            points if self.whitening is None else unit_rows(points @ self.whitening), landmark_rows
        )

    def with_weights(self, weights: Floats) -> Landmarks:
        return Landmarks(self.centre, self.spread, self.landmarks, weights, self.whitening)


@dataclass(frozen=True, eq=False)
class VectorScorer:
    """One regression of the targets for each fit: without each fold, and then on all items."""

    landmarks: Landmarks
    offsets: Floats  # fits x targets

    @classmethod
    def fit(cls, kernel: VectorKernel, targets: Targets) -> tuple[Self, Floats]:
        """The scorer, and each training item's scores from the fit without its fold."""
        with track("Fitting", ITERATIONS) as advance:
            fit = targets.regress(kernel, advance)
        weights = kernel.weights(fit.duals.reshape(len(fit.duals), -1))
        return cls(kernel.with_weights(weights), fit.offsets), fit.held_out

    def __call__(self, vectors: Vectors, fits: Ints) -> Floats:
        return self.by_fit(vectors)[np.arange(len(fits)), fits]

    def by_fit(self, vectors: Vectors) -> Floats:
        return self.landmarks(vectors).reshape(-1, *self.offsets.shape) - self.offsets

    def to_arrays(self, prefix: str) -> Arrays:
        return self.landmarks.to_arrays(prefix) | {f"{prefix}.offsets": self.offsets}

    @classmethod
    def from_arrays(cls, arrays: Arrays, prefix: str) -> Self:
        return cls(Landmarks.from_arrays(arrays, prefix), arrays[f"{prefix}.offsets"])


def _half_whitening(points: Floats) -> Floats:
    """A classifier's vectors lie nearly on a line, which would drown the rest of what they say."""
    variances, axes = np.linalg.eigh((points.T @ points).astype(float))
    return (axes / (variances.clip(min=0) + 0.1 * variances.mean() + 1e-9) ** 0.25).astype(np.float32)


def _points(vectors: Vectors, centre: Floats, spread: Floats) -> Floats:
    parts, start = [], 0
    for block, weight in vectors:
        columns = slice(start, start := start + block.shape[1])
        parts.append(weight**0.5 * unit_rows((block - centre[columns]) / spread[columns]))
    return unit_rows(np.hstack(parts))
