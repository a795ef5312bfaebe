"""Learning with Disagreements: in 2023 the ratings are a comma string, and in 2025 a mapping from raters."""

from dissensus.core.schema import Columns
from dissensus.reading.cells.nested import decoded
from dissensus.reading.containers.table import Table
from dissensus.reading.formats.datasets.declared import levels
from dissensus.reading.formats.export import Export, Format, Question, mapping
from dissensus.reading.request import Request

# Where `text` has parts, the judged one; the others are context.
_JUDGED = ("response", "reply", "user", "statement", "Question2")
_SCALES = {
    "sarcasm detection": levels(1, 6),
    "hate speech detection": levels(0, 1),
    "offensiveness detection": levels(0, 1),
    "misogyny and sexism detection in Arabic tweets": levels(0, 1),
}
_MARKS = ("annotation task", "text", "annotations", "annotators")


def _open(table: Table, request: Request) -> Export:
    parts = list(mapping(next(iter(decoded(table, "text")), None)))
    fields = tuple(f"text.{part}" for part in parts)
    judged = [f"text.{part}" for part in _JUDGED if part in parts][:1]
    text = tuple(dict.fromkeys([*judged, *fields])) if judged else () if parts else ("text",)
    tasks = table["annotation task"].unique()
    question = Question("annotations", scale=_SCALES.get(tasks[0], ()) if len(tasks) == 1 else ())
    columns = Columns(text=text, rater="annotators", layout="list")
    return Export(table, columns, fields, {"annotations": question}, ids_restart=True)


FORMAT = Format("lewidi", ", ".join(map(repr, _MARKS)), lambda table: table.has(*_MARKS), _open)
