"""What the rules allow and pay. No other module reads a rule: all ask here."""

import numpy as np

from bjenv.engine.hands import ACE, BUST, SOFT, SOFT_ROWS, TEN, TOTAL, rank_of, total_of, value_of
from bjenv.engine.jit import Record, as_int64, inlined
from bjenv.engine.state import CHIP, DECLINE, DOUBLE, HIT, INSURE, SPLIT, STAND, SURRENDER

# Sets of moves are bit masks.
ONLY_STAND = 1 << STAND
HIT_OR_STAND = 1 << STAND | 1 << HIT
PAID_MOVES = 1 << DOUBLE | 1 << SPLIT
INSURANCE_MOVES = 1 << INSURE | 1 << DECLINE

NATURAL = 23  # a final "total" that beats 21; BUST is 22
_DEALER_DRAWS = np.array([TOTAL < 17, TOTAL < 17])  # [hit_soft_17, row]
_DEALER_DRAWS[1, SOFT_ROWS + 17] = True


@inlined
def has_hole_card(rules: Record) -> bool:
    return bool(rules.peek)


@inlined
def natural_card(rules: Record, first: int) -> int:
    """The value that would make a natural with this one, or 0."""
    return ACE + TEN - first if rules.naturals and first in (ACE, TEN) else 0


@inlined
def offers_insurance(rules: Record, up: int) -> bool:
    return bool(up == ACE and rules.insurance and rules.naturals)


@inlined
def ends_before_play(rules: Record, dealer: int) -> bool:
    """Whether the dealer, whose first two cards have this final total, shows them at once.

    With early surrender the dealer does not look, and a natural takes original bets only. That is
    worth the same as asking before the peek.
    """
    return bool((dealer == NATURAL) & rules.peek & (not rules.surrender_early))


@inlined
def refunds_added_stakes(rules: Record, dealer: int) -> bool:
    """Whether this final total of the dealer's takes a seat's first bet alone, after its play."""
    return bool(
        dealer == NATURAL and (rules.surrender_early if rules.peek else rules.original_bets_only)
    )


@inlined
def peeked_card(rules: Record, up: int) -> int:
    """The value that the dealer looks for under this card before play, or 0."""
    return natural_card(rules, up) if ends_before_play(rules, NATURAL) else 0


@inlined
def refund_card(rules: Record, up: int) -> int:
    """The value that, beside this card, would give doubles and splits their stakes back, or 0."""
    return natural_card(rules, up) if refunds_added_stakes(rules, NATURAL) else 0


@inlined
def waits_for_dealer(total: int, surrendered: bool) -> bool:
    """Whether the dealer must draw on to settle a hand. A natural's total is above BUST."""
    return (total < BUST) & (not surrendered)


@inlined
def dealer_draws(rules: Record, row: int) -> bool:
    return bool(_DEALER_DRAWS[np.uint8(rules.hit_soft_17), row])


@inlined
def is_pair(rules: Record, first: int, second: int) -> bool:
    if rules.split_by_rank:
        return rank_of(first) == rank_of(second)
    return value_of(first) == value_of(second)


@inlined
def max_hands(rules: Record) -> int:
    return as_int64(rules.max_hands)


@inlined
def opening_moves(
    rules: Record, row: int, up: int, pair: bool, hands: int, split_aces: bool
) -> int:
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
    split = pair & (hands < max_hands(rules)) & (rules.resplit_aces | (not split_aces))
    surrender = hit & unsplit & rules.surrender & (rules.surrender_to_ace | (up != ACE))
    moves: int = hit * (1 << HIT) | double * (1 << DOUBLE) | split * (1 << SPLIT)
    return ONLY_STAND | moves | int(surrender) << SURRENDER


@inlined
def later_moves(row: int) -> int:
    """The moves open to a hand of three cards or more."""
    return HIT_OR_STAND if TOTAL[row] < 21 else ONLY_STAND


@inlined
def opening_total(rules: Record, row: int) -> int:
    """The final total of an unsplit hand that keeps its two cards."""
    total = total_of(row)
    return NATURAL if (total == 21) & rules.naturals else total


@inlined
def final_total(rules: Record, row: int, size: int, hands: int) -> int:
    """The total with which a hand of `size` cards, one of a seat's `hands`, is settled."""
    return opening_total(rules, row) if size == 2 and hands == 1 else total_of(row)


@inlined
def payoff(rules: Record, player: int, dealer: int) -> int:
    """Hundredths won for each chip staked, between two final totals."""
    dealer = 0 if dealer == BUST else dealer
    player = -1 if player == BUST else player
    win = as_int64(rules.blackjack_pays) if player == NATURAL else CHIP
    loses: bool = (player < dealer) | ((player == dealer) & rules.ties_lose)
    return win * (player > dealer) - CHIP * loses


@inlined
def surrender_payoff(rules: Record, dealer: int) -> int:
    return -CHIP if dealer == NATURAL and not rules.surrender_early else -CHIP // 2


@inlined
def insurance_payoff(dealer: int) -> int:
    """Hundredths won for each chip of the main bet."""
    return CHIP if dealer == NATURAL else -CHIP // 2
