"""Who is the host and who plays which profile, over restarts, on loopback and with a key."""

import contextlib
import hashlib
import json
import lzma
import re
import signal
import sqlite3
import subprocess

import pytest
from serving import Tab
from starlette.websockets import WebSocketDisconnect
from support import ROOT, needs_terminal, old_store, web_server
from websockets.sync.client import connect

from bjapp.storage.store import Store, store_path

OLD_TAB = "was=a-table-of-the-last-start&lost=true"


class Start:
    """One start of the server. Its methods open a tab of the browser with that name."""

    def __init__(self, client):
        self.client = client
        self.key = f"key={client.access.key}" if client.access.networked else ""

    def host_link(self, browser):
        return self.client.tab(browser, f"key={self.client.access.host_key}")

    def invitation(self, browser):
        return self.client.tab(browser, f"table=host&{self.key}")

    def address(self, browser):
        return self.client.tab(browser, self.key)

    def old_tab(self, browser):
        return self.client.tab(browser, f"{OLD_TAB}&{self.key}")

    def link(self, browser, link):
        return self.client.tab(browser, link.partition("?")[2])


@pytest.fixture(params=["127.0.0.1", "0.0.0.0"], ids=["loopback", "with a key"])
def start(request, serve):
    """Return a function that starts the server again, on the same saved play."""
    store = Store(None)
    store.open_profile("Mum", 1)  # from the terminal

    def start_server(profile=None, rules=None):
        options = {"host": request.param, "store": store, "host_name": profile, "rules": rules}
        return Start(serve("10 6 10 10 10 " * 3, **options))

    start_server.store = store
    return start_server


def browser_id(browser):
    return hashlib.sha256(f"{browser:_<32}".encode()).hexdigest()


def who(tab):
    """Return the name of the tab's profile, and whether its browser is the host."""
    state = tab.sync()
    return state["you"]["name"], state["setup"]["host"]


def with_host_and_bo(start):
    first = start()
    host, bo = first.host_link("host"), first.invitation("bo")
    assert bo.send("name", name="Bo") is None
    return first, host, bo


def recovery_link(host, name):
    assert host.send("recovery", name=name) is None
    return host.state["setup"]["recovery"]["link"]


def test_no_name_makes_a_friend_the_host(start):
    first = start("Hank")
    friend = first.invitation("friend")
    assert who(first.host_link("hank")) == ("Hank", True)
    for name in ("Player", "PLAYER", "P1ayer", "Hank"):
        assert friend.send("name", name=name) is not None
    second = start()
    for tab in (second.old_tab("friend"), second.address("friend")):
        assert who(tab) == ("Guest 1", False)
        assert "belongs to someone else" in tab.send("name", name="Mum")
        assert "Only the host" in tab.send("recovery", name="Mum")
    assert start.store.find("Player") is None


def test_an_earlier_start_does_not_make_a_friend_the_host(start):
    with_host_and_bo(start)
    assert who(start().host_link("bo")) == ("Bo", True)
    third = start()
    assert who(third.old_tab("bo")) == who(third.address("bo")) == ("Bo", False)


def test_the_bare_address_makes_only_the_first_browser_the_host_and_only_on_loopback(start):
    first = start()
    assert who(first.invitation("friend"))[1] is False
    assert who(first.address("host"))[1] is (not first.key)
    assert who(first.address("other"))[1] is False


def test_the_flag_is_for_the_browser_that_opens_the_link_and_ends_with_its_start(start):
    with_host_and_bo(start)
    second = start("Hank")
    assert who(second.address("early"))[1] is False
    old_tab = second.old_tab("host")
    assert who(old_tab) == ("Player", False)
    assert who(second.host_link("host")) == ("Hank", True)
    assert who(second.host_link("the host's phone"))[0] != "Hank"
    assert who(second.host_link("host")) == ("Hank", True)
    third = start()
    assert who(third.old_tab("host"))[0] == "Hank"
    assert who(third.host_link("host")) == ("Player", True)


