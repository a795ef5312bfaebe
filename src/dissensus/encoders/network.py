"""A network that dissensus built, whole in one file: its tokenizer, its table of tokens and its graph."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from hashlib import blake2b
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError
from safetensors.numpy import load_file, save_file

from dissensus.core.arrays import Floats, Ints
from dissensus.core.errors import warn
from dissensus.core.outputs import atomic_file
from dissensus.encoders.cache import built_networks, networks_folder
from dissensus.encoders.onnx import OnnxBackend, Tokens, open_session

if TYPE_CHECKING:
    from tokenizers import Tokenizer

# Part of each file's name. Raise it with any change to what is built.
_BUILD = 1
_MOST_KEPT = 6


@dataclass(frozen=True, eq=False)
class Network:
    """A token's vector is `(words[id] - zero) * scale + places[position]`. A text is cut at `len(places)`.

    Attributes:
        tokenizer_json: UTF-8, as `graph` is a serialised ONNX model.
    """

    tokenizer_json: NDArray[np.uint8]
    graph: NDArray[np.uint8]
    words: NDArray[Any]
    zero: NDArray[Any]
    scale: Floats
    places: Floats

    def tokenizer(self) -> "Tokenizer":
        from tokenizers import Tokenizer

        return Tokenizer.from_buffer(self.tokenizer_json.tobytes())

    def vectors(self, ids: Ints | slice) -> Floats:
        return (self.words[ids].astype(np.float32) - self.zero) * self.scale

    def backend(self, *, fused: bool = False) -> OnnxBackend:
        session, vectors, places = open_session(self.graph.tobytes(), fused=fused), self.vectors, self.places

        def run(ids: Ints) -> tuple[Floats, Floats, Floats]:
            last, *others = session.run(None, {"tokens": vectors(ids) + places[: ids.shape[1]]})
            nothing = last[:, :0]
            return (last, nothing, others[0]) if len(others) == 1 else (last, others[0] + others[1], nothing)

        return OnnxBackend(Tokens(self.tokenizer(), len(places)), run)


def as_bytes(content: bytes) -> NDArray[np.uint8]:
    return np.frombuffer(content, np.uint8)


def built_once(name: str, revision: str, build: Callable[[], Network]) -> Network:
    """From the cache, where the last few that were built are kept."""
    if (folder := networks_folder()) is None:
        return build()
    file = (
        folder / f"{blake2b(repr((name, revision, _BUILD)).encode(), digest_size=10).hexdigest()}.safetensors"
    )
    with suppress(OSError, SafetensorError):
        return Network(**load_file(file))
    network = build()
    try:
        with atomic_file(file) as draft:
            save_file(
                {part: np.require(array, requirements="C") for part, array in vars(network).items()}, draft
            )
        for old in built_networks()[_MOST_KEPT:]:
            old.unlink()
    except OSError as error:
        warn("The encoder could not be cached, and will be built again on each run.", str(error))
    return network
