"""A study's folder: the finished runs, by which it resumes, and its results, tables and figures."""

import io
import json
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from safetensors import SafetensorError
from safetensors.numpy import load, save

from dissensus.core.digests import job_digest
from dissensus.core.outputs import atomic_file, write_text
from dissensus.core.predictions import QUANTITIES, Mixture, Predictions
from dissensus.core.progress import log
from dissensus.core.ratings import Ratings
from dissensus.jobs.compare.lineup import Contender
from dissensus.jobs.compare.result import SIGNS, Comparison
from dissensus.jobs.compare.study import CEILING, Run
from dissensus.render.blocks import Cell, Chart
from dissensus.render.result import to_html

_FORMAT_VERSION = 2
_MARKER = ".dissensus-compare"
_SCORED = ("shares", *QUANTITIES)

# Without their dates, the same study gives the same bytes.
_FIGURE_FORMATS: dict[str, dict[str, None]] = {"png": {}, "pdf": {"CreationDate": None}}


def is_study_folder(folder: Path) -> bool:
    return (folder / _MARKER).is_file()


def claim(folder: Path) -> None:
    write_text(folder / _MARKER, "`dissensus compare` wrote this folder, and may replace its results.\n")


def run_path(folder: Path, data: str, contender: Contender, seed: int) -> Path:
    """Named by a digest of all that decides the run, so that other data or settings never find it."""
    encoders = [each.identity for each in contender.encoders]
    digest = job_digest(_FORMAT_VERSION, version("dissensus"), data, encoders, contender.to_dict())
    return folder / "runs" / f"{contender.name}-seed{seed}-{digest}.safetensors"


def save_run(run: Run, path: Path) -> None:
    arrays = {name: getattr(run.predictions, name) for name in _SCORED}
    arrays |= {"threshold": run.threshold, "panel_size": run.predictions.panel_size}
    if (mixture := run.predictions.mixture) is not None:
        arrays |= {"weights": mixture.weights, "alphas": mixture.alphas}
    present = {name: np.ascontiguousarray(values) for name, values in arrays.items() if values is not None}
    with atomic_file(path) as draft:
        draft.write_bytes(save(present))


def load_run(path: Path, test: Ratings) -> Run | None:
    if not path.exists():
        return None
    try:
        arrays = load(path.read_bytes())
    except SafetensorError:
        log.info(f"{path} is damaged, so that run is done again.")
        return None
    scored: dict[str, Any] = {name: arrays.get(name) for name in _SCORED}
    mixture = Mixture(arrays["weights"], arrays["alphas"]) if "weights" in arrays else None
    threshold, panel_size = (
        arrays[key].item() if key in arrays else None for key in ("threshold", "panel_size")
    )
    return Run(
        Predictions(test.scale, test.items, mixture=mixture, panel_size=panel_size, **scored), threshold
    )


def write_study(result: Comparison, folder: Path) -> None:
    """Replace an earlier study's results, and touch no other file."""
    from dissensus.jobs.evaluate.charts import CHART_NAMES

    drawn = list(result.charts())
    document = result.to_dict()
    texts = {
        "results.json": json.dumps(document, indent=2, allow_nan=False) + "\n",
        "results.csv": result.to_polars().write_csv(),
        "differences.csv": pl.DataFrame(document["differences"]).write_csv(),
        "table.tex": _latex(result),
        "report.html": to_html(result),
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


def _latex(result: Comparison) -> str:
    """Floating tables for `\\input`. None of their words are the user's, so nothing needs escaping."""
    lines = [r"% Needs \usepackage{booktabs}"]
    for table in result.score_tables():
        headers = [text.replace("↑", r"$\uparrow$").replace("↓", r"$\downarrow$") for text in table.headers]
        lines += [r"\begin{table*}", r"\centering\small", rf"\begin{{tabular}}{{l{'r' * len(headers[1:])}}}"]
        lines += [r"\toprule", " & ".join(headers) + r" \\", r"\midrule"]
        for row in table.rows:
            lines += [r"\midrule"] * (row[0] == CEILING) + [" & ".join(map(_latex_cell, row)) + r" \\"]
        caption = (
            f"{table.caption}. {result.design} Bold: the best mean. $\\dagger$: not clearly worse than the "
            f"best. {result.interval_method}"
        ).replace("%", r"\%")
        lines += [r"\bottomrule", r"\end{tabular}", rf"\caption{{{caption}}}", r"\end{table*}", ""]
    return "\n".join(lines)


def _latex_cell(cell: str | Cell) -> str:
    if isinstance(cell, str) or not cell.text:
        return str(cell) or "--"
    figures = cell.text.removeprefix(SIGNS.get(cell.mark, "")).replace("±", r"\pm").replace(",", "{,}")
    marked = {"best": rf"\mathbf{{{figures}}}", "tied": rf"{figures}^\dagger"}
    return f"${marked.get(cell.mark, figures)}$"


def _drawn(chart: Chart, kind: str) -> bytes:
    drawn = io.BytesIO()
    chart.figure.savefig(drawn, format=kind, dpi=200, metadata=_FIGURE_FORMATS[kind])
    return drawn.getvalue()
