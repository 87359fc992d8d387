"""The grammar of cards, hands, moves, keys and titles, once they are in lower case."""

import functools
import itertools
import math
import re
from typing import NamedTuple

from bjenv.engine.hands import ACE, PAIR_ROWS, SOFT_ROWS, TEN
from bjenv.engine.state import DOUBLE, HIT, SPLIT, STAND, SURRENDER

UP_CARDS = (*range(2, 11), ACE)
ROWS_BY_KIND = {
    "hard": range(4, 22),
    "soft": range(SOFT_ROWS + 12, SOFT_ROWS + 22),
    "pair": range(PAIR_ROWS + 1, PAIR_ROWS + 11),
}
# The totals of a complete chart. It needs no 21, and no hard 4 or soft 12, which only pairs make.
TOTALS = {*ROWS_BY_KIND["hard"][1:-1], *ROWS_BY_KIND["soft"][1:-1]}
AND_UP = r"(?: ?\+| (?:or|and|&) (?:more|up|higher|above|over|greater|better))"
AND_DOWN = r"(?: ?-| (?:or|and|&) (?:less|down|lower|below|under|fewer|worse))"
_MAX_CELL_LENGTH = 60

# Cards.
_NUMBER_WORDS = ("two", "three", "four", "five", "six", "seven", "eight", "nine", "ten")
_VALUE_BY_NAME = {name: v for v, word in enumerate(_NUMBER_WORDS, 2) for name in (word, str(v))}
_VALUE_BY_NAME |= dict.fromkeys(["jack", "queen", "king", "face", *"tjqkxf"], TEN)
_VALUE_BY_NAME |= dict.fromkeys(["ace", "a"], ACE)
_VALUE_ALONE = _VALUE_BY_NAME | {"1": ACE, "11": ACE}  # beside another card, 11 may be a total
CARD = f"(?:{'|'.join(_VALUE_BY_NAME)})"
_BEFORE_A_CARD = r"^(?:(?:dealer(?:'s)?|up|card|show(?:ing|s)?|has|vs?|d(?=\d|[at]$))[ _.:]*)+"

# Hands.
_KIND_AND_HAND = re.compile(  # "soft 18", "h16", "pair of 8s"
    r"(?P<kind>hard|soft|pair|[hsp](?![ie]))(?:s?(?: of| totals?)?)[ :,-]{0,2}(?P<hand>.+)"
)
_HAND_AND_KIND = re.compile(  # "18 soft", "16 (hard)", "18s"
    r"(?P<hand>.+?)[ ,(]*(?P<kind>hard|soft|pair|(?<=1[2-9]|2[01])s|(?<=\d)h)\)?"
)
_PLURAL_CARD = re.compile(rf"({CARD})(?:'?s|(?<=six)es)")  # "8s", "aces", "10's"
_TWO_CARDS = re.compile(rf"({CARD}) ?(?:[-,/+.;:&]|and)? ?({CARD})")  # "a,7", "a7", "8-8"
# Each pattern has the offsets of its range's lowest and highest row from the hand that it names.
_OPEN_RANGES = (
    (rf"(.+?){AND_UP}|(?:>=|≥) ?(.+)", 0, math.inf),
    (rf"(.+?){AND_DOWN}|(?:<=|≤|up to) ?(.+)", -math.inf, 0),
    (r"(?:>|over|above) ?(.+)", 1, math.inf),
    (r"(?:<|under|below) ?(.+)", -math.inf, -1),
)
_HAND_SEPARATOR = re.compile(r" ?(?:(?P<range>-|to|through|\.\.+)|[/&,]|and|or| ) ?")

