"""Every kind of report, on every kind of scale, from file:// in both browsers."""

import pytest
from browser import PHONE, chromium_page, cut_off, firefox_tab, outside_ci, show
from reports import KINDS, SCALES, result_of

import dissensus


@outside_ci
@pytest.mark.filterwarnings("ignore::dissensus.DissensusWarning")
@pytest.mark.parametrize("scale", SCALES)
@pytest.mark.parametrize("kind", KINDS)
def test_it_opens_with_its_answer_and_fits_a_phone(kind, scale, tmp_path):
    html = dissensus.to_html(result_of(kind, scale))
    for browser in (chromium_page, firefox_tab):
        with browser() as page:
            page.set_viewport_size(PHONE)
            show(page, html, tmp_path)
            assert page.inner_text(".answer").endswith(".") and "120 items" in page.inner_text(".facts")
            assert page.evaluate("() => [...document.images].every((image) => image.naturalWidth > 0)")
            assert page.evaluate(
                "() => [...document.querySelectorAll('tbody')].every((body) => body.rows.length)"
            )
            # A matrix cannot be restacked, so it scrolls in its own box.
            assert not cut_off(page, apart_from=".scroll > .confusion")
