"""Both servers as participants and colleagues reach them: in both browsers, through nginx, under a prefix."""

import time
from contextlib import suppress

import pytest
from browser import PHONE, chromium_page, cut_off, firefox_tab, outside_ci
from servers import behind_nginx, serving

from dissensus import Scale
from dissensus.jobs.serve.app import model_app
from dissensus.jobs.survey.app import survey_app
from dissensus.jobs.survey.store import Pair, Survey

pytestmark = outside_ci

TOKEN = "a-token-for-these-tests"


@pytest.fixture(params=["chromium", "firefox"])
def tab(request):
    with firefox_tab() if request.param == "firefox" else chromium_page(ignore_https_errors=True) as opened:
        opened.set_viewport_size(PHONE)
        yield opened


def test_the_api(model, tmp_path):
    with serving(model_app(model, TOKEN)) as direct, behind_nginx(direct, tmp_path) as client:
        assert client.head("health").status_code == 200
        assert client.post("predict", json={"texts": ["a"]}).status_code == 401
        for each in (client, direct):
            each.headers["Authorization"] = f"Bearer {TOKEN}"
        body = b'{"texts": ["a kind note"]}'.ljust(4 * 1024 * 1024)
        proxied, plain = (
            each.post("predict", content=body, headers={"Content-Type": "application/json"})
            for each in (client, direct)
        )
        assert proxied.json() == plain.json()
        assert proxied.headers["Dissensus-Model"] == client.get("model").json()["id"]
        for lost_or_extra_slash in (str(client.base_url).rstrip("/"), "health/"):
            assert str(client.get(lost_or_extra_slash).url).startswith(str(client.base_url))


def test_the_try_page(model, tab, tmp_path):
    with serving(model_app(model, TOKEN)) as direct, behind_nginx(direct, tmp_path) as client:
        tab.goto(str(client.base_url))
        tab.fill("#token", TOKEN)
        tab.click("#unlock button")
        tab.fill("#text", "a divisive post")
        tab.click("#ask button")
        assert "two camps" in tab.inner_text("#verdict")
        assert f"{model.predict(['a divisive post']).shares[0, 0]:.0%}" in tab.inner_text("#bars")
        tab.click("#card summary")
        assert "Held-out figures" in tab.inner_text("#card div")
        assert tab.evaluate("() => document.documentElement.scrollWidth") <= PHONE["width"]


def test_the_survey(tab, tmp_path):
    pairs = [Pair(text, text, "", [0.9, 0.1], [0.4, 0.6]) for text in ("one", "two")]
    survey = Survey.create(tmp_path / "survey.db", ["a", "b"], Scale(("no", "yes")), pairs, "")

    def press(selector, then):
        tab.click(selector)
        for _ in range(600):
            # The old page may still stand, or be going.
            with suppress(AssertionError):
                if then in tab.inner_text("main"):
                    return
            time.sleep(0.05)
        pytest.fail(f"No page said {then!r}.")

    with serving(survey_app(survey)) as direct, behind_nginx(direct, tmp_path) as client:
        link = f"{client.base_url}{survey.link}"
        tab.goto(link)
        press("button", "Text 1 of 2")
        assert cut_off(tab) == []
        tab.click("#left")
        press("button", "Text 2 of 2")
        tab.goto(link)
        assert "answered 1 of 2" in tab.inner_text("main")
        press("button", "Text 2 of 2")
        tab.click(".wide")
        press("button", "Thank you")
        assert tab.evaluate("() => location.href").startswith(f"{link}/")
        press("a", "Content warning")
    assert survey.answers().select("participant", "position").rows() == [(1, 1), (1, 2)]
