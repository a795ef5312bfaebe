"""Agreement in each part of a study, such as a batch or a round, and how the parts differ."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl
from scipy.sparse import csr_array

from dissensus.core.arrays import Floats, Ints
from dissensus.core.errors import DissensusError
from dissensus.core.messages import listed
from dissensus.core.ratings import Ratings
from dissensus.stats.patterns import Patterns
from dissensus.stats.raters.agreement import agreement, main_alpha
from dissensus.stats.raters.co_ratings import CoRatings
from dissensus.stats.raters.panels import Panels
from dissensus.stats.raters.uncertainty import FEWEST_ITEMS, Sample, margin

MOST_PARTS = 50

_DIFFERENCES = pl.Schema(
    {"first": pl.String, "second": pl.String, "shared_items": pl.Int64}
    | dict.fromkeys(("difference", "low", "high"), pl.Float64)
    | dict.fromkeys(("beyond_chance", "of_raters"), pl.Boolean)
)


@dataclass(frozen=True, eq=False)
class Parts:
    """Alpha is ordinal or, on a nominal scale, nominal. `of_raters` marks an interval that allows for others.

    Attributes:
        table: A row a part, in the order of the input, with the figures that it alone would give.
        differences: A row for every two parts that have intervals: the second's alpha less the first's, with
            its 95% interval. `beyond_chance` allows for the number of rows.
        unassigned: Items whose value is blank. They count only in the overall figures.
    """

    column: str
    table: pl.DataFrame
    differences: pl.DataFrame
    unassigned: int


@dataclass(frozen=True, eq=False)
class _Part:
    """Its alpha's terms, under numbers that other parts use for the same item, rater, and both together."""

    name: str
    alpha: float
    sample: Sample
    by_item: tuple[Ints, Floats]
    by_rater: tuple[Ints, Floats]
    by_rating: tuple[Ints, Floats]


def compare_parts(ratings: Ratings, parts: pl.Series, ids: Ints) -> Parts:
    """`ids` numbers the items, alike where one is in several parts."""
    names = parts.drop_nulls().unique(maintain_order=True).to_list()
    if not 2 <= len(names) <= MOST_PARTS:
        raise DissensusError(
            f"--by needs from 2 to {MOST_PARTS} parts, and {listed([parts.name])} holds {len(names):,}"
            f"{': ' if names else ''}{listed(names, 5)}. Name a column with a few values, such as a batch."
        )
    kind, rows, compared = main_alpha(ratings.scale), [], []
    for name in names:
        chosen = (parts == name).fill_null(False).to_numpy()
        part, own_ids = ratings.take(chosen), ids[chosen]
        co, paired = CoRatings.of(part), part.counts.sum(axis=1) > 1
        panels = Panels(Patterns.of(part.counts), part.scale, Sample(int(paired.sum()), co))
        found = agreement(panels, others=False)
        low, high = found.interval(kind) or (None, None)
        rows.append(
            {"part": name, "items": len(part), "ratings": part.table.height}
            | {"raters": len(np.unique(part.rater_index[part.rater_index >= 0]))}
            | {"alpha": found.value(kind), "low": low, "high": high}
            | {"pair_agreement": found.value("pair"), "of_raters": found.of_raters}
        )
        if found.value(kind) is not None and found.items >= FEWEST_ITEMS:
            alpha, terms = panels.alpha(kind)
            by_rating = own_ids[co.item] * co.raters + co.rater, terms.ratings
            by_item = own_ids[paired], terms.items[paired]
            compared.append(_Part(name, alpha, panels.sample, by_item, (co.rater, terms.ratings), by_rating))
    figures = dict.fromkeys(("alpha", "low", "high", "pair_agreement"), pl.Float64)
    table = pl.DataFrame(rows, schema_overrides=figures)
    return Parts(parts.name, table, _differences(compared), parts.null_count())


def _differences(parts: list[_Part]) -> pl.DataFrame:
    """What two parts share, be it items or raters, cancels in their difference: the comparison is paired."""
    if len(parts) < 2:
        return pl.DataFrame(schema=_DIFFERENCES)
    first, second = np.triu_indices(len(parts), 1)

    def variance(terms: Sequence[tuple[Ints, Floats]]) -> Floats:
        products = _products(terms)
        return np.maximum(products[first, first] + products[second, second] - 2 * products[first, second], 0)

    def fewer(values: Sequence[float]) -> Floats:
        return np.minimum(np.take(values, first), np.take(values, second))

    of_raters = fewer([part.sample.of_raters for part in parts]) > 0
    by_raters = variance([part.by_rater for part in parts]) - variance([part.by_rating for part in parts])
    sources = (
        variance([part.by_item for part in parts]),
        fewer([part.sample.items for part in parts]),
        by_raters * of_raters,
        fewer([part.sample.raters for part in parts]),
    )
    alphas, names = np.array([part.alpha for part in parts]), pl.Series([part.name for part in parts])
    difference, half = alphas[second] - alphas[first], margin(*sources)
    shared = _products([(part.by_item[0], np.ones(len(part.by_item[0]))) for part in parts])[first, second]
    beyond_chance = np.abs(difference) > margin(*sources, tail=0.025 / len(first)) + 1e-9
    columns = (shared.astype(int), difference, difference - half, difference + half, beyond_chance, of_raters)
    named = zip(_DIFFERENCES, (names.gather(first), names.gather(second), *columns), strict=True)
    return pl.DataFrame(dict(named))


def _products(terms: Sequence[tuple[Ints, Floats]]) -> Floats:
    """Parts by parts: the sum of products of their terms under equal numbers."""
    keys, values = (np.concatenate(each) for each in zip(*terms, strict=True))
    distinct, column = np.unique(keys, return_inverse=True)
    part = np.repeat(np.arange(len(terms)), [len(own) for own, _ in terms])
    matrix = csr_array((values, (part, column)), (len(terms), len(distinct)))
    return (matrix @ matrix.T).toarray()
