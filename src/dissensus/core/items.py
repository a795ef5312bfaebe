"""Items, and all that is known of them before anyone rates them."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from hashlib import blake2b
from typing import Self

import numpy as np
import polars as pl

from dissensus.core.arrays import Bools, Hashes, Ints
from dissensus.core.design import Design, SpareColumns
from dissensus.core.errors import DissensusError
from dissensus.core.messages import FILE, listed, option
from dissensus.core.schema import Input
from dissensus.core.verdicts import Verdicts


@dataclass(frozen=True, eq=False, repr=False)
class Items:
    """Three things tell items apart, and they are separate.

    An item's identity is its id, with its group. Its `clusters` entry says which items stay together in a
    fold or a resample. Its `text_keys` and `input_keys` entries cover what a model may read.

    Attributes:
        frame: A row an item: `item`, `text`, `context` (strings, empty when absent), then any columns that
            only travel along, such as those of `--keep`.
        features: By column: numbers (Float64), categories (String) or vectors (Array of Float32). Null where
            an item has none.
        verdicts: What machines said, on every criterion of the study.
        design: The columns that say how the study was built.
        spare: The files' other columns.
        numbered: The files have no ids, so `item` holds row numbers, which mean nothing in another file.
    """

    frame: pl.DataFrame
    features: Mapping[str, pl.Series] = field(default_factory=dict)
    verdicts: tuple[Verdicts, ...] = ()
    design: Design = field(default_factory=Design)
    spare: SpareColumns = field(default_factory=SpareColumns)
    numbered: bool = False

    @classmethod
    def of_texts(cls, texts: Sequence[str], contexts: Sequence[str] | None = None) -> Self:
        """Numbered from 1."""
        ids = [str(number) for number in range(1, len(texts) + 1)]
        columns = {"item": ids, "text": texts, "context": contexts or [""] * len(texts)}
        return cls(pl.DataFrame(columns, schema=dict.fromkeys(columns, pl.String)), numbered=True)

    @classmethod
    def concat(cls, sets: Sequence["Items"]) -> Self:
        """An input that only some of the sets have is missing for the others."""
        features = {name: values for each in sets for name, values in each.features.items()}
        judges = {(one.judge, one.criterion): one for each in sets for one in each.verdicts}
        return cls(
            pl.concat([each.frame for each in sets], how="diagonal_relaxed"),
            {
                name: pl.concat([each.features.get(name, like.clear(len(each))) for each in sets])
                for name, like in features.items()
            },
            tuple(
                Verdicts.concat([each.verdicts_of(*key) or like.blank(len(each)) for each in sets])
                for key, like in judges.items()
            ),
            Design.concat([each.design for each in sets], list(map(len, sets))),
            numbered=all(each.numbered for each in sets),
        )

    def __len__(self) -> int:
        return self.frame.height

    @property
    def has_text(self) -> bool:
        return bool((self.frame["text"] != "").any())

    @property
    def has_context(self) -> bool:
        return bool((self.frame["context"] != "").any())

    @property
    def inputs(self) -> tuple[Input, ...]:
        """What they have beside a text."""
        features = (Input.of(name, values) for name, values in self.features.items())
        return (*features, *(each.input for each in self.verdicts))

    @cached_property
    def text_keys(self) -> Hashes:
        """Equal for copies of one text and context. An item without a text goes by its id.

        Saved models hold these hashes.
        """
        rows = self.frame.select("item", "text", "context").iter_rows()
        return _hashes(
            (f"{text.strip()}\0{context.strip()}" if text else f"\0\0{item}").encode()
            for item, text, context in rows
        )

    @cached_property
    def clusters(self) -> Hashes:
        """Equal for items that are no separate draws: those of one cluster, and copies of one text."""
        if self.design.cluster is None:
            return self.text_keys
        from scipy.sparse import coo_array
        from scipy.sparse.csgraph import connected_components

        keys, texts = np.unique(self.text_keys, return_inverse=True)
        named = self.design.cluster.is_not_null().to_numpy()
        clusters = len(keys) + self.design.cluster.drop_nulls().rank("dense").to_numpy().astype(np.int64)
        nodes = int(clusters.max(initial=len(keys))) + 1
        links = coo_array((np.ones(len(clusters)), (texts[named], clusters)), shape=(nodes, nodes))
        linked = connected_components(links, directed=False)[1]
        # Each goes by its smallest hash, whatever the order of the rows.
        return keys[np.unique(linked[: len(keys)], return_index=True)[1]][linked[texts]]

    @cached_property
    def input_keys(self) -> Hashes:
        """Equal for items that no model could tell apart."""
        categories = [values for values in self.features.values() if values.dtype == pl.String]
        words = self.frame.select(pl.col("text", "context").str.strip_chars(), *_numbered(categories))
        numbers = [values.to_numpy() for values in self.features.values() if values.dtype != pl.String]
        numbers += [each.values for each in self.verdicts]
        return _hashes(
            b"".join([repr(row).encode(), *(values[at].tobytes() for values in numbers)])
            for at, row in enumerate(words.iter_rows())
        )

    def verdicts_of(self, judge: str, criterion: str) -> Verdicts | None:
        return next((one for one in self.verdicts if (one.judge, one.criterion) == (judge, criterion)), None)

    def require(self, inputs: Iterable[Input]) -> None:
        """Refuse these items if a model's input is wholly absent. One that only some items lack is fine."""
        wanted = list(inputs)
        features = [each.name for each in wanted if not each.is_judge and each.name not in self.features]
        judges = [
            f"{each.name} on {each.criterion}" if each.criterion else each.name
            for each in wanted
            if each.is_judge and self.verdicts_of(each.name, each.criterion) is None
        ]
        problems = []
        if features:
            problems.append(f"The model reads the features {listed(features)}. Add a column for each.")
        if judges:
            problems.append(
                f"The model reads the verdicts of {listed(judges)}. Give them with {option(verdicts=FILE)}, "
                "where a column 'judge', or else the file's name, says whose they are."
            )
        if problems:
            raise DissensusError(f"Inputs are missing. {' '.join(problems)}")

    def take(self, which: Ints | Bools | slice) -> Self:
        rows = which if isinstance(which, slice) else np.arange(len(self))[which]
        return type(self)(
            self.frame[rows],
            {name: values[rows] for name, values in self.features.items()},
            tuple(each.take(rows) for each in self.verdicts),
            self.design.take(rows),
            self.spare.take(rows),
            self.numbered,
        )

    def batches(self, size: int) -> Iterator[Self]:
        return (self.take(slice(start, start + size)) for start in range(0, len(self), size))

    def without_context(self) -> Self:
        return replace(self, frame=self.frame.with_columns(context=pl.lit("")))


def _numbered(columns: Sequence[pl.Series]) -> Iterator[pl.Series]:
    return (values.alias(str(number)) for number, values in enumerate(columns))


def _hashes(contents: Iterator[bytes]) -> Hashes:
    return np.frombuffer(b"".join(blake2b(each, digest_size=8).digest() for each in contents), dtype="<u8")
