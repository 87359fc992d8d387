"""The server's side of the web table, in this process and without a network."""

import contextlib
import itertools
import json
import time

import pytest
from starlette.testclient import TestClient
from starlette.websockets import WebSocketDisconnect

from bjapp.coach.advice import Coach
from bjapp.history.store import Store
from bjapp.play.house import House
from bjapp.play.seat import Seat
from bjapp.web.gate import Gate
from bjapp.web.limits import Limits
from bjapp.web.lobby import Lobby
from bjapp.web.server import create_app
from bjenv import Rules
from bjenv.game.counting import HI_LO

TWO_SEATS = "10 9 6 2 9 10 5 5 5 5"
IDS = map(str, itertools.count())


class Tab:
    def __init__(self, socket):
        self.socket, self.state, self.heard = socket, {}, []
        self.until(lambda: True)

    def until(self, done):
        while True:
            self.heard.append(message := self.socket.receive_json())
            if message["type"] == "refused":
                return message["text"]
            self.state |= message
            if done():
                return None

    def say(self, type, **fields):
        """Returns the refusal, if there is one."""
        message = {"type": type, "id": next(IDS)} | fields
        if type in ("bet", "move"):
            message = {"step": self.state["table"]["step"]} | message
        self.socket.send_json(message)
        return self.until(lambda: self.state["handled"] == message["id"])

    def sync(self):
        self.say("coaching", **self.state["you"]["coaching"])
        return self.state

    @property
    def code(self):
        return self.state["setup"]["invitation"].split("table=")[1].split("&")[0]


@pytest.fixture
def serve():
    """Each call gives a client. `client.tab(browser)` opens a tab of that browser."""
    with contextlib.ExitStack() as stack:

        def start(cards=TWO_SEATS, host="127.0.0.1", **limits):
            house, store = House(seed=0, cards=cards), Store(None)
            lobby = Lobby(Coach(Rules(), HI_LO), store, house, [Seat("Player")], Limits(**limits))
            gate = Gate(host, 80)  # only a setting: nothing listens
            client = stack.enter_context(TestClient(create_app(lobby, gate), "http://localhost"))

            def connect(browser, query="", **headers):
                headers = {"cookie": f"bjenv_browser={browser:_<32}"} | headers
                return client.websocket_connect(f"ws://localhost/ws?{query}", headers=headers)

            client.connect, client.lobby, client.gate = connect, lobby, gate
            client.tab = lambda *a, **k: Tab(stack.enter_context(connect(*a, **k)))
            return client

        yield start


def two_players(client):
    ana = client.tab("ana")
    ben = client.tab("ben", f"table={ana.code}")
    assert (ana.say("bet", amount="10"), ben.say("bet", amount="20")) == (None, None)
    ana.sync()
    return ana, ben


def test_nothing_sent_depends_on_the_hole_card_or_the_shoe(serve):
    def hearing(unseen):
        client = serve(f"8s 9s Ah 8d 7c {unseen[0]} 3c 10d 2s {unseen[1]}")
        ana, ben = two_players(client)
        states = []
        for tab, move in [(ana, "decline"), (ben, "insure"), (ana, "split"), (ana, "double")]:
            assert tab.say("move", move=move) is None
            states += [json.loads(json.dumps(each.sync())) for each in (ana, ben)]
        for state in states:  # these are random, and have nothing to do with cards
            del state["setup"]["invitation"], state["table"]["step"]
            del state["handled"], state["countdown"]
        assert states[-1]["table"]["hole_card"]
        return states

    assert hearing(["2h", "Kh Qh"]) == hearing(["9d", "4s 4d"])


def test_each_sees_only_their_own_advice(serve):
    ana, ben = two_players(serve())
    assert ana.state["you"]["cell"] == "hard 12 v 6"
    assert ana.state["advice"]["suggestion"] == "stand"
    assert ben.state["advice"] is None
    ana.say("coaching", level="count", hints="after", hide_count=True)
    assert (ana.state["advice"], ana.state["count"]) == (None, None)


def test_what_is_refused_changes_nothing(serve):
    client = serve()
    ana, ben = two_players(client)
    (room,) = client.lobby.rooms.values()
    before, step = room.game.table._tables.tobytes(), room.step
    assert "not your turn" in ben.say("move", move="hit")
    assert "Malformed" in ben.say("move", move="hit", seat=0)
    assert "cannot split" in ana.say("move", move="split")
    assert "moved on" in ana.say("move", move="hit", step=step - 1)
    assert "closed" in ana.say("bet", amount="50")
    assert "out of chips" in ana.say("start_again")
    assert "Finish the round" in ana.say("leave")
    assert "first player" in ben.say("add_bot", agent="basic")
    assert "round is over" in ana.say("rules", preset="vegas", changes={})
    for text in ("", "[]", "{", '{"type": "move", "id": "1", "step": "1", "move": 1}', "[" * 4000):
        ana.socket.send_text(text)
        assert "Malformed" in ana.until(lambda: False)
    for send, content in ((ana.socket.send_text, "x" * 5000), (ana.socket.send_bytes, b"x")):
        send(content)
        assert "at most 4096 bytes" in ana.until(lambda: False)
    assert (room.game.table._tables.tobytes(), room.step) == (before, step)
    assert len(client.lobby.rooms) == 1


