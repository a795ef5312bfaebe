"""From each item's posterior to the one label that is handed over."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from dissensus.core.arrays import Bools, Floats, Ints
from dissensus.core.predictions import Mixture
from dissensus.core.scale import Scale
from dissensus.stats.dirichlet.draws import Draws, Pool
from dissensus.stats.dirichlet.posterior import p_majority
from dissensus.stats.spending.forecast import of_posterior

_DRAWS_IN_ALL = 2_000_000
_DRAWS_AN_ITEM = (200, 4000)


@dataclass(frozen=True)
class Expected:
    """What to expect of yes-or-no labels. What is undefined is None."""

    yes_items: float
    precision: float | None
    recall: float | None

    @classmethod
    def of(cls, yes: Bools, chances: Floats) -> Self:
        """
        >>> Expected.of(np.array([True, True, False]), np.array([1, 0.5, 0.25]))
        Expected(yes_items=1.75, precision=0.75, recall=0.8571428571428571)
        """
        hits, total = float(chances[yes].sum()), float(chances.sum())
        return cls(total, hits / int(yes.sum()) if yes.any() else None, hits / total if total else None)


def best_f1_threshold(chances: Floats) -> float:
    """The rule with the best expected F1 takes the likeliest items (Lewis, SIGIR 1995)."""
    falling, items = (each[::-1] for each in np.unique(chances, return_counts=True))
    f1 = 2 * (falling * items).cumsum() / (items.cumsum() + chances.sum())
    # Saying no to all is perfect where all are no.
    return float(falling[f1.argmax()]) if f1.max() > np.prod(1 - chances) else 0.5


def p_panel_majority(belief: Mixture, cut_step: int, most: int) -> Floats:
    """Items by 1..`most`: the chance that over half of so many new raters choose `cut_step` or above."""
    is_above = np.arange(belief.alphas.shape[-1]) >= cut_step
    above, below = belief.totals(is_above), belief.totals(~is_above)
    total, tie = above + below, belief.weights
    chances = [(tie * above / total).sum(axis=1)]
    # A coin for its ties makes an even panel as likely to say yes as one that is a rater smaller.
    for size in range(2, most + 1, 2):
        half = size // 2
        tie = tie * (above + half - 1) * (below + half - 1) / ((total + size - 2) * (total + size - 1))
        tie *= size * (size - 1) / half**2
        even = chances[-1] - tie.sum(axis=1) / 2
        chances += [even, even + (tie * (above + half) / (total + size)).sum(axis=1)]
    return np.column_stack(chances[:most])


def vote_margin(counts: Ints, cut_step: int | None) -> Ints:
    """Ratings at the cut or above, less those below."""
    return 2 * counts[:, cut_step:].sum(axis=1) - counts.sum(axis=1)


def p_commonest(prior: Mixture, counts: Floats | Ints, scale: Scale, steps: Ints, seed: int) -> Floats:
    """The chance that more of all raters would choose each item's level in `steps` than any other."""
    if len(scale) == 2:
        upper = of_posterior(lambda belief: p_majority(belief, 1), prior, counts)
        return np.where(steps == 1, upper, 1 - upper)
    draws = int(np.clip(_DRAWS_IN_ALL // len(steps), *_DRAWS_AN_ITEM))
    pool = Pool.shared_by(prior, scale, draws, np.random.default_rng(seed))
    chances = np.empty(len(steps))
    for step in np.unique(steps):

        def leads(belief: Mixture, step: int = step) -> Floats:
            drawn = Draws.of(belief, scale, draws, np.random.default_rng([seed, 1]), pool)
            return (drawn.share(step) + drawn.minority_share() > 1 - 1e-9).mean(axis=1)

        chances[steps == step] = of_posterior(leads, prior[steps == step], counts[steps == step], draws)
    return chances
