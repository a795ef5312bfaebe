"""From each item's posterior to the one label that is handed over."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from dissensus.core.arrays import Floats, Ints
from dissensus.core.predictions import Mixture
from dissensus.core.scale import Scale
from dissensus.stats.dirichlet.draws import Draws, Pool
from dissensus.stats.dirichlet.posterior import p_majority
from dissensus.stats.spending.forecast import of_posterior

_DRAWS_IN_ALL = 2_000_000
_DRAWS_AN_ITEM = (200, 4000)


@dataclass(frozen=True)
class Decision:
    """Saying yes where its chance reaches `threshold`, and what to expect of that. None is undefined."""

    threshold: float
    labelled_yes: int
    expected_yes: float
    precision: float | None
    recall: float | None

    @classmethod
    def of(cls, chances: Floats, threshold: float | None = None) -> Self:
        """Without a threshold, that of the best expected F1.

        >>> Decision.of(np.array([1, 0.5, 0.25, 0.25]))
        Decision(threshold=0.5, labelled_yes=2, expected_yes=2.0, precision=0.75, recall=0.75)
        """
        threshold = _best_f1(chances) if threshold is None else threshold
        chosen, total = chances[chances >= threshold], float(chances.sum())
        hits = float(chosen.sum())
        precision, recall = (hits / whole if whole else None for whole in (len(chosen), total))
        return cls(threshold, len(chosen), total, precision, recall)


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


def _best_f1(chances: Floats) -> float:
    """The best rule takes the likeliest items, so it is a threshold (Lewis, SIGIR 1995)."""
    falling, items = (each[::-1] for each in np.unique(chances, return_counts=True))
    f1 = 2 * (falling * items).cumsum() / (items.cumsum() + chances.sum())
    # Saying no to all is perfect where all are no.
    return float(falling[f1.argmax()]) if f1.max() > np.prod(1 - chances) else 0.5
