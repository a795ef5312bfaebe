"""The gate on groups' means, and which way is better."""

import re
from dataclasses import replace

import numpy as np
import polars as pl

from dissensus.core.errors import DissensusError
from dissensus.core.messages import COLUMN, option
from dissensus.core.ratings import Ratings
from dissensus.core.scale import as_number
from dissensus.jobs.gate import Gate, against
from dissensus.stats.sampling.means import GroupMeans

_MOST_GROUPS = 200
# Of the scale's length: 0.2 on five levels, and five points of a share.
_USUAL_GAP = 0.05
_HARM = re.compile(
    r"\b(abus|toxic|harm(s|ful\w*)?\b|hate|offensive|unsafe|hallucinat|fail|errors?\b|wrong|incorrect|invalid|bad\b"
    r"|poor\b|sever|violat|spam|rude|impolite|unhelpful|irrelevant|major\b|critical\b)"
)
_DENIAL = re.compile(r"\b(no|non|not|free|without|absence)\b")
_ANSWERS = ("yes", "true")


def gate_of(
    ratings: Ratings,
    names: pl.Series | None,
    found: GroupMeans,
    cut_step: int | None,
    baseline: str,
    margin: float | None,
) -> Gate:
    if names is None:
        raise DissensusError(
            f"{option('baseline')} names a group. Name their column with {option(by=COLUMN)}."
        )
    if not ratings.scale.ordered:
        raise DissensusError(
            "A gate must know which levels are better, and these have no order. List them from worst to best "
            f"with {option(scale='a,b,c')}."
        )
    if len(names) > _MOST_GROUPS:
        raise DissensusError(f"A gate takes up to {_MOST_GROUPS} groups, and there are {len(names):,}.")
    length = found.bounds.high - found.bounds.low
    if margin and margin >= length:
        share = " A share runs from 0 to 1, so two points are 0.02." * (length == 1)
        raise DissensusError(
            f"With {option(margin=margin)}, anything would pass: the scale is {length:g} long.{share}"
        )
    direction = _direction(ratings, cut_step)
    others, base = against(baseline, names.to_list())
    pairs = found.differences((others, base))
    if cut_step is None and ratings.scale.values[0] > ratings.scale.values[-1]:
        # The scale was listed from its highest number down, so that a lower mean is better.
        pairs = replace(pairs, difference=-pairs.difference, low=-pairs.high, high=-pairs.low)
    paid = np.bincount(found.sample.groups[ratings.item_index], minlength=len(names))
    variance, items = (
        np.maximum(found.variance.between(others, base), 1e-300),
        np.bincount(found.sample.groups),
    )
    room = (items[others] + items[base]) / np.maximum(found.sample.seen[others] + found.sample.seen[base], 1)
    # No number of items lessens the raters' part.
    room[found.variance.of_raters_between(others, base)[0] > variance / 10] = np.inf
    gate = Gate.of(
        names.to_list(),
        pairs,
        margin,
        usual_gap=_USUAL_GAP * length,
        ratings=paid[others] + paid[base],
        lasting=np.minimum(found.lasting.between(others, base) / variance, 1),
        room=room,
    )
    return replace(gate, direction=direction)


def _direction(ratings: Ratings, cut_step: int | None) -> str:
    """Later on the scale is better. Where its words or the question's say otherwise, that is a stop."""
    levels, values = ratings.scale.levels, ratings.scale.values
    is_numeric, falls = as_number(levels[-1]) is not None, values[0] > values[-1]
    counts_up = not falls if is_numeric else levels[-1].lower() in _ANSWERS
    questions = [ratings.criterion] if ratings.criterion else ratings.receipt.columns.rating
    question = next(filter(_is_harm, questions), None) if counts_up else None
    if question or (_is_harm(levels[-1]) and not _is_harm(levels[0])):
        turned = {"scale": ",".join(levels[::-1]) if len(levels) <= 11 else f"{levels[-1]}..{levels[0]}"}
        turned |= {} if cut_step is None else {"cut": levels[cut_step - 1]}
        raise DissensusError(
            f"A gate takes the scale's last level for the best, and {levels[-1]!r}"
            f"{f' on {question!r}' if question else ''} seems to be the worst. List the levels from worst to "
            f"best: {' '.join(option(**{name: value}) for name, value in turned.items())}. If it is the best "
            f"after all, rename the {'question' if question else 'level'}."
        )
    if not is_numeric:
        return f"{levels[-1]!r} counts as best."
    if falls:
        return "Lower ratings count as better, and give a difference above zero."
    return "Higher ratings count as better."


def _is_harm(name: str) -> bool:
    words = re.sub(r"[\W_]+", " ", name).lower()
    return bool(_HARM.search(words)) and not _DENIAL.search(words)
