"""The parser of the shorthand in which players write a table, such as "6D H17 DAS LS 75%".

The caller passes in the presets and the validators, as importing rules.py would be circular.
"""

import contextlib
import itertools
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
    "PEEK": {"peek": True},
    "CSM": {"penetration": 0.0},
    "INS": {"insurance": True},
}

# Other ways to say each word. A space in a pattern also stands for a hyphen, or for nothing.
_DEALER, _SPLITS = "(?:(?:the )?dealer )?", "(?:a )?split(?:s|ting)?"
_PHRASES = {
    "SD": "single deck",
    "H17": f"{_DEALER}hits? (?:on )?(?:a )?soft 17s?|h 17",
    "S17": f"{_DEALER}(?:stands?|stays?) (?:on )?(?:a |all )?(?:soft )?17s?|s 17",
    "DAS": f"doubl(?:e|ing) (?:down )?after {_SPLITS}",
    "RSA": "re split(?:ting)? (?:of )?aces",
    "HSA": "(?:hit|draw to) split aces",
    "DOA": "double (?:down )?(?:on )?any(?: (?:two|2)(?: cards)?)?|da",
    "D9": "(?:d|double (?:on )?) 9,? (?:to |10,? (?:or |and )?)?11(?: only)?",
    "D10": "(?:d|double (?:on )?) 10 (?:or |and |to |/)?11(?: only)?",
    "LS": "(?:late )?surr(?:ender)?|lsr?|sur",
    "ES10": "early surrender (?:vs? |against )(?:a )?(?:10|tens?)|es 10",
    "ES": "early surrender|esr",
    "NS": "nsr",
    # SPL counts the splits, and SP the hands that they make.
    **{
        f"SP{n}": f"spl {n - 1}|(?:re )?split (?:up )?to (?:{n}(?: hands)?|{n - 1} times?)"
        for n in (2, 3, 4)
    },
    "PEEK": f"{_DEALER}peeks?(?: for (?:bj|blackjack))?|hole card",
    "ENHC": f"european no hole card|nhc|{_DEALER}does(?: not|n't) peek",
    "OBO": "original bets? only",
    "CSM": "continuous shuffl(?:er?|ing)(?: machine)?",
    "INS": "insurance",
}
_OPPOSITES: dict[str, _Fields] = {
    **{word: WORDS[f"N{word}"] for word in ("DAS", "RSA", "HSA")},
    "LS": WORDS["NS"],
    "PEEK": WORDS["ENHC"],
    "INS": {"insurance": False},
}

_NUMBER = r"(\d{1,3}(?:\.\d{1,9})?|\.\d{1,9})"
_DECK_WORDS = ("one", "two", "three", "four", "five", "six", "seven", "eight")
_DECKS = rf"(?:{_NUMBER}|({'|'.join(_DECK_WORDS)}))[ -]?(?:d|decks?)(?: shoe)?"
_PAYOUT = (
    rf"(?:(?:bj|blackjack) ?)?(?:pays )?{_NUMBER} ?(:|-?to-?|/|-) ?{_NUMBER}(?: (?:bj|payout))?"
)
_PEN = r"pen(?:etration)?"
_SHARE = rf"(?:{_PEN}:? ?)?{_NUMBER} ?(?:(%)|/ ?{_NUMBER}(?: decks)?)?(?: ?{_PEN}| dealt)?"
_DEPTH = rf"{_NUMBER} ?(deck|card)s?"
_DEALT_OR_LEFT = r"(dealt|cut[ -]?off|cut|left|behind)"
_SEPARATORS = re.compile(r"(?:[\s,;/|()~]|(?<=\s)(?:[-+&]|and|with)\s|(?<=\s)w/|\.(?!\d))+")
_MAX_PARTS_OF_A_WORD = 7  # as in "the dealer hits on a soft 17"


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


