"""What only the audit's page shows."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from dissensus.core.arrays import Floats
from dissensus.core.messages import listed, option
from dissensus.jobs.audit.findings import why_others_differ
from dissensus.jobs.audit.live_tables import item_table, rater_table, shortened
from dissensus.jobs.audit.measures import Measures
from dissensus.jobs.audit.rater_findings import reason, significance
from dissensus.jobs.audit.tables import variance_unit
from dissensus.reading import receipt_lines
from dissensus.render.blocks import Block, Cell, Finding, Heading, Note, Table, Widget
from dissensus.render.numbers import clip, fixed, share, whole
from dissensus.stats.raters.groups import Groups
from dissensus.stats.scoring.metrics import HIGHER_IS_BETTER, TITLES

_CARD_TEXT, _QUOTED, _LONGEST_WORD = 240, 140, 15
_BINS = 20
_RECEIPT_LINES = 60
_ASSETS = ("levels.js", "audit.css", "audit.js")
_ALPHA = (
    "Krippendorff's alpha is 1 for perfect agreement and 0 for chance. Nominal alpha treats every "
    "disagreement alike; ordinal and interval alpha weigh it by distance. Krippendorff asks for 0.8 before "
    "relying on single ratings, and 0.667 for tentative conclusions. Where the question is a matter of "
    "judgement, a lower alpha need not mean poor work."
)
_WORDS = (
    "Raters differ more on texts with these words than chance explains, so the guideline may need to say how "
    "to treat them. A word marks a kind of text, and need not be what raters differ about."
)
_MIDDLE = " “Only mid-scale” marks texts that are no more divided than other borderline ones."
_PARTS = (
    "Each part by itself, with 95% intervals. Ratings are compared only within a part, here and above. Alpha "
    "also falls where a part's items are more alike, so read it beside pair agreement. Differences allow "
    "for items and raters. Each interval stands alone; “beyond chance” allows for their number."
)


@dataclass(frozen=True)
class Histogram:
    """Boxes, which reflow on a phone. `bars` holds each one's description and count."""

    title: str
    caption: str
    bars: list[tuple[str, int]]
    ends: list[str]


@dataclass(frozen=True)
class Sections:
    """In the three places that the summary's tables leave. `room` is a share of the page's size."""

    audit: Measures
    room: float

    def items(self) -> Iterator[Block]:
        audit, scale = self.audit, self.audit.ratings.scale
        totals = audit.ratings.counts.sum(axis=0).tolist()
        yield self._widget("overview.html", totals=totals, histograms=list(_histograms(audit)))
        if audit.words:
            yield Heading("Words that mark contested texts", "words")
            yield Note(_WORDS + _MIDDLE * scale.ordered)
            yield from _words(audit)
        yield self._widget(
            "items.html",
            worded="worded" * (max(map(len, scale.levels)) > 4 or len(scale) > 14),
            polarising=_cards(audit, audit.divided()),
            examples=_cards(audit, audit.calibration_set),
            lacking=[name for name in audit.stretches if name not in audit.calibration_set["level"]],
            out_of_order=_out_of_order(audit),
            table=item_table(audit, self.room),
            variance_unit=variance_unit(scale),
        )
        yield Heading("Agreement", "agreement")

    def agreement(self) -> Iterator[Block]:
        audit = self.audit
        yield Note(_ALPHA)
        if audit.alpha["nominal"] is not None:
            yield Note(why_others_differ(audit.agreement, audit.ratings.scale))
        if parts := audit.parts:
            yield Heading(f"By {parts.column}", "parts")
            yield Note(_PARTS + f" Items in no part: {whole(parts.unassigned)}." * bool(parts.unassigned))

    def raters(self) -> Iterator[Block]:
        audit, ceiling = self.audit, self.audit.ceiling
        yield self._widget(
            "raters.html",
            concerns=[(each.rater, reason(each)) for each in audit.concerns],
            table=rater_table(audit, self.room) if audit.raters.height else None,
            significance=significance(audit),
            group_rows=_group_rows,
        )
        yield Heading("The best that a model could score", "ceiling")
        if ceiling.scores:
            yield (
                "A model that knew every item perfectly would still miss, because the panels that judge it "
                "are small samples. These would be its scores, with the ranges that the ratings leave open."
            )
            yield _ceiling(audit)
            yield Note(ceiling.assumption)
        yield ceiling.warning
        yield self._widget("receipt.html", receipt=_receipt(audit))

    def _widget(self, template: str, **context: object) -> Widget:
        shared = {"audit": self.audit, "scale": self.audit.ratings.scale, "option": option}
        return Widget("dissensus.jobs.audit", template, shared | context, _ASSETS)


def _ceiling(audit: Measures) -> Table:
    scores, ranges = audit.ceiling.scores, audit.ceiling.ranges
    rows: list[list[str | Cell]] = [
        [
            TITLES[name],
            Cell(fixed(score, 3), " to ".join(fixed(end, 3) for end in ranges.get(name, ()))),
            "higher" if name in HIGHER_IS_BETTER else "lower",
        ]
        for name, score in scores.items()
    ]
    return Table(["Metric", "Noise ceiling", "Better is"], rows)


def _receipt(audit: Measures) -> list[tuple[str, str]]:
    """Each line's label, which is its first word, and the rest."""
    ratings = audit.ratings
    # The sender's folders are no business of the page's readers.
    files = tuple(Path(name).name for name in ratings.receipt.files)
    lines = receipt_lines(replace(ratings, receipt=replace(ratings.receipt, files=files)))
    parts = [line.strip().partition(" ") for line in lines[:_RECEIPT_LINES]]
    cut = [("", f"And {len(lines) - len(parts):,} more lines.")] * (len(lines) > len(parts))
    return [(label.capitalize(), clip(rest.strip(), 1000)) for label, _, rest in parts] + cut


