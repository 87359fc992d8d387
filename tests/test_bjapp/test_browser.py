"""The web table in real Chromium. Any console error fails a test."""

import os
import re
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright
from support import web_server

NAMES = ("chromium", "chromium-browser", "google-chrome")
CHROMIUM = os.environ.get("BJENV_CHROMIUM") or next(filter(None, map(shutil.which, NAMES)), None)
pytestmark = pytest.mark.skipif(
    not CHROMIUM, reason="no browser: install Chromium, or set BJENV_CHROMIUM to its path"
)
expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM)


@pytest.fixture
def visit(browser):
    """Each visit is a new browser, with its own cookies."""
    errors = []

    def open_page(link, **options):
        page = browser.new_context(**{"reduced_motion": "reduce"} | options).new_page()
        page.on("console", lambda line: line.type == "error" and errors.append(line.text))
        page.on("pageerror", lambda error: errors.append(str(error)))
        page.on("request", lambda r: "//127.0.0.1:" in r.url or errors.append(r.url))
        page.goto(link)
        expect(page.locator("#mine .plate")).to_be_visible()
        return page

    yield open_page
    for context in browser.contexts:
        context.close()
    assert errors == []


def press(page, name):
    """Click as a person does: a second click within moments counts as a double click."""
    page.wait_for_timeout(400)
    page.locator("#controls").get_by_role("button", name=re.compile(f"^{name}")).click()


def cards(page, where):
    return page.locator(f"{where} .card")


def test_a_whole_round_with_the_suggestion_shown(visit):
    with web_server("--cards", "10s 10h 4d 7c 2s 2h") as link:
        page = visit(link, reduced_motion="no-preference")
        expect(page.locator("#suggested-bet")).to_contain_text("10")
        for _ in range(2):
            page.get_by_role("button", name="Add 25").click()
        page.keyboard.press("Enter")
        expect(page.locator("#moves .suggested")).to_contain_text("Hit")
        expect(page.get_by_role("img", name="face-down card")).to_be_visible()
        expect(page.locator("#announcer")).to_contain_text(
            "You have 10 of spades, 4 of diamonds: 14"
        )
        expect(page.locator(".bars li")).to_have_count(3)
        page.get_by_role("tab", name="Chart").click()
        expect(page.locator("#chart [aria-current]")).to_have_text("H")
        page.wait_for_timeout(400)
        page.get_by_role("button", name="Hit").dblclick(delay=60)
        expect(cards(page, "#mine")).to_have_count(3)
        page.keyboard.press("h")
        expect(cards(page, "#mine")).to_have_count(4)
        page.keyboard.press("Enter")
        expect(page.locator("#status")).to_contain_text("You win 50")
        page.get_by_role("tab", name="Review").click()
        expect(page.locator("#review")).to_contain_text("100%")
        expect(page.locator(".graph polyline")).to_have_count(3)


def test_splits_a_double_a_reload_and_insurance_on_a_phone(visit):
    with web_server("--cards", "8 6 8 10 8 8 3 K 10 10 10 10  10 A 9 K") as link:
        page = visit(link, viewport={"width": 360, "height": 700}, has_touch=True, is_mobile=True)
        for name in ("Deal", "Split", "Split", "Split", "Double"):
            press(page, name)
        expect(page.locator("#status")).to_contain_text("Hand 2 of 4")
        before = page.locator("#mine").inner_html()
        page.reload()
        expect(page.locator("#status")).to_contain_text("Hand 2 of 4")
        assert page.locator("#mine").inner_html() == before
        assert page.evaluate("document.documentElement.scrollWidth") == 360
        for name in ("Stand", "Stand", "Stand"):
            press(page, name)
        expect(page.locator("#status")).to_contain_text("You win 50")
        press(page, "Deal")
        expect(page.locator("#moves .suggested")).to_contain_text("Decline")
        assert page.evaluate("document.getAnimations().length") == 0
        press(page, "Insure")
        expect(page.locator("#status")).to_contain_text("You break even")
        expect(page.locator("#feedback")).to_contain_text("Mistake: insurance")


