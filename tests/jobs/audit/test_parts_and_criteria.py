import json

import numpy as np
import polars as pl
import pytest
from matrices import crowd, long_form, width
from scipy.stats import spearmanr

import dissensus

pytestmark = pytest.mark.filterwarnings("ignore::dissensus.core.errors.DissensusWarning")


@pytest.fixture(scope="module")
def rounds():
    """The second round is the first, with some ratings drawn to the item's first."""
    first = crowd(150, 4)
    second = np.where(np.random.default_rng(0).random(first.shape) < 0.15, first[:, :1], first)
    return long_form(first, round="before"), long_form(second, round="after")


def test_a_second_round_is_no_repeat_and_each_part_is_as_if_alone(rounds):
    result = dissensus.audit(pl.concat(rounds), by="round").to_dict()
    assert (result["items"], result["ratings"], result["consistency"]) == (300, 1200, None)
    alone = [dissensus.audit(each).to_dict() for each in rounds]
    assert [[row["alpha"], row["low"], row["high"]] for row in result["by"]["table"]] == [
        pytest.approx(list(each["agreement"]["ordinal_alpha"].values())) for each in alone
    ]
    (found,) = result["by"]["differences"]
    assert (found["first"], found["second"], found["shared_items"]) == ("before", "after", 150)
    assert found["difference"] == pytest.approx(alone[1]["alpha"]["ordinal"] - alone[0]["alpha"]["ordinal"])


def test_the_same_items_make_a_paired_comparison_and_no_more_items_overall(rounds):
    renamed = rounds[1].with_columns(pl.col("item") + 1000)
    paired, apart = (
        dissensus.audit(pl.concat([rounds[0], each]), by="round") for each in (rounds[1], renamed)
    )
    assert "Agreement differs by 'round'" in repr(paired)
    assert "Agreement does not clearly differ by 'round'" in repr(apart)
    assert paired.alpha == apart.alpha
    widths = [width(each.agreement.coefficients["ordinal"]) for each in (paired, apart)]
    assert widths[0] / widths[1] == pytest.approx(2**0.5, abs=0.1)
    assert paired.items["part"].value_counts()["count"].to_list() == [150, 150]


def test_parts_too_small_or_too_few_are_named_as_such(rounds):
    with pytest.raises(dissensus.DissensusError, match="'round' holds 1: 'before'"):
        dissensus.audit(rounds[0], by="round")
    result = dissensus.audit(pl.concat([rounds[0], rounds[1].head(12)]), by="round")
    assert "Too few items to tell whether agreement differs by 'round'" in repr(result)
    assert "By round" in dissensus.to_html(result)


@pytest.fixture(scope="module")
def criteria():
    steps = crowd(60, 8)
    return {"clear": steps[:, :4], "kind": np.where(np.arange(60)[:, None] < 50, steps[:, 4:] // 2, -1)}


def study_of(criteria):
    return pl.concat(long_form(steps, criterion=name) for name, steps in criteria.items())


def test_each_criterion_is_as_if_alone_in_every_output(criteria, cli, tmp_path):
    study_of(criteria).write_csv(source := tmp_path / "ratings.csv")
    paths = [tmp_path / name for name in ("items.csv", "raters.csv", "page.html")]
    result = json.loads(
        cli("audit", source, "--json", "--items", paths[0], "--raters", paths[1], "-o", paths[2]).out
    )
    for name, steps in criteria.items():
        alone = dissensus.audit(long_form(steps))
        assert result["criteria"][name] == json.loads(json.dumps(alone.to_dict()))
        for path, table, column in (
            (paths[0], alone.items, "mean_estimate"),
            (paths[1], alone.raters, "offset"),
        ):
            assert pl.read_csv(path).filter(criterion=name)[column].to_list() == pytest.approx(
                table[column].to_list()
            )
    (correlation,) = result["correlations"]
    expected = spearmanr(*(steps[:50].mean(axis=1) for steps in criteria.values())).statistic
    assert (correlation["items"], correlation["mean"]) == (50, pytest.approx(expected))
    printed, page = cli("audit", source).out, paths[2].read_text()
    assert printed.index("Pair agreement") < printed.index("clear and kind") < printed.index("\nclear\n")
    assert page.index("Unanimous") < page.index("clear and kind") < page.index('id="criterion-2-items"')


def test_aliases_hide_numbered_ids_and_hold_across_criteria(criteria):
    plain = dissensus.audit(study_of(criteria))
    hidden = plain.redacted()
    assert hidden.correlations.equals(plain.correlations)
    assert hidden["clear"].items["item"].to_list() == [f"Item {number}" for number in range(1, 61)]
    assert hidden["clear"].items["mean"].sort().equals(plain["clear"].items["mean"].sort())
    assert (hidden["clear"].items["mean"] == plain["clear"].items["mean"]).mean() < 0.3
    assert hidden.to_polars().equals(plain.redacted().to_polars())


def test_aliases_of_equally_busy_raters_are_not_their_ids_even_in_a_concern():
    steps = crowd(60, 12)
    steps[:, 0] = steps[:, 1]
    plain = dissensus.audit(long_form(steps).with_columns(rater=pl.format("SECRET{}", "rater")))
    hidden = plain.redacted()
    assert (hidden.raters["offset"] == plain.raters["offset"]).mean() < 0.5
    assert "matches 'Rater " in hidden.raters["concern"].drop_nulls()[0]
    assert "SECRET" not in json.dumps(hidden.to_dict()) + hidden.raters.write_csv()


def test_results_have_figures_and_a_display(criteria, rounds):
    several = dissensus.audit(study_of(criteria))
    assert {"criteria", "clear/agreement", "kind/raters"} <= set(several.plot())
    assert "How the criteria correlate" in several._repr_html_()
    result = dissensus.audit(pl.concat(rounds), by="round")
    figures = result.plot()
    assert list(figures) == ["levels", "agreement", "items", "raters", "parts"]
    assert figures["parts"].axes[0].lines[0].get_xdata().tolist() == result.parts.table["alpha"].to_list()
