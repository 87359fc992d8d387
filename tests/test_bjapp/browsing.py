"""Helpers for the tests that drive the web table in Chromium."""

import os
import re
import shutil

import pytest
from playwright.sync_api import expect

_INSTALLED = filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome")))
CHROMIUM = os.environ.get("BJENV_CHROMIUM") or next(_INSTALLED, None)
needs_browser = pytest.mark.skipif(
    not CHROMIUM, reason="no browser: install Chromium, or set BJENV_CHROMIUM to its path"
)
expect.set_options(timeout=30_000)
# The page tells a double click by the events' times, so moving their clock on stands for a pause.
_EVENT_CLOCK_JS = """{
    const realTime = Object.getOwnPropertyDescriptor(Event.prototype, "timeStamp").get;
    window.skippedMs = 0;
    Object.defineProperty(Event.prototype, "timeStamp", {
        get() { return realTime.call(this) + window.skippedMs; },
    });
}"""


def open_page(browser, link, errors, **options):
    """Open a link in a new browser context, which has its own cookies.

    Exceptions, requests to other hosts and console errors are added to `errors`, except for the
    console errors of a lost connection.
    """

    def on_console(message):
        if message.type == "error" and not re.search("WebSocket|net::ERR_|403", message.text):
            errors.append(message.text)

    def on_request(request):
        if request.url.split("/")[2] != link.split("/")[2]:
            errors.append(request.url)

    page = browser.new_context(**{"reduced_motion": "reduce"} | options).new_page()
    page.add_init_script(_EVENT_CLOCK_JS)
    page.on("console", on_console)
    page.on("pageerror", lambda error: errors.append(str(error)))
    page.on("request", on_request)
    page.goto(link)
    expect(page.locator("#my-seat .nameplate")).to_be_visible()
    return page


def button(parent, name):
    """Return the button whose name begins with a match of this regular expression."""
    return parent.get_by_role("button", name=re.compile(f"^{name}"))


def pause(page):
    """Wait for the last action's effect, and keep the next click from counting as a stray one."""
    wait_for_replies(page)
    page.evaluate("window.skippedMs += 700")


def press(page, name, tap=False):
    """Press a button of the game, after a pause."""
    pause(page)
    target = button(page.locator("#game"), name)
    if tap:
        target.tap()
    else:
        target.click()


def open_tab(page, name):
    page.get_by_role("tab", name=name).click()


def my_cards(page):
    return page.locator("#my-seat .card")


def wait_for_replies(page):
    """Wait until every message that the page has sent has been answered and drawn."""
    page.evaluate("import('/static/socket.js').then(({ request }) => request('history'))")
