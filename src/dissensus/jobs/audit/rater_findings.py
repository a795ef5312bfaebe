"""What an audit says of raters and their groups."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any

import polars as pl
from scipy.special import ndtri

from dissensus.core.estimate import Estimate
from dissensus.core.messages import counted, listed, option
from dissensus.core.scale import Scale
from dissensus.jobs.audit.measures import Measures
from dissensus.jobs.audit.tables import steps
from dissensus.render.blocks import Finding
from dissensus.render.numbers import fixed, share, span, whole, with_span
from dissensus.stats.raters.concerns import Concern
from dissensus.stats.raters.following import FEWEST_TO_JUDGE
from dissensus.stats.raters.groups import Groups
from dissensus.stats.raters.profiles import gap_that_matters

_SIGNIFICANT = 0.05
_FEWEST_REPEATS = 5
_KINDS = {
    "constant": "One answer throughout",
    "unrelated": "Answers unrelated to the items",
    "reversed": "Scale used backwards, or an opposite view",
    "copying": "May be copying",
    "speed": "Implausibly fast",
    "changed": "Changed part-way",
    "gold": "Often wrong on gold",
}


def of_work(audit: Measures) -> Iterator[Finding]:
    """What may be a fault."""
    yield from _concerns(audit)
    if audit.gold:
        right, checks = audit.gold
        lowest = audit.raters.drop_nulls("gold_accuracy").sort("gold_accuracy_high", maintain_order=True)
        detail = ", ".join(
            f"{listed([row['rater']])} ({whole(row['gold_accuracy'] * row['n_gold'])} of {row['n_gold']:,})"
            for row in lowest.head(3).filter(pl.col("gold_accuracy") < right.value).to_dicts()
        )
        headline = f"Raters were right on {with_span(right, share)} of {counted(checks, 'gold check')}."
        yield Finding(headline, f"Lowest: {detail}." * bool(detail), "raters")


def of_views(audit: Measures) -> Iterator[Finding]:
    """What is none."""
    for column, groups in audit.groups.items():
        yield _groups(column, groups, audit.ratings.scale, significance(audit))
    for part in (_bloc, _leaning, _repeats):
        yield from part(audit)


def reason(concern: Concern) -> str:
    """The concern in words, with its evidence."""
    own, usual, items = concern.own, concern.usual, counted(concern.items, "item")
    other = listed([concern.other])
    match concern.kind:
        case "constant":
            times = "all" if own == 1 else f"{whole(own * concern.items)} of"
            evidence = f"{other} on {times} {items}; co-raters chose it on {share(usual)}"
        case "unrelated" | "reversed":
            evidence = f"a correlation of {fixed(own)} with co-raters on {items}"
            evidence += f", where {fixed(usual)} is typical" if math.isfinite(usual) else ""
        case "copying":
            evidence = f"matches {other} on {share(own)} of {items}; others match on {share(usual)}"
        case "speed":
            evidence = f"a median of {fixed(own, 1)} s on {items}; co-raters took {fixed(usual, 1)} s"
        case "gold":
            evidence = f"right on {share(own)} of {items}; others are on {share(usual)}"
        case "changed":
            evidence = _change(concern)
    return f"{_KINDS[concern.kind]}: {evidence}."


def _change(concern: Concern) -> str:
    own, usual, items, since = concern.own, concern.usual, counted(concern.items, "item"), concern.since
    assert since is not None
    match since.how:
        case "constant":
            what = f"{listed([concern.other])} on {items} in a row, against {share(usual)} of those before"
        case "unrelated":
            what = f"answers unrelated to {items}: {share(own)} match a co-rater's, and {share(usual)} did"
        case "shifted":
            side = "higher" if own > usual else "lower"
            what = f"{fixed(abs(own - usual))} steps {side} than before, beside co-raters, on {items}"
    order = "" if since.is_timed else " in the file's order"
    return f"from their rating {since.place:,}{order} (of {listed([since.item])}), {what}"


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
    clear &= pl.col("n_shared") >= FEWEST_TO_JUDGE
    chosen = raters.filter(leans | clear).sort(~leans, near_end, maintain_order=True)
    return chosen.row(0, named=True) if chosen.height else {}


def significance(audit: Measures) -> float:
    """Each rater attribute is asked two questions, and a false alarm on any of them is one too many."""
    return _SIGNIFICANT / (2 * max(1, len(audit.groups)))


def _concerns(audit: Measures) -> Iterator[Finding]:
    if not (named := audit.raters["concern"].count()):
        return
    sentences = [
        f"{title}: {', '.join(names[:8])}{f' and {len(names) - 8:,} more' if names[8:] else ''}."
        for kind, title in _KINDS.items()
        if (names := [_named(each) for each in audit.concerns if each.kind == kind])
    ]
    yield Finding(
        f"The work of {named:,} of {counted(audit.raters.height, 'rater')} needs a look.",
        " ".join([*sentences, f"Their ratings still count; {option('drop_rater')} leaves a rater out."]),
        "concerns",
    )


def _named(concern: Concern) -> str:
    return listed([concern.rater]) + (f" (from rating {concern.since.place:,})" if concern.since else "")


def _bloc(audit: Measures) -> Iterator[Finding]:
    if len(audit.bloc) > 1:
        yield Finding(
            f"About {len(audit.bloc):,} raters see some items differently from the rest.",
            f"They agree with each other: a view, and no fault. Among them: {listed(audit.bloc[:5])}.",
            "raters",
        )


def _leaning(audit: Measures) -> Iterator[Finding]:
    raters, scale = audit.raters, audit.ratings.scale
    if (
        "leaning" not in raters.columns
        or audit.agreement.is_rare
        or audit.selection == "answer"
        or not (judged := raters["offset_low"].count())
    ):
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
    # Offsets are from each pool's own median.
    is_pair = len(ends) == 2 and ends["higher"]["pool"] == ends["lower"]["pool"]
    if is_pair and (apart := ends["higher"]["offset"] - ends["lower"]["offset"]) >= least:
        higher, lower = (listed([row["rater"]]) for row in ends.values())
        yield Finding(
            f"{higher} rates {steps(apart, scale)} higher than {lower}.",
            f"They are at the two ends. {detail}",
            "raters",
        )
    elif audit.alpha["nominal"] is not None:
        yield Finding("No rater clearly rates much higher or lower than the others.", detail, "raters")


def _repeats(audit: Measures) -> Iterator[Finding]:
    if (
        (repeats := audit.consistency) is None
        or repeats.repeated < _FEWEST_REPEATS
        or audit.agreement.is_rare
    ):
        return
    ends = span(Estimate(repeats.with_self, repeats.low, repeats.high), share)
    detail = f"That rests on {counted(repeats.repeated, 'repeat')} ({ends})."
    if repeats.with_others is not None:
        detail += f" On those items they matched their co-raters {share(repeats.with_others)} of the time"
        detail += ", so part of the disagreement is a steady difference of view." if repeats.steady else "."
    headline = f"Shown an item again, raters gave the same answer {share(repeats.with_self)} of the time."
    yield Finding(headline, detail, "raters")


def _groups(column: str, groups: Groups, scale: Scale, level: float) -> Finding:
    column = listed([column])
    if groups.between is None:
        return Finding(
            f"The groups of {column} cannot be compared.", "No item was rated by two of them.", "groups"
        )
    apart = groups.table.filter(pl.col("p_value") <= level).sort("p_value", maintain_order=True)
    sentences = [
        f"{_habit(row, scale)} (p = {fixed(row['p_value'], 3)})." for row in apart.head(3).to_dicts()
    ]
    if (closer := groups.p_closer) is not None and closer <= level:
        sentences.append(f"Raters of one group see the same items more alike (p = {fixed(closer, 3)}).")
    if sentences:
        return Finding(f"The groups of {column} differ by more than chance.", " ".join(sentences), "groups")
    ranked = groups.table.drop_nulls("gap").sort("gap", maintain_order=True).to_dicts()
    if not scale.ordered and groups.least_p <= level:
        gap = f"The widest gap in how often a category is picked is {whole(100 * ranked[-1]['gap'])} points"
    elif groups.widest_gap is None:
        gap = _habit(ranked[-1], scale)
    else:
        higher, lower = (
            listed([ranked[end]["group"]]) for end in ((-1, 0) if groups.widest_gap > 0 else (0, -1))
        )
        gap = f"The group {higher} rates {steps(abs(groups.widest_gap), scale)} higher than {lower}"
    if groups.least_p > level:
        each = groups.table["raters"].to_list()
        sizes = " and ".join(map(str, each)) if len(each) == 2 else f"groups of at most {max(each):,}"
        detail = f"{gap}, but with {sizes} raters, no gap could be beyond chance."
        return Finding(f"Too few raters to tell whether the groups of {column} differ.", detail, "groups")
    smallest = min(p for p in (*groups.table["p_value"], closer, 1.0) if p is not None)
    detail = f"{gap}, which shuffled groups can match (p = {fixed(smallest, 3)}; it would take {level:.2g})."
    return Finding(f"The groups of {column} do not clearly differ.", detail, "groups")


def _habit(row: dict[str, Any], scale: Scale) -> str:
    gap = row["gap"]
    if "level" in row:
        habit = f"picks {listed([row['level']])} {whole(100 * gap)} points more often"
    else:
        habit = f"rates {steps(abs(gap), scale)} {'higher' if gap > 0 else 'lower'}"
    return f"The group {listed([row['group']])} {habit} than its co-raters"
