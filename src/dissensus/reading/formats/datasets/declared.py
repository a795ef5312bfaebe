"""Data sets that need no more than their columns and their scale."""

from dissensus.core.messages import listed
from dissensus.core.schema import Columns
from dissensus.reading.containers.table import Table, matching
from dissensus.reading.formats.export import Export, Format, Question


def levels(low: int, high: int) -> tuple[str, ...]:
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
    Question("offensiveYN", scale=levels(0, 2), recode={"0": "0", "0.5": "1", "1": "2"}),
    Question("intentYN", scale=("0", "0.33", "0.66", "1"), is_main=False),
    *(Question(name, is_main=False) for name in ("sexYN", "speakerMinorityYN", "whoTarget")),
    submission="HITId",
)

MHS = _declare(
    "mhs",
    ("comment_id", "annotator_id", "text", "hatespeech"),
    Columns(text=("text",), item=("comment_id",), rater="annotator_id", layout="long"),
    Question("hatespeech", scale=levels(0, 2)),
)

# Some comments were rated under several ids, so the text is the item. Not every release has `worker_id`.
KUMAR = _declare(
    "kumar",
    ("comment", "perspective_score", "ratings"),
    Columns(text=("comment",), rater="ratings.worker_id", layout="list"),
    Question("ratings.toxic_score", scale=levels(0, 4)),
)

# Version 1 has five anonymous slots; version 2's labeler file has a column for each of 20 people.
TORAMAN = _declare(
    "toraman",
    ("TweetID", "label*_1"),
    Columns(item=("TweetID",)),
    Question("Label_[0-9]", scale=levels(0, 2)),
    Question("labeler_*", scale=levels(0, 2)),
)

# 0 stands for "does not apply". The last question has three answers.
LLM_RUBRIC = _declare(
    "llm-rubric",
    ("text_id", "annotator_id", "Q0", "Q8"),
    Columns(item=("text_id",), rater="annotator_id", layout="long"),
    *(Question(f"Q{number}", scale=levels(1, 3 if number == 8 else 4)) for number in range(9)),
)
