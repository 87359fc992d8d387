"""The SQLite file behind the store: its schema, integrity checks and error messages."""

import contextlib
import os
import re
import shutil
import sqlite3
import tempfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from bjapp.storage.upgrade import VERSION, upgrade
from bjenv.checks import InputError

_APPLICATION_ID = 0x626A656E  # "bjen"
_WAIT_SECONDS = 20
_SCHEMA = """
CREATE TABLE profiles (
    id INTEGER PRIMARY KEY, name TEXT NOT NULL, name_key TEXT NOT NULL UNIQUE,
    chips INTEGER NOT NULL, restarts INTEGER NOT NULL DEFAULT 0, link TEXT, used_at REAL NOT NULL
);
CREATE TABLE browsers (id TEXT PRIMARY KEY, link TEXT NOT NULL);
CREATE TABLE rounds (
    id INTEGER PRIMARY KEY, profile_id INTEGER NOT NULL REFERENCES profiles, time REAL NOT NULL,
    rules TEXT NOT NULL, true_count REAL NOT NULL, bet INTEGER NOT NULL, hands TEXT NOT NULL,
    dealer TEXT NOT NULL, won INTEGER NOT NULL, expected REAL NOT NULL, chips INTEGER NOT NULL,
    decisions INTEGER NOT NULL, mistakes INTEGER NOT NULL, game TEXT NOT NULL DEFAULT ''
);
CREATE INDEX rounds_by_profile ON rounds (profile_id);
CREATE TABLE decisions (
    id INTEGER PRIMARY KEY, round_id INTEGER NOT NULL REFERENCES rounds, cell TEXT NOT NULL,
    cards TEXT NOT NULL, true_count REAL NOT NULL, level TEXT NOT NULL, move TEXT NOT NULL,
    right_move TEXT NOT NULL, mistake INTEGER NOT NULL, cost REAL NOT NULL
);
CREATE INDEX decisions_by_round ON decisions (round_id);
CREATE TABLE practice (
    profile_id INTEGER NOT NULL REFERENCES profiles, item TEXT NOT NULL, priority REAL NOT NULL,
    PRIMARY KEY (profile_id, item)
);
CREATE TABLE settings (
    profile_id INTEGER NOT NULL, name TEXT NOT NULL, value TEXT NOT NULL,
    PRIMARY KEY (profile_id, name)
);
CREATE TABLE former_names (name_key TEXT PRIMARY KEY, profile_id INTEGER NOT NULL);
CREATE TABLE answers (
    id INTEGER PRIMARY KEY, profile_id INTEGER NOT NULL, time REAL NOT NULL, drill TEXT NOT NULL,
    item TEXT NOT NULL, correct INTEGER NOT NULL, game TEXT NOT NULL DEFAULT '',
    cell TEXT NOT NULL DEFAULT '', right_move TEXT NOT NULL DEFAULT ''
);
CREATE TABLE stakes (
    profile_id INTEGER NOT NULL, game TEXT NOT NULL, chips INTEGER NOT NULL,
    PRIMARY KEY (profile_id, game)
)
"""
_TABLES = re.findall(r"CREATE TABLE (\w+)", _SCHEMA)
# SQLite allows a value of any type in any column. It sorts numbers before text and text before
# blobs, so a comparison can check the type, three times as fast as `typeof` does.
_TYPE_CHECKS = {"INTEGER": "{} < 1e19", "REAL": "{} < 1e30", "TEXT": "{} < x''"}
_TIME_CHECK = "{} BETWEEN 0 AND 1e11"
_DAMAGED = "is damaged ({}), and was left as it is; move it away"
# The keys are SQLite's primary result codes. Any other code is reported as damage.
_ERROR_DESCRIPTIONS = {
    sqlite3.SQLITE_BUSY: "is locked by another program; close that and try again",
    sqlite3.SQLITE_READONLY: "is read-only; make it and its folder writable",
    sqlite3.SQLITE_CANTOPEN: "cannot be opened; check its permissions and its folder's",
    sqlite3.SQLITE_FULL: "cannot grow, as the disk is full; make room",
    sqlite3.SQLITE_IOERR: "cannot be read or written ({}); check the disk and that it has file "
    "locks, or set BJENV_HOME to another folder",
}


class StoreError(InputError):
    """The store cannot be used, and has been left unchanged.

    `error_text`, such as "is read-only", omits the file's path, so it may be shown to guests.
    """

    def __init__(self, message: str, error_text: str = "cannot be used") -> None:
        super().__init__(message)
        self.error_text = error_text


