"""A table that is no tool's export: the options say which of its nested keys and entries are rows."""

from collections.abc import Sequence
from dataclasses import replace

from dissensus.core.errors import DissensusError
from dissensus.core.messages import listed, option
from dissensus.core.schema import Columns
from dissensus.reading.cells.paths import globs_along, reach, with_inner_rows
from dissensus.reading.containers.table import Table, matching
from dissensus.reading.formats.export import Asked, Export


def open_plain(table: Table, asked: Asked) -> Export:
    flags, remembered = asked.flags, asked.remembered
    items = [*(flags.text or remembered.text or ["text"]), *(flags.item or remembered.item)]
    ratings = list(asked.questions or remembered.rating or ("rating", "ratings"))
    keys = _keys_that_are_rows(table, asked, items, ratings)
    flat = set(table.columns)
    table = reach(table, asked.names, keys)
    found = [name for name in table.columns if name not in flat and name not in keys.values()]
    ratings = [*ratings, *(name for pattern in ratings for name in matching(pattern, found))]
    splits = filter(None, [*keys.values(), flags.criterion or remembered.criterion, asked.by])
    table = with_inner_rows(table, items, list(splits), ratings, [*asked.names, *found, *keys.values()])
    # With one rating to a cell, a comma between digits can only be a decimal one.
    if flags.layout in ("long", "wide", "slots"):
        table = replace(table, has_decimal_commas=True)
    keys = {glob: name for glob, name in keys.items() if table.has(name)}
    return _with_roles(table, asked, keys, items, [name for name in ratings if table.has(name)])


def _keys_that_are_rows(
    table: Table, asked: Asked, items: Sequence[str], ratings: Sequence[str]
) -> dict[str, str]:
    """Each glob whose keys are raters, systems or the like, with a name for their column."""
    globs = {glob: glob for name in items for glob in globs_along(table, name) if glob != name}
    are_criteria = bool(asked.criteria and not asked.flags.rating)
    along = [globs_along(table, name) for name in ratings]
    for name, own in zip(ratings, along, strict=True):
        # Of criteria, the last glob means several, unless they are all behind it: `w*.polite,w*.useful`.
        is_shared = bool(own) and sum(own[-1] in each for each in along) > 1
        is_named = bool(own) and own[-1] != name and own[-1] in (*asked.names, *globs)
        if own and not (is_shared or is_named) and (are_criteria or _are_levels(table, asked, name)):
            own = own[:-1]
        globs |= {glob: f"{glob.rpartition('.')[0]}.key" if glob == name else glob for glob in own}
    return globs


def _are_levels(table: Table, asked: Asked, path: str) -> bool:
    """Whether a path's last keys are to be columns, as those of counts and of ticked labels are."""
    if path not in globs_along(table, path):
        return False
    if asked.multiple or asked.flags.layout in ("counts", "one-hot", "slots"):
        return True
    scale = asked.scale_of("")
    found = matching(path, reach(table.take(slice(200)), [path]).columns) if scale else []
    return bool(scale and found and all(scale.find(name.rpartition(".")[2]) is not None for name in found))


def _with_roles(
    table: Table, asked: Asked, keys: dict[str, str], items: Sequence[str], ratings: Sequence[str]
) -> Export:
    """Keys that no option names are raters if each holds one rating, and otherwise tell items apart."""
    flags, remembered = asked.flags, asked.remembered
    rater = flags.rater or remembered.rater or next(filter(table.has, ("rater", "raters")), None)
    named = {*items, rater, flags.criterion or remembered.criterion, asked.by}
    free = {glob: name for glob, name in keys.items() if name not in named}
    if not free:
        return Export(table)
    glob, last = max(free.items(), key=lambda pair: len(pair[0]))
    shown = listed(table[last].drop_nulls().unique(maintain_order=True), 3)
    holds_one = asked.multiple or not any(table[name].str.contains(r"^[\[{]").any() for name in ratings)
    has_texts = any(name.startswith(f"{glob}.") for name in items)
    own_items = list(flags.item or flags.text or filter(table.has, items))
    as_items = option(item=[*own_items, last] if own_items else ["ID", last])
    columns = Columns()
    if holds_one and ratings and not (rater or has_texts):
        del free[glob]
        columns = Columns(rater=last)
        table = table.noting(f"The keys {shown} were read as raters. If they are systems, pass {as_items}.")
    elif holds_one and not has_texts and _are_slots(table, last, glob, rater):
        del free[glob]
    elif glob != last:
        raise DissensusError(
            f"In {table.name}, the keys {shown} of {glob!r} may be questions, or systems that were asked one "
            f"question. Pass {option(criteria=glob)} in place of {option('rating')}, or add {as_items}."
        )
    if free:
        table = table.noting(f"Each key of {listed(free)} is an item of its own.")
    return Export(table, columns, item_parts=tuple(free.values()) if own_items else ())


def _are_slots(table: Table, keys: str, glob: str, rater: str | None) -> bool:
    """As `rater1` and `rater2` are, where each says who filled it."""
    is_within = rater is not None and rater.startswith(f"{glob}.")
    return is_within and table[keys].drop_nulls().str.replace(r"\d+$", "").n_unique() == 1
