"""Doubts about an inferred scale: levels that are no levels, and rare numbers that change it."""

from collections.abc import Sequence
from math import gcd

import numpy as np
import polars as pl

from dissensus.core.arrays import Floats, Ints
from dissensus.core.errors import DissensusError, warn
from dissensus.core.messages import counted, listed, option
from dissensus.core.ratings import Ratings
from dissensus.core.scale import MAX_LEVELS, Scale, as_number, as_written, level_key, spell
from dissensus.reading.assembly.levels import respell
from dissensus.reading.containers.vectors import as_numbers
from dissensus.reading.layouts.votes import is_joined, made_of
from dissensus.reading.request import Request
from dissensus.reading.sheet import Sheet, first_vote

# The highest levels of the scales that people design, which start at 0 or 1.
_USUAL_TOPS = (1, 2, 3, 4, 5, 7, 10, 100)
_CODES = (-1, -9, -99, -999, 999, 9999)


def check_codes(sheets: Sequence[Sheet], request: Request) -> None:
    """A slider's -1 or 999, before rounding can hide it or it makes for too many levels."""
    names = pl.concat([sheet.votes.labels.names for sheet in sheets])
    scale = request.known_scale
    if len(names) <= 21 or request.nominal or (scale and not request.round_to):
        return
    numbers = np.unique(as_numbers(names, has_decimal_commas=True)[0].fill_nan(None).drop_nulls())
    outside = numbers[(numbers < 0) | (numbers > 100)]
    if not np.isin(outside, _CODES).all() or len(numbers) <= 21 or (numbers.max() <= 1 and -1 in outside):
        return
    low, high = scale.values[[0, -1]] if scale else (0, 100)
    if codes := [
        spell(code) for code in outside if not low <= code <= high and not request.is_missing(spell(code))
    ]:
        _, place = first_vote(sheets, lambda label: spell(label) in codes)
        raise DissensusError(
            f"{place}: {listed(codes)} looks like a code for no answer, since no other rating is below 0 or "
            f"above 100. If so, pass {option(missing=codes)}. If not, list the levels with "
            f"{option('scale')}."
        )


def check_levels(ratings: Ratings, sheets: Sequence[Sheet], request: Request) -> None:
    scale = ratings.scale
    if request.like or not ratings.table.height:
        return
    is_numeric = scale.ordered and None not in map(as_number, scale.levels)
    if request.scale:
        if is_numeric:
            _uneven(scale, request)
        return
    uses = np.einsum("il->l", ratings.counts)
    _no_answers(ratings, uses, request)
    if any(sheet.votes.offered or sheet.question.offered or sheet.question.scale for sheet in sheets):
        return
    if not is_numeric:
        _lists(ratings, request)
    elif not request.round_to:
        _another_range(ratings, uses, request)
        if found := _finer_step(scale, uses) or _far_end(scale.values, uses):
            raise _hinges(scale, uses, *found, sheets, request)


def _uneven(scale: Scale, request: Request) -> None:
    """Thirds that were rounded, as in 0, 0.33, 0.66, 1, are even enough."""
    values = scale.values
    gaps = np.abs(np.diff(values))
    if len(gaps) > 1 and gaps.max() > 1.25 * gaps.min():
        low, high = values.min(), values.max()
        low = min(low, 1) if high <= 10 else low
        fits = bool(not (values % 1).any() and high - low < MAX_LEVELS)
        warn(
            f"The levels {scale} are not evenly spaced, and each gap counts as one step.",
            f"To keep their distances, pass {request.scale_option(f'{spell(low)}..{spell(high)}')}." * fits,
        )


def _no_answers(ratings: Ratings, uses: Ints, request: Request) -> None:
    columns, total = ratings.receipt.columns, ratings.table.height
    used = [level for level, count in zip(ratings.scale.levels, uses, strict=True) if count]
    # A slider's few ratings differ too, but they do not count up as row numbers do.
    are_ids = len(used) == len(uses) > 0.9 * total if ratings.scale.ordered else len(used) > 0.75 * total
    if len(used) >= 15 and are_ids:
        raise DissensusError(
            f"The {total:,} ratings take {len(used):,} different values, as ids or remarks would: "
            f"{listed(used, 4)}. Check {option('rating')}. If they are the levels, list them with "
            f"{option('scale')}."
        )
    if total >= 10 and len(used) == 1 and columns.format and not request.questions:
        warn(
            f"Every answer is {used[0]!r}.",
            f"If the ratings are not in {listed(columns.rating)}, name their field with {option('rating')}.",
        )


def _lists(ratings: Ratings, request: Request) -> None:
    levels, columns = ratings.scale.levels, ratings.receipt.columns
    keys = set(map(level_key, levels))
    if objects := [level for level in levels if level.startswith(("{", '["', "['"))]:
        raise DissensusError(
            f"The levels {listed(objects, 2)} are pieces of JSON. Reach the rating within them by a dotted "
            f"name, as in {option(rating='COLUMN.FIELD')}, or list the levels with {option('scale')}."
        )
    marked = [each for each in levels if is_joined(each) or ("," in each and made_of(each, keys))]
    # One level such as `positive and negative` is a level like any other.
    worded = [each for each in levels if made_of(each, keys)]
    if lists := marked or (worded if worded[1:] else []):
        is_anonymous = columns.layout == "long" and not ratings.raters
        raise DissensusError(
            f"The levels {listed(lists, 3)} look like lists. "
            + f"If a cell holds several raters' ratings, pass {option(layout='list')}. " * is_anonymous
            + f"If a rater may tick several labels, pass {option(multiple=True)}. If they are the levels, "
            f"pass {request.scale_option(as_written(levels))}."
        )


