"""What the try page says of new texts, by a model trained on a simulated study."""

from dataclasses import replace

import numpy as np
import polars as pl

import dissensus
from claims import GRID, Design, coverage, false_alarm, power, trial, world
from dissensus.jobs.serve.disagreement import disagreements
from dissensus.stats import shares

_NEW = 60
_SPREAD = "`serve`: more or less disagreement than average"
_CAMPS = "`serve`: two camps"


def judged(frame: pl.DataFrame, words: np.ndarray, rng: np.random.Generator, **options):
    """A model of all but the last items, and what it expects of those. A text is its word and some noise."""
    noise = rng.integers(100, 300, (len(words), 2))
    texts = pl.Series([f"{word} {a} {b}" for word, (a, b) in zip(words, noise, strict=True)])
    rated = frame.filter(pl.col("item") < len(words) - _NEW)
    model = dissensus.train(rated.with_columns(text=texts.gather(rated["item"])), encoder="none", **options)
    return model, np.array(disagreements(model, model.predict(texts[-_NEW:].to_list())))


def share_with(found: np.ndarray, name: str, value: object = True) -> float:
    return np.mean([getattr(each, name) == value for each in found])


# On seven or nine levels the middle is narrowest, and a bell shape most like two camps.
@trial(
    runs=40,
    quick=1,
    designs=[*GRID, *(Design(levels, panel, "equal") for levels in (7, 9) for panel in (5, 15))],
)
def ordered(design, rng):
    design = replace(design, items=design.items + _NEW)

    # Items differ, but their texts do not say how, so the bars are all doubt. One wrong verdict is an alarm.
    study = world.simulate(design, rng)
    model, found = judged(study.frame, rng.choice(["apple", "river"], design.items), rng, scale=study.scale)
    unpolarised = ~shares.two_camps(study.shares[-_NEW:], model.scale)
    yield false_alarm(_SPREAD, any(each.spread in ("less", "more") for each in found))
    yield false_alarm(_CAMPS, any(each.is_polarised for each in found[unpolarised]))
    yield from ranges(model, found, study.shares[-_NEW:])

    words = rng.choice(["calm", "vague", "divisive"], design.items, p=[0.5, 0.25, 0.25])
    noise, apart = np.where(words == "vague", 0.2, 0.06), np.where(words == "divisive", 0.8, 0)
    study = world.simulate(design, rng, noise=noise, apart=apart, item_spread=0.1)
    model, found = judged(study.frame, words, rng, scale=study.scale)
    calm, vague, divisive = (found[words[-_NEW:] == word] for word in ("calm", "vague", "divisive"))
    yield power(_SPREAD, (share_with(calm, "spread", "less") + share_with(divisive, "spread", "more")) / 2)
    yield power(_CAMPS, share_with(divisive, "is_polarised"))
    yield false_alarm(
        "`serve`: camps are unlikely, of a polarised text", share_with(divisive, "is_unpolarised")
    )
    if design.levels > 2:
        yield false_alarm("`serve`: two camps, of a widely spread text", share_with(vague, "is_polarised"))
    yield from ranges(model, found, study.shares[-_NEW:])


@trial(
    runs=12, quick=1, designs=[Design(levels, panel, "equal") for levels in (3, 11) for panel in (3, 5, 15)]
)
def nominal(design, rng):
    """A text's word says which category leads. By how much is the same for all, or depends on the word."""
    leaders = rng.integers(3, size=design.items + _NEW)
    words = np.array(["apple", "river", "stone"])[leaders]

    def found_with(leads):
        follows = rng.random((len(words), design.panel)) < np.array(leads)[leaders, None]
        ratings = np.where(follows, leaders[:, None], rng.integers(design.levels, size=follows.shape))
        frame = pl.DataFrame({"item": np.arange(len(words)).repeat(design.panel), "rating": ratings.ravel()})
        return judged(frame, words, rng, nominal=True)[1]

    claim = f"{_SPREAD}, on a nominal scale"
    even = found_with([0.7, 0.7, 0.7])
    yield false_alarm(claim, share_with(even, "spread", "less") + share_with(even, "spread", "more"))
    yield power(claim, share_with(found_with([0.95, 0.6, 0.3])[words[-_NEW:] == "apple"], "spread", "less"))


def ranges(model, found, true):
    def covered(name, values):
        low, high = np.array([each.ranges[name] for each in found]).T
        return np.mean((low <= values) & (values <= high))

    yield coverage("`serve`: a new text's mean", covered("mean", true @ model.scale.values), 0.9)
    if "variance" in found[0].ranges:
        yield coverage("`serve`: a new text's variance", covered("variance", shares.variance(true)), 0.9)
    # The page draws the levels' ranges only where each level has a row.
    if len(model.scale) <= 14:
        yield coverage(
            "`serve`: a new text's shares", np.mean(list(map(covered, model.scale.columns, true.T))), 0.9
        )