def test_two_browsers_at_one_table(visit):
    name = "<img src=x> Ü"
    with web_server("--cards", "10 10 10 6 10 9 8 10 10") as link:
        ana = visit(link, viewport={"width": 1366, "height": 650})
        ana.get_by_role("button", name="Invite friends").click()
        ben = visit(ana.locator("#link").input_value())
        ana.get_by_label("Your name").fill(name)
        ana.get_by_role("button", name="Save name").click()
        ana.get_by_label("Agent").select_option("basic")
        ana.get_by_role("button", name="Add agent").click()
        expect(ben.locator("#others bdi")).to_have_text([name, re.compile("basic")])
        press(ana, "Deal")
        expect(ben.locator("#countdown")).to_contain_text(" s")
        press(ben, "Deal")
        expect(ben.locator("#status")).to_contain_text(f"Waiting for {name}")
        expect(ben.locator("#moves .suggested")).to_have_count(0)
        expect(ana.locator("#moves .suggested small")).to_be_in_viewport(ratio=1)
        press(ana, "Stand")
        press(ben, "Stand")
        for page in (ana, ben):
            expect(page.locator(".outcome")).to_have_text(["Win +10"] * 3)


def test_drills_rules_and_coaching(visit):
    with web_server("--seed", "1") as link:
        page = visit(link)
        page.get_by_label("Hide the count").check()
        expect(page.locator("#count")).to_contain_text("Hidden")
        page.get_by_role("tab", name="Drills").click()
        page.get_by_role("button", name="Soft totals").click()
        page.locator("#question").get_by_role("button", name="Hit").click()
        expect(page.locator("#marking")).to_contain_text("Basic strategy for soft")
        page.get_by_role("button", name="True count").click()
        expect(page.locator("#drill-prompt")).to_contain_text("decks left")
        running, decks = re.findall(r"[-+]?\d[\d.]*", page.locator("#drill-prompt").inner_text())
        page.keyboard.type(f"{float(running) / float(decks):.1f}\n")
        expect(page.locator("#marking")).to_contain_text("Right")
        page.get_by_role("tab", name="Table").click()
        page.get_by_label("Preset").select_option("vegas")
        page.get_by_text("Set them one by one").click()
        page.get_by_label("What a blackjack pays").fill("5:1")
        page.get_by_role("button", name="Use these rules").click()
        expect(page.locator("#toast")).to_contain_text("must be a number from 1 to 2")
        page.get_by_label("What a blackjack pays").fill("6:5")
        page.get_by_role("button", name="Use these rules").click()
        expect(page.locator("#sign")).to_contain_text(re.compile("6 to 5.*hits soft 17", re.DOTALL))
        expect(page.locator("#advice")).to_contain_text("Advice from advisor")
        page.get_by_label("As players write them").fill("2D H17 S17")
        page.keyboard.press("Enter")
        expect(page.locator("#toast")).to_contain_text("'S17' contradicts 'H17'")
        page.get_by_label("As players write them").fill("2d es10 obo")
        page.keyboard.press("Enter")
        expect(page.locator("#in-force")).to_contain_text(re.compile("2 decks.*original bets only"))
        expect(page.locator("[name=surrender]")).to_have_value("early-10")
        expect(page.locator("[name=original_bets_only]")).to_be_checked()


def test_a_server_restart_keeps_the_chips(visit):
    with web_server() as link:
        page = visit(link)
        while (chips := page.locator("#mine .plate b").inner_text()).startswith("10,000") or (
            page.locator("#moves").is_visible()
        ):
            step = page.locator("#controls").get_attribute("data-step")
            page.keyboard.press("Enter")
            expect(page.locator("#controls")).not_to_have_attribute("data-step", step)
        page.goto("about:blank")  # a page left open would log its failures to reconnect
    with web_server(port=int(re.search(r":(\d+)", link)[1])):
        page.goto(link)
        expect(page.locator("#mine .plate b")).to_have_text(re.compile(f"^{chips.split()[0]}"))