def test_an_old_tab_does_not_keep_the_flags_rules_from_the_host(start):
    assert start().host_link("host").send("rules", preset="european", changes={}) is None
    second = start("Hank", rules="vegas")
    second.old_tab("host")
    assert second.host_link("host").sync()["setup"]["preset"] == "vegas"


def test_a_name_that_the_host_switches_to_lasts(start):
    assert start().host_link("host").send("name", name="mum") is None
    assert who(start().host_link("host")) == ("Mum", True)


def test_the_flag_gives_a_friend_her_profile_back(start):
    with_host_and_bo(start)
    second = start("Bo")
    profiles = second.client.lobby.profiles
    link = second.client.access.recovery_link(profiles.new_recovery_key(profiles.friends_profile))
    assert who(second.old_tab("host"))[0] == "Player"
    assert who(second.host_link("host")) == ("Player", True)
    old = second.old_tab("bo")
    assert who(old) == ("Bo", False)
    assert who(second.link("bo's new phone", link)) == ("Bo", False)
    assert re.search(r"Bo has moved to another browser.*You now play as Guest \d", old.notices)
    assert who(start().address("bo's new phone")) == ("Bo", False)


def test_the_flag_gives_a_host_who_lost_the_cookies_the_profile_back(start):
    with_host_and_bo(start)
    plain = start().host_link("new")
    assert who(plain)[0].startswith("Guest")
    assert "Player belongs to another browser" in plain.notices
    third = start("Player")
    assert who(third.host_link("new")) == ("Player", True)
    assert "Player has moved to another browser" in third.old_tab("host").notices


def test_a_recovery_link_works_once_for_its_one_profile(start):
    first, host, _ = with_host_and_bo(start)
    assert "no profile named" in host.send("recovery", name="Nobody")
    replaced, link = recovery_link(host, "bo"), recovery_link(host, "bo")
    with contextlib.suppress(WebSocketDisconnect):  # with a key, the server does not even let it in
        first.link("early", replaced)
    assert start.store.find("Bo").owner == browser_id("bo")
    new = first.link("new", link)
    assert (who(new), who(first.link("new", link))) == (("Bo", False),) * 2
    assert "belongs to someone else" in new.send("name", name="Player")
    late = first.link("late", link)
    assert "has been used" in late.notices
    assert (who(late)[0][:5], who(new)[0]) == ("Guest", "Bo")


def test_a_browser_that_is_away_is_told_at_a_later_start(start):
    with_host_and_bo(start)
    second = start()
    second.link("new", recovery_link(second.host_link("host"), "Bo"))
    assert "Bo has moved" in start().old_tab("bo").notices
    assert "Bo has moved" not in start().old_tab("bo").notices


def test_an_open_round_is_settled_on_the_profile_that_staked_it(start):
    first, host, bo = with_host_and_bo(start)
    host.send("bet", amount="0")
    bo.send("bet", amount="50")
    new = first.link("new", recovery_link(host, "Bo"))
    assert bo.send("move", move="stand") is None
    assert who(bo)[0].startswith("Guest")
    new.send("bet", amount="0")
    assert start.store.find("Bo").chips == 1_005_000
    assert start.store.find(who(bo)[0]).chips == 1_000_000


def test_a_friends_former_name_finds_her_profile(start):
    _, host, bo = with_host_and_bo(start)
    bo.send("name", name="Bonnie 🩷")
    assert "belongs to someone else" in host.send("name", name="Bo")
    assert start("Bo").client.lobby.profiles.friends_profile.name == "Bonnie 🩷"
    for number in range(12):
        bo.send("name", name=f"Name {number + 20}")
    assert (start.store.find("Bo"), start.store.find("Name 21").name) == (None, "Name 31")


