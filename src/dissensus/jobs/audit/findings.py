"""An audit's figures as sentences. Each claim is made only where the figures bear it out."""

from collections.abc import Iterator
from typing import Any

import polars as pl

from dissensus.core.estimate import Estimate
from dissensus.core.messages import counted, listed, option
from dissensus.core.scale import Scale
from dissensus.jobs.audit.measures import Measures
from dissensus.jobs.audit.rater_findings import of_views, of_work
from dissensus.jobs.audit.tables import steps
from dissensus.render.blocks import Finding
from dissensus.render.numbers import clip, fixed, percent, share, span, whole, with_span
from dissensus.stats.agreement.coefficients import Agreement, main_alpha
from dissensus.stats.agreement.parts import Parts
from dissensus.stats.agreement.uncertainty import FEWEST_ITEMS
from dissensus.stats.raters.pairs import FEWEST_SHARED
from dissensus.stats.variance import FEWEST_RATERS

# Krippendorff's own guide is 0.8 to rely on ratings and 0.667 for tentative conclusions.
_VERDICTS = (
    (0.8, "Raters agree well."),
    (0.667, "Raters agree fairly well."),
    (0.4, "Raters agree only in part."),
    (0.1, "Raters agree little."),
)
_NO_BETTER_THAN_CHANCE = 0.25
_NEAR_CHANCE = 0.05
_TAKES_RATERS = (
    f" To allow for other raters too takes {FEWEST_RATERS} known ones with a fair share of the work."
)


def findings(audit: Measures) -> list[Finding]:
    """The answer, then what someone can act on, and only then what describes the study."""
    return [
        _answer(audit),
        *of_work(audit),
        *(_parts(audit.parts, audit.ratings.scale, audit.first_round == 1) if audit.parts else ()),
        *_words(audit),
        *_splits(audit),
        *of_views(audit),
        *_agreement(audit),
        *_ceiling(audit),
    ]


def verdict(agreement: Agreement) -> str:
    """Of the raters who took part, so it goes by the interval for these same raters."""
    if (alpha := agreement.same_raters) is None:
        return "Raw agreement is 100%." if agreement.items else "Agreement cannot be measured."
    if agreement.is_rare:
        return "Other answers are too rare to judge agreement, or any rater, by."
    if not alpha.has_interval:
        few = "items" if agreement.items < FEWEST_ITEMS else "clusters"
        return f"There are too few {few} to judge agreement."
    if alpha.high < 0:
        return "Raters agree less than chance would have it."
    if alpha.value < 0.1 or alpha.low <= 0:
        sure = alpha.high < _NO_BETTER_THAN_CHANCE
        return "Raters agree hardly more than by chance." if sure else "Agreement is too uncertain to judge."
    return next(words for least, words in _VERDICTS if round(alpha.value, 2) >= least)


def agreement_notes(audit: Measures) -> list[str]:
    if _is_withheld(audit):
        return ["Alpha on those items could be far from the study's, and is not given."]
    notes = alpha_notes(audit.agreement, audit.ratings.scale)
    return [each.removesuffix(_TAKES_RATERS) for each in notes] if audit.selection else notes


def _basis(audit: Measures) -> str:
    if audit.first_round == 1:
        return "Agreement is for all the items, as if each had been rated twice."
    return f"Agreement is that of each item's first {audit.first_round} ratings."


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
            "Alpha is low although most pairs agree, because the ratings are skewed: even "
            f"two unrelated ratings match {share(agreement.chance)} of the time."
        )
    if agreement.is_rare:
        return [*notes, "Alpha has no interval: it rests on the few items with a rare answer."]
    if main < -_NEAR_CHANCE:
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


def _is_withheld(audit: Measures) -> bool:
    return audit.selection is not None and not audit.agreement.items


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
        return f"There are no intervals: they take {FEWEST_ITEMS} items, or clusters, with two ratings."
    if agreement.of_raters:
        return "The intervals allow for other items, and for other raters like these."
    return f"The intervals allow for other items, rated by these same raters.{_TAKES_RATERS}"


