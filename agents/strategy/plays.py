"""Reading what depends on the count, as players write it: index plays, insurance and bet ramps.

The regular expressions match text that `parsing.normalize` has put in lower case.
"""

import contextlib
import itertools
import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from agents.simulator.policy import MAX_INDEXES
from agents.strategy import notation
from agents.strategy.model import CountingMethod, Deviation, RampStep, count_text, total_row
from agents.strategy.notation import AND_DOWN, AND_UP, CARD, MOVE_NAME
from bjenv import checks, parsing
from bjenv.checks import InputError
from bjenv.engine.hands import BUST, PAIR_ROWS
from bjenv.engine.state import DOUBLE, HIT, MAX_SEATS, PLAY_MOVES, SPLIT, STAND
from bjenv.game.actions import MOVES
from bjenv.game.money import MAX_BET

PLAY_EXAMPLE = 'write a play as "16 v 10: stand from 0" or "13 v 2: hit below -1"'
BET_EXAMPLE = 'write a bet as 2 = 60, or 4 = "2 x 100" for two spots'
_MAX_COUNT = 10_000
_MAX_PLAY_LENGTH = 200

# Ranges of counts. In each pattern, # stands for a number.
_NUMBER = r"([+-]? ?\d+(?:[.,]\d+)?)"  # "3", "- 1", "+1,5"
_FILLER_WORDS = re.compile(  # all but ">= 3" in "if the true count is >= 3"
    r"(?<![a-z])(?:if|when|for|with|a|any|the|tc|rc|true|running|counts?|index|is|of|only)(?![a-z])"
)
_COMPARISONS = {
    name: re.compile(f"(?:{pattern}),? ?(?:and |but )?".replace("#", _NUMBER))
    for name, pattern in {
        "between": r"(?:from |between |at )?# ?(?:-|to|through|\.\.+|and) ?#",
        ">=": rf"(?:from|at or (?:above|over)|at least|>=|=>|≥) ?#(?: up|{AND_UP})?"
        rf"|(?:at )?#{AND_UP}",
        "<=": rf"(?:at or (?:below|under)|at most|up to|<=|=<|≤) ?#|(?:at |from )?#{AND_DOWN}",
        ">": r"(?:at )?(?:above|over|(?:greater|more|higher) than|>) ?#",
        "<": r"(?:at )?(?:below|under|(?:less|lower) than|<) ?#",
    }.items()
}
_FROM_A_COUNT_DOWN = re.compile(rf"^from(?= ?{_NUMBER}{AND_DOWN}$)")  # "from -1 and lower"
_ONE_COUNT = re.compile(rf"(at|@|=)? ?{_NUMBER}")
# Charts write 0- for the opposite of 0+.
_SIGN_WORDS = {"positive": "> 0", "negative": "< 0", "0-": "< 0"}
_SPACED_SIGN = re.compile(r"^([+-]) ")  # the start of "- 1"
_COUNT_NAMES = {"running count": r"\b(rc|running)\b", "true count": r"\b(tc|true)\b"}

