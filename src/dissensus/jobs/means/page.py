"""The page and the figures of `means`."""

from typing import Any

import polars as pl
from matplotlib.ticker import PercentFormatter

from dissensus.jobs.means.result import ASSUMPTION, Means
from dissensus.render import forest
from dissensus.render.blocks import Cell, Chart
from dissensus.render.charts import COLOURS, GREY, label
from dissensus.render.frame import Page
from dissensus.render.numbers import data_facts, whole

_MOST_LEVELS_DRAWN = 6
_MOST_ROWS = 1000


def page(result: Means, *, redact: bool = False) -> Page:
    facts = data_facts(result.ratings, redact=redact)
    facts["Rated"] = f"{int(result.ratings.counts.any(axis=1).sum()):,} of the items"
    facts["Help"] = "; ".join(result.helpers) or "none"
    table, differences = result.in_reading_order(), result.differences
    if differences is not None:
        differences = differences.sort("clear", "low", descending=True, maintain_order=True)
    context = {
        "result": result,
        "assumption": ASSUMPTION,
        "charts": charts(result),
        "table": _means_table(result, table.head(_MOST_ROWS)),
        "differences": None
        if differences is None
        else _differences_table(result, differences.head(_MOST_ROWS)),
        "most_rows": _MOST_ROWS,
    }
    return Page("What people would say", result.answer, facts, "means.html", context, ("means.css",))


def charts(result: Means) -> list[Chart]:
    table = result.in_reading_order()
    title = result.measure.capitalize()
    if "level" not in table.columns:
        return [
            _forest(
                result, table, table.get_column("group", default=pl.Series(["All items"])), "means", title
            )
        ]
    if result.by is None:
        return [_forest(result, table, table["level"], "means", title)]
    common = table.group_by("level", maintain_order=True).agg(pl.col("mean").sum())
    drawn = common.sort("mean", descending=True, maintain_order=True)["level"][:_MOST_LEVELS_DRAWN]
    parts = {level: table.filter(level=level) for level in common["level"] if level in drawn}
    return [
        _forest(result, part, part["group"], f"means/{level}", f"{title}: {level}")
        for level, part in parts.items()
    ]


def _forest(result: Means, table: pl.DataFrame, names: pl.Series, name: str, title: str) -> Chart:
    shown = table.head(forest.MOST_ROWS)
    figure, axes = forest.new_forest(names.head(forest.MOST_ROWS).to_list(), 0.3)
    alone = shown.select("human_mean", "human_low", "human_high").rows()
    if result.helpers:
        forest.draw_intervals(
            axes, shown.select("mean", "low", "high").rows(), COLOURS[0], "With help", offset=-0.16
        )
        forest.draw_intervals(axes, alone, GREY, "Ratings alone", offset=0.16, marker="s")
        forest.add_legend(figure)
    else:
        forest.draw_intervals(axes, alone, COLOURS[0], "Ratings alone")
    axes.set_xlabel(label(title, 36))
    if result.is_share:
        axes.xaxis.set_major_formatter(PercentFormatter(1))
    more = f" These are the first {shown.height} of {table.height:,}." if shown.height < table.height else ""
    overlap = " Groups whose intervals overlap may still differ clearly." if result.by else ""
    return Chart(name, title, f"Lines are 95% intervals.{overlap}{more}", figure)


def _means_table(result: Means, table: pl.DataFrame) -> tuple[list[str], list[list[Any]], None, int]:
    keys = [name for name in ("group", "level") if name in table.columns]
    answers = {"Estimate": "", "Ratings alone": "human_"} if result.helpers else {"Estimate": ""}
    rows = [
        [
            *([row[key] for key in keys] or ["All items"]),
            *(
                Cell(
                    result.figure(row[f"{of}mean"]),
                    result.span(row[f"{of}low"], row[f"{of}high"]),
                    "" if of else "strong",
                )
                for of in answers.values()
            ),
            f"{whole(row['rated'])} of {whole(row['items'])}",
        ]
        for row in table.to_dicts()
    ]
    heads = [result.by or "" if key == "group" else "Level" for key in keys] or [""]
    return [*heads, *answers, "Items rated"], rows, None, len(heads)


def _differences_table(result: Means, table: pl.DataFrame) -> tuple[list[str], list[list[Any]], None, int]:
    keys = [name for name in ("higher", "lower", "level") if name in table.columns]
    rows = [
        [
            *(row[key] for key in keys),
            Cell(result.figure(row["difference"]), result.span(row["low"], row["high"])),
            Cell("clear", mark="strong") if row["clear"] else "not shown",
        ]
        for row in table.to_dicts()
    ]
    return [*map(str.capitalize, keys), "Difference", "Verdict"], rows, None, len(keys)
