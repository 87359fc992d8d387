"""Starting the web table."""

import contextlib
import errno
import gc
import socket
import sys
import threading
import webbrowser
from collections.abc import Sequence

import uvicorn

from bjapp.coach.advice import Coach
from bjapp.history.store import Store
from bjapp.play.house import House
from bjapp.play.seat import Seat
from bjapp.web.gate import Gate
from bjapp.web.limits import Limits
from bjapp.web.lobby import Lobby
from bjapp.web.server import create_app
from bjenv import checks
from bjenv.checks import InputError

_HOST, _PORT = "127.0.0.1", 8021
_LARGEST_FRAME = 1 << 16  # beyond this the connection is closed unread


def serve(
    coach: Coach,
    store: Store,
    house: House,
    seats: Sequence[Seat],
    *,
    host: str | None,
    port: int | None,
    opens_browser: bool,
    host_takes_profile: bool,
) -> None:
    if sum(not seat.bot for seat in seats) != 1:
        raise InputError("with --web, --players names you and any bots; friends join by the link")
    lobby = Lobby(coach, store, house, seats, Limits())
    lobby.host_takes_profile = host_takes_profile
    host, port = host or _HOST, _PORT if port is None else port
    with _listen(host, checks.whole("--port", port, 0, 65_535)) as listener:
        port = listener.getsockname()[1]
        gate = Gate(host, port)
        # Cookies go by the host's name, so the host's own link keeps to the usual one.
        own = {"0.0.0.0": _HOST, "::": "[::1]"}.get(host)
        link = f"http://{own}:{port}/" if own else f"{gate.address}/"
        if gate.networked or host_takes_profile:
            link += f"?key={gate.host_key}"
        print(f"The table is at {link}", flush=True)
        if gate.networked:
            print(
                f"That link is yours alone. For others: {gate.address}/?key={gate.key}", flush=True
            )
        print("Ctrl-C stops the server.", file=sys.stderr, flush=True)
        threading.Thread(target=coach.prepare_indexes, daemon=True).start()
        if opens_browser:
            threading.Thread(target=webbrowser.open, args=[link], daemon=True).start()
        config = uvicorn.Config(
            create_app(lobby, gate),
            log_level="warning",
            ws="websockets-sansio",
            ws_max_size=_LARGEST_FRAME,
            ws_per_message_deflate=False,
            timeout_graceful_shutdown=2,
        )
        gc.freeze()  # else a full collection of Numba's many objects stalls every table
        with contextlib.suppress(KeyboardInterrupt):
            uvicorn.Server(config).run([listener])


def _listen(host: str, port: int) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family, backlog=512)
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            raise InputError(
                f"port {port} is in use; choose another with --port, or --port 0 for any free one"
            ) from None
        raise InputError(f"cannot listen on {host}, port {port}: {error.strerror}") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
