"""Doubts about the scale: levels that are no levels, and numbers that change what a step means."""

from collections.abc import Iterator
from math import gcd

import numpy as np

from dissensus.core.arrays import Ints
from dissensus.core.messages import listed
from dissensus.core.ratings import Ratings
from dissensus.core.scale import MAX_LEVELS, Scale, as_number, level_key, spell
from dissensus.reading import hints
from dissensus.reading.layouts.labels import is_joined, parts_of
from dissensus.reading.request import Request


def doubts(ratings: Ratings, request: Request) -> Iterator[str]:
    scale = ratings.scale
    if request.like or not ratings.table.height:
        return
    is_numeric = scale.ordered and None not in map(as_number, scale.levels)
    if request.scale:
        yield from _uneven(scale) if is_numeric else ()
        return
    uses = np.einsum("il->l", ratings.counts)
    yield from _no_answers(ratings, uses, request)
    if is_numeric:
        yield from _another_range(ratings, uses) or _finer_step(scale, uses) or _far_end(scale, uses)
    else:
        yield from _lists(ratings)


def _uneven(scale: Scale) -> Iterator[str]:
    """Thirds that were rounded, as in 0, 0.33, 0.66, 1, are even enough."""
    values = scale.values
    gaps = np.abs(np.diff(values))
    if len(gaps) > 1 and gaps.max() > 1.25 * gaps.min():
        low, high = values.min(), values.max()
        low = min(low, 1) if high <= 10 else low
        fits = not (values % 1).any() and high - low < MAX_LEVELS
        yield f"The levels {scale} are not evenly spaced, and each gap counts as one step." + (
            f" To keep their distances, pass --scale {spell(low)}..{spell(high)}." if fits else ""
        )


def _no_answers(ratings: Ratings, uses: Ints, request: Request) -> Iterator[str]:
    columns, total = ratings.receipt.columns, ratings.table.height
    used = [level for level, count in zip(ratings.scale.levels, uses, strict=True) if count]
    # A slider's few ratings differ too, but they do not count up as row numbers do.
    are_ids = len(used) == len(uses) > 0.9 * total if ratings.scale.ordered else len(used) > total / 2
    if len(used) >= 15 and are_ids:
        yield (
            f"The {total:,} ratings take {len(used):,} different values, as ids or remarks would: "
            f"{listed(used, 4)}. Check --rating. If they are the levels, list them with --scale."
        )
    elif total >= 10 and len(used) == 1 and columns.format and not request.questions:
        yield (
            f"Every answer to {listed(columns.rating)} is {used[0]!r}. If the ratings are in another field, "
            "name it with --rating."
        )


def _lists(ratings: Ratings) -> Iterator[str]:
    levels, columns = ratings.scale.levels, ratings.receipt.columns
    keys = set(map(level_key, levels))
    if objects := [level for level in levels if level.startswith(("{", '["', "['"))]:
        yield (
            f"The levels {listed(objects, 2)} are pieces of JSON. Reach the rating within them by a dotted "
            "name, as in --rating COLUMN.FIELD."
        )
    elif lists := [
        each for each in levels if is_joined(each) or ("," in each and keys >= set(parts_of(each)))
    ]:
        if columns.layout == "long" and not ratings.raters:
            remedy = "If a cell holds several ratings, pass --layout list."
        else:
            remedy = f"If a rater chose several labels, pass {hints.flags('--missing', lists[:12])}."
        yield f"The levels {listed(lists, 3)} look like lists. {remedy} If not, list the levels with --scale."


def _another_range(ratings: Ratings, uses: Ints) -> list[str]:
    """One rater alone reaches far past the levels that all the others keep to."""
    raters, steps = ratings.rater_index, ratings.steps
    if len(ratings.raters) < 3 or uses.sum() < 30:
        return []
    for end in np.flatnonzero(uses)[[0, -1]]:
        # In most studies, the first ratings already show two raters at this end.
        if len(set(raters[:1_000][steps[:1_000] == end])) > 1:
            continue
        at_end = raters[steps == end]
        if (at_end != at_end[0]).any() or at_end[0] < 0:
            continue
        own, others = steps[raters == at_end[0]], steps[raters != at_end[0]]
        low, high = others.min(), others.max()
        beyond = np.maximum(own - high, low - own)
        if (
            len(others) >= 20
            and len(own) >= 5
            and (beyond > 0).mean() >= 0.3
            and beyond.max() > max(high - low, 2) / 2
        ):
            name, levels = ratings.raters[at_end[0]], ratings.scale.levels
            return [
                f"The rater {name!r} uses {levels[own.min()]} to {levels[own.max()]}, and all the others "
                f"{levels[low]} to {levels[high]}. If that is another scale, or no rater, pass "
                f"{hints.flags('--drop-rater', [name])}."
            ]
    return []


def _finer_step(scale: Scale, uses: Ints) -> list[str]:
    """Variances are in squared steps, so a step of half the size makes them four times as large."""
    few = max(1, min(uses.sum() // 30, 3), uses.sum() // 200)
    rare = (uses > 0) & (uses <= few)
    whole = scale.values % 1 == 0
    # In a small study every level is rare, and only a fraction among whole numbers stands out.
    suspect = rare if uses.sum() >= 100 else rare & ~whole
    others = np.flatnonzero((uses > 0) & ~suspect)
    if len(others) < 3 or (stride := gcd(*np.diff(others))) < 2:
        return []
    strays = [step for step in np.flatnonzero(suspect) if (step - others[0]) % stride]
    count = uses[strays].sum()
    if not strays or count > few:
        return []
    step = scale.values[1] - scale.values[0]
    odd = [scale.levels[each] for each in strays]
    return [
        f"{'A single rating' if count == 1 else f'Only {count} ratings'}, of {listed(odd, 5)}, "
        f"{'makes' if count == 1 else 'make'} the scale's step {spell(step)} where the others' is "
        f"{spell(step * stride)}, which multiplies every variance by {stride**2}. To leave that out, pass "
        f"{hints.flags('--missing', odd)}. To keep it, list the levels with --scale."
    ]


def _far_end(scale: Scale, uses: Ints) -> list[str]:
    """A 9 beside 1 to 5 is a code for no answer, or a slip."""
    used = np.flatnonzero(uses)
    if len(used) < 4 or uses.sum() < 30:
        return []
    for end, rest in ((used[-1], used[:-1]), (used[0], used[1:])):
        if (
            np.abs(rest - end).min() > 2
            and (np.diff(rest) == 1).all()
            and len(rest) <= 11
            and uses[rest].min() > 1
        ):
            level = scale.levels[end]
            return [
                f"The level {level} lies far from the others, {scale.levels[rest[0]]} to "
                f"{scale.levels[rest[-1]]}, and nobody chose those between. If it means no answer, pass "
                f"--missing {level}. To keep it, list the levels with --scale."
            ]
    return []
