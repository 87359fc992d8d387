"""Who is the host and who plays which profile, over restarts, on loopback and on a network."""

import contextlib
import hashlib
import json
import lzma
import os
import random
import signal
import sqlite3
import subprocess

import pytest
from serving import Tab
from starlette.websockets import WebSocketDisconnect
from support import ROOT, needs_terminal, old_store, web_server
from websockets.sync.client import connect

from bjapp.storage.store import Store, store_path

OLD_TAB = "was=a-table-of-the-last-start"
ADDRESSES = {"loopback": "127.0.0.1", "network": "0.0.0.0"}


@pytest.fixture
def start(serve):
    """Return a function that starts the server again, on the same saved play."""
    servers = []

    def start_server(profile=None, **options):
        if servers:
            servers[-1].portal.call(servers[-1].lobby.write_queue.run, Store.close)
        servers.append(
            serve("10 6 10 10 10 " * 3, store=Store(store_path()), host_name=profile, **options)
        )
        return servers[-1]

    return start_server


def who(tab):
    """Return the name of the tab's profile, and whether its browser is the host."""
    return tab.state["you"]["name"], tab.state["setup"]["host"]


def key_of(link):
    return link.partition("key=")[2]


def with_host_and_bea(server):
    host, bea = server.host(), server.tab("bea", "table=host")
    assert bea.send("name", name="Bea") is None
    return host, bea


def links(host):
    assert host.send("links") is None
    return {each["name"]: key_of(each["link"]) for each in host.state["setup"]["links"]}


class Model:
    """What the three rules say that each browser holds, from the links that it has opened."""

    def __init__(self, start, cookies, address):
        self.start, self.cookies, self.address = start, cookies, address
        self.hosts = set()
        self.plays = {}  # the name of each browser's profile
        self.keys = {}  # the key of each profile's link, as its players have seen it
        self.names = {"Player"}
        self.dead_keys = ["guess"]
        self.server = None
        self.restart(None)

    def restart(self, profile):
        if self.server:
            self.dead_keys.append(self.server.access.invitation_key)
        self.host_profile = profile or "Player"
        self.server = self.start(profile, host=self.address)
        self.host_key = getattr(self, "host_key", self.server.access.host_key)
        self.admitted = set()  # the browsers that have opened a working link in this start

    def open(self, browser, key, profile=None):
        assert self.server.load(browser, f"key={key}").status_code == 200
        self.admitted.add(browser)
        if profile:
            self.plays[browser] = profile

    def lose_cookies(self, browser):
        self.cookies.pop(browser, None)
        self.plays.pop(browser, None)
        self.hosts.discard(browser)
        self.admitted.discard(browser)

    def may_enter(self, browser):
        return self.address == "127.0.0.1" or browser in self.hosts | self.admitted

    def reconnect(self, browser, replaces=None):
        """Check what a tab of this browser gets, and let it try to replace a profile's link."""
        if not (self.may_enter(browser) and self.cookies[browser]):
            with pytest.raises(WebSocketDisconnect), self.server.connect(browser) as socket:
                Tab(socket)
            return
        with self.server.connect(browser, OLD_TAB) as socket:
            tab = Tab(socket)
            name, is_host = who(tab)
            assert is_host == (browser in self.hosts)
            if browser not in self.plays:
                assert name.startswith("Guest")
                assert name not in self.names
            assert name == self.plays.setdefault(browser, name)
            self.names.add(name)
            key = key_of(tab.state["setup"]["own_link"])
            assert key == self.keys.setdefault(name, key)
            others = {self.host_key, *self.keys.values()} - {key}
            assert not any(other in json.dumps(tab.received) for other in others)
            if replaces:
                assert (tab.send("replace_link", key=self.keys[replaces]) is None) == is_host
            if replaces and is_host:
                self.dead_keys.append(self.keys.pop(replaces))
                self.plays = {b: p for b, p in self.plays.items() if p != replaces or b == browser}


