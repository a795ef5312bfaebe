"""What `judges` found, in plain words."""

from typing import TYPE_CHECKING, Literal

import numpy as np
import polars as pl
from scipy.special import ndtri

from dissensus.core.estimate import Estimate
from dissensus.jobs.judges.judge import FEWEST_TO_CALIBRATE, Judge
from dissensus.stats.alt_test import FEWEST_ITEMS

if TYPE_CHECKING:
    from dissensus.jobs.judges.result import Judges

Standing = Literal["yes", "no", "not shown", "untested"]


def standing(judge: Judge, margin: float) -> Standing:
    """Not passing proves nothing by itself: "no" takes a shortfall clearly beyond the margin."""
    if judge.test is None:
        return "untested"
    if judge.test.passes:
        return "yes"
    return "no" if judge.shortfall and judge.shortfall.low > margin else "not shown"


def answer(result: "Judges") -> str:
    constant = result.constant_test
    is_hollow = constant and constant.passes and any(each.passes for each in result.judges.values())
    return _who_passes(result) + (
        f" But always answering {result.constant!r} passes too." if is_hollow else ""
    )


def _who_passes(result: "Judges") -> str:
    found = list(result.judges.values())
    if len(found) == 1:
        return headline(found[0], result.margin)
    if passing := [each.name for each in found if each.passes]:
        if len(passing) == len(found):
            return f"All {len(found)} judges can stand in for a rater. {passing[0]} ranks first."
        if len(passing) > 3:
            return f"{len(passing)} of {len(found)} judges can stand in for a rater, led by {passing[0]}."
        return f"Of {len(found)} judges, {_joined(passing)} can stand in for a rater."
    standings = {standing(each, result.margin) for each in found}
    if standings == {"untested"}:
        closest = f" {found[0].name} agrees most with people." if found[0].agreement.overall else ""
        return f"These ratings cannot tell whether a judge can stand in for a rater.{closest}"
    verb = "can" if standings == {"no"} else "is shown to be able to"
    return f"None of the {len(found)} judges {verb} stand in for a rater. {found[0].name} comes closest."


def verdict(result: "Judges", judge: Judge) -> str:
    return f"{headline(judge, result.margin)} {grounds(result, judge)}"


def headline(judge: Judge, margin: float) -> str:
    return {
        "yes": "{} can stand in for a rater.",
        "no": "{} cannot stand in for a rater.",
        "not shown": "{} is not shown to be able to stand in for a rater.",
        "untested": "These ratings cannot tell whether {} can stand in for a rater.",
    }[standing(judge, margin)].format(judge.name)


def grounds(result: "Judges", judge: Judge) -> str:
    if judge.test is None:
        return needs(result, judge)
    margin = result.margin
    count, raters = int(judge.test.replaceable.sum()), len(judge.test.raters)
    against = f"It passes against {count} of {raters} rater{'s' * (raters > 1)}"
    match standing(judge, margin), judge.shortfall:
        case "no", Estimate(value):
            return f"{against}. Its win rate is {value:.2f} below theirs, clearly beyond the margin."
        case "not shown", Estimate(value, low, high):
            return (
                f"{against}, and half are needed. Their win rate less its own is {value:z.2f} ({low:z.2f} to "
                f"{high:z.2f}), and the margin {margin:g}: more items for each rater may settle it."
            )
    return f"{against}, at a margin of {margin:g}."


def needs(result: "Judges", judge: Judge) -> str:
    """Why the test could not be run, and what it would take."""
    ratings = result.ratings
    if judge.gives_scores and judge.answered < FEWEST_TO_CALIBRATE:
        return f"Calibrating its scores takes {FEWEST_TO_CALIBRATE} rated items, and it has {judge.answered}."
    wanted = f"The test takes named raters with {FEWEST_ITEMS} items each that someone else rated too"
    usable = (ratings.counts.sum(axis=1) > 1) & (judge.answers >= 0)
    if not usable.any():
        return f"{wanted}. No item that it answered has two ratings."
    if not ratings.raters:
        return f"{wanted}. These ratings are anonymous."
    known = ratings.rater_index[usable[ratings.item_index] & (ratings.rater_index >= 0)]
    return f"{wanted}. The busiest has {np.bincount(known, minlength=1).max()}."


