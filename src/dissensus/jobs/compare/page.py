"""A study's folder of results: JSON, CSV, LaTeX, a page and the figures."""

import io
import json
from pathlib import Path
from typing import Any

import polars as pl

from dissensus.core.outputs import atomic_file
from dissensus.jobs.compare import tables
from dissensus.jobs.compare.result import CEILING, Comparison
from dissensus.jobs.evaluate.figures import CHART_NAMES, data_chart, prediction_charts
from dissensus.render.blocks import Cell, Chart
from dissensus.render.frame import Page, render
from dissensus.render.numbers import clip, data_facts
from dissensus.stats.scoring.meaning import explained

PAGE = "report.html"
# Without their dates, the same study gives the same bytes.
_FIGURE_FORMATS: dict[str, dict[str, None]] = {"png": {}, "pdf": {"CreationDate": None}}


def write_study(result: Comparison, folder: Path) -> None:
    """Replace an earlier study's results, and touch no other file."""
    drawn = charts(result)
    document = result.to_dict()
    texts = {
        "results.json": json.dumps(document, indent=2, allow_nan=False) + "\n",
        "results.csv": result.to_polars().write_csv(),
        "differences.csv": pl.DataFrame(document["differences"]).write_csv(),
        "table.tex": tables.latex(result),
        PAGE: render(_page(result, drawn, redact=False)),
    }
    files = {name: text.encode() for name, text in texts.items()} | {
        f"figures/{chart.name}.{kind}": _drawn(chart, kind) for chart in drawn for kind in _FIGURE_FORMATS
    }
    for name, content in files.items():
        with atomic_file(folder / name) as draft:
            draft.write_bytes(content)
    # An earlier study on another kind of scale drew other figures.
    for stale in CHART_NAMES - {chart.name for chart in drawn}:
        for kind in _FIGURE_FORMATS:
            (folder / "figures" / f"{stale}.{kind}").unlink(missing_ok=True)


def page(result: Comparison, *, redact: bool = False) -> Page:
    return _page(result, charts(result), redact=redact)


def charts(result: Comparison) -> list[Chart]:
    trials = [
        (split.test.counts, {name: run.predictions for name, run in split.runs.items()})
        for split in result.splits
    ]
    drawn = prediction_charts(trials, result.ratings.scale, without=result.not_judged)
    return [data_chart(result.ratings), *drawn]


def _page(result: Comparison, drawn: list[Chart], *, redact: bool) -> Page:
    reference = tables.reference_row(result)
    others = [row for row in result.scores if row not in (reference, CEILING)]
    facts = data_facts(result.ratings, redact=redact)
    return Page(
        "Comparison of methods",
        result.answer,
        facts | {"Methods": ", ".join(result.setups), "Design": result.design},
        "compare.html",
        {
            "result": result,
            "ceiling": result.splits[0].ceiling,
            "scores": tables.score_tables(result),
            "not_judged": explained(result.not_judged),
            "differences": {row: tables.difference_tables(result, row) for row in [reference, *others]},
            "charts": drawn,
            "setups": [_setup_row(name, setup, redact) for name, setup in result.setups.items()],
        },
    )


def _setup_row(name: str, setup: dict[str, Any], redact: bool) -> list[object]:
    # An encoder may be a folder, whose place is no business of the page's readers.
    encoders = [
        "n-grams" if each == "none" else Path(each).name
        for each in (setup["encoder"], *setup["more_encoders"])
    ]
    inputs = setup["inputs"]
    beside = f"and {len(inputs)} other inputs" if redact and inputs else ", ".join(inputs)
    settings = ", ".join(f"{key}={value}" for key, value in setup["settings"].items())
    return [name, Cell(", ".join(encoders), clip(beside, 400)), "" if redact else settings]


def _drawn(chart: Chart, kind: str) -> bytes:
    drawn = io.BytesIO()
    chart.figure.savefig(drawn, format=kind, dpi=200, metadata=_FIGURE_FORMATS[kind])
    return drawn.getvalue()
