"""The five benchmark tasks of docs/tasks.md. Each is `Blackjack-v1` with fixed options.

Results are cited by a task's id, so nothing here may change without a new version of that id.
The command line's parser imports this module, so it must not load Numba.
"""

import functools
import random
from dataclasses import replace
from typing import Any

from bjenv import checks
from bjenv.checks import InputError
from bjenv.game.rules import Rules

# Each task's options. The transfer task's `rules` depend on its split.
TASKS: dict[str, dict[str, Any]] = {
    "play": {"rules": "CSM", "bets": (1,), "observe": "hand"},
    "bet": {"risk_aversion": 1 / 700},
    "memory": {"risk_aversion": 1 / 700, "observe": "cards", "episode": "shoe"},
    "bankroll": {"episode": "bankroll", "bankroll": 100, "max_rounds": 1000},
    "transfer": {"bets": (1,), "show_rules": True},
}

_HELD_OUT_TABLES = ("8D H17 6:5 80%", "2D NDAS D10 60%", "4D ENHC ES10 70%", "SD H17 RSA LS 50%")
_NUM_TRAINING_TABLES = 1000
# The values from which the training tables draw their rules. Other rules keep their defaults.
_TRAINING_RULES: dict[str, tuple[Any, ...]] = {
    "decks": (1, 2, 4, 6, 8),
    "penetration": (0.5, 0.6, 0.7, 0.75, 0.8),
    "hit_soft_17": (False, True),
    "blackjack_pays": (1.5, 1.2),
    "double_on": ("any", "9-11", "10-11"),
    "double_after_split": (False, True),
    "max_hands": (2, 4),
    "resplit_aces": (False, True),
    "surrender": ("none", "late", "early-10"),
    "peek": (False, True),
}


def task_name(task: Any) -> str:
    """Return the name of the task that has this name or id."""
    if not isinstance(task, str):
        raise InputError(f"task must be a task's name or id, not {checks.short_repr(task)}")
    name = task.strip().lower().removeprefix("bjenv/").removesuffix("-v0")
    return checks.match_name("task", name, TASKS)


def task_id(name: str) -> str:
    """Return the id under which Gymnasium knows a task."""
    return f"bjenv/{name.title()}-v0"


def task_options(name: str, split: str | None = None) -> dict[str, Any]:
    """Return a task's options. The transfer task's split is "train", the default, or "test"."""
    if name != "transfer":
        if split is not None:
            raise InputError(f"the {name} task has one table, so it has no split")
        return TASKS[name]
    is_test = split is not None and checks.one_of("split", split, ("train", "test")) == "test"
    return TASKS[name] | {"rules": _HELD_OUT_TABLES if is_test else _training_tables()}


def scored_split(name: str) -> str | None:
    return "test" if name == "transfer" else None


@functools.cache
def _training_tables() -> tuple[Rules, ...]:
    # Python promises the same sequence from `random()` in every version, but not from `choice`.
    draw = random.Random(0).random
    # Penetration hardly changes the best play, so a table that differs only in that is left out.
    held_out = {replace(Rules.of(table), penetration=0) for table in _HELD_OUT_TABLES}
    tables: dict[Rules, None] = {}
    while len(tables) < _NUM_TRAINING_TABLES:
        drawn = {name: each[int(draw() * len(each))] for name, each in _TRAINING_RULES.items()}
        rules = Rules(**drawn)
        if replace(rules, penetration=0) not in held_out:
            tables[rules] = None
    return tuple(tables)
