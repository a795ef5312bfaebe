"""Drawing items to rate in rounds, with known chances; and the weights that then give an unbiased mean."""

import numpy as np

from dissensus.core.arrays import Bools, Floats, Ints


def round_weights(groups: Ints, rounds: Ints, chances: Floats, is_rated: Bools, sound: Bools) -> Floats:
    """How many of its group's items each rated item stands for; zero for the others.

    A round's items stand for all that were left to draw, by the inverse of their chances, and those of
    earlier rounds for themselves. So each round gives an unbiased total, whatever it learnt from the earlier
    ones (Des Raj, JASA 51, 1956). The totals are averaged by the precision that their chances promise, which
    makes the weights equal where the chances were. Rated items stand in for their round's unrated ones.

    Args:
        rounds: The round in which each item was drawn, from 0; negative if it never was.
        chances: Its chance in that round, given that no earlier one had drawn it.
        sound: For each round, whether it was a draw from all the items. If not, it stands only for itself.
    """
    drawn, shape = np.flatnonzero(rounds >= 0), (int(groups.max()) + 1, len(sound))
    cells = groups[drawn] * len(sound) + rounds[drawn]

    def total(values: Floats | Bools | None) -> Floats:
        return np.bincount(cells, values, shape[0] * shape[1]).reshape(shape).astype(float)

    sizes, rated, chance = total(None), total(is_rated[drawn]), chances[drawn]
    # The variance that uneven chances save, if they are in proportion to the errors' sizes.
    leaning = total(chance) * total(1 / chance) / sizes.clip(1) ** 2
    left = np.maximum(np.bincount(groups)[:, None] - (sizes.cumsum(axis=1) - sizes), 1)
    say = sound * leaning * rated / (left * np.maximum(left - rated, 1e-6))
    say /= np.maximum(say.sum(axis=1, keepdims=True), 1e-300)
    later = np.cumsum(say[:, ::-1], axis=1)[:, ::-1] - say
    weights = np.zeros(len(groups))
    weights[drawn] = (say.ravel()[cells] / chance + later.ravel()[cells]) * (sizes / rated.clip(1)).ravel()[
        cells
    ]
    return weights * is_rated
