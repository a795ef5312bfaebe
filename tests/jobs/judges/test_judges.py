import json

import numpy as np
import polars as pl
import pytest
from browser import PHONE, cut_off, page, show  # noqa: F401
from sklearn import metrics

import dissensus
from dissensus import DissensusError, DissensusWarning

ITEMS = 60
TRUTH = np.arange(ITEMS) % 5 + 1


def long(who, **columns):
    frame = pl.DataFrame({"item": [f"id-{number}" for number in range(ITEMS)], **columns})
    return frame.unpivot(index="item", variable_name=who, value_name="rating")


@pytest.fixture(scope="module")
def ratings():
    """`cy` is a step lower on every third item, where the scale has room: 16 of the 60."""
    cy = np.where(np.arange(ITEMS) % 3 == 0, np.maximum(TRUTH - 1, 1), TRUTH)
    return long("rater", ana=TRUTH, ben=TRUTH, cy=cy).with_columns(text="<b>secret</b> " + pl.col("item"))


@pytest.fixture(scope="module")
def verdicts():
    return long("judge", harsh=np.maximum(TRUTH - 2, 1), good=np.where(np.arange(ITEMS) == 4, 1, TRUTH))


@pytest.fixture(scope="module")
def result(ratings, verdicts):
    return dissensus.judges(ratings, verdicts=verdicts)


def test_the_figures_are_those_worked_by_hand(result):
    found = result.to_dict()
    good, harsh = found["judges"]["good"], found["judges"]["harsh"]
    assert list(found["judges"]) == ["good", "harsh"]
    assert (good["passes"], good["winning_rate"], good["answered"]) == (True, 1, 60)
    assert good["advantage"] == pytest.approx(59 / 60)
    assert good["gap"]["people"]["value"] == pytest.approx(16 * 2 / 3 / 60)
    assert good["gap"]["judge"]["value"] == pytest.approx((16 / 3 + 4) / 60)
    assert good["same"]["people"]["value"] == pytest.approx(1 - 16 * 2 / 3 / 60)
    assert (good["agreed"]["items"], good["split"]["items"]) == (44, 16)
    assert good["split"]["judge"]["value"] == pytest.approx(1 / 3)
    assert [(miss["item"], miss["verdict"], miss["counts"]) for miss in good["misses"]] == [
        ("id-4", "1", [0, 0, 0, 0, 3])
    ]
    assert good["confusion"][4] == [3, 0, 0, 0, 29]
    assert harsh["bias"]["value"] == pytest.approx(-7 / 5 + 16 / 180)
    assert harsh["verdict"].startswith("harsh cannot stand in for a rater.")
    assert (harsh["calibration"]["helps"], good["calibration"]["helps"]) == (True, False)
    assert [(each["higher"], each["clear"]) for each in found["differences"]] == [("good", True)]


def test_the_command_answers_first_and_machines_in_the_ratings_file_are_not_people(
    ratings, verdicts, cli, tmp_path
):
    both = pl.concat([ratings.drop("text"), verdicts.rename({"judge": "rater"})])
    both.write_csv(tmp_path / "all.csv")
    said = cli("judges", tmp_path / "all.csv", "--judge", "good", "--judge", "h*").out
    assert said.startswith("Of 2 judges, good can stand in for a rater.\n")
    assert "It passes against 3 of 3 raters" in said


def test_without_the_ratings_for_the_test_it_gives_the_rest_and_says_what_it_needs(ratings, verdicts):
    for given, need, has_people in [
        (ratings.drop("rater"), "These ratings are anonymous", True),
        (ratings.filter(rater="ana"), "No item that it answered has two ratings", False),
        (ratings.filter(pl.col("item").str.contains(r"-1\d$")), "The busiest has 10", True),
    ]:
        found = dissensus.judges(given, verdicts=verdicts).to_dict()
        good = found["judges"]["good"]
        assert (good["passes"], good["winning_rate"], good["advantage"]) == (None, None, None)
        assert need in good["verdict"]
        assert (found["ranked_by"], bool(good["gap"]["people"])) == ("gap", has_people)
        assert found["answer"].startswith("Of 2 judges, good agrees most with people. It is 0.")


