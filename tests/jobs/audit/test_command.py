import json

import polars as pl
import pytest
from samples import ratings_from_counts, study

import dissensus
from dissensus.core.scale import Scale

pytestmark = pytest.mark.filterwarnings("ignore::dissensus.core.errors.DissensusWarning")


def write_panels(folder, panels):
    """A list is an item, a position is a rater and None a blank cell."""
    rows = [
        f"i{item},text {item},r{rater},{'' if rating is None else rating}"
        for item, panel in enumerate(panels)
        for rater, rating in enumerate(panel)
    ]
    path = folder / "ratings.csv"
    path.write_text("\n".join(["item,text,rater,rating", *rows]))
    return path


@pytest.fixture
def audit(cli, tmp_path):
    """The JSON of some panels. Their page and their summary must come out as well."""

    def run(panels, *flags):
        path = write_panels(tmp_path, panels)
        document = json.loads(cli("audit", path, "--json", "-o", tmp_path / "page.html", *flags).out)
        assert " ".join(document["findings"][0].split()) in " ".join(cli("audit", path, *flags).out.split())
        return document

    return run


def test_a_blank_is_not_a_level(audit):
    result = audit([[4, 4, None], [None, 2, 2], [5, None, 5]])
    assert result["alpha"] == {"nominal": 1.0, "ordinal": 1.0, "interval": 1.0}
    assert (result["items"], result["raters"], result["ratings"]) == (3, 3, 6)
    assert result["scale"] == ["2", "3", "4", "5"]


@pytest.mark.parametrize("flags", [(), ("--scale", "1,2,3")])
def test_one_level_used_leaves_alpha_undefined(audit, flags):
    result = audit([[2, 2]] * 3, *flags)
    assert result["alpha"] == {"nominal": None, "ordinal": None, "interval": None}
    assert result["pair_agreement"] == 1.0
    assert "same level" in result["alpha_notes"][0]


def test_skew_is_explained(audit):
    result = audit([[1, 1, 1]] * 3 + [[1, 1, 2]])
    assert result["alpha"] == {"nominal": 0.0, "ordinal": 0.0, "interval": 0.0}
    assert result["pair_agreement"] == pytest.approx(10 / 12)
    assert "skewed" in result["alpha_notes"][0]


def test_single_ratings_are_named_as_the_cause(audit):
    result = audit([[1], [2], [4]])
    assert "no item has two ratings" in result["findings"][0]
    assert (result["pair_agreement"], result["most_polarising"], result["ceiling"]["scores"]) == (
        None,
        [],
        {},
    )


def test_continuous_scores_are_refused(cli, tmp_path):
    path = write_panels(tmp_path, [[i / 3000, i / 3000 + 0.01] for i in range(3000)])
    assert "Bin continuous scores" in cli("audit", path, code=2).err


@pytest.mark.parametrize("direction", [1, -1])
def test_words_take_the_declared_order(audit, cli, tmp_path, direction):
    panels = [["low", "medium"], ["medium", "medium"], ["medium", "high"], ["high", "high"], ["low", "low"]]
    assert "--scale" in cli("audit", write_panels(tmp_path, panels), code=2).err
    assert audit(panels[::direction], "--scale", "low,medium,high")["alpha"]["ordinal"] == pytest.approx(0.7)


def test_a_column_a_rater(cli, tmp_path):
    path = tmp_path / "wide.csv"
    path.write_text("text,ann,bo,idle\na,1,1,\nb,2,2,\nc,4,5,\nd,5,5,\n")
    run = cli("audit", path, "--json", "--rating", "ann", "--rating", "bo", "--rating", "idle")
    result = json.loads(run.out)
    assert (result["items"], result["raters"]) == (4, 2)
    assert result["alpha"]["ordinal"] == pytest.approx(0.9103, abs=5e-5)
    assert "idle" in run.err


def test_entropy_cannot_tell_neighbours_from_camps_but_opposition_can(audit, tmp_path):
    result = audit([[3, 3, 4, 4], [1, 1, 5, 5], [2]], "--items", tmp_path / "items.csv")
    near, camps, single = pl.read_csv(tmp_path / "items.csv").to_dicts()
    assert near["entropy"] == camps["entropy"] == pytest.approx(0.693147)
    assert [near["variance"], camps["variance"], single["variance"]] == pytest.approx([1 / 3, 16 / 3, None])
    assert [(row["opposition"], row["mean"], row["minority_share"]) for row in (near, camps)] == [
        (0, 3.5, 0.5),
        (1, 3, 0.5),
    ]
    assert [camps[f"n_{level}"] for level in range(1, 6)] == [2, 0, 0, 0, 2]
    assert camps["opposition_low"] < camps["opposition_estimate"] < camps["opposition_high"] < 1
    assert [row["item"] for row in result["most_polarising"]] == ["i1", "i0"]


