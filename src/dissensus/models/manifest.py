"""A manifest's entries and migrations. Every key is spelt out, so that renaming a field changes no format."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from dissensus.core.scale import Scale
from dissensus.core.schema import Columns, Input, Schema

Entry = dict[str, Any]


def schema_entry(schema: Schema) -> Entry:
    columns = schema.columns
    return {
        "name": schema.criterion,
        "scale": _scale_entry(schema.scale),
        "columns": {
            "text": columns.text,
            "item": columns.item,
            "rating": columns.rating,
            "rater": columns.rater,
            "layout": columns.layout,
            "format": columns.format,
            "missing": columns.missing,
            "criterion": columns.criterion,
            "judges": columns.judges,
            "round_to": columns.round_to,
            "cluster": columns.cluster,
            "pair": columns.pair,
            "multiple": columns.multiple,
            "repeats": columns.repeats,
            "literal_verdicts": columns.literal_verdicts,
        },
        "has_text": schema.has_text,
        "has_context": schema.has_context,
        "inputs": [
            {
                "name": each.name,
                "kind": each.kind,
                "criterion": each.criterion,
                "scale": None if each.scale is None else _scale_entry(each.scale),
                "width": each.width,
            }
            for each in schema.inputs
        ],
    }


def read_schema(entry: Entry) -> Schema:
    columns = entry["columns"]
    return Schema(
        scale=_read_scale(entry["scale"]),
        columns=Columns(
            text=tuple(columns["text"]),
            item=tuple(columns["item"]),
            rating=tuple(columns["rating"]),
            rater=columns["rater"],
            layout=columns["layout"],
            format=columns["format"],
            missing=tuple(columns["missing"]),
            criterion=columns["criterion"],
            judges=tuple(columns["judges"]),
            round_to=columns["round_to"],
            cluster=columns["cluster"],
            pair=tuple(columns["pair"]),
            multiple=columns["multiple"],
            repeats=columns["repeats"],
            literal_verdicts=columns.get("literal_verdicts", False),
        ),
        has_context=entry["has_context"],
        has_text=entry["has_text"],
        inputs=tuple(map(_read_input, entry["inputs"])),
        criterion=entry["name"],
    )


def _read_input(entry: Entry) -> Input:
    scale = entry["scale"] and _read_scale(entry["scale"])
    return Input(entry["name"], entry["kind"], entry["criterion"], scale, entry["width"])


def _scale_entry(scale: Scale) -> Entry:
    """With the camps in force, so that a change of the default leaves a saved model's alone."""
    low, high = scale.camp_bounds
    camps = [scale.levels[low - 1], scale.levels[high]] if scale.ordered and len(scale) > 1 else None
    return {"levels": scale.levels, "ordered": scale.ordered, "camps": camps}


def _read_scale(entry: Entry) -> Scale:
    """Camps that are still the default stay unsaid, so that the scale equals one read from a file."""
    scale = Scale(tuple(entry["levels"]), entry["ordered"], entry["camps"] and tuple(entry["camps"]))
    plain = replace(scale, camps=None)
    return plain if plain.camp_bounds == scale.camp_bounds else scale


def _from_1(old: Entry) -> Entry:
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


def _from_2(old: Entry) -> Entry:
    """Format 2 knew nothing of a study's design, kept no caveats, and could not tell an unfamiliar text."""
    design: Entry = {
        "cluster": None,
        "pair": [],
        "multiple": False,
        "repeats": None,
        "literal_verdicts": True,
    }
    state = {"familiarity": None} if old["method"] == "mixture" else {}
    criteria = [
        each
        | {"columns": each["columns"] | design, "state": each["state"] | state, "withheld": [], "caveats": []}
        for each in old["criteria"]
    ]
    return old | {"criteria": criteria}


# By the format that each reads, what gives the next one's manifest. Opening a folder never changes it.
MIGRATIONS: dict[int, Callable[[Entry], Entry]] = {1: _from_1, 2: _from_2}
