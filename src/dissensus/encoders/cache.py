"""Vectors on disk, in SQLite, which makes them safe to share among processes."""

import os
import sqlite3
import zlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

from platformdirs import user_cache_path

from dissensus.core.errors import DissensusError
from dissensus.core.progress import log

DEFAULT_MEGABYTES = 2000
_KEYS_A_QUERY = 500


@dataclass(frozen=True)
class VectorCache:
    """Bytes by key. Past its limit, the oldest entries go first.

    SQLite reads the lost end of a file as zeros, without an error, so each entry has a checksum.
    """

    file: Path
    limit_bytes: int

    def get(self, keys: Sequence[bytes]) -> dict[bytes, bytes]:
        found: dict[bytes, bytes] = {}
        with self._connect() as database:
            for start in range(0, len(keys), _KEYS_A_QUERY):
                part = keys[start : start + _KEYS_A_QUERY]
                marks = ",".join("?" * len(part))
                found.update(database.execute(f"SELECT key, value FROM vectors WHERE key IN ({marks})", part))
        whole = {key: value[4:] for key, value in found.items() if value == _sealed(key, (value or b"")[4:])}
        if len(whole) < len(found):
            log.info(
                f"{len(found) - len(whole):,} vectors in {self.file} are damaged, and are worked out again."
            )
        return whole

    def put(self, entries: Mapping[bytes, bytes]) -> None:
        with self._connect() as database, database:
            sealed = ((key, _sealed(key, value)) for key, value in entries.items())
            database.executemany("INSERT OR REPLACE INTO vectors VALUES (?, ?)", sealed)
            while (used := _used_bytes(database)) > self.limit_bytes:
                (first,), (last,) = (
                    database.execute(f"SELECT {end}(rowid) FROM vectors").fetchone() for end in ("min", "max")
                )
                if first is None:
                    break
                excess = int((last - first) * (1 - self.limit_bytes / used))
                database.execute("DELETE FROM vectors WHERE rowid <= ?", (first + excess,))

    def size(self) -> tuple[int, int]:
        """Entries and bytes."""
        try:
            with self._connect() as database:
                return database.execute("SELECT count(*) FROM vectors").fetchone()[0], _used_bytes(database)
        except sqlite3.Error as error:
            raise DissensusError(
                f"Could not read {self.file} ({error}). `dissensus cache --clear` resets it."
            ) from None

    def clear(self) -> None:
        # Deleting the files, not the rows, also mends a damaged cache.
        for suffix in ("", "-journal"):
            Path(f"{self.file}{suffix}").unlink(missing_ok=True)

    @contextmanager
    def _connect(self) -> Iterator[sqlite3.Connection]:
        self.file.parent.mkdir(parents=True, exist_ok=True)
        self.file.touch(mode=0o600)
        with closing(sqlite3.connect(self.file, timeout=60, isolation_level="IMMEDIATE")) as database:
            database.execute("PRAGMA page_size = 16384")
            database.execute("CREATE TABLE IF NOT EXISTS vectors (key BLOB UNIQUE, value BLOB)")
            yield database


def cache_folder() -> Path | None:
    """`DISSENSUS_CACHE` names it, or is `off`."""
    folder = os.environ.get("DISSENSUS_CACHE") or user_cache_path("dissensus")
    return None if str(folder).lower() == "off" else Path(folder).expanduser()


def networks_folder() -> Path | None:
    folder = cache_folder()
    return folder and folder / "dissensus-networks"


def built_networks() -> list[Path]:
    """The newest first."""
    folder = networks_folder()
    return sorted(folder.glob("*.safetensors"), key=lambda file: -file.stat().st_mtime) if folder else []


def configured_cache() -> VectorCache | None:
    """`DISSENSUS_CACHE_MB` bounds it."""
    if (folder := cache_folder()) is None:
        return None
    megabytes = os.environ.get("DISSENSUS_CACHE_MB") or str(DEFAULT_MEGABYTES)
    if not megabytes.isdecimal():
        raise DissensusError(f"DISSENSUS_CACHE_MB must be a whole number of megabytes, not {megabytes!r}.")
    return VectorCache(folder / "embeddings.sqlite", int(megabytes) * 1_000_000)


def _sealed(key: bytes, value: bytes) -> bytes:
    return zlib.crc32(value, zlib.crc32(key)).to_bytes(4) + value


def _used_bytes(database: sqlite3.Connection) -> int:
    pages, free, size = (
        database.execute(f"PRAGMA {name}").fetchone()[0]
        for name in ("page_count", "freelist_count", "page_size")
    )
    return (pages - free) * size
