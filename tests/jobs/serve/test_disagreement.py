"""What the try page says, with panels so large that nearly all of them split."""

import numpy as np
import pytest
from browser import page  # noqa: F401
from playwright.sync_api import expect
from samples import ratings_from_counts
from servers import serving

import dissensus
from dissensus.core.scale import Scale
from dissensus.jobs.serve.app import model_app
from dissensus.jobs.serve.disagreement import Disagreement, disagreements

SHARES = {
    "narrow": [0, 0, 0.1, 0.8, 0.1, 0, 0],
    "broad": [0.05, 0.1, 0.2, 0.3, 0.2, 0.1, 0.05],
    "camps": [0.3, 0.1, 0.05, 0.1, 0.05, 0.1, 0.3],
}


def trained(kinds, words, scale=None):
    rng = np.random.default_rng(0)
    counts = [rng.multinomial(20, shares) for shares in kinds * 40]
    texts = [f"{word} {number // len(words)}" for number, word in enumerate(words * 40)]
    return dissensus.train(ratings_from_counts(counts, texts, scale), encoder="none")


def expected(model, *texts):
    return disagreements(model, model.predict(list(texts)))


def test_spread_is_judged_against_the_average_text_and_told_from_polarisation():
    # The variances are 0.2, 2.1 and 6.3, so their average is 1.1.
    words = ["narrow"] * 7 + ["broad", "camps"]
    model = trained([SHARES[word] for word in words], words)
    narrow, broad, camps = expected(model, "narrow", "broad", "camps")
    assert [each.spread for each in (narrow, broad, camps)] == ["less", "more", "more"]
    assert [each.is_polarised for each in (narrow, broad, camps)] == [False, False, True]
    with serving(model_app(model)) as client:
        drawn = client.post("/predict", json={"texts": ["broad"]}, headers={"Dissensus-Page": "1"}).json()[
            "html"
        ]
    assert "more disagreement than on the average text.</strong> Two opposed camps are unlikely." in drawn
    assert "unanimous" not in drawn


def test_doubt_between_two_ends_is_neither_spread_nor_polarisation(page):  # noqa: F811
    low = [0.8, 0.2, 0, 0, 0, 0, 0]
    model = trained([low, low[::-1]], ["same", "same"])
    predicted = model.predict(["same"])
    assert min(predicted.shares[0, [0, -1]]) > 0.25, "the bars alone look like two camps"
    (found,) = disagreements(model, predicted)
    assert (found.spread, found.is_unpolarised) == ("unknown", True)
    assert found.ranges["mean"] == pytest.approx((0.2, 5.8), abs=0.3)
    assert found.ranges["variance"][1] < 1
    with serving(model_app(model)) as client:
        page.goto(str(client.base_url))
        page.fill("#text", "same")
        page.get_by_role("button", name="Predict").click()
        expect(page.locator("#verdict")).to_contain_text(
            "the model's doubt about which side raters would take"
        )
        expect(page.locator("#verdict")).not_to_contain_text("unlikely")


def test_a_nominal_text_is_judged_by_how_often_two_raters_differ():
    model = trained(
        [SHARES["narrow"], SHARES["broad"]], ["narrow", "broad"], Scale(tuple("abcdefg"), ordered=False)
    )
    narrow, broad = expected(model, "narrow", "broad")
    assert (narrow.spread, broad.spread, broad.p_polarised) == ("less", "more", None)
    assert narrow.p_differ < model.constant.p_differ < broad.p_differ


def test_a_model_without_skill_needs_more_to_foresee_two_camps():
    said = [
        Disagreement(spread, None, p, {}).is_polarised for spread in ("more", "unknown") for p in (0.7, 0.9)
    ]
    assert said == [True, True, False, True]
