"""A Hugging Face sequence classifier as an encoder: its logits, and the vector that they are made from."""

from collections.abc import Sequence

import numpy as np
import torch
from transformers import AutoModelForSequenceClassification

from dissensus.core.errors import DissensusError
from dissensus.core.messages import option
from dissensus.core.progress import Advance
from dissensus.encoders.embedded import Embedded
from dissensus.encoders.onnx import MAX_CHARACTERS, MAX_TOKENS
from dissensus.encoders.pretrained import Source
from dissensus.encoders.sentence import in_batches


class ClassifierBackend:
    def __init__(self, name: str, revision: str | None) -> None:
        source = Source(name, revision)
        self.name, self.tokenizer = name, source.tokenizer()
        self.network = source.network(AutoModelForSequenceClassification).eval()
        self.network.to("cuda" if torch.cuda.is_available() else "cpu")
        self.limit = min(MAX_TOKENS, self.tokenizer.model_max_length)
        self.last_layer = [part for part in self.network.modules() if isinstance(part, torch.nn.Linear)][-1]

    def encode(self, texts: Sequence[str], advance: Advance) -> Embedded:
        return in_batches(self._encode_batch, [text[:MAX_CHARACTERS] for text in texts], advance)

    def _encode_batch(self, texts: list[str]) -> Embedded:
        if self.tokenizer.pad_token is None:
            raise self._unsuitable()
        tokens = self.tokenizer(
            texts, truncation=True, max_length=self.limit, padding=True, return_tensors="pt"
        )
        fed: list[torch.Tensor] = []
        with (
            torch.no_grad(),
            self.last_layer.register_forward_pre_hook(lambda _, given: fed.append(given[0])),
        ):
            logits = self.network(**tokens.to(self.network.device)).logits
        if len(fed) != 1 or fed[0].ndim != 2:
            raise self._unsuitable()
        uncut = self.tokenizer(texts, truncation=True, max_length=self.limit + 1)["input_ids"]
        too_long = np.array([len(ids) > self.limit for ids in uncut])
        return Embedded.of(fed[0].cpu().numpy(), None, too_long, logits.cpu().numpy())

    def _unsuitable(self) -> DissensusError:
        return DissensusError(
            f"The classifier {self.name!r} does not sum a text up in one vector, as those like BERT do. Run "
            f"it yourself, and pass its scores with {option('feature')}."
        )
