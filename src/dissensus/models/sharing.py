"""Work on the texts that does not depend on the ratings is done once for all criteria."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from typing import Any, TypeVar

from dissensus.encoders import Encoder

T = TypeVar("T")

_latest: ContextVar[dict[str, tuple[object, Any]] | None] = ContextVar("latest", default=None)


@contextmanager
def sharing(encoders: Iterable[Encoder], criteria: int) -> Iterator[None]:
    """In the block each text is encoded once, and `shared` remembers. One criterion is spared the memory."""
    with ExitStack() as stack:
        if criteria > 1:
            stack.callback(_latest.reset, _latest.set({}))
            for encoder in encoders:
                stack.enter_context(encoder.remembering())
        yield


def shared(what: str, made_from: object, make: Callable[[], T]) -> T:
    """`make()`, unless the last `what` in this `sharing` block was made from an equal thing."""
    latest = _latest.get()
    if latest is None:
        return make()
    if what not in latest or latest[what][0] != made_from:
        latest.pop(what, None)
        latest[what] = made_from, make()
    return latest[what][1]
