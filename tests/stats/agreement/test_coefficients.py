from pathlib import Path

import krippendorff
import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from matrices import about_raters, crowd, from_matrix, width
from sklearn.metrics import cohen_kappa_score

import dissensus
from dissensus.core.estimate import Estimate
from dissensus.core.scale import Scale
from dissensus.jobs.audit.findings import alpha_notes
from dissensus.stats.agreement.coefficients import KINDS, OTHERS, agreement, cohen_kappa
from dissensus.stats.agreement.panels import Panels
from dissensus.stats.agreement.uncertainty import Sample
from dissensus.stats.patterns import Patterns
from dissensus.stats.raters.co_ratings import CoRatings
from dissensus.stats.raters.pairs import Pairs, meetings

tables = arrays(
    np.int64, array_shapes(min_dims=2, max_dims=2, min_side=2, max_side=12), elements=st.integers(0, 300)
)


def measure(counts, ordered=True):
    counts = np.array(counts)
    return agreement(Panels(Patterns.of(counts), Scale(tuple(range(counts.shape[1])), ordered)))


@given(tables)
def test_patterns_rebuild_the_counts(counts):
    patterns = Patterns.of(counts)
    assert (patterns.counts[patterns.of_item] == counts).all()
    assert len(patterns.counts) == len(np.unique(counts, axis=0))


@given(tables, st.sampled_from([2, 3, 301]))
def test_alpha_equals_the_krippendorff_package(counts, limit):
    counts = counts % limit
    assume((counts[counts.sum(axis=1) > 1].sum(axis=0) > 0).sum() > 1)
    for kind, value in measure(counts).alpha.items():
        assert value == pytest.approx(
            krippendorff.alpha(value_counts=counts, level_of_measurement=kind), abs=1e-9
        )


def test_every_rating_weighs_the_same_in_pair_agreement():
    result = measure([[2, 0], [2, 2], [1, 0]])
    assert result.value("pair") == pytest.approx((2 * 1 + 4 * 2 / 6) / 6)
    assert result.alpha["nominal"] == pytest.approx(
        (result.value("pair") - result.chance) / (1 - result.chance)
    )
    assert result.items == 2


def test_a_nominal_scale_has_only_nominal_alpha():
    result = measure([[2, 0, 0], [0, 1, 1], [0, 0, 2]] * 5, ordered=False)
    assert [result.alpha[kind] is None for kind in KINDS] == [False, True, True]
    assert [result.coefficients[kind] is None for kind in KINDS] == [False, True, True]


COMPLETE = (
    "2232 5445 1121 3334 4554 2121 3243 5555 1112 4434 2333 3422 5453 1211 4345 2223 3333 4542 1321 5544"
)
GAPPED = "22.2 5445 1.21 33.4 4554 .121 3243 55.. 1112 4434 2.33 3422 545. 1211 4... 2223 .333 4542 1321 5544"


def matrix(rows):
    return np.array([[-1 if cell == "." else int(cell) - 1 for cell in row] for row in rows.split()])


@pytest.mark.parametrize(
    ("rows", "ordered", "expected"),
    [
        (COMPLETE, True, [0.26740, 0.27169, 0.77812, 0.74541, 0.75676, 0.92562]),
        (COMPLETE, False, [0.26740, 0.27169, None, 0.26831, None, None]),
        (GAPPED, True, [0.29405, 0.29929, 0.79963, 0.73085, 0.76582, 0.92009]),
        (GAPPED, False, [0.29405, 0.29929, None, 0.22720, None, None]),
    ],
)
def test_the_other_coefficients_equal_irrcac_and_pingouin(rows, ordered, expected):
    """irrCAC 0.4.4 gave the kappas and ACs; Cohen's is the mean of its six pairs', weighed by shared items.

    pingouin 0.7.0 gave ICC(1,1) and ICC(1,k) and, as those refuse gaps, the mean squares of its `anova`:
    5.62680 and 0.44965, with k = (67 - 243 / 67) / 18.
    """
    found = about_raters(matrix(rows), ordered=ordered)["agreement"]
    assert [found.value(name) for name in OTHERS] == pytest.approx(expected, abs=2e-5)


def test_an_interval_over_items_is_as_wide_as_irrcacs():
    found = about_raters(matrix(GAPPED))["agreement"]
    assert not found.of_raters
    assert width(found.coefficients["fleiss_kappa"]) == pytest.approx(0.46735 - 0.12075, rel=0.15)
    assert width(found.coefficients["gwet_ac1"]) == pytest.approx(0.46507 - 0.1335, rel=0.15)


