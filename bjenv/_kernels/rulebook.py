"""What the rules allow and pay. The engine, the simulator and the solver all ask here."""

import numpy as np

from bjenv._kernels.hands import BUST, SOFT, SOFT_ROWS, TOTAL, rank_of, value_of
from bjenv._kernels.jit import Record, inlined
from bjenv._kernels.state import CHIP, DOUBLE, HIT, SPLIT, STAND, SURRENDER

# Sets of moves are bit masks.
ONLY_STAND = 1 << STAND
HIT_OR_STAND = 1 << STAND | 1 << HIT
PAID_MOVES = 1 << DOUBLE | 1 << SPLIT

NATURAL = 23  # a final "total" that beats 21; BUST is 22
DEALER_DRAWS = np.array([TOTAL < 17, TOTAL < 17])  # [hit_soft_17, row]
DEALER_DRAWS[1, SOFT_ROWS + 17] = True


@inlined
def dealer_draws(rules: Record, row: int) -> bool:
    return bool(DEALER_DRAWS[np.uint8(rules.hit_soft_17), row])


@inlined
def is_pair(rules: Record, first: int, second: int) -> bool:
    if rules.split_by_rank:
        return rank_of(first) == rank_of(second)
    return value_of(first) == value_of(second)


@inlined
def opening_moves(rules: Record, row: int, pair: bool, hands: int, split_aces: bool) -> int:
    """The moves open to a hand of two cards, chips permitting.

    `&` and `|` stand in for `and` and `or`, because a mispredicted branch costs more.
    """
    total, unsplit = TOTAL[row], hands == 1
    hit = (total < 21) & (rules.hit_split_aces | (not split_aces))
    double = (
        hit
        & (unsplit | rules.double_after_split)
        & (rules.double_from <= total)
        & (total <= rules.double_to)
        & (rules.double_soft | (not SOFT[row]))
    )
    split = pair & (hands < rules.max_hands) & (rules.resplit_aces | (not split_aces))
    surrender = hit & unsplit & rules.surrender
    moves: int = hit * (1 << HIT) | double * (1 << DOUBLE) | split * (1 << SPLIT)
    return ONLY_STAND | moves | int(surrender) << SURRENDER


@inlined
def later_moves(row: int) -> int:
    """The moves open to a hand of three cards or more."""
    return HIT_OR_STAND if TOTAL[row] < 21 else ONLY_STAND


@inlined
def opening_total(rules: Record, row: int) -> int:
    """The final total of an unsplit hand that keeps its two cards."""
    total: int = TOTAL[row] + 0
    return NATURAL if (total == 21) & rules.naturals else total


@inlined
def payoff(rules: Record, player: int, dealer: int) -> int:
    """Hundredths won for each chip staked, between two final totals."""
    dealer = 0 if dealer == BUST else dealer
    player = -1 if player == BUST else player
    win: int = rules.blackjack_pays + 0 if player == NATURAL else CHIP
    loses: bool = (player < dealer) | ((player == dealer) & rules.ties_lose)
    return win * (player > dealer) - CHIP * loses


@inlined
def surrender_payoff(dealer: int) -> int:
    return -CHIP if dealer == NATURAL else -CHIP // 2


@inlined
def insurance_payoff(dealer: int) -> int:
    """Hundredths won for each chip of the main bet."""
    return CHIP if dealer == NATURAL else -CHIP // 2
