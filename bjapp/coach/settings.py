"""What a player asks of the coach."""

from dataclasses import dataclass

LEVELS = ("basic", "count", "perfect")
HINTS = ("before", "after", "off")
KEYS = {
    "hit": "h",
    "stand": "s",
    "double": "d",
    "split": "p",
    "surrender": "r",
    "insure": "y",
    "decline": "n",
}
DRILLS = {
    "hands": "All hands",
    "hard": "Hard totals",
    "soft": "Soft totals",
    "pairs": "Pairs",
    "index": "Index plays",
    "count": "Running count",
    "true-count": "True count",
}


@dataclass(frozen=True)
class Coaching:
    level: str = LEVELS[0]
    hints: str = HINTS[0]
    hide_count: bool = False
