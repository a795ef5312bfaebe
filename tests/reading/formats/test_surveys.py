"""Google Forms and Qualtrics, as people build their surveys."""

import json
from pathlib import Path

import polars as pl
import pytest

from dissensus import DissensusError, read
from dissensus.writing import write_table

FAULTS = Path(__file__).parents[1] / "faults"
NATURAL = "How natural is this sentence?"


@pytest.mark.parametrize(
    "options",
    [{"format": "google-forms", "rating": NATURAL}, {}, {"layout": "respondents", "rating": NATURAL}],
)
def test_questions_with_one_title_are_items(options):
    ratings = read(FAULTS / "forms-same-title.csv", **options)
    assert (len(ratings), ratings.table.height) == (8, 48)


def test_a_table_with_times_and_a_repeated_name_is_no_form(save):
    path = save("Timestamp,post,label,label\n2026-01-05,a,1,2\n2026-01-06,b,2,2\n")
    assert read(path, text="post", rating="label*").counts.tolist() == [[1, 1], [0, 2]]


def test_grids_with_one_title_and_the_same_rows_lose_nothing(save):
    ratings = read(save("Timestamp,Q [a],Q [b],Q [a],Q [b]\n2026-01-05,1,2,3,4\n"))
    assert ratings.to_polars()["item", "rating"].rows() == [
        ("a", "1"),
        ("b", "2"),
        ("a (2)", "3"),
        ("b (2)", "4"),
    ]


@pytest.mark.parametrize(
    ("name", "questions"),
    [
        ("untitled-grid.csv", {"untitled": ["Fudge", "Toffee"], "How far is it?": ["Oslo", "Lima"]}),
        ("forms-brackets.csv", {"Rate each [tone]": ["one", "two"], "Rate each [clarity]": ["one", "two"]}),
    ],
)
def test_a_grids_title_may_be_missing_or_have_brackets(name, questions):
    found = read(FAULTS / name, criteria="*", nominal=True)
    assert {name: each.rated().items["text"].to_list() for name, each in found.items()} == questions


def test_a_rows_own_brackets_are_its_text(save):
    path = save("Timestamp,Q [sad :[ face],Q [glad :] face],Q [it [sic] is]\n2026-01-05,1,2,3\n")
    assert read(path).items["text"].to_list() == ["sad :[ face", "glad :] face", "it [sic] is"]


def test_addresses_are_found_in_any_language():
    assert read(FAULTS / "forms-pt.csv").raters == ("b@example.org", "c@example.org", "a@example.org")


def test_a_later_submission_replaces_only_what_it_answers(save, triples):
    assert read(FAULTS / "forms-sections.csv").table.height == 12
    newest_first = (
        "Timestamp,Username,Q [a],Q [b]\n2026-01-06 10:00,u@x.org,3,\n2026-01-05 10:00,u@x.org,1,2\n"
    )
    ratings = read(save(newest_first))
    assert triples(ratings) == [("a", "u@x.org", "3"), ("b", "u@x.org", "2")]
    assert ratings.receipt.dropped == {"answered again": 1}


def test_qualtrics_in_another_language(tmp_path):
    table = pl.read_csv(FAULTS / "qualtrics-de.csv", infer_schema=False)
    write_table(pl.concat([table[:1], table[2:]]), tmp_path / "survey.xlsx")
    for ratings in map(read, (FAULTS / "qualtrics-de.csv", tmp_path / "survey.xlsx")):
        assert (len(ratings.raters), ratings.receipt.dropped) == (11, {"preview, test or spam response": 1})
    # This one has no preview among its responses.
    assert len(read(FAULTS / "qualtrics-de.xlsx").raters) == 12


def test_a_glob_that_takes_in_another_question_stops():
    path = FAULTS / "qualtrics-other-question.csv"
    with pytest.raises(
        DissensusError, match=r"pass rating='Rate the clarity of: \*'; if not, rating=\['\*', 'batch'\]"
    ):
        read(path, rating="*")
    assert len(read(path, rating="Rate the clarity of: *")) == 20
    assert len(read(path, rating=["*", "batch"], scale="1..8")) == 21


def test_checkboxes_are_several_labels(save):
    form = save('Timestamp,Q [a],Q [b]\n2026-01-05,"spam, insult",spam\n2026-01-06,insult,\n', "form.csv")
    ticks = {
        ("a", "spam"): ["1", ""],
        ("a", "insult"): ["1", "1"],
        ("b", "spam"): ["1", ""],
        ("b", "insult"): ["", ""],
    }
    columns = {
        f"Q1_{n // 2}_{n % 2}": [
            f"Q - {text} - {label}",
            json.dumps({"ImportId": f"QID1_{n // 2}", "choiceId": n % 2}),
            *cells,
        ]
        for n, ((text, label), cells) in enumerate(ticks.items())
    }
    for path in (form, save(pl.DataFrame(columns).write_csv(), "survey.csv")):
        spam, insult = (
            each.counts.tolist() for _, each in sorted(read(path, multiple=True).items(), reverse=True)
        )
        assert (spam, insult) == ([[1, 1], [1, 1]], [[0, 2], [2, 0]])


def test_a_mapping_whose_ids_count_from_0_has_two_readings(save):
    path = save({"ana": {"0": 1, "1": 2, "2": 1}, "ben": {"0": 1, "1": 3, "2": 2}}, "a.json")
    with pytest.raises(DissensusError, match=r"add rater='key'; if they are items, add rating='\*'"):
        read(path, layout="respondents")
    assert read(path, layout="respondents", rater="key").raters == ("ana", "ben")
    assert read(path, layout="respondents", rating="*").items["item"].to_list() == ["ana", "ben"]
