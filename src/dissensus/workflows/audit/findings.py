"""An audit's figures as sentences. Each claim is made only where the figures bear it out."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import polars as pl

from dissensus.core.errors import listed
from dissensus.core.scale import Scale
from dissensus.stats.raters.agreement import FEWEST_TO_RESAMPLE, Agreement
from dissensus.stats.raters.groups import Groups

if TYPE_CHECKING:
    from dissensus.workflows.audit.result import Audit

SIGNIFICANT = 0.05

# Krippendorff's own guide is 0.8 to rely on ratings and 0.667 for tentative conclusions.
_VERDICTS = (
    (0.8, "Raters agree well."),
    (0.667, "Raters agree fairly well."),
    (0.4, "Raters agree only in part."),
    (0.1, "Raters agree little."),
    (float("-inf"), "Raters agree hardly more than chance would have it."),
)
_NOISY = 1.1
_ENOUGH_TO_JUDGE = 20


@dataclass(frozen=True)
class Finding:
    topic: str
    headline: str
    detail: str

    def __str__(self) -> str:
        return f"{self.headline} {self.detail}"


def findings(audit: "Audit") -> list[Finding]:
    parts = (_agreement, _splits, _strictness, _habits, _repeats, _groups, _ceiling)
    return [finding for part in parts for finding in part(audit)]


def alpha_notes(agreement: Agreement, scale: Scale) -> list[str]:
    """A line on each alpha that is undefined or likely to surprise. The weightiest comes first."""
    nominal, main = agreement.alpha["nominal"], agreement.alpha[main_alpha(scale)]
    if agreement.pair is None or agreement.chance is None:
        return ["Alpha is undefined: no item has two ratings. If some should, check --item."]
    if nominal is None or main is None:
        return ["Alpha is undefined: every rating compared is the same level, so chance would agree as well."]
    notes = []
    if agreement.pair >= 0.7 and agreement.chance >= 0.55 and main < 0.667:
        notes.append(
            "Alpha is low although most pairs agree, because the ratings are skewed: one level is so common "
            f"that two unrelated ratings match {agreement.chance:.0%} of the time."
        )
    if main < 0:
        notes.append(
            "Alpha below zero means that ratings of one item differ more than ratings of different items. "
            "With many items, look for opposed camps or a rater who reads the scale upside down."
        )
    if main - nominal > 0.15:
        notes.append("Nominal alpha is the lowest because it counts a near miss as a full disagreement.")
    if nominal - main > 0.1:
        notes.append("Nominal alpha is above ordinal: raters who differ tend to differ by several levels.")
    if not scale.ordered:
        notes.append("Ordinal and interval alpha are undefined, as the levels have no order.")
    if agreement.items < FEWEST_TO_RESAMPLE:
        notes.append(
            f"There are no intervals: they take {FEWEST_TO_RESAMPLE} items with two ratings or more."
        )
    return notes


def agreement_rows(agreement: Agreement) -> list[tuple[str, str, str]]:
    """Each measure's title, value and interval, as text."""
    measures = [(kind, f"Alpha, {kind}", value, ".3f") for kind, value in agreement.alpha.items()]
    measures += [("pair", "Pair agreement", agreement.pair, ".1%")]
    return [
        (
            title,
            "undefined" if value is None else format(value, style),
            " to ".join(format(end, style) for end in agreement.intervals[name] or ()),
        )
        for name, title, value, style in measures
    ]


def main_alpha(scale: Scale) -> str:
    return "ordinal" if scale.ordered else "nominal"


def furthest(raters: pl.DataFrame, leaning: str) -> dict[str, Any]:
    """The rater whose whole interval is furthest to one side, so that a few lucky ratings do not win."""
    if "leaning" not in raters.columns:
        return {}
    near_end = -pl.col("strictness_low") if leaning == "strict" else pl.col("strictness_high")
    chosen = raters.filter(pl.col("leaning") == leaning).sort(near_end, maintain_order=True)
    return chosen.row(0, named=True) if chosen.height else {}


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def _agreement(audit: "Audit") -> Iterator[Finding]:
    agreement, kind = audit.agreement, main_alpha(audit.ratings.scale)
    alpha, ends, notes = (
        agreement.alpha[kind],
        agreement.intervals[kind],
        alpha_notes(agreement, audit.ratings.scale),
    )
    if agreement.pair is None:
        yield Finding("agreement", "Agreement cannot be measured.", notes[0])
    elif alpha is None:
        yield Finding("agreement", "Raw agreement is 100%.", notes[0])
    else:
        verdict = next(words for least, words in _VERDICTS if alpha >= least)
        interval = f" ({ends[0]:.2f} to {ends[1]:.2f})" if ends else ""
        yield Finding(
            "agreement",
            "Raters agree less than chance would have it." if alpha < -0.1 else verdict,
            f"{kind.capitalize()} alpha is {alpha:.2f}{interval}, where 0 is chance and 1 is perfect. "
            "Two raters of one item pick the same level "
            f"{agreement.pair:.0%} of the time, against {agreement.chance:.0%} by chance.",
        )


