"""The FastAPI app: the page, its files, and one WebSocket for each tab."""

import asyncio
import contextlib
import mimetypes
import sys
from collections.abc import AsyncIterator, Awaitable, Callable
from pathlib import Path
from string import Template

from fastapi import FastAPI, Request, WebSocket, WebSocketDisconnect
from fastapi.responses import (
    FileResponse,
    HTMLResponse,
    RedirectResponse,
    Response,
)
from fastapi.staticfiles import StaticFiles

from bjapp.web.gate import Gate
from bjapp.web.lobby import Lobby
from bjapp.web.profiles import Arrival
from bjapp.web.tab import Tab, turn_away
from bjenv import typed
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


def create_app(lobby: Lobby, gate: Gate) -> FastAPI:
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
                arrival = Arrival(
                    browser, gate.is_host(socket), not gate.networked, table, was, lost
                )
                visitor = await lobby.enter(arrival)
            except InputError as error:
                await turn_away(socket, typed.sentence(error))
            else:
                await Tab(socket, visitor, lobby, gate).run()

    return app


def _refusal_page(refusal: str) -> Response:
    page = Template((_STATIC / "refused.html").read_text("utf-8"))
    policy = "default-src 'none'; style-src 'unsafe-inline'; img-src data:; frame-ancestors 'none'"
    return HTMLResponse(page.substitute(refusal=refusal), 403, {"Content-Security-Policy": policy})


async def _sweep(lobby: Lobby) -> None:
    while True:
        await asyncio.sleep(min(lobby.limits.idle_seconds / 4, 60))
        lobby.clear_idle()
