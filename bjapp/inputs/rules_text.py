"""Rules read back in full, so that people see how their words were taken."""

from fractions import Fraction
from typing import Any

from bjenv import Rules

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


def in_full(rules: Rules) -> str:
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
