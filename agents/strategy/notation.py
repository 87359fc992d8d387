"""Reading hands, index plays and bets as players write them.

The regular expressions match text that `parsing.normalize` has put in lower case.
"""

import math
import re

from agents.simulator.policy import MAX_INDEXES
from agents.strategy.model import Deviation, RampStep, total_row
from bjenv import checks, parsing
from bjenv.checks import InputError
from bjenv.engine.hands import ACE, PAIR_ROWS, SOFT_ROWS, TEN
from bjenv.engine.state import HIT, MAX_SEATS, PLAY_MOVES, STAND
from bjenv.game.actions import MOVES
from bjenv.game.money import MAX_BET

ROWS_BY_KIND = {
    "hard": range(4, 22),
    "soft": range(SOFT_ROWS + 12, SOFT_ROWS + 22),
    "pair": range(PAIR_ROWS + 1, PAIR_ROWS + 11),
}
PLAY_EXAMPLE = 'write a play as "16 v 10: stand from 0" or "13 v 2: hit below -1"'
BET_EXAMPLE = 'write a bet as 2 = 60, or 4 = "2 x 100" for two spots'
_MAX_COUNT = 10_000
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_MOVE_SYNONYMS = {"stay": "stand", "double down": "double", "dd": "double"}

# Fragments of the patterns below.
_CARD = r"(?:10|[2-9tjqkx]|ace|a|ten)"  # "7", "k", "ace"
_NUMBER = r"[+-]? ?\d+(?:[.,]\d+)?"  # "3", "- 1", "+1,5"
_AND_UP = r"(?: ?\+| (?:or|and|&) (?:more|up|higher|above|over))"  # "+", " or more"
_AND_DOWN = r"(?: ?-| (?:or|and|&) (?:less|down|lower|below|under))"  # "-", " and under"

# Hands.
_KIND_AND_HAND = re.compile(  # "soft 18", "h16", "pair of 8s"
    r"(?P<kind>hard|soft|pair|h|s|p)(?:s| of)? ?(?=[\datjqk<>≤≥])(?P<hand>.+)"
)
_PLURAL_CARD = re.compile(rf"({_CARD})'?s")  # "8s", "aces", "10's"
_TWO_CARDS = re.compile(rf"({_CARD}) ?[-,/+.;]? ?({_CARD})")  # "a,7", "a7", "8-8"
# Each pattern has the offsets of its range's lowest and highest row from the hand that it names.
_OPEN_RANGES = (
    (re.compile(rf"(.+?){_AND_UP}"), 0, math.inf),  # "17+"
    (re.compile(r"(?:>=|≥) ?(.+)"), 0, math.inf),  # ">= 17"
    (re.compile(rf"(.+?){_AND_DOWN}"), -math.inf, 0),  # "8 or less"
    (re.compile(r"(?:<=|≤|up to) ?(.+)"), -math.inf, 0),  # "up to 8"
    (re.compile(r"(?:>|over|above) ?(.+)"), 1, math.inf),  # "over 16"
    (re.compile(r"(?:<|under|below) ?(.+)"), -math.inf, -1),  # "under 9"
)
# What stands between two hands, in a range such as "5 to 8" or a list such as "13/14".
_HAND_SEPARATOR = re.compile(r" ?(?:(?P<range>-|to|\.\.+)|[/&,]|and| ) ?")
_DAY_MONTH = re.compile(r"(?P<day>\d\d?)[- ](?P<month>[a-z]{3})")  # "8-may"
_MONTH_DAY = re.compile(r"(?P<month>[a-z]{3})[- ](?P<day>\d\d?)")  # "may 8"

