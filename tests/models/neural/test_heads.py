"""What sets the six objectives apart. What they share with every method is in test_contract.py."""

import re
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from samples import SHARES, WordBackend, ratings_from_counts

from dissensus import DissensusError, Scale
from dissensus.core.items import Items
from dissensus.encoders import Encoder
from dissensus.models.fitting import fit_model

QUICK = {"hidden": "32", "dropout": 0, "learning_rate": 0.03, "epochs": 60, "batch_size": 200}
WORDS = list(SHARES)
# Ten ratings in exactly each word's true shares.
COUNTS = np.rint(10 * np.array(list(SHARES.values()))).astype(int)


def exact_ratings(counts=COUNTS, scale=None, tag="training"):
    texts = [f"{word} {tag} {copy}" for copy in range(10) for word in WORDS]
    return ratings_from_counts(np.tile(counts, (10, 1)), texts, scale)


@pytest.fixture
def encoder(monkeypatch, tmp_path):
    monkeypatch.setattr(Encoder, "backend", WordBackend())
    monkeypatch.setenv("DISSENSUS_CACHE", "off")
    (tmp_path / "config.json").write_text("{}")
    return str(tmp_path)


@pytest.fixture
def fit(encoder):
    def fitted(method, counts=COUNTS, scale=None, validation=None, **settings):
        validation = validation or exact_ratings(counts, scale, "validation")
        training = exact_ratings(counts, scale)
        return fit_model(training, validation, method=method, encoder=encoder, settings=QUICK | settings)

    return fitted


@pytest.mark.parametrize("method", ["emd", "emd-mse", "cumulative-ce", "kl"])
def test_variance_is_that_of_the_learned_distribution(fit, method):
    predictions = fit(method).predict(WORDS)
    assert predictions.shares == pytest.approx(COUNTS / 10, abs=0.15)
    steps = np.arange(5)
    means = predictions.shares @ steps
    assert predictions.variance == pytest.approx(
        (predictions.shares * (steps - means[:, None]) ** 2).sum(axis=1)
    )


def test_variance_regresses_on_the_unbiased_variance_and_predicts_nothing_else(fit):
    predictions = fit("variance").predict(WORDS)
    assert predictions.variance == pytest.approx([0.1, 2 / 9, 0.1, 40 / 9], abs=0.2)
    assert predictions.to_polars().columns == ["item", "text", "variance", "unfamiliar"]


def test_variance_is_not_taught_that_a_once_rated_item_has_none(encoder):
    counts, texts = [[1, 0, 1], [1, 0, 0], [0, 0, 1]] * 10, [f"divisive {number}" for number in range(30)]
    ratings = ratings_from_counts(counts, texts)
    model = fit_model(ratings, method="variance", encoder=encoder, settings=QUICK)
    assert model.predict(["divisive"]).variance == pytest.approx([2], abs=0.1)


def test_binary_learns_the_share_above_the_midpoint_and_puts_it_on_the_ends(fit):
    predictions = fit("binary-ce").predict(WORDS)
    above = predictions.mean / 4
    assert above == pytest.approx([0, 0.1, 1, 0.5], abs=0.05)
    assert predictions.variance == pytest.approx(16 * above * (1 - above))
    assert predictions.shares is None
    adjacent = fit("binary-ce", binary_variance="adjacent").predict(WORDS)
    assert adjacent.variance == pytest.approx(above * (1 - above))


def test_on_two_levels_binary_predicts_the_shares(fit):
    counts = np.array([[9, 1], [7, 3], [1, 9], [5, 5]])
    assert fit("binary-ce", counts).predict(WORDS).shares == pytest.approx(counts / 10, abs=0.08)


def test_emd_settings_reach_the_loss(fit):
    def shares(method, **settings):
        return fit(method, epochs=3, **settings).predict(WORDS).shares

    plain = shares("emd")
    assert shares("emd-mse", mse_weight=0) == pytest.approx(plain, abs=1e-5)
    assert shares("emd-mse") != pytest.approx(plain, abs=1e-3)
    assert shares("emd", squared=True) != pytest.approx(plain, abs=1e-3)


def test_training_stops_five_epochs_after_its_best_and_keeps_that_one(fit):
    contrary = exact_ratings(COUNTS[[2, 3, 0, 1]], tag="validation")
    stopped = fit("kl", validation=contrary)
    best, last = map(int, re.findall(r"\d+", stopped.method.details()[0]))
    assert last == best + 5
    assert stopped.predict(WORDS).shares == pytest.approx(fit("kl", epochs=best).predict(WORDS).shares)


def test_the_context_is_read(encoder):
    ratings = exact_ratings()
    ratings = replace(ratings, units=Items(ratings.items.with_columns(text=pl.lit("so"), context="text")))
    model = fit_model(ratings, method="kl", encoder=encoder, settings=QUICK)
    low, high = model.predict(["so", "so"], contexts=["kind", "cruel"]).mean
    assert low < 0.5 and high > 3.5


def test_only_kl_takes_a_nominal_scale(fit):
    scale = Scale(tuple("abcde"), ordered=False)
    predictions = fit("kl", scale=scale).predict(WORDS)
    assert predictions.variance is None and predictions.shares[0].argmax() == 0
    for method in ("binary-ce", "variance", "emd", "emd-mse", "cumulative-ce"):
        with pytest.raises(DissensusError, match="needs an ordered scale"):
            fit(method, scale=scale)


@pytest.mark.filterwarnings("ignore:No item has two ratings")
def test_variance_is_refused_where_every_item_has_one_rating(fit):
    with pytest.raises(DissensusError, match="two or more ratings"):
        fit("variance", np.eye(4, dtype=int))


@pytest.mark.parametrize(
    "setting", ["hidden=0", "hidden=99999", "dropout=1", "learning_rate=0", "patience=0"]
)
def test_impossible_settings_are_named(fit, setting):
    key, value = setting.split("=")
    with pytest.raises(DissensusError, match=key):
        fit("kl", **{key: value})
