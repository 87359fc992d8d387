"""The FastAPI app: the page, its files, and one WebSocket for each tab.

Starting the web table.

One tab's WebSocket: what it says, and what it is sent.
"""

import asyncio
import contextlib
import errno
import gc
import mimetypes
import socket
import sys
import threading
import time
import webbrowser
from collections.abc import AsyncIterator, Awaitable, Callable
from pathlib import Path
from string import Template

import uvicorn
from fastapi import FastAPI, Request, WebSocket, WebSocketDisconnect
from fastapi.responses import FileResponse, HTMLResponse, RedirectResponse, Response
from fastapi.staticfiles import StaticFiles
from pydantic_core import to_json

from bjapp.storage.store import Store
from bjapp.web import actions, messages
from bjapp.web.access import AccessControl
from bjapp.web.lobby import HOSTS_TABLE, Lobby, prepare
from bjapp.web.profiles import JoinRequest, ServerOptions
from bjapp.web.room import ServerLimits, Visitor
from bjapp.web.state import Json, state_for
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


def create_app(lobby: Lobby, access: AccessControl) -> FastAPI:
    @contextlib.asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        sweeper = asyncio.create_task(_sweep(lobby))
        yield
        sweeper.cancel()
        if not await lobby.write_queue.close(_CLOSING_SECONDS):
            lost = (
                f"The saved play {lobby.write_queue.error_text}, so the last rounds were not saved."
            )
            print(lost, file=sys.stderr)

    app = FastAPI(lifespan=lifespan, openapi_url=None)
    app.mount("/static", StaticFiles(directory=_STATIC))

    @app.middleware("http")
    async def guard(request: Request, inner: Callable[[Request], Awaitable[Response]]) -> Response:
        refusal = access.refusal(request)
        response = _refusal_page(refusal) if refusal else await inner(request)
        for name, value in _HEADERS.items():
            response.headers.setdefault(name, value)
        return response

    @app.get("/")
    async def page(request: Request) -> Response:
        if elsewhere := access.detour(request):
            return RedirectResponse(elsewhere)
        response = FileResponse(_STATIC / "index.html")
        if (also := access.admit(request, response)) and (browser := access.browser(request)):
            lobby.merge(also, into=browser)
        return response

    @app.websocket("/ws")
    async def table(
        socket: WebSocket, table: str | None = None, was: str | None = None, lost: bool = False
    ) -> None:
        if access.refusal(socket):
            await socket.close()  # before the handshake, this is a 403
            return
        await socket.accept()
        with contextlib.suppress(WebSocketDisconnect):
            try:
                if not (browser := access.browser(socket)):
                    raise InputError("the table needs its cookie to know your seat; allow cookies")
                request = JoinRequest(
                    browser, access.is_host(socket), not access.networked, table, was, lost
                )
                visitor = await lobby.enter(request)
            except InputError as error:
                await close_with_reason(socket, parsing.as_sentence(error))
            else:
                await Connection(socket, visitor, lobby, access).run()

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
    options: ServerOptions, store: Store, *, host: str | None, port: int | None, opens_browser: bool
) -> None:
    if len(options.seats) - len(options.bots) != 1:
        raise InputError("with --web, --players names you and any bots; friends join by the link")
    host, port = host or _HOST, _PORT if port is None else port
    with _listen(host, checks.integer("--port", port, 0, 65_535)) as listener:
        port = listener.getsockname()[1]
        access = AccessControl(host, port)
        prepare(options.coach, [seat.bot for seat in options.bots])
        link = f"{access.own_address}/?key={access.host_key}"
        needs_key = access.networked or options.names_the_host
        print(f"The table is at {link if needs_key else access.own_address + '/'}", flush=True)
        if access.networked:
            others = access.invitation(HOSTS_TABLE)
            print(f"That link is yours alone. For others: {others}", flush=True)
        print("Ctrl-C stops the server.", file=sys.stderr, flush=True)
        if opens_browser:
            threading.Thread(target=webbrowser.open, args=[link], daemon=True).start()
        config = uvicorn.Config(
            create_app(Lobby(options, store, ServerLimits()), access),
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


_TURNED_AWAY = 4000  # a close code after which the page does not reconnect by itself


async def close_with_reason(socket: WebSocket, why: str) -> None:
    with contextlib.suppress(RuntimeError):  # the tab has just closed
        await socket.close(_TURNED_AWAY, why.encode()[:120].decode(errors="ignore"))


class Connection:
    """Sends the newest state when there is one, so a slow reader holds up nobody else."""

    def __init__(
        self, socket: WebSocket, visitor: Visitor, lobby: Lobby, access: AccessControl
    ) -> None:
        self.socket, self.visitor, self.lobby, self.access = socket, visitor, lobby, access
        self.news, self.limits = asyncio.Event(), lobby.limits
        self.handled: str | None = None  # the id of the last message carried out
        self._allowance, self._allowed_at = float(self.limits.message_burst), time.monotonic()
        self._too_many = 0

    async def run(self) -> None:
        visitor = self.visitor
        visitor.tabs.add(self.news)
        if visitor.room:
            visitor.room.active_at = time.monotonic()
            visitor.room.update()
        sender = asyncio.create_task(self._send_news())
        try:
            while (event := await self.socket.receive())["type"] == "websocket.receive":
                await self._receive(event.get("text"))
                if self._too_many > self.limits.flood:
                    await close_with_reason(self.socket, "This tab sent too many messages.")
                    break
        finally:
            sender.cancel()
            visitor.tabs.discard(self.news)
            visitor.dropped_at = time.monotonic()
            if room := visitor.room:
                room.update()
                asyncio.get_running_loop().call_later(self.limits.reload_seconds + 0.1, room.update)

    async def _receive(self, text: str | None) -> None:
        message = None
        try:
            self._spend_allowance()
            message = self._parsed(text)
            await actions.handle(self.lobby, self.visitor, message)
        except InputError as error:
            refused = message and message.id
            await self._send({"type": "refused", "id": refused, "text": parsing.as_sentence(error)})
        else:
            self.handled = message.id
            self.news.set()

    def _parsed(self, text: str | None) -> messages.Message:
        size, limits = len((text or "").encode(errors="replace")), self.limits
        if text is not None and size <= limits.message_bytes:
            return messages.parse_message(text)
        if text is not None and size <= limits.upload_bytes:
            with contextlib.suppress(InputError):
                if isinstance(upload := messages.parse_message(text), messages.LoadStrategy):
                    return upload
        raise InputError(f"a message must be text of at most {limits.message_bytes} bytes")

    def _spend_allowance(self) -> None:
        now, limits = time.monotonic(), self.limits
        earned = (now - self._allowed_at) * limits.messages_a_second
        self._allowance, self._allowed_at = min(self._allowance + earned, limits.message_burst), now
        if self._allowance == limits.message_burst:
            self._too_many = 0
        if self._allowance < 1:
            self._too_many += 1
            raise InputError(f"too many messages: at most {limits.messages_a_second:g} a second")
        self._allowance -= 1

    async def _send_news(self) -> None:
        sent: Json = {}
        while True:
            try:
                await asyncio.wait_for(self.news.wait(), self.limits.beat_seconds)
            except TimeoutError:
                await self._send({"type": "beat"})  # by its absence, the page knows of a cut
                continue
            if self.visitor.room and (solve := self.visitor.room.game.solve_ahead()):
                await asyncio.to_thread(solve)
            await self.lobby.write_queue.wait_for_writes(self.visitor.profile)
            self.news.clear()
            if not (room := self.visitor.room):
                await close_with_reason(self.socket, "The table was idle, and has been cleared.")
                return
            state = state_for(self.lobby, self.visitor, room, self.access.invitation(room.code))
            state["handled"] = self.handled
            changed = {key: part for key, part in state.items() if sent.get(key, ...) != part}
            await self._send({"type": "state", **changed} if changed else {"type": "beat"})
            sent = state

    async def _send(self, message: Json) -> None:
        with contextlib.suppress(WebSocketDisconnect, RuntimeError):  # the tab has just closed
            await self.socket.send_text(to_json(message).decode())
