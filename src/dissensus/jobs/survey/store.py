"""A survey and its answers, in one SQLite file."""

import hmac
import json
import os
import secrets
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Literal
from urllib.parse import quote

import polars as pl

from dissensus.core.errors import DissensusError
from dissensus.core.options import PathArg
from dissensus.core.outputs import atomic_file
from dissensus.core.scale import Scale, as_number

FORMAT_VERSION = 2
MAX_PARTICIPANTS = 10_000
CHOICES = ("first", "second", "neither")

Side = Literal["left", "right", "neither"]

_APPLICATION_ID = int.from_bytes(b"dsns")
_NOW = "(strftime('%Y-%m-%dT%H:%M:%SZ'))"
_SCHEMA = f"""
PRAGMA application_id = {_APPLICATION_ID};
PRAGMA user_version = {FORMAT_VERSION};
CREATE TABLE survey (
    link TEXT NOT NULL,
    shuffle_key TEXT NOT NULL,
    question TEXT NOT NULL,
    levels TEXT NOT NULL,
    first_model TEXT NOT NULL,
    second_model TEXT NOT NULL,
    ordered INTEGER NOT NULL
);
CREATE TABLE texts (
    id INTEGER PRIMARY KEY,
    item TEXT NOT NULL,
    text TEXT NOT NULL,
    context TEXT NOT NULL,
    first_shares TEXT NOT NULL,
    second_shares TEXT NOT NULL
);
CREATE TABLE participants (
    id INTEGER PRIMARY KEY,
    token TEXT NOT NULL UNIQUE,
    started TEXT NOT NULL DEFAULT {_NOW}
);
CREATE TABLE answers (
    participant INTEGER NOT NULL REFERENCES participants,
    text INTEGER NOT NULL REFERENCES texts,
    position INTEGER NOT NULL,
    on_left TEXT NOT NULL CHECK (on_left IN ('first', 'second')),
    choice TEXT NOT NULL CHECK (choice IN ('first', 'second', 'neither')),
    answered TEXT NOT NULL DEFAULT {_NOW},
    PRIMARY KEY (participant, text)
);
"""


@dataclass(frozen=True)
class Pair:
    """A text, with what each model predicts for it."""

    item: str
    text: str
    context: str
    first: list[float]
    second: list[float]


@dataclass(frozen=True)
class BlindPair:
    """All that a participant may learn of a pair. `position` counts from 1, in their own order."""

    position: int
    text: str
    context: str
    left: list[float]
    right: list[float]


class ReplacedError(DissensusError):
    """The file at a survey's path is no longer that survey."""


def new_token() -> str:
    return secrets.token_hex(16)


