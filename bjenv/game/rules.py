"""The rules of a table, and the presets.

Rules read back in full, so that people see how their words were taken.
"""

import dataclasses
import functools
from collections.abc import Mapping
from dataclasses import dataclass
from fractions import Fraction
from types import MappingProxyType, SimpleNamespace
from typing import Any, TypeAlias

import numpy as np

from bjenv import checks
from bjenv.checks import InputError
from bjenv.engine.state import RULES
from bjenv.game.shorthand import MAX_PENETRATION, read_shorthand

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
            f"not {checks.short_repr(rules)}"
        )

    @property
    def preset(self) -> str | None:
        """The name of the preset that these rules equal, if any."""
        return next((name for name, rules in PRESETS.items() if rules == self), None)

    def __str__(self) -> str:
        return self.preset or ", ".join(
            f"{name}={value}" for name, value in non_default_rules(self).items()
        )


RulesLike: TypeAlias = Rules | str | Mapping[str, Any]
FIELDS = {field.name: field.default for field in dataclasses.fields(Rules)}


def _checked(name: str, value: Any) -> Any:
    if name in CHOICES:
        return checks.one_of(name, value, CHOICES[name])
    if name in ("decks", "max_hands"):
        return checks.integer(name, value, 1, 8 if name == "decks" else 4)
    if name == "blackjack_pays":
        return checks.hundredths(name, value, 1, 2) / 100
    if name == "penetration":
        if checks.is_number(value) and 0 <= value <= 1 and float(value) <= MAX_PENETRATION:
            return float(value)
        raise InputError(
            f"penetration must be from 0 to {MAX_PENETRATION}, not {checks.short_repr(value)}"
        )
    return checks.boolean(name, value)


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


def non_default_rules(rules: Rules) -> dict[str, Any]:
    """The fields that differ from the defaults."""
    return {name: value for name, value in vars(rules).items() if value != FIELDS[name]}


@functools.lru_cache(maxsize=256)
def rules_record(rules: Rules) -> Any:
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
def rules_namespace(rules: Rules) -> Any:
    """That record with plain attributes, which the rulebook reads far faster from Python."""
    return SimpleNamespace(**dict(zip(RULES.names or (), rules_record(rules).item(), strict=True)))


_PHRASES: dict[str, dict[Any, str]] = {
    "hit_soft_17": {True: "dealer hits soft 17", False: "dealer stands on soft 17"},
    "naturals": {True: "", False: "no naturals"},
    "ties": {"push": "ties push", "lose": "ties lose"},
    "double_on": {
        "any": "double on any two cards",
        "9-11": "double on 9 to 11",
        "10-11": "double on 10 or 11",
        "none": "no doubling",
    },
    "double_after_split": {True: "double after split", False: "no double after split"},
    "split_by": {"value": "any ten-values split", "rank": "only like tens split"},
    "resplit_aces": {True: "resplit aces", False: "no resplitting aces"},
    "hit_split_aces": {True: "hit split aces", False: "one card to split aces"},
    "surrender": {
        "none": "no surrender",
        "late": "late surrender",
        "early": "early surrender",
        "early-10": "early surrender but not against an ace",
    },
    "peek": {True: "hole card", False: "no hole card"},
    "insurance": {True: "insurance", False: "no insurance"},
    "original_bets_only": {True: "original bets only", False: ""},
}
# What need not be said at a table that has the first of these.
_IDLE = {
    ("naturals", False): {"blackjack_pays", "insurance", "original_bets_only"},
    ("double_on", "none"): {"double_after_split"},
    ("max_hands", 1): {"double_after_split", "split_by", "resplit_aces", "hit_split_aces"},
}


def describe_rules(rules: Rules) -> str:
    """Such as "vegas (6 decks, 75% dealt, dealer hits soft 17, ...)"."""
    fields = vars(rules)
    idle = {name for setting in fields.items() for name in _IDLE.get(setting, ())}
    phrases = (_phrase(name, value) for name, value in fields.items() if name not in idle)
    text = ", ".join(filter(None, phrases))
    return f"{rules.preset} ({text})" if rules.preset else text


def _phrase(name: str, value: Any) -> str:
    if name == "decks":
        return "1 deck" if value == 1 else f"{value} decks"
    if name == "penetration":
        return f"{100 * value:.3g}% dealt" if value else "shuffled every round"
    if name == "blackjack_pays":
        pays = Fraction(round(100 * value), 100)
        return f"blackjack pays {pays.numerator} to {pays.denominator}"
    if name == "max_hands":
        return "no splitting" if value == 1 else f"split to {value} hands"
    return _PHRASES[name][value]
