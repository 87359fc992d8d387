"""What the rules allow and what they pay, as pure functions of a `RULES` record.

No other module reads a rule, so the engine, the simulator and the solver cannot disagree. `up` is
the value of the dealer's up card. A *final total* is a hand's total, or else BUST, NATURAL or
SURRENDERED.
"""

import numpy as np

from bjenv.engine.hands import (
    ACE,
    BUST,
    SOFT,
    SOFT_ROWS,
    TEN,
    TOTAL,
    card_rank,
    card_value,
    row_total,
)
from bjenv.engine.jit import Record, as_int64, inlined
from bjenv.engine.state import CHIP, DECLINE, DOUBLE, HIT, INSURE, SPLIT, STAND, SURRENDER

# Sets of moves are bit masks.
ONLY_STAND = 1 << STAND
HIT_OR_STAND = 1 << STAND | 1 << HIT
PAID_MOVES = 1 << DOUBLE | 1 << SPLIT  # these need a second stake
INSURANCE_MOVES = 1 << INSURE | 1 << DECLINE

NATURAL, SURRENDERED = BUST + 1, BUST + 2  # a natural is a blackjack, which beats 21
_DEALER_DRAWS = np.array([TOTAL < 17, TOTAL < 17])  # [hit_soft_17, row]
_DEALER_DRAWS[1, SOFT_ROWS + 17] = True


def _outcome(ties_lose: bool, player: int, dealer: int) -> int:
    """Return 1 if the player's final total wins, -1 if it loses, and 0 for a push."""
    if player == BUST:
        return -1
    if dealer == BUST or player > dealer:
        return 1
    return -1 if player < dealer or ties_lose else 0


# [ties_lose, the player's final total, the dealer's]. A look-up has no branch to mispredict.
_OUTCOMES = np.fromfunction(np.vectorize(_outcome), (2, NATURAL + 1, NATURAL + 1)).astype(np.int8)


@inlined
def has_hole_card(rules: Record) -> bool:
    """Return whether the dealer's second card is dealt before the players move."""
    return bool(rules.peek)


@inlined
def natural_card(rules: Record, first: int) -> int:
    """Return the value that makes a natural with the value `first`, or 0 if none does."""
    return ACE + TEN - first if rules.naturals and first in (ACE, TEN) else 0


@inlined
def offers_insurance(rules: Record, up: int) -> bool:
    return bool(up == ACE and rules.insurance and rules.naturals)


@inlined
def ends_before_play(rules: Record, dealer: int) -> bool:
    """Return whether a peek ends the round, given the final total of the dealer's two cards.

    With early surrender the dealer does not peek, and a natural takes original bets only. That has
    the same expected value as offering surrender before the peek.
    """
    return bool(dealer == NATURAL and rules.peek and not rules.surrender_early)


@inlined
def refunds_added_stakes(rules: Record, dealer: int) -> bool:
    """Return whether this final total of the dealer's takes only the original bet, after play."""
    return bool(
        dealer == NATURAL and (rules.surrender_early if rules.peek else rules.original_bets_only)
    )


@inlined
def peeked_card(rules: Record, up: int) -> int:
    """Return the value that the dealer peeks for under this up card, or 0."""
    return natural_card(rules, up) if ends_before_play(rules, NATURAL) else 0


@inlined
def refund_card(rules: Record, up: int) -> int:
    """Return the value of the dealer's second card that refunds doubles and splits, or 0."""
    return natural_card(rules, up) if refunds_added_stakes(rules, NATURAL) else 0


@inlined
def waits_for_dealer(total: int) -> bool:
    """Return whether the dealer must play to settle a final total: not if it is above 21."""
    return total < BUST


@inlined
def dealer_draws(rules: Record, row: int) -> bool:
    return bool(_DEALER_DRAWS[np.uint8(rules.hit_soft_17), row])


@inlined
def is_pair(rules: Record, first: int, second: int) -> bool:
    """Return whether two cards count as a pair. They are whole card bytes, not values."""
    if rules.split_by_rank:
        return card_rank(first) == card_rank(second)
    return card_value(first) == card_value(second)


@inlined
def max_hands(rules: Record) -> int:
    return as_int64(rules.max_hands)


@inlined
def opening_moves(
    rules: Record, row: int, up: int, pair: bool, hands: int, split_aces: bool
) -> int:
    """Return the legal moves of a two-card hand, as bits, if the seat can afford them all.

    `hands` is how many hands the seat has, and `split_aces` whether they come from split aces.
    """
    total = TOTAL[row]
    # `&` and `|` replace `and` and `or` here, because the processor cannot predict a pair.
    may_split: bool = pair & (hands < max_hands(rules)) & (rules.resplit_aces | (not split_aces))
    moves = ONLY_STAND | may_split << SPLIT
    if total >= 21 or (split_aces and not rules.hit_split_aces):
        return moves
    moves |= 1 << HIT
    if (
        rules.double_from <= total <= rules.double_to
        and (rules.double_soft or not SOFT[row])
        and (hands == 1 or rules.double_after_split)
    ):
        moves |= 1 << DOUBLE
    if rules.surrender and hands == 1 and (rules.surrender_to_ace or up != ACE):
        moves |= 1 << SURRENDER
    return moves


@inlined
def later_moves(row: int) -> int:
    """Return the legal moves of a hand of three or more cards, as bits."""
    return HIT_OR_STAND if TOTAL[row] < 21 else ONLY_STAND


@inlined
def opening_total(rules: Record, row: int) -> int:
    """Return the final total of an unsplit hand of two cards."""
    total = row_total(row)
    return NATURAL if total == 21 and rules.naturals else total


@inlined
def payoff(rules: Record, player: int, dealer: int) -> int:
    """Return the hundredths won for each chip staked, given the two final totals."""
    if player == SURRENDERED:
        return -CHIP if dealer == NATURAL and not rules.surrender_early else -CHIP // 2
    outcome = as_int64(_OUTCOMES[np.uint8(rules.ties_lose), player, dealer])
    return as_int64(rules.blackjack_pays) if player == NATURAL and outcome > 0 else outcome * CHIP


@inlined
def insurance_payoff(dealer: int) -> int:
    """Return the hundredths that insurance wins for each chip of the main bet."""
    return CHIP if dealer == NATURAL else -CHIP // 2
