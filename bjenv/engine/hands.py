"""Cards as bytes, and hands as small numbers that look-up tables understand.

A card's bits are `ssffvvvv`: suit, face (10, J, Q, K) and value (1 to 10). No card is 0.

A hand's *row* is its line on a strategy chart: a hard total is its own row, then come one
row for bust, soft 11 to 21, and pairs of aces to tens.
"""

import numpy as np

from bjenv.engine.jit import as_int64, inlined

VALUE_BITS, RANK_BITS = 0x0F, 0x3F
FACE_SHIFT, SUIT_SHIFT = 4, 6
NO_CARD, ACE, TEN = 0, 1, 10

BUST = 22  # a row, and a total
SOFT_ROWS = 12  # plus the total
PAIR_ROWS = 33  # plus the value
ROWS = 44


def _row(hard_total: int, has_ace: bool) -> int:
    if has_ace and hard_total <= 11:
        return SOFT_ROWS + hard_total + 10
    return min(hard_total, BUST)


_CONTENTS = (  # (total with aces as 1, whether an ace counts as 11) of each row
    [(total, False) for total in range(BUST + 1)]
    + [(total, True) for total in range(1, 12)]
    + [(2 * value, value == ACE) for value in range(1, 11)]
)
TOTAL = np.array([hard + 10 * soft for hard, soft in _CONTENTS], np.uint8)  # [row]
SOFT = np.array([soft for _, soft in _CONTENTS])  # [row]
AFTER_CARD = np.array(  # [row, value]
    [[_row(hard + v, soft or v == ACE) for v in range(16)] for hard, soft in _CONTENTS], np.uint8
)
OPENING = AFTER_CARD[AFTER_CARD[0]]  # [first value, second value]
OPENING[range(1, 11), range(1, 11)] = range(PAIR_ROWS + 1, ROWS)


@inlined
def value_of(card: int) -> int:
    return card & VALUE_BITS


@inlined
def rank_of(card: int) -> int:
    return card & RANK_BITS


@inlined
def total_of(row: int) -> int:
    return as_int64(TOTAL[row])
