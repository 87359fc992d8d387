"""One tab's WebSocket: what it says, and what it is sent."""

import asyncio
import contextlib
import time

from fastapi import WebSocket, WebSocketDisconnect
from pydantic_core import to_json

from bjapp.web import actions, messages
from bjapp.web.access import AccessControl
from bjapp.web.lobby import Lobby
from bjapp.web.room import Visitor
from bjapp.web.state import Json, state_for
from bjenv import parsing
from bjenv.checks import InputError

_TURNED_AWAY = 4000  # a close code after which the page does not reconnect by itself


async def close_with_reason(socket: WebSocket, why: str) -> None:
    with contextlib.suppress(RuntimeError):  # the tab has just closed
        await socket.close(_TURNED_AWAY, why.encode()[:120].decode(errors="ignore"))


class Connection:
    """Sends the newest state when there is one, so a slow reader holds up nobody else."""

    def __init__(
        self, socket: WebSocket, visitor: Visitor, lobby: Lobby, gate: AccessControl
    ) -> None:
        self.socket, self.visitor, self.lobby, self.gate = socket, visitor, lobby, gate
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
            await self.lobby.scribe.caught_up(self.visitor.profile)
            self.news.clear()
            if not (room := self.visitor.room):
                await close_with_reason(self.socket, "The table was idle, and has been cleared.")
                return
            state = state_for(self.lobby, self.visitor, room, self.gate.invitation(room.code))
            state["handled"] = self.handled
            changed = {key: part for key, part in state.items() if sent.get(key, ...) != part}
            await self._send({"type": "state", **changed} if changed else {"type": "beat"})
            sent = state

    async def _send(self, message: Json) -> None:
        with contextlib.suppress(WebSocketDisconnect, RuntimeError):  # the tab has just closed
            await self.socket.send_text(to_json(message).decode())
