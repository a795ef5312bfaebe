"""A model behind HTTP."""

import asyncio
import json
from concurrent.futures import Future
from functools import partial
from importlib.metadata import version
from typing import Annotated, Any, TypeVar

import numpy as np
from fastapi import APIRouter, Depends, FastAPI, Header, HTTPException, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import JSONResponse
from pydantic import ValidationError
from starlette.requests import ClientDisconnect

from dissensus.core.digests import job_digest
from dissensus.core.errors import DissensusError
from dissensus.core.items import Items
from dissensus.core.schema import Input
from dissensus.jobs.serve import try_page
from dissensus.jobs.serve.batching import Batcher, BusyError
from dissensus.jobs.serve.inputs import Inputs
from dissensus.jobs.serve.schemas import (
    LIMITS,
    CriteriaInfo,
    Health,
    InputInfo,
    ModelInfo,
    Notice,
    PredictRequest,
    Problem,
    explain,
    response_type,
)
from dissensus.models.method import Ability
from dissensus.models.model import CriteriaPredictions, Model, Models, open_models
from dissensus.models.needs import first_few, lacks
from dissensus.server import access
from dissensus.server.web import new_app, read_body

T = TypeVar("T")

_MODEL_HEADER = "Dissensus-Model"
# The try page sends this, and gets its own parts under `html` beside the usual answer.
_PAGE_HEADER = "Dissensus-Page"
_NOTICES = {
    "unfamiliar": "The text is unlike those that the model learnt from, as one in another language would be. "
    "Its prediction is drawn towards the average text's, and should clear nothing.",
    "truncated": "The text or its context is too long for the encoder, which read only the start.",
}
_REFUSALS = {
    412: f"{_MODEL_HEADER} names another model than the one being served.",
    413: "The body is too large.",
    415: "The body is not declared as JSON.",
    422: "The request is malformed, has too many texts or lacks an input.",
    503: "Too many requests are waiting.",
}


def model_app(model: Model | Models, token: str | None = None) -> FastAPI:
    """Warm the model and wrap it. Without a token, only requests addressed to loopback are answered."""
    models = open_models(model)
    for encoder in models.encoders:
        # Vectors say much about their texts, so nothing of a request may reach the disk.
        encoder.cache = False
    inputs, batcher = Inputs(list(models.schemas.values())), Batcher(models, LIMITS)
    example = batcher.submit(inputs.blank("Warming up.")).result()
    info = _describe(models, example)
    identity = {_MODEL_HEADER: info.id}

    app = new_app(
        title="dissensus",
        summary="Predicts how a panel of raters would rate a text.",
        version=version("dissensus"),
        dependencies=[] if token else [Depends(access.local_names_only)],
        responses={} if token else _documented({403: "The Host header is not a loopback name."}),
        exception_handlers={BusyError: _busy},
        generate_unique_id_function=lambda route: route.name,
    )
    private = APIRouter(
        dependencies=[Depends(access.bearer_of(token))] if token else [],
        responses=_documented({401: "The token is missing or wrong."}) if token else {},
    )

    @app.get("/", include_in_schema=False)
    async def page() -> Response:
        return try_page.TEMPLATES.page("try.html")

    @app.get("/health")
    async def health() -> Health:
        """Answers however busy the model is, and needs no token."""
        return Health()

    @private.get("/openapi.json", include_in_schema=False)
    async def openapi() -> Response:
        return JSONResponse(app.openapi())

    @private.get("/model", response_model=type(info))
    async def describe(request: Request) -> Response:
        """The model's scale, inputs, columns and card, and this server's limits."""
        drawn = {"html": try_page.form(models, inputs)} if _PAGE_HEADER in request.headers else {}
        return JSONResponse(info.model_dump() | drawn, headers=identity)

    # The body is read by hand, so that the token and the limits are checked before it is.
    body = {"required": True, "content": {"application/json": {"schema": PredictRequest.model_json_schema()}}}

    @private.post(
        "/predict",
        response_model=response_type(example.to_polars()),
        responses=_documented(_REFUSALS),
        openapi_extra={"requestBody": body},
    )
    async def predict(
        request: Request,
        expected: Annotated[
            str, Header(alias=_MODEL_HEADER, description="Answer only if this is the model's id.")
        ] = "",
    ) -> Response:
        """A prediction for each item and criterion, in order, with the columns of `dissensus predict`."""
        if expected not in ("", info.id):
            raise HTTPException(412, "Another model is being served now. Read /model again.", identity)
        batcher.check_room()
        items, cut = await _read(request, models, inputs)
        if not len(items):
            return JSONResponse({"predictions": []}, headers=identity)
        predicted = await _while_connected(batcher.submit(items, cut), request)
        # Polars writes the table many times faster than `json` would.
        answer = {"predictions": predicted.to_polars().write_json()}
        if notices := _notices(models, items, predicted):
            answer["notices"] = json.dumps([notice.model_dump() for notice in notices])
        if _PAGE_HEADER in request.headers and len(items) == 1:
            drawing = batcher.between_batches(partial(try_page.result, models, predicted, notices))
            answer["html"] = json.dumps(await _while_connected(drawing, request))
        members = ",".join(f'"{key}":{value}' for key, value in answer.items())
        return Response(f"{{{members}}}", media_type="application/json", headers=identity)

    app.include_router(private)
    return app


