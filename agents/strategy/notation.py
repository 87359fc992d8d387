"""Reading cards, hands, moves and the titles of a chart's sections, as players write them.

The regular expressions match text that `parsing.normalize` has put in lower case.
"""

import math
import re
from dataclasses import dataclass
from pathlib import PureWindowsPath

from bjenv import parsing
from bjenv.engine.hands import ACE, PAIR_ROWS, SOFT_ROWS, TEN
from bjenv.engine.state import DOUBLE, HIT, SPLIT, STAND, SURRENDER

ROWS_BY_KIND = {
    "hard": range(4, 22),
    "soft": range(SOFT_ROWS + 12, SOFT_ROWS + 22),
    "pair": range(PAIR_ROWS + 1, PAIR_ROWS + 11),
}
AND_UP = r"(?: ?\+| (?:or|and|&) (?:more|up|higher|above|over|greater|better))"  # "+", " or more"
AND_DOWN = r"(?: ?-| (?:or|and|&) (?:less|down|lower|below|under|fewer|worse))"  # " and under"

# Cards.
_NUMBER_WORDS = ("two", "three", "four", "five", "six", "seven", "eight", "nine", "ten")
_VALUE_BY_NAME = {
    **dict.fromkeys(["ace", "a"], ACE),
    **{word: value for value, word in enumerate(_NUMBER_WORDS, 2)},
    **dict.fromkeys(["jack", "queen", "king", "face", "t", "j", "q", "k", "x"], TEN),
    **{str(value): value for value in range(2, 11)},
}
CARD = f"(?:{'|'.join(_VALUE_BY_NAME)})"

# Hands.
_MAX_LABEL_LENGTH = 40
_MAX_TOTAL = 31  # a tabulated policy may have rows up to a ten on 21
_KIND_AND_HAND = re.compile(  # "soft 18", "h16", "pair of 8s"
    r"(?P<kind>hard|soft|pair|[hsp](?![ie]))(?:s?(?: of| totals?)?)[ :,-]{0,2}"
    rf"(?P<hand>(?:{CARD}|[\d<>≤≥]|up to|under|below|over|above).*)"
)
_HAND_AND_KIND = re.compile(  # "18 soft", "16 (hard)", "18s"
    r"(?P<hand>.+?)[ ,(]*(?P<kind>hard|soft|pair|(?<=1[2-9]|2[01])s|(?<=\d)h)\)?"
)
_PLURAL_CARD = re.compile(rf"({CARD})(?:'?s|(?<=six)es)")  # "8s", "aces", "10's"
_TWO_CARDS = re.compile(rf"({CARD}) ?(?:[-,/+.;:&|]|and)? ?({CARD})")  # "a,7", "a7", "8-8"
_NUMBERED_ACE = re.compile(r"^(11?)[-,/:+ ]\1$|^11? ?[,:+] ?(?=\d$|10$)")  # in "11-11" and "1,7"
_ACE_RANGE = re.compile(r"^(a\W?\d) ?(-|to) ?(?=\d$|10$)")  # the start of "a,8-10"
# Each pattern has the offsets of its range's lowest and highest row from the hand that it names.
_OPEN_RANGES = (
    (re.compile(rf"(.+?){AND_UP}"), 0, math.inf),  # "17+"
    (re.compile(r"(?:>=|≥) ?(.+)"), 0, math.inf),  # ">= 17"
    (re.compile(rf"(.+?){AND_DOWN}"), -math.inf, 0),  # "8 or less"
    (re.compile(r"(?:<=|≤|up to) ?(.+)"), -math.inf, 0),  # "up to 8"
    (re.compile(r"(?:>|over|above) ?(.+)"), 1, math.inf),  # "over 16"
    (re.compile(r"(?:<|under|below) ?(.+)"), -math.inf, -1),  # "under 9"
)
# What stands between two hands, in a range such as "5 to 8" or a list such as "13/14".
_HAND_SEPARATOR = re.compile(r" ?(?:(?P<range>-|to|through|\.\.+)|[/&,]|and|or| ) ?")
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_DATES = (
    re.compile(rf"(\d\d?)[-. ]+({'|'.join(_MONTHS)})"),  # "8-may"
    re.compile(rf"({'|'.join(_MONTHS)})[- ](\d\d?)"),  # "may 8"
    re.compile(r"(\d\d?)[/.](\d\d?)[/.](?:20)?[2-9]\d"),  # "5/8/2026"
    re.compile(r"20\d\d-(\d\d)-(\d\d)(?: 00:00:00)?"),  # "2026-05-08"
)

