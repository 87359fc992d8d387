"""The names of moves and phases, and conversions between names, numbers and bit masks."""

from collections.abc import Iterable
from enum import IntEnum

from bjenv import checks


class Action(IntEnum):
    """The first seven actions of the environment. Action 7 + i bets `bets[i]`.

    Attributes:
        STAND: Take no more cards.
        HIT: Take a card.
        DOUBLE: Double the bet, and take exactly one more card.
        SPLIT: Play a pair as two hands, each with the original bet.
        SURRENDER: Give up the hand and half the bet.
        INSURE: Stake half the bet on the dealer having blackjack.
        DECLINE: Decline insurance.
    """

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
    """Return the number of a move that is given by name, by number or as an `Action`."""
    if isinstance(move, str):
        return MOVES.index(checks.match_name("move", move, MOVES))
    return checks.integer("a move", move, 0, len(MOVES) - 1)


def move_bits(moves: Iterable[str | int]) -> int:
    """Return the bit mask for moves, as names or numbers, or for an action mask of any length."""
    items: list[str | int] = [moves] if isinstance(moves, str) else list(moves)
    # A list of moves repeats none, and the envs' masks are arrays with elements of one byte.
    is_binary = all(entry in (0, 1) for entry in items)
    if is_binary and (len(items) > len(set(items)) or getattr(moves, "itemsize", 0) == 1):
        items = [move for move, is_legal in enumerate(items[: len(MOVES)]) if is_legal]
    return sum({1 << move_number(move) for move in items})


def move_names(bits: int) -> tuple[str, ...]:
    """Return the names of the moves in a bit mask."""
    return tuple(name for move, name in enumerate(MOVES) if bits >> move & 1)
