"""Tests of the web table's server, which runs in this process without a network."""

import base64
import contextlib
import json
import re
import sqlite3
import time

import pytest
from serving import Tab
from starlette.websockets import WebSocketDisconnect
from support import ROOT, STRATEGY

from bjapp.storage.store import Store
from bjapp.web.room import ServerLimits
from bjenv.game.rules import RULE_SPECS


def deal_to_two_players(client):
    ana = client.tab("ana")
    ben = client.tab("ben", f"table={ana.code}")
    assert (ana.send("bet", amount="10"), ben.send("bet", amount="20")) == (None, None)
    ana.sync()
    return ana, ben


def test_nothing_sent_depends_on_the_hole_card_or_the_shoe(serve):
    def states_sent(unseen):
        client = serve(f"8s 9s Ah 8d 7c {unseen[0]} 3c 10d 2s {unseen[1]}")
        ana, ben = deal_to_two_players(client)
        states = []
        for tab, move in [(ana, "decline"), (ben, "insure"), (ana, "split"), (ana, "double")]:
            assert tab.send("move", move=move) is None
            states += [json.loads(json.dumps(player.sync())) for player in (ana, ben)]
        for state in states:  # these are random, and have nothing to do with cards
            del state["setup"]["invitation"], state["setup"]["code"], state["table"]["step"]
            del state["setup"]["own_link"], state["handled"], state["countdown"], state["type"]
        assert states[-1]["table"]["hole_card"]
        return states

    assert states_sent(["2h", "Kh Qh"]) == states_sent(["9d", "4s 4d"])


def test_each_player_sees_only_their_own_advice(serve):
    ana, ben = deal_to_two_players(serve())
    assert ana.state["you"]["cell"] == "hard 12 v 6"
    assert ana.state["advice"]["suggestion"] == "stand"
    assert ben.state["advice"] is None
    ana.set_coaching(level="count", hints="after", hide_count=True)
    assert (ana.state["advice"], ana.state["count"]) == (None, None)


def test_a_refused_message_changes_nothing(serve):
    client = serve()
    ana, ben = deal_to_two_players(client)
    (room,) = client.lobby.rooms.values()
    before, step = room.game.table._tables.tobytes(), room.step
    assert "not your turn" in ben.send("move", move="hit")
    assert "Malformed" in ben.send("move", move="hit", seat=0)
    assert "cannot split" in ana.send("move", move="split")
    assert "moved on" in ana.send("move", move="hit", step=step - 1)
    assert "closed" in ana.send("bet", amount="50")
    assert "out of chips" in ana.send("start_again")
    assert "Finish the round" in ana.send("leave")
    assert "first player" in ben.send("add_bot", agent="basic")
    assert "round is over" in ana.send("rules", preset="vegas", changes={})
    for text in ("", "[]", "{", '{"type": "move", "id": "1", "step": "1", "move": 1}', "[" * 4000):
        ana.socket.send_text(text)
        assert "Malformed" in ana.wait_until(lambda: False)
    for send, content in ((ana.socket.send_text, "x" * 5000), (ana.socket.send_bytes, b"x")):
        send(content)
        assert "at most 4096 bytes" in ana.wait_until(lambda: False)
    assert (room.game.table._tables.tobytes(), room.step) == (before, step)
    assert len(client.lobby.rooms) == 1


def test_an_invalid_choice_is_refused_with_the_valid_ones(serve):
    ana = serve().tab("ana")
    assert "before, after" in ana.set_coaching(hints="always")
    assert "basic, count" in ana.set_coaching(level="expert")
    assert "hands, hard" in ana.send("drill", kind="poker")
    assert "Load a strategy file" in ana.set_coaching(level="own")
    assert (ana.sync()["coaching"]["level"], ana.state["drill"]) == ("basic", None)


def test_the_rules_form_has_a_field_for_every_rule(serve):
    state = serve().tab("ana").state
    assert list(state["menu"]["help"]) == list(state["setup"]["rules"]) == list(RULE_SPECS)


def test_a_repeated_message_acts_once(serve):
    ana = serve("2 6 3 10 2 2 2").tab("ana")
    for _ in range(2):
        ana.socket.send_json({"type": "add_bot", "id": "same", "agent": "basic"})
    assert len(ana.sync()["table"]["seats"]) == 2
    ana.send("remove", name="bot:basic")
    assert "already left" in ana.send("remove", name="bot:basic")
    ana.send("bet", amount="10")
    step = ana.state["table"]["step"]
    assert [bool(ana.send("move", move="hit", step=step)) for _ in range(2)] == [False, True]
    assert len(ana.state["table"]["seats"][0]["hands"][0]["cards"]) == 3


