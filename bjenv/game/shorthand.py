"""A table as players write it, such as "6D H17 DAS LS 75%"."""

import contextlib
import re
import unicodedata
from collections.abc import Callable, Iterator, Mapping
from decimal import Decimal
from typing import Any

from bjenv import checks
from bjenv.checks import InputError

Fields = Mapping[str, Any]
Validators = Mapping[str, Callable[[str, Any], Any]]  # for each rule, its `RuleSpec.checked`

MAX_PENETRATION = 0.95  # penetration
WORDS: dict[str, Fields] = {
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
_PAYS = rf"(?:bj ?)?{_NUMBER} ?(?::|-?to-?) ?{_NUMBER}"
_SHARE = rf"{_NUMBER} ?(?:%|/ ?{_NUMBER})"
_DEPTH = rf"{_NUMBER} ?(deck|card)s?"
_SIDE = r"(dealt|cut[ -]?off|cut|left|behind)"
_GAP = r"\s,;"
# Some words have spaces within them.
_WORD = re.compile(
    rf"(?:{_DEPTH} {_SIDE}|{_DECKS}|{_PAYS}|{_SHARE}|double deck|no (?:das|rsa|hsa))(?![^{_GAP}])"
    rf"|[^{_GAP}]+",
    re.IGNORECASE,
)


def read_shorthand(
    text: str, presets: Mapping[str, Fields], validators: Validators
) -> dict[str, Any]:
    """The fields that the words set. One of them may name a preset, which the others change."""
    if whole_name := _preset_named(text, presets):
        return dict(presets[whole_name])
    fields: dict[str, Any] = {}
    said_by: dict[str, str] = {}
    for word, meaning in _meanings(text, presets):
        for name, value in meaning.items():
            if isinstance(value, float | Decimal):
                value = validators[name](f"{word!r}: {name}", value)
            if fields.setdefault(name, value) != value:
                raise InputError(f"{word!r} contradicts {said_by[name]!r}")
            said_by[name] = word
    if not fields:
        raise InputError(f"the rules are blank; {_advice(presets)}")
    fields = {**presets[fields.pop("preset", "standard")], **fields}
    if isinstance(fields["penetration"], str):  # in decks or cards, so it waited for the decks
        fields["penetration"] = depth_to_penetration(fields["penetration"], fields["decks"])
    return fields


def is_depth(text: str) -> bool:
    """Whether this is a penetration in decks or cards."""
    return bool(re.fullmatch(rf"{_DEPTH} ?{_SIDE}?", text))


def depth_to_penetration(depth: str, decks: int) -> float:
    """The penetration of "4.5 decks dealt", "1.5 decks cut off" or "26 cards left"."""
    match = re.fullmatch(rf"({_DEPTH}) ?{_SIDE}?", depth)
    assert match
    amount, number, unit, side = match.groups()
    share = float(number) / (decks if unit == "deck" else 52 * decks)
    # No casino cuts off most of its shoe, but players give a small depth either way.
    if not side and share < 0.5:
        raise InputError(
            f"is the penetration '{amount} dealt' ({share:.0%} of the shoe) "
            f"or '{amount} cut off' ({1 - share:.0%} dealt)?"
        )
    dealt = round(share if side in (None, "dealt") else 1 - share, 12)
    if not 0 <= dealt <= MAX_PENETRATION:
        raise InputError(
            f"{depth!r} does not fit a shoe of {decks} deck(s): "
            f"0 to {MAX_PENETRATION:.0%} may be dealt"
        )
    return dealt


def _meanings(text: str, presets: Mapping[str, Fields]) -> Iterator[tuple[str, Fields]]:
    plain = " ".join(unicodedata.normalize("NFKC", text).replace("⁄", "/").split())
    for match in _WORD.finditer(plain):
        word = match[0]
        meaning = _meaning(word, presets)
        if meaning is None:
            known = [*presets, *map(str.lower, WORDS)]
            hint = checks.did_you_mean(word, known) or f"; {_advice(presets)}"
            raise InputError(f"unknown preset or rule {checks.short_repr(word)}{hint}")
        yield word, meaning


def _meaning(written: str, presets: Mapping[str, Fields]) -> Fields | None:
    word = written.lower()
    if fields := WORDS.get(word.replace("no ", "n").upper()):
        return fields
    if preset := _preset_named(word, presets):
        return {"preset": preset}
    if re.fullmatch(f"{_DEPTH} {_SIDE}", word):
        return {"penetration": word}
    if match := re.fullmatch(_DECKS, word):
        return {"decks": Decimal(match[1])}
    if (match := re.fullmatch(_PAYS, word)) and float(match[2]):
        return {"blackjack_pays": float(match[1]) / float(match[2])}
    if (match := re.fullmatch(_SHARE, word)) and (whole := float(match[2] or 100)):
        return {"penetration": round(float(match[1]) / whole, 12)}
    return None


def _preset_named(word: str, presets: Mapping[str, Fields]) -> str | None:
    with contextlib.suppress(InputError):
        return checks.match_name("preset", word, presets)
    return None


def _advice(presets: Mapping[str, Fields]) -> str:
    return f"choose from {', '.join(presets)}, or write a table such as '6D H17 DAS LS 75%'"
