"""Models with an encoder, among them one with no distribution: the paper's `variance` head."""

import numpy as np
import polars as pl
import pytest
from browser import page  # noqa: F401
from playwright.sync_api import expect
from samples import WordBackend, study
from servers import serving

import dissensus
from dissensus.encoders import Encoder
from dissensus.jobs.serve.app import model_app


@pytest.fixture(scope="module")
def variance_folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("variance")
    (folder / "encoder").mkdir()
    (folder / "encoder/config.json").write_text("{}")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Encoder, "backend", WordBackend())
        dissensus.train(study(), method="variance", encoder=str(folder / "encoder")).save(folder / "model")
        yield folder / "model"


def test_it_answers_with_its_own_columns_and_leaves_no_vectors_on_disk(
    variance_folder, tmp_path, monkeypatch
):
    monkeypatch.setenv("DISSENSUS_CACHE", str(tmp_path))
    texts = ["a divisive secret", "a kind secret"]
    with serving(model_app(dissensus.load(variance_folder))) as client:
        rows = client.post("/predict", json={"texts": texts}).json()["predictions"]
        assert "`mixture`" in client.post("/predict", json={"texts": texts, "cut": 3}).json()["detail"]
    assert not list(tmp_path.iterdir())

    expected = dissensus.load(variance_folder).predict(texts).to_polars()
    assert expected.columns == ["item", "text", "variance", "unfamiliar"]
    assert rows == [pytest.approx(row) for row in expected.to_dicts()]
    assert list(tmp_path.iterdir()), "outside the server, the same call does fill the cache"


def test_two_criteria_encode_a_text_once_an_encoder_and_keep_nothing(variance_folder, tmp_path, monkeypatch):
    (tmp_path / "second").mkdir()
    (tmp_path / "second/config.json").write_text("{}")
    encoders = [str(variance_folder.parent / "encoder"), str(tmp_path / "second")]
    ratings = study(24).with_columns(a="rating", b=pl.col("rating") // 4).drop("rating")
    models = dissensus.train(ratings, criteria="a,b", encoder=encoders)
    monkeypatch.setenv("DISSENSUS_CACHE", str(tmp_path / "cache"))
    with serving(model_app(models)) as client:
        for requests in (1, 2):
            assert len(client.post("/predict", json={"texts": ["a new secret"]}).json()["predictions"]) == 2
            assert Encoder.backend.encoded.count("a new secret") == requests * len(encoders)
    assert not (tmp_path / "cache").exists()


def test_the_page_gives_a_verdict_without_bars(variance_folder, page):  # noqa: F811
    with serving(model_app(dissensus.load(variance_folder))) as client:
        page.goto(str(client.base_url))
        page.locator("#text").fill("a divisive post")
        page.get_by_role("button", name="Predict").click()
        expect(page.locator("#verdict")).to_contain_text("more disagreement than on the average text")
        expect(page.locator("#bars")).to_be_empty()


def test_a_cut_text_gets_a_notice_in_the_api_and_on_the_page(variance_folder, page, monkeypatch):  # noqa: F811
    def encode(texts, advance):
        cut = np.array([len(text) > 20 for text in texts])
        return WordBackend().encode(texts, advance)._replace(truncated=cut)

    monkeypatch.setattr(Encoder.backend, "encode", encode)
    short, long = "a kind note", "a kind note " * 9
    with serving(model_app(dissensus.load(variance_folder))) as client:
        assert "notices" not in client.post("/predict", json={"texts": [short]}).json()
        (notice,) = client.post("/predict", json={"texts": [short, long]}).json()["notices"]
        assert (notice["kind"], notice["items"]) == ("truncated", ["2"])
        page.goto(str(client.base_url))
        page.locator("#text").fill(long)
        page.get_by_role("button", name="Predict").click()
        expect(page.locator(".notice")).to_contain_text("read only the start")
        expect(page.locator(".notice")).to_be_in_viewport(ratio=1)


def test_a_survey_refuses_it(variance_folder, model_folder, cli, tmp_path):
    study(8, seed=1).write_csv(tmp_path / "texts.csv")
    arguments = model_folder, variance_folder, tmp_path / "texts.csv", "-o", tmp_path / "survey.db"
    assert "predicts no distribution" in cli("survey", "create", *arguments, code=2).err
