"""A scale that is inferred from people's ratings lacks the levels that only machines happened to use."""

from collections.abc import Iterable
from dataclasses import replace
from itertools import takewhile

from dissensus.core.errors import warn
from dissensus.core.messages import listed
from dissensus.core.scale import Scale, as_number

_USUAL_TOPS = (1, 5, 7, 10)
# If the highest level in use has this many ratings, somebody would have chosen one above it.
_WELL_USED = 10


def completed(scale: Scale, top_ratings: int, judged: Iterable[str]) -> Scale:
    """Add the judges' whole numbers that plainly belong: a 1 below 2 to 5, but no 0 or 6 beside 1 to 5."""
    numbers = [as_number(level) for level in scale.levels]
    own = [int(number) for number in numbers if number is not None and number.is_integer()]
    if not scale.ordered or len(own) < len(scale) or not 0 <= own[0] <= own[-1] <= _USUAL_TOPS[-1]:
        return scale
    named = {number for label in judged if (number := as_number(label)) is not None}
    added = [level for level in range(own[-1] > 1, own[-1]) if level in named and level not in own]
    if top_ratings < _WELL_USED or len(own) == 1:
        usual_top = min(top for top in _USUAL_TOPS if top >= own[-1])
        added += takewhile(named.__contains__, range(own[-1] + 1, usual_top + 1))
    if not added:
        return scale
    levels = range(min(own + added), max(own + added) + 1)
    wider = replace(scale, levels=tuple(map(str, levels)))
    warn(
        f"Only judges used {listed(added)}, so the scale was taken to be {wider}. To settle it, pass --scale."
    )
    return wider
