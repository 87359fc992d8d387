"""Fifty tables of four players on loopback: `python benchmarks/web_load.py [SECONDS]`.

Each player moves about once a second with advice on. An answer's time runs from sending a bet or
a move to receiving the state that shows it. At the end the store's chips are held against the
results that the players saw.
"""

import asyncio
import contextlib
import json
import os
import random
import secrets
import sqlite3
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

from websockets.asyncio.client import ClientConnection, connect

TABLES, SEATS, BANKROLL = 50, 4, 10_000


class Player:
    def __init__(self, socket: ClientConnection) -> None:
        self.socket, self.news = socket, asyncio.Event()
        self.state: dict[str, Any] = {}
        self.won, self.paid_for = 0.0, 0
        self.reader = asyncio.create_task(self.read())

    async def read(self) -> None:
        async for text in self.socket:
            message = json.loads(text)
            if message["type"] == "refused":
                raise RuntimeError(message["text"])
            if message["type"] == "beat":
                continue
            self.state |= message
            table = self.state["table"]
            (seat,) = (s for s in table["seats"] if s["place"] == self.state["you"]["place"])
            if seat["won"] is not None and table["round"] > self.paid_for:
                self.won, self.paid_for = self.won + seat["won"], table["round"]
            self.news.set()

    async def until(self, key: str, value: Any) -> None:
        while self.state.get(key) != value:
            self.news.clear()
            await asyncio.wait_for(self.news.wait(), 20)

    async def act(self, **message: Any) -> float:
        message |= {"id": secrets.token_hex(6), "step": self.state["table"]["step"]}
        start = time.perf_counter()
        await self.socket.send(json.dumps(message))
        await self.until("handled", message["id"])
        return time.perf_counter() - start


async def seat_table(address: str) -> list[Player]:
    players: list[Player] = []
    for _ in range(SEATS):
        query = players[0].state["setup"]["invitation"][1:] if players else ""
        cookie = {"Cookie": f"bjenv_browser={secrets.token_hex(16)}"}
        players.append(
            Player(await connect(address + query, additional_headers=cookie, proxy=None))
        )
        await players[-1].until("type", "state")
    return players


async def play_table(players: list[Player], end: float, times: list[float]) -> None:
    async def pause() -> None:
        await asyncio.sleep(random.uniform(0.5, 1.5) / SEATS)

    while time.monotonic() < end:
        for last in players:
            await pause()
            amount = last.state["you"]["suggested_bet"]["amount"]
            times.append(await last.act(type="bet", amount=str(amount)))
        while (turn := last.state["table"]["turn"]) is not None:
            await pause()
            await players[turn].until("table", last.state["table"])
            last = players[turn]
            times.append(await last.act(type="move", move=last.state["advice"]["suggestion"]))
        for player in players:
            await player.until("table", last.state["table"])


async def load(address: str, seconds: float) -> dict[str, float]:
    tables = [await seat_table(address) for _ in range(TABLES)]
    times: list[float] = []
    start = time.monotonic()
    await asyncio.gather(*(play_table(players, start + seconds, times) for players in tables))
    marks = statistics.quantiles(times, n=100)
    print(f"{len(times):,} bets and moves, {len(times) / (time.monotonic() - start):.0f} a second")
    print(f"median {1000 * marks[49]:.1f} ms, 99th percentile {1000 * marks[98]:.1f} ms")
    return {p.state["you"]["name"]: BANKROLL + p.won for players in tables for p in players}


def main(seconds: float) -> int:
    command = [sys.executable, "-m", "bjapp", "play", "--web", "--no-browser", "--port", "0"]
    with tempfile.TemporaryDirectory() as home:
        environment = os.environ | {"BJENV_HOME": home}
        with subprocess.Popen(
            command, env=environment, stdout=subprocess.PIPE, text=True
        ) as server:
            try:
                assert server.stdout is not None
                link = server.stdout.readline().split()[-1]
                seen = asyncio.run(load(link.replace("http", "ws") + "ws", seconds))
            finally:
                server.terminate()
        with contextlib.closing(sqlite3.connect(Path(home) / "play.sqlite3")) as store:
            saved = dict(store.execute("SELECT name, chips / 100.0 FROM profiles"))
    wrong = [name for name in saved | seen if saved.get(name) != seen.get(name)]
    print(
        f"chips: {len(seen) - len(wrong)} of {len(seen)} players' saved chips match what they saw"
    )
    return bool(wrong)


if __name__ == "__main__":
    sys.exit(main(float(sys.argv[1]) if sys.argv[1:] else 60))
