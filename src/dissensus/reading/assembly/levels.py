"""Labels to steps on one scale."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from dissensus.core.arrays import Ints
from dissensus.core.errors import DissensusError, warn
from dissensus.core.messages import VALUE, listed, option
from dissensus.core.scale import MAX_LEVELS, Scale, as_number, level_key, spell
from dissensus.reading.cells.strings import shared_start
from dissensus.reading.containers.vectors import as_numbers
from dissensus.reading.layouts.votes import AMBIGUOUS, VOID, Coded
from dissensus.reading.pairs import VOTES
from dissensus.reading.request import Request
from dissensus.reading.sheet import Sheet

# What R, pandas, SQL and spreadsheets write for no value. Each is a level if the scale says so.
NO_RATING = {"na", "n/a", "#n/a", "<na>", "nan", "null"}
_NO_NUMBER = {"none", "-", "."}
_NUMBERED = re.compile(r"([-+]?[0-9]{1,3})(?:$|\s*[-\u2013:.)=(]\s*[^\W\d])")
_DECIMAL_COMMA = re.compile(r"[-+]?[0-9]+,[0-9]{1,2}")


@dataclass(frozen=True, eq=False)
class Steps:
    """For each sheet, each vote's step on the scale, or -1. With no ratings, the scale may not be known."""

    scale: Scale
    steps: list[Ints]
    dropped: Counter[str]
    notes: tuple[str, ...]
    is_known: bool


@dataclass(frozen=True)
class _Label:
    """One spelling of a rating in one sheet, or the `reason` why it is none."""

    text: str
    count: int
    place: Callable[[], str]
    reason: str | None = None


def find_steps(sheets: Sequence[Sheet], request: Request) -> Steps:
    stated = request.scale or _format_scale(sheets, request)
    known = _compatible(stated, request.like.scale) if request.like else stated
    if request.round_to:
        sheets = [_binned(sheet, request.round_to, request.missing) for sheet in sheets]
    per_sheet = [_labels(sheet, request, known) for sheet in sheets]
    rated = [label for labels in per_sheet for label in labels if label.count and not label.reason]
    offered = [
        request.rounded(label)
        for sheet in sheets
        for label in (*sheet.votes.offered, *sheet.question.offered)
        if not request.is_missing(label)
    ]
    try:
        scale = known or _infer(rated, offered, request.nominal, request.round_to)
    except DissensusError as error:
        advice = [error.args[0]]
        if any(label.reason == "ambiguous" for labels in per_sheet for label in labels):
            advice.append(
                "Some answers have several labels. If the question allows that, pass "
                f"{option(multiple=True)}."
            )
        if request.has_several:
            ways = f"{request.scale_option('a,b,c')} or {request.scale_option('nominal')}"
            advice.append(f"To set the scale of this criterion alone, pass {ways}.")
        raise DissensusError(" ".join(advice)) from None
    positions = {level_key(level): step for step, level in enumerate(scale.levels)}
    if strays := [label for label in rated if level_key(label.text) not in positions]:
        raise _off_scale(strays, scale, request)

    steps: list[Ints] = []
    dropped = Counter[str]()
    for sheet, labels in zip(sheets, per_sheet, strict=True):
        lookup = [-1 if label.reason else positions.get(level_key(label.text), -1) for label in labels]
        steps.append(np.array(lookup, dtype=np.int32)[sheet.votes.labels.codes])
        for label in labels:
            if label.reason and (label.reason != "blank" or sheet.votes.blanks_count):
                dropped[label.reason] += label.count
    final = final_scale(scale, request)
    notes = () if final.levels == scale.levels else (f"The levels {scale} were read as the model's {final}.",)
    return Steps(final, steps, +dropped, notes, is_known=bool(known or rated or offered))


def final_scale(scale: Scale, request: Request) -> Scale:
    if request.like is None:
        return scale.with_camps(request.camps) if request.camps else scale
    own, stated = request.like.scale, request.scale
    is_nominal = request.nominal or (stated is not None and not stated.ordered)
    camps = request.camps or (stated and stated.camps)
    if (is_nominal and own.ordered) or (camps and own.with_camps(camps) != own):
        warn(
            f"{option('nominal')} and {option('camps')} were ignored: a model keeps the scale that it was "
            "trained with."
        )
    return own


def _format_scale(sheets: Sequence[Sheet], request: Request) -> Scale | None:
    scales = {tuple(dict.fromkeys(map(request.rounded, sheet.question.scale))) for sheet in sheets} - {()}
    if len(scales) > 1:
        raise DissensusError(
            f"The files have different scales: {listed(map(','.join, scales))}. Read each alone."
        )
    return Scale(scales.pop(), ordered=not request.nominal) if scales and not request.like else None


