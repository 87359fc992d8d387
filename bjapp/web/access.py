"""Who gets in, and which browser is which."""

import hashlib
import ipaddress
import re
import secrets
import socket
from urllib.parse import urlencode

from starlette.requests import HTTPConnection
from starlette.responses import Response

_BROWSER_COOKIE = "bjenv_browser"
_YEAR = 365 * 24 * 3600
_OWN_NAMES = ("localhost", "127.0.0.1", "::1")
_MOST_TICKETS = 100
_PRIVATE = "This table is private. Ask its host for the link."
_STALE = "The host has restarted the server, which closed the table. Ask for the new link."


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


class AccessControl:
    """On a network, a browser needs the link's key. The host's own link has a second key."""

    def __init__(self, host: str, port: int) -> None:
        self.networked = not is_loopback(host)
        self.key, self.host_key = secrets.token_urlsafe(16), secrets.token_urlsafe(16)
        machine = socket.gethostname().lower()
        name = machine if host in ("0.0.0.0", "::") else host
        self.address = f"http://{f'[{name}]' if ':' in name else name}:{port}"
        # Cookies go by the host's name, so this machine's own browsers all keep to one.
        own = {"0.0.0.0": "127.0.0.1", "::": "127.0.0.1", "localhost": "127.0.0.1"}.get(host, host)
        self._own_name = f"[{own}]" if ":" in own else own
        self.own_address = f"http://{self._own_name}:{port}"
        self._tickets: dict[str, str] = {}  # secrets on their way to that name
        self._names = {host.lower(), machine, f"{machine}.local"}
        self._key_cookie = f"bjenv_key_{port}"

    def refusal(self, request: HTTPConnection) -> str | None:
        authority = request.headers.get("host", "").lower()
        if not self._is_our_name(_name_in(request)):
            return "This server does not answer to that host name."
        origin = request.headers.get("origin")
        if origin is not None and origin.lower() not in (
            f"http://{authority}",
            f"https://{authority}",
        ):
            return "Pages from other sites may not use this table."
        if self.networked and not self._offers(request, self.key) and not self.is_host(request):
            had_one = "key" in request.query_params or self._key_cookie in request.cookies
            return _STALE if had_one else _PRIVATE
        return None

    def detour(self, request: HTTPConnection) -> str | None:
        """The same page under this machine's usual name, with a ticket for the cookie."""
        name, own = _name_in(request), self._own_name.strip("[]")
        if name == own or name not in _OWN_NAMES or own not in _OWN_NAMES:
            return None
        query = dict(request.query_params)
        if key := request.cookies.get(self._key_cookie):
            query.setdefault("key", key)
        if self.browser(request):
            self._tickets = dict(list(self._tickets.items())[-_MOST_TICKETS:])
            self._tickets[ticket := secrets.token_urlsafe(16)] = request.cookies[_BROWSER_COOKIE]
            query["ticket"] = ticket
        port = re.search(r":\d+$", request.headers["host"])  # a tunnel may have its own
        return f"http://{self._own_name}{port[0] if port else ''}/?{urlencode(query)}"

    def is_host(self, request: HTTPConnection) -> bool:
        return self._offers(request, self.host_key)

    def browser(self, request: HTTPConnection) -> str | None:
        """A digest of the browser's secret, so that the store never holds the secret itself."""
        secret = request.cookies.get(_BROWSER_COOKIE, "")
        return _digest(secret) if len(secret) >= 32 else None

    def admit(self, request: HTTPConnection, response: Response) -> str | None:
        """Sets its cookies. Returns the browser that it also is under another name, if any."""
        brought = self._tickets.pop(request.query_params.get("ticket", ""), None)
        known = self.browser(request) is not None
        secret = request.cookies[_BROWSER_COOKIE] if known else brought or secrets.token_urlsafe(32)
        response.set_cookie(_BROWSER_COOKIE, secret, _YEAR, httponly=True)
        if self.is_host(request) or self.networked:
            key = self.host_key if self.is_host(request) else self.key
            response.set_cookie(self._key_cookie, key, _YEAR, httponly=True)
        return _digest(brought) if brought and brought != secret else None

    def invitation(self, table: str) -> str:
        """The link for friends. On loopback it is relative to the page."""
        path = f"/?table={table}"
        return f"{self.address}{path}&key={self.key}" if self.networked else path

    def _offers(self, request: HTTPConnection, key: str) -> bool:
        offered = request.query_params.get("key", ""), request.cookies.get(self._key_cookie, "")
        return any(secrets.compare_digest(each.encode(), key.encode()) for each in offered)

    def _is_our_name(self, name: str) -> bool:
        """Any other name could be a stranger's, pointed at this machine (DNS rebinding)."""
        if not self.networked or is_loopback(name):
            return is_loopback(name)
        try:
            return bool(ipaddress.ip_address(name))
        except ValueError:
            return name in self._names


def _name_in(request: HTTPConnection) -> str:
    return re.sub(r":\d+$", "", request.headers.get("host", "").lower()).strip("[]")


def _digest(secret: str) -> str:
    return hashlib.sha256(secret.encode()).hexdigest()
