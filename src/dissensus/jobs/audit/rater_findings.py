"""What an audit says of raters and their groups."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any

import polars as pl
from scipy.special import ndtri

from dissensus.core.messages import counted, listed, option
from dissensus.core.scale import Scale
from dissensus.jobs.audit.measures import Measures
from dissensus.jobs.audit.tables import steps
from dissensus.render.blocks import Finding
from dissensus.stats.raters.concerns import Concern
from dissensus.stats.raters.groups import Groups
from dissensus.stats.raters.profiles import gap_that_matters

_SIGNIFICANT = 0.05
_KINDS = {
    "constant": "One answer throughout",
    "unrelated": "Answers unrelated to the items",
    "reversed": "Scale used backwards, or an opposite view",
    "copying": "May be copying",
    "speed": "Implausibly fast",
}


def rater_findings(audit: Measures) -> Iterator[Finding]:
    for part in (_concerns, _bloc, _leaning, _repeats):
        yield from part(audit)
    for column, groups in audit.groups.items():
        yield _groups(column, groups, audit.ratings.scale, significance(audit))


def reason(concern: Concern) -> str:
    """The concern in words, with its evidence."""
    own, usual, items = concern.own, concern.usual, counted(concern.items, "item")
    match concern.kind:
        case "constant":
            evidence = f"{listed([concern.other])} on {own:.0%} of {items}; co-raters chose it on {usual:.0%}"
        case "unrelated" | "reversed":
            evidence = f"a correlation of {own:z.2f} with co-raters on {items}"
            evidence += f", where {usual:z.2f} is typical" if math.isfinite(usual) else ""
        case "copying":
            evidence = (
                f"matches {listed([concern.other])} on {own:.0%} of {items}; others match on {usual:.0%}"
            )
        case "speed":
            evidence = f"a median of {own:,.1f} s on {items}; co-raters took {usual:,.1f} s"
    return f"{_KINDS[concern.kind]}: {evidence}."


def concern_column(concerns: Iterable[Concern]) -> pl.Expr:
    reasons = defaultdict(list)
    for concern in concerns:
        reasons[concern.rater].append(reason(concern))
    joined = {rater: " ".join(each) for rater, each in reasons.items()}
    return pl.col("rater").replace_strict(joined, default=None, return_dtype=pl.String).alias("concern")


def _furthest(raters: pl.DataFrame, leaning: str) -> dict[str, Any]:
    """The rater whose whole interval is furthest to one side, so that a few lucky ratings do not win.

    Their gap is beyond chance, but may be too small to count as a leaning.
    """
    near_end = -pl.col("offset_low") if leaning == "higher" else pl.col("offset_high")
    error = (pl.col("offset_high") - pl.col("offset_low")) / 4
    clear = (
        pl.col("offset") * (1 if leaning == "higher" else -1)
        > -ndtri(_SIGNIFICANT / 5 / max(raters.height, 1)) * error
    )
    leans = pl.col("leaning").eq_missing(leaning)
    chosen = raters.filter(leans | clear).sort(~leans, near_end, maintain_order=True)
    return chosen.row(0, named=True) if chosen.height else {}


def significance(audit: Measures) -> float:
    """Each rater attribute is asked two questions, and a false alarm on any of them is one too many."""
    return _SIGNIFICANT / (2 * max(1, len(audit.groups)))


def _concerns(audit: Measures) -> Iterator[Finding]:
    if not (named := audit.raters["concern"].count()):
        return
    sentences = [
        f"{title}: {listed(names[:8])}{f' and {len(names) - 8:,} more' if names[8:] else ''}."
        for kind, title in _KINDS.items()
        if (names := [each.rater for each in audit.concerns if each.kind == kind])
    ]
    yield Finding(
        f"The work of {named:,} of {counted(audit.raters.height, 'rater')} needs a look.",
        " ".join([*sentences, f"Their ratings still count; `{option('drop_rater')}` leaves a rater out."]),
        "concerns",
    )


def _bloc(audit: Measures) -> Iterator[Finding]:
    if len(audit.bloc) > 1:
        yield Finding(
            f"About {len(audit.bloc):,} raters see some items differently from the rest.",
            f"They agree with each other: a view, and no fault. Among them: {listed(audit.bloc[:5])}.",
            "raters",
        )


def _leaning(audit: Measures) -> Iterator[Finding]:
    raters, scale = audit.raters, audit.ratings.scale
    if "leaning" not in raters.columns or not (judged := raters["offset_low"].count()):
        return
    least, leaning = gap_that_matters(audit.ratings.counts), raters["leaning"].count()
    ends = {side: row for side in ("higher", "lower") if (row := _furthest(raters, side))}
    if leaning:
        named = {side: row for side, row in ends.items() if row["leaning"]}
        sentences = [
            f"{listed([row['rater']])} rates {side} than the typical rater by {steps(gap, scale)}."
            for side, row in named.items()
            if (gap := abs(row["offset"]))
        ]
        who = f"{leaning:,} of {judged:,} raters {'rates' if leaning == 1 else 'rate'}"
        detail = " ".join([*sentences, f"Gaps under {steps(least, scale)} are not counted."])
        yield Finding(f"{who} {' or '.join(named)} than most.", detail, "raters")
        return
    detail = f"Of {counted(judged, 'rater')}, none is shown to be {steps(least, scale)} from the typical one."
    if len(ends) == 2 and (apart := ends["higher"]["offset"] - ends["lower"]["offset"]) >= least:
        higher, lower = (listed([row["rater"]]) for row in ends.values())
        yield Finding(
            f"{higher} rates {steps(apart, scale)} higher than {lower}.",
            f"They are at the two ends. {detail}",
            "raters",
        )
    elif audit.alpha["nominal"] is not None:
        yield Finding("No rater clearly rates much higher or lower than the others.", detail, "raters")


def _repeats(audit: Measures) -> Iterator[Finding]:
    if (repeats := audit.consistency) is None:
        return
    detail = f"That rests on {counted(repeats.repeated, 'repeat')} ({repeats.low:.0%} to {repeats.high:.0%})."
    if repeats.with_others is not None:
        detail += f" On those items they matched their co-raters {repeats.with_others:.0%} of the time"
        detail += ", so part of the disagreement is a steady difference of view." if repeats.steady else "."
    headline = f"Shown an item again, raters gave the same answer {repeats.with_self:.0%} of the time."
    yield Finding(headline, detail, "raters")


def _groups(column: str, groups: Groups, scale: Scale, level: float) -> Finding:
    column = listed([column])
    if groups.between is None:
        return Finding(
            f"The groups of {column} cannot be compared.", "No item was rated by two of them.", "groups"
        )
    apart = groups.table.filter(pl.col("p_value") <= level).sort("p_value", maintain_order=True)
    sentences = [_group_gap(row, scale) for row in apart.head(3).iter_rows(named=True)]
    if groups.p_closer is not None and groups.p_closer <= level:
        sentences.append(f"Raters of one group see the same items more alike (p = {groups.p_closer:.3f}).")
    if sentences:
        return Finding(f"The groups of {column} differ by more than chance.", " ".join(sentences), "groups")
    smallest = min(p for p in (*groups.table["p_value"], groups.p_closer, 1.0) if p is not None)
    return Finding(
        f"No difference between the groups of {column} is beyond chance.",
        f"Against labels shuffled among the {groups.table['raters'].sum():,} raters, the smallest p is "
        f"{smallest:.3f}, and this many tests call for {level:.2g}. "
        "A real difference can hide in a small group.",
        "groups",
    )


def _group_gap(row: dict[str, Any], scale: Scale) -> str:
    gap = row["gap"]
    if "level" in row:
        habit = f"picks {listed([row['level']])} {100 * gap:.0f} points more often"
    else:
        habit = f"rates {steps(abs(gap), scale)} {'higher' if gap > 0 else 'lower'}"
    return f"The group {listed([row['group']])} {habit} than its co-raters (p = {row['p_value']:.3f})."
