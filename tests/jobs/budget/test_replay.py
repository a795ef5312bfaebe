import json

import numpy as np
import polars as pl
import pytest
from browser import PHONE, broken_figures, cut_off, page, show  # noqa: F401
from samples import ratings_from_counts, study
from scipy import stats

import dissensus
from dissensus import DissensusError, DissensusWarning, Scale
from dissensus.jobs.budget.replay_result import Replay, Setup
from dissensus.stats.spending.planning import Goal
from dissensus.stats.spending.savings import summarise


@pytest.fixture(autouse=True)
def few_shuffles(monkeypatch):
    monkeypatch.setattr("dissensus.jobs.budget.replay._MOST_ORDERS", 3)


def by_hand(constant, planned=(1, 1, 1, 1)):
    """The vote stops at four ratings. Recall is one less half the error."""

    def curve(*errors):
        outcomes = (np.tile([error, 2 - error, error], (50, 1)) for error in errors)
        return dict(zip((0, 1, 3, 5), outcomes, strict=False))

    setup = Setup(
        "<b>", 1, 1, 50, 50, 1, on_sale=5, judges=5, panel=5, training_items=20, training_ratings=50
    )
    outcomes = {
        "constant": curve(constant),
        "raw": curve(2, 1, 0.75, 0.5),
        "without_inputs": curve(1, 1, 0.5, 0.25),
        "even": curve(1, 0.75, 0.25, 0.125),
        "one_round": curve(*planned),
    }
    ratings = dissensus.read(study(50).with_columns(length=1), feature="length")
    found = summarise(outcomes, np.full(50, 4), 5, 50, np.arange(50), seed=0)
    return Replay(ratings, Goal(True, 1), setup, "n-grams", found)


def test_savings_by_hand():
    result = by_hand(constant=1.0)
    assert [[str(cell).partition(" (")[0] for cell in row] for row in result.saving_table().rows] == [
        ["Vote, until settled", "4.0", "75%", "", "", ""],
        ["Estimate, even spending", "2.0", "75%", "50%", "25%", "25 items"],
        ["Plan, one round", "no match", "", "no match", "no match", "never"],
    ]
    saving, recall, inputs, planning = result.to_dict()["verdict"]
    assert "once it is settled (4.0 an item) at 2.0 ratings an item: a saving of 50% (50% to 50%)" in saving
    assert "finds 75% (75% to 75%) of the items that are yes" in recall
    assert "features save 2.0 (2.0 to 2.0) of 5 human ratings" in inputs
    assert "one round is worse at 1 to 5 ratings" in planning
    assert "choose &lt;b&gt; or above" in dissensus.to_html(result)
    assert list(result.plot()) == ["errors", "planning"]


def test_a_plan_that_saves_more_leads():
    planning, even, recall, *_ = by_hand(constant=1.0, planned=(1, 0.5, 0.2, 0.125)).conclusions()
    assert planning.startswith("Planning in one round matches") and "a saving of 75%" in planning
    assert "matches it at 2.0" in even and recall.startswith("At 1.0 ratings an item, planning")


def test_there_is_no_saving_against_a_panel_that_a_constant_matches():
    result = by_hand(constant=0.4)
    assert result.conclusions()[0].startswith("No saving can be given")
    assert result.to_dict()["savings"]["even"]["saving"]["value"] is None
    assert "Training repaid" not in dissensus.to_html(result)


def test_telling_texts_save_ratings_and_shuffled_ones_save_fewer(cli, tmp_path):
    telling = study(120, 14)
    texts = telling["text"].unique(maintain_order=True)
    found = []
    for rows in (telling, telling.with_columns(pl.col("text").replace(texts, texts.shuffle(0)))):
        rows.write_csv(tmp_path / "in.csv")
        flags = ("--encoder", "none", "--rounds", 2, "--json", "-o", tmp_path / "page.html")
        found.append(json.loads(cli("replay", tmp_path / "in.csv", *flags).out))
    told, blind = found
    assert [told["setup"][key] for key in ("items", "training_ratings", "judges")] == [60, 300, 4]
    assert list(told["curves"]) == ["constant", "raw", "even", "one_round", "rounds"]
    assert told["savings"]["even"]["saving"]["value"] > blind["savings"]["even"]["saving"]["value"] + 0.15
    assert told["curves"]["constant"][0]["over_even"]["low"] > 0.1
    assert blind["curves"]["constant"][0]["over_even"]["value"] < 0.05
    assert "Plan, 2 rounds" in (tmp_path / "page.html").read_text()


def test_decisions_on_small_panels_print_a_table(cli, tmp_path):
    study(60, 7).write_csv(tmp_path / "in.csv")
    out = cli("replay", tmp_path / "in.csv", "--encoder", "none", "--cut", 4, "--rounds", 1).out
    assert "a majority of 3 ratings" in out and "Plan, one round" in out and "rounds" not in out


