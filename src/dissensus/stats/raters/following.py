"""Whose answers ignore the items, and whose run against everyone else's?

A rater's answers are set against what their co-raters made of each item. The score z of that relation is
standard normal for one who ignores the items, whichever levels they favour. For an ordinary rater it is near
b sqrt(V), where V is the information in their items and answers, and b the typical rater's slope. A rater
is named only where the first explains z much better than the second. So neither few ratings, nor items that
are all alike, nor a weak but real relation count against anyone.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import ndtri

from dissensus.core.arrays import Bools, Floats
from dissensus.stats.raters.co_ratings import CoRatings

FEWEST_TO_JUDGE = 8

# Nominal categories take turns, by frequency, in this many sets.
_MOST_FEATURES = 6
_MAD_TO_SD = 1.4826
# A score that shows a relation, one way or the other.
_CLEAR = 2.3
# Ordinary raters' slopes differ by at least this share, and none should correlate much above the rest.
_LEAST_SPREAD = 0.15
_MOST_OF_TYPICAL = 1.15
# What it takes to believe that some raters are careless, and then that a given one is.
_LOG_ODDS_OF_ANY = 2.0
_LOG_ODDS_OF_ONE = 1.3
_REVERSAL_ALARMS = 0.005
# The rival to carelessness: this share of the raters see some items differently, and keep this of the score.
_MINORITY = 0.2
_PARTIAL = 0.4
# Under this share of the expected score, a rater departs from the rest.
_DISSENT = 0.6
# Fewer raters, or a smaller share of them, who use the scale backwards are not taken for a bloc.
_BLOC = (3, 0.15)


@dataclass(frozen=True, eq=False)
class Relation:
    """A row a rater: their answers against those of their co-raters, or of some of them.

    Attributes:
        score: Their covariance, in standard errors of no relation.
        information: That standard error.
        most: The score of a perfect relation.
        correlation: For telling people.
        among_others: How alike the co-raters see the rater's items, on the scale of alpha; NaN without two.
        products, meetings: The sum of products with co-raters' centred answers, and the number of them.
    """

    score: Floats
    information: Floats
    most: Floats
    correlation: Floats
    among_others: Floats
    products: Floats
    meetings: Floats

    @classmethod
    def of(cls, co: CoRatings, features: list[Floats], among: Bools) -> Self:
        means = [co.mean(values) for values in features]

        def terms(part: CoRatings, *columns: Floats) -> Iterator[Floats]:
            counted = among.astype(float).take(part.rater)
            others = part.beside(counted)
            yield from (others, others * (others - 1))
            for values, mean in zip(columns, means, strict=True):
                heard, own = values * counted, values - mean.take(part.rater)
                summed = part.beside(heard)
                # One imagined rating at the overall mean makes panels of different sizes comparable.
                seen = summed / (others + 1)
                yield from (own**2, seen, seen**2, own * seen, summed, own * summed)
                yield summed**2 - part.beside(heard**2)

        meetings, their_pairs, *rest = co.totals(terms, *features)
        by_feature = np.reshape(rest, (len(features), 7, co.raters)).transpose(1, 0, 2)
        own_squares, seen, seen_squares, with_seen, summed, with_summed, with_each_other = by_feature
        seen_squares = np.maximum(seen_squares - seen**2 / np.maximum(co.shared, 1), 0)
        covariance = with_seen.sum(axis=0)
        variance = (own_squares * seen_squares).sum(axis=0) / np.maximum(co.shared - 1, 1)
        shared_view = (with_each_other - their_pairs * (summed / np.maximum(meetings, 1)) ** 2).sum(axis=0)
        covariances = np.array([[one @ other for one in features] for other in features]) / len(co.row)
        # The categories' indicators sum to one, so their terms are not independent.
        overlap = (covariances**2).sum() / max(np.trace(covariances**2), 1e-300)
        information = np.sqrt(variance * overlap) * (co.shared >= FEWEST_TO_JUDGE) * (variance > 1e-9)
        with np.errstate(divide="ignore", invalid="ignore"):
            return cls(
                np.where(information > 0, covariance / information, 0),
                information,
                np.sqrt(co.shared),
                covariance / np.sqrt(own_squares.sum(axis=0) * seen_squares.sum(axis=0)),
                np.where(their_pairs > 0, shared_view / their_pairs / np.trace(covariances), np.nan),
                with_summed.sum(axis=0),
                meetings,
            )

    def expected(self, like: Bools) -> tuple[Floats, Floats]:
        """The mean and standard deviation of each rater's score, were they like these raters."""
        reach = self.information
        if len(known := self.among_others[like & ~np.isnan(self.among_others)]):
            # Where the co-raters cannot tell the items apart either, there is nothing to follow.
            usual = max(float(np.quantile(known, 0.75)), 1e-9)
            reach = reach * np.nan_to_num(2 * self.among_others / usual, nan=1).clip(0, 1)
        like = like & (self.information > 0)
        if not like.any():
            return 0 * reach, 1 + 0 * reach
        slope, correlation = (
            np.maximum(0, np.median(self.score[like] / x[like])) for x in (self.information, self.most)
        )
        mean = np.minimum(slope * reach, _MOST_OF_TYPICAL * correlation * self.most)
        spread = np.sqrt(
            np.maximum(1 - (mean / np.maximum(self.most, 1)) ** 2, 0.3) + (_LEAST_SPREAD * mean) ** 2
        )
        return mean, spread * np.maximum(
            1, _MAD_TO_SD * np.median(np.abs((self.score - mean) / spread)[like])
        )

    def log_odds(self, like: Bools) -> tuple[Floats, Floats]:
        """Of no relation, and of a partial one, against that of these raters.

        The first is minus infinity where the ratings could not tell.
        """
        mean, spread = self.expected(like)
        ordinary = _log_density(self.score, mean, spread)
        partial = _log_density(self.score, _PARTIAL * mean, np.hypot(1, _LEAST_SPREAD * _PARTIAL * mean))
        telling = (mean >= _CLEAR / 3) & (mean - self.score.clip(max=0) >= _CLEAR)
        return np.where(telling, -(self.score.clip(min=0) ** 2) / 2 - ordinary, -np.inf), partial - ordinary