def _splits(audit: "Audit") -> Iterator[Finding]:
    splits, paired = audit.splits, audit.agreement.items
    if splits is None or audit.alpha["nominal"] is None:
        return
    if splits.look_polarised:
        real, hidden = round(splits.of_which_real or 0), round(splits.hidden or 0)
        yield Finding(
            "polarising",
            f"Raters split into camps on {counted(splits.look_polarised, 'item')}, and the split is real "
            f"on {f'about {real:,}' if real else 'probably none'}.",
            "A small panel can split by luck. A real split keeps an opposition of 0.5 with many raters."
            + (f" The panels missed about {hidden:,} more." if hidden else ""),
        )
    elif audit.ratings.scale.ordered:
        yield Finding(
            "polarising", "No item splits its panel into camps.", "None has an opposition of 0.5 or more."
        )
    if splits.unanimous_would_differ is not None:
        yield Finding(
            "agreed",
            f"Raters were unanimous on {splits.unanimous:,} of {counted(paired, 'item')}.",
            f"Even there, two new raters would differ about {splits.unanimous_would_differ:.0%} of the time.",
        )


def _strictness(audit: "Audit") -> Iterator[Finding]:
    raters = audit.raters
    if "leaning" not in raters.columns or not (judged := raters["strictness_low"].count()):
        return
    if not (leaning := raters["leaning"].count()):
        detail = f"Among {counted(judged, 'rater')}, no gap to the co-raters is more than chance explains."
        yield Finding("raters", "No rater clearly rates higher or lower than the others.", detail)
        return
    sides = (("strict", "strictest", "above"), ("lenient", "most lenient", "below"))
    sentences = [
        f"The {title} is {listed([row['rater']])}, {abs(row['strictness']):.2f} steps {side} their co-raters."
        for name, title, side in sides
        if (row := furthest(raters, name))
    ]
    headline = (
        f"{leaning:,} of {judged:,} raters {'rates' if leaning == 1 else 'rate'} steadily higher or lower"
    )
    yield Finding("raters", f"{headline} than the others.", " ".join(sentences))


def _habits(audit: "Audit") -> Iterator[Finding]:
    if "noise" not in audit.raters.columns or audit.raters["noise"].count() < 3:
        return
    enough = pl.col("n_shared") >= _ENOUGH_TO_JUDGE
    # A correlation of three standard errors below zero is seldom luck, even among hundreds of raters.
    opposed = pl.col("correlation") * pl.col("n_shared").sqrt() < -3
    # Where most ratings sit at one end, a rater who leaves it scatters more though they follow the items.
    adrift = (pl.col("correlation").arctanh() + 2 / pl.col("n_shared").sqrt()).tanh() < (
        pl.col("correlation").median() - 0.1
    )
    noisy = (pl.col("noise_low") > _NOISY * pl.col("noise").median()) & adrift & ~opposed
    habits = (
        (
            noisy,
            "much harder to predict than the rest",
            "That can be carelessness, or a steady view of particular items; only repeats tell which.",
        ),
        (
            opposed,
            "steadily opposed to the rest",
            "They go up where others go down: a minority view, or the scale read upside down.",
        ),
    )
    for condition, headline, detail in habits:
        names = audit.raters.filter(enough & condition).sort("noise_low", descending=True)["rater"]
        if len(names):
            subject = f"{counted(len(names), 'rater')} {'is' if len(names) == 1 else 'are'}"
            yield Finding("raters", f"{subject} {headline}.", f"{detail} Start with {listed(names[:3])}.")


def _repeats(audit: "Audit") -> Iterator[Finding]:
    if (repeats := audit.consistency) is None:
        return
    detail = f"That rests on {counted(repeats.repeated, 'repeat')} ({repeats.low:.0%} to {repeats.high:.0%})."
    if repeats.with_others is not None:
        detail += f" On those items they matched their co-raters {repeats.with_others:.0%} of the time"
        steady = repeats.low > repeats.with_others
        detail += ", so part of the disagreement is a steady difference of view." if steady else "."
    headline = f"Shown an item again, raters gave the same answer {repeats.with_self:.0%} of the time."
    yield Finding("raters", headline, detail)


def _groups(audit: "Audit") -> Iterator[Finding]:
    if (groups := audit.groups) is None:
        return
    if groups.between is None:
        yield Finding("groups", "The groups cannot be compared.", "No item was rated by two of them.")
        return
    apart = groups.table.filter(pl.col("p_value") <= SIGNIFICANT).sort("p_value", maintain_order=True)
    sentences = [_group_gap(row) for row in apart.head(3).iter_rows(named=True)]
    closer = groups.p_closer is not None and groups.p_closer <= SIGNIFICANT
    if closer:
        sentences.append(f"Raters of one group see the same items more alike (p = {groups.p_closer:.3f}).")
    if sentences:
        yield Finding("groups", "The groups differ by more than chance.", " ".join(sentences))
    else:
        yield Finding("groups", "No difference between the groups is beyond chance.", _no_difference(groups))


def _group_gap(row: dict[str, Any]) -> str:
    gap = row["gap"]
    if "level" in row:
        habit = f"picks {listed([row['level']])} {100 * gap:.0f} points more often than"
    else:
        habit = f"rates {abs(gap):.2f} steps {'above' if gap > 0 else 'below'}"
    return f"The group {listed([row['group']])} {habit} its co-raters (p = {row['p_value']:.3f})."


def _no_difference(groups: Groups) -> str:
    raters = int(groups.table["raters"].sum())
    return (
        f"Shuffling the labels among the {raters:,} raters often gives gaps as large. "
        "A real difference can hide in a small group."
    )


def _ceiling(audit: "Audit") -> Iterator[Finding]:
    if (spearman := audit.ceiling.scores.get("variance_spearman")) is None:
        return
    roughly = "roughly" if audit.ceiling.warning else "about"
    yield Finding(
        "ceiling",
        f"Even a perfect model would score {roughly} {spearman:.2f} at ranking items by disagreement.",
        f"Panels of {audit.ratings.panel_size} measure an item's variance with some luck. "
        "Judge a model's variance Spearman against this, not 1.",
    )
