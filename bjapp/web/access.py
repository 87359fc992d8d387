"""Access control: which requests the server accepts, and which browser each comes from."""

import hashlib
import ipaddress
import re
import secrets
import socket
from pathlib import Path

from starlette.requests import HTTPConnection
from starlette.responses import Response

from bjapp.storage.store import new_key
from bjenv.checks import InputError

_BROWSER_COOKIE = "bjenv_browser"  # holds a secret that identifies the browser
_COOKIE_SECONDS = 365 * 24 * 3600
_MIN_SECRET_LENGTH = 32
_ALL_INTERFACES = ("0.0.0.0", "::")


class AccessControl:
    """Checks the Host header, the Origin header and the key of each request.

    A server is `networked` if it listens on more than loopback. A browser must then have opened a
    working link since the server started, or the host link at any time.
    """

    def __init__(self, host: str, port: int, host_key: str) -> None:
        self.networked = not _is_loopback(host)
        self.invitation_key = new_key()
        self.host_key = host_key
        # All the servers on a machine share their cookies, so each needs its own names.
        self._invitation_cookie = f"bjenv_key_{port}"
        self._host_cookie = f"bjenv_host_{_digest(host_key)[:8]}"

        machine_name = socket.gethostname().lower()
        network_name = machine_name if host in _ALL_INTERFACES else host
        self._network_url = f"http://{_url_host(network_name)}:{port}"
        self._allowed_names = {host.lower(), machine_name, f"{machine_name}.local"}

        # A cookie belongs to one host name, so all browsers on this machine must use the same one.
        self._local_name = "127.0.0.1" if host in (*_ALL_INTERFACES, "localhost") else host
        self.host_link = f"http://{_url_host(self._local_name)}:{port}/?key={host_key}"

    def refusal(self, request: HTTPConnection) -> str | None:
        """Return the reason to refuse a request, or None if it is allowed."""
        if not self._is_allowed_name(_requested_name(request)):
            return "This server does not answer to that host name."
        authority = request.headers.get("host", "").lower()
        same_origins = (f"http://{authority}", f"https://{authority}")
        origin = request.headers.get("origin")
        if origin is not None and origin.lower() not in same_origins:
            return "Pages from other sites may not use this table."
        invitation = request.cookies.get(self._invitation_cookie)
        is_admitted = self.is_host(request) or key_matches(invitation, self.invitation_key)
        opens_link = request.scope["path"] == "/" and request.query_params.get("key")
        if is_admitted or opens_link or not self.networked:  # the page checks a link's key
            return None
        if invitation:
            return "Your invitation has expired. Open your own link, or ask the host for a new one."
        return "This table is private. Ask its host for the link."

    def redirect_url(self, request: HTTPConnection) -> str | None:
        """Return the page's URL under the local name, if the request used an alias of that name."""
        aliases = {"localhost", "127.0.0.1", "::1"}
        if self._local_name in aliases and _requested_name(request) in aliases - {self._local_name}:
            return str(request.url.replace(hostname=_url_host(self._local_name)))
        return None

    def is_host(self, request: HTTPConnection) -> bool:
        return key_matches(request.cookies.get(self._host_cookie), self.host_key)

    def admit(self, request: HTTPConnection, response: Response, key: str) -> str:
        """Set the cookies of a browser that opens the page with this key, and return its id."""
        secret = request.cookies[_BROWSER_COOKIE] if browser_id(request) else new_key() + new_key()
        cookies = {_BROWSER_COOKIE: secret}
        if self.networked:
            cookies[self._invitation_cookie] = self.invitation_key
        if key_matches(key, self.host_key) or self.is_host(request):
            cookies[self._host_cookie] = self.host_key
        for name, value in cookies.items():
            response.set_cookie(name, value, _COOKIE_SECONDS, httponly=True)
        return _digest(secret)

    def invitation(self, table_code: str) -> str:
        """Return the link that friends open. On loopback it is relative to the page."""
        path = f"/?table={table_code}"
        return f"{self._network_url}{path}&key={self.invitation_key}" if self.networked else path

    def profile_link(self, key: str) -> str:
        return f"{self._network_url if self.networked else ''}/?key={key}"

    def _is_allowed_name(self, name: str) -> bool:
        """Reject unknown names, which an attacker may point at this machine (DNS rebinding)."""
        is_known = name in self._allowed_names or _ip_address(name) is not None
        return _is_loopback(name) or (self.networked and is_known)


def browser_id(request: HTTPConnection) -> str | None:
    """Return a digest of the browser's secret, so that the store never holds the secret."""
    secret = request.cookies.get(_BROWSER_COOKIE, "")
    return _digest(secret) if len(secret) >= _MIN_SECRET_LENGTH else None


def load_host_key(store: Path | None) -> str:
    """Return the key that is kept beside the saved play. A practice game's is not kept."""
    if not store:
        return new_key()
    path = store.with_name("host.key")
    if not path.exists():
        path.touch(mode=0o600)
        path.write_text(new_key(), "ascii")
    key = path.read_text("ascii", errors="replace").strip()
    if not re.fullmatch(r"[\w-]{22,}", key):
        raise InputError(f"{path} is damaged; delete it to get a new host link")
    return key


def key_matches(offer: str | None, key: str) -> bool:
    return secrets.compare_digest((offer or "").encode(), key.encode())


def _ip_address(host: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    try:
        return ipaddress.ip_address(host)
    except ValueError:
        return None


def _is_loopback(host: str) -> bool:
    address = _ip_address(host)
    return address.is_loopback if address else host.lower() == "localhost"


def _url_host(host: str) -> str:
    return f"[{host}]" if ":" in host else host


def _requested_name(request: HTTPConnection) -> str:
    return re.sub(r":\d+$", "", request.headers.get("host", "").lower()).strip("[]")


def _digest(secret: str) -> str:
    return hashlib.sha256(secret.encode()).hexdigest()
