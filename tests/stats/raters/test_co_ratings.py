import numpy as np
import pytest
from matrices import about_raters, crowd
from polars.testing import assert_frame_equal

from dissensus.stats.raters import changes, co_ratings


@pytest.mark.parametrize("ordered", [True, False])
@pytest.mark.parametrize("rows", [1, 700])
def test_a_large_study_gives_the_same_a_part_at_a_time(monkeypatch, rows, ordered):
    rng = np.random.default_rng(0)
    steps = crowd(400, 8, shift=rng.normal(0, 0.3, 8))
    steps[250:, 0], steps[:, 1] = rng.permutation(steps[250:, 0]), rng.permutation(steps[:, 1])
    steps[rng.random(steps.shape) < 0.2] = -1
    steps[::9, 1:] = -1
    whole = about_raters(steps, ordered=ordered)
    monkeypatch.setattr(co_ratings, "ROWS_AT_ONCE", rows)
    monkeypatch.setattr(changes, "ROWS_AT_ONCE", rows)
    monkeypatch.setattr(changes, "_ITEMS_AT_ONCE", 7)
    in_parts = about_raters(steps, ordered=ordered)
    assert [(each.rater, each.kind) for each in whole["concerns"]] == [("r0", "changed"), ("r1", "unrelated")]
    assert_frame_equal(in_parts["raters"], whole["raters"], rel_tol=1e-9)
