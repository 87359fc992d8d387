"""What the web table allows. docs/web.md states these."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Limits:
    message_bytes: int = 4096
    upload_bytes: int = 60_000  # a strategy file and its chart, in base 64
    messages_a_second: float = 15
    message_burst: int = 60
    flood: int = 100  # messages refused for their pace, after which a tab is disconnected
    tables: int = 200
    tabs: int = 8  # for one browser
    profiles: int = 10_000
    turn_seconds: float = 30
    bet_seconds: float = 20
    reload_seconds: float = 5  # for which a dropped player is still waited for
    held_seconds: float = 300  # for which a dropped player's seat is kept at a full table
    beat_seconds: float = 2  # the longest that a tab goes without a message
    idle_seconds: float = 3600
