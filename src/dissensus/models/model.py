"""A trained model, whatever its method: predict, save and load."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from importlib.metadata import version
from pathlib import Path
from typing import Any, Unpack, cast

import numpy as np
import polars as pl
from numpy.typing import NDArray
from safetensors.numpy import load_file, save_file

from dissensus.core.criteria import Criteria
from dissensus.core.errors import DissensusError, warn
from dissensus.core.items import Items
from dissensus.core.options import PathArg, ReadOptions, Source, TableOptions
from dissensus.core.predictions import QUANTITIES, Predictions
from dissensus.core.ratings import Ratings
from dissensus.core.scale import Scale
from dissensus.core.schema import Columns, Schema
from dissensus.encoders import Encoder
from dissensus.models import registry, store
from dissensus.models.assessment import Assessment
from dissensus.models.card import write_card
from dissensus.models.constant import Constant
from dissensus.models.method import Ability, Method
from dissensus.models.settings import build_settings
from dissensus.reading import iter_items
from dissensus.stats import shares
from dissensus.stats.dirichlet import posterior

_TRAINED_ON = "trained-on.safetensors"


@dataclass(eq=False, repr=False)
class Model:
    """Made by `dissensus.train` or `dissensus.load`.

    Attributes:
        held_out: The figures that training ended with.
        held_out_basis: Which items those figures come from, in a sentence.
        threshold: The predicted variance above which the disagree F1 expects disagreement.
        trained_on: The hashes of the texts that the model learnt from or was stopped on.
    """

    method: Method[Any]
    schema: Schema
    constant: Constant
    threshold: float | None
    held_out: Assessment
    held_out_basis: str
    trained_on: NDArray[np.uint64]
    data_size: dict[str, int]

    def __repr__(self) -> str:
        return f"Model(method {self.method.name}, encoder {self.method.encoder.name}, scale {self.scale})"

    @property
    def scale(self) -> Scale:
        return self.schema.scale

    @property
    def panel_size(self) -> int:
        return self.method.panel_size

    @property
    def card(self) -> str:
        """The model card, in Markdown."""
        return write_card(self)

    def predict(
        self,
        texts: "Sequence[str] | Source | Ratings",
        *,
        contexts: Sequence[str | None] | None = None,
        cut: str | float | None = None,
        keep: Sequence[str] = (),
        **options: Unpack[TableOptions],
    ) -> Predictions:
        """Predict for a list of texts, a file, a frame or rated items. `cut` adds `p_majority`."""
        if isinstance(texts, str) and not os.path.exists(texts):  # noqa: PTH110 (a long text is no OSError here)
            raise DissensusError(f"There is no file {texts[:80]!r}. To predict one text, put it in a list.")
        if isinstance(texts, Ratings):
            texts = (
                texts.items if self.schema.has_context and texts.has_context else texts.items.drop("context")
            )
        if _is_file_or_frame(texts):
            if contexts is not None:
                raise DissensusError(
                    "`contexts` goes with a list of texts. For a table, name its column in `text`."
                )
            items = Items.concat(list(self.read_items(texts, cast("ReadOptions", options), keep=keep)))
        else:
            if keep or options:
                raise DissensusError("`keep` and the reading options go with a file or a frame, not a list.")
            items = _items_from_lists(list(cast("Sequence[str]", texts)), contexts)
            if self.schema.has_context and contexts is None:
                warn("This model was trained with contexts, and got none. Pass them as `contexts`.")
            if contexts is not None and not self.schema.has_context:
                warn("This model was trained without contexts, so it ignores them.")
        return self.predict_items(items, cut)

    def predict_by_rater(self, source: Source, **options: Unpack[ReadOptions]) -> pl.DataFrame:
        """Each named rater's distribution for each item that the file or frame pairs them with."""
        pairs = Items.concat(list(self.read_items(source, options, by_rater=True)))
        return self.predict_pairs(pairs)[0]

    def save(self, path: PathArg) -> None:
        """Write a folder, atomically. It may replace an earlier model, and nothing else."""
        store.write_folder(path, self._write_files, self.card)

    def read_items(
        self, source: Source, options: ReadOptions, *, keep: Sequence[str] = (), by_rater: bool = False
    ) -> Iterator[Items]:
        written = {*self.scale.columns, *QUANTITIES, "predicted"}
        if clashes := written.intersection(keep):
            raise DissensusError(
                f"--keep {min(clashes)} would collide with a predicted column. Rename it first."
            )
        return iter_items(source, options, like=self.schema, keep=keep, by_rater=by_rater)

    def predict_items(self, items: Items, cut: str | float | None = None) -> Predictions:
        step = None if cut is None else self.scale.cut_step(cut)
        if step is not None:
            self.method.require(Ability.POSTERIOR, "--cut")
        if not len(items):
            raise DissensusError("There are no texts to predict.")
        predictions = self.method.predict(items if self.schema.has_context else items.without_context())
        if step is None or predictions.mixture is None:
            return replace(predictions, items=items.frame)
        return replace(
            predictions, items=items.frame, p_majority=posterior.p_majority(predictions.mixture, step)
        )

    def predict_pairs(self, items: Items) -> tuple[pl.DataFrame, Predictions]:
        """The raters' table and the population's predictions. Without an order, `predicted` is the mode."""
        self.method.require(Ability.RATERS, "--by-rater")
        population, pairs = self.predict_items(items), items.frame
        by_level = self.method.predict_raters(population, pairs["rater"].to_list())
        steps = shares.median_step(by_level) if self.scale.ordered else by_level.argmax(axis=1)
        predicted = pl.Series("predicted", self.scale.levels).gather(steps)
        kept = pairs.drop("item", "text", "context", "rater")
        columns = pl.DataFrame(by_level, schema=self.scale.columns, orient="row")
        return pairs.select("item", "text", "rater").hstack([*columns, predicted, *kept]), population

    def _write_files(self, folder: Path) -> dict[str, Any]:
        save_file({"hashes": self.trained_on}, folder / _TRAINED_ON)
        state = self.method.save(folder)
        return {
            "written_by": f"dissensus {version('dissensus')}",
            "method": self.method.name,
            "scale": self.scale.to_dict(),
            "columns": asdict(self.schema.columns),
            "has_context": self.schema.has_context,
            "encoder": {"name": self.method.encoder.name, "revision": self.method.encoder.revision},
            "settings": asdict(self.method.settings),
            "seed": self.method.seed,
            "panel_size": self.panel_size,
            "disagree_threshold": self.threshold,
            "constant": asdict(self.constant),
            "data_size": self.data_size,
            "held_out": self.held_out.to_dict(),
            "held_out_basis": self.held_out_basis,
            "state": state,
        }


