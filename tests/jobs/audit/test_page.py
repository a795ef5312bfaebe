import re
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from browser import PHONE, broken_figures, cut_off, page, show  # noqa: F401
from matrices import crowd, long_form
from samples import ratings_from_counts, study

import dissensus
from dissensus.core.scale import Scale
from dissensus.jobs.audit import live_tables as audit_tables
from dissensus.jobs.audit import page as page_of

pytestmark = pytest.mark.filterwarnings("ignore::dissensus.core.errors.DissensusWarning")

MARKUP = '</script><script>window.ran = 1</script><img src="x.png" onerror="window.ran = 1"><!--'


@pytest.fixture(scope="module")
def result():
    raters = ["<script>window.ran = 1</script>", *(f"r{number}" for number in range(19))]
    split = pl.DataFrame({"item": "split", "text": MARKUP, "rater": raters, "rating": [1, 5] * 10})
    team = pl.when(pl.col("rater") < "r2").then(pl.lit("<b>day</b>")).otherwise(pl.lit("night"))
    return dissensus.audit(pl.concat([study(59), split]).with_columns(team=team), group="team")


@pytest.fixture
def opened(page, tmp_path):  # noqa: F811
    def open_page(audit, **options):
        show(page, dissensus.to_html(audit, **options), tmp_path)
        return page

    return open_page


def search(section, words, cells):
    section.get_by_role("searchbox").fill(words)
    return section.locator(cells).all_text_contents()


def test_users_words_stay_text_and_the_tables_sort_and_search(page, opened, result):  # noqa: F811
    requests, complaints = [], []
    page.on("request", lambda request: requests.append(request.url))
    # A request that the page's own policy blocks shows only on the console.
    page.on("console", lambda message: complaints.append(message.text))
    items = opened(result).locator("#items")
    texts, means = "td.item div", items.locator("tbody td:nth-child(3)")

    assert items.locator(texts).first.text_content() == MARKUP
    items.get_by_role("button", name="Show more").click()
    observed = sorted(result.items["mean"].round(2))
    for expected in (observed[::-1], observed):
        items.get_by_role("button", name="Mean").click()
        assert list(map(float, means.all_text_contents())) == expected

    assert all("cruel" in text for text in search(items, "CRUEL", texts))
    assert items.get_by_role("status").text_content() == "Showing 12 of 15"
    assert search(items, "no such words", texts) == []
    assert items.get_by_role("status").text_content() == "No items match"
    assert search(items, "<script>", texts) == [MARKUP]

    assert MARKUP in page.locator("#polarising .text").all_text_contents()
    assert search(page.locator("#raters"), "window.ran", "td bdi") == [
        "<script>window.ran = 1</script>",
        "<b>day</b>",
    ]
    assert "<b>day</b>" in page.locator("#groups td").all_text_contents()
    assert page.locator("#groups h3").text_content() == "By team"
    assert page.evaluate("window.ran") is None
    assert (requests, complaints) == ([page.url], [])


def test_on_a_phone_nothing_is_cut_off_and_only_visible_columns_are_explained(opened, result):
    shown = opened(result)
    for size in ({"width": 1280, "height": 800}, PHONE, {"width": 320, "height": 640}):
        shown.set_viewport_size(size)
        explained, columns = (
            set(shown.locator(f"#raters {tag}:visible").all_inner_texts()) for tag in ("dt", "th")
        )
        assert explained
        assert explained <= columns
        assert cut_off(shown) == broken_figures(shown) == []


def long_texts(count):
    counts = np.random.default_rng(0).multinomial(5, [0.2, 0.6, 0.2], count)
    counts[-2:] = [[20, 0, 20], [0, 40, 0]]
    opening, rest = "Read this policy with care.\n" * 20, " and so <語> on" * 40
    return dissensus.audit(
        ratings_from_counts(counts, [f"{opening}Case {n}:{rest} end{n}" for n in range(count)])
    )


