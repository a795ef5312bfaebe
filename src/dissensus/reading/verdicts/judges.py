"""Replies as `Verdicts`: each judge's put on a scale, joined to the items, and the untidy ones counted."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import combinations

import numpy as np

from dissensus.core.arrays import Bools, Ints
from dissensus.core.errors import DissensusError, warn
from dissensus.core.items import Items
from dissensus.core.messages import Metavar, listed, option
from dissensus.core.scale import Scale, as_number, level_key
from dissensus.core.schema import Input, VerdictKind
from dissensus.core.verdicts import Verdicts
from dissensus.reading import limits
from dissensus.reading.containers.table import filled
from dissensus.reading.formats.logs import NO_GRADE, on_scale
from dissensus.reading.request import Request
from dissensus.reading.verdicts.join import SAMPLE, Join, Keys
from dissensus.reading.verdicts.parse import OUTCOMES, Parsed, Parser, Totals
from dissensus.reading.verdicts.replies import Replies

_FEW_CATEGORIES = 12
_NUMBERING = re.compile(rf"(?<![a-z])({SAMPLE}|part|shard|batch)(?![a-z])[\W_]*\d*|[\W_]+", re.IGNORECASE)


class Judges:
    """Every judge's replies, to look up for all the items at once or for a batch at a time."""

    def __init__(self, replies: Sequence[Replies], request: Request, scales: Mapping[str, Scale]) -> None:
        """`scales` has those of the criteria that were read."""
        self._request, self._has_criteria = request, any(scales)
        by_criterion: defaultdict[str, list[Replies]] = defaultdict(list)
        by_judge: defaultdict[tuple[str, str], list[Replies]] = defaultdict(list)
        for each in replies:
            by_criterion[each.criterion].append(each)
            by_judge[each.judge, each.criterion].append(each)
        trained = {(each.name, each.criterion): each for each in request.inputs if each.is_judge}
        known = {name: _scale(name, own, request, scales) for name, own in by_criterion.items()}
        self._sources: dict[Input, list[tuple[Join, Parsed]]] = {}
        self._absent = Counter[str]()
        unscaled: dict[str, None] = {}
        for (judge, criterion), own in by_judge.items():
            parsers = [_settled(each, request, known[criterion]) for each in own]
            kind = _kind(parsers, known[criterion])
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
            if wanted.kind == "score" and not all(
                {"score", "rating"} & {*each.cells.columns} for each in parsers
            ):
                raise DissensusError(
                    f"The judge {judge!r} gives scores elsewhere. Give a column 'score' here too."
                )
            parsed = [each.parse(wanted.scale) for each in parsers]
            if wanted is found and any(each.confidence is not None for each in parsed):
                wanted = replace(found, width=1)
            self._sources[wanted] = list(zip(map(Join, own), parsed, strict=True))
        if unscaled:
            warn(
                "Some verdicts were left out, since their levels are unknown.",
                f"They are on {listed(unscaled)}. Give them with "
                f"{option(scale={Metavar('CRITERION'): 'a,b,c'})}.",
            )

    def verdicts(self, items: Items) -> tuple[Verdicts, ...]:
        cells = len(items) * sum(len(judge.scale) if judge.scale else 1 for judge in self._sources)
        if cells > limits.CELLS:
            raise DissensusError(
                f"The verdicts come to {cells:,} cells, one for each item, judge and level; the limit is "
                f"{limits.CELLS:,}. Use fewer judges, or round with {option(round_to=Metavar('STEP'))}."
            )
        keys = Keys.of(items) if self._sources else Keys({})
        return tuple(self._of(judge, keys, len(items)) for judge in self._sources)

    def tally(self) -> dict[str, Counter[str]]:
        """For each judge, what became of its replies so far, and how many items had none."""
        tally = {name: Counter({"used": 0, "absent": absent}) for name, absent in self._absent.items()}
        for judge, sources in self._sources.items():
            for join, parsed in sources:
                joined = np.bincount(parsed.outcomes[join.is_joined], minlength=len(OUTCOMES))
                counts = dict(zip(OUTCOMES, joined.tolist(), strict=True))
                counts["other items"] = int((~join.is_joined).sum())
                tally.setdefault(judge.name, Counter()).update(counts)
        return {name: +counts for name, counts in tally.items()}

    def check(self) -> None:
        """Stop unless the joins held. Call it after the last items."""
        joins = [join for sources in self._sources.values() for join, _ in sources if join.on]
        for join in {join.leftovers: join for join in reversed(joins)}.values():
            join.check()
        found = {join.replies.judge for join in joins if join.is_joined.any()}
        if lost := {join.replies.judge: join for join in joins if join.replies.judge not in found}:
            particulars = f"{next(iter(lost.values())).mismatch()} Write the ids the same way in both files."
            # Beside a model, one file of verdicts may serve several sets of items.
            if not found and not self._request.likes:
                raise DissensusError(f"No verdict is about any of these items: {particulars}")
            warn("Some judge has no verdict on these items.", f"It is {listed(lost)}: {particulars}")

    def warn_of_losses(self) -> None:
        """Also `check`. A few untidy replies are normal, and only counted."""
        self.check()
        tally = self.tally()
        if blank := [
            name for name, counts in tally.items() if {*counts} - {"absent", "other items"} == {"blank"}
        ]:
            warn("Some judge's verdicts on these items are all blank.", f"It is {listed(blank)}.")
        for name, counts in tally.items():
            failures = counts["unparsed"] + counts["off scale"]
            if failures > counts["used"] / 4:
                own = [sources for judge, sources in self._sources.items() if judge.name == name]
                strays = sum((parsed.strays for sources in own for _, parsed in sources), Counter[str]())
                # Our own words for no answer are no levels.
                advice = (
                    f" If those are levels, list all the levels with {option('scale')}; if they may be any "
                    "number, give them in a column 'score'."
                ) * any(each != NO_GRADE and not each.startswith("(") for each in +strays)
                warn(
                    f"{failures:,} of a judge's {failures + counts['used']:,} verdicts are off the scale.",
                    f"{name!r} gave {listed(dict(strays.most_common(3)))}.{advice}",
                )

    def _of(self, judge: Input, items: Keys, count: int) -> Verdicts:
        sources = self._sources[judge]
        total, has_reply = Totals(judge, count), np.zeros((len(sources), count), dtype=bool)
        orders: list[Totals] = []
        for number, (join, parsed) in enumerate(sources):
            at, rows = join.rows(items)
            has_reply[number, at] = True
            own, turned = parsed.take(rows), join.turned(items, at, rows)
            if turned is not None:
                own = _turned_round(own, turned, judge)
                orders = orders or [Totals(judge, count), Totals(judge, count)]
                for order, chosen in zip(orders, (~turned, turned), strict=True):
                    order.add(own.take(chosen), at[chosen])
            total.add(own, at)
        self._absent[judge.name] += int((~has_reply.any(axis=0)).sum())
        if has_reply.sum(axis=0).max(initial=0) > 1:
            self._check_files([join for join, _ in sources], has_reply, items)
        verdicts = total.means()
        if not orders:
            return verdicts
        first, second = (each.means() for each in orders)
        # However often each order was asked, a judge's liking for one side then cancels out.
        both = first.answered & second.answered
        verdicts.values[both] = (first.values[both] + second.values[both]) / 2
        return replace(verdicts, orders=(first, second))

    def _check_files(self, joins: Sequence[Join], has_reply: Bools, items: Keys) -> None:
        """A judge's files on the same items are samples, unless they may stand for criteria or groups."""
        for (one, first), (other, second) in combinations(zip(joins, has_reply, strict=True), 2):
            shared: Ints = np.flatnonzero(first & second)
            a, b = one.replies, other.replies
            if not len(shared) or a.spare is None or b.spare is None or a.table is b.table:
                continue
            doubts = one.differences(other)
            if len({_NUMBERING.sub("", each.table.name) for each in (a, b)}) > 1:
                asked = any(
                    each.is_named_after(name) for each in (a, b) for name in self._request.flags.rating
                )
                doubts += ["criterion"] * (not a.criterion and (self._has_criteria or asked))
                if items.has("part") and "part" not in one.on:
                    doubts.append(items.columns["part"].name)
            is_numbered = all(each.table.has("sample") for each in (a, b))
            if doubts and not is_numbered and not (a.cells.equals(b.cells) and a.naming.equals(b.naming)):
                raise DissensusError(
                    f"{one.name} and {other.name} both have verdicts of {a.judge!r} on "
                    f"{items.shown(one.on, shared[:3])}, and may differ in {listed(doubts)}. Say so in a "
                    "column 'criterion' or 'judge', or in one that is part of the item's id or group. If "
                    "they are samples of one answer, number the files in a column 'sample'."
                )