# Index plays.
_PLAY = re.compile(  # "16 v 10: stand from 0", "a8 against 6, double at +3 or more"
    r"(?P<hand>.+?) ?(?:vs?\.?|versus|against) ?(?P<up>\d+|[a-z]+)\b ?[:,-]? ?"
    r"(?P<move>double down|[a-z]+),? ?(?P<condition>.*)"
)
_INSURANCE = re.compile(  # "insure from 3", "insurance: take at 3+"
    r"(?:take )?insur(?:e|ance):? ?(?:take |insure )?(?P<condition>.*)"
)
_FILLER_WORDS = re.compile(  # all but ">= 3" in "if the true count is >= 3"
    r"\b(if|when|tc|rc|(the )?(true |running )?count|is)\b ?"
)
_FROM = rf"(?:from|at or above|at least|>=|≥) ?(?P<from>{_NUMBER})(?: up)?"  # "from 3 up"
_OR_MORE = rf"(?:at )?(?P<or_more>{_NUMBER}){_AND_UP}"  # "at 3 or more", "3+"
_BELOW = rf",? ?(?:and |but )?(?:below|under|<) ?(?P<below>{_NUMBER})"  # ", but below 4"
_COUNT_RANGE = re.compile(rf"(?:{_FROM}|{_OR_MORE})?(?:{_BELOW})?")  # "from 0 below 4"
_SPACED_SIGN = re.compile(r"^([+-]) ")  # the start of "- 1"

# Bets.
_TRAILING_AND_UP = re.compile(rf"{_AND_UP}$")  # the end of "4 or more"
_SPOTS_AND_AMOUNT = re.compile(r"(\d+) ?[x×*] ?(.+)")  # "2 x 100"


def parse_card_value(text: str) -> int | None:
    """Return a card's value, or None. An ace may be written 1 or 11, as in a chart's heading."""
    if text in ("a", "ace", "1", "11"):
        return ACE
    if not re.fullmatch(_CARD, text):
        return None
    return int(text) if text.isdigit() else TEN


def hand_rows(text: str, kind: str = "hard") -> list[int]:
    """Return the rows that a label such as "A,7", "5-8" or "17+" names, or an empty list.

    Args:
        text: The label.
        kind: The key of `ROWS_BY_KIND` that a bare number belongs to, unless the label names one.
    """
    label = _undo_date(parsing.normalize(text).strip(" :"))
    if match := _KIND_AND_HAND.fullmatch(label):
        kind = next(name for name in ROWS_BY_KIND if name.startswith(match["kind"]))
        label = match["hand"]
    if (row := _single_row(label, kind)) is not None:
        return [row]
    return _open_range_rows(label, kind) or _closed_range_rows(label, kind)


def read_index(value: object) -> float:
    """Read a count such as 3, "+3" or "-1.5"."""
    count = parsing.ratio(_SPACED_SIGN.sub(r"\1", parsing.normalize(str(value))))
    if abs(count) > _MAX_COUNT:
        raise InputError(f"a count must be within ±{_MAX_COUNT:,}, not {count:g}")
    return count + 0.0  # never -0.0


def read_insurance(text: str) -> float | None:
    """Return the index in a line such as "insure from 3", or None for any other kind of line."""
    if not (match := _INSURANCE.fullmatch(parsing.normalize(text))):
        return None
    low, high = _read_count_range(match["condition"])
    if math.isinf(low) or math.isfinite(high):
        raise InputError('write insurance as "insure from 3"')
    return low


def read_deviations(text: str) -> list[Deviation]:
    """Read a line such as "16 v 10: stand from 0". It gives a play for each hand that it names."""
    if not (match := _PLAY.fullmatch(parsing.normalize(text).rstrip("."))):
        raise InputError(f"{parsing.quoted(text)} is not a play")
    if not (rows := hand_rows(match["hand"])):
        raise InputError(f"{parsing.quoted(match['hand'])} is not a total, an ace hand or a pair")
    if not (up := parse_card_value(match["up"])):
        raise InputError(f"{parsing.quoted(match['up'])} is not a dealer's card")
    word = _MOVE_SYNONYMS.get(match["move"], match["move"])
    move = MOVES.index(checks.match_name("move", word, MOVES[:PLAY_MOVES]))
    low, high = _read_count_range(match["condition"])
    return [Deviation(row, up, move, low, high) for row in rows]


def add_deviation(plays: list[Deviation], new: Deviation) -> list[Deviation]:
    """Return the plays with a new one added, unless it is already there.

    Raises:
        InputError: If it contradicts an earlier play, or gives its cell too many indexes.
    """
    for old in plays:
        if (old.row, old.up) != (new.row, new.up) or old == new:
            continue
        overlap = max(old.low, new.low) < min(old.high, new.high)
        if old.move == new.move or (overlap and {old.move, new.move} == {STAND, HIT}):
            raise InputError(f'"{new}" contradicts "{old}"')
    cell = (total_row(new.row), new.up)
    cell_plays = (play for play in [*plays, new] if (total_row(play.row), play.up) == cell)
    if len({index for play in cell_plays for index in play.indexes}) > MAX_INDEXES:
        raise InputError(f"a hand may have at most {MAX_INDEXES} indexes against one card")
    return plays if new in plays else [*plays, new]


