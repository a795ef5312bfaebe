"""What a method must provide, and how its settings are typed. `Model` adds what methods have in common."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from enum import Enum
from pathlib import Path
from typing import Any, ClassVar, Generic, NamedTuple, TypeVar, cast, get_args, get_origin, get_type_hints

import numpy as np

from dissensus.core.arrays import Bools, Floats
from dissensus.core.errors import DissensusError
from dissensus.core.estimate import Estimate
from dissensus.core.items import Items
from dissensus.core.messages import listed
from dissensus.core.predictions import Mixture, Predictions
from dissensus.core.ratings import Ratings
from dissensus.core.scale import Scale
from dissensus.core.schema import Schema
from dissensus.encoders import Encoder

S = TypeVar("S")


@dataclass(frozen=True, eq=False)
class Prior(Mixture):
    """With the texts that are unlike those of training, where the model can tell."""

    unfamiliar: Bools | None = None


class Ability(Enum):
    """What a method may do beyond predicting from a text. The value completes "This method cannot ..."."""

    POSTERIOR = "say how sure it is"
    RATERS = "predict for named raters or their groups"
    SIDE_INPUTS = "read verdicts, features or a second encoder"
    DISTILLING = "learn from unrated texts"
    NO_ENCODER = "go without an encoder"
    # It then needs no validation items, and trains on any that it is given.
    CROSS_FITTING = "predict its training items out of fold"


class Corpus(NamedTuple):
    items: Items
    teachers: tuple[Encoder, ...]


@dataclass(eq=False)
class Method(ABC, Generic[S]):
    """A way to learn from ratings. The constructor only holds settings.

    Attributes:
        name: Its entry in the registry; one class may serve several.
        settings: A frozen dataclass of type `settings_type`, whose fields `--set` can change.
        encoders: Loaded on first use, so a method that tunes its own network just takes the name. Only a
            method with `Ability.SIDE_INPUTS` gets more than one.
        panel_size: The panel that `p_disagree` speaks of.
        corpus: With `Ability.DISTILLING`: unrated texts for `fit` to learn from, and the teacher's encoders.
        worth: With `Ability.SIDE_INPUTS`: by input, how far held-out cross entropy rises without it.
    """

    name: str
    schema: Schema
    settings: S
    encoders: tuple[Encoder, ...]
    seed: int
    panel_size: int
    corpus: Corpus | None = None
    worth: dict[str, Estimate] = field(default_factory=dict, init=False)

    settings_type: ClassVar[type[Any]]
    abilities: ClassVar[frozenset[Ability]] = frozenset()

    @property
    def scale(self) -> Scale:
        return self.schema.scale

    @property
    def encoder(self) -> Encoder:
        return self.encoders[0]

    @abstractmethod
    def fit(self, training: Ratings, validation: Ratings | None, workspace: Path) -> Predictions:
        """Learn, and return held-out predictions: for `validation`, or out of fold for `training`.

        `validation` is None exactly when the method cross-fits; otherwise both share one list of raters.
        `workspace` is for checkpoints and weights. It may not exist yet, and may hold what an interrupted
        run with the same data and settings left. It lasts until the model is saved or dropped.
        """

    @abstractmethod
    def predict(self, items: Items) -> Predictions:
        """Predict for at least one item. No item's result depends on the others."""

    @abstractmethod
    def save(self, folder: Path) -> dict[str, Any]:
        """Write the weights, as safetensors, and return what the manifest should keep for `restore`."""

    @abstractmethod
    def restore(self, folder: Path, state: dict[str, Any]) -> None:
        """Undo `save`. The store has already checked every file against its digest."""

    def require(self, ability: Ability, purpose: str) -> None:
        if ability not in self.abilities:
            raise DissensusError(
                f"{purpose} needs a `mixture` model: the method {self.name!r} cannot {ability.value}."
            )

    def priors(self, items: Items) -> Prior:
        """With `Ability.POSTERIOR`: what the inputs say of each item, never learnt from its own ratings."""
        raise NotImplementedError

    def recognises(self, items: Items) -> Bools:
        """The copies of training texts that the weights give away, for a model that stored no `copy_keys`."""
        return np.zeros(len(items), dtype=bool)

    def knows_raters(self, raters: Sequence[str]) -> Bools:
        return np.zeros(len(raters), dtype=bool)

    def predict_raters(self, population: Predictions, raters: Sequence[str]) -> Floats:
        """With `Ability.RATERS`: row for row, a named rater's shares, given `predict`'s for everyone."""
        raise NotImplementedError

    def predict_jury(self, population: Predictions, jury: Sequence[str]) -> Predictions:
        """With `Ability.RATERS`: what a mix of groups would say, given `predict`'s for everyone."""
        raise NotImplementedError

    def details(self) -> list[str]:
        """Sentences about this fit, for the end of `train` and the model card."""
        return []

    def reveals(self) -> list[str]:
        """Sentences for the model card, on what the saved files give away."""
        return ["Its weights may have memorised parts of the texts and of their ratings."]


def build_settings(settings_type: type[S], given: Mapping[str, object]) -> S:
    """From strings, Python values or JSON. A field may be a scalar, a Literal, a tuple or optional."""
    hints, known = (
        get_type_hints(settings_type),
        {each.name: each for each in fields(cast(Any, settings_type))},
    )
    values = {}
    for key, value in given.items():
        setting = known.get(key.replace("-", "_"))
        if setting is None:
            raise DissensusError(f"This method has no setting {key!r}. It has {listed(known, most=30)}.")
        # Importing pydantic takes a tenth of a second, which a model with default settings is spared.
        if repr(value) != repr(setting.default):
            values[setting.name] = _validated(key, value, hints[setting.name])
    return settings_type(**values)


def require(holds: bool, setting: str, rule: str) -> None:
    """For a settings class's `__post_init__`."""
    if not holds:
        raise DissensusError(f"The setting {setting!r} must be {rule}.")


def _validated(key: str, value: object, hint: Any) -> Any:
    from pydantic import ConfigDict, TypeAdapter, ValidationError

    kinds = (hint, *get_args(hint))
    if type(None) in kinds and str(value).lower() == "none":
        return None
    typed = value
    if any(get_origin(kind) is tuple for kind in kinds) and not isinstance(value, list | tuple):
        typed = str(value).split(",")
    config = ConfigDict(allow_inf_nan=False, coerce_numbers_to_str=True)
    try:
        return TypeAdapter(hint, config=config).validate_python(typed)
    except ValidationError as error:
        cause = error.errors()[0]["msg"].removeprefix("Input ").partition(", unable")[0]
        raise DissensusError(f"The setting {key!r} {cause}, not {value!r}.") from None
