import math

import pytest

from dissensus import Scale
from dissensus.jobs.ask.replies import Token, find_answer, level_shares, prompt_for

TEN = Scale([str(level) for level in range(1, 11)])
WORDS = Scale(["no", "not sure", "yes", "model_a", "model_b"])


@pytest.mark.parametrize(
    ("reply", "scale", "level"),
    [
        ("4", TEN, "4"),
        (" **10**\n", TEN, "10"),
        ("Rating: 4/10, because of 3 errors", TEN, "4"),
        ("It has 2 errors.\n\nThe final answer is 7.", TEN, "7"),
        ("<think>\n1\n</think>\n3", TEN, "3"),
        ("3.5", TEN, None),
        ("3 or 4", TEN, None),
        ("11", TEN, None),
        ("1 | 2 | 3", TEN, None),
        ("There are 2 errors", TEN, None),
        ("", TEN, None),
        ("Yes, it is.", WORDS, "yes"),
        ('"Not sure"', WORDS, "not sure"),
        ("MODEL_B", WORDS, "model_b"),
        ("No doubt about it", WORDS, None),
        ("no | not sure | yes", WORDS, None),
    ],
)
def test_a_reply_counts_only_where_it_plainly_names_one_level(reply, scale, level):
    found = find_answer(reply, scale, cut_short=False)
    assert (found and scale.levels[found[0]]) == level


def test_a_cut_reply_counts_only_by_an_opening_that_cannot_go_on():
    replies = ("4 because it", "1", "Step by step:\n2")
    assert [find_answer(reply, TEN, cut_short=True) for reply in replies] == [(3, 0), None, None]


def shares(scale, *tokens):
    made = [Token(text, [(each, math.log(p)) for each, p in others.items()]) for text, others in tokens]
    found = level_shares(made, scale, cut_short=False)
    return found and {
        level: round(share, 3) for level, share in zip(scale.levels, found, strict=True) if share
    }


def test_probabilities_are_read_where_the_answer_starts():
    lead = [("Answer", {"Answer": 1}), (":", {":": 1})]
    assert shares(WORDS, *lead, (" Yes", {" Yes": 0.6, " yes": 0.2, " not": 0.2})) == {
        "yes": 0.8,
        "not sure": 0.2,
    }


def test_a_token_that_starts_two_levels_is_divided_by_the_next():
    tokens = ("model", {"model": 0.8, "yes": 0.2}), ("_a", {"_a": 0.75, "_b": 0.25})
    assert shares(WORDS, *tokens) == {"model_a": 0.6, "model_b": 0.2, "yes": 0.2}
    assert shares(TEN, ("1", {"1": 0.5, "9": 0.5}), ("0", {"0": 0.9, "\n": 0.1})) == {
        "1": 0.05,
        "9": 0.5,
        "10": 0.45,
    }


def test_a_one_that_may_be_the_start_of_ten_is_not_taken_for_one():
    assert shares(TEN, ("9", {"9": 0.6, "1": 0.4})) is None
    assert shares(TEN, ("9", {"9": 0.6, "1": 0.1, "10": 0.3})) == {"1": 0.1, "9": 0.6, "10": 0.3}


def test_a_reply_that_ends_at_the_shorter_of_two_levels_means_it():
    assert shares(WORDS, ("No", {"No": 0.9, "Yes": 0.1})) == {"no": 0.9, "yes": 0.1}


def test_a_reply_that_is_mostly_something_else_gives_no_probabilities():
    assert shares(TEN, ("Sorry", {"Sorry": 0.9, "5": 0.1})) is None


def test_a_text_cannot_close_its_fence():
    assert "Text:\n`````\na\n````\nb\n`````\n" in prompt_for("Good?", TEN, "a\n````\nb", "")
