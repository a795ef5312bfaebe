"""Paths and globs into nested JSON, where keys may be criteria, raters or systems."""

from pathlib import Path

import pytest

from dissensus import DissensusError, DissensusWarning, read
from dissensus.reading import limits

FAULTS = Path(__file__).parent / "faults"


def sizes(criteria):
    return {name: (len(each.rated()), each.table.height) for name, each in criteria.items()}


def rows(ratings):
    return sorted(ratings.to_polars().select("rater", "rating").rows())


def test_keys_as_criteria():
    found = read(FAULTS / "nested-glob.json", criteria="votes.*")
    assert sizes(found) == {f"votes.{name}": (12, 36) for name in ("polite", "useful", "brief")}


def test_keys_that_may_be_criteria_or_systems_stop():
    path = FAULTS / "nested-glob.json"
    with pytest.raises(DissensusError, match=r"criteria='votes\.\*' .* item=\['text', 'votes\.key'\]"):
        read(path, rating="votes.*")
    ratings = read(path, rating="votes.*", item=["text", "votes.key"])
    assert (len(ratings), ratings.table.height) == (36, 108)
    assert sizes(read(path, rating="votes.*", criterion="votes.key"))["brief"] == (12, 36)


def test_criteria_within_a_list():
    with pytest.warns(DissensusWarning, match="machines in it count as raters"):
        found = read(
            FAULTS / "assessments-in-a-list.jsonl",
            item="trace_id",
            rating="assessments.feedback.value",
            rater="assessments.source.source_id",
            criterion="assessments.assessment_name",
        )
    assert sizes(found) == {"tone": (14, 42), "safety": (14, 14)}


def test_keys_as_raters():
    path = FAULTS / "item-rater-criterion.json"
    ratings = read(path, rating="w*.polite")
    assert (len(ratings), ratings.raters, ratings.table.height) == (10, ("w0", "w1", "w2", "w3", "w4"), 30)
    for criteria in ("w*.polite,w*.useful", "w*.*"):
        found = read(path, criteria=criteria)
        assert list(sizes(found).values()) == [(10, 30)] * 2
        assert rows(found["w*.polite"]) == rows(ratings)


def test_raters_whose_ids_are_numbers_are_not_the_rows_of_a_frame(save):
    path = save({"a": {"7": {"q": 1}, "8": {"q": 2}}, "b": {"7": {"q": 3}}}, "a.json")
    assert rows(read(path, rating="*.q")) == [("7", "1"), ("7", "3"), ("8", "2")]


@pytest.mark.parametrize(
    "options",
    [{}, {"item": "id"}, {"item": ["id", "outputs.*"]}, {"item": "id", "by": "outputs.*"}],
)
def test_keys_as_systems(options):
    path, where = FAULTS / "systems-as-keys.jsonl", "outputs.*.reviews"
    ratings = read(path, rating=f"{where}.mark", rater=f"{where}.who", **options)
    assert (len(ratings), ratings.table.height, ratings.raters) == (12, 36, ("x", "y", "z"))
    assert ratings.counts[0].tolist() == [1, 0, 1, 1]


def test_systems_raters_and_criteria_all_as_keys(save):
    def reply(text, mark):
        return {"text": text, "by": {"ana": {"tact": mark, "wit": 1}, "ben": {"tact": 2}}}

    path = save(
        [{"id": n, "runs": [{"elm": reply(f"e{n}", 1), "oak": reply(f"o{n}", 3)}]} for n in (1, 2)], "a.jsonl"
    )
    found = read(path, text="runs.*.text", criteria="runs.*.by.*.*")
    assert sizes(found) == {"runs.*.by.*.tact": (4, 8), "runs.*.by.*.wit": (4, 4)}
    given = found["runs.*.by.*.tact"].to_polars()["text", "rater", "rating"].rows()
    assert given[:4] == [("e1", "ana", "1"), ("e1", "ben", "2"), ("o1", "ana", "3"), ("o1", "ben", "2")]


def test_keys_as_slots_and_as_levels(save):
    slots = [{"text": "a", "r1": {"who": "u", "mark": 1}, "r2": {"who": "v", "mark": 2}}]
    assert read(save(slots, "a.json"), rating="r*.mark", rater="r*.who").counts.tolist() == [[1, 1]]
    counts = save(
        [{"text": "a", "votes": {"low": 2, "high": 3}}, {"text": "b", "votes": {"high": 1}}], "b.json"
    )
    assert read(counts, rating="votes.*", layout="counts", scale="low,high").counts.tolist() == [
        [2, 3],
        [0, 1],
    ]


def test_a_record_with_an_empty_list_is_still_an_item(save):
    records = [
        {"text": "a", "all": [{"on": "tact", "mark": 1}, {"on": "wit", "mark": 2}]},
        {"text": "b", "all": []},
    ]
    found = read(save(records, "a.json"), rating="all.mark", criterion="all.on")
    assert found["wit"].units.frame["text"].to_list()[:1] == ["a"]
    assert sizes(found) == {"tact": (1, 1), "wit": (1, 1)}


def test_a_glob_that_matches_too_many_keys_is_refused(monkeypatch):
    monkeypatch.setattr(limits, "COLUMNS", 2)
    with pytest.raises(DissensusError, match="globs match 3 fields"):
        read(FAULTS / "nested-glob.json", criteria="votes.*")