def _answer(audit: Measures) -> Finding:
    agreement, headline = audit.agreement, verdict(audit.agreement)
    if _is_withheld(audit):
        headline = "Agreement cannot be judged: the items that were rated again are unlike the rest."
    if to_do := list(_to_do(audit))[:3]:
        *most, last = to_do
        sentence = ", ".join(most) + ", and " * bool(most) + last
        headline += f" {sentence[0].upper()}{sentence[1:]}."
    if audit.alpha["nominal"] is None:
        return Finding(headline, agreement_notes(audit)[0], "agreement")
    if agreement.is_rare:
        totals = audit.ratings.counts.sum(axis=0)
        common = listed([audit.ratings.scale.levels[totals.argmax()]])
        detail = f"All but {totals.sum() - totals.max():,} of {totals.sum():,} ratings are {common}."
    elif audit.ticks:
        detail = f"When one rater ticks it, another does {with_span(audit.ticks, share)} of the time."
    elif len(audit.stretches) < len(audit.ratings.scale) and not audit.selection:
        # On a slider, hardly two answers are the same.
        spread = audit.items.select(pl.col("variance").filter(pl.col("n") > 1).mean().sqrt()).item()
        detail = f"Ratings of one item have a standard deviation of {steps(spread, audit.ratings.scale)}."
    else:
        digits = int((agreement.chance or 0) > 0.9)
        pair, chance = (percent(each, digits) for each in (agreement.value("pair"), agreement.chance))
        detail = (
            f"Two raters of one item give the same answer {pair} of the time, against {chance} by chance."
        )
    return Finding(headline, detail, "agreement")


def _to_do(audit: Measures) -> Iterator[str]:
    if named := audit.raters["concern"].count():
        yield f"check the work of {counted(named, 'rater')}"
    if parts := audit.parts:
        tables = [each for each in (parts.differences, parts.levels) if each is not None]
        if any(each["beyond_chance"].any() for each in tables):
            yield f"find out what changes with {listed([parts.column])}"
    if words := [listed([each.word]) for each in audit.words if not each.only_middle]:
        yield f"clarify the guideline for texts with {' or '.join(words[:2])}"
    elif audit.words:
        yield "give raters examples of borderline texts"
    if audit.splits and audit.splits.at_least_real:
        yield f"decide how to treat the {_noun(audit)}s that divide raters"


def _noun(audit: Measures) -> str:
    return "pair" if audit.ratings.units.design.is_paired else "item"


def _agreement(audit: Measures) -> Iterator[Finding]:
    agreement, splits, kind = audit.agreement, audit.splits, main_alpha(audit.ratings.scale)
    if (alpha := agreement.coefficients[kind]) is None or agreement.is_rare:
        return
    figure = with_span(alpha)
    same = agreement.same_raters
    if agreement.of_raters and same and same.has_interval and span(same) != span(alpha):
        figure = f"{fixed(alpha.value)} ({span(same)} with these raters, {span(alpha)} with others like them)"
    detail = "0 is chance and 1 is perfect."
    if audit.selection:
        detail += f" {_basis(audit)}"
    elif splits and splits.unanimous:
        detail += (
            f" Raters were unanimous on {splits.unanimous:,} of {counted(agreement.items, _noun(audit))}"
        )
        if (differ := splits.unanimous_would_differ or 0) >= 0.05 and splits.unanimous >= FEWEST_ITEMS:
            detail += f"; even there, two new ones would differ about {share(differ)} of the time"
        detail += "."
    name = "Alpha" if len(audit.ratings.scale) == 2 else f"{kind.capitalize()} alpha"
    yield Finding(f"{name} is {figure}.", detail, "agreement")


def _words(audit: Measures) -> Iterator[Finding]:
    if not audit.words:
        return
    shown = audit.words[:5]
    middle = [each.word for each in shown if each.only_middle]
    ratio = shown[0].disagreement / max(shown[0].elsewhere, 1e-9)
    much = f"{fixed(ratio, 1)} times as much as" if ratio < 100 else "far more than"
    detail = f"On the {shown[0].texts:,} texts with {listed([shown[0].word])}, they differ {much} elsewhere."
    if middle:
        which = (
            "These only mark"
            if len(middle) == len(shown)
            else f"{listed(middle)} only mark{'s' * (not middle[1:])}"
        )
        detail += f" {which} texts in the middle of the scale, where raters always differ most."
    names = listed(each.word for each in shown) + f" and {len(audit.words) - 5} more" * (len(audit.words) > 5)
    yield Finding(f"Raters disagree more on texts with {names}.", detail, "words")


def _splits(audit: Measures) -> Iterator[Finding]:
    splits, noun = audit.splits, _noun(audit)
    if splits is None or splits.look_polarised is None or audit.agreement.is_rare or audit.selection:
        return
    looking, real, hidden = splits.look_polarised, round(splits.of_which_real or 0), round(splits.hidden or 0)
    seen = f"Raters split into two camps on {counted(looking, noun)}"
    named = (
        f" Most divided: {'; '.join(map(_pair, audit.divided().head(2).to_dicts()))}."
        if noun == "pair"
        else ""
    )
    if fewest := splits.at_least_real:
        detail = (
            f"With 95% confidence, at least {fewest:,} are real."
            if fewest > 1
            else "Luck cannot explain them all."
        )
        detail += f" Small panels hid about {hidden:,} more." * bool(hidden)
        yield Finding(f"{seen}, and the split is real on about {real:,}.", detail + named, "items")
    elif 6 * real > looking:
        detail = f"Panels of {audit.ratings.panel_size} often split by chance; more raters would tell."
        yield Finding(f"{seen}, but the data cannot tell that from luck.", detail + named, "items")
    else:
        luck = f"{looking:,} of {audit.agreement.items:,} panels look split, which luck can explain."
        detail = luck if looking > 1 else "That takes many raters on each side, and fewer in the middle."
        yield Finding(f"No {noun} is shown to split raters into two camps.", detail, "items")


