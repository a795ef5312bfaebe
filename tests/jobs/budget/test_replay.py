import json

import numpy as np
import polars as pl
import pytest
from samples import flat_prior, ratings_from_counts, study

import dissensus
from dissensus import DissensusError, DissensusWarning, Scale
from dissensus.jobs.budget.replay_intervals import summarise
from dissensus.jobs.budget.replay_result import Setup
from dissensus.stats.spending.backtest import Backtest, Shuffle, ratings_to_match
from dissensus.stats.spending.planning import Goal


@pytest.fixture(autouse=True)
def few_shuffles(monkeypatch):
    monkeypatch.setattr("dissensus.jobs.budget.replay._MOST_ORDERS", 3)


def test_ratings_are_bought_without_replacement():
    ratings = ratings_from_counts([[3, 0, 1]] * 2000 + [[0, 2, 0]])
    shuffle = Shuffle(ratings, Goal(True), 4, np.random.default_rng(0))
    bought = np.stack([each.counts for each in shuffle.bought])
    assert bought[-1, [0, -1]].tolist() == [[3, 0, 1], [0, 2, 0]]
    assert (np.diff(bought, axis=0) >= 0).all()
    assert bought[1, :-1].mean(axis=0) == pytest.approx([0.75, 0, 0.25], abs=0.03)


def test_the_error_of_raw_shares_is_their_sampling_variance():
    rng = np.random.default_rng(0)
    shuffle = Shuffle(ratings_from_counts(rng.multinomial(8, [0.5, 0.5], 20_000)), Goal(True), 5, rng)
    assert [shuffle.raw(size).mean() for size in (1, 5)] == pytest.approx([1 / 4, 1 / 20], abs=0.005)


def test_no_policy_sees_the_held_back_ratings():
    # With fair coins for raters, only a leak could beat chance.
    rng = np.random.default_rng(0)
    shuffle = Shuffle(ratings_from_counts(rng.multinomial(9, [0.5, 0.5], 4000)), Goal(True, 1), 6, rng)
    test = Backtest(shuffle, flat_prior(4000, 2))
    errors = [shuffle.raw(5), test.even(2.5), test.planned(3, 1), test.planned(5, 3)]
    assert np.mean(errors, axis=1) == pytest.approx([0.5] * 4, abs=0.03)


@pytest.mark.parametrize(("target", "needed"), [(0.5, 0), (0.25, 0.75), (0.15, 2), (0.05, np.inf)])
def test_ratings_to_match(target, needed):
    assert ratings_to_match([0, 1, 3], np.array([0.4, 0.2, 0.1]), target) == pytest.approx(needed)


def by_hand(constant):
    def curve(*errors):
        return {spent: np.full(50, error) for spent, error in zip((0, 1, 3, 5), errors, strict=True)}

    setup = Setup("<b>", 1, 50, 1, on_sale=5, judges=5, panel=5, training_items=20, training_ratings=100)
    errors = {
        "constant": {0: np.full(50, constant)},
        "raw": curve(2, 1, 0.75, 0.5),
        "without_inputs": curve(1, 1, 0.5, 0.25),
        "even": curve(1, 0.75, 0.25, 0.125),
        "one_round": curve(1, 1, 1, 1),
    }
    ratings = dissensus.read(study(50).with_columns(length=1), feature="length")
    return summarise(ratings, setup, errors, np.arange(50), seed=0)


def test_savings_by_hand():
    result = by_hand(constant=1.0)
    assert result.saving_table()[1] == [
        ["Estimate, even spending", "2.0 (2.0 to 2.0)", "60% (60% to 60%)", "20% (20% to 20%)", "34 items"],
        ["Plan, one round", "no match", "no match", "no match", "never"],
    ]
    assert "features save 2.0 (2.0 to 2.0) of 5 human ratings" in result.verdict()[1]
    assert "one round is worse at 1 to 5 ratings" in result.verdict()[2]
    assert "choose &lt;b&gt; or above" in dissensus.to_html(result)
    assert list(result.plot()) == ["errors", "planning"]


def test_there_is_no_saving_against_a_panel_that_a_constant_matches():
    result = by_hand(constant=0.4)
    assert result.verdict()[0].startswith("No saving can be given")
    assert np.isnan(result.to_dict()["savings"]["even"]["saving"]["value"])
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


def test_replayed_items_are_kept_out_of_given_training():
    replayed = study(24, 8)
    training = pl.concat([replayed, study(36, 2, seed=1)])
    with pytest.warns(DissensusWarning, match="24 training items are also replayed"):
        result = dissensus.replay(replayed, training=training, encoder="none", rounds=1)
    assert (result.setup.items, result.setup.training_items, result.setup.training_ratings) == (24, 36, 72)


def test_nominal_ratings_without_texts_replay_with_a_warning():
    counts = [[9, 1, 0], [0, 1, 9]] * 25
    ratings = ratings_from_counts(counts, [""] * 50, Scale(("a", "b", "c"), ordered=False))
    with pytest.warns(DissensusWarning, match="No text is used"):
        curves = dissensus.replay(ratings, rounds=1).curves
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
    verdict = dissensus.replay(ratings_from_counts(counts, [""] * 200), cut=cut, rounds=2).verdict()
    assert verdict[0].startswith("No saving can be given") and "planning is not judged" in verdict[-1]
