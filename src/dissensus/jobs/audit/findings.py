"""An audit's figures as sentences. Each claim is made only where the figures bear it out."""

from collections.abc import Iterator

import polars as pl

from dissensus.core.estimate import Estimate
from dissensus.core.messages import counted, listed, option
from dissensus.core.scale import Scale
from dissensus.jobs.audit.measures import Measures
from dissensus.jobs.audit.rater_findings import rater_findings
from dissensus.render.blocks import Finding
from dissensus.render.numbers import fixed, span, with_span
from dissensus.stats.agreement.coefficients import Agreement, main_alpha
from dissensus.stats.agreement.uncertainty import FEWEST_ITEMS, FEWEST_RATERS
from dissensus.stats.raters.pairs import FEWEST_SHARED

# Krippendorff's own guide is 0.8 to rely on ratings and 0.667 for tentative conclusions.
_VERDICTS = (
    (0.8, "Raters agree well."),
    (0.667, "Raters agree fairly well."),
    (0.4, "Raters agree only in part."),
    (0.1, "Raters agree little."),
)
_NO_BETTER_THAN_CHANCE = 0.25


def findings(audit: Measures) -> list[Finding]:
    return [_agreement(audit), *_parts(audit), *_splits(audit), *rater_findings(audit), *_ceiling(audit)]


def verdict(agreement: Agreement) -> str:
    """Of the raters who took part, so it goes by the interval for these same raters."""
    if (alpha := agreement.same_raters) is None:
        return "Raw agreement is 100%." if agreement.items else "Agreement cannot be measured."
    if not alpha.has_interval:
        return "There are too few items to judge agreement."
    if alpha.high < 0:
        return "Raters agree less than chance would have it."
    if alpha.value < 0.1 or alpha.low <= 0:
        sure = alpha.high < _NO_BETTER_THAN_CHANCE
        return "Raters agree hardly more than by chance." if sure else "Agreement is too uncertain to judge."
    return next(words for least, words in _VERDICTS if round(alpha.value, 2) >= least)


def alpha_notes(agreement: Agreement, scale: Scale) -> list[str]:
    """A line on each alpha that is undefined or likely to surprise. The weightiest comes first."""
    nominal, main, pair = map(agreement.value, ("nominal", main_alpha(scale), "pair"))
    if pair is None or agreement.chance is None:
        return [f"Alpha is undefined: no item has two ratings. If some should, check {option('item')}."]
    if nominal is None or main is None:
        return ["Alpha is undefined: every rating compared is the same level, so chance would agree as well."]
    notes = []
    if pair >= 0.7 and agreement.chance >= 0.55 and main < 0.667:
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
    return [*notes, _uncertain_about(agreement)]


def why_others_differ(agreement: Agreement, scale: Scale) -> str:
    clauses = ["Fleiss's kappa is nominal alpha with each item weighing the same."]
    if agreement.value("cohen_kappa") is None:
        clauses.append(f"Cohen's kappa takes known raters who mostly share {FEWEST_SHARED} items or more.")
    else:
        weights = ", with squared distances" * scale.ordered
        clauses.append(f"Cohen's takes two raters at a time{weights}, and chance from each one's own habits.")
    clauses.append("Gwet's expects less agreement by chance where one level is common, so it runs higher.")
    if scale.ordered:
        clauses.append("The ICC of one rating is close to interval alpha; a panel's mean is steadier.")
    return " ".join(clauses)


def _uncertain_about(agreement: Agreement) -> str:
    if not (pair := agreement.coefficients["pair"]) or not pair.has_interval:
        return f"There are no intervals: they take {FEWEST_ITEMS} items with two ratings or more."
    if agreement.of_raters:
        return "The intervals allow for other items, and for other raters like these."
    return (
        "The intervals allow for other items, rated by these same raters. To allow for other raters too "
        f"takes {FEWEST_RATERS} known ones with a fair share of the work."
    )


