"""Does what was read look like a study? If not, warn, with the flags that are likely right.

A check never changes the result. Each looks at a sample or at tallies, so that reading stays quick.
"""

from collections.abc import Sequence

from dissensus.core.errors import warn
from dissensus.core.ratings import Ratings
from dissensus.reading.plausibility import columns, items, levels
from dissensus.reading.request import Request
from dissensus.reading.sheet import Sheet


def check_sheets(sheets: Sequence[Sheet], request: Request) -> None:
    """Before the sheets are put on one scale, which a column of averages or remarks would make fail."""
    for sheet in sheets:
        if doubt := next(columns.doubts(sheet, request), None):
            warn(doubt)
            return


def check(ratings: Ratings, sheets: Sequence[Sheet], request: Request) -> None:
    for doubt in (*items.doubts(ratings, sheets), *levels.doubts(ratings, request)):
        warn(doubt)