# Moves. A cell is reduced to a *code*, which has a letter for each move, best first.
MOVE_BY_LETTER = {"s": STAND, "h": HIT, "d": DOUBLE, "p": SPLIT, "r": SURRENDER}
IF_DAS = "?"  # ends the code of a split that is made only where split hands may double
BY_DAS = ("ph", "ps", "pd")  # in most charts, these mean the same
YES, NO = ("y", "yes", "true"), ("n", "no", "false", "-", "don't split", "do not split", "no split")
MOVE_NAME = r"\b(?:hit|stand|stay|stick|double(?: down)?|split|surrender)\b"
_MOVE_WORD = re.compile(  # each group is named after its move's letter
    "(?P<d>doubledown|double|dbl|db|dd|d)|(?P<p>split|spl|sp|p)|(?P<h>hit|h)"
    "|(?P<r>surrender|surr|sur|su|sr|r|u)|(?P<s>stand|stay|stick|std|st|s)"
)
_BETWEEN_MOVES = re.compile(
    r"(?: if (?:allowed|possible))?(?:,? (?:or|else|otherwise) | ?[/-] ?)|or(?=hit|stand)"
)

# Keys. Any code may stand before "=". Before looser signs, only one that looks like a move may.
_KEY = re.compile(
    r"(?<![^ ,(])[*_]?(?:([^ ,=:()<>]+) ?=|((?:[b-eghl-pr-su-z]|[dprsuyh]/?[hspnudr]|sur|dbl)[*†]*)"
    rf"(?:[ ,:)→>-]|means)+(?=(?:do not |don't |no )?{MOVE_NAME}))"
)
_KEY_MOVE = (
    r"\b(?:(?P<h>hit|draw|take (?:a|another) card)|(?P<s>stand|stay|stick)|(?P<d>doubl|dbl)"
    r"|(?P<p>split)|(?P<r>surr(?:ender)?))(?:e?[sd]?|t?ing)\b"
)
_DAS = r"\bdas\b|doubl\w+(?:[ -]\w+){0,2}[ -]after[ -](?:a )?split\w*|split hands? \w+ (be )?doubl"
_OTHER_CONDITION = r"\b(?:[tr]c|count|[hs]17|soft 17|decks?)\b|[-+<>=≤≥] ?\d|\d\+"
_OTHER_CONDITION += r"|split.* if [^,]*doubl"

# Titles. A part of one names a section with these words, and may go on with "for" or the like.
_TITLE_WORD = (
    r"(?:hard|soft|pairs?|split(?:s|ting)?|surrenders?|totals?|hands?|tables?|charts?|strateg\w+"
    r"|basic|blackjack|players?'?s?|your|my|the|and|&|late|early|doubl(?:es|ing)|when to|how to"
    r"|play(?:s|ing)?|what to do with|ind\w+es|index|deviations?|decisions?|section|part|values?"
    r"|if|you|have|with|for|an?|of|below|all|[ivx]+\.|[a-d]\."
    r"|cards?|only|[hs]17|n?das|\d+ ?d(?:ecks?)?|\d+-\d+|(?<!soft )\d+\.?)"
)
_TITLE = re.compile(
    rf"((?:{_TITLE_WORD}(?:[ /-]+|$))++)(?:(?:for|with|without|when|vs?|against|in|at|no)\b.*)?"
)
_TITLE_SYNONYMS = {
    r"\b(?:no|without)(?: an?)?(?: usable)? aces?\b": "hard",
    r"\b(?:with (?:an )?|usable )aces?\b|\bace (?:hands|totals)|^aces$": "soft",
    r"fab (?:4|four)": "surrender",
    r"\w+: (?:not )?(?:allowed|offered).*": "",
    r"(?<=[a-z])(?=totals|hands)|[^-a-z\d,:()\[\]&/.']": " ",
    # These state the table's rules.
    r"(?:with|decks?|17|das|rules?)\b.*surrender|\w+[:,] ?(?:yes|no|none|\d|.*to \d.*)$": "",
}


class Section(NamedTuple):
    kind: str  # the key of `ROWS_BY_KIND` that a bare number belongs to
    of_surrenders: bool = False  # whether its rows add surrenders to other sections' cells


