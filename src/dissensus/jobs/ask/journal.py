"""Every reply that was paid for, kept as it arrives, so that no run pays for it again."""

import threading
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from pydantic import BaseModel, ValidationError

from dissensus.core.errors import DissensusError

_HEADER = b'{"dissensus_replies":1}\n'


class Answer(BaseModel, frozen=True):
    """One reply, as it was read.

    Attributes:
        request: A digest of the model's name and the prompt.
        cut_at: The limit on tokens, where it ended the reply before any level.
    """

    request: str
    reply: str
    step: int | None
    shares: list[float] | None
    cut_at: int | None

    @property
    def is_parsed(self) -> bool:
        return self.step is not None or self.shares is not None


class Journal:
    """Threads may share it."""

    def __init__(self, file: BinaryIO | None = None) -> None:
        self.answers: dict[str, list[Answer]] = defaultdict(list)
        self._file = file
        self._lock = threading.Lock()

    def add(self, answer: Answer) -> None:
        with self._lock:
            self.answers[answer.request].append(answer)
            if self._file:
                self._file.write(answer.model_dump_json().encode() + b"\n")
                self._file.flush()


@contextmanager
def open_journal(path: Path | None, max_tokens: int) -> Iterator[Journal]:
    """Replies that a lower limit than `max_tokens` cut short are passed over, and so asked for again."""
    if path is None:
        yield Journal()
        return
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("ab+") as file:
        file.seek(0)
        if (line := file.readline(len(_HEADER))) not in (b"", _HEADER):
            raise DissensusError(f"{path} is not a file of saved replies. Move it, or choose another output.")
        journal = Journal(file)
        for line in file:
            # A run that was killed may have left half a line.
            with suppress(ValidationError):
                answer = Answer.model_validate_json(line)
                if answer.cut_at is None or answer.cut_at >= max_tokens:
                    journal.answers[answer.request].append(answer)
        if not line.endswith(b"\n"):
            file.write(b"\n" if line else _HEADER)
        try:
            yield journal
        finally:
            if file.tell() == len(_HEADER):
                file.close()
                path.unlink()
