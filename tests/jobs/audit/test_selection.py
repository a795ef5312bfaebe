import json

import numpy as np
import polars as pl
import pytest

import dissensus

pytestmark = pytest.mark.filterwarnings("ignore::dissensus.DissensusWarning")

# The first two differ on 80 of 400 items, and half of their 800 ratings are yes.
TIES = {"00": 160, "11": 160, "010": 20, "011": 20, "100": 20, "101": 20}
ALPHA_OF_TIES = 1 - 0.2 / (2 * 400 * 400 / (800 * 799))
# Rated twice, these would be 200 of 00, 80 mixed and 120 of 11.
FLAGS = {"0": 240, "10": 40, "11": 120}


def study(panels, rater=lambda item, place: (item + place) % 7):
    """`panels` has how many items got each run of ratings."""
    runs = [run for run, times in panels.items() for _ in range(times)]
    rows = [
        (item, f"r{rater(item, place)}", int(rating), place)
        for item, run in enumerate(runs)
        for place, rating in enumerate(run)
    ]
    return pl.DataFrame(rows, ["item", "rater", "rating", "place"], orient="row")


def shuffled(frame):
    return frame.sample(fraction=1, shuffle=True, seed=0)


def test_with_a_tie_breaker_agreement_is_the_first_rounds():
    audit = dissensus.audit(study(TIES))
    assert audit.alpha["nominal"] == pytest.approx(ALPHA_OF_TIES)
    told = audit.to_dict()
    assert (told["first_round"], told["ratings"], told["pair_agreement"]) == (2, 880, 0.8)
    assert audit.raters["n"].sum() == 880 and audit.raters["n_shared"].sum() == 800
    assert not audit.splits.at_least_real and not audit.ceiling.scores and "two camps" not in str(audit)
    assert "first 2 ratings" in str(audit) and "tie-breaker" in str(audit.redacted())


@pytest.mark.parametrize("order", [shuffled, lambda frame: frame.sort("item", "rating")])
def test_the_first_round_is_inferred_from_rows_in_any_order_and_judges_no_rater(order):
    audit = dissensus.audit(order(study(TIES)).with_columns(team=pl.col("rater") < "r3"), group="team")
    assert audit.alpha["nominal"] == pytest.approx(ALPHA_OF_TIES)
    assert not audit.raters["agreement"].count() and not audit.groups and "inferred" in str(audit)
    assert audit.agreement.value("cohen_kappa") is None
    assert audit.redacted()._repr_html_() and json.dumps(audit.to_dict())


def test_one_who_only_breaks_ties_came_last_and_is_not_blamed():
    audit = dissensus.audit(shuffled(study(TIES, lambda _, place: place)))
    assert dict(audit.raters.select("rater", "agreement").rows()) == {"r0": 0.8, "r1": 0.8, "r2": None}
    assert not audit.concerns


def test_rating_until_three_agree_gives_the_first_three():
    panels = {"000": 100, "111": 100, "0100": 30, "1011": 30, "01011": 20, "10100": 20}
    # Of a split three's pairs, one in three agrees.
    for order in (shuffled, lambda frame: frame):
        audit = dissensus.audit(order(study(panels)))
        assert audit.first_round == 3 and audit.agreement.value("pair") == pytest.approx(7 / 9)


def test_a_loose_rule_takes_the_order_of_rating():
    frame = study(TIES | {"01": 20, "10": 20})
    timed = shuffled(frame).rename({"place": "timestamp"})
    for each in (frame, timed):
        assert dissensus.audit(each).agreement.value("pair") == pytest.approx(320 / 440)
    for each in (shuffled(frame), timed.with_columns(timestamp=pl.lit("2026-01-05"))):
        audit = dissensus.audit(each)
        assert audit.answer.headline.startswith("Agreement cannot be judged")
        assert not any(audit.to_dict()["agreement"].values()) and audit._repr_html_()


@pytest.mark.parametrize("order", [shuffled, lambda frame: frame])
def test_a_second_look_from_the_same_pool_gives_agreement_on_all_items(order):
    audit = dissensus.audit(order(study(FLAGS)))
    pair = audit.agreement.coefficients["pair"]
    assert audit.alpha["nominal"] == pytest.approx(1 - 0.2 / (2 * 320 * 480 / (800 * 799)))
    # Twice a share of 0.1 of 400 items has a standard error of 0.03.
    assert pair.value == 0.8 and np.log((1 - pair.low) / 0.2) == pytest.approx(1.966 * 0.03 / 0.2, rel=0.01)
    assert audit.to_dict()["paired_items"] == 160 and not audit.raters["offset"].count()


