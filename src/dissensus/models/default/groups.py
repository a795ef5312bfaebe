"""Predictions for juries: chosen mixes of the groups that raters belong to."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
import polars as pl
from safetensors.numpy import load_file
from scipy.special import expit, logit, stdtrit

from dissensus.core.arrays import Floats, Ints
from dissensus.core.errors import DissensusError, warn
from dissensus.core.estimate import Estimate
from dissensus.core.messages import COLUMN, listed, option
from dissensus.core.predictions import Predictions
from dissensus.core.ratings import ANONYMOUS, Ratings
from dissensus.core.scale import as_number, level_key
from dissensus.models.arguments import collision
from dissensus.models.store import write_arrays
from dissensus.stats.dirichlet.items import COVERAGE
from dissensus.stats.intervals import mean_interval
from dissensus.stats.raters.effects import GroupHabits, Likelihoods, fit_effects, group_shares, level_habits
from dissensus.stats.scoring.metrics import SMALLEST_SHARE

_FILE = "groups.safetensors"
# Times the covariance of all raters. A narrower prior draws a small, distinct group out of its own interval.
_PRIOR_WIDTH = 4.0
# A group's departure from the pool has only roughly the fitted form: in simulations it errs by this part.
_MISFIT = 0.15
_MOST_RATINGS_JUDGED = 30_000
_FEWEST_RATERS_TO_TELL = 10


class Seat(NamedTuple):
    """A group, by its position among its column's values, and its share of the jury."""

    column: str
    group: int
    share: float


def seats_of(jury: Sequence[str], groups: Mapping[str, Sequence[str]]) -> list[Seat]:
    """`groups` has each column's values. A seat without a weight has 1."""
    if not groups:
        raise DissensusError(
            f"{option('jury')} needs a model that knows groups of raters. "
            f"Train it with {option(group=COLUMN)}."
        )
    weights: dict[tuple[str, int], float] = {}
    for seat in jury:
        named = [each for each in groups if seat.casefold().startswith(f"{each}=".casefold())]
        if not named:
            raise DissensusError(
                f"{option('jury')} takes COLUMN=VALUE or COLUMN=VALUE:WEIGHT, not {seat!r}. "
                f"The model's columns are {listed(groups)}."
            )
        column = max(named, key=len)
        group, weight = _find(seat[len(column) + 1 :], column, groups[column])
        weights[column, group] = weights.get((column, group), 0) + weight
    total = sum(weights.values())
    if not total:
        raise DissensusError(f"Every weight in {option('jury')} is 0. Give some group a share.")
    return [Seat(*key, weight / total) for key, weight in weights.items()]


def _find(asked: str, column: str, values: Sequence[str]) -> tuple[int, float]:
    """A value may hold a colon itself."""
    places = {level_key(value): place for place, value in enumerate(values)}
    if level_key(asked) in places:
        return places[level_key(asked)], 1.0
    value, _, written = asked.rpartition(":")
    if not value or level_key(value) not in places:
        raise DissensusError(
            f"No rater of this model has {value or asked!r} for {column!r}. Choose from {listed(values, 30)}."
        )
    weight = as_number(written)
    if weight is None or weight < 0:
        raise DissensusError(f"A weight in {option('jury')} is a number, 0 or more, not {written!r}.")
    return places[level_key(value)], weight


@dataclass(frozen=True, eq=False)
class RaterGroups:
    """One column's groups.

    Attributes:
        raters: How many stand behind each of `values`.
        gain: How far a new rater's group lowers the cross entropy of their ratings; None with too few raters.
    """

    values: list[str]
    raters: list[int]
    fit: GroupHabits
    gain: Estimate | None

    @property
    def helps(self) -> bool:
        return self.gain is not None and self.gain.low > 0

    def describe(self, column: str) -> str:
        fewest, most = min(self.raters), max(self.raters)
        sizes = f"{most:,}" if fewest == most else f"{fewest:,} to {most:,}"
        opening = f"Groups by {column!r} ({len(self.values):,}, of {sizes} raters)"
        if self.gain is None:
            return f"{opening}: too few raters to tell whether they help."
        return (
            f"{opening} {'help' if self.helps else 'do not clearly help'} to predict a held-out rater: cross "
            f"entropy changes by {-self.gain.value:+z.4f} (95% interval over raters: "
            f"{-self.gain.high:+z.4f} to {-self.gain.low:+z.4f})."
        )