def details(result: "Judges", judge: Judge) -> list[str]:
    """Its agreement with people, then whatever else is beyond chance."""
    sentences = [_agreement(result, judge), bias(result, judge), calibration(result, judge)]
    if judge.consistency:
        sentences.append(f"Asked twice, it repeats its answer {judge.consistency.value:.0%} of the time.")
    if judge.gives_scores and judge.agreement.overall:
        sentences.insert(0, "Its scores were calibrated to levels, each item's without its own ratings.")
    return [sentence for sentence in sentences if sentence]


def _agreement(result: "Judges", judge: Judge) -> str:
    found = judge.agreement
    if (own := found.judge or found.overall) is None:
        return ""
    if judge.gap:
        said = f"It is {own.value:.2f} steps from a rater on average"
        people = found.people and f"raters are {found.people.value:.2f} from each other"
        constant = f"always answering {result.constant!r} is {found.constant:.2f} away"
    else:
        said = f"It matches a rater {own.value:.0%} of the time"
        people = found.people and f"raters match each other {found.people.value:.0%}"
        constant = f"always answering {result.constant!r} matches {found.constant:.0%}"
    return f"{said}; {people}, and {constant}." if people else f"{said}, and {constant}."


def bias(result: "Judges", judge: Judge) -> str:
    """Empty unless it is clear, allowing for the number of levels that were looked at."""
    if not judge.bias:
        return ""
    step, largest = max(enumerate(judge.bias), key=lambda each: abs(each[1].value))
    toward_zero = largest.value - largest.low if largest.value > 0 else largest.high - largest.value
    if abs(largest.value) <= toward_zero * ndtri(0.025 / len(judge.bias)) / ndtri(0.025):
        return ""
    if result.ratings.scale.ordered:
        return f"It rates {abs(largest.value):.2f} steps {'above' if largest.value > 0 else 'below'} people."
    own, people = (judge.confusion.sum(axis=axis)[step] / judge.confusion.sum() for axis in (0, 1))
    level, how = result.ratings.scale.levels[step], "often" if largest.value > 0 else "seldom"
    return f"It answers {level!r} too {how}: {own:.0%} of the time, to people's {people:.0%}."


def calibration(result: "Judges", judge: Judge) -> str:
    """Empty unless the gain is clear."""
    found = judge.calibration
    if found is None or not found.helps:
        return ""
    value = found.agreement
    outcome = f"be {value:.2f} steps from a rater" if judge.gap else f"match a rater {value:.0%} of the time"
    if not found.beats_constant:
        return (
            f"Calibrated, it would {outcome}: not clearly better than always answering {result.constant!r}."
        )
    passing = {True: ", and pass", False: ", and still not pass", None: ""}[
        None if judge.passes else found.passes
    ]
    return f"Calibrated to these ratings, it would {outcome}{passing}."


def ranking(result: "Judges") -> str:
    first = next(iter(result.judges))
    pairs = result.differences.filter(pl.col("higher") == first)
    if pairs.is_empty():
        return ""
    close = pairs.filter(~pl.col("clear"))["lower"].to_list()
    if not close:
        return f"{first} is clearly ahead of {_joined(pairs['lower'].to_list())}."
    return f"These items do not show that {first} is ahead of {_joined(close, 'or')}."


def _joined(names: list[str], word: str = "and") -> str:
    names = names if len(names) <= 5 else [*names[:4], f"{len(names) - 4} others"]
    return f"{', '.join(names[:-1])} {word} {names[-1]}" if len(names) > 1 else names[0]
