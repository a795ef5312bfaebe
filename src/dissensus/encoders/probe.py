"""A few numbers that an encoder gave where a model was trained, to check it by wherever the model is used."""

import numpy as np

from dissensus.core.errors import DissensusError
from dissensus.encoders.embedded import Backend

_TEXTS = ("Well, that was rude of you.", "The 3 raters agreed: a fine, if long, reply about nothing at all!")
_DIMENSIONS = 64
# The last bit of a float differs between processors, and moves a few 8-bit roundings. A kernel that
# saturates, or other weights, fall far below this.
_LEAST_CORRELATION = 0.97


def probe_of(backend: Backend) -> list[float]:
    vectors = backend.encode(_TEXTS, lambda done: None).vectors
    return vectors[:, :_DIMENSIONS].astype(float).round(4).ravel().tolist()


def check_probe(backend: Backend, saved: list[float], name: str) -> None:
    correlation = np.corrcoef(probe_of(backend), saved)[0, 1]
    if not correlation >= _LEAST_CORRELATION:
        raise DissensusError(
            f"The encoder {name!r} computes differently here than where this model was trained (its test "
            f"vectors correlate at {correlation:.2f}), so predictions would be wrong. Try another version of "
            "onnxruntime, or train the model again on this machine."
        )