def test_samples_vote_and_show_how_consistent_the_judge_is(ratings):
    samples = long("judge", a=TRUTH, b=TRUTH, c=TRUTH % 5 + 1).with_columns(judge=pl.lit("thrice"))
    found = dissensus.judges(ratings, verdicts=samples).to_dict()["judges"]["thrice"]
    assert (found["advantage"], found["consistency"]["value"]) == (1, pytest.approx(1 / 3, abs=1e-5))


def test_scores_are_calibrated_and_probabilities_say_how_sure_a_miss_was(ratings):
    ids = ratings["item"].unique(maintain_order=True)
    scores = pl.DataFrame({"item": ids, "judge": "scorer", "score": -10.0 * TRUTH})
    shares = pl.DataFrame(
        0.75 * np.eye(5)[np.minimum(TRUTH, 4) - 1] + 0.05, [f"p_{level}" for level in range(1, 6)]
    )
    found = dissensus.judges(ratings, verdicts=[scores, shares.with_columns(item=ids, judge=pl.lit("soft"))])
    scorer, soft = (found.to_dict()["judges"][name] for name in ("scorer", "soft"))
    assert (scorer["passes"], scorer["bias"]) == (True, None)
    assert scorer["spearman"] < -0.9
    assert (soft["misses"][0]["confidence"], soft["consistency"]) == (pytest.approx(0.8), None)


def test_a_pass_that_a_constant_would_get_too_is_called_out():
    nearly_all = np.where(np.arange(ITEMS) == 0, 1, 5)
    with pytest.warns(DissensusWarning, match="Always answering '5' would pass too"):
        found = dissensus.judges(
            long("rater", a=nearly_all, b=nearly_all, c=nearly_all, j=nearly_all), judge="j"
        )
    assert found.answer == "j can stand in for a rater. But always answering '5' passes too."


def test_each_criterion_gets_its_own_answer_and_one_without_verdicts_is_named(ratings, verdicts):
    def on(frame, **criteria):
        return pl.concat(
            frame.with_columns(criterion=pl.lit(name), rating=rating) for name, rating in criteria.items()
        )

    same, reversed_ = pl.col("rating"), 6 - pl.col("rating")
    with pytest.warns(DissensusWarning, match="No judge answered on 'z'"):
        found = dissensus.judges(
            on(ratings, x=same, y=reversed_, z=same), verdicts=on(verdicts, x=same, y=same)
        )
    passes = found.to_polars().filter(judge="good").select("criterion", "passes").rows()
    assert passes == [("x", True), ("y", False)]
    assert list(found.to_dict()["criteria"]) == ["x", "y"]


@pytest.mark.filterwarnings("ignore::dissensus.DissensusWarning")
def test_mistakes_are_named(ratings, verdicts):
    with pytest.raises(DissensusError, match="There are no verdicts"):
        dissensus.judges(ratings)
    with pytest.raises(DissensusError, match="No verdict is about any of these items"):
        dissensus.judges(ratings, verdicts=verdicts.with_columns(item="other " + pl.col("item")))
    with pytest.raises(DissensusError, match="margin= is a difference"):
        dissensus.judges(ratings, verdicts=verdicts, margin=10)


def test_redacted_outputs_hold_no_text_or_id_and_no_input_is_overwritten(ratings, verdicts, cli, tmp_path):
    ratings.write_csv(tmp_path / "private.csv")
    verdicts.write_csv(tmp_path / "verdicts.csv")
    command = ["judges", tmp_path / "private.csv", "--verdicts", tmp_path / "verdicts.csv"]
    printed = cli(*command, "--redact", "--json", "-o", tmp_path / "page.html").out
    harsh = json.loads(printed)["judges"]["harsh"]["misses"]
    plain = json.loads(cli(*command, "--json").out)["judges"]["harsh"]["misses"]
    assert all(miss["item"].startswith("Item ") for miss in harsh)
    assert [int(miss["item"][5:]) for miss in harsh] != [int(miss["item"][3:]) + 1 for miss in plain]
    for shown in (printed, (tmp_path / "page.html").read_text()):
        assert not [word for word in ("secret", "id-4", ">ben<", '"ben"', "private") if word in shown]
    assert "would overwrite an input" in cli(*command, "-o", tmp_path / "verdicts.csv", code=2).err


