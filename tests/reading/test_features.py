"""Features, and the kinds of table that Python callers hold."""

import numpy as np
import pandas as pd
import polars as pl
import pytest

from dissensus import DissensusError, read
from dissensus.core.items import Items
from dissensus.core.schema import Input
from dissensus.reading import as_ratings, iter_items, receipt_lines
from dissensus.reading.containers import delimited, files, frames

pytestmark = pytest.mark.usefixtures("flags")

RATINGS = pl.DataFrame({"item": list("aabc"), "text": list("xxyz"), "rating": [1, 2, 2, 1]})
MATRIX = np.random.default_rng(0).normal(size=(3, 40)).astype(np.float32)
ROWS = MATRIX[[0, 0, 1, 2]]
WIDE = pl.DataFrame({f"e{n}": [0, n] for n in range(40)} | {"ratings": 1}).write_csv()


def values(items):
    return {name: each.to_list() for name, each in items.features.items()}


def streamed(source, like, **options):
    return Items.concat(list(iter_items(source, options, like=like, batch_rows=1)))


def test_numbers_categories_and_vectors_written_once_or_on_each_row(save):
    path = save('item;x_n;x_kind;x_v;rating\na;;news;"[1, 2]";1\na;0,5;news ;;2\nb;NA;;[3 4];1\nc;-2;7;;1\n')
    ratings = read(path, feature="x_*")
    expected = {"x_n": [0.5, None, -2], "x_kind": ["news", None, "7"], "x_v": [[1, 2], [3, 4], None]}
    assert values(ratings.units) == values(streamed(path, ratings.schema)) == expected
    assert "x_v (vector of 2; missing for 1 item)" in receipt_lines(ratings)[-1]


def test_a_glob_leaves_other_roles_their_columns():
    assert list(read(RATINGS.with_columns(size=0), feature="*", missing=0).units.features) == ["size"]


@pytest.mark.parametrize("shape", ["list", "columns"])
@pytest.mark.parametrize("container", ["polars", "pandas", "parquet", "jsonl", "csv", "tsv"])
def test_vectors_from_every_container(tmp_path, monkeypatch, shape, container):
    monkeypatch.setattr(files, "_BLOCK_CHARACTERS", 1_500)
    monkeypatch.setattr(delimited, "_BATCH_CELLS", 100)
    as_strings = frames._as_strings
    monkeypatch.setattr(
        frames,
        "_as_strings",
        lambda cells: as_strings(cells) if cells.dtype in (pl.String, pl.Int64) else 1 / 0,
    )
    columns = {"e": ROWS} if shape == "list" else {f"e{n}": ROWS[:, n] for n in reversed(range(40))}
    source = frame = RATINGS.with_columns(**columns)
    if container == "pandas":
        source = pd.DataFrame(frame.to_dict(as_series=False))
    elif container != "polars":
        source = tmp_path / f"a.{container}"
        table = pd.DataFrame(frame.to_dict(as_series=False))
        {
            "parquet": frame.write_parquet,
            "jsonl": frame.write_ndjson,
            "csv": lambda path: table.to_csv(path, index=False),
            "tsv": lambda path: table.to_csv(path, index=False, sep="\t"),
        }[container](source)
    ratings = read(source, feature="e*")
    name = "e" if shape == "list" else "e*"
    assert ratings.schema.inputs == (Input(name, "vector", width=40),)
    for items in (ratings.units, streamed(source, ratings.schema)):
        assert items.features[name].to_numpy() == pytest.approx(MATRIX)


@pytest.mark.parametrize("matrix", [MATRIX, ROWS])
def test_an_array_has_a_row_for_each_item_or_each_row(matrix):
    given = {"e": matrix, "size": matrix[:, 0], "kind": ["p", "q", "r"]}
    ratings = read(RATINGS, feature=given)
    assert [each.kind for each in ratings.schema.inputs] == ["vector", "number", "category"]
    assert values(ratings.units) == values(streamed(RATINGS, ratings.schema, feature=given))
    assert values(ratings.units)["e"] == MATRIX.tolist()
    assert values(as_ratings(read(RATINGS), {"feature": MATRIX}).units) == {"feature": MATRIX.tolist()}


