"""What every result's page shares, shown on `evaluate`'s."""

import subprocess
import sys

import polars as pl
import pytest
from browser import PHONE, cut_off, page, show  # noqa: F401
from reports import SCALES, rows_on

import dissensus
from dissensus.core.criteria import Criteria
from dissensus.render import numbers
from dissensus.render.templating import environment

pytestmark = pytest.mark.filterwarnings("ignore::dissensus.DissensusWarning")
LEVELS = SCALES["worded"]["scale"]


@pytest.fixture(scope="module")
def result(tmp_path_factory):
    folder = tmp_path_factory.mktemp("private")
    rows = rows_on(LEVELS, 60, 8)
    rows.filter(pl.col("rater") < "r4").write_csv(folder / "secret-ratings.csv")
    shares = {f"p_{level}": 0.9 * (pl.col("rating") == level).mean() + 0.02 for level in LEVELS}
    rows.filter(pl.col("rater") >= "r4").group_by("item").agg(**shares).write_csv(folder / "secret-judge.csv")
    files = folder / "secret-judge.csv", folder / "secret-ratings.csv"
    return dissensus.evaluate(*files, scale=LEVELS, cut=LEVELS[3], max_miss=0.2)


@pytest.fixture
def no_charts(monkeypatch):
    monkeypatch.setattr("dissensus.jobs.evaluate.result.Evaluation._figures", lambda result: [])


def test_the_page_shows_the_margin_names_its_data_and_fits_a_phone(result, page, tmp_path):  # noqa: F811
    page.set_viewport_size(PHONE)
    show(page, dissensus.to_html(result), tmp_path)
    assert page.inner_text(".answer") == str(result.routing)
    facts = page.inner_text(".facts")
    assert "secret-ratings.csv: 60 items, 240 ratings" in facts and "secret-judge.csv" in facts
    assert "<i>$x^$</i> (2)" in facts and "private" not in page.content()
    assert "The predictor beats" in page.inner_text("main") and "The model" not in page.inner_text("main")

    row, difference = page.locator("tr", has_text="Cross entropy"), result.differences["cross_entropy"]
    assert row.locator("[data-label=Constant]").inner_text() == f"{result.baseline['cross_entropy']:.3f}"
    expected = f"better {difference.value:.3f} {difference.low:.3f} to {difference.high:.3f}"
    assert row.locator("[data-label=Difference]").inner_text().split() == expected.split()

    assert not cut_off(page)
    # Ten-point type is 13 pixels at full size.
    shrunk = page.evaluate("[...document.images].map((image) => image.width / image.naturalWidth)")
    assert len(shrunk) == 7 and min(shrunk) > 0.8


def test_a_redacted_page_says_so_and_names_no_file(result, no_charts):
    html = dissensus.to_html(result, redact=True)
    assert "secret" not in html and "Redacted." in html and "Redacted." not in dissensus.to_html(result)


def test_a_notebook_shows_a_section_for_each_criterion_with_working_links(result, no_charts, page):  # noqa: F811
    page.set_content(Criteria({"tone": result, "<b>rude</b>": result})._repr_html_())
    frame = page.frame_locator("iframe")
    assert frame.locator("article h1").all_inner_texts() == ["tone", "<b>rude</b>"]
    assert frame.locator(".facts").count() == 1
    frame.locator(".answers a").last.click()
    assert frame.locator("article:target h1").inner_text() == "<b>rude</b>"


def test_what_has_no_page_is_refused_but_still_shows_in_a_notebook(result):
    ratings = Criteria({"tone": result.ratings})
    assert ratings._repr_html_() is None
    with pytest.raises(dissensus.DissensusError, match="not Ratings"):
        dissensus.to_html(ratings)


def test_plot_gives_named_figures_with_error_bars_and_leaves_pyplot_alone(result):
    figures = Criteria({"tone": result}).plot()
    (bars,) = figures["tone/reliability"].axes[0].containers
    assert bars.has_yerr and figures["tone/routing"]._repr_png_().startswith(b"\x89PNG")
    assert all(figure.canvas.manager is None for figure in figures.values())


def test_a_result_loads_no_drawing_code_until_it_is_drawn():
    script = "import sys, dissensus; dissensus.evaluate; "
    script += "print({'matplotlib', 'jinja2'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "set()\n"


def test_right_to_left_names_keep_a_sentence_in_order(page):  # noqa: F811
    names = "محمد", "علي", "14"
    sentence = "\u202eRaters {}, {} {} <b>differ</b>".format(*names)
    page.set_content(environment().from_string("<p>{{ sentence | isolated }}</p>").render(sentence=sentence))
    lefts = [page.locator("bdi").nth(at).bounding_box()["x"] for at in (0, 1)]
    assert lefts == sorted(lefts) and page.inner_text("p") == sentence[1:]


def test_no_figure_reads_as_minus_zero():
    assert [numbers.fixed(-0.001), numbers.signed(-0.001), numbers.percent(-0.001)] == ["0.00", "0.00", "0%"]
    assert [numbers.signed(0.5), numbers.fixed(None)] == ["+0.50", numbers.NOTHING]
