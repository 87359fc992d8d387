"""The FastAPI app: the page, its files, and one WebSocket for each tab."""

import asyncio
import contextlib
import mimetypes
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from pathlib import Path

from fastapi import FastAPI, Request, WebSocket, WebSocketDisconnect
from fastapi.responses import FileResponse, PlainTextResponse, Response
from fastapi.staticfiles import StaticFiles
from pydantic_core import to_json

from bjapp.inputs import typed
from bjapp.web.gate import Gate
from bjapp.web.lobby import Lobby
from bjapp.web.messages import parse_message
from bjapp.web.room import Visitor
from bjapp.web.state import Json, state_for
from bjenv.checks import InputError

_STATIC = Path(__file__).parent / "static"
_TURNED_AWAY = 4000  # a close code after which the page does not reconnect by itself
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; frame-ancestors 'none'; base-uri 'none'",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-cache",
}
mimetypes.add_type("text/javascript", ".js")  # some Windows registries say text/plain


def create_app(lobby: Lobby, gate: Gate) -> FastAPI:
    @contextlib.asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        sweeper = asyncio.create_task(_sweep(lobby))
        yield
        sweeper.cancel()

    app = FastAPI(lifespan=lifespan, openapi_url=None)
    app.mount("/static", StaticFiles(directory=_STATIC))

    @app.middleware("http")
    async def guard(request: Request, inner: Callable[[Request], Awaitable[Response]]) -> Response:
        refusal = gate.refusal(request)
        response = PlainTextResponse(refusal, 403) if refusal else await inner(request)
        response.headers.update(_HEADERS)
        return response

    @app.get("/")
    async def page(request: Request) -> Response:
        response = FileResponse(_STATIC / "index.html")
        gate.admit(request, response)
        return response

    @app.websocket("/ws")
    async def table(socket: WebSocket, table: str | None = None) -> None:
        if gate.refusal(socket):
            await socket.close()  # before the handshake, this is a 403
            return
        await socket.accept()
        with contextlib.suppress(WebSocketDisconnect):
            try:
                if not (browser := gate.browser(socket)):
                    raise InputError("the table needs its cookie to know your seat; allow cookies")
                visitor = lobby.enter(browser, table, gate.is_host(socket), not gate.networked)
            except InputError as error:
                await socket.close(
                    _TURNED_AWAY, typed.sentence(error).encode()[:120].decode(errors="ignore")
                )
            else:
                await _Tab(socket, visitor, lobby, gate).run()

    return app


async def _sweep(lobby: Lobby) -> None:
    while True:
        await asyncio.sleep(min(lobby.limits.idle_seconds / 4, 60))
        lobby.clear_idle()


class _Tab:
    """Sends the newest state when there is one, so a slow reader holds up nobody else."""

    def __init__(self, socket: WebSocket, visitor: Visitor, lobby: Lobby, gate: Gate) -> None:
        self.socket, self.visitor, self.lobby, self.gate = socket, visitor, lobby, gate
        self.news, self.limits = asyncio.Event(), lobby.limits
        self.handled: str | None = None  # the id of the last message carried out
        self._allowance, self._allowed_at = float(self.limits.message_burst), time.monotonic()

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
        finally:
            sender.cancel()
            visitor.tabs.discard(self.news)
            visitor.dropped_at = time.monotonic()
            if room := visitor.room:
                room.update()
                asyncio.get_running_loop().call_later(self.limits.reload_seconds + 0.1, room.update)

    async def _receive(self, text: str | None) -> None:
        try:
            self._spend_allowance()
            if text is None or len(text.encode(errors="replace")) > self.limits.message_bytes:
                raise InputError(
                    f"a message must be text of at most {self.limits.message_bytes} bytes"
                )
            message = parse_message(text)
            await self.lobby.handle(self.visitor, message)
        except InputError as error:
            if self.visitor.room:  # if the store failed, the table has still moved on
                self.visitor.wake()
            await self._send({"type": "refused", "text": typed.sentence(error)})
        else:
            self.handled = message.id
            self.news.set()

    def _spend_allowance(self) -> None:
        now, limits = time.monotonic(), self.limits
        earned = (now - self._allowed_at) * limits.messages_a_second
        self._allowance, self._allowed_at = min(self._allowance + earned, limits.message_burst), now
        if self._allowance < 1:
            raise InputError(f"too many messages: at most {limits.messages_a_second:g} a second")
        self._allowance -= 1

    async def _send_news(self) -> None:
        sent: Json = {}
        while await self.news.wait():
            if self.visitor.room and (solve := self.visitor.room.game.solve_ahead()):
                await asyncio.to_thread(solve)
            self.news.clear()
            if not (room := self.visitor.room):
                await self.socket.close(_TURNED_AWAY, "The table was idle, and has been cleared.")
                return
            state = state_for(self.visitor, room, self.gate.invitation(room.code))
            state["handled"] = self.handled
            changed = {key: part for key, part in state.items() if sent.get(key, ...) != part}
            if changed:
                await self._send({"type": "state", **changed})
            sent = state

    async def _send(self, message: Json) -> None:
        with contextlib.suppress(WebSocketDisconnect, RuntimeError):  # the tab has just closed
            await self.socket.send_text(to_json(message).decode())
