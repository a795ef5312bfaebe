"""What every result shares, shown on a small one of the test's own."""

import subprocess
import sys
from dataclasses import dataclass

import polars as pl
import pytest
from browser import PHONE, broken_figures, cut_off, page, show  # noqa: F401
from hypothesis import given
from hypothesis import strategies as st

import dissensus
from dissensus.core.criteria import Criteria
from dissensus.core.errors import unheard, warn
from dissensus.core.estimate import Estimate
from dissensus.core.ratings import Ratings
from dissensus.render import charts, forest, numbers, terminal
from dissensus.render.blocks import Cell, Chart, Finding, Heading, OnPage, Table
from dissensus.render.result import Result, reported
from dissensus.render.templating import environment
from dissensus.render.text import markdown

pytestmark = pytest.mark.filterwarnings("ignore::dissensus.DissensusWarning")
NAME = "<img src=x onerror=alert(1)> | *b*\x1b[2J"


@dataclass(frozen=True, eq=False, repr=False)
class Tally(Result):
    title = "Tally"

    ratings: Ratings

    @property
    def answer(self):
        return f"There are {self.ratings.table.height} ratings."

    def figures(self):
        return {"items": self.ratings.items["item"].to_list()}

    def blocks(self):
        yield Finding("One stands out.", "By -0.50.", "all")
        yield Heading("All", "all")
        cell = Cell.of(Estimate(-1234.858, -2345.5, 0.125))
        yield Table(["Name", "A", "B", "C"], [[NAME, cell, cell, cell]], more=2)
        yield OnPage(self._chart)

    def _chart(self):
        figure, axes = forest.new_forest(["a", "b"])
        forest.draw_intervals(axes, [(1, 0, 2), (2, 1, 3)], charts.COLOURS[0], "")
        yield Chart("forest", "A forest", "", figure)


@reported
def tally(study):
    warn("All is rough.", "See secret.csv.")
    with unheard():
        warn("A side calculation was rough.")

    def one(ratings):
        if ratings.criterion == "rude":
            warn("Rude is rougher.")
        return Tally(ratings)

    return study.map(one).unwrapped()


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    path = tmp_path_factory.mktemp("private") / "secret.csv"
    rows = [(f"key-{n // 2}", f"text {n // 2}", f"who-{n % 2}", n % 3, n % 3) for n in range(40)]
    pl.DataFrame(rows, ["item", "text", "rater", "rude", "<b>tone"], orient="row").write_csv(path)
    return dissensus.read(path, criteria="rude,<b>tone")


def test_no_medium_leaves_a_caveat_out(study, capsys):
    result = tally(study)
    terminal.show(result.report().summary())
    for shown in (capsys.readouterr().out, repr(result), dissensus.to_html(result)):
        assert shown.count("All is rough. See secret.csv.") == shown.count("Rude is rougher.") == 1
        assert "side calculation" not in shown and "first 1 of 3 rows" in shown
    document = result.to_dict()
    assert document["caveats"] == ["All is rough. See secret.csv.", "rude: Rude is rougher."]
    assert document["criteria"]["<b>tone"]["caveats"] == ["All is rough. See secret.csv."]


def test_a_redacted_result_keeps_its_caveats_and_one_alias_an_item(study):
    result = tally(study).redacted()
    for shown in (repr(result), dissensus.to_html(result), str(result.to_dict())):
        assert "All is rough." in shown and not any(word in shown for word in ("secret", "key-", "who-"))
    first, second = (each.figures()["items"] for each in result.values())
    in_order = [f"Item {number}" for number in range(1, 21)]
    assert first == second != in_order and sorted(first) == sorted(in_order)
    assert "Redacted." in dissensus.to_html(result) and "Redacted." not in dissensus.to_html(tally(study))


def test_users_words_stay_text_in_the_terminal_and_on_a_card(study, capsys):
    blocks = list(Tally(study["rude"]).blocks())
    terminal.show(blocks)
    assert "\x1b" not in capsys.readouterr().out
    assert r"| \<img src=x onerror=alert(1)\> \| \*b\*" in markdown(blocks)


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_the_page_names_its_data_and_fits_a_phone(study, scheme, page, tmp_path):  # noqa: F811
    page.set_viewport_size(PHONE | {"width": 320})
    page.emulate_media(color_scheme=scheme)
    show(page, dissensus.to_html(Tally(study["rude"])), tmp_path)
    assert page.inner_text(".answer") == "There are 40 ratings."
    assert "secret.csv: 20 items, 40 ratings" in page.inner_text(".facts") and "private" not in page.content()
    assert "<img src=x" in page.inner_text("tbody") and page.locator("img").count() == 1
    assert "\u22121,234.86" in page.inner_text("tbody") and "By \u22120.50." in page.inner_text(".findings")
    assert not cut_off(page) and not broken_figures(page)
    paper = page.evaluate("getComputedStyle(document.body).backgroundColor")
    assert (paper == "rgb(255, 255, 255)") == (scheme == "light")


def test_the_check_for_broken_figures_can_fail(page):  # noqa: F811
    page.set_content('<p style="width: 1em; overflow-wrap: anywhere">0.858</p>')
    assert broken_figures(page) == ["0.858"]


def test_a_notebook_shows_a_section_for_each_criterion_with_working_links(study, page):  # noqa: F811
    page.set_content(tally(study)._repr_html_())
    frame = page.frame_locator("iframe")
    assert frame.locator("article h1").all_inner_texts() == ["rude", "<b>tone"]
    frame.locator(".answers a").last.click()
    assert frame.locator("article:target h1").inner_text() == "<b>tone"
    frame.locator(".findings a").last.click()
    assert frame.locator("article:last-child h2:target").count() == 1


def test_what_has_no_page_is_refused(study):
    with pytest.raises(dissensus.DissensusError, match="not Ratings"):
        dissensus.to_html(Criteria(study))


def test_plot_gives_named_figures_and_leaves_pyplot_alone(study):
    figures = tally(study).plot()
    assert list(figures) == ["rude/forest", "<b>tone/forest"]
    assert figures["rude/forest"]._repr_png_().startswith(b"\x89PNG")
    assert all(figure.canvas.manager is None for figure in figures.values())


def test_no_job_loads_drawing_code_until_it_draws():
    script = "import sys, dissensus; [getattr(dissensus, name) for name in dissensus.__all__]; "
    script += "print({'matplotlib', 'jinja2', 'torch'} & set(sys.modules))"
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


@given(st.text("ab-/", min_size=20, max_size=60), st.sets(st.integers(0, 99_999), min_size=2), st.text("c-"))
def test_a_plot_tells_checkpoints_of_one_model_apart(stem, steps, ending):
    shown = charts.labels([f"{stem}-{step}-{ending}" for step in steps])
    assert len(set(shown)) == len(steps) and max(map(len, shown)) <= 24
