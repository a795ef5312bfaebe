"""Files as people save and type them, damaged files, and the limits."""

import csv
import gzip
import io
import json
import tarfile
import zipfile
from pathlib import Path

import openpyxl
import pandas as pd
import polars as pl
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from dissensus import DissensusError, DissensusWarning, read
from dissensus.reading import iter_items, limits, read_table
from dissensus.reading.containers import files
from dissensus.reading.containers.sources import open_batches, open_tables
from dissensus.reading.containers.table import stack
from dissensus.reading.request import STANDARD_NAMES

FAULTS = Path(__file__).parents[1] / "faults"
CLEAN = 'text,rater,rating\n"Café, please",ana,0.5\nNone,ben,1\n'
EXPECTED = [("Café, please", "ana", "0.5"), ("None", "ben", "1")]
RECORDS = [dict(zip(("text", "rater", "rating"), row, strict=True)) for row in EXPECTED]
reusing_files = settings(suppress_health_check=[HealthCheck.function_scoped_fixture])

VARIANTS = {
    "bom.csv": "\ufeff" + CLEAN,
    "crlf.csv": CLEAN.replace("\n", "\r\n"),
    "cr.csv": CLEAN.replace("\n", "\r"),
    "utf16.txt": "text\trater\trating\nCafé, please\tana\t0.5\nNone\tben\t1\n".encode("utf-16"),
    "semicolons.csv": "sep=;\ntext;rater;rating\nCafé, please;ana;0,5\nNone;ben;1,0\n",
    "tabs.CSV": "text\trater\trating\nCafé, please\tana\t0.5\nNone\tben\t1",
    "title.csv": "Ratings,,\n# Exported: 5 January, 2026\n\nDetails,,Values\n" + CLEAN,
    "case.csv": CLEAN.replace("text,rater,rating", "Text ,RATER,Rating"),
    "padded.csv": 'rater, text, rating\nana, "Café, please", 0.5\nben, None, 1\n',
    "trailing.csv": CLEAN.replace("\n", ",\n") + ",,,\n,,,\n",
    "ragged.csv": CLEAN.replace("0.5", "0.5,,"),
    "gaps.csv": CLEAN.replace("\nNone", "\n\n  \nNone") + "\n\n",
    "fence.csv": f"```csv\n{CLEAN}```\n",
    "spaces.txt": 'text  rater\trating\n"Café, please" ana 0.5\n None\tben   1 \n',
    "header-apart.csv": "text,rater,rating\nCafé, please\tana\t0.5\nNone\tben\t1\n",
    "packed.csv.gz": gzip.compress(CLEAN.encode(), mtime=0),
    "lines.jsonl": "\ufeff" + "\r\n \r\n".join(map(json.dumps, RECORDS)),
    "lines.json": "\n".join(map(json.dumps, RECORDS)),
    "packed.jsonl.gz": gzip.compress("\n".join(map(json.dumps, RECORDS)).encode()),
    "array.jsonl": json.dumps(RECORDS, indent=2),
    "wrapped.json": json.dumps({"version": 1, "data": RECORDS}),
    "pandas.json": pd.DataFrame(RECORDS).to_json(),
    "split.json": pd.DataFrame(RECORDS).to_json(orient="split"),
    "columns.json": json.dumps(pd.DataFrame(RECORDS).to_dict("list")),
}


@pytest.mark.parametrize("name", VARIANTS)
def test_a_variant_reads_like_the_clean_file(save, triples, name):
    path = save(VARIANTS[name], name)
    assert triples(read(path)) == EXPECTED
    assert pl.concat(batch.frame for batch in iter_items(path, {}))["text"].to_list() == [
        "Café, please",
        "None",
    ]


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


def test_a_workbook_with_notes_a_title_and_a_total(tmp_path, triples):
    table = [
        [None, "Text", "Rater", "Rating"],
        [None, "Café, please", "ana", 0.5],
        [],
        [None, "None", "ben", 1],
    ]
    path = workbook(
        tmp_path / "a.xlsx", notes=[["Hi"]], data=[[], ["Title"], *table, [None, "Total", None, 1.5]]
    )
    ratings = read(path)
    assert (triples(ratings), ratings.receipt.dropped) == (EXPECTED, {"totals row": 1})
    with pytest.raises(DissensusError, match="sheet 'data', row 6: the rating '1'"):
        read(path, scale="0,0.5")


def test_a_text_that_reads_total_is_a_text(save):
    assert len(read(save("text,rating\na,1\nb,2\ntotal,2\n"))) == 3


