"""Each published format, on a few made-up rows in its shape."""

import polars as pl
import pytest

from dissensus import DissensusError, DissensusWarning, read
from dissensus.reading import as_ratings

SBIC = (
    "offensiveYN,WorkerId,HITId,post,targetStereotype\n"
    "1.0,u,H1,a,x\n1.0,u,H1,a,y\n0.5,v,H1,a,\n,w,H1,a,\n0.0,u,H2,b,\n"
)
TURNS = "conv_id,prev_agent,prev_user,agent,user"
ABUSE = [f"is_abuse.{label}" for label in (1, 0, -1, -2, -3)]


def test_sbic_counts_a_submission_once(save, triples):
    ratings = read(save(SBIC), format="sbic")
    assert triples(ratings) == [("a", "u", "2"), ("a", "v", "1"), ("b", "u", "0")]
    assert ratings.receipt.dropped == {"blank": 1, "same submission": 1}
    assert ratings.repeats.is_empty()


def test_a_data_set_read_by_hand_is_not_recoded(save):
    by_hand = read(save(SBIC), text="post", rating="offensiveYN")
    assert by_hand.scale.levels == ("0", "0.5", "1")
    assert as_ratings(save(SBIC), {}, like=by_hand.schema).counts.tolist() == [[0, 1, 2], [1, 0, 0]]


def test_a_label_that_the_format_lacks_names_its_row(save):
    with pytest.raises(DissensusError, match="row 7: '2' is not among"):
        read(save(SBIC + "2,v,H2,b,\n"))


def test_convabuse_rises_with_abuse_and_keys_on_the_whole_exchange(save):
    ratings = read(
        save(
            f"example_no,annotator_id,{TURNS},{','.join(ABUSE)}\n"
            "0,A1,7,p,q,hello,no,1,0,0,0,0\n1,A1,7,p,other,hello,no,0,0,0,0,1\n2,A1,7,p,q,hello,no,0,1,0,0,0\n"
        )
    )
    assert ratings.items.select("text", "context").rows() == [("no", "hello")] * 2
    assert ratings.counts.tolist() == [[0, 1, 0, 0, 0], [0, 0, 0, 0, 1]]
    assert ratings.repeats["step"].to_list() == [0]


def test_convabuse_split_files_hold_repeats_within_a_cell(save, triples):
    header = ",".join(f"Annotator{n}_{name}" for n in (1, 2) for name in ABUSE)
    rows = '1,7,p,q,r,a,"1, 0","0, 0","0, 1","0, 0","0, 0",,,,,\n2,7,p,q,r,b,,,,,,0,0,0,1,0\n'
    ratings = read(save(f"example_id,{TURNS},{header}\n{rows}"), format="convabuse")
    assert triples(ratings) == [("a", "Annotator1", "2"), ("b", "Annotator2", "3")]
    assert ratings.receipt.dropped == {"repeated": 1}


def test_measuring_hate_speech_and_its_other_questions():
    frame = pl.DataFrame(
        {
            "comment_id": [1, 2],
            "annotator_id": 9,
            "text": ["a", "b"],
            "hatespeech": [0.0, 2.0],
            "insult": [3.0, 4.0],
        }
    )
    assert read(frame, format="mhs").counts.tolist() == [[1, 0, 0], [0, 0, 1]]
    assert read(frame, format="mhs", rating="insult").scale.levels == ("3", "4")


def test_kumar_is_json_lines_named_json_and_pools_repeated_comments(save):
    def comment(text, *scores):
        ratings = [{"toxic_score": score, "worker_id": who, "gender": who.upper()} for who, score in scores]
        return {"comment": text, "comment_id": len(scores), "perspective_score": 0.5, "ratings": ratings}

    lines = save(
        [comment("a", ("u", 0), ("v", 4)), comment("b", ("u", 1)), comment("a", ("w", 0))], "t.jsonl"
    )
    ratings = read(lines.rename(lines.with_suffix(".json")), format="kumar", group="ratings.gender")
    assert ratings.counts.tolist() == [[2, 0, 0, 0, 1], [0, 1, 0, 0, 0]]
    assert (ratings.raters, next(iter(ratings.people.attributes.values()))) == (
        ("u", "v", "w"),
        ("U", "V", "W"),
    )


