"""Line up a table of predictions, made by anything, with the rated items."""

from dataclasses import replace

import numpy as np
import polars as pl

from dissensus.core.arrays import Floats
from dissensus.core.errors import DissensusError, listed
from dissensus.core.predictions import Predictions
from dissensus.core.ratings import Ratings
from dissensus.core.scale import Scale, as_number
from dissensus.models.outputs import from_shares
from dissensus.reading import as_ratings

_SUMMARIES = ("variance", "opposition", "p_disagree")
_LABEL_COLUMNS = ("predicted", "rating")
# Shares are often rounded to two decimals.
_ROUNDING_A_LEVEL = 0.00501
_ROW = "\0row"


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


def match_predictions(table: pl.DataFrame, ratings: Ratings) -> Predictions:
    """Summaries that the table lacks are worked out from its shares."""
    table = table.select(**{_header(name): pl.nth(place) for place, name in enumerate(table.columns)})
    rows = _rows_for_items(table, ratings)
    scale = ratings.scale
    given = {
        name: _numbers(rows, [name], ratings)[:, 0]
        for name in _SUMMARIES
        if name in rows.columns and (scale.ordered or name == "p_disagree")
    }
    label = next((name for name in _LABEL_COLUMNS if name in rows.columns), None)
    if _share_columns(rows):
        predictions = from_shares(_shares(rows, ratings), scale, ratings.items, ratings.panel_size)
    elif label is not None and not given:
        predictions = from_shares(_votes(rows, label, ratings), scale, ratings.items, ratings.panel_size)
    elif given:
        predictions = Predictions(scale, ratings.items)
    else:
        raise DissensusError(
            f"The predictions need the columns {listed(scale.columns)}, or a `variance`, or a `predicted` "
            f"level. They have {listed(table.columns)}."
        )
    panel_size = None if "p_disagree" in given else predictions.panel_size
    return replace(predictions, **given, panel_size=panel_size)  # type: ignore[arg-type]


def _rows_for_items(table: pl.DataFrame, ratings: Ratings) -> pl.DataFrame:
    """The table's rows, each with the position of its item. Ids count only if the texts agree with them."""
    names = [name for name in ("item", "text", "context") if name in table.columns]
    words = [name for name in names if name != "item" and ratings.has_text]
    if "item" not in names and "text" not in words:
        raise DissensusError(
            f"The predictions need an `item` or `text` column. They have {listed(table.columns)}."
        )
    tidy = pl.col(names).fill_null("").str.strip_chars()
    items = ratings.items.select(tidy).with_row_index(_ROW)
    table = table.with_columns(tidy)
    keys = ["item", *words] if "item" in names else words
    rows = items.select(_ROW, *keys).join(table, on=keys)
    if rows[_ROW].n_unique() < len(ratings) and "text" in words and not ratings.receipt.columns.item:
        # The ratings have no ids of their own, so the table's mean nothing to them.
        keys = words
        rows = items.select(_ROW, *keys).join(table, on=keys)
    missing = np.setdiff1d(np.arange(len(ratings)), rows[_ROW].to_numpy())
    if len(missing):
        raise DissensusError(
            f"{len(missing):,} of {len(ratings):,} rated items have no prediction with the same "
            f"{' and '.join(keys)}: {listed(ratings.items[keys[0]].gather(missing), most=5)}. "
            "Predict them, or leave them out of the ratings."
        )
    return rows.sort(_ROW)


def _header(name: str) -> str:
    """In lower case, but for a level's name: `p_Disagree` is a share, and `p_disagree` is not."""
    name = name.strip()
    return name.lower() if name.isupper() or not name.startswith("p_") else name


def _share_columns(table: pl.DataFrame) -> dict[str, str]:
    """Level to column."""
    names = [name for name in map(_header, table.columns) if name not in ("p_disagree", "p_majority")]
    return {name[2:]: name for name in names if name.startswith("p_")}


def _shares(rows: pl.DataFrame, ratings: Ratings) -> Floats:
    scale = ratings.scale
    found = {scale.find(level): name for level, name in _share_columns(rows).items()}
    if lacking := [name for step, name in enumerate(scale.columns) if step not in found]:
        raise DissensusError(
            f"The predictions lack {listed(lacking)}. Each level of the scale needs a column."
        )
    shares = _numbers(rows, [found[step] for step in range(len(scale))], ratings)
    wrong = np.abs(shares.sum(axis=1) - 1) > _ROUNDING_A_LEVEL * len(scale)
    if wrong.any():
        first = int(wrong.argmax())
        raise DissensusError(
            f"The shares of item {ratings.items['item'][first]!r} over {listed(scale.columns)} sum to "
            f"{shares[first].sum():.3g}, not 1. If the scale has more levels, list them with --scale."
        )
    return shares


def _numbers(rows: pl.DataFrame, names: list[str], ratings: Ratings) -> Floats:
    """A row an item."""
    spelled = pl.col(names).str.strip_chars().str.replace(",", ".", literal=True)
    values = rows.select(spelled.cast(pl.Float64, strict=False)).to_numpy()
    item = rows[_ROW].to_numpy()
    for row, column in np.argwhere(~(np.isfinite(values) & (values >= 0)))[:1].tolist():
        raise DissensusError(
            f"Item {ratings.items['item'][int(item[row])]!r} has {rows[names[column]][row]!r} as its "
            f"{names[column]}, which must be a number, 0 or more."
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
    labels = rows[label].fill_null("")
    if strays := [each for each in labels.unique(maintain_order=True) if ratings.scale.find(each) is None]:
        item = ratings.items["item"][rows.filter(labels == strays[0])[_ROW][0]]
        raise DissensusError(
            f"The predictions' `{label}` column has {listed(strays, 5)}, first for item {item!r}, but the "
            f"scale is {ratings.scale}. Mend those rows or, if the scale has more levels, list them with "
            "--scale."
        )
    steps = labels.replace_strict({level: ratings.scale.index(level) for level in labels.unique()})
    votes = np.zeros((len(ratings), len(ratings.scale)))
    np.add.at(votes, (rows[_ROW].to_numpy(), steps.to_numpy()), 1)
    return votes