def _pair(row: dict[str, Any]) -> str:
    return f"{listed([row['first']])} against {listed([row['second']])} on {listed([clip(row['item'], 40)])}"


def _parts(parts: Parts, scale: Scale, only_level: bool) -> Iterator[Finding]:
    """A finding for each clear difference. One that is not clear is told beside the first."""
    found = [_in_level(parts.levels, parts.column, scale)] if parts.levels is not None else []
    if not (found := found + [_in_agreement(parts)] * (not only_level)):
        return
    (_, first), *rest = sorted(found, key=lambda each: not each[0])
    unclear = [str(finding) for is_clear, finding in rest if not is_clear]
    yield Finding(first.headline, " ".join([first.detail, *unclear]), "parts")
    yield from (finding for is_clear, finding in rest if is_clear)


def _in_level(levels: pl.DataFrame, column: str, scale: Scale) -> tuple[bool, Finding]:
    column, (row, higher, lower, gap) = listed([column]), _widest(levels)
    if scale.ordered:
        habit = f"Ratings are {steps(gap.value, scale)} higher"
    else:
        habit = f"{listed([row['level']])} is chosen {whole(100 * gap.value)} points more often"
    habit += f" in {higher} than in {lower}"
    ends = span(gap, fixed if scale.ordered and len(scale) > 2 else lambda end: whole(100 * end))
    if row["beyond_chance"]:
        return True, Finding(f"{habit}.", f"Allowing for items and raters: {ends}.{_tally(levels)}", "parts")
    habit += f" ({ends})." if ends else "."
    if row["too_few"]:
        return False, Finding(f"Too few raters to tell whether ratings differ by {column}.", habit)
    return False, Finding(f"Ratings do not clearly differ by {column}.", habit + _among(levels))


def _in_agreement(parts: Parts) -> tuple[bool, Finding]:
    column = listed([parts.column])
    if parts.differences.is_empty():
        needs = f"That takes two parts with {FEWEST_ITEMS} items rated twice, and varied ratings."
        return False, Finding(f"Too few items to tell whether agreement differs by {column}.", needs)
    row, higher, lower, gap = _widest(parts.differences)
    detail = f"Alpha is {fixed(gap.value)} higher in {higher} than in {lower}"
    detail += f" ({span(gap)})." if gap.has_interval else "."
    if row["too_few"]:
        return False, Finding(f"Too few raters to tell whether agreement differs by {column}.", detail)
    if row["beyond_chance"]:
        return True, Finding(f"Agreement differs by {column}.", detail + _tally(parts.differences), "parts")
    return False, Finding(
        f"Agreement does not clearly differ by {column}.", detail + _among(parts.differences)
    )


def _widest(differences: pl.DataFrame) -> tuple[dict[str, Any], str, str, Estimate]:
    """The row, the names of its higher part and its lower, and their gap."""
    order = "beyond_chance", pl.col("low").is_not_null(), pl.col("difference").abs()
    row = differences.sort(order, descending=True, nulls_last=True).row(0, named=True)
    gap = Estimate.from_dict({"value": row["difference"], "low": row["low"], "high": row["high"]})
    if gap.value < 0:
        return row, listed([row["first"]]), listed([row["second"]]), Estimate(-gap.value, -gap.high, -gap.low)
    return row, listed([row["second"]]), listed([row["first"]]), gap


def _among(differences: pl.DataFrame) -> str:
    """Why a gap whose own interval leaves out zero is not clear."""
    row = _widest(differences)[0]
    stands_out = row["low"] is not None and row["low"] * row["high"] > 0
    return " Among so many comparisons, luck can explain that." * stands_out


def _tally(differences: pl.DataFrame) -> str:
    real, count = differences["beyond_chance"].sum(), differences.height
    return f" Of {count:,} such gaps, {real:,} {'is' if real == 1 else 'are'} beyond chance." * (count > 1)


def _ceiling(audit: Measures) -> Iterator[Finding]:
    if (spearman := audit.ceiling.scores.get("variance_spearman")) is None or audit.agreement.is_rare:
        return
    figure = with_span(Estimate(spearman, *audit.ceiling.ranges.get("variance_spearman", ())))
    yield Finding(
        f"Even a perfect model would score {'roughly' if audit.ceiling.warning else 'about'} {figure} at "
        "ranking items by disagreement.",
        f"Panels of {audit.ratings.panel_size} are partly luck. Judge a model's variance Spearman by this.",
        "ceiling",
    )
