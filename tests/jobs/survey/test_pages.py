import re
import sqlite3
from http.cookiejar import DefaultCookiePolicy

import polars as pl
import pytest
from browser import PHONE, broken_figures, cut_off, page  # noqa: F401
from playwright.sync_api import expect
from samples import study
from servers import client_for, serving, spawned
from tiny_models import contract_arguments

import dissensus
from dissensus import Scale
from dissensus.jobs.survey.app import survey_app
from dissensus.jobs.survey.store import Pair, Survey
from dissensus.render.numbers import share


@pytest.fixture
def client(survey):
    with serving(survey_app(survey)) as client:
        yield client


def start(client, link):
    token = re.search(r'name="token" value="(\w+)"', client.get(link).text)[1]
    return client.post(link, data={"token": token})


def answer(client, shown, side="left"):
    position = re.search(r'name="position" value="(\d+)"', shown.text)[1]
    address = shown.url.join(re.search(r'action="(\w+)"', shown.text)[1])
    return client.post(address, data={"position": position, "side": side}).raise_for_status()


def test_a_participant_completes_the_survey_on_a_phone(survey, client, page):  # noqa: F811
    link = f"{client.base_url}/{survey.link}"
    requested, shown = [], []
    page.on("request", lambda request: requested.append(request.url))
    page.set_viewport_size({"width": 320, "height": 640})
    page.goto(link)
    expect(page.get_by_text("Content warning")).to_be_visible()
    page.get_by_role("button", name="start").dblclick()

    for position in range(1, 5):
        expect(page.get_by_role("heading")).to_have_text(f"Text {position} of 4")
        if position == 3:
            page.reload()
            page.goto(link)
            page.get_by_role("button", name="Continue").click()
        shown.append(page.locator("#text").text_content())
        assert page.locator("main :is(script, b, i, u, em, img)").count() == 0
        assert page.evaluate("[window.ran, document.documentElement.scrollWidth]") == [None, 320]
        chart = page.locator("label", has_text="50%")
        bar, track = (chart.locator(part).first.bounding_box()["width"] for part in ("rect", "svg"))
        assert bar == pytest.approx(track / 2, abs=1)
        assert page.locator("#left").bounding_box()["y"] == page.locator("#right").bounding_box()["y"]
        chart.click()
        page.get_by_role("button", name="Next").dblclick()

    expect(page.get_by_role("heading")).to_have_text("Thank you")
    assert sorted(shown) == sorted(pair.text for pair in survey.pairs.values())
    assert survey.answers().select("participant", "text", "choice").rows() == [
        (1, t, "second") for t in shown
    ]
    assert all(url.startswith(link) for url in requested)


def test_the_keyboard_is_enough_and_next_needs_a_choice(survey, client, page):  # noqa: F811
    page.goto(f"{client.base_url}/{survey.link}/")
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    expect(page.get_by_role("heading")).to_have_text("Text 1 of 4")
    page.wait_for_load_state()
    for key in ("Tab", "ArrowRight", "ArrowRight", "Tab", "Enter"):
        page.keyboard.press(key)
    expect(page.get_by_role("heading")).to_have_text("Text 2 of 4")
    # A slow double click lands on the next page's button.
    page.get_by_role("button", name="Next").click()
    expect(page.get_by_role("radio").first).to_be_focused()
    assert survey.answers()["choice"].to_list() == ["neither"]


def test_nothing_sent_to_a_participant_tells_the_models_apart(survey, client):
    pages = [client.get(f"/{survey.link}/"), start(client, f"/{survey.link}/")]
    for _ in survey.pairs:
        left, right = re.findall(r'<label class="choice" .*?</label>', pages[-1].text, re.DOTALL)
        assert re.sub(r"(?i)left|[\d.]+%", "", left) == re.sub(r"(?i)right|[\d.]+%", "", right)
        pages.append(answer(client, pages[-1]))
    for response in pages + [earlier for each in pages for earlier in each.history]:
        sent = f"{response.url} {response.headers} {response.text}"
        assert not re.search(
            rf"majority|soft|first|(?<!--)second|item-\d|survey\.db|{survey._shuffle_key}", sent
        )


def test_only_the_link_opens_the_survey(survey, client):
    stranger = "0" * 32
    for path in ("/", "/docs", "/openapi.json", f"/{stranger}", "/é/", f"/{survey.link}/{stranger}"):
        response = client.get(path)
        assert response.status_code == 404
        assert survey.link not in response.text
    assert client.post(f"/{stranger}/", data={"token": stranger}).status_code == 404
    assert not survey.knows(stranger)


