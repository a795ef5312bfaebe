"""Tune a pretrained network that reads tokens, and predict with it. Each distinct input is run once."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
import polars as pl
import torch
from torch import Tensor, nn

from dissensus import losses
from dissensus.core.arrays import Bools, Floats, Ints
from dissensus.core.errors import DissensusError
from dissensus.core.messages import option
from dissensus.core.progress import Advance, track
from dissensus.encoders import Encoder, locate
from dissensus.encoders.pretrained import Source
from dissensus.models.method import require
from dissensus.models.neural import checkpoint, loop

Tokens = tuple[int, ...]
Loss = Callable[[Tensor, Tensor], Tensor]

# Sorting this many batches' worth of shuffled texts leaves little padding, and new batches every epoch.
_BATCHES_A_POOL = 50


@dataclass(frozen=True)
class TuningSettings:
    epochs: int = 3
    patience: int = 2
    learning_rate: float = 5e-5
    batch_size: int = 16
    max_tokens: int = 128

    def __post_init__(self) -> None:
        for name in ("epochs", "patience", "batch_size"):
            require(getattr(self, name) >= 1, name, "at least 1")
        require(self.learning_rate > 0, "learning_rate", "above 0")
        require(self.max_tokens >= 8, "max_tokens", "at least 8")


@dataclass(frozen=True, eq=False)
class Tokenized:
    """Rows of text as tokens: row `i` reads `distinct[which[i]]`."""

    distinct: list[Tokens]
    which: Ints
    truncated: Bools

    @classmethod
    def of(cls, rows: Sequence[Tokens], truncated: Sequence[bool] | Bools) -> Self:
        number = {tokens: position for position, tokens in enumerate(dict.fromkeys(rows))}
        return cls(list(number), np.array([number[tokens] for tokens in rows]), np.array(truncated))

    def take(self, rows: Ints) -> Self:
        return self.of([self.distinct[position] for position in self.which[rows]], self.truncated[rows])

    @property
    def lengths(self) -> Ints:
        return np.array([len(tokens) for tokens in self.distinct])


@dataclass(frozen=True, eq=False)
class Examples:
    """Inputs, and the shares to learn for each row."""

    inputs: Tokenized
    shares: Floats


class TextNetwork(nn.Module, ABC):
    """Reads texts and gives a logit for each level."""

    survives_float16 = True

    @abstractmethod
    def tokenize(self, items: pl.DataFrame) -> Tokenized: ...

    @abstractmethod
    def forward(self, batch: Sequence[Tokens]) -> Tensor: ...

    @property
    def device(self) -> torch.device:
        return next(self.parameters()).device

    def padded(self, batch: Sequence[Tokens], filler: int, *, left: bool = False) -> tuple[Tensor, Tensor]:
        """The tokens, padded to the longest row, and the mask of the real ones."""
        lengths = np.array([len(tokens) for tokens in batch])
        mask = np.arange(lengths.max()) < lengths[:, None]
        mask = mask[:, ::-1].copy() if left else mask
        tokens = np.full(mask.shape, filler, dtype=np.int64)
        tokens[mask] = np.concatenate(batch)
        return torch.as_tensor(tokens, device=self.device), torch.as_tensor(mask, device=self.device).long()


def tune(
    network: TextNetwork,
    training: Examples,
    validation: Examples,
    settings: TuningSettings,
    *,
    loss: Loss = losses.kl,
    seed: int,
    description: str,
    result: Path,
) -> loop.History:
    """Train, and keep the weights in `result`. A run that was interrupted or finished is not repeated."""
    if result.exists():
        checkpoint.put(network.eval(), checkpoint.read(result, "weights"))
        return loop.History.from_dict(checkpoint.read_facts(result))

    inputs, lengths = training.inputs, training.inputs.lengths
    copies = np.bincount(inputs.which)
    rows_of = np.split(np.argsort(inputs.which, kind="stable"), copies.cumsum()[:-1])
    shares = torch.as_tensor(training.shares, dtype=torch.float32, device=network.device)
    rows_a_batch = len(inputs.which) / np.ceil(len(lengths) / settings.batch_size)

    def batch_loss(batch: Ints) -> Tensor:
        logits = network([inputs.distinct[position] for position in batch])
        rows = np.concatenate([rows_of[position] for position in batch])
        # Copies of a text share its forward pass, and every row weighs the same whatever batch it is in.
        repeated = logits[np.repeat(np.arange(len(batch)), copies[batch])]
        return loss(repeated, shares[rows]) * (len(rows) / rows_a_batch)

    def validate() -> float:
        return float(loss(_logits(network, validation.inputs), torch.as_tensor(validation.shares)))

    schedule = loop.Schedule(
        settings.epochs,
        settings.learning_rate,
        settings.patience,
        weight_decay=0.01,
        warmup=0.1,
        clip=1.0,
        float16=network.survives_float16,
    )
    unfinished = result.with_suffix(".checkpoint")
    history = loop.train(
        network,
        lambda rng: length_batches(lengths, settings.batch_size, rng),
        batch_loss,
        validate,
        schedule,
        seed=seed,
        description=description,
        resume=unfinished,
    )
    checkpoint.write(result, {"weights": checkpoint.trained_parameters(network)}, history.to_dict())
    unfinished.unlink(missing_ok=True)
    return history


def length_batches(lengths: Ints, size: int, rng: np.random.Generator) -> list[Ints]:
    """Every position once, in shuffled batches of like length."""
    order, pool_size = rng.permutation(len(lengths)), size * _BATCHES_A_POOL
    batches = []
    for pool in np.split(order, range(pool_size, len(order), pool_size)):
        batches += np.split(pool[np.argsort(lengths[pool], kind="stable")], range(size, len(pool), size))
    return [batches[position] for position in rng.permutation(len(batches))]


def predict_shares(network: TextNetwork, inputs: Tokenized, description: str = "Predicting") -> Floats:
    with track(description, len(inputs.distinct)) as advance:
        return _logits(network, inputs, advance).softmax(-1).numpy()


@torch.no_grad()
def _logits(network: TextNetwork, inputs: Tokenized, advance: Advance = lambda steps: None) -> Tensor:
    network.eval()
    lengths = inputs.lengths
    order = np.argsort(-lengths, kind="stable")
    tokens_a_batch = 512 if network.device.type == "cpu" else 4096
    parts, start = [], 0
    while start < len(order):
        batch = order[start : start + max(1, tokens_a_batch // lengths[order[start]])]
        parts.append(network([inputs.distinct[position] for position in batch]).cpu())
        advance(len(batch))
        start += len(batch)
    return torch.cat(parts).double()[np.argsort(order)[inputs.which]]


def pinned(encoder: Encoder) -> Source:
    """Set the encoder's revision on first use, and hold it to that revision afterwards."""
    if encoder.name in (locate.ONNX_MINILM, *locate.OWN_REVISIONS):
        raise DissensusError(
            f"{encoder.name} runs on onnxruntime, and cannot be fine-tuned. The same model in trainable form "
            f"is {option(encoder='sentence-transformers/all-MiniLM-L6-v2')}."
        )
    revision = encoder.pinned_revision
    return Source(encoder.name, None if locate.is_folder(encoder.name) else revision)


def check_token_limit(max_tokens: int, config: Any, tokenizer: Any) -> None:
    longest = min(getattr(config, "max_position_embeddings", max_tokens), tokenizer.model_max_length)
    if max_tokens > longest:
        raise DissensusError(f"This model reads {longest} tokens at most. Lower the setting 'max_tokens'.")
