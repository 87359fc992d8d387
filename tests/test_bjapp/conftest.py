"""Fixtures for the browser tests. They import Playwright only when a test needs it."""

import pytest


@pytest.fixture(scope="module")
def playwright():
    from playwright.sync_api import sync_playwright

    with sync_playwright() as instance:
        yield instance


@pytest.fixture(scope="module")
def browser(playwright):
    from browsing import CHROMIUM

    return playwright.chromium.launch(executable_path=CHROMIUM)


@pytest.fixture
def visit(browser):
    """Yield a function that opens a link as a new browser. Any page error fails the test."""
    from browsing import open_page

    errors = []
    yield lambda link, **options: open_page(browser, link, errors, **options)
    for context in browser.contexts:
        context.close()
    assert errors == []
