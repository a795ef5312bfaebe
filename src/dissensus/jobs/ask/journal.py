"""Every reply that was paid for, kept as it arrives, so that no run pays for it again."""

import json
import os
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, BinaryIO

from filelock import FileLock, Timeout

from dissensus.core.errors import DissensusError
from dissensus.jobs.ask.replies import Reply, Token

_HEADER = b'{"dissensus_replies":1}\n'
_OWNER_ONLY = 0o600


@dataclass
class Journal:
    """By a digest of the model's name and the prompt: its replies, in the order in which they came.

    Attributes:
        readings: For the replies that were stored without their tokens, what was then made of them.
    """

    file: BinaryIO | None = None
    replies: defaultdict[str, list[Reply]] = field(default_factory=lambda: defaultdict(list))
    readings: defaultdict[str, list[dict[str, Any]]] = field(default_factory=lambda: defaultdict(list))

    def add(self, request: str, reply: Reply) -> None:
        self.replies[request].append(reply)
        if self.file:
            self.file.write(json.dumps({"request": request, **vars(reply)}).encode() + b"\n")
            self.file.flush()

    def restore(self, line: bytes) -> None:
        saved = json.loads(line)
        if "reply" in saved:
            self.readings[saved["request"]].append(
                {name: saved[name] for name in ("reply", "step", "shares", "cut_at")}
            )
            return
        tokens = tuple(Token(text, tuple(map(tuple, others))) for text, others in saved["tokens"])
        self.replies[saved["request"]].append(Reply(saved["text"], saved["ending"], tokens, saved["limit"]))


@contextmanager
def open_journal(path: Path | None) -> Iterator[Journal]:
    """Replies may quote the texts, so the file is its owner's alone."""
    if path is None:
        yield Journal()
        return
    path.parent.mkdir(parents=True, exist_ok=True)
    with (
        _locked(path),
        open(path, "ab+", opener=lambda name, flags: os.open(name, flags, _OWNER_ONLY)) as file,
    ):
        file.seek(0)
        if (line := file.readline(len(_HEADER))) not in (b"", _HEADER):
            raise DissensusError(f"{path} is not a file of saved replies. Move it, or choose another output.")
        with suppress(PermissionError):
            path.chmod(_OWNER_ONLY)
        journal = Journal(file)
        for line in file:
            # A run that was killed may have left half a line.
            with suppress(ValueError, LookupError, TypeError):
                journal.restore(line)
        if not line.endswith(b"\n"):
            file.write(b"\n" if line else _HEADER)
        try:
            yield journal
        finally:
            if file.tell() == len(_HEADER):
                file.close()
                path.unlink()


@contextmanager
def _locked(path: Path) -> Iterator[None]:
    lock = path.with_name(f".{path.name}.lock")
    try:
        held = FileLock(lock).acquire(blocking=False)
    except Timeout:
        raise DissensusError(
            f"Another run is adding to {path}, and the same texts would be paid for twice. Let it finish."
        ) from None
    with held:
        try:
            yield
        finally:
            with suppress(OSError):
                lock.unlink()
