import polars as pl
import pytest
from browser import PHONE, broken_figures, cut_off, page  # noqa: F401
from playwright.sync_api import expect
from samples import study
from servers import serving

import dissensus
from dissensus.jobs.serve.app import model_app
from dissensus.render.numbers import share

MARKUP = '<img src=x onerror="window.ran = true"><b>bold</b>'


@pytest.fixture(scope="module")
def nominal():
    """The context decides."""
    ratings = study(60).with_columns(
        context=pl.col("text"),
        text=pl.format("reply {}", "item"),
        rating=pl.when(pl.col("rating") > 3).then(pl.lit("<b>harsh</b>")).otherwise(pl.lit("mild")),
    )
    return dissensus.train(ratings, encoder="none", nominal=True)


def ask(tab, text):
    tab.fill("#text", text)
    tab.press("#text", "Control+Enter")


def bars_of(predictions):
    return [
        f"{level} {share(value)}"
        for level, value in zip(predictions.scale.levels, predictions.shares[0], strict=True)
    ]


def test_a_text_typed_on_a_phone_gets_its_distribution_and_a_verdict(model, page):  # noqa: F811
    requested = []
    page.on("request", lambda request: requested.append(request.url))
    page.set_viewport_size(PHONE)
    with serving(model_app(model)) as client:
        page.goto(str(client.base_url))
        expect(page.get_by_label("Context")).to_be_hidden()
        for text, verdict in [
            ("a divisive post", "two camps"),
            ("a kind note", "not unanimous"),
            (MARKUP + " a kind note" * 150, "cannot judge"),
        ]:
            page.get_by_role("textbox", name="Text", exact=True).fill(text)
            page.get_by_role("button", name="Predict").click()
            expect(page.locator("#judged")).to_have_text(text)
            expect(page.locator("#verdict")).to_contain_text(verdict)
            expect(page.locator("#bars .level")).to_have_text(bars_of(model.predict([text])))
            expect(page.locator("#verdict")).to_be_in_viewport()
        assert page.locator("main :is(img, b)").count() == 0
        assert (page.evaluate("window.ran"), cut_off(page), broken_figures(page)) == (None, [], [])
        assert all(url.startswith(str(client.base_url)) for url in requested)

        page.get_by_text("Model card").click()
        expect(page.locator("#card th").first).to_have_text("Metric")
        ask(page, "  \n \u200b\u2060")
        expect(page.get_by_role("alert")).to_contain_text("only spaces")
        expect(page.locator("#result")).to_be_hidden()


def test_token_context_and_nominal_levels_by_keyboard(nominal, page):  # noqa: F811
    token = "a-token-for-this-test"
    with serving(model_app(nominal, token)) as client:
        page.goto(str(client.base_url))
        expect(page.get_by_label("token")).to_be_focused()
        page.keyboard.type("wrong\n")
        expect(page.get_by_role("alert")).to_contain_text("not the server's token")
        page.get_by_label("token").fill(f"Bearer {token} ")
        page.keyboard.press("Enter")
        expect(page.locator("#text")).to_be_focused()
        page.keyboard.insert_text("reply")
        page.keyboard.press("Shift+Tab")
        page.keyboard.insert_text("a cruel note")
        page.keyboard.press("Control+Enter")
        expect(page.locator("#bars .level")).to_have_text(
            bars_of(nominal.predict(["reply"], contexts=["a cruel note"]))
        )
        expect(page.locator("#figures tbody th")).to_have_text(["Chance that two raters differ"])
        assert page.locator("main b").count() == 0


@pytest.mark.parametrize("window", [(375, 667), (1366, 650), (360, 400)], ids=str)
def test_after_a_restart_with_another_model_the_page_says_so_in_view(model, nominal, page, window):  # noqa: F811
    page.set_viewport_size({"width": window[0], "height": window[1]})
    with serving(model_app(nominal)) as client:
        page.goto(str(client.base_url))
        page.get_by_label("Context").fill("a cruel note")
    ask(page, "a kind note")
    expect(page.get_by_role("alert")).to_have_text("The server did not answer.")
    expect(page.get_by_role("alert")).to_be_in_viewport(ratio=1)

    with serving(model_app(model), client.base_url.port):
        ask(page, "a kind note")
        expect(page.locator("#bars .level")).to_have_text(bars_of(model.predict(["a kind note"])))
    expect(page.locator("#changed")).to_be_in_viewport(ratio=1)
    expect(page.locator("#about")).to_contain_text("1 < 2 < 3 < 4 < 5")
    expect(page.get_by_label("Context")).to_be_hidden()


