"""Made-up files in the shapes that tools, data sets and spreadsheets have, and their right readings."""

import io
from contextlib import redirect_stdout
from pathlib import Path

import pytest

from dissensus import DissensusError, read
from dissensus.render import terminal

pytestmark = pytest.mark.usefixtures("flags")

CASES = Path(__file__).parent / "cases"
# Three raters' ratings of three items, rater by rater.
NINE = ["1", "4", "3", "2", "5", "2", "1", "5", "4"]
SOUP, STAFF = "The soup was cold.", "Lovely staff."


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("potato-free.jsonl", {}),
        ("potato-select.jsonl", {}),
        ("potato-multirate.jsonl", {"rating": "rudeness"}),
        ("potato-multirate.jsonl", {"rating": "q.rudeness"}),
        ("potato-v1.tsv", {}),
        ("doccano-meta-rating.zip", {}),
        ("doccano-confirmed-only.zip", {}),
        ("doccano-no-comments.zip", {}),
    ],
)
def test_one_study_in_many_exports(name, options):
    ratings = read(CASES / name, **options)
    assert ratings.to_polars().sort("rater", "item")["rating"].to_list() == NINE
    assert (ratings.raters, ratings.receipt.dropped) == (("ana", "ben", "cy"), {})


@pytest.mark.parametrize(
    ("name", "options", "levels", "counts", "dropped"),
    [
        ("potato-truefalse.jsonl", {}, "false true", [[3, 0], [0, 3], [1, 2]], {}),
        ("doccano-shared", {"nominal": True}, "neg pos", [[2, 1], [0, 3]], {}),
        ("qualtrics-timing.csv", {"rating": "Q*"}, "1 2 3 4 5", [[1, 1, 1, 0, 0], [0, 0, 1, 1, 1]], {}),
        ("mturk-radio.csv", {"nominal": True}, "no yes", [[3, 0], [2, 1], [1, 2]], {}),
        ("argilla-1.jsonl", {"rating": "quality"}, "1 2", [[1, 1]], {"discarded": 1}),
        (
            "lewidi-two-labels.json",
            {"nominal": True},
            "entailment neutral",
            [[0, 1], [2, 0]],
            {"ambiguous": 1},
        ),
        (
            "several-labels.jsonl",
            {"rating": ["ana", "ben"], "nominal": True},
            "0 1",
            [[1, 0], [0, 1]],
            {"ambiguous": 1},
        ),
        ("decimal-commas.tsv", {}, "0 0.5 1", [[0, 1, 1], [1, 0, 0]], {}),
    ],
)
def test_levels_counts_and_what_is_dropped(name, options, levels, counts, dropped):
    ratings = read(CASES / name, **options)
    assert (" ".join(ratings.scale.levels), ratings.counts.tolist()) == (levels, counts)
    assert ratings.receipt.dropped == dropped


@pytest.mark.parametrize(
    ("name", "options", "expected"),
    [
        (
            "rater-map.json",
            {"nominal": True, "layout": "respondents"},
            [("q1", "ana", "yes"), ("q1", "ben", "yes"), ("q2", "ana", "no"), ("q2", "ben", "yes")],
        ),
        (
            "respondents.csv",
            {"layout": "respondents", "texts": CASES / "respondents-texts.csv", "text": "prompt"},
            [(STAFF, "ana", "2"), (STAFF, "ben", "3"), (SOUP, "ana", "1"), (SOUP, "ben", "1")],
        ),
        (
            "nested.jsonl",
            {"rating": "sentences.responses.answer", "text": "sentences.sentence", "nominal": True},
            [("A shop shut.", "", "no"), ("A shop shut.", "", "yes"), *[("It was wet.", "", "yes")] * 2],
        ),
        (
            "stray-quotes.tsv",
            {},
            [
                ('"Hi he said', "ana", "1"),
                ("B", "ben", "2"),
                ("D", "ana", "4"),
                ('he is 6 foot 5"', "ana", "3"),
            ],
        ),
        (
            "windows-1252.csv",
            {"encoding": "cp1252"},
            [("It\u2019s fine", "ana", "1"), ("It\u2019s fine", "ben", "2")],
        ),
    ],
)
def test_texts_raters_and_ratings(triples, name, options, expected):
    assert triples(read(CASES / name, **options)) == expected


def test_a_merged_cell_holds_for_all_of_its_range():
    assert read(CASES / "merged-cells.xlsx").counts.tolist() == [[1, 1, 0, 0, 0], [0, 0, 0, 1, 1]]


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("label-studio-no-answers.json", {"text": "text_1"}, "holds no answers"),
        ("rater-map.json", {"nominal": True}, "--layout respondents"),
        ("windows-1252.csv", {}, "not UTF-8 text.* --encoding cp1252"),
        ("windows-1252.csv", {"encoding": "ascii"}, "not ascii text"),
        ("windows-1252.csv", {"encoding": "zip"}, "no text encoding 'zip'"),
    ],
)
def test_an_error_names_the_cause(name, options, message):
    with pytest.raises(DissensusError, match=message):
        read(CASES / name, **options)


def test_output_that_a_code_page_cannot_hold_is_escaped(cli, tmp_path):
    with redirect_stdout(io.TextIOWrapper(io.BytesIO(), "cp1252")) as stdout:
        cli("audit", CASES / "non-latin.csv", "-o", tmp_path / "a.html")
        terminal.print_table(["Rater"], [["\u0141ukasz"]])
        stdout.seek(0)
        assert "\\u0141ukasz" in stdout.read()
    assert (tmp_path / "a.html").exists()
