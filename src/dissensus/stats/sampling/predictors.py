"""Verdicts, features and a model's predictions as columns for a ridge regression.

A column's spread says how much is expected of it: 1 for an input, more for the judges' consensus, and less
for the refinements that only many rated items can justify.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

import numpy as np
import polars as pl
from scipy import sparse

from dissensus.core.arrays import Floats, Ints
from dissensus.core.ratings import Ratings
from dissensus.core.verdicts import Verdicts

_CONSENSUS = 3.0
_REFINEMENT = 2.0
# In standard deviations of the outcome.
_OUT_OF_FOLD_DRIFT = 0.15
_MOST_STEPS = 4
_MOST_CATEGORIES = 30
# A classifier's scores often say most in their tails.
_SCORE_STEPS = (0.1, 0.5, 0.9, 0.98)
_COMMONEST_WORDS, _WORDS_IN_TOPICS, _TOPICS = 150, 3000, 12


@dataclass(frozen=True)
class Predictor:
    """`name` is a judge's or a feature's. Rated items may differ from the others by `tolerance` anyway."""

    kind: Literal["verdicts", "confidence", "consensus", "feature", "model", "texts"]
    name: str
    columns: Floats
    tolerance: float = 0.0


def predictors_of(ratings: Ratings, cut_step: int | None) -> Iterator[Predictor]:
    own = ratings.own_verdicts
    on_scale = [each.values for each in own if each.scale is not None]
    for each in ratings.units.verdicts:
        ordered = ratings.scale.ordered if each in own else each.scale is None or each.scale.ordered
        columns = columns_of(each, ordered, refined=each in own, cut_step=cut_step)
        yield Predictor("verdicts", each.judge, columns)
        if each.confidence is not None:
            # A judge that is sure may be believed further.
            sure = _standardised(pl.Series(each.confidence).fill_nan(None).rank().to_numpy()[:, None])
            answers = columns[:, : 1 if ordered else each.values.shape[1]]
            yield Predictor("confidence", each.judge, np.hstack([sure, sure * answers]))
    if len(on_scale) > 1:
        total, judges = np.zeros_like(on_scale[0]), np.zeros((len(ratings), 1), np.float32)
        for values in on_scale:
            total += np.nan_to_num(values)
            judges += ~np.isnan(values[:, :1])
        consensus = total / np.where(judges > 0, judges, np.nan)
        yield Predictor("consensus", "", _of_consensus(consensus, ratings.scale.ordered, cut_step))
    for name, feature in ratings.units.features.items():
        yield Predictor("feature", name, of_feature(feature))


def of_model(predicted: Floats, outcomes: Floats, rated: Ints, *, out_of_fold: bool) -> Iterator[Predictor]:
    """A model's predictions of the outcomes, unless they go against them.

    Predictions made out of fold lean a little away from each item's own ratings, and are spread a little
    otherwise than those for new items. Where the model knows nothing, that is all there is to them, and a
    regression would read the ratings back from it.
    """
    if not out_of_fold or (_centred(predicted[rated]) * outcomes).sum() > 0:
        outcome_spread = np.sqrt(outcomes.var(axis=0).sum() / max(predicted.var(axis=0).sum(), 1e-12))
        tolerance = float(_OUT_OF_FOLD_DRIFT * _CONSENSUS * outcome_spread) if out_of_fold else 0.0
        yield Predictor("model", "", _CONSENSUS * _standardised(predicted), tolerance)


def of_texts(texts: pl.Series) -> Iterator[Predictor]:
    """Their lengths and topics; and the commonest words and signs. These only show how items were chosen."""
    tokens = texts.str.slice(0, 2000).str.to_lowercase().str.extract_all(r"\p{Han}|\w+|[^\w\s]").list.unique()
    found = tokens.to_frame("word").with_row_index().explode("word").drop_nulls()
    tally = found["word"].value_counts().filter(pl.col("count") > 2).sort("count", "word", descending=True)
    found = found.join(tally.head(_WORDS_IN_TOPICS).with_row_index("column"), on="word").sort(
        "index", "column"
    )
    broad = [_standardised(np.log1p(texts.str.len_chars().to_numpy()[:, None]))]
    if found.height:
        cells = found["index"].to_numpy(), found["column"].to_numpy()
        rarity = np.log1p(len(texts) / found["count"].to_numpy())
        weights = rarity / np.sqrt(np.bincount(cells[0], rarity**2))[cells[0]]
        words = sparse.csr_array((weights, cells), (len(texts), int(cells[1].max()) + 1))
        yield Predictor("texts", "", (words[:, :_COMMONEST_WORDS] > 0).toarray().astype(np.float32))
        # The leading singular vectors, roughly, by a few steps of subspace iteration.
        topics = np.random.default_rng(0).normal(size=(len(texts), _TOPICS))
        for _ in range(6):
            topics = np.linalg.qr(words @ (words.T @ topics))[0]
        broad += [_standardised(each[:, None]) for each in topics.T]
    yield Predictor("texts", "", np.hstack(broad))


def columns_of(
    verdicts: Verdicts, ordered: bool, *, refined: bool = True, cut_step: int | None = None
) -> Floats:
    """`refined` lets the relation to people's ratings bend."""
    values = verdicts.values
    if verdicts.scale is None:
        return _of_numbers(values[:, 0], refined)
    if not ordered:
        return _with_gaps(values, _standardised(values))
    levels = values.shape[1]
    steps = {*np.linspace(1, levels - 1, _MOST_STEPS + 2 * (levels > 6)).round().astype(int), cut_step or 1}
    steps = steps if refined and levels > 2 else set()
    above = [_REFINEMENT * _centred(values[:, step:].sum(axis=1, keepdims=True)) for step in sorted(steps)]
    return _with_gaps(values, _standardised(_position(values, None)), *above)


