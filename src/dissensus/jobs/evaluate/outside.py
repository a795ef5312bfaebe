"""Predictions made by anything, read as verdicts are and lined up with the rated items."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from dissensus.core.arrays import Bools
from dissensus.core.criteria import Criteria
from dissensus.core.errors import DissensusError, warn
from dissensus.core.messages import listed, option
from dissensus.core.options import ReadOptions, Source
from dissensus.core.predictions import Predictions
from dissensus.core.ratings import Ratings
from dissensus.core.scale import Scale, as_number
from dissensus.core.verdicts import Verdicts
from dissensus.models.outputs import from_shares
from dissensus.reading import as_ratings
from dissensus.reading.containers.table import filled
from dissensus.reading.request import Request
from dissensus.reading.verdicts.files import read_replies
from dissensus.reading.verdicts.judges import Judges
from dissensus.reading.verdicts.parse import Parser
from dissensus.reading.verdicts.replies import Replies, renamed

_SUMMARIES = ("variance", "opposition", "p_disagree", "p_majority")
_SHARES, _UNFAMILIAR = "predictions", "unfamiliar"


@dataclass(frozen=True, eq=False)
class Matched:
    """The items that the predictor was asked about.

    Attributes:
        refused: Where it gave a refusal or an answer off the scale. `predictions` has a placeholder there.
        left_out: How many rated items have no row, a blank or a value of `missing=`.
    """

    ratings: Ratings
    predictions: Predictions
    refused: Bools
    left_out: int


def matched(source: Source, study: Criteria[Ratings], options: ReadOptions) -> Criteria[Matched]:
    """For each criterion that has predictions. Summaries that they lack are worked out from their shares."""
    first = next(iter(study.values()))
    group = first.units.design.group
    request = Request.of(options, by=None if group is None else group.name)
    also = (*_SUMMARIES, _UNFAMILIAR)
    replies = read_replies(
        source, request, first.receipt.columns.item, has_ids=not first.units.numbered, also=also
    )
    replies = renamed(replies, {name: name for name in study}, ())
    named = list({each.criterion: None for each in replies if each.criterion})
    if not named or (len(named) == 1 and list(study) == [""]):
        only = study.only("A file of predictions without a `criterion` column")
        return Criteria({only.criterion: only}).map(lambda one: _matched(replies, one, request))
    shared = {name: one for name, one in study.items() if name in named}
    if not shared:
        rated = "one criterion with no name" if list(study) == [""] else listed(study)
        raise DissensusError(
            f"The predictions are for the criteria {listed(named)}, and the ratings for {rated}. Name the "
            f"ratings' criteria with {option('criterion')} or {option('criteria')}, or keep the predictions' "
            "rows for one."
        )
    if len(shared) < len(study):
        warn("Some criteria have no predictions.", f"They are {listed(sorted({*study} - {*named}))}.")
    return Criteria(shared).map(
        lambda one: _matched([each for each in replies if each.criterion == one.criterion], one, request)
    )


def _matched(replies: Sequence[Replies], ratings: Ratings, request: Request) -> Matched:
    request = request.about(ratings.criterion)
    # A file on several criteria has empty columns for the others' levels.
    given = {cells.name: cells for each in replies for cells in each.cells if filled(cells).any()}
    parser = Parser(pl.DataFrame(schema=dict.fromkeys(given, pl.String)), request)
    if not request.scale:
        ratings = _with_unchosen_levels(ratings, [name[2:] for name in parser.share_columns(None)])
    scale = ratings.scale
    shares = parser.share_columns(scale)
    summaries = [name for name in _SUMMARIES if name in given and name not in shares]
    summaries = [name for name in summaries if scale.ordered or name == "p_disagree"]
    has_levels = bool(shares) or ("rating" in given and summaries in ([], ["p_majority"]))
    if not (has_levels or summaries):
        raise DissensusError(
            f"The predictions need the columns {listed(scale.columns)}, or a `variance`, or a `predicted` "
            f"level. They have {listed(replies[0].table.columns) if replies else 'no rows'}."
        )
    found = _joined(replies, ratings, request, summaries + [_UNFAMILIAR] * (_UNFAMILIAR in given), has_levels)
    unfamiliar = found.pop(_UNFAMILIAR, None)
    answered = np.all([each.answered for each in found.values()], axis=0)
    refused = np.any([each.failed for each in found.values()], axis=0)
    if not answered.any():
        raise DissensusError(
            f"No rated item has a usable prediction: {refused.sum():,} of "
            f"{len(ratings):,} are refusals or off the scale ({scale}), and the rest are blank or absent. "
            f"If the scale has more levels, list them with {option('scale')}."
        )
    kept = np.flatnonzero(answered | refused)
    if len(kept) < len(ratings):
        warn(f"Only {len(kept):,} items of {len(ratings):,} are scored: the others have no prediction.")
    if len(judges := {each.judge for each in replies}) > 1:
        warn(
            f"The predictions come from {len(judges)} judges, pooled here as one. `judges` scores each of "
            "them."
        )

    asked = ratings.take(kept)
    predictions = Predictions(scale, asked.items)
    if has_levels:
        values = np.nan_to_num(found[_SHARES].values[kept], nan=1 / len(scale))
        predictions = from_shares(values, scale, asked.items, asked.panel_size)
    stated: dict[str, Any] = {name: np.nan_to_num(found[name].values[kept, 0]) for name in summaries}
    for name, values in stated.items():
        if (values < 0).any():
            item = asked.items["item"][int(values.argmin())]
            raise DissensusError(
                f"Item {item!r} has {values.min():g} as its {name}, which cannot be negative."
            )
    if "p_disagree" in stated:
        stated["panel_size"] = None
    if unfamiliar:
        stated[_UNFAMILIAR] = unfamiliar.values[kept, 0] > 0
    return Matched(asked, replace(predictions, **stated), refused[kept], len(ratings) - len(kept))


def _joined(
    replies: Sequence[Replies], ratings: Ratings, request: Request, numbers: Sequence[str], has_levels: bool
) -> dict[str, Verdicts]:
    """The levels are read as one judge's verdicts, and each column of numbers as another's scores."""
    parts = []
    for each in replies:
        own = replace(each, criterion=ratings.criterion, may_be_scores=False)
        if has_levels:
            levels = [cells for cells in each.cells if cells.name == "rating" or cells.name.startswith("p_")]
            parts.append(replace(own, judge=_SHARES, cells=pl.DataFrame(levels)))
        for name in (name for name in numbers if name in each.cells.columns):
            cells = each.cells[name].str.to_lowercase().replace({"true": "1", "false": "0"})
            parts.append(replace(own, judge=name, cells=cells.to_frame("score")))
    judges = Judges(parts, request, {ratings.criterion: ratings.scale})
    found = judges.verdicts(ratings.units)
    judges.check()
    return {each.judge: each for each in found}


def _with_unchosen_levels(ratings: Ratings, levels: Sequence[str]) -> Ratings:
    """A numbered level that has a `p_` column keeps its share, though no rater happened to choose it."""
    scale = ratings.scale
    unseen = [level for level in levels if scale.find(level) is None and as_number(level) is not None]
    if not unseen or any(as_number(level) is None for level in scale.levels):
        return ratings
    wider = replace(Scale.infer([*scale.levels, *unseen], nominal=not scale.ordered), camps=scale.camps)
    return as_ratings(ratings, {}, like=replace(ratings.schema, scale=wider))
