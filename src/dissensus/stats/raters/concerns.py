"""Raters whose answers may ignore the items. One who steadily disagrees holds a view, and is not named."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

import numpy as np
import polars as pl
from scipy.special import bdtr, stdtrit

from dissensus.core.arrays import Bools, Floats
from dissensus.core.ratings import Ratings
from dissensus.stats.raters.co_ratings import CoRatings
from dissensus.stats.raters.following import FEWEST_TO_JUDGE, following
from dissensus.stats.raters.pairs import Pairs, copying
from dissensus.stats.raters.profiles import repeated

Kind = Literal["constant", "unrelated", "reversed", "copying", "speed"]

_ALARMS = 0.05
_SLIPS = 0.01
_HASTY = 0.25
_MAD_TO_SD = 1.4826


@dataclass(frozen=True)
class Concern:
    """One reason to look at one rater's work, with its evidence.

    Attributes:
        items: How many items the evidence rests on.
        own: The rater's figure: the share of one level (constant), the correlation with co-raters (unrelated,
            reversed), the share of matches (copying) or the median seconds (speed).
        usual: The same figure for the others.
        other: The level (constant) or the other rater (copying).
    """

    rater: str
    kind: Kind
    items: int
    own: float
    usual: float
    other: str | None = None


def concerns(
    ratings: Ratings, co: CoRatings, pairs: Pairs | None, offsets: Floats | None
) -> tuple[list[Concern], list[str]]:
    """The concerns, and those who depart from the rest together. `offsets` is None on a nominal scale."""
    if not len(co.row):
        return [], []
    names, found = ratings.raters, []
    constant, level, share, usual_share = _constant(co)
    for at in np.flatnonzero(constant):
        figures = int(co.shared[at]), float(share[at]), float(usual_share[at])
        found.append(Concern(names[at], "constant", *figures, ratings.scale.levels[level[at]]))

    follows = following(co, offsets, ~constant)
    kinds: dict[Kind, Bools] = {
        "unrelated": follows.unrelated & ~_repeat_themselves(ratings, co),
        "reversed": follows.backwards,
    }
    others = follows.correlation[~(constant | follows.unrelated | follows.backwards)]
    usual = float(np.median(others[np.isfinite(others)])) if np.isfinite(others).any() else np.nan
    for kind, named in kinds.items():
        found += [
            Concern(names[at], kind, int(co.shared[at]), float(follows.correlation[at]), usual)
            for at in np.flatnonzero(named)
        ]
    if pairs is not None:
        found += _copying(pairs, names)
    if "seconds" in ratings.table.columns:
        found += _hasty(co, ratings.table["seconds"].cast(pl.Float64).to_numpy()[co.row], names)
    return found, [names[at] for at in np.flatnonzero(follows.bloc)]


def _constant(co: CoRatings) -> tuple[Bools, list[int], Floats, Floats]:
    """Who keeps to one level, which, how often, and how often their co-raters chose it.

    Most items may deserve that level, and a rater may fairly leave it half as often as the others do.
    """
    level, times = co.answers.argmax(axis=1), co.answers.max(axis=1)
    constant = (times >= (1 - _SLIPS) * co.shared) & (co.shared >= FEWEST_TO_JUDGE)
    rows = np.flatnonzero(constant[co.rater])
    theirs = level[co.rater[rows]]
    alike = (co.counts[co.item[rows], theirs] - (co.step[rows] == theirs)) / co.others[rows]
    shared = np.maximum(co.shared, 1)
    usual = np.bincount(co.rater[rows], alike, co.raters) / shared
    by_luck = bdtr(co.shared - times, shared.astype(int), (1 - usual) / 2)
    return constant & (by_luck <= _ALARMS / co.raters), level.tolist(), times / shared, usual


def _repeat_themselves(ratings: Ratings, co: CoRatings) -> Bools:
    """One who gives an item the same answer again, beyond chance, does heed the items."""
    repeats = repeated(ratings)
    rater = repeats["rater"].to_numpy()
    again = np.bincount(rater, minlength=co.raters)
    changed = np.bincount(rater, 1 - repeats["same"].to_numpy(), co.raters)
    by_chance = 1 - (co.answers**2).sum(axis=1) / np.maximum(co.shared, 1) ** 2
    return bdtr(np.rint(changed), again, by_chance) <= 0.01


def _copying(pairs: Pairs, names: tuple[str, ...]) -> Iterator[Concern]:
    """Both are named, since the ratings do not say who copied. Each is named once, with the longest match."""
    named = set()
    for pair, own, usual in sorted(
        zip(*copying(pairs), strict=True), key=lambda each: -pairs.shared[each[0]]
    ):
        for rater, other in (pairs.raters[pair], pairs.raters[pair][::-1]):
            if rater not in named:
                named.add(rater)
                yield Concern(
                    names[rater], "copying", int(pairs.shared[pair]), float(own), float(usual), names[other]
                )


def _hasty(co: CoRatings, seconds: Floats, names: tuple[str, ...]) -> Iterator[Concern]:
    """Under a quarter of the co-raters' time on the same items, and far outside the spread among raters."""
    timed = seconds >= 0
    logs, others = np.log(np.where(timed, seconds, 1).clip(min=0.1)), co.beside(timed.astype(float))
    theirs = co.beside(logs) / np.maximum(others, 1)
    paces = (
        pl.DataFrame({"rater": co.rater, "own": seconds, "usual": np.exp(theirs), "pace": logs - theirs})
        .filter(timed & (others > 0))
        .group_by("rater")
        .agg(pl.len(), pl.all().median())
        .filter(pl.col("len") >= FEWEST_TO_JUDGE)
        .sort("rater")
    )
    if paces.is_empty():
        return
    pace, raters = paces["pace"].to_numpy(), paces.height
    spread = _MAD_TO_SD * np.median(np.abs(pace - np.median(pace)))
    # Under ten raters, their own spread is too unsteady a guide.
    outlying = stdtrit(raters, _ALARMS / 5 / raters) * spread if raters >= 10 else 2 * np.log(_HASTY)
    hasty = pace - np.median(pace) < min(np.log(_HASTY), outlying)
    for rater, items, own, usual, _ in paces.filter(hasty).iter_rows():
        yield Concern(names[rater], "speed", items, own, usual)
