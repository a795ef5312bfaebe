"""The model card: what a saved model is, how good it is and what it reveals."""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING

from dissensus.models.needs import title

if TYPE_CHECKING:
    from dissensus.core.estimate import Estimate
    from dissensus.models.model import Model, Models

WORTH_MEANING = (
    "Each figure is how far cross entropy rises when that input is missing and the others stay; the interval "
    "is for other items like these. Inputs that say the same are each worth little, so drop one at a time."
)


def write_card(models: "Models") -> str:
    method = next(iter(models.values())).method
    sections = [
        "# A dissensus model",
        "It predicts how the raters of its training data would rate a new text. Other people, or texts of "
        "another kind, may be rated differently: check with `dissensus evaluate` before relying on it.",
    ]
    for name, model in models.items():
        sections += [f"## {_escape(name)}", *_about(model, "###")] if len(models) > 1 else _about(model, "##")
    reveals = dict.fromkeys(sentence for model in models.values() for sentence in model.method.reveals())
    held, one = ("training text", "a text") if method.schema.has_text else ("item id", "an id")
    sections += [
        "## What this folder reveals",
        f"It holds no {held} as such, but it is not anonymous. It has a hash of each one, so anyone "
        f"can check whether {one} that they know was trained on. "
        f"{_escape(' '.join(reveals))} Share it as you would share the data.",
    ]
    return "\n\n".join(sections) + "\n"


def worth_table(worth: "Mapping[str, Estimate]") -> tuple[list[str], list[list[str]]]:
    """Headers and rows, the most valuable input first."""
    rows = [
        [
            name,
            f"{each.value:+z.4f}",
            f"{each.low:+z.4f} to {each.high:+z.4f}",
            "helps" if helps(each) else "no clear gain",
        ]
        for name, each in sorted(worth.items(), key=lambda pair: -pair[1].value)
    ]
    return ["Input", "Worth", "95% interval", ""], rows


def helps(worth: "Estimate") -> bool:
    """A gain too small to show in the table is none."""
    return worth.low >= 5e-5


def _about(model: "Model", heading: str) -> list[str]:
    method, scale, schema = model.method, model.scale, model.schema
    text = ["a text and its context" if schema.has_context else "a text"] if schema.has_text else []
    facts = {
        "Method": method.name,
        "Encoder": "; ".join(
            each.name + (f" at revision {each.revision}" if each.revision else "") for each in method.encoders
        ),
        "Scale": ("" if scale.ordered else "nominal: ") + ", ".join(scale.levels),
        "Input": ", ".join(dict.fromkeys([*text, *map(title, schema.inputs)])),
        "Data": f"{model.data_size['items']:,} items with {model.data_size['ratings']:,} ratings",
        "Panel size for p_disagree": str(model.panel_size),
        "Seed": str(method.seed),
    }
    worth = [f"{heading} What each input is worth", _table(*worth_table(model.worth)), WORTH_MEANING]
    return [
        "\n".join(f"- **{name}:** {_escape(value)}" for name, value in facts.items()),
        *map(_escape, method.details()),
        f"{heading} Held-out figures",
        model.held_out_basis,
        _table(*model.held_out.table()),
        model.held_out.verdict,
        *(worth if model.worth else []),
    ]


def _table(headers: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [headers, ["---"] * len(headers), *rows]
    return "\n".join("| " + " | ".join(map(_escape, row)) + " |" for row in lines)


def _escape(text: str) -> str:
    """Levels and names come from users' files, and must not turn into Markdown or HTML."""
    return re.sub(r"([\\`*\[\]<>|&])", r"\\\1", " ".join(text.split()))
