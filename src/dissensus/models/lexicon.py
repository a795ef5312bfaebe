"""The training texts' n-grams, by which a method that reads none tells an unfamiliar text all the same."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
import polars as pl
from safetensors.numpy import load_file

from dissensus.core.arrays import Floats
from dissensus.core.items import Items
from dissensus.encoders.ngrams import Vocabulary
from dissensus.models.default.familiarity import Familiarity, Novelty
from dissensus.models.default.kernels import NgramKernel
from dissensus.models.store import write_arrays

_FILE = "lexicon.safetensors"


@dataclass(frozen=True, eq=False)
class Lexicon:
    vocabulary: Vocabulary
    familiarity: Familiarity

    @classmethod
    def fit(cls, items: Items) -> Self:
        texts = items.frame["text"]
        kernel = NgramKernel(texts.to_list())
        return cls(kernel.vocabulary, Familiarity.fit(kernel.novelty(items), texts))

    def distrust(self, texts: pl.Series) -> Floats:
        _, coverage = self.vocabulary.project(texts.to_list(), self.vocabulary.idf)
        return self.familiarity.distrust(Novelty.of(coverage, self.vocabulary.occupancy), texts)

    def save(self, folder: Path) -> dict[str, Any]:
        write_arrays(folder / _FILE, {"buckets": self.vocabulary.buckets})
        return self.familiarity.to_dict()

    @classmethod
    def restore(cls, folder: Path, state: dict[str, Any]) -> Self:
        buckets = load_file(folder / _FILE)["buckets"]
        return cls(Vocabulary(buckets, np.ones(len(buckets), np.float32)), Familiarity.from_dict(state))
