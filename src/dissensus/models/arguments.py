"""What Python callers hand to `Model.predict`, as something that the reader takes."""

import os
import re
from collections.abc import Sequence

import numpy as np

from dissensus.core.cuts import Cut
from dissensus.core.errors import DissensusError
from dissensus.core.items import Items

# An extension at the end, a folder at the start, or one word with a slash or an underscore.
_LIKE_A_PATH = re.compile(r".*\.[A-Za-z]\w{0,7}|([.~]*|\w:)[/\\].*|\S*[/\\_]\S*")


def is_file_or_frame(source: object) -> bool:
    """A string is one text only where it is plainly no path, so that a mistyped path stays an error."""
    if isinstance(source, str) and not os.path.exists(source):  # noqa: PTH110 (a long text is no OSError here)
        if _LIKE_A_PATH.fullmatch(source):
            raise DissensusError(f"There is no file {source[:80]!r}. If that is a text, put it in a list.")
        return False
    if isinstance(source, list | tuple):
        return any(isinstance(one, os.PathLike) for one in source)
    is_table = hasattr(type(source), "columns") or hasattr(type(source), "column_names")
    return isinstance(source, str | os.PathLike) or is_table


def is_matrix(source: object) -> bool:
    return isinstance(source, np.ndarray) and source.dtype.kind in "biuf"


def refuse_together(cut: Cut, jury: Sequence[str], by_rater: bool = False) -> None:
    about = {
        "--cut is about most raters": cut is not None,
        "--jury is about groups": jury,
        "--by-rater is about one": by_rater,
    }
    if len(asked := [words for words, given in about.items() if given]) > 1:
        raise DissensusError(f"{' and '.join(asked)}. Use them in separate runs.")


def items_of_texts(texts: str | Sequence[str], contexts: str | Sequence[str | None] | None) -> Items:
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