def _compatible(stated: Scale | None, own: Scale) -> Scale:
    """Beside a model, `--scale` can only name the model's levels, or give each of them another name."""
    if stated is None:
        return own
    steps = [own.find(level) for level in stated.levels]
    shared = [step for step in steps if step is not None]
    if len(shared) == len(steps) and (shared == sorted(shared) or not own.ordered):
        return own
    if len(stated) == len(own) and len(shared) < len(steps):
        return stated
    raise DissensusError(
        f"{option('scale')} ({stated}) does not match the model's scale ({own}). Leave it out, or give it "
        "one name for each of the model's levels, in order."
    )


def _binned(sheet: Sheet, step: float, missing: Sequence[str]) -> Sheet:
    """One label stands for all that round alike, so that continuous scores need no look at each."""
    labels = sheet.votes.labels
    numbers = as_numbers(labels.names, sheet.table.has_decimal_commas)[0].to_numpy()
    # Values at a bin's very edge are left to exact arithmetic.
    multiples = numbers / step
    is_inside = (np.abs(multiples - np.round(multiples)) < 0.499999) & np.isfinite(multiples)
    plain = np.flatnonzero(
        is_inside & ~np.isin(numbers, [each for each in map(as_number, missing) if each is not None])
    )
    _, first, bins = np.unique(np.round(multiples[plain]), return_index=True, return_inverse=True)
    standing = np.arange(len(numbers))
    standing[plain] = plain[first[bins]]
    used, codes = np.unique(standing, return_inverse=True)
    return replace(
        sheet, votes=replace(sheet.votes, labels=Coded(codes[labels.codes], labels.names.gather(used)))
    )


def _labels(sheet: Sheet, request: Request, scale: Scale | None) -> list[_Label]:
    votes = sheet.votes
    names = votes.labels.names
    if len(names) > 50 * MAX_LEVELS:
        Scale(tuple(map(str, range(len(names)))))  # refuses, in the scale's own words
    counts = np.bincount(votes.labels.codes, minlength=len(names))
    texts = [respell(name or "", sheet.table.has_decimal_commas) for name in names]
    keys = [level_key(text) for text in texts]
    levels = {level_key(level) for level in scale.levels} if scale else set()
    missing = (
        {key for text, key in zip(texts, keys, strict=True) if text and _is_missing(text, request)}
        if request.missing
        else set()
    )
    words = {key for key in levels or keys if key and key[0] != VOID and as_number(key) is None}
    markers = NO_RATING | (_NO_NUMBER if words <= NO_RATING | _NO_NUMBER | missing else set())
    recode = {level_key(old): new for old, new in sheet.question.recode.items()}
    if request.known_scale and set(recode) <= levels:
        recode = {}  # the scale is given in the published labels

    labels = []
    for code, (text, key) in enumerate(zip(texts, keys, strict=True)):

        def place(code: int = code) -> str:
            return sheet.table.place(votes.rows[(votes.labels.codes == code).argmax()])

        reason = None
        if key in missing or (key in markers and key not in levels):
            reason = "missing"
        elif not text or text.startswith(VOID):
            reason = text.split(VOID)[1] if text else "blank"
        elif recode and key not in recode and counts[code]:
            raise DissensusError(
                f"{place()}: {text[:60]!r} is not among this format's labels ({listed(recode)}). Mend it, or "
                f"set it aside with {option('missing')}."
            )
        labels.append(_Label(request.rounded(recode.get(key, text)), int(counts[code]), place, reason))
    return labels


def _is_missing(label: str, request: Request) -> bool:
    """An answer with several labels is matched however they were joined."""
    if label.startswith(AMBIGUOUS):
        return any(
            request.is_missing(mark.join(label.split(VOID)[2:] or "  "))
            for mark in (";", "; ", "|", ",", ", ")
        )
    return not label.startswith(VOID) and request.is_missing(label)


def respell(label: str, has_decimal_commas: bool) -> str:
    """A number in full-width digits, with a typographic minus or with a decimal comma, as a plain one."""
    label = unicodedata.normalize("NFC", label.strip())
    plain = unicodedata.normalize("NFKC", label).replace("\u2212", "-").replace("\u2013", "-")
    if has_decimal_commas and _DECIMAL_COMMA.fullmatch(plain):
        plain = plain.replace(",", ".")
    return plain if as_number(plain) is not None else label


