"""Files and frames to `Ratings`: the one reader behind every command.

A container (CSV, JSON, ...) yields a `Table` of strings. A format (a tool or a data set) may rearrange it,
and says what it knows as an `Export`. `roles` settles what each column holds, and a layout turns the ratings'
columns into a `Sheet` of votes. `study` takes the sheets of all the files, or of one batch of rows, as far as
one list of items. `pipeline` then assembles each criterion on its own scale; `batches` needs only the items.
"""

from dissensus.reading.batches import iter_items
from dissensus.reading.pipeline import as_ratings, order_of, read, read_criteria, read_table
from dissensus.reading.receipt import receipt_lines
from dissensus.reading.request import chosen_criteria

__all__ = [
    "as_ratings",
    "chosen_criteria",
    "iter_items",
    "order_of",
    "read",
    "read_criteria",
    "read_table",
    "receipt_lines",
]
