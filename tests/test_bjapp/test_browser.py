"""End-to-end tests of the web table in Chromium."""

import re

from browsing import button, my_cards, needs_browser, open_tab, pause, press, wait_for_replies
from playwright.sync_api import expect
from support import STRATEGY, web_server

pytestmark = needs_browser
COUNT_LINES_JS = """elements => elements.map((element) => {
    const range = new Range();
    range.selectNodeContents(element);
    return range.getClientRects().length;
})"""
RECORD_BALANCES_JS = """() => {
    window.balances = [];
    const record = () => balances.push(document.querySelector("#my-seat .balance").textContent);
    new MutationObserver(record).observe(document.querySelector("#my-seat"), { childList: true });
}"""


def test_a_full_round_with_hints(visit):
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
        expect(page.locator("#feedback")).to_contain_text("14 wins only if the dealer's 10 busts")
        expect(page.locator(".bars")).to_be_hidden()
        page.get_by_text("Why?").click()
        expect(page.locator(".bars li")).to_have_count(3)
        open_tab(page, "Chart")
        expect(page.locator("#chart [aria-current]")).to_have_text("H")
        pause(page)
        page.get_by_role("button", name="Hit").dblclick(delay=60)
        expect(my_cards(page)).to_have_count(3)
        page.keyboard.press("h")
        expect(my_cards(page)).to_have_count(4)
        page.evaluate(RECORD_BALANCES_JS)
        page.keyboard.press("Enter")
        expect(page.locator("#result")).to_have_text("You win 60. Your 18 beats the dealer's 17.")
        expect(page.locator("#my-seat .balance")).to_have_text("10,060")
        assert page.evaluate("balances") == ["9,940"]  # the old balance stays during the deal
        expect(page.locator("#amount")).to_have_value("60")  # the last bet, not the suggested one
        open_tab(page, "Review")
        expect(page.locator("#review")).to_contain_text("100%")
        expect(page.locator(".graph polyline")).to_have_count(3)


def test_splits_a_double_a_reload_and_insurance_on_a_phone(visit):
    with web_server("--cards", "8 6 8 10 8 8 3 K 10 10 10 10  10 A 9 K") as link:
        page = visit(link, viewport={"width": 360, "height": 700}, has_touch=True, is_mobile=True)
        for name in ("Deal", "Split", "Split", "Split", "Double"):
            press(page, name)
        expect(page.locator("#status")).to_contain_text("Hand 2 of 4")
        before = page.locator("#my-seat").inner_html()
        page.reload()
        expect(page.locator("#status")).to_contain_text("Hand 2 of 4")
        assert page.locator("#my-seat").inner_html() == before
        assert page.evaluate("document.documentElement.scrollWidth") == 360
        for name in ("Stand", "Stand", "Stand"):
            press(page, name)
        expect(page.locator("#result")).to_contain_text("You win 50")
        press(page, "Deal")
        expect(page.locator("#moves .suggested")).to_contain_text("Decline")
        expect(page.locator("#status")).to_contain_text("Insurance for 5? It wins 10")
        assert page.evaluate("document.getAnimations().length") == 0
        press(page, "Insure")
        expect(page.locator("#result")).to_contain_text(
            "You break even: the hand -10, insurance +10"
        )
        expect(page.locator("#feedback")).to_contain_text("was to decline insurance")


def test_two_browsers_at_one_table(visit):
    name = "<img src=x> Ü"
    with web_server("--cards", "10 10 10 6 10 9 8 10 10") as link:
        ana = visit(link, viewport={"width": 1366, "height": 650})
        ana.get_by_role("button", name="Invite friends").click()
        ben = visit(ana.locator("#link").input_value())
        ana.get_by_label("Your name").fill(name)
        ana.get_by_role("button", name="Save name").click()
        ana.get_by_label("Agent").select_option("basic")
        assert button(ana, "Add agent").evaluate("b => (b.click(), b.textContent)") == "Adding…"
        expect(ben.locator("#other-seats bdi")).to_have_text([name, re.compile("basic")])
        press(ana, "Deal")
        expect(ben.locator("#countdown")).to_contain_text(" s")
        press(ben, "Deal")
        expect(ben.locator("#status")).to_contain_text(f"Waiting for \u2068{name}\u2069")
        expect(ben.locator("#moves .suggested")).to_have_count(0)
        expect(ana.locator("#moves .suggested small")).to_be_in_viewport(ratio=1)
        press(ana, "Stand")
        press(ben, "Stand")
        for page in (ana, ben):
            expect(page.locator(".outcome")).to_have_text(["Win +10"] * 3)
        open_tab(ben, "Table")
        button(ben, "Leave table").click()
        expect(ben.locator("#other-seats .seat")).to_have_count(2)
        ben.get_by_role("button", name="Leave", exact=True).click()
        expect(ana.locator("#other-seats .seat")).to_have_count(1)
        press(ben, "Go back")
        expect(ana.locator("#other-seats .seat")).to_have_count(2)


