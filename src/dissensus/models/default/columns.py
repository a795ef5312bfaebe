"""Verdicts and features as columns of numbers. A row is NaN where the item lacks the input."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from hashlib import blake2b
from typing import Any, NamedTuple, Self

import numpy as np
import polars as pl

from dissensus.core.arrays import Floats, Hashes, Ints
from dissensus.core.errors import DissensusError
from dissensus.core.items import Items
from dissensus.core.schema import Input
from dissensus.core.verdicts import Verdicts
from dissensus.models.default.kernels import VectorKernel, Vectors, VectorScorer
from dissensus.models.default.targets import Targets, level_codes
from dissensus.models.needs import present, title
from dissensus.models.store import Arrays

# Saved models rely on these. A vector of up to `_WIDEST_AS_NUMBERS` is read as so many numbers.
_WIDEST_AS_NUMBERS = 32
_WAVES = np.pi * np.arange(1, 4)
_SMALLEST_SHARE = 1e-3

_KNOTS = 17
_FEWEST_TO_LEARN = 10
_MOST_CATEGORIES = 100


class ColumnGroup(NamedTuple):
    """Columns that are trusted or ignored together.

    Attributes:
        owner: The input that they come from, as messages name it.
        family: Blocks of one family are expected to be about equally useful.
        curved: Whether they only add bends to what another block says in a straight line.
    """

    owner: str
    family: str
    values: Floats
    curved: bool = False


@dataclass(frozen=True, eq=False)
class InputColumns:
    """What was learnt of each input, by its position.

    Attributes:
        tables: A number's quantiles, or a category's commonest values.
        scorers: A wide vector's.
        confidences: The quantiles of the confidence that a judge states.
        refusals: How often a judge gave no usable answer, where that is often enough to learn from.
    """

    inputs: Sequence[Input]
    tables: dict[int, Floats | Hashes]
    scorers: dict[int, VectorScorer]
    confidences: dict[int, Floats]
    refusals: dict[int, Floats]

    @classmethod
    def fit(
        cls, inputs: Sequence[Input], items: Items, targets: Targets, landmarks: int
    ) -> tuple[Self, list[ColumnGroup]]:
        """Also the training items' blocks, in which no item's own ratings have a part."""
        fitted, blocks = cls(inputs, {}, {}, {}, {}), []
        for number, each in enumerate(inputs):
            has = present(each, items)
            if each.width > _WIDEST_AS_NUMBERS:
                own = targets.only(has)
                kernel = VectorKernel(_vectors(each, items), own.landmark_rows[:landmarks], has)
                fitted.scorers[number], scores = VectorScorer.fit(kernel, own)
                blocks.append(ColumnGroup(title(each), "vectors", np.where(has[:, None], scores, np.nan)))
                continue
            if each.kind == "category":
                keys, counts = np.unique(_keys(items.features[each.name])[has], return_counts=True)
                fitted.tables[number] = keys[np.argsort(-counts, kind="stable")[:_MOST_CATEGORIES]]
            elif each.scale is None:
                fitted.tables[number] = np.quantile(
                    _values(each, items)[has], np.linspace(0, 1, _KNOTS), axis=0
                ).T
            if verdicts := _verdicts(each, items):
                if (
                    len(stated := _confidence(verdicts)[np.isfinite(_confidence(verdicts))])
                    >= _FEWEST_TO_LEARN
                ):
                    fitted.confidences[number] = np.quantile(stated, np.linspace(0, 1, _KNOTS))
                if verdicts.failed.sum() >= _FEWEST_TO_LEARN:
                    fitted.refusals[number] = verdicts.failed.mean(keepdims=True)
            blocks += fitted._blocks(number, items, targets.folds)
        return fitted, blocks

    def __call__(self, items: Items, fits: Ints) -> list[Floats]:
        """`fits` says which of a vector's regressions each item goes through."""
        items.require(self.inputs)
        return [
            block.values for number in range(len(self.inputs)) for block in self._blocks(number, items, fits)
        ]

    def to_arrays(self) -> Arrays:
        kinds: dict[str, Mapping[int, Any]] = {
            "table": self.tables,
            "confidence": self.confidences,
            "refusals": self.refusals,
        }
        arrays = {f"input-{number}.{kind}": array for kind in kinds for number, array in kinds[kind].items()}
        for number, scorer in self.scorers.items():
            arrays |= scorer.to_arrays(f"input-{number}")
        return arrays

    @classmethod
    def from_arrays(cls, inputs: Sequence[Input], arrays: Arrays) -> Self:
        def each(kind: str) -> dict[int, Any]:
            return {n: arrays[name] for n in range(len(inputs)) if (name := f"input-{n}.{kind}") in arrays}

        scorers = {number: VectorScorer.from_arrays(arrays, f"input-{number}") for number in each("points")}
        return cls(inputs, each("table"), scorers, each("confidence"), each("refusals"))

    def _blocks(self, number: int, items: Items, fits: Ints) -> list[ColumnGroup]:
        each = self.inputs[number]
        owner, family = title(each), "judges" if each.is_judge else "numbers"
        if number in self.scorers:
            blocks = [ColumnGroup(owner, "vectors", self.scorers[number](_vectors(each, items), fits))]
        elif each.kind == "category":
            blocks = [
                ColumnGroup(
                    owner, "categories", _keys(items.features[each.name])[:, None] == self.tables[number]
                )
            ]
        elif each.scale is None:
            blocks = []
            for values, knots in zip(_values(each, items).T, self.tables[number], strict=True):
                bends = np.cos(np.outer(_ranks(values, knots), _WAVES))
                blocks += [
                    ColumnGroup(owner, family, values[:, None]),
                    ColumnGroup(owner, family, bends, curved=True),
                ]
        else:
            straight, bends = _of_levels(each, _values(each, items))
            blocks = [ColumnGroup(owner, family, straight), ColumnGroup(owner, family, bends, curved=True)]
        verdicts, has = _verdicts(each, items), present(each, items)[:, None]
        if verdicts and number in self.confidences:
            # A sure answer lies further out, and an unsure one is more often disputed.
            rank = _ranks(_confidence(verdicts), self.confidences[number])[:, None] - 0.5
            answer = blocks[0].values - _middle(each, self.tables.get(number))
            blocks.append(ColumnGroup(owner, "confidences", np.hstack([rank, rank * answer])))
        blocks = [
            one._replace(values=np.where(has, one.values, np.nan)) for one in blocks if one.values.shape[1]
        ]
        if verdicts and number in self.refusals:
            # Judges refuse the worst texts, so a refusal is no gap at random.
            refused = np.where(verdicts.asked, verdicts.failed, np.nan)[:, None]
            blocks.append(ColumnGroup(owner, "refusals", refused - self.refusals[number]))
        return blocks


