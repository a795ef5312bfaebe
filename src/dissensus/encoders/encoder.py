"""A frozen sentence encoder: loaded on first use, with each distinct text encoded once."""

import json
import sqlite3
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cached_property, lru_cache, partial
from hashlib import blake2b
from pathlib import Path
from typing import Any, Self

import polars as pl

from dissensus.core.errors import DissensusError, require_extra, warn
from dissensus.core.messages import option
from dissensus.core.progress import Advance, track
from dissensus.encoders import locate
from dissensus.encoders.cache import configured_cache
from dissensus.encoders.converted import converted, is_convertible
from dissensus.encoders.embedded import Backend, Embedded
from dissensus.encoders.minilm import minilm
from dissensus.encoders.onnx import exported_backend
from dissensus.encoders.probe import check_probe, probe_of
from dissensus.encoders.sentence import SentenceBackend

# Each part is cached as it ends, so an interruption loses little.
_TEXTS_A_PART = 4096

# Maps a function over parts elsewhere, and yields the results in order.
Remote = Callable[[Callable[[list[str]], Embedded], list[list[str]]], Iterable[Embedded]]


class Encoder:
    """`name` is one of ours, such as `minilm` or `toxicity`, `none`, a model on the Hub, or a folder.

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
        self._classifier: bool | None = None
        self._eight_bit: bool | None = None
        self._probe: list[float] | None = None

    def __getstate__(self) -> dict[str, Any]:
        """A loaded network cannot be pickled, and loads again on first use."""
        return {
            name: value for name, value in vars(self).items() if name not in ("backend", "pinned_revision")
        }

    def to_dict(self) -> dict[str, Any]:
        """What a saved model keeps."""
        if self.name in locate.OWN_REVISIONS or self._eight_bit:
            self._probe = self._probe or probe_of(self.backend)
            return {"name": self.name, "revision": self.pinned_revision, "probe": self._probe}
        return {"name": self.name, "revision": self.revision, "classifier": bool(self._classifier)}

    @classmethod
    def from_dict(cls, saved: Mapping[str, Any]) -> Self:
        """A stored model computes as it did: in 8 bits just where it has a probe."""
        encoder = cls(saved["name"], saved["revision"])
        # Format 1 has neither key: it pooled a classifier's tokens like any other network's.
        encoder._classifier, encoder._probe = saved.get("classifier", False), saved.get("probe")
        encoder._eight_bit = encoder._probe is not None
        return encoder

    @property
    def is_related_classifier(self) -> bool:
        """One of ours that goes beside the default encoder."""
        return self.name in locate.RELATED_CLASSIFIERS

    @property
    def is_none(self) -> bool:
        return self.name == locate.NONE

    @property
    def is_static(self) -> bool:
        return self.name == locate.STATIC

    @property
    def identity(self) -> tuple[str, str | None]:
        """All that decides its vectors, for a job's digest."""
        return self.name, None if self.is_none else self.pinned_revision

    @contextmanager
    def remembering(self) -> Iterator[None]:
        """Within the block each text is encoded once, even with the cache off."""
        outer = self._remembered
        self._remembered = {} if outer is None else outer
        try:
            yield
        finally:
            self._remembered = outer

    def embed(self, texts: Sequence[str]) -> Embedded:
        """A row for each of at least one text."""
        if self.is_static:
            # Looking its tokens up is quicker than any cache.
            return self.backend.encode(texts, lambda done: None)
        source = f"{self.name}\0{self.pinned_revision}\0{self._reading()}\0"
        key_of = {text: blake2b((source + text).encode(), digest_size=16).digest() for text in set(texts)}
        known = self._recall(list(key_of.values()))
        # Sorted, so that a part holds texts of like length, which batch well.
        missing = sorted(
            (text for text, key in key_of.items() if key not in known), key=lambda t: (len(t), t)
        )
        if missing and self.remote is None:
            # Loading may download, which shows a bar of its own.
            self.backend  # noqa: B018
        with track("Encoding", len(missing)) as advance:
            for part, embedded in self._encode(missing, advance):
                fresh = dict(zip((key_of[text] for text in part), embedded.to_records(), strict=True))
                self._store(fresh)
                known |= fresh
        if (memory := self._remembered) is not None:
            memory |= known
        return Embedded.from_records([known[key_of[text]] for text in texts])

    def embed_items(self, items: pl.DataFrame, with_context: bool) -> tuple[Embedded, Embedded | None]:
        """The texts and, if asked, the contexts, of which an empty one is a zero vector."""
        if not with_context:
            return self.embed(items["text"].to_list()), None
        both = self.embed(items["text"].to_list() + items["context"].to_list())
        text, context = both.take(slice(items.height)), both.take(slice(items.height, None))
        empty = (items["context"] == "").to_numpy()
        context.vectors[empty] = context.inner[empty] = context.logits[empty] = 0
        return text, context

    @cached_property
    def backend(self) -> Backend:
        revision = self.pinned_revision
        if self.name in locate.OWN_REVISIONS or self._reading() == "8 bits":
            backend = self._own_backend(revision)
            if self._probe is not None:
                check_probe(backend, self._probe, self.name)
            return backend
        on_disk = locate.is_folder(self.name)
        if locate.is_onnx(self.name):
            folder = Path(self.name) if on_disk else locate.snapshot(self.name, revision, locate.ONNX_FILES)
            try:
                return exported_backend(folder)
            except Exception as error:  # Neither tokenizers nor onnxruntime has a common base for its errors.
                raise locate.unavailable(self.name, error) from None
        require_extra("torch", f"The encoder {self.name!r}")
        if self._reading() == "classifier":
            from dissensus.encoders.classifier import ClassifierBackend

            return ClassifierBackend(self.name, None if on_disk else revision)
        return SentenceBackend(self.name, None if on_disk else revision)

    @cached_property
    def pinned_revision(self) -> str:
        if self.is_none:
            raise DissensusError(
                f"This method needs an encoder; {option(encoder='none')} is for `mixture` alone."
            )
        if self.name in locate.OWN_REVISIONS:
            self.revision = self.revision or locate.OWN_REVISIONS[self.name]
            return self.revision
        if locate.is_folder(self.name):
            found = locate.folder_revision(Path(self.name))
            if self.revision not in (None, found):
                raise DissensusError(
                    f"The encoder in {self.name} has changed since this model was trained. Restore it, or "
                    "train the model again."
                )
            self.revision = found
        elif self.revision is None:
            self.revision = (
                locate.ONNX_MINILM_COMMIT
                if self.name == locate.ONNX_MINILM
                else locate.snapshot(self.name, None, ("config.json",)).name
            )
        return self.revision

    def _reading(self) -> str:
        """How a model on the Hub or in a folder is run, which is settled when it first encodes."""
        if self.name in locate.OWN_REVISIONS or locate.is_onnx(self.name):
            return ""
        if self._eight_bit is None:
            self._eight_bit = is_convertible(self.name, self.pinned_revision)
        if self._eight_bit:
            return "8 bits"
        if self._classifier is None:
            self._classifier = locate.is_classifier(self.name, self.pinned_revision)
        return "classifier" if self._classifier else "sentences"

    def _own_backend(self, revision: str) -> Backend:
        if self.is_static:
            from dissensus.encoders.static import StaticBackend

            return StaticBackend()
        if self.name == locate.MINILM:
            # The last bit of a sum moves a few 8-bit roundings, so a stored model keeps its kernel.
            return minilm().backend(fused=revision == locate.ONNX_MINILM_COMMIT)
        return converted(*locate.RELATED_CLASSIFIERS.get(self.name, (self.name, revision))).backend()

    def _encode(self, texts: list[str], advance: Advance) -> Iterator[tuple[list[str], Embedded]]:
        size = _TEXTS_A_PART if self.remote is None else _TEXTS_A_PART // 16
        parts = [texts[start : start + size] for start in range(0, len(texts), size)]
        if self.remote is None:
            yield from ((part, self.backend.encode(part, advance)) for part in parts)
            return
        # With the probe, a worker whose processor computes otherwise refuses.
        encode = partial(_encode_as, json.dumps(self.to_dict()))
        for part, encoded in zip(parts, self.remote(encode, parts), strict=True):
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
            warn("The embedding cache could not be used. `dissensus cache --clear` resets it.", f"({error})")


def _encode_as(saved: str, texts: list[str]) -> Embedded:
    return _reopened(saved).backend.encode(texts, lambda done: None)


@lru_cache(maxsize=2)
def _reopened(saved: str) -> Encoder:
    return Encoder.from_dict(json.loads(saved))