def test_a_page_cannot_load_an_agent_from_a_file(serve):
    ana = serve().tab("ana")
    assert "one of" in ana.send("add_bot", agent="agents/weights/advisor-pot.safetensors")


def test_a_slow_player_times_out_unless_alone(serve):
    client = serve(turn_seconds=0.2, bet_seconds=0.2)
    alone = client.tab("solo")
    alone.send("bet", amount="10")
    assert (alone.state["table"]["phase"], alone.state["countdown"]) == ("play", None)
    ana = client.tab("ana")
    ben = client.tab("ben", f"table={ana.code}")
    ana.send("bet", amount="10")
    assert ana.state["countdown"] is not None
    ben.wait_until(lambda: ben.state["you"]["away"])
    assert "sit out" in ben.notices
    ben.send("deal_me_in")
    ana.wait_until(lambda: ana.state["review"]["rounds"] == 1)
    assert (ana.notices, ana.state["table"]["seats"][0]["won"]) == (
        "Time ran out, so you stood.",
        -10,
    )
    assert (ana.state["review"]["decisions"], ben.state["review"]["rounds"]) == (0, 0)
    assert ben.send("bet", amount="10", step=ana.state["table"]["step"]) is None
    ana.wait_until(lambda: ana.state["table"]["round"] == 2)
    assert "Your last round: Dealer" in ana.notices


def test_host_and_origin_are_checked(serve):
    client = serve()
    assert client.get("/").status_code == 200
    assert client.get("/", headers={"host": "rebound.example"}).status_code == 403
    for headers in ({"origin": "http://other.example"}, {"origin": "http://127.0.0.1:9"}):
        with pytest.raises(WebSocketDisconnect):
            client.tab("ana", **headers)
    assert client.tab("ana", origin="http://127.0.0.1").state["you"]["place"] == 0


def test_on_a_network_every_request_needs_the_key(serve):
    client = serve(host="0.0.0.0")
    client.store.open_profile("Player", 4200)
    for path in ("/", "/?key=guess", "/?key=é", "/static/main.js"):
        assert client.get(path).status_code == 403
    with pytest.raises(WebSocketDisconnect):
        client.tab("stranger")
    friend = client.tab("friend", f"key={client.access.invitation_key}")
    host = client.host()
    assert host.state["you"]["name"] == "Player"
    for secret in (client.access.host_key, host.state["setup"]["own_link"]):
        assert secret not in json.dumps([friend.sync(), friend.received])
    assert client.get(f"/?key={client.access.invitation_key}").status_code == 200
    assert client.get("/static/main.js").status_code == 200


def test_limits_have_clear_refusals(serve):
    client = serve(max_tables=1, message_burst=8, messages_per_second=0.001)
    ana = client.tab("ana")
    with pytest.raises(WebSocketDisconnect) as refusal:
        client.tab("ben")
    assert "limit of 1 tables" in refusal.value.reason
    answers = [ana.send("add_bot", agent="basic") for _ in range(9)]
    assert answers[:8] == [None] * 6 + ["That table is full."] * 2
    assert "Too many messages" in answers[8]
    with pytest.raises(WebSocketDisconnect) as refusal:
        [ana.send("history") for _ in range(ServerLimits.max_rate_limited + 2)]
    assert "too many messages" in refusal.value.reason


def test_an_idle_table_is_settled_and_cleared(serve):
    client = serve("10 6 10 10 10")
    ana = client.tab("ana")
    ana.send("bet", amount="10")
    client.lobby.rooms[ana.code].active_at = time.monotonic() - 4000
    client.portal.call(client.lobby.clear_idle)
    with pytest.raises(WebSocketDisconnect) as refusal:
        ana.wait_until(lambda: False)
    assert "idle" in refusal.value.reason
    assert client.lobby.rooms == {}
    assert "You win 10" in client.tab("ana", f"was={ana.code}").notices
    assert client.store.find("Guest 1").chips == 1_001_000