def test_a_nominal_scale_has_no_ordered_figures(audit, tmp_path):
    outputs = ("--items", tmp_path / "items.csv", "--raters", tmp_path / "raters.csv")
    result = audit(
        [["cat", "cat", "dog"], ["cat", "dog", "eel"], ["eel", "eel", "eel"]], "--nominal", *outputs
    )
    assert result["most_polarising"][0]["item"] == "i1"
    columns = {*pl.read_csv(outputs[1]).columns, *pl.read_csv(outputs[3]).columns}
    assert {"entropy_estimate", "agreement"} <= columns
    assert not {"mean", "variance", "opposition", "offset", "noise"} & columns


def test_a_large_split_panel_outranks_a_small_one_that_looks_worse():
    counts = [[1, 0, 1], [17, 1, 12], *[[9, 1, 0], [0, 1, 9], [1, 8, 1]] * 30]
    result = dissensus.audit(ratings_from_counts(counts))
    assert result.items["opposition"][0] > result.items["opposition"][1]
    assert result.most_polarising(1)["item"].to_list() == ["1"]
    assert result.raters.is_empty()
    assert "are anonymous" in dissensus.to_html(result)


def test_a_long_scale_with_unequal_panels():
    counts = [[int(level % gap == 0) for level in range(101)] for gap in (1, 7, 50, 200)]
    result = dissensus.audit(ratings_from_counts(counts, scale=Scale(tuple(range(101)))))
    assert result.items["n"].to_list() == [101, 15, 3, 1]
    assert result.items["mean_estimate"][0] == pytest.approx(50, abs=3)
    assert "1 to 101 an item" in dissensus.to_html(result)


def test_python_takes_a_frame_and_prints_findings():
    result = dissensus.audit(study().to_pandas())
    assert all("divisive" in text for text in result.most_polarising()["text"])
    assert not any("divisive" in text for text in result.most_agreed()["text"])
    assert f"Ordinal alpha is {result.alpha['ordinal']:.2f}" in repr(result)


def test_redact_leaves_no_text_or_id_in_any_output(cli, tmp_path):
    frame = study(60).with_columns(
        item="SECRET" + pl.col("item"),
        text="SECRET" + pl.col("text"),
        context=pl.lit("SECRET context"),
        rater="SECRET" + pl.col("rater"),
        rating=pl.when(pl.col("rater") == "r0").then(5).otherwise("rating"),
        team=pl.when(pl.col("rater") == "r0").then(pl.lit("SECRET")).otherwise(pl.lit("day")),
    )
    frame.write_csv(source := tmp_path / "SECRET.csv")
    paths = [tmp_path / name for name in ("page.html", "items.csv", "raters.csv")]
    flags = ["--json", "--group", "team", "-o", paths[0], "--items", paths[1], "--raters", paths[2]]

    def outputs(*more):
        return [cli("audit", source, *flags, *more).out, *(path.read_text() for path in paths)]

    shown, hidden = outputs(), outputs("--redact")
    assert all("SECRET" in output for output in shown)
    assert not any("SECRET" in output for output in hidden)
    assert json.loads(hidden[0])["alpha"] == json.loads(shown[0])["alpha"]
    assert json.loads(hidden[0])["concerns"][0]["rater"].startswith("Rater ")
    assert "SECRET" not in dissensus.to_html(dissensus.audit(source, group="team"), redact=True)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--items", "ratings.csv"], "overwrite an input"),
        (["-o", "out.csv"], ".html"),
        (["--raters", "out.pdf"], "no format"),
        (["--items", "out.csv", "--raters", "out.csv"], "same file"),
    ],
)
def test_bad_outputs_are_refused_before_reading(cli, tmp_path, monkeypatch, flags, message):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "ratings.csv").write_text("not ratings")
    assert message in cli("audit", "ratings.csv", *flags, code=2).err
    assert [path.read_text() for path in tmp_path.iterdir()] == ["not ratings"]


def test_groups_need_known_raters():
    with pytest.raises(dissensus.DissensusError, match="rater="):
        dissensus.audit(study().rename({"rater": "age"}), group="age")


def test_a_constant_item_column_gets_a_warning(cli, tmp_path):
    study(8).drop("text", "rater").with_columns(item=pl.lit("x")).write_csv(path := tmp_path / "one.csv")
    run = cli("audit", path, "--json", "-o", tmp_path / "page.html")
    assert "one item" in run.err
    assert json.loads(run.out)["items"] == 1
