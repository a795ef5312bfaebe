"""Who may use a served model: this machine, or whoever has the token."""

import ipaddress
import re
import secrets
from collections.abc import Awaitable, Callable
from typing import Annotated

from fastapi import Depends, HTTPException, Request
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer

from dissensus.core.errors import DissensusError
from dissensus.core.messages import option

_MAKE_A_TOKEN = "export DISSENSUS_TOKEN=$(python -c 'import secrets; print(secrets.token_hex(16))')"
_HOST_HEADER = re.compile(r"(?:\[([^\]]+)\]|([^:]+))(?::\d*)?")


def is_loopback(host: str) -> bool:
    """Judged by spelling alone: what another name resolves to can change."""
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def check_token_for(host: str, token: str | None) -> None:
    if token == "":
        raise DissensusError(
            "The token is empty, which would leave the server open. Unset DISSENSUS_TOKEN to serve this "
            f"machine without one, or run: {_MAKE_A_TOKEN}"
        )
    if token is None and not is_loopback(host):
        raise DissensusError(
            f"Other machines could reach {host!r}, so it needs a token. Leave {option('host')} out to serve "
            f"this machine alone, or first run: {_MAKE_A_TOKEN}"
        )
    if token is not None and not re.fullmatch(r"[!-~]{16,}", token):
        raise DissensusError(
            f"A token takes at least 16 ASCII characters and no spaces. To make one, run: {_MAKE_A_TOKEN}"
        )


async def local_names_only(request: Request) -> None:
    """A site can point its name at 127.0.0.1 (DNS rebinding), but its requests then carry that name."""
    header = _HOST_HEADER.fullmatch(request.headers.get("host", ""))
    if not header or not is_loopback(header[1] or header[2]):
        raise HTTPException(
            403, "Without a token, this server answers only to localhost and loopback addresses."
        )


def bearer_of(token: str) -> Callable[..., Awaitable[None]]:
    async def check(
        given: Annotated[HTTPAuthorizationCredentials | None, Depends(HTTPBearer(auto_error=False))],
    ) -> None:
        if given is None or not secrets.compare_digest(given.credentials.encode(), token.encode()):
            raise HTTPException(
                401,
                "Send the server's token as 'Authorization: Bearer TOKEN'.",
                {"WWW-Authenticate": "Bearer"},
            )

    return check
