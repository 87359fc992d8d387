"""Saved play, in SQLite. Money is in hundredths of a chip.

Chips change only when a round is settled, in the transaction that records it. So a killed game
loses no settled round and gets its open stake back, and two games can share a profile.
"""

import time
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from agents.storage.files import data_folder
from bjapp.history.database import Database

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


class Store(Database):
    """Without a path it lives in memory, for practice."""

    def profiles(self, where: str = "1", *values: Any) -> list[Profile]:
        """The most recently used comes first."""
        columns = "id, name, chips, restarts, owner"
        sql = f"SELECT {columns} FROM profiles WHERE {where} ORDER BY used_at DESC"
        return [Profile(*row) for row in self.query(sql, *values)]

    def find(self, name: str) -> Profile | None:
        return next(iter(self.profiles("name_key = ?", name_key(name))), None)

    def open_profile(self, name: str, chips: int, owner: str | None = None) -> Profile:
        """The profile of this name. It gets these chips if it has not yet played a round."""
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

    def rename(self, profile: int, name: str) -> None:
        self.query(
            "UPDATE profiles SET name = ?, name_key = ? WHERE id = ?", name, name_key(name), profile
        )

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
        own = {"profile_id": profile, "time": time.time(), "chips": self.chips(profile)}
        round_id = self.insert("rounds", {**round_, **own})
        for decision in decisions:
            self.insert("decisions", {**decision, "round_id": round_id})

    def debts(self, profile: int) -> dict[str, float]:
        """How much practice each drill item is owed."""
        return dict(self.query("SELECT item, debt FROM practice WHERE profile_id = ?", profile))

    def practised(self, profile: int, item: str, cost: float | None) -> None:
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
