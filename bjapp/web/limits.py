"""What the web table allows. docs/web.md states these."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Limits:
    message_bytes: int = 4096
    messages_a_second: float = 15
    message_burst: int = 60
    tables: int = 200
    tabs: int = 8  # for one browser
    profiles: int = 10_000
    turn_seconds: float = 30
    bet_seconds: float = 20
    reload_seconds: float = 5  # for which a dropped player is still waited for
    idle_seconds: float = 3600
