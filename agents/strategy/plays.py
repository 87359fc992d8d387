"""The grammar of counts, index plays and bets, as players write them."""

import functools
import itertools
import math
import re
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from agents.strategy import notation
from agents.strategy.model import CountingMethod, RampStep, count_text
from agents.strategy.notation import AND_DOWN, AND_UP, CARD, MOVE_NAME, UNTITLED, Section
from bjenv import checks, parsing
from bjenv.checks import InputError, located
from bjenv.engine.state import MAX_SEATS
from bjenv.game.money import MAX_AMOUNTS, MAX_BET

PLAY_EXAMPLE = 'write a play as "16 v 10: stand from 0" or "13 v 2: hit below -1"'
_BET_EXAMPLE = 'write a bet as 2 = 60, or 4 = "2 x 100" for two spots'
_MAX_COUNT = 10_000
_MAX_PLAY_LENGTH = 200

# Counts. In each pattern, # stands for a number.
_NUMBER = r"((?:-|\+ ?)?\d+(?:\.\d+|(?<!4),5)?)"  # "4,5" may be two counts
_FILLER_WORDS = re.compile(  # all but ">= 3" in "if the true count is >= 3"
    r"(?<![a-z])(?:if|when|for|with|a|any|the|tc|rc|true|running|counts?|index|is|of|only)(?![a-z])"
)
_COMPARISONS = {
    name: re.compile(f"(?:{pattern}),? ?(?:and |but )?".replace("#", _NUMBER))
    for name, pattern in {
        "between": r"(?:from |between |at )?# ?(?:-|to|through|\.\.+|and) ?#",
        "<=": rf"(?:at or (?:below|under)|at most|up to|<=|=<|≤) ?#|(?:at |from )?#{AND_DOWN}",
        ">=": rf"(?:from|at or (?:above|over)|at least|>=|=>|≥) ?#(?: up|{AND_UP})?"
        rf"|(?:at )?#{AND_UP}",
        ">": r"(?:at )?(?:above|over|(?:greater|more|higher) than|>) ?#",
        "<": r"(?:at )?(?:below|under|(?:less|lower) than|<) ?#",
    }.items()
}
_ONE_COUNT = re.compile(rf"(at|@|=)? ?{_NUMBER}")
COUNT_WORDS = {"positive": "> 0", "negative": "< 0"}
COUNT_WORDS |= dict.fromkeys(["always", "default", "otherwise", "else", "base", "min"], "")

# Plays.
_UP = rf"(?:{CARD}|11?)\b"
_PLAY = re.compile(  # "16 v 10: stand from 0", "double a8 against 5 or 6 at +3"
    rf"(?:(?P<move>{MOVE_NAME})(?: on| with|:)? (?:an? )?)?"
    r"(?P<hand>.+?)(?<!se)(?<!fi)[ ,]?(?:versus|vs?\.?|against)[ ,]?"  # not the v of seven or five
    rf"(?:(?:an? |the )?dealer(?:'s)? )?(?:an? (?=\d|ace|ten))?"
    rf"(?P<dealer>{_UP}(?:(?:[-/]|, ?|,? (?:and|or|to|&) ){_UP}(?![+-](?!\w)|\.\d| or [a-z]{{4}}))*"
    r"|\d+|any)(?P<rest>.*)"
)
_MOVE = r"(?P<move>double down|[a-z]+(?:/[a-z]+)?)"
_MOVE_AND_COUNT = (rf"{_MOVE}(?![a-z])(?P<count>.*)", rf"(?P<count>.*?)[ ,:>]{_MOVE}")
_BRACKETS = re.compile(r" ?[(\[]([^()\[\]]*)[)\]]")
_OTHER_MOVE = re.compile(rf",? ?(?:otherwise|else|instead of|rather than) {MOVE_NAME}")
INSURANCE = r"(?:(?:take|buy) )?\b(?:ins(?:ure|urance)?|even money)\b"
_INSURANCE_WORDS = re.compile(  # all but "at 3+" in "insurance v a: take at 3+"
    rf"(?:{INSURANCE}(?: or)?|\b(?:take|buy|yes|it)\b|(?:vs?\.? |against (?:an )?|,)a(?:ce)?\b)"
)


