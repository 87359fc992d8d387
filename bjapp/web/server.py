"""The web server: its start-up, its routes, and the WebSocket connection of each tab.

A tab sends the messages of `messages.py`. The server sends three types of message:

- "state", with the top-level parts of `schema.PageState` that have changed;
- "refused", with the `id` of a message (null if it was invalid) and the reason as `text`;
- "beat", a heartbeat, whose absence tells the page that the connection is lost.
"""

import asyncio
import contextlib
import errno
import gc
import mimetypes
import os
import socket
import sys
import threading
import time
import webbrowser
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from pathlib import Path
from string import Template
from types import FrameType

import uvicorn
from fastapi import FastAPI, Request, WebSocket, WebSocketDisconnect
from fastapi.responses import FileResponse, HTMLResponse, RedirectResponse, Response
from fastapi.staticfiles import StaticFiles
from pydantic_core import to_json
from starlette.status import WS_1000_NORMAL_CLOSURE

from bjapp.storage.store import Store
from bjapp.web import actions, messages
from bjapp.web.access import AccessControl, browser_id, key_matches, load_host_key
from bjapp.web.lobby import HOST_TABLE, Lobby, ServerOptions, precompute_bet_ramps
from bjapp.web.room import ServerLimits, Tab, Visitor
from bjapp.web.state import build_state
from bjenv import checks, parsing
from bjenv.checks import InputError

_MAX_HEADER_BYTES = 1 << 18  # a browser sends the cookies of all the apps on this machine
_PING_SECONDS = 5  # a player whose connection goes silent shows as offline within twice this
_SHUTDOWN_SAVE_SECONDS = 20  # how long shutdown waits for the last rounds to be saved
_CLOSE_NO_RECONNECT = 4000  # the close code after which the page does not reconnect by itself
_STATIC = Path(__file__).parent / "static"
_DEFAULT_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; frame-ancestors 'none'; base-uri 'none'",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-cache",
}

mimetypes.add_type("text/javascript", ".js")  # some Windows registries say text/plain


def serve(
    options: ServerOptions, store: Store, host: str | None, port: int | None, *, open_browser: bool
) -> None:
    host = host or "127.0.0.1"
    port = checks.integer("--port", 8021 if port is None else port, 0, 65_535)
    with _listen(host, port) as listener:
        access = AccessControl(host, listener.getsockname()[1], load_host_key(store.path))
        precompute_bet_ramps(options.coach, options.bots.values())
        lobby = Lobby(options, store, ServerLimits(), access.networked)
        print(f"Your host link: {access.host_link}", flush=True)
        if access.networked:
            print(f"For others: {access.invitation(HOST_TABLE)}", flush=True)
        print("The host link is yours alone. Ctrl-C stops the server.", file=sys.stderr)
        if open_browser:
            threading.Thread(target=webbrowser.open, args=[access.host_link], daemon=True).start()

        os.environ["WEBSOCKETS_MAX_LINE_LENGTH"] = str(_MAX_HEADER_BYTES)
        config = uvicorn.Config(
            create_app(lobby, access),
            log_level="warning",
            h11_max_incomplete_event_size=_MAX_HEADER_BYTES,
            ws="websockets-sansio",
            ws_max_size=1 << 17,  # a larger frame closes the connection without being read
            ws_ping_interval=_PING_SECONDS,
            ws_ping_timeout=_PING_SECONDS,
            ws_per_message_deflate=False,
            timeout_graceful_shutdown=2,
        )
        gc.freeze()  # a full collection of Numba's many objects would stall every table
        with contextlib.suppress(KeyboardInterrupt):
            _Server(config, lobby).run([listener])


class _Server(uvicorn.Server):
    """A server that always shuts down in order, where uvicorn's would not after a second Ctrl-C."""

    def __init__(self, config: uvicorn.Config, lobby: Lobby) -> None:
        super().__init__(config)
        self._write_queue = lobby.write_queue

    def handle_exit(self, sig: int, frame: FrameType | None) -> None:
        if self.should_exit:
            self._write_queue.give_up()
        else:
            super().handle_exit(sig, frame)


