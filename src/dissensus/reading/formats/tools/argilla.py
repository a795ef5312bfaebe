"""Argilla 2: records as `to_json` nests them, or flattened as in `to_list` and `to_datasets`."""

from collections import defaultdict
from itertools import zip_longest
from typing import Any

from dissensus.core.schema import Columns
from dissensus.reading.cells.nested import decoded, split_lists
from dissensus.reading.containers.table import Table
from dissensus.reading.formats.export import VOID, Export, Format, mapping, objects, one_answer
from dissensus.reading.formats.tools.answers import ANSWER, expanded, questions_of, with_records
from dissensus.reading.request import Request

_USERS = ".responses.users"
_BOOKKEEPING = ("id", "status", "_server_id", "inserted_at", "updated_at")


def _recognises(table: Table) -> bool:
    return table.has("id", "fields", "responses") or any(name.endswith(_USERS) for name in table.columns)


def _open(table: Table, request: Request) -> Export:
    if table.has("fields", "responses"):
        contents = [mapping(cell) for cell in decoded(table, "fields")]
        fields = tuple({name: None for record in contents for name in record})
        responses = [mapping(cell) for cell in decoded(table, "responses")]
        used = ["fields", "responses", "suggestions", "vectors"]
        table = with_records(table, contents).noting(
            "This export does not say which responses were submitted, so drafts and discarded ones count. "
            "A flattened export (to_list(flatten=True) or to_datasets()) does say."
        )
    else:
        names = [name.removesuffix(_USERS) for name in table.columns if name.endswith(_USERS)]
        by_question = {name: _parallel(table, name) for name in names}
        responses = [{name: by_question[name][row] for name in names} for row in range(len(table))]
        used = [name for name in table.columns if ".responses" in name or ".suggestion" in name]
        fields = tuple(name for name in table.columns if name not in used and name not in _BOOKKEEPING)
    table = expanded(table, [_by_user(record) for record in responses], drop=used)
    return Export(table, Columns(item=("id",), rater="user_id", layout="long"), fields, questions_of(table))


def _parallel(table: Table, question: str) -> list[list[dict[str, Any]]]:
    """A flattened question's three lists, as the nested export has them."""

    def lists(suffix: str) -> list[Any]:
        name = f"{question}{suffix}"
        if not table.has(name):
            return [[]] * len(table)
        cells = table[name]
        # As CSV the lists have no commas; only JSON can nest a multiple choice within them.
        nests = cells.str.contains(r"^\[.*\[").any()
        return [
            cell if isinstance(cell, list) else []
            for cell in (decoded(table, name) if nests else split_lists(cells).to_list())
        ]

    return [
        [
            dict(zip(("value", "user_id", "status"), each, strict=True))
            for each in zip_longest(*row)
            if any(each)
        ]
        for row in zip(lists(".responses"), lists(_USERS), lists(".responses.status"), strict=True)
    ]


def _by_user(responses: dict[str, Any]) -> list[dict[str, Any]]:
    records: defaultdict[str, dict[str, Any]] = defaultdict(dict)
    for question, answers in responses.items():
        for position, answer in enumerate(objects(answers)):
            user, status = answer.get("user_id"), answer.get("status")
            label = one_answer(answer.get("value")) if status in (None, "submitted") else f"{VOID}{status}"
            records[str(user or position)] |= {"user_id": user, f"{ANSWER}{question}": label}
    return list(records.values())


FORMAT = Format("argilla", "'fields' and 'responses', or 'QUESTION.responses.users'", _recognises, _open)