def test_a_folder_and_a_zip_are_their_files(save, tmp_path):
    save("text,rating\na,1\n", "a.csv")
    save([{"text": "b", "rating": 2}], "b.jsonl")
    save("About this export", "README.txt")
    with zipfile.ZipFile(tmp_path / "all.zip", "w") as archive:
        archive.write(tmp_path / "a.csv", "export/a.csv")
        archive.writestr("__MACOSX/._a.csv", b"\0\5")
    assert (len(read(tmp_path)), len(read(tmp_path / "all.zip"))) == (2, 1)


@pytest.mark.parametrize(
    ("name", "content", "texts"),
    [
        ("a.csv", 'text,rating\na 5" nail,1\na 6" nail,2\n', ['a 5" nail', 'a 6" nail']),
        ("a.tsv", 'text\trating\n"Hi" he said\t1\n"unclosed\t2\nb\t1\n', ['"Hi" he said', '"unclosed', "b"]),
        ("a.tsv", 'text\trating\n"two\nlines ""x"""\t1\n', ['two\nlines "x"']),
        ("a.jsonl", '{"text": "cut \\ud83d", "rating": 1}\n{"text": 7, "rating": "1"}', ["cut \ufffd", "7"]),
        ("a.csv", 'text,rating\n"say \\"hi\\" to C:\\\\",1\n"12\\"",2\n', ['say "hi" to C:\\', '12"']),
        ("a.csv", 'text,rating\n"C:\\",1\n"a \\""b"" c",2\n', ["C:\\", 'a \\"b" c']),
        ("a.tsv", 'text\trating\n"a 12\\" pizza"\t1\n', ['a 12" pizza']),
        ("a.csv", "item,text,rating\n1,'@ann said so',1\n2,fine,2\n", ["'@ann said so'", "fine"]),
        ("a[1].csv", "text,rating\n'=a,1\n", ["'=a"]),
    ],
)
def test_awkward_texts_survive(save, name, content, texts):
    assert read(save(content, name)).items["text"].to_list() == texts


@settings(reusing_files, max_examples=60)
@given(st.lists(st.text('a" ,\n', max_size=4), min_size=1, max_size=4), st.booleans())
def test_whole_and_streamed_reading_agree_with_the_csv_module(save, cells, is_quoted):
    buffer = io.StringIO()
    if is_quoted:
        csv.writer(buffer).writerows([1, cell] for cell in cells)
    else:
        buffer.writelines(f"1,{cell}\n" for cell in cells)
    path = save("rating,text\n" + buffer.getvalue())
    try:
        rows = [
            row for row in csv.reader(io.StringIO(buffer.getvalue()), strict=True) if "".join(row).strip()
        ]
    except csv.Error:
        rows = [["", "", "malformed"]]
    if any("".join(row[2:]).strip() for row in rows):
        with pytest.raises(DissensusError, match=r"row \d"):
            read_table(path)
    else:
        texts = [[*row, ""][1] for row in rows]
        assert read_table(path)["text"].fill_null("").to_list() == texts
        assert pl.concat(batch.frame for batch in iter_items(path, {}))["text"].to_list() == texts


@reusing_files
@given(
    st.lists(st.lists(st.text('a1" ,;\t\n', max_size=3), min_size=3, max_size=3), min_size=1, max_size=4),
    st.sampled_from(",;\t"),
    st.sampled_from(["\n", "\r\n"]),
    st.booleans(),
)
def test_whole_and_streamed_reading_agree_in_every_dialect(save, rows, separator, line_end, is_quoted):
    buffer = io.StringIO()
    csv.writer(buffer, delimiter=separator, lineterminator=line_end).writerows(rows)
    body = buffer.getvalue() if is_quoted else "".join(separator.join(row) + line_end for row in rows)
    path = save(separator.join(["text", "rater", "rating"]) + line_end + body)

    def cells(batch_rows):
        try:
            table = stack(list(open_batches(path, ["text", "rater", "rating"], batch_rows)[0]))
        except DissensusError:
            return None
        return table.frame.fill_null("").rows(), table.numbers.tolist()

    assert cells(None) == cells(2)


_SCALARS = (
    st.none()
    | st.booleans()
    | st.integers(-(2**70), 2**70)
    | st.integers(-(10**6), 10**6).map(lambda cents: cents / 100)
    | st.text(max_size=3)
)


@reusing_files
@given(st.lists(st.dictionaries(st.sampled_from("ab"), _SCALARS, min_size=1), min_size=2, max_size=4))
def test_the_quick_and_the_general_reading_of_json_lines_agree(save, records):
    quick = read_table(save(records, "flat.jsonl"))
    general = read_table(save([record | {"nested": {"x": 1}} for record in records], "nested.jsonl"))
    assert quick.to_dicts() == general.drop("nested").to_dicts()


