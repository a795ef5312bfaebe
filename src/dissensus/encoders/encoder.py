"""A frozen sentence encoder: loaded on first use, with each distinct text encoded once."""

import sqlite3
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from hashlib import blake2b
from pathlib import Path

import polars as pl

from dissensus.core.errors import DissensusError, require_extra, warn
from dissensus.core.progress import Advance, track
from dissensus.encoders import locate
from dissensus.encoders.cache import configured_cache
from dissensus.encoders.embedded import Embedded
from dissensus.encoders.onnx import OnnxBackend
from dissensus.encoders.sentence import SentenceBackend

# Each part is cached as it ends, so an interruption loses little.
_TEXTS_A_PART = 4096

# Encodes parts elsewhere, given the encoder's name and revision, and yields them in order.
Remote = Callable[[str, str, list[list[str]]], Iterable[Embedded]]


class Encoder:
    """`name` is a model on the Hugging Face Hub, a folder, or `none`.

    Attributes:
        revision: The Hub commit, or a digest of the folder. If not given, it is set on first use.
        cache: Whether to use the cache on disk.
        remote: Where to encode, if not in this process.
    """

    def __init__(self, name: str, revision: str | None = None, *, remember: bool = False) -> None:
        self.name = locate.canonical_name(name)
        self.revision = revision
        self.cache = True
        self.remote: Remote | None = None
        self._remembered: dict[bytes, bytes] | None = {} if remember else None

    @property
    def is_none(self) -> bool:
        return self.name == "none"

    @property
    def identity(self) -> tuple[str, str | None]:
        """All that decides its vectors, for a job's digest."""
        return self.name, None if self.is_none else self.pinned_revision

    def embed(self, texts: Sequence[str]) -> Embedded:
        """A row for each of at least one text."""
        source = f"{self.name}\0{self.pinned_revision}\0"
        key_of = {text: blake2b((source + text).encode(), digest_size=16).digest() for text in set(texts)}
        known = self._recall(list(key_of.values()))
        # Sorted, so that a part holds texts of like length, which batch well.
        missing = sorted(
            (text for text, key in key_of.items() if key not in known), key=lambda t: (len(t), t)
        )
        with track("Encoding", len(missing)) as advance:
            for part, embedded in self._encode(missing, advance):
                fresh = dict(zip((key_of[text] for text in part), embedded.to_records(), strict=True))
                self._store(fresh)
                known |= fresh
        if self._remembered is not None:
            self._remembered |= known
        return Embedded.from_records([known[key_of[text]] for text in texts])

    def embed_items(self, items: pl.DataFrame, with_context: bool) -> tuple[Embedded, Embedded | None]:
        """The texts and, if asked, the contexts, of which an empty one is a zero vector."""
        if not with_context:
            return self.embed(items["text"].to_list()), None
        both = self.embed(items["text"].to_list() + items["context"].to_list())
        text, context = both.take(slice(items.height)), both.take(slice(items.height, None))
        empty = (items["context"] == "").to_numpy()
        context.vectors[empty] = context.inner[empty] = 0
        return text, context

    @cached_property
    def backend(self) -> OnnxBackend | SentenceBackend:
        revision, on_disk = self.pinned_revision, locate.is_folder(self.name)
        if not locate.is_onnx(self.name):
            return SentenceBackend(self.name, None if on_disk else revision)
        folder = Path(self.name) if on_disk else locate.snapshot(self.name, revision, locate.ONNX_FILES)
        try:
            return OnnxBackend(folder)
        except Exception as error:  # Neither tokenizers nor onnxruntime has a common base for its errors.
            raise locate.unavailable(self.name, error) from None

    @cached_property
    def pinned_revision(self) -> str:
        if self.is_none:
            raise DissensusError("This method needs an encoder; --encoder none is for `mixture` alone.")
        if not locate.is_onnx(self.name):
            require_extra("torch", f"The encoder {self.name!r}")
        if locate.is_folder(self.name):
            found = locate.folder_revision(Path(self.name))
            if self.revision not in (None, found):
                raise DissensusError(
                    f"The encoder in {self.name} has changed since this model was trained. Restore it, or "
                    "train the model again."
                )
            self.revision = found
        elif self.revision is None:
            probe = "tokenizer.json" if locate.is_onnx(self.name) else "config.json"
            self.revision = locate.snapshot(self.name, None, (probe,)).name
        return self.revision

    def _encode(self, texts: list[str], advance: Advance) -> Iterator[tuple[list[str], Embedded]]:
        size = _TEXTS_A_PART if self.remote is None else _TEXTS_A_PART // 16
        parts = [texts[start : start + size] for start in range(0, len(texts), size)]
        if self.remote is None:
            yield from ((part, self.backend.encode(part, advance)) for part in parts)
            return
        for part, encoded in zip(parts, self.remote(self.name, self.pinned_revision, parts), strict=True):
            advance(len(part))
            yield part, encoded

    def _recall(self, keys: list[bytes]) -> dict[bytes, bytes]:
        memory = self._remembered or {}
        known = {key: memory[key] for key in keys if key in memory}
        if self.cache and len(known) < len(keys) and (cache := configured_cache()):
            with self._tolerating_cache_trouble():
                known |= cache.get([key for key in keys if key not in known])
        return known

    def _store(self, fresh: dict[bytes, bytes]) -> None:
        if self.cache and (cache := configured_cache()):
            with self._tolerating_cache_trouble():
                cache.put(fresh)

    @contextmanager
    def _tolerating_cache_trouble(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.Error, OSError) as error:
            self.cache = False
            warn(f"Going on without the embedding cache ({error}). `dissensus cache --clear` resets it.")