# Index plays.
VERSUS = r" ?(?:versus|vs?\.?|against) ?(?:(?:a |an |the )?dealer(?:'s)? |an? (?=\w*\b(?:\d|ace)))?"
_LIST_MARKER = re.compile(r"^(?:\d+[.)]|[-*•]) ")
_CONDITION_FIRST = re.compile(r"((?:tc|true count|at|if)\b[^:]*\d\+?)[:,] ?(.+)")  # "tc +2: ..."
_PLAY = re.compile(  # "16 v 10: stand from 0", "double a8 against 6 at +3 or more"
    rf"(?:(?P<move>{MOVE_NAME})(?: on| with|:)? )?"
    # The v in "five" or "seven" is not a "versus".
    rf"(?P<hand>.+?)(?<!se)(?<!fi){VERSUS}(?P<up>\d+|[a-z]+)\b"
    rf"(?P<another_up>(?:[-/]|, ?| (?:and|or|to|&) ){CARD}\b(?![+-]| or ))?"
    r"(?: ?[:,]| ?->| ?-(?!\d))? ?(?P<rest>.*)"
)
_OTHER_MOVE = re.compile(rf",? ?(?:otherwise|else|instead of|rather than) {MOVE_NAME}")
_CONDITION_AND_MOVE = re.compile(
    rf"(?P<condition>(?!\d+\W*?[ ,:]+{MOVE_NAME}).+?)[ ,:]+({MOVE_NAME})"
)
_MOVE_AND_CONDITION = re.compile(
    r"(?P<move>double down|[a-z]+(?:/[a-z]+)?)[,:]? ?(?P<condition>.*)"
)
INSURANCE = r"\b(?:ins(?:ure|urance)?|even money)\b"
_INSURANCE_WORDS = re.compile(  # all but "at 3+" in "insurance v a: take at 3+"
    rf"(?:{INSURANCE}(?: or)?|\b(?:take|buy|yes|it|any)\b|\b(?:vs?\.?|against) (?:an )?(?:ace|a)\b)"
    r"(?: ?[:,=]| - )?"
)
_NEVER = ("never", "no", "false", "none", "off", "decline")

# Bets.
_SPOTS_AND_AMOUNT = re.compile(r"(\d+) ?(?:[x×*]|(?:hands|spots) (?:of|at)) ?(.+)")  # "2 x 100"
LOWEST_COUNT_WORDS = ("default", "otherwise", "else", "base", "min", "minimum", "negative")


@dataclass(frozen=True)
class RampLine:
    """One line of a ramp. Its `step` holds for the counts from `low` up to, but not at, `high`."""

    line: int
    label: str
    low: float
    high: float
    step: RampStep


def read_index(value: object) -> float:
    """Read a count such as 3, "+3" or "-1.5"."""
    count = parsing.ratio(_SPACED_SIGN.sub(r"\1", parsing.normalize(str(value))))
    if abs(count) > _MAX_COUNT:
        raise InputError(f"a count must be within ±{_MAX_COUNT:,}, not {count:g}")
    return count + 0.0  # never -0.0


def is_insurance(text: str) -> bool:
    return bool(re.search(INSURANCE, _cleaned(text)))


