import json
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path
from urllib.parse import unquote, urlsplit

import pytest

from dissensus.core.errors import DissensusError
from dissensus.jobs.survey import store
from dissensus.jobs.survey.store import Survey


def run_sql(path, script):
    with closing(sqlite3.connect(path)) as database:
        database.executescript(script)


def walk(survey, token, side="left"):
    assert survey.enrol(token)
    seen = []
    for _ in survey.pairs:
        seen.append(survey.next_pair(token))
        survey.record(token, seen[-1].position, side)
    assert survey.next_pair(token) is None
    return seen


@pytest.mark.parametrize("side", ["left", "right"])
def test_an_answer_goes_to_the_model_that_was_shown_on_that_side(survey, side):
    seen = [pair for token in "abcdefgh" for pair in walk(survey, token, side)]
    answers = survey.answers()
    assert answers["text"].to_list() == [pair.text for pair in seen]
    assert answers["choice"].to_list() == ["second" if getattr(p, side)[0] == 0.5 else "first" for p in seen]
    assert answers["on_left"].to_list() == ["second" if p.left[0] == 0.5 else "first" for p in seen]


def test_order_and_sides_vary_evenly(survey):
    survey._shuffle_key = "fixed for this test"
    arrangements = [survey._arrangement(str(token)) for token in range(1000)]
    assert len({tuple(number for number, _ in each) for each in arrangements}) == 24
    assert len({tuple(side for _, side in each) for each in arrangements}) == 16
    for position in range(4):
        assert 450 < sum(each[position][1] == "first" for each in arrangements) < 550


def test_the_first_answer_stands_even_in_a_race(survey):
    with ThreadPoolExecutor(8) as pool:
        assert all(pool.map(survey.enrol, "a" * 8))
        list(pool.map(lambda _: survey.record("a", 1, "neither"), range(8)))
    assert survey.record("a", 1, "neither")
    assert not survey.record("a", 1, "left")
    assert survey.answers().select("participant", "choice").rows() == [(1, "neither")]


def test_a_full_survey_still_lets_its_participants_return(survey, monkeypatch):
    monkeypatch.setattr(store, "MAX_PARTICIPANTS", 2)
    assert [survey.enrol(token) for token in "abca"] == [True, True, False, True]


def test_format_1_stays_readable_and_resumable(tmp_path, cli):
    path = tmp_path / "old.db"
    run_sql(path, Path(__file__).with_name("format-1.sql").read_text(encoding="utf-8"))
    found = json.loads(cli("survey", "results", path, "--json").out)
    assert [option["count"] for option in found["options"].values()] == [1, 2, 1]
    resumed = Survey(path).next_pair("b" * 32)
    assert (resumed.position, resumed.text, resumed.left) == (2, "Oh, brilliant.", [0.4, 0.6])


def test_format_2_knows_that_numbers_may_be_categories(tmp_path):
    for name, ordered in (("format-1.sql", True), ("format-2.sql", False)):
        stored = Path(__file__).with_name(name).read_text(encoding="utf-8")
        run_sql(tmp_path / name, stored.replace('"no", "yes"', '"0", "1"'))
        survey = Survey(tmp_path / name)
        assert (survey.scale.ordered, survey.next_pair("b" * 32).left) == (ordered, [0.4, 0.6])


def test_a_windows_share_is_not_taken_for_a_host():
    path = r"\\server\share\a #1?.db"
    address = urlsplit(store._address(path))
    assert (address.netloc, unquote(address.path), address.query) == ("", path, "mode=rw")


def test_a_newer_format_is_refused(survey):
    run_sql(survey.path, "PRAGMA user_version = 3; DROP TABLE survey")
    with pytest.raises(DissensusError, match=r"format 3.*Upgrade"):
        Survey(survey.path)


@pytest.mark.parametrize("kind", ["missing", "empty", "text", "other database", "cut short"])
def test_other_files_are_refused_and_left_alone(survey, tmp_path, cli, kind):
    path = tmp_path / "what is this?#.db"
    contents = {"empty": b"", "text": b"a,b\n" * 99, "cut short": survey.path.read_bytes()[:5000]}
    if kind in contents:
        path.write_bytes(contents[kind])
    elif kind == "other database":
        run_sql(path, "CREATE TABLE notes (body)")
    before = path.exists() and path.read_bytes()
    assert "survey create" in cli("survey", "results", path, code=2).err
    assert (path.exists() and path.read_bytes()) == before