def test_a_long_text_is_found_whole_and_the_page_says_what_it_did_not_search(opened, monkeypatch):
    result, texts = long_texts(100), "td.item div"
    whole = result.items["text"][98]
    items = opened(result).locator("#items")
    assert items.locator("h2").text_content() == "All items"
    assert search(items, "end98", texts) == [whole]

    monkeypatch.setattr(audit_tables, "_ITEM_BYTES", 20_000)
    items = opened(result).locator("#items")
    assert items.locator("h2").text_content() == "Items"
    assert all(
        re.search(r"^Read this .* … .*Case \d+:", text, re.DOTALL) for text in search(items, "", texts)
    )
    (found,) = search(items, whole.replace("\n", " "), texts)
    assert "Case 98:" in found
    assert search(items, "end98", texts) == []
    assert re.match(
        r"No items match on this page. Not searched: \d+ of the 100 items and part of \d+ long texts",
        items.get_by_role("status").text_content(),
    )


def test_a_page_of_many_long_texts_stays_small_and_keeps_the_extremes():
    html = dissensus.to_html(long_texts(14_000))
    assert len(html.encode()) < 4_000_000
    assert "of the 14,000 items" in html
    assert all(f"Case {number}:" in html for number in (13_998, 13_999))


def test_rater_search_puts_the_whole_id_first_and_matches_the_start_of_words(opened):
    frame = long_form(crowd(10, 150))
    gender = pl.when(pl.col("rater") % 50 == 0).then(pl.lit("Man")).otherwise(pl.lit("Woman"))
    raters = opened(dissensus.audit(frame.with_columns(gender=gender), group="gender")).locator("#raters")
    assert search(raters, "14", "td.rater bdi")[0] == "14"
    assert search(raters, "Man", "td.name") == ["Man"] * 3
    assert set(search(raters, "oman", "td.name")) == {"Woman"}


def cards(html, section):
    inside = re.search(f'<section id="{section}"(.*?)</section>', html, re.DOTALL)
    return set(re.findall(r'class="text" dir="auto">(.*?)<', inside[1])) if inside else set()


def test_cards_are_borne_out_by_their_ratings():
    panels = pl.DataFrame({"text": [*"abcd"], "ratings": [[5, 5, 4], [3, 2, 3], [1, 5, 2], [1]]})
    for nominal in (False, True):
        html = dissensus.to_html(dissensus.audit(panels, nominal=nominal))
        assert (cards(html, "polarising"), cards(html, "examples")) == ({"c"}, {"a", "b"})
        assert "more has a majority for “<bdi>1</bdi>”, “<bdi>2</bdi>”, “<bdi>4</bdi>”." in html
        assert "<bdi>row 3</bdi>" in html


def test_the_calibration_set_has_every_level_and_no_copies():
    counts = [[6, 0, 0]] * 20 + [[1, 4, 1], [0, 3, 3], [0, 1, 5], [0, 0, 2]] + [[3, 0, 3]] * 5
    texts = ["Hello!", "hello"] * 9 + [f"text {n}" for n in range(6)] + ["Split"] * 4 + ["Split too"]
    result = dissensus.audit(ratings_from_counts(counts, texts))
    found = result.to_dict()["calibration_set"]
    assert [each["level"] for each in found] == ["0", "0", "1", "2", "2"]
    assert sum("ello" in each["text"] for each in found) <= 1
    assert [each["text"] for each in found[2:]] == ["text 2", "text 4", "text 5"]
    assert result.divided()["text"].to_list() == ["Split", "Split too"]


def test_cards_of_texts_that_open_alike_differ_and_can_be_opened(opened):
    result = long_texts(30)
    examples = opened(result).locator("#examples")
    shown = examples.locator(".text").all_inner_texts()
    assert len(set(shown)) == len(shown) > 1
    examples.get_by_text("Whole text").first.click()
    assert re.search(r"end\d+$", examples.locator("details p").first.inner_text())


def test_a_search_can_be_sorted_and_minds_no_apostrophe(opened):
    texts = ["you trash", "trash, you say", "you trash too", "it\u2019s @here", "@you can't"]
    frame = pl.DataFrame({"text": texts, "ratings": [[1, 1], [2, 2], [3, 3], [1, 2], [2, 3]]})
    items = opened(dissensus.audit(frame)).locator("#items")
    assert search(items, "you trash", "td.item div")[-1] == texts[1]
    items.get_by_role("button", name="Mean").click()
    assert items.locator("td.item div").all_text_contents() == texts[2::-1]
    assert search(items, "it's", "td.item div") == [texts[3]]
    assert search(items, "'@you can\u2019t", "td.item div") == [texts[4]]