class Database:
    """A checked connection to the file at `path`, or to an in-memory database if that is None.

    It uses no write-ahead log, so a copy of that one file holds every commit. SQLite's errors are
    raised as `StoreError`. An older store is upgraded, or with `read_only`, a copy of it is.
    """

    def __init__(self, path: Path | None, *, read_only: bool = False) -> None:
        self.path = path
        if path and not read_only:
            path.parent.mkdir(parents=True, exist_ok=True)
        with contextlib.ExitStack() as resources, self._translate_errors():
            source = _readable_path(path, resources) if path and read_only else path
            self._db = sqlite3.connect(
                source or ":memory:",
                timeout=_WAIT_SECONDS,
                isolation_level=None,
                check_same_thread=False,
            )
            resources.callback(self._db.close)
            is_outdated = self._pragma("user_version") < VERSION  # or new
            if read_only and is_outdated:
                copy = sqlite3.connect("", isolation_level=None)  # a file that SQLite deletes
                resources.callback(copy.close)
                self._db.backup(copy)
                self._db = copy
            self._create_if_empty()
            self._check_file(source)
            if self._pragma("user_version") < VERSION:
                with self.transaction():
                    upgrade(self._db)
                    self._check_tables()  # before the commit, so that damage undoes the upgrade
            else:
                self._check_tables()
            if path and not read_only:
                self._prepare_to_write()
                if is_outdated:
                    with contextlib.suppress(PermissionError):  # Only its owner may do this.
                        path.chmod(0o600)  # It holds the profiles' links.
            self._resources = resources.pop_all()

    def close(self) -> None:
        self._resources.close()

    def query(self, sql: str, *values: Any) -> list[Any]:
        with self._translate_errors():
            return self._db.execute(sql, values).fetchall()

    def insert(self, table: str, row: Mapping[str, Any]) -> int | None:
        """Insert a row and return its id. Call this inside `transaction`."""
        sql = f"INSERT INTO {table} ({', '.join(row)}) VALUES ({', '.join('?' * len(row))})"
        return self._db.execute(sql, tuple(row.values())).lastrowid

    @contextlib.contextmanager
    def transaction(self) -> Iterator[None]:
        """Take the write lock, and commit on exit or roll back on an exception."""
        self.query("BEGIN IMMEDIATE")
        with self._translate_errors(), self._db:
            yield

    def _create_if_empty(self) -> None:
        if self._is_empty():
            with self.transaction():
                if self._is_empty():  # Another process may have created the schema meanwhile.
                    for statement in _SCHEMA.split(";"):
                        self.query(statement)
                    self.query(f"PRAGMA application_id = {_APPLICATION_ID}")
                    self.query(f"PRAGMA user_version = {VERSION}")

    def _is_empty(self) -> bool:
        sql = "SELECT (SELECT count(*) FROM sqlite_master) + user_version FROM pragma_user_version"
        return not self.query(sql)[0][0]

    def _pragma(self, name: str) -> Any:
        return self.query(f"PRAGMA {name}")[0][0]

    def _check_file(self, file: Path | None) -> None:
        if self._pragma("application_id") != _APPLICATION_ID:
            raise self._error("is not a bjenv store, and was left as it is; move it away")
        version = self._pragma("user_version")
        if version > VERSION:
            raise StoreError(
                f"{self.path} is from a newer bjenv (schema version {version}); upgrade bjenv"
            )
        # SQLite silently reads the missing end of a truncated page as zeros.
        if file and file.stat().st_size % self._pragma("page_size"):
            raise self._error(_DAMAGED.format("its end is missing"))
        if self._pragma("quick_check(1)") != "ok":
            raise self._error(_DAMAGED.format("it fails SQLite's own check"))

    def _check_tables(self) -> None:
        """Check that every value has its column's type."""
        for table in _TABLES:
            is_valid = " AND ".join(
                (_TIME_CHECK if name == "time" else _TYPE_CHECKS[kind]).format(f'"{name}"')
                for name, kind in self.query("SELECT name, type FROM pragma_table_info(?)", table)
                if kind in _TYPE_CHECKS and name.isidentifier()
            )
            if self.query(f"SELECT 1 FROM {table} WHERE NOT ({is_valid}) LIMIT 1"):
                raise self._error(_DAMAGED.format(f"{table} holds a value of the wrong kind"))

    def _prepare_to_write(self) -> None:
        # This merges any write-ahead log into the file. That fails while another program has the
        # file open, and the log can safely stay until a later start.
        with contextlib.suppress(sqlite3.OperationalError):
            self._db.execute("PRAGMA journal_mode = DELETE")
        # A trial write detects a read-only store before any round is played.
        self.query("BEGIN IMMEDIATE")
        self.query(f"PRAGMA user_version = {VERSION}")
        self.query("ROLLBACK")

    def _error(self, description: str) -> StoreError:
        """Build the error for a description of the form "what is wrong; what to do"."""
        message = f"the saved play in {self.path} {description}, or practise with --seed"
        return StoreError(message, description.split(";")[0])

    @contextlib.contextmanager
    def _translate_errors(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.ProgrammingError:
            raise
        except sqlite3.DatabaseError as error:
            code = getattr(error, "sqlite_errorcode", 0) & 0xFF
            raise self._error(_ERROR_DESCRIPTIONS.get(code, _DAMAGED).format(error)) from None


def _readable_path(path: Path, resources: contextlib.ExitStack) -> Path:
    """Return the path, or that of a temporary copy if the file or its folder is read-only.

    SQLite needs write access to recover from the journal that a killed game leaves behind.
    """
    if os.access(path, os.W_OK) and os.access(path.parent, os.W_OK):
        return path
    folder = Path(resources.enter_context(tempfile.TemporaryDirectory()))
    for name in (path.name, f"{path.name}-wal", f"{path.name}-journal"):
        if path.with_name(name).exists():
            shutil.copyfile(path.with_name(name), folder / name)
    return folder / path.name
