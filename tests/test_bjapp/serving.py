"""Helpers for the tests that run the web table's server in this process, without a network."""

import contextlib
import itertools
import json
from collections import defaultdict

from pydantic import TypeAdapter
from starlette.testclient import TestClient

from bjapp.coach.coach import Coach
from bjapp.game.game import Seat, TableSettings
from bjapp.game.preferences import Overrides
from bjapp.storage.store import Store
from bjapp.web.access import AccessControl, load_host_key
from bjapp.web.lobby import Lobby, ServerOptions
from bjapp.web.room import ServerLimits
from bjapp.web.schema import PageState
from bjapp.web.server import create_app
from bjenv import Rules
from bjenv.game.counting import HI_LO

TWO_SEAT_CARDS = "10 9 6 2 9 10 5 5 5 5"
MESSAGE_IDS = map(str, itertools.count())
STATE_ADAPTER = TypeAdapter(PageState)


class Tab:
    """A WebSocket client that keeps the state as the page does, and checks its shape."""

    def __init__(self, socket):
        self.socket = socket
        self.state = {}
        self.received = []
        self.wait_until(lambda: True)

    def wait_until(self, condition):
        """Receive until the condition holds. Stop at a refusal, and return its text."""
        while True:
            message = self.socket.receive_json()
            self.received.append(message)
            assert len(self.received) < 2000, "the condition was never met"
            if message["type"] == "refused":
                return message["text"]
            self.state |= message
            if message["type"] == "state":
                assert_matches_schema(self.state)
            if "table" in self.state and condition():
                return None

    def send(self, type, **fields):
        """Send a message and wait for its effect. Return the refusal, if there is one."""
        message = {"type": type, "id": next(MESSAGE_IDS)} | fields
        if type in ("bet", "move"):
            message = {"step": self.state["table"]["step"]} | message
        self.socket.send_json(message)
        return self.wait_until(lambda: self.state["handled"] == message["id"])

    def sync(self):
        """Return the state, once the server has handled everything sent so far."""
        self.send("history")
        return self.state

    def set_coaching(self, **changes):
        names = ("level", "hints", "hide_count", "beginner")
        current = {name: self.state["coaching"][name] for name in names}
        return self.send("coaching", **current | changes)

    def play_round(self, amount="10"):
        assert self.send("bet", amount=amount) is None
        while legal := self.state["you"]["legal"]:
            self.send("move", move="stand" if "stand" in legal else "decline")

    @property
    def notices(self):
        return " ".join(self.sync()["you"]["notices"])

    @property
    def names(self):
        return [seat["name"] for seat in self.sync()["table"]["seats"]]

    @property
    def code(self):
        return self.state["setup"]["invitation"].split("table=")[1].split("&")[0]


def assert_matches_schema(state):
    """Check what mypy cannot, such as the statistics. Validation drops any undeclared key."""
    validated = STATE_ADAPTER.validate_json(json.dumps(state), strict=True)
    assert STATE_ADAPTER.dump_python(validated, mode="json") | {"type": "state"} == state


@contextlib.contextmanager
def servers():
    """Yield a function that starts an app and returns its client.

    `client.tab(browser, query)` opens a link in the browser with that name, and `client.host` the
    host link. `client.connect` only connects, as an open tab does. Cookies outlast a server.
    """
    cookies = defaultdict(dict)

    def cookie_header(browser):
        return {"cookie": "; ".join(f"{name}={value}" for name, value in cookies[browser].items())}

    with contextlib.ExitStack() as stack:

        def start(
            cards=TWO_SEAT_CARDS,
            host="127.0.0.1",
            store=None,
            host_name=None,
            rules=None,
            agent=None,
            **limits,
        ):
            store = store or Store(None)
            options = ServerOptions(
                Coach(Rules.of(rules or "standard"), HI_LO, agent),
                TableSettings(seed=0, cards=cards),
                Seat(host_name or "Player"),
                {},
                overrides=Overrides(rules and Rules.of(rules)),
            )
            access = AccessControl(host, 80, load_host_key(store.path))  # nothing listens there
            limits = ServerLimits(heartbeat_seconds=0.05, **limits)
            lobby = Lobby(options, store, limits, access.networked)
            client = stack.enter_context(TestClient(create_app(lobby, access), "http://127.0.0.1"))

            def load(browser, query=""):
                page = client.get(f"/?{query}", headers=cookie_header(browser))
                cookies[browser] |= page.cookies
                client.cookies.clear()
                return page

            def connect(browser, query="", **headers):
                headers = cookie_header(browser) | headers
                return client.websocket_connect(f"ws://127.0.0.1/ws?{query}", headers=headers)

            def open_tab(browser, query="", **headers):
                load(browser, query)
                return Tab(stack.enter_context(connect(browser, query, **headers)))

            client.load = load
            client.connect = connect
            client.tab = open_tab
            client.host = lambda browser="host": open_tab(browser, f"key={access.host_key}")
            client.lobby = lobby
            client.access = access
            client.store = store
            return client

        start.cookies = cookies
        yield start