def test_drills_rules_and_coaching(visit):
    with web_server("--seed", "1") as link:
        page = visit(link)
        page.get_by_label("Hide the count").check()
        expect(page.locator("#count")).to_contain_text("Hidden")
        open_tab(page, "Drills")
        page.get_by_role("button", name="Soft totals").click()
        page.locator("#question").get_by_role("button", name="Hit").click()
        expect(page.locator("#drill-result")).to_contain_text("Basic strategy for soft")
        page.get_by_role("button", name="True count").click()
        expect(page.locator("#drill-prompt")).to_contain_text("decks left")
        running, decks = re.findall(r"[-+]?\d[\d.]*", page.locator("#drill-prompt").inner_text())
        page.keyboard.type(f"{float(running) / float(decks):.1f}\n")
        expect(page.locator("#drill-result")).to_contain_text("Right")
        button(page, "Running count").click()
        expect(page.locator("#drill-clock")).to_be_visible()
        open_tab(page, "Chart")
        page.wait_for_timeout(1000)
        open_tab(page, "Drills")
        assert page.locator("#drill-clock").evaluate("bar => bar.max - bar.value") >= 1
        page.get_by_label("Speed").select_option("1")
        expect(page.locator("#drill-cards figcaption")).to_have_text(re.compile(r"\d of 10"))
        expect(page.locator("#drill-cards .card")).to_have_count(1)
        page.locator("#drill-answer").fill("99")
        page.keyboard.press("Enter")
        expect(page.locator("#drill-cards .card")).to_have_count(10)
        pause(page)
        open_tab(page, "Table")
        page.get_by_label("Preset").select_option("vegas")
        page.get_by_text("Set them one by one").click()
        page.get_by_label("What a blackjack pays").fill("5:1")
        page.get_by_role("button", name="Use these rules").click()
        expect(page.locator("#rules-error")).to_contain_text("“What a blackjack pays” must be")
        expect(page.get_by_label("What a blackjack pays")).to_have_value("5:1")
        expect(page.get_by_label("The dealer hits soft 17")).to_be_checked()  # no edit is lost
        pause(page)
        page.get_by_label("What a blackjack pays").fill("6:5")
        page.get_by_role("button", name="Use these rules").click()
        expect(page.locator("#sign")).to_contain_text(re.compile("6 to 5.*hits soft 17", re.DOTALL))
        expect(page.locator("#advice")).to_contain_text("Advice from advisor")
        expect(page.locator("#drill-prompt")).to_have_count(0)
        page.get_by_label("As players write them").fill("2D H17 S17")
        page.keyboard.press("Enter")
        expect(page.locator("#shorthand-error")).to_contain_text("'S17' contradicts 'H17'")
        page.get_by_label("As players write them").fill("2d es10 obo")
        page.keyboard.press("Enter")
        expect(page.locator("#current-rules")).to_contain_text(
            re.compile("2 decks.*original bets only")
        )
        expect(page.locator("[name=surrender]")).to_have_value("early-10")
        expect(page.locator("[name=original_bets_only]")).to_be_checked()


def test_beginner_mode_and_then_a_custom_strategy(visit, tmp_path):
    with web_server("--cards", "A 9 7 10 5 K  10 10 10 10") as link:
        page = visit(link)
        press(page, "I'm a beginner")
        press(page, "Deal")
        expect(page.locator("#status")).to_contain_text("Suggested: hit (take a card)")
        expect(page.locator("#my-seat .total")).to_have_text("8 or 18")
        for name in ("Chart", "Coach"):
            open_tab(page, name)
            text = page.locator("body").inner_text()
            assert not re.findall(
                r"(?i)the count|true|soft|hard|bust|shoe|\bpot\b|edge|advisor", text
            )
        page.get_by_label("Beginner").uncheck()
        broken = tmp_path / "broken.toml"
        broken.write_text('plays = [\n"16 v 10: stand frm 0"]')
        page.get_by_label("Load my strategy").set_input_files(broken)
        expect(page.locator("#strategy-error")).to_contain_text("line 2")
        page.get_by_label("Load my strategy").set_input_files(STRATEGY)
        expect(page.locator("#feedback")).to_contain_text("one spot for each player")
        press(page, "Stand")
        expect(page.locator("#amount")).to_have_value("15")  # the smallest bet of its ramp
        page.locator("#amount").fill("10")
        press(page, "Deal")
        expect(page.locator("#feedback")).to_contain_text("says to bet 15, not to bet 10")


