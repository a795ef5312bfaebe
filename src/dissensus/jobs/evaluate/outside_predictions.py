"""Line up a table of predictions, made by anything, with the rated items."""

from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from dissensus.core.arrays import Floats
from dissensus.core.criteria import Criteria
from dissensus.core.errors import DissensusError, warn
from dissensus.core.messages import listed
from dissensus.core.predictions import Predictions
from dissensus.core.ratings import Ratings
from dissensus.core.scale import Scale, as_number
from dissensus.models.outputs import from_shares
from dissensus.reading import as_ratings

_SUMMARIES = ("variance", "opposition", "p_disagree", "p_majority")
_LABEL_COLUMNS = ("predicted", "rating")
# Shares are often rounded to two decimals.
_ROUNDING_A_LEVEL = 0.00501
_ROW = "\0row"


def by_criterion(table: pl.DataFrame, study: Criteria[Ratings]) -> Criteria[tuple[pl.DataFrame, Ratings]]:
    """Each criterion's rows and ratings. The empty columns of other criteria's levels go."""
    table = table.select(**{_header(name): pl.nth(place) for place, name in enumerate(table.columns)})
    table = table.with_columns(pl.all().fill_null("").str.strip_chars())
    parts = table.partition_by("criterion", as_dict=True) if "criterion" in table.columns else {}
    named = {str(name): rows for (name,), rows in parts.items() if name}
    if not named or (len(named) == 1 and list(study) == [""]):
        ratings = study.only("A file of predictions without a `criterion` column")
        return Criteria({ratings.criterion: (table, ratings)})
    shared = [name for name in study if name in named]
    if not shared:
        rated = "one criterion with no name" if list(study) == [""] else listed(study)
        raise DissensusError(
            f"The predictions are for the criteria {listed(named)}, and the ratings for {rated}. Name the "
            "ratings' criteria with --criterion or --criteria, or keep the predictions' rows for one."
        )
    if len(shared) < len(study):
        warn(f"There are no predictions for {listed(name for name in study if name not in named)}.")
    return Criteria({name: (_without_empty_columns(named[name]), study[name]) for name in shared})


def widen_scale(ratings: Ratings, table: pl.DataFrame) -> Ratings:
    """Add the numbered levels that have a `p_` column, but that no rater happened to choose."""
    scale = ratings.scale
    unseen = [
        level for level in _share_columns(table) if scale.find(level) is None and as_number(level) is not None
    ]
    if not unseen or any(as_number(level) is None for level in scale.levels):
        return ratings
    wider = replace(Scale.infer([*scale.levels, *unseen], nominal=not scale.ordered), camps=scale.camps)
    return as_ratings(ratings, {}, like=replace(ratings.schema, scale=wider))


def match_predictions(table: pl.DataFrame, ratings: Ratings) -> tuple[Ratings, Predictions, list[str]]:
    """The items that have a usable answer, their predictions, and notes on the rest.

    Summaries that the table lacks are worked out from its shares.
    """
    scale = ratings.scale
    summaries = [
        name for name in _SUMMARIES if name in table.columns and (scale.ordered or name == "p_disagree")
    ]
    shares = _columns_of_levels(table, scale)
    label = None
    if not shares and summaries in ([], ["p_majority"]):
        label = next((name for name in _LABEL_COLUMNS if name in table.columns), None)
    if not (shares or summaries or label):
        raise DissensusError(
            f"The predictions need the columns {listed(scale.columns)}, or a `variance`, or a `predicted` "
            f"level. They have {listed(table.columns)}."
        )
    rows, absent = _rows_for_items(table, ratings)
    rows, unusable = _usable(rows, [*shares, *summaries], label, scale)
    kept, position = np.unique(rows[_ROW].to_numpy(), return_inverse=True)
    if not len(kept):
        raise DissensusError(f"No rated item has a usable prediction. {absent} {unusable}".strip())
    notes = [unusable] if unusable else []
    if len(kept) < len(ratings):
        scored = f"Only the {len(kept):,} answered items of {len(ratings):,} are scored."
        notes = [" ".join(filter(None, [scored, absent, unusable]))]
    if "judge" in rows.columns and rows["judge"].n_unique() > 1:
        notes.append(
            f"The predictions come from {rows['judge'].n_unique()} judges, pooled here as one. "
            "`dissensus judges` scores each of them."
        )

    ratings, rows = ratings.take(kept), rows.with_columns(pl.Series(_ROW, position))
    predictions = Predictions(scale, ratings.items)
    if shares or label:
        values = _votes(rows, label, ratings) if label else _shares(rows, shares, ratings)
        predictions = from_shares(values, scale, ratings.items, ratings.panel_size)
    given: dict[str, Any] = {name: _numbers(rows, [name], ratings)[:, 0] for name in summaries}
    panel_size = None if "p_disagree" in given else predictions.panel_size
    return ratings, replace(predictions, **given, panel_size=panel_size), notes


def _without_empty_columns(rows: pl.DataFrame) -> pl.DataFrame:
    return rows.select(column for column in rows if (column != "").any())


