"""Raters whose answers may ignore the items. One who steadily disagrees holds a view, and is not named."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

import numpy as np
import polars as pl
from scipy.special import bdtr, stdtrit

from dissensus.core.arrays import Bools, Floats
from dissensus.core.ratings import Ratings
from dissensus.stats.raters.changes import Change, How, changes
from dissensus.stats.raters.co_ratings import COMMON, CoRatings
from dissensus.stats.raters.following import FEWEST_TO_JUDGE, following
from dissensus.stats.raters.gold import Checks
from dissensus.stats.raters.pairs import Pairs, copying
from dissensus.stats.raters.profiles import repeated

Kind = Literal["constant", "unrelated", "reversed", "copying", "speed", "changed", "gold"]

_ALARMS = 0.05
_SLIPS = 0.01
_FEWEST_RARE = 30
_HASTY = 0.25
_MAD_TO_SD = 1.4826


@dataclass(frozen=True)
class Point:
    """Where a rater changed: at the `place`-th of all their ratings, from 1, which is of this `item`."""

    how: How
    place: int
    item: str
    is_timed: bool


@dataclass(frozen=True)
class Concern:
    """One reason to look at one rater's work, with its evidence.

    Attributes:
        items: How many items the evidence rests on.
        own: The rater's figure: the share of one level (constant), the correlation with co-raters (unrelated,
            reversed), the share of matches (copying) or of right answers (gold), or the median seconds.
        usual: The same figure for the others. For a change, the two are those of `Change`: after and before.
        other: The level (constant) or the other rater (copying).
    """

    rater: str
    kind: Kind
    items: int
    own: float
    usual: float
    other: str | None = None
    since: Point | None = None


def concerns(
    ratings: Ratings,
    co: CoRatings,
    pairs: Pairs | None,
    offsets: Floats | None,
    order: Floats | None = None,
    checks: Checks | None = None,
) -> tuple[list[Concern], list[str]]:
    """The concerns, and those who depart from the rest together.

    `offsets` is None on a nominal scale. `order` has a number for each rating, which rises with time.
    """
    names, bloc = ratings.raters, list[str]()
    found = [] if checks is None else list(_failing(checks, names))
    if len(co.row) and not co.is_rare:
        of_answers, bloc = _of_answers(ratings, co, offsets, order)
        found += of_answers + ([] if pairs is None else list(_copying(pairs, names)))
    if len(co.row) and "seconds" in ratings.table.columns:
        found += _hasty(co, ratings.table["seconds"].cast(pl.Float64).to_numpy()[co.row], names)
    return found, bloc


def _of_answers(
    ratings: Ratings, co: CoRatings, offsets: Floats | None, order: Floats | None
) -> tuple[list[Concern], list[str]]:
    names, found = ratings.raters, []
    constant, level, share, usual_share = _constant(co)
    for at in np.flatnonzero(constant):
        figures = int(co.shared[at]), float(share[at]), float(usual_share[at])
        found.append(Concern(names[at], "constant", *figures, ratings.scale.levels[level[at]]))

    levelled = None if ratings.units.design.is_paired else offsets
    changed, steady = changes(co, None if order is None else order[co.row], levelled, ~constant), ~constant
    found += [_changed(each, ratings, co, order) for each in changed]
    steady[[each.rater for each in changed]] = False

    follows = following(co, offsets, ~constant)
    # Where other answers are rare for everyone, a rater's few may all miss the co-raters' by luck.
    is_skewed = co.answers.sum(axis=0).max() > COMMON * len(co.row)
    telling = (share <= COMMON) | (co.shared * (1 - share) >= _FEWEST_RARE) | (not is_skewed)
    kinds: dict[Kind, Bools] = {
        "unrelated": follows.unrelated & ~_repeat_themselves(ratings, co),
        "reversed": follows.backwards,
    }
    correlation = follows.correlation if offsets is None else co.correlation
    others = correlation[~(constant | follows.unrelated | follows.backwards) & np.isfinite(correlation)]
    usual = float(np.median(others)) if len(others) else np.nan
    for kind, named in kinds.items():
        found += [
            Concern(names[at], kind, int(co.shared[at]), float(correlation[at]), usual)
            for at in np.flatnonzero(named & steady & telling)
        ]
    return found, [names[at] for at in np.flatnonzero(follows.bloc & steady & telling)]


def _constant(co: CoRatings) -> tuple[Bools, list[int], Floats, Floats]:
    """Who keeps to one level, which, how often, and how often their co-raters chose it.

    Most items may deserve that level, and a rater may fairly leave it half as often as the others do. Where
    they too seldom leave it, a slightly higher bar makes that a twentieth as often.
    """
    level, times, shared = co.answers.argmax(axis=1), co.answers.max(axis=1), np.maximum(co.shared, 1)
    constant = (times >= (1 - _SLIPS) * co.shared) & (co.shared >= FEWEST_TO_JUDGE)
    rows = np.flatnonzero(constant.take(co.rater))
    usual = np.bincount(co.rater[rows], co.others_on(rows, level[co.rater[rows]]), co.raters) / shared
    by_luck = bdtr(co.shared - times, shared.astype(int), (1 - usual) / np.where(usual > COMMON, 20, 2))
    return constant & (by_luck <= _ALARMS / co.raters), level.tolist(), times / shared, usual


def _changed(change: Change, ratings: Ratings, co: CoRatings, order: Floats | None) -> Concern:
    own, first = np.flatnonzero(ratings.rater_index == change.rater), change.rows[0]
    own = own if order is None else own[np.argsort(order[own], kind="stable")]
    place, item = int(np.argmax(own == co.row[first])) + 1, ratings.items["item"][int(co.item[first])]
    level = ratings.scale.levels[co.shown[first]] if change.how == "constant" else None
    figures = len(change.rows), change.after, change.before
    since = Point(change.how, place, item, order is not None)
    return Concern(ratings.raters[change.rater], "changed", *figures, level, since)


def _failing(checks: Checks, names: tuple[str, ...]) -> Iterator[Concern]:
    (failing, usual), asked, hits = checks.failing(), checks.asked, checks.total(checks.right)
    for at in np.flatnonzero(failing):
        yield Concern(names[at], "gold", int(asked[at]), float(hits[at] / asked[at]), float(usual[at]))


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