def test_a_restart_is_announced_and_keeps_the_chips_the_settings_and_the_history(visit):
    with web_server() as link:
        page = visit(link)
        page.get_by_label("Grade me against").select_option("count")
        press(page, "Deal")
        wait_for_replies(page)
        while page.locator("#moves").is_visible():
            press(page, "(Stand|Decline)")
            wait_for_replies(page)
        chips = page.locator("#my-seat .balance").inner_text()
        link.server.terminate()
        expect(page.locator("#connection")).to_contain_text("stopped the server")
        expect(button(page, "Deal")).to_be_disabled()
    with web_server(port=int(re.search(r":(\d+)", link)[1])):
        expect(page.locator("#feedback")).to_contain_text("That table has closed")
        expect(page.locator("#level")).to_have_value("count")
        expect(page.locator("#my-seat .balance")).to_have_text(chips)
        open_tab(page, "Review")
        expect(page.locator("#review")).to_contain_text(re.compile("All your playRounds1"))


def test_a_beginner_on_a_phone_is_told_the_rules_and_can_read_them_again(visit):
    with web_server("--cards", "10 10 6 10") as link:
        page = visit(link, viewport={"width": 375, "height": 630}, has_touch=True, is_mobile=True)
        press(page, "I'm a beginner")
        card = page.locator("#how-to-play")
        expect(card).to_contain_text(re.compile("nearer to 21.*ace is 1 or 11.*17 or more"))
        expect(card).to_be_in_viewport(ratio=1)
        assert card.evaluate("card => parseFloat(getComputedStyle(card).fontSize)") >= 14
        press(page, "Deal")
        expect(card).to_be_hidden()
        press(page, "Stand")
        expect(page.locator("#result")).to_have_text("You lose 10. Dealer's 20 beats your 16.")
        expect(page.locator("#feedback")).to_contain_text("chips on average")
        pause(page)
        button(page, "How to play").tap()
        expect(card).to_be_visible()
        press(page, "Got it")
        expect(card).to_be_hidden()


def test_the_chart_lights_its_printed_cell_while_the_count_is_hidden(visit):
    cards = "10 3 2 10 10 2 2 3 3 2 3 4 6 2 4 6 10 3 2 10 10"
    flags = ("--rules", "vegas", "--level", "count", "--hints", "off", "--hide-count")
    with web_server(*flags, "--cards", cards, "--seed", "0") as link:
        page = visit(link)
        open_tab(page, "Chart")
        lit = []
        for moves in (["Stand"], ["Hit"] * 4 + ["Stand"], []):
            wait_for_replies(page)
            if page.locator("#quiz").is_visible():
                press(page, "Skip")
            press(page, "Deal")
            lit.append(page.locator("#chart [aria-current]").inner_text())
            for move in moves:
                press(page, move)
        assert lit[0] == lit[2] == "H*"


def test_the_countdown_restarts_with_each_turn_and_leaving_is_refused_at_once(visit):
    with web_server("--cards", "10 10 10 9 9 8") as link:
        ana = visit(link)
        ben = visit(f"{link.bare}?table=host")
        for page in (ana, ben):
            press(page, "Deal")
        expect(ben.locator("#countdown")).to_have_text(re.compile("^2[0-6] s"))
        press(ana, "Stand")
        expect(ben.locator("#status")).to_contain_text("Your move")
        expect(ben.locator("#countdown")).to_have_text(re.compile("^(30|2[7-9]) s"), timeout=2000)
        open_tab(ben, "Table")
        button(ben, "Leave table").click()
        expect(ben.locator("#toast")).to_contain_text("Finish the round")
        expect(ben.locator("#leave-dialog")).to_be_hidden()


