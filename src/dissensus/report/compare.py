"""A study's folder of results: JSON, CSV, LaTeX, a page and the figures."""

import io
import json
from pathlib import Path

import polars as pl

from dissensus.core.outputs import atomic_file
from dissensus.report import compare_tables as tables
from dissensus.report.figures import CHART_NAMES, Chart, data_chart, prediction_charts
from dissensus.report.page import figure_image, render_page
from dissensus.workflows.compare.result import CEILING, Comparison

PAGE = "report.html"
# Without their dates, the same study gives the same bytes.
_FIGURE_FORMATS: dict[str, dict[str, None]] = {"png": {}, "pdf": {"CreationDate": None}}


def write_study(result: Comparison, folder: Path) -> None:
    """Replace an earlier study's results, and touch no other file."""
    charts = _charts(result)
    document = result.to_dict()
    texts = {
        "results.json": json.dumps(document, indent=2, allow_nan=False) + "\n",
        "results.csv": result.to_polars().write_csv(),
        "differences.csv": pl.DataFrame(document["differences"]).write_csv(),
        "table.tex": tables.latex(result),
        PAGE: _page(result, charts),
    }
    files = {name: text.encode() for name, text in texts.items()} | {
        f"figures/{chart.name}.{kind}": _drawn(chart, kind) for chart in charts for kind in _FIGURE_FORMATS
    }
    for name, content in files.items():
        with atomic_file(folder / name) as draft:
            draft.write_bytes(content)
    # An earlier study on another kind of scale drew other figures.
    for stale in CHART_NAMES - {chart.name for chart in charts}:
        for kind in _FIGURE_FORMATS:
            (folder / "figures" / f"{stale}.{kind}").unlink(missing_ok=True)


def comparison_page(result: Comparison) -> str:
    return _page(result, _charts(result))


def _charts(result: Comparison) -> list[Chart]:
    trials = [
        (split.test.counts, {name: split.runs[name].predictions for name in result.setups})
        for split in result.splits
    ]
    return [data_chart(result.ratings), *prediction_charts(trials, result.ratings.scale)]


def _page(result: Comparison, charts: list[Chart]) -> str:
    reference = tables.reference_row(result)
    others = [row for row in result.scores if row not in (reference, CEILING)]
    return render_page(
        "compare.html",
        result=result,
        files=[Path(name).name for name in result.ratings.receipt.files],
        ceiling=result.splits[0].ceiling,
        scores=tables.score_tables(result),
        differences={row: tables.difference_tables(result, row) for row in [reference, *others]},
        charts=[(chart, figure_image(chart.figure)) for chart in charts],
    )


def _drawn(chart: Chart, kind: str) -> bytes:
    drawn = io.BytesIO()
    chart.figure.savefig(drawn, format=kind, dpi=200, metadata=_FIGURE_FORMATS[kind])
    return drawn.getvalue()
