"""A host and a friend on two machines: network namespaces of the test's own, and a cable."""

import contextlib
import os
import re
import shutil
import subprocess

import pytest
from browsing import CHROMIUM, button, needs_browser, open_page, press
from playwright.sync_api import expect
from support import web_server

pytestmark = needs_browser
ADDRESSES = {"host": "192.0.2.1", "friend": "192.0.2.2"}  # kept for examples, and never routed


def ip(*words):
    subprocess.run(["ip", *words], check=True, capture_output=True)


@pytest.fixture
def machines():
    names = {who: f"bjenv-{who}-{os.getpid()}" for who in ADDRESSES}
    with contextlib.ExitStack() as made:
        try:
            for name in names.values():
                ip("netns", "add", name)
                made.callback(ip, "netns", "delete", name)
            peer = ("peer", "name", "cable", "netns", names["friend"])
            ip("-n", names["host"], "link", "add", "cable", "type", "veth", *peer)
        except (OSError, subprocess.CalledProcessError):
            pytest.skip("network namespaces need Linux, iproute2 and root")
        for who, name in names.items():
            ip("-n", name, "address", "add", f"{ADDRESSES[who]}/24", "dev", "cable")
            for device in ("lo", "cable"):
                ip("-n", name, "link", "set", device, "up")
        yield names


def browser_on(playwright, machine, folder):
    script = folder / machine
    script.write_text(
        f'#!/bin/sh\nexec {shutil.which("ip")} netns exec {machine} "{CHROMIUM}" "$@"\n'
    )
    script.chmod(0o755)
    return playwright.chromium.launch(executable_path=script, args=["--no-proxy-server"])


def test_a_friend_plays_over_a_link_that_drops_and_returns(playwright, machines, tmp_path):
    flags = ("--host", "::", "--profile", "Hannah", "--cards", "10 10 10 10 6 8 5")
    inside, errors = ("ip", "netns", "exec", machines["host"]), []
    with contextlib.ExitStack() as stack:
        link = stack.enter_context(web_server(*flags, within=inside))
        browsers = {who: browser_on(playwright, name, tmp_path) for who, name in machines.items()}
        for browser in browsers.values():
            stack.callback(browser.close)
        printed = re.search(r"For others: (\S+)", link.server.stdout.readline())[1]
        invitation = re.sub(r"//[^:]+:", f"//{ADDRESSES['host']}:", printed)
        host = open_page(browsers["host"], link, errors)
        friend = open_page(browsers["friend"], invitation, errors)
        expect(friend.locator("#others bdi")).to_have_text("Hannah")
        for page, name in ((host, "Deal"), (friend, "Deal"), (host, "Stand")):
            press(page, name)
        expect(friend.locator("#status")).to_contain_text("Your move")

        # Nothing gets through, and neither end is told.
        silence = ("blackhole", f"{ADDRESSES['friend']}/32")
        ip("-n", machines["host"], "route", "add", *silence)
        expect(friend.locator("#connection")).to_contain_text("connection is lost")
        expect(button(friend, "Hit")).to_be_disabled()
        expect(friend.locator("#status")).not_to_contain_text("Your move")
        expect(host.locator("#others .plate")).to_contain_text("offline")
        ip("-n", machines["host"], "route", "delete", *silence)
        expect(friend.locator("#status")).to_contain_text("Your move")
        press(friend, "Hit")
        expect(host.locator(".outcome")).to_have_text(["Win +10"] * 2)

        # The browser is closed, and opened again with only the cookies that last.
        kept = [each for each in friend.context.cookies() if each["expires"] > 0]
        friend.context.close()
        stored = {"cookies": kept, "origins": []}
        friend = open_page(
            browsers["friend"], invitation.split("?")[0], errors, storage_state=stored
        )
        expect(friend.locator("#mine .plate")).to_contain_text(re.compile("Guest 1.*10,010"))

        link.server.terminate()
        link.server.wait()
        with web_server(*flags, within=inside, port=int(re.search(r":(\d+)", link)[1])):
            expect(friend.locator("#connection")).to_contain_text("restarted the server")
    assert errors == []
