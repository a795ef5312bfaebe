"""From a request's texts, features and verdicts to the items that a model reads.

A refusal names the model's own inputs and quotes nothing of the request.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache
from typing import Annotated, Any

import numpy as np
import polars as pl
from pydantic import ConfigDict, Field, TypeAdapter, ValidationError

from dissensus.core.errors import DissensusError
from dissensus.core.items import Items
from dissensus.core.messages import listed
from dissensus.core.scale import level_key
from dissensus.core.schema import Input, Schema
from dissensus.core.verdicts import Verdicts
from dissensus.jobs.serve.schemas import LIMITS, PredictRequest
from dissensus.models.needs import exact_title
from dissensus.reading.cells.strings import tidy
from dissensus.reading.request import Request
from dissensus.reading.verdicts.parse import Parser, Totals

# Models keep their inputs in single precision.
_LARGEST = 1e38
_Number = Annotated[float, Field(ge=-_LARGEST, le=_LARGEST)]
_Answer = str | Annotated[int, Field(ge=-(2**63), le=2**63)] | _Number | bool
_Samples = Annotated[list[_Answer | None], Field(max_length=LIMITS.samples, fail_fast=True)]
_LEVELS = "a level, a list of sampled levels, or an object of each level's probability"
_SHAPES = {
    "number": "a number",
    "category": "a string",
    "vector": "a list of {width:,} numbers",
    "score": "a number, or a list of sampled numbers",
    "rating": _LEVELS,
    "shares": _LEVELS,
}


class Inputs:
    """What the models of a folder read, together."""

    def __init__(self, schemas: Sequence[Schema]) -> None:
        self.uses_text = any(schema.has_text for schema in schemas)
        self.uses_context = any(schema.has_context for schema in schemas)
        self.side = tuple(dict.fromkeys(each for schema in schemas for each in schema.inputs))
        self._schemas = schemas
        self._request = Request(schemas[0].columns)

    def read(self, asked: PredictRequest) -> Items:
        if self.uses_text and asked.texts is None:
            raise DissensusError('This model reads texts. Send them, as in {"texts": ["first", "second"]}.')
        given = self._features(asked.features or {}) | self._verdicts(asked.verdicts or {})
        columns = {each: _checked(each, values) for each, values in given.items()}
        lengths = {"texts": asked.texts, "contexts": asked.contexts}
        lengths |= {f"values of {exact_title(each)}": values for each, values in columns.items()}
        count = _one_length({name: len(values) for name, values in lengths.items() if values is not None})
        if any(asked.contexts or ()) and not self.uses_context:
            raise DissensusError(
                "This model was trained without contexts and would ignore them. Leave them out."
            )
        contexts = [each or "" for each in asked.contexts or ()]
        return self._items(Items.of_texts(asked.texts or [""] * count, contexts), columns)

    def blank(self, text: str) -> Items:
        """One item with this text and nothing else."""
        return self._items(Items.of_texts([text]), {each: [None] for each in self.side})

    def _items(self, texts: Items, columns: Mapping[Input, list[Any]]) -> Items:
        return replace(
            texts,
            features={each.name: _feature(each, columns[each]) for each in self.side if not each.is_judge},
            verdicts=tuple(_judge(each, columns[each], self._request) for each in self.side if each.is_judge),
        )

    def _features(self, sent: dict[str, Any]) -> dict[Input, Any]:
        wanted = {each.name: each for each in self.side if not each.is_judge}
        _same_keys(sent, wanted, "`features`")
        return {each: sent[name] for name, each in wanted.items()}

    def _verdicts(self, sent: dict[str, Any]) -> dict[Input, Any]:
        wanted: dict[str, dict[str, Input]] = {}
        for each in self.side:
            if each.is_judge:
                wanted.setdefault(each.name, {})[each.criterion] = each
        _same_keys(sent, wanted, "`verdicts`")
        found: dict[Input, Any] = {}
        for judge, criteria in wanted.items():
            answers = sent[judge]
            if not isinstance(answers, dict):
                answers = dict.fromkeys(criteria, answers) if len(criteria) == 1 else {}
            _same_keys(answers, criteria, f"In `verdicts`, judge {judge!r}")
            found |= {each: answers[criterion] for criterion, each in criteria.items()}
        return found


def _same_keys(sent: Mapping[str, Any], wanted: Mapping[str, Any], place: str) -> None:
    if sent and not wanted:
        raise DissensusError(f"This model was trained without {place} and would ignore them. Leave them out.")
    if absent := [name for name in wanted if name not in sent]:
        raise DissensusError(
            f"{place} needs the keys {listed(absent)}, each with a list of a value or null for every item."
        )
    if len(sent) > len(wanted):
        raise DissensusError(f"{place} has a key that this model does not read. It reads {listed(wanted)}.")


def _one_length(lengths: dict[str, int]) -> int:
    (first, count), *others = lengths.items()
    for name, length in others:
        if length != count:
            raise DissensusError(f"There are {count} {first} and {length} {name}. Give one for each.")
    return count


def _checked(of: Input, values: object) -> list[Any]:
    try:
        return _column_type(of.kind, of.width).validate_python(values)
    except ValidationError as error:
        place = error.errors(include_input=False, include_url=False, include_context=False)[0]["loc"]
    shape = _SHAPES[of.kind].format(width=of.width)
    if place:
        limit = f" A list holds at most {LIMITS.samples} samples." * of.is_judge
        raise DissensusError(
            f"For item {int(place[0]) + 1}, {exact_title(of)} must be null or {shape}.{limit}"
        )
    raise DissensusError(
        f"Give {exact_title(of)} a list for at most {LIMITS.texts:,} items: each null or {shape}."
    )


@cache
def _column_type(kind: str, width: int) -> TypeAdapter[list[Any]]:
    # Without `fail_fast`, pydantic describes every fault, and a body can hold enough to stall the server.
    probability = Annotated[float, Field(ge=0, le=_LARGEST)]
    value: Any = {
        "number": _Number,
        "category": _Answer,
        "vector": Annotated[list[_Number], Field(min_length=width, max_length=width, fail_fast=True)],
        "score": _Answer | _Samples,
    }.get(kind, _Answer | _Samples | Annotated[dict[str, probability], Field(fail_fast=True)])
    column = Annotated[list[value | None], Field(max_length=LIMITS.texts, fail_fast=True)]
    return TypeAdapter(column, config=ConfigDict(strict=True))


def _feature(of: Input, values: list[Any]) -> pl.Series:
    if of.kind == "category":
        return tidy(
            pl.Series(of.name, [None if value is None else str(value) for value in values], pl.String)
        )
    return pl.Series(of.name, values, pl.Array(pl.Float32, of.width) if of.width else pl.Float64)


def _judge(of: Input, answers: list[Any], request: Request) -> Verdicts:
    """Each sample becomes a row, as in a file of verdicts."""
    rows = [
        (at, one) for at, each in enumerate(answers) for one in (each if isinstance(each, list) else [each])
    ]
    labels = [None if one is None or isinstance(one, dict) else str(one) for _, one in rows]
    cells = pl.DataFrame({"rating": labels}, schema={"rating": pl.String})
    if of.scale and any(isinstance(one, dict) for _, one in rows):
        # All other keys share one column, since a request may hold any number of them.
        steps = Parser(cells, request).steps_of(of.scale)
        shares = np.zeros((len(rows), len(of.scale) + 1))
        for row, (_, one) in enumerate(rows):
            for level, share in one.items() if isinstance(one, dict) else ():
                shares[row, steps.get(level_key(level), -1)] += share
        cells = cells.hstack(pl.DataFrame(shares, [*of.scale.columns, "p_"], orient="row"))
    totals = Totals(of, len(answers))
    totals.add(Parser(cells, request).parse(of.scale), np.array([at for at, _ in rows], dtype=np.int64))
    return totals.means()
