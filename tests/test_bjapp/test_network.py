"""A host and a friend on two machines, which are simulated by linked network namespaces."""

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
ADDRESSES = {"host": "192.0.2.1", "friend": "192.0.2.2"}  # reserved, and never routed


def ip(*arguments):
    subprocess.run(["ip", *arguments], check=True, capture_output=True)


@pytest.fixture
def namespaces():
    """Yield the names of two new network namespaces, by role, which reach only each other."""
    names = {role: f"bjenv-{role}-{os.getpid()}" for role in ADDRESSES}
    with contextlib.ExitStack() as cleanup:
        try:
            for name in names.values():
                ip("netns", "add", name)
                cleanup.callback(ip, "netns", "delete", name)
            peer = ("peer", "name", "veth0", "netns", names["friend"])
            ip("-n", names["host"], "link", "add", "veth0", "type", "veth", *peer)
        except (OSError, subprocess.CalledProcessError):
            pytest.skip("network namespaces need Linux, iproute2 and root")
        for role, name in names.items():
            ip("-n", name, "address", "add", f"{ADDRESSES[role]}/24", "dev", "veth0")
            for device in ("lo", "veth0"):
                ip("-n", name, "link", "set", device, "up")
        yield names


def launch_browser_in(playwright, namespace, folder):
    script = folder / namespace
    script.write_text(
        f'#!/bin/sh\nexec {shutil.which("ip")} netns exec {namespace} "{CHROMIUM}" "$@"\n'
    )
    script.chmod(0o755)
    return playwright.chromium.launch(executable_path=script, args=["--no-proxy-server"])


def test_a_friend_plays_over_a_connection_that_drops_and_returns(playwright, namespaces, tmp_path):
    flags = ("--host", "::", "--profile", "Hannah", "--cards", "10 10 10 10 6 8 5")
    on_host, errors = ("ip", "netns", "exec", namespaces["host"]), []
    with contextlib.ExitStack() as stack:
        link = stack.enter_context(web_server(*flags, within=on_host))
        browsers = {
            role: launch_browser_in(playwright, name, tmp_path) for role, name in namespaces.items()
        }
        for browser in browsers.values():
            stack.callback(browser.close)
        printed = re.search(r"For others: (\S+)", link.server.stdout.readline())[1]
        invitation = re.sub(r"//[^:]+:", f"//{ADDRESSES['host']}:", printed)
        host = open_page(browsers["host"], link, errors)
        friend = open_page(browsers["friend"], invitation, errors)
        expect(friend.locator("#other-seats bdi")).to_have_text("Hannah")
        for page, name in ((host, "Deal"), (friend, "Deal"), (host, "Stand")):
            press(page, name)
        expect(friend.locator("#status")).to_contain_text("Your move")

        # Drop all packets, without telling either end.
        blackhole = ("blackhole", f"{ADDRESSES['friend']}/32")
        ip("-n", namespaces["host"], "route", "add", *blackhole)
        expect(friend.locator("#connection")).to_contain_text("connection is lost")
        expect(button(friend, "Hit")).to_be_disabled()
        expect(friend.locator("#status")).not_to_contain_text("Your move")
        expect(host.locator("#other-seats .nameplate")).to_contain_text("offline")
        ip("-n", namespaces["host"], "route", "delete", *blackhole)
        expect(friend.locator("#status")).to_contain_text("Your move")
        press(friend, "Hit")
        expect(host.locator(".outcome")).to_have_text(["Win +10"] * 2)

        # Close the browser, and open it again with only its persistent cookies.
        persistent = [cookie for cookie in friend.context.cookies() if cookie["expires"] > 0]
        friend.context.close()
        storage = {"cookies": persistent, "origins": []}
        friend = open_page(
            browsers["friend"], invitation.split("?")[0], errors, storage_state=storage
        )
        expect(friend.locator("#my-seat .nameplate")).to_contain_text(re.compile("Guest 1.*10,010"))

        link.server.terminate()
        link.server.wait()
        with web_server(*flags, within=on_host, port=int(re.search(r":(\d+)", link)[1])):
            expect(friend.locator("#connection")).to_contain_text("invitation has expired")
    assert errors == []
