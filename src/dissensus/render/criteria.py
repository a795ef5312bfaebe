"""Several criteria's results as one page: a section for each."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any

from dissensus.core.criteria import Criteria
from dissensus.render.frame import Page
from dissensus.render.pages import charts_of, page_of

if TYPE_CHECKING:
    from dissensus.render.blocks import Chart


def page(results: Criteria[Any], *, redact: bool = False) -> Page:
    """It opens with each criterion's answer. To open with more, `replace` its `answer` and `template`."""
    pages = {name: page_of(result, redact=redact) for name, result in results.items()}
    first = next(iter(pages.values()))
    shared = {
        label: fact
        for label, fact in first.facts.items()
        if all(each.facts.get(label) == fact for each in pages.values())
    }
    hidden = {*shared, "Criterion"}
    sections = {
        name: replace(each, facts={label: fact for label, fact in each.facts.items() if label not in hidden})
        for name, each in pages.items()
    }
    return Page(first.title, "", shared, sections=sections)


def charts(results: Criteria[Any]) -> "list[Chart]":
    return [
        replace(chart, name=f"{name}/{chart.name}")
        for name, result in results.items()
        for chart in charts_of(result)
    ]
