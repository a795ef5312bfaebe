"""Prodigy: a line a decision, from a choice task or a binary one."""

from functools import cache
from typing import Any

from dissensus.core.schema import Columns
from dissensus.reading.cells.nested import decoded
from dissensus.reading.containers.table import Table, as_cell
from dissensus.reading.formats.export import ANSWER, Asked, Export, Format, Question, objects, with_records
from dissensus.reading.layouts.votes import VOID, one_answer

_BINARY = ("reject", "accept")
_NOT_TEXT = ("options", "accept", "answer", "label", "config", "meta", "spans", "tokens")


def _open(table: Table, asked: Asked) -> Export:
    def column(name: str) -> list[Any]:
        return decoded(table, name) if table.has(name) else [None] * len(table)

    @cache
    def worded(question: str, texts: tuple[str, ...]) -> bool:
        scale = asked.scale_of(question)
        return scale is not None and all(scale.find(text) is not None for text in texts)

    questions: dict[tuple[str | None, tuple[str, ...]], str] = {}
    records = []
    for label, options, accepted, button in zip(
        *map(column, ("label", "options", "accept", "answer")), strict=True
    ):
        wording = {
            as_cell(each.get("id")) or "": as_cell(each.get("text")) or "" for each in objects(options)
        }
        # The labels are the options' ids, unless the scale is given in their wording.
        is_worded = worded(as_cell(label) or "accept", tuple(wording.values()))
        names = wording if is_worded else dict(zip(wording, wording, strict=True))
        is_choice = bool(names) or accepted is not None
        offered = tuple(sorted(names.values())) if is_choice else _BINARY
        name = as_cell(label) or ("accept" if is_choice else "answer")
        if (name, offered) not in questions:
            taken = name in questions.values()
            questions[name, offered] = f"{name} {'/'.join(offered)}" if taken else name
        if not is_choice:
            answer = button
        elif button == "reject":
            answer = f"{VOID}rejected"
        else:
            chosen = map(as_cell, accepted if isinstance(accepted, list) else [accepted])
            answer = one_answer([names.get(each or "", each) for each in chosen])
        records.append({f"{ANSWER}{questions[name, offered]}": answer})
    fields = tuple(name for name in table.columns if not name.startswith("_") and name not in _NOT_TEXT)
    rater = table.get("_annotator_id")
    table = with_records(table, records)
    table = table.adding({"_annotator_id": rater.zip_with(rater.is_not_null(), table.get("_session_id"))})
    return Export(
        table,
        Columns(item=("_input_hash",), rater="_annotator_id", layout="long"),
        fields,
        {
            name: Question(f"{ANSWER}{name}", offered, _BINARY if offered == _BINARY else ())
            for (_, offered), name in questions.items()
        },
        void=table["answer"].replace_strict({"ignore": "ignored"}, default=None),
    )


FORMAT = Format(
    "prodigy", "'_input_hash' and 'answer'", lambda table: table.has("_input_hash", "answer"), _open
)
