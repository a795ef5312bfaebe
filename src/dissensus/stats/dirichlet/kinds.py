"""A fixed family of Dirichlet distributions, dense enough to hold any kind of item.

On an ordered scale the kinds know which levels are neighbours: raters perceive a value with a location and a
spread, perhaps in two camps, and give the nearest level.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import combinations, product
from typing import Self

import numpy as np
from scipy.special import ndtr

from dissensus.core.arrays import Bools, Floats, Ints
from dissensus.core.scale import Scale
from dissensus.stats import shares as summaries

# Items of a tight kind have nearly its shape. A loose kind takes in those that no shape describes.
_TIGHT, _TIGHT_PER_LEVEL, _LOOSE = 45.0, 8.0, 4.0
_SPREAD_RATIO = 1.45
_GAP = 0.33
_GOLDEN = (5**0.5 - 1) / 2
# Any more would show in the variance of a narrow bump on a wide scale.
_FLOOR = 1e-5
_ALIKE = 0.06
_MOST_PAIRS = 60
_IMAGINED_PAIRS = 100
# A scale with more levels is a slider.
_MOST_SHORT = 12

# Shapes (kinds by levels), their joint weight before any rating is seen, and whether they are loose.
_Group = tuple[Floats, float, bool]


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
        groups = list(_ordered(levels) if scale.ordered and levels > 1 else _nominal(counts))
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


def _ordered(levels: int) -> Iterator[_Group]:
    narrowest = max(0.2, levels / 200)
    spreads = narrowest * _SPREAD_RATIO ** np.arange(np.log(levels / narrowest) / np.log(_SPREAD_RATIO))
    for spread in spreads:
        yield _row_of_bumps(levels, spread, _GAP), 0.7 / len(spreads), False
    loose = spreads[spreads > levels / 15][::2]
    for spread in loose:
        yield _row_of_bumps(levels, spread, 1.2), 0.06 / len(loose), True
    for spread in (max(0.25, levels / 25), max(0.6, levels / 10)):
        camps = _bumps(levels, np.linspace(0.5, levels - 0.5, min(levels, 7 if levels < 20 else 12)), spread)
        first, second = np.triu_indices(len(camps), min(2, levels - 1))
        for share in (0.15, 0.5, 0.85):
            yield share * camps[first] + (1 - share) * camps[second], 0.02, False
    yield from _habitual(levels)


def _habitual(levels: int) -> Iterator[_Group]:
    """Bumps as real raters bend them."""
    middle, each = levels // 2, np.eye(levels)
    for spread in (max(0.4, levels / 20), max(0.65, levels / 12), max(1, levels / 7)):
        bumps = _row_of_bumps(levels, spread, 0.6)
        centres = summaries.mean_step(bumps)
        # A few stray far from the rest.
        yield 0.9 * bumps + 0.1 * _bumps(levels, centres + 0.5, 2.5 * spread), 0.06, False
        # On a scale from bad to good, most stop at neutral rather than cross it.
        across = np.sign(np.arange(levels) - middle) * np.sign(centres - middle)[:, None] < 0
        held_back = 0.95 * bumps * across
        yield bumps - held_back + np.outer(held_back.sum(axis=1), each[middle]), 0.03, False
    bumps = _row_of_bumps(levels, max(0.6, levels / 10), 1.0)
    # Some answer with an end or the middle whatever the item, and some at random.
    for answers in (each[0], each[middle], each[-1]):
        yield 0.75 * bumps + 0.25 * answers, 0.015, False
    yield 0.88 * _row_of_bumps(levels, max(0.5, levels / 14), 1.0) + 0.12 / levels, 0.08, False


def _row_of_bumps(levels: int, spread: float, gap: float) -> Floats:
    """From beyond one end to beyond the other, `gap` spreads apart."""
    reach = (levels - 1) / 2 + 1.5 * spread
    count = int(reach / max(gap * spread, levels / 101, 0.2)) + 1
    distance = np.arange(-count, count + 1)
    # Staggering the spreads fills the gaps between rows at no cost.
    stagger = _SPREAD_RATIO ** ((np.abs(distance) * _GOLDEN) % 1 - 0.5)
    return _bumps(levels, levels / 2 + distance * reach / count, spread * stagger[:, None])


def _bumps(levels: int, locations: Floats, spread: float | Floats) -> Floats:
    """Binned normal densities. What lies past an end piles up there."""
    return np.diff(ndtr((np.arange(1, levels) - locations[:, None]) / spread), axis=1, prepend=0, append=1)


def _nominal(counts: Floats | Ints) -> Iterator[_Group]:
    overall, each = summaries.shares_of(counts.sum(axis=0) + 1.0), np.eye(counts.shape[1])
    together = counts.T.astype(float) @ counts * (1 - each)
    # What others say of an item when one rater picks a category.
    rivals = summaries.shares_of(together + _IMAGINED_PAIRS * overall)
    for lead, others in product((0.998, 0.97, 0.88, 0.75, 0.6, 0.4, 0.2), (overall, rivals)):
        yield lead * each + (1 - lead) * others, 0.04, False
    yield 0.6 * each + 0.4 * overall, 0.1, True
    for loose in (False, True):
        yield overall[None], 0.05, loose
    pairs = sorted(combinations(range(len(each)), 2), key=lambda pair: -together[pair])[:_MOST_PAIRS]
    if pairs:
        first, second = each[np.transpose(pairs)]
        for share, rest in product((0.1, 0.3, 0.5, 0.7, 0.9), (0.01, 0.25)):
            pair = share * first + (1 - share) * second
            yield (1 - rest) * pair + rest * pair @ rivals, 0.024, False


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
