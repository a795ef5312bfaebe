"""Whether a text is unlike those of training, by how many of its n-grams training never saw.

N-grams tell languages apart better than embeddings do, cost nothing more, and are there in every tier. A few
words in another script barely move that share, so scripts are checked too.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
import polars as pl

from dissensus.core.arrays import Bools, Floats
from dissensus.encoders.ngrams import Coverage

_QUANTILE = 0.99
# Saved models rely on these. Related languages share most word pieces, so words count double.
_FAMILY_WEIGHTS = np.array([1 / 3, 2 / 3])
# A text with this many word n-grams shows half of what a long one would.
_HALF_EVIDENCE = 10
# However alike the training texts are, a text that is mostly known is familiar.
_LEAST_NOVELTY = 0.45
_LEAST_DISTRUST = 0.1
_DISTRUST_OF_A_SCRIPT = 0.5
_SCRIPTS = (
    *("Latin", "Cyrillic", "Greek", "Armenian", "Georgian", "Arabic", "Hebrew", "Thaana", "Ethiopic"),
    *("Devanagari", "Bengali", "Gurmukhi", "Gujarati", "Oriya", "Tamil", "Telugu", "Kannada", "Malayalam"),
    *("Sinhala", "Thai", "Lao", "Khmer", "Myanmar", "Tibetan", "Han", "Hiragana", "Katakana", "Hangul"),
)


class Novelty(NamedTuple):
    """For each text, the share of its n-grams that are new, and how far its length bears that out."""

    share: Floats
    evidence: Floats

    @classmethod
    def of(cls, coverage: Coverage, occupancy: Floats) -> Self:
        held, known = coverage
        unseen = (held - known) / np.maximum(held, 1) / np.maximum(1 - occupancy, 0.05)
        return cls(unseen.clip(max=1) @ _FAMILY_WEIGHTS, np.sqrt(held[:, 1] / (held[:, 1] + _HALF_EVIDENCE)))


@dataclass(frozen=True)
class Familiarity:
    """Two limits, each of which one in a hundred training texts passes when its cluster is left out.

    Attributes:
        usual: The median share of new n-grams.
        most_share: The limit on that share.
        most_excess: The limit on its excess over `usual`, times the evidence. Where many texts are a word or
            two, some are wholly new, and only this limit catches a sentence in another language.
        foreign: The scripts that next to no training text has.
    """

    usual: float
    most_share: float
    most_excess: float
    foreign: tuple[str, ...] = ()

    @classmethod
    def fit(cls, held_out: Novelty, texts: pl.Series) -> Self:
        usual = float(np.median(held_out.share))
        signs = [held_out.share, (held_out.share - usual) * held_out.evidence]
        most_share, most_excess = np.quantile(signs, _QUANTILE, axis=1, method="higher").tolist()
        foreign = tuple(name for name in _SCRIPTS if _written_in((name,), texts).mean() < 1 - _QUANTILE)
        return cls(usual, most_share, most_excess, foreign)

    def distrust(self, novelty: Novelty, texts: pl.Series) -> Floats:
        """0 for a familiar text. For another, how far to move its prediction towards the constant's."""
        share, evidence = novelty
        by_length = self.usual + self.most_excess / np.maximum(evidence, 1e-9)
        limit = np.maximum(np.minimum(self.most_share, by_length), _LEAST_NOVELTY) + 1e-9
        # The model has shown its worth on texts up to the limit, so just beyond it the move is small.
        beyond = (share - limit) / np.maximum(1 - limit, 1e-9)
        by_novelty = np.where(beyond > 0, beyond.clip(min=_LEAST_DISTRUST), 0.0)
        return np.maximum(by_novelty, _DISTRUST_OF_A_SCRIPT * _written_in(self.foreign, texts))

    def to_dict(self) -> dict[str, Any]:
        """Part of a model's stored format."""
        return {"limits": [self.usual, self.most_share, self.most_excess], "foreign": self.foreign}

    @classmethod
    def from_dict(cls, saved: dict[str, Any]) -> Self:
        usual, most_share, most_excess = saved["limits"]
        return cls(usual, most_share, most_excess, tuple(saved.get("foreign", ())))


def _written_in(scripts: tuple[str, ...], texts: pl.Series) -> Bools:
    """Two letters in a row, since one alone is a symbol or part of an emoticon."""
    letters = "".join(rf"\p{{{name}}}" for name in _SCRIPTS if name in scripts)
    return texts.str.contains(f"[{letters}]{{2}}").to_numpy() if letters else np.zeros(len(texts), bool)
