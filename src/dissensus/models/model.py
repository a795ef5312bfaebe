"""A trained model, whatever its method: predict, save and load."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from importlib.metadata import version
from pathlib import Path
from typing import Any, Unpack, cast

import numpy as np
import polars as pl

from dissensus.core.arrays import Bools, Hashes
from dissensus.core.criteria import Criteria, stack
from dissensus.core.cuts import Cut, cuts_for
from dissensus.core.errors import Caveat, DissensusError
from dissensus.core.estimate import Estimate
from dissensus.core.items import Items
from dissensus.core.messages import option
from dissensus.core.options import PathArg, ReadOptions, Source, TableOptions
from dissensus.core.predictions import Predictions
from dissensus.core.ratings import Ratings
from dissensus.core.scale import Scale
from dissensus.core.schema import Schema
from dissensus.encoders import Encoder
from dissensus.models import copies, manifest, registry, store
from dissensus.models.arguments import items_to_predict, read_batches, refuse_together
from dissensus.models.assessment import Assessment, worth_blocks
from dissensus.models.card import write_card
from dissensus.models.constant import Constant
from dissensus.models.lexicon import Lexicon
from dissensus.models.method import Ability, Method, build_settings
from dissensus.models.needs import Gaps, title
from dissensus.models.sharing import sharing
from dissensus.reading import chosen_criteria
from dissensus.render.blocks import Block, Caution, Finding, Heading
from dissensus.stats import shares
from dissensus.stats.dirichlet import posterior


@dataclass(eq=False, repr=False)
class Model:
    """One criterion's model. Made by `dissensus.train` or `dissensus.load`.

    Attributes:
        held_out: The figures that training ended with.
        held_out_basis: Which items those figures come from, in a sentence.
        threshold: The predicted variance above which the disagree F1 expects disagreement.
        trained_on: The hashes of the texts that the model learnt from or was stopped on.
        known: The `copies.known_keys` of the same items. Formats 1 and 2 have none.
        withheld: What the training ratings could not teach, and is not predicted.
        caveats: Those of reading and training. A folder keeps them without their particulars.
        lexicon: Tells unfamiliar texts, for a method that cannot. Formats 1 and 2 have none.
        name: That of the folder that it was loaded from, if any.
    """

    method: Method[Any]
    schema: Schema
    constant: Constant
    threshold: float | None
    held_out: Assessment
    held_out_basis: str
    trained_on: Hashes
    data_size: dict[str, int]
    known: Hashes | None = None
    withheld: tuple[str, ...] = ()
    caveats: tuple[Caveat, ...] = ()
    lexicon: Lexicon | None = None
    name: str = ""

    def __repr__(self) -> str:
        return f"Model({self.description}; scale {self.scale})"

    def _repr_markdown_(self) -> str:
        return self.card

    @property
    def description(self) -> str:
        """Such as "mixture on all-MiniLM-L6-v2, with 6 judges and 1 feature"."""
        names = ["n-grams" if each.is_none else Path(each.name).name for each in self.method.encoders]
        judges = {each.name for each in self.schema.inputs if each.is_judge}
        counts = {"judge": len(judges), "feature": sum(not each.is_judge for each in self.schema.inputs)}
        side = " and ".join(f"{count:,} {noun}{'s' * (count > 1)}" for noun, count in counts.items() if count)
        read = [" and ".join(names)] if self.schema.has_text else []
        return f"{self.method.name} on {', with '.join([*read, side] if side else read)}"

    @property
    def scale(self) -> Scale:
        return self.schema.scale

    @property
    def panel_size(self) -> int:
        return self.method.panel_size

    @property
    def worth(self) -> dict[str, Estimate]:
        """By input, how far held-out cross entropy rises without it. Empty for a model of the text alone."""
        return self.method.worth

    @property
    def card(self) -> str:
        """The model card, in Markdown."""
        return open_models(self).card

    def facts(self) -> dict[str, str]:
        method, scale, schema = self.method, self.scale, self.schema
        text = ["a text and its context" if schema.has_context else "a text"] if schema.has_text else []
        encoders = (
            each.name + f" at revision {each.revision}" * bool(each.revision) for each in method.encoders
        )
        return {
            "Method": method.name,
            "Encoder": "; ".join(encoders),
            "Scale": ("" if scale.ordered else "nominal: ") + ", ".join(scale.levels),
            "Input": ", ".join(dict.fromkeys([*text, *map(title, schema.inputs)])),
            "Data": f"{self.data_size['items']:,} items with {self.data_size['ratings']:,} ratings",
            "Panel size for p_disagree": str(self.panel_size),
            "Seed": str(method.seed),
        }

    def summary(self) -> Iterator[Block]:
        """What `train` ends with, and the card holds."""
        yield from self.method.details()
        yield Heading("Held-out figures")
        yield self.held_out_basis
        yield from self.held_out.score_blocks()
        yield Finding(self.held_out.verdict)
        yield from worth_blocks(self.worth)
        yield from map(Caution, self.caveats)

    def without_particulars(self) -> "Model":
        """A caveat's particulars may quote the data, which a folder must not."""
        return replace(self, caveats=tuple(dict.fromkeys(Caveat(each.what) for each in self.caveats)))

    def predict(
        self,
        texts: "Sequence[str] | Source | Ratings",
        *,
        contexts: str | Sequence[str | None] | None = None,
        cut: Cut = None,
        jury: str | Sequence[str] = (),
        keep: Sequence[str] = (),
        **options: Unpack[TableOptions],
    ) -> Predictions:
        """Predict for a text, a list of them, a file, a frame or rated items.

        Args:
            cut: A level, for `p_majority`.
            jury: Groups of raters to predict for, each as `COLUMN=VALUE` or `COLUMN=VALUE:WEIGHT`.
            **options: The reading options, such as `verdicts=frame` or `feature={"name": matrix}`. Beside a
                list, its texts have the ids 1, 2 and so on.
        """
        predicted = open_models(self).predict(
            texts, contexts=contexts, cut=cut, jury=jury, keep=keep, **options
        )
        return predicted[self.schema.criterion]

    def predict_by_rater(self, source: Source, **options: Unpack[ReadOptions]) -> pl.DataFrame:
        """Each named rater's distribution for each item that the file or frame pairs them with."""
        return open_models(self).predict_by_rater(source, **options)

    def save(self, path: PathArg) -> None:
        """Write a folder, atomically. It may replace an earlier model, and nothing else."""
        open_models(self).save(path)

    def check_inputs(self, items: Items) -> None:
        """For a whole data set: refuse it if no item has some input, and log how many lack one."""
        open_models(self).check_inputs(items)

    def was_trained_on(self, items: Items) -> Bools:
        """Which items are copies of training items, in what the model reads of them."""
        if self.known is not None:
            return copies.are_known(items, self.schema, self.known)
        items = copies.as_read(items, self.schema)
        found = np.isin(items.text_keys, self.trained_on) | self.method.recognises(items)
        if self.schema.has_text:
            found |= np.any(
                [np.isin(each.text_keys, self.trained_on) for each in copies.respelt(items)], axis=0
            )
        return found & copies.can_be_known(items, replace(self.schema, inputs=()))

    def predict_items(self, items: Items, cut: Cut = None) -> Predictions:
        """An input may be blank for any of the items, or all; `check_inputs` tells the user."""
        step = None if cut is None else self.scale.cut_step(cut)
        if step is not None:
            self.method.require(Ability.POSTERIOR, option("cut"))
        if not len(items):
            raise DissensusError("There are no texts to predict.")
        predictions = self.method.predict(items if self.schema.has_context else items.without_context())
        if self.lexicon is not None:
            distrust = self.lexicon.distrust(items.frame["text"])
            predictions = replace(self.constant.blended(predictions, distrust), unfamiliar=distrust > 0)
        changes: dict[str, Any] = dict.fromkeys(self.withheld)
        if step is not None and predictions.mixture is not None:
            changes["p_majority"] = posterior.p_majority(predictions.mixture, step)
        withheld = [name for name in self.withheld if getattr(predictions, name) is not None]
        return replace(predictions, items=items.frame, blank=(*withheld, "unfamiliar"), **changes)

    def raters_table(self, population: Predictions) -> pl.DataFrame:
        """For items that each name a `rater`. Without an order, `predicted` is the mode."""
        self.method.require(Ability.RATERS, option("by_rater"))
        pairs = population.items
        by_level = self.method.predict_raters(population, pairs["rater"].to_list())
        steps = shares.median_step(by_level) if self.scale.ordered else by_level.argmax(axis=1)
        predicted = pl.Series("predicted", self.scale.levels).gather(steps)
        kept = pairs.drop("item", "text", "context", "rater")
        columns = pl.DataFrame(by_level, schema=self.scale.columns, orient="row")
        return pairs.select("item", "text", "rater").hstack(
            [*columns, predicted, *population.columns("unfamiliar"), *kept]
        )


