"""The rules of a table, and the presets.

Each field of `Rules` declares a rule's default, allowed values, help and wording. The validation,
the command line's flags, the web form and the printed description all come from that declaration.
"""

import dataclasses
import functools
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from fractions import Fraction
from types import MappingProxyType, SimpleNamespace
from typing import Any, TypeAlias

import numpy as np

from bjenv import checks
from bjenv.checks import InputError
from bjenv.engine.state import MAX_DECKS, MAX_HANDS, RULES
from bjenv.game.shorthand import MAX_PENETRATION, read_shorthand


@dataclass(frozen=True, kw_only=True)
class RuleSpec(ABC):
    """The declaration of one rule."""

    default: Any  # its value at the standard table, and in stored files that are older than it
    label: str  # a few words that name it in `--help` and on the web form
    # Values of other rules under which it has no effect, and so is not printed.
    moot_if: Mapping[str, Any] = field(default_factory=dict)

    @property
    def help(self) -> str:
        """The label, with the allowed values or examples of them."""
        return self.label

    @abstractmethod
    def checked(self, name: str, value: Any) -> Any:
        """Return the value in its standard type, or raise an `InputError` that uses `name`."""

    @abstractmethod
    def phrase(self, value: Any) -> str:
        """Return the words that describe a table with this value, or "" if none are needed."""

    @abstractmethod
    def engine_fields(self, name: str, value: Any) -> Mapping[str, Any]:
        """Return what this value sets in the `RULES` record, which the engine's rulebook reads."""


@dataclass(frozen=True, kw_only=True)
class BooleanRule(RuleSpec):
    """A rule that is on or off. The engine's record has a field of the same name."""

    if_true: str
    if_false: str

    def checked(self, name: str, value: Any) -> bool:
        return checks.boolean(name, value)

    def phrase(self, value: Any) -> str:
        return self.if_true if value else self.if_false

    def engine_fields(self, name: str, value: Any) -> Mapping[str, Any]:
        return {name: value}


class Choice:
    """One value of a `ChoiceRule`: its wording, and what it sets in the engine's record."""

    def __init__(self, phrase: str, **engine_fields: Any) -> None:
        self.phrase, self.engine_fields = phrase, engine_fields


@dataclass(frozen=True, kw_only=True)
class ChoiceRule(RuleSpec):
    """A rule whose value is one of a few names. `note` explains any name that needs it."""

    choices: Mapping[str, Choice]
    note: str = ""

    @property
    def help(self) -> str:
        *first, last = self.choices
        return f"{self.label}: {', '.join(first)} or {last} {self.note}".rstrip()

    def checked(self, name: str, value: Any) -> str:
        return checks.one_of(name, value, self.choices)

    def phrase(self, value: Any) -> str:
        return self.choices[value].phrase

    def engine_fields(self, name: str, value: Any) -> Mapping[str, Any]:
        return self.choices[value].engine_fields


@dataclass(frozen=True, kw_only=True)
class NumberRule(RuleSpec):
    """A rule whose value is a number from `low` to `high`. It is an integer if its default is."""

    low: int
    high: float
    wording: Callable[[Any], str]
    examples: str = ""  # ways to type it, which the help shows in place of the range
    in_hundredths: bool = False  # it has at most two decimals, and the engine has it times 100
    of_the_shoe: bool = False  # it describes the shoe, and so is not in the engine's record

    @property
    def help(self) -> str:
        values = f"such as {self.examples}" if self.examples else f"{self.low} to {self.high}"
        return f"{self.label}, {values}"

    def checked(self, name: str, value: Any) -> float:
        if isinstance(self.default, int):
            return checks.integer(name, value, self.low, int(self.high))
        if self.in_hundredths:
            return checks.hundredths(name, value, self.low, int(self.high)) / 100
        # The first comparison keeps a huge integer away from `float`, which would overflow.
        if checks.is_number(value) and self.low <= value < 1e9 and float(value) <= self.high:
            return float(value)
        raise InputError(
            f"{name} must be from {self.low} to {self.high}, not {checks.short_repr(value)}"
        )

    def phrase(self, value: Any) -> str:
        return self.wording(value)

    def engine_fields(self, name: str, value: Any) -> Mapping[str, Any]:
        if self.of_the_shoe:
            return {}
        return {name: round(100 * value) if self.in_hundredths else value}


def _rule(kind: type[RuleSpec], **declaration: Any) -> Any:
    spec = kind(**declaration)
    return field(default=spec.default, metadata={"spec": spec})


