"""What lets a result be passed on: no texts, no ids, and no names of files or columns."""

from collections.abc import Sequence
from dataclasses import replace
from hashlib import blake2b

import numpy as np
import polars as pl

from dissensus.core.arrays import Ints
from dissensus.core.design import Design
from dissensus.core.items import Items
from dissensus.core.ratings import Raters, Ratings, Receipt

# The name of a smaller group points at its members.
SMALLEST_NAMED_GROUP = 3
_LONGEST_NAME, _MOST_WORDS = 60, 4


class Aliases:
    """An item, a rater or a group has one alias on every criterion, which says nothing of its id or place.

    The shuffle is seeded by the ratings in their order, which only the holder of the file knows.

    Attributes:
        items: A number for each id, at random.
        raters: A number for each id, from the busiest down.
        groups: An alias for each value of `--by` that is an id or a text, or has one rater or too few items.
        sides: An alias for each thing that pairs compare, unless they are plainly the names of systems.
    """

    def __init__(self, studies: Sequence[Ratings]) -> None:
        secret = blake2b(b"".join(each.table.to_numpy().tobytes() for each in studies))
        rng = np.random.default_rng(list(secret.digest()))
        ids = pl.concat([each.items["item"] for each in studies]).unique(maintain_order=True)
        self.items: dict[str, int] = dict(zip(ids, (rng.permutation(len(ids)) + 1).tolist(), strict=True))
        work = pl.concat(map(_work, studies)).group_by("rater", maintain_order=True).sum()
        busiest = work[rng.permutation(work.height)].sort("n", descending=True, maintain_order=True)
        self.raters: dict[str, int] = {rater: number for number, rater in enumerate(busiest["rater"], 1)}
        telling = sorted({name for each in studies for name in _telling_groups(each)})
        self.groups = {telling[at]: f"Group {n}" for n, at in enumerate(rng.permutation(len(telling)), 1)}
        texts = sorted({name for each in studies for name in _telling_sides(each)})
        self.sides = {texts[at]: f"Side {n}" for n, at in enumerate(rng.permutation(len(texts)), 1)}

    def of_sides(self, names: pl.Series) -> pl.Series:
        return names.replace(self.sides)

    def rater(self, rater: str) -> str:
        return f"Rater {self.raters[rater]}"

    def of_items(self, ids: pl.Series) -> pl.Series:
        return ("Item " + ids.replace_strict(self.items, return_dtype=pl.Int64).cast(pl.String)).alias(
            ids.name
        )

    def of_groups(self, names: pl.Series) -> pl.Series:
        return names.replace(self.groups)

    def order(self, ids: pl.Series) -> Ints:
        """The rows by their aliases. A list of items goes in this order, since the file's would tell."""
        return np.argsort(ids.replace_strict(self.items, return_dtype=pl.Int64).to_numpy(), kind="stable")

    def hide(self, ratings: Ratings) -> Ratings:
        """The same ratings, row for row, under their aliases."""
        design, empty = ratings.units.design, pl.lit("")
        group = None if design.group is None else self.of_groups(design.group).alias("group")
        first, second = (
            None if side is None else self.of_sides(side) for side in (design.first, design.second)
        )
        frame = self.of_items(ratings.items["item"]).to_frame().with_columns(text=empty, context=empty)
        # Without the texts, only this says which items were no separate draws.
        cluster = pl.Series("cluster", np.unique(ratings.units.clusters, return_inverse=True)[1]).cast(
            pl.String
        )
        return replace(
            ratings,
            units=Items(frame, design=Design(group, cluster, first, second, design.chance)),
            people=Raters(tuple(map(self.rater, ratings.raters))),
            receipt=Receipt(dropped=ratings.receipt.dropped),
        )


def _work(ratings: Ratings) -> pl.DataFrame:
    counts = np.bincount(ratings.rater_index[ratings.rater_index >= 0], minlength=len(ratings.raters))
    return pl.DataFrame({"rater": ratings.raters, "n": counts}, {"rater": pl.String, "n": pl.Int64})


def _telling_groups(ratings: Ratings) -> list[str]:
    if (group := ratings.units.design.group) is None:
        return []
    tally = group.alias("name").drop_nulls().value_counts()
    columns = ratings.receipt.columns
    secrets = pl.concat([*ratings.items.select("item", "text", "context"), _work(ratings)["rater"]])
    # Numbers that happen to be ids too, such as batches 1 to 3, give nothing away.
    is_secret = group.name in (columns.rater, *columns.text) or columns.item == (group.name,)
    is_secret = is_secret or bool(
        tally["name"].is_in(secrets.filter(~secrets.str.contains(r"^\d+$")).implode()).any()
    )
    # A column such as an email address names raters as well as their ids do.
    raters = pl.DataFrame({"name": group.gather(ratings.item_index), "rater": ratings.rater_index})
    alone = raters.filter(pl.col("rater") >= 0).unique().filter(pl.col("name").is_unique())["name"]
    is_small = (tally["count"] < SMALLEST_NAMED_GROUP) | tally["name"].is_in(alone.implode())
    names = tally["name"]
    return [*names.filter(is_small | is_secret), *_texts_among(names, _is_prose(names))]


def _telling_sides(ratings: Ratings) -> list[str]:
    """Systems have few and short names, which recur. Otherwise the sides may be the very texts."""
    design = ratings.units.design
    if design.first is None or design.second is None:
        return []
    tally = pl.concat([design.first.alias("name"), design.second.alias("name")]).drop_nulls().value_counts()
    names = tally["name"]
    is_text = names.is_in(ratings.items["text"].implode()) | (tally["count"] < SMALLEST_NAMED_GROUP)
    return _texts_among(names, is_text | _is_prose(names))


def _is_prose(names: pl.Series) -> pl.Series:
    return (names.str.len_chars() > _LONGEST_NAME) | (names.str.count_matches(r"\S+") > _MOST_WORDS)


def _texts_among(names: pl.Series, is_text: pl.Series) -> list[str]:
    """Where many are texts, the rest are only shorter ones."""
    return (names if is_text.sum() > len(names) / 4 else names.filter(is_text)).to_list()
