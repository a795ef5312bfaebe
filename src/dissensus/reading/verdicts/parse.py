"""What each reply says: a level, the levels' probabilities or a score; or else why it says nothing."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Self, cast

import numpy as np
import polars as pl

from dissensus.core.arrays import Bools, Floats, Ints
from dissensus.core.distinct import distinct
from dissensus.core.errors import DissensusError
from dissensus.core.messages import listed
from dissensus.core.predictions import QUANTITIES
from dissensus.core.scale import Scale, as_number, level_key
from dissensus.core.schema import Input, VerdictKind
from dissensus.core.verdicts import Verdicts
from dissensus.reading.assembly.levels import respell
from dissensus.reading.containers.vectors import NO_VALUE, as_numbers
from dissensus.reading.pairs import VOTES, as_shown
from dissensus.reading.request import Request

# The last two are a judge's failures.
OUTCOMES = ("used", "blank", "unparsed", "off scale")
USED, BLANK, UNPARSED, OFF_SCALE = range(len(OUTCOMES))
# A JSON boolean is a level of these scales too.
_BINARY = (("0", "1"), ("no", "yes"))
# Models keep their inputs in single precision.
_LARGEST = 1e38
_NEARLY_ALL = 0.9


@dataclass(frozen=True, eq=False)
class Parsed:
    """For each reply: its step, or a row of shares or of one score; and its place in `OUTCOMES`."""

    values: Ints | Floats
    outcomes: Ints
    confidence: Floats | None = None
    strays: Counter[str] = field(default_factory=Counter)

    def take(self, rows: Ints | Bools) -> Self:
        confidence = None if self.confidence is None else self.confidence[rows]
        return type(self)(self.values[rows], self.outcomes[rows], confidence)


class Totals:
    """A judge's answers, added up for each item."""

    def __init__(self, judge: Input, items: int) -> None:
        self.judge, self.items = judge, items
        self.sums = np.zeros((items, len(judge.scale) if judge.scale else 1))
        self.samples, self.failures = np.zeros((2, items), np.int32)
        self.stated = np.zeros((2, items)) if judge.width else None

    def add(self, parsed: Parsed, at: Ints) -> None:
        """`at` has each reply's item."""
        is_used = parsed.outcomes == USED
        self.failures += np.bincount(at[parsed.outcomes > BLANK], minlength=self.items)
        self.samples += np.bincount(at[is_used], minlength=self.items)
        if parsed.values.ndim == 1:
            np.add.at(self.sums, (at[is_used], parsed.values[is_used].astype(np.int64)), 1)
        else:
            np.add.at(self.sums, at[is_used], parsed.values[is_used])
        if self.stated is not None and parsed.confidence is not None:
            known = is_used & np.isfinite(parsed.confidence)
            self.stated[0] += np.bincount(at[known], parsed.confidence[known], self.items)
            self.stated[1] += np.bincount(at[known], minlength=self.items)

    def means(self) -> Verdicts:
        judge, stated = self.judge, self.stated
        return Verdicts(
            judge.name,
            judge.criterion,
            cast(VerdictKind, judge.kind),
            judge.scale,
            self.sums / np.where(self.samples, self.samples, np.nan)[:, None],
            self.samples,
            self.failures,
            None if stated is None else stated[0] / np.where(stated[1], stated[1], np.nan),
        )


