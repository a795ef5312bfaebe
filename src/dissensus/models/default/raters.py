"""Predictions for named raters, on top of the default model's for the population."""

from collections.abc import Sequence
from dataclasses import dataclass
from hashlib import blake2b
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from safetensors.numpy import load_file

from dissensus.core.arrays import Bools, Floats, Ints
from dissensus.core.predictions import Mixture
from dissensus.core.ratings import ANONYMOUS, Ratings
from dissensus.models.store import write_arrays
from dissensus.stats.dirichlet.posterior import expected_shares
from dissensus.stats.raters.effects import apply_effects, fit_effects, level_habits

_FILE = "raters.safetensors"


@dataclass(frozen=True, eq=False)
class RaterEffects:
    """Each known rater's shrunken habits.

    Ids are often e-mail addresses, so only salted hashes are kept. The folder then lists nobody, and two
    models' hashes cannot be matched. Whoever guesses an id can still check it, as `--by-rater` must.
    """

    salt: bytes
    keys: NDArray[np.uint64]  # sorted
    effects: Floats  # a row for each key
    habits: Floats

    @classmethod
    def fit(cls, ratings: Ratings, prior: Mixture) -> Self:
        """`prior` holds each item's mixture, predicted without its own ratings."""
        named = ratings.rater_index != ANONYMOUS
        present, raters = np.unique(ratings.rater_index[named], return_inverse=True)
        habits = level_habits(ratings.counts.sum(axis=0), ratings.scale.ordered)
        effects = np.zeros((0, habits.shape[1] + 1))
        if named.any():
            shares = expected_shares(prior)[ratings.item_index[named]]
            effects = fit_effects(shares, ratings.steps[named], raters, habits)
        # A salt drawn from the data differs between studies, yet training stays repeatable.
        salt = blake2b(ratings.units.text_keys.tobytes() + ratings.counts.tobytes(), digest_size=16).digest()
        keys = _hashes([ratings.raters[number] for number in present], salt)
        order = np.argsort(keys)
        return cls(salt, keys[order], effects[order], habits)

    def __len__(self) -> int:
        return len(self.keys)

    def knows(self, raters: Sequence[str]) -> Bools:
        return self._find(raters)[0]

    def shares(self, prior: Mixture, raters: Sequence[str]) -> Floats:
        """Row for row, a rater's shares for an item. An unknown rater gets the population's."""
        shares = expected_shares(prior)
        known, rows = self._find(raters)
        shares[known] = apply_effects(shares[known], self.effects[rows], self.habits)
        return shares

    def save(self, folder: Path) -> dict[str, Any]:
        arrays = {"keys": self.keys, "effects": self.effects, "habits": self.habits}
        write_arrays(folder / _FILE, arrays)
        return {"salt": self.salt.hex()}

    @classmethod
    def restore(cls, folder: Path, state: dict[str, Any]) -> Self:
        arrays = load_file(folder / _FILE)
        return cls(bytes.fromhex(state["salt"]), arrays["keys"], arrays["effects"], arrays["habits"])

    def _find(self, raters: Sequence[str]) -> tuple[Bools, Ints]:
        """Which raters are known, and the rows of those."""
        keys = _hashes(raters, self.salt)
        known = np.isin(keys, self.keys)
        return known, np.searchsorted(self.keys, keys[known])


def _hashes(raters: Sequence[str], salt: bytes) -> NDArray[np.uint64]:
    # A blank cell arrives as None.
    digests = {name: blake2b((name or "").encode(), digest_size=8, key=salt).digest() for name in set(raters)}
    return np.frombuffer(b"".join(digests[name] for name in raters), dtype="<u8")
