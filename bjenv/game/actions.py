"""The names of moves and phases."""

from collections.abc import Iterable
from enum import IntEnum

from bjenv import checks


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


def move_bits(moves: Iterable[str | int]) -> int:
    """From names or `Action`s, or from an action mask, which is longer than any list of moves."""
    listed: list[str | int] = [moves] if isinstance(moves, str) else list(moves)
    if len(listed) >= len(MOVES) and all(entry in (0, 1) for entry in listed):
        listed = [move for move in range(len(MOVES)) if listed[move]]
    return sum({1 << move_number(move) for move in listed})


def move_names(bits: int) -> tuple[str, ...]:
    return tuple(name for move, name in enumerate(MOVES) if bits >> move & 1)