@pytest.mark.parametrize(
    "frame",
    [
        study(FLAGS, lambda item, place: item % 3 + 3 * place),
        study(FLAGS).drop("rater"),
        study({"0": 120, "1": 120, "21": 40, "22": 120}),
    ],
    ids=["reviewers", "anonymous", "two levels pass"],
)
def test_any_other_second_look_judges_neither_agreement_nor_the_first_line(frame):
    audit = dissensus.audit(frame)
    assert audit.answer.headline.startswith("Agreement cannot be judged") and not audit.concerns
    assert not any(audit.to_dict()["agreement"].values()) and "Alpha is" not in str(audit)
    assert "flagged items" in " ".join(audit.redacted().to_dict()["caveats"])


def test_a_change_is_placed_among_all_of_a_raters_ratings():
    from dissensus.jobs.audit.selection import _among_all
    from dissensus.stats.raters.concerns import Concern, Point

    ratings = dissensus.read(study({"010": 3, "00": 3}, lambda item, place: (place + 2 * (item < 3)) % 3))
    concern = Concern("r1", "changed", 2, 0.0, 0.0, None, Point("shifted", 2, "4", False))
    assert _among_all(concern, ratings).since.place == 5


def test_panels_that_differ_by_chance_or_by_part_are_no_selection():
    rng = np.random.default_rng(0)
    said = rng.random((1500, 3)) < rng.beta(0.3, 1.2, (1500, 1))
    frame = pl.DataFrame({"item": np.arange(1500).repeat(3), "rating": said.ravel() * 1})
    assert dissensus.audit(frame.filter(rng.random(4500) < 0.6)).selection is None
    assert dissensus.audit(study(TIES).with_columns(batch=pl.col("item") < 320), by="batch").selection is None


def test_batches_whose_late_raters_differ_are_no_selection():
    # The larger batches are the calmer ones, and their last rater is the noisiest.
    batches = [{"000": 15, "010": 10, "110": 10}, {"0001": 10, "0000": 25}] * 10
    frames = [study(batch).with_columns(pl.col("item") + 35 * at) for at, batch in enumerate(batches)]
    assert dissensus.audit(pl.concat(frames)).selection is None
    mixed = pl.concat(frames).sort(pl.col("item").hash(), maintain_order=True)
    assert dissensus.audit(mixed).first_round == 3


def test_judges_meet_the_first_round_or_stop():
    def judge(frame, **options):
        verdicts = frame.filter(place=0).select("item", "rating", judge=pl.lit("j"))
        return dissensus.judges(frame, verdicts=verdicts, **options).judges["j"].agreement

    found = judge(study(TIES))
    assert (found.overall.value, found.people.value) == pytest.approx((0.9, 0.8))
    assert judge(shuffled(study(FLAGS))).overall.value == 1
    loose = shuffled(study(TIES | {"01": 20, "10": 20}))
    with pytest.raises(dissensus.DissensusError, match="which ratings came first"):
        judge(loose)
    assert judge(loose, sample="random").items == 440


def test_a_pilot_goes_by_the_ratings_that_means_would_use():
    def needed(frame):
        unrated = pl.DataFrame({"item": range(400, 5000)})
        return dissensus.sample(pl.concat([frame, unrated], how="diagonal"), precision=0.02).needed.items

    assert needed(study(FLAGS)) == needed(study(FLAGS).filter(place=0))


def test_means_finds_the_first_ratings_in_shuffled_rows():
    assert dissensus.means(shuffled(study(FLAGS))).to_polars()["mean"][0] == pytest.approx(0.4)


def test_means_stops_where_the_first_ratings_cannot_be_told():
    frame = shuffled(study(FLAGS | {"00": 20, "1": 40}))
    timed = dissensus.means(frame.rename({"place": "timestamp"}))
    assert timed.to_polars()["mean"][0] == pytest.approx(200 / 460)
    with pytest.raises(dissensus.DissensusError, match="which ratings came first"):
        dissensus.means(frame)
    assert dissensus.means(frame, sample="random").to_polars()["mean"][0] < 190 / 460


def test_more_ratings_of_harmful_items_stop_a_mean_only_in_rows_that_hide_their_order():
    rng = np.random.default_rng(0)
    harm = rng.beta(0.5, 2, 800)
    item = np.repeat(np.arange(800), 1 + 2 * (harm > 0.3))
    raters = np.concatenate([rng.permutation(12)[:size] for size in np.bincount(item)])
    frame = pl.DataFrame({"item": item, "rater": raters, "rating": 1 * (rng.random(len(item)) < harm[item])})
    assert not dissensus.means(frame).to_dict()["caveats"]
    for key in ("rating", "rater", pl.col("rater").cast(str)):
        with pytest.raises(dissensus.DissensusError, match="which ratings came first"):
            dissensus.means(frame.sort("item", key))
