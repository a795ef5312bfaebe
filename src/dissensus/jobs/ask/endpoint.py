"""Requests to an OpenAI-compatible server."""

import asyncio
import json
import math
import os
import random
import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Any
from urllib.parse import parse_qsl, urlsplit

import openai

from dissensus.core.errors import DissensusError
from dissensus.core.messages import NAME, option
from dissensus.core.progress import log
from dissensus.jobs.ask.replies import Reply, Token, after_thoughts

_USUAL_KEY, _USUAL_HOME = "OPENAI_API_KEY", "https://api.openai.com"
# The most that OpenAI's API and vLLM allow, and the most that several others do.
_ALTERNATIVES, _FEW_ALTERNATIVES = 20, 5
# An answer opens a reply or its last line, so only this many tokens at each end keep their alternatives.
_TOKENS_AT_AN_END = 48
_LONGEST_WAIT = 60
_FILTERED = re.compile(
    r"content[ _-]?(filter|policy|management)|ResponsibleAI|moderation|flagged|data_inspection|guardrail"
    r"|invalid_prompt|prohibited_content",
    re.IGNORECASE,
)
_NO_QUOTA = re.compile(
    r"insufficient[_ ](quota|credits|balance)|credit balance|billing_hard_limit|key limit exceeded"
    r"|reached your specified|quotaId\W+\w+PerDay",
    re.IGNORECASE,
)
# Gemini says how long to wait only in the body.
_RETRY_DELAY = re.compile(r"retryDelay\W+(\d+(?:\.\d+)?)s")
_ENDINGS = {
    "length": "cut short",
    "max_tokens": "cut short",
    "content_filter": "filtered",
    "refusal": "refused",
}


class RequestError(Exception):
    """One request got no usable reply. Another may."""


class RejectedError(RequestError):
    """The server is there, and will not take this request."""


class CutPromptError(RejectedError):
    """The server replied to a part of the prompt."""


def is_home(url: str, environment: Mapping[str, str]) -> bool:
    """Whether the `OPENAI_` variables are meant for this server: OpenAI's, or the one that they name."""

    def origin(address: str) -> tuple[str, str]:
        parts = urlsplit(address)
        usual_port = ":443" if parts.scheme == "https" else ":80"
        return parts.scheme, parts.netloc.rpartition("@")[2].lower().removesuffix(usual_port)

    return origin(url) in map(origin, (_USUAL_HOME, environment.get("OPENAI_BASE_URL", "")))


def key_variable(url: str, named: str | None, environment: Mapping[str, str]) -> str | None:
    """The variable that holds this server's key. The key to one service is never offered to another."""
    if named is None:
        return _USUAL_KEY if environment.get(_USUAL_KEY, "").strip() and is_home(url, environment) else None
    if not environment.get(named, "").strip():
        # What was given may be the key itself, so it is not repeated.
        raise DissensusError(
            f"{option('key_env')} takes the name of an environment variable, and that one is not set."
        )
    return named


