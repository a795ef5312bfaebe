"""The survey's head-to-head test and interval. A design's `panel` is its people, and `items` its texts."""

import numpy as np

from claims import Design, coverage, false_alarm, power, trial
from dissensus.stats import preference

# `equal` people share one taste, `unequal` ones have their own, and in `blocks` each keeps to one side.
DESIGNS = [
    Design(2, people, tastes, texts)
    for people in (6, 12, 36)
    for tastes in ("equal", "unequal", "blocks")
    for texts in (10, 50)
]


def wins(design: Design, share: float, rng: np.random.Generator) -> np.ndarray:
    """People by 2. Some stop early or see no difference, and so choose less often."""
    tastes = {
        "equal": np.full(design.panel, share),
        "unequal": rng.beta(3 * share, 3 * (1 - share), design.panel),
        "blocks": rng.random(design.panel) < share,
    }[design.raters]
    chosen = rng.binomial(design.items, rng.uniform(0.3, 1, design.panel))
    second = rng.binomial(chosen, tastes)
    return np.stack([chosen - second, second], axis=1)


@trial(runs=1080, quick=18, designs=DESIGNS)
def head_to_head(design, rng):
    claim = "`survey`: people prefer one model"
    yield false_alarm(claim, preference.head_to_head(wins(design, 0.5, rng), design.items).p_value < 0.05)
    yield power(claim, preference.head_to_head(wins(design, 0.75, rng), design.items).p_value < 0.05)
    share = rng.uniform(0.02, 0.98)
    low, high = preference.head_to_head(wins(design, share, rng), design.items).interval
    yield coverage("`survey`: a model's share of the choices (other people)", low <= share <= high, 0.95)