def _rows_for_items(table: pl.DataFrame, ratings: Ratings) -> tuple[pl.DataFrame, str]:
    """The table's rows, each with the position of its item, and a sentence on the items that have none.

    Ids count only if the texts agree with them.
    """
    names = [name for name in ("item", "text", "context") if name in table.columns]
    words = [name for name in names if name != "item" and ratings.has_text]
    if "item" not in names and "text" not in words:
        raise DissensusError(
            f"The predictions need an `item` or `text` column. They have {listed(table.columns)}."
        )
    items = ratings.items.select(pl.col(names).str.strip_chars()).with_row_index(_ROW)
    choices = [["item", *words] if "item" in names else words]
    if "item" in names and "text" in words and not ratings.receipt.columns.item:
        # The ratings have no ids of their own, so the table's may mean nothing to them.
        choices.append(words)
    joined = [(keys, items.select(_ROW, *keys).join(table, on=keys)) for keys in choices]
    keys, rows = max(joined, key=lambda pair: pair[1][_ROW].n_unique())
    missing = len(ratings) - rows[_ROW].n_unique()
    absent = (
        f"The predictions have no row with the same {' and '.join(keys)} for {missing:,}." if missing else ""
    )
    return rows.sort(_ROW), absent


def _usable(
    rows: pl.DataFrame, numbers: list[str], label: str | None, scale: Scale
) -> tuple[pl.DataFrame, str]:
    """The rows that hold an answer, and a sentence on the others."""
    checks = [_as_numbers(name).is_finite().fill_null(False) for name in numbers]
    if label:
        checks.append(
            pl.col(label).is_in([each for each in rows[label].unique() if scale.find(each) is not None])
        )
    usable = rows.select(pl.all_horizontal(checks)).to_series()
    if usable.all():
        return rows, ""
    count = f"{(~usable).sum():,} of {len(usable):,} answers"
    if not label:
        return rows.filter(usable), f"{count} are blank or not numbers."
    strays = rows.filter(~usable)[label].unique(maintain_order=True)
    # Words could be a judge's essay that quotes the text, and notes appear on redacted pages.
    levels = [each for each in strays if as_number(each) is not None]
    example = f", such as {listed(levels, 3)}" if levels else ""
    return rows.filter(usable), (
        f"{count} are blank or not on the scale{example}. If it has more levels, list them with --scale."
    )


def _header(name: str) -> str:
    """In lower case, but for a level's name: `p_Disagree` is a share, and `p_disagree` is not."""
    name = name.strip()
    return name.lower() if name.isupper() or not name.startswith("p_") else name


def _share_columns(table: pl.DataFrame) -> dict[str, str]:
    """Level to column."""
    names = [name for name in table.columns if name not in ("p_disagree", "p_majority")]
    return {name[2:]: name for name in names if name.startswith("p_")}


def _columns_of_levels(table: pl.DataFrame, scale: Scale) -> list[str]:
    """In the scale's order; empty if the table has no shares."""
    found = {scale.find(level): name for level, name in _share_columns(table).items()}
    if found and (lacking := [name for step, name in enumerate(scale.columns) if step not in found]):
        raise DissensusError(
            f"The predictions lack {listed(lacking)}. Each level of the scale needs a column."
        )
    return [found[step] for step in range(len(scale))] if found else []


def _shares(rows: pl.DataFrame, columns: list[str], ratings: Ratings) -> Floats:
    scale, shares = ratings.scale, _numbers(rows, columns, ratings)
    wrong = np.abs(shares.sum(axis=1) - 1) > _ROUNDING_A_LEVEL * len(scale)
    if wrong.any():
        first = int(wrong.argmax())
        raise DissensusError(
            f"The shares of item {ratings.items['item'][first]!r} over {listed(scale.columns)} sum to "
            f"{shares[first].sum():.3g}, not 1. If the scale has more levels, list them with --scale."
        )
    return shares


def _as_numbers(name: str) -> pl.Expr:
    return pl.col(name).str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)


def _numbers(rows: pl.DataFrame, names: list[str], ratings: Ratings) -> Floats:
    """A row an item."""
    values = rows.select(map(_as_numbers, names)).to_numpy()
    item = rows[_ROW].to_numpy()
    for row, column in np.argwhere(values < 0)[:1].tolist():
        raise DissensusError(
            f"Item {ratings.items['item'][int(item[row])]!r} has {rows[names[column]][row]!r} as its "
            f"{names[column]}, which cannot be negative."
        )
    first = values[np.unique(item, return_index=True)[1]]
    for row in np.flatnonzero(~np.isclose(values, first[item], atol=1e-4).all(axis=1))[:1].tolist():
        raise DissensusError(
            f"Item {ratings.items['item'][int(item[row])]!r} has different predictions on several rows. Keep "
            "one, or add the `item` or `context` column that tells them apart."
        )
    return first


def _votes(rows: pl.DataFrame, label: str, ratings: Ratings) -> Floats:
    """Several rows for one item are samples from a judge, and become shares."""
    labels = rows[label]
    steps = labels.replace_strict({level: ratings.scale.index(level) for level in labels.unique()})
    votes = np.zeros((len(ratings), len(ratings.scale)))
    np.add.at(votes, (rows[_ROW].to_numpy(), steps.to_numpy()), 1)
    return votes
