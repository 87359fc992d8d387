"""Starting the web table."""

import contextlib
import errno
import gc
import socket
import threading
import webbrowser
from argparse import Namespace
from collections.abc import Sequence

import uvicorn

from bjapp import console
from bjapp.coach.advice import Coach
from bjapp.game import House, Seat
from bjapp.store import Store
from bjapp.web.gate import Gate
from bjapp.web.limits import Limits
from bjapp.web.lobby import Lobby
from bjapp.web.server import create_app
from bjenv import _checks

_HOST, _PORT = "127.0.0.1", 8021
_LARGEST_FRAME = 1 << 16  # beyond this the connection is closed unread


def serve(
    arguments: Namespace,
    coach: Coach,
    store: Store,
    house: House,
    seats: Sequence[Seat],
    notes: Sequence[str],
) -> int:
    if sum(not seat.bot for seat in seats) != 1:
        raise ValueError("with --web, --players names you and any bots; friends join by the link")
    lobby = Lobby(coach, store, house, seats, Limits())
    lobby.host_takes_profile = bool(arguments.profile or arguments.players)
    host, port = arguments.host or _HOST, _PORT if arguments.port is None else arguments.port
    with _listen(host, _checks.whole("--port", port, 0, 65_535)) as listener:
        port = listener.getsockname()[1]
        gate = Gate(host, port)
        # Cookies go by the host's name, so the host's own link keeps to the usual one.
        own = {"0.0.0.0": _HOST, "::": "[::1]"}.get(host)
        link = f"http://{own}:{port}/" if own else f"{gate.address}/"
        link += f"?key={gate.host_key}" * (gate.networked or lobby.host_takes_profile)
        for note in notes:
            console.note(note)
        print(f"The table is at {link}", flush=True)
        if gate.networked:
            print(
                f"That link is yours alone. For others: {gate.address}/?key={gate.key}", flush=True
            )
        console.note("Ctrl-C stops the server.")
        if not arguments.no_browser:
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
    return 0


def _listen(host: str, port: int) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family, backlog=512)
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            raise ValueError(
                f"port {port} is in use; choose another with --port, or --port 0 for any free one"
            ) from None
        raise ValueError(f"cannot listen on {host}, port {port}: {error.strerror}") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
