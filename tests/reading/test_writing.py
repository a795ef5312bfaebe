import csv

import openpyxl
import polars as pl
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from dissensus import DissensusError, read, writing
from dissensus.reading import read_table
from dissensus.writing import check_table, write_batches, write_table

SUFFIXES = ["csv", "tsv", "csv.gz", "jsonl", "parquet", "xlsx"]
FORMULAS = ["=1+1", "+a", "-a", "@a", "\t=a", " =a", "'=a", "''@a", "{=a}", "http://example.org", "<r>&</r>"]


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_converted_ratings_read_back_the_same(cli, tmp_path, suffix):
    texts = [*FORMULAS, "-1", "'-1", 'a "b",\r\nc', "NA", "007"]
    source = pl.DataFrame({"text": texts, "context": "=c", "rater": "@ana", "rating": -1})
    source = source.with_columns(item=pl.format("-id{}", pl.int_range(pl.len())))
    source.write_parquet(tmp_path / "source.parquet")
    cli("convert", tmp_path / "source.parquet", "-o", tmp_path / f"tidy.{suffix}")
    tidy = read(tmp_path / f"tidy.{suffix}").to_polars()
    assert tidy.columns == ["item", "text", "context", "rater", "rating"]
    assert tidy.rows() == source.select(tidy.columns).cast(pl.String).rows()


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.text("'=-+@ \t\r\n\",;1a", min_size=1, max_size=5), min_size=1, max_size=4))
def test_the_csv_guard_is_reversible(tmp_path, texts):
    write_table(pl.DataFrame({"item": "x", "text": texts}), tmp_path / "out.csv")
    assert read_table(tmp_path / "out.csv")["text"].to_list() == texts


def test_csv_guards_formulas_and_leaves_numbers(tmp_path):
    frame = pl.DataFrame({"item": ["-16385", "a-b"], "=text": ["=1+1", "-2+3"], "p_-1": [-0.5, 1e-9]})
    write_table(frame, tmp_path / "out.csv")
    with (tmp_path / "out.csv").open(newline="") as file:
        header, first, second = csv.reader(file)
    assert (header, first) == (["item", "'=text", "p_-1"], ["-16385", "'=1+1", "-0.5"])
    assert (second[:2], float(second[2])) == (["a-b", "'-2+3"], 1e-9)


def test_xlsx_cells_are_text_or_numbers(tmp_path):
    write_table(pl.DataFrame({"text": FORMULAS, "mean": -0.5}), tmp_path / "out.xlsx")
    rows = list(openpyxl.load_workbook(tmp_path / "out.xlsx").active.iter_rows(min_row=2))
    assert [(text.value, text.data_type, text.hyperlink) for text, _ in rows] == [
        (x, "s", None) for x in FORMULAS
    ]
    assert rows[0][1].value == -0.5


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_batches_make_one_table_or_leave_the_earlier_one(tmp_path, suffix):
    path = tmp_path / f"out.{suffix}"
    batches = [pl.DataFrame({"item": [name], "text": "a"}) for name in "xyz"]
    assert write_batches(batches, path) == 3

    def interrupted():
        yield batches[0]
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        write_batches(interrupted(), path)
    assert read_table(path)["item"].to_list() == ["x", "y", "z"]
    assert list(tmp_path.iterdir()) == [path]


def test_what_a_sheet_cannot_hold_is_refused_and_not_cut(tmp_path, monkeypatch):
    with pytest.raises(DissensusError, match="Row 2 has a text of 40,000"):
        write_table(pl.DataFrame({"text": ["a" * 40_000]}), tmp_path / "out.xlsx")
    monkeypatch.setattr(writing, "SHEET_ROWS", 3)
    with pytest.raises(DissensusError, match="holds 2 rows"):
        write_table(pl.DataFrame({"text": list("abc")}), tmp_path / "out.xlsx")


def test_an_output_is_checked_before_the_work(cli, save):
    path = save("text,rating\na,1\n")
    assert "would overwrite an input" in cli("convert", path, "-o", path, code=2).err
    with pytest.raises(DissensusError, match="names no format"):
        check_table("out.docx")
