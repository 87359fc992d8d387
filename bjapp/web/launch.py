"""Starting the web table."""

import contextlib
import errno
import gc
import socket
import sys
import threading
import webbrowser

import uvicorn

from bjapp.history.store import Store
from bjapp.play.opening import Opening
from bjapp.web.gate import Gate
from bjapp.web.limits import Limits
from bjapp.web.lobby import HOSTS_TABLE, Lobby, prepare
from bjapp.web.server import create_app
from bjenv import checks
from bjenv.checks import InputError

_HOST, _PORT = "127.0.0.1", 8021
_LARGEST_FRAME = 1 << 16  # beyond this the connection is closed unread
_PING_SECONDS = 5  # so a silent cut shows as offline within twice that


def serve(
    opening: Opening, store: Store, *, host: str | None, port: int | None, opens_browser: bool
) -> None:
    if len(opening.seats) - len(opening.bots) != 1:
        raise InputError("with --web, --players names you and any bots; friends join by the link")
    host, port = host or _HOST, _PORT if port is None else port
    with _listen(host, checks.whole("--port", port, 0, 65_535)) as listener:
        port = listener.getsockname()[1]
        gate = Gate(host, port)
        prepare(opening.coach, [seat.bot for seat in opening.bots])
        link = f"{gate.own_address}/?key={gate.host_key}"
        needs_key = gate.networked or opening.names_the_host
        print(f"The table is at {link if needs_key else gate.own_address + '/'}", flush=True)
        if gate.networked:
            others = gate.invitation(HOSTS_TABLE)
            print(f"That link is yours alone. For others: {others}", flush=True)
        print("Ctrl-C stops the server.", file=sys.stderr, flush=True)
        if opens_browser:
            threading.Thread(target=webbrowser.open, args=[link], daemon=True).start()
        config = uvicorn.Config(
            create_app(Lobby(opening, store, Limits()), gate),
            log_level="warning",
            ws="websockets-sansio",
            ws_max_size=_LARGEST_FRAME,
            ws_ping_interval=_PING_SECONDS,
            ws_ping_timeout=_PING_SECONDS,
            ws_per_message_deflate=False,
            timeout_graceful_shutdown=2,
        )
        gc.freeze()  # else a full collection of Numba's many objects stalls every table
        with contextlib.suppress(KeyboardInterrupt):
            uvicorn.Server(config).run([listener])


def _listen(host: str, port: int) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        both = host == "::" and socket.has_dualstack_ipv6()
        listener = socket.create_server(
            (host, port), family=family, backlog=512, dualstack_ipv6=both
        )
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            raise InputError(
                f"port {port} is in use; choose another with --port, or --port 0 for any free one"
            ) from None
        raise InputError(f"cannot listen on {host}, port {port}: {error.strerror}") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
