"""Every kind of report, from file://. CI takes one scale and one browser."""

import pytest
from browser import PHONE, broken_figures, chromium_page, cut_off, firefox_tab, outside_ci, show
from reports import KINDS, SCALES, result_of

import dissensus

pytestmark = pytest.mark.filterwarnings("ignore::dissensus.DissensusWarning")


def check(browser, html, folder):
    with browser() as page:
        page.set_viewport_size(PHONE)
        show(page, html, folder)
        assert page.inner_text(".answer").endswith(".") and "120 " in page.inner_text(".facts")
        assert page.evaluate("() => [...document.images].every((image) => image.naturalWidth > 0)")
        assert page.evaluate(
            "() => [...document.querySelectorAll('tbody')].every((body) => body.rows.length)"
        )
        # A matrix cannot be restacked, so it scrolls in its own box.
        assert not cut_off(page, apart_from=".scroll > .confusion, .scroll > .wins")
        assert not broken_figures(page) and "`" not in page.inner_text("main")


@pytest.mark.parametrize(
    "scale", [pytest.param(x, marks=[] if x == "worded" else outside_ci) for x in SCALES]
)
@pytest.mark.parametrize("kind", KINDS)
def test_it_opens_with_its_answer_and_fits_a_phone(kind, scale, tmp_path):
    result = result_of(kind, scale)
    check(chromium_page, dissensus.to_html(result), tmp_path)
    assert all(caveat in repr(result) for caveat in result.to_dict()["caveats"])


@outside_ci
@pytest.mark.parametrize("kind", KINDS)
def test_it_does_in_firefox_too(kind, tmp_path):
    check(firefox_tab, dissensus.to_html(result_of(kind, "worded")), tmp_path)
