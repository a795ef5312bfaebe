"""`majority` and `soft`: one fine-tuned encoder, trained on majority labels or on the rating shares."""

from abc import abstractmethod
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, Literal, TypeVar

import numpy as np
from safetensors.torch import load_file, save_file

from dissensus import losses
from dissensus.core.arrays import Floats, Ints
from dissensus.core.items import Items
from dissensus.core.predictions import Predictions
from dissensus.core.ratings import Ratings
from dissensus.encoders.pretrained import Source
from dissensus.models.constant import Constant
from dissensus.models.method import Method
from dissensus.models.neural import checkpoint
from dissensus.models.neural.classifier import ENCODER_FOLDER, Classifier, ClassifierSettings
from dissensus.models.neural.loop import History
from dissensus.models.neural.pretrained import pinned
from dissensus.models.neural.tuning import Examples, Loss, predict_shares, tune
from dissensus.models.outputs import from_shares
from dissensus.models.settings import require
from dissensus.stats import shares as summaries

S = TypeVar("S", bound=ClassifierSettings)

_HEAD_FILE = "head.safetensors"


@dataclass(frozen=True)
class SoftSettings(ClassifierSettings):
    loss: Literal["kl", "cumulative-ce", "emd", "emd-mse"] = "kl"
    mse_weight: float = 1.0

    def __post_init__(self) -> None:
        super().__post_init__()
        require(self.mse_weight >= 0, "mse_weight", "at least 0")


class _FineTuned(Method[S]):
    network: Classifier
    history: History

    @abstractmethod
    def _targets(self, counts: Ints, usage: Ints) -> Floats:
        """The shares to learn, given how often training used each level."""

    def _loss(self) -> Loss:
        return losses.kl

    def fit(self, training: Ratings, validation: Ratings | None, workspace: Path) -> Predictions:
        assert validation is not None
        loss, usage = self._loss(), training.counts.sum(axis=0)
        self.network = Classifier(pinned(self.encoder), len(self.scale), self.settings, training.has_context)
        self.network.start_from(np.array(Constant.fit(training.counts, self.scale).shares))
        taught, checked = (
            Examples(self.network.tokenize(part.items), self._targets(part.counts, usage))
            for part in (training, validation)
        )
        self.history = tune(
            self.network,
            taught,
            checked,
            self.settings,
            loss=loss,
            seed=self.seed,
            description="Fine-tuning",
            result=workspace / "tuned.safetensors",
        )
        return self.predict(validation.units)

    def predict(self, items: Items) -> Predictions:
        inputs = self.network.tokenize(items.frame)
        shares = predict_shares(self.network, inputs)
        return from_shares(shares, self.scale, items.frame, self.panel_size, inputs.truncated)

    def save(self, folder: Path) -> dict[str, Any]:
        self.network.save_encoder(folder)
        save_file(checkpoint.snapshot(self.network.head), folder / _HEAD_FILE)
        return {"with_context": self.network.with_context, "history": self.history.to_dict()}

    def restore(self, folder: Path, state: dict[str, Any]) -> None:
        source = Source(str(folder / ENCODER_FOLDER))
        self.network = Classifier(source, len(self.scale), self.settings, state["with_context"])
        checkpoint.put(self.network.head, load_file(folder / _HEAD_FILE))
        self.history = History.from_dict(state["history"])

    def details(self) -> list[str]:
        return [self.history.describe()]


class Majority(_FineTuned[ClassifierSettings]):
    """The usual practice, as a baseline: it sees only majority labels, in validation too."""

    settings_type = ClassifierSettings

    def _targets(self, counts: Ints, usage: Ints) -> Floats:
        return np.eye(len(self.scale))[majority_steps(counts, usage, self.scale.ordered)]


class Soft(_FineTuned[SoftSettings]):
    settings_type = SoftSettings

    def _targets(self, counts: Ints, usage: Ints) -> Floats:
        return summaries.shares_of(counts)

    def _loss(self) -> Loss:
        if self.settings.loss != "kl":
            self.scale.require_order(f"The loss {self.settings.loss!r}")
        by_name: dict[str, Loss] = {
            "kl": losses.kl,
            "cumulative-ce": losses.cumulative_ce,
            "emd": losses.emd,
            "emd-mse": partial(losses.emd_mse, mse_weight=self.settings.mse_weight),
        }
        return by_name[self.settings.loss]


def majority_steps(counts: Ints, usage: Ints, ordered: bool) -> Ints:
    """Each item's most chosen level.

    A tie goes to the level nearest the item's mean if there is an order, then to the level with the most
    `usage`, then to the first.
    """
    steps = np.arange(counts.shape[1])
    # Times the panel size, so that equal distances are whole numbers and exactly equal.
    distance = np.abs(np.outer(counts.sum(axis=1), steps) - (counts @ steps)[:, None]) * ordered
    return np.lexsort((np.broadcast_to(-usage, counts.shape), distance, -counts))[:, 0]
