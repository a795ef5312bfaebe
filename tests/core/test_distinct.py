import polars as pl
from hypothesis import given
from hypothesis import strategies as st

from dissensus.core.distinct import distinct


@given(st.lists(st.tuples(st.none() | st.text("ab", max_size=3), st.integers(1, 6)), max_size=30))
def test_values_are_numbered_in_order_of_appearance_in_runs_or_not(runs):
    cells = [value for value, times in runs for _ in range(times)]
    numbers, values = distinct(pl.Series(cells, dtype=pl.String))
    assert values.to_list() == list(dict.fromkeys(cells))
    assert values.gather(numbers).to_list() == cells