def decks_in_fraction(text: str) -> int | None:
    """Return the decks that a penetration such as 6.5/8 implies, or None for a mere share: 3/4."""
    match = re.fullmatch(rf"{_NUMBER} ?/ ?([1-8])", text)
    if not (match and ("." in match[1] or match[2] in "68")):
        return None
    if float(match[1]) < int(match[2]) / 2:
        raise InputError(
            f"the penetration {text} may mean dealt or cut off; write '{match[1]} decks dealt' or "
            f"'{match[1]} decks cut off'"
        )
    return int(match[2])


def _parse_words(text: str, presets: Mapping[str, _Fields]) -> Iterator[tuple[str, _Fields]]:
    """Yield each word and its rules. A word such as "4.5 / 6" may have separators inside it."""
    text = " ".join(unicodedata.normalize("NFKC", text).replace("⁄", "/").split())
    gaps = [(0, 0), *(gap.span() for gap in _SEPARATORS.finditer(text)), (len(text), len(text))]
    parts = [(a[1], b[0]) for a, b in itertools.pairwise(gaps) if a[1] < b[0]]
    first = 0
    while first < len(parts):
        for last in reversed(range(first, min(first + _MAX_PARTS_OF_A_WORD, len(parts)))):
            word = text[parts[first][0] : parts[last][1]]
            if fields := _parse_word(word.lower(), presets):
                break
        else:
            known = [*presets, *map(str.lower, WORDS)]
            hint = checks.did_you_mean(word, known) or f"; {_usage_hint(presets)}"
            raise InputError(f"unknown preset or rule {checks.short_repr(word)}{hint}")
        following = text[parts[last][1] :].lower()
        if word.lower().startswith("no ") and re.match("/(das|rsa|hsa|ls)", following):
            raise InputError(
                f"does the 'no' in {word!r} hold after the slash? Repeat it, or use a comma"
            )
        yield word, fields
        first = last + 1


def _parse_word(word: str, presets: Mapping[str, _Fields]) -> _Fields | None:
    """Return the rules that one word sets, or None if the word is unknown."""
    if preset := _find_preset(word, presets):
        return {"preset": preset}
    if name := _abbreviation(re.sub(" (?:allowed|offered)$", "", word)):
        return WORDS[name]
    if match := re.fullmatch("(?:no[ -]?|n)(.+?)(?: allowed)?|(.+) not allowed", word):
        return _OPPOSITES.get(_abbreviation(match[1] or match[2]) or "")
    if re.fullmatch(f"{_DEPTH} {_DEALT_OR_LEFT}", word):
        return {"penetration": word}
    if match := re.fullmatch(_DECKS, word):
        return {"decks": Decimal(match[1] or _DECK_WORDS.index(match[2]) + 1)}
    if (match := re.fullmatch(_PAYOUT, word)) and float(match[3]):
        payout = float(match[1]) / float(match[3])
        is_usual = f"{match[1]}:{match[3]}" in ("3:2", "6:5", "7:5", "5:4", "2:1", "1:1")
        if is_usual or match[2] not in "/-":  # any other fraction is a penetration
            return {"blackjack_pays": payout}
    if match := re.fullmatch(_SHARE, word):
        number, percent, divisor = match.groups()
        is_share = percent or divisor or "pen" in word
        if is_share and (denominator := float(divisor or (100 if percent else 1))):
            decks = decks_in_fraction(f"{number}/{divisor}")
            share = {"penetration": round(float(number) / denominator, 12)}
            return share | ({"decks": decks} if decks else {})
    return None


def _abbreviation(word: str) -> str | None:
    """Return the key of `WORDS` that a word or a phrase stands for."""
    if word.upper() in WORDS:
        return word.upper()
    matching = (k for k, p in _PHRASES.items() if re.fullmatch(p.replace(" ", "[ -]?"), word))
    return next(matching, None)


def _find_preset(word: str, presets: Mapping[str, _Fields]) -> str | None:
    with contextlib.suppress(InputError):
        return checks.match_name("preset", word, presets)
    return None


def _usage_hint(presets: Mapping[str, _Fields]) -> str:
    return f"choose from {', '.join(presets)}, or write a table such as '6D H17 DAS LS 75%'"