# Moves. A chart's cell is reduced to a *code*, which has a letter for each move, best first.
MOVE_BY_LETTER = {"s": STAND, "h": HIT, "d": DOUBLE, "p": SPLIT, "r": SURRENDER}
SPLIT_IF_DAS = "p?"  # the code of Y/N
YES = ("y", "yes", "true")
_WORDS_BY_CODE = {
    "h": ("hit", "h"),
    "s": ("stand", "stay", "stick", "std", "st", "s"),
    "d": ("doubledown", "double", "dbl", "db", "dd", "d"),
    "p": ("split", "spl", "sp", "p", *YES),
    "r": ("surrender", "surr", "sur", "su", "sr", "r", "u"),
    "": ("false", "no", "n"),
}
_CODE_BY_WORD = {word: code for code, words in _WORDS_BY_CODE.items() for word in words}
_MOVE_WORD = re.compile("|".join(sorted(_CODE_BY_WORD, key=len, reverse=True)))
_BETWEEN_MOVES = re.compile(
    r"(?: if (?:allowed|possible))?(?:,? (?:or|else|otherwise) | ?[/-] ?)|or(?=hit|stand)"
)
_VALID_CODE = re.compile(r"r?(p?d?|dp)[hs]?")  # "h", "ds", "rph", or "" for no move
MOVE_NAME = r"\b(?:hit|stand|stay|stick|double(?: down)?|split|surrender)\b"

# Titles.
LEGEND = re.compile(  # from the first code on: "p = split", "sur: surrender", "h,hit"
    r"\S+ ?=.*|\b(?:y/n|[hsdpyn]|[dpr][hsp]|r|s[pur]|sur)\W+(?:hit|stand|double|split|surr|do).*"
)
_RULE_BEFORE_SURRENDER = re.compile(r"(?:decks?|17|das)\b.*surrender")  # "6 decks, surrender"
_ANSWERED_RULE = re.compile(
    r"\w+[:,] ?(?:(?:yes|no|none|[1-4]|(?:not )?allowed)$|(?:up )?to \d|max)"
)  # "surrender: no"
_TITLE_PARTS = re.compile(r"[,;:()\[\]|]| - ")
_WITHOUT_ACE = re.compile(r"\b(?:no|without)(?: an?)?(?: usable)? aces?\b")
_WITH_ACE = re.compile(r"\bwith (?:an )?aces?\b|\busable ace|\bace (?:hands|totals)|^aces$")
_REMARK = re.compile(  # from one of these words on, a part of a title says what is not below it
    r"\b(?:no|not|non|without|except|excl\w*|incl\w*|with (?:\w+ )?surrender|always|never|after"
    r"|re[- ]split\w*|doubl\w+ on|(?:hit|stand|stay)\w*[ -](?:on[ -])?soft"
    r"|soft[ -]?17|hard rock)\b.*"
)
_STATES_A_RULE = re.compile(
    r"\b(?:allowed|offered|available|permitted|may|can|is|are|any|once|twice|times|max\w*|up to"
    r"|to \d|split\w* (?:aces|tens|\d))"
)
_SECTION_WORD = re.compile(
    r"(?<![a-z])(hard|soft|pair|split|surrender)"
    r"(?:s|ed|ting|ing)?(?:totals?|hands?|table|chart|strategy|splitting)?(?![a-z])"
)


@dataclass(frozen=True)
class Section:
    """A part of a chart."""

    kind: str = "hard"  # the key of `ROWS_BY_KIND` that a bare number belongs to
    of_surrenders: bool = False  # whether its rows add surrenders to other sections' cells


def parse_card_value(text: str) -> int | None:
    """Return a card's value, or None. An ace may be written 1 or 11, as in a chart's heading."""
    return ACE if text in ("1", "11") else _VALUE_BY_NAME.get(text)


def hand_rows(text: str, kind: str = "hard") -> list[int] | None:
    """Return the rows that a label such as "A,7", "5-8" or "17+" names, or None for other text.

    A bare number is of this `kind`. A total that is never played, such as hard 3, has no rows.
    """
    if len(text) > _MAX_LABEL_LENGTH:
        return None
    label = _undo_date(parsing.normalize(text).replace("_", " ").strip(" :"))
    if re.fullmatch(f"bust|bj|blackjack|22{AND_UP}", label):
        return []
    label = re.sub(r"(?<=\w) \((?:[\d,a]+|soft \d+)\)$", "", label)  # as in "a,7 (18)"
    if label[:1] + label[-1:] in ("()", "[]"):
        label = label[1:-1].replace("'", "")
    if match := _KIND_AND_HAND.fullmatch(label) or _HAND_AND_KIND.fullmatch(label):
        kind = next(name for name in ROWS_BY_KIND if name.startswith(match["kind"]))
        label = match["hand"]
    label = _NUMBERED_ACE.sub(lambda match: "a,a" if match[1] else "a,", label)
    label = _ACE_RANGE.sub(r"\1-a", label)
    if hand := _single_hand(label, kind):
        return _rows_between(*hand, hand[1])
    for pattern, low, high in _OPEN_RANGES:
        if (match := pattern.fullmatch(label)) and (hand := _single_hand(match[1], kind)):
            return _rows_between(hand[0], hand[1] + low, hand[1] + high)
    return _range_or_list_rows(label, kind)


