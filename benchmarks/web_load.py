"""Load the web server on loopback with fifty tables of four players.

    python benchmarks/web_load.py [SECONDS]

Each player acts about once a second, with advice on. The latency runs from sending a bet or a move
to receiving the state that shows it. At the end, the chips in the store are checked against the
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

TABLES = 50
SEATS = 4
BANKROLL = 10_000  # the chips of a new profile
TIMEOUT_SECONDS = 20


class SimulatedPlayer:
    """A websocket client that keeps the server's latest state and adds up its own winnings."""

    def __init__(self, socket: ClientConnection) -> None:
        self.socket = socket
        self.state: dict[str, Any] = {}
        self.winnings = 0.0
        self._last_counted_round = 0
        self._state_changed = asyncio.Event()
        self._reader = asyncio.create_task(self._read())

    async def wait_until(self, key: str, value: Any) -> None:
        """Wait until an entry of the state has this value."""
        while self.state.get(key) != value:
            self._state_changed.clear()
            await asyncio.wait_for(self._state_changed.wait(), TIMEOUT_SECONDS)

    async def act(self, **message: Any) -> float:
        """Send a message, and return the seconds until the server reports it handled."""
        message |= {"id": secrets.token_hex(6), "step": self.state["table"]["step"]}
        start = time.perf_counter()
        await self.socket.send(json.dumps(message))
        await self.wait_until("handled", message["id"])
        return time.perf_counter() - start

    async def _read(self) -> None:
        async for text in self.socket:
            message = json.loads(text)
            if message["type"] == "refused":
                raise RuntimeError(message["text"])
            if message["type"] == "beat":
                continue
            self.state |= message
            table = self.state["table"]
            (seat,) = (s for s in table["seats"] if s["place"] == self.state["you"]["place"])
            if seat["won"] is not None and table["round"] > self._last_counted_round:
                self.winnings += seat["won"]
                self._last_counted_round = table["round"]
            self._state_changed.set()


async def fill_table(address: str) -> list[SimulatedPlayer]:
    """Connect one player, who opens a table, and then the others through its invitation."""
    players: list[SimulatedPlayer] = []
    for _ in range(SEATS):
        query = players[0].state["setup"]["invitation"][1:] if players else ""
        cookie = {"Cookie": f"bjenv_browser={secrets.token_hex(16)}"}
        socket = await connect(address + query, additional_headers=cookie, proxy=None)
        players.append(SimulatedPlayer(socket))
        await players[-1].wait_until("type", "state")
    return players


async def play_table(players: list[SimulatedPlayer], end: float, latencies: list[float]) -> None:
    """Follow the advice until the monotonic time `end`, and record each action's latency."""

    async def pause() -> None:
        await asyncio.sleep(random.uniform(0.5, 1.5) / SEATS)

    while time.monotonic() < end:
        for player in players:
            await pause()
            amount = player.state["you"]["suggested_bet"]["amount"]
            latencies.append(await player.act(type="bet", amount=str(amount)))
        table = players[-1].state["table"]  # Whoever acted last has the newest state.
        while table["turn"] is not None:
            await pause()
            player = players[table["turn"]]
            await player.wait_until("table", table)
            move = player.state["advice"]["suggestion"]
            latencies.append(await player.act(type="move", move=move))
            table = player.state["table"]
        for player in players:
            await player.wait_until("table", table)


async def run_load(address: str, seconds: float) -> dict[str, float]:
    """Play at every table and print the latencies. Return the chips that each player expects."""
    tables = [await fill_table(address) for _ in range(TABLES)]
    latencies: list[float] = []
    start = time.monotonic()
    await asyncio.gather(*(play_table(players, start + seconds, latencies) for players in tables))
    per_second = len(latencies) / (time.monotonic() - start)
    percentiles = statistics.quantiles(latencies, n=100)
    print(f"{len(latencies):,} bets and moves, {per_second:.0f} a second")
    print(
        f"median {1000 * percentiles[49]:.1f} ms, 99th percentile {1000 * percentiles[98]:.1f} ms"
    )
    return {
        player.state["you"]["name"]: BANKROLL + player.winnings
        for players in tables
        for player in players
    }


def main(seconds: float) -> int:
    """Run the benchmark. Return the exit status, which is 1 if any saved chips are wrong."""
    command = [sys.executable, "-m", "bjapp", "play", "--web", "--no-browser", "--port", "0"]
    with tempfile.TemporaryDirectory() as home:
        environment = os.environ | {"BJENV_HOME": home}
        with subprocess.Popen(
            command, env=environment, stdout=subprocess.PIPE, text=True
        ) as server:
            try:
                assert server.stdout is not None
                link = server.stdout.readline().split()[-1].partition("?")[0]
                expected = asyncio.run(run_load(link.replace("http", "ws") + "ws", seconds))
            finally:
                server.terminate()
        with contextlib.closing(sqlite3.connect(Path(home) / "play.sqlite3")) as store:
            # The first profile is the host's, who does not play.
            saved = dict(store.execute("SELECT name, chips / 100.0 FROM profiles WHERE id > 1"))
    wrong = [name for name in saved | expected if saved.get(name) != expected.get(name)]
    matching = len(expected) - len(wrong)
    print(f"chips: {matching} of {len(expected)} players' saved chips match what they saw")
    return 1 if wrong else 0


if __name__ == "__main__":
    sys.exit(main(float(sys.argv[1]) if sys.argv[1:] else 60))
