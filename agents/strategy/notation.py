"""Hands, plays and bets as players write them."""

import dataclasses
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
_MOST_COUNT = 10_000
_CARD = r"(10|[2-9tjqkx]|ace|a|ten)"
_NUMBER = r"([+-]? ?\d+(?:[.,]\d+)?)"
_AND_UP = r"(?: ?\+| (?:or|and|&) (?:more|up|higher|above|over))"
_AND_DOWN = r"(?: ?-| (?:or|and|&) (?:less|down|lower|below|under))"
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_MOVE_WORDS = {"stay": "stand", "double down": "double", "dd": "double"}
_PLAY = re.compile(
    r"(?P<hand>.+?) ?(?:vs?\.?|versus|against) ?(?P<up>\d+|[a-z]+)\b ?[:,-]? ?"
    r"(?P<move>double down|[a-z]+),? ?(?P<when>.*)"
)


def card_value(text: str) -> int | None:
    """An ace may be 1 or 11 here, as it is over a chart's column."""
    if text in ("a", "ace", "1", "11"):
        return ACE
    if not re.fullmatch(_CARD, text):
        return None
    return int(text) if text.isdigit() else TEN


def hand_rows(text: str, kind: str = "hard") -> list[int]:
    """The rows that a label names, or none. A bare number is of this `kind`."""
    label = _undated(parsing.normalize(text).strip(" :"))
    if named := re.fullmatch(r"(hard|soft|pair|h|s|p)(?:s| of)? ?(?=[\datjqk<>≤≥])(.+)", label):
        kind, label = next(each for each in ROWS_BY_KIND if each.startswith(named[1])), named[2]
    if (row := _row(label, kind)) is not None:
        return [row]
    open_ended = (
        (rf"(.+?){_AND_UP}|(?:>=|≥) ?(.+)", 0, math.inf),
        (rf"(.+?){_AND_DOWN}|(?:<=|≤|up to) ?(.+)", -math.inf, 0),
        (r"(?:>|over|above) ?(.+)", 1, math.inf),
        (r"(?:<|under|below) ?(.+)", -math.inf, -1),
    )
    for pattern, below, above in open_ended:
        match = re.fullmatch(pattern, label)
        if match and (row := _row(match[match.lastindex or 1], kind)) is not None:
            return [each for each in _rows_like(row) if row + below <= each <= row + above]
    for joint in re.finditer(r" ?(?:(-|to|\.\.+)|[/&,]|and| ) ?", label):
        first, last = _row(label[: joint.start()], kind), _row(label[joint.end() :], kind)
        if first and last and last in _rows_like(first) and first < last:
            if joint[1]:
                return list(range(first, last + 1))
            if last == first + 1 and first > 10:  # "2,3" could as well be two cards
                return [first, last]
    return []


def _undated(label: str) -> str:
    """A spreadsheet takes the row 5-8 for a date, and saves it as 8-May."""
    match = re.fullmatch(r"(\d\d?)[- ]([a-z]{3})|([a-z]{3})[- ](\d\d?)", label)
    if not match or (month := match[2] or match[3]) not in _MONTHS:
        return label
    low, high = sorted([int(match[1] or match[4]), _MONTHS.index(month) + 1])
    return f"{low}-{high}"


def _rows_like(row: int) -> range:
    return next(rows for rows in ROWS_BY_KIND.values() if row in rows)


def _row(label: str, kind: str) -> int | None:
    if kind == "pair" and (value := card_value(label)):
        return PAIR_ROWS + value
    if plural := re.fullmatch(rf"{_CARD}'?s", label):
        return PAIR_ROWS + (card_value(plural[1]) or 0)
    if label.isdigit() and len(label) < 3 and int(label) <= 21:
        row = int(label) + (SOFT_ROWS if kind == "soft" else 0)
        return row if row in ROWS_BY_KIND["soft" if kind == "soft" else "hard"] else None
    if not (cards := re.fullmatch(rf"{_CARD} ?[-,/+.;]? ?{_CARD}", label)):
        return None
    low, high = sorted(card_value(card) or 0 for card in cards.groups())
    if low == high:
        return PAIR_ROWS + low
    return SOFT_ROWS + 11 + high if low == ACE else None


