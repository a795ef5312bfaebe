"""The pretrained network that a method tunes."""

from typing import Any

from dissensus.core.errors import DissensusError
from dissensus.encoders import Encoder, locate
from dissensus.encoders.pretrained import Source


def pinned(encoder: Encoder) -> Source:
    """Set the encoder's revision on first use, and hold it to that revision afterwards."""
    if encoder.name in (locate.ONNX_MINILM, *locate.OWN_REVISIONS):
        raise DissensusError(
            f"{encoder.name} runs on onnxruntime, and cannot be fine-tuned. The same model in trainable form "
            "is --encoder sentence-transformers/all-MiniLM-L6-v2."
        )
    revision = encoder.pinned_revision
    return Source(encoder.name, None if locate.is_folder(encoder.name) else revision)


def check_token_limit(max_tokens: int, config: Any, tokenizer: Any) -> None:
    longest = min(getattr(config, "max_position_embeddings", max_tokens), tokenizer.model_max_length)
    if max_tokens > longest:
        raise DissensusError(f"This model reads {longest} tokens at most. Lower the setting 'max_tokens'.")
