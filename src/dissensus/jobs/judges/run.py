"""How well a machine's verdicts agree with people, and whether it can stand in for a rater."""

from dataclasses import replace
from typing import Unpack

import numpy as np

from dissensus.core.criteria import Criteria
from dissensus.core.cuts import Cut, cuts_for
from dissensus.core.errors import DissensusError, warn
from dissensus.core.messages import FILE, NAME, listed, option
from dissensus.core.options import ReadOptions, Source
from dissensus.core.progress import track
from dissensus.core.ratings import Ratings
from dissensus.core.scale import Scale
from dissensus.core.verdicts import Verdicts
from dissensus.jobs.judges.assessment import Assessment
from dissensus.jobs.judges.result import Judges
from dissensus.jobs.looks import without_second_looks
from dissensus.jobs.sampled import Rounds, SampleArg, Unrepresentative, as_drawn
from dissensus.reading import read_criteria
from dissensus.render.result import reported
from dissensus.stats.judging.judge import Judge
from dissensus.stats.judging.panel import Panel
from dissensus.stats.sampling.clusters import design_effect, groups_of, separate_draws, unused_clustering

_MOST_JUDGES = 100
_MOST_GROUPS = 200
_FEWEST_RATERS = 3
_DECISION = Scale(("no", "yes"))


@reported
def judges(
    source: "Source | Ratings | Criteria[Ratings]",
    *,
    margin: float = 0.1,
    by: str | None = None,
    cut: Cut = None,
    sample: SampleArg = None,
    **options: Unpack[ReadOptions],
) -> Judges | Criteria[Judges]:
    """Test whether each judge can stand in for a rater, and show where it differs from people.

    The judges come from `verdicts=`, or from the raters that `judge=` names.

    Args:
        margin: How much more often a rater may match the other raters than the judge does, since the judge
            costs less: 0.1 for a crowd, 0.15 for trained raters, 0.2 for experts.
        by: A column that divides the items into groups, such as systems or weeks. A judge may differ.
        cut: A level. Ratings and verdicts then count as `yes` from that level up, and as `no` below it.
        sample: What `sample` wrote, for each round; or `"random"`, to take the rated items as they stand.

    >>> import dissensus, polars as pl
    >>> truth = [1, 2, 3, 4, 5] * 8
    >>> columns = {"ana": truth, "ben": truth, "cy": truth, "good": truth, "upside-down": truth[::-1]}
    >>> ratings = pl.DataFrame({"item": range(40), **columns}).unpivot(
    ...     index="item", variable_name="rater", value_name="rating"
    ... )
    >>> dissensus.judges(ratings, judge=["good", "upside-down"]).to_polars().select("judge", "passes").rows()
    [('good', True), ('upside-down', False)]
    """
    if not 0 <= margin < 1:
        raise DissensusError(
            f"{option('margin')} is a difference of shares, usually from 0.1 to 0.2, not {margin}."
        )
    rounds = Rounds.read(sample)
    criteria = read_criteria(source, options, keep_unrated=True, keep_judged=True, by=by)
    judged = {
        name: each
        for name, each in criteria.items()
        if any(one.answered[each.item_index].any() for one in each.own_verdicts)
    }
    if not judged:
        given = "verdicts" in options or any(each.units.verdicts for each in criteria.values())
        raise DissensusError(
            "No judge answered a rated item on its scale. Check that the verdicts' ids, criteria and levels "
            "are those of the ratings."
            if given
            else f"There are no verdicts. Give a file of them with {option(verdicts=FILE)}, or name the "
            f"raters that are machines with {option(judge=NAME)}."
        )
    if len(judged) < len(criteria):
        warn(f"No judge answered on {listed(name for name in criteria if name not in judged)}.")
    cuts = cuts_for({name: each.scale for name, each in judged.items()}, cut)
    results = Criteria(judged).map(
        lambda each: _judges(_rated(each, rounds), margin, cuts[each.criterion], bool(by))
    )
    return results if len(criteria) > 1 else results.unwrapped()


def _rated(ratings: Ratings, rounds: Rounds) -> Ratings:
    """The rated items, with the chances by which they stand for all that the judges saw."""
    is_rated, rounds = ratings.counts.sum(axis=1) > 0, rounds.with_those_of(ratings.units)
    if not rounds.tables:
        is_known = np.any([is_rated, *(each.asked for each in ratings.own_verdicts)], axis=0)
        ratings, is_rated = ratings.take(is_known), is_rated[is_known]
    units, design = ratings.units, ratings.units.design
    if (
        design.group is not None
        and design.group.filter(~is_rated).has_nulls()
        and units.frame["item"].is_unique().all()
    ):
        # The verdicts do not say which group their other items are in.
        design = replace(design, group=None)
    telling = tuple(each for each in units.verdicts if each.asked[~is_rated].any())
    try:
        drawn = as_drawn(
            replace(ratings, units=replace(units, design=design, verdicts=telling, features={})), rounds
        )
    except Unrepresentative as error:
        raise Unrepresentative(
            f"{error} That also tests the judges on a set that was picked by hand, for those items alone."
            if not rounds.tables
            else str(error)
        ) from None
    design = replace(units.design, chance=drawn.units.design.chance)
    rated = replace(drawn, units=replace(units, design=design)).rated()
    return without_second_looks(rated, rounds.is_random, judges_raters=True)