def read_index(value: object) -> float:
    count = parsing.ratio(re.sub(r"^([+-]) ", r"\1", parsing.normalize(str(value))))
    if abs(count) > _MOST_COUNT:
        raise InputError(f"a count must be within ±{_MOST_COUNT:,}, not {count:g}")
    return count + 0.0  # never -0.0


def insurance_index(text: str) -> float | None:
    """Of a line such as "insure from 3". None for a line about anything else."""
    plain = parsing.normalize(text)
    if not (match := re.fullmatch(r"(?:take )?insur(?:e|ance):? ?(?:take |insure )?(.*)", plain)):
        return None
    low, high = _range(match[1])
    if math.isinf(low) or math.isfinite(high):
        raise InputError('write insurance as "insure from 3"')
    return low


def read_deviations(text: str) -> list[Deviation]:
    """One line, which may name several hands."""
    if not (match := _PLAY.fullmatch(parsing.normalize(text).rstrip("."))):
        raise InputError(f"{parsing.quoted(text)} is not a play")
    if not (rows := hand_rows(match["hand"])):
        raise InputError(f"{parsing.quoted(match['hand'])} is not a total, an ace hand or a pair")
    if not (up := card_value(match["up"])):
        raise InputError(f"{parsing.quoted(match['up'])} is not a dealer's card")
    word = _MOVE_WORDS.get(match["move"], match["move"])
    move = MOVES.index(checks.match_name("move", word, MOVES[:PLAY_MOVES]))
    return [Deviation(row, up, move, *_range(match["when"])) for row in rows]


def _range(text: str) -> tuple[float, float]:
    """From the first count up, and below the second."""
    when = re.sub(r"\b(if|when|tc|rc|(the )?(true |running )?count|is)\b ?", "", text).strip()
    if when in ("", "always"):
        return -math.inf, math.inf
    start = rf"(?:(?:from|at or above|at least|>=|≥) ?{_NUMBER}(?: up)?|(?:at )?{_NUMBER}{_AND_UP})"
    match = re.fullmatch(rf"{start}?(?:,? ?(?:and |but )?(?:below|under|<) ?{_NUMBER})?", when)
    if not match:
        raise InputError(f'{parsing.quoted(text)} does not say "from" or "below" which count')
    low = read_index(given) if (given := match[1] or match[2]) else -math.inf
    high = read_index(match[3]) if match[3] else math.inf
    if low >= high:
        raise InputError(f"no count is {text}")
    return low, high


def add_deviation(plays: list[Deviation], new: Deviation) -> list[Deviation]:
    """Refuses a play that contradicts an earlier one."""
    for old in plays:
        if (old.row, old.up) != (new.row, new.up) or old == new:
            continue
        overlap = max(old.low, new.low) < min(old.high, new.high)
        if old.move == new.move or (overlap and {old.move, new.move} == {STAND, HIT}):
            raise InputError(f'"{new}" contradicts "{old}"')
    cell = (total_row(new.row), new.up)
    same = (play for play in [*plays, new] if (total_row(play.row), play.up) == cell)
    if len({index for play in same for index in play.indexes}) > MAX_INDEXES:
        raise InputError(f"a hand may have at most {MAX_INDEXES} indexes against one card")
    return plays if new in plays else [*plays, new]


def read_bet(count: str, amount: object) -> RampStep:
    bet = RampStep(read_index(re.sub(rf"{_AND_UP}$", "", parsing.normalize(count))), 0)
    text = parsing.normalize(str(amount))
    if text in ("sit out", "out", "watch"):
        return bet
    spots, each = (
        match.groups() if (match := re.fullmatch(r"(\d+) ?[x×*] ?(.+)", text)) else ("1", text)
    )
    chips = checks.integer("a bet", parsing.integer(each), 0, MAX_BET)
    hands = checks.integer("the number of spots", parsing.integer(spots), 1, MAX_SEATS)
    return dataclasses.replace(bet, amount=chips, spots=hands if chips else 1)
