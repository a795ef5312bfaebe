"""Zhang and Çöltekin's six objectives, each training the same MLP on frozen sentence embeddings."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import Any, ClassVar, Literal

import numpy as np
import polars as pl
import torch
from safetensors.torch import load_file, save
from torch import Tensor, nn

from dissensus import losses
from dissensus.core.arrays import Bools, Floats
from dissensus.core.errors import DissensusError
from dissensus.core.items import Items
from dissensus.core.predictions import Predictions
from dissensus.core.ratings import Ratings
from dissensus.models.method import Method, require
from dissensus.models.neural import loop
from dissensus.models.outputs import from_shares
from dissensus.stats import shares as summaries

_WEIGHTS = "head.safetensors"
_MOST_LAYERS, _WIDEST_LAYER = 8, 8192
# softplus(_UNIT) is 1.
_UNIT = math.log(math.e - 1)


@dataclass(frozen=True)
class HeadSettings:
    """What the paper leaves open, and its patience.

    Attributes:
        squared: Whether `emd` and `emd-mse` square each gap between cumulative shares.
        mse_weight: The weight of the mean's squared error in `emd-mse`.
        binary_variance: Where `binary-ce` puts its two classes to get a variance: on the scale's two
            `ends`, or `adjacent`, one step apart.
    """

    hidden: tuple[int, ...] = (512, 256)
    dropout: float = 0.2
    learning_rate: float = 1e-3
    batch_size: int = 64
    epochs: int = 100
    patience: int = 5
    squared: bool = False
    mse_weight: float = 1.0
    binary_variance: Literal["ends", "adjacent"] = "ends"

    def __post_init__(self) -> None:
        require(
            len(self.hidden) <= _MOST_LAYERS and all(1 <= size <= _WIDEST_LAYER for size in self.hidden),
            "hidden",
            f"at most {_MOST_LAYERS} layer sizes, each from 1 to {_WIDEST_LAYER}",
        )
        require(0 <= self.dropout < 1, "dropout", "at least 0 and below 1")
        require(self.learning_rate > 0, "learning_rate", "above 0")
        require(self.mse_weight >= 0, "mse_weight", "at least 0")
        for name in ("batch_size", "epochs", "patience"):
            require(getattr(self, name) >= 1, name, "at least 1")


def unmet_need(objective: str, ratings: Ratings) -> str | None:
    """What an objective needs and these ratings lack."""
    if objective != "kl" and not ratings.scale.ordered:
        return "an ordered scale"
    if objective == "variance" and not (ratings.sizes > 1).any():
        return "items with two or more ratings"
    return None


def check_needs(objective: str, ratings: Ratings) -> None:
    if need := unmet_need(objective, ratings):
        raise DissensusError(
            f"The method {objective!r} needs {need}. With these ratings, use 'kl' or 'mixture'."
        )


@dataclass(frozen=True)
class _Fit:
    """What the manifest keeps. `variance` learns multiples of `mean_variance`, to suit any scale."""

    inputs: int
    with_context: bool
    mean_variance: float
    summary: str = ""


@dataclass(eq=False)
class FrozenHead(Method[HeadSettings]):
    settings_type: ClassVar[type[HeadSettings]] = HeadSettings

    network: nn.Sequential = field(init=False, repr=False)
    fitted: _Fit = field(init=False, repr=False)

    def fit(self, training: Ratings, validation: Ratings | None, workspace: Path) -> Predictions:
        assert validation is not None
        check_needs(self.name, training)
        if need := unmet_need(self.name, validation):
            raise DissensusError(f"The method {self.name!r} needs {need} in the validation part too.")
        learned, checked = training, validation
        mean_variance = 0.0
        if self.name == "variance":
            learned, checked = training.rated(2), validation.rated(2)
            mean_variance = float(summaries.unbiased_variance(learned.counts).mean())

        device = loop.choose_device()
        inputs, targets = self._examples(learned, training.has_context, device)
        check_inputs, check_targets = self._examples(checked, training.has_context, device)
        self.fitted = _Fit(inputs.shape[1], training.has_context, mean_variance)
        self.network = self._new_network().to(device)
        loss, settings = self._loss(), self.settings
        history = loop.train(
            self.network,
            lambda rng: torch.from_numpy(rng.permutation(len(inputs))).to(device).split(settings.batch_size),
            lambda rows: loss(self.network(inputs[rows]), targets[rows]),
            lambda: float(loss(self.network(check_inputs), check_targets)),
            loop.Schedule(settings.epochs, settings.learning_rate, settings.patience),
            seed=self.seed,
            description=f"Training {self.name}",
        )
        self.network.cpu()
        self.fitted = replace(self.fitted, summary=history.describe())
        return self.predict(validation.units)

    def predict(self, items: Items) -> Predictions:
        inputs, truncated = self._embed(items.frame, self.fitted.with_context)
        with torch.no_grad():
            # In double precision, confident predictions neither tie nor rule a level out.
            outputs = self.network(inputs).double()
        if self.name == "variance":
            return Predictions(
                self.scale, items.frame, variance=self._variance(outputs).numpy(), truncated=truncated
            )
        if self.name == "binary-ce":
            return self._from_share_above(outputs[:, 0].sigmoid().numpy(), items.frame, truncated)
        return from_shares(outputs.softmax(-1).numpy(), self.scale, items.frame, self.panel_size, truncated)

    def save(self, folder: Path) -> dict[str, Any]:
        (folder / _WEIGHTS).write_bytes(save(self.network.state_dict()))
        return {
            "inputs": self.fitted.inputs,
            "with_context": self.fitted.with_context,
            "mean_variance": self.fitted.mean_variance,
            "summary": self.fitted.summary,
        }

    def restore(self, folder: Path, state: dict[str, Any]) -> None:
        self.fitted = _Fit(state["inputs"], state["with_context"], state["mean_variance"], state["summary"])
        self.network = self._new_network().eval()
        self.network.load_state_dict(load_file(folder / _WEIGHTS))

    def details(self) -> list[str]:
        return [self.fitted.summary]

    def _new_network(self) -> nn.Sequential:
        sizes = (self.fitted.inputs, *self.settings.hidden)
        outputs = 1 if self.name in ("variance", "binary-ce") else len(self.scale)
        layers: list[nn.Module] = []
        with loop.seeded(self.seed):
            for before, after in pairwise(sizes):
                layers += [nn.Linear(before, after), nn.ReLU(), nn.Dropout(self.settings.dropout)]
            return nn.Sequential(*layers, nn.Linear(sizes[-1], outputs))

    def _loss(self) -> Callable[[Tensor, Tensor], Tensor]:
        squared, mse_weight = self.settings.squared, self.settings.mse_weight
        by_name: dict[str, Callable[[Tensor, Tensor], Tensor]] = {
            "binary-ce": losses.binary_ce,
            "variance": lambda outputs, observed: losses.variance_mse(self._variance(outputs), observed),
            "emd": partial(losses.emd, squared=squared),
            "emd-mse": partial(losses.emd_mse, squared=squared, mse_weight=mse_weight),
            "cumulative-ce": losses.cumulative_ce,
            "kl": losses.kl,
        }
        return by_name[self.name]

    def _variance(self, outputs: Tensor) -> Tensor:
        return self.fitted.mean_variance * nn.functional.softplus(outputs[:, 0] + _UNIT)

    def _examples(self, ratings: Ratings, with_context: bool, device: torch.device) -> tuple[Tensor, Tensor]:
        summarise = summaries.unbiased_variance if self.name == "variance" else summaries.shares_of
        targets = torch.tensor(summarise(ratings.counts), dtype=torch.float32, device=device)
        return self._embed(ratings.items, with_context)[0].to(device), targets

    def _embed(self, items: pl.DataFrame, with_context: bool) -> tuple[Tensor, Bools]:
        parts = [part for part in self.encoder.embed_items(items, with_context) if part is not None]
        vectors = torch.from_numpy(np.hstack([part.vectors for part in parts]))
        return vectors, np.any([part.truncated for part in parts], axis=0)

    def _from_share_above(self, above: Floats, items: pl.DataFrame, truncated: Bools) -> Predictions:
        """Read the two classes as the scale's two ends. Only on two levels are those the real shares."""
        ends = np.zeros((len(above), len(self.scale)))
        ends[:, -1] = above
        ends[:, 0] += 1 - above
        predictions = from_shares(ends, self.scale, items, self.panel_size, truncated)
        if len(self.scale) <= 2:
            return predictions
        variance = predictions.variance if self.settings.binary_variance == "ends" else above * (1 - above)
        return replace(predictions, shares=None, p_disagree=None, panel_size=None, variance=variance)
