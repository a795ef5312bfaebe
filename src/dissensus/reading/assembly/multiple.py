"""A question that allows several labels, as a yes/no criterion for each."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from dissensus.core.arrays import Bools
from dissensus.core.distinct import distinct
from dissensus.core.errors import DissensusError
from dissensus.core.messages import listed, option
from dissensus.core.scale import Scale, as_written, level_key, spell
from dissensus.reading.assembly.criteria import MAX_CRITERIA
from dissensus.reading.assembly.levels import NO_RATING
from dissensus.reading.cells.nested import parse_cell
from dissensus.reading.containers.table import as_cell, filled, matching
from dissensus.reading.formats.export import Question
from dissensus.reading.layouts.by_level import is_ticked
from dissensus.reading.layouts.votes import AMBIGUOUS, VOID, Coded, made_of
from dissensus.reading.request import Request
from dissensus.reading.sheet import Sheet

TICKS = Scale(("no", "yes"))

_NOTHING = {"none", "-"}
# Among the labels of `--scale`, this says that a blank is an answer.
_BLANK = "(blank)"
_MOST_PARTS = 10
# What a cell says: the labels that were ticked; or else why it is no answer, or None if it is blank.
Ticked = tuple[str, ...] | str | None


def by_label(
    questions: Mapping[str, list[Sheet]], request: Request
) -> tuple[dict[str, list[Sheet]], Request]:
    """The criteria, and the request with their scales. Among others, a single-answer question stays."""
    wanted = request.wanted_criteria
    found: dict[str, list[Sheet]] = {}
    parsed = {
        name: [_parse(sheet, request.about(name)) for sheet in sheets] for name, sheets in questions.items()
    }
    columns = [name for name, own in parsed.items() if name and _are_ticks(own)]
    open_ones = [
        name
        for name in questions
        if name not in columns and (len(questions) == 1 or _has_several(parsed[name]))
    ]
    for name, sheets in questions.items():
        if name in columns:
            found[name] = [
                _tick_column(sheet, own, request) for sheet, own in zip(sheets, parsed[name], strict=True)
            ]
        elif name in open_ones:
            is_prefixed = len(open_ones) > 1 or any(each.startswith(f"{name}: ") for each in wanted)
            found |= _labels(sheets, parsed[name], f"{name}: " * is_prefixed, request.about(name))
        else:
            found[name] = sheets
    if request.likes:
        if absent := [name for name in request.likes if not matching(name, found)]:
            raise DissensusError(
                f"The files have no criterion {listed(absent)}. They have {listed(found, 40)}."
            )
        found = {
            name: [replace(sheet, criterion=name) for sheet in found[matching(name, found)[0]]]
            for name in request.likes
        }
    elif labels := [
        pattern for pattern in request.criteria if not matching(pattern, filter(None, questions))
    ]:
        if absent := [pattern for pattern in labels if not matching(pattern, found)]:
            raise DissensusError(f"There is no label {listed(absent)}. Choose from {listed(found, 40)}.")
        found = {name: found[name] for pattern in labels for name in matching(pattern, found)}
    scales = {name: TICKS for name, sheets in found.items() if sheets[0].label_of}
    if len(scales) == len(found):
        return found, replace(request, scales=scales, all_nominal=False)
    return found, replace(request, scales={**request.scales, **scales})


def ticked_in(cells: Iterable[str | None], request: Request, known: Iterable[str] = ()) -> list[Ticked]:
    """Each cell is a list, or has `;`, `|` or `,` between its labels. A `known` label may hold those."""
    texts, keys = [(cell or "").strip() for cell in cells], set(map(level_key, known))
    # A column joins its labels in one way, and any other mark is part of a label.
    has_lists = any(text.startswith((AMBIGUOUS, "[")) for text in texts)
    mark = VOID if has_lists else next((mark for mark in ";|" if any(mark in text for text in texts)), ",")
    found = [_ticked(text, mark, request, keys) for text in texts]
    seen = keys | {level_key(label) for ticked in found if isinstance(ticked, tuple) for label in ticked}

    def typed_by_hand(label: str) -> list[str]:
        return (level_key(label) not in keys and made_of(label, seen)) or [label]

    return [
        tuple(part for label in ticked for part in typed_by_hand(label))
        if isinstance(ticked, tuple)
        else ticked
        for ticked in found
    ]


def _ticked(cell: str, mark: str, request: Request, keys: set[str]) -> Ticked:
    if cell.startswith(VOID):
        return tuple(cell.split(VOID)[2:]) if cell.startswith(AMBIGUOUS) else cell
    if level_key(cell) in keys:
        return (cell,)
    if not cell or request.is_missing(cell) or level_key(cell) in NO_RATING:
        return VOID + "missing" if cell else None
    if isinstance(value := parse_cell(cell, lambda: f"The answer {cell[:20]!r}"), list):
        return tuple(filter(None, map(as_cell, value)))
    parts, labels = cell.split(mark), []
    while parts:
        # The longest known label comes first.
        sizes = range(min(len(parts), _MOST_PARTS), 1, -1)
        size = next((size for size in sizes if level_key(mark.join(parts[:size])) in keys), 1)
        labels.append(mark.join(parts[:size]).strip())
        del parts[:size]
    return tuple(label for label in labels if label and level_key(label) not in _NOTHING - keys)


def answer_on(label: str, ticked: Ticked) -> str | None:
    if not isinstance(ticked, tuple):
        return ticked
    return TICKS.levels[level_key(label) in map(level_key, ticked)]


def _parse(sheet: Sheet, request: Request) -> list[Ticked]:
    return ticked_in(sheet.votes.labels.names, request, _offered(sheet, request))


def _offered(sheet: Sheet, request: Request) -> tuple[str, ...]:
    if request.scale:
        return tuple(level for level in request.scale.levels if level != _BLANK)
    return (
        *sheet.votes.offered,
        *sheet.question.offered,
        *(name.partition(": ")[2] or name for name in request.likes),
    )


def _answers(parsed: Sequence[Sequence[Ticked]]) -> list[tuple[str, ...]]:
    return [ticked for own in parsed for ticked in own if isinstance(ticked, tuple)]


def _has_several(parsed: Sequence[Sequence[Ticked]]) -> bool:
    return any(len(ticked) > 1 for ticked in _answers(parsed))


def _are_ticks(parsed: Sequence[Sequence[Ticked]]) -> bool:
    return all(len(ticked) == 1 and is_ticked(ticked[0]) is not None for ticked in _answers(parsed))


def _tick_column(sheet: Sheet, parsed: Sequence[Ticked], request: Request) -> Sheet:
    answers = [TICKS.levels[bool(is_ticked(each[0]))] if isinstance(each, tuple) else each for each in parsed]
    # Beside 0 and 1, a blank is no answer. Beside an x, it is.
    unticked = _unticked(sheet, parsed, request) if "no" not in answers else None
    return _as_label(sheet, sheet.criterion, "labels", answers, unticked)


def _labels(
    sheets: Sequence[Sheet], parsed: Sequence[Sequence[Ticked]], prefix: str, request: Request
) -> dict[str, list[Sheet]]:
    used = sorted((spell(label) for ticked in _answers(parsed) for label in ticked), key=level_key)
    offered = [label for sheet in sheets for label in _offered(sheet, request)]
    labels = {level_key(label): label for label in [*offered, *used][::-1]}
    if request.scale and (
        strays := [label for label in dict.fromkeys(used) if request.scale.find(label) is None]
    ):
        raise DissensusError(
            f"The label {strays[0]!r} is not among those of {option('scale')} "
            f"({listed(request.scale.levels)}). Mend it, or add it there."
        )
    if not 0 < len(labels) <= MAX_CRITERIA:
        raise DissensusError(
            f"The answers have {len(labels):,} different labels, and {option('multiple')} takes 1 to "
            f"{MAX_CRITERIA}. Check that {option('rating')} names the right column."
        )
    question = request.criterion or next(
        (name for sheet in sheets for name in sheet.columns.rating), "labels"
    )
    unticked = [_unticked(sheet, own, request) for sheet, own in zip(sheets, parsed, strict=True)]
    columns = next((sheet.columns for sheet in sheets if sheet.columns.rating), sheets[0].columns)
    is_by_row = columns.layout == "long" and not (columns.format or request.repeats or _has_several(parsed))
    return {
        prefix + label: [
            replace(
                _as_label(sheet, prefix + label, question, [answer_on(label, each) for each in own], blanks),
                has_a_row_a_tick=is_by_row,
            )
            for sheet, own, blanks in zip(sheets, parsed, unticked, strict=True)
        ]
        for label in map(labels.__getitem__, dict.fromkeys(map(level_key, [*offered, *used])))
    }


def _unticked(sheet: Sheet, parsed: Sequence[Ticked], request: Request) -> Bools | None:
    """The blank votes that mean nothing ticked: a rater's, in a file that has no other way to say so."""
    votes, layout = sheet.votes, sheet.columns.layout
    if () in parsed or request.is_missing("") or not sheet.answers.columns or layout in ("list", "slots"):
        return None
    blank = np.array([each is None for each in parsed], dtype=bool)[votes.labels.codes]
    if votes.raters is not None:
        blank &= filled(votes.raters.names).to_numpy()[votes.raters.codes]
    if not (request.scale and _BLANK in request.scale.levels) and (sign := _sign_of_subsets(sheet, blank)):
        used = (label for ticked in _answers([parsed]) for label in ticked)
        labels = as_written([*dict.fromkeys([*_offered(sheet, request), *used]), _BLANK])
        raise DissensusError(
            f"In {sheet.table.name}, {sign}, so a blank may mean that the rater never saw it. If so, pass "
            f"{option(missing='')}. If every blank means that nothing applies, pass "
            f"{replace(request, has_several=bool(request.criterion)).scale_option(labels)}. If there are "
            "both kinds, write none where a rater ticked nothing."
        )
    return blank


