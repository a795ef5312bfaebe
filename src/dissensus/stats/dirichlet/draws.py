"""Random draws of items' true shares, at a cost that does not grow with the number of levels.

A Dirichlet draw is a row of gamma variates over its sum, and gamma variates add. So a posterior's draw is
one from the prior, which many items can share, plus a variate at each of the few levels that hold a rating.
"""

from dataclasses import dataclass
from functools import cached_property, reduce
from typing import Self

import numpy as np

from dissensus.core.arrays import Bools, Floats, Ints
from dissensus.core.predictions import Mixture
from dissensus.core.scale import Scale
from dissensus.stats import shares as summaries

_POOLED_ROWS, _POOLED_CELLS = 100_000, 1_000_000
# No variate is zero, which has no logarithm.
_TINY = 1e-30


@dataclass(frozen=True, eq=False)
class Pool:
    """Rows of gamma variates, with the sums over levels that the measures need."""

    gammas: Floats
    scale: Scale

    @classmethod
    def of(cls, alphas: Floats, scale: Scale, rng: np.random.Generator, copies: int = 1) -> Self:
        """`copies` rows in a run for each row of `alphas`."""
        gammas = rng.standard_gamma(alphas[:, None, :], (len(alphas), copies, len(scale)))
        gammas += _TINY
        return cls(gammas.reshape(-1, len(scale)), scale)

    @classmethod
    def shared_by(cls, mixture: Mixture, scale: Scale, draws: int, rng: np.random.Generator) -> Self | None:
        if not mixture.is_shared:
            return None
        rows = min(_POOLED_ROWS, _POOLED_CELLS // len(scale))
        return cls.of(mixture.alphas, scale, rng, min(draws, max(1, rows // len(mixture.alphas))))

    @cached_property
    def by_level(self) -> Floats:
        """One, the level's value, its step, the step's square, and membership of each camp."""
        steps = np.arange(len(self.scale))
        return np.array([steps**0, self.scale.values, steps, steps**2, *summaries.camp_levels(self.scale)])

    @cached_property
    def sums(self) -> Floats:
        return self.by_level @ self.gammas.T

    @cached_property
    def sum_x_log_x(self) -> Floats:
        return _x_log_x(self.gammas).sum(axis=1)

    @cached_property
    def largest(self) -> Floats:
        """A level at a time, since numpy is slow along a short axis."""
        return reduce(np.maximum, self.gammas.T)


@dataclass(frozen=True, eq=False)
class Draws:
    """Each measure is an array of items by draws.

    Attributes:
        components: Items by draws, as is `rows`, which points into the pool.
        levels: Items by slots: the levels that hold ratings, padded with others.
        gained: Items by slots by draws: what the ratings add to the pool's variates there.
    """

    pool: Pool
    components: Ints
    rows: Ints
    levels: Ints
    gained: Floats

    @classmethod
    def of(
        cls, belief: Mixture, scale: Scale, draws: int, rng: np.random.Generator, pool: Pool | None = None
    ) -> Self:
        """Batches of one prior may share a `pool`."""
        component = _choose_components(belief.weights, draws)
        if belief.is_shared:
            pool = pool or Pool.shared_by(belief, scale, draws, rng)
            assert pool is not None
            copies = len(pool.gammas) // len(belief.alphas)
            rows = component * copies + np.arange(draws) % copies
        else:
            alphas = belief.alphas[np.arange(len(belief))[:, None], component]
            pool = Pool.of(alphas.reshape(-1, len(scale)), scale, rng)
            rows = np.arange(component.size).reshape(component.shape)
        levels, counts = _rated_cells(belief)
        # Items share the variates of a slot and count, as they share the pool.
        distinct, cell = np.unique((counts + 1j * np.arange(counts.shape[1])).ravel(), return_inverse=True)
        gammas = rng.standard_gamma(distinct.real[:, None], (len(distinct), draws))
        return cls(pool, component, rows, levels, gammas[cell.reshape(counts.shape)])

    def centres(self, belief: Mixture, most: int) -> "Draws":
        """Some of the draws, evenly picked, each replaced by the mean shares of its component."""
        draws = self.components.shape[1]
        rows = self.components[:, np.linspace(0, draws, min(most, draws) + 2)[1:-1].astype(int)]
        if not belief.is_shared:
            rows = rows + np.arange(len(belief))[:, None] * belief.weights.shape[1]
        gained = np.repeat(_rated_cells(belief)[1][..., None], rows.shape[1], axis=2)
        pool = Pool(belief.alphas.reshape(-1, len(self.pool.scale)), self.pool.scale)
        return Draws(pool, rows, rows, self.levels, gained)

    def mean(self) -> Floats:
        return self._moments[0]

    def variance(self) -> Floats:
        return np.maximum(self._moments[2] - self._moments[1] ** 2, 0.0)

    def opposition(self) -> Floats:
        return summaries.opposition_of_camps(*self._moments[3:])

    def two_camps(self) -> Bools:
        return summaries.are_two_camps(self._moments[3], self._moments[4], self.pool.scale)

    def entropy(self) -> Floats:
        gained = (_x_log_x(self._after) - _x_log_x(self._before)).sum(axis=1)
        total = self._sums[0]
        return np.maximum(np.log(total) - (self.pool.sum_x_log_x[self.rows] + gained) / total, 0.0)

    def minority_share(self) -> Floats:
        largest = np.maximum(self.pool.largest[self.rows], self._after.max(axis=1, initial=0))
        return np.maximum(1 - largest / self._sums[0], 0.0)

    def share(self, step: int) -> Floats:
        gammas = self.pool.gammas[:, step][self.rows]
        row, slot = np.nonzero(self.levels == step)
        gammas[row] += self.gained[row, slot]
        return gammas / self._sums[0]

    def shares(self) -> Floats:
        """Items by draws by levels."""
        return np.stack([self.share(step) for step in range(len(self.pool.scale))], axis=2)

    @cached_property
    def _sums(self) -> Floats:
        gained = self.pool.by_level[:, self.levels].transpose(1, 0, 2) @ self.gained
        return self.pool.sums.take(self.rows, axis=1) + gained.transpose(1, 0, 2)

    @cached_property
    def _moments(self) -> Floats:
        return self._sums[1:] / self._sums[0]

    @cached_property
    def _before(self) -> Floats:
        return self.pool.gammas.take(self.rows[:, None, :] * len(self.pool.scale) + self.levels[..., None])

    @cached_property
    def _after(self) -> Floats:
        return self._before + self.gained


def _choose_components(weights: Floats, draws: int) -> Ints:
    """Evenly spaced points along each item's weights, which leaves less noise than random ones would."""
    passed = (weights[:, :-1].cumsum(axis=1) * draws + 0.5).astype(np.intp)
    passed += np.arange(len(weights))[:, None] * (draws + 1)
    # A draw's component is the number of components that end at or before it.
    ends = np.bincount(passed.ravel(), minlength=len(weights) * (draws + 1))
    return ends.reshape(len(weights), -1)[:, :-1].cumsum(axis=1)


def _rated_cells(belief: Mixture) -> tuple[Ints, Floats]:
    counts = np.zeros((len(belief), 0)) if belief.counts is None else belief.counts
    slots = (counts > 0).sum(axis=1).max(initial=0)
    levels = np.argsort(counts == 0, axis=1, kind="stable")[:, :slots]
    return levels, np.take_along_axis(counts, levels, axis=1).astype(float)


def _x_log_x(values: Floats) -> Floats:
    return values * np.log(values, dtype=np.float32)