def test_a_result_does_not_outlive_its_inputs(nominal, page):  # noqa: F811
    with serving(model_app(nominal)) as client:
        page.goto(str(client.base_url))
        ask(page, "reply")
        expect(page.locator("#result")).to_be_visible()
        page.get_by_label("Context").fill("a cruel note")
        expect(page.locator("#result")).to_be_hidden()

        page.route("**/predict", lambda route: None, times=1)
        with page.expect_request("**/predict"):
            ask(page, "reply")
        with page.expect_event("requestfailed"):
            page.get_by_label("Context").fill("a kind note")
        expect(page.locator("#outcome :visible")).to_have_count(0)


def test_an_unfamiliar_text_is_marked_and_gets_no_conclusion(model, page):  # noqa: F811
    foreign = "يجب طردهم جميعا من هنا"
    page.set_viewport_size({"width": 375, "height": 667})
    with serving(model_app(model)) as client:
        answer = client.post("/predict", json={"texts": ["a kind note", foreign]}).json()
        assert [row["unfamiliar"] for row in answer["predictions"]] == [False, True]
        assert [(each["kind"], each["items"]) for each in answer["notices"]] == [("unfamiliar", ["2"])]
        page.goto(str(client.base_url))
        ask(page, foreign)
        expect(page.locator(".notice")).to_contain_text("unlike those that the model learnt from")
        expect(page.locator(".notice")).to_be_in_viewport(ratio=1)
        expect(page.locator("#verdict")).to_have_text("The model cannot judge this text.")
        expect(page.locator("#figures, .sources")).to_have_count(0)


def test_a_near_certainty_is_not_shown_as_certain(page):  # noqa: F811
    ratings = pl.DataFrame({"text": [f"{word} {n}" for n in range(60) for word in ("kind", "cruel")]})
    sure = dissensus.train(ratings.with_columns(ratings=pl.Series([[0] * 30, [1] * 30] * 60)), encoder="none")
    assert 0.995 < sure.predict("cruel 1").shares[0, 1] < 1
    with serving(model_app(sure)) as client:
        page.goto(str(client.base_url))
        ask(page, "cruel 1")
        expect(page.locator("#bars .level")).to_have_text(["0 <1%", "1 >99%"])


def test_a_slow_server_shows_no_stale_result_and_times_out(model, watched, page):  # noqa: F811
    page.clock.install()
    with serving(model_app(model)) as client:
        page.goto(str(client.base_url))
        ask(page, "a kind note")
        expect(page.locator("#result")).to_be_visible()
        ask(page, "hold")
        expect(page.get_by_role("status")).to_be_in_viewport(ratio=1)
        expect(page.locator("#result")).to_be_hidden()
        page.clock.fast_forward(31_000)
        expect(page.get_by_role("alert")).to_contain_text("did not answer in 30 seconds")
        expect(page.get_by_role("status")).to_be_hidden()
        watched.release.set()


def test_failures_are_in_the_pages_words_and_a_late_one_wipes_nothing(model, page):  # noqa: F811
    page.clock.install()
    with serving(model_app(model)) as client:
        page.route("**/model", lambda route: route.fulfill(status=502, body="<h1>Bad Gateway</h1>"), times=1)
        page.goto(str(client.base_url))
        page.get_by_role("button", name="Try again").click()

        page.route("**/predict", lambda route: route.fulfill(status=413, json={"detail": "body"}), times=1)
        ask(page, "a long text")
        expect(page.get_by_role("alert")).to_contain_text("Try a shorter text")

        held = []
        page.route("**/predict", lambda route: held.append(route), times=1)
        with page.expect_request("**/predict"):
            ask(page, "an earlier text")
        ask(page, "a later text")
        expect(page.locator("#judged")).to_have_text("a later text")
        held[0].abort()
        page.clock.fast_forward(31_000)
        expect(page.locator("#judged")).to_be_visible()
        expect(page.get_by_role("alert")).to_be_hidden()
