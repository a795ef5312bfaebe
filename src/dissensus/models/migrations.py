"""Each step turns one format's manifest into the next one's. A folder is never changed by opening it."""

from collections.abc import Callable
from typing import Any

Manifest = dict[str, Any]


def _from_1(old: Manifest) -> Manifest:
    """Format 1 had one criterion, one encoder and no input but the text, and left default camps unsaid."""
    levels, ordered, camps = (old["scale"][key] for key in ("levels", "ordered", "camps"))
    if ordered and camps is None:
        size = max(1, (len(levels) - 1) // 2)
        camps = [levels[size - 1], levels[-size]]
    unchanged = ("has_context", "panel_size", "disagree_threshold", "constant", "data_size", "held_out")
    criterion = {
        "name": "",
        "scale": {"levels": levels, "ordered": ordered, "camps": camps},
        "columns": old["columns"] | {"criterion": None, "judges": [], "round_to": None},
        "has_text": True,
        "inputs": [],
        **{key: old[key] for key in (*unchanged, "held_out_basis", "state")},
    }
    if old["method"] == "mixture":
        criterion["state"] = old["state"] | {"combined": False, "distilled": 0, "worth": {}, "groups": []}
    common = {key: old[key] for key in ("method", "settings", "seed", "files")}
    return common | {"encoders": [old["encoder"]], "criteria": [criterion]}


# By the version that each step reads.
STEPS: dict[int, Callable[[Manifest], Manifest]] = {1: _from_1}
