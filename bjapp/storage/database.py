"""The SQLite file of saved play: opening it, checking it, and saying what is wrong with it."""

import contextlib
import os
import shutil
import sqlite3
import tempfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from bjenv.checks import InputError

VERSION = 2
_APPLICATION_ID = 0x626A656E  # "bjen"
_WAIT_SECONDS = 20
_FIRST_SCHEMA = """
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
# Version 2 only adds tables, so a store that must not be written can have them as temporary ones.
_ADDED = {
    "settings": "profile_id INTEGER NOT NULL, name TEXT NOT NULL, value TEXT NOT NULL, "
    "PRIMARY KEY (profile_id, name)",
    "former_names": "name_key TEXT PRIMARY KEY, profile_id INTEGER NOT NULL",
    "answers": "id INTEGER PRIMARY KEY, profile_id INTEGER NOT NULL, time REAL NOT NULL, "
    "drill TEXT NOT NULL, item TEXT NOT NULL, correct INTEGER NOT NULL",
    "stakes": "profile_id INTEGER NOT NULL, game TEXT NOT NULL, chips INTEGER NOT NULL, "
    "PRIMARY KEY (profile_id, game)",
}
# SQLite stores any value in any column, and sorts numbers before text before bytes. Comparing is
# three times as fast as asking for the type.
_SOUND = {"INTEGER": "{} < 1e19", "REAL": "{} < 1e30", "TEXT": "{} < x''"}
_SOUND_TIME = "{} BETWEEN 0 AND 1e11"
_DAMAGED = "is damaged ({}), and was left as it is; move it away"
_TROUBLES = {  # by SQLite's primary result code; any other means damage
    sqlite3.SQLITE_BUSY: "is locked by another program; close that and try again",
    sqlite3.SQLITE_READONLY: "is read-only; make it and its folder writable",
    sqlite3.SQLITE_CANTOPEN: "cannot be opened; check its permissions and its folder's",
    sqlite3.SQLITE_FULL: "cannot grow, as the disk is full; make room",
    sqlite3.SQLITE_IOERR: "cannot be read or written ({}); check the disk",
}


class StoreError(InputError):
    """The store cannot be used. It has been left as it is."""

    def __init__(self, text: str, problem: str = "cannot be used") -> None:
        super().__init__(text)
        self.error_text = problem  # without the file's path, which is not for guests


class Database:
    """Every commit goes into the file itself, so a copy of that one file is always whole."""

    def __init__(self, path: Path | None, *, read_only: bool = False) -> None:
        self.path = path
        if path and not read_only:
            path.parent.mkdir(parents=True, exist_ok=True)
        with contextlib.ExitStack() as opened, self._reporting():
            source = _readable(path, opened) if path and read_only else path
            self._db = sqlite3.connect(
                source or ":memory:",
                timeout=_WAIT_SECONDS,
                isolation_level=None,
                check_same_thread=False,
            )
            opened.callback(self._db.close)
            self._create_if_blank()
            self._check(source)
            if path and not read_only:
                self._prepare_to_write()
            elif self._pragma("user_version") < VERSION:
                self._add_tables("TEMPORARY TABLE")
            self._opened = opened.pop_all()

    def close(self) -> None:
        self._opened.close()

    def set_busy_timeout(self, seconds: float) -> None:
        """For another program's lock."""
        self.query(f"PRAGMA busy_timeout = {round(1000 * seconds)}")

    def query(self, sql: str, *values: Any) -> list[Any]:
        with self._reporting():
            return self._db.execute(sql, values).fetchall()

    def insert(self, table: str, row: Mapping[str, Any]) -> int | None:
        """Call it in `transaction`."""
        sql = f"INSERT INTO {table} ({', '.join(row)}) VALUES ({', '.join('?' * len(row))})"
        return self._db.execute(sql, tuple(row.values())).lastrowid

    @contextlib.contextmanager
    def transaction(self) -> Iterator[None]:
        self.query("BEGIN IMMEDIATE")
        with self._reporting(), self._db:
            yield

    def _create_if_blank(self) -> None:
        if self._is_blank():
            with self.transaction():
                if self._is_blank():  # another game may have got here first
                    for statement in _FIRST_SCHEMA.split(";"):
                        self.query(statement)
                    self._add_tables()
                    self.query(f"PRAGMA application_id = {_APPLICATION_ID}")
                    self.query(f"PRAGMA user_version = {VERSION}")

    def _add_tables(self, kind: str = "TABLE") -> None:
        for name, columns in _ADDED.items():
            self.query(f"CREATE {kind} IF NOT EXISTS {name} ({columns})")

    def _is_blank(self) -> bool:
        sql = "SELECT (SELECT count(*) FROM sqlite_master) + user_version FROM pragma_user_version"
        return not self.query(sql)[0][0]

    def _pragma(self, name: str) -> Any:
        return self.query(f"PRAGMA {name}")[0][0]

    def _check(self, file: Path | None) -> None:
        if self._pragma("application_id") != _APPLICATION_ID:
            raise self._refusal("is not a bjenv store, and was left as it is; move it away")
        if (version := self._pragma("user_version")) > VERSION:
            raise StoreError(
                f"{self.path} is from a newer bjenv (schema version {version}); upgrade bjenv"
            )
        # SQLite reads the missing end of a page as zeros, and says nothing.
        if file and file.stat().st_size % self._pragma("page_size"):
            raise self._refusal(_DAMAGED.format("its end is missing"))
        if self._pragma("quick_check(1)") != "ok":
            raise self._refusal(_DAMAGED.format("it fails SQLite's own check"))
        for table in (
            "profiles",
            "rounds",
            "decisions",
            "practice",
            *(_ADDED if version > 1 else ()),
        ):
            if self.query(f"SELECT 1 FROM {table} WHERE NOT ({self._soundness(table)}) LIMIT 1"):
                raise self._refusal(_DAMAGED.format(f"{table} holds a value of the wrong kind"))

    def _soundness(self, table: str) -> str:
        columns = self.query("SELECT name, type FROM pragma_table_info(?)", table)
        tests = (
            (_SOUND_TIME if name == "time" else _SOUND[kind]).format(f'"{name}"')
            for name, kind in columns
            if kind in _SOUND and name.isidentifier()
        )
        return " AND ".join(tests)

    def _prepare_to_write(self) -> None:
        # The first release kept a write-ahead log beside the file; this folds one in. While
        # another game has the file open that must wait, and the log is as safe meanwhile.
        if self._pragma("journal_mode") == "wal":
            with contextlib.suppress(sqlite3.OperationalError):
                self._db.execute("PRAGMA journal_mode = DELETE")
        if self._pragma("user_version") < VERSION:
            with self.transaction():
                self._add_tables()
                self.query(f"PRAGMA user_version = {VERSION}")
        # A write that is taken back finds a read-only store before a round is played.
        self.query("BEGIN IMMEDIATE")
        self.query(f"PRAGMA user_version = {VERSION}")
        self.query("ROLLBACK")

    def _refusal(self, problem: str) -> StoreError:
        text = f"the saved play in {self.path} {problem}, or practise with --seed"
        return StoreError(text, problem.split(";")[0])

    @contextlib.contextmanager
    def _reporting(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.ProgrammingError:
            raise
        except sqlite3.DatabaseError as error:
            code = getattr(error, "sqlite_errorcode", 0) & 0xFF
            raise self._refusal(_TROUBLES.get(code, _DAMAGED).format(error)) from None


def _readable(path: Path, opened: contextlib.ExitStack) -> Path:
    """The file or, where SQLite could not recover a killed game's journal in place, a copy."""
    if os.access(path, os.W_OK) and os.access(path.parent, os.W_OK):
        return path
    folder = Path(opened.enter_context(tempfile.TemporaryDirectory()))
    for name in (path.name, f"{path.name}-wal", f"{path.name}-journal"):
        if path.with_name(name).exists():
            shutil.copyfile(path.with_name(name), folder / name)
    return folder / path.name
