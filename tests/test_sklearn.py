import joblib
import numpy as np
import pandas as pd
import pytest
from samples import study
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV, cross_val_predict, cross_val_score

import dissensus
from dissensus import DissensusError, DissensusWarning
from dissensus.sklearn import DissensusClassifier

ROWS = study(48).group_by("text", maintain_order=True).agg("rating")
TEXTS = ROWS["text"].to_list()
RATINGS = [panel[: 3 + number % 3] for number, panel in enumerate(ROWS["rating"].to_list())]


@pytest.fixture(scope="module")
def fitted():
    return DissensusClassifier(encoder="static").fit(pd.Series(TEXTS), RATINGS)


@pytest.mark.filterwarnings("ignore::dissensus.DissensusWarning")
def test_it_is_the_default_model_and_scores_minus_its_cross_entropy(fitted):
    assert fitted.classes_.tolist() == [1, 2, 3, 4, 5]
    assert fitted.predict(["a kind note", "a cruel note"]).tolist() == [1, 5]
    np.testing.assert_allclose(fitted.predict_proba(TEXTS), fitted.model_.predict(TEXTS).shares)
    rows = pd.DataFrame({"text": TEXTS, "ratings": RATINGS})
    evaluation = dissensus.evaluate(fitted.model_.predict(rows), rows)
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


WORDS = [f"a {word} note {number}" for number in range(14) for word in ("kind", "plain", "cruel")]


@pytest.mark.filterwarnings("ignore::dissensus.DissensusWarning")
@pytest.mark.parametrize(
    "levels", [("low", "medium", "high"), ("disagree", "unsure", "agree"), (1, 2, 3), (10, 9, 8)], ids=str
)
def test_scikit_learn_reads_the_columns_as_they_are_meant(levels):
    classifier, y = DissensusClassifier(encoder="none", scale=levels), list(levels) * 14
    assert cross_val_score(classifier, WORDS, y, cv=2, scoring="neg_log_loss").min() > -0.1
    shares = cross_val_predict(classifier, WORDS, y, cv=2, method="predict_proba")
    assert np.unique(y)[shares.argmax(axis=1)].tolist() == y
    assert classifier.fit(WORDS, y).predict(WORDS).tolist() == y and classifier.score(WORDS, y) > -0.1


@pytest.mark.filterwarnings("ignore::dissensus.DissensusWarning")
@pytest.mark.parametrize(("scale", "y"), [(None, [[1, 1, 2], [3, 3, 3], [5, 4, 5]]), ("0..4", [0, 2, 4])])
def test_cross_val_predict_never_loses_a_level(scale, y):
    classifier = DissensusClassifier(encoder="none", scale=scale)
    with pytest.raises(DissensusError, match="would lose levels"):
        cross_val_predict(classifier, WORDS, y * 14, cv=2, method="predict_proba")
    shares = cross_val_predict(classifier, WORDS, params={"y": y * 14}, cv=2, method="predict_proba")
    assert shares.shape == (42, 5) and shares[:3].argmax(axis=1).tolist() == [0, 2, 4]


def test_no_text_moves_another(fitted):
    alone = [fitted.predict_proba(text)[0] for text in ("", *TEXTS[:3])]
    np.testing.assert_allclose(fitted.predict_proba(["", *TEXTS * 5])[:4], alone, atol=1e-6)
