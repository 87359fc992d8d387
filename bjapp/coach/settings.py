"""A player's coaching settings, and the names of the levels, keys and drills."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:  # Importing it at run time would load Numba.
    from agents.strategy.files import StrategyFile

DEFAULT_LEVEL = "basic"
LEVELS = (DEFAULT_LEVEL, "count", "perfect")
CUSTOM_LEVEL = "own"  # the name under which profiles store the level of a strategy file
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
QUIZ = "quiz"  # the game's questions on a hidden count, whose answers are saved as a drill's are
PRACTICE_TITLES = DRILLS | {QUIZ: "Count quizzes"}
MAX_COUNTED_CARDS = 52


@dataclass(frozen=True, eq=False)
class CustomStrategy:
    """A player's strategy file, with the `source` that `load_custom_strategy` reloads it from."""

    file: "StrategyFile"
    source: Mapping[str, Any]


@dataclass(frozen=True)
class Coaching:
    level: str = DEFAULT_LEVEL  # what they are graded against: one of LEVELS, or CUSTOM_LEVEL
    hints: str = "before"  # advice comes "before" each move, "after" a mistake, or is "off"
    hide_count: bool = False  # they keep the count unaided, and are quizzed on it
    beginner: bool = False  # basic strategy, no count and no jargon
    custom_strategy: CustomStrategy | None = None  # it stays loaded at the other levels

    @property
    def strategy_file(self) -> "StrategyFile | None":
        """The player's strategy file, if it is the selected level."""
        custom = self.custom_strategy
        return custom.file if custom and self.level == CUSTOM_LEVEL else None

    @property
    def level_name(self) -> str:
        return self.strategy_file.name if self.strategy_file else self.level

    @property
    def shows_count(self) -> bool:
        return not (self.hide_count or self.beginner)

    def changed(self, **changes: Any) -> "Coaching":
        """Return a copy with these changes.

        Turning `beginner` on resets `level` and clears `hide_count`. Choosing another level, or
        `hide_count`, turns `beginner` off.
        """
        if changes.get("beginner"):
            changes |= {"level": DEFAULT_LEVEL, "hide_count": False}
        elif changes.get("level", DEFAULT_LEVEL) != DEFAULT_LEVEL or changes.get("hide_count"):
            changes["beginner"] = False
        return replace(self, **changes)
