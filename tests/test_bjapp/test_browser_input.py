"""Tests that the page sends only what the player chose, and that it fits small screens."""

import itertools
import re

import pytest
from browsing import button, my_cards, needs_browser, open_tab, pause, press, wait_for_replies
from playwright.sync_api import expect
from support import web_server

pytestmark = needs_browser
SMALL_SCREENS = [(844, 340), (375, 553), (853, 533), (320, 568)]
LAST_TEXT_TOP_JS = """element => {
    const range = new Range();
    range.selectNode(element.lastChild);
    return range.getBoundingClientRect().top;
}"""
VISIBLE_BOXES_JS = """selector => [...document.querySelectorAll(selector)]
    .filter((element) => element.checkVisibility())
    .map((element) => {
        const { left, top, right, bottom } = element.getBoundingClientRect();
        return { left, top, right, bottom, name: element.id || element.className };
    })"""


@pytest.fixture(scope="module")
def link():
    """Yield a link that gives each new browser a separate table, with the same cards."""
    flags = ("--rules", "vegas", "--bankroll", "600", "--seed", "1")
    with web_server(*flags, "--cards", "8 10 8 10 2 8 8 9 10 10 10 10") as host_link:
        yield host_link.bare


def current_step(page):
    """Return the table's step, which rises with each deal and move."""
    wait_for_replies(page)
    return int(page.locator("#controls").get_attribute("data-step"))


def test_shortcuts_act_only_in_the_focused_region(visit, link):
    page = visit(link)
    start = current_step(page)
    open_tab(page, "Table")
    page.get_by_text("Set them one by one").click()
    page.get_by_label("The dealer hits soft 17").click()
    page.keyboard.type("\n25\n")
    assert current_step(page) == start
    expect(page.locator("#amount")).to_have_value("10")
    press(page, "Deal")
    for name in ("Chart", "Drills", "Table"):
        open_tab(page, name)
        page.keyboard.type("hs\n" if name != "Chart" else "")
    open_tab(page, "Drills")
    pause(page)
    button(page, "Hard totals").click()
    expect(page.locator("#drill-prompt")).to_be_focused()
    page.keyboard.press("h")
    expect(page.locator("#drill-result")).to_be_visible()
    assert current_step(page) == start + 1
    page.keyboard.press("Escape")
    page.keyboard.press("h")
    expect(my_cards(page)).to_have_count(3)


def test_digits_typed_for_the_quiz_place_no_bet(visit, link):
    page = visit(link)
    page.get_by_label("Hide the count").check()
    press(page, "Deal")
    press(page, "Stand")
    expect(page.locator("#quiz-answer")).to_be_focused()
    start = current_step(page)
    page.keyboard.type("13\n\n", delay=80)
    expect(page.locator("#feedback")).to_contain_text("Not +13")
    assert current_step(page) == start
    expect(page.locator("#suggested-bet")).to_be_hidden()


def test_a_double_press_acts_once(visit, link):
    page = visit(link)
    start = current_step(page)
    page.locator("#amount").fill("max")
    button(page, "Deal").focus()
    page.keyboard.type("\n\n", delay=120)
    assert current_step(page) == start + 1
    expect(page.locator("#game")).to_be_focused()  # so the second Enter could press no move
    press(page, "Stand")
    page.locator("#amount").fill("100")
    press(page, "Deal")
    press(page, "Stand")
    expect(button(page, "Start again")).to_be_visible()
    pause(page)
    start = current_step(page)
    button(page, "Start again").dblclick(delay=100)
    assert current_step(page) == start
    expect(page.locator("#amount")).to_have_value("10")  # not the bet that ruined the player
    open_tab(page, "Table")
    for bots in (1, 2):
        pause(page)
        page.get_by_label("Agent").select_option("basic")
        button(page, "Add agent").click()
        expect(page.locator("#bots button")).to_have_count(bots)
    page.locator("#bots button").first.dblclick(delay=100)
    wait_for_replies(page)
    expect(page.locator("#bots button")).to_have_count(1)


def test_the_bet_form_keeps_its_amount_and_move_buttons_keep_their_positions(visit, link):
    page = visit(link)
    amount = page.locator("#amount")
    for name, value in [("Add 5$", 15), ("Add 25", 40), ("Undo", 15), ("Clear", 0), ("Repeat", 10)]:
        press(page, name)
        expect(amount).to_have_value(str(value))
    page.keyboard.type("40\n")
    expect(my_cards(page)).to_have_count(2)
    positions = page.evaluate(VISIBLE_BOXES_JS, "#moves button")
    press(page, "Hit")
    expect(button(page, "Surrender")).to_be_disabled()
    assert [box | {"name": ""} for box in page.evaluate(VISIBLE_BOXES_JS, "#moves button")] == [
        box | {"name": ""} for box in positions
    ]
    press(page, "Stand")
    expect(amount).to_have_value("40")
    press(page, "Clear")
    press(page, "Watch")
    expect(page.locator("#my-seat .nameplate")).to_contain_text(re.compile("560.*stand-in"))