def _payout_wording(payout: float) -> str:
    odds = Fraction(round(100 * payout), 100)
    return f"blackjack pays {odds.numerator} to {odds.denominator}"


@dataclass(frozen=True)
class Rules:
    """The rules of a table. The defaults are those of the `standard` preset.

    Every combination of valid values is accepted. docs/rules.md explains each rule in full.

    Args:
        decks: The number of decks in the shoe.
        penetration: The share of the shoe that is dealt before a shuffle. 0 shuffles every round.
        hit_soft_17: Whether the dealer hits soft 17.
        naturals: Whether a two-card 21 is a blackjack. Without naturals there is no insurance.
        blackjack_pays: What a blackjack wins per unit bet.
        ties: Whether a tie is a "push" or a loss ("lose").
        double_on: The totals that may double: "any", "9-11", "10-11" or "none".
        double_after_split: Whether split hands may double.
        max_hands: The most hands that splitting may give a seat. 1 forbids splitting.
        split_by: Whether a pair needs the same "value" or the same "rank".
        resplit_aces: Whether aces may be split again.
        hit_split_aces: Whether split aces may take more cards.
        surrender: "none", "late", "early", or "early-10" for early but not against an ace.
        peek: Whether the dealer takes a hole card and checks it for blackjack.
        insurance: Whether insurance is offered.
        original_bets_only: Whether a blackjack that the dealer did not peek for takes only the
            original bet, and returns the stakes of doubles and splits.

    Example:
        >>> Rules(decks=2, hit_soft_17=True) == Rules.of("2D H17")
        True
    """

    decks: int = _rule(
        NumberRule,
        default=6,
        low=1,
        high=MAX_DECKS,
        label="decks in the shoe",
        wording=lambda decks: "1 deck" if decks == 1 else f"{decks} decks",
        of_the_shoe=True,
    )
    penetration: float = _rule(
        NumberRule,
        default=0.75,
        low=0,
        high=MAX_PENETRATION,
        label="share dealt before a shuffle",
        examples="75% or 1.5 decks cut off",
        wording=lambda share: f"{100 * share:.3g}% dealt" if share else "shuffled every round",
        of_the_shoe=True,
    )
    hit_soft_17: bool = _rule(
        BooleanRule,
        default=False,
        label="the dealer hits soft 17",
        if_true="dealer hits soft 17",
        if_false="dealer stands on soft 17",
    )
    naturals: bool = _rule(
        BooleanRule,
        default=True,
        label="a two-card 21 is a blackjack",
        if_true="",
        if_false="no naturals",
    )
    blackjack_pays: float = _rule(
        NumberRule,
        default=1.5,
        low=1,
        high=2,
        in_hundredths=True,
        label="what a blackjack pays",
        examples="3:2 or 1.2",
        wording=_payout_wording,
        moot_if={"naturals": False},
    )
    ties: str = _rule(
        ChoiceRule,
        default="push",
        label="what a tie does",
        choices={
            "push": Choice("ties push", ties_lose=False),
            "lose": Choice("ties lose", ties_lose=True),
        },
    )
    double_on: str = _rule(
        ChoiceRule,
        default="any",
        label="totals that may double",
        choices={
            "any": Choice("double on any two cards", double_from=2, double_to=20, double_soft=True),
            "9-11": Choice("double on 9 to 11", double_from=9, double_to=11),
            "10-11": Choice("double on 10 or 11", double_from=10, double_to=11),
            "none": Choice("no doubling", double_from=0, double_to=0),
        },
    )
    double_after_split: bool = _rule(
        BooleanRule,
        default=True,
        label="split hands may double",
        if_true="double after split",
        if_false="no double after split",
        moot_if={"double_on": "none", "max_hands": 1},
    )
    max_hands: int = _rule(
        NumberRule,
        default=4,
        low=1,
        high=MAX_HANDS,
        label="most hands after splitting",
        wording=lambda hands: "no splitting" if hands == 1 else f"split to {hands} hands",
    )
    split_by: str = _rule(
        ChoiceRule,
        default="value",
        label="what makes a pair",
        choices={
            "value": Choice("any ten-values split", split_by_rank=False),
            "rank": Choice("only like tens split", split_by_rank=True),
        },
        moot_if={"max_hands": 1},
    )
    resplit_aces: bool = _rule(
        BooleanRule,
        default=False,
        label="aces may be split again",
        if_true="resplit aces",
        if_false="no resplitting aces",
        moot_if={"max_hands": 1},
    )
    hit_split_aces: bool = _rule(
        BooleanRule,
        default=False,
        label="split aces may hit",
        if_true="hit split aces",
        if_false="one card to split aces",
        moot_if={"max_hands": 1},
    )
    surrender: str = _rule(
        ChoiceRule,
        default="none",
        label="surrender",
        choices={
            "none": Choice("no surrender", surrender=False),
            "late": Choice("late surrender", surrender=True, surrender_to_ace=True),
            "early": Choice(
                "early surrender", surrender=True, surrender_early=True, surrender_to_ace=True
            ),
            "early-10": Choice(
                "early surrender but not against an ace", surrender=True, surrender_early=True
            ),
        },
        note="(not against an ace)",
    )
    peek: bool = _rule(
        BooleanRule,
        default=True,
        label="the dealer takes a hole card, and checks it for blackjack",
        if_true="hole card",
        if_false="no hole card",
    )
    insurance: bool = _rule(
        BooleanRule,
        default=True,
        label="insurance is offered",
        if_true="insurance",
        if_false="no insurance",
        moot_if={"naturals": False},
    )
    original_bets_only: bool = _rule(
        BooleanRule,
        default=False,
        label="with no hole card, a dealer's blackjack takes only the original bet",
        if_true="original bets only",
        if_false="",
        moot_if={"naturals": False},
    )

    def __post_init__(self) -> None:
        for name, spec in RULE_SPECS.items():
            object.__setattr__(self, name, spec.checked(name, getattr(self, name)))

    @classmethod
    def of(cls, rules: "RulesLike") -> "Rules":
        """Convert any of the forms that an argument named `rules` takes.

        Args:
            rules: A `Rules`, the name of a preset, shorthand such as "6D H17 DAS", or a mapping
                from the names of rules to their values. Rules that are not given have defaults.
        """
        if isinstance(rules, Rules):
            return rules
        if isinstance(rules, str):
            presets = {name: vars(preset) for name, preset in PRESETS.items()}
            validators = {name: spec.checked for name, spec in RULE_SPECS.items()}
            return cls(**read_shorthand(rules, presets, validators))
        if isinstance(rules, Mapping):
            return cls(**{checks.one_of("a rule", name, RULE_SPECS): rules[name] for name in rules})
        raise InputError(
            "rules must be a Rules, a preset's name, shorthand or a mapping, "
            f"not {checks.short_repr(rules)}"
        )

    @property
    def preset(self) -> str | None:
        """The name of the preset that these rules equal, or None."""
        return next((name for name, rules in PRESETS.items() if rules == self), None)

    def __str__(self) -> str:
        changed = (f"{name}={value}" for name, value in non_default_rules(self).items())
        return self.preset or ", ".join(changed)


