"""The hidden draft beside an output. Its writer holds a lock, which the system frees if the run is killed."""

import errno
import os
import re
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from dissensus.core.errors import DissensusError

_LEFTOVER = re.compile(r"(?P<stem>\.(?P<of>.*)\.[0-9a-f]{8})\.(draft\w*|earlier|lock)", re.DOTALL)
_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


class WriteError(DissensusError, OSError):
    """An output could not be written."""


@contextmanager
def draft_for(target: Path, name: object) -> Iterator[Path]:
    """Yield a free path, and remove whatever is left at it. Errors speak of the output as `name`."""
    draft = target.with_name(f".{target.name[:100]}.{secrets.token_hex(4)}.draft")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        _remove_dead_drafts(target)
        with _locking(draft.with_suffix(".lock")):
            try:
                yield draft
            finally:
                _clear(draft, target)
    except Exception as error:
        if (code := _failure_to_write(error, draft)) is None:
            raise
        remedy = "Free some space, or write" if code in _NO_ROOM else "Write"
        failure = WriteError(f"Could not write {name}: {os.strerror(code)}. {remedy} to another place.")
        failure.errno = code
        raise failure from error


@contextmanager
def _locking(path: Path) -> Iterator[bool]:
    """Yield whether the lock was taken: not if another run holds it, or the file system has no locks."""
    from filelock import FileLock, Timeout

    lock, is_anothers = FileLock(path), False
    try:
        lock.acquire(blocking=False)
    except (NotImplementedError, OSError) as error:
        is_anothers = isinstance(error, Timeout | PermissionError)
    try:
        yield lock.is_locked
    finally:
        lock.release()
        if not is_anothers:
            _remove(path)


def _remove_dead_drafts(target: Path) -> None:
    found = [
        parts
        for name in os.listdir(target.parent)  # noqa: PTH208
        if name[0] == "." and (parts := _LEFTOVER.fullmatch(name)) and parts["of"] == target.name[:100]
    ]
    for stem in {parts["stem"] for parts in found}:
        with _locking(target.with_name(f"{stem}.lock")) as is_dead:
            if is_dead:
                _clear(target.with_name(f"{stem}.draft"), target)
                for scratch in (parts[0] for parts in found if parts[0].startswith(f"{stem}.draft")):
                    _remove(target.with_name(scratch))


def _clear(draft: Path, target: Path) -> None:
    """A folder that stepped aside for the draft goes back, unless the draft took its place."""
    earlier = draft.with_suffix(".earlier")
    if earlier.exists() and not target.exists():
        earlier.rename(target)
    _remove(draft)
    _remove(earlier)


def _remove(path: Path) -> None:
    shutil.rmtree(path, ignore_errors=True)
    with suppress(OSError):
        path.unlink()


def _failure_to_write(error: Exception, draft: Path) -> int | None:
    """The system's error number, unless the error is about something other than this output."""
    if isinstance(error, WriteError):
        return error.errno if draft.name in error.args[0] else None
    if isinstance(error, OSError) and error.filename is not None:
        return error.errno if draft.stem in str(error.filename) else None
    if isinstance(error, DissensusError):
        return None
    # safetensors, Polars, XlsxWriter and SQLite each wrap the system's error in one of their own.
    said = str(error).replace("database or disk is full", os.strerror(errno.ENOSPC))
    return next((code for code in _NO_ROOM if os.strerror(code) in said), None)
