import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from samples import ratings_from_counts, study

import dissensus
from dissensus import DissensusError, DissensusWarning
from dissensus.core.items import Items
from dissensus.stats.dirichlet.posterior import expected_shares

FORMAT_1 = Path(__file__).parents[2] / "fixtures/model-format-1"


def train(source, **options):
    return dissensus.train(source, encoder="none", **options)


def test_it_predicts_for_rated_items_and_refuses_misplaced_arguments():
    ratings = dissensus.read(study())
    model = train(ratings)
    listed = model.predict(ratings.items["text"].to_list())
    np.testing.assert_allclose(model.predict(ratings).shares, listed.shares)
    with pytest.raises(DissensusError, match="takes a list"):
        model.predict(["a", "b"], contexts="cd")
    with pytest.raises(DissensusError, match="not a list"):
        model.predict(["a"], keep=["source"])


def test_it_finds_the_polarising_word():
    model = train(study())
    plain, divisive = model.predict(["a plain story", "a divisive story"]).to_polars().to_dicts()
    assert plain["mean"] == pytest.approx(3, abs=0.5) and divisive["mean"] == pytest.approx(3, abs=0.5)
    assert plain["variance"] < 1 < 2.5 < divisive["variance"]
    assert plain["opposition"] < 0.15 < 0.5 < divisive["opposition"]
    assert model.held_out.verdict == "The model beats the constant on cross entropy and variance MSE."


@pytest.mark.parametrize("seed", range(3))
def test_on_noise_it_says_that_it_does_not_beat_the_constant(seed):
    rng = np.random.default_rng(seed)
    counts = rng.multinomial(4, rng.dirichlet(np.ones(3), 60))
    texts = [rng.bytes(8).hex() for _ in counts]
    # Every text comes twice, so folds that separated copies would look very good.
    model = train(ratings_from_counts(np.vstack([counts, counts]), texts * 2))
    assert "does not beat the constant on cross entropy" in model.held_out.verdict


def test_a_training_texts_prior_ignores_its_own_ratings():
    ratings = dissensus.read(study())
    contrary = ratings.counts.copy()
    contrary[0] = [0, 0, 0, 0, 50]
    texts = ratings.items["text"].to_list()
    first, second = (train(ratings_from_counts(counts, texts)) for counts in (ratings.counts, contrary))
    item = ratings.items[:1]
    moved = second.predict(item).shares[0, 4] - first.predict(item).shares[0, 4]
    priors = [expected_shares(model.method.priors(Items(item)))[0, 4] for model in (first, second)]
    assert abs(priors[1] - priors[0]) < 0.03 < moved


@pytest.mark.parametrize("encoder", ["none", None])
def test_context_is_used(encoder):
    table = study().with_columns(context="text", text=pl.lit("well"))
    model = dissensus.train(table, encoder=encoder)
    means = model.predict(["well", "well"], contexts=["a kind note", "a cruel note"]).mean
    assert means[1] - means[0] > 1.5
    with pytest.warns(DissensusWarning, match="contexts"):
        model.predict(["well"])


def test_nominal_scales_get_no_mean_variance_or_opposition():
    words = pl.col("rating").replace_strict({1: "spam", 2: "spam", 3: "news", 4: "abuse", 5: "abuse"})
    model = train(study().with_columns(words), nominal=True)
    table = model.predict(["a cruel story"]).to_polars()
    assert table.columns == ["item", "text", "p_abuse", "p_news", "p_spam", "p_disagree", "unfamiliar"]
    assert table["p_abuse"][0] > 0.6
    assert set(model.held_out.scores) == {"cross_entropy", "disagree_f1", "disagree_brier"}


def test_worded_levels_keep_their_order_through_save_and_load(tmp_path):
    words = pl.col("rating").replace_strict(
        {1: "never", 2: "never", 3: "sometimes", 4: "always", 5: "always"}
    )
    train(study().with_columns(words), scale="never,sometimes,always").save(tmp_path / "model")
    columns = dissensus.load(tmp_path / "model").predict(["a"]).to_polars().columns
    assert columns[2:5] == ["p_never", "p_sometimes", "p_always"]


@pytest.mark.parametrize("seed", range(4))
def test_ten_items_with_an_unused_and_a_rare_level(seed):
    counts = [[1, 1, 0, 0, 0], [0, 1, 0, 1, 0], [1, 0, 0, 0, 0]] * 3 + [[0, 0, 0, 1, 1]]
    model = train(ratings_from_counts(counts), seed=seed)
    shares = model.predict(["text 1", "", "😀"]).shares
    assert shares.shape == (3, 5) and (shares > 0).all()
    np.testing.assert_allclose(shares.sum(axis=1), 1)
    assert np.isfinite(model.held_out.scores["cross_entropy"].value)


def test_once_rated_binary_items_train_with_a_caveat():
    table = study(panel=1).with_columns(rating=(pl.col("rating") > 3).cast(int))
    with pytest.warns(DissensusWarning, match="No item has two ratings"):
        model = train(table)
    kind, cruel = model.predict(["a kind story", "a cruel story"], cut=1).p_majority
    assert kind < 0.3 < 0.7 < cruel


def test_fewer_landmarks_than_items_still_learn():
    model = dissensus.train(study(), settings={"landmarks": 20})
    assert model.method.texts.first.landmarks.points.shape[0] == 20
    assert model.held_out.scores["cross_entropy"].value < 0.6 * model.held_out.baseline["cross_entropy"]


@pytest.mark.filterwarnings("ignore:This model was trained with contexts")
@pytest.mark.parametrize("text", ["a kind note", "brilliant!", "Kind and/or cruel.", "long " * 2000])
def test_a_string_that_is_plainly_no_path_is_one_text(text):
    model = dissensus.load(FORMAT_1)
    assert model.predict(text).to_polars().equals(model.predict([text]).to_polars())


@pytest.mark.parametrize("path", ["new.cvs", "my data/new texts.xlsx", "data/new", "~/my texts", "new_texts"])
def test_a_mistyped_path_is_never_a_text(path):
    with pytest.raises(DissensusError, match="There is no file"):
        dissensus.load(FORMAT_1).predict(path)


def test_a_model_saved_in_format_1_predicts_as_it_did():
    expected = json.loads(FORMAT_1.with_suffix(".json").read_text(encoding="utf-8"))
    model = dissensus.load(FORMAT_1)
    pairs = pl.DataFrame(expected["input"])
    np.testing.assert_allclose(model.predict(pairs).shares, expected["shares"], atol=1e-4)
    by_rater = model.predict_by_rater(pairs).select(model.scale.columns).to_numpy()
    np.testing.assert_allclose(by_rater, expected["by_rater"], atol=1e-4)