def test_a_guest_who_comes_first_is_not_the_host(serve):
    client = serve(host_name="Hannah")
    early = client.tab("early", "table=host")
    assert "name is taken" in early.send("name", name="hannah")
    host = client.tab("host", f"key={client.access.host_key}")
    assert (host.names, host.state["setup"]["owner"]) == (["Guest 1", "Hannah"], True)


def test_the_link_for_others_leads_to_the_host(serve):
    client = serve(host="0.0.0.0")
    host = client.tab("host", f"key={client.access.host_key}")
    friend = client.tab("friend", client.access.invitation("host").split("?")[1])
    assert (
        friend.code == host.code == client.tab("other", f"key={client.access.invitation_key}").code
    )
    cookies = client.get(f"/?key={client.access.invitation_key}").headers.get_list("set-cookie")
    assert ["Max-Age" in cookie for cookie in cookies] == [True, True]  # they outlive the browser
    assert "has expired" in serve(host="0.0.0.0").get(f"/?key={client.access.invitation_key}").text


def test_localhost_and_its_address_are_one_player(serve):
    client = serve()
    page = client.get("http://localhost/?table=x")
    assert (page.url.host, page.url.params["table"]) == ("127.0.0.1", "x")


def fill_table_with_one_offline(client):
    host = client.host()
    client.load("gone")
    for _ in range(5):
        host.send("add_bot", agent="basic")
    with client.connect("gone", f"table={host.code}") as socket:
        Tab(socket).send("bet", amount="30")
    host.wait_until(lambda: host.state["table"]["seats"][6]["offline"])
    return host


def test_a_seat_is_held_for_a_player_who_drops(serve):
    client = serve(None, reconnect_seconds=0)
    host = fill_table_with_one_offline(client)
    assert "a seat is held" in host.send("add_bot", agent="basic")
    newcomer = client.tab("new", f"table={host.code}")
    assert "could not join: that table is full" in newcomer.notices
    returning = client.tab("gone", f"was={host.code}")
    assert (returning.code, returning.state["table"]["seats"][6]["bet"]) == (host.code, 30)
    host.send("remove", name="bot:basic")
    assert newcomer.send("go_back") is None
    assert (newcomer.code, newcomer.notices) == (host.code, "")


def test_the_loss_of_a_seat_is_explained(serve):
    client = serve(None, seat_hold_seconds=0)
    host = fill_table_with_one_offline(client)
    client.tab("new", f"table={host.code}")
    returning = client.tab("gone", f"was={host.code}")
    assert "your seat was freed for another player" in returning.notices
    assert returning.state["table"]["seats"][0]["chips"] == "10,000"


def test_a_player_who_missed_a_bet_can_ask_to_be_dealt_in(serve):
    client = serve("A 5 K 5", bet_seconds=0.05)
    ana = client.tab("ana")
    ben = client.tab("ben", f"table={ana.code}")
    ana.send("bet", amount="10")
    ben.wait_until(lambda: ben.state["you"]["away"])
    ben.send("deal_me_in")
    assert ana.sync()["table"]["seats"][1]["awaited"]
    ben.send("leave")
    assert (ben.code != ana.code, ben.state["you"]["way_back"]) == (True, True)
    ben.send("go_back")
    assert ben.code == ana.code


def test_renaming_keeps_a_placed_bet_and_a_bet_of_0_watches(serve):
    client = serve()
    ana = client.tab("ana")
    ben = client.tab("ben", f"table={ana.code}")
    ana.send("bet", amount="max")
    ana.send("name", name="Ana")
    assert (ana.names[0], ana.state["table"]["seats"][0]["bet"]) == ("Ana", 500)
    ben.send("bet", amount="0")
    assert [len(seat["hands"]) for seat in ben.state["table"]["seats"]] == [1, 0]


def test_nothing_sent_reveals_a_hidden_count(serve):
    def state_after(cards):
        ana = serve(cards).tab("ana")
        ana.set_coaching(hide_count=True, level="perfect")
        for _ in range(3):
            ana.play_round()
        state = ana.sync()
        state["history"].pop("sittings")
        return [state[part] for part in ("you", "count", "chart", "review", "history", "coaching")]

    lows, tens = "6 5 5 6 6 " * 3, "K Q 9 Q " * 3
    low, high = state_after(lows), state_after(tens)
    for state in (low, high):
        state[0].pop("feedback")
        state[3:5] = [(part["skill"], len(part.get("path", [[0, 0]])[-1])) for part in state[3:5]]
    assert low == high
    assert (low[0]["suggested_bet"], low[3], low[4]) == (None, (None, 2), (None, 2))