def _parser(replies: Replies, request: Request) -> Parser:
    asked = request.about(replies.criterion)
    sides = tuple(cells for cells in replies.naming if cells.name in ("first", "second"))
    return Parser(replies.cells, asked, replies.table.has_decimal_commas, sides)


def _turned_round(parsed: Parsed, turned: Bools, judge: Input) -> Parsed:
    if not turned.any():
        return parsed
    if judge.scale is None:
        raise DissensusError(
            f"The judge {judge.name!r} saw some pairs the other way round, and a score does not say which "
            "side it favours. Give its votes in a column 'winner', or as probabilities."
        )
    values = parsed.values.copy()
    values[turned] = len(judge.scale) - 1 - values[turned] if values.ndim == 1 else values[turned, ::-1]
    return replace(parsed, values=values)


def _scale(
    criterion: str, replies: list[Replies], request: Request, scales: Mapping[str, Scale]
) -> Scale | None:
    """A criterion that was not read has another's scale if its verdicts fit that, or else its own."""
    if criterion in scales or (not criterion and len(set(scales.values())) == 1):
        return scales.get(criterion) or next(iter(scales.values()))
    if stated := request.about(criterion).scale:
        return stated
    parsers = [_parser(each, request) for each in replies]
    counts = sum((each.labels() for each in parsers), Counter[str]())
    usual = [label for label, count in counts.items() if count >= counts.total() / 100]
    usual += [name[2:] for each in parsers for name in each.share_columns(None)]
    numbers = [label for label in usual if as_number(label) is not None]
    usual = numbers if sum(counts[label] for label in numbers) > counts.total() / 2 else usual
    for scale in scales.values():
        if usual and all(scale.find(label) is not None for label in usual):
            return scale
    is_open = usual == numbers and all(each.may_be_scores for each in replies)
    if usual and not is_open and (usual == numbers or len(usual) <= _FEW_CATEGORIES):
        with suppress(DissensusError):
            return Scale.infer(usual, nominal=usual != numbers)
    return None if counts else next(iter(scales.values()), None)


