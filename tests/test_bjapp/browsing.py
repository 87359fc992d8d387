"""What the browser tests share. Any console error fails a test, but a lost connection's."""

import os
import re
import shutil

import pytest
from playwright.sync_api import expect

NAMES = ("chromium", "chromium-browser", "google-chrome")
CHROMIUM = os.environ.get("BJENV_CHROMIUM") or next(filter(None, map(shutil.which, NAMES)), None)
needs_browser = pytest.mark.skipif(
    not CHROMIUM, reason="no browser: install Chromium, or set BJENV_CHROMIUM to its path"
)
expect.set_options(timeout=30_000)


def open_page(browser, link, errors, **options):
    """As a new browser, with its own cookies."""

    def note(line):
        if line.type == "error" and not re.search("WebSocket|net::ERR_|403", line.text):
            errors.append(line.text)

    page, origin = (
        browser.new_context(**{"reduced_motion": "reduce"} | options).new_page(),
        link.split("/")[2],
    )
    page.on("console", note)
    page.on("pageerror", lambda error: errors.append(str(error)))
    page.on("request", lambda r: r.url.split("/")[2] == origin or errors.append(r.url))
    page.goto(link)
    expect(page.locator("#mine .plate")).to_be_visible()
    return page


def button(page, name):
    return page.get_by_role("button", name=re.compile(f"^{name}"))


def press(page, name, tap=False):
    """As a person does: a second click within moments counts as a double click."""
    page.wait_for_timeout(410)
    target = page.locator("#game").get_by_role("button", name=re.compile(f"^{name}"))
    return target.tap() if tap else target.click()


def tab(page, name):
    page.get_by_role("tab", name=name).click()


def cards(page, where="#mine"):
    return page.locator(f"{where} .card")


def settle(page):
    """Wait until anything that the page has sent has been answered and drawn."""
    page.evaluate("import('/static/socket.js').then(({ ask }) => ask('history'))")