def test_toraman_takes_texts_from_the_users_file(save):
    path = save(
        "TweetID,LangID,Label_1,Label_2,Label_3,Label_4,Label_5,HateLabel\n"
        "1344794162625916935,1,0,0,1,1,1,1\n1344794162625916936,1,2,2,2,2,2,2\n"
    )
    texts = save([{"id": 1344794162625916935, "text": "a"}], "tweets.jsonl")
    with pytest.warns(DissensusWarning, match="Dropped 5 ratings with an id that the file of texts lacks"):
        ratings = read(path, format="toraman", texts=texts)
    assert (ratings.counts.tolist(), ratings.raters) == ([[2, 3, 0]], ())
    assert ratings.items["text"].to_list() == ["a"]
    people = read(save("TweetID,labeler_1,labeler_2\n1,0,\n2,1,2\n"), format="toraman")
    assert people.raters == ("labeler_1", "labeler_2")


def test_lewidi_2023_splits_restart_their_ids(save):
    def split(text):
        return {"1": {"text": text, "annotation task": "t", "annotations": "0,1", "annotators": "Ann1,Ann2"}}

    ratings = read([save(split("a"), "train.json"), save(split("b"), "dev.json")], format="lewidi")
    assert ratings.items["item"].to_list() == ["train:1", "dev:1"]
    assert ratings.raters == ("Ann1", "Ann2")


def test_lewidi_2025_has_a_mapping_and_a_context(save):
    record = {
        "annotation task": "sarcasm detection",
        "text": {"context": "c", "response": "r"},
        "annotators": "Ann1,Ann2",
        "annotations": {"Ann1": "2", " Ann2": "5"},
    }
    ratings = read(save({"8": record}, "CSC.json"))
    assert ratings.items.rows() == [("8", "r", "c")]
    assert (ratings.counts.tolist(), ratings.raters) == ([[0, 1, 0, 0, 1, 0]], ("Ann1", "Ann2"))


def test_vader_finds_its_texts_and_reads_its_lexicon(save):
    path = save("\ufeff1_1\t0.5\t0.5\t[0, 1]\r\n1_2\t-4\t0\t[-4, -4]\r\n", "x_anonDataRatings.txt")
    save('1_2\t-4\t"quoted, and\ttabbed\n1_1\t0.5\tfine', "x_GroundTruth.txt")
    ratings = read(path, format="vader")
    assert ratings.items["text"].to_list() == ["fine", '"quoted, and\ttabbed']
    assert len(ratings.scale) == 9
    assert read(save(":-)\t1\t0\t[1, 1]\n", "lexicon.txt")).items["text"].to_list() == [":-)"]


def test_judge_bench_has_a_question_for_each_metric(save):
    metrics = [
        {"metric": "safety", "category": "categorical", "labels_list": ["No", "Yes", "Unsure"]},
        {"metric": "fluency", "category": "graded", "worst": 1, "best": 4},
    ]
    scores = {
        "safety": {"individual_human_scores": ["Yes", "No"]},
        "fluency": {"individual_human_scores": [2]},
    }
    instances = [{"id": n, "instance": f"text {n}", "annotations": scores} for n in (1, 2)]
    path = save({"dataset": "d", "annotations": metrics, "instances": instances}, "bench.json")
    assert read(path, rating="safety").scale.levels == ("No", "Unsure", "Yes")
    assert read(path, rating="fluency").counts.tolist() == [[0, 1, 0, 0]] * 2


def test_llm_rubric_has_a_criterion_for_each_question(save):
    path = save("text_id\tQ1\tQ8\tQ0\tannotator_id\nc1\t0\t2\t4\t7\nc2\t3\t1\t2\t7\n", "human.tsv")
    counts = {
        name: each.counts.sum(axis=0).tolist() for name, each in read(path, criteria="Q*", missing=0).items()
    }
    assert counts == {"Q0": [0, 1, 0, 1], "Q1": [0, 0, 1, 0], "Q8": [1, 1, 0]}
