"""Does what was read look like a study? If not, warn, with the flags that are likely right."""

from collections.abc import Sequence

from dissensus.core.errors import listed, warn
from dissensus.core.ratings import Ratings
from dissensus.reading.request import Request
from dissensus.reading.sheets.sheet import Sheet


def check(ratings: Ratings, sheets: Sequence[Sheet], request: Request) -> None:
    columns = ratings.receipt.columns
    if len(ratings) == 1 and columns.item and not columns.format:
        warn(f"There is only one item. Check that {listed(columns.item)} identifies items.")
