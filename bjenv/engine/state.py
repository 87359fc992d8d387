"""The full state of a table, as NumPy structured types that kernels read and write.

This includes what players may not see. Money is in hundredths of a chip. `Rules` imports this
module, so it must not load Numba.
"""

from typing import Any

import numpy as np

MAX_SEATS, MAX_HANDS, MAX_DECKS = 7, 4, 8
MAX_CARDS = 52 * MAX_DECKS
CHIP = 100
CACHE_LINE = 64  # bytes

# The actions. Those from FIRST_BET on are bets, and the first PLAY_MOVES play a hand.
STAND, HIT, DOUBLE, SPLIT, SURRENDER, INSURE, DECLINE, FIRST_BET = range(8)
PLAY_MOVES = SURRENDER + 1
NUM_MOVES = FIRST_BET  # including the two insurance decisions
# The phases of a round.
BETTING, INSURING, PLAYING, SETTLED = range(4)


def record(**fields: Any) -> np.dtype[np.void]:
    """Return an aligned structured type. An array field is given as (type, shape)."""
    return np.dtype(list(fields.items()), align=True)


def field_offset(dtype: Any, field: str) -> int:
    return int(dtype.fields[field][1])


RULES = record(  # only the rulebook reads these
    hit_soft_17="?",
    naturals="?",
    blackjack_pays="u1",  # hundredths of the bet
    ties_lose="?",
    double_from="u1",  # the range of totals that may be doubled
    double_to="u1",
    double_soft="?",
    double_after_split="?",
    max_hands="u1",
    split_by_rank="?",
    resplit_aces="?",
    hit_split_aces="?",
    surrender="?",
    surrender_early="?",
    surrender_to_ace="?",
    peek="?",
    insurance="?",
    original_bets_only="?",
)

SHOE = record(
    key="u8",  # the order of shoe number n depends on the key and n alone
    number="u8",  # how many shuffles there have been
    rng_state="u8",  # the state of the random number generator
    size="u2",  # the number of cards in a full shoe
    cut="u2",  # a shuffle is due once this many cards are dealt
    # Four indexes divide `cards`: the discards are [:round_start], the cards on the table are
    # [round_start:dealt], those shuffled and ready to deal are [dealt:ready], and those not yet
    # shuffled are [ready:end].
    round_start="u2",
    dealt="u2",
    ready="u2",
    end="u2",  # above `size` if the shoe ran out and the discards were appended
    exhausted="?",  # whether the discards ran out too, which voids the round
    unseen_by_value=("u2", 11),  # [value], so index 0 is unused; a face-down card is unseen
    cards=("u1", 2 * MAX_CARDS),
)

_HAND = record(
    row="u1",  # see hands.py
    size="u1",  # the number of cards
    total="u1",  # the final total if the hand ends here; see rulebook.py
    doubled="?",
    won="i2",  # hundredths of the seat's bet, once settled
    cards=("u1", 22),
)

_SEAT = record(
    chips="i8",  # not counting the stakes
    bet="i8",  # 0 sits the round out
    staked="i8",  # the bet, with doubles, splits and insurance
    won="i8",  # the round's net result, once settled
    luck="i8",  # this round's control variate, if value estimates are given; see luck.py
    unlimited="?",  # whether it can afford any bet
    insured="?",
    skips_luck="?",  # whether its luck is left unmeasured, as nobody will read it
    stand_in="?",  # whether it sits out, but is dealt a hand that draws as the dealer does
    hand_count="u1",
    hands=(_HAND, MAX_HANDS),
)


def _table_type(max_seats: int) -> np.dtype[np.void]:
    fields = {
        "shoe": SHOE,
        "rules": RULES,
        "phase": "u1",
        "seat_count": "u1",
        "turn": "u1",  # the seat that must move
        "active_hand": "u1",
        "moves": "u1",  # the legal moves of that seat, as bits
        "hole": "u1",  # the face-down card, if there is one
        "dealer": _HAND,  # the dealer's face-up cards
        "seats": (_SEAT, (max_seats,)),  # NumPy 1 would drop an axis given as a plain 1
    }
    # The size is an odd number of cache lines. Each table in an array then starts a line, and
    # the tables spread over all of the cache's sets.
    padding = (CACHE_LINE - record(**fields).itemsize) % (2 * CACHE_LINE)
    return record(**fields, padding=("u1", (padding,)))


# The same code serves both types. For a single seat, the compiler removes its loops over the seats.
SINGLE_SEAT_TABLE, MULTI_SEAT_TABLE = _table_type(1), _table_type(MAX_SEATS)
