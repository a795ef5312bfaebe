"""Requests to an OpenAI-compatible server. The `openai` client waits and retries."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlsplit

import openai

from dissensus.core.errors import DissensusError
from dissensus.jobs.ask.replies import Token

_USUAL_KEY = "OPENAI_API_KEY"
_GIVEN_THE_USUAL_KEY = ("api.openai.com", "localhost", "127.0.0.1", "::1")
# The most that OpenAI's API and vLLM allow.
_ALTERNATIVES = 20


class RequestError(Exception):
    """One request got no usable reply. Another may."""


@dataclass(frozen=True)
class Reply:
    """`tokens` is empty where the server gives no log-probabilities."""

    text: str
    tokens: list[Token]
    cut_short: bool
    tokens_in: int
    tokens_out: int


def key_variable(url: str, named: str | None, environment: Mapping[str, str]) -> str | None:
    """The variable that holds this server's key. The key to one service is never offered to another."""
    if named is not None:
        if not environment.get(named, "").strip():
            # What was given may be the key itself, so it is not repeated.
            raise DissensusError(
                "--key-env takes the name of an environment variable, and that one is not set."
            )
        return named
    trusted = (*_GIVEN_THE_USUAL_KEY, urlsplit(environment.get("OPENAI_BASE_URL", "")).hostname)
    return (
        _USUAL_KEY if environment.get(_USUAL_KEY, "").strip() and urlsplit(url).hostname in trusted else None
    )


class Endpoint:
    """One model on one server. Threads may share it."""

    def __init__(
        self, url: str, llm: str, *, key_env: str | None, max_tokens: int, timeout: float, retries: int
    ) -> None:
        self.host = _host(url)
        self.key_variable = key_variable(url, key_env, os.environ)
        self._key = os.environ[self.key_variable].strip() if self.key_variable else ""
        if not (self._key.isascii() and self._key.isprintable()):
            raise DissensusError(f"{self.key_variable} holds characters that no key has. Set it again.")
        self._llm, self._timeout, self._retries = llm, timeout, retries
        self._options: dict[str, Any] = {
            "max_tokens": max_tokens,
            "logprobs": True,
            "top_logprobs": _ALTERNATIVES,
        }
        self._client = openai.OpenAI(
            base_url=url.rstrip("/").removesuffix("/chat/completions"),
            api_key=self._key or "none",
            timeout=timeout,
            max_retries=retries,
            # A redirect would send the texts somewhere that the user did not name.
            http_client=openai.DefaultHttpxClient(follow_redirects=False),
        )

    def close(self) -> None:
        self._client.close()

    def reply_to(self, prompt: str) -> Reply:
        """Raises `DissensusError` where every other request would fail in the same way."""
        try:
            return self._with_accepted_options(prompt)
        except openai.APITimeoutError:
            raise RequestError(f"no reply in {self._timeout:g} seconds") from None
        except openai.APIConnectionError:
            raise RequestError("the connection failed or broke off") from None
        except openai.APIStatusError as error:
            said = f"{error.status_code} {self._without_key(error.response.text.strip())[:300]!r}"
            if advice := self._advice(error.status_code):
                raise DissensusError(f"{self.host} answered {said}. {advice}") from None
            raise RequestError(f"the server answered {said}") from None

    def _with_accepted_options(self, prompt: str) -> Reply:
        """Servers differ in the options that they take. What one accepts is kept for later requests."""
        options = self._options
        while True:
            try:
                reply = self._send(prompt, options)
                break
            except (
                openai.BadRequestError,
                openai.PermissionDeniedError,
                openai.UnprocessableEntityError,
            ) as error:
                if "max_completion_tokens" in error.response.text and "max_tokens" in options:
                    options = {
                        name.replace("max_", "max_completion_"): value for name, value in options.items()
                    }
                elif "logprobs" in options:
                    options = {name: value for name, value in options.items() if "logprobs" not in name}
                else:
                    raise
        self._options = options
        return reply

    def _send(self, prompt: str, options: dict[str, Any]) -> Reply:
        for _ in range(self._retries + 1):
            response = self._client.chat.completions.with_raw_response.create(
                model=self._llm, messages=[{"role": "user", "content": prompt}], temperature=1, **options
            )
            try:
                return self._read(response.http_response.json())
            except (ValueError, LookupError, TypeError, AttributeError):
                continue
        raise RequestError("the reply was broken, or not a chat completion")

    def _read(self, body: Any) -> Reply:
        choice, usage = body["choices"][0], body.get("usage") or {}
        tokens = [
            Token(
                str(token["token"]),
                [(str(each["token"]), float(each["logprob"])) for each in token.get("top_logprobs") or []],
            )
            for token in (choice.get("logprobs") or {}).get("content") or []
        ]
        return Reply(
            self._without_key(str(choice["message"].get("content") or "")),
            tokens,
            choice.get("finish_reason") == "length",
            int(usage.get("prompt_tokens") or 0),
            int(usage.get("completion_tokens") or 0),
        )

    def _without_key(self, said: str) -> str:
        # A stand-in key, such as `1` for a local server, is no secret, and may be part of an answer.
        return said.replace(self._key, "[key]") if len(self._key) >= 8 else said

    def _advice(self, status: int) -> str:
        if status in (401, 403):
            if self.key_variable:
                return f"Check the key in {self.key_variable}."
            return "No key was sent. Put it in an environment variable, and name that with --key-env NAME."
        if status in (404, 405):
            return "Check --llm, and that --endpoint ends as the server's documentation says, usually in /v1."
        return "Redirects are not followed. Give --endpoint the final address." if 300 <= status < 400 else ""


def _host(url: str) -> str:
    """Without any name and password before it, so that it can be shown."""
    try:
        parts = urlsplit(url)
        if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0:
            return parts.netloc.rpartition("@")[2]
    except ValueError:
        pass
    raise DissensusError(
        "--endpoint takes the address of the server's API, such as http://localhost:8000/v1."
    )