@pytest.mark.parametrize("release", ["a485a62", "5339737"])
def test_saved_play_of_each_release_keeps_its_owners(serve, home, release):
    home.mkdir()
    packed = (ROOT / "tests" / "release" / release / "play.sqlite3.xz").read_bytes()
    store_path().write_bytes(lzma.decompress(packed))
    with contextlib.closing(sqlite3.connect(store_path())) as db, db:
        # The secrets of its browsers are not known, so its owners get ones that are.
        names = [name for (name,) in db.execute("SELECT name FROM profiles ORDER BY id")]
        owners = {name: browser_id(f"b{i}") for i, name in enumerate(names)}
        db.executemany("UPDATE profiles SET owner = ?2 WHERE name = ?1", owners.items())
    store = Store(store_path())
    server = Start(serve(store=store))
    assert [who(server.old_tab(f"b{i}"))[0] for i in reversed(range(len(names)))] == names[::-1]
    server.host_link("a new host")
    assert {name: store.find(name).owner for name in names} == owners


def test_a_friend_who_took_the_default_name_in_an_earlier_release_is_no_host(serve, bjenv):
    old_store(
        2,
        f"""INSERT INTO profiles VALUES
            (2, 'Hank', 'hank', 1000000, 0, '{browser_id("hank")}', 1),
            (3, 'Player', 'player', 1000000, 0, '{browser_id("friend")}', 2);
        INSERT INTO settings VALUES (2, 'hosts', 'true')""",
    )
    assert "Player is a friend's profile" in bjenv("play")
    server = Start(serve(store=Store(store_path())))
    friend = server.old_tab("friend")
    assert (who(friend), who(server.old_tab("hank"))) == (("Player", False), ("Hank", True))
    friend.send("name", name="Fay")
    assert "Fay" not in bjenv("play")


def test_the_upgrade_takes_the_default_profiles_owner_for_the_host_and_keeps_any_record():
    path = old_store(
        2,
        """INSERT INTO profiles VALUES (2, 'Player', 'player', 0, 0, 'host', 1),
            (3, 'Bo', 'bo', 0, 0, 'friend', 1), (4, 'Cy', 'cy', 0, 0, 'recorded', 1);
        INSERT INTO settings VALUES (0, 'recorded', '{"hosted": true}')""",
    )
    with contextlib.closing(Store(path)) as store:
        assert [p.name for p in store.profiles() if store.is_friends(p)] == ["Bo"]
        assert store.browser("friend").usual_profile == 3


class Socket:
    """A real WebSocket, with the methods that `Tab` needs."""

    def __init__(self, stack, link, browser):
        address = link.replace("http", "ws").replace("/?", "/ws?") + "ws" * link.endswith("/")
        cookie = {"Cookie": f"bjenv_browser={browser:_<32}"}
        self.socket = stack.enter_context(connect(address, additional_headers=cookie, proxy=None))

    def receive_json(self):
        return json.loads(self.socket.recv(60))

    def send_json(self, message):
        self.socket.send(json.dumps(message))


def test_the_start_says_that_a_friend_owns_the_profile():
    with contextlib.closing(Store(store_path())) as store:
        store.open_profile("Anna", 10**6, "a friend's browser")
    with web_server("--profile", "anna") as link, contextlib.ExitStack() as stack:
        assert link.line.startswith("Anna is a friend's profile. This is a recovery link")
        host_link = re.search(r"http\S+", link.server.stdout.readline())[0]
        assert who(Tab(Socket(stack, host_link, "host"))) == ("Player", True)
        assert who(Tab(Socket(stack, link, "anna"))) == ("Anna", False)


@needs_terminal
def test_a_second_ctrl_c_says_that_the_last_rounds_were_not_saved():
    with web_server(stderr=subprocess.PIPE) as link, contextlib.ExitStack() as stack:
        tab = Tab(Socket(stack, link, "host"))
        other = stack.enter_context(contextlib.closing(sqlite3.connect(store_path())))
        other.execute("BEGIN EXCLUSIVE")
        tab.play_round()
        tab.wait_until(lambda: tab.state["unsaved"])
        link.server.send_signal(signal.SIGINT)
        while "Ctrl-C again gives up" not in (line := link.server.stderr.readline()):
            assert line
        link.server.send_signal(signal.SIGINT)
        rest = link.server.stderr.read()
        assert link.server.wait() == 0
    assert (
        rest == "The saved play is locked by another program, so the last rounds were not saved.\n"
    )
