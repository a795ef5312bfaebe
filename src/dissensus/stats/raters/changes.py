"""Raters who change part-way: into one answer, into answers that ignore the items, or to another level.

Each rater is set against their own earlier work, so a steady view is never a change. And each rating is set
against the others of its item, so neither is a run of easy, hard or harmless items.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
from scipy.special import ndtri

from dissensus.core.arrays import Bools, Floats, Ints
from dissensus.stats.raters.co_ratings import ROWS_AT_ONCE, CoRatings

How = Literal["constant", "unrelated", "shifted"]

# Ratings before a change, and after it.
SHORTEST = 20

# For each way to change, over all raters. Most lapses by luck fail their further checks.
_ALARMS, _LAPSE_ALARMS = 0.02, 0.03
# A fall of this share of a clear one is worth a closer look.
_LIKELY = 0.75
# A search for the best point of change is like this many separate tests.
_POINTS = 20
_MOST_BINS = 10
_ITEMS_AT_ONCE = 20_000
# In nats: one rare coincidence is no proof.
_MOST_EVIDENCE = 2.0
# Under this share of its earlier strength, a relation is gone.
_GONE = 0.35
# In standard deviations of all the ratings.
_SHIFT_THAT_MATTERS = 0.6


@dataclass(frozen=True)
class Change:
    """`rows` are the rater's co-ratings from the change on, in their order.

    Attributes:
        before, after: The share of the run's level (constant), the share of matches with co-raters
            (unrelated), or the mean steps above them (shifted).
    """

    rater: int
    how: How
    rows: Ints
    before: float
    after: float


def changes(co: CoRatings, order: Floats | None, offsets: Floats | None, heeded: Bools) -> list[Change]:
    """At most one for each rater who is `heeded`.

    Args:
        order: For each row, a number that rises with time; NaN where unknown. Without it the file's order
            serves. That may be by topic, and so a shift of level, which may be a view of one, is not sought.
        offsets: None on a nominal scale.
    """
    rows: Ints = np.arange(len(co.row), dtype=np.int32)[(heeded & (co.shared >= 2 * SHORTEST)).take(co.rater)]
    if (co.row[1:] < co.row[:-1]).any():
        rows = rows[np.argsort(co.row[rows], kind="stable")]
    if order is not None:
        rows = rows[~np.isnan(order[rows])]
        rows = rows[np.argsort(order[rows], kind="stable")]
    if not len(rows):
        return []
    rater = co.rater.astype(np.min_scalar_type(co.raters))[rows]
    sizes = np.bincount(rater)
    work = _Work(co, rows.take(np.argsort(rater, kind="stable")), sizes[sizes > 0])
    found = [*work.runs(), *work.lapses()]
    if order is not None and offsets is not None:
        found += work.shifts(offsets)
    return list({each.rater: each for each in reversed(found)}.values())


@dataclass(frozen=True, eq=False)
class _Work:
    """`rows` are those of `co`, a rater at a time and each one's in order. `sizes` counts each one's."""

    co: CoRatings
    rows: Ints
    sizes: Ints

    @cached_property
    def starts(self) -> Ints:
        return self.sizes.cumsum() - self.sizes

    @cached_property
    def shown(self) -> Ints:
        return self.co.shown.astype(np.int8).take(self.rows)

    @cached_property
    def begins(self) -> Bools:
        """Where a run of one answer does."""
        begins = np.r_[True, self.shown[1:] != self.shown[:-1]]
        begins[self.starts] = True
        return begins

    @cached_property
    def is_judged(self) -> Bools:
        """For each rater. In a file that is sorted by rating, everyone would seem to change."""
        turns = np.add.reduceat(self.begins, self.starts, dtype=int)
        used = np.count_nonzero(self.co.answers[self.co.rater[self.rows[self.starts]]], axis=1)
        return (turns > used + 1) & (self.sizes >= 2 * SHORTEST)

    def runs(self) -> Iterator[Change]:
        """One answer for too long, even for one who left it half as often as before, or as the others did."""
        co, shown, bounds = self.co, self.shown, np.flatnonzero(np.r_[self.begins, True])
        long = np.flatnonzero(np.diff(bounds) >= SHORTEST)
        for start, end in sorted(zip(bounds[long], bounds[long + 1], strict=True), key=lambda x: x[0] - x[1]):
            who = np.searchsorted(self.starts, start, side="right") - 1
            earlier, run = self.rows[self.starts[who] : start], self.rows[start:end]
            if len(earlier) < SHORTEST or not self.is_judged[who]:
                continue
            own, theirs = np.mean(co.shown[earlier] != shown[start]), 1 - co.others_alike[run].mean()
            theirs_before = 1 - co.others_on(earlier, int(shown[start])).mean()
            # One who leaves the level less often than others do may stop altogether on milder items.
            leaving = min(own, theirs) * min(1, own / max(theirs_before, 1e-9), theirs / max(own, 1e-9))
            if (1 - leaving / 2) ** len(run) <= _ALARMS / len(self.starts):
                yield Change(int(co.rater[run[0]]), "constant", run, float(1 - own), 1.0)

    def lapses(self) -> Iterator[Change]:
        """Answers that fit the co-raters' less well than before, and then not at all, while theirs still do.

        The fit of two answers is their pointwise mutual information, as this study's pairs show it.
        """
        co = self.co
        bins = np.arange(co.levels) * min(co.levels, _MOST_BINS) // co.levels
        in_bins = np.eye(bins[-1] + 1)[bins]
        evidence = _evidence(co.counts, co.sizes, in_bins)

        def fit_of(part: CoRatings) -> Floats:
            by_bin = part.counts.astype(float) @ (in_bins @ evidence) - np.diag(evidence)
            return by_bin.take(part.item * len(evidence) + bins.take(part.step)) / part.others

        fit = co.by_row(fit_of)

        def related(rows: Ints) -> tuple[float, float, float]:
            """Beyond what unrelated answers give: the rater's fit, that among co-raters, and its error."""
            mine, others = in_bins[co.step[rows]], co.sizes[co.item[rows]] - 1
            theirs = co.counts[co.item[rows]] @ in_bins - mine
            usual, pairs = (theirs / others[:, None]).mean(axis=0), others * (others - 1)
            mine_fit = fit[rows].mean() - mine.mean(axis=0) @ evidence @ usual
            if 2 * np.count_nonzero(pairs) < len(rows):
                return mine_fit, np.nan, np.nan
            among = ((theirs @ evidence - np.diag(evidence)) * theirs).sum(axis=1)[pairs > 0] / pairs[
                pairs > 0
            ]
            return mine_fit, among.mean() - usual @ evidence @ usual, among.std() / np.sqrt(len(among))

        usual = fit.var()
        (scores, points), clear = self._falls(fit), self._clear(_LAPSE_ALARMS)
        # Where most raters fall, the items may have grown harder.
        is_general, is_likely = np.median(scores) > _LIKELY * clear, scores > _LIKELY * clear
        for score, (earlier, later) in zip(scores[is_likely], self._split(points[is_likely]), strict=True):
            # Careless answers scatter more, and must not hide behind their own scatter.
            variance = (fit[earlier].var() * len(earlier) + usual * SHORTEST) / (len(earlier) + SHORTEST)
            if fit[earlier].mean() - fit[later].mean() < clear * np.sqrt(
                variance / len(earlier) + variance / len(later)
            ):
                continue
            (before, theirs_before, _), (after, theirs, error) = related(earlier), related(later)
            # Those who worked beside a careless rater fall too, but less.
            held = score == scores.max() or not theirs < _GONE * theirs_before
            held = theirs - 2 * error > _GONE * theirs_before if is_general else held
            if -before < after < _GONE * before and held and self._has_company(later):
                matches = (float(co.others_alike[each].mean()) for each in (earlier, later))
                yield Change(int(co.rater[later[0]]), "unrelated", later, *matches)

    def shifts(self, offsets: Floats) -> Iterator[Change]:
        """The gap to the co-raters also moves when they do, or the items do, so theirs must stay put."""
        co, gap, clear = self.co, self.co.by_row(lambda part: part.gaps(offsets)), self._clear(_ALARMS / 2)
        found = (self._falls(sign * gap) for sign in (1, -1))
        for both in self._split(np.concatenate([points[scores > clear] for scores, points in found])):
            before, after = (float(gap[rows].mean()) for rows in both)
            theirs = np.ptp([co.others_mean[rows].mean() for rows in both])
            error = np.sqrt(sum(gap[rows].var() / len(rows) for rows in both))
            if abs(after - before) >= max(_SHIFT_THAT_MATTERS * co.step.std(), 2.5 * theirs, clear * error):
                yield Change(int(co.rater[both[1][0]]), "shifted", both[1], before, after)

    def _falls(self, values: Floats) -> tuple[Floats, Ints]:
        """For each rater, the greatest fall in the values' mean, in standard errors, and where it starts."""
        groups = np.split(
            np.arange(len(self.sizes)), np.flatnonzero(np.diff(self.starts // ROWS_AT_ONCE)) + 1
        )
        best, squares, points = map(
            np.concatenate, zip(*(self._peaks(values, each) for each in groups), strict=True)
        )
        spread = (
            np.sqrt((squares + SHORTEST * squares.sum() / len(self.rows)) / (self.sizes + SHORTEST)) + 1e-9
        )
        return best / spread * self.is_judged, points

    def _peaks(self, values: Floats, raters: Ints) -> tuple[Floats, Floats, Ints]:
        """For a run of raters: the greatest fall, the sum of squares, and the place after the peak."""
        sizes, first = self.sizes[raters], self.starts[raters[0]]
        starts, centred = self.starts[raters] - first, values.take(self.rows[first : first + sizes.sum()])
        centred -= np.repeat(np.add.reduceat(centred, starts) / sizes, sizes)
        # Each rater's centred values sum to zero, so one running sum serves them all.
        score = centred.cumsum() * np.concatenate([self._weights[size] for size in sizes.tolist()])
        best = np.maximum.reduceat(score, starts)
        peaks = np.flatnonzero(score == np.repeat(best, sizes))
        return best, np.add.reduceat(centred**2, starts), first + peaks[np.searchsorted(peaks, starts)] + 1

    @cached_property
    def _weights(self) -> dict[int, Floats]:
        """By the number of rows: one over the running sum's standard deviation, or 0 too near an end."""

        def of(size: int) -> Floats:
            before = np.arange(1, size + 1)
            shorter = np.minimum(before, size - before)
            return (shorter >= SHORTEST) * np.sqrt(size / np.maximum(before * (size - before), 1))

        return {size: of(size) for size in set(self.sizes.tolist())}

    def _clear(self, alarms: float) -> float:
        return float(-ndtri(alarms / len(self.starts) / _POINTS))

    def _split(self, points: Ints) -> Iterator[tuple[Ints, Ints]]:
        """For each point, its rater's rows before it and from it on."""
        for point, who in zip(points, np.searchsorted(self.starts, points, side="right") - 1, strict=True):
            yield self.rows[self.starts[who] : point], self.rows[point : self.starts[who] + self.sizes[who]]

    def _has_company(self, rows: Ints) -> bool:
        """Of two raters who met only each other, the ratings do not say which one changed."""
        co = self.co
        pairs = rows[co.others[rows] == 1]
        beside = np.r_[pairs - 1, pairs + 1].clip(0, len(co.row) - 1)
        partners = co.rater[beside[(co.item[beside] == np.tile(co.item[pairs], 2))]]
        return bool(np.bincount(partners[partners != co.rater[rows[0]]], minlength=1).max() < len(rows) / 2)


def _evidence(counts: Ints, sizes: Ints, in_bins: Floats) -> Floats:
    """Bins by bins: the log of how much more often than by chance two raters of an item choose them."""
    together, totals = np.zeros((in_bins.shape[1],) * 2), np.zeros(in_bins.shape[1])
    for start in range(0, len(counts), _ITEMS_AT_ONCE):
        binned, others = (
            counts[start:][:_ITEMS_AT_ONCE].astype(float) @ in_bins,
            sizes[start:][:_ITEMS_AT_ONCE] - 1,
        )
        weights = (others > 0) / np.maximum(others, 1)
        together += (binned.T * weights) @ binned - np.diag(weights @ binned)
        totals += (others > 0) @ binned
    by_chance = np.outer(totals, totals) / totals.sum()
    return np.log((together + 2) / (by_chance + 2)).clip(-_MOST_EVIDENCE, _MOST_EVIDENCE)
