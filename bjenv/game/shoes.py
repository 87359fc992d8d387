"""Building the engine's tables, estimating a shoe's length, and stacking it."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from bjenv.checks import InputError, take_bounded
from bjenv.engine.jit import Array, Record
from bjenv.engine.shoe import NEW_CARDS
from bjenv.engine.state import CACHE_LINE, MAX_SEATS, MULTI_SEAT_TABLE, SINGLE_SEAT_TABLE
from bjenv.game.cards import Card, CardsLike, decode, parse_cards
from bjenv.game.rules import Rules, rules_record

CARDS_PER_ROUND = 5.4  # the average for one seat and the dealer
_TEN_VALUES = [Card(rank) for rank in ("10", "J", "Q", "K")]
_STRUCTURES: dict[int, Any] = {
    dtype.itemsize: np.ctypeslib.as_ctypes_type(dtype)  # type: ignore[arg-type]
    for dtype in (SINGLE_SEAT_TABLE, MULTI_SEAT_TABLE)
}


def new_tables(rules: Rules, count: int = 1, seats: int = 1) -> Array:
    """Return the engine's tables, with unlimited chips. Each still needs a key and a shuffle."""
    tables = _aligned_tables(count, seats)
    tables["seat_count"] = seats
    tables["seats"]["unlimited"] = True
    tables["rules"] = rules_record(rules)
    tables["shoe"]["size"] = 52 * rules.decks
    tables["shoe"]["cut"] = cut_card(rules)
    return tables


def copy_tables(tables: Array, count: int | None = None) -> Array:
    """Return a writable copy of tables, such as unpickled ones, or `count` copies of one table."""
    seats = 1 if tables.itemsize == SINGLE_SEAT_TABLE.itemsize else MAX_SEATS
    copy = _aligned_tables(count or len(tables), seats, np.empty)
    # NumPy would copy the records one field at a time.
    copy.view(np.uint8).reshape(len(copy), -1)[:] = tables.view(np.uint8).reshape(len(tables), -1)
    return copy


def python_table(tables: Array, index: int = 0) -> Record:
    """Return a table as a `ctypes` structure over the same memory.

    Python reads and writes its fields as attributes, several times faster than a NumPy record's.
    """
    size = tables.itemsize
    return _STRUCTURES[size].from_buffer(tables.view(np.uint8), index * size)


def cut_card(rules: Rules) -> int:
    """Return how many cards are dealt before a shuffle is due."""
    return round(rules.penetration * (52 * rules.decks))


def rounds_per_shoe(rules: Rules, seats: int = 1) -> float:
    """Estimate the mean number of rounds between shuffles."""
    cards = CARDS_PER_ROUND * (seats + 1) / 2  # the dealer takes about as many as a seat
    return 1 if shuffles_every_round(rules) else cut_card(rules) / cards + 0.5


def round_depths(rules: Rules) -> Array:
    """Estimate how many cards have been dealt before each round of a shoe, with one seat."""
    if shuffles_every_round(rules):
        return np.zeros(1)
    rounds = max(round(rounds_per_shoe(rules)), 2)
    return np.arange(rounds) * cut_card(rules) / (rounds - 0.5)


def shuffles_every_round(rules: Rules) -> bool:
    return cut_card(rules) <= 4  # no round takes fewer cards


def stacked_order(decks: int, cards: CardsLike) -> tuple[list[int], int]:
    """Return the bytes of a full shoe with these cards on top, and the number of those cards."""
    if np.iterable(cards) and not isinstance(cards, str):
        cards = [_unwrap_scalar(card) for card in take_bounded(cards, 52 * decks)]
    wanted = parse_cards(cards)
    # A 10 without a suit is a value, so a face card will do for it too.
    any_tens = {i for i, card in enumerate(wanted) if card == _TEN_VALUES[0]}
    remaining = Counter(int(code) for code in NEW_CARDS[: 52 * decks])
    top = [0] * len(wanted)
    # The most specific cards are picked first, so that a vaguer one cannot use up their only copy.
    for i in sorted(range(len(wanted)), key=lambda i: (not wanted[i].suit, i in any_tens)):
        codes = _first_available(remaining, _TEN_VALUES if i in any_tens else [wanted[i]])
        if not codes:
            raise InputError(f"cards holds more of {wanted[i]} than {decks} deck(s) have")
        top[i] = codes[i % len(codes)]  # varies the suits
        remaining[top[i]] -= 1
    return top + list(remaining.elements()), len(top)


def stack_shoe(shoe: Record, order: list[int], fixed: int) -> None:
    """Put a fresh shoe in this order. The engine will shuffle all but the first `fixed` cards."""
    shoe["cards"][: len(order)] = order
    shoe["ready"] = fixed


def _aligned_tables(count: int, seats: int, allocate: Any = np.zeros) -> Array:
    """Return new tables, each of which starts at the start of a cache line."""
    dtype = SINGLE_SEAT_TABLE if seats == 1 else MULTI_SEAT_TABLE
    size = count * dtype.itemsize
    memory: Array = allocate(size + CACHE_LINE, np.uint8)
    start = -memory.__array_interface__["data"][0] % CACHE_LINE
    return memory[start : start + size].view(dtype)


def _unwrap_scalar(card: Any) -> Any:
    """Undo Gymnasium's array conversion wrappers, which turn each number into an array."""
    return card.item() if isinstance(card, np.ndarray) and not card.ndim else card


def _first_available(remaining: Counter[int], options: Sequence[Card]) -> list[int]:
    """Return the remaining bytes that match the first option to have any."""
    for card in options:
        codes = [
            code
            for code, count in remaining.items()
            if count and decode(code).rank == card.rank and card.suit in ("", decode(code).suit)
        ]
        if codes:
            return codes
    return []
