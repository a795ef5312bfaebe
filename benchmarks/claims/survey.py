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


def tested(design: Design, share: float, rng: np.random.Generator) -> preference.HeadToHead:
    """Some see no difference more often than others, and so choose less often."""
    minority = {"a tenth oppose": 0.1, "a fifth oppose": 0.2}.get(design.raters, 0)
    tastes = {
        "equal": np.full(design.panel, share),
        "unequal": rng.beta(3 * share, 3 * (1 - share), design.panel),
        "blocks": rng.random(design.panel) < share,
    }.get(design.raters)
    if tastes is None:
        tastes = np.where(rng.random(design.panel) < minority, 0, share / (1 - minority))
    # People who always choose leave the least room for an unseen minority.
    chosen = rng.binomial(design.items, rng.uniform(1 if minority else 0.3, 1, design.panel))
    second = rng.binomial(chosen, tastes)
    return preference.head_to_head(np.column_stack([chosen - second, second, design.items - chosen]))


def outcomes(design, rng, shares, case=""):
    claim, share = f"`survey`: people prefer one model{case}", rng.uniform(*shares)
    yield false_alarm(claim, tested(design, 0.5, rng).p_value < 0.05)
    yield power(claim, tested(design, 0.75, rng).p_value < 0.05)
    found = tested(design, share, rng).share
    claim = f"`survey`: a model's share of the choices (other people){case}"
    yield coverage(claim, found.low <= share <= found.high, 0.95)


@trial(runs=720, quick=18, designs=DESIGNS)
def head_to_head(design, rng):
    yield from outcomes(design, rng, (0.02, 0.98))


@trial(
    runs=400,
    quick=10,
    designs=[Design(2, n, f"a {part} oppose", 100) for n in (12, 24) for part in ("tenth", "fifth")],
)
def unseen_minority(design, rng):
    yield from outcomes(design, rng, (0.5, 0.8), ", where a minority hold a strong opposite view")