def _kind(parsers: Sequence[Parser], scale: Scale | None) -> VerdictKind:
    """One file may hold judges of every kind, each with the others' columns blank."""

    def has(parser: Parser, names: Iterable[str]) -> bool:
        return any(name in parser.cells.columns and filled(parser.cells[name]).any() for name in names)

    for each in parsers:
        names = each.share_columns(scale)
        is_one_of_two = scale and len(scale) == 2 and any(scale.find(name[2:]) is not None for name in names)
        if (len(names) > 1 or is_one_of_two) and has(each, names):
            return "shares"
    if any(has(each, ["rating"]) for each in parsers):
        return "rating"
    return "score" if any("score" in each.cells.columns for each in parsers) else "rating"


def _settled(replies: Replies, request: Request, scale: Scale | None) -> Parser:
    """Answers that may be either are scores if many miss the scale, or some fall between its levels."""
    parser, cells = _parser(replies, request), replies.cells
    if not replies.may_be_scores:
        return parser
    if "rating" not in cells.columns or ("score" in cells.columns and not cells["rating"].count()):
        cells = cells.drop("rating", strict=False).rename({"score": "rating"})
    parser = replace(parser, cells=on_scale(cells, scale))
    counts, steps = parser.labels(), parser.steps_of(scale) if scale else {}
    numbers = {label: as_number(label) for label in counts if level_key(label) not in steps}
    strays = {label: number for label, number in numbers.items() if number is not None}
    between = sum(counts[label] for label, number in strays.items() if number % 1)
    if between > counts.total() / 50 or sum(counts[label] for label in strays) > counts.total() / 4:
        return replace(parser, cells=parser.cells.rename({"rating": "score"}))
    return parser
