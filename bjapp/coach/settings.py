"""What a player asks of the coach."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:  # it would load Numba
    from agents.strategy.files import StrategyFile

LEVELS = ("basic", "count", "perfect")
CUSTOM_LEVEL = "own"  # the player's strategy file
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
HAND_DRILLS = ("hands", "hard", "soft", "pairs")  # the others need a count


@dataclass(frozen=True, eq=False)
class CustomStrategy:
    file: "StrategyFile"
    source: Mapping[str, Any]  # its path, or else the files themselves, to be read again


@dataclass(frozen=True)
class Coaching:
    level: str = LEVELS[0]
    hints: str = HINTS[0]
    hide_count: bool = False
    beginner: bool = False
    own: CustomStrategy | None = None

    @property
    def strategy_file(self) -> "StrategyFile | None":
        return self.own.file if self.own and self.level == CUSTOM_LEVEL else None

    @property
    def level_name(self) -> str:
        return self.strategy_file.name if self.strategy_file else self.level

    @property
    def shows_count(self) -> bool:
        return not (self.hide_count or self.beginner)

    def changed(self, **changes: Any) -> "Coaching":
        """A beginner has basic strategy and no count, so asking for more ends that."""
        if changes.get("beginner"):
            changes |= {"level": LEVELS[0], "hide_count": False}
        elif changes.get("level", LEVELS[0]) != LEVELS[0] or changes.get("hide_count"):
            changes["beginner"] = False
        return replace(self, **changes)