def _agreement(audit: Measures) -> Finding:
    agreement, scale = audit.agreement, audit.ratings.scale
    kind, headline = main_alpha(scale), verdict(agreement)
    if (alpha := agreement.coefficients[kind]) is None:
        return Finding(headline, alpha_notes(agreement, scale)[0], "agreement")
    figure = with_span(alpha)
    if agreement.of_raters and (same := agreement.same_raters) and same.has_interval:
        figure = f"{fixed(alpha.value)} ({span(same)} with these raters, {span(alpha)} with others like them)"
    return Finding(
        headline,
        f"{kind.capitalize()} alpha is {figure}, where 0 is chance and 1 is perfect. Two raters of one "
        f"item pick the same level {agreement.value('pair'):.0%} of the time, against "
        f"{agreement.chance:.0%} by chance.",
        "agreement",
    )


def _parts(audit: Measures) -> Iterator[Finding]:
    if (parts := audit.parts) is None:
        return
    column, differences = listed([parts.column]), parts.differences
    if differences.is_empty():
        needs = f"That takes two parts with {FEWEST_ITEMS} items rated twice, and more than one level used."
        yield Finding(f"Agreement cannot be compared by {column}.", needs, "parts")
        return
    widest = differences.sort("beyond_chance", pl.col("difference").abs(), descending=True).row(0, named=True)
    lower, higher, gap, low, high = (widest[key] for key in ("first", "second", "difference", "low", "high"))
    if gap < 0:
        lower, higher, gap, low, high = higher, lower, -gap, -high, -low
    shared, real = widest["shared_items"], differences["beyond_chance"].sum()
    ends = span(Estimate(gap, low, high))
    detail = f"Alpha is {gap:.2f} higher in {listed([higher])} than in {listed([lower])} ({ends})" + (
        f", paired on the {counted(shared, 'item')} in both." if shared else "."
    )
    if differences.height > 1:
        detail += (
            f" Allowing for their number, {real:,} of {differences.height:,} differences "
            f"{'is' if real == 1 else 'are'} beyond chance."
        )
    headline = f"Agreement differs by {column}." if real else f"No difference by {column} is beyond chance."
    yield Finding(headline, detail, "parts")


def _splits(audit: Measures) -> Iterator[Finding]:
    splits, paired = audit.splits, audit.agreement.items
    if splits is None or audit.alpha["nominal"] is None:
        return
    luck = "A small panel can split by luck. A real split keeps an opposition of 0.5 with many raters."
    seen = f"Raters split into camps on {counted(splits.look_polarised or 0, 'item')}"
    if splits.look_polarised and splits.at_least_real:
        real, hidden = round(splits.of_which_real or 0), round(splits.hidden or 0)
        yield Finding(
            f"{seen}, and the split is real on about {max(real, 1):,}.",
            luck
            + f" The panels missed about {hidden:,} more." * bool(hidden)
            + f" With 95% confidence, the study holds at least {splits.at_least_real:,}.",
            "items",
        )
    elif splits.look_polarised:
        yield Finding(f"{seen}, but the data cannot tell that from luck.", luck, "items")
    elif audit.ratings.scale.ordered:
        yield Finding(
            "No item splits its panel into camps.", "None has an opposition of 0.5 or more.", "items"
        )
    if splits.unanimous_would_differ is not None:
        yield Finding(
            f"Raters were unanimous on {splits.unanimous:,} of {counted(paired, 'item')}.",
            f"Even there, two new raters would differ about {splits.unanimous_would_differ:.0%} of the time.",
            "items",
        )


def _ceiling(audit: Measures) -> Iterator[Finding]:
    if (spearman := audit.ceiling.scores.get("variance_spearman")) is None:
        return
    roughly = "roughly" if audit.ceiling.warning else "about"
    ends = audit.ceiling.ranges.get("variance_spearman")
    yield Finding(
        f"Even a perfect model would score {roughly} {spearman:.2f} at ranking items by disagreement.",
        (f"It could be from {span(Estimate(spearman, *ends))}. " if ends else "")
        + f"Panels of {audit.ratings.panel_size} measure an item's variance with some luck. "
        "Judge a model's variance Spearman against this, not 1.",
        "ceiling",
    )
