"""What dissensus raises and warns."""

import importlib.util
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Self

from dissensus.core.messages import option

_EXTRAS = {
    "torch": ("torch", "transformers", "sentence_transformers", "peft"),
    "serve": ("fastapi", "uvicorn"),
    "dask": ("distributed",),
    "llm": ("openai",),
    "sklearn": ("sklearn",),
}


class DissensusError(ValueError):
    """Something that the user can put right. The message names the cause and the remedy."""


class DissensusWarning(UserWarning):
    """The work went on, but its result needs a caveat."""


@dataclass(frozen=True)
class Caveat:
    """What a reader of a result should know before relying on it.

    Attributes:
        what: Whole sentences, with no text, id, or name of a file or column: a redacted result keeps these.
        particulars: Further sentences, which may hold all of those.
        subject: The criterion that it is about, where there are several.
    """

    what: str
    particulars: str = ""
    subject: str = ""

    def __str__(self) -> str:
        return f"{self.what} {self.particulars}".strip()

    def redacted(self) -> Self:
        return replace(self, particulars="")


_subject: ContextVar[str] = ContextVar("subject", default="")
_collectors: ContextVar[tuple[list[Caveat], ...]] = ContextVar("collectors", default=())


def warn(what: str, particulars: str = "") -> None:
    """Give a `Caveat`: as a warning now, and in the result that is being made."""
    caveat = Caveat(what, particulars, _subject.get())
    for collected in _collectors.get():
        collected.append(caveat)
    said = f"{caveat.subject}: {caveat}" if caveat.subject else str(caveat)
    warnings.warn(said, DissensusWarning, stacklevel=3)


@contextmanager
def collecting() -> Iterator[list[Caveat]]:
    """Yield a list that gains each caveat given in the block."""
    collected: list[Caveat] = []
    token = _collectors.set((*_collectors.get(), collected))
    try:
        yield collected
    finally:
        _collectors.reset(token)


@contextmanager
def unheard() -> Iterator[None]:
    """Drop the caveats of a side calculation, which say nothing of the result."""
    token = _collectors.set(())
    try:
        with warnings.catch_warnings(action="ignore", category=DissensusWarning):
            yield
    finally:
        _collectors.reset(token)


@contextmanager
def about(subject: str) -> Iterator[None]:
    """Warnings and errors from the block start with `subject`, if there is one."""
    token = _subject.set(subject or _subject.get())
    try:
        yield
    except DissensusError as error:
        if subject:
            error.args = (f"{subject}: {error.args[0]}",)
        raise
    finally:
        _subject.reset(token)


def check_seed(seed: object) -> None:
    if not isinstance(seed, Integral) or int(seed) < 0:
        raise DissensusError(f"{option('seed')} takes a whole number of 0 or more, not {seed!r}.")


def require_extra(extra: str, purpose: str) -> None:
    if any(importlib.util.find_spec(module) is None for module in _EXTRAS[extra]):
        raise DissensusError(
            f"{purpose} needs the '{extra}' extra. In a clone of dissensus, run: pip install \".[{extra}]\""
        )
