"""How many rated items a margin takes: from the ratings so far or, without them, from a stated guess."""

import numpy as np
import polars as pl

from dissensus.core.arrays import Floats, Ints
from dissensus.core.errors import DissensusError, warn
from dissensus.core.messages import option
from dissensus.core.ratings import Ratings
from dissensus.jobs.sample.pilot import Pilot, values_of
from dissensus.jobs.sample.result import Needed
from dissensus.stats.intervals import Bounds
from dissensus.stats.sampling.foresight import items_for, spreads
from dissensus.stats.sampling.means import GroupMeans, group_means
from dissensus.stats.variance import margin as half_interval

# Before any ratings: the share of the variance that the items of one cluster have in common.
_SHARED_IN_A_CLUSTER = 0.25
# The 95% margin of a score on the Elo scale, from one even vote with a standard deviation of 1.
_ELO_MARGIN = 1.96 * 4 * 400 / np.log(10)
_A_PILOT_FIRST = "A first round of about 80 would show both, and usually lowers the number."


def needed_for(
    margin: float, ratings: Ratings, cut_step: int | None, pilot: Pilot | None, groups: Ints, clusters: Ints
) -> Needed:
    if ratings.units.design.is_paired:
        return _for_scores(margin, ratings, pilot, groups)
    is_known = len(ratings.scale) > 1
    of_level, bounds = values_of(ratings, cut_step) if is_known else (np.eye(2), Bounds())
    if margin >= (length := bounds.high - bounds.low) / 2:
        advice = " Five points of a share are 0.05." if is_known else f" {_how_to_say()}"
        raise DissensusError(
            f"{option(precision=margin)} takes no ratings: the scale is {'taken to be ' * (not is_known)}"
            f"{length:g} long.{advice * (length == 1)}"
        )
    listed = np.bincount(groups)
    per_cluster = len(groups) / len(np.unique(clusters * len(listed) + groups))

    def total(spread: Floats, lasting: Floats, room: float) -> int:
        return items_for(margin, spread, lasting, listed, per_cluster, room) * len(listed)

    if pilot is None:
        is_share = bounds.levels == 2 and length == 1
        variance = 0.25 if is_share else of_level.var()
        spread = np.full(len(listed), variance * (1 + _SHARED_IN_A_CLUSTER * (per_cluster - 1)))
        ratings_are = "a share near a half" if is_share else "ratings spread evenly over the scale"
        shared = ", a quarter of whose variance a cluster has in common," * (per_cluster > 1)
        assumed = (
            f"With too few ratings to go on, this assumes {ratings_are}{shared} and no "
            f"help from judges. {_A_PILOT_FIRST}"
        ) + f" For ratings on a longer scale, give it: {option(scale='1..5')}." * (not is_known)
        return Needed(margin, None, total(spread, 0 * spread, length / 2), assumed)

    def from_pilot(found: GroupMeans) -> int:
        room = float(np.nanmax(bounds.room(found.mean)))
        return total(spreads(found), np.nan_to_num(found.lasting.of_clusters), room)

    alone = [group_means(pilot.sample, each, bounds) for each in pilot.values.T]
    from_raters = max(
        np.nanmax(half_interval(0.0, 2, each.variance.of_raters, each.variance.raters)) for each in alone
    )
    if from_raters > 2 * margin / 3:
        warn(
            f"The raters so far differ enough to move a mean by about {from_raters:.2g}, which more items "
            "do not lessen. To meet the margin, share the items among more raters."
        )
    without = max(map(from_pilot, alone))
    if not pilot.expected.any():
        return Needed(margin, without if pilot.has_judges else None, without)
    helped = (
        group_means(pilot.sample, each, bounds, pilot.expected[:, at])
        for at, each in enumerate(pilot.values.T)
    )
    return Needed(margin, min(max(map(from_pilot, helped)), without), without)


def _how_to_say() -> str:
    return f"Give it, as in {option(scale='1..5')}, or name the sides of battles with {option(pair='A,B')}."


def _for_scores(margin: float, ratings: Ratings, pilot: Pilot | None, groups: Ints) -> Needed:
    """For the average system of a ranking, whose score's variance is inverse to its votes."""
    design = ratings.units.design
    assert design.first is not None
    assert design.second is not None
    sides = pl.DataFrame({"group": np.tile(groups, 2), "system": pl.concat([design.first, design.second])})
    shares = (
        sides.group_by("group", "system")
        .len()
        .select("group", pl.col("len") / pl.sum("len").over("group") * 2)
    )
    by_group = shares.group_by("group").agg(pl.col("len").pow(-0.5).mean())["len"].to_numpy()
    votes = (_ELO_MARGIN * by_group.max() / margin) ** 2 * len(by_group)
    if pilot is None:
        assumed = (
            f"With too few votes to go on, this assumes close battles, no ties and no "
            f"help from judges. {_A_PILOT_FIRST}"
        )
        return Needed(margin, None, int(np.ceil(votes / 4)), assumed)
    outcomes, weights = pilot.outcomes[:, 0], pilot.sample.weights
    alone, helped = (
        int(np.ceil(votes * np.cov(each, aweights=weights)))
        for each in (outcomes, outcomes - pilot.expected[pilot.sample.rated, 0])
    )
    return Needed(margin, min(helped, alone) if pilot.has_judges else None, alone)