def test_a_restart_keeps_the_table_the_coaching_and_the_history(serve, home):
    first = serve("10 6 10 10 10  10 6 2", store=Store(home / "play.sqlite3"), host_name="Hannah")
    host = first.tab("host", f"key={first.access.host_key}")
    host.play_round()
    host.send("name", name="Han")
    host.send("drill", kind="hard")
    host.send("answer", answer="stand")
    host.send("rules", preset="pot", changes={})
    assert "Bets are now 1 to 1,000,000,000" in host.notices
    assert host.state["drill"] is None  # its question was for the old rules
    files = {"mine.toml": base64.b64encode(STRATEGY.read_bytes()).decode()}
    host.send("strategy", files=files)
    host.set_coaching(hints="after")
    while not host.state["you"]["legal"]:
        host.send("bet", amount="25")
    rounds = host.sync()["history"]["rounds"]
    first.store.close()
    second = serve(store=Store(home / "play.sqlite3"), host_name="Hannah")
    returning = second.tab("host", f"key={second.access.host_key}&was={host.code}")
    assert "That table has closed" in returning.notices
    assert "its stake of 25 came back" in returning.notices
    coaching = returning.state["coaching"]
    assert (returning.state["setup"]["preset"], coaching["own"], coaching["hints"]) == (
        "pot",
        "mine",
        "after",
    )
    history = returning.state["history"]
    assert (returning.names, history["rounds"], history["drills"][0]["asked"]) == (
        ["Han"],
        rounds,
        1,
    )


def test_a_page_cannot_name_a_chart_on_the_server(serve, tmp_path):
    (tmp_path / "chart.csv").write_text("12,H,H,H,H,H,H,H,H,H,H")
    strategy = base64.b64encode(f"chart = '{tmp_path / 'chart.csv'}'".encode()).decode()
    ana = serve().tab("ana")
    assert "'chart.csv' together" in ana.send("strategy", files={"a.toml": strategy})
    chart = base64.b64encode(b"12" + b",H" * 10 + b"\n" * 9000).decode()
    assert ana.send("strategy", files={"a.toml": strategy, "Chart.CSV": chart}) is None
    assert ana.state["chart"]["title"] == "Your strategy: a"


def test_a_locked_store_stalls_no_table_and_loses_no_round(serve, home, monkeypatch):
    monkeypatch.setattr("bjapp.storage.write_queue._LOCK_SECONDS", 0.05)
    client = serve("10 10 8 10 " * 4, store=Store(home / "play.sqlite3"))
    ana, ben = client.tab("ana"), client.tab("ben")
    with contextlib.closing(sqlite3.connect(home / "play.sqlite3")) as other:
        other.execute("BEGIN EXCLUSIVE")
        for tab in (ana, ben, ana):
            tab.play_round()
        ana.wait_until(lambda: ana.state["unsaved"])
        assert ana.state["unsaved"] == "is locked by another program"
        assert ana.state["table"]["seats"][0]["chips"] == "9,980"
        assert "try again in a moment" in ben.send("name", name="Ben")
    ana.wait_until(lambda: not ana.state["unsaved"])
    assert [profile.chips for profile in client.store.profiles()] == [999_000, 998_000, 10**6]


def test_a_player_who_sits_out_has_no_countdown_and_puts_nobody_on_it(serve):
    client = serve("10 6 2 10 " * 3)
    ana = client.tab("ana")
    ben, cy = (client.tab(name, f"table={ana.code}") for name in ("ben", "cy"))

    def timed():
        return [tab.sync()["countdown"] is not None for tab in (ana, ben, cy)]

    ben.send("bet", amount="0")
    assert timed() == [False, False, False]
    ana.send("bet", amount="10")
    assert timed() == [True, False, True]
    cy.send("bet", amount="0")
    assert (timed(), cy.state["you"]["away"]) == ([False, False, False], True)
    cy.send("deal_me_in")
    assert timed() == [True, False, True]


def test_a_friend_who_missed_a_bet_keeps_nobody_on_the_clock(serve):
    client = serve("10 6 2 10", bet_seconds=0.05)
    ana = client.tab("ana")
    client.tab("ben", f"table={ana.code}")
    ana.send("bet", amount="10")
    ana.wait_until(lambda: ana.state["you"]["legal"])
    assert ana.state["countdown"] is None


