"""The bodies that a served model takes and gives."""

from dataclasses import dataclass
from typing import Annotated, Any, Literal

import polars as pl
from pydantic import BaseModel, ConfigDict, Field, ValidationError, create_model, model_validator
from pydantic_core import PydanticKnownError

from dissensus.core.schema import FeatureKind, VerdictKind


@dataclass(frozen=True)
class Limits:
    body_bytes: int = 4 * 1024 * 1024
    texts: int = 1000
    waiting_requests: int = 128
    samples: int = 100


LIMITS = Limits()

_Texts = Annotated[list[str], Field(max_length=LIMITS.texts, fail_fast=True)]
_Contexts = Annotated[list[str | None], Field(max_length=LIMITS.texts, fail_fast=True)]


class PredictRequest(BaseModel):
    # A misspelt field must not be passed over in silence.
    model_config = ConfigDict(extra="forbid", strict=True)

    texts: _Texts | None = Field(
        None,
        description="Needed unless the model reads no text.",
        examples=[["What a lovely day.", "Oh, brilliant. Just brilliant."]],
    )
    contexts: _Contexts | None = Field(None, description="One for each text, if the model uses contexts.")
    features: dict[str, Any] | None = Field(
        None,
        description="For each feature among the model's inputs, a list with a value or null for each item.",
    )
    verdicts: dict[str, Any] | None = Field(
        None,
        description="For each judge among the model's inputs, a list with an answer or null for each item; "
        "for a judge that is read on several criteria, an object of such lists.",
    )
    cut: str | float | None = Field(
        None, description="A level. Adds p_majority: the chance that most raters choose it or a higher one."
    )

    @model_validator(mode="before")
    @classmethod
    def _stop_at_an_unknown_field(cls, body: object) -> object:
        """pydantic would describe every one, and a body can hold enough to stall the server."""
        if isinstance(body, dict) and not body.keys() <= cls.model_fields.keys():
            raise PydanticKnownError("extra_forbidden")
        return body


class Problem(BaseModel):
    detail: str


class Health(BaseModel):
    status: str = "ok"


class ScaleInfo(BaseModel):
    levels: list[str]
    ordered: bool
    camps: list[str] | None


class InputInfo(BaseModel):
    name: str
    field: Literal["features", "verdicts"] = Field(description="Where it goes in a request.")
    kind: FeatureKind | VerdictKind
    criterion: str | None
    levels: list[str] | None
    width: int | None = Field(description="A vector's length.")


class FolderInfo(BaseModel):
    id: str = Field(
        description="Changes when the model does. Answers carry it in the header Dissensus-Model."
    )
    method: str
    columns: list[str] = Field(description="The keys of each prediction.")
    uses_text: bool
    uses_context: bool
    inputs: list[InputInfo] = Field(description="What the model reads beside the text.")
    limits: Limits
    card: str = Field(description="The model card, in Markdown.")


class ModelInfo(FolderInfo):
    """A model of one criterion."""

    scale: ScaleInfo
    panel_size: int = Field(description="The panel that p_disagree speaks of.")
    threshold: float | None = Field(description="A predicted variance above this counts as disagreement.")
    baseline: dict[str, float] = Field(description="The averages over the training items.")


class CriteriaInfo(FolderInfo):
    """A model of several criteria."""

    criteria: dict[str, ModelInfo] = Field(description="Each criterion, as a model of it alone would be.")


class Notice(BaseModel):
    kind: Literal["unfamiliar", "truncated", "missing"]
    message: str
    items: list[str] = Field(description="The items that it is about.")


def response_type(example: pl.DataFrame) -> type[BaseModel]:
    """Describe one model's predictions. Levels can be any words, so their columns go in as aliases."""
    fields: dict[str, Any] = {}
    for position, column in enumerate(example):
        number = float | None if column.has_nulls() else float
        kind = str if column.dtype == pl.String else bool | None if column.dtype == pl.Boolean else number
        fields[f"column_{position}"] = kind, Field(alias=column.name, title=column.name)
    row = create_model("Prediction", __config__=ConfigDict(extra="allow"), **fields)
    return create_model(
        "PredictResponse",
        predictions=(list[row], ...),  # type: ignore[valid-type]
        notices=(list[Notice], Field([], description="Present only when there are some.")),
    )


def explain(error: ValidationError) -> str:
    """The first fault, in words that quote nothing of the request: even a key may be somebody's text."""
    fault = error.errors(include_input=False, include_url=False, include_context=False)[0]
    if fault["type"] == "extra_forbidden":
        return "The body has an unknown field. The fields are texts, contexts, features, verdicts and cut."
    if fault["type"] == "too_long":
        return f"A request takes at most {LIMITS.texts:,} texts. Send them in several requests."
    field, *inside = fault["loc"] or ["body"]
    place = f"{field}" + "".join(f"[{index}]" for index in inside if isinstance(index, int))
    return f'{place}: {fault["msg"]}. Send UTF-8 JSON such as {{"texts": ["first", "second"]}}.'
