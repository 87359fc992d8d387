"""Amounts of money, and the checking, parsing and printing of lists of bets.

The engine keeps money as whole hundredths of a chip, so that it is exact.
"""

import contextlib
import itertools
import re
from collections.abc import Iterable, Mapping
from decimal import Context, Decimal
from typing import Any

from bjenv import parsing
from bjenv.checks import InputError, integer, short_repr, take_bounded
from bjenv.engine.state import CHIP as CHIP  # re-exported for bjapp, which may not use the engine

MAX_BET = 10**9
MAX_BANKROLL = 10**15
MAX_AMOUNTS = 1000  # the length of `bets`
DEFAULT_BETS = (1, 2, 3, 4, 5, 6, 7, 8)

_EXACT_CONTEXT = Context(prec=40)  # the caller's decimal context might round
_THOUSANDS = re.compile(r"(?<![\d.])(?<!\d,)[1-9]\d{0,2}(?:,\d{3})+(?!\d|,\d)")
_RANGE_SIGN = re.compile(r"(?<=[\dkm]) ?(-|to|\.\.+) ?(?=[$€£]?\d)")
_ELLIPSIS = "..."
_MIN_RANGE_LENGTH = 8  # fewer evenly spaced bets are printed one by one


def to_chips(hundredths: int) -> Decimal:
    """Convert the engine's hundredths of a chip to chips, exactly."""
    return _EXACT_CONTEXT.divide(int(hundredths), CHIP)


def checked_bets(bets: Iterable[int] | int) -> tuple[int, ...]:
    """Check a `bets` argument, which is one amount or several, and return it as a tuple."""
    if isinstance(bets, Mapping):
        raise InputError(
            f"bets lists the amounts that may be bet, so it cannot be {short_repr(bets)}; "
            "a bet for each count goes in a strategy file"
        )
    items: list[Any] = [bets]
    if isinstance(bets, Iterable) and not isinstance(bets, str):
        items = take_bounded(bets, MAX_AMOUNTS)
    if not 1 <= len(items) <= MAX_AMOUNTS:
        raise InputError(f"bets must hold 1 to {MAX_AMOUNTS:,} amounts, not {short_repr(bets)}")
    amounts = tuple(integer("each of bets", bet, 0, MAX_BET) for bet in items)
    if not any(amounts):
        raise InputError("bets needs an amount above 0, as a bet of 0 only sits the round out")
    return amounts


def smallest_nonzero_bet(bets: Iterable[int]) -> int:
    return min(bet for bet in bets if bet)


def read_bets(text: str) -> tuple[int, ...]:
    """Parse a list of bets such as "1", "1,2,4", "$15 $1,500", "1-8" or "10,20,...,50"."""
    normalized = parsing.normalize(text)
    # A comma separates bets, unless the list makes better sense if it marks thousands.
    joined = _THOUSANDS.sub(lambda number: number[0].replace(",", ""), normalized)
    if joined != normalized:
        with contextlib.suppress(InputError):
            bets = _parse_list(joined, text)
            if _commas_mark_thousands(normalized, bets):
                return bets
    return _parse_list(normalized, text)


def format_bets(bets: tuple[int, ...]) -> str:
    """Format the amounts in ascending order, with each long, evenly spaced run as a range."""
    remaining = sorted(set(bets))
    parts = []
    while remaining:
        length = _even_run_length(remaining)
        if length < _MIN_RANGE_LENGTH:
            parts.append(str(remaining.pop(0)))
            continue
        step = remaining[1] - remaining[0]
        steps = f" in steps of {step}" if step > 1 else ""
        parts.append(f"{remaining[0]} to {remaining[length - 1]}{steps}")
        del remaining[:length]
    return ", ".join(parts)


def _even_run_length(amounts: list[int]) -> int:
    """Return how many amounts at the start of the list are evenly spaced."""
    for i in range(2, len(amounts)):
        if amounts[i] - amounts[i - 1] != amounts[1] - amounts[0]:
            return i
    return len(amounts)


def _commas_mark_thousands(normalized: str, bets: tuple[int, ...]) -> bool:
    """Return whether to prefer `bets`, which is the text read with commas marking thousands."""
    if len(bets) == 1:
        return bool(re.fullmatch(r"[$€£] ?\d+,\d+", normalized))
    if re.search(r"[$€£]|,0\d\d", normalized):
        return _is_sorted(bets)
    try:
        return _is_sorted(bets) and not _is_sorted(_parse_list(normalized, normalized))
    except InputError:
        return True


def _is_sorted(bets: tuple[int, ...]) -> bool:
    return all(a <= b for a, b in itertools.pairwise(bets))


def _parse_list(normalized: str, original: str) -> tuple[int, ...]:
    """Parse amounts and ranges between commas or spaces. Errors quote the original text."""
    # No bet begins with 0, so a comma before such digits can only mark thousands.
    normalized = re.sub(r"(?<=\d),(?=0\d\d(?!\d))", "", normalized)
    words = re.split(r"[,; ]+", _RANGE_SIGN.sub(f" {_ELLIPSIS} ", normalized).strip(",; "))
    bets: list[int] = []
    in_range = False
    for word in words:
        if word == _ELLIPSIS and bets and not in_range:
            in_range = True
            continue
        bet = parsing.integer(word)
        if in_range:
            step = bets[-1] - bets[-2] if len(bets) > 1 and _ELLIPSIS in normalized else None
            bets += _bets_between(bets[-1], bet, step, original)
        bets.append(bet)
        in_range = False
    if in_range:
        raise InputError(f"{parsing.quoted(original)} lacks the last bet")
    return tuple(bets)


def _bets_between(first: int, last: int, step: int | None, original: str) -> range:
    """Return the bets of a range, without its two ends.

    With no step, they are the multiples of the smallest chip (1, 5, 10, 50 and so on) that keeps
    the list within `MAX_AMOUNTS`.
    """
    if last <= first or (step is not None and step < 1):
        raise InputError(f"{parsing.quoted(original)} is not a rising range")
    if step is None:
        chips = (chip * 10**power for power in itertools.count() for chip in (1, 5))
        step = next(chip for chip in chips if (last - 1) // chip - first // chip + 2 <= MAX_AMOUNTS)
        return range(first - first % step + step, last, step)
    if last - first > MAX_AMOUNTS * step:
        raise InputError(
            f"{parsing.quoted(original)} has over {MAX_AMOUNTS:,} bets; take larger steps"
        )
    return range(first + step, last, step)
