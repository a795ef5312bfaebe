"""What the audit says of studies as people really run them."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from matrices import crowd, long_form, width
from samples import study

import dissensus

pytestmark = pytest.mark.filterwarnings("ignore::dissensus.DissensusWarning")

CASES = Path(__file__).parent / "cases"


def test_one_wide_bell_is_no_camps():
    result = dissensus.audit(CASES / "one-bell.csv")
    assert (result.items["opposition"] >= 0.5).sum() > 150
    assert result.splits.at_least_real == 0
    assert "No item is shown to split raters into two camps" in repr(result)


def test_panels_at_the_poles_of_a_slider_are_real():
    result = dissensus.audit(CASES / "split-slider.csv")
    assert result.splits.at_least_real > 0
    assert result.splits.of_which_real + result.splits.hidden == pytest.approx(19, abs=2)
    assert "two camps on 14 items, and the split is real on about 13" in repr(result)


def test_the_counts_of_splits_fit_together():
    splits = dissensus.audit(CASES / "splits-sentence.csv").splits
    assert splits.at_least_real <= splits.of_which_real <= splits.look_polarised == 36
    assert splits.of_which_real + splits.hidden <= 60


def test_a_stricter_version_shows_in_the_level():
    result = dissensus.audit(CASES / "stricter-version.csv", by="version")
    (gap,) = result.to_dict()["by"]["levels"]
    assert gap["difference"] == pytest.approx(3.4822 - 3.0367, abs=1e-3)
    assert gap["beyond_chance"]
    assert "Ratings are 0.45 steps higher in 'B' than in 'A'." in repr(result)
    assert "No difference" not in repr(result)
    nominal = dissensus.audit(CASES / "stricter-version.csv", by="version", nominal=True)
    assert "points more often in" in repr(nominal)
    assert nominal.parts.levels["beyond_chance"].all()


def test_versions_with_their_own_raters_differ_only_in_those():
    assert "Ratings do not clearly differ" in repr(dissensus.audit(CASES / "own-raters.csv", by="version"))
    frame = long_form(crowd(60, 4, shift=np.array([0, 0.5, 0.7, 1.2]))).with_columns(team=pl.col("rater") > 2)
    said = repr(dissensus.audit(frame, by="team"))
    assert "Too few raters to tell whether ratings differ by 'team'" in said
    assert "steps higher in 'true' than in 'false'" in said


def test_two_trios_are_too_few_to_tell_and_their_gap_is_shown():
    said = repr(dissensus.audit(CASES / "two-trios.csv", group="team"))
    assert "Too few raters to tell whether the groups of 'team' differ" in said
    assert "'x' rates 16 percentage points higher than 'y', but with 3 and 3 raters" in said


def test_a_label_with_a_dozen_ticks_judges_nobody():
    steps = np.zeros((1500, 4), int)
    steps[:4, :2], steps[10:14, 2] = 1, 1
    result = dissensus.audit(long_form(steps))
    assert (result.concerns, result.bloc, result.raters["leaning"].count()) == ((), (), 0)
    assert "too rare to judge" in result.answer.headline
    assert result.to_dict()["agreement"]["nominal_alpha"]["low"] is None


def test_a_rater_who_seldom_ticks_a_rare_label_does_not_give_one_answer():
    steps = np.zeros((1600, 4), int)
    steps[:48, 1:], steps[:7, 0] = 1, 1
    steps[48:90:2, 1], steps[49:90:2, 2], steps[90:110, 3] = 1, 1, 1
    assert dissensus.audit(long_form(np.random.default_rng(0).permutation(steps))).concerns == ()


def test_copies_within_a_cluster_add_no_certainty():
    once = long_form(crowd(60, 4)).with_columns(passage="item")
    copied = pl.concat(once.with_columns(pl.col("item") + 100 * copy) for copy in range(4))
    alone, apart, together = (
        each.agreement.coefficients["ordinal"]
        for each in (
            dissensus.audit(once),
            dissensus.audit(copied),
            dissensus.audit(copied, cluster="passage"),
        )
    )
    assert (
        width(together) == pytest.approx(width(alone), rel=0.02) == pytest.approx(2 * width(apart), rel=0.1)
    )


@pytest.mark.parametrize(
    ("dropped", "expected"),
    [((), [0.588837, 0.605064]), ((7, 11), [0.569840, 0.583689])],
)
def test_alphas_of_sets_equal_nltks(dropped, expected):
    """From NLTK's AnnotationTask, with `binary_distance` and `masi_distance`; two empty sets are equal."""
    rows = pl.read_csv(CASES / "tick-all.csv")
    rows = rows.filter(True, *(pl.int_range(pl.len()) % each > 0 for each in dropped))
    sets = dissensus.audit(rows, multiple=True).to_dict()["sets"]
    assert [sets["alpha"], sets["alpha_masi"]] == pytest.approx(expected, abs=1e-6)
    assert sets["alpha_masi_low"] < sets["alpha_masi"] < sets["alpha_masi_high"]