def linearised(steps):
    ratings = from_matrix(steps)
    co = CoRatings.of(ratings)
    panels = Panels(Patterns.of(ratings.counts), ratings.scale, Sample(len(steps), co))
    found = [*map(panels.alpha, KINDS), panels.pair_agreement(), panels.fleiss_kappa()]
    found += [panels.gwet_ac(weighted=True), panels.intraclass_correlation()]
    return [*found, cohen_kappa(Pairs.of(co, 0), ordered=True)]


def test_the_bias_of_a_pairs_kappa_is_the_jackknifes():
    steps = crowd(30, 2)

    def kappa(rows):
        return cohen_kappa_score(*rows.T, labels=range(5), weights="quadratic")

    without = np.mean([kappa(np.delete(steps, row, axis=0)) for row in range(30)])
    _, influence = cohen_kappa(Pairs.of(CoRatings.of(from_matrix(steps)), 0), ordered=True)
    assert influence.bias == pytest.approx(29 * (without - kappa(steps))) and influence.bias < 0


def test_an_influence_is_what_leaving_the_item_or_the_rating_out_would_change():
    steps = crowd(1500, 4)
    steps[0], steps[700:, 3] = [0, 4, 3, 4], -1
    blanked = steps.copy()
    blanked[0, 0] = -1
    for (value, influence), (no_item, _), (no_rating, _) in zip(
        *map(linearised, (steps, steps[1:], blanked)), strict=True
    ):
        assert influence.items[0] == pytest.approx(value - no_item, rel=0.03)
        assert influence.ratings[0] == pytest.approx(value - no_rating, rel=0.03)


def test_unequal_raters_widen_the_interval_and_it_says_so():
    equal, unequal = (
        about_raters(crowd(400, 8, shift=size * np.linspace(-1, 1, 8)))["agreement"] for size in (0, 1)
    )
    for found, low, high in ((equal, 1, 1.5), (unequal, 3, 20)):
        same = found.same_raters
        assert low <= width(found.coefficients["ordinal"]) / (same.high - same.low) < high
    assert "other raters like these" in alpha_notes(unequal, Scale((1, 2)))[-1]
    assert "these same raters" in alpha_notes(about_raters(crowd(40, 3))["agreement"], Scale((1, 2)))[-1]


def test_on_a_slider_alpha_lies_within_its_interval():
    found = measure(dissensus.read(Path(__file__).parent / "slider.csv").counts)
    assert all(each.low < each.value < each.high for each in found.coefficients.values() if each)


@given(tables, st.sampled_from([2, 3, 301]))
def test_every_interval_holds_its_value(counts, limit):
    for each in filter(None, measure(np.tile(counts % limit, (5, 1))).coefficients.values()):
        assert each.value <= 1
        assert not each.has_interval or each.low <= each.value <= each.high <= 1


def test_perfect_agreement_on_a_few_items_is_no_certainty():
    assert measure([[2, 0], [0, 2]] * 10).coefficients["pair"] == Estimate(1, pytest.approx(1 - 3.7 / 20), 1)


def test_cohens_kappa_is_withheld_where_few_pairs_share_items():
    steps = np.where(np.random.default_rng(0).random((100, 40)) < 0.1, crowd(100, 40), -1)
    assert about_raters(steps)["agreement"].value("cohen_kappa") is None


def test_meetings_are_every_two_rows_of_an_item_or_a_bounded_sample():
    rng = np.random.default_rng(0)
    assert sorted(np.column_stack(meetings(np.array([0, 0, 0, 2, 3, 3]), 9, rng)).tolist()) == [
        [0, 1],
        [0, 2],
        [1, 2],
        [4, 5],
    ]
    for item in (np.repeat(np.arange(3000), 20), np.repeat([0, 1], 5000)):
        first, second = meetings(item, 50_000, rng)
        assert 5000 < len(first) < 60_000
        assert (item[first] == item[second]).all()


@pytest.mark.parametrize(
    ("counts", "words"),
    [
        ([[1, 0, 1]] * 12, "below zero"),
        ([[1, 1, 0, 0], [0, 0, 1, 1]] * 6, "near miss"),
        ([[1, 0, 1], [0, 2, 0], [0, 2, 0]] * 6, "several levels"),
        ([[2, 0], [0, 2]], "no intervals"),
    ],
)
def test_surprises_are_explained(counts, words):
    assert words in " ".join(alpha_notes(measure(counts), Scale(tuple(range(len(counts[0]))))))
