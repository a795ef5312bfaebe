import krippendorff
import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

from dissensus.core.scale import Scale
from dissensus.stats.patterns import Patterns
from dissensus.stats.raters.agreement import KINDS, agreement
from dissensus.workflows.audit.findings import alpha_notes

tables = arrays(
    np.int64, array_shapes(min_dims=2, max_dims=2, min_side=2, max_side=12), elements=st.integers(0, 300)
)


def measure(counts, ordered=True):
    counts = np.array(counts)
    return agreement(Patterns.of(counts), Scale(tuple(range(counts.shape[1])), ordered), 0)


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
    assert result.pair == pytest.approx((2 * 1 + 4 * 2 / 6) / 6)
    assert result.alpha["nominal"] == pytest.approx((result.pair - result.chance) / (1 - result.chance))
    assert result.items == 2


def test_a_nominal_scale_has_only_nominal_alpha():
    result = measure([[2, 0, 0], [0, 1, 1], [0, 0, 2]] * 5, ordered=False)
    assert [result.alpha[kind] is None for kind in KINDS] == [False, True, True]
    assert [result.intervals[kind] is None for kind in KINDS] == [False, True, True]


def test_intervals_cover_the_alpha_of_the_population():
    rng = np.random.default_rng(0)
    population = rng.multinomial(3, rng.dirichlet([0.5] * 3, 100_000))
    true = measure(population).alpha["ordinal"]
    intervals = [measure(sample).intervals["ordinal"] for sample in population[:20_000].reshape(200, 100, 3)]
    assert 0.90 <= np.mean([low <= true <= high for low, high in intervals]) <= 0.985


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
