"""What both applications do alike: bounded bodies, self-contained pages, and failures that quote nobody."""

import secrets
import traceback
from dataclasses import dataclass
from typing import Any

from fastapi import FastAPI, HTTPException, Request
from fastapi.responses import HTMLResponse, JSONResponse
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Receive, Scope, Send

from dissensus.core.progress import log
from dissensus.render.templating import environment


def new_app(**settings: Any) -> FastAPI:
    # FastAPI's documentation pages load scripts from a CDN, and its telemetry would record secret paths.
    quiet = dict.fromkeys(("auto_configure", "tracing", "metrics", "logs"), False)
    app = FastAPI(openapi_url=None, **{"telemetry": quiet, **settings})
    app.add_middleware(_DiscreetFailures)
    app.add_middleware(_HeadAsGet)
    return app


async def read_body(request: Request, limit: int) -> bytes:
    """Refuse a body as soon as it passes the limit, whether or not it declared its length."""
    too_large = HTTPException(413, f"The body is over the limit of {limit:,} bytes. Send less at a time.")
    if int(request.headers.get("content-length", 0)) > limit:
        raise too_large
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > limit:
            raise too_large
    return bytes(body)


@dataclass(frozen=True)
class Templates:
    """Those of one package, which may extend `layout.html`."""

    package: str

    def fragment(self, template: str, **context: object) -> str:
        return environment(self.package, "dissensus.server").get_template(template).render(context)

    def page(self, template: str, status: int = 200, **context: object) -> HTMLResponse:
        """It can run only its own script, talk only to this server, and leak its address to nobody."""
        nonce = secrets.token_hex(16)
        policy = (
            f"default-src 'none'; script-src 'nonce-{nonce}'; style-src 'nonce-{nonce}'; img-src data:; "
            "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
        )
        headers = {
            "Content-Security-Policy": policy,
            "Cache-Control": "no-store",
            "Referrer-Policy": "no-referrer",
            "X-Content-Type-Options": "nosniff",
        }
        return HTMLResponse(self.fragment(template, nonce=nonce, **context), status, headers)


@dataclass
class _HeadAsGet:
    """Uptime monitors and link checkers send HEAD. uvicorn leaves the body out."""

    app: ASGIApp

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await self.app({**scope, "method": "GET"} if scope.get("method") == "HEAD" else scope, receive, send)


@dataclass
class _DiscreetFailures:
    """Log where an unexpected exception came from but not its message, which may quote a text."""

    app: ASGIApp

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            await self.app(scope, receive, send)
        except ClientDisconnect:
            pass
        except Exception as error:
            if scope["type"] != "http":
                raise
            frames = "".join(traceback.format_tb(error.__traceback__))
            log.error("A request failed with %s at:\n%s", type(error).__name__, frames)
            await JSONResponse({"detail": "The server failed; its log says where."}, 500)(
                scope, receive, send
            )
