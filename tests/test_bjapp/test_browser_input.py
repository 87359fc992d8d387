"""The page makes no bet or move that the player did not choose, and hides nothing when small."""

import itertools
import re

import pytest
from browsing import button, cards, needs_browser, press, settle, tab
from playwright.sync_api import expect
from support import web_server

pytestmark = needs_browser
SIZES = [(844, 340), (375, 553), (853, 533), (320, 568)]
BOXES = """selector => [...document.querySelectorAll(selector)]
    .filter((each) => each.checkVisibility())
    .map((each) => {
        const { left, top, right, bottom } = each.getBoundingClientRect();
        return { left, top, right, bottom, name: each.id || each.className };
    })"""


@pytest.fixture(scope="module")
def table():
    """Each new browser gets a table of its own, with these cards."""
    flags = ("--rules", "vegas", "--bankroll", "600", "--seed", "1")
    with web_server(*flags, "--cards", "8 10 8 10 2 8 8 9 10 10 10 10") as link:
        yield link.bare


def step(page):
    settle(page)
    return int(page.locator("#controls").get_attribute("data-step"))


def test_keys_stay_in_the_part_that_is_being_used(visit, table):
    page = visit(table)
    start = step(page)
    tab(page, "Table")
    page.get_by_text("Set them one by one").click()
    page.get_by_label("The dealer hits soft 17").click()
    page.keyboard.type("\n25\n")
    assert step(page) == start
    expect(page.locator("#amount")).to_have_value("10")
    press(page, "Deal")
    for name in ("Chart", "Drills", "Table"):
        tab(page, name)
        page.keyboard.type("hs\n" if name != "Chart" else "")
    tab(page, "Drills")
    page.wait_for_timeout(400)
    button(page, "Hard totals").click()
    expect(page.locator("#drill-prompt")).to_be_focused()
    page.keyboard.press("h")
    expect(page.locator("#marking")).to_be_visible()
    assert step(page) == start + 1
    page.keyboard.press("Escape")
    page.keyboard.press("h")
    expect(cards(page)).to_have_count(3)


def test_the_quiz_takes_its_own_digits(visit, table):
    page = visit(table)
    page.get_by_label("Hide the count").check()
    press(page, "Deal")
    press(page, "Stand")
    expect(page.locator("#quiz-answer")).to_be_focused()
    start = step(page)
    page.keyboard.type("13\n\n", delay=80)
    expect(page.locator("#feedback")).to_contain_text("Not +13")
    assert step(page) == start
    expect(page.locator("#suggested-bet")).to_be_hidden()


def test_a_double_press_acts_once(visit, table):
    page = visit(table)
    start = step(page)
    page.locator("#amount").fill("max")
    button(page, "Deal").focus()
    page.keyboard.type("\n\n", delay=120)
    assert step(page) == start + 1
    expect(page.locator("#game")).to_be_focused()  # and no move's button
    press(page, "Stand")
    page.locator("#amount").fill("100")
    press(page, "Deal")
    press(page, "Stand")
    expect(button(page, "Start again")).to_be_visible()
    page.wait_for_timeout(400)
    start = step(page)
    button(page, "Start again").dblclick(delay=100)
    assert step(page) == start
    tab(page, "Table")
    for bots in (1, 2):
        page.wait_for_timeout(400)
        page.get_by_label("Agent").select_option("basic")
        button(page, "Add agent").click()
        expect(page.locator("#bots button")).to_have_count(bots)
    page.locator("#bots button").first.dblclick(delay=100)
    settle(page)
    expect(page.locator("#bots button")).to_have_count(1)


def test_the_bet_is_the_players_and_the_buttons_stay_put(visit, table):
    page = visit(table)
    amount = page.locator("#amount")
    for name, value in [("Add 25", 25), ("Add 5$", 30), ("Undo", 25), ("Clear", 0), ("Repeat", 10)]:
        press(page, name)
        expect(amount).to_have_value(str(value))
    page.keyboard.type("40\n")
    expect(cards(page)).to_have_count(2)
    places = page.evaluate(BOXES, "#moves button")
    press(page, "Hit")
    expect(button(page, "Surrender")).to_be_disabled()
    assert [box | {"name": ""} for box in page.evaluate(BOXES, "#moves button")] == [
        box | {"name": ""} for box in places
    ]
    press(page, "Stand")
    expect(amount).to_have_value("40")
    press(page, "Clear")
    press(page, "Watch")
    expect(page.locator("#mine .plate")).to_contain_text(re.compile("560.*stand-in"))


def check_all_is_in_sight(page):
    settle(page)
    size = page.viewport_size
    labels = "#felt :is(.cards, .total, .outcome, .plate, .holder, .hand .stake)"
    boxes = page.evaluate(BOXES, f"{labels}, #status, #feedback, #actions :is(button, input)")
    assert len(boxes) > 10
    for box in boxes:
        assert 0 <= box["left"] <= box["right"] <= size["width"], box
        assert 0 <= box["top"] <= box["bottom"] <= size["height"], box
    for one, other in itertools.combinations(boxes, 2):
        across = min(one["right"], other["right"]) - max(one["left"], other["left"])
        down = min(one["bottom"], other["bottom"]) - max(one["top"], other["top"])
        assert min(across, down) <= 1, (one, other)


@pytest.mark.parametrize(("width", "height"), SIZES)
def test_a_small_touch_screen_shows_the_whole_game(visit, table, width, height):
    page = visit(table, viewport={"width": width, "height": height}, has_touch=True, is_mobile=True)
    for name in ("Deal", "Split", "Stand", "Split", "Split", "Stand", "Stand", "Stand"):
        press(page, name, tap=True)
        check_all_is_in_sight(page)
    expect(page.locator("#mine .outcome")).to_have_count(4)
    page.get_by_role("tab", name="Table").tap()
    expect(page.get_by_label("Your name")).to_be_in_viewport(ratio=1)
    for bots in range(1, 7):
        button(page, "Add agent").evaluate("add => add.click()")
        expect(page.locator("#bots button")).to_have_count(bots)
        expect(button(page, "Add agent")).to_be_visible()
    button(page, "Back up to the game").tap()
    press(page, "Deal", tap=True)
    check_all_is_in_sight(page)