def test_the_page_keeps_texts_as_text_and_fits_a_phone(result, page, tmp_path):  # noqa: F811
    page.set_viewport_size(PHONE)
    show(page, dissensus.to_html(result), tmp_path)
    page.evaluate("document.querySelectorAll('details').forEach((each) => { each.open = true })")
    assert "<b>secret</b> id-4" in page.inner_text(".misses >> nth=0")
    assert cut_off(page) == []
    assert list(result.plot()) == ["agreement", "shortfall", "confusion/good", "confusion/harsh"]


def labels(*columns, **more):
    return pl.DataFrame({"item": range(len(columns[0])), "rating": columns[0], **more})


@pytest.mark.filterwarnings("ignore::dissensus.DissensusWarning")
@pytest.mark.parametrize("cut", [None, 3])
def test_with_one_label_an_item_kappa_precision_and_recall_are_scikit_learns(cut):
    rng = np.random.default_rng(0)
    people = rng.integers(1, 5, 300)
    judge = np.where(rng.random(300) < 0.6, people, rng.integers(1, 5, 300)).astype(str)
    judge = np.where(np.arange(300) % 20 == 0, "I cannot help", judge)
    found = dissensus.judges(
        labels(people), verdicts=labels(judge, judge="j"), scale="1..4", cut=cut
    ).to_dict()
    names = {str(level): str(level) if cut is None else ["no", "yes"][level >= cut] for level in range(1, 5)}
    truth, said = ([names.get(str(each), "failed") for each in side] for side in (people, judge))
    own = found["judges"]["j"]
    assert (own["answered"], own["failed"]) == (285, 15)
    assert own["same"]["overall"]["value"] == pytest.approx(metrics.accuracy_score(truth, said))
    assert own["kappa"]["value"] == pytest.approx(metrics.cohen_kappa_score(truth, said))
    for key, score in (("precision", metrics.precision_score), ("recall", metrics.recall_score)):
        expected = score(truth, said, labels=found["scale"], average=None)
        assert [each["value"] for each in own[key].values()] == pytest.approx(expected)
        assert all(each["low"] < each["value"] < each["high"] for each in own[key].values())
    assert ("with a kappa of 0." if cut else "steps from people's rating") in found["answer"]


@pytest.mark.filterwarnings("ignore::dissensus.DissensusWarning")
@pytest.mark.parametrize("wrong", ["I cannot rate this", "7"])
def test_a_refusal_or_an_answer_off_the_scale_is_wrong(ratings, wrong):
    answers = np.where(np.arange(ITEMS) % 3 == 1, wrong, TRUTH.astype(str))
    found = dissensus.judges(ratings, verdicts=long("judge", j=answers), scale="1..5")
    assert found.to_polars().select("passes", "answered", "failed").row(0) == (False, 40, 20)
    assert found.judges["j"].test.advantage == pytest.approx(2 / 3)
    assert "on 20 of 60 items, which count as wrong" in str(found)
    left_out = dissensus.judges(ratings, verdicts=long("judge", j=answers), scale="1..5", missing=wrong)
    assert left_out.judges["j"].test.advantage == 1


def test_a_round_that_leans_to_doubtful_items_is_weighed_or_stops(cli, tmp_path):
    """Of 900 sure items a tenth are drawn, and it is right. All 100 others are, and it errs on half."""
    ids = np.arange(1000)
    is_sure, says = ids < 900, ids // 10 % 2
    drawn = pl.DataFrame({"item": ids, "chance": np.where(is_sure, 0.1, 1)}).filter(
        ~is_sure | (ids % 10 == 0)
    )
    people = np.where(is_sure, says, ids % 2)
    ratings = pl.DataFrame({"item": ids, "rating": people})[drawn["item"]]
    verdicts = pl.DataFrame(
        {"item": ids, "judge": "j", "p_1": 0.5 + (says - 0.5) * np.where(is_sure, 0.9, 0.1)}
    )
    for name, frame in {"ratings": ratings, "verdicts": verdicts, "round": drawn}.items():
        frame.write_csv(tmp_path / f"{name}.csv")
    command = ["judges", tmp_path / "ratings.csv", "--verdicts", tmp_path / "verdicts.csv", "--json"]
    assert "not a random sample" in cli(*command, code=2).err
    weighed, plain = (
        json.loads(cli(*command, "--sample", each).out)["judges"]["j"]
        for each in (tmp_path / "round.csv", "random")
    )
    assert weighed["same"]["overall"]["value"] == pytest.approx(0.95)
    assert weighed["kappa"]["value"] == pytest.approx(metrics.cohen_kappa_score(people, says))
    assert weighed["recall"]["1"]["value"] == pytest.approx(metrics.recall_score(people, says))
    assert plain["same"]["overall"]["value"] == pytest.approx(140 / 190)


