"""What an encoder gives for each text."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple, Protocol, Self

import numpy as np

from dissensus.core.arrays import Bools, Floats, Ints
from dissensus.core.progress import Advance


class Embedded(NamedTuple):
    """A row a text.

    Attributes:
        vectors: The encoder's sentence embeddings, or what feeds a classifier's last layer; of unit length.
        inner: The mean token of its middle layers, of unit length; no columns if it has no such layers.
            The last layers are trained to keep the topic and shed the tone, and tone is what raters judge.
        truncated: Whether the text was cut at the encoder's length.
        logits: A classifier's outputs; no columns for any other encoder.
    """

    vectors: Floats
    inner: Floats
    truncated: Bools
    logits: Floats

    @classmethod
    def of(
        cls, vectors: Floats, inner: Floats | None, truncated: Bools, logits: Floats | None = None
    ) -> Self:
        """From vectors of any length."""
        nothing = vectors[:, :0]
        inner = nothing if inner is None else unit_rows(inner)
        return cls(unit_rows(vectors), inner, truncated, nothing if logits is None else logits)

    @classmethod
    def concat(cls, parts: Iterable[Self]) -> Self:
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    def take(self, rows: Ints | slice) -> "Embedded":
        return Embedded(self.vectors[rows], self.inner[rows], self.truncated[rows], self.logits[rows])

    def to_records(self) -> list[bytes]:
        widths = np.tile([self.vectors.shape[1], self.inner.shape[1]], (len(self.vectors), 1))
        rows = np.column_stack([widths, self.truncated, self.vectors, self.inner, self.logits])
        return [row.tobytes() for row in rows.astype("<f4")]

    @classmethod
    def from_records(cls, records: list[bytes]) -> Self:
        rows = np.frombuffer(b"".join(records), "<f4").reshape(len(records), -1)
        vectors, inner, logits = np.split(rows[:, 3:], rows[0, :2].astype(int).cumsum(), axis=1)
        return cls(vectors.copy(), inner.copy(), rows[:, 2] > 0, logits.copy())


class Backend(Protocol):
    def encode(self, texts: Sequence[str], advance: Advance) -> Embedded: ...


def middle_layers(depth: int) -> tuple[int, int]:
    """The layers a half and two thirds of the way up, counted from 1: of MiniLM's six, 3 and 4."""
    return max(1, depth // 2), max(1, 2 * depth // 3)


def unit_rows(vectors: Floats) -> Floats:
    return vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-12)