RulesLike: TypeAlias = Rules | str | Mapping[str, Any]
RULE_SPECS: Mapping[str, RuleSpec] = {
    rule.name: rule.metadata["spec"] for rule in dataclasses.fields(Rules)
}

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
    return {name: value for name, value in vars(rules).items() if value != RULE_SPECS[name].default}


def describe_rules(rules: Rules) -> str:
    """Describe a table in full, as in "vegas (6 decks, 75% dealt, dealer hits soft 17, ...)"."""
    text = ", ".join(_phrases(rules).values())
    return f"{rules.preset} ({text})" if rules.preset else text


def sign_lines(rules: Rules) -> list[str]:
    """Return the few rules that a casino would print on the table."""
    names = ["decks", "hit_soft_17", "naturals", "blackjack_pays"]
    if "ties" in non_default_rules(rules):
        names.append("ties")
    return [phrase for name, phrase in _phrases(rules).items() if name in names]


def _phrases(rules: Rules) -> dict[str, str]:
    """Return the words for each rule that has an effect at this table and needs any."""
    values, phrases = vars(rules), {}
    for name, spec in RULE_SPECS.items():
        is_moot = any(values[other] == value for other, value in spec.moot_if.items())
        if not is_moot and (phrase := spec.phrase(values[name])):
            phrases[name] = phrase
    return phrases


@functools.lru_cache(maxsize=256)
def rules_record(rules: Rules) -> Any:
    """Return the rules as the `RULES` record that kernels read. Fields that no rule sets are 0."""
    record = np.zeros(1, RULES)
    for name, spec in RULE_SPECS.items():
        for engine_field, value in spec.engine_fields(name, getattr(rules, name)).items():
            record[engine_field] = value
    return record.view(np.recarray)[0]


@functools.lru_cache(maxsize=256)
def rules_namespace(rules: Rules) -> Any:
    """Return `rules_record` as a plain object, which is far faster to read from Python."""
    return SimpleNamespace(**dict(zip(RULES.names or (), rules_record(rules).item(), strict=True)))
