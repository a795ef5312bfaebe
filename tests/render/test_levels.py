"""The one drawing of levels, from a template and from a script."""

from importlib.resources import files

import numpy as np
import pytest
from browser import PHONE, cut_off, page  # noqa: F401

from dissensus.core.scale import Scale
from dissensus.render.templating import environment

SCALES = {
    "binary": Scale(("0", "1")),
    "worded": Scale(("Strongly disagree", "Somewhat disagree", "Neither", "<b>Agree</b>", "أوافق بشدة")),
    "nominal": Scale(tuple(f"disappointment {number}" for number in range(14)), ordered=False),
    "slider": Scale(tuple(map(str, range(101)))),
}
TEMPLATES = files("dissensus.render") / "templates"


def draw(macro, scale, values):
    style = "<style>{% include 'base.css' %}{% include 'levels.css' %}</style>"
    body = "{% import 'levels.html' as levels %}<main>{{ levels[macro](scale, values) }}</main>"
    return environment().from_string(style + body).render(macro=macro, scale=scale, values=values)


@pytest.mark.parametrize("scale", SCALES.values(), ids=SCALES)
def test_template_and_script_make_the_same_tally(page, scale):  # noqa: F811
    page.add_script_tag(content=(TEMPLATES / "levels.js").read_text(encoding="utf-8"))
    for ratings in (3, 7, 30_000):
        counts = np.random.default_rng(0).multinomial(ratings, [1 / len(scale)] * len(scale)).tolist()
        from_template, from_script = page.evaluate(
            """([html, scale, counts]) => {
                document.body.innerHTML = html;
                const drawn = [document.querySelector(".levels"), levelTally(scale, counts)];
                return drawn.map((each) => each.outerHTML.replace(/\\s*([<>])\\s*/g, "$1"));
            }""",
            [draw("level_tally", scale, counts), scale.to_dict(), counts],
        )
        assert from_template == from_script


@pytest.mark.parametrize("name", ["binary", "worded", "nominal"])
def test_every_level_is_named_in_full_on_a_phone(page, name):  # noqa: F811
    scale = SCALES[name]
    page.set_viewport_size(PHONE)
    page.set_content(draw("level_bars", scale, range(1, len(scale) + 1)))
    assert page.locator(".level bdi").all_inner_texts() == list(scale.levels)
    assert page.locator(".level span").all_inner_texts() == [str(step + 1) for step in range(len(scale))]
    assert page.evaluate("[...document.querySelectorAll('bdi')].every(e => e.scrollWidth <= e.clientWidth)")
    assert not cut_off(page)


def test_a_slider_has_an_axis_and_names_its_ratings(page):  # noqa: F811
    counts = np.bincount([12, 50, 50, 97], minlength=101)
    page.set_content(draw("level_bars", SCALES["slider"], counts))
    assert page.locator(".ends bdi").all_inner_texts() == ["0", "50", "100"]
    assert page.locator(".tally").inner_text().split() == ["12", "×1", "50", "×2", "97", "×1"]  # noqa: RUF001
    assert page.locator("path").get_attribute("d") == "M12 0v-50M50 0v-100M97 0v-50"
