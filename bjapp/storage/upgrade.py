"""The upgrade of saved play from earlier releases. No other module knows their formats."""

import contextlib
import json
import sqlite3

VERSION = 3

_TABLES_ADDED_IN_2 = (
    "settings (profile_id INTEGER NOT NULL, name TEXT NOT NULL, value TEXT NOT NULL, "
    "PRIMARY KEY (profile_id, name))",
    "former_names (name_key TEXT PRIMARY KEY, profile_id INTEGER NOT NULL)",
    "answers (id INTEGER PRIMARY KEY, profile_id INTEGER NOT NULL, time REAL NOT NULL, "
    "drill TEXT NOT NULL, item TEXT NOT NULL, correct INTEGER NOT NULL)",
    "stakes (profile_id INTEGER NOT NULL, game TEXT NOT NULL, chips INTEGER NOT NULL, "
    "PRIMARY KEY (profile_id, game))",
)


def upgrade(db: sqlite3.Connection) -> None:
    """Bring a store of any earlier version to `VERSION`. Call this inside a transaction."""
    (version,) = db.execute("PRAGMA user_version").fetchone()
    if version < 2:
        for table in _TABLES_ADDED_IN_2:
            db.execute(f"CREATE TABLE {table}")
    if version < 3:
        db.execute("ALTER TABLE practice RENAME COLUMN debt TO priority")
        _record_browsers(db)
        _drop_unread_charts(db)
    db.execute(f"PRAGMA user_version = {VERSION}")


def _record_browsers(db: sqlite3.Connection) -> None:
    """Give a record to each browser that owns a profile and has none.

    The host's profiles had the setting "hosts", or before that, the host owned the default profile.
    Any other browser was a friend.
    """
    hosts_profiles = (
        db.execute("SELECT profile_id FROM settings WHERE name = 'hosts'").fetchall()
        or db.execute("SELECT id FROM profiles WHERE name_key = 'player'").fetchall()
        or db.execute("SELECT profile_id FROM former_names WHERE name_key = 'player'").fetchall()
    )
    owned: dict[str, list[int]] = {}
    sql = "SELECT owner, id FROM profiles WHERE owner IS NOT NULL ORDER BY used_at DESC"
    for browser, profile in db.execute(sql):
        owned.setdefault(browser, []).append(profile)
    for browser, profiles in owned.items():
        hosted = any((profile,) in hosts_profiles for profile in profiles)
        record = {
            "invited": not hosted,
            "hosted": hosted,
            "usual_profile": profiles[0],
            "last_profile": profiles[0],
        }
        db.execute("INSERT OR IGNORE INTO settings VALUES (0, ?, ?)", (browser, json.dumps(record)))
    db.execute("DELETE FROM settings WHERE name = 'hosts'")


def _drop_unread_charts(db: sqlite3.Connection) -> None:
    """Keep only the first chart of an upload that is not "joined", as no other was ever read."""
    sql = "SELECT rowid, value FROM settings WHERE name = 'strategy'"
    for row, value in db.execute(sql).fetchall():
        # A path has no files, and a damaged setting gets a note when its profile is opened.
        with contextlib.suppress(ValueError, TypeError, KeyError):
            source = json.loads(value)
            files = source["files"]
            first, *_ = files
            if "joined" not in source and not str(first).lower().endswith(".toml"):
                files = {first: files[first]}
            upload = json.dumps({"files": files})
            db.execute("UPDATE settings SET value = ? WHERE rowid = ?", (upload, row))
