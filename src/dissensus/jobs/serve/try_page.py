"""The parts of the try page. Each is drawn whole, by the model that it is about, so none can go stale."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

from markdown_it import MarkdownIt
from markupsafe import Markup

from dissensus.core.predictions import Predictions
from dissensus.core.schema import Input
from dissensus.jobs.serve.disagreement import Disagreement, disagreements
from dissensus.jobs.serve.inputs import Inputs
from dissensus.jobs.serve.schemas import Notice
from dissensus.models.model import Model, Models
from dissensus.render import numbers
from dissensus.render.blocks import Cell, Table
from dissensus.render.numbers import fixed, share
from dissensus.server.web import Templates
from dissensus.stats.shares import are_two_camps, camp_totals

TEMPLATES = Templates("dissensus.jobs.serve")

_SPREADS = {
    "less": "Raters would probably agree more closely than on the average text.",
    "alike": "Expect about as much disagreement as on the average text.",
    "more": "Expect more disagreement than on the average text.",
    "unknown": "This model has not shown that it can tell which texts raters disagree on more.",
}
# Where nearly every panel splits, that chance says nothing.
_NEARLY_ALWAYS = 0.95


def form(models: Models, inputs: Inputs) -> str:
    first = next(iter(models.values()))
    facts = {"Model": f"{first.name} ({first.description})" if first.name else first.description}
    for name, model in models.items():
        size = f"{model.data_size['items']:,} items, {model.data_size['ratings']:,} ratings"
        facts[f"Criterion {name}" if name else "Scale"] = (
            f"{numbers.scale_in_words(model.scale)}; learnt from {size}"
        )
    groups: dict[str, list[Input]] = {}
    for each in inputs.side:
        verdicts = f"Verdicts on {each.criterion}" if each.criterion else "Verdicts"
        groups.setdefault(verdicts if each.is_judge else "Features", []).append(each)
    return TEMPLATES.fragment("try_form.html", facts=facts, groups=groups, card=_card(models.card))


def result(models: Models, predicted: Mapping[str, Predictions], notices: Sequence[Notice]) -> str:
    """For the first of the predicted items."""
    sections = [_section(name, model, predicted[name]) for name, model in models.items()]
    text = next(iter(predicted.values())).items["text"][0]
    return TEMPLATES.fragment("try_result.html", text=text, notices=notices, sections=sections)


def _section(name: str, model: Model, predicted: Predictions) -> dict[str, Any]:
    found, scale = disagreements(model, predicted)[0], model.scale
    return {
        "name": name,
        "scale": scale,
        "is_unfamiliar": predicted.unfamiliar is not None and predicted.unfamiliar[0],
        "headline": "Raters would probably split into two camps."
        if found.is_polarised
        else _SPREADS[found.spread],
        "camps": _of_camps(predicted, found),
        "panel": _panel(model, predicted),
        "shares": None if predicted.shares is None else predicted.shares[0].tolist(),
        "average": model.constant.shares,
        "ranges": [found.ranges[column] for column in scale.columns] if found.ranges else [],
        "spread": None if predicted.variance is None else math.sqrt(predicted.variance[0]),
        "average_spread": math.sqrt(model.constant.variance),
        "mean_range": found.ranges.get("mean"),
        "figures": Table(["", "This text", "Average text"], _figures(model, predicted, found)),
    }


def _of_camps(predicted: Predictions, found: Disagreement) -> str:
    """The bars hold the model's doubt too, so they can show two camps where it expects none."""
    scale = predicted.scale
    if predicted.shares is None or found.p_polarised is None or found.is_polarised:
        return ""
    ends = camp_totals(predicted.shares[0], scale)
    doubt = "the model's doubt about which side raters would take"
    if are_two_camps(*ends, scale):
        if found.is_unpolarised:
            return f"The bars look like two camps, but that shape is mostly {doubt}."
        return f"The bars' shape may be two camps, or {doubt}."
    only_spread = found.spread == "more" and found.is_unpolarised and len(scale) > 2
    return "Two opposed camps are unlikely." * bool(only_spread and not are_two_camps(*ends, scale, least=0))


def _panel(model: Model, predicted: Predictions) -> str:
    if (
        predicted.p_disagree is None
        or min(predicted.p_disagree[0], model.constant.p_disagree) > _NEARLY_ALWAYS
    ):
        return ""
    chance = share(predicted.p_disagree[0])
    return f"The chance that a panel of {model.panel_size} is not unanimous is {chance}."


def _figures(model: Model, predicted: Predictions, found: Disagreement) -> list[list[Cell | str]]:
    """A row a figure: its name, this text's with the model's doubt under it, and the average text's."""

    def with_doubt(name: str, value: float) -> Cell:
        ends = found.ranges.get(name)
        return Cell(fixed(value), "" if ends is None else f"{fixed(ends[0])} to {fixed(ends[1])}")

    rows: list[list[Cell | str]] = []
    average = model.constant
    if predicted.mean is not None:
        mean = float(model.scale.values @ average.shares)
        rows.append(["Mean rating", with_doubt("mean", predicted.mean[0]), fixed(mean)])
    if predicted.variance is not None:
        own = with_doubt("variance", predicted.variance[0])
        rows.append(["Variance, in squared steps", own, fixed(average.variance)])
    if found.p_differ is not None and not model.scale.ordered:
        rows.append(["Chance that two raters differ", share(found.p_differ), share(average.p_differ)])
    if found.p_polarised is not None:
        rows.append(["Chance of two opposed camps", share(found.p_polarised), ""])
    return rows


def _card(markdown: str) -> Markup:
    """Names and levels in it come from users' files, so it may hold no HTML, link or image."""
    parser = MarkdownIt("zero").enable(["heading", "list", "table", "emphasis", "backticks", "escape"])
    tokens = parser.parse(markdown)
    for token in tokens:
        if token.type.startswith("heading"):
            token.tag = f"h{int(token.tag[1]) + 1}"
    return Markup(parser.renderer.render(tokens, parser.options, {}))