class PlayReader:
    """Reads the plays and bets of one strategy.

    The meaning of "above 0" depends on the next count after 0, and so on the counting method. A
    `place`, such as "line 3", begins any note on the text that is read.
    """

    def __init__(self, counting: CountingMethod) -> None:
        self._counting = counting
        self.deviations: list[Deviation] = []
        self.notes: list[str] = []

    def add_play(self, text: str, place: str) -> None:
        """Read a line such as "16 v 10: stand from 0", which gives a play for each hand in it."""
        cleaned = _CONDITION_FIRST.sub(r"\2 \1", _cleaned(text))
        if not (match := _PLAY.fullmatch(cleaned)):
            raise InputError(f"{parsing.quoted(text)} is not a play")
        if not (rows := notation.hand_rows(match["hand"])):
            hand = parsing.quoted(match["hand"])
            raise InputError(f"{hand} is not a total, an ace hand or a pair")
        if not (up := notation.parse_card_value(match["up"])):
            raise InputError(f"{parsing.quoted(match['up'])} is not a dealer's card")
        if match["another_up"]:
            raise InputError("a play is for one of the dealer's cards")
        move, condition = _move_and_condition(match["move"], _OTHER_MOVE.sub("", match["rest"]))
        if condition.startswith("- "):
            if cleaned.count(" - ") < 2:
                raise InputError(f"the dash in {parsing.quoted(condition)} may be a minus sign")
            condition = condition.removeprefix("- ")
        self._check_count_name(condition, place)
        for row in rows:
            play = Deviation(row, up, _usual_deviation(row) if move is None else move)
            if one_count := _ONE_COUNT.fullmatch(_without_filler(condition)):
                play = self._play_at(play, one_count)
            else:
                play = Deviation(row, up, play.move, *self._count_range(condition))
            if move is None or (one_count and math.isfinite(play.high)):
                self.notes.append(f'{place}: {parsing.quoted(text)} is read as "{play}"')
            self._add(play)

    def insurance(self, text: str, place: str) -> float | None:
        """Return the index in a line such as "insure from 3", or None if it says never."""
        condition = _INSURANCE_WORDS.sub("", _cleaned(text)).strip(" ,:")
        if condition in _NEVER:
            return None
        self._check_count_name(condition, place)
        with contextlib.suppress(InputError):
            return read_index(re.sub("^(at|@|=|from) ?", "", _without_filler(condition)))
        low, high = self._count_range(condition)
        if math.isinf(low) or math.isfinite(high):
            raise InputError('write insurance as "insure from 3"')
        return low

    def ramp_line(self, label: str, bet: str, line: int) -> RampLine:
        """Read counts such as "4+", "<= 1" or "3-4", and a bet such as "2 x 100" or "sit out"."""
        self._check_count_name(label, f"line {line}")
        try:
            low, high = read_index(re.sub("^(at|=) ?", "", _without_filler(label))), math.inf
        except InputError:
            is_default = label in LOWEST_COUNT_WORDS and label != "negative"
            low, high = self._count_range("" if is_default else label)
        if re.fullmatch(r"\d,\d", label):
            self.notes.append(f"line {line}: {parsing.quoted(label)} is read as the count {low:g}")
        return RampLine(line, label, low, high, _read_bet(bet))

    def ramp(self, lines: Sequence[RampLine]) -> tuple[RampStep, ...]:
        """Return the steps of a ramp, in which each line holds up to the start of the next."""
        lines = list(self._with_starts(lines))
        for line, following in itertools.pairwise(lines):
            if line.low == following.low:
                later = max(line, following, key=lambda each: each.line)
                raise InputError(f"line {later.line}: the count {later.label} has two bets")
            if line.high not in (following.low, math.inf):
                self.notes.append(
                    f"line {line.line}: the bet for {parsing.quoted(line.label)} is made below "
                    f"{count_text(following.low)}, where the next one starts"
                )
        steps = [replace(line.step, count=line.low) for line in lines]
        if steps and math.isinf(steps[0].count):  # it needs a count, though it covers all below it
            steps[0] = replace(steps[0], count=steps[1].count - 1 if steps[1:] else 0.0)
        return tuple(steps)

    def _with_starts(self, lines: Sequence[RampLine]) -> Iterator[RampLine]:
        """Sort a ramp's lines, and start any such as "up to 3" where the one before it ends."""

        def position(line: RampLine) -> tuple[float, float]:
            has_only_an_end = math.isinf(line.low) and math.isfinite(line.high)
            return line.high - self._counting.step if has_only_an_end else line.low, line.low

        end = -math.inf
        for line in sorted(lines, key=position):
            line = replace(line, low=end) if math.isinf(line.low) else line
            yield line
            end = line.high if math.isfinite(line.high) else self._next_count(line.low)

    def _play_at(self, play: Deviation, count: re.Match[str]) -> Deviation:
        """Return a play that gives its index, but not whether it holds above or below that.

        A rising count calls for fewer hits, and more of everything else. So a hit is the move for
        low counts, and so is a stand that replaces a double or a split.
        """
        index = read_index(count[2])
        if play.move == HIT or (play.move == STAND and play.row > BUST and index < 0):
            # "Hit at -2" includes -2, but an index is by convention the first count that stands.
            return replace(play, high=self._next_count(index) if count[1] else index)
        return replace(play, low=index)

    def _count_range(self, text: str) -> tuple[float, float]:
        """Return the `low` and `high` of a condition such as "from 0 below 4" or "<= -2"."""
        rest = _FROM_A_COUNT_DOWN.sub("at", _without_filler(text))
        rest = "" if rest == "always" else _SIGN_WORDS.get(rest.removeprefix("at "), rest)
        low, high = -math.inf, math.inf
        while rest:
            matches = ((name, pattern.match(rest)) for name, pattern in _COMPARISONS.items())
            name, match = next(((name, match) for name, match in matches if match), ("", None))
            if not match:
                raise InputError(
                    f'{parsing.quoted(text)} does not say "from" or "below" which count'
                )
            counts = [read_index(number) for number in match.groups() if number]
            if name in (">", ">=", "between"):
                low = max(low, self._next_count(counts[0]) if name == ">" else min(counts))
            if name in ("<", "<=", "between"):
                high = min(high, counts[0] if name == "<" else self._next_count(max(counts)))
            rest = rest[match.end() :]
        if low >= high:
            raise InputError(f"no count is {parsing.quoted(text)}")
        return low, high

    def _next_count(self, count: float) -> float:
        """Return the lowest count above this one that the counting method can give."""
        step = self._counting.step
        return (
            round(math.floor(count / step + 1e-9) * step + step, 9) if count > -math.inf else count
        )

    def _check_count_name(self, condition: str, place: str) -> None:
        for name, pattern in _COUNT_NAMES.items():
            if name != self._counting.name and re.search(pattern, condition):
                self.notes.append(
                    f"{place} names the {name}, but this strategy uses the "
                    f"{self._counting.name} throughout"
                )

    def _add(self, new: Deviation) -> None:
        """Add a play, unless it is already there."""
        cell = (total_row(new.row), new.up)
        plays = [play for play in self.deviations if (total_row(play.row), play.up) == cell]
        if new in plays:
            return
        for old in plays:
            is_opposite = old.overlaps(new) and {old.move, new.move} == {STAND, HIT}
            if old.row == new.row and (old.move == new.move or is_opposite):
                raise InputError(f'"{new}" contradicts "{old}"')
        if len({index for play in [*plays, new] for index in play.indexes}) > MAX_INDEXES:
            raise InputError(f"a hand may have at most {MAX_INDEXES} indexes against one card")
        self.deviations.append(new)


