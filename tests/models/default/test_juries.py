import numpy as np
import polars as pl
import pytest

import dissensus
from dissensus import DissensusError
from dissensus.models.default.groups import seats_of
from dissensus.stats.raters.effects import GroupHabits, Likelihoods, group_shares

TEXTS = ["note 1", "note 2"]
# The chance of a 1, and how many raters each team has.
TEAMS = {"Day": (0.2, 24), "Night": (0.8, 24), "Relief": (0.8, 2)}


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(0)
    raters = [
        (f"{team} {n}", team, "ab"[n % 2], chance)
        for team, (chance, size) in TEAMS.items()
        for n in range(size)
    ]
    rows = [
        (f"note {item}", rater, team, desk, int(rng.random() < chance))
        for item in range(300)
        for rater, team, desk, chance in (raters[n] for n in rng.choice(len(raters), 8, replace=False))
    ]
    return pl.DataFrame(rows, schema=["text", "rater", "team", "desk", "rating"], orient="row")


@pytest.fixture(scope="module")
def folder(table, tmp_path_factory):
    folder = tmp_path_factory.mktemp("juries") / "model"
    dissensus.train(table, encoder="none", group=["team", "desk"], output=folder)
    return folder


@pytest.fixture(scope="module")
def model(folder):
    return dissensus.load(folder)


def test_a_jury_is_the_weighted_mix_of_its_groups(model):
    day, night = (model.predict(TEXTS, jury=f"team={team}").shares for team in ("day", "Night"))
    assert day[:, 1] == pytest.approx(0.2, abs=0.08) and night[:, 1] == pytest.approx(0.8, abs=0.08)
    mixed = model.predict(TEXTS, jury=["team=Day:3", "team=Night"]).shares
    np.testing.assert_allclose(mixed, 0.75 * day + 0.25 * night)


def test_few_raters_give_a_wider_interval(model):
    night, relief = (model.predict(TEXTS, jury=f"team={team}").to_polars() for team in ("Night", "Relief"))
    for each in (night, relief):
        assert ((each["low_mean"] < each["mean"]) & (each["mean"] < each["high_mean"])).all()
    assert (relief["high_p_1"] - relief["low_p_1"] > 1.25 * (night["high_p_1"] - night["low_p_1"])).all()


def test_the_card_says_which_groups_helped_and_what_they_reveal(model):
    assert "'team' (3, of 2 to 24 raters) help to" in model.card
    assert "'desk' (2, of 25 raters) do not clearly help" in model.card
    assert "the smallest has 2 raters" in model.card and "Day 1" not in model.card


def test_the_command_writes_what_python_returns(cli, folder, model, tmp_path):
    (tmp_path / "in.txt").write_text("\n".join(TEXTS))
    predict = ("predict", folder, tmp_path / "in.txt", "-o", tmp_path / "out.parquet", "--jury", "desk=a")
    cli(*predict, "--jury", "team=Day:2")
    expected = model.predict(TEXTS, jury=["desk=a", "team=Day:2"]).to_polars()
    assert pl.read_parquet(tmp_path / "out.parquet").equals(expected)
    assert "separate runs" in cli(*predict, "--cut", "1", code=2).err


def test_groups_that_were_not_asked_for_stay_out_of_the_model(table):
    model = dissensus.train(dissensus.read(table.head(160), group="team"), encoder="none")
    with pytest.raises(DissensusError, match="Train it with group="):
        model.predict(TEXTS, jury="team=Day")


def test_a_value_may_hold_a_colon():
    assert seats_of(["shift=9:30", "shift=9:3"], {"shift": ["9", "9:30"]}) == [
        ("shift", 1, 0.25),
        ("shift", 0, 0.75),
    ]


@pytest.mark.parametrize(
    ("seat", "message"),
    [
        ("Day", "COLUMN=VALUE"),
        ("team=Dusk:2", "'Dusk'.*'Day'"),
        ("team=Day:-1", "0 or more"),
        ("team=Day:0", "is 0"),
    ],
)
def test_a_wrong_seat_is_explained(seat, message):
    with pytest.raises(DissensusError, match=message):
        seats_of([seat], {"team": ["Day"]})


def test_leaving_a_rater_out_is_the_normal_posterior_of_the_others():
    seen, curvature, groups = np.array([1.0, 2.0, 4.0, -3.0]), 5.0, np.array([0, 0, 0, 1])
    evidence = Likelihoods(curvature * seen[:, None], np.full((4, 1, 1), curvature))
    fit, left_out = GroupHabits.fit(evidence, groups, np.array([[2.0]]))
    each = 1 / (fit.within[0, 0] + 1 / curvature)
    assert fit.means[0, 0] == pytest.approx(7 * each / (3 * each + 0.5), rel=1e-4)
    assert left_out[[0, 3], 0] == pytest.approx([6 * each / (2 * each + 0.5), 0], rel=1e-4)


def test_the_slopes_of_a_groups_shares_are_its_derivatives():
    pool, means, within = np.array([[0.7, 0.2, 0.1]]), np.array([0.3, -0.2, 0.1, 0.4]), 0.5 * np.eye(4)
    shares, slopes = group_shares(pool, means, within, np.eye(3))
    nudged = [group_shares(pool, means + 1e-6 * step, within, np.eye(3))[0] for step in np.eye(4)]
    np.testing.assert_allclose(slopes, (np.stack(nudged, axis=2) - shares[..., None]) / 1e-6, atol=1e-5)