def create_app(lobby: Lobby, access: AccessControl) -> FastAPI:
    @contextlib.asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        cleanup = asyncio.create_task(_clear_idle_periodically(lobby))
        yield
        cleanup.cancel()
        if problem := lobby.write_queue.error_text:
            print(
                f"The saved play {problem}. Waiting up to {_SHUTDOWN_SAVE_SECONDS} seconds to save "
                "the last rounds; Ctrl-C again gives up.",
                file=sys.stderr,
                flush=True,
            )
        if not await lobby.write_queue.close(_SHUTDOWN_SAVE_SECONDS):
            problem = lobby.write_queue.error_text
            print(f"The saved play {problem}, so the last rounds were not saved.", file=sys.stderr)

    app = FastAPI(lifespan=lifespan, openapi_url=None)
    app.mount("/static", StaticFiles(directory=_STATIC))

    @app.middleware("http")
    async def check_access(
        request: Request, call_next: Callable[[Request], Awaitable[Response]]
    ) -> Response:
        refusal = access.refusal(request)
        response = _refusal_page(refusal) if refusal else await call_next(request)
        for name, value in _DEFAULT_HEADERS.items():
            response.headers.setdefault(name, value)
        return response

    @app.get("/")
    async def page(request: Request, key: str = "") -> Response:
        if url := access.redirect_url(request):
            return RedirectResponse(url)
        response = FileResponse(_STATIC / "index.html")
        browser = access.admit(request, response, key)
        try:
            if key_matches(key, access.host_key):
                await lobby.open_host_link(browser)
            elif key and not key_matches(key, access.invitation_key):
                await lobby.open_link(browser, key)
        except InputError as error:
            return _refusal_page(parsing.as_sentence(error))
        return response

    @app.websocket("/ws")
    async def connect(websocket: WebSocket, table: str = "", was: str = "") -> None:
        if access.refusal(websocket):
            await websocket.close()  # before the handshake, this sends a 403
            return
        await websocket.accept()
        with contextlib.suppress(WebSocketDisconnect):
            try:
                browser = browser_id(websocket)
                if not browser:
                    raise InputError("the table needs its cookie to know your seat; allow cookies")
                tab = Tab(browser, access.is_host(websocket))
                visitor = await lobby.enter(tab, invited_to=table, last_table=was)
            except InputError as error:
                await _close(websocket, parsing.as_sentence(error))
            else:
                await _Connection(websocket, visitor, tab, lobby, access).run()

    return app


