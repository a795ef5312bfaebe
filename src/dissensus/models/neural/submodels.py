"""What `ensemble` and `instruct` share: a sub-model for each rater or slot, ranked, and the top n combined.

There is only ever one network in memory. A sub-model is a file of weights that is put into it.
"""

import threading
from abc import abstractmethod
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal, TypeVar

import numpy as np
import polars as pl

from dissensus.core.arrays import Floats, Ints
from dissensus.core.items import Items
from dissensus.core.outputs import atomic_file
from dissensus.core.predictions import Predictions
from dissensus.core.ratings import Ratings
from dissensus.models.constant import Constant
from dissensus.models.method import Method, require
from dissensus.models.neural import checkpoint, panel
from dissensus.models.neural.checkpoint import WeightsFile
from dissensus.models.neural.panel import FEWEST_MEMBERS, Member, assign_members
from dissensus.models.neural.tuning import (
    Examples,
    TextNetwork,
    Tokenized,
    TuningSettings,
    predict_shares,
    tune,
)
from dissensus.models.outputs import from_shares
from dissensus.stats.shares import shares_of


@dataclass(frozen=True)
class SubModelSettings(TuningSettings):
    by: Literal["auto", "rater", "slot"] = "auto"
    max_sub_models: int = 12
    # Epochs on everyone's ratings, from which each sub-model starts; with 0 they share nothing.
    shared_epochs: int = 2
    top: int | None = None
    combine: Literal["auto", "votes", "mean"] = "auto"
    smoothing: float = 1.0

    def __post_init__(self) -> None:
        super().__post_init__()
        require(self.max_sub_models >= FEWEST_MEMBERS, "max_sub_models", f"at least {FEWEST_MEMBERS}")
        require(self.shared_epochs >= 0, "shared_epochs", "at least 0")
        require(
            self.top is None or self.top >= FEWEST_MEMBERS, "top", f"at least {FEWEST_MEMBERS}, or 'none'"
        )
        require(self.smoothing > 0, "smoothing", "above 0")


S = TypeVar("S", bound=SubModelSettings)


