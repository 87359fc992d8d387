"""The rules of a table, and the presets."""

import dataclasses
import functools
from collections.abc import Mapping
from dataclasses import dataclass
from types import MappingProxyType
from typing import Any, TypeAlias

import numpy as np

from bjenv import _checks
from bjenv._kernels.state import RULES

_DOUBLE_TOTALS = {"any": (2, 20), "9-11": (9, 11), "10-11": (10, 11), "none": (0, 0)}
CHOICES = {
    "ties": ("push", "lose"),
    "double_on": tuple(_DOUBLE_TOTALS),
    "split_by": ("value", "rank"),
    "surrender": ("none", "late"),
}


@dataclass(frozen=True)
class Rules:
    """The rules of a table. The defaults are the `standard` preset; see docs/rules.md."""

    decks: int = 6
    penetration: float = 0.75
    hit_soft_17: bool = False
    naturals: bool = True
    blackjack_pays: float = 1.5
    ties: str = "push"
    double_on: str = "any"
    double_after_split: bool = True
    max_hands: int = 4
    split_by: str = "value"
    resplit_aces: bool = False
    hit_split_aces: bool = False
    surrender: str = "none"
    peek: bool = True
    insurance: bool = True

    def __post_init__(self) -> None:
        for field in dataclasses.fields(self):
            object.__setattr__(self, field.name, _checked(field.name, getattr(self, field.name)))

    @classmethod
    def of(cls, rules: "RulesLike") -> "Rules":
        """Rules from a `Rules`, a preset's name or a mapping of fields."""
        if isinstance(rules, Rules):
            return rules
        if isinstance(rules, str):
            return PRESETS[_checks.named("preset", rules, PRESETS)]
        if isinstance(rules, Mapping):
            return cls(**{_checks.one_of("a rule", name, FIELDS): rules[name] for name in rules})
        raise ValueError(
            f"rules must be a Rules, a preset's name or a mapping, not {_checks.shown(rules)}"
        )

    @property
    def preset(self) -> str | None:
        """The name of the preset that these rules equal, if any."""
        return next((name for name, rules in PRESETS.items() if rules == self), None)

    def __str__(self) -> str:
        return self.preset or ", ".join(f"{name}={value}" for name, value in changes(self).items())


RulesLike: TypeAlias = Rules | str | Mapping[str, Any]
FIELDS = {field.name: field.default for field in dataclasses.fields(Rules)}


def _checked(name: str, value: Any) -> Any:
    if name in CHOICES:
        return _checks.one_of(name, value, CHOICES[name])
    if name in ("decks", "max_hands"):
        return _checks.whole(name, value, 1, 8 if name == "decks" else 4)
    if name == "blackjack_pays":
        return _checks.hundredths(name, value, 1, 2) / 100
    if name == "penetration":
        if _checks.is_number(value) and 0 <= value <= 1 and float(value) <= 0.95:
            return float(value)
        raise ValueError(f"penetration must be from 0 to 0.95, not {_checks.shown(value)}")
    if isinstance(value, bool | np.bool_):
        return bool(value)
    raise ValueError(f"{name} must be True or False, not {_checks.shown(value)}")


PRESETS: Mapping[str, Rules] = MappingProxyType(
    {
        "standard": Rules(),
        "vegas": Rules(hit_soft_17=True, surrender="late", resplit_aces=True),
        "double-deck": Rules(decks=2, hit_soft_17=True, penetration=0.65),
        "european": Rules(peek=False, double_on="9-11", max_hands=2),
        "pot": Rules(
            decks=1,
            penetration=0,
            naturals=False,
            ties="lose",
            max_hands=2,
            hit_split_aces=True,
            insurance=False,
        ),
        "simple": Rules(
            decks=1, penetration=0, double_on="none", max_hands=1, insurance=False, blackjack_pays=1
        ),
    }
)


def changes(rules: Rules) -> dict[str, Any]:
    """The fields that differ from the defaults."""
    return {name: value for name, value in vars(rules).items() if value != FIELDS[name]}


@functools.lru_cache(maxsize=256)
def compiled_rules(rules: Rules) -> Any:
    """The rules as the record that kernels read."""
    fields = vars(rules) | {
        "blackjack_pays": round(rules.blackjack_pays * 100),
        "ties_lose": rules.ties == "lose",
        "double_from": _DOUBLE_TOTALS[rules.double_on][0],
        "double_to": _DOUBLE_TOTALS[rules.double_on][1],
        "double_soft": rules.double_on == "any",
        "split_by_rank": rules.split_by == "rank",
        "surrender": rules.surrender == "late",
        "insurance": rules.insurance and rules.naturals,
    }
    return np.rec.array([tuple(fields[name] for name in RULES.names or ())], RULES)[0]
