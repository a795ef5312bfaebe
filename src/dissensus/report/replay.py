"""The page of a replay."""

from dissensus.report.page import COLOURS, figure_image, new_figure, render_page
from dissensus.workflows.spending.replay_result import Replay

_STYLES = {
    "raw": (COLOURS[6], "s"),
    "even": (COLOURS[0], "o"),
    "one_round": (COLOURS[2], "^"),
    "rounds": (COLOURS[1], "D"),
}


def replay_page(replay: Replay) -> str:
    return render_page("replay.html", replay=replay, setup=replay.setup, figure=_figure(replay))


def _figure(replay: Replay) -> str:
    """Left, every policy's error. Right, plans against even spending: paired, so far less noisy."""
    figure = new_figure(10.5, 4.2)
    errors, differences = figure.subplots(1, 2)
    unit = 1 if replay.setup.cut is None else 100
    for policy, curve in replay.curves.items():
        # The constant's error can be twenty times the others', which would flatten them.
        if policy == "constant":
            continue
        colour, marker = _STYLES[policy]
        spent = [point.ratings for point in curve]
        line = {"color": colour, "marker": marker, "markersize": 4, "label": replay.title(policy)}
        errors.plot(spent, [unit * point.error.value for point in curve], **line)
        if policy in ("one_round", "rounds"):
            gaps = [point.over_even for point in curve]
            differences.plot(spent, [unit * gap.value for gap in gaps], **line)
            low, high = [unit * gap.low for gap in gaps], [unit * gap.high for gap in gaps]
            differences.fill_between(spent, low, high, color=colour, alpha=0.15, linewidth=0)

    target = next(point.error.value for point in replay.curves["raw"] if point.ratings == replay.setup.panel)
    errors.axhline(unit * target, color=COLOURS[6], linestyle=":", label=replay.reference.capitalize())
    errors.set_ylim(bottom=min(0, errors.get_ylim()[0]))
    errors.set(title="Error against ratings spent", ylabel=replay.measure + ("" if unit == 1 else " (%)"))
    differences.axhline(0, color=_STYLES["even"][0], label=replay.title("even"))
    differences.set(
        title="Plan less even spending (below zero is better)",
        ylabel="Difference" + ("" if unit == 1 else " (percentage points)"),
    )
    for axes in (errors, differences):
        axes.set(xlabel="Ratings an item", xticks=range(replay.setup.on_sale + 1))
        axes.spines[["top", "right"]].set_visible(False)
        axes.legend(frameon=False, fontsize="small")
    return figure_image(figure)