def test_a_costly_miss_raises_recall():
    rng = np.random.default_rng(0)
    ratings = ratings_from_counts([rng.multinomial(15, [1 - p, p]) for p in rng.beta(2, 4, 300)], [""] * 300)
    with pytest.warns(DissensusWarning, match="No text is used"):
        plain, careful = (dissensus.replay(ratings, cut=1, rounds=1, miss_cost=c) for c in (None, 5))
    recalls = [
        each.to_polars().filter(policy="even", ratings=3)["recall"].item() for each in (plain, careful)
    ]
    assert recalls[1] > recalls[0] + 0.25
    assert plain.to_dict()["reference"]["recall"] == careful.to_dict()["reference"]["recall"]
    assert 3 < plain.to_dict()["reference"]["ratings"] < 4.125
    assert "raise miss_cost=" in repr(plain) and "No text is used" in plain.to_dict()["caveats"][0]


def test_replayed_items_are_kept_out_of_given_training():
    replayed = study(24, 8)
    training = pl.concat([replayed, study(36, 2, seed=1)])
    with pytest.warns(DissensusWarning, match="24 training items are also replayed"):
        result = dissensus.replay(replayed, training=training, encoder="none", rounds=1)
    assert (result.setup.items, result.setup.training_items, result.setup.training_ratings) == (24, 36, 72)


def test_a_cluster_is_never_both_learnt_from_and_replayed():
    # Only its cluster's word tells an item's shares, so a model could learn them from nothing but a leak.
    rng, cluster = np.random.default_rng(0), np.arange(200) // 5
    words = ["".join(rng.choice(list("abcdefghijklmnop"), 8)) for _ in range(40)]
    ratings = [rng.binomial(1, 0.05 + 0.9 * (each % 2), 8).tolist() for each in cluster]
    texts = [f"{words[each]} {number % 5}" for number, each in enumerate(cluster)]
    rows = pl.DataFrame({"text": texts, "ratings": ratings, "passage": cluster})
    leaky, whole = (
        dissensus.replay(rows, encoder="none", rounds=1, **x) for x in ({}, {"cluster": "passage"})
    )
    leaked, honest = (each.findings.curves["constant"][0].over_even for each in (leaky, whole))
    assert leaked.low > 0.05 > honest.value and (whole.setup.items, whole.setup.clusters) == (100, 20)

    with pytest.warns(DissensusWarning, match="2 training items are also replayed, or share a cluster"):
        dissensus.replay(rows[:98], training=rows[98:], cluster="passage", encoder="none", rounds=1)
    with pytest.raises(DissensusError, match="fall in 8 clusters"):
        dissensus.replay(rows[:80], cluster="passage", encoder="none")


def test_intervals_count_clusters_and_not_items():
    errors = np.random.default_rng(0).random(12)
    curve = dict.fromkeys((0, 5), errors.repeat(30)[:, None])
    outcomes = dict.fromkeys(("constant", "raw", "even", "one_round"), curve)
    found = summarise(outcomes, np.full(360, 5), 5, 50, np.arange(12).repeat(30), seed=0).reference.error
    expected = stats.ttest_1samp(errors, 0).confidence_interval()
    assert (found.low, found.high) == pytest.approx(tuple(expected), abs=0.02)


def test_the_page_names_its_model_and_keeps_its_headings_on_a_phone(page, tmp_path):  # noqa: F811
    page.set_viewport_size(PHONE)
    show(page, dissensus.to_html(dissensus.replay(study(48, 7), encoder="none", cut=4, rounds=1)), tmp_path)
    assert "mixture on n-grams" in page.inner_text(".facts") and "default" not in page.inner_text("main")
    assert page.get_by_role("rowheader", name="0.5 an item").first.is_visible()
    assert cut_off(page) == broken_figures(page) == []


def test_nominal_ratings_without_texts_replay_with_a_warning():
    counts = [[9, 1, 0], [0, 1, 9]] * 25
    ratings = ratings_from_counts(counts, [""] * 50, Scale(("a", "b", "c"), ordered=False))
    with pytest.warns(DissensusWarning, match="No text is used"):
        curves = dissensus.replay(ratings, rounds=1).findings.curves
    assert curves["even"][2].ratings == curves["raw"][0].ratings == 1
    assert curves["even"][2].error.value < curves["even"][0].error.value


@pytest.mark.parametrize(
    ("items", "panel", "message"), [(100, 3, "7 ratings or more"), (30, 12, "there are 15 and 15")]
)
def test_too_little_data_is_refused(items, panel, message):
    with pytest.raises(DissensusError, match=message):
        dissensus.replay(study(items, panel))


@pytest.mark.filterwarnings("ignore::dissensus.DissensusWarning")
@pytest.mark.parametrize("cut", [None, 1])
def test_identical_items_give_no_finding(cut):
    counts = np.random.default_rng(0).multinomial(15, [0.4, 0.3, 0.3], 200)
    verdict = dissensus.replay(ratings_from_counts(counts, [""] * 200), cut=cut, rounds=2).conclusions()
    assert verdict[0].startswith("No saving can be given") and "planning is not judged" in verdict[-1]
