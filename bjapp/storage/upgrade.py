"""The upgrade of saved play from earlier releases. No other module knows their formats."""

import contextlib
import json
import secrets
import sqlite3

VERSION = 4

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
        db.execute("CREATE INDEX decisions_by_round ON decisions (round_id)")
        _replace_owners_with_links(db)
        _drop_unread_charts(db)
    if version < 4:
        db.execute("ALTER TABLE rounds ADD COLUMN game TEXT NOT NULL DEFAULT ''")
        for column in ("game", "cell", "right_move"):
            db.execute(f"ALTER TABLE answers ADD COLUMN {column} TEXT NOT NULL DEFAULT ''")
    db.execute(f"PRAGMA user_version = {VERSION}")


def _replace_owners_with_links(db: sqlite3.Connection) -> None:
    """Give each profile a link, and sign each browser in to the profile that it owned.

    Of several, that is its usual one, which the settings of profile 0 held, or else its latest.
    """
    db.execute("CREATE TABLE browsers (id TEXT PRIMARY KEY, link TEXT NOT NULL)")
    db.execute("ALTER TABLE profiles RENAME COLUMN owner TO link")
    usual = {}
    for browser, record in db.execute("SELECT name, value FROM settings WHERE profile_id = 0"):
        with contextlib.suppress(ValueError, TypeError, KeyError):
            usual[browser] = json.loads(record)["usual_profile"]
    profiles = db.execute("SELECT id, link FROM profiles ORDER BY used_at DESC").fetchall()
    for profile, browser in profiles:
        link = secrets.token_urlsafe(16)
        db.execute("UPDATE profiles SET link = ? WHERE id = ?", (link, profile))
        if browser:
            on_conflict = "REPLACE" if usual.get(browser) == profile else "IGNORE"
            db.execute(f"INSERT OR {on_conflict} INTO browsers VALUES (?, ?)", (browser, link))
    db.execute("DELETE FROM settings WHERE profile_id = 0 OR name = 'hosts'")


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
