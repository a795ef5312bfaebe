"""The default method: scores of each item's inputs, then a Dirichlet mixture that they gate."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from safetensors.numpy import load_file

from dissensus.core.arrays import Bools, Floats, Hashes, Ints
from dissensus.core.errors import DissensusError, warn
from dissensus.core.estimate import Estimate
from dissensus.core.items import Items
from dissensus.core.messages import COLUMN, listed, option
from dissensus.core.predictions import Mixture, Predictions
from dissensus.core.ratings import Ratings
from dissensus.models.copies import as_read
from dissensus.models.default import distil
from dissensus.models.default.columns import ColumnGroup, InputColumns
from dissensus.models.default.diagnostics import input_worth, leaking_inputs
from dissensus.models.default.familiarity import Familiarity, Novelty
from dissensus.models.default.groups import GroupEffects
from dissensus.models.default.heads import Combiner, fit_heads, heads_from_arrays, heads_to_arrays
from dissensus.models.default.kernels import vectors_of
from dissensus.models.default.raters import RaterEffects
from dissensus.models.default.targets import FOLDS, Targets
from dissensus.models.default.texts import TextColumns, Texts
from dissensus.models.method import Ability, Method, Prior, require
from dissensus.models.needs import has_words, title
from dissensus.models.outputs import from_mixture
from dissensus.models.store import write_arrays
from dissensus.stats.dirichlet.gate import DIRECTIONS, GatedMixture
from dissensus.stats.dirichlet.posterior import expected_shares


@dataclass(frozen=True)
class MixtureSettings:
    components: int = DIRECTIONS
    landmarks: int = 2048
    check_leaks: bool = True

    def __post_init__(self) -> None:
        require(1 <= self.components <= 64, "components", "from 1 to 64")
        require(1 <= self.landmarks <= 8192, "landmarks", "from 1 to 8192")


@dataclass(frozen=True, eq=False)
class OutOfFold:
    """Each training text's fold, and its columns from regressions that never saw that fold.

    Verdicts and features are not kept: they are read anew, since equal texts may differ in them.
    """

    hashes: Hashes  # sorted
    folds: Ints
    scores: Floats


class MixtureMethod(Method[MixtureSettings]):
    """Where the text's scores are all that there is, they gate the mixture themselves, with no `combiner`."""

    settings_type = MixtureSettings
    abilities = frozenset(Ability)

    texts: TextColumns | None
    inputs: InputColumns
    combiner: Combiner | None
    heads: list[GatedMixture]
    out_of_fold: OutOfFold
    raters: RaterEffects | None
    groups: GroupEffects
    distilled: int
    familiarity: Familiarity | None
    # The mixture's weights over all the training items.
    average: Floats

    def fit(self, training: Ratings, validation: Ratings | None, workspace: Path) -> Predictions:
        targets, items = Targets.of(training, self.seed), training.units
        side = self._fit_inputs(training, targets)
        blocks, truncated = self._fit_texts(training, targets)
        hashes, first = np.unique(items.text_keys, return_index=True)
        of_texts = np.hstack([np.zeros((len(items), 0)), *(block.values for block in blocks)])
        self.out_of_fold = OutOfFold(hashes, targets.folds[first], of_texts[first].astype(np.float32))

        blocks = [block._replace(values=self._where_worded(block.values, items)) for block in blocks] + side
        columns = np.hstack([block.values for block in blocks])
        self.combiner, scores, weights = None, columns, None
        if side or len(blocks) > 1:
            self.combiner, scores, weights = Combiner.fit(blocks, targets)
        self.heads = fit_heads(training, scores, targets.folds, self.settings.components, self.seed, weights)

        if side or len(self.encoders) > 1:
            self.worth = input_worth(blocks, training, targets.folds, self._mixture, self.seed)
        held_out = self._mixture(columns, targets.folds)
        self.average = held_out.weights.mean(axis=0)
        self.raters = RaterEffects.fit(training, held_out) if training.raters else None
        self.groups = GroupEffects.fit(training, expected_shares(held_out))
        return from_mixture(held_out, self.scale, training.items, self.panel_size, truncated)

    def predict(self, items: Items) -> Predictions:
        last, truncated, distrust = np.full(len(items), FOLDS), None, None
        of_texts: Floats = np.zeros((len(items), 0))
        if self.texts is not None:
            texts = self._embed(items)
            ((of_texts,), novelty), truncated = self.texts(texts), texts.truncated
            distrust = self._distrust(novelty, items)
        mixture = self._widened(of_texts, items, last, distrust)
        predictions = from_mixture(mixture, self.scale, items.frame, self.panel_size, truncated)
        return replace(predictions, unfamiliar=None if distrust is None else distrust > 0)

    def priors(self, items: Items) -> Prior:
        """For a training item, that is what was learnt without its fold."""
        items, known = as_read(items, self.schema), self.out_of_fold
        row = np.searchsorted(known.hashes, items.text_keys).clip(max=len(known.hashes) - 1)
        new, distrust = known.hashes[row] != items.text_keys, np.zeros(len(items))
        of_texts, fits = known.scores[row].astype(float), np.where(new, FOLDS, known.folds[row])
        if self.texts is not None and new.any():
            unseen = Items(items.frame.filter(new))
            (of_texts[new],), novelty = self.texts(self._embed(unseen))
            distrust[new] = self._distrust(novelty, unseen) if self.familiarity else 0
        mixture = self._widened(of_texts, items, fits, distrust)
        return Prior(mixture.weights, mixture.alphas, unfamiliar=distrust > 0 if self.familiarity else None)

    def recognises(self, items: Items) -> Bools:
        # A distilled model's n-grams are also those of texts that nobody rated.
        if self.texts is None or self.distilled:
            return super().recognises(items)
        return self.texts.first.recognises(
            items.frame, lambda rows: vectors_of(self._embed(items.take(rows)).embedded[0])
        )

    def knows_raters(self, raters: Sequence[str]) -> Bools:
        return super().knows_raters(raters) if self.raters is None else self.raters.knows(raters)

    def predict_raters(self, population: Predictions, raters: Sequence[str]) -> Floats:
        if self.raters is None:
            raise DissensusError(
                f"This model was trained without rater ids. Train it again with {option(rater=COLUMN)}."
            )
        assert population.mixture is not None
        return self.raters.shares(population.mixture, raters)

    def predict_jury(self, population: Predictions, jury: Sequence[str]) -> Predictions:
        return self.groups.predict(population, jury)

    def save(self, folder: Path) -> dict[str, Any]:
        known = self.out_of_fold
        parts = {
            "scorer": self.texts and self.texts.to_arrays(),
            "side": self.combiner and self.combiner.to_arrays() | self.inputs.to_arrays(),
            "heads": heads_to_arrays(self.heads),
            "out-of-fold": {"hashes": known.hashes, "folds": known.folds, "scores": known.scores},
        }
        for part, arrays in parts.items():
            if arrays:
                write_arrays(folder / f"{part}.safetensors", arrays)
        return {
            "combined": self.combiner is not None,
            "distilled": self.distilled,
            "familiarity": self.familiarity
            and self.familiarity.to_dict() | {"average": self.average.tolist()},
            "worth": {name: [each.value, each.low, each.high] for name, each in self.worth.items()},
            "raters": None if self.raters is None else self.raters.save(folder),
            "groups": self.groups.save(folder),
        }

    def restore(self, folder: Path, state: dict[str, Any]) -> None:
        self.texts = None
        if self.schema.has_text:
            self.texts = TextColumns.from_arrays(load_file(folder / "scorer.safetensors"), len(self.encoders))
        side = load_file(folder / "side.safetensors") if state["combined"] else {}
        self.inputs = InputColumns.from_arrays(self.schema.inputs, side)
        self.combiner = Combiner.from_arrays(side) if side else None
        self.heads = heads_from_arrays(load_file(folder / "heads.safetensors"))
        known = load_file(folder / "out-of-fold.safetensors")
        self.out_of_fold = OutOfFold(known["hashes"], known["folds"], known["scores"])
        self.groups = GroupEffects.restore(folder, state["groups"])
        self.distilled, familiarity = state["distilled"], state["familiarity"]
        self.familiarity = familiarity and Familiarity.from_dict(familiarity)
        self.average = np.array(familiarity["average"] if familiarity else [])
        self.worth = {name: Estimate(*figures) for name, figures in state["worth"].items()}
        self.raters = None if state["raters"] is None else RaterEffects.restore(folder, state["raters"])

    def details(self) -> list[str]:
        taught = f"It also learnt from {self.distilled:,} unrated texts, which a slower model labelled."
        groups = [each.describe(column) for column, each in self.groups.columns.items()]
        return [taught, *groups] if self.distilled else groups

    def reveals(self) -> list[str]:
        kinds = {each.kind for each in self.schema.inputs}
        held = {
            "the embeddings of up to a few thousand texts, from which much wording can be recovered": (
                self.texts is not None and not self.encoder.is_none
            ),
            "hashes of the texts' words and word pieces": self.texts is not None,
            "up to a few thousand items' vectors": bool(self.inputs.scorers),
            "quantiles of the numbers that it reads": bool(kinds & {"number", "vector", "score"}),
            "hashes of the commonest categories": "category" in kinds,
            "each rater's habits under a salted hash, which anyone who guesses an id can check": bool(
                self.raters
            ),
        }
        found = [what for what, holds in held.items() if holds]
        sentences = [f"It also holds {'; '.join(found)}."] if found else []
        if columns := self.groups.columns:
            fewest = min(min(each.raters) for each in columns.values())
            sentences.append(
                f"It names the groups by {listed(columns)}, with their sizes and average habits; the "
                f"smallest has {fewest:,} {'rater' if fewest == 1 else 'raters'}. It does not list their "
                "members, but a small group's habits are close to theirs, and may tell who they are."
            )
        return sentences

    def _fit_texts(self, training: Ratings, targets: Targets) -> tuple[list[ColumnGroup], Bools | None]:
        self.texts, self.familiarity, self.distilled = None, None, 0
        if not self.schema.has_text:
            return [], None
        items, settings = training.units, self.settings
        if self.schema.inputs:
            targets = targets.only(has_words(items))
        if self.corpus is not None:
            items, targets = distil.pseudo_labelled(
                training, *self.corpus, targets, settings.landmarks, settings.components, self.seed
            )
            self.distilled, self.corpus = len(items) - len(training), None
        texts = self._embed(items)
        self.texts, blocks, novelty = TextColumns.fit(texts, targets, settings.landmarks)
        self.familiarity = Familiarity.fit(novelty, training.items["text"])
        return blocks, None if texts.truncated is None else texts.truncated[: len(training)]

    def _fit_inputs(self, training: Ratings, targets: Targets) -> list[ColumnGroup]:
        """One that leaks the ratings would make every figure false, and leaves the schema."""
        inputs, landmarks = self.schema.inputs, self.settings.landmarks
        self.inputs, side = InputColumns.fit(inputs, training.units, targets, landmarks)
        leaking = leaking_inputs(side, training) if self.settings.check_leaks else []
        if not leaking:
            return side
        self.schema = replace(
            self.schema, inputs=tuple(each for each in inputs if title(each) not in leaking)
        )
        why = "matches the ratings more closely than new raters could, as if it were worked out from them"
        remedy = f"If it was not, train with {option(settings={'check_leaks': 'false'})}."
        if not (self.schema.has_text or self.schema.inputs):
            raise DissensusError(f"The {leaking[0]} {why}, and there is no other input. {remedy}")
        warn(
            f"The model leaves out an input that {why}.", f"That is the {' and the '.join(leaking)}. {remedy}"
        )
        self.inputs, side = InputColumns.fit(self.schema.inputs, training.units, targets, landmarks)
        return side

    def _embed(self, items: Items) -> Texts:
        return Texts.embed(items, self.schema.has_context, self.encoders)

    def _where_worded(self, of_texts: Floats, items: Items) -> Floats:
        """Beside other inputs, an empty text is a missing one."""
        return np.where(has_words(items)[:, None], of_texts, np.nan) if self.schema.inputs else of_texts

    def _columns(self, of_texts: Floats, items: Items, fits: Ints) -> Floats:
        return np.hstack([self._where_worded(of_texts, items), *self.inputs(items, fits)])

    def _distrust(self, novelty: Novelty, items: Items) -> Floats | None:
        return None if self.familiarity is None else self.familiarity.distrust(novelty, items.frame["text"])

    def _widened(self, of_texts: Floats, items: Items, fits: Ints, distrust: Floats | None) -> Mixture:
        """Each mixture, moved by its `distrust` towards that of the same item without its text."""
        columns = self._columns(of_texts, items, fits)
        mixture = self._mixture(columns, fits)
        if distrust is None or not len(rows := np.flatnonzero(distrust)):
            return mixture
        without_text = self.average
        if self.schema.inputs:
            columns[:, : of_texts.shape[1]] = np.nan
            without_text = self._mixture(columns[rows], fits[rows]).weights
        mixture.weights[rows] += distrust[rows, None] * (without_text - mixture.weights[rows])
        return mixture

    def _mixture(self, columns: Floats, fits: Ints) -> Mixture:
        parts = [
            self.heads[fit](columns[fits == fit])
            if self.combiner is None
            else self.combiner.mixture(columns[fits == fit], fit, self.heads[fit])
            for fit in np.unique(fits)
        ]
        if len(parts) == 1:
            return parts[0]
        return Mixture.concatenate(parts)[np.argsort(np.argsort(fits, kind="stable"))]