def _another_range(ratings: Ratings, uses: Ints, request: Request) -> None:
    """One rater alone reaches far past the levels that all the others keep to."""
    raters, steps = ratings.rater_index, ratings.steps
    if len(ratings.raters) < 3 or uses.sum() < 30:
        return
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
        is_far = (beyond > 0).mean() >= 0.3 and beyond.max() > max(high - low, 2) / 2
        # On a usual scale of a few levels, that is just a rater with views of their own.
        is_usual = len(uses) <= 7 and _is_usual(ratings.scale.values)
        if len(others) >= 20 and len(own) >= 5 and is_far and not is_usual:
            name, levels = ratings.raters[at_end[0]], ratings.scale.levels
            raise DissensusError(
                f"The rater {name!r} uses {levels[own.min()]} to {levels[own.max()]}, and all the others "
                f"{levels[low]} to {levels[high]}. If that is another scale, or no rater, pass "
                f"{option(drop_rater=name)}. If all had one scale, pass "
                f"{request.scale_option(as_written(levels))}."
            )


def _finer_step(scale: Scale, uses: Ints) -> tuple[Ints, str] | None:
    """Variances are in squared steps, so a step of half the size makes them four times as large."""
    few = max(1, min(uses.sum() // 30, 3), uses.sum() // 200)
    rare = (uses > 0) & (uses <= few)
    # In a small study every level is rare, and only a fraction among whole numbers stands out.
    suspect = rare if uses.sum() >= 100 else rare & (scale.values % 1 != 0)
    others = np.flatnonzero((uses > 0) & ~suspect)
    if len(others) < (
        2 if uses.sum() >= 30 and (scale.values[others] % 1 == 0).all() and (scale.values % 1).any() else 3
    ):
        return None
    if (stride := gcd(*np.diff(others))) < 2:
        return None
    strays = np.flatnonzero(suspect & ((np.arange(len(uses)) - others[0]) % stride != 0))
    if not 0 < uses[strays].sum() <= few:
        return None
    step = scale.values[1] - scale.values[0]
    return strays, f"its step is {spell(step)}, where the others' is {spell(step * stride)}"


def _far_end(values: Floats, uses: Ints) -> tuple[Ints, str] | None:
    """Codes beyond a gap, such as -1 or 9 beside 1 to 5; or a 6 that is far rarer than the 5s foretell."""
    used = np.flatnonzero(uses)
    main = max(np.split(used, np.flatnonzero(np.diff(used) > 1) + 1), key=lambda block: uses[block].sum())
    if len(main) > 21:
        return None
    beyond, is_usual = np.setdiff1d(used, main), _is_usual(values)
    if len(beyond):
        rests = [main] if len(beyond) <= 2 else []
    else:
        rests = [
            rest
            for rest in (main[:-1], main[1:])
            if uses[main].sum() - uses[rest].sum() <= max(1, uses.sum() // 300)
        ]
    for rest in rests:
        # Nobody designs a scale from 2 to 5, so a rare 1 is no stray.
        is_a_scale = values[rest[0]] in (0, 1, -values[rest[-1]]) if len(rest) > 1 else False
        if not is_a_scale and not (len(beyond) and not is_usual and len(rest) > 3):
            continue
        strays = np.setdiff1d(used, rest)
        count = uses[strays].sum()
        edge, inner = uses[rest[[-1, -2]]] if strays[-1] > rest[-1] else uses[rest[:2]]
        # How many ratings the next level would have, if they went on falling as they do.
        expected = edge * min(1, edge / inner)
        is_spoiled = _is_usual(values[rest]) and not is_usual
        if not len(beyond):
            # Most scales run from 1 to 5, and hardly any ends at 11.
            odds = 4 if is_spoiled else 25 if (values[0], values[-1]) == (1, 5) else 12
            is_stray = expected >= count * odds or values[strays[-1]] == 11
        elif is_usual:
            is_stray = expected >= 10 and count <= uses.sum() / 10
        else:
            # A small study on a long scale skips a level or two in its tail.
            is_far = np.abs(strays[:, None] - rest).min(axis=1).max() > 3 and uses.sum() >= 30
            is_code = is_far or values[0] < 0 <= values[rest[0]]
            is_stray = expected >= (2 if is_spoiled else 4) or (len(rest) > 2 and is_code)
        if is_stray:
            gap = ", and nobody chose the levels between" * bool(len(beyond))
            return (
                strays,
                f"all the others lie from {spell(values[rest[0]])} to {spell(values[rest[-1]])}{gap}",
            )
    return None


def _is_usual(values: Floats) -> bool:
    low, high = values[0], values[-1]
    return bool(low == -high or (low in (0, 1) and high in _USUAL_TOPS))


def _hinges(
    scale: Scale, uses: Ints, strays: Ints, why: str, sheets: Sequence[Sheet], request: Request
) -> DissensusError:
    levels = [scale.levels[step] for step in strays]
    _, place = first_vote(sheets, lambda label: spell(respell(label, has_decimal_commas=True)) in levels)
    return DissensusError(
        f"The scale hinges on {counted(int(uses[strays].sum()), 'rating')} of {listed(levels)} (see "
        f"{place}): {why}. If that is a slip or means no answer, pass {option(missing=levels)}. If it is on "
        f"the scale, pass {request.scale_option(as_written(scale.levels))}."
    )