def _histograms(audit: Measures) -> Iterator[Histogram]:
    scale = audit.ratings.scale
    if scale.ordered and len(scale) > 1:
        means, values = audit.items["mean"].to_numpy(), scale.values
        bars = _bars(means, values.min(), values.max(), (len(scale) - 1) * audit.ratings.panel_size)
        ends = [_with_number(scale.levels[step], values[step]) for step in (values.argmin(), values.argmax())]
        yield Histogram("Items by mean rating", f"The average item is at {fixed(means.mean())}.", bars, ends)
    spread = audit.items.filter(pl.col("n") > 1)[audit.spread].to_numpy()
    if len(spread) and spread.max() > 0:
        caption = (
            f"Observed: {fixed(spread.mean())} {'squared steps' if scale.ordered else 'nats'} on average."
        )
        bars = _bars(spread, 0, spread.max(), min(_BINS, 2 * len(np.unique(spread))))
        yield Histogram(f"Items by {audit.spread}", caption, bars, ["0", fixed(spread.max())])


def _with_number(level: str, value: float) -> str:
    return level if level == f"{value:.12g}" else f"{clip(level, 40)} ({value:g})"


def _bars(values: Floats, low: float, high: float, steps: int) -> list[tuple[str, int]]:
    """A bin is a whole number of the range's `steps`, or evenly spaced values would look like a comb."""
    step, per_bin = (high - low) / steps, -(-steps // _BINS)
    bins = np.rint((values - low) / step).astype(int) // per_bin
    counts = np.bincount(bins, minlength=steps // per_bin + 1)
    return [(f"From {low + at * per_bin * step:.3g}", int(count)) for at, count in enumerate(counts)]


def _group_rows(groups: Groups) -> list[dict[str, Any]]:
    """Each group, with its gap and the shuffles' range as percentages across a shared axis."""
    rows = groups.table.to_dicts()
    marks = ("gap", "chance_low", "chance_high")
    reach = max((abs(row[mark] or 0) for row in rows for mark in marks), default=0) * 1.08 or 1
    return [row | {f"{mark}_at": 50 + 50 * (row[mark] or 0) / reach for mark in marks} for row in rows]


def _cards(audit: Measures, items: pl.DataFrame) -> list[dict[str, Any]]:
    """A long text is shown from where it departs from the others, and opens in full."""
    levels, noun = audit.ratings.scale.levels, "row" if audit.ratings.units.numbered else "item"
    others = audit.items["text"].filter(audit.items["text"].str.len_bytes() > _CARD_TEXT).head(200)
    briefs = shortened([*items["text"], *others], _CARD_TEXT)
    return [
        row
        | {
            "brief": brief
            if isinstance(brief, str)
            else " … ".join([*map(_whole_words, brief[:-1]), brief[-1]]).strip(),
            "about": [f"{noun} {row['item']}"] * (row["text"] not in ("", row["item"]))
            + ([f"{audit.parts.column} {row['part']}"] if audit.parts and row["part"] else []),
            "scale": {"levels": _sides(row, levels), "ordered": audit.ratings.scale.ordered},
            "counts": [row[f"n_{level}"] for level in levels],
        }
        for row, brief in zip(items.to_dicts(), briefs, strict=False)
    ]


def _sides(row: dict[str, Any], levels: tuple[str, ...]) -> tuple[str, ...]:
    """A pair's two ends go by the names of the sides that they favour."""
    if "first" not in row:
        return levels
    first, second = (clip(row[side], 60) for side in ("first", "second"))
    return (first, *levels[1:-1], second)


def _words(audit: Measures) -> Iterator[Finding]:
    measure, form = (
        ("The variance is", fixed) if audit.ratings.scale.ordered else ("Two raters differ on", share)
    )
    texts, shown = audit.items["text"], set[int]()
    for each in audit.words:
        # A long text holds many of the words, and would stand for them all.
        row = min(each.examples, key=lambda row: (row in shown, len(texts[row])))
        example = f" “{_around(texts[row], each.word)}”" * (row not in shown)
        shown.add(row)
        yield Finding(
            f"{listed([each.word])}, in {each.texts:,} texts{', only mid-scale' * each.only_middle}.",
            f"{measure} {form(each.disagreement)}, against {form(each.elsewhere)} elsewhere.{example}",
        )


def _around(text: str, word: str) -> str:
    """The stretch of a long text that holds the word."""
    found = re.search(rf"\b{re.escape(word.split()[0])}\b", text, re.IGNORECASE)
    start = max(found.start() - _QUOTED // 3, 0) if found and len(text) > _QUOTED else 0
    start = text.rfind(" ", max(start - _LONGEST_WORD, 0), start) + 1 or start
    end = start + _QUOTED
    return "… " * bool(start) + (text[start:] if end >= len(text) else f"{_whole_words(text[start:end])} …")


def _whole_words(cut: str) -> str:
    return re.sub(rf"\s+\S{{0,{_LONGEST_WORD}}}\Z", "", cut)


def _out_of_order(audit: Measures) -> bool:
    """Does the first item outrank one whose panel is as large, and more evenly split?"""
    if (first := audit.most_polarising(1)).is_empty():
        return False
    more_even = pl.col(audit.split) > first[audit.split][0] + 1e-9
    return not audit.items.filter(pl.col("n") >= first["n"][0], more_even).is_empty()