def test_a_path_into_objects_is_followed_in_every_batch(save, monkeypatch):
    monkeypatch.setattr(files, "_BLOCK_CHARACTERS", 10)
    path = save([{"post": {"body": text}} for text in "abc"], "posts.jsonl")
    assert [
        batch.frame["text"][0] for batch in iter_items(path, {"text": "post.body"}, batch_rows=1)
    ] == list("abc")


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", "Nice day,ana,1\nNice day,ben,2\nGo away,ana,2\n"),
        ("a.txt", "Nice day\tana\t1\nNice day\tben\t2\nGo away\tana\t2\n"),
    ],
)
def test_a_file_without_a_header_has_numbered_columns(save, triples, name, content):
    ratings = read(save(content, name), text="column 1", rater="column 2", rating="column 3")
    assert triples(ratings) == [("Go away", "ana", "2"), ("Nice day", "ana", "1"), ("Nice day", "ben", "2")]


def test_a_first_row_of_data_is_not_offered_as_names(save):
    with pytest.warns(DissensusWarning, match="no header"), pytest.raises(DissensusError, match="'column 3'"):
        read(save("w1,i1,yes\nw2,i1,no\nw1,i2,yes\n"))
    assert read(save("4,2,5\n1,3,1\n"), rating="column *").table.height == 6


@pytest.mark.parametrize("header", ["message,spam", "message,1,2", "message,2,0,1", "message,101,102"])
def test_a_header_may_hold_a_label_or_numbers(save, header):
    names = header.split(",")[1:]
    cells = ["spam", "ham"] if names == ["spam"] else ["1", "2"]
    path = save(
        header
        + "".join(f"\n{text}" + f",{cell}" * len(names) for text, cell in zip("ab", cells, strict=True))
    )
    assert len(read(path, text="message", rating=names, nominal=True)) == 2


def test_merged_cells_of_a_table_that_starts_further_in(tmp_path):
    rows = [["Text", "ana", "ben"], ["Part one"], ["a", 1], ["b", 2, 3]]
    path = workbook(
        tmp_path / "a.xlsx", notes=[["Hi"]], data=[[None, "Title"], *([None, *row] for row in rows)]
    )
    book = openpyxl.load_workbook(path)
    for cells in ("B1:D1", "B3:D3", "C4:D4"):
        book["data"].merge_cells(cells)
    book.save(path)
    assert read(path, layout="wide").rated().counts.tolist() == [[2, 0, 0], [0, 1, 1]]


