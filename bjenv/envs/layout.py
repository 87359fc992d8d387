"""Which entries an observation has."""

import functools
from dataclasses import dataclass

import numpy as np
from gymnasium import spaces

from bjenv import checks
from bjenv.engine.jit import Array
from bjenv.engine.state import MAX_CARDS, MAX_HANDS
from bjenv.envs import observe
from bjenv.game.rules import CHOICES, FIELDS, Rules

_SCALES = {"decks": 8, "max_hands": MAX_HANDS, "blackjack_pays": 2}


def _rule_entries(rules: Rules) -> dict[str, float]:
    """A rule with choices has a flag for each but the usual one."""
    entries = {}
    for name, value in vars(rules).items():
        if name not in CHOICES:
            entries[f"rule_{name}"] = value / _SCALES.get(name, 1)
        for choice in CHOICES.get(name, ()):
            if choice != FIELDS[name]:
                entries[f"rule_{name}_{choice}".replace("-", "_")] = float(value == choice)
    return entries


RULE_NAMES = tuple(_rule_entries(Rules()))


@functools.lru_cache(maxsize=256)
def shown_rules(rules: Rules) -> Array:
    return np.array(list(_rule_entries(rules).values()), np.float32)


def with_rules(observations: Array, rules: Rules) -> Array:
    return np.hstack([observations, np.tile(shown_rules(rules), (len(observations), 1))])


@dataclass(frozen=True)
class Layout:
    view: str = "shoe"  # the `observe` option
    show_rules: bool = False

    def __post_init__(self) -> None:
        checks.one_of("observe", self.view, observe.NAMES_OF)

    @property
    def names(self) -> tuple[str, ...]:
        return observe.NAMES_OF[self.view] + (RULE_NAMES if self.show_rules else ())

    @property
    def shared(self) -> int:
        """How many of its first entries are those of the default observation."""
        return observe.SIZES["hand" if self.view == "cards" else self.view]

    def space(self) -> spaces.Box:
        signed = np.isin(self.names, ["running_count", "true_count"])
        wide = signed | np.isin(self.names, ["bet", "chips", "total"])
        low, high = np.where(signed, -observe.LIMIT, 0), np.where(wide, observe.LIMIT, 1)
        high[[name.startswith("seen_") for name in self.names]] = MAX_CARDS * 4 // 13  # the tens
        return spaces.Box(low.astype(np.float32), high.astype(np.float32))


_ALL = [Layout(view, shown) for view in observe.NAMES_OF for shown in (False, True)]
BY_SIZE = {len(layout.names): layout for layout in _ALL}  # no two have the same
