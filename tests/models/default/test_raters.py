from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from samples import flat_prior, ratings_from_counts

from dissensus.core.predictions import Mixture
from dissensus.core.ratings import Raters
from dissensus.core.scale import Scale
from dissensus.models.default.raters import RaterEffects
from dissensus.stats.dirichlet.posterior import expected_shares


def rated_by(steps, levels=3, ordered=True):
    """`steps` maps each rater to their ratings of the first items."""
    rows = [
        (item, rater, int(step))
        for rater, given in enumerate(steps.values())
        for item, step in enumerate(given)
    ]
    items = max(map(len, steps.values()))
    empty = ratings_from_counts(np.zeros((items, levels), int), scale=Scale(tuple(range(levels)), ordered))
    table = pl.DataFrame(rows, schema=["item", "rater", "step"], orient="row").cast(pl.Int32)
    return replace(empty, table=table, people=Raters(tuple(steps))), flat_prior(items, levels)


@pytest.fixture(scope="module")
def effects():
    steps = {
        "strict@example.org": [2] * 40 + [1] * 10,
        "mild": [0] * 40 + [1] * 10,
        "once": [2],
        "even": [0, 1, 2] * 16,
    }
    return RaterEffects.fit(*rated_by(steps))


def test_a_long_history_is_believed_more_than_a_short_one(effects):
    strict, mild, once = effects.shares(flat_prior(3, 3), ["strict@example.org", "mild", "once"])
    assert strict == pytest.approx([0, 0.2, 0.8], abs=0.06)
    assert mild == pytest.approx([0.8, 0.2, 0], abs=0.06)
    assert 1 / 3 < once[2] < strict[2] - 0.1


def test_an_unknown_rater_gets_exactly_the_populations_shares(effects):
    prior = Mixture(np.array([[0.3, 0.7]] * 3), np.array([[[1.0, 2, 3], [9, 1, 1]]] * 3))
    names = ["stranger", "mild", None]
    assert effects.knows(names).tolist() == [False, True, False]
    assert (effects.shares(prior, names) == expected_shares(prior)).all(axis=1).tolist() == [
        True,
        False,
        True,
    ]


def test_raters_who_do_not_differ_get_almost_no_effect():
    rng = np.random.default_rng(0)
    steps = {f"r{number}": rng.integers(3, size=10) for number in range(300)}
    shares = RaterEffects.fit(*rated_by(steps)).shares(flat_prior(300, 3), list(steps))
    # Their raw shares stray by 0.15.
    assert shares.std() < 0.03


@pytest.mark.parametrize("ordered", [True, False])
def test_a_long_scale_shows_habits_too(ordered):
    fitted = RaterEffects.fit(*rated_by({"low": [0] * 30, "high": [100] * 30}, 101, ordered))
    assert fitted.shares(flat_prior(2, 101), ["low", "high"]).argmax(axis=1).tolist() == [0, 100]


def test_anonymous_ratings_teach_nothing():
    fitted = RaterEffects.fit(ratings_from_counts([[1, 2], [3, 0]]), flat_prior(2, 2))
    assert fitted.shares(flat_prior(1, 2), ["r1"]).tolist() == [[0.5, 0.5]]


def test_a_saved_folder_predicts_alike_and_names_nobody(effects, tmp_path):
    state = effects.save(tmp_path)
    names, prior = ["strict@example.org", "once"], flat_prior(2, 3)
    assert (RaterEffects.restore(tmp_path, state).shares(prior, names) == effects.shares(prior, names)).all()
    assert (
        b"example.org" not in b"".join(file.read_bytes() for file in tmp_path.iterdir()) + str(state).encode()
    )
    other = RaterEffects.fit(*rated_by({"strict@example.org": [0, 1]}))
    assert not np.isin(other.keys, effects.keys).any()