def _infer(rated: list[_Label], offered: list[str], nominal: bool, step: float | None) -> Scale:
    texts = [label.text for label in rated] + offered
    if not texts:
        return Scale(("0",))  # no ratings, which the caller reports
    keys = set(map(level_key, texts))
    if keys <= {"false", "true"}:
        return Scale(("false", "true"), ordered=not nominal)
    if keys <= {"no", "yes"} and not nominal:
        return Scale(("no", "yes"))
    numbers = [label for label in rated if as_number(label.text) is not None]
    words = [label for label in rated if as_number(label.text) is None]
    if not nominal and words and (numbered := _numbered(set(texts))):
        return Scale(numbered)
    if not nominal and words and sum(label.count for label in numbers) > sum(label.count for label in words):
        raise DissensusError(
            f"{words[0].place()}: the rating {words[0].text[:60]!r} is not a number, as most are. Mend it, "
            f"set it aside with {option(missing=_missing_pattern(words))}, or list the levels from low to "
            "high with "
            f"{option(scale='a,b,c')}." + _list_hint(words)
        )
    if step and numbers and not words and not nominal:
        # Rounding says what the step is, however few of the levels were used.
        values = [float(label.text) for label in numbers]
        count = round((max(values) - min(values)) / step) + 1
        texts += [
            spell(round(min(values) + step * at, 10)) for at in range(count if count <= MAX_LEVELS else 0)
        ]
    try:
        return Scale.infer(set(texts), nominal=nominal)
    except DissensusError as error:
        if words or not numbers or len(numbers) > MAX_LEVELS:
            raise DissensusError(f"{error}{_list_hint(words)}") from None
        raise _uneven(error, numbers) from None


def _numbered(texts: set[str]) -> tuple[str, ...]:
    """Levels such as `1 - Poor` and `2 - Fair`, in order, if their numbers leave no doubt of that."""
    levels = {level_key(text): text for text in sorted(texts)}.values()
    found = {int(start[1]): level for level in levels if (start := _NUMBERED.match(level))}
    is_whole = len(found) == len(levels) > 2 and max(found) - min(found) == len(found) - 1
    return tuple(found[number] for number in sorted(found)) if is_whole else ()


def _uneven(error: DissensusError, numbers: list[_Label]) -> DissensusError:
    """With the rating that is likeliest to be at fault: a rare fraction, or else the farthest."""
    values, counts = np.array([(float(label.text), label.count) for label in numbers]).T
    is_fraction = values % 1 != 0
    if 0 < counts[is_fraction].sum() < counts.sum() / 4:
        odd = numbers[is_fraction.argmax()]
    else:
        odd = numbers[np.abs(values - np.average(values, weights=counts)).argmax()]
    advice = error.args[0]
    with suppress(DissensusError):
        Scale.infer({label.text for label in numbers if float(label.text) != float(odd.text)})
        advice = advice.replace(option(missing=VALUE), option(missing=spell(odd.text)))
    return DissensusError(f"{advice} See {spell(odd.text)} at {odd.place()}.")


def _off_scale(strays: list[_Label], scale: Scale, request: Request) -> DissensusError:
    others = list(dict.fromkeys(label.text for label in strays))[1:]
    remedy = f"add it to {request.scale_option('a,b,c') if request.has_several else option('scale')}"
    if request.like and not request.scale:
        remedy = f"give {option('scale')} a name for each of the model's levels"
    elif len(scale) == 1:
        remedy = f"list every level with commas between, as in {option(scale='1,2,3,4,5')}"
    elif scale.levels == VOTES.levels:
        remedy = f"list the votes with {option('scale')}, from the first side's best to the second's"
    return DissensusError(
        f"{strays[0].place()}: the rating {strays[0].text[:60]!r} is not on the scale ({scale})"
        f"{f', and neither is {listed(others, 5)}' if others else ''}. "
        f"Mend it, set it aside with {option(missing=_missing_pattern(strays))}, or "
        f"{remedy}.{_list_hint(strays)}"
    )


def _missing_pattern(strays: list[_Label]) -> str:
    """A glob for answers that start alike, such as `N/A` with a reason."""
    texts = list(dict.fromkeys(label.text for label in strays))
    start = shared_start(texts).partition(" ")[0]
    return f"{start}*" if len(texts) > 1 and len(start) > 1 and as_number(start) is None else VALUE


def _list_hint(labels: list[_Label]) -> str:
    if any(_DECIMAL_COMMA.fullmatch(label.text) for label in labels):
        one, several = option(layout="long"), option(layout="list")
        return f" If the comma is a decimal comma, pass {one} (or wide); if not, {several}."
    has_marks = any(mark in label.text for label in labels for mark in ",;|")
    return (
        f" If a cell holds several raters' ratings, pass {option(layout='list')}; if one rater's labels, "
        f"{option(multiple=True)}."
    ) * has_marks
