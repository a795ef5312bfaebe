"""Ratings that were read before, as they are asked for now."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from dissensus.core.criteria import Criteria
from dissensus.core.errors import DissensusError, warn
from dissensus.core.messages import listed, option
from dissensus.core.ratings import Ratings
from dissensus.core.scale import Scale
from dissensus.reading import pairs
from dissensus.reading.assembly.levels import final_scale
from dissensus.reading.assembly.ratings import with_enough_ratings
from dissensus.reading.containers.table import matching
from dissensus.reading.features import Grouping, as_trained, read_arrays
from dissensus.reading.machines import judges_of
from dissensus.reading.request import Request
from dissensus.reading.verdicts.files import read_verdict_files


def reuse(given: Mapping[str, Ratings], request: Request) -> Criteria[Ratings]:
    names = list(request.likes or given)
    if len(names) == len(given) == 1 and "" in (*names, *given):
        given = dict(zip(names, given.values(), strict=True))
    if any(name not in given for name in names):
        raise DissensusError(
            f"The ratings are of {listed(filter(None, given)) or 'one criterion'}, and the model is of "
            f"{listed(filter(None, request.likes)) or 'one'}. Choose with {option('criteria')}."
        )
    return Criteria({name: name for name in names}).map(
        lambda name: _reused(given[name], request.about(name))
    )


def _reused(ratings: Ratings, request: Request) -> Ratings:
    if ratings.units.design.is_paired and request.scale:
        request = pairs.on_votes(request)
    if ratings.question:
        request = replace(request, scales={}, all_nominal=False)
    _refuse_what_needs_the_file(ratings, request)
    own_name = ratings.criterion
    ratings = _with_clusters(ratings, request.cluster) if request.cluster else ratings
    ratings = _on_scale(_without_raters(ratings, request), request)
    ratings = _with_inputs(replace(ratings, criterion=request.criterion), own_name, request)
    return (
        with_enough_ratings(ratings, request.min_ratings)
        if request.min_ratings or request.drop_raters
        else ratings
    )


def _refuse_what_needs_the_file(ratings: Ratings, request: Request) -> None:
    units, read_with = ratings.units, ratings.receipt.columns
    judges = [each.judge for each in units.verdicts]
    lacking: dict[str, Sequence[object]] = {
        "group": [name for name in request.groups if name not in ratings.people.attributes],
        "by": [request.by]
        if request.by and (units.design.group is None or units.design.group.name != request.by)
        else [],
        "feature": [name for name in request.features if not matching(name, units.features)],
        "judge": [name for name in request.flags.judges if not matching(name, judges)],
        "round_to": [step for step in [request.flags.round_to] if step not in (None, read_with.round_to)],
        "pair": [",".join(request.pair)] * bool(request.pair and not units.design.is_paired),
        "multiple": [True] * (request.multiple and not request.likes and not read_with.multiple),
        "repeats": [request.repeats]
        * (not request.likes and request.repeats not in (None, read_with.repeats or "last")),
    }
    for keyword, values in lacking.items():
        if values:
            raise DissensusError(
                f"These ratings were not read with {option(**{keyword: values[0]})}. Read them with it."
            )


def _with_clusters(ratings: Ratings, name: str) -> Ratings:
    units = ratings.units
    columns = [
        units.frame["item"].alias(" + ".join(ratings.receipt.columns.item)),
        *units.design.columns.values(),
    ]
    known = {each.name: each for each in (*columns, *units.spare)}
    if not (found := matching(name, known)):
        raise DissensusError(f"These ratings were not read with {option(cluster=name)}. Read them with it.")
    return replace(ratings, units=replace(units, design=replace(units.design, cluster=known[found[0]])))


def _without_raters(ratings: Ratings, request: Request) -> Ratings:
    if not request.drop_raters:
        return ratings
    matched = {name: matching(name, ratings.raters) for name in request.drop_raters}
    if unknown := [name for name, raters in matched.items() if not raters]:
        known = listed(ratings.raters) or "anonymous ones"
        warn("A rater to drop was not found.", f"There is no rater {listed(unknown)} among {known}.")
    stays = ~pl.col("rater").is_in([ratings.raters.index(name) for each in matched.values() for name in each])
    table = ratings.table.filter(stays)
    dropped = Counter(ratings.receipt.dropped) + Counter(
        {"dropped rater": ratings.table.height - table.height}
    )
    receipt = replace(ratings.receipt, dropped=dict(dropped))
    return replace(ratings, table=table, repeats=ratings.repeats.filter(stays), receipt=receipt)


def _on_scale(ratings: Ratings, request: Request) -> Ratings:
    own = ratings.scale
    unordered = Scale(own.levels, ordered=False) if request.nominal else own
    scale = final_scale(request.scale or unordered, request)
    if scale == own:
        return ratings
    steps = np.array([-1 if (step := scale.find(level)) is None else step for level in own.levels], np.int32)
    if strays := [own.levels[step] for step in np.flatnonzero((steps < 0) & ratings.counts.any(axis=0))]:
        raise DissensusError(f"The ratings {listed(strays)} are not on the scale ({scale}).")
    repeats = ratings.repeats.with_columns(step=steps[ratings.repeats["step"].to_numpy()])
    table = ratings.table.with_columns(step=steps[ratings.steps])
    verdicts = tuple(
        each.on(scale) if each in ratings.own_verdicts else each for each in ratings.units.verdicts
    )
    units = replace(ratings.units, verdicts=verdicts)
    controls = ratings.controls.with_columns(
        pl.Series(name, np.append(steps, np.int32(-1))[ratings.controls[name].to_numpy()])
        for name in ("step", "gold")
    )
    return replace(
        ratings,
        scale=scale,
        units=units,
        controls=controls,
        table=table,
        repeats=repeats.filter(pl.col("step") >= 0),
    )


def _with_inputs(ratings: Ratings, own_name: str, request: Request) -> Ratings:
    units = ratings.units
    if not request.inputs and not request.arrays and request.verdicts is None:
        return ratings
    rows = Grouping(np.arange(len(units)), len(units), str)
    features = as_trained(units.features, request) | read_arrays(request, rows)
    by_judge = {(each.judge, each.criterion): each for each in units.verdicts}
    for wanted in request.inputs:
        if wanted.scale and (verdicts := by_judge.get((wanted.name, wanted.criterion))):
            by_judge[wanted.name, wanted.criterion] = verdicts.on(wanted.scale)
    receipt = ratings.receipt
    if replies := read_verdict_files(request, receipt.columns.item, has_ids=not units.numbered):
        named = list({each.criterion for each in replies} - {""})
        own_name = own_name or (named[0] if len(named) == 1 else "")
        name = ratings.criterion
        judges = judges_of(
            replies,
            request,
            {name: ratings.scale},
            {own_name: name},
            {name: ratings.question} if ratings.question else {},
        )
        by_judge |= {(each.judge, each.criterion): each for each in judges.verdicts(units)}
        judges.warn_of_losses()
        receipt = replace(receipt, verdicts={**receipt.verdicts, **judges.tally()})
    return replace(
        ratings, units=replace(units, features=features, verdicts=tuple(by_judge.values())), receipt=receipt
    )
