"""Questions that allow several labels."""

import json
from pathlib import Path

import krippendorff
import polars as pl
import pytest

from dissensus import DissensusError, read
from dissensus.reading import read_criteria

pytestmark = pytest.mark.usefixtures("flags")

CASES = Path(__file__).parents[1] / "cases"
# Two raters on two items, as (no, yes).
COUNTS = {"insult": [[1, 1], [2, 0]], "spam": [[0, 2], [1, 1]]}
CELLS = "item,rater,rating\na,u,spam;insult\na,v,spam\nb,u,\nb,v,Spam\n"
COLUMNS = "item,rater,is_insult,is_spam\na,u,1,1\na,v,0,1\nb,u,0,0\nb,v,0,1\n"
SHAPES = [
    (CELLS, {}),
    (CELLS, {"scale": "insult,spam"}),
    ('item,rating\na,"spam, insult"\na,spam\nb,none\nb,spam\n', {}),
    ("item,rater,rating\na,u,\"['spam', 'insult']\"\na,v,['spam']\nb,u,[]\nb,v,spam\nb,w,\n", {}),
    ("item,rater,rating\na,u,spam\na,u,insult\na,v,spam\nb,u,\nb,v,spam\n", {}),
    ("item,u,v\na,spam|insult,spam\nb,,spam\n", {"layout": "wide"}),
    ('item,ratings\na,"[[""spam"",""insult""],[""spam""]]"\nb,"[[],[""spam""]]"\n', {}),
    ('item,ratings\na,"{""u"":[""spam"",""insult""],""v"":""spam""}"\nb,"{""u"":[],""v"":[""spam""]}"\n', {}),
    (COLUMNS, {"rating": "is_*"}),
    (COLUMNS.replace("is_", ""), {"criteria": "insult,spam"}),
    ("item,rater,insult,spam\na,u,x,x\na,v,,x\nb,u,,\nb,v,,x\n", {"criteria": "insult,spam"}),
    (
        "item,insult,spam\na,TRUE,TRUE\na,FALSE,TRUE\nb,FALSE,FALSE\nb,FALSE,TRUE\n",
        {"rating": ["insult", "spam"]},
    ),
]


def counts(study):
    return {name.lower(): ratings.counts.tolist() for name, ratings in study.items()}


@pytest.mark.parametrize("name", ["tick-all.csv", "tick-all.json"])
def test_several_labels_stop_until_the_question_allows_them(follow, name):
    assert follow(CASES / name, "--nominal", "have several labels").height == 3 * 240
    assert follow(CASES / name, "--nominal", "have several labels", choice=1).height == 98
    study = read(CASES / name, nominal=True, multiple=True)
    alphas = [
        krippendorff.alpha(value_counts=each.counts, level_of_measurement="nominal")
        for each in study.values()
    ]
    assert sorted(alphas) == pytest.approx([0.628, 0.638, 0.665], abs=5e-4)


@pytest.mark.parametrize(("content", "options"), SHAPES)
def test_every_shape_gives_a_criterion_for_each_label(save, content, options):
    path = save(content)
    study = read(path, multiple=True, **options)
    assert counts(study) == COUNTS
    assert {(each.scale.levels, bool(each.question), each.repeats.height) for each in study.values()} == {
        (("no", "yes"), True, 0)
    }
    like = {name: each.schema for name, each in study.items()}
    for source in (path, study.to_polars(), study):
        assert counts(read_criteria(source, {}, like=like)) == COUNTS


def test_the_tidy_table_reads_back(save):
    tidy = read(save(CELLS), multiple=True).to_polars()
    assert counts(read(tidy)) == counts(read(tidy, multiple=True)) == COUNTS


def test_a_label_is_chosen_as_a_criterion_is(save):
    assert read(save(CELLS), multiple=True, criteria="insult").counts.tolist() == COUNTS["insult"]
    with pytest.raises(DissensusError, match="no label 'threat'"):
        read(save(CELLS), multiple=True, criteria="threat")


def test_the_scale_lists_the_labels(save):
    path = save('item,rater,rating\na,u,"rude, or worse, spam"\nb,u,spam\n')
    study = read(path, multiple=True, scale='"rude, or worse",spam,threat')
    assert {name: each.steps.tolist() for name, each in study.items()} == {
        "rude, or worse": [1, 0],
        "spam": [1, 1],
        "threat": [0, 0],
    }
    with pytest.raises(DissensusError, match="'rude' is not among"):
        read(save("item,rater,rating\na,u,rude;spam\n"), multiple=True, scale="spam,threat")


