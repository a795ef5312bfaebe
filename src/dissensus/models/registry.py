"""The table of methods. Nothing is imported until a method is used."""

import importlib
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from dissensus.core.errors import DissensusError, require_extra
from dissensus.core.messages import listed

if TYPE_CHECKING:
    from dissensus.models.method import Method

DEFAULT_METHOD = "mixture"
_MINILM = "minilm"
_BERT = "google-bert/bert-base-uncased"


@dataclass(frozen=True)
class Entry:
    location: str
    default_encoder: str
    extra: str | None = "torch"


PAPER_OBJECTIVES = ("binary-ce", "variance", "emd", "emd-mse", "cumulative-ce", "kl")

METHODS = {
    "mixture": Entry("default.method:MixtureMethod", _MINILM, extra=None),
    **dict.fromkeys(PAPER_OBJECTIVES, Entry("neural.heads:FrozenHead", _MINILM)),
    "majority": Entry("neural.finetuned:Majority", _BERT),
    "soft": Entry("neural.finetuned:Soft", _BERT),
    "ensemble": Entry("neural.ensemble:Ensemble", _BERT),
    "instruct": Entry("neural.instruct:Instruct", "google/flan-t5-small"),
}


def entry(name: str) -> Entry:
    if name not in METHODS:
        raise DissensusError(f"There is no method {name!r}. Choose from {listed(METHODS)}.")
    return METHODS[name]


def method_type(name: str) -> "type[Method[Any]]":
    found = entry(name)
    if found.extra:
        require_extra(found.extra, f"The method {name!r}")
    module, _, attribute = found.location.partition(":")
    return getattr(importlib.import_module(f"dissensus.models.{module}"), attribute)