def load(path: PathArg) -> Model:
    """Open a saved model. It holds only data: loading runs none of its content."""
    folder = Path(path).resolve()
    manifest = store.read_manifest(Path(path))
    try:
        return _assemble(folder, manifest)
    except (KeyError, TypeError, AttributeError) as error:
        raise store.damaged(Path(path), f"its manifest lacks an entry or has a wrong one ({error})") from None


def _assemble(folder: Path, manifest: dict[str, Any]) -> Model:
    scale = Scale.from_dict(manifest["scale"])
    method_type = registry.method_type(manifest["method"])
    method = method_type(
        manifest["method"],
        scale,
        build_settings(method_type.settings_type, manifest["settings"]),
        Encoder(manifest["encoder"]["name"], manifest["encoder"]["revision"]),
        manifest["seed"],
        manifest["panel_size"],
    )
    method.restore(folder, manifest["state"])
    columns: dict[str, Any] = {
        name: tuple(value) if isinstance(value, list) else value
        for name, value in manifest["columns"].items()
    }
    return Model(
        method,
        Schema(scale, Columns(**columns), manifest["has_context"]),
        Constant(**manifest["constant"]),
        manifest["disagree_threshold"],
        Assessment.from_dict(manifest["held_out"]),
        manifest["held_out_basis"],
        load_file(folder / _TRAINED_ON)["hashes"],
        manifest["data_size"],
    )


def _is_file_or_frame(source: object) -> bool:
    if isinstance(source, list | tuple):
        return any(isinstance(one, os.PathLike) for one in source)
    return isinstance(source, str | os.PathLike) or hasattr(type(source), "columns")


def _items_from_lists(texts: list[str], contexts: Sequence[str | None] | None) -> Items:
    if isinstance(contexts, str):
        raise DissensusError("`contexts` takes a list, with one context for each text.")
    contexts = [""] * len(texts) if contexts is None else ["" if each is None else each for each in contexts]
    if len(contexts) != len(texts):
        raise DissensusError(f"There are {len(texts)} texts and {len(contexts)} contexts. Give one for each.")
    for position, pair in enumerate(zip(texts, contexts, strict=True)):
        if not all(isinstance(part, str) for part in pair):
            raise DissensusError(f"The text or context at position {position} is not a string: {pair!r:.80}.")
    return Items.of_texts(texts, contexts)


def open_models(model: "Model | Criteria[Model] | PathArg") -> Criteria[Model]:
    """What a workflow was given, as each criterion's model."""
    opened = model if isinstance(model, Model | Criteria) else load(model)
    return opened if isinstance(opened, Criteria) else Criteria({opened.schema.criterion: opened})
