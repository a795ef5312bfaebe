"""A job's name: a digest of all that decides its result, so that only the same job resumes saved work."""

from hashlib import blake2b

import numpy as np
import polars as pl

from dissensus.core.items import Items
from dissensus.core.ratings import Ratings


def job_digest(*parts: object) -> str:
    """Ratings and items count by their content, never their files' names; anything else by its `repr`."""
    digest = blake2b(digest_size=16)
    for part in parts:
        digest.update(blake2b(_content(part)).digest())
    return digest.hexdigest()


def _content(part: object) -> bytes:
    match part:
        case Ratings():
            described = repr((part.scale, part.criterion, part.people, part.table.shape, part.units.inputs))
            return described.encode() + part.table.to_numpy().tobytes() + part.units.input_keys.tobytes()
        case Items():
            return repr(part.inputs).encode() + _content(part.frame) + part.input_keys.tobytes()
        case pl.DataFrame():
            return (repr(part.schema) + part.write_ndjson()).encode()
        case np.ndarray():
            return part.tobytes()
    return repr(part).encode()
