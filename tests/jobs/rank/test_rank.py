import json

import numpy as np
import polars as pl
import pytest
from browser import PHONE, broken_figures, cut_off, page, show  # noqa: F401
from scipy.special import expit

import dissensus
from dissensus import DissensusError, DissensusWarning

NAMES = np.array(["<b>ace</b>", "bee", "cat", "dog", "eel", "fox"])
STRENGTHS = np.array([1.5, 0.5, 0.45, 0, -0.5, -1.95])
COLUMNS = ["system", "score", "low", "high", "best_rank", "worst_rank", "votes"]


def votes(*rows):
    """Each row is two sides and the winners. The sides swap from vote to vote."""
    listed = [(*(a, b)[:: (-1) ** at], won) for a, b, winners in rows for at, won in enumerate(winners)]
    return pl.DataFrame(listed, ["model_a", "model_b", "winner"], orient="row")


@pytest.fixture(scope="module")
def arena():
    """Battles, and a function that gives a voter's or a judge's winners."""
    rng = np.random.default_rng(0)
    first = rng.integers(6, size=6000)
    second, luck = (first + rng.integers(1, 6, 6000)) % 6, rng.logistic(size=6000)
    battles = pl.DataFrame({"item": range(6000), "model_a": NAMES[first], "model_b": NAMES[second]})

    def voted(noise=0.0, side=0.0, strengths=STRENGTHS, seed=1, swapped=False):
        merit = (
            strengths[first] - strengths[second] + luck + np.random.default_rng(seed).normal(0, noise, 6000)
        )
        wins = merit + (-side if swapped else side) > 0
        shown = battles.with_columns(model_a="model_b", model_b="model_a") if swapped else battles
        return shown.with_columns(winner=np.where(wins != swapped, "model_a", "model_b"))

    return voted


@pytest.fixture(scope="module")
def helped(arena):
    fond = arena(0.7, strengths=STRENGTHS + 1.2 * (NAMES == "dog")).with_columns(judge=pl.lit("fond"))
    lazy = pl.concat([arena(0.7, side=1.5, seed=2, swapped=each) for each in (False, True)])
    return dissensus.rank(arena().head(600), verdicts=[fond, lazy.with_columns(judge=pl.lit("lazy"))])


def test_two_systems_are_as_far_apart_as_their_odds_with_a_tie_as_half_a_win():
    result = dissensus.rank(votes(("new", "old", ["new"] * 90 + ["tie (bothbad)"] * 20)))
    table, found = result.to_polars(), result.to_dict()
    assert table.columns == [*COLUMNS, "human_score", "human_low", "human_high"]
    assert table.select("system", "best_rank", "worst_rank", "votes").rows() == [
        ("new", 1, 1, 110),
        ("old", 2, 2, 110),
    ]
    assert table["score"].to_list() == table["human_score"].to_list() == pytest.approx([1200, 800])
    assert [(each["higher"], each["difference"], each["clear"]) for each in found["differences"]] == [
        ("new", pytest.approx(400), True)
    ]
    assert (result.answer, found["caveats"]) == ("new is clearly the best of the 2 systems.", [])


def test_a_graded_vote_is_its_place_on_the_scale():
    graded = pl.DataFrame({"model_a": ["a", "b"] * 10, "model_b": ["b", "a"] * 10, "winner": [2, 4] * 10})
    scores = dissensus.rank(graded, scale="1..5").to_polars()["score"]
    assert scores[0] - scores[1] == pytest.approx(400 * np.log10(3))


def test_judges_sharpen_the_scores_and_their_faults_are_named(helped):
    table, found = helped.to_polars(), helped.to_dict()
    truth = table["system"].replace_strict(NAMES, 1000 + 400 / np.log(10) * STRENGTHS)
    assert truth.is_between(table["low"], table["high"]).all()
    assert (table["high"] - table["low"]).mean() < 0.8 * (table["human_high"] - table["human_low"]).mean()
    assert (found["battles"], found["votes"]) == (6000, 600)
    people, fond, lazy = found["position_bias"]
    assert [each["clear"] for each in (people, fond, lazy)] == [False, False, True]
    assert lazy["first_wins"]["value"] > 0.7
    assert (fond["reversals"], lazy["reversals"]["value"]) == (None, pytest.approx(0.45, abs=0.03))
    assert [(each["judge"], each["system"]) for each in found["favour"] if each["clear"]] == [("fond", "dog")]
    assert "fond favours dog more than people do" in str(helped)


def test_features_help_too(arena):
    guess = arena(0.5).select(margin=pl.when(winner="model_a").then(1.0).otherwise(-1.0))
    few = arena().with_columns(guess, winner=pl.when(pl.col("item") < 600).then("winner"))
    table = dissensus.rank(few, feature="margin").to_polars()
    assert (table["high"] - table["low"] < 0.8 * (table["human_high"] - table["human_low"])).all()


