"""The default model as a scikit-learn estimator."""

import inspect
import traceback
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from dissensus.core.arrays import Floats
from dissensus.core.errors import DissensusError, require_extra, warn
from dissensus.core.items import Items
from dissensus.core.messages import listed, option
from dissensus.core.options import Levels, PathArg
from dissensus.core.scale import Scale, as_number, parse_levels
from dissensus.jobs.train.run import train
from dissensus.models.model import open_models

require_extra("sklearn", "DissensusClassifier")

from sklearn.base import BaseEstimator  # noqa: E402
from sklearn.utils.validation import check_is_fitted  # noqa: E402

__all__ = ["DissensusClassifier"]

_NO_CHANCE = 1e-12


class DissensusClassifier(BaseEstimator):
    """Learns from texts and, for each, a list of ratings. The parameters are those of `dissensus.train`.

    It is not tagged as a classifier, since scikit-learn would then stratify folds by `y`, and refuse lists.

    Attributes:
        classes_: The levels, in the order of `predict_proba`'s columns. They are sorted, as scikit-learn
            expects; `model_.scale` has their order on the scale.
        model_: The fitted `dissensus.Model`, which also predicts variance and opposition, and can be saved.

    >>> from dissensus.sklearn import DissensusClassifier
    >>> texts = [f"{word} reply {n}" for n in range(15) for word in ("kind", "cruel")]
    >>> classifier = DissensusClassifier(encoder="none").fit(texts, [[1, 1, 2], [3, 3]] * 15)
    >>> classifier.predict(["cruel reply"]).tolist()
    [3]
    """

    def __init__(
        self,
        *,
        encoder: PathArg | Sequence[PathArg] | None = None,
        scale: "Levels | None" = None,
        nominal: bool = False,
        settings: Mapping[str, object] | None = None,
        seed: int = 0,
    ) -> None:
        self.encoder = encoder
        self.scale = scale
        self.nominal = nominal
        self.settings = settings
        self.seed = seed

    def fit(self, X: Iterable[str], y: Iterable[Any]) -> Self:
        texts = _texts(X)
        rows, ratings = _ratings(y, len(texts))
        frame = pl.DataFrame(
            {"item": rows, "text": [texts[row] for row in rows], "rating": map(str, ratings)}
        )
        scale = self.scale if (codes := _relabelled_y()) is None else _as_codes(self.scale, codes)
        options: dict[str, Any] = {} if scale is None else {"scale": scale}
        trained = train(
            frame,
            encoder=self.encoder,
            settings=self.settings,
            seed=self.seed,
            nominal=self.nominal,
            **options,
        )
        self.model_ = open_models(trained).only("DissensusClassifier")
        self.classes_, self._steps = np.unique(_like(ratings, self.model_.scale), return_index=True)
        return self

    def predict_proba(self, X: Iterable[str]) -> Floats:
        """Texts by levels: the share of raters who would choose each."""
        check_is_fitted(self)
        shares = self.model_.predict_items(Items.of_texts(_texts(X))).shares
        assert shares is not None
        return shares[:, self._steps]

    def predict(self, X: Iterable[str]) -> NDArray[Any]:
        """The level that most raters would choose."""
        likeliest = self.predict_proba(X).argmax(axis=1)
        return self.classes_[likeliest]

    def score(self, X: Iterable[str], y: Iterable[Any]) -> float:
        """The mean log likelihood of a rating, with each text counting alike: minus the cross entropy."""
        shares = self.predict_proba(X)
        rows, ratings = _ratings(y, len(shares))
        step_of = {rating: self.model_.scale.find(rating) for rating in set(ratings)}
        if unseen := [rating for rating, step in step_of.items() if step is None]:
            warn(f"The model gives no chance to {listed(unseen)}. List every level in {option('scale')}.")
        column = np.argsort(self._steps)
        chances = [
            _NO_CHANCE if (step := step_of[rating]) is None else shares[row, column[step]]
            for row, rating in zip(rows, ratings, strict=True)
        ]
        return float(np.average(np.log(chances), weights=1 / np.bincount(rows)[rows]))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.string, tags.input_tags.two_d_array, tags.target_tags.required = True, False, True
        return tags


def _texts(given: Iterable[str]) -> list[str]:
    texts = np.asarray([given] if isinstance(given, str) else given, dtype=object)
    if texts.size != len(texts) or not all(isinstance(text, str) for text in texts.flat):
        raise DissensusError("X takes texts: one string for each item.")
    return texts.ravel().tolist()


def _ratings(given: Iterable[Any], texts: int) -> tuple[list[int], list[Any]]:
    """Each rating, and its text's position. None and NaN are no rating, as in a matrix of items by raters."""
    panels = given.to_numpy() if hasattr(given, "columns") and hasattr(given, "to_numpy") else list(given)
    if len(panels) != texts:
        raise DissensusError(
            f"There are {texts:,} texts and {len(panels):,} lists of ratings. Give one for each."
        )
    pairs = [
        (row, rating)
        for row, panel in enumerate(panels)
        for rating in np.ravel(np.asarray(panel, dtype=object))
        if rating is not None and rating == rating
    ]
    if not pairs:
        raise DissensusError("y holds no ratings. Give a list of them for each text.")
    return [row for row, _ in pairs], [rating for _, rating in pairs]


def _relabelled_y() -> NDArray[Any] | None:
    """All of `y`, if `cross_val_predict` has replaced its levels by their alphabetical ranks.

    It does so for probabilities, before any estimator sees `y`. Nothing but the call stack tells of it.
    """
    for frame, _ in traceback.walk_stack(inspect.currentframe()):
        if frame.f_code.co_name == "_fit_and_predict" and frame.f_locals.get("method") == "predict_proba":
            return frame.f_locals.get("y")
    return None


def _as_codes(scale: "Levels | None", codes: NDArray[Any]) -> list[int] | None:
    """The scale in those ranks. A matrix is ranked rater by rater, which nothing can undo."""
    levels = scale.levels if isinstance(scale, Scale) else parse_levels(() if scale is None else scale)
    if codes.ndim > 1 or len(levels) not in (0, codes.max() + 1):
        raise DissensusError(
            "cross_val_predict renumbers y, and would lose levels. Pass the ratings round that step: "
            "cross_val_predict(classifier, texts, params={'y': ratings}, method='predict_proba')."
        )
    numbers = list(map(as_number, levels))
    return (
        np.unique(np.array(levels if None in numbers else numbers), return_inverse=True)[1].tolist() or None
    )


def _like(ratings: list[Any], scale: Scale) -> NDArray[Any]:
    """The levels, spelt as the ratings were, and as the same kind of value."""
    spelt = {scale.find(rating): str(rating) for rating in dict.fromkeys(ratings)}
    levels = [spelt.get(step, level) for step, level in enumerate(scale.levels)]
    kind = np.array(ratings).dtype
    if kind.kind == "b":
        return np.array([level.lower() == "true" for level in levels])
    if kind.kind not in "iuf":
        return np.array(levels)
    numbers = np.array(levels, dtype=float)
    return numbers.astype(kind) if (numbers.astype(kind) == numbers).all() else numbers