class Endpoint:
    """One model on one server, and what its replies have cost."""

    def __init__(self, url: str, llm: str, *, key_env: str | None, timeout: float, retries: int) -> None:
        self.host = _host(url)
        self.key_variable = key_variable(url, key_env, os.environ)
        self._key = os.environ[self.key_variable].strip() if self.key_variable else ""
        if not (self._key.isascii() and self._key.isprintable()):
            raise DissensusError(f"{self.key_variable} holds characters that no key has. Set it again.")
        self._url, self._llm, self._timeout, self._retries = url, llm, timeout, retries
        self._options: dict[str, Any] = {"temperature": 1, "logprobs": True, "top_logprobs": _ALTERNATIVES}
        self._limit_name = "max_tokens"
        self.requests = self.tokens_in = self.tokens_out = self._longest_prompt = 0

    async def __aenter__(self) -> None:
        address = urlsplit(self._url)
        path = address.path.rstrip("/").removesuffix("/chat/completions")
        self._client = openai.AsyncOpenAI(
            base_url=address._replace(path=path, query="", fragment="").geturl(),
            default_query=dict(parse_qsl(address.query, keep_blank_values=True)),
            api_key=self._key or "none",
            # The client's own limit is on each read, and it would not ask again after a broken reply.
            timeout=None,
            max_retries=0,
            # A redirect would send the texts somewhere that the user did not name.
            http_client=openai.DefaultAsyncHttpxClient(
                follow_redirects=False, event_hooks={"request": [self._set_headers]}
            ),
        )

    async def __aexit__(self, *_: object) -> None:
        await self._client.close()

    async def reply_to(self, prompt: str, limit: int) -> Reply:
        """Raises `DissensusError` where every other request would fail in the same way."""
        options, limit_name = self._options, self._limit_name
        while True:
            try:
                reply = await self._with_retries(prompt, limit, options | {limit_name: limit})
                break
            except CutPromptError:
                raise
            except RejectedError as error:
                # Servers differ in the options that they take. What one accepts is kept for later requests.
                said = str(error)
                if "max_completion_tokens" in said and limit_name == "max_tokens":
                    limit_name = "max_completion_tokens"
                elif (options is self._options and self.requests) or (fewer := _fewer(options, said)) is None:
                    raise
                else:
                    options = fewer
        if reply.ending != "filtered":
            if options.get("top_logprobs") != (before := self._options.get("top_logprobs")) and before:
                most = options.get("top_logprobs", "no")
                log.info(f"The server gives {most} log-probabilities for a token.")
            self._options, self._limit_name = options, limit_name
        return reply

    def _advice(self, status: int) -> str:
        if status in (401, 403):
            if self.key_variable:
                return f"Check the key in {self.key_variable}."
            return f"No key was sent. Put it in an environment variable, and pass {option(key_env=NAME)}."
        if status in (404, 405):
            return (
                f"Check {option('llm')}, and that {option('endpoint')} ends as the server's documentation "
                "says, usually in /v1."
            )
        if 300 <= status < 400:
            return f"Redirects are not followed. Give {option('endpoint')} the final address."
        return ""

    async def _set_headers(self, request: Any) -> None:
        """The client adds whatever the `OPENAI_` variables hold, for any server."""
        headers, address = request.headers, urlsplit(self._url)
        login = headers.get("Authorization") if address.username else None
        if not is_home(self._url, os.environ):
            headers.clear()
            headers.update({"Host": request.url.netloc.decode(), "Content-Length": str(len(request.content))})
            headers.update({"Content-Type": "application/json", "Accept": "application/json"})
            headers["User-Agent"] = "dissensus"
        if self._key or login:
            headers["Authorization"] = login or f"Bearer {self._key}"

    async def _with_retries(self, prompt: str, limit: int, options: dict[str, Any]) -> Reply:
        asked = {"model": self._llm, "messages": [{"role": "user", "content": prompt}], **options}
        for attempt in range(self._retries + 1):
            wait = min(2**attempt / 2, 8) * random.uniform(0.75, 1)
            try:
                async with asyncio.timeout(self._timeout):
                    body = await self._client.post("/chat/completions", cast_to=str, body=asked)
                return self._read(json.loads(body), prompt, limit)
            except TimeoutError:
                failure = f"no whole reply came in {self._timeout:g} seconds"
            except openai.APIConnectionError:
                failure = "the connection failed or broke off"
            except openai.APIStatusError as error:
                if error.status_code in (400, 403, 422, 451) and _FILTERED.search(error.response.text):
                    return Reply("", "filtered")
                failure = self._unless_lasting(error.status_code, error.response.text)
                if delay := _RETRY_DELAY.search(error.response.text):
                    wait = float(delay[1])
                with suppress(ValueError, KeyError):
                    wait = float(error.response.headers["retry-after"])
                with suppress(ValueError, KeyError):
                    wait = float(error.response.headers["retry-after-ms"]) / 1000
            except DissensusError:
                raise
            except (ValueError, LookupError, TypeError, AttributeError):
                failure = "the reply was broken, or not a chat completion"
            if attempt < self._retries:
                await asyncio.sleep(min(_LONGEST_WAIT, wait))
        raise RequestError(failure)

    def _unless_lasting(self, status: int, body: str) -> str:
        """What to say of a failure that may pass."""
        said = f"{status} {self._without_key(body.strip())[:400]!r}"
        if status == 402 or _NO_QUOTA.search(body):
            raise DissensusError(
                f"The quota or credit at {self.host} is spent: it answered {said}. Add to it, and run this "
                "again."
            )
        if status != 403 and (advice := self._advice(status)):
            raise DissensusError(f"{self.host} answered {said}. {advice}")
        if status < 500 and status not in (408, 409, 429):
            advice = "" if self.requests else self._advice(status).removesuffix(".")
            raise RejectedError(". ".join(filter(None, [f"the server answered {said}", advice])))
        return f"the server answered {said}"

    def _read(self, body: Any, prompt: str, limit: int) -> Reply:
        if not body.get("choices") and _FILTERED.search(str(body.get("error"))):
            return Reply("", "filtered")
        choice, usage = body["choices"][0], body.get("usage") or {}
        message = choice.get("message") or {}
        parts = message.get("content") or ""
        parts = parts if isinstance(parts, list) else [{"text": parts}]
        text = "".join(str(part.get("text") or "") for part in parts if "text" in part.get("type", "text"))
        refusal = message.get("refusal") or next(filter(None, (part.get("refusal") for part in parts)), None)
        # Gemini adds its reason: `content_filter: PROHIBITED_CONTENT`.
        finish = str(choice.get("finish_reason")).lower().partition(":")[0]
        ending: Any = "refused" if refusal else _ENDINGS.get(finish, "whole")
        read, written = (int(usage.get(name) or 0) for name in ("prompt_tokens", "completion_tokens"))
        if ending == "whole" and not choice.get("finish_reason") and written >= limit:
            ending = "cut short"
        text = self._without_key(str(refusal or text))
        tokens = (
            _of_answer((choice.get("logprobs") or {}).get("content") or [], text) if ending == "whole" else ()
        )
        self.requests += 1
        self.tokens_in += read
        self.tokens_out += written
        self._longest_prompt = max(self._longest_prompt, read)
        if _was_cut(prompt, read, self._longest_prompt):
            raise CutPromptError(
                f"the server read only {read:,} tokens of a longer prompt. Raise its context length, or "
                "shorten the texts"
            )
        return Reply(text, ending, tokens, limit)

    def _without_key(self, said: str) -> str:
        # A stand-in key, such as `1` for a local server, is no secret, and may be part of an answer.
        return said.replace(self._key, "[key]") if len(self._key) >= 8 else said


