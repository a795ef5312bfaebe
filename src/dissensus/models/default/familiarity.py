"""Whether a text is unlike those of training, by how many of its n-grams training never saw.

N-grams tell languages apart better than embeddings do, cost nothing more, and are there in every tier.
"""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from dissensus.core.arrays import Floats
from dissensus.encoders.ngrams import Coverage

_QUANTILE = 0.99
# Saved models rely on these. Related languages share most word pieces, so words count double.
_FAMILY_WEIGHTS = np.array([1 / 3, 2 / 3])
# A text with this many word n-grams shows half of what a long one would.
_HALF_EVIDENCE = 10
# However alike the training texts are, a text that is mostly known is familiar.
_LEAST_NOVELTY = 0.45
_LEAST_DISTRUST = 0.1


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
    """

    usual: float
    most_share: float
    most_excess: float

    @classmethod
    def fit(cls, held_out: Novelty) -> Self:
        usual = float(np.median(held_out.share))
        signs = [held_out.share, (held_out.share - usual) * held_out.evidence]
        return cls(usual, *np.quantile(signs, _QUANTILE, axis=1, method="higher").tolist())

    def distrust(self, novelty: Novelty) -> Floats:
        """0 for a familiar text. For another, how far to move its prediction towards the constant's."""
        share, evidence = novelty
        by_length = self.usual + self.most_excess / np.maximum(evidence, 1e-9)
        limit = np.maximum(np.minimum(self.most_share, by_length), _LEAST_NOVELTY) + 1e-9
        # The model has shown its worth on texts up to the limit, so just beyond it the move is small.
        beyond = (share - limit) / np.maximum(1 - limit, 1e-9)
        return np.where(beyond > 0, beyond.clip(min=_LEAST_DISTRUST), 0.0)