def test_a_favoured_side_does_not_raise_the_system_that_mostly_has_it():
    rng, first = np.random.default_rng(0), np.arange(3000) % 5 > 0
    sides = {"model_a": np.where(first, "x", "y"), "model_b": np.where(first, "y", "x")}
    result = dissensus.rank(
        pl.DataFrame({**sides, "winner": np.where(rng.random(3000) < expit(0.8), "A", "B")})
    )
    assert result.to_polars()["score"].to_list() == pytest.approx([1000, 1000], abs=15)
    assert "People prefer the side shown first" in str(result)


def test_sides_that_never_change_are_a_caveat_and_a_file_with_the_winner_first_is_fine():
    fixed = pl.DataFrame({"model_a": ["a"] * 40, "model_b": "b", "winner": ["a", "a", "a", "b"] * 10})
    with pytest.warns(DissensusWarning, match="never changed sides"):
        expected = dissensus.rank(fixed)
    chosen = fixed.select(
        model_a="winner", model_b=pl.col("winner").replace({"a": "b", "b": "a"}), winner=pl.lit("left")
    )
    for result in (expected, dissensus.rank(chosen)):
        assert result.to_polars()["score"][0] == pytest.approx(1000 + 200 * np.log10(3))
        assert result.to_dict()["position_bias"][0]["first_wins"] is None


def test_voters_and_clusters_widen_the_intervals():
    block = np.arange(800) // 40
    split = votes(("a", "b", np.where(block % 2, "a", "b")))

    def width(given, **options):
        return dissensus.rank(given, **options).to_polars().select(pl.col("high") - pl.col("low"))[0, 0]

    assert min(width(split.with_columns(**{name: block})) for name in ("rater", "cluster")) > 5 * width(split)
    with pytest.warns(DissensusWarning, match="plainly cluster.*cluster='topic'"):
        width(split.with_columns(topic=block))


def test_what_cannot_be_ranked_is_said_and_gets_no_figure():
    given = votes(
        ("a", "b", "aab" * 10),
        ("top", "a", ["top"] * 30),
        ("x", "y", "xy" * 5),
        ("a", "a", ["tie"]),
        ("new", "a", [None]),
    )
    with pytest.warns(DissensusWarning):
        result = dissensus.rank(given)
    rows = {row[0]: row[1:] for row in result.to_polars().select(COLUMNS).rows()}
    assert list(rows)[:3] == ["top", "a", "b"]
    assert rows["a"][0] == pytest.approx(1000 + 200 * np.log10(2))
    assert rows["top"][1] > rows["a"][0]
    assert (rows["top"][0], *rows["top"][2:]) == (None, None, 1, 1, 30)
    assert (rows["x"], rows["new"]) == ((*[None] * 5, 10), (*[None] * 5, 0))
    caveats = result.to_dict()["caveats"]
    for why, who in (
        ("never lost", "'top'"),
        ("never met", "'x', 'y'"),
        ("no vote", "'new'"),
        ("1 of the", "left out"),
    ):
        assert any(why in each and each.endswith(f" {who}.") for each in caveats)


@pytest.mark.filterwarnings("ignore::dissensus.DissensusWarning")
def test_a_redacted_result_hides_sides_that_are_texts():
    a, b, c = (
        f"The secret answer number {n} is a whole sentence that somebody wrote, and no system's name."
        for n in range(3)
    )
    given = votes((a, b, [a, a, b] * 9), (c, a, [c] * 5)).with_row_index("item")
    result = dissensus.rank(given, verdicts=given.with_columns(judge=pl.lit("j")), baseline=a)
    assert "secret" in str(result)
    shown = json.dumps(result.redacted().to_dict()) + dissensus.to_html(result, redact=True)
    assert ("secret" in shown, "Side 1" in shown, "never lost" in shown) == (False, True, True)


def test_by_gives_a_leaderboard_for_each_group():
    parts = {"code": ["a"] * 80 + ["b"] * 20, "prose": ["b"] * 80 + ["a"] * 20}
    given = pl.concat(
        votes(("a", "b", each)).with_columns(topic=pl.lit(name)) for name, each in parts.items()
    )
    found = dissensus.rank(given, by="topic", baseline="b").to_dict()
    assert [(each["group"], each["system"]) for each in found["ranking"]] == [
        ("code", "a"),
        ("code", "b"),
        ("prose", "b"),
        ("prose", "a"),
    ]
    assert {name: each["outcome"] for name, each in found["gate"].items()} == {
        "a (code)": "pass",
        "a (prose)": "fail",
    }


