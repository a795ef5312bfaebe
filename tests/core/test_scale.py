import pytest
from hypothesis import given
from hypothesis import strategies as st

from dissensus import DissensusError, Scale
from dissensus.core.scale import parse_levels, rounded


@pytest.mark.parametrize(
    ("labels", "levels"),
    [
        ([5, 1, 2], "1 2 3 4 5"),
        ([0, 50, 100], "0 50 100"),
        (["1.0", "0.5", "0", "+1"], "0 0.5 1"),
        ([0.1, 0.2, 0.4], "0.1 0.2 0.3 0.4"),
        ([-2, "-0", 2], "-2 0 2"),
        ([10, 9], "9 10"),
    ],
)
def test_numbers_order_themselves_and_gaps_are_filled(labels, levels):
    assert Scale.infer(labels).levels == tuple(levels.split())


@pytest.mark.parametrize("labels", [[1, 2, 99], ["low", "high"], [1, 2, "n/a"]])
def test_an_unclear_order_asks_for_the_scale(labels):
    with pytest.raises(DissensusError, match="scale="):
        Scale.infer(labels)


def test_continuous_scores_are_refused_with_a_way_to_bin_them():
    with pytest.raises(DissensusError, match="Bin continuous scores"):
        Scale.infer([number / 3000 for number in range(3000)])


@pytest.mark.parametrize(
    ("size", "bounds"), [(2, (1, 1)), (3, (1, 2)), (4, (1, 3)), (5, (2, 3)), (6, (2, 4)), (10, (4, 6))]
)
def test_camps_leave_one_middle_level_or_two(size, bounds):
    assert Scale(range(size)).camp_bounds == bounds


@pytest.mark.parametrize(("top", "middle"), [(10, (4, 6)), (20, (8, 12)), (100, (38, 62))])
def test_from_eleven_levels_the_middle_is_the_central_quarter(top, middle):
    low, high = Scale(range(top + 1)).camp_bounds
    assert (low, high - 1) == middle


def test_a_range_of_whole_numbers():
    assert parse_levels("-2..1") == ("-2", "-1", "0", "1")
    assert str(Scale(parse_levels("0 .. 100"))) == "0 < 1 < 2 < ... < 100"
    with pytest.raises(DissensusError, match="round_to="):
        parse_levels("0..1000")


@pytest.mark.parametrize(
    ("label", "step", "level"),
    [
        ("15", 10, "20"),
        ("25", 10, "30"),
        ("-2.5", 1, "-3"),
        ("-0.2", 1, "0"),
        ("0.35", 0.1, "0.4"),
        ("x", 1, "x"),
    ],
)
def test_rounding_is_exact_and_halves_go_away_from_zero(label, step, level):
    assert rounded(label, step) == level


def test_camps_can_be_overridden_but_not_reversed():
    assert Scale(range(1, 6)).with_camps([1, 5]).camp_bounds == (1, 4)
    with pytest.raises(DissensusError, match="camps="):
        Scale(range(1, 6)).with_camps([4, 2])


def test_a_level_called_disagree_does_not_take_the_column_p_disagree():
    scale = Scale(("disagree", "neutral", "agree"))
    assert "p_disagree" not in scale.columns
    assert scale.index("disagree") == 0


@given(st.sets(st.integers(-6, 6), min_size=1), st.booleans())
def test_a_scale_survives_storage(levels, ordered):
    scale = Scale(sorted(levels), ordered)
    assert Scale.from_dict(scale.to_dict()) == scale