@pytest.mark.parametrize("address", ADDRESSES.values(), ids=ADDRESSES)
@pytest.mark.parametrize("seed", range(3))
def test_nobody_holds_a_profile_or_the_hosts_rights_without_its_link(start, serve, address, seed):
    rng, model = random.Random(seed), Model(start, serve.cookies, address)
    steps = ["start", "host link", "invitation", "profile link", "dead link", "address"]
    steps += ["lose cookies", "replace", "reconnect"]
    for _ in range(100):
        step, browser, server = rng.choice(steps), rng.choice("ABCDE"), model.server
        profile = rng.choice(sorted(model.keys)) if model.keys else None
        if step == "start":
            model.restart(rng.choice([None, "Hank", profile]))
        elif step == "host link":
            model.open(browser, model.host_key, model.host_profile)
            model.hosts.add(browser)
        elif step == "invitation":
            model.open(browser, f"{server.access.invitation_key}&table=host")
        elif step == "profile link" and profile:
            model.open(browser, model.keys[profile], profile)
        elif step == "dead link":
            page = server.load(browser, f"key={rng.choice(model.dead_keys)}")
            assert (page.status_code, "This link does not work" in page.text) == (403, True)
        elif step == "address":
            assert (server.load(browser).status_code == 200) == model.may_enter(browser)
        elif step == "lose cookies":
            model.lose_cookies(browser)
        model.reconnect(rng.choice("ABCDE"), replaces=profile if step == "replace" else None)
    for browser in "ABCDE":
        model.reconnect(browser)


def test_after_a_restart_a_friends_open_tab_is_no_host_and_keeps_her_chips(start):
    with_host_and_bea(start())
    server = start("Bea")
    bea = server.tab("bea", OLD_TAB)
    assert who(bea) == ("Bea", False)
    host = server.host()
    assert (who(host), links(host).keys()) == (("Bea", True), {"Player", "Bea"})
    assert who(bea) == ("Bea", False)
    assert (bea.sync()["setup"]["links"], bea.state["setup"]["owner"]) == ([], False)
    assert "Only the host" in bea.send("links")
    assert "Only the host" in bea.send("add_bot", agent="basic")
    assert who(start().host()) == ("Player", True)


def test_a_host_who_lost_the_cookies_gets_everything_back_for_good(start, serve):
    first = start()
    with_host_and_bea(first)
    del serve.cookies["host"]
    assert who(start().tab("host", f"key={first.access.host_key}")) == ("Player", True)
    assert who(start().tab("host", "table=host")) == ("Player", True)
    assert who(start().tab("host", OLD_TAB)) == ("Player", True)


@pytest.mark.skipif(os.name == "nt", reason="it reads POSIX permissions")
def test_only_its_owner_can_read_the_host_key_and_deleting_it_ends_the_hosts_rights(start, home):
    start().host()
    assert (home / "host.key").stat().st_mode & 0o777 == 0o600
    (home / "host.key").unlink()
    assert who(start().tab("host")) == ("Player", False)
    (home / "host.key").write_text("")
    with pytest.raises(ValueError, match="delete it"):
        start()


def test_no_name_leads_to_another_profile(start):
    server = start("Hank")
    bea, cy = server.tab("bea"), server.tab("cy")
    for name in ("Bea", "Bonnie"):
        assert bea.send("name", name=name) is None
    for name in ("Player", "HANK", "\uff28ank", "bonnie", "Bea"):
        assert "name is taken" in cy.send("name", name=name)
    assert [bea.send("name", name=name) for name in ("Bea", "Dealer", "H4nk")] == [None] * 3
    for number in range(12):
        bea.send("name", name=f"Name {number}")
    assert (server.store.find("Bea"), server.store.find("Name 1").name) == (None, "Name 11")


def test_two_devices_share_a_seat_and_a_replaced_link_signs_both_out(start):
    server = start()
    host, bea = with_host_and_bea(server)
    old = links(host)["Bea"]
    phone = server.tab("phone", f"key={old}")
    host.send("bet", amount="0")
    bea.send("bet", amount="50")
    assert phone.sync()["you"]["legal"] == bea.state["you"]["legal"] != []
    assert host.send("replace_link", key=old) is None
    for tab in (bea, phone):
        with pytest.raises(WebSocketDisconnect) as closed:
            tab.wait_until(lambda: False)
        assert "replaced your profile's link" in closed.value.reason
    assert "already been replaced" in host.send("replace_link", key=old)
    guest = server.tab("phone")
    assert (who(guest), "replaced" in guest.notices) == (("Guest 2", False), True)
    back = server.tab("bea", f"key={links(host)['Bea']}")
    assert back.send("move", move="stand") is None
    assert server.store.find("Bea").chips == 1_005_000