def panel_of(ratings: Ratings, margin: float, *, by_group: bool = False) -> Panel:
    design, scale, groups = ratings.units.design, ratings.scale, None
    if by_group and design.group is not None:
        groups = groups_of(ratings.units)[1]
        if groups.max() >= _MOST_GROUPS:
            raise DissensusError(
                f"{option('by')} makes {groups.max() + 1:,} groups, and the limit is {_MOST_GROUPS}."
            )
    if design.is_paired and len(scale) <= 3:
        # A vote for the other side is as wrong as a tie, as the literature on pairwise judges counts it.
        scale = replace(scale, ordered=False, camps=None)
    clusters = (
        separate_draws(ratings.units) if ratings.has_text or design.columns else np.arange(len(ratings))
    )
    votes = ratings.item_index, ratings.rater_index, ratings.steps
    weights = np.ones(len(ratings)) if design.chance is None else 1 / design.chance.to_numpy()
    return Panel(scale, votes, clusters, weights, margin, groups, design.is_paired)


def _judges(ratings: Ratings, margin: float, cut: Cut, by_group: bool) -> Judges:
    panel, verdicts = panel_of(ratings, margin, by_group=by_group), ratings.own_verdicts
    if len(verdicts) > _MOST_JUDGES:
        raise DissensusError(
            f"There are {len(verdicts):,} judges, and the limit is {_MOST_JUDGES}. Check the verdicts' "
            "column 'judge': samples of one judge share its name."
        )
    step = None if cut is None else ratings.scale.cut_step(cut)
    if step is not None:
        if panel.is_paired:
            raise DissensusError(f"{option('cut')} is for ratings on a scale, and these are votes on pairs.")
        item, rater, steps = panel.votes
        panel = replace(panel, scale=_DECISION, votes=(item, rater, (steps >= step).astype(int)))
        verdicts = tuple(_at_cut(each, step) for each in verdicts)
    found = []
    with track("Testing the judges", len(verdicts)) as advance:
        for each in verdicts:
            found.append(Judge.of(each, panel))
            _check(found[-1])
            advance(1)
    assessment = Assessment.of(panel, found)
    _warn_of_unused_clusters(ratings, assessment.judges[0])
    if assessment.constant_passes_too:
        warn(
            f"Always answering {panel.constant_level!r} would pass too, so a pass says little here. Look at "
            "how each judge treats the other levels."
        )
    if any(each.passes and each.test and len(each.test.raters) < _FEWEST_RATERS for each in found):
        warn(f"A pass rests on fewer than the {_FEWEST_RATERS} raters that the method asks for.")
    return Judges(ratings, assessment, None if step is None else ratings.scale.levels[step])


def _at_cut(verdicts: Verdicts, step: int) -> Verdicts:
    if verdicts.scale is None:
        return verdicts
    return replace(verdicts, scale=_DECISION, values=np.add.reduceat(verdicts.values, [0, step], axis=1))


def _warn_of_unused_clusters(ratings: Ratings, judge: Judge) -> None:
    panel, rows = judge.panel, np.flatnonzero(judge.asked)
    if len(rows) < 2:
        return
    values = panel.by_item(judge.answers, panel.measure)[rows, None]
    design = values - values.mean(), np.zeros(len(rows), int), panel.clusters[rows]
    if unused := unused_clustering(ratings.units, lambda each: design_effect(*design, each[rows]) ** 0.5):
        name, widening = unused
        warn(
            "A judge's errors plainly cluster by an unused column. If the items came in such clusters, as "
            f"questions do from passages, the intervals should be about {widening:.1f} times as wide.",
            f"It is {name!r}: add {option(cluster=name)} or, to see its values apart, {option(by=name)}.",
        )


def _check(judge: Judge) -> None:
    unasked = int((~judge.verdicts.asked).sum())
    lacks = f"{judge.name!r} has no verdict on {unasked:,} of the {len(judge.panel):,} rated items"
    if judge.skips_unlike_items:
        warn(
            f"{lacks}, which differ from the rest in what people said. Its figures are for the rest, "
            "and it cannot pass."
        )
    elif unasked > 0.1 * len(judge.panel):
        warn(f"{lacks}. Its figures are for the rest.")