@dataclass(frozen=True, eq=False)
class Parser:
    """The one reader of verdicts' cells, whether they come from a file or in a request to the server.

    Attributes:
        cells: Strings or numbers, in any of `rating`, `score`, `confidence`, and `p_` with a level.
        sides: For pairs, the names of each row's two sides as they were shown.
    """

    cells: pl.DataFrame
    request: Request
    has_decimal_commas: bool = False
    sides: tuple[pl.Series, ...] = ()

    def parse(self, scale: Scale | None) -> Parsed:
        """With no scale, as scores."""
        return (self._as_votes() if scale and scale.levels == VOTES.levels else self)._parse(scale)

    def _as_votes(self) -> Self:
        cells = self.cells
        if "rating" in cells.columns:
            codes, labels = self._labels()
            cells = cells.with_columns(
                rating=as_shown(pl.Series(labels, dtype=pl.String).gather(codes), *self.sides)
            )
        names = self.share_columns(None)
        places = as_shown(pl.Series([name[2:] for name in names], dtype=pl.String))
        # There may be two kinds of tie. Trailing spaces keep their columns apart, and are no part of a level.
        spelled = {
            name: f"p_{place}" + " " * at for at, (name, place) in enumerate(zip(names, places, strict=True))
        }
        return replace(self, cells=cells.rename(spelled))

    def _parse(self, scale: Scale | None) -> Parsed:
        strays = Counter[str]()
        values: Ints | Floats
        if scale is None:
            values, outcomes = self._scores("score" if "score" in self.cells.columns else "rating", strays)
        else:
            steps = self.steps_of(scale)
            values, outcomes = self._steps(steps, strays)
            if columns := self.share_columns(scale):
                values, outcomes = self._shares(columns, steps, values, outcomes, strays)
        return Parsed(values, outcomes, self._confidence(), strays)

    def labels(self) -> Counter[str]:
        """How often each level is named, or given half of the probability."""
        counts = Counter[str]()
        if "rating" in self.cells.columns:
            codes, labels = self._labels()
            for label, count in zip(labels, np.bincount(codes, minlength=len(labels)).tolist(), strict=True):
                counts[label] += count
        for name in self.share_columns(None):
            counts[name[2:]] += int((as_numbers(self.cells[name], True)[0].fill_nan(0) >= 0.5).sum())
        del counts[""]
        return +counts

    def steps_of(self, scale: Scale) -> dict[str, int]:
        """By each spelling of a level. Beside a model, `scale=` may give its levels other names."""
        names = [each.levels for each in (self.request.scale, scale) if each and len(each) == len(scale)]
        keys = tuple(map(level_key, scale.levels))
        if tuple(sorted(keys)) in _BINARY:
            names.append(("false", "true") if keys in _BINARY else ("true", "false"))
        return {level_key(level): step for each in names for step, level in enumerate(each)}

    def share_columns(self, scale: Scale | None) -> list[str]:
        """A model's predictions are verdicts too, and have `p_disagree` beside the levels."""
        names = [name for name in self.cells.columns if name.startswith("p_")]
        keys = [level_key(name[2:]) for name in names]
        return [
            name
            for name, key in zip(names, keys, strict=True)
            if name not in QUANTITIES or (scale and scale.find(key) is not None and keys.count(key) == 1)
        ]

    @property
    def _for_numbers(self) -> Request:
        """The request whose `missing` holds for scores and probabilities."""
        return replace(self.request, likes={}) if self.request.remembered.literal_verdicts else self.request

    def _labels(self) -> tuple[Ints, list[str]]:
        codes, names = distinct(self.cells["rating"])
        labels = (respell(name or "", self.has_decimal_commas) for name in names)
        return codes, ["" if self.request.is_missing(each) else self.request.rounded(each) for each in labels]

    def _steps(self, steps: Mapping[str, int], strays: Counter[str]) -> tuple[Ints, Ints]:
        if "rating" not in self.cells.columns:
            return np.zeros(self.cells.height, np.int8), np.full(self.cells.height, BLANK, np.int8)
        codes, labels = self._labels()
        is_numeric = len({step for key, step in steps.items() if as_number(key) is not None}) > max(
            steps.values()
        )
        found, outcomes = np.zeros(len(labels), np.int8), np.full(len(labels), USED, np.int8)
        for code, (label, count) in enumerate(zip(labels, np.bincount(codes).tolist(), strict=True)):
            if (key := level_key(label)) in steps:
                found[code] = steps[key]
            elif key in NO_VALUE:
                outcomes[code] = BLANK
            else:
                outcomes[code] = UNPARSED if is_numeric and as_number(key) is None else OFF_SCALE
                strays[label] += count
        return found[codes], outcomes[codes]

    def _shares(
        self, columns: list[str], steps: Mapping[str, int], chosen: Ints, outcomes: Ints, strays: Counter[str]
    ) -> tuple[Floats, Ints]:
        """Probabilities are scaled to add up to one. A row without usable ones falls back on its `rating`."""
        shares = np.zeros((len(chosen), max(steps.values()) + 1))
        elsewhere, unasked = np.zeros((2, len(chosen)))
        is_broken, is_given = np.zeros((2, len(chosen)), dtype=bool)
        for name in columns:
            column, own = self._scores(name, strays, are_shares=True)
            is_broken |= own == UNPARSED
            is_given |= own == USED
            column = np.where(own == USED, column[:, 0], 0)
            if (key := level_key(name[2:])) in steps:
                shares[:, steps[key]] += column
            elif self._for_numbers.is_missing(name[2:]):
                unasked += column
            else:
                elsewhere += column
                strays[name] += int((column >= 0.5).sum())
        named = {steps[key] for name in columns if (key := level_key(name[2:])) in steps}
        may_be_some = len(columns) == len(named) and not self.request.remembered.literal_verdicts
        if may_be_some and len(named) == 1 and shares.shape[1] == 2:
            step = named.pop()
            is_broken |= shares[:, step] > 1
            shares[:, 1 - step] = np.where(is_given, 1 - shares[:, step], 0)
        elif may_be_some and len(named) < shares.shape[1] and is_given.any():
            is_partial = np.median(shares.sum(axis=1)[is_given]) < _NEARLY_ALL
            if is_partial and "rating" not in self.cells.columns:
                raise DissensusError(
                    f"The probabilities in {listed(columns)} do not add up to one, and the scale has other "
                    "levels. Give each level of the scale a column, or give one number in a column 'score'."
                )
            is_broken |= is_partial
        total = shares.sum(axis=1)
        reasons = [is_broken, unasked > total + elsewhere, elsewhere > total, total == 0]
        own = np.select(reasons, [UNPARSED, BLANK, OFF_SCALE, BLANK], USED)
        shares /= np.where(total > 0, total, 1)[:, None]
        by_rating = np.flatnonzero((own != USED) & (outcomes != BLANK))
        shares[by_rating], own[by_rating] = 0, outcomes[by_rating]
        shares[by_rating, chosen[by_rating]] = 1
        return shares, own

    def _scores(self, name: str, strays: Counter[str], *, are_shares: bool = False) -> tuple[Floats, Ints]:
        cells = self.cells[name]
        numbers, words = as_numbers(cells, self.has_decimal_commas)
        if len(words):
            numbers, words = as_numbers(cells.str.normalize("NFKC"), self.has_decimal_commas)
        scores = numbers.to_numpy()
        is_unsound = (np.abs(scores) > _LARGEST) | (are_shares & (scores < 0))
        outcomes = np.select([np.isnan(scores), is_unsound], [BLANK, UNPARSED], USED)
        outcomes[words.to_numpy()] = UNPARSED
        request = self._for_numbers
        if codes := request.missing:
            # A probability of 0 is no code for a missing answer, even where a rating of 0 is.
            is_coded = np.isin(scores, [each for each in map(as_number, codes) if each is not None])
            outcomes[is_coded & ~(are_shares & (scores >= 0) & (scores <= 1))] = BLANK
            has_glob = not are_shares and any("*" in each for each in codes)
            odd = np.flatnonzero((outcomes == UNPARSED) | has_glob)
            places, spellings = distinct(cells.gather(odd).cast(pl.String))
            is_missing = np.array([request.is_missing(each or "") for each in spellings], dtype=bool)
            outcomes[odd[is_missing[places]]] = BLANK
        strays.update(cells.filter(outcomes == UNPARSED).head(1_000).cast(pl.String))
        return scores[:, None], outcomes

    def _confidence(self) -> Floats | None:
        if "confidence" not in self.cells.columns:
            return None
        cells = self.cells["confidence"].cast(pl.String).str.strip_chars(" %").str.to_lowercase()
        cells = cells.replace({"low": "1", "medium": "2", "high": "3"})
        parser = Parser(cells.to_frame(), self.request, self.has_decimal_commas)
        values, outcomes = parser._scores("confidence", Counter(), are_shares=True)
        return np.where(outcomes == USED, values[:, 0], np.nan) if (outcomes == USED).any() else None
