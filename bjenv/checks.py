"""Argument checks, whose errors name the argument and the values that it allows."""

import contextlib
import difflib
import importlib.util
import itertools
import numbers
from collections.abc import Iterable, Iterator, Mapping, Set
from decimal import Decimal
from fractions import Fraction
from typing import Any

import numpy as np

_MAX_INT64 = 2**63 - 1


class InputError(ValueError):
    """The caller's input is invalid. Any other `ValueError` is a bug in bjenv."""


class MissingExtraError(ImportError):
    """A feature needs optional packages that are not installed."""


def is_number(value: object) -> bool:
    """Return whether the value is a real number or a finite `Decimal`, and not a bool or NaN."""
    if isinstance(value, Decimal):
        return value.is_finite()
    # Only NaN differs from itself. `math.isnan` would overflow on a huge integer.
    return isinstance(value, numbers.Real) and not isinstance(value, bool) and value == value


def integer(name: str, value: Any, low: int, high: int = _MAX_INT64) -> int:
    """Return the value as an int. It must be a whole number from `low` to `high`, inclusive."""
    if (type(value) is int or is_number(value)) and low <= value <= high and value == int(value):
        return int(value)
    if high != _MAX_INT64:
        allowed = f"from {low:,} to {high:,}"
    elif is_number(value) and value > high:
        raise InputError(f"{name} is too large: {short_repr(value)}")
    else:
        allowed = f"of at least {low:,}"
    raise InputError(f"{name} must be a whole number {allowed}, not {short_repr(value)}")


def number(name: str, value: Any, low: int, high: int) -> float:
    """Return the value as a float. It must be a number from `low` to `high`, inclusive."""
    if is_number(value) and low <= value <= high:
        return float(value)
    raise InputError(f"{name} must be a number from {low:,} to {high:,}, not {short_repr(value)}")


def hundredths(name: str, value: Any, low: int, high: int) -> int:
    """Return the value times 100. It must be from `low` to `high`, with at most two decimals."""
    if is_number(value) and low <= value <= high:
        scaled = Fraction(str(value if isinstance(value, Decimal | int) else float(value))) * 100
        if abs(scaled - round(scaled)) < 1e-4:
            return round(scaled)
    raise InputError(
        f"{name} must be a number from {low:,} to {high:,}, in hundredths, not {short_repr(value)}"
    )


def boolean(name: str, value: Any) -> bool:
    """Return the value as a bool. It must be Python's or NumPy's, and not merely truthy."""
    if isinstance(value, bool | np.bool_):
        return bool(value)
    raise InputError(f"{name} must be True or False, not {short_repr(value)}")


def one_of(name: str, value: object, choices: Iterable[str]) -> str:
    """Return the value, which must be exactly one of the choices."""
    choices = list(choices)
    if isinstance(value, str) and value in choices:
        return value
    raise InputError(
        f"{name} must be one of {', '.join(choices)}, not {short_repr(value)}"
        + did_you_mean(value, choices)
    )


@contextlib.contextmanager
def located(place: str, hint: str = "") -> Iterator[None]:
    """Put any place before the message of an `InputError`, and any hint after it."""
    try:
        yield
    except InputError as error:
        message = f"{place}: {error}" if place else str(error)
        if hint and message.endswith("?"):  # "did you mean ...?" has ended the sentence
            message += f" {hint[0].upper()}{hint[1:]}"
        elif hint:
            message += f"; {hint}"
        raise InputError(message) from None


def match_name(kind: str, name: str, choices: Iterable[str]) -> str:
    """Return the choice that `name` spells, ignoring case, spaces, hyphens and underscores."""
    choices = list(choices)
    for choice in choices:
        if _without_separators(choice) == _without_separators(name):
            return choice
    hint = did_you_mean(name, choices) or f"; choose from {', '.join(choices)}"
    raise InputError(f"unknown {kind} {short_repr(name)}{hint}")


def card_counts(unseen: Any) -> list[int]:
    """Return an `unseen` argument as a list. It must hold a count for each of the ten values."""
    is_ordered = isinstance(unseen, Iterable) and not isinstance(unseen, str | Mapping | Set)
    counts = take_bounded(unseen, 10) if is_ordered else []
    if len(counts) != 10:
        raise InputError(
            f"unseen must list ten counts, ace first and ten-values last, not {short_repr(unseen)}"
        )
    return [integer("each count in unseen", count, 0, 10**6) for count in counts]


def require_extra(extra: str, purpose: str, *modules: str) -> None:
    """Raise a `MissingExtraError` that names the extra, unless all the modules are installed."""
    for module in modules:
        try:
            found = importlib.util.find_spec(module) is not None
        except ImportError:
            found = False
        if not found:
            raise MissingExtraError(
                f'{purpose} needs {module}; in the bjenv checkout, run: pip install ".[{extra}]"'
            )


def take_bounded(values: Iterable[Any], limit: int) -> list[Any]:
    """Return at most `limit + 1` items, so that a huge iterable is refused without being built."""
    return list(itertools.islice(values, limit + 1))


def did_you_mean(word: object, choices: Iterable[str]) -> str:
    """Return an ending for an error message that suggests the closest choice, or ""."""
    close = difflib.get_close_matches(str(word).lower()[:80], list(choices), n=1)
    return f"; did you mean {close[0]!r}?" if close else ""


def short_repr(value: object) -> str:
    """Return the value's repr, shortened to fit in an error message."""
    text = str(value) if isinstance(value, Decimal) else repr(value)
    return text if len(text) <= 60 else text[:57] + "..."


def _without_separators(name: str) -> str:
    return "".join(char for char in name.lower() if char not in " \t-_")