class CriteriaPredictions(Criteria[Predictions]):
    """Each criterion's predictions for the same items."""

    def to_polars(self) -> pl.DataFrame:
        """The table that `dissensus predict` writes."""
        return item_by_item({name: each.to_polars() for name, each in self.items()})


class Models(Criteria[Model]):
    """What one folder holds: a model for each criterion, with one method and the same encoders."""

    def _repr_markdown_(self) -> str:
        return self.card

    @property
    def schemas(self) -> dict[str, Schema]:
        return {name: model.schema for name, model in self.items()}

    @property
    def scales(self) -> dict[str, Scale]:
        return {name: model.scale for name, model in self.items()}

    @property
    def encoders(self) -> tuple[Encoder, ...]:
        return tuple(dict.fromkeys(each for model in self.values() for each in model.method.encoders))

    @property
    def card(self) -> str:
        """The model card, in Markdown."""
        schema = next(iter(self.values())).schema
        held, one = ("training text", "a text") if schema.has_text else ("item id", "an id")
        reveals = [
            f"It holds no {held} as such, but it is not anonymous. It has a hash of each one, so anyone can "
            f"check whether {one} that they know was trained on.",
            *dict.fromkeys(sentence for model in self.values() for sentence in model.method.reveals()),
            *["It also holds hashes of the texts' words and word pieces."]
            * any(model.lexicon for model in self.values()),
        ]
        return write_card(
            {name: (each.facts(), each.without_particulars().summary()) for name, each in self.items()},
            reveals,
        )

    def summary(self) -> Iterator[Block]:
        for name, model in self.items():
            yield Heading(name) if len(self) > 1 else None
            yield from model.summary()

    def predict(
        self,
        texts: "Sequence[str] | Source | Ratings",
        *,
        contexts: str | Sequence[str | None] | None = None,
        cut: Cut = None,
        jury: str | Sequence[str] = (),
        keep: Sequence[str] = (),
        **options: Unpack[TableOptions],
    ) -> CriteriaPredictions:
        """As `Model.predict`, for each criterion."""
        refuse_together(cut, jury)
        reading = cast("ReadOptions", options)
        asked = Models(chosen_criteria(self, reading))
        items = items_to_predict(texts, contexts, keep, reading, asked.schemas)
        asked.check_inputs(items)
        return asked.predict_jury(items, jury) if jury else asked.predict_items(items, cut)

    def predict_by_rater(self, source: Source, **options: Unpack[ReadOptions]) -> pl.DataFrame:
        """As `Model.predict_by_rater`, with a row for each criterion."""
        asked = Models(chosen_criteria(self, options))
        pairs = Items.concat(list(read_batches(source, options, asked.schemas, by_rater=True)))
        asked.check_inputs(pairs)
        population = asked.predict_items(pairs)
        return item_by_item({name: model.raters_table(population[name]) for name, model in asked.items()})

    def save(self, path: PathArg) -> None:
        """Write a folder, atomically. It may replace an earlier model, and nothing else."""
        store.write_folder(path, self._write_files, self.card)

    def check_inputs(self, items: Items) -> None:
        gaps = Gaps(list(self.schemas.values()))
        gaps.count(items)
        gaps.report()

    def predict_items(self, items: Items, cut: Cut = None) -> CriteriaPredictions:
        """Each text is encoded once. A criterion that the cut does not suit gets no `p_majority`."""
        cuts = cuts_for(self.scales, cut)
        with sharing(self.encoders, len(self)):
            return CriteriaPredictions(
                {name: model.predict_items(items, cut=cuts[name]) for name, model in self.items()}
            )

    def predict_jury(self, items: Items, jury: str | Sequence[str]) -> CriteriaPredictions:
        for model in self.values():
            model.method.require(Ability.RATERS, option("jury"))
        pool, seats = self.predict_items(items), [jury] if isinstance(jury, str) else jury
        return CriteriaPredictions({name: self[name].method.predict_jury(pool[name], seats) for name in self})

    def _write_files(self, folder: Path) -> dict[str, Any]:
        method = max(self.values(), key=lambda model: model.schema.has_text).method
        criteria = [
            _write_criterion(model, store.criterion_folder(folder, number, len(self)))
            for number, model in enumerate(self.values())
        ]
        return {
            "written_by": f"dissensus {version('dissensus')}",
            "method": method.name,
            "encoders": [encoder.to_dict() for encoder in method.encoders],
            "settings": asdict(method.settings),
            "seed": method.seed,
            "criteria": criteria,
        }


