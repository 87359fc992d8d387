"""The parser of the shorthand in which players write a table, such as "6D H17 DAS LS 75%".

The caller passes in the presets and the validators, as importing rules.py would be circular.
"""

import contextlib
import re
import unicodedata
from collections.abc import Callable, Iterator, Mapping
from decimal import Decimal
from typing import Any

from bjenv import checks
from bjenv.checks import InputError

_Fields = Mapping[str, Any]  # values of rules, by name
_Validators = Mapping[str, Callable[[str, Any], Any]]  # for each rule, its `RuleSpec.checked`

MAX_PENETRATION = 0.95
WORDS: dict[str, _Fields] = {
    "SD": {"decks": 1},
    "DD": {"decks": 2},
    "H17": {"hit_soft_17": True},
    "S17": {"hit_soft_17": False},
    "DAS": {"double_after_split": True},
    "NDAS": {"double_after_split": False},
    "RSA": {"resplit_aces": True},
    "NRSA": {"resplit_aces": False},
    "HSA": {"hit_split_aces": True},
    "NHSA": {"hit_split_aces": False},
    "DOA": {"double_on": "any"},
    "DA2": {"double_on": "any"},
    "D9": {"double_on": "9-11"},
    "D10": {"double_on": "10-11"},
    "NS": {"surrender": "none"},
    "LS": {"surrender": "late"},
    "ES": {"surrender": "early"},
    "ES10": {"surrender": "early-10"},
    **{f"SP{hands}": {"max_hands": hands} for hands in (2, 3, 4)},
    "ENHC": {"peek": False},
    "OBO": {"peek": False, "original_bets_only": True},
    "CSM": {"penetration": 0.0},
}

_NUMBER = r"(\d{1,3}(?:\.\d{1,9})?|\.\d{1,9})"
_DECKS = rf"{_NUMBER}[ -]?(?:d|decks?)"
_PAYOUT = rf"(?:bj ?)?{_NUMBER} ?(?::|-?to-?) ?{_NUMBER}"
_SHARE = rf"{_NUMBER} ?(?:%|/ ?{_NUMBER})"
_DEPTH = rf"{_NUMBER} ?(deck|card)s?"
_DEALT_OR_LEFT = r"(dealt|cut[ -]?off|cut|left|behind)"
_SEPARATORS = r"\s,;"
# One word of the shorthand. The first alternatives are the words that may contain spaces.
_WORD = re.compile(
    rf"(?:{_DEPTH} {_DEALT_OR_LEFT}|{_DECKS}|{_PAYOUT}|{_SHARE}|double deck|no (?:das|rsa|hsa))"
    rf"(?![^{_SEPARATORS}])|[^{_SEPARATORS}]+",
    re.IGNORECASE,
)


def read_shorthand(
    text: str, presets: Mapping[str, _Fields], validators: _Validators
) -> dict[str, Any]:
    """Return the value of every rule, starting from the preset that is named, or "standard"."""
    if preset := _find_preset(text, presets):
        return dict(presets[preset])
    fields: dict[str, Any] = {}
    set_by: dict[str, str] = {}
    for word, word_fields in _parse_words(text, presets):
        for name, value in word_fields.items():
            if isinstance(value, float | Decimal):
                value = validators[name](f"{word!r}: {name}", value)
            if fields.setdefault(name, value) != value:
                raise InputError(f"{word!r} contradicts {set_by[name]!r}")
            set_by[name] = word
    if not fields:
        raise InputError(f"the rules are blank; {_usage_hint(presets)}")
    fields = {**presets[fields.pop("preset", "standard")], **fields}
    if isinstance(fields["penetration"], str):  # a depth, whose share depends on the decks
        fields["penetration"] = depth_to_penetration(fields["penetration"], fields["decks"])
    return fields


def is_depth(text: str) -> bool:
    """Return whether the text is a *depth*: a penetration in decks or cards."""
    return bool(re.fullmatch(rf"{_DEPTH} ?{_DEALT_OR_LEFT}?", text))


def depth_to_penetration(depth: str, decks: int) -> float:
    """Convert "4.5 decks dealt", "1.5 decks cut off" or "26 cards left" to the share dealt.

    The text must pass `is_depth`. With no suffix, half the shoe or more is taken as dealt, and less
    is refused as ambiguous.
    """
    match = re.fullmatch(rf"({_DEPTH}) ?{_DEALT_OR_LEFT}?", depth)
    assert match
    amount, number, unit, dealt_or_left = match.groups()
    share = float(number) / (decks if unit == "deck" else 52 * decks)
    # A large depth must be the part dealt, as no casino cuts off most of a shoe. A small one could
    # be either part.
    if not dealt_or_left and share < 0.5:
        raise InputError(
            f"is the penetration '{amount} dealt' ({share:.0%} of the shoe) "
            f"or '{amount} cut off' ({1 - share:.0%} dealt)?"
        )
    dealt = round(share if dealt_or_left in (None, "dealt") else 1 - share, 12)
    if not 0 <= dealt <= MAX_PENETRATION:
        raise InputError(
            f"{depth!r} does not fit a shoe of {decks} deck(s): "
            f"0 to {MAX_PENETRATION:.0%} may be dealt"
        )
    return dealt


def _parse_words(text: str, presets: Mapping[str, _Fields]) -> Iterator[tuple[str, _Fields]]:
    normalized = " ".join(unicodedata.normalize("NFKC", text).replace("⁄", "/").split())
    for match in _WORD.finditer(normalized):
        word = match[0]
        word_fields = _parse_word(word, presets)
        if word_fields is None:
            known = [*presets, *map(str.lower, WORDS)]
            hint = checks.did_you_mean(word, known) or f"; {_usage_hint(presets)}"
            raise InputError(f"unknown preset or rule {checks.short_repr(word)}{hint}")
        yield word, word_fields


def _parse_word(word: str, presets: Mapping[str, _Fields]) -> _Fields | None:
    """Return the rules that one word sets, or None if the word is unknown."""
    word = word.lower()
    if fields := WORDS.get(word.replace("no ", "n").upper()):
        return fields
    if preset := _find_preset(word, presets):
        return {"preset": preset}
    if re.fullmatch(f"{_DEPTH} {_DEALT_OR_LEFT}", word):
        return {"penetration": word}
    if match := re.fullmatch(_DECKS, word):
        return {"decks": Decimal(match[1])}
    if (match := re.fullmatch(_PAYOUT, word)) and float(match[2]):
        return {"blackjack_pays": float(match[1]) / float(match[2])}
    if (match := re.fullmatch(_SHARE, word)) and (denominator := float(match[2] or 100)):
        return {"penetration": round(float(match[1]) / denominator, 12)}
    return None


def _find_preset(word: str, presets: Mapping[str, _Fields]) -> str | None:
    with contextlib.suppress(InputError):
        return checks.match_name("preset", word, presets)
    return None


def _usage_hint(presets: Mapping[str, _Fields]) -> str:
    return f"choose from {', '.join(presets)}, or write a table such as '6D H17 DAS LS 75%'"
