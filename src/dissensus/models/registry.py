"""The table of methods. Nothing is imported until a method is used."""

from typing import TYPE_CHECKING, Any

from dissensus.core.errors import DissensusError, require_extra
from dissensus.core.messages import listed

if TYPE_CHECKING:
    from dissensus.models.method import Method

DEFAULT_METHOD = "mixture"
PAPER_OBJECTIVES = ("binary-ce", "variance", "emd", "emd-mse", "cumulative-ce", "kl")
# Each method, and the encoder that it has unless given another.
METHODS = {
    **dict.fromkeys((DEFAULT_METHOD, *PAPER_OBJECTIVES), "minilm"),
    **dict.fromkeys(("majority", "soft", "ensemble"), "google-bert/bert-base-uncased"),
    "instruct": "google/flan-t5-small",
}


def check_method(name: str) -> str:
    if name not in METHODS:
        raise DissensusError(f"There is no method {name!r}. Choose from {listed(METHODS)}.")
    return name


def method_type(name: str) -> "type[Method[Any]]":
    if check_method(name) == DEFAULT_METHOD:
        from dissensus.models.default.method import MixtureMethod

        return MixtureMethod
    require_extra("torch", f"The method {name!r}")
    if name in PAPER_OBJECTIVES:
        from dissensus.models.neural.heads import FrozenHead

        return FrozenHead
    if name == "instruct":
        from dissensus.models.neural.generative import Instruct

        return Instruct
    from dissensus.models.neural.classifier import Ensemble, Majority, Soft

    tuned: dict[str, type[Method[Any]]] = {"majority": Majority, "soft": Soft, "ensemble": Ensemble}
    return tuned[name]
