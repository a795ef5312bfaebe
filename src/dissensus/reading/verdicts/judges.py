"""Replies as `Verdicts`: each judge's put on a scale, joined to the items, and the untidy ones counted."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from dissensus.core.arrays import Bools, Floats, Hashes, Ints
from dissensus.core.errors import DissensusError, warn
from dissensus.core.items import Items
from dissensus.core.messages import listed
from dissensus.core.predictions import QUANTITIES
from dissensus.core.scale import Scale, as_number, level_key
from dissensus.core.schema import Input, VerdictKind
from dissensus.core.verdicts import Verdicts
from dissensus.reading import limits
from dissensus.reading.assembly.levels import respell
from dissensus.reading.cells.strings import distinct
from dissensus.reading.containers.table import filled
from dissensus.reading.containers.vectors import NO_VALUE, as_numbers
from dissensus.reading.request import Request
from dissensus.reading.verdicts.replies import Replies, keys_of, naming_columns

OUTCOMES = ("used", "blank", "unparsed", "off scale")
_USED, _BLANK, _UNPARSED, _OFF_SCALE = range(len(OUTCOMES))
_FEW_CATEGORIES = 12


@dataclass(frozen=True, eq=False)
class _Parsed:
    """Replies in the order of their keys. `values` has each one's step, shares or score."""

    on: tuple[str, ...]
    keys: Hashes
    values: Ints | Floats
    outcomes: Ints
    strays: Counter[str]
    is_joined: Bools

    def add_to(self, sums: Floats, samples: Ints, failures: Ints, wanted: Hashes) -> Bools:
        """Add each item's usable replies, and say which items have a reply of any kind."""
        start = np.searchsorted(self.keys, wanted)
        counts = np.searchsorted(self.keys, wanted, side="right") - start
        items = np.repeat(np.arange(len(wanted)), counts)
        rows = np.arange(len(items)) + np.repeat(start - (np.cumsum(counts) - counts), counts)
        self.is_joined[rows] = True
        failures += np.bincount(items[self.outcomes[rows] > _BLANK], minlength=len(wanted))
        is_used = self.outcomes[rows] == _USED
        items, rows = items[is_used], rows[is_used]
        if self.values.ndim == 1:
            np.add.at(sums, (items, self.values[rows].astype(np.int64)), 1)
        else:
            np.add.at(sums, items, self.values[rows])
        samples += np.bincount(items, minlength=len(wanted))
        return counts > 0


