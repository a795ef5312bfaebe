"""The survey's pages: plain forms, with no script and nothing that says which model is which."""

import re
import secrets
from typing import cast, get_args
from urllib.parse import parse_qsl

from fastapi import APIRouter, Depends, FastAPI, HTTPException, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import RedirectResponse
from starlette.exceptions import HTTPException as AnyHTTPException

from dissensus.core.errors import DissensusError
from dissensus.core.progress import log
from dissensus.jobs.survey.store import ReplacedError, Side, Survey, new_token
from dissensus.server.web import Templates, new_app, read_body

_TEMPLATES = Templates("dissensus.jobs.survey")
_COOKIE = "participant"
_COOKIE_SECONDS = 90 * 24 * 3600
_FORM_BYTES = 1024
_TOKEN = re.compile(r"[0-9a-f]{32}")
_NO_SUCH_PAGE = "There is no survey at this address. Check that you copied the whole link."


def survey_app(survey: Survey) -> FastAPI:
    """`/LINK/` welcomes everybody, and `/LINK/TOKEN` is one participant's own page, in their browser.

    The link is the access token, so any host name will do, and links between pages are relative: the survey
    works behind a proxy as it is.
    """
    total = len(survey.pairs)

    async def check_link(link: str) -> None:
        if not secrets.compare_digest(link.encode(), survey.link.encode()):
            raise HTTPException(404)

    def check_participant(token: str) -> None:
        if not survey.knows(token):
            raise HTTPException(404)

    pages = APIRouter(prefix="/{link}", dependencies=[Depends(check_link)])

    @pages.get("")
    def add_lost_slash() -> Response:
        return RedirectResponse(f"{survey.link}/", 303)

    @pages.get("/")
    def welcome(request: Request) -> Response:
        return _welcome(survey, request)

    @pages.post("/")
    async def start(request: Request) -> Response:
        token = (await _form(request)).get("token", "")
        if not _TOKEN.fullmatch(token):
            raise HTTPException(422, "That form could not be read. Open the survey's link again.")
        if not await run_in_threadpool(survey.enrol, token):
            raise HTTPException(503, "This survey has all the participants that it can take.")
        return _remember(token, await run_in_threadpool(_go_on, survey, token, request))

    @pages.get("/{token}", dependencies=[Depends(check_participant)])
    def ask(token: str, request: Request) -> Response:
        if request.cookies.get(_COOKIE) != token:
            return _welcome(survey, request, visited=token)
        return _next_page(survey, token)

    @pages.post("/{token}", dependencies=[Depends(check_participant)])
    async def answer(token: str, request: Request) -> Response:
        form = await _form(request)
        position, side = form.get("position", ""), form.get("side")
        if not position.isdecimal() or not 1 <= int(position) <= total or side not in get_args(Side):
            raise HTTPException(422, "No answer was chosen. Go back and choose one.")
        return await run_in_threadpool(_record, survey, token, int(position), cast(Side, side), request)

    app = new_app(
        redirect_slashes=False,
        exception_handlers={AnyHTTPException: _refusal, DissensusError: _storage_failure},
    )
    app.include_router(pages)
    return app


def _welcome(survey: Survey, request: Request, visited: str | None = None, status: int = 200) -> Response:
    """The content warning. `visited` is a participant whose address was opened in a browser not theirs."""
    # Tokens are chosen before Start is pressed, so that pressing it twice enrols one person. Nothing is
    # stored yet: chat programs fetch links to preview them.
    remembered = request.cookies.get(_COOKIE, "")
    token = remembered if _TOKEN.fullmatch(remembered) else new_token()
    page = _TEMPLATES.page(
        "welcome.html",
        status,
        question=survey.question,
        total=len(survey.pairs),
        token=token,
        answered=len(survey.answered_by(token)) if survey.knows(token) else None,
        fresh=new_token(),
        visited=visited,
        unsaved=status != 200,
    )
    return _remember(token, page)


def _record(survey: Survey, token: str, position: int, side: Side, request: Request) -> Response:
    if request.cookies.get(_COOKIE, token) != token:
        return _welcome(survey, request, visited=token, status=409)
    if survey.record(token, position, side):
        return _go_on(survey, token, request)
    message = f"Text {position} was already answered differently, perhaps in another tab. That answer stands."
    return _TEMPLATES.page("notice.html", 409, title="Not saved", message=message, link=token, label="Go on")


def _go_on(survey: Survey, token: str, request: Request) -> Response:
    # A browser that refuses cookies would be sent from its own address back to the welcome.
    return RedirectResponse(token, 303) if _COOKIE in request.cookies else _next_page(survey, token)


def _next_page(survey: Survey, token: str) -> Response:
    if pair := survey.next_pair(token):
        context = {"total": len(survey.pairs), "scale": survey.scale, "question": survey.question}
        return _TEMPLATES.page("pair.html", 200, pair=pair, token=token, **context)
    message, label = "All your answers are saved. You can close this page.", "Let someone else take part"
    return _TEMPLATES.page("notice.html", title="Thank you", message=message, link="./", label=label)


def _remember(token: str, response: Response) -> Response:
    # Without a path, the browser sends the cookie to this survey's link alone.
    response.set_cookie(_COOKIE, token, max_age=_COOKIE_SECONDS, path=None, httponly=True, samesite="lax")
    return response


async def _form(request: Request) -> dict[str, str]:
    return dict(parse_qsl((await read_body(request, _FORM_BYTES)).decode("latin-1")))


async def _refusal(request: Request, error: AnyHTTPException) -> Response:
    message = _NO_SUCH_PAGE if error.status_code == 404 else error.detail
    return _TEMPLATES.page("notice.html", error.status_code, title="Sorry", message=message)


async def _storage_failure(request: Request, error: DissensusError) -> Response:
    # The error names the file, whose name may give the models away.
    log.error("%s", error)
    if isinstance(error, ReplacedError):
        message = (
            "This survey has closed, and nothing more is saved. Ask whoever sent the link for a new one."
        )
        return _TEMPLATES.page("notice.html", 410, title="Sorry", message=message)
    message = "That could not be saved. Your earlier answers are safe; reload this page in a moment."
    return _TEMPLATES.page("notice.html", 503, title="Sorry", message=message)
