"""How well raters agree: every coefficient that applies, with its interval."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from dissensus.core.estimate import Estimate
from dissensus.core.scale import Scale
from dissensus.stats.agreement.panels import Panels, distances
from dissensus.stats.agreement.uncertainty import Influence, Sample
from dissensus.stats.raters.co_ratings import exceptions, is_rare
from dissensus.stats.raters.pairs import Pairs

KINDS = ("nominal", "ordinal", "interval")
OTHERS = ("fleiss_kappa", "gwet_ac1", "gwet_ac2", "cohen_kappa", "icc_single", "icc_average")

# These expect little agreement by chance where one level is common, so they need no rare ones.
_RAW = ("pair", "gwet_ac1", "gwet_ac2")
# With no disagreement in n items, fewer than this many in n would have some, at 97.5%.
_UNSEEN = 3.7


@dataclass(frozen=True)
class Agreement:
    """None stands for undefined.

    Attributes:
        coefficients: By the names in `KINDS`, which are Krippendorff's alphas, and `pair`: how often two
            raters of one item choose the same level. As in alpha, each rating weighs the same in it, so a
            large panel's many pairs do not swamp the others. Those of `OTHERS` follow if asked for.
        chance: How often two ratings picked from anywhere are the same.
        items: Those with two ratings or more.
        of_raters: Whether the intervals allow for other raters as well as other items.
        same_raters: The scale's main alpha, with the interval that allows for other items alone.
        is_rare: Nearly all ratings are one level, and too few items have another to give alpha an interval.
    """

    coefficients: dict[str, Estimate | None]
    chance: float | None
    items: int
    of_raters: bool = False
    same_raters: Estimate | None = None
    is_rare: bool = False

    @property
    def alpha(self) -> dict[str, float | None]:
        return {kind: self.value(kind) for kind in KINDS}

    def value(self, name: str) -> float | None:
        found = self.coefficients[name]
        return found.value if found else None

    def figures(self, name: str, key: str) -> dict[str, float | None]:
        """For a table's row: the value under `key`, then `low` and `high`."""
        ends = (self.coefficients[name] or Estimate(np.nan)).to_dict()
        return {key: ends.pop("value"), **ends}


def main_alpha(scale: Scale) -> str:
    return "ordinal" if scale.ordered else "nominal"


def agreement(panels: Panels, pairs: Pairs | None = None, *, others: bool = True) -> Agreement:
    """Cohen's kappa takes `pairs`; the rest need only counts."""
    sample = panels.sample
    found: dict[str, Estimate | None] = dict.fromkeys((*KINDS, "pair", *OTHERS * others))
    if not sample.draws:
        return Agreement(found, None, 0)
    chance, same_raters = panels.chance(), None
    for name, value, influence in _linearised(panels, pairs, others):
        found[name] = _with_interval(name, value, influence, panels, sample)
        if name == main_alpha(panels.scale):
            same_raters = _with_interval(name, value, influence, panels, replace(sample, co=None))
    if single := found.get("icc_single"):
        found["icc_average"] = _of_the_mean(single, panels.typical_size)
    rare = is_rare(panels.patterns.counts, panels.paired)
    return Agreement(found, round(chance, 12), int(panels.paired.sum()), sample.of_raters, same_raters, rare)


def cohen_kappa(pairs: Pairs, ordered: bool) -> tuple[float, Influence] | None:
    """The mean of the pairs' kappas (Light, 1971), each weighing as many items as it shares.

    A pair's kappa is 1 - D / E, with E from each rater's own shares (Cohen, 1960) and, on an ordered scale,
    squared distances (Cohen, 1968). None where such pairs hold under half of all meetings.
    """
    co, pair = pairs.co, pairs.pair
    distance = distances(np.arange(co.levels, dtype=float) if ordered else None, co.levels)
    x, y = co.step[pairs.first], co.step[pairs.second]
    to_first, to_second = (shares @ distance for shares in pairs.shares)
    expected, apart = (to_first * pairs.shares[1]).sum(axis=1), distance[x, y]
    weight = pairs.shared * (expected > 0)
    if pairs.coverage < 0.5 or not weight.any():
        return None
    expected = np.where(expected > 0, expected, np.inf)
    ratio = pairs.mean(apart) / expected
    mean = np.average(ratio, weights=weight)
    by_chance = to_second[pair, x] + to_first[pair, y]
    terms = (ratio[pair] * by_chance - apart) / expected[pair] + ((mean - 2 * ratio) * (weight > 0))[pair]
    terms /= weight.sum()
    by_rating = sum(np.bincount(rows, terms, len(co.row)) for rows in (pairs.first, pairs.second))
    by_item = np.bincount(co.item[pairs.first], terms, len(co.counts))
    # On few shared items a pair's kappa is too low, which no number of pairs evens out: Quenouille's bias.
    size = pairs.shared[pair].astype(float)
    rest = size**2 * expected[pair] - size * by_chance + apart
    with np.errstate(divide="ignore", invalid="ignore"):
        without = (size * pairs.mean(apart)[pair] - apart) * (size - 1) / rest
    bias = np.where(rest > 1e-9, (size - 1) * (ratio[pair] - without), 0).sum() / weight.sum()
    return float(1 - mean), Influence(np.asarray(by_item, float), np.asarray(by_rating), float(bias))


def _with_interval(name: str, value: float, influence: Influence, panels: Panels, sample: Sample) -> Estimate:
    # Rounding removes the last digits' error, so that exact agreement is 1 and chance agreement 0.
    value, counts = round(value, 12) + 0.0, panels.patterns.counts
    if name not in _RAW and is_rare(counts, panels.paired):
        return Estimate(value)
    found = sample.estimate(value, influence, 0.0 if name == "pair" else -1.0)
    if found.low == 1:
        by_chance = 1.0 if name in _RAW else 1 - panels.chance()
        return replace(found, low=max(-1.0, 1 - _UNSEEN / sample.draws / by_chance))
    if name not in _RAW and (telling := exceptions(counts, panels.paired)):
        # The items on which raters share a rare answer may all have been missed.
        return replace(found, high=max(found.high, value + (1 - value) * _UNSEEN / telling))
    return found


def _linearised(panels: Panels, pairs: Pairs | None, others: bool) -> Iterator[tuple[str, float, Influence]]:
    ordered, varied = panels.scale.ordered, panels.chance() < 1
    yield "pair", *panels.pair_agreement()
    for kind in KINDS[: 3 if ordered else 1] * varied:
        yield kind, *panels.alpha(kind)
    if not others:
        return
    if varied:
        yield "fleiss_kappa", *panels.fleiss_kappa()
    if len(panels.scale) > 1:
        yield "gwet_ac1", *panels.gwet_ac(weighted=False)
        if ordered:
            yield "gwet_ac2", *panels.gwet_ac(weighted=True)
    if pairs is not None and (kappa := cohen_kappa(pairs, ordered)):
        yield "cohen_kappa", *kappa
    if ordered and varied and panels.paired.sum() > 1:
        yield "icc_single", *panels.intraclass_correlation()


def _of_the_mean(single: Estimate, size: float) -> Estimate | None:
    """Spearman and Brown's k r / (1 + (k - 1) r). It has no lower limit, so an interval stops at -1."""

    def lifted(value: float) -> float:
        return size * value / max(1 + (size - 1) * value, 1e-9)

    if 1 + (size - 1) * single.value < 1e-9:
        return None
    value = lifted(single.value)
    if not single.has_interval:
        return Estimate(value)
    return Estimate(value, min(value, max(-1.0, lifted(single.low))), lifted(single.high))
