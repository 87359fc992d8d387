"""The five benchmark tasks of docs/tasks.md. Each is `Blackjack-v1` with fixed options.

Results are cited by a task's id, so nothing here may change without a new version of that id.
"""

import functools
import random
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

from bjenv import checks
from bjenv.checks import InputError
from bjenv.game.money import checked_bets
from bjenv.game.rules import Rules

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


@dataclass(frozen=True)
class Task:
    """A benchmark task. The fields after `name` are its env's options.

    `rules` is None for the task that has many tables.
    """

    name: str
    rules: str | None = "standard"
    bets: tuple[int, ...] = (1, 2, 3, 4, 5, 6, 7, 8)
    observe: str = "shoe"
    episode: str = "round"
    bankroll: int | None = None
    max_rounds: int | None = None
    count: str = "hi-lo"
    show_rules: bool = False
    risk_aversion: float = 0.0
    version: int = 1

    @classmethod
    def of(cls, task: Any) -> "Task":
        """Return the task with this name or id."""
        if isinstance(task, Task):
            return task
        if not isinstance(task, str):
            raise InputError(f"task must be a task's name or id, not {checks.short_repr(task)}")
        name = task.strip().lower().removeprefix("bjenv/").removesuffix("-v0")
        return TASKS[checks.match_name("task", name, TASKS)]

    @property
    def id(self) -> str:
        """The id under which Gymnasium knows it."""
        return f"bjenv/{self.name.title()}-v0"

    def tables(self, split: str | None = None) -> tuple[Rules, ...]:
        """Return the tables of the split "train", which is the default, or "test"."""
        if self.rules is not None:
            if split is not None:
                raise InputError(f"the {self.name} task has one table, so it has no split")
            return (Rules.of(self.rules),)
        is_test = split is not None and checks.one_of("split", split, ("train", "test")) == "test"
        return tuple(map(Rules.of, _HELD_OUT_TABLES)) if is_test else _training_tables()

    def scored_tables(self) -> tuple[Rules, ...]:
        """Return the tables at which a policy is scored."""
        return self.tables("test" if self.rules is None else None)

    def env_options(self, split: str | None = None, **given: Any) -> dict[str, Any]:
        """Return the env's options, together with given ones that do not change the task."""
        self.check_unchanged(**given)
        fixed = {name: value for name, value in vars(self).items() if name != "name"}
        return given | fixed | {"rules": self.tables(split)}

    def check_unchanged(self, **given: Any) -> None:
        """Raise if an option differs from the task's own. None means that one is not given."""
        from bjenv.game.counting import CountingSystem  # imported late, because it loads Numba

        converters: dict[str, Callable[[Any], Any]] = {
            "rules": Rules.of,
            "bets": checked_bets,
            "count": CountingSystem.of,
        }
        for name, own in vars(self).items():
            if (value := given.get(name)) is None:
                continue
            convert = converters.get(name, lambda value: value)
            try:
                is_same = own is not None and convert(value) == convert(own)
            except InputError:  # such as a list of tables, or the rules "any"
                is_same = False
            if not is_same:
                has = f"no {name}" if own is None else f"{name}={own!r}"
                has = "its own list of tables" if name == "rules" and own is None else has
                raise InputError(
                    f"this value of {name} would change the {self.name} task, which has {has}; "
                    f"leave out either {name} or the task"
                )


TASKS: Mapping[str, Task] = {
    task.name: task
    for task in (
        Task("play", rules="CSM", bets=(1,), observe="hand"),
        Task("bet", risk_aversion=1 / 700),
        Task("memory", risk_aversion=1 / 700, observe="cards", episode="shoe"),
        Task("bankroll", episode="bankroll", bankroll=100, max_rounds=1000),
        Task("transfer", rules=None, bets=(1,), show_rules=True),
    )
}


def with_task(task: str | None = None, **options: Any) -> dict[str, Any]:
    """Return an env's options, with `task` and `split` replaced by those that they stand for."""
    if task is not None:
        return Task.of(task).env_options(**options)
    if "split" in options:
        raise InputError("split is an option of the transfer task; pass task='transfer' with it")
    return options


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
