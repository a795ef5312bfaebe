"""The one training loop: early stopping, mixed precision, progress and resumable checkpoints."""

import math
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import torch
from torch import Tensor, nn

from dissensus.core.errors import DissensusError
from dissensus.core.progress import log, track
from dissensus.models.neural import checkpoint

Batch = TypeVar("Batch")

CHECKPOINT_SECONDS = 120.0


@dataclass(frozen=True)
class Schedule:
    """How to optimise. The defaults are plain Adam at a constant rate.

    Attributes:
        epochs: The most passes over the data.
        patience: Stop after this many epochs in a row without a better validation loss.
        warmup: The fraction of steps over which the rate rises; it then falls in a line to zero.
        clip: The largest gradient norm.
        float16: Whether a GPU without bfloat16 may use float16, in which some networks overflow.
    """

    epochs: int
    learning_rate: float
    patience: int = 5
    weight_decay: float = 0.0
    warmup: float | None = None
    clip: float | None = None
    float16: bool = True

    def rate(self, step: int, steps: int) -> float:
        if self.warmup is None:
            return self.learning_rate
        rising = max(1.0, self.warmup * steps)
        return self.learning_rate * min(1.0, (step + 1) / rising, (steps - step) / max(1.0, steps - rising))


@dataclass
class History:
    """Each finished epoch's mean training loss and its validation loss."""

    training: list[float] = field(default_factory=list)
    validation: list[float] = field(default_factory=list)

    @property
    def best_epoch(self) -> int:
        """Counted from 1."""
        return 1 + self.validation.index(min(self.validation))

    def to_dict(self) -> dict[str, list[float]]:
        return {"training": self.training, "validation": self.validation}

    @classmethod
    def from_dict(cls, saved: dict[str, Any]) -> "History":
        return cls(saved["training"], saved["validation"])

    def describe(self) -> str:
        return f"Kept epoch {self.best_epoch} of {len(self.validation)}, the best on validation items."


def choose_device() -> torch.device:
    if torch.cuda.is_available():
        return torch.device("cuda", torch.cuda.current_device())
    return torch.device("mps" if torch.backends.mps.is_available() else "cpu")


def half_precision(device: torch.device, float16: bool) -> torch.dtype | None:
    """What a forward pass uses in training; None for full precision."""
    if device.type == "cpu":
        return None
    if device.type == "mps" or torch.cuda.is_bf16_supported(including_emulation=False):
        return torch.bfloat16
    return torch.float16 if float16 else None


@contextmanager
def seeded(seed: int, device: torch.device | None = None) -> Iterator[None]:
    """Seed torch for the block, then hand the caller's random state back. Build networks inside it."""
    device = device or torch.device("cpu")
    before = _random_state(device)
    _set_random_state(
        device,
        {kind: torch.Generator(kind).manual_seed(seed % 2**63).get_state() for kind in before},
    )
    try:
        yield
    finally:
        _set_random_state(device, before)


def train(
    network: nn.Module,
    batches: Callable[[np.random.Generator], Sequence[Batch]],
    loss: Callable[[Batch], Tensor],
    validate: Callable[[], float],
    schedule: Schedule,
    *,
    seed: int,
    description: str,
    resume: Path | None = None,
) -> History:
    """Train the parameters that require gradients; leave `network` at its best epoch, in evaluation mode.

    Args:
        network: Already on its device. Only parameters are kept and restored, not buffers.
        batches: One epoch's batches, shuffled with the generator; as many in every epoch.
        loss: A batch's loss.
        validate: The validation loss. It runs in evaluation mode, at full precision, without gradients.
        resume: A file for checkpoints. If it exists, training goes on from it and ends as an unbroken run
            would. The caller removes it once the result is safe.
    """
    run = _State(network, schedule)
    per_epoch = len(batches(np.random.default_rng(0)))
    steps = schedule.epochs * per_epoch
    with seeded(seed, run.device), torch.enable_grad():
        if resume is not None and resume.exists():
            run.load(resume)
            log.info(f"{description}: resuming at step {run.step:,} of at most {steps:,}.")
        saved_at = time.monotonic()
        with track(description, steps - run.step) as advance:
            while not run.finished:
                epoch = len(run.history.validation)
                network.train()
                shuffled = batches(np.random.default_rng([seed % 2**63, epoch]))
                for batch in shuffled[run.step - epoch * per_epoch :]:
                    run.learn(loss, batch, schedule.rate(run.step, steps))
                    advance(1)
                    if resume is not None and time.monotonic() - saved_at >= CHECKPOINT_SECONDS:
                        run.save(resume)
                        saved_at = time.monotonic()
                network.eval().zero_grad()
                with torch.no_grad():
                    run.end_epoch(per_epoch, float(validate()))
    checkpoint.put(network, run.best)
    return run.history