def _describe(models: Models, example: CriteriaPredictions) -> ModelInfo | CriteriaInfo:
    """What `GET /model` says. `example` is any prediction of theirs."""
    identity = job_digest(*map(_fingerprint, models.values()))
    criteria = {
        name: ModelInfo.model_validate(
            {
                **_common(identity, Models({name: model})),
                "columns": example[name].to_polars().columns,
                "scale": model.scale.to_dict(),
                "panel_size": model.panel_size,
                "threshold": model.threshold,
                "baseline": _averages(model),
            }
        )
        for name, model in models.items()
    }
    if len(criteria) == 1:
        return next(iter(criteria.values()))
    own = {"columns": example.to_polars().columns, "criteria": criteria}
    return CriteriaInfo.model_validate(_common(identity, models) | own)


def _fingerprint(model: Model) -> str:
    """The stored held-out figures change with the data, the settings or the seed."""
    figures = json.dumps(model.held_out.to_dict(), sort_keys=True)
    return job_digest(model.card, model.schema.scale, model.schema.inputs, model.trained_on, figures)


def _common(identity: str, models: Models) -> dict[str, object]:
    inputs = Inputs(list(models.schemas.values()))
    return {
        "id": identity,
        "method": next(iter(models.values())).method.name,
        "uses_text": inputs.uses_text,
        "uses_context": inputs.uses_context,
        "inputs": list(map(_input, inputs.side)),
        "limits": LIMITS,
        "card": models.card,
    }


def _input(of: Input) -> InputInfo:
    return InputInfo(
        name=of.name,
        field="verdicts" if of.is_judge else "features",
        kind=of.kind,
        criterion=of.criterion or None,
        levels=None if of.scale is None else list(of.scale.levels),
        width=of.width or None,
    )


def _averages(model: Model) -> dict[str, float]:
    averages = (
        model.constant.predict(Items.of_texts([""]).frame, model.scale).to_polars().drop("item", "text")
    )
    if model.scale.ordered:
        averages = averages.with_columns(mean=model.scale.values @ model.constant.shares)
    return averages.row(0, named=True)


async def _read(request: Request, models: Models, inputs: Inputs) -> tuple[Items, str | None]:
    # Other sites' pages can post forms here, but a browser will not let them declare JSON.
    if request.headers.get("content-type", "").partition(";")[0].strip().lower() != "application/json":
        raise HTTPException(415, "Send the header 'Content-Type: application/json'.")
    try:
        asked = PredictRequest.model_validate_json(await read_body(request, LIMITS.body_bytes))
        # Many verdicts take long enough to hold up other requests.
        items = await run_in_threadpool(inputs.read, asked) if inputs.side else inputs.read(asked)
        return items, _cut(asked, models)
    except ValidationError as error:
        raise HTTPException(422, explain(error)) from None
    except DissensusError as error:
        raise HTTPException(422, str(error)) from None


def _notices(models: Models, items: Items, predicted: CriteriaPredictions) -> list[Notice]:
    gaps = {name: rows for name, rows in lacks(list(models.schemas.values()), items).items() if rows.any()}
    marks = {kind: [getattr(each, kind) for each in predicted.values()] for kind in _NOTICES}
    messages = _NOTICES | {
        "missing": f"The prediction is wider, with no usable value for {first_few(list(gaps), 3)}."
    }
    marked = {
        kind: np.flatnonzero(np.any([rows for rows in each if rows is not None], axis=0))
        for kind, each in (marks | {"missing": list(gaps.values())}).items()
    }
    return [
        Notice.model_validate(
            {"kind": kind, "message": messages[kind], "items": [str(row + 1) for row in rows]}
        )
        for kind, rows in marked.items()
        if len(rows)
    ]


def _cut(asked: PredictRequest, models: Models) -> str | None:
    """The level in a scale's own spelling, so that requests for one cut can share a batch."""
    if asked.cut is None:
        return None
    scales = [
        each.scale
        for each in models.values()
        if each.scale.ordered and Ability.POSTERIOR in each.method.abilities
    ]
    if not scales:
        raise DissensusError("A cut needs a `mixture` model with an ordered scale. Leave it out.")
    for scale in scales:
        if step := scale.find(asked.cut):
            return scale.levels[step]
    raise DissensusError(
        f"The cut must be a level above the lowest of {' or '.join(dict.fromkeys(map(str, scales)))}."
    )


async def _while_connected(job: Future[T], request: Request) -> T:
    """Drop the job if its client hangs up: the queue must not fill with work that nobody wants."""
    result = asyncio.wrap_future(job)
    # Once the body is read, the only message left to receive is the disconnection.
    hang_up: asyncio.Future[Any] = asyncio.ensure_future(request.receive())
    try:
        await asyncio.wait([result, hang_up], return_when=asyncio.FIRST_COMPLETED)
        if not result.done():
            raise ClientDisconnect
        return result.result()
    finally:
        result.cancel()
        hang_up.cancel()


async def _busy(request: Request, error: BusyError) -> Response:
    detail = f"{LIMITS.waiting_requests} requests are already waiting. Try again shortly."
    return JSONResponse({"detail": detail}, 503, {"Retry-After": "1"})


def _documented(refusals: dict[int, str]) -> dict[int | str, dict[str, Any]]:
    return {status: {"model": Problem, "description": reason} for status, reason in refusals.items()}
