"""Published data sets, as their makers publish them."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from dissensus.core.errors import DissensusError
from dissensus.core.messages import FILE, listed, option
from dissensus.core.scale import MAX_LEVELS, level_key
from dissensus.core.schema import Columns
from dissensus.reading.cells.nested import decoded
from dissensus.reading.containers.sources import open_tables
from dissensus.reading.containers.table import Table, as_frame, matching, stack
from dissensus.reading.formats.export import (
    ANSWER,
    Asked,
    Export,
    Format,
    Question,
    expanded,
    mapping,
    objects,
)
from dissensus.reading.layouts.by_level import ticked


def _levels(low: int, high: int) -> tuple[str, ...]:
    return tuple(map(str, range(low, high + 1)))


def _declare(
    name: str, marks: tuple[str, ...], columns: Columns, *questions: Question, submission: str | None = None
) -> Format:
    """`marks` are the columns that identify it. Its questions are those of these that a file has."""

    def recognises(table: Table) -> bool:
        return all(matching(mark, table.columns) for mark in marks)

    def open_export(table: Table, _: object) -> Export:
        present = [each for each in questions if matching(each.column, table.columns)] or questions[:1]
        return Export(
            table, columns, questions={each.column: each for each in present}, submission=submission
        )

    return Format(name, listed(marks), recognises, open_export)


# A rater's submission has a row for each stereotype that they wrote down.
SBIC = _declare(
    "sbic",
    ("post", "WorkerId", "HITId", "offensiveYN"),
    Columns(text=("post",), rater="WorkerId", layout="long"),
    Question("offensiveYN", scale=_levels(0, 2), recode={"0": "0", "0.5": "1", "1": "2"}),
    Question("intentYN", scale=("0", "0.33", "0.66", "1"), is_main=False),
    *(Question(name, is_main=False) for name in ("sexYN", "speakerMinorityYN", "whoTarget")),
    submission="HITId",
)

MHS = _declare(
    "mhs",
    ("comment_id", "annotator_id", "text", "hatespeech"),
    Columns(text=("text",), item=("comment_id",), rater="annotator_id", layout="long"),
    Question("hatespeech", scale=_levels(0, 2)),
)

# Some comments were rated under several ids, so the text is the item. Not every release has `worker_id`.
KUMAR = _declare(
    "kumar",
    ("comment", "perspective_score", "ratings"),
    Columns(text=("comment",), rater="ratings.worker_id", layout="list"),
    Question("ratings.toxic_score", scale=_levels(0, 4)),
)

# Version 1 has five anonymous slots; version 2's labeler file has a column for each of 20 people.
TORAMAN = _declare(
    "toraman",
    ("TweetID", "label*_1"),
    Columns(item=("TweetID",)),
    Question("Label_[0-9]", scale=_levels(0, 2)),
    Question("labeler_*", scale=_levels(0, 2)),
)

# 0 stands for "does not apply". The last question has three answers.
LLM_RUBRIC = _declare(
    "llm-rubric",
    ("text_id", "annotator_id", "Q0", "Q8"),
    Columns(item=("text_id",), rater="annotator_id", layout="long"),
    *(Question(f"Q{number}", scale=_levels(1, 3 if number == 8 else 4)) for number in range(9)),
)


_ABUSE_LABELS = ("1", "0", "-1", "-2", "-3")
_IS_ABUSE = Question(
    "is_abuse", scale=_levels(0, 4), recode=dict(zip(_ABUSE_LABELS, _levels(0, 4), strict=True))
)
_CONVABUSE_COLUMNS = Columns(
    text=("user", "agent"),
    item=("conv_id", "prev_agent", "prev_user", "agent", "user"),
    rater="annotator_id",
    repeats="last",
    layout="long",
)


def _is_convabuse(table: Table) -> bool:
    return table.has(*_CONVABUSE_COLUMNS.item) and bool(matching("*is_abuse.-3", table.columns))


def _open_convabuse(table: Table, asked: Asked) -> Export:
    """The full file has a row a rating, and the split files a group of columns for each rater."""
    columns = _CONVABUSE_COLUMNS
    if not table.has("annotator_id"):
        # The split files changed some letter case, which makes four pairs of items look alike.
        table, columns = _a_row_a_rating(table), replace(_CONVABUSE_COLUMNS, item=("example_id",))
    labels = ticked(table, [f"is_abuse.{label}" for label in _ABUSE_LABELS], _ABUSE_LABELS)
    table = table.adding({"is_abuse": labels.names.gather(labels.codes)})
    return Export(table, columns, questions={"is_abuse": _IS_ABUSE})


def _a_row_a_rating(table: Table) -> Table:
    """A rater who saw an item twice has both ticks in each cell, as in `1, 0`."""
    raters = [name.removesuffix("_is_abuse.-3") for name in matching("*_is_abuse.-3", table.columns)]
    names = [f"is_abuse.{label}" for label in _ABUSE_LABELS]
    records: list[list[dict[str, str]]] = [[] for _ in range(len(table))]
    for rater in raters:
        cells = pl.DataFrame([table[f"{rater}_{name}"].fill_null("").str.split(",") for name in names])
        for own, lists in zip(records, cells.iter_rows(), strict=True):
            turns = [ticks for ticks in zip(*lists, strict=False) if any(ticks)]
            own += [{"annotator_id": rater, **dict(zip(names, ticks, strict=True))} for ticks in turns]
    return expanded(table, records, drop=[name for name in table.columns if name.startswith(tuple(raters))])


CONVABUSE = Format(
    "convabuse", "'conv_id', the four utterances and 'is_abuse.*'", _is_convabuse, _open_convabuse
)


# Where `text` has parts, the judged one; the others are context.
_JUDGED = ("response", "reply", "user", "statement", "Question2")
_LEWIDI_SCALES = {
    "sarcasm detection": _levels(1, 6),
    "hate speech detection": _levels(0, 1),
    "offensiveness detection": _levels(0, 1),
    "misogyny and sexism detection in Arabic tweets": _levels(0, 1),
}
_LEWIDI_MARKS = ("annotation task", "text", "annotations", "annotators")


def _open_lewidi(table: Table, asked: Asked) -> Export:
    """In 2023 the ratings are a comma string, and in 2025 a mapping from raters."""
    parts = list(mapping(next(iter(decoded(table, "text")), None)))
    fields = tuple(f"text.{part}" for part in parts)
    judged = [f"text.{part}" for part in _JUDGED if part in parts][:1]
    text = tuple(dict.fromkeys([*judged, *fields])) if judged else () if parts else ("text",)
    tasks = table["annotation task"].unique()
    question = Question("annotations", scale=_LEWIDI_SCALES.get(tasks[0], ()) if len(tasks) == 1 else ())
    columns = Columns(text=text, rater="annotators", layout="list")
    return Export(table, columns, fields, {"annotations": question}, ids_restart=True)


LEWIDI = Format(
    "lewidi", ", ".join(map(repr, _LEWIDI_MARKS)), lambda table: table.has(*_LEWIDI_MARKS), _open_lewidi
)


_RATINGS_LINE = r"^[^\t]*\t[^\t]+\t[^\t]+\t\[[-0-9, ]*\]\s*$"
_VALENCE = {"ratings": Question("ratings", scale=_levels(-4, 4))}


def _is_vader(table: Table) -> bool:
    return table.is_lines and len(table) > 0 and table["text"].head(20).str.contains(_RATINGS_LINE).all()


def _open_vader(table: Table, asked: Asked) -> Export:
    """VADER: tab-separated lines with no header and no quoting. The lexicon has its words in place of ids."""
    table = _split(table, "item", "mean", "deviation", "ratings")
    if not table["item"].str.contains(r"^[0-9]+(_[0-9]+)?$").all():
        return Export(
            table.adding({"text": table["item"]}), Columns(item=("text",), layout="list"), (), _VALENCE
        )
    beside = Path(table.name.replace("_anonDataRatings", "_GroundTruth"))
    source = beside if asked.texts is None and str(beside) != table.name and beside.is_file() else asked.texts
    texts = None if source is None else stack(open_tables(source, asked.names, asked.encoding))
    if texts is None:
        table = table.noting(
            f"The texts are in the matching GroundTruth file. Give it as {option(texts=FILE)}."
        )
    elif texts.is_lines:
        table, texts = (
            table.noting(f"The texts are from {texts.name}."),
            _split(texts, "item", "mean", "text"),
        )
    return Export(table, Columns(layout="list"), (), _VALENCE, ids_restart=True, texts=texts)


def _split(table: Table, *names: str) -> Table:
    cells = table["text"].str.splitn("\t", len(names)).struct.rename_fields(names).struct.unnest()
    if len(short := cells.get_column(names[-1]).is_null().arg_true()):
        raise DissensusError(f"{table.place(short[0])} should have {', '.join(names)}, separated by tabs.")
    return replace(table, frame=pl.DataFrame(cells), is_lines=False)


VADER = Format("vader", "lines of an id, a mean, a deviation and a list of ratings", _is_vader, _open_vader)


# A metric's `labels_list` is in no order. These sets have one; any other needs --scale or --nominal.
_ORDERS = (("No", "Unsure", "Yes"), ("No", "Yes"))


def _is_judge_bench(table: Table) -> bool:
    return len(table) == 1 and table.has("dataset", "annotations", "instances")


def _open_judge_bench(table: Table, asked: Asked) -> Export:
    """JUDGE-BENCH: one document, with its metrics under `annotations` and its items under `instances`."""
    records = [_instance(instance) for instance in objects(decoded(table, "instances")[0])]
    metrics = {str(each.get("metric")): each for each in objects(decoded(table, "annotations")[0])}
    table = replace(
        table,
        frame=as_frame(records, table.name),
        numbers=np.arange(1, len(records) + 1),
        unit="instance",
        vectors={},
    )
    fields = tuple(name for name in table.columns if name != "id" and not name.startswith(ANSWER))
    text = tuple(dict.fromkeys(["response", *fields])) if "response" in fields else ()
    questions = {name: _metric(name, metric) for name, metric in metrics.items()}
    return Export(table, Columns(text=text, item=("id",), layout="list"), fields, questions, ids_restart=True)


def _instance(instance: dict[str, Any]) -> dict[str, Any]:
    content = instance.get("instance")
    scores = {
        f"{ANSWER}{metric}": mapping(answers).get("individual_human_scores")
        for metric, answers in mapping(instance.get("annotations")).items()
    }
    return (mapping(content) or {"text": content}) | {"id": instance.get("id")} | scores


def _metric(name: str, metric: dict[str, Any]) -> Question:
    labels, worst, best = metric.get("labels_list"), metric.get("worst"), metric.get("best")
    if isinstance(labels, list):
        keys = set(map(level_key, labels))
        order = next((order for order in _ORDERS if set(map(level_key, order)) == keys), ())
        return Question(f"{ANSWER}{name}", tuple(map(str, labels)), order)
    is_graded = metric.get("category") == "graded"
    if is_graded and isinstance(worst, int) and isinstance(best, int) and abs(best - worst) < MAX_LEVELS:
        return Question(f"{ANSWER}{name}", scale=_levels(min(worst, best), max(worst, best)))
    return Question(f"{ANSWER}{name}")


JUDGE_BENCH = Format(
    "judge-bench", "'dataset', 'annotations' and 'instances'", _is_judge_bench, _open_judge_bench
)


DATASETS = (SBIC, CONVABUSE, MHS, KUMAR, TORAMAN, LEWIDI, VADER, JUDGE_BENCH, LLM_RUBRIC)
