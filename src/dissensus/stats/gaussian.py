"""A multivariate normal distribution fitted to rows with gaps, and what it says of each row's gaps."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, cached_property
from typing import NamedTuple, Self

import numpy as np
from scipy.special import ndtri

from dissensus.core.arrays import Bools, Floats, Ints

_EM_STEPS = 20
_MOST_PATTERNS = 1500


class Gap(NamedTuple):
    """Rows that lack the same columns: the `means` of those, row for row, and their common `covariance`."""

    rows: Ints
    columns: Ints
    means: Floats
    covariance: Floats


@dataclass(frozen=True, eq=False)
class Gaussian:
    mean: Floats
    covariance: Floats

    @classmethod
    def fit(cls, values: Floats) -> Self:
        """By EM (Dempster, Laird and Rubin, JRSS B 39, 1977), from the covariances of the pairs present.

        A gap is NaN, and is taken to be missing at random. No column may be all gaps.
        """
        present = ~np.isnan(values)
        mean = np.nanmean(values, axis=0)
        centred, ones = np.where(present, values - mean, 0.0), present.astype(np.float32)
        variances, axes = np.linalg.eigh(centred.T @ centred / np.maximum(ones.T @ ones, 1))
        fitted = cls(mean, _shrunk((axes * np.abs(variances)) @ axes.T, len(values)))
        if present.all():
            return fitted
        if len(_patterns(~present)) > _MOST_PATTERNS:
            values = values[np.random.default_rng(0).permutation(len(values))[:_MOST_PATTERNS]]
        for _ in range(_EM_STEPS):
            filled, unseen = values.copy(), np.zeros_like(fitted.covariance)
            for gap in fitted.gaps(values):
                filled[np.ix_(gap.rows, gap.columns)] = gap.means
                unseen[np.ix_(gap.columns, gap.columns)] += len(gap.rows) * gap.covariance
            mean = filled.mean(axis=0)
            filled -= mean
            covariance = (filled.T @ filled + unseen) / len(values)
            fitted = cls(mean, _shrunk(covariance, len(values)))
        return fitted

    def gaps(self, values: Floats) -> Iterator[Gap]:
        """The conditional distribution of each pattern of NaNs, given the rest of its row."""
        absent = np.isnan(values)
        incomplete = np.flatnonzero(absent.any(axis=1))
        slopes = np.nan_to_num(values[incomplete] - self.mean) @ self._precision
        for rows in _patterns(absent[incomplete]):
            columns = np.flatnonzero(absent[incomplete[rows[0]]])
            covariance = np.linalg.inv(self._precision[np.ix_(columns, columns)])
            means = self.mean[columns] - slopes[np.ix_(rows, columns)] @ covariance
            yield Gap(incomplete[rows], columns, means, covariance)

    @cached_property
    def _precision(self) -> Floats:
        return np.linalg.inv(self.covariance)


@cache
def even_draws(count: int, dimensions: int) -> Floats:
    """Fixed standard normal points whose mean is exactly 0 and whose covariance is exactly the identity.

    They come in opposite pairs, so `count` must be even and at least twice `dimensions`. Saved models rely
    on them, so they come from a Kronecker sequence and not from a generator that numpy may change.
    """
    half = count // 2
    primes = [n for n in range(2, 60) if all(n % factor for factor in range(2, n))][: dimensions - 1]
    steps = np.arange(half) + 0.5
    uniform = np.column_stack([0.5 + steps / count, np.outer(steps, np.sqrt(primes)) % 1])
    points, triangle = np.linalg.qr(ndtri(uniform))
    points *= np.sign(np.diag(triangle)) * np.sqrt(half)
    return np.vstack([points, -points])


def _patterns(absent: Bools) -> list[Ints]:
    """The rows of each distinct pattern."""
    if not len(absent):
        return []
    packed = np.ascontiguousarray(np.packbits(absent, axis=1))
    _, pattern, sizes = np.unique(packed.view(f"V{packed.shape[1]}")[:, 0], False, True, True)
    return np.split(np.argsort(pattern, kind="stable"), sizes.cumsum()[:-1])


def _shrunk(covariance: Floats, rows: int) -> Floats:
    """Towards its diagonal: few rows make columns seem to foretell one another."""
    share = 1e-4 + len(covariance) / (len(covariance) + 20 * rows)
    return (1 - share) * covariance + np.diag(share * np.diag(covariance) + 1e-8)
