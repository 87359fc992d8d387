"""Saved play, in SQLite. Money is in hundredths of a chip.

Chips change only when a round is settled, in the transaction that records it. So a killed game
loses no settled round and gets its open stake back, and two games can share a profile.
"""

import secrets
import time
import unicodedata
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

from agents.storage.files import data_folder, try_lock
from bjapp.storage.database import Database

DEFAULT_PROFILE = "Player"


@dataclass(frozen=True)
class Profile:
    id: int
    name: str
    chips: int
    restarts: int
    owner: str | None  # a digest of the secret of the browser that plays it


def store_path() -> Path:
    return data_folder() / "play.sqlite3"


class StoreWriter(Protocol):
    """What a game needs of saved play: a `Store`, or a `Scribe` that writes to one."""

    def chips(self, profile: int) -> int: ...

    def write(self, change: Callable[["Store"], object], paid: Mapping[int, int] = {}) -> None:
        """Make a change whole or not at all. `paid` is what it adds to each profile's chips."""


class Store(Database):
    """Without a path it lives in memory, for practice."""

    def __init__(self, path: Path | None, *, read_only: bool = False) -> None:
        super().__init__(path, read_only=read_only)
        self._game = secrets.token_hex(6)
        if path and not read_only:
            self._opened.enter_context(try_lock(path.with_name(f"game-{self._game}")))

    def write(self, change: Callable[["Store"], object], paid: Mapping[int, int] = {}) -> None:
        with self.transaction():
            change(self)

    def profiles(self, where: str = "1", *values: Any) -> list[Profile]:
        """The most recently used comes first."""
        columns = "id, name, chips, restarts, owner"
        sql = f"SELECT {columns} FROM profiles WHERE {where} ORDER BY used_at DESC"
        return [Profile(*row) for row in self.query(sql, *values)]

    def find(self, name: str) -> Profile | None:
        """By its name, or by one that it had before."""
        former = "id IN (SELECT profile_id FROM former_names WHERE name_key = ?)"
        found = self.profiles("name_key = ?", name_key(name)) or self.profiles(
            former, name_key(name)
        )
        return found[0] if found else None

    def open_profile(self, name: str, chips: int, owner: str | None = None) -> Profile:
        """The profile of this name. It gets these chips if it has not yet played a round."""
        if known := self.find(name):
            name = known.name
        self.query(
            "INSERT INTO profiles (name, name_key, chips, owner, used_at) VALUES (?, ?, ?, ?, ?) "
            "ON CONFLICT (name_key) DO UPDATE "
            "SET used_at = excluded.used_at, owner = coalesce(excluded.owner, owner), "
            "chips = CASE WHEN EXISTS (SELECT 1 FROM rounds WHERE profile_id = profiles.id) "
            "THEN chips ELSE excluded.chips END",
            name,
            name_key(name),
            chips,
            owner,
            time.time(),
        )
        return self.profiles("name_key = ?", name_key(name))[0]

    def rename(self, profile: int, name: str, keep_former: bool) -> None:
        """A former name still finds the profile, as a command line may go on using it."""
        with self.transaction():
            if keep_former:
                sql = "REPLACE INTO former_names SELECT name_key, id FROM profiles WHERE id = ?"
                self.query(sql, profile)
            sql = "UPDATE profiles SET name = ?, name_key = ? WHERE id = ?"
            self.query(sql, name, name_key(name), profile)

    def has_played(self, profile: int) -> bool:
        return bool(self.query("SELECT 1 FROM rounds WHERE profile_id = ? LIMIT 1", profile))

    def transfer_owner(self, owner: str, to: str) -> None:
        self.query("UPDATE profiles SET owner = ? WHERE owner = ?", to, owner)

    def settings(self, profile: int) -> dict[str, str]:
        return dict(self.query("SELECT name, value FROM settings WHERE profile_id = ?", profile))

    def save_settings(self, profile: int, settings: Mapping[str, str]) -> None:
        for name, value in settings.items():
            self.query("REPLACE INTO settings VALUES (?, ?, ?)", profile, name, value)

    def record_open_stakes(self, stakes: Mapping[int, int]) -> None:
        """By profile. They are kept only to tell the players, if this game ends in mid-round."""
        for profile, chips in stakes.items():
            self.query("REPLACE INTO stakes VALUES (?, ?, ?)", profile, self._game, chips)

    def take_refunded_stakes(self, profile: int) -> int:
        """Those of games that have ended in mid-round. Each is reported once."""
        running, returned = self._running_games(), 0
        for game, chips in self.query(
            "SELECT game, chips FROM stakes WHERE profile_id = ?", profile
        ):
            if game not in running:
                self._drop_stake(profile, game)
                returned += chips
        return returned

    def _drop_stake(self, profile: int, game: str) -> None:
        self.query("DELETE FROM stakes WHERE profile_id = ? AND game = ?", profile, game)

    def _running_games(self) -> set[str]:
        """Taking the claim of a game that was killed also clears it away."""
        running = {self._game}
        for marker in self.path.parent.glob(".game-*.lock") if self.path else ():
            if (game := marker.stem.removeprefix(".game-")) not in running:
                with try_lock(marker.with_name(f"game-{game}")) as ended:
                    running |= set() if ended else {game}
        return running

    def chips(self, profile: int) -> int:
        return int(self.query("SELECT chips FROM profiles WHERE id = ?", profile)[0][0])

    def restart(self, profile: int, chips: int, if_below: int) -> None:
        """Another game may have won the profile new chips meanwhile, and then it keeps those."""
        sql = "UPDATE profiles SET chips = ?, restarts = restarts + 1 WHERE id = ? AND chips < ?"
        self.query(sql, chips, profile, if_below)

    def record(
        self, profile: int, round_: Mapping[str, Any], decisions: Sequence[Mapping[str, Any]]
    ) -> None:
        """Add a settled round and its decisions, and pay the profile. Call it in `transaction`."""
        self.query("UPDATE profiles SET chips = chips + ? WHERE id = ?", round_["won"], profile)
        self._drop_stake(profile, self._game)
        own = {"profile_id": profile, "time": time.time(), "chips": self.chips(profile)}
        round_id = self.insert("rounds", {**round_, **own})
        for decision in decisions:
            self.insert("decisions", {**decision, "round_id": round_id})

    def record_answer(self, profile: int, drill: str, item: str, correct: bool) -> None:
        answer = {"time": time.time(), "drill": drill, "item": item, "correct": correct}
        self.insert("answers", {"profile_id": profile, **answer})

    def priorities(self, profile: int) -> dict[str, float]:
        """How much practice each drill item is owed."""
        return dict(self.query("SELECT item, debt FROM practice WHERE profile_id = ?", profile))

    def update_priority(self, profile: int, item: str, cost: float | None) -> None:
        """A mistake adds to an item's debt, the more for its cost in bets; no mistake halves it."""
        if cost is None:
            sql = "UPDATE practice SET debt = debt / 2 WHERE profile_id = ? AND item = ?"
            self.query(sql, profile, item)
        else:
            self.query(
                "INSERT INTO practice VALUES (?, ?, ?) "
                "ON CONFLICT (profile_id, item) DO UPDATE SET debt = debt + excluded.debt",
                profile,
                item,
                1 + 5 * cost,
            )


def name_key(name: str) -> str:
    return unicodedata.normalize("NFKC", name).casefold()