def test_the_flags_are_for_the_profile_of_the_host_link(start):
    assert start().host().send("rules", preset="european", changes={}) is None
    server = start("Hank", rules="vegas")
    assert who(server.tab("host", OLD_TAB)) == ("Player", True)
    host = server.host()
    assert (host.state["setup"]["preset"], host.names) == ("vegas", ["Hank"])


def give_cookie(serve, browser):
    """Give a browser the cookie of an earlier release, and return the id that was stored for it."""
    serve.cookies[browser]["bjenv_browser"] = secret = f"{browser:_<32}"
    return hashlib.sha256(secret.encode()).hexdigest()


@pytest.mark.parametrize("release", ["a485a62", "5339737", "e0716ec"])
def test_each_browser_keeps_its_profile_from_saved_play_of_each_release(
    start, serve, home, release
):
    home.mkdir()
    packed = (ROOT / "tests" / "release" / release / "play.sqlite3.xz").read_bytes()
    store_path().write_bytes(lzma.decompress(packed))
    browsers = {"Zoë": "a" * 32, "Ana": "ana"}  # Zoë's is the one that made her, if she has one
    with contextlib.closing(sqlite3.connect(store_path())) as db, db:
        for name, browser in browsers.items():
            sql = "UPDATE profiles SET owner = coalesce(owner, ?) WHERE name = ?"
            db.execute(sql, (give_cookie(serve, browser), name))
        sql = "SELECT name, p.chips, count(*) FROM profiles p JOIN rounds ON p.id = profile_id"
        saved = db.execute(f"{sql} GROUP BY name").fetchall()
    server = start()
    for name, chips, rounds in saved:
        tab = server.tab(browsers[name], OLD_TAB)
        assert (who(tab), tab.sync()["history"]["rounds"]) == ((name, False), rounds)
        assert server.store.find(name).chips == chips


def test_a_browser_that_owned_several_profiles_keeps_its_usual_one_or_its_latest(start, serve):
    ana, ben = (give_cookie(serve, browser) for browser in ("ana", "ben"))
    old_store(
        2,
        f"""INSERT INTO profiles VALUES (2, 'A', 'a', 0, 0, '{ana}', 1),
            (3, 'A2', 'a2', 0, 0, '{ana}', 2), (4, 'B', 'b', 0, 0, '{ben}', 1),
            (5, 'B2', 'b2', 0, 0, '{ben}', 2);
        INSERT INTO settings VALUES (0, '{ana}', '{{"usual_profile": 2}}'), (0, '{ben}', '[')""",
    )
    server = start()
    assert [who(server.tab(browser))[0] for browser in ("ana", "ben")] == ["A", "B2"]
    assert len(set(links(server.host()).values())) == 6


class Socket:
    """A real WebSocket, with the methods that `Tab` needs."""

    def __init__(self, stack, link, other_cookies=""):
        address = f"{link.bare.replace('http', 'ws')}ws"
        cookie = {"Cookie": f"{other_cookies}bjenv_browser={'a' * 32}"}
        self.socket = stack.enter_context(connect(address, additional_headers=cookie, proxy=None))

    def receive_json(self):
        return json.loads(self.socket.recv(60))

    def send_json(self, message):
        self.socket.send(json.dumps(message))


def test_the_cookies_of_other_apps_do_not_block_the_socket():
    others = "".join(f"app{number}={'x' * 3000}; " for number in range(30))
    with web_server("--seed", "0") as link, contextlib.ExitStack() as stack:
        assert who(Tab(Socket(stack, link, others))) == ("Guest 1", False)


@needs_terminal
def test_a_second_ctrl_c_says_that_the_last_rounds_were_not_saved():
    with web_server(stderr=subprocess.PIPE) as link, contextlib.ExitStack() as stack:
        tab = Tab(Socket(stack, link))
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
