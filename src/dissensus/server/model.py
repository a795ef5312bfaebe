"""A model behind HTTP."""

import asyncio
from concurrent.futures import Future
from dataclasses import asdict
from importlib.metadata import version
from typing import Any

import polars as pl
from fastapi import APIRouter, Depends, FastAPI, HTTPException, Request, Response
from fastapi.responses import JSONResponse
from pydantic import ValidationError
from starlette.requests import ClientDisconnect

from dissensus.core.errors import DissensusError
from dissensus.models.method import Ability
from dissensus.models.model import Model
from dissensus.server import access
from dissensus.server.batching import Batcher, BusyError
from dissensus.server.schemas import (
    LIMITS,
    Health,
    ModelInfo,
    PredictRequest,
    Problem,
    explain,
    response_type,
)
from dissensus.server.web import html_page, new_app, read_body

_REFUSALS = {
    413: "The body is too large.",
    415: "The body is not declared as JSON.",
    422: "The request is malformed, or has too many texts.",
    503: "Too many requests are waiting.",
}


def model_app(model: Model, token: str | None = None) -> FastAPI:
    """Warm the model and wrap it. Without a token, only requests addressed to loopback are answered."""
    # Vectors say much about their texts, so nothing of a request may reach the disk.
    model.method.encoder.cache = False
    batcher = Batcher(model, LIMITS)
    info = _describe(model, batcher.submit(_items(["Warming up."], None)).result().columns)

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
        return html_page("try.html")

    @app.get("/health")
    async def health() -> Health:
        """Answers however busy the model is, and needs no token."""
        return Health()

    @private.get("/openapi.json", include_in_schema=False)
    async def openapi() -> Response:
        return JSONResponse(app.openapi())

    @private.get("/model")
    async def describe() -> ModelInfo:
        """The model's scale, columns and card, and this server's limits."""
        return info

    # The body is read by hand, so that the token and the limits are checked before it is.
    body = {"required": True, "content": {"application/json": {"schema": PredictRequest.model_json_schema()}}}

    @private.post(
        "/predict",
        response_model=response_type(info.columns),
        responses=_documented(_REFUSALS),
        openapi_extra={"requestBody": body},
    )
    async def predict(request: Request) -> Response:
        """A prediction for each text, in order, with the columns of `dissensus predict`."""
        batcher.check_room()
        asked = await _parse(request)
        items, cut = _items(asked.texts, _contexts(asked, info)), _cut(asked, model)
        table = items if items.is_empty() else await _while_connected(batcher.submit(items, cut), request)
        return Response(f'{{"predictions":{table.write_json()}}}', media_type="application/json")

    app.include_router(private)
    return app


def _describe(model: Model, columns: list[str]) -> ModelInfo:
    averages = model.constant.predict(_items([""], None), model.scale).to_polars().drop("item", "text")
    if model.scale.ordered:
        averages = averages.with_columns(mean=model.scale.values @ model.constant.shares)
    return ModelInfo.model_validate(
        {
            "method": model.method.name,
            "scale": model.scale.to_dict(),
            "columns": columns,
            "uses_context": model.schema.has_context,
            "panel_size": model.panel_size,
            "threshold": model.threshold,
            "baseline": averages.row(0, named=True),
            "limits": asdict(LIMITS),
            "card": model.card,
        }
    )


async def _parse(request: Request) -> PredictRequest:
    # Other sites' pages can post forms here, but a browser will not let them declare JSON.
    if request.headers.get("content-type", "").partition(";")[0].strip().lower() != "application/json":
        raise HTTPException(415, "Send the header 'Content-Type: application/json'.")
    try:
        return PredictRequest.model_validate_json(await read_body(request, LIMITS.body_bytes))
    except ValidationError as error:
        raise HTTPException(422, explain(error)) from None


def _contexts(asked: PredictRequest, info: ModelInfo) -> list[str] | None:
    if asked.contexts is None:
        return None
    if len(asked.contexts) != len(asked.texts):
        raise HTTPException(
            422, f"There are {len(asked.texts)} texts and {len(asked.contexts)} contexts. Give one for each."
        )
    if any(asked.contexts) and not info.uses_context:
        raise HTTPException(
            422, "This model was trained without contexts and would ignore them. Leave them out."
        )
    return [context or "" for context in asked.contexts]


def _cut(asked: PredictRequest, model: Model) -> str | None:
    """The level in the scale's own spelling, so that requests for one cut can share a batch."""
    if asked.cut is None:
        return None
    if not model.scale.ordered or Ability.POSTERIOR not in model.method.abilities:
        raise HTTPException(422, "A cut needs a `mixture` model with an ordered scale. Leave it out.")
    try:
        return model.scale.levels[model.scale.cut_step(asked.cut)]
    except DissensusError:
        raise HTTPException(422, f"The cut must be a level above the lowest of {model.scale}.") from None


def _items(texts: list[str], contexts: list[str] | None) -> pl.DataFrame:
    ids = [str(number) for number in range(1, len(texts) + 1)]
    columns = {"item": ids, "text": texts, "context": contexts or [""] * len(texts)}
    return pl.DataFrame(columns, schema=dict.fromkeys(columns, pl.String))


async def _while_connected(job: Future[pl.DataFrame], request: Request) -> pl.DataFrame:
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
