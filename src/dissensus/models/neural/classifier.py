"""A pretrained encoder under one linear layer."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl
import torch
from torch import Tensor, nn
from transformers import MODEL_FOR_TEXT_ENCODING_MAPPING, AutoModel, AutoModelForTextEncoding

from dissensus.core.arrays import Floats
from dissensus.core.errors import DissensusError
from dissensus.encoders.pretrained import Source
from dissensus.encoders.quiet import quiet
from dissensus.models.neural import loop
from dissensus.models.neural.pretrained import check_token_limit
from dissensus.models.neural.tuning import Inputs, TextNetwork, Tokens, TuningSettings
from dissensus.models.settings import require

ENCODER_FOLDER = "encoder"

# The new layer has further to go than the pretrained ones. Scaling its output speeds it up by as much.
_HEAD_GAIN = 10.0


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

    def tokenize(self, items: pl.DataFrame) -> Inputs:
        rows = [
            (text, context) if context and self.with_context else (text,)
            for text, context in zip(items["text"], items["context"], strict=True)
        ]
        encoded = {segments: self._encode(segments) for segments in set(rows)}
        return Inputs.of([encoded[row][0] for row in rows], [encoded[row][1] for row in rows])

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