def _fewer(options: dict[str, Any], said: str) -> dict[str, Any] | None:
    """The options to try after these were rejected."""
    if "temperature" in said and "temperature" in options:
        return {name: value for name, value in options.items() if name != "temperature"}
    if "logprobs" not in options:
        return None
    if (asked := options["top_logprobs"]) > _FEW_ALTERNATIVES:
        # A number that stands alone may be the cap; one in a version or an address is not.
        named = map(int, re.findall(r"(?<![\w./])\d\d?(?![\w/]|\.\d)", said))
        caps = [each for each in named if 1 < each < asked]
        return options | {"top_logprobs": max(caps, default=_FEW_ALTERNATIVES)}
    return {name: value for name, value in options.items() if "logprobs" not in name}


def _of_answer(given: list[Any], text: str) -> tuple[Token, ...]:
    """The last tokens, which spell the text. Servers give those of the thoughts too, tagged or not."""
    answer, spelled = after_thoughts(text).strip(), [str(token["token"]) for token in given]
    # The end of a reply may be a token as well.
    while spelled and re.fullmatch(r"\s*|<.+>", spelled[-1]):
        spelled.pop()
    body = "".join(spelled).rstrip()
    if not answer or not body.endswith(answer):
        return ()
    before, first = len(body) - len(answer), 0
    while before >= len(spelled[first]):
        before, first = before - len(spelled[first]), first + 1
    own = given[first:]
    return tuple(
        Token(
            str(token["token"]),
            tuple((str(each["token"]), float(each["logprob"])) for each in token.get("top_logprobs") or [])
            if min(at, len(own) - at) <= _TOKENS_AT_AN_END
            else (),
        )
        for at, token in enumerate(own)
    )


def _was_cut(prompt: str, read: int, longest: int) -> bool:
    """A word takes a token or more, and a context's length is as a rule a power of two.

    Ollama used to fill the context. It now keeps half of it, and two or three tokens more.
    """
    words = len(prompt.split()) + len(re.findall(r"[\u3040-\u9fff]", prompt)) / 3
    is_full = read == longest > 2000 and 1 in (read.bit_count(), (read + 1).bit_count())
    is_halved = read > 1000 and 1 in ((read - 2).bit_count(), (read - 3).bit_count())
    most_characters = 4 * read if is_full else 5.5 * read if is_halved else math.inf
    return read >= 32 and (words > 1.1 * read + 30 or len(prompt) > most_characters)


def _host(url: str) -> str:
    """Without any name and password before it, so that it can be shown."""
    with suppress(ValueError):
        parts = urlsplit(url)
        if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0:
            return parts.netloc.rpartition("@")[2]
    raise DissensusError(
        f"{option('endpoint')} takes the address of the server's API, such as http://localhost:8000/v1."
    )