def test_a_rater_has_one_correlation_and_is_found_by_the_reason(opened):
    steps = crowd(100, 8, shift=np.linspace(-1, 1, 8))
    steps[:, 0] = np.random.default_rng(0).permutation(steps[:, 0])
    result = dissensus.audit(
        long_form(np.where(np.random.default_rng(0).random(steps.shape) < 0.7, steps, -1))
    )
    (row,) = result.raters.drop_nulls("concern").to_dicts()
    assert f"a correlation of {row['correlation']:z.2f} " in row["concern"]
    assert result.concerns[0].own == row["correlation"]
    assert search(opened(result).locator("#raters"), "unrelated", "td.rater bdi") == ["1"]


def test_a_group_is_said_to_pick_a_category_more_only_beyond_chance():
    for shift, is_said in ((0, False), (1.5, True)):
        frame = long_form(crowd(40, 16, shift=shift * (np.arange(16) % 2))).with_columns(
            side=pl.col("rater") % 2
        )
        assert (
            "picks more" in dissensus.to_html(dissensus.audit(frame, group="side", nominal=True))
        ) == is_said


def test_a_ranking_that_departs_from_the_observed_splits_is_explained():
    result = dissensus.audit(ratings_from_counts([[6, 0]] * 40 + [[3, 3], [2, 4]]))
    for estimates, is_explained in (([0.9, 0.8], False), ([0.8, 0.9], True)):
        result.items[[40, 41], "opposition_estimate"] = estimates
        assert ("split more evenly rank lower" in dissensus.to_html(result)) == is_explained


@pytest.mark.parametrize("count", [5, 14])
def test_every_level_can_be_read_without_hovering(opened, count):
    names = tuple(f"Somewhat similar level {letter}" for letter in "abcdefghijklmn"[:count])
    counts = np.random.default_rng(0).multinomial(6, [1 / count] * count, 30)
    shown = opened(dissensus.audit(ratings_from_counts(counts, scale=Scale(names, ordered=count == 5))))
    shown.set_viewport_size(PHONE)
    assert shown.locator(".charts .level bdi").all_inner_texts() == list(names)
    assert set(shown.locator("#polarising bdi, td.counts bdi").all_inner_texts()) >= set(names[:5])
    assert shown.evaluate(
        "[...document.querySelectorAll('.level bdi')].every((x) => x.scrollWidth <= x.clientWidth)"
    )
    assert cut_off(shown) == []


def test_a_redacted_page_says_so(result):
    assert "Redacted." not in dissensus.to_html(result)
    assert "Redacted." in dissensus.to_html(result, redact=True)
    assert "Redacted." in dissensus.to_html(result.redacted())


def test_every_link_has_its_section_when_all_agree():
    html = dissensus.to_html(dissensus.audit(long_form(np.tile(np.arange(20)[:, None] % 5, 3))))
    assert set(re.findall(r'href="#(.*?)"', html)) <= set(re.findall(r'id="(.*?)"', html))


def test_variance_comes_with_its_unit():
    html = dissensus.to_html(dissensus.audit(long_form(crowd(20, 3) / 2)))
    assert "Variance is in squared steps" in html
    assert "here 0.5, so multiply by 0.25" in html


def test_no_text_is_the_example_of_two_words_and_none_is_cut_within_a_word():
    long = "Some padding comes first. " * 9 + "zebra and okapi " + "and more padding follows. " * 9
    texts = [f"{long}{n}" if n < 30 else f"plain remark {n}" for n in range(200)]
    panels = [[1, 1, 5, 5] if n < 30 else [1 + n % 5] * 4 for n in range(200)]
    audit = dissensus.audit(pl.DataFrame({"text": texts, "ratings": panels}))
    audit = replace(audit, words=tuple(replace(audit.words[0], word=word) for word in long.split()[35:40]))
    quoted = [found[1] for each in page_of._words(audit) if (found := re.search("“(.*)”", each.detail))]
    assert len(quoted) == 3
    assert {word for each in quoted for word in each.split()} <= {*long.split(), "…"}