def test_malformed_answers_are_refused(survey, client):
    shown = start(client, f"/{survey.link}/")
    for body in (
        b"",
        b"position=0&side=left",
        b"position=5&side=left",
        b"position=1&side=first",
        b"position=\xb2",
    ):
        assert client.post(shown.url, content=body).status_code == 422
    assert client.post(shown.url, content=iter([b"x" * 600] * 2)).status_code == 413
    assert client.post(f"/{survey.link}/", data={"token": "//elsewhere"}).status_code == 422
    assert survey.answers().is_empty()


def test_an_answer_that_was_not_stored_is_not_acknowledged(survey, client):
    shown = start(client, f"/{survey.link}/")
    database = sqlite3.connect(survey.path)
    database.execute(
        "CREATE TRIGGER full BEFORE INSERT ON answers BEGIN SELECT RAISE(ABORT, 'disk full'); END"
    )
    database.close()
    response = client.post(shown.url, data={"position": 1, "side": "left"})
    assert response.status_code == 503
    assert "could not be saved" in response.text
    assert "survey.db" not in response.text


def begin(tab, link):
    tab.goto(link)
    tab.get_by_role("button", name="I understand, start").click()


def choose(tab, side):
    tab.locator(f"input[value={side}]").check()
    tab.get_by_role("button", name="Next").click()


def test_a_replaced_file_takes_no_answer_of_the_survey_that_was_there(survey, client, page, caplog):  # noqa: F811
    begin(page, f"{client.base_url}/{survey.link}/")
    expect(page.get_by_role("heading")).to_have_text("Text 1 of 4")
    original = survey.path.rename(survey.path.with_name("original"))
    assert client.get(page.url).status_code == 410
    other = Survey.create(
        survey.path, ["b", "a"], Scale(("0", "1")), [Pair("1", "other", "", [1, 0], [0, 1])], ""
    )
    untouched = other.path.read_bytes()

    choose(page, "left")
    expect(page.get_by_text("This survey has closed")).to_be_visible()
    assert client.post(f"/{survey.link}/", data={"token": "a" * 32}).status_code == 410
    assert other.path.read_bytes() == untouched
    assert "removed or replaced" in caplog.text

    original.replace(survey.path)
    page.reload()
    expect(page.get_by_role("heading")).to_have_text("Text 2 of 4")


def test_a_forwarded_address_warns_and_starts_a_new_participant(survey, client, page):  # noqa: F811
    sender = answer(client, start(client, f"/{survey.link}/"))
    page.goto(str(sender.url))
    expect(page.get_by_text("Content warning")).to_be_visible()
    expect(page.locator("#text")).to_have_count(0)
    page.get_by_role("button", name="I understand, start").click()
    choose(page, "right")
    expect(page.get_by_role("heading")).to_have_text("Text 2 of 4")
    answer(client, sender)
    assert survey.answers().select("participant", "position").rows() == [(1, 1), (1, 2), (2, 1)]

    page.goto(str(sender.url))
    page.get_by_role("button", name="It is mine").click()
    expect(page.get_by_role("heading")).to_have_text("Text 3 of 4")


def test_a_stale_tab_is_told_that_its_answer_was_not_saved(survey, client, page):  # noqa: F811
    begin(page, f"{client.base_url}/{survey.link}/")
    stale = page.context.new_page()
    stale.goto(page.url)
    choose(page, "neither")
    choose(stale, "left")
    expect(stale.get_by_text("Text 1 was already answered differently")).to_be_visible()
    stale.get_by_role("link", name="Go on").click()
    expect(stale.get_by_role("heading")).to_have_text("Text 2 of 4")

    page.goto(f"{client.base_url}/{survey.link}/")
    expect(page.get_by_role("button")).to_have_text(["Continue"])
    page.get_by_text("I am someone else").click()
    expect(page.get_by_text("forgets that person's place")).to_be_in_viewport()
    assert stale.url.endswith(page.get_by_role("link", name="their own address").get_attribute("href"))
    page.get_by_role("button", name="Start as a new participant").click()
    expect(page.get_by_role("heading")).to_have_text("Text 1 of 4")
    choose(stale, "left")
    expect(stale.get_by_role("alert")).to_contain_text("not saved")
    expect(stale.get_by_role("alert")).to_be_in_viewport(ratio=1)
    assert survey.answers()["choice"].to_list() == ["neither"]


def test_a_second_person_on_one_browser_is_not_thanked_for_the_first_ones_answers(survey, client):
    for _ in range(2):
        shown = start(client, f"/{survey.link}/")
        for _ in survey.pairs:
            shown = answer(client, shown)
        assert "Somebody has answered 4 of 4" in client.get(f"/{survey.link}/").text
    assert survey.answers()["participant"].to_list() == [1] * 4 + [2] * 4


