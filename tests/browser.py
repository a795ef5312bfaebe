"""Real browsers for tests of pages: `from browser import firefox, page  # noqa: F401`."""

import asyncio
import atexit
import os
import shutil
import tempfile
from contextlib import closing, contextmanager
from functools import cache

import pytest
from firefox import Firefox, Tab
from playwright.sync_api import sync_playwright

PHONE = {"width": 360, "height": 740}
outside_ci = pytest.mark.skipif(not os.environ.get("DISSENSUS_TEST_ALL"), reason="Set DISSENSUS_TEST_ALL=1.")


@pytest.fixture
def page():
    """A Playwright page in the Chromium on PATH. An uncaught script error fails the test."""
    with chromium_page() as opened:
        yield opened


@pytest.fixture
def firefox():
    """A `Tab` in the Firefox on PATH, likewise. It is slow to start: mark its tests `outside_ci`."""
    with firefox_tab() as opened:
        yield opened


@contextmanager
def chromium_page(**options):
    errors = []
    browser, loop = _chromium(_program("chromium", "chromium-browser", "google-chrome"))
    with _running(loop), closing(browser.new_context(**options)) as context:
        opened = context.new_page()
        opened.on("pageerror", lambda error: errors.append(error))
        yield opened
    assert not errors


@contextmanager
def firefox_tab():
    browser = _firefox(_program("firefox-esr", "firefox"))
    browser.errors.clear()
    with closing(Tab(browser)) as opened:
        yield opened
    assert not browser.errors


def show(page, html, folder):
    """Open a report as its readers do, from file://."""
    path = folder / "shown.html"
    path.write_text(html, encoding="utf-8")
    page.goto(path.as_uri())


def cut_off(page, apart_from=":not(*)"):
    """The start of each visible thing that reaches past the right edge of the window."""
    return page.evaluate(
        """(allowed) => [...document.querySelectorAll("main *:not(svg *)")]
            .filter((each) => each.checkVisibility() && !each.closest(allowed))
            .filter((each) => each.getBoundingClientRect().right > document.documentElement.clientWidth + 1)
            .map((each) => each.outerHTML.slice(0, 80))""",
        apart_from,
    )


def broken_figures(page):
    """Each visible number that runs over two lines."""
    return page.evaluate(
        r"""() => {
            const broken = [], walker = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT);
            for (let node; (node = walker.nextNode()); ) {
                if (!node.parentElement.checkVisibility()) continue;
                for (const found of node.data.matchAll(/(?<![\w.-])[+\u2212]?\d[\d,.]{0,10}\d%?(?![\w-])/g)) {
                    const range = new Range();
                    range.setStart(node, found.index);
                    range.setEnd(node, found.index + found[0].length);
                    const boxes = [...range.getClientRects()].filter((box) => box.width);
                    if (boxes.some((box) => box.top >= boxes[0].bottom - 2)) broken.push(found[0]);
                }
            }
            return broken;
        }"""
    )


def _program(*names):
    return next(filter(None, map(shutil.which, names)), None) or pytest.skip(
        f"{names[0]} is not on PATH. On Debian: apt-get install {names[0]}"
    )


@cache
def _chromium(program):
    """One for all of this process's tests."""
    with _running(None):
        driver = sync_playwright().start()
        browser, loop = driver.chromium.launch(executable_path=program), asyncio.get_running_loop()

    @atexit.register
    def stop():
        with _running(loop):
            browser.close()
            driver.stop()

    return browser, loop


@cache
def _firefox(program):
    profile = tempfile.mkdtemp(prefix="firefox-")
    atexit.register(shutil.rmtree, profile, ignore_errors=True)
    browser = Firefox(program, profile)
    atexit.register(browser.close)
    return browser


@contextmanager
def _running(loop):
    """Playwright leaves its event loop marked as running, which would break other tests' asyncio.run."""
    before = asyncio._get_running_loop()
    asyncio._set_running_loop(loop)
    try:
        yield
    finally:
        asyncio._set_running_loop(before)
