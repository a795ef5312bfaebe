"""Argilla: records with their responses nested, or with columns for each question.

Version 2 has three lists for a question, side by side. Version 1 has one list of objects.
"""

import re
from collections import defaultdict
from itertools import zip_longest
from typing import Any

from dissensus.core.messages import option
from dissensus.core.schema import Columns
from dissensus.reading.cells.nested import decoded, split_lists
from dissensus.reading.containers.table import Table, filled
from dissensus.reading.formats.export import (
    ANSWER,
    Asked,
    Export,
    Format,
    expanded,
    mapping,
    objects,
    questions_of,
    with_records,
)
from dissensus.reading.layouts.votes import VOID, one_answer

_USERS = ".responses.users"
_NO_FIELD = r"\.responses|[.-]suggestion"
_NUMBER = "record number"
_BOOKKEEPING = (
    "id",
    "status",
    "_server_id",
    "inserted_at",
    "updated_at",
    "external_id",
    "metadata",
    "vectors",
)


def _is_nested(table: Table) -> bool:
    return table.has("fields", "responses") and (table.has("id") or table.has("external_id"))


def _version_1_questions(table: Table) -> list[str]:
    if not table.has("external_id"):
        return []
    marks = [f"""["']{key}["']: """ for key in ("user_id", "value", "status")]
    return [cells.name for cells in table.frame if all(cells.str.contains(mark).any() for mark in marks)]


def _recognises(table: Table) -> bool:
    is_flat = any(name.endswith(_USERS) for name in table.columns)
    return is_flat or _is_nested(table) or bool(_version_1_questions(table))


def _open(table: Table, asked: Asked) -> Export:
    if _is_nested(table):
        contents = [mapping(cell) for cell in decoded(table, "fields")]
        fields = tuple({name: None for record in contents for name in record})
        cells = decoded(table, "responses")
        responses = [cell if isinstance(cell, dict) else _by_question(cell) for cell in cells]
        used = ["fields", "responses", "suggestions", "vectors"]
        table = with_records(table, contents)
    else:
        flat = [name.removesuffix(_USERS) for name in table.columns if name.endswith(_USERS)]
        names = [] if flat else _version_1_questions(table)
        by_question = {name: _parallel(table, name) for name in flat}
        by_question |= {name: list(map(_listed, decoded(table, name))) for name in names}
        responses = [{name: rows[row] for name, rows in by_question.items()} for row in range(len(table))]
        used = [name for name in table.columns if name in names or re.search(_NO_FIELD, name)]
        fields = tuple(name for name in table.columns if name not in used and name not in _BOOKKEEPING)
    item = next(
        (name for name in ("id", "external_id") if len(table) and filled(table.get(name)).all()), _NUMBER
    )
    table = table.adding({_NUMBER: list(map(str, table.numbers))})
    table = expanded(table, [_by_user(record) for record in responses], drop=used)
    columns = Columns(item=(item,), rater="user_id", layout="long")
    answers = (each for record in responses for own in record.values() for each in objects(own))
    doubt = None
    if not asked.flags.format and any(each.get("status") is None for each in answers):
        doubt = (
            f"{table.name} is an export of Argilla that does not say which responses were submitted, so "
            "drafts and discarded ones look like answers. Export it with to_list(flatten=True) or "
            f"to_datasets(), which do say; or, if all should count, pass {option(format='argilla')}."
        )
    return Export(table, columns, fields, questions_of(table), ids_restart=item == _NUMBER, doubt=doubt)


def _listed(cell: Any) -> Any:
    """The `datasets` library may turn a list of objects into an object of lists."""
    if isinstance(cell, dict) and all(isinstance(each, list) for each in cell.values()):
        return [dict(zip(cell, values, strict=True)) for values in zip_longest(*cell.values())]
    return cell


def _by_question(cell: Any) -> dict[str, Any]:
    """Version 1 nests a user's answers to all the questions in one response."""
    answers = defaultdict(list)
    for response in objects(cell):
        for question, answer in mapping(response.get("values")).items():
            answers[question].append(response | mapping(answer))
    return answers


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