def test_errors_that_cluster_by_an_unused_column_are_named():
    ids = np.arange(300)
    ratings = pl.DataFrame({"item": ids, "passage": ids // 10, "rating": ids % 2})
    verdicts = pl.DataFrame({"item": ids, "rating": (ids + (ids < 60)) % 2})
    with pytest.warns(DissensusWarning, match=r"about 3\.2 times as wide.*cluster='passage'"):
        dissensus.judges(ratings, verdicts=verdicts)
    assert not dissensus.judges(ratings, verdicts=verdicts, cluster="passage").to_dict()["caveats"]


def test_a_group_that_is_harder_for_people_too_is_no_fault_of_the_judge():
    rng, ids = np.random.default_rng(0), np.arange(600)
    p = np.where(ids < 300, ids % 2, 0.5)
    said = {name: (rng.random(600) < p).astype(int) for name in ("a", "b", "c", "alike")}
    frame = pl.DataFrame({"item": ids, "week": ids // 300, **said})
    ratings = frame.unpivot(index=["item", "week"], variable_name="rater", value_name="rating")
    assert not dissensus.judges(ratings, judge="alike", by="week").judges["alike"].drifts
    alone = ratings.filter(pl.col("rater").is_in(["a", "alike"]))
    assert dissensus.judges(alone, judge="alike", by="week").judges["alike"].drifts


def test_a_judge_that_was_not_asked_the_high_items_is_not_passed(ratings):
    verdicts = long("judge", j=TRUTH)
    with pytest.warns(DissensusWarning, match="differ from the rest in what people said"):
        found = dissensus.judges(ratings, verdicts=verdicts.filter(TRUTH < 4), scale="1..5").to_dict()
    assert (found["judges"]["j"]["winning_rate"], found["judges"]["j"]["passes"]) == (1, False)
    assert "cannot pass" in found["caveats"][-1]
    with pytest.warns(DissensusWarning, match="Its figures are for the rest.$"):
        assert dissensus.judges(ratings, verdicts=verdicts.head(45)).judges["j"].passes


def test_by_shows_the_biases_that_pooling_hides_unless_each_group_has_its_own_raters():
    rng = np.random.default_rng(0)
    truth, system = rng.integers(2, 5, 240), np.repeat(["a", "b"], 120)
    verdicts = labels(truth + (system == "b"), judge="j")
    found = dissensus.judges(labels(truth, system=system), verdicts=verdicts, by="system", scale="1..5")
    own = found.to_dict()["judges"]["j"]
    assert [
        own["bias"]["value"],
        *(each["bias"]["value"] for each in own["groups"].values()),
    ] == pytest.approx([0.5, 0, 1])
    assert "+1.00 in 'b'" in str(found)
    assert found.to_polars()["group"].to_list() == [None, "a", "b"]

    rater = np.arange(240) // 40
    people = labels(truth + np.array([1, 0, -1, -1, 0, -1])[rater], system=system, rater=rater)
    found = dissensus.judges(people, verdicts=labels(truth, judge="j"), by="system", scale="1..5")
    assert found.to_dict()["judges"]["j"]["differs_by_group"] == []


def test_votes_on_pairs_meet_their_verdicts_in_either_order_and_a_reversal_is_a_tie():
    columns = ["item", "model_a", "model_b", "winner"]
    people = [
        (1, "x", "y", "model_a"),
        (1, "x", "z", "tie (bothbad)"),
        (2, "x", "y", "model_b"),
        (3, "x", "y", "tie"),
    ]
    judge = [(1, "y", "x", "model_b"), (1, "z", "x", "tie"), (2, "y", "x", "model_b")]
    judge += [(3, "x", "y", "model_a"), (3, "y", "x", "model_a")]
    people, judge = (pl.DataFrame(rows, columns, orient="row") for rows in (people, judge))
    found = dissensus.judges(people, verdicts=judge.with_columns(judge=pl.lit("j"))).to_dict()["judges"]["j"]
    assert (found["answered"], found["same"]["overall"]["value"]) == (4, 0.75)
    assert [(each["item"], each["first"], each["verdict"]) for each in found["misses"]] == [
        ("2", "x", "first")
    ]