def move_code(text: str) -> str | None:
    """Return the code of a cell such as "d/s", "Sr" or "hit", or None if the text is not a cell."""
    text = re.sub(r"^(always |action\.)", "", text.replace("_", " "))
    text = re.sub("^(do not|don't|no) (split|surrender)$", "no", text)
    if text.replace(" ", "") == "y/n":
        return SPLIT_IF_DAS
    if text in ("", "-"):
        return ""
    codes = []
    for part in _BETWEEN_MOVES.split(text.replace("double-down", "double").strip("/")):
        words = _MOVE_WORD.findall(part := part.replace(" ", ""))
        if not words or "".join(words) != part:
            return None
        codes.append("".join(_CODE_BY_WORD[word] for word in words))
    # Some charts write "H/R" for "R/H". A hit or a stand is always legal, so it must come last.
    code = "".join(sorted(codes, key=lambda code: (code != "r", code in ("h", "s"))))
    return code if _VALID_CODE.fullmatch(code) else None


def section_named(title: str) -> Section | None:
    """Return the section that a title such as "Soft totals (H17)" opens, or None.

    A legend opens none, and nor does a rule of the table, such as "no surrender" or "resplit aces".
    """
    title = _ANSWERED_RULE.sub("", LEGEND.sub("", title.replace("_", " ")))
    names: list[list[str]] = []  # for each part of the title that has any
    for part in map(str.strip, _TITLE_PARTS.split(title)):
        part = re.sub("fab (4|four)", "surrender", part).replace("illustrious", "hard")
        part = _WITH_ACE.sub("soft", _WITHOUT_ACE.sub("hard", part))
        words = _SECTION_WORD.findall(_REMARK.sub("", part))
        if _STATES_A_RULE.search(part):
            words = [word for word in words if word in ("hard", "soft")]
        if _RULE_BEFORE_SURRENDER.search(title):
            words = [word for word in words if word != "surrender"]
        if words:
            names.append([word.replace("split", "pair") for word in words])
    if not names:
        return None
    kinds = next((kinds for words in names if (kinds := set(words) - {"surrender"})), set())
    return Section(kinds.pop() if len(kinds) == 1 else "hard", names[0][0] == "surrender")


def section_of_file(name: str) -> Section | None:
    """Return the section that a file's name such as soft_totals.csv gives, or None."""
    words = re.sub(r"(?<=[a-z])(?=[A-Z])|[-.]", " ", PureWindowsPath(name).stem)
    return section_named(parsing.normalize(words))


def _undo_date(label: str) -> str:
    """Restore a label such as 5-8, which a spreadsheet takes for a date and saves as 8-May."""
    for pattern in _DATES:
        if match := pattern.fullmatch(label):
            numbers = (_MONTHS.index(n) + 1 if n in _MONTHS else int(n) for n in match.groups())
            return "-".join(map(str, sorted(numbers)))
    return label


def _single_hand(label: str, kind: str) -> tuple[str, int] | None:
    """Return the kind and the row of a hand such as "16", "8s" or "a,7". The row may not exist."""
    if kind == "pair" and (value := parse_card_value(label)):
        return "pair", PAIR_ROWS + value
    if match := _PLURAL_CARD.fullmatch(label):
        return "pair", PAIR_ROWS + _VALUE_BY_NAME[match[1]]
    if match := _TWO_CARDS.fullmatch(label):
        low, high = sorted(_VALUE_BY_NAME[card] for card in match.groups())
        if low == high:
            return "pair", PAIR_ROWS + low
        if low == ACE:
            return "soft", SOFT_ROWS + 11 + high
    if re.fullmatch("[0-9]{1,2}", label) and int(label) <= _MAX_TOTAL:
        return ("soft", SOFT_ROWS + int(label)) if kind == "soft" else ("hard", int(label))
    return None


def _rows_between(kind: str, low: float, high: float) -> list[int]:
    return [row for row in ROWS_BY_KIND[kind] if low <= row <= high]


def _range_or_list_rows(label: str, kind: str) -> list[int] | None:
    """Return the rows of a range such as "5-8", or of two hands such as "13/14" or "A,A 8,8"."""
    for separator in _HAND_SEPARATOR.finditer(label):
        first = _single_hand(label[: separator.start()], kind)
        last = _single_hand(re.sub("^22$", "23", label[separator.end() :]), kind)  # not 2,2
        if not (first and last and first[0] == last[0] and first[1] < last[1]):
            continue
        if separator["range"]:
            return _rows_between(*first, last[1])
        is_neighbour = last[1] == first[1] + 1 and first[1] > 10  # "4,5" could be two cards
        if is_neighbour or (first[0] == "pair" and kind != "pair"):
            return _rows_between(*first, first[1]) + _rows_between(*last, last[1])
    return None