def test_each_label_has_its_alpha_and_its_agreement_on_ticks(cli):
    found = json.loads(cli("audit", CASES / "tick-all.csv", "--multiple", "--json").out)
    alphas = sorted(each["alpha"]["nominal"] for each in found["criteria"].values())
    assert alphas == pytest.approx([0.628, 0.638, 0.665], abs=5e-4)
    rows = pl.read_csv(CASES / "tick-all.csv").with_columns(
        pl.col("rating").str.contains("spam").fill_null(False)
    )
    others = rows.filter("rating").join(rows, on="item").filter(pl.col("rater") != pl.col("rater_right"))
    assert found["criteria"]["spam"]["tick_agreement"]["value"] == pytest.approx(
        others["rating_right"].mean()
    )
    assert (
        "On the whole set of labels, alpha is 0.59" in cli("audit", CASES / "tick-all.csv", "--multiple").out
    )


def test_raters_agree_on_a_pair_whichever_way_round_they_saw_it():
    result = dissensus.audit(
        CASES / "swapped-sides.jsonl", item="q", rater="judge", rating="winner", nominal=True
    )
    assert result.to_dict()["pair_agreement"] == 1


def test_divided_pairs_are_named_by_their_sides_and_so_is_a_rater_who_always_picks_the_left():
    rng = np.random.default_rng(0)
    question, rater = np.divmod(np.arange(60 * 12), 12)
    finch_wins = np.where(question < 15, rater % 2, question % 2) > 0
    finch_left = rng.random(len(rater)) < 0.5
    votes = {
        "item": question,
        "rater": rater,
        "model_a": np.where(finch_left, "finch", "heron"),
        "model_b": np.where(finch_left, "heron", "finch"),
        "winner": np.where((finch_wins == finch_left) | (rater == 0), "model_a", "model_b"),
    }
    result = dissensus.audit(pl.DataFrame(votes))
    assert "two camps on 15 pairs, and the split is real" in repr(result)
    assert "'finch' against 'heron' on" in repr(result).replace(
        "'heron' against 'finch'", "'finch' against 'heron'"
    )
    assert set(result.most_polarising(15)["item"]) == set(map(str, range(15)))
    assert [(each.rater, each.kind) for each in result.concerns] == [("0", "constant")]
    assert "<bdi>finch</bdi>" in dissensus.to_html(result)


def test_gold_gives_each_raters_accuracy(cli, tmp_path):
    steps = np.tile(np.arange(60)[:, None] % 3, 5)
    steps[:4, 1], steps[:20, 0] = (steps[:4, 1] + 1) % 3, (steps[:20, 0] + 1) % 3
    long_form(steps).write_csv(source := tmp_path / "ratings.csv")
    pl.DataFrame({"item": np.arange(40) + 1, "gold": np.arange(40) % 3}).write_csv(
        gold := tmp_path / "gold.csv"
    )
    run = cli(
        "audit", source, "--gold", gold, "--raters", tmp_path / "raters.csv", "-o", tmp_path / "page.html"
    )
    raters = pl.read_csv(tmp_path / "raters.csv")
    assert raters["gold_accuracy"].to_list() == [0.5, 0.9, 1, 1, 1]
    assert "Often wrong on gold: right on 50% of 40 items" in raters["concern"][0]
    assert "Raters were right on 88%" in run.out
    assert "Right on gold" in (tmp_path / "page.html").read_text()
    assert "overwrite an input" in cli("audit", source, "--gold", gold, "--raters", gold, code=2).err
    assert "gold_accuracy" not in dissensus.audit(source).raters.columns


