"""Which items people should rate next, so that `means` and `rank` can speak for all of them."""

import math
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Self, Unpack

import numpy as np
import polars as pl

from dissensus.core.arrays import Bools, Floats, Ints
from dissensus.core.criteria import Criteria
from dissensus.core.cuts import Cut, cuts_for
from dissensus.core.errors import DissensusError, check_seed, unheard, warn
from dissensus.core.items import Items
from dissensus.core.messages import Metavar, counted, option
from dissensus.core.options import ReadOptions, Source
from dissensus.core.ratings import Ratings
from dissensus.jobs.sample.pilot import Pilot
from dissensus.jobs.sample.precision import needed_for
from dissensus.jobs.sample.result import Draw, Needed
from dissensus.jobs.sampled import Rounds, SampleArg, Unrepresentative, as_drawn, names_of
from dissensus.reading import read_criteria
from dissensus.render.result import reported
from dissensus.stats.sampling.clusters import clusters_of, groups_of
from dissensus.stats.sampling.rounds import cluster_chances, even_quotas, systematic_draw
from dissensus.stats.variance import codes

# Chances that would save less of the variance than this are left even.
_LEAST_GAIN = 1.01
_STRATA = 20


@reported
def sample(
    source: "Source | Ratings | Criteria[Ratings]",
    *,
    budget: int | None = None,
    precision: float | None = None,
    by: str | None = None,
    cut: str | float | None = None,
    sample: SampleArg = None,
    seed: int = 0,
    **options: Unpack[ReadOptions],
) -> Draw:
    """Draw the items that people should rate next, each with its chance, for `means` or `rank`.

    Every group gets the same prompts, and clusters stay whole. Once there are ratings, items that the judges
    are less sure of get a higher chance. Several criteria share one draw.

    Args:
        source: Every item, with the ratings so far, if there are any.
        budget: How many items to draw.
        precision: Or the margin, half a 95% interval, that each group's mean or a system's score should have.
        by: A column that divides the items into groups, such as systems or weeks.
        cut: A level. The draw is then for the share of ratings at that level or above.
        sample: The earlier rounds.

    >>> import dissensus, polars as pl
    >>> items = pl.DataFrame({"item": [*range(50)] * 2, "system": ["old"] * 50 + ["new"] * 50})
    >>> drawn = dissensus.sample(items, budget=20, by="system").to_polars()
    >>> drawn["item"].n_unique(), drawn["chance"].unique().to_list()
    (10, [0.2])
    """
    _check(budget, precision, seed)
    rounds = Rounds.read(sample)
    study = read_criteria(source, options, keep_unrated=True, by=by, needs_ratings=False)
    widest = max(study.values(), key=len)
    units, groups = widest.units, groups_of(widest.units)[1]
    clusters, together = clusters_of(units)
    rounds = rounds.with_those_of(units)
    known = _Known.of(study, units, rounds, cut, precision)

    drawn = rounds.places(units)[0] >= 0
    number = max([*rounds.numbers, len(rounds.tables) + int((known.is_rated & ~drawn).any())]) + 1
    taken = drawn | known.is_rated
    left, held = np.flatnonzero(~taken), np.bincount(groups, taken & known.counts).astype(int)
    size = int(np.maximum(known.needed.items // len(held) - held, 0).sum() if known.needed else budget or 0)
    _check_size(size, known, len(left))

    rows, wishes = left[:0], None
    chances: Floats = np.zeros(0)
    if size:
        quotas = even_quotas(held, np.bincount(groups[left], minlength=len(held)), size)
        wishes = _leaning(known.doubts[left], groups[left])
        lead, rng = None if wishes is None else known.lead[left], np.random.default_rng([seed, number])
        places, chances = _draw(groups[left], clusters[left], quotas, wishes, lead, size, not budget, rng)
        rows = left[places]
        taken[rows] = True
        _warn_of_thin_groups(groups, clusters, taken)
    table, hidden = _table(widest, rows)
    return Draw(
        ratings=widest,
        table=table.with_columns(chance=chances, round=number, listed=len(units)),
        hidden=(*hidden, "chance", "listed"),
        round=number,
        earlier=len(units) - len(left),
        together=together,
        leans=wishes is not None and bool(chances.max() > 1.05 * chances.min()),
        needed=known.needed,
    )


@dataclass(frozen=True, eq=False)
class _Known:
    """What all the criteria's ratings say of each item.

    Attributes:
        counts: Whether they can stand for the other items too.
        lead: What the judges expect of it.
    """

    is_rated: Bools
    counts: bool
    doubts: Floats
    lead: Floats
    needed: Needed | None

    @classmethod
    def of(
        cls, study: Criteria[Ratings], units: Items, rounds: Rounds, cut: Cut, precision: float | None
    ) -> Self:
        scales = {name: each.scale for name, each in study.items() if len(each.scale) > 1}
        cuts, counts, needs = cuts_for(scales, cut) if scales else {}, True, []
        is_rated, doubts, lead = (
            np.zeros(len(units), bool),
            np.ones((len(study), len(units))),
            np.zeros(len(units)),
        )
        for (name, ratings), own_doubts in zip(study.items(), doubts, strict=True):
            rows = np.arange(len(units)) if ratings.units is units else _rows(ratings.units, units)
            found = rows >= 0
            is_rated[rows[found & ratings.counts.any(axis=1)]] = True
            cut_step = None if cuts.get(name) is None else ratings.scale.cut_step(cuts[name])
            design = groups_of(ratings.units)[1], clusters_of(ratings.units)[0]
            weighed = _as_a_sample(ratings, rounds)
            counts, pilot = counts and weighed is not None, Pilot.of(weighed or ratings, cut_step, *design)
            if pilot and pilot.has_judges:
                own_doubts[rows[found]] = pilot.doubts[found]
                lead[rows[found]] += pilot.expected[found, 0]
            if precision is not None:
                needs.append(needed_for(precision, ratings, cut_step, pilot, *design))
        needed = max(needs, key=lambda each: each.items, default=None)
        return cls(is_rated, counts, doubts.mean(axis=0), lead, needed)


def _check(budget: object, precision: object, seed: int) -> None:
    check_seed(seed)
    if (budget is None) == (precision is None):
        raise DissensusError(
            f"Give one of {option(budget=Metavar('N'))}, a number of items, and "
            f"{option(precision=Metavar('E'))}, the margin that the intervals should have."
        )
    if budget is not None and not (isinstance(budget, Integral) and int(budget) > 0):
        raise DissensusError(f"{option('budget')} takes a whole number of 1 or more, not {budget!r}.")
    if precision is not None and not (isinstance(precision, Real) and 1e-6 <= float(precision) < math.inf):
        raise DissensusError(f"{option('precision')} takes a margin above 0, such as 0.1, not {precision!r}.")


def _check_size(size: int, known: _Known, left: int) -> None:
    needed = known.needed
    if not left and size:
        takes = f" The margin takes about {needed.items:,} rated items." if needed else ""
        raise DissensusError(
            f"Every item has been rated or drawn already.{takes} List the unrated ones too: as rows with an "
            "empty rating, or in a second file."
        )
    if size > left:
        wanted = f"The margin takes {size:,} more items" if needed else f"The budget is {size:,} items"
        warn(f"{wanted}, and only {left:,} are left to draw. All of those were drawn.")
    if not known.counts:
        warn("The ratings so far cannot stand for all the items, so this round must do that alone.")


def _as_a_sample(ratings: Ratings, rounds: Rounds) -> Ratings | None:
    """None where `means` would stop. That is no reason to stop here, since a new round is the remedy."""
    if not ratings.table.height:
        return ratings
    try:
        with unheard():
            return as_drawn(ratings, rounds)
    except Unrepresentative:
        return None


def _rows(some: Items, among: Items) -> Ints:
    """Where another criterion's items are, or -1."""
    own, known = names_of(some), names_of(among).with_row_index()
    found = own.join(known.unique(own.columns), on=own.columns, how="left", maintain_order="left")
    return found["index"].cast(pl.Int64).fill_null(-1).to_numpy()


def _leaning(doubts: Floats, groups: Ints) -> Floats | None:
    """Chances against the even one in each group, if they pay."""
    wishes = np.sqrt(doubts)
    wishes /= (np.bincount(groups, wishes) / np.bincount(groups).clip(1))[groups]
    return wishes if np.mean(wishes**2) >= _LEAST_GAIN else None


def _draw(
    groups: Ints,
    clusters: Ints,
    quotas: Floats,
    wishes: Floats | None,
    lead: Floats | None,
    size: int,
    at_least: bool,
    rng: np.random.Generator,
) -> tuple[Ints, Floats]:
    """The drawn items' places and chances. The draw is spread over `lead`, what the judges expect."""
    clusters, rates = codes(clusters), quotas / np.bincount(groups, minlength=len(quotas)).clip(1)
    sizes = np.bincount(clusters)
    if size < sizes.min() and not at_least:
        raise DissensusError(
            f"Items are drawn {sizes.min():,} or more at a time, since they share a prompt or a cluster. "
            f"Give {option('budget')} at least that."
        )
    chances = cluster_chances(rates[groups] * (1 if wishes is None else wishes), clusters, size, at_least)
    strata: list[Floats | Ints] = [np.bincount(clusters, groups) / sizes, sizes]
    if lead is not None:
        strata.append((np.bincount(clusters, lead) / sizes).argsort().argsort() * _STRATA // len(sizes))
    turn = np.full(len(sizes), -1)
    chosen = systematic_draw(chances, strata, rng)
    turn[chosen] = np.arange(len(chosen))
    places = rng.permutation(np.flatnonzero(turn[clusters] >= 0))
    places = places[np.argsort(turn[clusters[places]], kind="stable")]
    # Ten digits, so that an even chance reads as one.
    return places, pl.Series(chances[clusters[places]]).round_sig_figs(10).to_numpy()


def _warn_of_thin_groups(groups: Ints, clusters: Ints, taken: Bools) -> None:
    count = int(groups.max()) + 1
    cells = np.bincount(np.unique(clusters[taken] * count + groups[taken]) % count, minlength=count)
    if thin := int((cells < 2).sum()):
        warn(f"An interval takes two separate draws, and {counted(thin, 'group')} will have fewer.")


def _table(ratings: Ratings, rows: Ints) -> tuple[pl.DataFrame, list[str]]:
    """The items under every name that their files gave them, and the columns that raters need not see."""
    units, design, some = ratings.units, ratings.units.design, ratings.units.take(rows)
    ids = ratings.receipt.columns.item
    named = [some.frame["item"].alias(ids[0])] if len(ids) == 1 else list(map(some.spare.get, ids))
    own = some.design
    columns = [some.frame["item"], *named, own.group, own.cluster, own.first, own.second]
    columns += [some.frame["text"]] * units.has_text + [some.frame["context"]] * units.has_context
    table = pl.DataFrame(
        list({each.name: each for each in reversed(columns) if each is not None}.values())[::-1]
    )
    # A system's name could sway the raters, so a task has it only where nothing else tells its items apart.
    telling = [] if design.group is None or units.frame["item"].is_duplicated().any() else [design.group.name]
    return table, [name for name in telling if name not in ("item", "text", "context", *ids)]
