"""The page and figures of a replay."""

from typing import Any

from dissensus.jobs.budget.replay_result import WITHOUT_INPUTS, Replay
from dissensus.render.blocks import Chart
from dissensus.render.charts import COLOURS, new_axes
from dissensus.render.frame import Page
from dissensus.render.numbers import data_facts

_STYLES = {
    "raw": (COLOURS[6], "s"),
    WITHOUT_INPUTS: (COLOURS[3], "v"),
    "even": (COLOURS[0], "o"),
    "one_round": (COLOURS[2], "^"),
    "rounds": (COLOURS[1], "D"),
}


def page(replay: Replay, *, redact: bool = False) -> Page:
    setup = replay.setup
    read = ["the texts"] * replay.ratings.has_text + [f"the {replay.inputs}"] * bool(replay.inputs)
    facts = {
        "Goal": "Each item's distribution of ratings"
        if setup.cut is None
        else f"Do most raters choose {setup.cut} or above?",
        "Model": f"The default, on {' and '.join(read) or 'the ratings alone'}",
        "Replayed": f"{setup.items:,} items",
    }
    return Page(
        "What fewer ratings would have given",
        replay.verdict()[0],
        data_facts(replay.ratings, redact=redact) | facts,
        "replay.html",
        {"replay": replay, "setup": setup, "charts": charts(replay)},
    )


def charts(replay: Replay) -> list[Chart]:
    """Every policy's error; then the plans against even spending, which is paired and so far less noisy."""
    (errors_figure, errors), (gaps_figure, gaps) = new_axes(), new_axes()
    unit = 1 if replay.setup.cut is None else 100
    for policy, curve in replay.curves.items():
        # The constant's error can be twenty times the others', which would flatten them.
        if policy == "constant":
            continue
        colour, marker = _STYLES[policy]
        spent = [point.ratings for point in curve]
        line: dict[str, Any] = {
            "color": colour,
            "marker": marker,
            "markersize": 4,
            "label": replay.title(policy),
        }
        errors.plot(spent, [unit * point.error.value for point in curve], **line)
        if policy in ("one_round", "rounds"):
            over = [point.over_even for point in curve]
            gaps.plot(spent, [unit * gap.value for gap in over], **line)
            low, high = [unit * gap.low for gap in over], [unit * gap.high for gap in over]
            gaps.fill_between(spent, low, high, color=colour, alpha=0.15, linewidth=0)

    target = next(point.error.value for point in replay.curves["raw"] if point.ratings == replay.setup.panel)
    errors.axhline(unit * target, color=COLOURS[6], linestyle=":")
    errors.set_ylim(bottom=min(0, errors.get_ylim()[0]))
    errors.set_ylabel(replay.measure + ("" if unit == 1 else " (%)"))
    gaps.axhline(0, color=_STYLES["even"][0])
    gaps.set_ylabel("Plan less even spending" + ("" if unit == 1 else " (points)"))
    for axes in (errors, gaps):
        axes.set(xlabel="Ratings an item", xticks=range(replay.setup.on_sale + 1))
        axes.legend(frameon=False, fontsize="small")
    return [
        Chart(
            "errors", "Error against ratings spent", f"The dotted line is {replay.reference}.", errors_figure
        ),
        Chart(
            "planning",
            "Planning against even spending",
            "Below zero is better. The 95% bands hold at all budgets at once; where one includes zero, these "
            "items do not show a difference.",
            gaps_figure,
        ),
    ]
