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
_LOOPBACK_ALIASES = ("localhost", "127.0.0.1", "::1")
_PORT_SUFFIX = re.compile(r":\d+$")


class AccessControl:
    """Checks the Host header, the Origin header and the key of each request.

    Attributes:
        networked: Whether the server listens on more than loopback. If so, a browser must have
            opened a working link since the server started, or the host link at any time.
        invitation_key: The key in invitations, which is new at each start.
        host_key: The key in the host link.
        local_url: The server's address for browsers on this machine.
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
        self.local_url = f"http://{_url_host(self._local_name)}:{port}"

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
        name = _requested_name(request)
        is_alias = name in _LOOPBACK_ALIASES and self._local_name in _LOOPBACK_ALIASES
        if not is_alias or name == self._local_name:
            return None
        port = _PORT_SUFFIX.search(request.headers["host"])  # a tunnel may use another port
        return f"http://{_url_host(self._local_name)}{port[0] if port else ''}/?{request.url.query}"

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
        if _is_loopback(name):
            return True
        if not self.networked:
            return False
        try:
            ipaddress.ip_address(name)
        except ValueError:
            return name in self._allowed_names
        return True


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


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def _url_host(host: str) -> str:
    """Put an IPv6 address in the brackets that a URL needs."""
    return f"[{host}]" if ":" in host else host


def _requested_name(request: HTTPConnection) -> str:
    """Return the Host header without its port or brackets."""
    return _PORT_SUFFIX.sub("", request.headers.get("host", "").lower()).strip("[]")


def _digest(secret: str) -> str:
    return hashlib.sha256(secret.encode()).hexdigest()
