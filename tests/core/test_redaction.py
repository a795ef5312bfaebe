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


@pytest.mark.filterwarnings("ignore::dissensus.DissensusWarning")
@pytest.mark.parametrize("by", ["prompt", "email", "batch"])
def test_groups_are_hidden_where_they_are_prompts_or_stand_for_raters(by):
    prompts = ["Where does my neighbour Jane live?", "Hi Jane"]
    rows = [
        (item, rater, f"{rater}@example.org", prompts[item % 2], f"week {item % 3}", item % 4)
        for item in range(12)
        for rater in "abc"
    ]
    table = pl.DataFrame(rows, ["item", "rater", "email", "prompt", "batch", "rating"], orient="row")
    shown = str(dissensus.audit(table, by=by).redacted().to_dict())
    assert [name in shown for name in set(table[by])] == [by == "batch"] * table[by].n_unique()
