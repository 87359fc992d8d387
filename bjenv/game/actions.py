"""The names of moves and phases, and conversions between names, numbers and bit masks."""

from collections.abc import Iterable
from enum import IntEnum

import numpy as np

from bjenv import checks
from bjenv.checks import InputError


class Action(IntEnum):
    """The first seven actions of the environment. Action 7 + i bets `bets[i]`."""

    STAND = 0
    HIT = 1
    DOUBLE = 2
    SPLIT = 3
    SURRENDER = 4
    INSURE = 5
    DECLINE = 6


MOVES = tuple(action.name.lower() for action in Action)
PHASES = ("bet", "insurance", "play", "settled")


def move_number(move: str | int) -> int:
    if isinstance(move, str):
        return MOVES.index(checks.match_name("move", move, MOVES))
    return checks.integer("a move", move, 0, len(MOVES) - 1)


def move_bits(legal: Iterable[str | int]) -> int:
    """Return the bit mask for an argument named `legal`."""
    if isinstance(legal, np.ndarray) and legal.ndim == 1 and legal.dtype in (np.bool_, np.int8):
        return sum(1 << int(move) for move in np.flatnonzero(legal[: len(MOVES)]))
    moves = list(legal) if isinstance(legal, Iterable) and not isinstance(legal, str) else [legal]
    # Plain numbers are refused, because [0, 1] could be two moves or a mask.
    if not all(isinstance(move, str | Action) for move in moves):
        raise InputError(
            "legal must be moves' names, Actions, or an action mask as a NumPy array of bool or "
            f"int8, not {checks.short_repr(legal)}"
        )
    return sum({1 << move_number(move) for move in moves})


def move_names(bits: int) -> tuple[str, ...]:
    return tuple(name for move, name in enumerate(MOVES) if bits >> move & 1)
