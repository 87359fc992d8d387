import pytest


@pytest.fixture(scope="module")
def playwright():
    from playwright.sync_api import sync_playwright

    with sync_playwright() as running:
        yield running


@pytest.fixture(scope="module")
def browser(playwright):
    from browsing import CHROMIUM

    return playwright.chromium.launch(executable_path=CHROMIUM)


@pytest.fixture
def visit(browser):
    from browsing import open_page

    errors = []
    yield lambda link, **options: open_page(browser, link, errors, **options)
    for context in browser.contexts:
        context.close()
    assert errors == []