def test_a_latecomer_gets_a_whole_countdown_but_cannot_stall_the_table(serve):
    client = serve(bet_seconds=1000)
    ana = client.tab("ana")
    client.tab("ben", f"table={ana.code}")
    ana.send("bet", amount="10")
    room = client.lobby.rooms[ana.code]
    room.deadline -= 900
    cy = client.tab("cy", f"table={ana.code}")
    assert cy.state["countdown"] > 900
    deadline = room.deadline
    cy.send("bet", amount="10")
    cy.send("take_back")
    assert room.deadline == deadline


def test_the_host_can_free_the_seat_of_a_player_who_is_offline(serve):
    client = serve(None)
    host = fill_table_with_one_offline(client)
    other = client.tab("other")
    client.load("away")
    with client.connect("away", f"table={other.code}") as socket:
        Tab(socket)
    assert "Only the host can" in other.send("remove", name="Guest 3")
    assert "who is offline" in host.send("remove", name="Player")
    assert host.send("remove", name="Guest 1") is None
    assert "Guest 1" not in host.names
    returning = client.tab("gone", f"was={host.code}")
    assert "your seat was freed" in returning.notices
    assert returning.state["table"]["seats"][6]["chips"] == "10,000"


@pytest.mark.parametrize("rules", ['rules = "vegas"', ""])
def test_a_strategys_own_table_has_limits_that_fit_its_ramp(serve, rules):
    strategy = f'{rules}\n[bets]\n"<= 1" = 5\n"2+" = 2000'
    ana = serve().tab("ana")
    assert (
        ana.send("strategy", files={"a.toml": base64.b64encode(strategy.encode()).decode()}) is None
    )
    changes = {name: str(value) for name, value in ana.state["coaching"]["own_rules"].items()}
    ana.send("rules", preset="standard", changes=changes)
    assert "Bets are now 5 to 2,000" in ana.notices
    assert ana.state["coaching"]["own_rules"] is None


def test_the_welcome_does_not_dismiss_the_notice_of_a_full_table(serve):
    client = serve(None)
    newcomer = client.tab("new", f"table={fill_table_with_one_offline(client).code}")
    newcomer.set_coaching(beginner=True)
    assert "that table is full" in newcomer.notices


def test_a_beginners_history_has_no_jargon(serve):
    ana = serve("A 9 7 10  8 6 8 10 10  10 10 2 10").tab("ana")
    ana.play_round()
    ana.send("drill", kind="soft")
    ana.send("answer", answer="stand")
    ana.set_coaching(beginner=True)
    for _ in range(2):
        ana.play_round()
    state = ana.sync()
    hands = {row["hand"] for row in state["history"]["weakest"]}
    (drilled,) = hands - {"8 or 18 against 9", "8 and 8 against 6", "12 against 10"}
    assert (len(hands), bool(re.fullmatch(r"\d+ or \d+ against \w+", drilled))) == (4, True)
    assert not re.findall("soft|hard|pair| v |bust", str([state["history"], state["review"]]))


def test_an_upload_may_be_several_charts_and_errors_keep_a_files_name(serve):
    def upload(**texts):
        files = {
            name.replace("_", "."): base64.b64encode(t.encode()).decode()
            for name, t in texts.items()
        }
        return ana.send("strategy", files=files)

    ana = serve().tab("ana")
    assert upload(bad_toml="plays = 7").startswith("bad.toml: line 1")
    assert "one strategy file" in upload(a_toml="", b_toml="")
    assert upload(hard_csv="12" + ",S" * 10, soft_csv="13" + ",S" * 10) is None
    rows = [row for rows in ana.state["chart"]["sections"].values() for row in rows]
    stands = {hand for row in rows if row["cells"] == ["S"] * 10 for hand in row["hands"]}
    assert stands >= {"hard 12", "soft 13"}
    book = base64.b64encode((ROOT / "tests/test_agents/inputs/sheet.xlsx").read_bytes())
    assert ana.send("strategy", files={"sheet.xlsx": book.decode()}) is None
    rows = [row for rows in ana.state["chart"]["sections"].values() for row in rows]
    assert [row["cells"][:2] for row in rows if "hard 12" in row["hands"]] == [["H", "S"]]
