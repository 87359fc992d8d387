"""Who gets in, and which browser is which."""

import hashlib
import ipaddress
import re
import secrets
import socket

from starlette.requests import HTTPConnection
from starlette.responses import Response

_BROWSER_COOKIE = "bjenv_browser"
_YEAR = 365 * 24 * 3600


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


class Gate:
    """On a network, a browser needs the link's key. The host's own link has a second key."""

    def __init__(self, host: str, port: int) -> None:
        self.networked = not is_loopback(host)
        self.key, self.host_key = secrets.token_urlsafe(16), secrets.token_urlsafe(16)
        machine = socket.gethostname().lower()
        name = machine if host in ("0.0.0.0", "::") else host
        self.address = f"http://{f'[{name}]' if ':' in name else name}:{port}"
        self._names = {host.lower(), machine, f"{machine}.local"}
        self._key_cookie = f"bjenv_key_{port}"

    def refusal(self, request: HTTPConnection) -> str | None:
        authority = request.headers.get("host", "").lower()
        if not self._is_our_name(re.sub(r":\d+$", "", authority).strip("[]")):
            return "This server does not answer to that host name."
        origin = request.headers.get("origin")
        if origin is not None and origin.lower() not in (
            f"http://{authority}",
            f"https://{authority}",
        ):
            return "Pages from other sites may not use this table."
        if self.networked and not self._offers(request, self.key) and not self.is_host(request):
            return "This table is private. Ask its host for the link."
        return None

    def is_host(self, request: HTTPConnection) -> bool:
        return self._offers(request, self.host_key)

    def browser(self, request: HTTPConnection) -> str | None:
        """A digest of the browser's secret, so that the store never holds the secret itself."""
        secret = request.cookies.get(_BROWSER_COOKIE, "")
        return hashlib.sha256(secret.encode()).hexdigest() if len(secret) >= 32 else None

    def admit(self, request: HTTPConnection, response: Response) -> None:
        known = self.browser(request) is not None
        secret = request.cookies[_BROWSER_COOKIE] if known else secrets.token_urlsafe(32)
        response.set_cookie(_BROWSER_COOKIE, secret, _YEAR, httponly=True)
        if self.is_host(request) or self.networked:
            key = self.host_key if self.is_host(request) else self.key
            response.set_cookie(self._key_cookie, key, httponly=True)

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
