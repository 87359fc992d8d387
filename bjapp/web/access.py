"""Access control: which requests the server accepts, and which browser each comes from."""

import hashlib
import ipaddress
import re
import secrets
import socket
from collections.abc import Callable, Collection
from urllib.parse import urlencode

from starlette.requests import HTTPConnection
from starlette.responses import Response

_BROWSER_COOKIE = "bjenv_browser"  # holds a secret that identifies the browser
_COOKIE_SECONDS = 365 * 24 * 3600
_MIN_SECRET_LENGTH = 32
_MAX_TICKETS = 100
_ALL_INTERFACES = ("0.0.0.0", "::")
_LOOPBACK_ALIASES = ("localhost", "127.0.0.1", "::1")
_PORT_SUFFIX = re.compile(r":\d+$")


class AccessControl:
    """Checks the Host header, the Origin header and the key of each request.

    On a network, a browser needs the key in the invitation link. The host's link has another key,
    and so has each recovery link.

    Attributes:
        networked: Whether the server listens on more than loopback.
        key: The key in invitation links.
        host_key: The key in the host's link.
        local_url: The server's address for browsers on this machine.
        recovery_keys: Returns the keys of the recovery links.
    """

    def __init__(self, host: str, port: int) -> None:
        self.networked = not _is_loopback(host)
        self.key = secrets.token_urlsafe(16)
        self.host_key = secrets.token_urlsafe(16)
        self.recovery_keys: Callable[[], Collection[str]] = tuple
        self._key_cookie = f"bjenv_key_{port}"
        self._recovery_cookie = f"bjenv_recovery_{port}"

        machine_name = socket.gethostname().lower()
        network_name = machine_name if host in _ALL_INTERFACES else host
        self._network_url = f"http://{_url_host(network_name)}:{port}"
        self._allowed_names = {host.lower(), machine_name, f"{machine_name}.local"}

        # A cookie belongs to one host name, so all browsers on this machine must use the same one.
        self._local_name = "127.0.0.1" if host in (*_ALL_INTERFACES, "localhost") else host
        self.local_url = f"http://{_url_host(self._local_name)}:{port}"
        self._secrets_by_ticket: dict[str, str] = {}

    def refusal(self, request: HTTPConnection) -> str | None:
        """Return the reason to refuse a request, or None if it is allowed."""
        if not self._is_allowed_name(_requested_name(request)):
            return "This server does not answer to that host name."
        authority = request.headers.get("host", "").lower()
        same_origins = (f"http://{authority}", f"https://{authority}")
        origin = request.headers.get("origin")
        if origin is not None and origin.lower() not in same_origins:
            return "Pages from other sites may not use this table."
        has_key = self._has_key(request, self.key) or self.has_host_key(request)
        if not self.networked or has_key or self.recovery_key(request):
            return None
        if "key" in request.query_params or self._key_cookie in request.cookies:
            return (
                "The host has restarted the server, which closed the table. Ask for the new link."
            )
        return "This table is private. Ask its host for the link."

    def redirect_url(self, request: HTTPConnection) -> str | None:
        """Return the page's URL under the local name, if the request used an alias of that name.

        Cookies do not follow the redirect, so the URL has a one-time ticket from which
        `set_cookies` recovers the browser's secret.
        """
        name = _requested_name(request)
        is_alias = name in _LOOPBACK_ALIASES and self._local_name in _LOOPBACK_ALIASES
        if not is_alias or name == self._local_name:
            return None
        query = dict(request.query_params)
        if key := request.cookies.get(self._key_cookie):
            query.setdefault("key", key)
        if self.browser_id(request):
            query["ticket"] = self._issue_ticket(request.cookies[_BROWSER_COOKIE])
        port = _PORT_SUFFIX.search(request.headers["host"])  # a tunnel may use another port
        return f"http://{_url_host(self._local_name)}{port[0] if port else ''}/?{urlencode(query)}"

    def has_host_key(self, request: HTTPConnection) -> bool:
        """Return whether the request's query or cookie holds the host's key."""
        return self._has_key(request, self.host_key)

    def recovery_key(self, request: HTTPConnection) -> str | None:
        """Return the key of the recovery link that the browser has just opened, if any."""
        offers = request.query_params.get("key"), request.cookies.get(self._recovery_cookie)
        return next((offer for offer in offers if offer in self.recovery_keys()), None)

    def browser_id(self, request: HTTPConnection) -> str | None:
        """Return a digest of the browser's secret, so that the store never holds the secret."""
        secret = request.cookies.get(_BROWSER_COOKIE, "")
        return _digest(secret) if len(secret) >= _MIN_SECRET_LENGTH else None

    def set_cookies(self, request: HTTPConnection, response: Response) -> str | None:
        """Set the cookies that hold the browser's secret and its key.

        Returns:
            The browser's id under the host name that redirected it here, if that id is different.
        """
        alias_secret = self._secrets_by_ticket.pop(request.query_params.get("ticket", ""), None)
        if self.browser_id(request):
            secret = request.cookies[_BROWSER_COOKIE]
        else:
            secret = alias_secret or secrets.token_urlsafe(32)
        response.set_cookie(_BROWSER_COOKIE, secret, _COOKIE_SECONDS, httponly=True)
        if self.has_host_key(request):
            response.set_cookie(self._key_cookie, self.host_key, _COOKIE_SECONDS, httponly=True)
        elif self.networked:
            response.set_cookie(self._key_cookie, self.key, _COOKIE_SECONDS, httponly=True)
        if (key := request.query_params.get("key")) in self.recovery_keys():
            response.set_cookie(self._recovery_cookie, key or "", httponly=True)
        elif self._recovery_cookie in request.cookies:
            response.delete_cookie(self._recovery_cookie)
        return _digest(alias_secret) if alias_secret and alias_secret != secret else None

    def invitation(self, table_code: str) -> str:
        """Return the link that friends open. On loopback it is relative to the page."""
        path = f"/?table={table_code}"
        return f"{self._network_url}{path}&key={self.key}" if self.networked else path

    def recovery_link(self, key: str) -> str:
        """Return the link that gives a profile to the browser that opens it."""
        return f"{self._network_url if self.networked else self.local_url}/?key={key}"

    def _has_key(self, request: HTTPConnection, key: str) -> bool:
        offers = request.query_params.get("key", ""), request.cookies.get(self._key_cookie, "")
        return any(secrets.compare_digest(offer.encode(), key.encode()) for offer in offers)

    def _issue_ticket(self, secret: str) -> str:
        self._secrets_by_ticket = dict(list(self._secrets_by_ticket.items())[-_MAX_TICKETS:])
        ticket = secrets.token_urlsafe(16)
        self._secrets_by_ticket[ticket] = secret
        return ticket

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
