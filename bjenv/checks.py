"""Checks on arguments, with errors that name the argument and what it allows."""

import difflib
import importlib.util
import itertools
import numbers
from collections.abc import Iterable, Mapping, Set
from decimal import Decimal
from fractions import Fraction
from typing import Any

import numpy as np

MAX_BET = 10**9
MAX_BANKROLL = 10**15
MAX_AMOUNTS = 1000  # in `bets`
DEFAULT_BETS = (1, 2, 3, 4, 5, 6, 7, 8)
_HUGE = 2**63 - 1


class InputError(ValueError):
    """What the caller gave cannot be used. Any other `ValueError` is a fault of ours."""


def is_number(value: object) -> bool:
    if isinstance(value, Decimal):
        return value.is_finite()
    return isinstance(value, numbers.Real) and not isinstance(value, bool) and value == value


def whole(name: str, value: Any, least: int, most: int = _HUGE) -> int:
    if (type(value) is int or is_number(value)) and least <= value <= most and value == int(value):
        return int(value)
    if most != _HUGE:
        span = f"from {least:,} to {most:,}"
    elif is_number(value) and value > most:
        raise InputError(f"{name} is too large: {shown(value)}")
    else:
        span = f"of at least {least:,}"
    raise InputError(f"{name} must be a whole number {span}, not {shown(value)}")


def hundredths(name: str, value: Any, least: int, most: int) -> int:
    """A number with at most two decimals, times 100."""
    if is_number(value) and least <= value <= most:
        scaled = Fraction(str(value if isinstance(value, Decimal | int) else float(value))) * 100
        if abs(scaled - round(scaled)) < 1e-4:
            return round(scaled)
    raise InputError(
        f"{name} must be a number from {least:,} to {most:,}, in hundredths, not {shown(value)}"
    )


def switch(name: str, value: Any) -> bool:
    if isinstance(value, bool | np.bool_):
        return bool(value)
    raise InputError(f"{name} must be True or False, not {shown(value)}")


def one_of(name: str, value: object, choices: Iterable[str]) -> str:
    choices = list(choices)
    if isinstance(value, str) and value in choices:
        return value
    raise InputError(
        f"{name} must be one of {', '.join(choices)}, not {shown(value)}"
        + did_you_mean(value, choices)
    )


def named(kind: str, name: str, choices: Iterable[str]) -> str:
    """The choice that `name` spells, whatever its case, spaces, hyphens and underscores."""
    choices = list(choices)
    for choice in choices:
        if _letters(choice) == _letters(name):
            return choice
    hint = did_you_mean(name, choices) or f"; choose from {', '.join(choices)}"
    raise InputError(f"unknown {kind} {shown(name)}{hint}")


def did_you_mean(word: object, choices: Iterable[str]) -> str:
    close = difflib.get_close_matches(str(word).lower()[:80], list(choices), n=1)
    return f"; did you mean {close[0]!r}?" if close else ""


def shown(value: object) -> str:
    text = str(value) if isinstance(value, Decimal) else repr(value)
    return text if len(text) <= 60 else text[:57] + "..."


def first_few(values: Iterable[Any], most: int) -> list[Any]:
    """At most one too many: enough to refuse a huge range without building it."""
    return list(itertools.islice(values, most + 1))


def checked_bets(bets: Iterable[int] | int) -> tuple[int, ...]:
    listed: list[Any] = [bets]
    if isinstance(bets, Iterable) and not isinstance(bets, str):
        listed = first_few(bets, MAX_AMOUNTS)
    if not 1 <= len(listed) <= MAX_AMOUNTS:
        raise InputError(f"bets must hold 1 to {MAX_AMOUNTS:,} amounts, not {shown(bets)}")
    amounts = tuple(whole("each of bets", bet, 0, MAX_BET) for bet in listed)
    if not any(amounts):
        raise InputError("bets needs an amount above 0, which only sits the round out")
    return amounts


def smallest_stake(bets: Iterable[int]) -> int:
    """The least that a round can be played for."""
    return min(bet for bet in bets if bet)


def ten_counts(unseen: Any) -> list[int]:
    listed = not isinstance(unseen, str | Mapping | Set) and isinstance(unseen, Iterable)
    if not listed or len(counts := first_few(unseen, 10)) != 10:
        raise InputError(
            f"unseen must list ten counts, ace first and ten-values last, not {shown(unseen)}"
        )
    return [whole("each count in unseen", count, 0, 10**6) for count in counts]


class MissingExtraError(ImportError):
    """A feature needs packages that the plain install leaves out."""


def require(extra: str, purpose: str, *modules: str) -> None:
    for module in modules:
        try:
            found = importlib.util.find_spec(module) is not None
        except ImportError:
            found = False
        if not found:
            raise MissingExtraError(
                f'{purpose} needs {module}; in the bjenv checkout, run: pip install ".[{extra}]"'
            )


def _letters(name: str) -> str:
    return "".join(char for char in name.lower() if char not in " \t-_")
