"""Load a network with transformers, at a pinned revision, whole or not at all."""

from functools import partial
from typing import Any, NamedTuple

import torch
from transformers import AutoConfig, AutoTokenizer

from dissensus.core.errors import DissensusError
from dissensus.core.messages import listed, option
from dissensus.encoders.locate import cache_first
from dissensus.encoders.quiet import quiet


class Source(NamedTuple):
    """A folder, or a commit of a model on the Hub."""

    name: str
    revision: str | None = None

    def config(self) -> Any:
        return self._load(AutoConfig, "config.json")

    def tokenizer(self) -> Any:
        tokenizer = self._load(AutoTokenizer, "tokenizer_config.json")
        # Given a folder without a vocabulary, transformers makes an empty tokenizer.
        if len(tokenizer) <= len(tokenizer.all_special_ids):
            raise DissensusError(f"{self.name} has no tokenizer files. Save the tokenizer beside the model.")
        return tokenizer

    def network(self, auto_type: Any, dtype: torch.dtype = torch.float32) -> Any:
        network, report = self._load(auto_type, "config.json", dtype=dtype, output_loading_info=True)
        # BERT's pooler is not used here, and many checkpoints leave it out.
        if missing := sorted(name for name in report["missing_keys"] if not name.startswith("pooler.")):
            raise DissensusError(
                f"{self.name} lacks weights that this method needs ({listed(missing, most=3)}). Give "
                f"{option('encoder')} another kind of model."
            )
        return network

    def _load(self, auto_type: Any, needed: str, **options: object) -> Any:
        load = partial(auto_type.from_pretrained, trust_remote_code=False, **options)
        try:
            with quiet():
                return cache_first(load, self.name, self.revision, needed)
        except Exception as error:  # Any of several libraries may be the one to refuse.
            cause = (str(error).strip() or type(error).__name__).splitlines()[0][:200]
            raise DissensusError(
                f"Could not load {self.name!r} with transformers. Give {option('encoder')} a model on the "
                f"Hugging Face Hub, or a folder from `save_pretrained`. ({cause})"
            ) from None