UNTITLED = Section("")  # its bare numbers are hard totals


@functools.lru_cache(maxsize=1024)
def dealer_cards(text: str) -> tuple[int, ...]:
    """Return the values in a cell such as "7", "dealer 7", "10/j/q/k" or "2, 7-a", or none."""
    if text in ("any", "all") or re.fullmatch(r"(\w+)\W+\1", text):  # the latter is a pair
        return UP_CARDS if text.isalpha() else ()
    text = re.sub(r" ?(?:-|\bto\b|through|\.\.+) ?", "-", re.sub(_BEFORE_A_CARD, "", text))
    text = re.sub(f"^7{AND_UP}$", "7-a", re.sub("^[tjqk]+$", "t", text))
    cards: list[int] = []
    for part in re.split(r" ?(?:(?:, )?\b(?:and|or)\b|[,/&(]) ?", text.removesuffix(")")):
        ends = [_VALUE_ALONE.get(re.sub("'?s$", "", name)) for name in part.split("-")]
        places = [UP_CARDS.index(end) for end in ends if end]
        is_range = len(places) == 2 and (places[0] < places[1] or re.fullmatch("(10|t|j)-k", part))
        if len(places) < len(ends) or (len(ends) > 1 and not is_range):
            return ()
        cards += UP_CARDS[places[0] : places[-1] + 1]
    return tuple(dict.fromkeys(cards))


@functools.lru_cache(maxsize=1024)
def hand_rows(text: str, kind: str = "hard") -> list[int] | None:
    """Return the rows that a label such as "a,7", "5-8" or "17+" names, or None for other text.

    A bare number is of this `kind`. A total that is never played, such as hard 3, has no rows.
    """
    label = text.replace("_", " ").strip(" :")
    if len(label) > _MAX_CELL_LENGTH:
        return None
    if re.fullmatch(f"bust|bj|blackjack|22{AND_UP}", label):
        return []
    label = re.sub(r"(?<=\w) \((?:[\d,a]+|soft \d+)\)$", "", label)  # as in "a,7 (18)"
    if label[:1] + label[-1:] in ("()", "[]"):
        label = label[1:-1].replace("'", "")
    if match := _KIND_AND_HAND.fullmatch(label) or _HAND_AND_KIND.fullmatch(label):
        kind = next(name for name in ROWS_BY_KIND if name.startswith(match["kind"]))
        label = match["hand"]
    label = re.sub(r"^(11?)[-,/:+ ]\1$", "a,a", label)
    label = re.sub(r"^(a\W?\d) ?(-|to) ?(?=\d$|10$)", r"\1-a", label)  # "a,8-10"
    if hand := _single_hand(label, kind):
        return _rows_between(*hand, hand[1])
    for pattern, low, high in _OPEN_RANGES:
        match = re.fullmatch(pattern, label)
        if match and (hand := _single_hand(match[1] or match[2], kind)):
            return _rows_between(hand[0], hand[1] + low, hand[1] + high)
    return _range_or_list_rows(label, kind)


def is_hand(text: str) -> bool:
    """Return whether the text is the label of a row, in any section."""
    return hand_rows(text) is not None or hand_rows(text, "pair") is not None


@functools.lru_cache(maxsize=1024)
def move_code(text: str) -> str | None:
    """Return the code of a cell such as "d/s", "sr" or "hit", "" for "no", or None for no move."""
    text = re.sub(r"^(always |action\.)", "", text.replace("_", " "))
    if text in YES + NO:
        return "p" if text in YES else ""
    if re.fullmatch("y ?[/-]? ?n|yes/no|(p|y|split) if das", text):
        return "p" + IF_DAS
    parts = []
    for part in _BETWEEN_MOVES.split(re.sub("double.down", "double", text)):
        if not part.strip() or _MOVE_WORD.sub("", part).strip():
            return None
        parts.append("".join(str(word.lastgroup) for word in _MOVE_WORD.finditer(part)))
    return _code(parts)


