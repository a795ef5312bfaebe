"""Whether items have the inputs that a model reads."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from dissensus.core.arrays import Bools
from dissensus.core.errors import DissensusError, warn
from dissensus.core.items import Items
from dissensus.core.progress import log
from dissensus.core.schema import Input, Schema

TEXT = "the text"
_FEWEST_TO_LEARN = 10


def title(of: Input) -> str:
    """A judge goes by one name on all criteria."""
    return f"{'judge' if of.is_judge else 'feature'} {of.name!r}"


def present(of: Input, items: Items) -> Bools:
    if verdicts := of.is_judge and items.verdicts_of(of.name, of.criterion):
        return verdicts.answered
    values = items.features[of.name]
    if (of.kind == "category") != (Input.kind_of(values) == "category"):
        raise DissensusError(
            f"The {title(of)} is a {Input.kind_of(values)}, and was a {of.kind} in training."
        )
    if of.kind == "category":
        return values.is_not_null().to_numpy()
    return np.isfinite(values.to_numpy()).reshape(len(items), -1).all(axis=1)


def has_words(items: Items) -> Bools:
    return ((items.frame["text"] != "") | (items.frame["context"] != "")).to_numpy()


def usable_inputs(items: Items) -> tuple[Input, ...]:
    """Those that enough of the training items have. It warns of the others."""
    few = [each for each in items.inputs if present(each, items).sum() < _FEWEST_TO_LEARN]
    if few and len(items) >= _FEWEST_TO_LEARN:
        warn(
            f"The model leaves out what fewer than {_FEWEST_TO_LEARN} rated items have.",
            f"That is {first_few([exact_title(each) for each in few], 12)}.",
        )
    return tuple(each for each in items.inputs if each not in few)


def lacks(schemas: Sequence[Schema], items: Items) -> dict[str, Bools]:
    """By the title of each input that the models read, the items that lack it."""
    inputs = list(dict.fromkeys(each for schema in schemas for each in schema.inputs))
    items.require(inputs)
    by_input = {exact_title(each): ~present(each, items) for each in inputs}
    if any(schema.has_text and schema.inputs for schema in schemas):
        by_input[TEXT] = ~has_words(items)
    return by_input


@dataclass
class Gaps:
    """A tally, batch by batch, of the inputs that items lack."""

    schemas: Sequence[Schema]
    items: int = 0
    incomplete: int = 0
    lacking: Counter[str] = field(default_factory=Counter)

    def count(self, items: Items) -> Items:
        by_input = lacks(self.schemas, items)
        self.items += len(items)
        self.incomplete += int(np.any(list(by_input.values()), axis=0).sum())
        self.lacking.update({name: int(rows.sum()) for name, rows in by_input.items()})
        return items

    def report(self) -> None:
        if not self.incomplete:
            return
        if blank := [name for name, count in self.lacking.items() if count == self.items]:
            raise DissensusError(
                f"The model reads inputs that are blank for every item: {first_few(blank, 12)}. Check their "
                "values and the items' ids, or train a model without them."
            )
        most = [f"{name} ({count:,})" for name, count in self.lacking.most_common() if count]
        log.info(
            f"{self.incomplete:,} of {self.items:,} items lack an input, and get a wider prediction: "
            f"{first_few(most, 6)}."
        )


def exact_title(of: Input) -> str:
    return title(of) + (f" on {of.criterion!r}" if of.criterion else "")


def first_few(names: Sequence[str], most: int) -> str:
    return ", ".join(names[:most]) + (f" and {len(names) - most:,} more" if len(names) > most else "")