def _cleaned(text: str) -> str:
    """Return a play without the punctuation that may surround it."""
    if len(text) > _MAX_PLAY_LENGTH:
        raise InputError(f"a play may have at most {_MAX_PLAY_LENGTH} characters")
    text = _LIST_MARKER.sub("", parsing.normalize(parsing.straighten_quotes(text)))
    return " ".join(re.sub("[()]", " ", text).split()).rstrip(".,")


def _without_filler(condition: str) -> str:
    return " ".join(_FILLER_WORDS.sub(" ", condition.replace("_", " ")).split()).strip(",: ")


def _move_and_condition(word: str | None, rest: str) -> tuple[int | None, str]:
    """Return a play's move, if any, and its condition, from the text before and after its hands."""
    if word:
        condition = rest
    elif not re.match(MOVE_NAME, rest) and (match := _CONDITION_AND_MOVE.fullmatch(rest)):
        condition, word = match.groups()
    elif (match := _MOVE_AND_CONDITION.fullmatch(rest)) and _without_filler(match["move"]):
        word, condition = match.groups()
    elif re.search(r"\d", rest) and not re.search(MOVE_NAME, rest):
        return None, rest
    else:
        raise InputError("the play needs a move, and then its count")
    if code := notation.move_code(word):
        return notation.MOVE_BY_LETTER[code[0]], condition
    return MOVES.index(checks.match_name("move", word, MOVES[:PLAY_MOVES])), condition


def _usual_deviation(row: int) -> int:
    """Return the move that a list of indexes means if it gives none, as the Illustrious 18 do."""
    if row > PAIR_ROWS:
        return SPLIT
    return STAND if 12 <= row <= BUST else DOUBLE


def _read_bet(bet: str) -> RampStep:
    text = re.sub(" units?$", "", parsing.normalize(bet))
    if text in ("sit out", "out", "watch", "wong out"):
        return RampStep(0, 0)
    match = _SPOTS_AND_AMOUNT.fullmatch(text)
    spots_text, amount_text = match.groups() if match else ("1", text)
    amount = checks.integer("a bet", parsing.integer(amount_text), 0, MAX_BET)
    spots = checks.integer("the number of spots", parsing.integer(spots_text), 1, MAX_SEATS)
    return RampStep(0, amount, spots if amount else 1)
