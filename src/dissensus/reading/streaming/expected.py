"""What a model expects of the items, and what the user wants kept beside them."""

from collections import Counter
from collections.abc import Mapping, Sequence

import polars as pl

from dissensus.core.errors import DissensusError, warn
from dissensus.core.items import Items
from dissensus.core.messages import listed
from dissensus.core.progress import log
from dissensus.reading.containers.table import Table
from dissensus.reading.entries import no_text
from dissensus.reading.receipt import verdict_lines
from dissensus.reading.request import Request
from dissensus.reading.roles import Roles
from dissensus.reading.verdicts.judges import Judges
from dissensus.reading.verdicts.replies import Replies, renamed

_OWN_NAMES = ("item", "text", "context")


def check_text(table: Table, roles: Roles, request: Request) -> None:
    schemas = request.likes.values()
    has_other_inputs = request.features or request.arrays or request.judges or request.verdicts is not None
    needs_text = any(schema.has_text for schema in schemas) if schemas else not has_other_inputs
    if needs_text and not roles.text:
        raise no_text(table if roles.texts is None else roles.texts)
    if len(table) and len(roles.text) == 1 and any(schema.has_context for schema in schemas):
        warn_of_no_context(table.name)


def warn_of_no_context(source: str) -> None:
    warn(
        f"The model was trained with context, and {source} has none, so its predictions may be poorer. "
        "Add a column named 'context', or name one with a second --text."
    )


def check_inputs(items: Items, request: Request) -> None:
    items.require(request.inputs)
    if not request.likes:
        return
    read = {each.name for each in request.inputs}
    unused = [name for name in items.features if name not in read]
    if request.verdicts is not None and not any(each.is_judge for each in request.inputs):
        warn("The model was trained without verdicts, so it ignores them.")
    if unused:
        warn(f"The model was trained without the features {listed(unused)}, so it ignores them.")


def judges_for(replies: Sequence[Replies], request: Request) -> Judges:
    """A model's own inputs are all that it can use."""
    replies = renamed(replies, {name: name for name in request.likes}, request.inputs)
    if request.likes:
        wanted = {(each.name, each.criterion) for each in request.inputs if each.is_judge}
        replies = [each for each in replies if (each.judge, each.criterion) in wanted]
    return Judges(replies, request, {name: schema.scale for name, schema in request.likes.items()})


def report_verdicts(judges: Judges, others: Mapping[str, Counter[str]] | None = None) -> None:
    judges.warn_of_losses()
    for line in verdict_lines({**(others or {}), **judges.tally()}):
        log.info(f"Verdicts of {line}")


def kept_columns(table: Table, roles: Roles, request: Request) -> dict[str, pl.Series]:
    kept = {}
    for name in request.keep:
        column = table.require(name, "--keep")
        if column in table.vectors:
            raise DissensusError(f"--keep cannot copy {name!r}, which is read as a vector. Join it by item.")
        is_written = (name == "text" and roles.text[:1] == (column,)) or (
            name == "item" and roles.item == (column,)
        )
        if not is_written:
            kept[f"input_{name}" if name in _OWN_NAMES else name] = table[column]
    return kept
