"""A replay's charts."""

from collections.abc import Callable, Iterator
from typing import Any

from dissensus.render.blocks import Chart
from dissensus.render.charts import COLOURS, new_axes
from dissensus.stats.spending.planning import Goal
from dissensus.stats.spending.savings import PLANS, WITHOUT_INPUTS, Findings

_STYLES = {
    "raw": (6, "s"),
    WITHOUT_INPUTS: (3, "v"),
    "even": (0, "o"),
    "one_round": (2, "^"),
    "rounds": (1, "D"),
}


def replay_charts(
    findings: Findings, goal: Goal, title: Callable[[str], str], reference: str
) -> Iterator[Chart]:
    """Every policy's error; then the plans against even spending: paired, and so less noisy."""
    (errors_figure, errors), (gaps_figure, gaps) = new_axes(), new_axes()
    unit = 100 if goal.counts_mistakes else 1
    # The constant's error can be twenty times the others', which would flatten them.
    for policy in (each for each in findings.curves if each != "constant"):
        curve, (colour, marker) = findings.curves[policy], _STYLES[policy]
        line: dict[str, Any] = {
            "color": COLOURS[colour],
            "marker": marker,
            "ms": 4,
            "label": title(policy),
        }
        spent = [point.ratings for point in curve]
        errors.plot(spent, [unit * point.error.value for point in curve], **line)
        if policy in PLANS:
            over = [point.over_even for point in curve]
            gaps.plot(spent, [unit * gap.value for gap in over], **line)
            low, high = [unit * gap.low for gap in over], [unit * gap.high for gap in over]
            gaps.fill_between(spent, low, high, color=COLOURS[colour], alpha=0.15, linewidth=0)
    errors.axhline(unit * findings.reference.error.value, color=COLOURS[6], linestyle=":")
    errors.set_ylim(bottom=min(0, errors.get_ylim()[0]))
    errors.set_ylabel(goal.measure.capitalize() + " (%)" * (unit > 1))
    gaps.axhline(0, color=COLOURS[0])
    gaps.set_ylabel("Plan less even spending" + " (points)" * (unit > 1))
    for axes in (errors, gaps):
        axes.set(xlabel="Ratings an item", xticks=range(int(findings.curves["even"][-1].ratings) + 1))
        axes.legend(frameon=False, fontsize="small")
    yield Chart("errors", "Error against ratings spent", f"The dotted line is {reference}.", errors_figure)
    yield Chart(
        "planning",
        "Planning against even spending",
        "Below zero is better. The 95% bands hold at all budgets at once; where one includes zero, these "
        "items do not show a difference.",
        gaps_figure,
    )
