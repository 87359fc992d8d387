"""Fixtures for the web table's tests. They import what they need only when a test uses them."""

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


@pytest.fixture
def serve():
    """Yield the function of `serving.servers`, which starts a server in this process."""
    from serving import servers

    with servers() as start:
        yield start
