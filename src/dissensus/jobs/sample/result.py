"""What `sample` returns."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Self

import polars as pl

from dissensus.core.errors import DissensusError
from dissensus.core.messages import FILE, counted, option
from dissensus.core.options import PathArg
from dissensus.core.ratings import Ratings
from dissensus.core.redaction import Aliases
from dissensus.jobs.label_studio import write_tasks
from dissensus.reading import read_table
from dissensus.render.blocks import Block, Note
from dissensus.render.result import Result
from dissensus.writing import write_table


@dataclass(frozen=True)
class Needed:
    """How many rated items a margin takes in all, those so far included.

    Attributes:
        with_judges: None where there are none, or no ratings to try them on.
        assumed: What stood in for ratings, where there were too few.
    """

    margin: float
    with_judges: int | None
    without_judges: int
    assumed: str = ""

    @property
    def items(self) -> int:
        return self.without_judges if self.with_judges is None else self.with_judges

    def __str__(self) -> str:
        takes = f"A margin of {self.margin:g} takes about {self.items:,} rated items in all"
        if self.with_judges is None:
            return f"{takes}."
        if self.with_judges == self.without_judges:
            return f"{takes}, with the judges or without them."
        return f"{takes} with the judges, and {self.without_judges:,} without them."


@dataclass(frozen=True, eq=False, repr=False)
class Draw(Result):
    """One round of a sample.

    Attributes:
        table: The drawn items, in a random order that keeps clusters together.
        hidden: The columns of `table` that raters need not see.
        earlier: How many items were rated or drawn before.
        together: What showed that items belong together, if they do.
        leans: Whether items that the judges are less sure of had a higher chance.
    """

    title = "Items to rate"

    ratings: Ratings
    table: pl.DataFrame
    hidden: tuple[str, ...]
    round: int
    earlier: int
    together: str | None
    leans: bool
    needed: Needed | None

    def to_polars(self) -> pl.DataFrame:
        """The table that `dissensus sample` writes, which `sample=` takes."""
        return self.table

    def write(self, path: PathArg) -> None:
        """Never over another round, or one that was filled in: its chances could not be had again."""
        before: pl.DataFrame = pl.DataFrame()
        with suppress(DissensusError):
            before = read_table(path) if Path(path).is_file() else before
        is_round = {"chance", "round"} <= {*before.columns}
        if is_round and (
            (before["round"] != str(self.round)).any() or {*before.columns} - {*self.table.columns}
        ):
            raise DissensusError(
                f"{path} holds a round that is still needed. Give it with {option('sample')}, and write this "
                "one to a new file."
            )
        write_table(self.table, path)

    def write_label_studio(self, path: PathArg) -> None:
        """Write a JSON import file with a task for each drawn item."""
        write_tasks(self.table.drop(self.hidden), path)

    def figures(self) -> dict[str, Any]:
        return {
            "answer": self.answer,
            "round": self.round,
            "items": len(self.ratings),
            "earlier": self.earlier,
            "drawn": self.table.height,
            "together": self.together,
            "leans": self.leans,
            "needed": self.needed and asdict(self.needed),
        }

    def hiding(self, aliases: Aliases) -> Self:
        raise DissensusError("A sample is a list of items, and cannot be redacted.")

    @property
    def answer(self) -> str:
        if not self.table.height:
            return f"No more items are needed: {self.earlier:,} have been drawn or rated already."
        beside = f", beside {self.earlier:,} from before" * (self.earlier > 0)
        listed = counted(len(self.ratings), "item")
        return f"Round {self.round} draws {self.table.height:,} of the {listed} for people to rate{beside}."

    @property
    def _panel(self) -> str:
        each = round(self.ratings.table.height / max(self.ratings.counts.any(axis=1).sum(), 1))
        return f"That is with {each} ratings an item, as so far." * (each > 1)

    def blocks(self) -> Iterator[Block]:
        if needed := self.needed:
            yield f"{needed} {needed.assumed or self._panel}".strip()
        if not self.table.height:
            return
        if self.together == "cluster":
            yield "Clusters were drawn whole."
        elif self.together:
            yield f"Items that share their {self.together}{',' * (',' in self.together)} were drawn together."
        if self.leans:
            chance = self.table["chance"].to_numpy()
            ratio = chance.max() / chance.min()
            yield f"The items that the judges are least sure of had up to {ratio:.1f} times the chance."
        yield Note(
            "The rows are in random order, so have them rated from the top. Keep the file: "
            f"`dissensus means`, `dissensus rank` and the next round take it as {option(sample=FILE)}."
        )
