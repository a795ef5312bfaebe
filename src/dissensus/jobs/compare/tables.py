"""A study's tables, for the terminal, the page and LaTeX."""

from dataclasses import dataclass
from functools import partial

from dissensus.core.estimate import Estimate
from dissensus.jobs.compare.result import CEILING, CONSTANT, Comparison
from dissensus.models.registry import DEFAULT_METHOD
from dissensus.render.blocks import Cell
from dissensus.render.numbers import span, written
from dissensus.stats.scoring.metrics import HIGHER_IS_BETTER, TITLES

# Eight columns fit neither a terminal nor a printed page. The first three are the paper's.
_GROUPS = {
    "Disagreement": ("variance_mse", "variance_spearman", "disagree_f1", "disagree_brier"),
    "Distribution and opposition": ("cross_entropy", "wasserstein", "opposition_mse", "opposition_spearman"),
}


@dataclass(frozen=True)
class Table:
    """A cell's `mark` is "best", "tied" (not clearly worse than the best), "better", "worse" or empty."""

    title: str
    headers: list[str]
    rows: dict[str, list[Cell]]


def score_tables(result: Comparison) -> list[Table]:
    return [
        _table(
            title, metrics, {row: [_score(result, row, name) for name in metrics] for row in result.scores}
        )
        for title, metrics in _groups(result).items()
    ]


def reference_row(result: Comparison) -> str:
    """The row that a reader will first want the others measured against."""
    return DEFAULT_METHOD if DEFAULT_METHOD in result.setups else CONSTANT


def difference_tables(result: Comparison, against: str, *, headline: bool = False) -> list[Table]:
    """Each other row's score less that of the row `against`; with `headline`, on the two chief metrics."""
    groups = {"Differences": ["cross_entropy", "variance_mse"]} if headline else _groups(result)
    rows = [row for row in result.scores if row not in (against, CEILING)]
    return [
        _table(
            title,
            metrics,
            {row: [_difference(result, row, against, name) for name in metrics] for row in rows},
        )
        for title, group in groups.items()
        if (metrics := [name for name in group if name in result.scores[against]])
    ]


def latex(result: Comparison) -> str:
    """Floating tables for `\\input`. None of their words are the user's, so nothing needs escaping."""
    lines = [r"% Needs \usepackage{booktabs}"]
    for table in score_tables(result):
        headers = [text.replace("↑", r"$\uparrow$").replace("↓", r"$\downarrow$") for text in table.headers]
        lines += [r"\begin{table*}", r"\centering\small", rf"\begin{{tabular}}{{l{'r' * len(headers)}}}"]
        lines += [r"\toprule", " & ".join(["Method", *headers]) + r" \\", r"\midrule"]
        for row, cells in table.rows.items():
            lines += [r"\midrule"] if row == CEILING else []
            lines += [" & ".join([row, *map(_latex_cell, cells)]) + r" \\"]
        caption = (
            f"{table.title}. {result.design} Bold: the best mean. $\\dagger$: not clearly worse than the "
            f"best. {result.interval_method}"
        ).replace("%", r"\%")
        lines += [r"\bottomrule", r"\end{tabular}", rf"\caption{{{caption}}}", r"\end{table*}", ""]
    return "\n".join(lines)


def _groups(result: Comparison) -> dict[str, list[str]]:
    judged = [name for name in result.metrics if name not in result.not_judged]
    groups = {title: [name for name in group if name in judged] for title, group in _GROUPS.items()}
    return {"Scores": judged} if len(judged) <= 4 else groups


def _table(title: str, metrics: list[str], rows: dict[str, list[Cell]]) -> Table:
    headers = [f"{TITLES[name]} {'↑' if name in HIGHER_IS_BETTER else '↓'}" for name in metrics]
    return Table(title, headers, {row: cells for row, cells in rows.items() if any(c.text for c in cells)})


def _score(result: Comparison, row: str, metric: str) -> Cell:
    if metric not in result.scores[row]:
        return Cell()
    text, best = str(result.scores[row][metric]), result.best(metric)
    if row == best:
        return Cell(text, mark="best")
    return Cell(
        text, mark="tied" if row != CEILING and result.verdict(row, best, metric) == "unclear" else ""
    )


def _difference(result: Comparison, row: str, against: str, metric: str) -> Cell:
    difference: Estimate | None = result.differences[row, against].get(metric)
    if difference is None:
        return Cell()
    verdict = result.verdict(row, against, metric)
    mark = "" if verdict == "unclear" else verdict
    return Cell(
        f"{mark} {written(difference.value, signed=True)}".strip(),
        span(difference, partial(written, signed=True)),
        mark,
    )


def _latex_cell(cell: Cell) -> str:
    if not cell.text:
        return "--"
    figures = cell.text.replace("±", r"\pm").replace(",", "{,}")
    return {"best": rf"$\mathbf{{{figures}}}$", "tied": rf"${figures}^\dagger$"}.get(
        cell.mark, f"${figures}$"
    )
