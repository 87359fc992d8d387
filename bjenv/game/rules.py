"""The rules of a table, and the presets."""

import dataclasses
import functools
from collections.abc import Mapping
from dataclasses import dataclass
from types import MappingProxyType, SimpleNamespace
from typing import Any, TypeAlias

import numpy as np

from bjenv import checks
from bjenv.checks import InputError
from bjenv.engine.state import RULES
from bjenv.game.shorthand import DEEPEST, read_shorthand

# Each choice, with what it sets in the record that the rulebook reads.
_MEANINGS: dict[str, dict[str, dict[str, Any]]] = {
    "ties": {"push": {"ties_lose": False}, "lose": {"ties_lose": True}},
    "double_on": {
        "any": {"double_from": 2, "double_to": 20, "double_soft": True},
        "9-11": {"double_from": 9, "double_to": 11, "double_soft": False},
        "10-11": {"double_from": 10, "double_to": 11, "double_soft": False},
        "none": {"double_from": 0, "double_to": 0, "double_soft": False},
    },
    "split_by": {"value": {"split_by_rank": False}, "rank": {"split_by_rank": True}},
    "surrender": {
        "none": {"surrender": False},
        "late": {"surrender": True, "surrender_to_ace": True},
        "early": {"surrender": True, "surrender_to_ace": True, "surrender_early": True},
        "early-10": {"surrender": True, "surrender_to_ace": False, "surrender_early": True},
    },
}
CHOICES = {name: tuple(meanings) for name, meanings in _MEANINGS.items()}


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
    original_bets_only: bool = False

    def __post_init__(self) -> None:
        for field in dataclasses.fields(self):
            object.__setattr__(self, field.name, _checked(field.name, getattr(self, field.name)))

    @classmethod
    def of(cls, rules: "RulesLike") -> "Rules":
        """Rules from a `Rules`, a preset's name, shorthand such as "6D H17" or a mapping."""
        if isinstance(rules, Rules):
            return rules
        if isinstance(rules, str):
            return cls(
                **read_shorthand(rules, {name: vars(each) for name, each in PRESETS.items()})
            )
        if isinstance(rules, Mapping):
            return cls(**{checks.one_of("a rule", name, FIELDS): rules[name] for name in rules})
        raise InputError(
            "rules must be a Rules, a preset's name, shorthand or a mapping, "
            f"not {checks.shown(rules)}"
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
        return checks.one_of(name, value, CHOICES[name])
    if name in ("decks", "max_hands"):
        return checks.whole(name, value, 1, 8 if name == "decks" else 4)
    if name == "blackjack_pays":
        return checks.hundredths(name, value, 1, 2) / 100
    if name == "penetration":
        if checks.is_number(value) and 0 <= value <= 1 and float(value) <= DEEPEST:
            return float(value)
        raise InputError(f"penetration must be from 0 to {DEEPEST}, not {checks.shown(value)}")
    return checks.switch(name, value)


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
    """The rules as the record that the rulebook reads. The shoe holds the other two."""
    fields = {n: v for n, v in vars(rules).items() if n not in ("decks", "penetration")}
    fields["blackjack_pays"] = round(rules.blackjack_pays * 100)
    for name, meanings in _MEANINGS.items():
        choice = fields.pop(name)
        fields |= meanings[choice]
    record = np.zeros(1, RULES)
    for name, value in fields.items():  # a rule that the record lacks raises here
        record[name] = value
    return record.view(np.recarray)[0]


@functools.lru_cache(maxsize=256)
def plain_rules(rules: Rules) -> Any:
    """That record with plain attributes, which the rulebook reads far faster from Python."""
    return SimpleNamespace(
        **dict(zip(RULES.names or (), compiled_rules(rules).item(), strict=True))
    )
