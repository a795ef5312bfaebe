from itertools import combinations

import polars as pl
import pytest

import dissensus
from dissensus.core.redaction import Aliases


@pytest.mark.parametrize(
    ("names", "hidden"),
    [
        (["gpt-4", "Llama 3 8B", "claude", "vicuna"], False),
        (["You are all so very wrong.", "I could not agree more with that.", "No.", "Fine"], True),
    ],
)
def test_sides_are_hidden_where_they_are_texts(names, hidden):
    rows = [(*pair, rater, "left") for pair in combinations(names, 2) for rater in "ab"]
    ratings = dissensus.read(pl.DataFrame(rows, ["left", "right", "rater", "winner"], orient="row"))
    design = Aliases([ratings]).hide(ratings).units.design
    shown = {*design.first, *design.second}
    assert shown == ({f"Side {number}" for number in (1, 2, 3, 4)} if hidden else set(names))