class _State:
    """Everything that a checkpoint holds."""

    def __init__(self, network: nn.Module, schedule: Schedule) -> None:
        self.network, self.schedule = network, schedule
        self.parameters = list(checkpoint.trained_parameters(network).values())
        self.device = self.parameters[0].device
        self.half = half_precision(self.device, schedule.float16)
        self.scaler = torch.GradScaler(self.device.type, enabled=self.half is torch.float16)
        self.optimizer = torch.optim.AdamW(self.parameters, weight_decay=schedule.weight_decay, fused=True)
        self.history = History()
        self.best: checkpoint.Weights = {}
        self.step = 0
        # A tensor, so that a GPU need not report back at every step.
        self.epoch_loss = torch.zeros((), device=self.device)

    @property
    def finished(self) -> bool:
        done = len(self.history.validation)
        return done > 0 and (
            done >= self.schedule.epochs or done - self.history.best_epoch >= self.schedule.patience
        )

    def learn(self, loss: Callable[[Batch], Tensor], batch: Batch, rate: float) -> None:
        self.optimizer.param_groups[0]["lr"] = rate
        self.optimizer.zero_grad()
        with torch.autocast(self.device.type, self.half, enabled=self.half is not None):
            value = loss(batch)
        self.scaler.scale(value).backward()
        if self.schedule.clip is not None:
            self.scaler.unscale_(self.optimizer)
            nn.utils.clip_grad_norm_(self.parameters, self.schedule.clip)
        self.scaler.step(self.optimizer)
        self.scaler.update()
        self.epoch_loss += value.detach()
        self.step += 1

    def end_epoch(self, steps: int, validation: float) -> None:
        if not math.isfinite(validation):
            raise DissensusError(
                f"Training diverged: the validation loss is {validation}. Lower the setting 'learning_rate'."
            )
        if validation < min(self.history.validation, default=math.inf):
            self.best = checkpoint.snapshot(self.network)
        self.history.training.append(float(self.epoch_loss) / steps)
        self.history.validation.append(validation)
        self.epoch_loss.zero_()

    def save(self, path: Path) -> None:
        moments = {
            f"{number}/{name}": value
            for number, state in self.optimizer.state_dict()["state"].items()
            for name, value in state.items()
        }
        groups: dict[str, Any] = {
            "weights": checkpoint.trained_parameters(self.network),
            "best": self.best,
            "optimizer": moments,
            "random": _random_state(self.device),
        }
        facts = {
            "step": self.step,
            "epoch_loss": float(self.epoch_loss),
            "history": self.history.to_dict(),
            "scaler": self.scaler.state_dict(),
        }
        checkpoint.write(path, groups, facts)

    def load(self, path: Path) -> None:
        facts = checkpoint.read_facts(path)
        self.step, self.history = facts["step"], History.from_dict(facts["history"])
        self.epoch_loss.fill_(facts["epoch_loss"])
        if facts["scaler"]:
            self.scaler.load_state_dict(facts["scaler"])
        checkpoint.put(self.network, checkpoint.read(path, "weights"))
        self.best = checkpoint.read(path, "best")
        moments: dict[int, checkpoint.Weights] = {}
        for key, value in checkpoint.read(path, "optimizer").items():
            number, name = key.split("/")
            moments.setdefault(int(number), {})[name] = value
        self.optimizer.load_state_dict(self.optimizer.state_dict() | {"state": moments})
        _set_random_state(self.device, checkpoint.read(path, "random"))


def _random_state(device: torch.device) -> dict[str, Tensor]:
    state = {"cpu": torch.get_rng_state()}
    if device.type != "cpu":
        state[device.type] = torch.get_device_module(device).get_rng_state(device)
    return state


def _set_random_state(device: torch.device, state: dict[str, Tensor]) -> None:
    torch.set_rng_state(state["cpu"])
    if device.type != "cpu" and device.type in state:
        torch.get_device_module(device).set_rng_state(state[device.type], device)