def load(path: PathArg) -> Model | Models:
    """Open a saved model; with several criteria, a mapping of them. Loading runs nothing from the folder.

    >>> import tempfile, dissensus
    >>> table = pl.DataFrame({"text": [f"note {n}" for n in range(12)], "ratings": [[1, 2], [2, 2]] * 6})
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     dissensus.train(table, encoder="none").save(folder)
    ...     load(folder)
    Model(mixture on n-grams; scale 1 < 2)
    """
    return _open_folder(Path(path)).unwrapped()


def open_models(model: "Model | Criteria[Model] | PathArg") -> Models:
    """What a workflow was given, as each criterion's model."""
    if isinstance(model, Model):
        return Models({model.schema.criterion: model})
    return Models(model) if isinstance(model, Criteria) else _open_folder(Path(model))


def item_by_item(tables: Mapping[str, pl.DataFrame]) -> pl.DataFrame:
    """The criteria's tables of the same items, with an item's rows together whatever the batches were."""
    table = stack(tables)
    return table[np.arange(table.height).reshape(len(tables), -1).T.ravel()] if len(tables) > 1 else table


def _write_criterion(model: Model, folder: Path) -> manifest.Entry:
    folder.mkdir(exist_ok=True)
    known = {} if model.known is None else {"known": model.known}
    store.write_arrays(folder / store.TRAINED_ON, {"hashes": model.trained_on} | known)
    return manifest.schema_entry(model.schema) | {
        "panel_size": model.panel_size,
        "disagree_threshold": model.threshold,
        "constant": model.constant.to_dict(),
        "data_size": model.data_size,
        "held_out": model.held_out.to_dict(),
        "held_out_basis": model.held_out_basis,
        "withheld": model.withheld,
        "caveats": [each.what for each in model.without_particulars().caveats],
        "lexicon": model.lexicon and model.lexicon.save(folder),
        "state": model.method.save(folder),
    }