@dataclass(frozen=True, eq=False)
class Following:
    """`bloc` marks those who depart from the rest together: they hold a view, and are never named."""

    unrelated: Bools
    backwards: Bools
    bloc: Bools
    correlation: Floats


def following(co: CoRatings, offsets: Floats | None, heeded: Bools) -> Following:
    """`offsets` is None on a nominal scale. Raters who are not `heeded` are no guide to the items."""
    features = _features(co, offsets)
    found = _judge(co, features, heeded, heeded)
    suspects = found.unrelated | found.backwards
    # One such rater drags down those who worked beside them, so all are judged again without them.
    return _judge(co, features, heeded, heeded & ~suspects) if suspects.any() else found


def _features(co: CoRatings, offsets: Floats | None) -> list[Floats]:
    if offsets is not None:
        features = [co.step - offsets.take(co.rater)]
    else:
        rank = np.argsort(np.argsort(-co.answers.sum(axis=0), kind="stable"))
        features = [
            (rank % _MOST_FEATURES == each)[co.step] for each in range(min(co.levels, _MOST_FEATURES))
        ]
    return [values - values.mean() for values in features]


def _judge(co: CoRatings, features: list[Floats], judged: Bools, guides: Bools) -> Following:
    relation = Relation.of(co, features, guides)
    score, (expected, spread) = relation.score, relation.expected(guides)
    named = _careless(*relation.log_odds(guides), judged) & (score < _CLEAR)
    # Among three raters, one who is backwards leaves no typical slope; the other two still agree.
    named |= judged & (score < ndtri(_REVERSAL_ALARMS / co.raters)) & (relation.among_others > 0.1)
    backwards = named & (score < -_CLEAR) & (score < -_DISSENT * expected)
    if backwards.sum() >= max(_BLOC[0], _BLOC[1] * judged.sum()):
        backwards[:] = False

    bloc = np.zeros(co.raters, bool)
    dissenters = judged & ~backwards & (named | (score < np.minimum(_DISSENT * expected, expected - spread)))
    if named.any() and dissenters.sum() > 1:
        mutual = Relation.of(co, features, dissenters)
        if _see_alike(mutual, relation, dissenters):
            bloc = dissenters & ~(
                (mutual.log_odds(dissenters & (mutual.score > 0))[0] > 0) & (mutual.score < _CLEAR)
            )
    named &= ~bloc
    backwards = named & (score < -_CLEAR)
    return Following(named & ~backwards, backwards, bloc, relation.correlation)


def _careless(of_none: Floats, of_partial: Floats, judged: Bools) -> Bools:
    """Among many ordinary raters a few look poor by luck, so a mixture with careless ones must fit better.

    Where the rest fit better with a minority who follow the others only in part, that is the rival.
    """
    telling = judged & np.isfinite(of_none)
    shares = np.geomspace(1 / (telling.sum() + 2), 0.5, 12)[:, None]

    def gain(odds: Floats) -> float:
        return float(np.logaddexp(np.log1p(-shares), np.log(shares) + odds[telling]).sum(axis=1).max())

    with_minority = np.logaddexp(np.log1p(-_MINORITY), np.log(_MINORITY) + of_partial)
    if with_minority[telling].sum() + gain(of_none - with_minority) > gain(of_none):
        of_none = of_none - with_minority
    return telling & (of_none > _LOG_ODDS_OF_ONE) & (gain(of_none) > _LOG_ODDS_OF_ANY)


def _log_density(score: Floats, mean: Floats, spread: Floats) -> Floats:
    return -(((score - mean) / spread) ** 2) / 2 - np.log(spread)


def _see_alike(mutual: Relation, with_all: Relation, dissenters: Bools) -> bool:
    """Do they follow each other beyond chance, and more closely than they follow the rest?"""
    weights = mutual.information[dissenters]
    # Each meeting of two of them counts for both.
    beyond_chance = mutual.score[dissenters] @ weights > _CLEAR * np.sqrt(2 * weights @ weights)
    own, rest = (
        each.products[dissenters].sum() / max(each.meetings[dissenters].sum(), 1)
        for each in (mutual, with_all)
    )
    return bool(beyond_chance and own > rest)
