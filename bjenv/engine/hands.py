"""The encodings of cards and hands, the tables that add a card to a hand, and access to seats.

A card is one byte with the bits `ssffvvvv`: its suit, its face (0 to 3 for 10, J, Q and K) and its
value (1 for an ace, up to 10). The byte 0 means no card.

A hand is summarised by its *row*, which is its line on a strategy chart. Strategies, value
estimates and the tables below are all indexed by row:

    row         hand                        formula
    0 to 21     a hard total (0 is empty)   total
    22          bust                        BUST
    23 to 33    soft 11 to soft 21          SOFT_ROWS + total
    34 to 43    a pair of aces to tens      PAIR_ROWS + value

Soft 11 is a single ace. Two cards of the same value are in a pair's row whether or not the rules
let them be split, and a third card takes the hand back to a hard or soft row. For example,
`OPENING[8, 8]` is `PAIR_ROWS + 8`, and `AFTER_CARD[PAIR_ROWS + 8, 3]` is 19.
"""

import numpy as np

from bjenv.engine.jit import Record, as_int64, inlined

VALUE_BITS = 0x0F
_RANK_BITS = 0x3F  # the face and the value
FACE_SHIFT, SUIT_SHIFT = 4, 6
NO_CARD, ACE, TEN = 0, 1, 10

BUST = 22  # both the row and the total of every bust hand
SOFT_ROWS = 12
PAIR_ROWS = 33
ROWS = 44


def _row(hard_total: int, has_ace: bool) -> int:
    if has_ace and hard_total <= 11:
        return SOFT_ROWS + hard_total + 10
    return min(hard_total, BUST)


_ROW_HANDS = (  # [row]: (the total with aces as 1, whether an ace counts as 11)
    [(total, False) for total in range(BUST + 1)]
    + [(total, True) for total in range(1, 12)]
    + [(2 * value, value == ACE) for value in range(1, 11)]
)
TOTAL = np.array([hard + 10 * soft for hard, soft in _ROW_HANDS], np.uint8)  # [row]
SOFT = np.array([soft for _, soft in _ROW_HANDS])  # [row]
AFTER_CARD = np.array(  # [row, value]: the row after one more card. It is never a pair's row.
    [[_row(hard + v, soft or v == ACE) for v in range(16)] for hard, soft in _ROW_HANDS], np.uint8
)
OPENING = AFTER_CARD[AFTER_CARD[0]]  # [first value, second value]: the row of a two-card hand
OPENING[range(1, 11), range(1, 11)] = range(PAIR_ROWS + 1, ROWS)


@inlined
def card_value(card: int) -> int:
    """Return a card's value, from 1 for an ace to 10. It is 0 for NO_CARD."""
    return card & VALUE_BITS


@inlined
def card_rank(card: int) -> int:
    """Return a card without its suit. Unlike the value, this tells a king from a queen."""
    return card & _RANK_BITS


@inlined
def row_total(row: int) -> int:
    """Return the best total of a hand in this row, or BUST."""
    return as_int64(TOTAL[row])


@inlined
def seat_count(table: Record) -> int:
    """Return the number of seats in use. For a `SINGLE_SEAT_TABLE`, it is a constant."""
    return 1 if len(table.seats) == 1 else as_int64(table.seat_count)


@inlined
def current_seat(table: Record) -> Record:
    return table.seats[0 if len(table.seats) == 1 else table.turn]
