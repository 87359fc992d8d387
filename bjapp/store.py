"""Saved play, in SQLite. Money is in hundredths of a chip.

Chips change only when a round is settled, in the transaction that records it. So a killed game
loses no settled round and gets its open stake back, and two games can share a profile.
"""

import contextlib
import sqlite3
import time
import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from agents._files import data_folder

VERSION = 1
DEFAULT_PROFILE = "Player"
_APPLICATION_ID = 0x626A656E  # "bjen"
_WAIT_SECONDS = 20
_SCHEMA = """
CREATE TABLE profiles (
    id INTEGER PRIMARY KEY, name TEXT NOT NULL, name_key TEXT NOT NULL UNIQUE,
    chips INTEGER NOT NULL, restarts INTEGER NOT NULL DEFAULT 0, owner TEXT, used_at REAL NOT NULL
);
CREATE TABLE rounds (
    id INTEGER PRIMARY KEY, profile_id INTEGER NOT NULL REFERENCES profiles, time REAL NOT NULL,
    rules TEXT NOT NULL, true_count REAL NOT NULL, bet INTEGER NOT NULL, hands TEXT NOT NULL,
    dealer TEXT NOT NULL, won INTEGER NOT NULL, expected REAL NOT NULL, chips INTEGER NOT NULL,
    decisions INTEGER NOT NULL, mistakes INTEGER NOT NULL
);
CREATE INDEX rounds_by_profile ON rounds (profile_id);
CREATE TABLE decisions (
    id INTEGER PRIMARY KEY, round_id INTEGER NOT NULL REFERENCES rounds, cell TEXT NOT NULL,
    cards TEXT NOT NULL, true_count REAL NOT NULL, level TEXT NOT NULL, move TEXT NOT NULL,
    right_move TEXT NOT NULL, mistake INTEGER NOT NULL, cost REAL NOT NULL
);
CREATE TABLE practice (
    profile_id INTEGER NOT NULL REFERENCES profiles, item TEXT NOT NULL, debt REAL NOT NULL,
    PRIMARY KEY (profile_id, item)
)
"""


class StoreError(ValueError):
    """The store cannot be used. It has been left as it is."""


@dataclass(frozen=True)
class Profile:
    id: int
    name: str
    chips: int
    restarts: int
    owner: str | None  # a digest of the secret of the browser that plays it


def store_path() -> Path:
    return data_folder() / "play.sqlite3"


class Store:
    """Without a path it lives in memory, for practice."""

    def __init__(self, path: Path | None) -> None:
        self.path = path
        if path:
            path.parent.mkdir(parents=True, exist_ok=True)
        with self._reporting():
            self._db = sqlite3.connect(
                path or ":memory:", _WAIT_SECONDS, isolation_level=None, check_same_thread=False
            )
        try:
            with self._reporting():
                self._prepare()
        except StoreError:
            self.close()
            raise

    def close(self) -> None:
        self._db.close()

    def query(self, sql: str, *values: Any) -> list[Any]:
        with self._reporting():
            return self._db.execute(sql, values).fetchall()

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
            *(name, name_key(name), chips, owner, time.time()),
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
        round_id = self._insert("rounds", {**round_, **own})
        for decision in decisions:
            self._insert("decisions", {**decision, "round_id": round_id})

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
                *(profile, item, 1 + 5 * cost),
            )

    @contextlib.contextmanager
    def transaction(self) -> Iterator[None]:
        self.query("BEGIN IMMEDIATE")
        with self._reporting(), self._db:
            yield

    def _insert(self, table: str, row: Mapping[str, Any]) -> int | None:
        sql = f"INSERT INTO {table} ({', '.join(row)}) VALUES ({', '.join('?' * len(row))})"
        return self._db.execute(sql, tuple(row.values())).lastrowid

    def _prepare(self) -> None:
        if self._is_blank():
            with self.transaction():
                if self._is_blank():  # another game may have got here first
                    for statement in _SCHEMA.split(";"):
                        self.query(statement)
                    self.query(f"PRAGMA application_id = {_APPLICATION_ID}")
                    self.query(f"PRAGMA user_version = {VERSION}")
        if self.query("PRAGMA application_id")[0][0] != _APPLICATION_ID:
            raise self._refusal("is not a bjenv store")
        if (version := self.query("PRAGMA user_version")[0][0]) > VERSION:
            raise StoreError(
                f"{self.path} is from a newer bjenv (schema version {version}); upgrade bjenv"
            )
        if self.query("PRAGMA quick_check(1)")[0][0] != "ok":
            raise self._refusal("is damaged")
        # With a write-ahead log, a round is saved without waiting for the disk. If another game
        # holds the file just now, the ordinary journal is as safe.
        with contextlib.suppress(sqlite3.OperationalError):
            if self._db.execute("PRAGMA journal_mode = WAL").fetchone()[0] == "wal":
                self.query("PRAGMA synchronous = NORMAL")

    def _is_blank(self) -> bool:
        sql = "SELECT (SELECT count(*) FROM sqlite_master) + user_version FROM pragma_user_version"
        return not self.query(sql)[0][0]

    def _refusal(self, trouble: str) -> StoreError:
        return StoreError(
            f"the saved play in {self.path} {trouble}, and was left as it is; "
            "move it away, or practise with --seed"
        )

    @contextlib.contextmanager
    def _reporting(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.OperationalError as error:
            raise self._refusal(f"cannot be used ({error})") from None
        except sqlite3.DatabaseError as error:
            raise self._refusal(f"is damaged ({error})") from None


def name_key(name: str) -> str:
    return unicodedata.normalize("NFKC", name).casefold()