class Survey:
    """An open survey file. Each call is one transaction, so threads and processes can share it.

    Its `link` is its identity. Every answer arrives by it, and every transaction checks that the file has it.
    """

    def __init__(self, path: PathArg) -> None:
        self.path = Path(path)
        if not self.path.is_file():
            raise DissensusError(
                f"There is no survey file {self.path}. Make one with `dissensus survey create`."
            )
        with self._connection() as database:
            self._check_format(database)
            self.link, self._shuffle_key, self.question, levels, *rest = database.execute(
                "SELECT * FROM survey"
            ).fetchone()
            rows = database.execute("SELECT id, item, text, context, first_shares, second_shares FROM texts")
            self.pairs: dict[int, Pair] = {
                number: Pair(item, text, context, json.loads(first), json.loads(second))
                for number, item, text, context, first, second in rows
            }
        self.models, names = rest[:2], tuple(json.loads(levels))
        # Format 1 does not say whether the levels have an order, so numbers are taken to.
        self.scale = Scale(names, bool(rest[2]) if rest[2:] else None not in map(as_number, names))

    @classmethod
    def create(
        cls, path: PathArg, models: Sequence[str], scale: Scale, pairs: Sequence[Pair], question: str
    ) -> "Survey":
        refuse_existing(path)
        with atomic_file(path) as draft:
            # The file holds the link and says which model is which, so only its owner may read it.
            draft.touch(mode=0o600)
            with closing(sqlite3.connect(draft)) as database, database:
                database.executescript(_SCHEMA)
                database.execute(
                    "INSERT INTO survey VALUES (?, ?, ?, ?, ?, ?, ?)",
                    (new_token(), new_token(), question, json.dumps(scale.levels), *models, scale.ordered),
                )
                database.executemany(
                    "INSERT INTO texts VALUES (NULL, ?, ?, ?, ?, ?)",
                    [(p.item, p.text, p.context, json.dumps(p.first), json.dumps(p.second)) for p in pairs],
                )
        return cls(path)

    def check_writable(self) -> None:
        """Write something that changes nothing, so that no participant is the first to find out."""
        with self._transaction() as database:
            database.execute(f"PRAGMA application_id = {_APPLICATION_ID}")

    def enrol(self, token: str) -> bool:
        """Add a participant, unless they are there already. False if the survey is full."""
        with self._transaction() as database:
            database.execute(
                "INSERT OR IGNORE INTO participants (token) "
                "SELECT ? WHERE (SELECT count(*) FROM participants) < ?",
                (token, MAX_PARTICIPANTS),
            )
        return self.knows(token)

    def knows(self, token: str) -> bool:
        with self._transaction() as database:
            return bool(database.execute("SELECT 1 FROM participants WHERE token = ?", (token,)).fetchone())

    def answered_by(self, token: str) -> set[int]:
        """The numbers of the texts that this participant has answered."""
        with self._transaction() as database:
            rows = database.execute(
                "SELECT text FROM answers JOIN participants ON participant = id WHERE token = ?", (token,)
            )
            return {number for (number,) in rows}

    def next_pair(self, token: str) -> BlindPair | None:
        """The first pair that this participant has not answered, or None when they are done."""
        answered = self.answered_by(token)
        for position, (number, on_left) in enumerate(self._arrangement(token), start=1):
            if number not in answered:
                pair = self.pairs[number]
                left, right = (pair.first, pair.second) if on_left == "first" else (pair.second, pair.first)
                return BlindPair(position, pair.text, pair.context, left, right)
        return None

    def record(self, token: str, position: int, side: Side) -> bool:
        """Store an answer, which is on disk when this returns. False if a different, earlier one stands."""
        number, on_left = self._arrangement(token)[position - 1]
        on_right = "second" if on_left == "first" else "first"
        choice = {"left": on_left, "right": on_right, "neither": "neither"}[side]
        with self._transaction() as database:
            database.execute(
                "INSERT INTO answers (participant, text, position, on_left, choice) "
                "SELECT id, ?, ?, ?, ? FROM participants WHERE token = ? ON CONFLICT DO NOTHING",
                (number, position, on_left, choice, token),
            )
            standing = database.execute(
                "SELECT choice FROM answers JOIN participants ON participant = id "
                "WHERE token = ? AND text = ?",
                (token, number),
            )
            return standing.fetchone() == (choice,)

    def answers(self) -> pl.DataFrame:
        """A row an answer. Participants go by number, since their tokens would open their pages."""
        numbers = dict.fromkeys(("participant", "position"), pl.Int64)
        words = dict.fromkeys(("item", "text", "context", "on_left", "choice", "answered"), pl.String)
        with self._transaction() as database:
            rows = database.execute(
                "SELECT participant, position, item, texts.text, context, on_left, choice, answered "
                "FROM answers JOIN texts ON answers.text = id ORDER BY participant, position"
            ).fetchall()
        names = dict(zip(CHOICES, [*self.models, None], strict=True))
        return pl.DataFrame(rows, schema={**numbers, **words}, orient="row").with_columns(
            left_model=pl.col("on_left").replace_strict(names),
            chosen_model=pl.col("choice").replace_strict(names),
        )

    def _arrangement(self, token: str) -> list[tuple[int, str]]:
        """A participant's texts in order, each with the model on its left.

        A keyed hash stands in for the dice: it falls the same way after a restart, and nobody without the
        file can work it out. Surveys under way depend on it, so it is part of the format.
        """
        draws = {
            number: hmac.digest(self._shuffle_key.encode(), f"{token}:{number}".encode(), "sha256")
            for number in self.pairs
        }
        return [(number, CHOICES[draws[number][-1] % 2]) for number in sorted(draws, key=draws.__getitem__)]

    def _check_format(self, database: sqlite3.Connection) -> None:
        if database.execute("PRAGMA application_id").fetchone()[0] != _APPLICATION_ID:
            raise DissensusError(f"{self.path} is not a survey. Name a file that `survey create` wrote.")
        version = database.execute("PRAGMA user_version").fetchone()[0]
        if version > FORMAT_VERSION:
            raise DissensusError(
                f"{self.path} is a survey in format {version}, and this dissensus reads up to format "
                f"{FORMAT_VERSION}. Upgrade dissensus to open it."
            )

    @contextmanager
    def _transaction(self) -> Iterator[sqlite3.Connection]:
        replaced = ReplacedError(
            f"{self.path} has been removed or replaced, so this survey takes no answers. Put its file back, "
            "or restart to serve a new survey, which has a link of its own."
        )
        if not self.path.exists():
            raise replaced
        with self._connection() as database:
            if database.execute("SELECT link FROM survey").fetchone() != (self.link,):
                raise replaced
            yield database

    @contextmanager
    def _connection(self) -> Iterator[sqlite3.Connection]:
        try:
            with (
                closing(sqlite3.connect(_address(self.path.resolve()), uri=True, timeout=30)) as database,
                database,
            ):
                database.execute("PRAGMA synchronous = EXTRA")
                yield database
        except sqlite3.Error as error:
            raise DissensusError(
                f"Cannot use {self.path} as a survey: {error}. Check that `survey create` wrote it and, to "
                "take answers, that the file and its folder are writable and the disk has room."
            ) from None


def _address(path: PathArg) -> str:
    """mode=rw never creates a file. Slashes are escaped too, or a Windows share would be read as a host."""
    return f"file:{quote(os.fsencode(path), safe='')}?mode=rw"


def refuse_existing(path: PathArg) -> None:
    if Path(path).exists():
        raise DissensusError(
            f"{path} exists. A survey never replaces a file, which might hold answers; choose another name."
        )
