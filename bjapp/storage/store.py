"""The store of saved play: profiles, rounds, preferences and drill answers.

Amounts are in hundredths of a chip. A bet changes a profile's chips only when its round is settled,
in the transaction that records the round. A killed game therefore loses no settled round and no
open stake. A profile is in one game at a time, so no chip can be staked twice.
"""

import contextlib
import secrets
import time
import unicodedata
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

from agents.storage.files import data_folder, try_lock
from bjapp.storage.database import Database
from bjenv.checks import InputError

DEFAULT_PROFILE = "Player"
_MAX_FORMER_NAMES = 10  # for one profile


@dataclass(frozen=True)
class Profile:
    id: int
    name: str
    chips: int
    restarts: int
    link: str  # the key in the link that signs a browser in to the profile


class StoreWriter(Protocol):
    """What a game needs in order to save play. `Store` and `WriteQueue` both implement it."""

    def write(self, change: Callable[["Store"], object], profiles: Collection[int] = ()) -> None:
        """Apply a change atomically. A queue lets the players of `profiles` wait for it."""


class Store(Database):
    """The queries on saved play. Without a path the store is in memory, as for practice games."""

    def __init__(self, path: Path | None, *, read_only: bool = False) -> None:
        super().__init__(path, read_only=read_only)
        self._game_id = secrets.token_hex(6)
        if not read_only:  # other games test this lock to learn whether this one is running
            self._resources.enter_context(self._lock_game(self._game_id))

    def write(self, change: Callable[["Store"], object], profiles: Collection[int] = ()) -> None:
        with self.transaction():
            change(self)

    def profiles(self, where: str = "1", *values: Any) -> list[Profile]:
        """Return the profiles that match an SQL condition, the most recently used first."""
        columns = "id, name, chips, restarts, link"
        sql = f"SELECT {columns} FROM profiles WHERE {where} ORDER BY used_at DESC"
        return [Profile(*row) for row in self.query(sql, *values)]

    def find(self, name: str) -> Profile | None:
        """Return the profile that has this name, or else one that used to have it."""
        key = name_key(name)
        by_former_name = "id IN (SELECT profile_id FROM former_names WHERE name_key = ?)"
        found = self.profiles("name_key = ?", key) or self.profiles(by_former_name, key)
        return found[0] if found else None

    def open_profile(self, name: str, chips: int) -> Profile:
        """Find or create a profile. It is given these chips if it has not yet played a round."""
        if existing := self.find(name):
            name = existing.name
        self.query(
            "INSERT INTO profiles (name, name_key, chips, link, used_at) VALUES (?, ?, ?, ?, ?) "
            "ON CONFLICT (name_key) DO UPDATE SET used_at = excluded.used_at, "
            "chips = CASE WHEN EXISTS (SELECT 1 FROM rounds WHERE profile_id = profiles.id) "
            "THEN chips ELSE excluded.chips END",
            name,
            name_key(name),
            chips,
            new_key(),
            time.time(),
        )
        return self.profiles("name_key = ?", name_key(name))[0]

    def rename(self, profile: int, name: str) -> None:
        """Rename a profile. Its former names still find it, so no other profile may take them."""
        with self.transaction():
            holder = self.find(name)
            # The host link opens the default profile by its name, even before it exists.
            is_reserved = name_key(name) == name_key(DEFAULT_PROFILE)
            if (holder and holder.id != profile) or (is_reserved and not holder):
                raise InputError("that name is taken; if its profile is yours, open its link")
            sql = "REPLACE INTO former_names SELECT name_key, id FROM profiles WHERE id = ?"
            self.query(sql, profile)
            self.query(
                "DELETE FROM former_names WHERE rowid IN (SELECT rowid FROM former_names "
                "WHERE profile_id = ? ORDER BY rowid DESC LIMIT -1 OFFSET ?) AND name_key != ?",
                profile,
                _MAX_FORMER_NAMES,
                name_key(DEFAULT_PROFILE),
            )
            sql = "UPDATE profiles SET name = ?, name_key = ? WHERE id = ?"
            self.query(sql, name, name_key(name), profile)

    def opened_link(self, browser: str) -> str | None:
        """Return the key of the profile link that a browser opened last. It may be outdated."""
        rows = self.query("SELECT link FROM browsers WHERE id = ?", browser)
        return rows[0][0] if rows else None

    def sign_in(self, browser: str, link: str) -> None:
        self.query("REPLACE INTO browsers VALUES (?, ?)", browser, link)

    def has_played(self, profile: int) -> bool:
        return bool(self.query("SELECT 1 FROM rounds WHERE profile_id = ? LIMIT 1", profile))

    def settings(self, profile: int) -> dict[str, str]:
        """Return a profile's settings, as JSON text by name."""
        return dict(self.query("SELECT name, value FROM settings WHERE profile_id = ?", profile))

    def save_settings(self, profile: int, settings: Mapping[str, str]) -> None:
        for name, value in settings.items():
            self.query("REPLACE INTO settings VALUES (?, ?, ?)", profile, name, value)

    def record_open_stakes(self, stakes: Mapping[int, int]) -> None:
        """Record each profile's stake, only so as to report it if this game ends in mid-round."""
        for profile, chips in stakes.items():
            self.query("REPLACE INTO stakes VALUES (?, ?, ?)", profile, self._game_id, chips)

    def claim(self, profile: int) -> int:
        """Keep a profile from other games until this one ends. Call this inside `transaction`.

        Return the chips that were at stake when an earlier game ended in mid-round.
        """
        of_other_games = "FROM stakes WHERE profile_id = ? AND game != ?"
        stakes = self.query(f"SELECT game, chips {of_other_games}", profile, self._game_id)
        for game, _ in stakes:
            with self._lock_game(game) as has_ended:
                if not has_ended:
                    raise InputError(
                        "another game or web server is using this profile; "
                        "stop that, or play as another profile"
                    )
        self.query(f"DELETE {of_other_games}", profile, self._game_id)
        self.query("INSERT OR IGNORE INTO stakes VALUES (?, ?, 0)", profile, self._game_id)
        return sum(chips for _, chips in stakes)

    def restart(self, profile: int, chips: int) -> None:
        sql = "UPDATE profiles SET chips = ?, restarts = restarts + 1 WHERE id = ?"
        self.query(sql, chips, profile)

    def record_round(
        self, profile: int, row: Mapping[str, Any], decisions: Sequence[Mapping[str, Any]]
    ) -> None:
        """Add a settled round and its decisions, and pay out. Call this inside `transaction`."""
        self.query("UPDATE profiles SET chips = chips + ? WHERE id = ?", row["won"], profile)
        self.record_open_stakes({profile: 0})
        ((chips,),) = self.query("SELECT chips FROM profiles WHERE id = ?", profile)
        round_id = self.insert("rounds", {**row, **self._stamp(profile), "chips": chips})
        for decision in decisions:
            self.insert("decisions", {**decision, "round_id": round_id})

    def record_answer(self, profile: int, **row: Any) -> None:
        """Add the answer to a drill's question or a quiz. Call this inside `transaction`."""
        self.insert("answers", row | self._stamp(profile))

    def priorities(self, profile: int) -> dict[str, float]:
        """Return the practice priority of each item that was drilled, or missed in play."""
        asked = "SELECT DISTINCT item, 0 FROM answers WHERE profile_id = ?"
        missed = "SELECT item, priority FROM practice WHERE profile_id = ?"
        return dict(self.query(asked, profile) + self.query(missed, profile))

    def update_priority(self, profile: int, item: str, cost: float | None) -> None:
        """Raise an item's practice priority after a mistake, or halve it after a right answer.

        `cost` is the mistake's expected loss per unit bet, or None for a right answer.
        """
        if cost is None:
            sql = "UPDATE practice SET priority = priority / 2 WHERE profile_id = ? AND item = ?"
            self.query(sql, profile, item)
        else:
            self.query(
                "INSERT INTO practice VALUES (?, ?, ?) "
                "ON CONFLICT (profile_id, item) "
                "DO UPDATE SET priority = priority + excluded.priority",
                profile,
                item,
                1 + 5 * cost,
            )

    def _stamp(self, profile: int) -> dict[str, Any]:
        return {"profile_id": profile, "time": time.time(), "game": self._game_id}

    def _lock_game(self, game: str) -> contextlib.AbstractContextManager[bool]:
        if not self.path:
            return contextlib.nullcontext(True)
        return try_lock(self.path.resolve().with_name(f"game-{game}"))


def store_path() -> Path:
    return data_folder() / "play.sqlite3"


def new_key() -> str:
    """Return a secret of 128 bits, for a link."""
    return secrets.token_urlsafe(16)


def name_key(name: str) -> str:
    """Return the case-insensitive form by which names are compared."""
    return unicodedata.normalize("NFKC", name).casefold()
