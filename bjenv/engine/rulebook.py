"""What the rules allow and what they pay, as pure functions of a `RULES` record.

No other module reads a rule, so the engine, the simulator and the solver cannot disagree. `up` is
the value of the dealer's up card. A *final total* is a hand's total, or BUST, or NATURAL.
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

NATURAL = 23  # the final total of a blackjack, which beats 21; BUST is 22
_DEALER_DRAWS = np.array([TOTAL < 17, TOTAL < 17])  # [hit_soft_17, row]
_DEALER_DRAWS[1, SOFT_ROWS + 17] = True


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
    """Return whether insurance is offered against this up card."""
    return bool(up == ACE and rules.insurance and rules.naturals)


@inlined
def ends_before_play(rules: Record, dealer: int) -> bool:
    """Return whether a peek ends the round, given the final total of the dealer's two cards.

    With early surrender the dealer does not peek, and a natural takes original bets only. That has
    the same expected value as offering surrender before the peek.
    """
    return bool((dealer == NATURAL) & rules.peek & (not rules.surrender_early))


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
def waits_for_dealer(total: int, surrendered: bool) -> bool:
    """Return whether the dealer must play to settle a hand: not a bust, natural or surrender."""
    return (total < BUST) & (not surrendered)


@inlined
def dealer_draws(rules: Record, row: int) -> bool:
    """Return whether the dealer hits a hand in this row."""
    return bool(_DEALER_DRAWS[np.uint8(rules.hit_soft_17), row])


@inlined
def is_pair(rules: Record, first: int, second: int) -> bool:
    """Return whether two cards count as a pair. They are whole card bytes, not values."""
    if rules.split_by_rank:
        return card_rank(first) == card_rank(second)
    return card_value(first) == card_value(second)


@inlined
def max_hands(rules: Record) -> int:
    """Return the most hands that a seat may split to."""
    return as_int64(rules.max_hands)


@inlined
def opening_moves(
    rules: Record, row: int, up: int, pair: bool, hands: int, split_aces: bool
) -> int:
    """Return the legal moves of a two-card hand, as bits, if the seat can afford them all.

    `hands` is how many hands the seat has, and `split_aces` whether they come from split aces.
    """
    total = TOTAL[row]
    unsplit = hands == 1
    # `&` and `|` replace `and` and `or`, because a mispredicted branch costs more than they do.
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
    """Return the legal moves of a hand of three or more cards, as bits."""
    return HIT_OR_STAND if TOTAL[row] < 21 else ONLY_STAND


@inlined
def opening_total(rules: Record, row: int) -> int:
    """Return the final total of an unsplit hand of two cards."""
    total = row_total(row)
    return NATURAL if (total == 21) & rules.naturals else total


@inlined
def final_total(rules: Record, row: int, size: int, hands: int) -> int:
    """Return the final total of a hand of `size` cards, at a seat that has `hands` hands."""
    return opening_total(rules, row) if size == 2 and hands == 1 else row_total(row)


@inlined
def payoff(rules: Record, player: int, dealer: int) -> int:
    """Return the hundredths won for each chip staked, given the two final totals."""
    dealer = 0 if dealer == BUST else dealer
    player = -1 if player == BUST else player
    win = as_int64(rules.blackjack_pays) if player == NATURAL else CHIP
    loses: bool = (player < dealer) | ((player == dealer) & rules.ties_lose)
    return win * (player > dealer) - CHIP * loses


@inlined
def surrender_payoff(rules: Record, dealer: int) -> int:
    """Return the hundredths won for each chip surrendered, given the dealer's final total."""
    return -CHIP if dealer == NATURAL and not rules.surrender_early else -CHIP // 2


@inlined
def insurance_payoff(dealer: int) -> int:
    """Return the hundredths that insurance wins for each chip of the main bet."""
    return CHIP if dealer == NATURAL else -CHIP // 2
