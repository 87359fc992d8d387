"""Lists of bets, read and written."""

import contextlib
import itertools
import re

from bjenv import typed
from bjenv.checks import MAX_AMOUNTS, InputError

_THOUSANDS = re.compile(r"(?<![\d.])(?<!\d,)[1-9]\d{0,2}(?:,\d{3})+(?!\d|,\d)")
_DOTS = "..."
_LISTED_IN_FULL = 8


def read_bets(text: str) -> tuple[int, ...]:
    """Such as 1, "1,2,4", "$15 $1,500", "1-8" or "10,20,...,50"."""
    plain = typed.tidy(text)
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
        bet = typed.whole(word)
        if runs_on:
            step = listed[-1] - listed[-2] if len(listed) > 1 and _DOTS in plain else None
            listed += _between(listed[-1], bet, step, text)
        listed.append(bet)
        runs_on = False
    if runs_on:
        raise InputError(f"{typed.quoted(text)} lacks the last bet")
    return tuple(listed)


def _between(first: int, last: int, step: int | None, text: str) -> range:
    """Without a step, the multiples of the smallest chip that keeps the list within its limit."""
    if last <= first or (step is not None and step < 1):
        raise InputError(f"{typed.quoted(text)} is not a rising range")
    if step is None:
        chips = (chip * 10**power for power in itertools.count() for chip in (1, 5))
        step = next(chip for chip in chips if (last - 1) // chip - first // chip + 2 <= MAX_AMOUNTS)
        return range(first - first % step + step, last, step)
    if last - first > MAX_AMOUNTS * step:
        raise InputError(f"{typed.quoted(text)} has over {MAX_AMOUNTS:,} bets; take larger steps")
    return range(first + step, last, step)