def _sign_of_subsets(sheet: Sheet, blank: Bools) -> str:
    """Why a table with a cell for every rater and item may be of a study that showed each rater only some."""
    votes, layout = sheet.votes, sheet.columns.layout
    is_survey = layout == "respondents" or sheet.columns.format in ("qualtrics", "google-forms")
    if (
        votes.raters is None
        or not blank.any()
        or not (is_survey or (layout == "wide" and not sheet.roles.raters))
    ):
        return ""
    items = distinct(sheet.entries.key)[0][votes.rows] if is_survey else votes.rows
    per_item, per_rater = (np.bincount(each, ~blank) for each in (items, votes.raters.codes))
    per_rater = per_rater[per_rater > 0]
    # Where all saw everything, the count of ticks varies, and most people tick the plainest cases.
    for counts, among, least, of in (
        (per_item, len(per_rater), 20, "items"),
        (per_rater, len(per_item), 6, "raters"),
    ):
        if len(counts) >= least and 0 < counts.max() < among and (counts == counts.max()).mean() > 0.6:
            return f"most {of} have just {counts.max():.0f} of {among:,} possible answers"
    if min(len(per_rater), len(per_item)) >= 6 and np.quantile(per_item, 0.9) <= 0.6 * len(per_rater):
        return "hardly any item has an answer from most raters"
    return ""


def _as_label(
    sheet: Sheet, name: str, question: str, answers: Sequence[str | None], unticked: Bools | None
) -> Sheet:
    codes = sheet.votes.labels.codes
    labels = Coded(
        codes if unticked is None else np.where(unticked, len(answers), codes),
        pl.Series([*answers, TICKS.levels[0]], dtype=pl.String),
    )
    return replace(
        sheet,
        votes=replace(sheet.votes, labels=labels, offered=()),
        answers=replace(sheet.answers, question=Question(sheet.question.column)),
        criterion=name,
        label_of=question,
    )
