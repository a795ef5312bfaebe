"""Each part of a study, such as a batch or a round, and how parts differ in agreement and in level."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl
from scipy.sparse import csr_array

from dissensus.core.arrays import Floats, Ints
from dissensus.core.errors import DissensusError
from dissensus.core.messages import listed, option
from dissensus.core.ratings import Ratings
from dissensus.stats.agreement.coefficients import agreement, main_alpha
from dissensus.stats.agreement.panels import Panels
from dissensus.stats.agreement.uncertainty import Influence, Sample
from dissensus.stats.differences import differences
from dissensus.stats.multiplicity import adjusted
from dissensus.stats.patterns import Patterns
from dissensus.stats.raters.co_ratings import CoRatings
from dissensus.stats.shares import shares_of
from dissensus.stats.variance import FEWEST_RATERS, Variance, codes

MOST_PARTS = 50

_MOST_CATEGORIES = 12
# Two parts have other raters if more than this share of the work is in other hands.
_OTHER_RATERS = 0.25
_ENDS = ("difference", "low", "high")
_DIFFERENCES = pl.Schema(
    {"first": pl.String, "second": pl.String, "shared_items": pl.Int64}
    | dict.fromkeys(_ENDS, pl.Float64)
    | dict.fromkeys(("beyond_chance", "of_raters", "too_few"), pl.Boolean)
)


@dataclass(frozen=True, eq=False)
class Parts:
    """Alpha is ordinal or, on a nominal scale, nominal. `of_raters` marks an interval that allows for others.

    `too_few` marks a difference that a few raters of each part's own could explain, however large.

    Attributes:
        table: A row a part, in the order of the input, with the figures that it alone would give.
        differences: A row for every two parts that have intervals: the second's alpha less the first's, with
            its 95% interval. `beyond_chance` allows for the number of rows.
        levels: A row for every two parts: the second's mean less the first's, in steps, with an interval
            that allows for items and raters.
            On a nominal scale it is the share of the `level` that differs most clearly. None for pairs.
        unassigned: Items whose value is blank. They count only in the overall figures.
    """

    column: str
    table: pl.DataFrame
    differences: pl.DataFrame
    levels: pl.DataFrame | None
    unassigned: int


@dataclass(frozen=True, eq=False)
class _Part:
    """`ids` and `clusters` number its items as every other part does."""

    name: str
    co: CoRatings
    ids: Ints
    clusters: Ints
    alpha: float
    influence: Influence


def compare_parts(ratings: Ratings, parts: pl.Series, clusters: Ints) -> Parts:
    """`clusters` numbers the items, alike where one is in several parts."""
    names = parts.drop_nulls().unique(maintain_order=True).to_list()
    if not 2 <= len(names) <= MOST_PARTS:
        raise DissensusError(
            f"{option('by')} needs from 2 to {MOST_PARTS} parts, and {listed([parts.name])} holds "
            f"{len(names):,}{': ' if names else ''}{listed(names, 5)}. Name a column with a few values, such "
            "as a batch."
        )
    kind, rows, compared = main_alpha(ratings.scale), [], []
    is_paired = ratings.units.design.is_paired
    has_means = ratings.scale.ordered and not is_paired
    ids = ratings.items["item"].rank("dense").to_numpy()
    for name in names:
        chosen = (parts == name).fill_null(False).to_numpy()
        part = ratings.take(chosen)
        co = CoRatings.of(part, clusters[chosen])
        panels = Panels(Patterns.of(part.counts), part.scale, Sample.of(co))
        found = agreement(panels, others=False)
        raters = np.count_nonzero(np.bincount(part.rater_index + 1)[1:])
        rows.append(
            {"part": name, "items": len(part), "ratings": part.table.height, "raters": raters}
            | ({"mean": (shares_of(part.counts) @ part.scale.values).mean()} if has_means else {})
            | found.figures(kind, "alpha")
            | {"pair_agreement": found.value("pair"), "of_raters": found.of_raters}
        )
        if (alpha := found.coefficients[kind]) and alpha.has_interval:
            compared.append(_Part(name, co, ids[chosen], clusters[chosen], *panels.alpha(kind)))
    figures = dict.fromkeys(("alpha", "low", "high", "pair_agreement"), pl.Float64)
    table = pl.DataFrame(rows, schema_overrides=figures)
    levels = None if is_paired or len(ratings.scale) < 2 else _levels(ratings, parts, names, clusters)
    return Parts(parts.name, table, _differences(compared), levels, parts.null_count())


def _levels(ratings: Ratings, parts: pl.Series, names: list[str], clusters: Ints) -> pl.DataFrame:
    # It loads SciPy's linear algebra, which an audit without parts does not need.
    from dissensus.stats.sampling.means import mean_ratings

    scale, assigned = ratings.scale, parts.is_not_null().to_numpy()
    group = parts.drop_nulls().cast(pl.Enum(names)).to_physical().to_numpy().astype(np.intp)
    first, second = np.triu_indices(len(names), 1)
    ratings, steps = ratings.take(assigned), np.arange(len(scale))
    commonest = np.argsort(-ratings.counts.sum(axis=0), kind="stable")[
        : _MOST_CATEGORIES if steps[-1] > 1 else 1
    ]
    means = [
        mean_ratings(ratings, group, clusters[assigned], 1.0 * values)
        for values in ([steps] if scale.ordered else commonest[:, None] == steps)
    ]
    found = [each.differences((second, first)) for each in means]
    too_few = ~found[0].tested
    if who := means[0].sample.who_rated:
        fewest = np.minimum(who.by_group[first], who.by_group[second])
        too_few |= (who.pools[first] != who.pools[second]) & (fewest.round() < FEWEST_RATERS)
    p_values = np.array([each.p for each in found])
    clearest = np.nan_to_num(p_values, nan=2).argmin(axis=0), np.arange(len(first))
    table = pl.DataFrame(
        {"first": pl.Series(names)[first], "second": pl.Series(names)[second]}
        | ({} if scale.ordered else {"level": pl.Series(scale.levels)[commonest[clearest[0]]]})
        | {name: np.array([getattr(each, name) for each in found])[clearest] for name in _ENDS}
        | {"beyond_chance": adjusted(p_values.ravel(), "holm").reshape(p_values.shape)[clearest] <= 0.05}
    )
    return table.fill_nan(None).with_columns(too_few=too_few)


def _differences(parts: Sequence[_Part]) -> pl.DataFrame:
    """What two parts share, be it items or raters, cancels in their difference: the comparison is paired."""
    if len(parts) < 2:
        return pl.DataFrame(schema=_DIFFERENCES)
    samples = [Sample.of(each.co) for each in parts]
    first, second = np.triu_indices(len(parts), 1)
    of_raters = np.array([each.of_raters for each in samples])
    of_raters = of_raters[first] & of_raters[second]
    by_cluster = _by_part([(each.clusters, each.influence.items) for each in parts])
    by_rater = _by_part([(each.co.rater, each.influence.ratings) for each in parts])
    cells = [each.clusters[each.co.item] * each.co.raters + each.co.rater for each in parts]
    by_cell = _by_part([(own, each.influence.ratings) for own, each in zip(cells, parts, strict=True)])
    draws, raters = np.array([(each.draws, each.raters) for each in samples]).T
    alphas = np.array([each.alpha for each in parts])
    wide, narrow = (
        differences(alphas, Variance(by_cluster, draws, rated, within, raters, squared=True), (second, first))
        for rated, within in ((by_rater, by_cell), (None, None))
    )
    ends = {
        name: np.where(of_raters, getattr(wide, name), getattr(narrow, name))
        for name in ("low", "high", "freedom")
    }
    # A few raters' alpha says little of their part's, unless the other part has the same ones.
    work = np.array([each.co.shared / max(len(each.co.row), 1) for each in parts])
    apart = np.array(
        [np.abs(work[one] - work[other]).sum() / 2 for one, other in zip(first, second, strict=True)]
    )
    too_few = ~of_raters & (apart > _OTHER_RATERS)
    found = replace(
        wide, **{name: np.where(too_few, np.nan, each) for name, each in ends.items()}, method="holm"
    )
    paired = _by_part([(each.ids, (each.co.sizes > 1) * 1.0) for each in parts]).minimum(1)
    names, shared = pl.Series([each.name for each in parts]), (paired.T @ paired).toarray()[first, second]
    columns = (names[first], names[second], shared, found.difference, found.low, found.high, found.clear)
    return (
        pl.DataFrame(dict(zip(_DIFFERENCES, (*columns, of_raters, too_few), strict=True)))
        .cast(_DIFFERENCES)
        .fill_nan(None)
    )


def _by_part(terms: Sequence[tuple[Ints, Floats]]) -> csr_array:
    """A column a part, and a row for each number under which any has terms."""
    numbers, values = (np.concatenate(each) for each in zip(*terms, strict=True))
    part = np.repeat(np.arange(len(terms)), [len(own) for own, _ in terms])
    return csr_array((values, (codes(numbers), part)), (max(len(numbers), 1), len(terms)))