def test_a_repeated_message_acts_once(serve):
    ana = serve("2 6 3 10 2 2 2").tab("ana")
    for _ in range(2):
        ana.socket.send_json({"type": "add_bot", "id": "same", "agent": "basic"})
    assert len(ana.sync()["table"]["seats"]) == 2
    ana.say("remove_bot", place=1)
    ana.say("bet", amount="10")
    step = ana.state["table"]["step"]
    assert [bool(ana.say("move", move="hit", step=step)) for _ in range(2)] == [False, True]
    assert len(ana.state["table"]["seats"][0]["hands"][0]["cards"]) == 3


def test_a_profile_answers_only_to_its_owner(serve):
    client = serve()
    client.lobby.store.open_profile("From the terminal", 4200)
    ana, ben = client.tab("ana"), client.tab("ben")
    assert (ana.state["you"]["name"], ana.code == ben.code) == ("Player", False)
    assert "belongs to someone else" in ben.say("name", name="player")
    ben.say("name", name="from the terminal")
    assert ben.state["you"]["name"] == "From the terminal"
    assert "belongs to someone else" in ana.say("name", name="From the terminal")
    assert "one of" in ana.say("add_bot", agent="agents/weights/advisor-pot.safetensors")


def test_a_stalling_player_is_stood_but_not_when_alone(serve):
    client = serve(turn_seconds=0.2, bet_seconds=0.2)
    alone = client.tab("solo")
    alone.say("bet", amount="10")
    assert (alone.state["table"]["phase"], alone.state["countdown"]) == ("play", None)
    ana = client.tab("ana")
    ben = client.tab("ben", f"table={ana.code}")
    ana.say("bet", amount="10")
    assert ana.state["countdown"] is not None
    ana.until(lambda: ana.state["review"]["rounds"] == 1)
    assert "you stood" in ana.state["you"]["notice"]
    ben.until(lambda: "sit out" in ben.state["you"]["notice"])
    assert (ana.state["review"]["decisions"], ben.state["review"]["rounds"]) == (0, 0)


def test_host_and_origin_are_checked(serve):
    client = serve()
    assert client.get("/").status_code == 200
    assert client.get("/", headers={"host": "rebound.example"}).status_code == 403
    for headers in ({"origin": "http://other.example"}, {"origin": "http://localhost:9"}):
        with pytest.raises(WebSocketDisconnect):
            client.tab("ana", **headers)
    assert client.tab("ana", origin="http://localhost").state["you"]["place"] == 0


def test_on_a_network_only_the_link_gets_in(serve):
    client = serve(host="0.0.0.0")
    client.lobby.store.open_profile("Player", 4200)
    for path in ("/", "/?key=guess", "/?key=é", "/static/main.js"):
        assert client.get(path).status_code == 403
    with pytest.raises(WebSocketDisconnect):
        client.tab("stranger")
    friend = client.tab("friend", f"key={client.gate.key}")
    assert client.gate.host_key not in json.dumps(friend.heard)
    assert "belongs to someone else" in friend.say("name", name="Player")
    assert client.tab("host", f"key={client.gate.host_key}").state["you"]["name"] == "Player"
    assert client.get(f"/?key={client.gate.key}").status_code == 200
    assert client.get("/static/main.js").status_code == 200


def test_limits_have_clear_refusals(serve):
    client = serve(tables=1, message_burst=8, messages_a_second=0.001)
    ana = client.tab("ana")
    with pytest.raises(WebSocketDisconnect) as refusal:
        client.tab("ben")
    assert "limit of 1 tables" in refusal.value.reason
    answers = [ana.say("add_bot", agent="basic") for _ in range(9)]
    assert answers[:8] == [None] * 6 + ["That table is full."] * 2
    assert "Too many messages" in answers[8]


def test_an_idle_table_is_settled_and_cleared(serve):
    client = serve("10 6 10 10 10")
    ana = client.tab("ana")
    ana.say("bet", amount="10")
    client.lobby.rooms[ana.code].active_at = time.monotonic() - 4000
    client.portal.call(client.lobby.clear_idle)
    with pytest.raises(WebSocketDisconnect) as refusal:
        ana.until(lambda: False)
    assert "idle" in refusal.value.reason
    assert (client.lobby.rooms, client.lobby.store.chips(1)) == ({}, 1_001_000)