def find_keys(text: str) -> tuple[str, list[tuple[str, str | None]]]:
    """Return the text before any keys such as "d = double, or else hit", and each name and code.

    The code is None if the moves depend on something that a cell cannot hold, such as the count.
    """
    matches = list(_KEY.finditer(text))
    before = text[: matches[0].start()] if matches else text
    if not re.fullmatch(r"\W*(?:key|legend|where|[a-z ]+:)?\W*", before):
        matches = [match for match in matches if match[1]]
    keys = []
    for match, following in itertools.zip_longest(matches, matches[1:]):
        name, meaning = match[1] or match[2], text[match.end() : following and following.start()]
        plain, needs_das = re.subn(_DAS, "", meaning)
        plain, denials = re.subn(rf"(?:n't|not|no|never) {MOVE_NAME}", "", plain)
        letters = [str(move.lastgroup) for move in re.finditer(_KEY_MOVE, plain)]
        code = _code(list(dict.fromkeys(letters)))
        if re.search(_OTHER_CONDITION, plain) or (needs_das and "p" not in letters):
            code = None
        elif code and (needs_das or code in BY_DAS):
            code += IF_DAS if needs_das else "!"  # so that it is not taken for a cell's Ph
        if letters or denials:
            keys += [(each, code) for each in re.split(r"(?<=\w)/(?=\w\w)", name)]  # "d/dh"
    return text[: matches[0].start()] if keys else text, keys


@functools.lru_cache(maxsize=1024)
def section_named(title: str) -> Section | None:
    """Return the section that a title such as "soft totals (h17)" opens, or None for prose."""
    for pattern, word in _TITLE_SYNONYMS.items():
        title = re.sub(pattern, word, title[: 2 * _MAX_CELL_LENGTH])
    names: list[str] = []
    for part in re.split(r"[,:()\[\]]| - ", title):
        if match := _TITLE.fullmatch(" ".join(part.strip(" .-").split())):
            names += re.findall("hard|soft|pair|split|surrender", match[1])
    kinds = {name.replace("split", "pair") for name in names} - {"surrender"}
    kind = kinds.pop() if len(kinds) == 1 else "hard"
    return Section(kind, names[0] == "surrender") if names else None


def _code(parts: list[str]) -> str | None:
    # Some charts write "H/R" for "R/H". A hit or a stand is always legal, so it must come last.
    code = "".join(sorted(parts, key=lambda part: (part != "r", part in ("h", "s"))))
    return code if re.fullmatch("r?(p?d?|dp)[hs]?", code) else None


def _single_hand(label: str, kind: str) -> tuple[str, int] | None:
    """Return the kind and the row of a hand such as "16", "8s" or "a,7". The row may not exist."""
    if kind == "pair" and label in _VALUE_ALONE:
        return "pair", PAIR_ROWS + _VALUE_ALONE[label]
    if match := _PLURAL_CARD.fullmatch(label):
        return "pair", PAIR_ROWS + _VALUE_BY_NAME[match[1]]
    if match := _TWO_CARDS.fullmatch(label):
        low, high = sorted(_VALUE_BY_NAME[card] for card in match.groups())
        if low == high:
            return "pair", PAIR_ROWS + low
        if low == ACE:
            return "soft", SOFT_ROWS + 11 + high
    if re.fullmatch("[0-2]?[0-9]|3[01]", label):  # a tabulated policy may go up to a ten on 21
        return ("soft", SOFT_ROWS + int(label)) if kind == "soft" else ("hard", int(label))
    return None


def _rows_between(kind: str, low: float, high: float) -> list[int]:
    return [row for row in ROWS_BY_KIND[kind] if low <= row <= high]


def _range_or_list_rows(label: str, kind: str) -> list[int] | None:
    """Return the rows of a range such as "5-8", or of two hands such as "13/14" or "a,a 8,8"."""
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
