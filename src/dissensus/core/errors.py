"""What dissensus raises and warns."""

import importlib.util
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from itertools import islice
from numbers import Integral

from dissensus.core.keywords import with_keywords

_EXTRAS = {
    "torch": ("torch", "transformers", "sentence_transformers", "peft"),
    "serve": ("fastapi", "uvicorn"),
    "dask": ("distributed",),
    "llm": ("openai",),
    "sklearn": ("sklearn",),
}


class DissensusError(ValueError):
    """Something that the user can put right. The message names the cause and the remedy."""

    def __str__(self) -> str:
        return _worded(super().__str__())


class DissensusWarning(UserWarning):
    """The work went on, but its result needs a caveat."""


_subject: ContextVar[str] = ContextVar("subject", default="")
# Not a context variable: a command's threads speak as it does.
_names_flags = [False]


def warn(message: str) -> None:
    warnings.warn(_worded(_subject.get() + message), DissensusWarning, stacklevel=3)


@contextmanager
def naming_flags() -> Iterator[None]:
    """Within the block, messages name flags, as they are written. Elsewhere they name Python's keywords."""
    _names_flags.append(True)
    try:
        yield
    finally:
        _names_flags.pop()


def _worded(message: str) -> str:
    return message if _names_flags[-1] else with_keywords(message)


@contextmanager
def about(subject: str) -> Iterator[None]:
    """Warnings and errors from the block start with `subject`, if there is one."""
    token = _subject.set(f"{subject}: " if subject else _subject.get())
    try:
        yield
    except DissensusError as error:
        if subject:
            error.args = (f"{subject}: {error.args[0]}",)
        raise
    finally:
        _subject.reset(token)


def listed(values: Iterable[object], most: int = 12) -> str:
    """Quote values for a message, stopping after the first few."""
    shown = [str(value) for value in islice(values, most + 1)]
    quoted = [repr(value if len(value) <= 60 else value[:57] + "...") for value in shown[:most]]
    return ", ".join(quoted) + (", ..." if len(shown) > most else "")


def check_seed(seed: object) -> None:
    if not isinstance(seed, Integral) or int(seed) < 0:
        raise DissensusError(f"--seed takes a whole number of 0 or more, not {seed!r}.")


def require_extra(extra: str, purpose: str) -> None:
    if any(importlib.util.find_spec(module) is None for module in _EXTRAS[extra]):
        raise DissensusError(
            f"{purpose} needs the '{extra}' extra. In a clone of dissensus, run: pip install \".[{extra}]\""
        )
