"""A folder of two criteria that reads judges and features."""

import json
import threading

import numpy as np
import polars as pl
import pytest
from browser import PHONE, cut_off, page  # noqa: F401
from playwright.sync_api import expect
from polars.testing import assert_frame_equal
from samples import study
from servers import serving

import dissensus
from dissensus.jobs.serve.app import model_app
from dissensus.jobs.serve.batching import Batcher
from dissensus.jobs.serve.inputs import Inputs
from dissensus.jobs.serve.schemas import LIMITS, PredictRequest
from dissensus.jobs.survey.store import Survey

FEATURES = {"length": [3, 0.5], "source": ["chat", None], "vector": [[1, 2, 3], [0.5, 0, -1]]}
VERDICTS = {
    "llm": {"tone": [[5, "4.0", "unparsed"], 1], "rude": ["1", "7"]},
    "shares": [{"1": 0.1, "5": 0.9}, {"1": 1}],
    "score": [0.7, [-1, -2]],
}
BODY = {"texts": ["a cruel note", "a kind note"], "features": FEATURES, "verdicts": VERDICTS}


def write_verdicts(folder, llm, shares, score):
    for name, frame in {"llm": llm, "shares": shares, "score": score}.items():
        pl.DataFrame(frame, strict=False).write_csv(folder / f"{name}.csv")
    return [folder / f"{name}.csv" for name in ("llm", "shares", "score")]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder, rng = tmp_path_factory.mktemp("inputs"), np.random.default_rng(0)
    tone = study(60).with_columns(criterion=pl.lit("tone"))
    ratings = pl.concat([tone, tone.with_columns(rating=pl.col("rating") // 4, criterion=pl.lit("rude"))])
    items = tone.unique("item", keep="first", maintain_order=True)
    features = items.select("item").with_columns(
        length=rng.random(60), source=rng.choice(["chat", "mail"], 60), vector=rng.normal(size=(60, 3))
    )
    ratings.join(features, on="item").write_parquet(folder / "ratings.parquet")
    shares = {f"p_{level}": 0.1 + 0.5 * (items["rating"] == level) for level in range(1, 6)}
    verdicts = write_verdicts(
        folder,
        ratings.filter(rater="r1").select("item", "criterion", "rating"),
        items.select("item", "criterion", **shares),
        items.select("item", score=pl.col("rating") + rng.normal(size=60)),
    )
    settings = {"components": 2}
    options = {"verdicts": verdicts, "feature": list(FEATURES), "encoder": "none", "settings": settings}
    dissensus.train(folder / "ratings.parquet", **options).save(folder / "model")
    dissensus.train(tone.drop("criterion"), encoder="none", settings=settings).save(folder / "plain")
    return folder


@pytest.fixture(scope="module")
def client(folder):
    with serving(model_app(dissensus.load(folder / "model"))) as client:
        yield client


def test_a_request_gets_what_predict_gives_for_the_same_inputs_in_files(folder, client, tmp_path):
    verdicts = write_verdicts(
        tmp_path,
        {
            "item": list("111212"),
            "criterion": ["tone"] * 4 + ["rude"] * 2,
            "rating": ["5", "4", "unparsed", *"117"],
        },
        {"item": [1, 2], "criterion": "tone", "p_1": [0.1, 1], "p_2": 0, "p_3": 0, "p_4": 0, "p_5": [0.9, 0]},
        {"item": [1, 2, 2], "score": [0.7, -1, -2]},
    )
    frame = pl.DataFrame({"item": [1, 2], "text": BODY["texts"], **FEATURES}, strict=False)
    with pytest.warns(match="off the scale"):
        expected = dissensus.load(folder / "model").predict(frame, verdicts=verdicts, cut=4).to_polars()
    answer = client.post("/predict", json=BODY | {"cut": 4}).json()
    assert answer["predictions"] == [pytest.approx(row, abs=1e-6) for row in expected.to_dicts()]
    assert expected["criterion"].to_list() == ["tone", "rude"] * 2
    (notice,) = answer["notices"]
    assert (notice["kind"], notice["items"]) == ("missing", ["2"])
    assert "feature 'source', judge 'llm' on 'rude'" in notice["message"]

    kinder = client.post("/predict", json=BODY | {"verdicts": VERDICTS | {"score": [-3, 0]}}).json()
    assert kinder["predictions"][0]["mean"] != pytest.approx(answer["predictions"][0]["mean"])


def test_requests_that_share_a_batch_get_what_they_would_alone(folder):
    models = dissensus.load(folder / "model")
    inputs = Inputs(list(models.schemas.values()))
    asked = [inputs.blank("a plain post"), inputs.read(PredictRequest(**BODY))]
    batcher, release = Batcher(models, LIMITS), threading.Event()
    batcher.between_batches(release.wait)
    jobs = list(map(batcher.submit, asked))
    release.set()
    for job, items in zip(jobs, asked, strict=True):
        assert_frame_equal(job.result(30).to_polars(), models.predict_items(items).to_polars())


def test_the_model_lists_its_criteria_and_inputs(client):
    info = client.get("/model").json()
    assert {name: each["scale"]["levels"] for name, each in info["criteria"].items()} == {
        "tone": list("12345"),
        "rude": list("01"),
    }
    assert list(client.post("/predict", json=BODY).json()["predictions"][0]) == info["columns"]
    kinds = {(each["field"], each["name"], each["kind"], each["width"]) for each in info["inputs"]}
    assert {("features", "vector", "vector", 3), ("verdicts", "score", "score", None)} <= kinds


@pytest.mark.parametrize(
    ("field", "name", "values", "cause"),
    [
        ("features", "length", None, "needs the keys 'length'"),
        ("features", "private", [1, 2], "does not read"),
        ("features", "length", [1], "2 texts and 1 values of feature 'length'"),
        ("features", "length", [1, "private"], "item 2, feature 'length' must be null or a number"),
        ("features", "length", [1, float("nan")], "must be null or a number"),
        ("features", "length", "private", "a list"),
        ("features", "length", [1] * 1001, "at most 1,000 items"),
        ("features", "vector", [[1, 2], None], "a list of 3 numbers"),
        ("features", "vector", [[1, 2, 1e39], None], "a list of 3 numbers"),
        ("verdicts", "llm", [1, 2], "judge 'llm' needs the keys 'tone', 'rude'"),
        ("verdicts", "shares", [{"private": -1}, None], "each level's probability"),
        ("verdicts", "score", [[1] * 101, None], "at most 100 samples"),
    ],
)
def test_a_wrong_input_is_named_and_not_quoted(client, field, name, values, cause):
    changed = {key: each for key, each in (BODY[field] | {name: values}).items() if each is not None}
    body = json.dumps(BODY | {field: changed})
    response = client.post("/predict", content=body, headers={"Content-Type": "application/json"})
    assert response.status_code == 422
    assert cause in response.json()["detail"]
    assert "private" not in response.text


def test_the_page_takes_side_inputs_and_shows_each_criterion(client, page):  # noqa: F811
    page.set_viewport_size(PHONE)
    page.goto(str(client.base_url))
    page.fill("#text", "a cruel note")
    page.get_by_role("group", name="Verdicts on tone").get_by_label("llm").select_option("5")
    page.get_by_label("shares").fill("0 0 0 .5 .5")
    page.get_by_label("length").fill("0.5")
    page.get_by_label("vector").fill("1, 2")
    page.get_by_role("button", name="Predict").click()
    expect(page.get_by_role("alert")).to_contain_text("vector takes 3 numbers")
    page.get_by_label("vector").fill("[1, 2, 3]")
    with page.expect_request("**/predict") as sent:
        page.get_by_role("button", name="Predict").click()
    body = sent.value.post_data_json
    assert body["features"] == {"length": [0.5], "source": [None], "vector": [[1, 2, 3]]}
    assert body["verdicts"]["llm"] == {"tone": ["5"], "rude": [None]}
    assert body["verdicts"]["shares"] == {"tone": [{"1": 0, "2": 0, "3": 0, "4": 0.5, "5": 0.5}]}
    expect(page.locator("#result h3")).to_have_text(["tone", "rude"])
    expect(page.locator(".notice")).to_contain_text("feature 'source'")
    assert cut_off(page) == []


def test_a_model_without_text_needs_none(page):  # noqa: F811
    frame = study(60).select("item", "rating", score=pl.col("text").str.contains("cruel").cast(pl.Float64))
    model = dissensus.train(frame, feature="score", encoder="none", settings={"components": 2})
    with serving(model_app(model)) as client:
        mild, cruel = client.post("/predict", json={"features": {"score": [0, 1]}}).json()["predictions"]
        assert mild["mean"] < 3 < 4 < cruel["mean"]
        page.goto(str(client.base_url))
        page.get_by_label("score").fill("1")
        page.keyboard.press("Enter")
        expect(page.locator("#figures")).to_contain_text(f"{cruel['mean']:.2f}")
        expect(page.locator("#text")).to_be_hidden()


def test_a_survey_takes_one_criterion_and_gives_each_model_its_inputs(folder, cli, tmp_path):
    verdicts = [folder / f"{name}.csv" for name in VERDICTS]
    new = tmp_path / "new.parquet"
    pl.read_parquet(folder / "ratings.parquet").with_columns(pl.col("text") + " again").write_parquet(new)
    arguments = ["survey", "create", folder / "plain", folder / "model", new]
    arguments += ["-o", tmp_path / "s.db", *(f"--verdicts={path}" for path in verdicts)]
    assert "--criteria tone" in cli(*arguments, code=2).err
    cli(*arguments, "--criteria", "tone")
    expected = dissensus.load(folder / "model")["tone"].predict(new, verdicts=verdicts)
    by_item = dict(zip(expected.items["item"], expected.shares, strict=True))
    for pair in Survey(tmp_path / "s.db").pairs.values():
        assert pair.second == pytest.approx(by_item[pair.item])