def test_an_empty_file_among_several_is_left_out(save):
    with pytest.warns(DissensusWarning, match="Left out as empty: .*none.json"):
        assert len(read([save(CLEAN), save("[]", "none.json")])) == 2


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", "", "is empty"),
        ("a.jsonl", " \n", "is empty"),
        ("a.csv", "text,rating\n", "no ratings"),
        ("a.json", "[]", "no records"),
        ("a.txt", "just a line\n", "plain text"),
        ("a.csv", CLEAN.encode("cp1252"), "not UTF-8"),
        ("a.csv", CLEAN + "well, no,ana,1\n", "row 4 has 4 cells"),
        ("a.csv", CLEAN + '"open,ana,1\nb,ana,1\n', "row 4 has a cell that opens with a double quote"),
        ("a.csv", CLEAN + '"a 12" pizza",ana,"1"\n"a 14" pizza",ben,"1"\n', "row 4 has a cell that opens"),
        ("a.tar.gz", CLEAN, "damaged"),
        ("a.eval", CLEAN, "not a readable log"),
        ("a.csv", "text,rating,rating\na,1,2\n", "more than one column named 'rating'"),
        ("a.jsonl", '{"text": "a"}\n\n{"text": "b",}\n', "line 3 is not valid JSON"),
        ("a.jsonl", '{"text": "a", "rating": 1}\n\n{"text": "b", "rating": "x"}\n' * 2, "include words"),
        ("a.csv.gz", gzip.compress(CLEAN.encode(), mtime=0)[:-9], "damaged"),
        ("a.xlsx", CLEAN, "damaged"),
        ("a.zip", CLEAN, "damaged"),
        ("a.parquet", CLEAN, "not a readable Parquet"),
        ("a.docx", CLEAN, "names no format"),
        ("a.json", "[" * 100_000, "nested more than 64"),
        ("a.jsonl", '{"a": 1}\n{"a": ' + "[" * 70 + "]" * 70 + "}", "line 2 is nested more than 64"),
        ("a.csv", "text,rating\n" + "a" * 1_000_001 + ",1\n", "row 2: the text .* 1,000,000 characters"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_bad_file_exits_2_and_names_the_cause(cli, save, tmp_path, name, content, message):
    path = save(content, name)
    with pytest.raises(DissensusError, match=message):
        read(path)
    assert cli("convert", path, "-o", tmp_path / "out.csv", code=2).err.startswith("Error: ")
    assert not (tmp_path / "out.csv").exists()


def test_files_that_unpack_past_the_limit(save, tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "UNPACKED_BYTES", 1_000)
    content = "text,rating\n" + "a,1\n" * 1_000
    with zipfile.ZipFile(tmp_path / "a.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("a.csv", content)
    book = workbook(tmp_path / "a.xlsx", data=[["text", "rating"], ["a", 1]])
    for path in (save(gzip.compress(content.encode(), mtime=0), "a.csv.gz"), tmp_path / "a.zip", book):
        with pytest.raises(DissensusError, match="unpacks to more than"):
            read(path)


def test_a_far_cell_is_refused_unless_it_has_only_a_style(tmp_path):
    path = workbook(tmp_path / "a.xlsx", data=[["text", "rating"], ["a", 1]])
    book = openpyxl.load_workbook(path)
    book.active["XFD1048576"].number_format = "0.00"
    book.save(path)
    assert len(read(path)) == 1
    book.active["XFD1048576"] = "stray"
    book.save(path)
    with pytest.raises(DissensusError, match="column XFD and row 1,048,576"):
        read(path)


def test_a_row_of_averages_is_no_item_and_adds_no_level(save):
    ratings = read(save("text,ana,ben\na,1,2\nb,2,2\nAverage,1.5,2\n"), layout="wide")
    assert (len(ratings), ratings.scale.levels, ratings.receipt.dropped) == (2, ("1", "2"), {"totals row": 1})
    assert len(read(save("text,rating\nkind,1\ncruel,3\nmean,2\n"))) == 3


def test_further_sheets_stop_the_run_until_they_are_named(cli, tmp_path):
    book, out = FAULTS / "sheets.xlsx", tmp_path / "out.csv"
    said = " ".join(cli("convert", book, "-o", out, code=2).err.split())
    assert "'week2' (350 rows)" in said
    assert "--sheet '*', or choose as in --sheet week1" in said
    for sheets, ratings in (("*", 1_000), ("week1", 300), (["Week2", "week3"], 700)):
        assert read(book, sheet=sheets).table.height == ratings
    with pytest.raises(DissensusError, match="no sheet 'week4'"):
        read(book, sheet=["week1", "week4"])


def test_a_sheet_with_a_column_fewer_is_not_lost_and_instructions_are_not_read(tmp_path):
    one, two = (
        [["item", "text", "rater", "rating"], [1, "a", "u", 1]],
        [["item", "rater", "rating"], [1, "v", 2]],
    )
    path = workbook(tmp_path / "a.xlsx", how=[["Rate each text"]], one=one, two=two)
    with pytest.raises(DissensusError, match="more than one sheet"):
        read(path)
    with pytest.raises(DissensusError, match="more than one sheet"):
        read(workbook(tmp_path / "b.xlsx", one=two, more=[[2, "v", 1], [2, "u", 2], [3, "v", 1]]))
    assert [table.sheet for table in open_tables(path, STANDARD_NAMES, sheets=["*"])] == ["one", "two"]


def test_quotes_escaped_by_backslashes_lose_no_row():
    path = FAULTS / "backslash-quotes.csv"
    assert read(path, item="traceId", rating="value", rater="authorUserName").table.height == 18
    assert set(read_table(path)["comment"]) == {"", 'the 12" pizza is wrong', '"fine, a bit long"'}


def test_columns_apart_by_spaces(save):
    assert read(FAULTS / "qrels.txt", item=["column 1", "column 3"], rating="column 4").table.height == 20
    ratings = read(
        FAULTS / "spaced-header.csv", item="segment", rater="worker", rating="score", scale="0..100"
    )
    assert (ratings.table.height, ratings.raters) == (20, ("M0", "M1"))
    prose = save("The text lacks context\nA fine day today\nSo much for that one\n", "texts.txt")
    assert read_table(prose).shape == (3, 1)


def test_an_apostrophe_stays_in_a_file_that_is_not_ours():
    assert read(FAULTS / "apostrophe.csv").items["text"].to_list() == [
        "'-' is a dash",
        "@bob hi",
        "'@ann said so'",
    ]


@pytest.mark.parametrize(("name", "mode"), [("a.tar.gz", "w:gz"), ("a.tgz", "w:gz"), ("a.tar", "w")])
def test_a_tar_file_is_its_files(save, tmp_path, triples, monkeypatch, name, mode):
    with tarfile.open(tmp_path / name, mode) as archive:
        archive.add(save(CLEAN), "export/a.csv")
        archive.add(save("About this export", "README.md"), "export/README.md")
    assert triples(read(tmp_path / name)) == EXPECTED
    monkeypatch.setattr(limits, "UNPACKED_BYTES", 1_000)
    with pytest.raises(DissensusError, match="unpacks to more than"):
        read(tmp_path / name)