def test_a_browser_that_refuses_cookies_can_finish(survey, client):
    client.cookies.jar.set_policy(DefaultCookiePolicy(allowed_domains=[]))
    shown = start(client, f"/{survey.link}/")
    for _ in survey.pairs:
        shown = answer(client, shown)
    assert "Thank you" in shown.text
    assert survey.answers().height == 4


@pytest.mark.parametrize("levels", [["Uncharacteristically", "Neither agree nor disagree"], range(101)])
def test_levels_fit_a_phone_and_break_only_between_words(tmp_path, page, levels):  # noqa: F811
    even = [1 / len(levels)] * len(levels)
    pairs = [Pair("1", "a text", "", even, even)]
    survey = Survey.create(tmp_path / "s.db", ["a", "b"], Scale(tuple(levels)), pairs, "")
    page.set_viewport_size(PHONE)
    with serving(survey_app(survey)) as client:
        begin(page, f"{client.base_url}/{survey.link}/")
    assert page.locator("#left bdi").first.bounding_box()["height"] < 25
    assert page.locator("#left").bounding_box()["height"] < PHONE["height"] / 2
    assert cut_off(page) == broken_figures(page) == []


@pytest.mark.parametrize(
    "scale", [Scale(range(5)), Scale(("never", "seldom", "often")), Scale(range(20), False)], ids=len
)
def test_on_a_phone_each_level_is_plainly_nearest_its_own_bar(tmp_path, page, scale):  # noqa: F811
    even = [1 / len(scale)] * len(scale)
    survey = Survey.create(tmp_path / "s.db", ["a", "b"], scale, [Pair("1", "a text", "", even, even)], "")
    page.set_viewport_size(PHONE)
    with serving(survey_app(survey)) as client:
        begin(page, f"{client.base_url}/{survey.link}/")
    middles = "(all) => all.map((each) => each.getBoundingClientRect()).map((box) => box.y + box.height / 2)"
    names, bars = (page.locator(f"#left .level {part}").evaluate_all(middles) for part in ("bdi", "svg"))
    assert len(names) == len(bars) == len(scale)
    for name, own, above in zip(names[1:], bars[1:], bars, strict=False):
        assert abs(name - own) < 0.6 * abs(name - above)


def test_a_survey_of_majority_against_soft(cli, tmp_path, page):  # noqa: F811
    for method in ("majority", "soft"):
        dissensus.train(study(60), method=method, **contract_arguments(method, tmp_path)).save(
            tmp_path / method
        )
    study(8, seed=1).select("text", context=pl.lit("neither reads this")).write_csv(tmp_path / "new.csv")
    inputs = [tmp_path / name for name in ("majority", "soft", "new.csv")]
    cli("survey", "create", *inputs, "--count", 2, "-o", tmp_path / "s.db")
    survey = Survey(tmp_path / "s.db")
    page.set_viewport_size(PHONE)
    with serving(survey_app(survey)) as client:
        begin(page, f"{client.base_url}/{survey.link}/")
        for position in (1, 2):
            expect(page.get_by_role("heading")).to_have_text(f"Text {position} of 2")
            soft = dissensus.load(tmp_path / "soft").predict(page.inner_text("#text")).shares[0]
            bars = {
                side: page.locator(f"#{side} .level span").all_inner_texts() for side in ("left", "right")
            }
            (side,) = (side for side, shown in bars.items() if shown == list(map(share, soft)))
            assert cut_off(page) == broken_figures(page) == [] and "neither reads" not in page.content()
            choose(page, side)
        expect(page.get_by_role("heading")).to_have_text("Thank you")
    assert "soft won 100.0%" in cli("survey", "results", survey.path).out


def test_acknowledged_answers_outlive_a_killed_server(survey):
    with spawned("survey", "serve", survey.path) as (process, link), client_for(link) as client:
        shown = start(client, link)
        for side in ("left", "neither", "right"):
            shown = answer(client, shown, side)
        process.kill()
        cookies = client.cookies
        assert survey.link not in "".join(process.communicate())
    assert Survey(survey.path).answers()["position"].to_list() == [1, 2, 3]

    with serving(survey_app(Survey(survey.path)), shown.url.port) as client:
        client.cookies = cookies
        resumed = client.get(shown.url)
        assert resumed.text.partition("<main>")[2] == shown.text.partition("<main>")[2]
        assert "Thank you" in answer(client, resumed).text
