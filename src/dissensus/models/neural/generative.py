"""`instruct`: a generative model with LoRA adapters, whose logits are the labels' log-likelihoods."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl
import torch
from peft import LoraConfig, inject_adapter_in_model
from torch import Tensor, nn
from transformers import AutoModelForCausalLM, AutoModelForSeq2SeqLM
from transformers.pytorch_utils import Conv1D

from dissensus.core.errors import DissensusError
from dissensus.core.messages import option
from dissensus.core.scale import Scale
from dissensus.encoders.pretrained import Source
from dissensus.models.method import require
from dissensus.models.neural import loop
from dissensus.models.neural.prompts import Prompter, Wording
from dissensus.models.neural.submodels import SubModels, SubModelSettings
from dissensus.models.neural.tuning import (
    TextNetwork,
    Tokenized,
    Tokens,
    TuningSettings,
    check_token_limit,
    pinned,
)


@dataclass(frozen=True)
class GenerativeSettings(TuningSettings, Wording):
    rank: int = 8
    alpha: float = 16.0
    # Hold the frozen base in bfloat16, which halves its memory.
    half_base: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        require(self.rank >= 1, "rank", "at least 1")
        require(self.alpha > 0, "alpha", "above 0")
        require(self.text is None or "{text}" in self.text, "text", "a line with {text} where the text goes")


class LabelScorer(TextNetwork):
    """The prompt is read once for all the labels, and logits are computed only where a label has a token.

    Scoring a label takes the model's output after each of its prefixes. A *branch* is a run of tokens that
    follows the prompt; labels that differ only in their last token are scored on the same one.
    """

    def __init__(
        self, source: Source, scale: Scale, settings: GenerativeSettings, with_context: bool, seed: int
    ) -> None:
        super().__init__()
        config, tokenizer = source.config(), source.tokenizer()
        self.causal, self.with_context = not config.is_encoder_decoder, with_context
        if self.causal and not any(
            name.endswith(("ForCausalLM", "LMHeadModel")) for name in config.architectures or ["ForCausalLM"]
        ):
            raise DissensusError(
                f"`instruct` needs a generative model, and {source.name} is not one. Try "
                f"{option(encoder='google/flan-t5-small')} or HuggingFaceTB/SmolLM2-135M-Instruct."
            )
        check_token_limit(settings.max_tokens, config, tokenizer)
        self.survives_float16 = "t5" not in config.model_type
        self.filler = tokenizer.pad_token_id or 0

        template = settings.template(scale, with_context)
        self.prompter = Prompter(template, tokenizer, settings.max_tokens, self.causal)
        self.labels = self.prompter.labels(settings.label_names(scale), after=template)
        self.branches = _branches(self.labels)
        if self.causal:
            check_token_limit(settings.max_tokens + max(map(len, self.branches)), config, tokenizer)

        auto_type = AutoModelForCausalLM if self.causal else AutoModelForSeq2SeqLM
        with loop.seeded(seed):
            self.model = source.network(auto_type, torch.bfloat16 if settings.half_base else torch.float32)
            _add_adapter(self.model, settings)
        self.to(loop.choose_device()).eval()

    def train(self, mode: bool = True) -> "LabelScorer":
        """The base is frozen, so its dropout stays off."""
        return super().train(False)

    def tokenize(self, items: pl.DataFrame) -> Tokenized:
        contexts = items["context"] if self.with_context else [""] * items.height
        rows = list(zip(items["text"], contexts, strict=True))
        prompts = {row: self.prompter.prompt(*row) for row in set(rows)}
        return Tokenized.of([prompts[row][0] for row in rows], [prompts[row][1] for row in rows])

    def forward(self, batch: Sequence[Tokens]) -> Tensor:
        width = max(map(len, self.branches))
        padded = [[*branch, *[self.filler] * (width - len(branch))] for branch in self.branches]
        branches = torch.tensor(padded * len(batch), dtype=torch.long, device=self.device)
        logits = self._continue(batch, branches) if self.causal else self._decode(batch, branches)
        likelihoods = logits.float().log_softmax(-1).unflatten(0, (len(batch), len(self.branches)))

        owners, *places = torch.tensor(self._places(), device=self.device).T
        scores = torch.zeros(len(batch), len(self.labels), device=self.device)
        return scores.index_add(1, owners, likelihoods[:, *places])

    def _places(self) -> list[tuple[int, int, int, int]]:
        """For every token of every label: the label, a branch that leads to it, its position, itself."""
        places = []
        for number, label in enumerate(self.labels):
            branch = next(n for n, run in enumerate(self.branches) if run[: len(label) - 1] == label[:-1])
            places += [(number, branch, position, token) for position, token in enumerate(label)]
        return places

    def _decode(self, batch: Sequence[Tokens], branches: Tensor) -> Tensor:
        tokens, mask = self.padded(batch, self.filler)
        states = self.model.get_encoder()(input_ids=tokens, attention_mask=mask).last_hidden_state
        start = branches.new_full((len(branches), 1), self.model.generation_config.decoder_start_token_id)
        return self.model(
            encoder_outputs=(states.repeat_interleave(len(self.branches), dim=0),),
            attention_mask=mask.repeat_interleave(len(self.branches), dim=0),
            decoder_input_ids=torch.cat([start, branches], dim=1),
            use_cache=False,
        ).logits

    def _continue(self, batch: Sequence[Tokens], branches: Tensor) -> Tensor:
        # Padding on the left ends every prompt in the last column.
        tokens, mask = self.padded(batch, self.filler, left=True)
        count = len(self.branches)
        longer = torch.cat([mask.repeat_interleave(count, dim=0), torch.ones_like(branches)], dim=1)
        if count == 1:
            return self._run(torch.cat([tokens, branches], dim=1), longer, branches.shape[1] + 1).logits
        prompted = self._run(tokens, mask, 1, use_cache=True)
        # transformers renamed the cache during version 5.
        name = "cache" if "cache" in prompted else "past_key_values"
        prompted[name].batch_repeat_interleave(count)
        rest = self._run(branches, longer, branches.shape[1], use_cache=True, **{name: prompted[name]})
        return torch.cat([prompted.logits.repeat_interleave(count, dim=0), rest.logits], dim=1)

    def _run(self, tokens: Tensor, mask: Tensor, last: int, use_cache: bool = False, **cache: Any) -> Any:
        positions = (mask.cumsum(1) - 1).clamp(min=0)[:, -tokens.shape[1] :]
        output = self.model(
            input_ids=tokens,
            attention_mask=mask,
            position_ids=positions,
            logits_to_keep=last,
            use_cache=use_cache,
            **cache,
        )
        # A few architectures ignore `logits_to_keep`.
        output.logits = output.logits[:, -last:]
        return output


def _branches(labels: list[Tokens]) -> list[Tokens]:
    """The fewest runs of tokens such that each label, less its last token, starts one of them."""
    runs = sorted({label[:-1] for label in labels})
    return [run for run in runs if not any(other != run and other[: len(run)] == run for other in runs)]


def _add_adapter(model: nn.Module, settings: GenerativeSettings) -> None:
    config = LoraConfig(
        r=settings.rank,
        lora_alpha=settings.alpha,
        target_modules="all-linear",
        fan_in_fan_out=any(isinstance(part, Conv1D) for part in model.modules()),
    )
    inject_adapter_in_model(config, model)
    for parameter in model.parameters():
        if parameter.requires_grad:
            parameter.data = parameter.data.float()


@dataclass(frozen=True)
class InstructSettings(SubModelSettings, GenerativeSettings):
    epochs: int = 1
    learning_rate: float = 1e-3
    max_tokens: int = 192


class Instruct(SubModels[InstructSettings]):
    """A saved model holds only the adapters. The manifest names the base and its revision."""

    settings_type = InstructSettings

    def _build(self, saved: Path | None) -> LabelScorer:
        return LabelScorer(pinned(self.encoder), self.scale, self.settings, self.with_context, self.seed)
