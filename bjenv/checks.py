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

_HUGE = 2**63 - 1


class InputError(ValueError):
    """What the caller gave cannot be used. Any other `ValueError` is a fault of ours."""


def is_number(value: object) -> bool:
    if isinstance(value, Decimal):
        return value.is_finite()
    return isinstance(value, numbers.Real) and not isinstance(value, bool) and value == value


def integer(name: str, value: Any, least: int, most: int = _HUGE) -> int:
    if (type(value) is int or is_number(value)) and least <= value <= most and value == int(value):
        return int(value)
    if most != _HUGE:
        span = f"from {least:,} to {most:,}"
    elif is_number(value) and value > most:
        raise InputError(f"{name} is too large: {short_repr(value)}")
    else:
        span = f"of at least {least:,}"
    raise InputError(f"{name} must be a whole number {span}, not {short_repr(value)}")


def hundredths(name: str, value: Any, least: int, most: int) -> int:
    """A number with at most two decimals, times 100."""
    if is_number(value) and least <= value <= most:
        scaled = Fraction(str(value if isinstance(value, Decimal | int) else float(value))) * 100
        if abs(scaled - round(scaled)) < 1e-4:
            return round(scaled)
    raise InputError(
        f"{name} must be a number from {least:,} to {most:,}, in hundredths, "
        f"not {short_repr(value)}"
    )


def boolean(name: str, value: Any) -> bool:
    if isinstance(value, bool | np.bool_):
        return bool(value)
    raise InputError(f"{name} must be True or False, not {short_repr(value)}")


def one_of(name: str, value: object, choices: Iterable[str]) -> str:
    choices = list(choices)
    if isinstance(value, str) and value in choices:
        return value
    raise InputError(
        f"{name} must be one of {', '.join(choices)}, not {short_repr(value)}"
        + did_you_mean(value, choices)
    )


def match_name(kind: str, name: str, choices: Iterable[str]) -> str:
    """The choice that `name` spells, whatever its case, spaces, hyphens and underscores."""
    choices = list(choices)
    for choice in choices:
        if _letters(choice) == _letters(name):
            return choice
    hint = did_you_mean(name, choices) or f"; choose from {', '.join(choices)}"
    raise InputError(f"unknown {kind} {short_repr(name)}{hint}")


def did_you_mean(word: object, choices: Iterable[str]) -> str:
    close = difflib.get_close_matches(str(word).lower()[:80], list(choices), n=1)
    return f"; did you mean {close[0]!r}?" if close else ""


def short_repr(value: object) -> str:
    text = str(value) if isinstance(value, Decimal) else repr(value)
    return text if len(text) <= 60 else text[:57] + "..."


def take_bounded(values: Iterable[Any], most: int) -> list[Any]:
    """At most one too many: enough to refuse a huge range without building it."""
    return list(itertools.islice(values, most + 1))


def card_counts(unseen: Any) -> list[int]:
    listed = not isinstance(unseen, str | Mapping | Set) and isinstance(unseen, Iterable)
    if not listed or len(counts := take_bounded(unseen, 10)) != 10:
        raise InputError(
            f"unseen must list ten counts, ace first and ten-values last, not {short_repr(unseen)}"
        )
    return [integer("each count in unseen", count, 0, 10**6) for count in counts]


class MissingExtraError(ImportError):
    """A feature needs packages that the plain install leaves out."""


def require_extra(extra: str, purpose: str, *modules: str) -> None:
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
