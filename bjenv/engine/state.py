"""The table's full state, as NumPy records. Money is in hundredths of a chip."""

from typing import Any

import numpy as np

MAX_SEATS, MAX_HANDS, MAX_DECKS = 7, 4, 8
MAX_CARDS = 52 * MAX_DECKS
CHIP = 100

STAND, HIT, DOUBLE, SPLIT, SURRENDER, INSURE, DECLINE, FIRST_BET = range(8)
PLAY_MOVES = SURRENDER + 1
BETTING, INSURING, PLAYING, SETTLED = range(4)


def record(**fields: Any) -> np.dtype[np.void]:
    return np.dtype(list(fields.items()), align=True)


def offset_of(dtype: Any, field: str) -> int:
    return int(dtype.fields[field][1])


RULES = record(  # only the rulebook reads these
    hit_soft_17="?",
    naturals="?",
    blackjack_pays="u1",  # hundredths of the bet
    ties_lose="?",
    double_from="u1",  # the totals that may be doubled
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
    number="u8",
    random="u8",
    size="u2",
    cut="u2",
    # Positions in `cards`: discards | round_start | table | dealt | shuffled | ready | rest | end
    round_start="u2",
    dealt="u2",
    ready="u2",
    end="u2",  # past `size` once the discards have been put back in
    exhausted="?",
    unseen_by_value=("u2", 11),  # [value], so the first is spare; a face-down card is unseen
    cards=("u1", 2 * MAX_CARDS),
)

HAND = record(
    row="u1",
    size="u1",
    doubled="?",
    surrendered="?",
    won="i2",  # hundredths of the seat's bet, once settled
    cards=("u1", 22),
)

SEAT = record(
    chips="i8",  # not counting the stakes
    bet="i8",  # 0 sits the round out
    staked="i8",
    won="i8",
    luck="i8",  # of this round, if the steps are given guesses: see luck.py
    unlimited="?",
    insured="?",
    stand_in="?",  # with no bet, it is dealt a hand all the same, which draws as the dealer's does
    hand_count="u1",
    hands=(HAND, MAX_HANDS),
)

TABLE = record(
    shoe=SHOE,
    rules=RULES,
    phase="u1",
    seat_count="u1",
    turn="u1",  # the seat that must move
    active_hand="u1",
    moves="u1",  # open to the seat whose turn it is, as bits
    hole="u1",  # the face-down card, if there is one
    dealer=HAND,  # the dealer's face-up cards
    seats=(SEAT, MAX_SEATS),
    padding=("u1", 40),
)
# Laid on cache lines, a table is stepped with four of them and not six: a tenth faster.
CACHE_LINE = 64
assert TABLE.itemsize % CACHE_LINE == 0, "mend the padding"