def test_a_column_joins_its_labels_in_one_way_unless_typed_by_hand(save):
    path = save('item,rater,rating\na,u,"rude, or worse"\nb,u,spam;threat\nc,u,"threat, spam"\n')
    steps = {name: each.steps.tolist() for name, each in read(path, multiple=True).items()}
    assert steps == {"rude, or worse": [1, 0, 0], "spam": [0, 1, 1], "threat": [0, 1, 1]}


def test_a_label_that_a_models_new_file_lacks_was_ticked_by_nobody(save):
    like = {name: each.schema for name, each in read(save(CELLS), multiple=True).items()}
    found = read_criteria(save("item,rater,rating\nc,u,spam\nd,u,threat\n"), {}, like=like)
    assert counts(found) == {"insult": [[1, 0], [1, 0]], "spam": [[0, 1], [1, 0]]}


def test_several_questions_keep_their_labels_apart(save):
    path = save("item,rater,harm,topic,tone\na,u,spam;other,war;other,1\nb,u,spam,war,3\n")
    study = read(path, multiple=True, criteria="harm,topic,tone")
    assert {name: each.question for name, each in study.items()} == {
        "harm: other": "harm",
        "harm: spam": "harm",
        "topic: other": "topic",
        "topic: war": "topic",
        "tone": "",
    }
    assert read(path, multiple=True, criteria="topic: other").steps.tolist() == [1, 0]


def test_a_blank_in_a_sparse_panel_may_be_no_answer(follow, save):
    rows = "".join(f"{n},{'spam,insult,' if n % 2 else ',spam,spam'}\n" for n in range(20))
    assert follow(save("item,u,v,w\n" + rows), "--layout wide --multiple", "never saw it").height == 2 * 40


@pytest.mark.parametrize(("content", "options"), [(CELLS, {}), (COLUMNS, {"rating": "is_*"})])
def test_a_rater_who_is_dropped_or_a_machine_leaves_no_ticks_or_blanks(save, content, options):
    for way in ("drop_rater", "judge"):
        study = read(save(content), multiple=True, scale="insult,spam", **options, **{way: "u"})
        assert counts(study) == {"insult": [[1, 0], [1, 0]], "spam": [[0, 1], [0, 1]]}
    assert study["insult"].own_verdicts[0].values.tolist() == [[0, 1], [1, 0]]


def test_a_judge_lists_labels_as_people_do(save):
    verdicts = pl.DataFrame({"item": ["a", "b"], "rating": [json.dumps(["insult", "spam"]), "[]"]})
    for each in read(save(CELLS), multiple=True, verdicts=verdicts).values():
        assert each.own_verdicts[0].values.tolist() == [[0, 1], [1, 0]]
    among = read(save(CELLS + "a,gpt,insult;spam\nb,gpt,spam\n"), multiple=True, judge="gpt")
    assert counts(among) == COUNTS
    assert among["insult"].own_verdicts[0].values.tolist() == [[0, 1], [1, 0]]


@pytest.mark.parametrize("between", [" and ", " / ", "+", "\n", " & ", " "])
def test_labels_joined_by_other_marks_or_words(follow, save, between):
    answers = [["spam"], ["hate"], ["scam"], ["spam", "hate"], ["hate", "scam"]]
    frame = pl.DataFrame({"item": range(5), "rater": "u", "rating": list(map(between.join, answers))})
    ticks = follow(save(frame.write_csv()), "--nominal", "look like lists").filter(rating="yes")
    assert dict(ticks["criterion"].value_counts().rows()) == {"spam": 2, "hate": 3, "scam": 2}


def survey(save, is_ticked):
    cells = {f"q{item}": ["spam" if is_ticked(n, item) else None for n in range(12)] for item in range(8)}
    return save(pl.DataFrame({"rater": range(12), **cells}).write_csv())


@pytest.mark.parametrize(
    "is_ticked", [lambda n, item: (n + item) % 4 > 0, lambda n, item: n % 2 == item % 2 and item <= n]
)
def test_a_survey_that_may_show_each_person_a_subset_stops(follow, save, is_ticked):
    path, flags = survey(save, is_ticked), "--layout respondents --multiple"
    ticks = sum(is_ticked(n, item) for n in range(12) for item in range(8))
    assert follow(path, flags, "never saw it").height == ticks
    assert follow(path, flags, "never saw it", choice=1).height == 12 * 8


def test_blanks_are_answers_in_a_survey_whose_plainest_cases_most_people_tick(save):
    ratings = read(survey(save, lambda n, item: n >= item), layout="respondents", multiple=True)
    assert ratings.counts[:, 0].tolist() == list(range(8))
