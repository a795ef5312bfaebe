"""The shapes that an item's true shares tend to take, in groups."""

from collections.abc import Iterator
from itertools import combinations, product

import numpy as np
from scipy.special import ndtr

from dissensus.core.arrays import Floats, Ints
from dissensus.stats import shares as summaries

# Between neighbouring bumps: the ratio of their spreads, and the gap between their locations, in spreads.
_SPREAD_RATIO, _GAP = 1.45, 0.33
_GOLDEN = (5**0.5 - 1) / 2
_MOST_PAIRS = 60
_IMAGINED_PAIRS = 100

# Shapes by levels, their joint weight before any rating is seen, and whether items keep only loosely to them.
Group = tuple[Floats, float, bool]


def ordered_shapes(levels: int) -> Iterator[Group]:
    """Raters perceive a value with a location and a spread, or in two camps, and give the nearest level."""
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


def _habitual(levels: int) -> Iterator[Group]:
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


def nominal_shapes(counts: Floats | Ints) -> Iterator[Group]:
    """One category ahead by a lot or by a little, or two that raters confuse."""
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