def _verdicts(of: Input, items: Items) -> Verdicts | None:
    return items.verdicts_of(of.name, of.criterion) if of.is_judge else None


def _confidence(verdicts: Verdicts) -> Floats:
    return np.full(len(verdicts.values), np.nan) if verdicts.confidence is None else verdicts.confidence


def _middle(of: Input, quantiles: Floats | Hashes | None) -> float:
    """Of a judge's first columns: its median score, the middle step, or an even share."""
    if of.scale is None:
        return float(np.median(np.asarray(quantiles)))
    return (len(of.scale) - 1) / 2 if of.scale.ordered else 1 / len(of.scale)


def _values(of: Input, items: Items) -> Floats:
    """Items by the input's own width, with zeros for what is missing."""
    verdicts = _verdicts(of, items)
    values = verdicts.values if verdicts else items.features[of.name].to_numpy().reshape(len(items), -1)
    if verdicts and verdicts.scale and of.scale and verdicts.scale.levels != of.scale.levels:
        # Ratings that were read without the model may lack one of its levels, or order them otherwise.
        values = values @ np.eye(len(of.scale))[[of.scale.index(level) for level in verdicts.scale.levels]]
    width = len(of.scale) if of.scale else max(of.width, 1)
    if values.shape[1] != width:
        raise DissensusError(
            f"The {title(of)} has {values.shape[1]:,} values an item, and had {width:,} in training."
        )
    return values if np.isfinite(values).all() else np.nan_to_num(values, posinf=0, neginf=0)


def _vectors(of: Input, items: Items) -> Vectors:
    return [(_values(of, items), 1.0)]


def _of_levels(of: Input, shares: Floats) -> tuple[Floats, Floats]:
    """The mean step and the shape of a judge's answers or, without an order, their shares."""
    assert of.scale is not None
    codes = level_codes(of.scale)
    # How sure a judge is shows in the logarithms of probabilities that are all but 0 or 1.
    logs = np.log(shares + _SMALLEST_SHARE) / 5 if of.kind == "shares" else None
    if not of.scale.ordered:
        return shares, shares[:, :0] if logs is None else logs
    bends = [shares @ codes[:, 1:], *([] if logs is None else [logs @ codes[:, :1]])]
    return shares @ np.arange(len(codes), dtype=float)[:, None], np.hstack(bends)


def _ranks(values: Floats, quantiles: Floats | Hashes) -> Floats:
    """From 0 to 1, so that a skewed number, such as a count or a probability, is still of use."""
    knots, first, ties = np.unique(quantiles, return_index=True, return_counts=True)
    return np.interp(values, knots.astype(float), (first + ties / 2) / len(quantiles))


def _keys(categories: pl.Series) -> Hashes:
    """Hashes, since a category may be a user's name. Letter case and outer spaces do not count."""
    names = categories.fill_null("").to_list()
    digests = {name: blake2b(name.strip().casefold().encode(), digest_size=8).digest() for name in set(names)}
    return np.frombuffer(b"".join(map(digests.__getitem__, names)), dtype="<u8")