def test_late_taps_on_a_phone_change_no_bet(visit, link):
    page = visit(link, viewport={"width": 375, "height": 667}, has_touch=True, is_mobile=True)
    press(page, "Deal", tap=True)
    expect(my_cards(page)).to_have_count(2)
    hit, stand, *others = page.evaluate(VISIBLE_BOXES_JS, "#moves button")
    press(page, "Stand", tap=True)
    expect(page.locator("#betting")).to_be_visible()
    start = current_step(page)
    buttons = page.evaluate(VISIBLE_BOXES_JS, "#actions button")
    assert max(box["bottom"] for box in buttons) <= hit["top"] == stand["top"]
    page.evaluate("window.skippedMs -= 60_000")  # however slow this test is, its taps are prompt
    page.touchscreen.tap(others[-1]["left"] + 40, others[-1]["top"] + 20)
    assert current_step(page) == start
    expect(page.locator("#amount")).to_have_value("10")


def test_a_bet_that_is_typed_while_the_cards_land_is_kept_whole(visit, link):
    page = visit(link, reduced_motion="no-preference")
    press(page, "Deal")
    expect(my_cards(page)).to_have_count(2)
    page.keyboard.type("s2")
    expect(page.locator("#betting")).to_be_visible()
    page.keyboard.type("50")
    expect(page.locator("#amount")).to_have_value("250")


def test_a_beginners_narrow_phone_does_not_scroll_sideways_and_says_play_money(visit, link):
    page = visit(link, viewport={"width": 320, "height": 568}, has_touch=True)
    press(page, "I'm a beginner")
    expect(button(page, "How to play")).to_be_visible()
    for name in ("Coach", "Chart", "Review", "Drills", "Table"):
        open_tab(page, name)
        assert page.evaluate("document.documentElement.scrollWidth") == 320
    expect(page.locator("#subtitle")).to_contain_text(re.compile("^Play money only"))
    assert page.locator("#subtitle").bounding_box()["width"] > 110


def assert_visible_without_overlap(page):
    wait_for_replies(page)
    size = page.viewport_size
    labels = "#felt :is(.cards, .total, .outcome, .nameplate, .card-holder, .hand .stake)"
    boxes = page.evaluate(
        VISIBLE_BOXES_JS, f"{labels}, #result, #status, #feedback, #actions :is(button, input)"
    )
    assert len(boxes) > 10
    for box in boxes:
        assert 0 <= box["left"] <= box["right"] <= size["width"], box
        assert 0 <= box["top"] <= box["bottom"] <= size["height"], box
    for first, second in itertools.combinations(boxes, 2):
        overlap_x = min(first["right"], second["right"]) - max(first["left"], second["left"])
        overlap_y = min(first["bottom"], second["bottom"]) - max(first["top"], second["top"])
        assert min(overlap_x, overlap_y) <= 1, (first, second)


@pytest.mark.parametrize(("width", "height"), SMALL_SCREENS)
def test_a_small_touch_screen_shows_the_whole_game(visit, link, width, height):
    page = visit(link, viewport={"width": width, "height": height}, has_touch=True, is_mobile=True)
    for name in ("Deal", "Split", "Stand", "Split", "Split", "Stand", "Stand", "Stand"):
        press(page, name, tap=True)
        assert_visible_without_overlap(page)
    expect(page.locator("#my-seat .outcome")).to_have_count(4)
    page.get_by_role("tab", name="Table").tap()
    expect(page.get_by_label("Your name")).to_be_in_viewport(ratio=1)
    for bots in range(1, 7):
        button(page, "Add agent").evaluate("add => add.click()")
        expect(page.locator("#bots button")).to_have_count(bots)
        expect(button(page, "Add agent")).to_be_visible()
    button(page, "Back up to the game").tap()
    press(page, "Deal", tap=True)
    assert_visible_without_overlap(page)


def test_no_chip_covers_the_amount_of_another_players_bet(visit, link):
    page = visit(link, viewport={"width": 1280, "height": 800})
    open_tab(page, "Table")
    friend = visit(page.locator("#link").input_value())
    friend.locator("#amount").fill("130")
    press(friend, "Deal")
    stake = page.locator("#other-seats .stake")
    expect(stake).to_contain_text("130")
    amount_top = stake.evaluate(LAST_TEXT_TOP_JS)
    chips = page.evaluate(VISIBLE_BOXES_JS, "#other-seats .chip")
    assert max(chip["bottom"] for chip in chips) + 2 <= amount_top  # a chip's edge is 2 px thick
