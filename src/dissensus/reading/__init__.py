"""Files and frames to `Ratings`: the one reader behind every command.

A container (CSV, JSON, ...) yields a `Table` of strings. A format (a tool or a data set) may rearrange it,
and says what it knows as an `Export`. `resolve` settles each column's role, and a layout turns the ratings'
columns into a `Sheet` of votes. The sheets of all the files make a `Study`, with one list of items; each
criterion is then assembled on its own scale, with the items' inputs.
"""

from dissensus.reading.pipeline import as_ratings, read, read_criteria, read_table
from dissensus.reading.receipt import receipt_lines
from dissensus.reading.request import chosen_criteria
from dissensus.reading.streaming.stream import iter_items

__all__ = [
    "as_ratings",
    "chosen_criteria",
    "iter_items",
    "read",
    "read_criteria",
    "read_table",
    "receipt_lines",
]