def test_the_host_hands_out_a_link_replaces_it_and_frees_the_seat(visit):
    with web_server() as link:
        host, laptop = visit(link), visit(f"{link.bare}?table=host")
        open_tab(host, "Table")
        host.get_by_text("Every profile's link").click()
        host.get_by_label("Profile", exact=True).select_option("Guest 1")
        own_link = laptop.locator("#own-link").input_value()
        expect(host.locator("#profile-link")).to_have_value(own_link)
        expect(laptop.locator("#links")).to_have_attribute("hidden", "")
        phone = visit(own_link)
        expect(phone.locator("#my-seat bdi")).to_have_text("Guest 1")
        button(host, "Replace").click()
        for page in (laptop, phone):
            expect(page.locator("#connection")).to_contain_text("replaced your profile's link")
        phone.goto(own_link)
        expect(phone.locator("#refusal")).to_contain_text("This link does not work")
        pause(host)
        button(host, "Remove .Guest 1").click()
        expect(host.locator("#other-seats .seat")).to_have_count(0)
        host.context.new_page().goto(host.locator("#profile-link").input_value())
        expect(host.locator("#my-seat bdi")).to_have_text("Guest 1")  # the open tab follows


def test_a_right_to_left_name_does_not_split_the_countdown(visit):
    with web_server("--seed", "0", "--profile", "שרה") as link:
        _, friend = visit(link), visit(f"{link.bare}?table=host")
        press(friend, "Deal")
        expect(friend.locator("#countdown")).to_be_visible()
        assert friend.locator("#countdown").evaluate("clock => clock.getClientRects().length") == 1


def test_every_mistake_a_blackjack_and_the_bet_in_its_circle_are_shown(visit):
    flags = ("--hide-count", "--hints", "after", "--seed", "0")
    with web_server(*flags, "--cards", "6 6 5 10 2 10  A 9 K 9") as link:
        page = visit(link, viewport={"width": 375, "height": 667})
        for name in ("Deal", "Hit", "Hit"):
            press(page, name)
        expect(page.locator(".mistake")).to_contain_text(["hard 11 v 6", "hard 13 v 6"])
        expect(page.locator(".mistake").last).to_be_in_viewport(ratio=1)
        press(page, "Add 25")
        expect(page.locator("#my-seat .spot")).to_contain_text("35")
        press(page, "Deal")
        expect(page.locator("#result.blackjack")).to_contain_text("Blackjack! You win 52.50")
        expect(page.locator(".won .outcome.blackjack")).to_be_visible()
        percent = "import('/static/format.js').then((f) => f.formatPercent(370 / 371))"
        assert page.evaluate(percent) == "99%"


def test_a_strategy_for_another_table_offers_that_table(visit, tmp_path):
    plays = [f"{total} v 10: surrender from {17 - total}" for total in (13, 14, 15)]
    (tmp_path / "plan.toml").write_text(f'rules = "vegas"\nplays = {plays}\nbets = 15')
    with web_server("--count", "hi-lo") as link:
        page = visit(link)
        expect(page.locator("#level option")).to_have_count(3)  # Safari would show a hidden one
        assert page.get_by_label("Load my strategy").get_attribute("accept") is None
        page.get_by_label("Load my strategy").set_input_files(tmp_path / "plan.toml")
        expect(page.locator("#feedback")).to_contain_text("3 of its plays can never happen")
        expect(page.locator("#amount")).to_have_value("15")
        press(page, "Switch to my strategy's table")
        expect(page.locator("#subtitle")).to_contain_text("vegas")
        expect(page.locator("#feedback")).not_to_contain_text("never happen")
        expect(page.locator("#use-own-rules-in-panel")).to_be_hidden()


def test_the_wording_of_the_panel(visit):
    flags = ("--rules", "1D", "--count", "ko", "--bankroll", "9000", "--max-bet", "5000")
    with web_server(*flags, "--cards", "10 10 7 10  K Q Q K  K Q K Q  10 4 2 10") as link:
        page = visit(link, viewport={"width": 1280, "height": 800})
        expect(page.locator("#count")).to_contain_text("KO starts at 0")
        for bet in ("1613", "10", "10"):
            page.locator("#amount").fill(bet)
            press(page, "Deal")
            press(page, "Stand")
            wait_for_replies(page)
        press(page, "Deal")
        open_tab(page, "Chart")
        expect(page.locator("#chart .notice")).to_contain_text(
            re.compile("hit.*cards left in the shoe")
        )
        open_tab(page, "Review")
        expect(page.locator("#review .stats dd")).to_have_count(12)
        assert set(page.locator("#review .stats dd").evaluate_all(COUNT_LINES_JS)) == {1}
        open_tab(page, "Coach")
        page.get_by_label("Hints").select_option("after")
        expect(page.locator("#advice")).to_contain_text("Advice comes after a mistake")
