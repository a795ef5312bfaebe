"""Audits that can be passed on: no texts, no ids, and no names of files or columns."""

from collections.abc import Sequence
from dataclasses import replace
from hashlib import blake2b
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from dissensus.core.items import Items
from dissensus.core.ratings import Raters, Receipt
from dissensus.jobs.audit.rater_findings import concern_column
from dissensus.stats.raters.groups import Groups

if TYPE_CHECKING:
    from dissensus.jobs.audit.result import Audit

# The name of a smaller group points at its members.
_SMALLEST_NAMED_GROUP = 3


def redact(audits: Sequence["Audit"]) -> list["Audit"]:
    """An item or a rater has one alias in all of them, which says nothing of its id or place in the file.

    The shuffle is seeded by the ratings in their order, which only the holder of the file knows.
    """
    if all(audit.is_redacted for audit in audits):
        return list(audits)
    secret = blake2b(b"".join(audit.ratings.table.to_numpy().tobytes() for audit in audits))
    rng = np.random.default_rng(list(secret.digest()))
    ids = pl.concat([audit.items["item"] for audit in audits]).unique(maintain_order=True)
    items = dict(zip(ids, (rng.permutation(len(ids)) + 1).tolist(), strict=True))
    work = pl.concat([audit.raters.select("rater", "n") for audit in audits])
    work = work.group_by("rater", maintain_order=True).sum()
    busiest = work[rng.permutation(work.height)].sort("n", descending=True, maintain_order=True)["rater"]
    raters = {rater: number for number, rater in enumerate(busiest, 1)}
    return [_redact(audit, items, raters) for audit in audits]


def _redact(audit: "Audit", items: dict[str, int], raters: dict[str, int]) -> "Audit":
    def alias(rater: str) -> str:
        return f"Rater {raters[rater]}"

    number = audit.items["item"].replace_strict(items)
    order = np.argsort(number.to_numpy(), kind="stable")
    hidden = {"item": pl.lit(("Item " + number.cast(pl.String))[order]), "text": pl.lit("")}
    ratings = audit.ratings.take(order)
    concerns = tuple(
        replace(
            each,
            rater=alias(each.rater),
            other=alias(each.other or "") if each.kind == "copying" else each.other,
        )
        for each in sorted(audit.concerns, key=lambda each: raters[each.rater])
    )
    table = (
        audit.raters.drop("group", *(f"group_{column}" for column in audit.groups), strict=False)
        .with_columns(pl.col("rater").replace_strict(raters, return_dtype=pl.Int64))
        .sort("rater")
        .with_columns(rater=pl.format("Rater {}", "rater"))
    )
    return replace(
        audit,
        ratings=replace(
            ratings,
            units=Items(ratings.items.select("item").with_columns(**hidden, context=pl.lit(""))),
            people=Raters(tuple(str(position) for position in range(len(ratings.raters)))),
            receipt=Receipt(dropped=ratings.receipt.dropped),
        ),
        items=audit.items[order].drop("context", strict=False).with_columns(**hidden),
        raters=table.with_columns(concern_column(concerns)),
        concerns=concerns,
        bloc=tuple(map(alias, sorted(audit.bloc, key=raters.__getitem__))),
        groups={
            f"Attribute {at}": _without_small_names(each) for at, each in enumerate(audit.groups.values(), 1)
        },
        parts=audit.parts and replace(audit.parts, column="Part"),
        is_redacted=True,
    )


def _without_small_names(groups: Groups) -> Groups:
    small = pl.when(pl.col("raters") < _SMALLEST_NAMED_GROUP)
    alias = small.then(pl.format("Group {}", pl.int_range(1, pl.len() + 1))).otherwise("group")
    return replace(groups, table=groups.table.with_columns(group=alias))