def _of_consensus(shares: Floats, ordered: bool, cut_step: int | None) -> Floats:
    """Where the judges point, and how far they agree."""
    position = _standardised(_position(shares, cut_step) if ordered else shares)
    return np.hstack([_CONSENSUS * position, _standardised((shares**2).sum(axis=1, keepdims=True))])


def _position(shares: Floats, cut_step: int | None) -> Floats:
    steps = np.arange(shares.shape[1])[:, None]
    return shares @ (steps if cut_step is None else steps >= cut_step).astype(shares.dtype)


def of_feature(values: pl.Series) -> Floats:
    if values.dtype == pl.String:
        tally = values.alias("category").value_counts().sort("count", "category", descending=True)
        columns = [
            values.eq_missing(category).to_numpy() for category in tally["category"][:_MOST_CATEGORIES]
        ]
        return _standardised(np.column_stack(columns).astype(np.float32))
    numbers = values.to_numpy()
    return _of_numbers(numbers, True) if numbers.ndim == 1 else _with_gaps(numbers, _standardised(numbers))


def _of_numbers(numbers: Floats, refined: bool) -> Floats:
    column = np.where(np.isfinite(numbers), numbers, np.nan)[:, None].astype(float)
    known = column[~np.isnan(column)]
    edges = np.unique(np.quantile(known, _SCORE_STEPS)) if refined and len(known) else ()
    above = [_REFINEMENT * _centred(np.where(np.isnan(column), np.nan, column > edge)) for edge in edges]
    return _with_gaps(column, _standardised(column), *above)


def _with_gaps(values: Floats, *columns: Floats) -> Floats:
    """That an input is missing may itself say something, as when a judge refuses the worst texts."""
    missing = np.isnan(values[:, :1])
    gaps = [_REFINEMENT * _centred(missing.astype(np.float32))] if missing.any() else []
    return np.hstack([*columns, *gaps], dtype=np.float32)


def _centred(values: Floats) -> Floats:
    """A missing value becomes the mean."""
    known = np.isfinite(values)
    means = values.sum(axis=0, where=known, dtype=float) / np.maximum(known.sum(axis=0), 1)
    return np.where(known, values - means.astype(values.dtype), 0).astype(np.float32, copy=False)


def _standardised(values: Floats) -> Floats:
    """The columns' variances sum to 1, unless they are constant."""
    centred = _centred(values)
    spread = np.sqrt(np.einsum("ij,ij->", centred, centred, dtype=float) / len(centred))
    varies = (centred.max(axis=0) > centred.min(axis=0)).any()
    centred *= 1 / spread if varies else 0
    return centred