class Record(NamedTuple):
    """What a cell of a grid, a row of a list or a play says, as it is written."""

    place: str  # such as "mine.csv: line 3", to begin an error
    hand: str = ""
    dealer: str = ""
    move: str = ""  # in a grid, it may be an index such as "4+"
    counts: str = ""
    section: Section = UNTITLED
    has_heading: bool = True  # whether the file says which dealer's card it is for
    bet: str = ""
    spots: str = ""


def read_index(text: object) -> float:
    """Read a count such as "3", "+3" or "-1.5"."""
    count = parsing.ratio(str(text).replace("+ ", "+")) + 0.0  # never -0.0
    return checks.number("a count", count, -_MAX_COUNT, _MAX_COUNT)


@functools.lru_cache(maxsize=1024)
def is_index(text: str) -> bool:
    """Return whether a cell holds an index such as "4+" or "s >= 4"."""
    count = _without_filler(move_and_count(text)[1])
    is_open = any(_COMPARISONS[name].fullmatch(count) for name in ("<=", ">=", ">", "<"))
    return is_open or bool(re.fullmatch(r"(?:at [-+]?|[-+])\d+", count))


@functools.lru_cache(maxsize=1024)
def split_play(text: str) -> re.Match[str] | None:
    """Return the `move`, `hand`, `dealer` and `rest` of a line that begins as a play does."""
    match = _PLAY.fullmatch(text[: _MAX_PLAY_LENGTH + 1])
    return match if match and notation.is_hand(match["hand"]) else None


def read_play(place: str, text: str, section: Section) -> Record:
    """Take apart a line such as "16 v 10: stand from 0"."""
    if len(text) > _MAX_PLAY_LENGTH:
        raise InputError(f"a play may have at most {_MAX_PLAY_LENGTH} characters")
    if not (match := split_play(text)):
        raise InputError(f"{parsing.quoted(text)} has no total, ace hand or pair; {PLAY_EXAMPLE}")
    if "," in match["dealer"] and match["rest"].startswith(","):
        raise InputError(f"{match['dealer']} may end in a card or a count; {PLAY_EXAMPLE}")
    move, count = move_and_count(f"{match['move'] or ''} {match['rest']}")
    if not (move or count):
        raise InputError(f"the play needs a move, and then its count; {PLAY_EXAMPLE}")
    return Record(place, match["hand"], match["dealer"], move, count or "always", section)


def move_and_count(text: str) -> tuple[str, str]:
    """Split text such as "stand from 0" or "tc >= 1: double". Either part may be empty."""
    text = without_remarks(text)
    if re.search(r"\d", text):
        text = _OTHER_MOVE.sub("", text)
    # Before a number, a dash that stands alone may be a minus sign, unless others do the same.
    text = re.sub(" - " if text.count(" - ") > 1 else r"(?:^| )- (?!\d)", " ", text)
    text = re.sub("[-=]>(?! ?[-+]?\\d)|→", " ", text).strip(" ,:.").removeprefix("= ")
    for pattern in _MOVE_AND_COUNT:
        if (match := re.fullmatch(pattern, text)) and notation.move_code(match["move"]) is not None:
            return match["move"], match["count"].strip(" ,:")
    return "", text


def without_remarks(text: str) -> str:
    """Drop what is in brackets, unless only they hold a count, as in "stand (tc > 1)"."""
    a_count = r"\d|positive|negative"
    plain = _BRACKETS.sub("", text)
    is_count = re.search(a_count, text) and not re.search(a_count, plain)
    return _BRACKETS.sub(r" \1", text) if is_count else plain


