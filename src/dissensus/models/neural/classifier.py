"""A pretrained encoder under one linear layer, and the methods that tune it: majority, soft and ensemble."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, Literal, TypeVar

import numpy as np
import polars as pl
import torch
from safetensors.torch import load_file, save_file
from torch import Tensor, nn
from transformers import MODEL_FOR_TEXT_ENCODING_MAPPING, AutoModel, AutoModelForTextEncoding

from dissensus import losses
from dissensus.core.arrays import Floats, Ints
from dissensus.core.errors import DissensusError
from dissensus.core.items import Items
from dissensus.core.predictions import Predictions
from dissensus.core.ratings import Ratings
from dissensus.encoders.pretrained import Source
from dissensus.encoders.quiet import quiet
from dissensus.models.constant import Constant
from dissensus.models.method import Method, require
from dissensus.models.neural import checkpoint, loop
from dissensus.models.neural.loop import History
from dissensus.models.neural.submodels import SubModels, SubModelSettings
from dissensus.models.neural.tuning import (
    Examples,
    Loss,
    TextNetwork,
    Tokenized,
    Tokens,
    TuningSettings,
    check_token_limit,
    pinned,
    predict_shares,
    tune,
)
from dissensus.models.outputs import from_shares
from dissensus.stats import shares as summaries

ENCODER_FOLDER = "encoder"

# The new layer has further to go than the pretrained ones. Scaling its output speeds it up by as much.
_HEAD_GAIN = 10.0

S = TypeVar("S", bound="ClassifierSettings")

_HEAD_FILE = "head.safetensors"


@dataclass(frozen=True)
class ClassifierSettings(TuningSettings):
    # The embeddings and this many of the lowest layers stay as they are; None trains everything.
    frozen_layers: int | None = 0

    def __post_init__(self) -> None:
        super().__post_init__()
        require((self.frozen_layers or 0) >= 0, "frozen_layers", "at least 0, or 'none'")


class Classifier(TextNetwork):
    """The layer reads the mean of the tokens' last hidden states. A context is the second segment."""

    def __init__(self, source: Source, levels: int, settings: ClassifierSettings, with_context: bool) -> None:
        super().__init__()
        config, self.tokenizer = source.config(), source.tokenizer()
        check_token_limit(settings.max_tokens, config, self.tokenizer)
        self.max_tokens, self.with_context = settings.max_tokens, with_context
        self.survives_float16 = "t5" not in config.model_type
        # The first loads only the encoder of a model such as T5; the second knows more architectures.
        auto_type = AutoModelForTextEncoding if type(config) in MODEL_FOR_TEXT_ENCODING_MAPPING else AutoModel
        with loop.seeded(0):
            self.encoder = source.network(auto_type)
            self.head = nn.Linear(config.hidden_size, levels)
        if settings.frozen_layers is not None:
            self._freeze(settings.frozen_layers)
        self.to(loop.choose_device()).eval()

    @torch.no_grad()
    def start_from(self, shares: Floats) -> None:
        """Predict these shares for every text, so that training begins at the constant's loss."""
        self.head.weight.zero_()
        self.head.bias.copy_(torch.as_tensor(shares).log() / _HEAD_GAIN)

    def tokenize(self, items: pl.DataFrame) -> Tokenized:
        rows = [
            (text, context) if context and self.with_context else (text,)
            for text, context in zip(items["text"], items["context"], strict=True)
        ]
        encoded = {segments: self._encode(segments) for segments in set(rows)}
        return Tokenized.of([encoded[row][0] for row in rows], [encoded[row][1] for row in rows])

    def forward(self, batch: Sequence[Tokens]) -> Tensor:
        signed, mask = self.padded(batch, self.tokenizer.pad_token_id or 0)
        second = signed < 0
        segments = {"token_type_ids": second.long()} if second.any() else {}
        tokens = torch.where(second, ~signed, signed)
        states = self.encoder(input_ids=tokens, attention_mask=mask, **segments).last_hidden_state
        pooled = (states * mask[..., None]).sum(1) / mask.sum(1, keepdim=True)
        return self.head(pooled) * _HEAD_GAIN

    def save_encoder(self, folder: Path) -> None:
        """In transformers' own layout, so that the saved model needs no download."""
        with quiet():
            self.encoder.save_pretrained(folder / ENCODER_FOLDER)
            self.tokenizer.save_pretrained(folder / ENCODER_FOLDER)

    def _encode(self, segments: tuple[str, ...]) -> tuple[Tokens, bool]:
        """Tokens of type 1 are stored as their complements, which keeps an input to one tuple."""

        def encode(limit: int) -> Any:
            return self.tokenizer(*segments, truncation=True, max_length=limit, split_special_tokens=True)

        encoded = encode(self.max_tokens + 1)
        truncated = len(encoded["input_ids"]) > self.max_tokens
        encoded = encode(self.max_tokens) if truncated else encoded
        # A tokenizer that adds no markers gives nothing for an empty text.
        tokens = encoded["input_ids"] or [self.tokenizer.eos_token_id or 0]
        types = encoded.get("token_type_ids") or [0] * len(tokens)
        return tuple(~token if kind else token for token, kind in zip(tokens, types, strict=True)), truncated

    def _freeze(self, count: int) -> None:
        depth = self.encoder.config.num_hidden_layers
        stacks = (part for part in self.encoder.modules() if isinstance(part, nn.ModuleList))
        layers = next((stack for stack in stacks if len(stack) == depth), nn.ModuleList())
        if count > len(layers):
            raise DissensusError(
                f"This encoder has {len(layers)} layers to freeze. Lower the setting 'frozen_layers'."
            )
        getattr(self.encoder, "embeddings", self.encoder.get_input_embeddings()).requires_grad_(False)
        layers[:count].requires_grad_(False)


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


@dataclass(frozen=True)
class EnsembleSettings(SubModelSettings, ClassifierSettings):
    epochs: int = 1


class Ensemble(SubModels[EnsembleSettings]):
    settings_type = EnsembleSettings
    network: Classifier

    def _build(self, saved: Path | None) -> Classifier:
        source = pinned(self.encoder) if saved is None else Source(str(saved / ENCODER_FOLDER))
        network = Classifier(source, len(self.scale), self.settings, self.with_context)
        network.start_from(self.prior)
        return network

    def _save_base(self, folder: Path) -> None:
        # The sub-models' files hold only what was trained; the frozen weights come from here.
        self.network.save_encoder(folder)
