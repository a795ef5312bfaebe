import joblib
import numpy as np
import pandas as pd
import pytest
from samples import study
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV

import dissensus
from dissensus import DissensusError, DissensusWarning
from dissensus.sklearn import DissensusClassifier

ROWS = study(48).group_by("text", maintain_order=True).agg("rating")
TEXTS = ROWS["text"].to_list()
RATINGS = [panel[: 3 + number % 3] for number, panel in enumerate(ROWS["rating"].to_list())]


@pytest.fixture(scope="module")
def fitted():
    return DissensusClassifier(encoder="static").fit(pd.Series(TEXTS), RATINGS)


def test_it_is_the_default_model_and_scores_minus_its_cross_entropy(fitted):
    assert fitted.classes_.tolist() == [1, 2, 3, 4, 5]
    assert fitted.predict(["a kind note", "a cruel note"]).tolist() == [1, 5]
    np.testing.assert_allclose(fitted.predict_proba(TEXTS), fitted.model_.predict(TEXTS).shares)
    with pytest.warns(DissensusWarning, match="trained on"):
        evaluation = dissensus.evaluate(fitted.model_, pd.DataFrame({"text": TEXTS, "ratings": RATINGS}))
    assert fitted.score(TEXTS, RATINGS) == pytest.approx(-evaluation.scores["cross_entropy"].value)


def test_joblib_keeps_it_and_clone_forgets_the_fit(fitted, tmp_path):
    before = fitted.predict_proba(TEXTS)
    joblib.dump(fitted, tmp_path / "kept")
    np.testing.assert_array_equal(joblib.load(tmp_path / "kept").predict_proba(TEXTS), before)
    assert clone(fitted).get_params() == fitted.get_params()
    with pytest.raises(NotFittedError):
        clone(fitted).predict(TEXTS)


def test_a_grid_search_takes_lists_of_any_length():
    grid = {"settings": [{"components": 1}, {"components": 4}]}
    search = GridSearchCV(DissensusClassifier(encoder="none", scale="1..5"), grid, cv=2, error_score="raise")
    scores = search.fit(TEXTS, RATINGS).cv_results_["mean_test_score"]
    assert scores[0] != scores[1] and scores.min() > -np.log(5)


def test_words_and_gaps_in_a_matrix():
    matrix = np.array([["no", "no", None], ["yes", "yes", "no"]] * 10, dtype=object)
    texts = [f"{word} {number}" for number in range(10) for word in ("kind", "cruel")]
    fitted = DissensusClassifier(encoder="none", nominal=True).fit(texts, matrix)
    assert fitted.predict(np.array([["kind"], ["cruel"]])).tolist() == ["no", "yes"]
    with pytest.warns(DissensusWarning, match="no chance to 'maybe'"):
        assert fitted.score(["kind"], [["maybe"]]) < -27
    with pytest.raises(DissensusError, match="20 texts and 19 lists"):
        fitted.fit(texts, matrix[1:])


def test_no_text_moves_another(fitted):
    alone = [fitted.predict_proba(text)[0] for text in ("", *TEXTS[:3])]
    np.testing.assert_allclose(fitted.predict_proba(["", *TEXTS * 5])[:4], alone, atol=1e-6)
