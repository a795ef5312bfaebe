"""A cell a rating: in one column, or in a column for each rater or slot."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from dissensus.core.cores import thread_map
from dissensus.core.distinct import distinct
from dissensus.core.errors import DissensusError
from dissensus.core.messages import listed, option
from dissensus.reading.containers.table import Table, filled
from dissensus.reading.layouts.votes import Coded, RatingCells


def read_long(labels: pl.Series, raters: pl.Series | None) -> RatingCells:
    coded, *people = thread_map(Coded.of, [labels] if raters is None else [labels, raters])
    return RatingCells(
        np.arange(len(labels), dtype=np.int32), coded, next(iter(people), None), blanks_count=True
    )


def no_votes(rows: int, raters: pl.Series | None) -> RatingCells:
    """Those of a list of items: a blank on each row."""
    blanks = Coded(np.zeros(rows, dtype=np.int32), pl.Series([None], dtype=pl.String))
    return RatingCells(np.arange(rows, dtype=np.int32), blanks, None if raters is None else Coded.of(raters))


def read_wide(
    table: Table, ratings: Sequence[str], raters: Sequence[str], *, anonymous: bool, with_blanks: bool
) -> RatingCells:
    if raters and len(raters) != len(ratings):
        raise DissensusError(
            f"The ratings in {listed(ratings)} need a rater column each, or none, and not {listed(raters)}. "
            f"If a row is one rater's and a column is an item, pass {option(layout='respondents')}."
        )
    # Rows come first, so that an item's ratings stand together.
    present = np.column_stack([table[name].is_not_null().to_numpy() for name in ratings]) | with_blanks
    rows, slots = (each.astype(np.int32) for each in np.nonzero(present))

    def gather(names: Sequence[str]) -> Coded:
        codes, values = distinct(pl.concat([table[name] for name in names]))
        return Coded(codes.reshape(len(names), len(table)).T[present], values)

    labels = gather(ratings)
    answered = np.bincount(slots[filled(labels.names).to_numpy()[labels.codes]], minlength=len(ratings))
    notes = []
    if unused := [name for name, count in zip(ratings, answered, strict=True) if not count]:
        notes.append(f"Ignored {listed(unused)}, with no ratings.")
    if raters:
        people = gather(raters)
    elif anonymous:
        people = None
        notes.append(
            f"Each column is an anonymous slot. If each is one person, pass {option(layout='wide')}."
        )
    else:
        people = Coded(slots, pl.Series(ratings, dtype=pl.String))
        notes.append(
            f"Each column is one person. If they are anonymous slots, pass {option(layout='slots')}."
        )
    return RatingCells(rows, labels, people, slots, notes=tuple(notes))
