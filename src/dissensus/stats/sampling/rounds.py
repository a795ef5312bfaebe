"""Drawing items to rate in rounds, with known chances; and the weights that then give an unbiased mean."""

from collections.abc import Callable, Sequence

import numpy as np

from dissensus.core.arrays import Bools, Floats, Ints

_LEAST_QUOTA = 0.1


def round_weights(
    groups: Ints, rounds: Ints, chances: Floats, is_rated: Bools, sound: Bools, stretch: float = 1.0
) -> Floats:
    """How many of its group's items each rated item stands for; zero for the others.

    A round's items stand for all that were left to draw, by the inverse of their chances, and those of
    earlier rounds for themselves. So each round gives an unbiased total, whatever it learnt from the earlier
    ones (Des Raj, JASA 51, 1956). The totals are averaged by the precision that their chances promise, which
    makes the weights equal where the chances were. Rated items stand in for their round's unrated ones.

    Args:
        rounds: The round in which each item was drawn, from 0; negative if it never was.
        chances: Its chance in that round, given that no earlier one had drawn it.
        sound: For each round, whether it was a draw from all the items. If not, it stands only for itself.
        stretch: How many times as many items as these there were to draw from.
    """
    drawn, shape = np.flatnonzero(rounds >= 0), (int(groups.max()) + 1, len(sound))
    cells = groups[drawn] * len(sound) + rounds[drawn]

    def total(values: Floats | Bools | None) -> Floats:
        return np.bincount(cells, values, shape[0] * shape[1]).reshape(shape).astype(float)

    sizes, rated, chance = total(None), total(is_rated[drawn]), chances[drawn]
    # The variance that uneven chances save, if they are in proportion to the errors' sizes.
    leaning = total(chance) * total(1 / chance) / sizes.clip(1) ** 2
    left = np.maximum(stretch * np.bincount(groups)[:, None] - (sizes.cumsum(axis=1) - sizes), 1)
    say = sound * leaning * rated / (left * np.maximum(left - rated, 1e-6))
    say /= np.maximum(say.sum(axis=1, keepdims=True), 1e-300)
    later = np.cumsum(say[:, ::-1], axis=1)[:, ::-1] - say
    weights = np.zeros(len(groups))
    weights[drawn] = (say.ravel()[cells] / chance + later.ravel()[cells]) * (sizes / rated.clip(1)).ravel()[
        cells
    ]
    return weights * is_rated


def even_quotas(held: Ints, left: Ints, budget: float) -> Floats:
    """Each group's part of the budget, so that all end with as nearly the same number as they can."""
    level = _solve(lambda level: np.clip(level - held, 0, left).sum(), budget, float((held + left).max()))
    # A group that some prompts reach and others never do would have no unbiased mean.
    return np.minimum(np.maximum(level - held, _LEAST_QUOTA * budget / len(held)), left)


def cluster_chances(wishes: Floats, clusters: Ints, budget: float, at_least: bool = False) -> Floats:
    """For each cluster, in proportion to its items' wishes. They sum to a whole number of clusters."""
    sizes = np.bincount(clusters)
    wishes = np.sqrt(np.bincount(clusters, wishes**2) / sizes)

    def capped(costs: Ints, total: float) -> Floats:
        factor = _solve(lambda factor: np.minimum(factor * wishes, 1) @ costs, total, 1 / wishes.min())
        return np.minimum(factor * wishes, 1)

    count = round(capped(sizes, budget).sum(), 6)
    return capped(np.ones_like(sizes), max(np.ceil(count) if at_least else np.floor(count), 1))


def systematic_draw(chances: Floats, strata: Sequence[Ints | Floats], rng: np.random.Generator) -> Ints:
    """Madow's: exactly these chances, with each stratum's number all but fixed. The order is random."""
    order = np.lexsort([rng.random(len(chances)), *strata[::-1]])
    ends = np.cumsum(chances[order])
    points = (rng.random() + np.arange(round(ends[-1]))) * ends[-1] / round(ends[-1])
    return rng.permutation(np.unique(order[np.searchsorted(ends, points)]))


def _solve(rising: Callable[[float], float], target: float, most: float) -> float:
    """Where, from 0 to `most`, a rising function reaches the target."""
    low, high = 0.0, most
    for _ in range(60):
        middle = (low + high) / 2
        low, high = (middle, high) if rising(middle) < target else (low, middle)
    return high