class SubModels(Method[S]):
    """A subclass supplies the network.

    Attributes:
        accuracies: Each sub-model's accuracy on its own validation ratings, by name, best first.
        members: Their weights, in that order. A saved model keeps only the first `top`.
    """

    network: TextNetwork
    with_context: bool
    prior: Floats
    accuracies: dict[str, float]
    members: list[WeightsFile]
    curves: panel.Curves
    rule: panel.Rule
    top: int

    @abstractmethod
    def _build(self, saved: Path | None) -> TextNetwork:
        """The network before any tuning or, given a saved model's folder, one to put its weights into."""

    def _save_base(self, folder: Path) -> None:
        """Write what `_build` needs of a saved folder."""

    def fit(self, training: Ratings, validation: Ratings | None, workspace: Path) -> Predictions:
        assert validation is not None
        settings = self.settings
        members = assign_members(training, validation, settings.by, settings.max_sub_models, self.seed)
        require(
            (settings.top or 0) <= len(members), "top", f"at most the number of sub-models, {len(members)}"
        )
        self.with_context = training.has_context
        self.prior = np.array(Constant.fit(training.counts, self.scale).shares)
        self.network, self._lock = self._build(None), threading.Lock()
        taught, checked = (self.network.tokenize(part.items) for part in (training, validation))

        start = workspace / "start.safetensors"
        if settings.shared_epochs:
            tune(
                self.network,
                Examples(taught, shares_of(training.counts)),
                Examples(checked, shares_of(validation.counts)),
                replace(settings, epochs=settings.shared_epochs),
                seed=self.seed,
                description="Tuning on all ratings",
                result=start,
            )
        else:
            checkpoint.write(start, {"weights": checkpoint.trained_parameters(self.network)}, {})

        files, predicted = [], []
        for number, member in enumerate(members, start=1):
            description = f"Sub-model {number} of {len(members)}"
            files.append(workspace / f"seat-{number}.safetensors")
            checkpoint.put(self.network, checkpoint.read(start, "weights"))
            tune(
                self.network,
                _own_labels(training, taught, member.training),
                _own_labels(validation, checked, member.validation),
                settings,
                seed=self.seed + number,
                description=description,
                result=files[-1],
            )
            kept = files[-1].with_suffix(".npy")
            if not kept.exists():
                shares = predict_shares(self.network, checked, f"{description}: validating")
                with atomic_file(kept) as draft, draft.open("wb") as file:
                    np.save(file, shares)
            predicted.append(np.load(kept))

        ranked = self._rank(members, files, np.array(predicted), validation)
        self.curves = panel.curves(ranked, shares_of(validation.counts), self.prior, settings.smoothing)
        self.rule, self.top = panel.choose(self.curves, settings.combine, settings.top)
        return self._combined(ranked[: self.top], validation.items, checked)

    def predict(self, items: Items) -> Predictions:
        with self._lock:
            inputs = self.network.tokenize(items.frame)
            return self._combined(self.member_shares(inputs, self.top), items.frame, inputs)

    def member_shares(self, inputs: Tokenized, top: int) -> Floats:
        """Sub-models by items by levels, for the best `top`."""
        shares = []
        for rank, member in enumerate(self.members[:top], start=1):
            checkpoint.put(self.network, member.read())
            shares.append(predict_shares(self.network, inputs, f"Predicting: sub-model {rank} of {top}"))
        return np.array(shares)

    def save(self, folder: Path) -> dict[str, Any]:
        with self._lock:
            self._save_base(folder)
            for rank, member in enumerate(self.members[: self.top], start=1):
                member.copy_to(_member_path(folder, rank))
        return {
            "with_context": self.with_context,
            "prior": self.prior.tolist(),
            "ranking": [{"name": name, "accuracy": value} for name, value in self.accuracies.items()],
            "curves": self.curves,
            "combine": self.rule,
            "top": self.top,
        }

    def restore(self, folder: Path, state: dict[str, Any]) -> None:
        self.with_context, self.prior = state["with_context"], np.array(state["prior"])
        self.accuracies = {member["name"]: member["accuracy"] for member in state["ranking"]}
        self.curves, self.rule, self.top = state["curves"], state["combine"], state["top"]
        self.members = [WeightsFile(_member_path(folder, rank + 1)) for rank in range(self.top)]
        self.network, self._lock = self._build(folder), threading.Lock()

    def reveals(self) -> list[str]:
        named = "Where sub-models follow raters, it names them, and each sub-model imitates one person."
        return [*super().reveals(), named]

    def details(self) -> list[str]:
        def curve(values: list[float]) -> str:
            return ", ".join(f"n={n} {value:.3f}" for n, value in enumerate(values, 1) if n >= FEWEST_MEMBERS)

        ranking = ", ".join(f"{name} {accuracy:.3f}" for name, accuracy in self.accuracies.items())
        return [
            f"Combines the top {self.top} of {len(self.accuracies)} sub-models by {panel.RULES[self.rule]}.",
            f"Accuracy on their own validation ratings: {ranking}.",
            *(
                f"Validation cross entropy of the top n by {title}: {curve(self.curves[rule])}."
                for rule, title in panel.RULES.items()
            ),
        ]

    def _rank(
        self, members: list[Member], files: list[Path], predicted: Floats, validation: Ratings
    ) -> Floats:
        """Set `accuracies` and `members`, and return `predicted` in their order."""
        accuracies = [
            np.mean(labels[validation.item_index[member.validation]] == validation.steps[member.validation])
            for member, labels in zip(members, predicted.argmax(axis=-1), strict=True)
        ]
        order = np.argsort(np.negative(accuracies), kind="stable")
        self.accuracies = {members[number].name: float(accuracies[number]) for number in order}
        self.members = [WeightsFile(files[number]) for number in order]
        return predicted[order]

    def _combined(self, members: Floats, items: pl.DataFrame, inputs: Tokenized) -> Predictions:
        shares = panel.combine(members, self.rule, self.prior, self.settings.smoothing)
        return from_shares(shares, self.scale, items, self.panel_size, inputs.truncated)


def _own_labels(ratings: Ratings, inputs: Tokenized, rows: Ints) -> Examples:
    return Examples(inputs.take(ratings.item_index[rows]), np.eye(len(ratings.scale))[ratings.steps[rows]])


def _member_path(folder: Path, rank: int) -> Path:
    return folder / f"sub-model-{rank}.safetensors"