def count_range(text: str, counting: CountingMethod, is_down: bool = False) -> tuple[float, float]:
    """Return the ends of "from 0 below 4" or the like. `is_down` says which way a bare 2 goes."""
    text = without_remarks(text)
    other, setting = ("rc|running", "running") if counting.uses_true_count else ("tc|true", "floor")
    if re.search(f"(?<![a-z])({other})(?![a-z])", text):
        raise InputError(
            f"{parsing.quoted(text)} is not of the {counting.name}, which this strategy uses "
            f'throughout; set true_count = "{setting}", or leave the count\'s name out'
        )
    rest = _without_filler(text)
    rest = COUNT_WORDS.get(rest.removeprefix("at "), rest)
    low, high = -math.inf, math.inf
    if match := _ONE_COUNT.fullmatch(rest):
        index = read_index(match[2])
        # "Hit at -2" includes -2, but an index is by convention the first count that stands.
        end = counting.count_after(index) if match[1] else index
        return (low, end) if is_down else (index, high)
    while rest:
        matches = ((name, pattern.match(rest)) for name, pattern in _COMPARISONS.items())
        name, match = next(((name, match) for name, match in matches if match), ("", None))
        if not match:
            raise InputError(f'{parsing.quoted(text)} does not say "from" or "below" which count')
        counts = [read_index(number) for number in match.groups() if number]
        if name in (">", ">=", "between"):
            low = max(low, counting.count_after(counts[0]) if name == ">" else min(counts))
        if name in ("<", "<=", "between"):
            high = min(high, counts[0] if name == "<" else counting.count_after(max(counts)))
        rest = rest[match.end() :]
    if low >= high:
        raise InputError(f"no count is {parsing.quoted(text)}")
    return low, high


def read_insurance(text: str, counting: CountingMethod) -> float | None:
    """Return the index in text such as "insure from 3" or "3+", or None if it says never."""
    count = _INSURANCE_WORDS.sub("", parsing.normalize(text))
    count = re.sub(r"^[ ,:=]*(?:-  +|- (?!\d))?|\.$", "", count).strip()
    if count in ("never", "no", "false", "none", "off", "decline"):
        return None
    low, high = count_range(count, counting)
    if math.isinf(low) or math.isfinite(high):
        raise InputError("insurance is taken from a count up")
    return low


def read_ramp(lines: Sequence[Record], counting: CountingMethod) -> tuple[RampStep, ...]:
    """Return the steps of a ramp, in which each line holds up to the start of the next."""
    if len(lines) > MAX_AMOUNTS:
        raise InputError(f"{lines[-1].place}: a ramp may have at most {MAX_AMOUNTS:,} lines")
    ranges = []
    for line in lines:
        with located(line.place):
            low, high = count_range(line.counts or "?", counting)
        with located(line.place, _BET_EXAMPLE):
            ranges.append((low, high, line, _read_bet(line)))
    # A line such as "up to 3" goes by its end, and starts where the one before it ends.
    ranges.sort(key=lambda r: (r[1] - counting.step if r[0] < -_MAX_COUNT < -r[1] else r[0], r[0]))
    steps = [replace(step, count=low) for low, _, _, step in ranges[:1]]
    for (_, end, before, _), (low, _, line, step) in itertools.pairwise(ranges):
        start = steps[-1].count
        if math.isinf(low):
            low = end if math.isfinite(end) else counting.count_after(start)
        labels = f"{parsing.quoted(before.counts)} and {parsing.quoted(line.counts)}"
        if low == start or low < end < math.inf:
            raise InputError(f"{line.place}: {labels} give one count two bets; leave one out")
        if end < low:
            raise InputError(f"{line.place}: {labels} leave {count_text(end)} out; give it a bet")
        steps.append(replace(step, count=low))
    if not any(step.amount for step in steps):
        raise InputError(f"{lines[-1].place}: every bet is 0; {_BET_EXAMPLE}")
    if math.isinf(steps[0].count):  # it needs a count, though it covers all below it
        steps[0] = replace(steps[0], count=steps[1].count - 1 if steps[1:] else 0.0)
    return tuple(steps)


def _without_filler(condition: str) -> str:
    return " ".join(_FILLER_WORDS.sub(" ", condition.replace("_", " ")).split()).strip(",: ")


def _read_bet(line: Record) -> RampStep:
    text = re.sub(" ?(units?|u)$", "", parsing.normalize(line.bet))
    text = "0" if text in ("sit out", "out", "watch", "wong out") else text
    match = re.fullmatch(r"(\d+) ?(?:[x×*]|(?:hands|spots) (?:of|at)) ?(.+)", text)
    spots, bet = match.groups() if match and not line.spots else (line.spots or "1", text)
    amount = checks.integer("a bet", parsing.integer(bet), 0, MAX_BET)
    spots = spots if amount else "1"  # a table may give 0 or none for sitting out
    return RampStep(0, amount, checks.integer("spots", parsing.integer(spots), 1, MAX_SEATS))
