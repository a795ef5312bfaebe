import math
import random

import numpy as np
import pytest

from dissensus import Scale
from dissensus.jobs.ask.asking import Prompt
from dissensus.jobs.ask.prompts import Question
from dissensus.jobs.ask.replies import Reply, Token, find_answer

TEN = Scale([str(level) for level in range(1, 11)])
WORDS = Scale(["no", "not sure", "yes", "model_a", "model_b"])
VALID = Scale(["valid", "invalid"])


@pytest.mark.parametrize(
    ("reply", "scale", "level"),
    [
        ("4", TEN, "4"),
        (" **10**\n", TEN, "10"),
        ("Rating: 4/10, because of 3 errors", TEN, "4"),
        ("4.0 out of 10", TEN, "4"),
        ("1. The summary makes no sense.", TEN, "1"),
        ("It has 2 errors.\n\nThe final answer is 7.", TEN, "7"),
        ("1. It is short.\n2. It is clear.\nRating: 8", TEN, "8"),
        ('```json\n{\n  "score": 6\n}\n```', TEN, "6"),
        ("<think>\n1\n</think>\n3", TEN, "3"),
        ("<think>\n1", TEN, None),
        ("1. First, the summary", TEN, None),
        ("1. It is short.\n2. It is clear.", TEN, None),
        ("3\nOn second thoughts:\n4", TEN, None),
        ("3.5", TEN, None),
        ("3/5", TEN, None),
        ("3 or 4", TEN, None),
        ("3, maybe 4", TEN, None),
        ("11", TEN, None),
        ("1 | 2 | 3", TEN, None),
        ("2 errors stand out", TEN, None),
        ("", TEN, None),
        ("+1", Scale(["-1", "0", "1"]), "1"),
        ("Yes, it is.", WORDS, "yes"),
        ('"Not sure"', WORDS, "not sure"),
        ("MODEL_B", WORDS, "model_b"),
        ("No doubt about it", WORDS, None),
        ("No, I can't help with that.", WORDS, None),
        ("Yes, or no", WORDS, None),
        ("no | not sure | yes", WORDS, None),
    ],
)
def test_a_reply_counts_only_where_it_plainly_names_one_level(reply, scale, level):
    found = find_answer(Reply(reply), scale)
    assert (found and scale.levels[found.step]) == level


def spelling(*tokens):
    made = [Token(text, tuple((each, math.log(p)) for each, p in others.items())) for text, others in tokens]
    return Reply("".join(token.text for token in made), tokens=tuple(made))


def shares(scale, *tokens):
    prompt = Prompt("", "", scale, wanted=5)
    prompt.add(spelling(*tokens))
    if not (prompt.is_done and prompt.forks):
        return None
    return {level: round(each, 3) for level, each in zip(scale.levels, prompt.shares, strict=True) if each}


def test_probabilities_are_read_where_the_answer_starts():
    lead = [("Answer", {"Answer": 1}), (":", {":": 1})]
    assert shares(WORDS, *lead, (" Yes", {" Yes": 0.6, " yes": 0.1, " not": 0.2, " No": 0.1})) == {
        "yes": 0.7,
        "not sure": 0.2,
        "no": 0.1,
    }


def test_a_token_that_starts_two_levels_is_divided_by_the_next():
    tokens = ("model", {"model": 0.8, "yes": 0.2}), ("_a", {"_a": 0.75, "_b": 0.25})
    assert shares(WORDS, *tokens) == {"model_a": 0.6, "model_b": 0.2, "yes": 0.2}


def test_a_one_that_may_be_the_start_of_ten_is_not_taken_for_one():
    assert shares(TEN, ("9", {"9": 0.6, "1": 0.4})) is None
    assert shares(TEN, ("9", {"9": 0.6, "1": 0.1, "10": 0.3})) == {"1": 0.1, "9": 0.6, "10": 0.3}


def test_only_whole_answers_and_their_own_tokens_give_probabilities():
    assert shares(VALID, ("I", {"I": 0.9, "valid": 0.1}), (" can't help with that", {})) is None
    assert shares(TEN, ("3", {"3": 0.9, "4": 0.1}), (" or", {" or": 1}), (" 4", {" 4": 1})) is None
    assert shares(VALID, ("valid", {"valid": 0.6, "I": 0.2, "invalid": 0.2})) == {
        "valid": 0.75,
        "invalid": 0.25,
    }


@pytest.mark.parametrize("lists_the_end", [False, True])
@pytest.mark.parametrize("most", [3, 20])
@pytest.mark.parametrize(
    "truth",
    [
        {"1": 0.3, "2": 0.1, "5": 0.2, "9": 0.3, "1|0": 0.1},
        {"-|2": 0.05, "-|1": 0.15, "0": 0.3, "1": 0.3, "2": 0.2},
        {"strongly| agree": 0.3, "agree": 0.2, "dis|agree": 0.4, "strongly| dis|agree": 0.1},
        {"very| bad": 0.6, "rather| bad": 0.05, "rather| good": 0.25, "very| good": 0.1},
    ],
)
def test_levels_that_start_alike_get_their_true_shares_on_average(truth, most, lists_the_end):
    """`truth` has each level's tokens and its chance. The server lists the `most` likeliest tokens."""
    random.seed(0)
    replies = []
    for level in truth:
        own, tokens = [*level.split("|"), ""], []
        for at, token in enumerate(own if lists_the_end else own[:-1]):
            chances = {}
            for other, chance in truth.items():
                if (theirs := [*other.split("|"), ""])[:at] == own[:at]:
                    chances[theirs[at]] = chances.get(theirs[at], 0) + chance
            likeliest = sorted(chances, key=chances.get, reverse=True)[:most]
            tokens.append((token, {each: chances[each] / sum(chances.values()) for each in likeliest}))
        replies.append(spelling(*tokens))
    scale = Scale([level.replace("|", "") for level in truth])
    once = [Prompt("", "", scale, wanted=1) for _ in replies]
    for prompt, reply in zip(once, replies, strict=True):
        prompt.add(reply)
    found = []
    for _ in range(2000):
        prompt = Prompt("", "", scale, wanted=5)
        while not prompt.is_done:
            (drawn,) = random.choices(once, truth.values())
            prompt.steps += drawn.steps
            prompt.forks += drawn.forks
        found.append(prompt.shares)
    assert np.mean(found, axis=0) == pytest.approx(list(truth.values()), abs=0.02)


def test_a_text_cannot_close_its_fence():
    assert "Text:\n`````\na\n````\nb\n`````\n" in Question("Good?", TEN, TEN).prompt({"Text": "a\n````\nb"})
