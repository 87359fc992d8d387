"""The FastAPI app: the page, its files, and one WebSocket for each tab.

Starting the web table.
"""

import asyncio
import contextlib
import errno
import gc
import mimetypes
import socket
import sys
import threading
import webbrowser
from collections.abc import AsyncIterator, Awaitable, Callable
from pathlib import Path
from string import Template

import uvicorn
from fastapi import FastAPI, Request, WebSocket, WebSocketDisconnect
from fastapi.responses import FileResponse, HTMLResponse, RedirectResponse, Response
from fastapi.staticfiles import StaticFiles

from bjapp.storage.store import Store
from bjapp.web.access import AccessControl
from bjapp.web.connection import Connection, close_with_reason
from bjapp.web.lobby import HOSTS_TABLE, Lobby, prepare
from bjapp.web.profiles import JoinRequest, ServerOptions
from bjapp.web.room import ServerLimits
from bjenv import checks, parsing
from bjenv.checks import InputError

_STATIC = Path(__file__).parent / "static"
_CLOSING_SECONDS = 20  # for the last rounds to be saved
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; frame-ancestors 'none'; base-uri 'none'",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-cache",
}
mimetypes.add_type("text/javascript", ".js")  # some Windows registries say text/plain


def create_app(lobby: Lobby, gate: AccessControl) -> FastAPI:
    @contextlib.asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        sweeper = asyncio.create_task(_sweep(lobby))
        yield
        sweeper.cancel()
        if not await lobby.scribe.close(_CLOSING_SECONDS):
            lost = f"The saved play {lobby.scribe.trouble}, so the last rounds were not saved."
            print(lost, file=sys.stderr)

    app = FastAPI(lifespan=lifespan, openapi_url=None)
    app.mount("/static", StaticFiles(directory=_STATIC))

    @app.middleware("http")
    async def guard(request: Request, inner: Callable[[Request], Awaitable[Response]]) -> Response:
        refusal = gate.refusal(request)
        response = _refusal_page(refusal) if refusal else await inner(request)
        for name, value in _HEADERS.items():
            response.headers.setdefault(name, value)
        return response

    @app.get("/")
    async def page(request: Request) -> Response:
        if elsewhere := gate.detour(request):
            return RedirectResponse(elsewhere)
        response = FileResponse(_STATIC / "index.html")
        if (also := gate.admit(request, response)) and (browser := gate.browser(request)):
            lobby.merge(also, into=browser)
        return response

    @app.websocket("/ws")
    async def table(
        socket: WebSocket, table: str | None = None, was: str | None = None, lost: bool = False
    ) -> None:
        if gate.refusal(socket):
            await socket.close()  # before the handshake, this is a 403
            return
        await socket.accept()
        with contextlib.suppress(WebSocketDisconnect):
            try:
                if not (browser := gate.browser(socket)):
                    raise InputError("the table needs its cookie to know your seat; allow cookies")
                arrival = JoinRequest(
                    browser, gate.is_host(socket), not gate.networked, table, was, lost
                )
                visitor = await lobby.enter(arrival)
            except InputError as error:
                await close_with_reason(socket, parsing.as_sentence(error))
            else:
                await Connection(socket, visitor, lobby, gate).run()

    return app


def _refusal_page(refusal: str) -> Response:
    page = Template((_STATIC / "refused.html").read_text("utf-8"))
    policy = "default-src 'none'; style-src 'unsafe-inline'; img-src data:; frame-ancestors 'none'"
    return HTMLResponse(page.substitute(refusal=refusal), 403, {"Content-Security-Policy": policy})


async def _sweep(lobby: Lobby) -> None:
    while True:
        await asyncio.sleep(min(lobby.limits.idle_seconds / 4, 60))
        lobby.clear_idle()


_HOST, _PORT = "127.0.0.1", 8021
_LARGEST_FRAME = 1 << 16  # beyond this the connection is closed unread
_PING_SECONDS = 5  # so a silent cut shows as offline within twice that


def serve(
    opening: ServerOptions, store: Store, *, host: str | None, port: int | None, opens_browser: bool
) -> None:
    if len(opening.seats) - len(opening.bots) != 1:
        raise InputError("with --web, --players names you and any bots; friends join by the link")
    host, port = host or _HOST, _PORT if port is None else port
    with _listen(host, checks.integer("--port", port, 0, 65_535)) as listener:
        port = listener.getsockname()[1]
        gate = AccessControl(host, port)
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
            create_app(Lobby(opening, store, ServerLimits()), gate),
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
