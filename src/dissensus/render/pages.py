"""From any result to its page and figures, through the module that the result names."""

import importlib
from html import escape
from types import ModuleType
from typing import TYPE_CHECKING

from dissensus.core.criteria import Criteria
from dissensus.core.errors import DissensusError
from dissensus.core.reported import Reported
from dissensus.render.frame import Page, render

if TYPE_CHECKING:
    from dissensus.render.blocks import Chart
    from dissensus.render.charts import Figures


def to_html(result: object, *, redact: bool = False) -> str:
    """The self-contained page that the command writes with `-o`.

    `redact` leaves out texts, the ids of items and raters, and the names of files.

    >>> import dissensus, polars as pl
    >>> ratings = pl.DataFrame({"item": [1, 1, 2, 2], "rating": [1, 2, 3, 3]})
    >>> dissensus.to_html(dissensus.audit(ratings))[:15]
    '<!doctype html>'
    """
    return render(page_of(result, redact=redact), redacted=redact or getattr(result, "is_redacted", False))


def page_of(result: object, *, redact: bool = False) -> Page:
    return _report(result).page(result, redact=redact)


def charts_of(result: object) -> "list[Chart]":
    return _report(result).charts(result)


def figures_of(result: object) -> "Figures":
    from dissensus.render.charts import Figures

    return Figures({chart.name: chart.figure for chart in charts_of(result)})


def in_notebook(result: object) -> str | None:
    """The page in a frame, which keeps its style and scripts apart from the notebook's."""
    if _without_page(result) is not None:
        return None
    page = page_of(result)
    return (
        '<div style="height: 40rem; overflow: hidden; resize: vertical"><iframe sandbox="allow-scripts" '
        f'title="{escape(page.title)}" style="width: 100%; height: 100%; border: 0" '
        f'srcdoc="{escape(render(page, framed=True))}"></iframe></div>'
    )


def _report(result: object) -> ModuleType:
    if (kind := _without_page(result)) is not None:
        raise DissensusError(
            f"The results of audit, compare, evaluate, judges, means and replay have a page and figures, "
            f"not {kind.__name__}."
        )
    return importlib.import_module(f"dissensus.{getattr(result, 'drawn_by', '')}")


def _without_page(result: object) -> type | None:
    """The type of the result, or of a criterion's, that has no page."""
    parts = result.values() if isinstance(result, Criteria) else [result]
    return next((type(part) for part in parts if not isinstance(part, Reported)), None)