@dataclass(frozen=True, eq=False)
class GroupEffects:
    """Each column is fitted alone, so a group stands for its raters as they are in every other respect."""

    columns: dict[str, RaterGroups]
    habits: Floats

    @classmethod
    def fit(cls, ratings: Ratings, shares: Floats) -> Self:
        """`shares` holds each item's, predicted without its own ratings."""
        habits = level_habits(ratings.counts.sum(axis=0), ratings.scale.ordered)
        named = ratings.rater_index != ANONYMOUS
        if not ratings.people.attributes or not named.any():
            return cls({}, habits)
        present, raters = np.unique(ratings.rater_index[named], return_inverse=True)
        shares, steps = shares[ratings.item_index[named]], ratings.steps[named]
        evidence = Likelihoods.at(fit_effects(shares, steps, raters, habits), shares, steps, raters, habits)
        everyone = np.zeros(len(present), dtype=int)
        prior = _PRIOR_WIDTH * GroupHabits.fit(evidence, everyone)[0].within
        judged = np.random.default_rng(0).permutation(len(steps))[:_MOST_RATINGS_JUDGED]

        def losses(groups: Ints) -> tuple[GroupHabits, Floats]:
            fit, left_out = GroupHabits.fit(evidence, groups, prior)
            predicted = group_shares(shares[judged], left_out[raters[judged]], fit.within, habits)[0]
            return fit, -np.log(np.maximum(predicted[np.arange(len(judged)), steps[judged]], SMALLEST_SHARE))

        as_one, columns = losses(everyone)[1], {}
        for column, attribute in ratings.people.attributes.items():
            values, groups = _numbered([attribute[number] for number in present])
            if len(values) < 2:
                warn(
                    "The raters do not differ in a column, so the model has no groups for it.",
                    f"That is {column!r}.",
                )
                continue
            fit, grouped = losses(groups)
            gain = None
            if len(present) - len(values) >= _FEWEST_RATERS_TO_TELL:
                gain = mean_interval(as_one - grouped, raters[judged])
            known = GroupHabits(fit.means[: len(values)], fit.covariances[: len(values)], fit.within)
            columns[column] = RaterGroups(values, np.bincount(groups)[: len(values)].tolist(), known, gain)
        return cls(columns, habits)

    def predict(self, population: Predictions, jury: Sequence[str]) -> Predictions:
        """The jury's shares and mean, with intervals for the luck of who stood for each group."""
        seats = seats_of(jury, {column: each.values for column, each in self.columns.items()})
        scale, pool = population.scale, population.shares
        assert pool is not None
        shares = np.zeros(pool.shape)
        variances = {seat.column: np.zeros((len(pool), len(scale) + 1)) for seat in seats}
        for column, group, share in seats:
            fit = self.columns[column].fit
            own, slopes = group_shares(pool, fit.means[group], fit.within, self.habits)
            slopes = np.concatenate([slopes, (scale.values @ slopes)[:, None]], axis=1)
            shares += share * own
            variances[column] += share**2 * ((slopes @ fit.covariances[group]) * slopes).sum(axis=2)
        # One column's groups share no rater. Those of two columns may, so their errors are taken to add up.
        degrees = min(sum(self.columns[name].raters) - len(self.columns[name].values) for name in variances)
        departure = np.column_stack([shares - pool, (shares - pool) @ scale.values])
        errors = np.hypot(sum(np.sqrt(each) for each in variances.values()), _MISFIT * departure)
        margins = stdtrit(max(degrees, 1), (1 + COVERAGE) / 2) * errors

        ends: dict[str, Floats] = {}
        for step, name in enumerate(scale.columns):
            ends[f"low_{name}"], ends[f"high_{name}"] = _within(shares[:, step], margins[:, step], 0, 1)
        mean = shares @ scale.values if scale.ordered else None
        if mean is not None:
            ends["low_mean"], ends["high_mean"] = _within(
                mean, margins[:, -1], scale.values.min(), scale.values.max()
            )
        if clashes := ends.keys() & population.items.columns:
            raise collision(clashes)
        own_columns = ["item", "text", "context"]
        items = population.items[own_columns].hstack(
            [*pl.DataFrame(ends), *population.items.drop(own_columns)]
        )
        return Predictions(
            scale,
            items,
            shares=shares,
            mean=mean,
            truncated=population.truncated,
            unfamiliar=population.unfamiliar,
            blank=("unfamiliar",),
        )

    def save(self, folder: Path) -> list[dict[str, Any]]:
        arrays = {"habits": self.habits}
        for number, each in enumerate(self.columns.values()):
            own = {"means": each.fit.means, "covariances": each.fit.covariances, "within": each.fit.within}
            arrays |= {f"{number}.{name}": array for name, array in own.items()}
        if self.columns:
            write_arrays(folder / _FILE, arrays)
        return [
            {
                "column": column,
                "values": each.values,
                "raters": each.raters,
                "gain": each.gain and [each.gain.value, each.gain.low, each.gain.high],
            }
            for column, each in self.columns.items()
        ]

    @classmethod
    def restore(cls, folder: Path, state: list[dict[str, Any]]) -> Self:
        if not state:
            return cls({}, np.zeros((0, 0)))
        arrays, columns = load_file(folder / _FILE), {}
        for number, each in enumerate(state):
            fit = GroupHabits(*(arrays[f"{number}.{name}"] for name in ("means", "covariances", "within")))
            gain = each["gain"] and Estimate(*each["gain"])
            columns[each["column"]] = RaterGroups(each["values"], each["raters"], fit, gain)
        return cls(columns, arrays["habits"])


def _numbered(attribute: Sequence[str | None]) -> tuple[list[str], Ints]:
    """The values, and each rater's place among them. Raters with a blank are one more, unnamed group."""
    spelling = {level_key(value): value for value in reversed(attribute) if value is not None}
    place = {key: number for number, key in enumerate(sorted(spelling))}
    groups = [len(place) if value is None else place[level_key(value)] for value in attribute]
    return [spelling[key] for key in place], np.array(groups)


def _within(values: Floats, margins: Floats, least: float, most: float) -> tuple[Floats, Floats]:
    """An interval that is symmetric in log odds, and so keeps to its range."""
    part = ((values - least) / (most - least)).clip(1e-12, 1 - 1e-12)
    reach = margins / (most - least) / (part * (1 - part))
    low, high = least + (most - least) * expit([logit(part) - reach, logit(part) + reach])
    return low, high
