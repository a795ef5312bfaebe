"""What callers hand to `predict`, as the items that a model reads."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from dissensus.core.criteria import Criteria
from dissensus.core.cuts import Cut
from dissensus.core.errors import DissensusError, warn
from dissensus.core.items import Items
from dissensus.core.messages import option
from dissensus.core.options import ReadOptions, Source
from dissensus.core.predictions import QUANTITIES
from dissensus.core.ratings import Ratings
from dissensus.core.schema import Schema
from dissensus.reading import iter_items, read_criteria

# An extension at the end, a folder at the start, or one word with a slash or an underscore.
_LIKE_A_PATH = re.compile(r".*\.[A-Za-z]\w{0,7}|([.~]*|\w:)[/\\].*|\S*[/\\_]\S*")


def read_batches(
    source: Source,
    options: ReadOptions,
    like: Mapping[str, Schema],
    *,
    keep: Sequence[str] = (),
    by_rater: bool = False,
) -> Iterator[Items]:
    written = {
        *(column for schema in like.values() for column in schema.scale.columns),
        *QUANTITIES,
        "unfamiliar",
    }
    written |= {"predicted", "criterion"} if len(like) > 1 else {"predicted"}
    if clashes := written.intersection(keep):
        raise collision(clashes)
    return iter_items(source, options, like=like, keep=keep, by_rater=by_rater)


def collision(kept: Iterable[str]) -> DissensusError:
    return DissensusError(f"{option(keep=min(kept))} would collide with a predicted column. Rename it first.")


def items_to_predict(
    given: Any,
    contexts: str | Sequence[str | None] | None,
    keep: Sequence[str],
    options: ReadOptions,
    like: Mapping[str, Schema],
) -> Items:
    """From a text, a list of them, a file, a frame, a matrix of one feature, or ratings."""
    reads_context = any(schema.has_context for schema in like.values())
    is_matrix = isinstance(given, np.ndarray) and given.dtype.kind in "biuf"
    is_ratings = isinstance(given, Ratings | Criteria)
    if not (is_matrix or is_ratings or _is_file_or_frame(given)):
        items = _of_texts(given, contexts)
        if reads_context and contexts is None:
            warn("This model was trained with contexts, and got none. Pass them as `contexts`.")
        if contexts is not None and not reads_context:
            warn("This model was trained without contexts, so it ignores them.")
        if keep or options.keys() - {"verdicts", "feature", "criteria"}:
            raise DissensusError("`keep` and the reading options go with a file or a frame, not a list.")
        if not options.keys() - {"criteria"}:
            return items
        beside = read_batches(items.frame, options | {"item": "item", "text": ["text", "context"]}, like)
        return replace(Items.concat(list(beside)), frame=items.frame)
    if contexts is not None:
        raise DissensusError("`contexts` goes with a list of texts. For a table, name its column in `text`.")
    if is_ratings:
        items = _of_ratings(given, options)
        if not keep:
            if reads_context and not items.has_context:
                warn("This model was trained with contexts, and these ratings have none.")
            return items
        given = items.frame if reads_context and items.has_context else items.frame.drop("context")
    elif is_matrix:
        options = options | {"feature": {_only_feature(like, options): given}}
        given = pl.DataFrame({"item": np.arange(1, len(given) + 1)})
    return Items.concat(list(read_batches(given, options, like, keep=keep)))


def refuse_together(cut: Cut, jury: Sequence[str], by_rater: bool = False) -> None:
    about = {
        f"{option('cut')} is about most raters": cut is not None,
        f"{option('jury')} is about groups": jury,
        f"{option('by_rater')} is about one": by_rater,
    }
    if len(asked := [words for words, given in about.items() if given]) > 1:
        raise DissensusError(f"{' and '.join(asked)}. Use them in separate runs.")


def _is_file_or_frame(source: object) -> bool:
    """A string is one text only where it is plainly no path, so that a mistyped path stays an error."""
    if isinstance(source, str) and not os.path.exists(source):  # noqa: PTH110 (a long text is no OSError here)
        if _LIKE_A_PATH.fullmatch(source):
            raise DissensusError(f"There is no file {source[:80]!r}. If that is a text, put it in a list.")
        return False
    if isinstance(source, list | tuple):
        return any(isinstance(one, os.PathLike) for one in source)
    is_table = hasattr(type(source), "columns") or hasattr(type(source), "column_names")
    return isinstance(source, str | os.PathLike) or is_table


def _of_ratings(ratings: Ratings | Criteria[Ratings], options: ReadOptions) -> Items:
    """Each item of any criterion, once."""
    sets = [each.units for each in read_criteria(ratings, options, keep_unrated=True).values()]
    items = Items.concat(sets)
    items = replace(items, frame=items.frame.select("item", "text", "context"))
    first = items.frame.to_struct().is_first_distinct().to_numpy()
    return items.take(first) if len(sets) > 1 else items


def _only_feature(like: Mapping[str, Schema], options: ReadOptions) -> str:
    names = {each.name for schema in like.values() for each in schema.inputs if not each.is_judge}
    if len(names) != 1 or "feature" in options or any(schema.has_text for schema in like.values()):
        raise DissensusError(
            "A bare matrix suits a model of one feature and no text. Otherwise give the texts or a frame, "
            'and name each feature, as in feature={"name": matrix}.'
        )
    return names.pop()


def _of_texts(texts: str | Sequence[str], contexts: str | Sequence[str | None] | None) -> Items:
    if isinstance(texts, str):
        texts, contexts = [texts], [contexts] if isinstance(contexts, str) else contexts
    if isinstance(contexts, str):
        raise DissensusError("`contexts` takes a list, with one context for each text.")
    texts = list(texts)
    given = [""] * len(texts) if contexts is None else ["" if each is None else each for each in contexts]
    if len(given) != len(texts):
        raise DissensusError(f"There are {len(texts)} texts and {len(given)} contexts. Give one for each.")
    for position, pair in enumerate(zip(texts, given, strict=True)):
        if not all(isinstance(part, str) for part in pair):
            raise DissensusError(f"The text or context at position {position} is not a string: {pair!r:.80}.")
    return Items.of_texts(texts, given)