class Judges:
    """Every judge's replies, to look up for all the items at once or for a batch at a time."""

    def __init__(self, replies: Sequence[Replies], request: Request, scales: Mapping[str, Scale]) -> None:
        """`scales` has those of the criteria that were read."""
        by_criterion: defaultdict[str, list[Replies]] = defaultdict(list)
        by_judge: defaultdict[tuple[str, str], list[Replies]] = defaultdict(list)
        for each in replies:
            by_criterion[each.criterion].append(each)
            by_judge[each.judge, each.criterion].append(each)
        trained = {(each.name, each.criterion): each for each in request.inputs if each.is_judge}
        known = {name: _scale(name, own, request, scales) for name, own in by_criterion.items()}
        self._parsed: dict[Input, list[_Parsed]] = {}
        self._absent = Counter[str]()
        unscaled: dict[str, None] = {}
        for (judge, criterion), own in by_judge.items():
            kind = _kind(own)
            found = Input(judge, kind, criterion, None if kind == "score" else known[criterion])
            wanted = trained.get((judge, criterion), found)
            if wanted.kind != "score" and wanted.scale is None:
                unscaled[criterion or judge] = None
                continue
            if kind == "score" and wanted.kind != "score":
                raise DissensusError(
                    f"The model reads levels from the judge {judge!r}, whose verdicts here are scores. Give "
                    "them in a column 'rating', or as probabilities."
                )
            self._parsed[wanted] = [_parse(each, wanted, request.about(criterion)) for each in own]
        if unscaled:
            warn(
                f"The verdicts on {listed(unscaled)} were left out, since their levels are unknown. "
                "Give them with --scale CRITERION=a,b,c."
            )

    def verdicts(self, items: Items) -> tuple[Verdicts, ...]:
        widths = {judge: len(judge.scale) if judge.scale else 1 for judge in self._parsed}
        if len(items) * sum(widths.values()) > limits.CELLS:
            raise DissensusError(
                f"The verdicts come to {len(items) * sum(widths.values()):,} cells, one for each item, judge "
                f"and level; the limit is {limits.CELLS:,}. Use fewer judges, or round with --round-to STEP."
            )
        namings = {each.on for parsed in self._parsed.values() for each in parsed}
        keys = {on: keys_of(naming_columns(items, on)) for on in namings}
        found = []
        for judge, parsed in self._parsed.items():
            sums, samples = np.zeros((len(items), widths[judge])), np.zeros(len(items), np.int32)
            failures = np.zeros_like(samples)
            has_reply = np.any(
                [each.add_to(sums, samples, failures, keys[each.on]) for each in parsed], axis=0
            )
            self._absent[judge.name] += int((~has_reply).sum())
            sums /= np.where(samples, samples, np.nan)[:, None]
            kind: VerdictKind = judge.kind  # type: ignore[assignment]
            found.append(Verdicts(judge.name, judge.criterion, kind, judge.scale, sums, samples, failures))
        return tuple(found)

    def tally(self) -> dict[str, Counter[str]]:
        """For each judge, what became of its replies so far, and how many items had none."""
        tally = {name: Counter({"used": 0, "absent": absent}) for name, absent in self._absent.items()}
        for judge, parsed in self._parsed.items():
            for each in parsed:
                joined = np.bincount(each.outcomes[each.is_joined], minlength=len(OUTCOMES))
                counts = dict(zip(OUTCOMES, joined.tolist(), strict=True))
                counts["other items"] = int((~each.is_joined).sum())
                tally.setdefault(judge.name, Counter()).update(counts)
        return {name: +counts for name, counts in tally.items()}

    def warn_of_losses(self) -> None:
        """A few untidy replies are normal, and only counted. Many suggest a mistake."""
        tally = self.tally()
        if lost := [name for name, counts in tally.items() if set(counts) <= {"absent", "other items"}]:
            warn(
                f"No verdict of {listed(lost)} is about any of these items. Check that its ids are written "
                "as the items' are."
            )
        if blank := [
            name for name, counts in tally.items() if set(counts) - {"absent", "other items"} == {"blank"}
        ]:
            warn(f"Every verdict of {listed(blank)} on these items is blank.")
        for name, counts in tally.items():
            unusable = counts["unparsed"] + counts["off scale"]
            if unusable > counts["used"] / 4:
                own = [
                    each for judge, parsed in self._parsed.items() if judge.name == name for each in parsed
                ]
                strays = sum((each.strays for each in own), Counter[str]())
                warn(
                    f"{unusable:,} of {unusable + counts['used']:,} verdicts of {name!r} are off the scale, "
                    f"such as {listed(dict(strays.most_common(3)))}. If they are levels, list all the levels "
                    "with --scale; if they may be any number, give them in a column 'score'."
                )


def labels_of(replies: Iterable[Replies], request: Request) -> Counter[str]:
    """How often each level is named, or given half of the probability."""
    counts = Counter[str]()
    for each in replies:
        if "rating" in each.cells.columns:
            codes, labels = _labels(each, request)
            for label, count in zip(labels, np.bincount(codes, minlength=len(labels)).tolist(), strict=True):
                counts[label] += count
        for name, level in each.levels.items():
            if name not in QUANTITIES:
                counts[level] += int((as_numbers(each.cells[name], True)[0].fill_nan(0) >= 0.5).sum())
    del counts[""]
    return +counts


def _scale(
    criterion: str, replies: list[Replies], request: Request, scales: Mapping[str, Scale]
) -> Scale | None:
    """A criterion that was not read has another's scale if its verdicts fit that, or else its own."""
    if criterion in scales or (not criterion and len(set(scales.values())) == 1):
        return scales.get(criterion) or next(iter(scales.values()))
    if stated := request.about(criterion).scale:
        return stated
    counts = labels_of(replies, request)
    usual = [label for label, count in counts.items() if count >= counts.total() / 100]
    usual += [level for each in replies for name, level in each.levels.items() if name not in QUANTITIES]
    numbers = [label for label in usual if as_number(label) is not None]
    usual = numbers if sum(counts[label] for label in numbers) > counts.total() / 2 else usual
    for scale in scales.values():
        if all(scale.find(label) is not None for label in usual):
            return scale
    if usual and (usual == numbers or len(usual) <= _FEW_CATEGORIES):
        with suppress(DissensusError):
            return Scale.infer(usual, nominal=usual != numbers)
    return None


def _kind(replies: Sequence[Replies]) -> VerdictKind:
    """One file may hold judges of every kind, each with the others' columns blank."""

    def has(columns: Iterable[tuple[Replies, str]]) -> bool:
        return any(name in each.cells.columns and filled(each.cells[name]).any() for each, name in columns)

    if has((each, name) for each in replies for name in each.levels if len(each.levels) > 1):
        return "shares"
    if has((each, "rating") for each in replies):
        return "rating"
    return "score" if any("score" in each.cells.columns for each in replies) else "rating"


