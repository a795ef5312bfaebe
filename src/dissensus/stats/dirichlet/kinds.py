"""A fixed family of Dirichlet distributions, dense enough to hold any kind of item."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from dissensus.core.arrays import Bools, Floats, Ints
from dissensus.core.scale import Scale
from dissensus.stats import shares as summaries
from dissensus.stats.dirichlet.shapes import nominal_shapes, ordered_shapes

# Items of a tight kind have nearly its shape. A loose kind takes in those that no shape describes.
_TIGHT, _TIGHT_PER_LEVEL, _LOOSE = 45.0, 8.0, 4.0
# Any more would show in the variance of a narrow bump on a wide scale.
_FLOOR = 1e-5
# The distance between the square roots of two shapes, below which one serves for both.
_ALIKE = 0.06
# A scale with more levels is a slider.
_MOST_SHORT = 12


@dataclass(frozen=True, eq=False)
class Kinds:
    """Dirichlet distributions by their mean `shapes` and `concentrations`, and the share of items of each."""

    scale: Scale
    shapes: Floats
    concentrations: Floats
    weights: Floats

    @classmethod
    def of(cls, scale: Scale, counts: Floats | Ints) -> Self:
        """`counts` tell only the size of a panel, and which nominal categories are common or go together."""
        levels = len(scale)
        groups = list(ordered_shapes(levels) if scale.ordered and levels > 1 else nominal_shapes(counts))
        shapes = summaries.shares_of(np.vstack([group for group, _, _ in groups]) + _FLOOR / levels)
        weights = np.concatenate([np.full(len(group), weight / len(group)) for group, weight, _ in groups])
        loose = np.concatenate([np.full(len(group), loose) for group, _, loose in groups])
        # A large panel can show that items keep closer to their kinds than a small one can.
        panel = np.median(counts.sum(axis=1)) if len(counts) else 0
        tight = np.maximum(_TIGHT + min(2 * panel, 150), _TIGHT_PER_LEVEL * np.exp(summaries.entropy(shapes)))
        kept, into = np.unique(_first_alike(shapes, loose), return_inverse=True)
        weights = np.bincount(into, weights) / weights.sum()
        return cls(scale, shapes[kept], np.where(loose, _LOOSE, tight)[kept], weights)

    @property
    def alphas(self) -> Floats:
        return self.shapes * self.concentrations[:, None]

    @property
    def is_loose(self) -> Bools:
        return self.concentrations <= _LOOSE

    def take(self, which: Bools) -> Self:
        weights = summaries.shares_of(self.weights[which])
        return replace(
            self, shapes=self.shapes[which], concentrations=self.concentrations[which], weights=weights
        )

    def favouring(self, by_level: Floats) -> Self:
        return replace(self, shapes=summaries.shares_of(self.shapes * by_level))

    def smooth_basis(self, detail: float) -> Floats:
        """Kinds by functions that vary little between like kinds. Their coefficients are standard normal.

        `detail`, from 0 to 1, scales the functions that follow the shares of single levels.
        """
        entropy, roots = summaries.entropy(self.shapes), self.outlines
        if self.scale.ordered:
            place = self.places[:, None] / 0.25
            spread = np.log(np.sqrt(summaries.variance(self.shapes)) + 0.3)
            form = np.column_stack([spread / 0.6, (entropy - spread) / 0.5, 2.0 * self.is_loose])
        else:
            place, form = 2 * roots, np.column_stack([entropy / 0.3, 2.0 * self.is_loose])
        broad = (2 * _bells(form, 30), _bells(place, 20), 0.7 * _bells(np.hstack([place, form]), 60))
        return np.hstack([*broad, 5 * detail * roots, 3 * detail * _bells(3 * roots, 80)])

    @property
    def places(self) -> Floats:
        """Each kind's mean, with the scale as 0 to 1."""
        return summaries.mean_step(self.shapes) / max(len(self.scale) - 1, 1)

    @property
    def outlines(self) -> Floats:
        """The square roots of the shares. A wide scale's are first summed into a few bins."""
        levels = len(self.scale)
        bins = min(levels, _MOST_SHORT) if self.scale.ordered else levels
        return np.sqrt(np.add.reduceat(self.shapes, np.arange(bins) * levels // bins, axis=1))


def habit_classes(scale: Scale) -> Ints:
    """Levels of one class are equally favoured. On a slider: each end, the middle, and round numbers."""
    levels = len(scale)
    if levels <= _MOST_SHORT or not scale.ordered:
        return np.arange(levels)
    numbers = np.rint(scale.values / (np.diff(scale.values).mean() or 1))
    classes = np.select(
        [numbers % 50 == 0, numbers % 10 == 0, numbers % 25 == 0, numbers % 5 == 0], [1, 2, 3, 4]
    )
    classes[[levels // 2, 0, -1]] = 5, 6, 7
    return classes


def _first_alike(shapes: Floats, loose: Bools) -> Ints:
    """For each shape, the first that is all but the same. A short scale has room for few shapes."""
    roots = np.sqrt(shapes)
    near = _ALIKE if shapes.shape[1] > 3 else _ALIKE / 2
    alike = (roots @ roots.T > 1 - near**2 / 2) & (loose[:, None] == loose)
    first = np.full(len(shapes), -1)
    for kind in range(len(shapes)):
        if first[kind] < 0:
            first[alike[kind] & (first < 0)] = kind
    return first


def _bells(points: Floats, most: int) -> Floats:
    """Gaussian bells about landmarks that lie far apart, scaled so that every point gets a variance of 1."""
    distances = [((points - points[0]) ** 2).sum(axis=1)]
    nearest = distances[0]
    while len(distances) < most and nearest.max() > 0.5:
        distances.append(((points - points[nearest.argmax()]) ** 2).sum(axis=1))
        nearest = np.minimum(nearest, distances[-1])
    bells = np.exp(nearest[:, None] - np.transpose(distances))
    return bells / np.linalg.norm(bells, axis=1, keepdims=True)