def read_bet(count: str, bet: str) -> RampStep:
    """Read one line of a ramp: a count such as "4+", and a bet such as "2 x 100" or "sit out"."""
    index = read_index(_TRAILING_AND_UP.sub("", parsing.normalize(count)))
    text = parsing.normalize(bet)
    if text in ("sit out", "out", "watch"):
        return RampStep(index, 0)
    match = _SPOTS_AND_AMOUNT.fullmatch(text)
    spots_text, amount_text = match.groups() if match else ("1", text)
    amount = checks.integer("a bet", parsing.integer(amount_text), 0, MAX_BET)
    spots = checks.integer("the number of spots", parsing.integer(spots_text), 1, MAX_SEATS)
    return RampStep(index, amount, spots if amount else 1)


def _undo_date(label: str) -> str:
    """Restore a label such as 5-8, which a spreadsheet takes for a date and saves as 8-May."""
    match = _DAY_MONTH.fullmatch(label) or _MONTH_DAY.fullmatch(label)
    if not match or match["month"] not in _MONTHS:
        return label
    low, high = sorted([int(match["day"]), _MONTHS.index(match["month"]) + 1])
    return f"{low}-{high}"


def _single_row(label: str, kind: str) -> int | None:
    """Return the row of one hand, such as "16", "8s" or "a,7"."""
    if kind == "pair" and (value := parse_card_value(label)):
        return PAIR_ROWS + value
    if match := _PLURAL_CARD.fullmatch(label):
        return PAIR_ROWS + (parse_card_value(match[1]) or 0)
    if label.isdigit() and len(label) < 3 and int(label) <= 21:
        row = int(label) + (SOFT_ROWS if kind == "soft" else 0)
        return row if row in ROWS_BY_KIND["soft" if kind == "soft" else "hard"] else None
    if not (match := _TWO_CARDS.fullmatch(label)):
        return None
    low, high = sorted(parse_card_value(card) or 0 for card in match.groups())
    if low == high:
        return PAIR_ROWS + low
    return SOFT_ROWS + 11 + high if low == ACE else None


def _open_range_rows(label: str, kind: str) -> list[int]:
    """Return the rows of a label such as "17+" or "under 9"."""
    for pattern, low, high in _OPEN_RANGES:
        match = pattern.fullmatch(label)
        if match and (bound := _single_row(match[1], kind)) is not None:
            return [row for row in _rows_of_same_kind(bound) if low <= row - bound <= high]
    return []


def _closed_range_rows(label: str, kind: str) -> list[int]:
    """Return the rows of a range such as "5-8", or of two neighbours such as "13/14"."""
    for separator in _HAND_SEPARATOR.finditer(label):
        first = _single_row(label[: separator.start()], kind)
        last = _single_row(label[separator.end() :], kind)
        if first and last and last in _rows_of_same_kind(first) and first < last:
            if separator["range"]:
                return list(range(first, last + 1))
            if last == first + 1 and first > 10:  # "4,5" could as well be two cards
                return [first, last]
    return []


def _rows_of_same_kind(row: int) -> range:
    return next(rows for rows in ROWS_BY_KIND.values() if row in rows)


def _read_count_range(text: str) -> tuple[float, float]:
    """Return the `low` and `high` of a condition such as "from 0 below 4"."""
    condition = _FILLER_WORDS.sub("", text).strip()
    if condition in ("", "always"):
        return -math.inf, math.inf
    if not (match := _COUNT_RANGE.fullmatch(condition)):
        raise InputError(f'{parsing.quoted(text)} does not say "from" or "below" which count')
    low_text = match["from"] or match["or_more"]
    low = read_index(low_text) if low_text else -math.inf
    high = read_index(match["below"]) if match["below"] else math.inf
    if low >= high:
        raise InputError(f"no count is {text}")
    return low, high