def _parse(replies: Replies, judge: Input, request: Request) -> _Parsed:
    strays = Counter[str]()
    values: Ints | Floats
    if judge.scale is None:
        values, outcomes = _scores(replies, strays)
    else:
        # Beside a model, `--scale` may give its levels other names.
        names = [each for each in (request.scale, judge.scale) if each and len(each) == len(judge.scale)]
        steps = {level_key(level): step for each in names for step, level in enumerate(each.levels)}
        values, outcomes = _steps(replies, steps, request, strays)
        if replies.levels:
            values, outcomes = _shares(replies, steps, values, outcomes, strays)
    order = np.argsort(replies.keys, kind="stable")
    is_joined = np.zeros(len(order), dtype=bool)
    return _Parsed(replies.on, replies.keys[order], values[order], outcomes[order], strays, is_joined)


def _labels(replies: Replies, request: Request) -> tuple[Ints, list[str]]:
    """A value of `--missing` is blank."""
    codes, names = distinct(replies.cells["rating"])
    missing = {level_key(value) for value in request.missing}
    labels = [respell(name or "", replies.has_decimal_commas) for name in names]
    if missing:
        labels = ["" if level_key(label) in missing else label for label in labels]
    return codes, [request.rounded(label) for label in labels]


def _steps(
    replies: Replies, steps: Mapping[str, int], request: Request, strays: Counter[str]
) -> tuple[Ints, Ints]:
    if "rating" not in replies.cells.columns:
        return np.zeros(len(replies.keys), np.int8), np.full(len(replies.keys), _BLANK, np.int8)
    codes, labels = _labels(replies, request)
    is_numeric = all(as_number(key) is not None for key in steps)
    found, outcomes = np.zeros(len(labels), np.int8), np.full(len(labels), _USED, np.int8)
    for code, (label, count) in enumerate(zip(labels, np.bincount(codes).tolist(), strict=True)):
        if (key := level_key(label)) in steps:
            found[code] = steps[key]
        elif key in NO_VALUE:
            outcomes[code] = _BLANK
        else:
            outcomes[code] = _UNPARSED if is_numeric and as_number(key) is None else _OFF_SCALE
            strays[label] += count
    return found[codes], outcomes[codes]


def _shares(
    replies: Replies, steps: Mapping[str, int], chosen: Ints, outcomes: Ints, strays: Counter[str]
) -> tuple[Floats, Ints]:
    """Probabilities are scaled to add up to one. A row without usable ones falls back on its `rating`."""
    shares = np.zeros((len(chosen), max(steps.values()) + 1))
    elsewhere, is_broken = np.zeros(len(chosen)), np.zeros(len(chosen), dtype=bool)
    keys = [level_key(level) for level in replies.levels.values()]
    for name, key in zip(replies.levels, keys, strict=True):
        # A model's predictions are verdicts too, and have `p_disagree` beside the levels.
        if name in QUANTITIES and (key not in steps or keys.count(key) > 1):
            continue
        numbers, words = as_numbers(replies.cells[name], replies.has_decimal_commas)
        column = numbers.fill_nan(0).fill_null(0).to_numpy()
        is_sound = (column >= 0) & np.isfinite(column)
        is_broken |= ~is_sound
        is_broken[words.to_numpy()] = True
        strays.update(replies.cells[name].filter(~is_sound).head(3))
        if key in steps:
            shares[:, steps[key]] += np.where(is_sound, column, 0)
        else:
            elsewhere += np.where(is_sound, column, 0)
            strays[name] += int((column >= 0.5).sum())
    total = shares.sum(axis=1)
    own = np.select([is_broken, elsewhere > total, total == 0], [_UNPARSED, _OFF_SCALE, _BLANK], _USED)
    shares /= np.where(total > 0, total, 1)[:, None]
    by_rating = np.flatnonzero((own != _USED) & (outcomes != _BLANK))
    shares[by_rating], own[by_rating] = 0, outcomes[by_rating]
    shares[by_rating, chosen[by_rating]] = 1
    return shares, own


def _scores(replies: Replies, strays: Counter[str]) -> tuple[Floats, Ints]:
    name = next((name for name in ("score", "rating") if name in replies.cells.columns), None)
    if name is None:
        raise DissensusError(
            f"The judge {replies.judge!r} gives scores elsewhere. Give a column 'score' here too."
        )
    numbers, words = as_numbers(replies.cells[name], replies.has_decimal_commas)
    scores = numbers.to_numpy()
    outcomes = np.select([np.isnan(scores), np.isinf(scores)], [_BLANK, _UNPARSED], _USED)
    outcomes[words.to_numpy()] = _UNPARSED
    strays.update(replies.cells[name].gather(words.head(1_000)))
    return scores[:, None], outcomes
