"""Putting an application on a port."""

import socket
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from os import name as platform

import uvicorn
from fastapi import FastAPI

from dissensus.core import progress
from dissensus.core.errors import DissensusError, warn
from dissensus.core.messages import option
from dissensus.server.access import is_loopback

_SECONDS_TO_FINISH = 10


@contextmanager
def reserve(host: str, port: int) -> Iterator[socket.socket]:
    """Bind without listening: a busy port shows at once, and no client gets in before the server is ready."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    with ExitStack() as stack:
        try:
            # asyncio turns off Nagle's delay only on sockets that name their protocol.
            reserved = stack.enter_context(socket.socket(family, socket.SOCK_STREAM, socket.IPPROTO_TCP))
            # A restart must not wait for old connections to expire. On Windows the flag would share the port.
            reserved.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, platform == "posix")
            reserved.bind((host, port))
        except (OSError, TypeError) as error:
            cause = getattr(error, "strerror", error)
            raise DissensusError(
                f"Cannot listen on {host!r}, port {port}: {cause}. "
                f"Choose another {option('port')} or {option('host')}."
            ) from None
        yield reserved


def run(app: FastAPI, reserved: socket.socket, announce: Callable[[str], None]) -> None:
    """Open the port, tell `announce` its URL, and serve until interrupted."""
    config = uvicorn.Config(
        app,
        # The survey's addresses are secrets.
        access_log=False,
        log_level="warning",
        server_header=False,
        ws="none",
        timeout_graceful_shutdown=_SECONDS_TO_FINISH,
    )
    host, port = reserved.getsockname()[:2]
    if not is_loopback(host):
        warn("This is plain HTTP. On a network that you do not trust, put an HTTPS proxy in front.")
    with progress.showing(), suppress(KeyboardInterrupt):
        reserved.listen()
        announce(_url(host, port))
        progress.log.info("Press Ctrl+C to stop.")
        uvicorn.Server(config).run([reserved])


def _url(host: str, port: int) -> str:
    if host in ("0.0.0.0", "::"):
        host = socket.gethostname()
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