@pytest.mark.parametrize("library", [pl, pd])
def test_a_frame_or_a_series_names_its_features(library):
    frame = library.DataFrame({"kind": ["p", "q", "r"]})
    for given in (frame, frame["kind"]):
        assert values(read(RATINGS, feature=given).units) == {"kind": ["p", "q", "r"]}
    assert values(read(RATINGS.with_columns(kind=1), feature=frame.columns).units) == {"kind": [1, 1, 1]}


def test_features_may_be_in_the_file_of_texts():
    texts = pl.DataFrame({"id": list("cbaz"), "e": np.vstack([MATRIX[::-1], MATRIX[:1]])})
    ratings = read(RATINGS.drop("text"), texts=texts, feature="e")
    again = streamed(RATINGS.select("item"), ratings.schema, texts=texts)
    assert values(ratings.units) == values(again) == {"e": MATRIX.tolist()}


def test_a_model_sets_each_features_kind(save):
    like = read(RATINGS, feature={"Zip": ["7", "8", "x"], "e": MATRIX}).schema
    path = save("text,zip,e,rating\na,7,,1\n")
    for items in (streamed(path, like), as_ratings(path, {}, like=like).units):
        assert (values(items), set(items.inputs)) == ({"Zip": ["7"], "e": [None]}, set(like.inputs))
    assert values(streamed(path, like, feature={"Zip": np.array([8])}))["Zip"] == ["8"]
    with pytest.raises(DissensusError, match="reads the features 'Zip', 'e'"):
        streamed(RATINGS, like)
    with pytest.raises(DissensusError, match="vector of 2 numbers, where 40 was expected"):
        streamed(save('text,zip,e\na,7,"[1,2]"\n'), like)


@pytest.mark.parametrize(
    ("content", "feature", "message"),
    [
        ("item,x,rating\na,1,1\na,2,1\n", "x", "two values of the feature 'x': see .*row 2 and .*row 3"),
        ("item,x,rating\na,[1;2],1\nb,[1],1\n", "x", "row 3: the vector in 'x' has 1 numbers"),
        ("item,x,rating\na,[1;2],1\nb,[1 ... 2],1\n", "x", "row 3: .* is not a list of numbers"),
        ("item,x,rating\nz,oops,1\n" + "".join(f"{n},{n},1\n" for n in range(30)), "x", "row 2: 'oops'"),
        (WIDE.replace(",7,", ",oops,"), "e*", "row 3: 'oops' in 'e7' is not a number"),
        ("item,rating\na,1\n", "x", "no column 'x' for --feature"),
        ("item,rating\na,1\n", "rating", "another role"),
        ("item,rating\na,1\n", MATRIX, "has 3 rows"),
    ],
    ids=range(8),
)
def test_mistakes(save, content, feature, message):
    with pytest.raises(DissensusError, match=message):
        read(save(content), feature=feature)


def test_a_matrix_is_items_by_raters_or_by_levels():
    matrix = np.array([[1, 2, np.nan], [np.nan] * 3, [3, 3, 2]])
    for source in (matrix, np.ma.masked_equal(np.nan_to_num(matrix).astype(int), 0)):
        ratings = read(source)
        assert (ratings.raters, ratings.counts.tolist()) == (
            ("1", "2", "3"),
            [[1, 1, 0], [0, 0, 0], [0, 1, 2]],
        )
    assert read(np.array([[0, 2], [3, 1]]), layout="counts", scale="0,1").counts.tolist() == [[0, 2], [3, 1]]
    with pytest.raises(DissensusError, match="a row for each item"):
        read(np.ones(3))


def test_an_ordered_categorical_is_the_scale():
    rating = pd.Categorical(["high", "low", "skip"], ["low", "medium", "high", "skip"], ordered=True)
    frame = pd.DataFrame({"item": list("abc"), "rating": rating})
    assert str(read(frame, missing="skip").scale) == "low < medium < high"
    with pytest.raises(DissensusError, match="order is unknown"):
        read(frame.assign(rating=rating.as_unordered()))


def test_an_arrow_table():
    pytest.importorskip("pyarrow")
    assert read(RATINGS.to_arrow()).counts.tolist() == read(RATINGS).counts.tolist()


def test_a_hugging_face_dataset_after_a_filter():
    datasets = pytest.importorskip("datasets")
    dataset = datasets.Dataset.from_dict(RATINGS.to_dict(as_series=False)).select([3, 2])
    assert read(dataset).items["item"].to_list() == ["c", "b"]
    with pytest.raises(DissensusError, match="one split"):
        read(datasets.DatasetDict(train=dataset))