def _open_folder(path: Path) -> Models:
    try:
        saved = store.read_manifest(path)
        encoders = tuple(map(Encoder.from_dict, saved["encoders"]))
        folders = [
            store.criterion_folder(path.resolve(), number, len(saved["criteria"]))
            for number in range(len(saved["criteria"]))
        ]
        models = [
            replace(_read_criterion(saved, entry, encoders, folder), name=path.resolve().name)
            for entry, folder in zip(saved["criteria"], folders, strict=True)
        ]
        if not models or not encoders:
            raise KeyError("criteria" if encoders else "encoders")
    except (LookupError, TypeError, AttributeError, FileNotFoundError) as error:
        raise store.damaged(path, f"its manifest lacks an entry or has a wrong one ({error})") from None
    return Models({model.schema.criterion: model for model in models})


def _read_criterion(
    saved: manifest.Entry, entry: manifest.Entry, encoders: tuple[Encoder, ...], folder: Path
) -> Model:
    schema = manifest.read_schema(entry)
    method_type = registry.method_type(saved["method"])
    settings = build_settings(method_type.settings_type, saved["settings"])
    method = method_type(saved["method"], schema, settings, encoders, saved["seed"], entry["panel_size"])
    method.restore(folder, entry["state"])
    trained_on = store.trained_on(folder)
    return Model(
        method,
        schema,
        Constant.from_dict(entry["constant"]),
        entry["disagree_threshold"],
        Assessment.from_dict(entry["held_out"]),
        entry["held_out_basis"],
        trained_on["hashes"],
        entry["data_size"],
        trained_on.get("known"),
        tuple(entry["withheld"]),
        tuple(map(Caveat, entry["caveats"])),
        Lexicon.restore(folder, entry["lexicon"]) if entry.get("lexicon") else None,
    )