class _Connection:
    """One tab's WebSocket. It sends only the latest state, so a slow tab delays no other."""

    def __init__(
        self, websocket: WebSocket, visitor: Visitor, tab: Tab, lobby: Lobby, access: AccessControl
    ) -> None:
        self._websocket = websocket
        self._visitor = visitor
        self._tab = tab
        self._lobby = lobby
        self._access = access
        self._limits = lobby.limits
        self._rate_limiter = _TokenBucket(lobby.limits)

    async def run(self) -> None:
        visitor = self._visitor
        if visitor.room:
            visitor.room.active_at = time.monotonic()
            visitor.room.update()
        sender = asyncio.create_task(self._send_states())
        try:
            while (event := await self._websocket.receive())["type"] == "websocket.receive":
                await self._handle(event.get("text"))
                if self._rate_limiter.rejected > self._limits.max_rate_limited:
                    await _close(self._websocket, "This tab sent too many messages.")
                    break
        finally:
            sender.cancel()
            visitor.remove_tab(self._tab)
            if room := visitor.room:
                room.update()
                # The table stops waiting for the player once their time to reconnect is over.
                delay = self._limits.reconnect_seconds + 0.1
                asyncio.get_running_loop().call_later(delay, room.update)

    async def _handle(self, text: str | None) -> None:
        message_id = None
        try:
            self._rate_limiter.take()
            message = self._parse(text)
            message_id = message.id
            await actions.handle(self._lobby, self._visitor, self._tab, message)
        except InputError as error:
            reason = parsing.as_sentence(error)
            await self._send({"type": "refused", "id": message_id, "text": reason})
        else:
            self._tab.handled_id = message_id
            self._tab.changed.set()

    def _parse(self, text: str | None) -> messages.Message:
        """Parse a text frame. Only a strategy upload may exceed the usual size limit."""
        if text is not None:
            size = len(text.encode(errors="replace"))
            if size <= self._limits.message_bytes:
                return messages.parse_message(text)
            if size <= self._limits.upload_bytes:
                with contextlib.suppress(InputError):
                    message = messages.parse_message(text)
                    if isinstance(message, messages.LoadStrategy):
                        return message
        raise InputError(f"a message must be text of at most {self._limits.message_bytes} bytes")

    async def _send_states(self) -> None:
        visitor = self._visitor
        sent: Mapping[str, object] = {}
        while True:
            try:
                await asyncio.wait_for(self._tab.changed.wait(), self._limits.heartbeat_seconds)
            except TimeoutError:
                await self._send({"type": "beat"})
                continue
            if visitor.room and (solve := visitor.room.game.prefetch_job()):
                await asyncio.to_thread(solve)
            await self._lobby.write_queue.wait_for_writes(visitor.profile_id)
            self._tab.changed.clear()
            if self._tab.is_signed_out:
                await _close(self._websocket, self._tab.sign_out_reason)
                return
            if not visitor.room:
                await _close(self._websocket, "The table was idle, and has been cleared.")
                return
            state = build_state(self._lobby, visitor, self._tab, self._access)
            changed = {
                key: part for key, part in state.items() if key not in sent or sent[key] != part
            }
            await self._send({"type": "state", **changed} if changed else {"type": "beat"})
            sent = state

    async def _send(self, message: Mapping[str, object]) -> None:
        with contextlib.suppress(WebSocketDisconnect, RuntimeError):  # the tab has just closed
            await self._websocket.send_text(to_json(message).decode())


class _TokenBucket:
    """A rate limiter. `rejected` counts the messages refused since the bucket was last full."""

    def __init__(self, limits: ServerLimits) -> None:
        self.rejected = 0
        self._rate = limits.messages_per_second
        self._capacity = limits.message_burst
        self._tokens = float(self._capacity)
        self._updated_at = time.monotonic()

    def take(self) -> None:
        now = time.monotonic()
        self._tokens = min(self._tokens + (now - self._updated_at) * self._rate, self._capacity)
        self._updated_at = now
        if self._tokens == self._capacity:
            self.rejected = 0
        if self._tokens < 1:
            self.rejected += 1
            raise InputError(f"too many messages: at most {self._rate:g} a second")
        self._tokens -= 1


def _listen(host: str, port: int) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        dual_stack = host == "::" and socket.has_dualstack_ipv6()
        listener = socket.create_server(
            (host, port), family=family, backlog=512, dualstack_ipv6=dual_stack
        )
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            raise InputError(
                f"port {port} is in use; choose another with --port, or --port 0 for any free one"
            ) from None
        raise InputError(f"cannot listen on {host}, port {port}: {error.strerror}") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def _refusal_page(refusal: str) -> Response:
    page = Template((_STATIC / "refused.html").read_text("utf-8"))
    policy = "default-src 'none'; style-src 'unsafe-inline'; img-src data:; frame-ancestors 'none'"
    return HTMLResponse(page.substitute(refusal=refusal), 403, {"Content-Security-Policy": policy})


async def _clear_idle_periodically(lobby: Lobby) -> None:
    while True:
        await asyncio.sleep(min(lobby.limits.idle_seconds / 4, 60))
        lobby.clear_idle()


async def _close(websocket: WebSocket, reason: str | None) -> None:
    """Close a tab's socket. With a reason, the page shows it and does not reconnect by itself."""
    text = (reason or "").encode()[:120].decode(errors="ignore")  # a frame holds little more
    with contextlib.suppress(RuntimeError):  # the tab has just closed
        await websocket.close(_CLOSE_NO_RECONNECT if reason else WS_1000_NORMAL_CLOSURE, text)