def test_a_tools_control_tasks_are_gold_and_no_ratings(tmp_path):
    rows = ["INPUT:text\tOUTPUT:rude\tGOLDEN:rude\tASSIGNMENT:worker_id"]
    rows += [f"text {n}\t{n % 2}\t\t{worker}" for n in range(6) for worker in "ab"]
    rows += [f"check {n}\t{int(worker == 'a' or n > 0)}\t1\t{worker}" for n in range(4) for worker in "ab"]
    (source := tmp_path / "toloka.tsv").write_text("\n".join(rows))
    assert dissensus.audit(source).raters.select("n", "gold_accuracy").rows() == [(6, 1.0), (6, 0.75)]


def test_the_summary_leads_with_what_to_do():
    frame = study(160, 8).with_columns(rating=pl.when(pl.col("rater") == "r0").then(5).otherwise("rating"))
    result = dissensus.audit(frame)
    assert result.answer.headline.endswith(
        "Check the work of 1 rater, clarify the guideline for texts with 'divisive', and decide how to treat "
        "the items that divide raters."
    )
    assert "alpha" not in " ".join(map(str, result.findings[:4])).lower()
    (word,) = result.to_dict()["contested_words"]
    assert (word["word"], word["texts"], word["only_middle"]) == ("divisive", 40, False)
    assert all("divisive" in each["text"] for each in word["examples"])
    assert result.redacted().to_dict()["contested_words"] == []


@pytest.mark.parametrize("by", ["rater", "text", "item", "batch"])
def test_no_part_and_no_caveat_leaks_through_a_redaction(cli, tmp_path, by):
    frame = study(24, 6)
    frame = frame.with_columns(
        pl.col("item", "text", "rater") + "SECRET", batch=pl.col("item").str.tail(1) + "-"
    )
    messy = pl.concat(
        [frame, frame.head(3), frame.head(1).with_columns(rater=pl.lit("SECRET "), rating=None)]
    )
    messy.with_columns(SECRET_total=pl.col("rating").sum().over("item")).write_csv(
        source := tmp_path / "SECRET.csv"
    )
    paths = [tmp_path / name for name in ("page.html", "items.csv", "raters.csv")]
    flags = [
        "--by",
        by,
        "--drop-rater",
        "SECRET nobody",
        "-o",
        paths[0],
        "--items",
        paths[1],
        "--raters",
        paths[2],
    ]
    assert "SECRET" in " ".join(json.loads(cli("audit", source, *flags, "--json").out)["caveats"])
    printed = [cli("audit", source, *flags, "--redact", *more).out for more in ([], ["--json"])]
    assert json.loads(printed[1])["caveats"]
    assert not [
        each for each in (*printed, *(path.read_text() for path in paths)) if "SECRET" in each.upper()
    ]


@pytest.mark.filterwarnings("ignore::dissensus.DissensusWarning")
def test_raters_of_different_pools_are_not_set_against_each_other():
    rng, rows = np.random.default_rng(0), []
    for pool, lean in (("a", 0.6), ("b", -0.6)):
        for item in range(400):
            levels = rng.integers(2, 8) + (rng.random(3) < [abs(lean), 0, 0]) * np.sign(lean)
            rows += [(f"{pool}{item}", f"{pool}{rater}", int(level)) for rater, level in enumerate(levels)]
    table = pl.DataFrame(rows, ["item", "rater", "rating"], orient="row")
    audit = dissensus.audit(table)
    assert not audit.raters["leaning"].count() and "higher than 'b0'" not in str(audit)
    assert "higher than 'b0'" in str(replace(audit, raters=audit.raters.with_columns(pool=1)))