@pytest.mark.filterwarnings("ignore::dissensus.DissensusWarning")
@pytest.mark.parametrize(("wins", "outcome"), [(30, "pass"), (16, "undecided"), (2, "fail")])
def test_a_rout_decides_the_gate_early(wins, outcome):
    gate = dissensus.rank(votes(("x", "y", "x" * wins + "y" * (30 - wins))), baseline="y", margin=20).gate
    found = gate.decisions["x"]
    assert (found.outcome, gate.margin) == (outcome, 20)
    assert wins == 30 or found.difference.value == pytest.approx(400 * np.log10(wins / (30 - wins)))


def test_a_judge_that_always_picks_the_first_side_is_named(arena):
    given = arena().head(200)
    result = dissensus.rank(given, verdicts=given.with_columns(judge=pl.lit("j"), winner=pl.lit("model_a")))
    assert "j prefers the side shown first. The first takes 100% (9" in str(result)


def test_the_gate_sets_the_exit_status(arena, cli, tmp_path):
    arena().head(900).write_csv(file := tmp_path / "votes.csv")
    assert cli("rank", file, "--baseline", "fox", "-o", tmp_path / "out.csv").out.startswith(
        "The gate is passed"
    )
    assert pl.read_csv(tmp_path / "out.csv").columns[:7] == COLUMNS
    gate = json.loads(cli("rank", file, "--baseline", "bee", "--margin", 10, "--json", code=1).out)["gate"]
    assert [gate[name]["outcome"] for name in ("<b>ace</b>", "cat", "fox")] == ["pass", "undecided", "fail"]
    assert "--baseline takes one of" in cli("rank", file, "--baseline", "gnu", code=2).err
    assert "would overwrite an input" in cli("rank", file, "-o", file, code=2).err


@pytest.mark.filterwarnings("ignore::dissensus.DissensusWarning")
def test_votes_chosen_by_the_verdicts_stop_the_run_unless_their_chances_are_known(arena):
    people, judge = arena(), arena(0.5).with_columns(judge=pl.lit("j"))
    upset = (judge["winner"] == "model_b") == (judge["model_a"] < judge["model_b"])
    chance = np.where(upset, 0.5, 0.05)
    drawn = np.random.default_rng(3).random(6000) < chance
    with pytest.raises(DissensusError, match="not a random sample"):
        dissensus.rank(people.filter(drawn), verdicts=judge)
    sample = people.drop("winner").with_columns(chance=chance).filter(drawn)
    table = dissensus.rank(people.filter(drawn), verdicts=judge, sample=sample).to_polars()
    truth = table["system"].replace_strict(NAMES, 1000 + 400 / np.log(10) * STRENGTHS)
    assert truth.is_between(table["human_low"], table["human_high"]).all()


def test_ratings_on_a_scale_are_sent_to_means():
    with pytest.raises(DissensusError, match=r"takes votes on pairs.*dissensus means"):
        dissensus.rank(pl.DataFrame({"item": [1, 2], "rating": [1, 2]}))


def test_the_page_keeps_names_as_text_and_fits_a_phone(helped, page, tmp_path):  # noqa: F811
    page.set_viewport_size(PHONE)
    show(page, dissensus.to_html(helped), tmp_path)
    assert "<b>ace</b>" in page.inner_text(".wins tbody th >> nth=0")
    assert broken_figures(page) == []
    assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]
    assert list(helped.plot()) == ["leaderboard", "judge/fond", "judge/lazy"]


@pytest.mark.filterwarnings("ignore::dissensus.DissensusWarning")
def test_a_system_that_never_loses_passes_the_gate_and_a_margin_is_in_points():
    rows = [
        ("a", "b", "a"),
        ("b", "a", "b"),
        ("a", "b", "b"),
        ("b", "a", "a"),
        ("z", "a", "z"),
        ("a", "z", "z"),
    ]
    votes = pl.DataFrame(rows * 10, ["left", "right", "winner"], orient="row")
    assert dissensus.rank(votes, baseline="a").gate.decisions["z"].outcome == "pass"
    with pytest.raises(dissensus.DissensusError, match="in points here"):
        dissensus.rank(votes, baseline="a", margin=0.05)


@pytest.mark.filterwarnings("ignore::dissensus.DissensusWarning")
def test_battles_that_share_an_id_are_one_prompt_whatever_their_texts():
    prompt = np.repeat(np.arange(40), 3)
    votes = pl.DataFrame({"item": prompt, "text": [f"Reply {n}" for n in range(120)], "left": "base"})
    votes = votes.with_columns(right=pl.Series([*"abc"] * 40), winner=np.where(prompt % 2, "left", "right"))
    named = dissensus.rank(votes.with_columns(cluster=prompt)).to_polars().sort("system")
    assert dissensus.rank(votes).to_polars().sort("system")["low"].to_list() == pytest.approx(
        named["low"].to_list()
    )
