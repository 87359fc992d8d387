"""Money is kept in hundredths of a chip, so that it is exact.

Lists of bets, read and written.
"""

import contextlib
import itertools
import re
from collections.abc import Iterable
from decimal import Context, Decimal
from typing import Any

from bjenv import parsing
from bjenv.checks import InputError, integer, short_repr, take_bounded
from bjenv.engine.state import CHIP

MAX_BET = 10**9
MAX_BANKROLL = 10**15
MAX_AMOUNTS = 1000  # in `bets`
DEFAULT_BETS = (1, 2, 3, 4, 5, 6, 7, 8)


def checked_bets(bets: Iterable[int] | int) -> tuple[int, ...]:
    listed: list[Any] = [bets]
    if isinstance(bets, Iterable) and not isinstance(bets, str):
        listed = take_bounded(bets, MAX_AMOUNTS)
    if not 1 <= len(listed) <= MAX_AMOUNTS:
        raise InputError(f"bets must hold 1 to {MAX_AMOUNTS:,} amounts, not {short_repr(bets)}")
    amounts = tuple(integer("each of bets", bet, 0, MAX_BET) for bet in listed)
    if not any(amounts):
        raise InputError("bets needs an amount above 0, which only sits the round out")
    return amounts


def smallest_nonzero_bet(bets: Iterable[int]) -> int:
    """The least that a round can be played for."""
    return min(bet for bet in bets if bet)


__all__ = ["CHIP", "to_chips"]

_EXACT = Context(prec=40)  # the caller's own context may round


def to_chips(hundredths: int) -> Decimal:
    return _EXACT.divide(int(hundredths), CHIP)


_THOUSANDS = re.compile(r"(?<![\d.])(?<!\d,)[1-9]\d{0,2}(?:,\d{3})+(?!\d|,\d)")
_DOTS = "..."
_LISTED_IN_FULL = 8


def read_bets(text: str) -> tuple[int, ...]:
    """Such as 1, "1,2,4", "$15 $1,500", "1-8" or "10,20,...,50"."""
    plain = parsing.normalize(text)
    joined = _THOUSANDS.sub(lambda number: number[0].replace(",", ""), plain)
    # A comma separates, unless the list makes better sense with it marking thousands.
    with contextlib.suppress(InputError):
        if joined != plain and _marks_thousands(plain, bets := _listed(joined, text)):
            return bets
    return _listed(plain, text)


def bets_text(bets: tuple[int, ...]) -> str:
    """The amounts in rising order, with each long even run as a range."""
    left, parts = sorted(set(bets)), []
    while left:
        gaps = [b - a for a, b in itertools.pairwise(left)]
        run = 1 + len(next((list(same) for _, same in itertools.groupby(gaps)), []))
        if run < _LISTED_IN_FULL:
            run, part = 1, str(left[0])
        else:
            part = f"{left[0]} to {left[run - 1]}"
            if gaps[0] > 1:
                part += f" in steps of {gaps[0]}"
        parts.append(part)
        left = left[run:]
    return ", ".join(parts)


def _marks_thousands(plain: str, bets: tuple[int, ...]) -> bool:
    """`bets` is what the list means if its commas do."""
    if len(bets) == 1:
        return bool(re.fullmatch(r"[$€£] ?\d+,\d+", plain))
    if re.search(r"[$€£]|,0\d\d", plain):
        return _rising(bets)
    try:
        return _rising(bets) and not _rising(_listed(plain, plain))
    except InputError:
        return True


def _rising(bets: tuple[int, ...]) -> bool:
    return all(a <= b for a, b in itertools.pairwise(bets))


def _listed(plain: str, text: str) -> tuple[int, ...]:
    # No bet begins with 0, so a comma before such digits can only mark thousands.
    plain = re.sub(r"(?<=\d),(?=0\d\d(?!\d))", "", plain)
    words = re.sub(r"(?<=[\dkm]) ?(-|to|\.\.+) ?(?=[$€£]?\d)", f" {_DOTS} ", plain)
    listed: list[int] = []
    runs_on = False
    for word in re.split(r"[,; ]+", words.strip(",; ")):
        if word == _DOTS and listed and not runs_on:
            runs_on = True
            continue
        bet = parsing.integer(word)
        if runs_on:
            step = listed[-1] - listed[-2] if len(listed) > 1 and _DOTS in plain else None
            listed += _between(listed[-1], bet, step, text)
        listed.append(bet)
        runs_on = False
    if runs_on:
        raise InputError(f"{parsing.quoted(text)} lacks the last bet")
    return tuple(listed)


def _between(first: int, last: int, step: int | None, text: str) -> range:
    """Without a step, the multiples of the smallest chip that keeps the list within its limit."""
    if last <= first or (step is not None and step < 1):
        raise InputError(f"{parsing.quoted(text)} is not a rising range")
    if step is None:
        chips = (chip * 10**power for power in itertools.count() for chip in (1, 5))
        step = next(chip for chip in chips if (last - 1) // chip - first // chip + 2 <= MAX_AMOUNTS)
        return range(first - first % step + step, last, step)
    if last - first > MAX_AMOUNTS * step:
        raise InputError(f"{parsing.quoted(text)} has over {MAX_AMOUNTS:,} bets; take larger steps")
    return range(first + step, last, step)
