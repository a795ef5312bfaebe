"""A simulated study. A rating is the item's position, plus the rater's shift, plus noise, cut into levels."""

from dataclasses import dataclass

import numpy as np
import polars as pl
from scipy.special import ndtr

from claims import Design


@dataclass(frozen=True)
class World:
    """Positions, shifts and noise are on a scale that runs from 0 to 1.

    Attributes:
        frame: A row a rating: `item`, `rater` and `rating`, from 0 to `levels - 1`.
        shares: Items by levels: what the study's whole pool of raters would say.
    """

    frame: pl.DataFrame
    shares: np.ndarray
    positions: np.ndarray
    shifts: np.ndarray

    @property
    def scale(self) -> list[int]:
        return list(range(self.shares.shape[1]))

    @property
    def means(self) -> np.ndarray:
        return self.shares @ self.scale


def simulate(
    design: Design,
    rng: np.random.Generator,
    *,
    item_spread: float = 0.18,
    noise: float | np.ndarray = 0.12,
    shifts: np.ndarray | None = None,
    apart: float | np.ndarray = 0.0,
) -> World:
    """`noise` and `apart`, the distance between two camps that raters join at random, may vary by item."""
    pool = max(20, 4 * design.panel) if shifts is None else len(shifts)
    if shifts is None:
        shifts = rng.normal(0, 0.0 if design.raters == "equal" else 0.08, pool)
    positions = rng.normal(0.5, item_spread, design.items)
    noise, apart = (np.broadcast_to(each, design.items)[:, None] for each in (noise, apart))
    if design.raters == "blocks":
        block = np.arange(design.items) * (pool // design.panel) // design.items
        raters = block[:, None] * design.panel + np.arange(design.panel)
    else:
        raters = rng.random((design.items, pool)).argsort(axis=1)[:, : design.panel]
    seen = positions[:, None] + shifts[raters] + noise * rng.normal(size=raters.shape)
    seen += apart * rng.choice([-0.5, 0.5], raters.shape)
    edges = np.arange(1, design.levels) / design.levels
    frame = pl.DataFrame(
        {
            "item": np.repeat(np.arange(design.items), design.panel),
            "rater": [f"r{number}" for number in raters.ravel()],
            "rating": np.searchsorted(edges, seen.ravel()),
        }
    )
    centres = positions[:, None] + np.hstack([shifts - apart / 2, shifts + apart / 2])
    below = ndtr((edges - centres[..., None]) / noise[..., None]).mean(axis=1)
    return World(frame, np.diff(below, axis=1, prepend=0, append=1), positions, shifts)
