"""The fast loop: one seat with unlimited chips, and no record of who holds which card.

It shares the engine's shoe, rulebook and luck. A test shows that it settles the same shoes alike.
Results are in hundredths of the bet. `guesses` may be None, which leaves the luck out.

Many rounds in a row.
"""

import math

from agents.simulator.policy import choose_bet, choose_move, insures
from bjenv.engine import luck, rulebook
from bjenv.engine.count import counts
from bjenv.engine.hands import ACE, AFTER_CARD, BUST, NO_CARD, OPENING, TOTAL, total_of, value_of
from bjenv.engine.jit import Array, Record, as_int64, helper, inlined, kernel, not_inlined
from bjenv.engine.luck import LUCK_UNIT, SURRENDERED
from bjenv.engine.rulebook import ONLY_STAND
from bjenv.engine.shoe import begin_round, draw, reveal
from bjenv.engine.state import DOUBLE, HIT, MAX_HANDS, SPLIT, STAND, SURRENDER, record

ROUND_STATE = record(  # what a round keeps beside its local variables
    luck="i8",
    hole="u1",  # while it is face down
    hands="u1",  # this and the rest: after a split
    totals=("u1", MAX_HANDS),
    stakes=("u1", MAX_HANDS),
    first="u1",  # this and the rest: only where there are several seats
    second="u1",
    move="u1",
    total="u1",
    insured="?",
)


@inlined
def play_round(
    shoe: Record, rules: Record, policy: Record, estimates: Record, state: Record
) -> int:
    state.luck, state.hole = 0, NO_CARD
    first = deal(shoe, state, luck.deal_estimate(estimates, NO_CARD, 0))
    up = value_of(deal(shoe, state, luck.deal_estimate(estimates, first, 0)))
    second = deal(shoe, state, luck.deal_estimate(estimates, first, up))
    row = OPENING[value_of(first), value_of(second)]
    state.hole = hole = draw(shoe) if rulebook.has_hole_card(rules) else NO_CARD
    insured = rulebook.offers_insurance(rules, up) and insures(policy, shoe)
    add_peek_luck(shoe, rules, estimates, state, row, up, insured)
    total, move = rulebook.opening_total(rules, row), STAND
    peeked = rulebook.opening_total(rules, OPENING[up, value_of(hole)])
    if total < 21 and not rulebook.ends_before_play(rules, peeked):
        pair = rulebook.is_pair(rules, first, second)
        legal = rulebook.opening_moves(rules, row, up, pair, 1, False)
        move = choose_move(policy, shoe, row, up, legal)
        total = play_move(shoe, rules, policy, estimates, state, first, row, up, move)
    return finish_round(shoe, rules, estimates, state, up, move, total, insured)


@not_inlined
def watch_round(shoe: Record, rules: Record, state: Record) -> None:
    """A round that the seat sits out: a stand-in's hand is drawn as the dealer's is."""
    state.luck, state.hole = 0, NO_CARD
    first = value_of(deal(shoe, state, None))
    up = value_of(deal(shoe, state, None))
    row = OPENING[first, value_of(deal(shoe, state, None))]
    state.hole = draw(shoe) if rulebook.has_hole_card(rules) else NO_CARD
    total = rulebook.opening_total(rules, row)
    peeked = rulebook.opening_total(rules, OPENING[up, value_of(state.hole)])
    while rulebook.dealer_draws(rules, row) and not rulebook.ends_before_play(rules, peeked):
        row = AFTER_CARD[row, value_of(deal(shoe, state, None))]
        total = total_of(row)
    finish_round(shoe, rules, None, state, up, STAND, total, False)


@inlined
def play_move(
    shoe: Record,
    rules: Record,
    policy: Record,
    estimates: Record,
    state: Record,
    first: int,
    row: int,
    up: int,
    move: int,
) -> int:
    """Make any move with a hand that began with `first`, then follow the policy.

    Returns the final total, which after a split is the lowest of them.
    """
    if move == SPLIT:
        return _play_split(shoe, rules, policy, estimates, state, first, up)
    if move == SURRENDER:
        return SURRENDERED
    return _play_hand(shoe, policy, estimates, state, row, up, move)


@inlined
def finish_round(
    shoe: Record,
    rules: Record,
    estimates: Record,
    state: Record,
    up: int,
    move: int,
    total: int,
    insured: bool,
) -> int:
    """Play the dealer's hand, and settle. `total` is what `play_move` returned for `move`."""
    card = as_int64(state.hole) if rulebook.has_hole_card(rules) else draw(shoe)
    peeked = rulebook.peeked_card(rules, up)
    add_second_card_luck(shoe, rules, estimates, state, up, move, total, insured, card)
    row = OPENING[up, value_of(reveal(shoe, card))]
    dealer = rulebook.opening_total(rules, row)
    if rulebook.waits_for_dealer(total, move == SURRENDER):
        while rulebook.dealer_draws(rules, row):
            card = draw(shoe)
            add_dealer_card_luck(shoe, estimates, state, move, total, row, 2, peeked, card)
            row = AFTER_CARD[row, value_of(reveal(shoe, card))]
            dealer = total_of(row)
    won = settle(rules, state, move, total, dealer)
    return won + rulebook.insurance_payoff(dealer) if insured else won


@inlined
def deal(shoe: Record, state: Record, estimate: Record) -> int:
    card = draw(shoe)
    state.luck += luck.player_card_luck(estimate, shoe, card, state.hole)
    return reveal(shoe, card)


@inlined
def add_peek_luck(
    shoe: Record, rules: Record, estimates: Record, state: Record, row: int, up: int, insured: bool
) -> None:
    if estimates is None:
        return
    if rulebook.peeked_card(rules, up):
        state.luck += luck.card_luck(luck.peek_estimate(estimates, row, up), shoe, state.hole)
        if insured:
            state.luck += luck.card_luck(luck.insurance_estimate(estimates), shoe, state.hole)


@inlined
def add_second_card_luck(
    shoe: Record,
    rules: Record,
    estimates: Record,
    state: Record,
    up: int,
    move: int,
    total: int,
    insured: bool,
    card: int,
) -> None:
    """The dealer's, as it is turned or drawn."""
    peeked = rulebook.peeked_card(rules, up)
    add_dealer_card_luck(shoe, estimates, state, move, total, AFTER_CARD[0, up], 1, peeked, card)
    _add_refund_luck(shoe, rules, estimates, state, move, up, card)
    if insured and not peeked:
        state.luck += luck.dealer_card_luck(
            luck.insurance_estimate(estimates), shoe, card, 1, peeked
        )


@inlined
def add_dealer_card_luck(
    shoe: Record,
    estimates: Record,
    state: Record,
    move: int,
    total: int,
    row: int,
    size: int,
    peeked: int,
    card: int,
) -> None:
    if estimates is None:
        return
    if move != SPLIT:
        estimate = luck.dealer_estimate(estimates, total, row, size)
        state.luck += (1 + (move == DOUBLE)) * luck.dealer_card_luck(
            estimate, shoe, card, size, peeked
        )
        return
    for hand in range(state.hands):
        estimate = luck.dealer_estimate(estimates, as_int64(state.totals[hand]), row, size)
        state.luck += state.stakes[hand] * luck.dealer_card_luck(estimate, shoe, card, size, peeked)


@inlined
def _add_refund_luck(
    shoe: Record, rules: Record, estimates: Record, state: Record, move: int, up: int, card: int
) -> None:
    if estimates is None or not rulebook.refund_card(rules, up):
        return
    added = int(move == DOUBLE)
    if move == SPLIT:
        added = -1
        for hand in range(state.hands):
            added += state.stakes[hand]
    state.luck += added * luck.refund_luck(rules, shoe, up, card)


@inlined
def _play_hand(
    shoe: Record, policy: Record, estimates: Record, state: Record, row: int, up: int, move: int
) -> int:
    """Stand, hit or double, then follow the policy. Returns the final total."""
    while move != STAND:
        card = deal(shoe, state, luck.player_estimate(estimates, move, row, up))
        row = AFTER_CARD[row, value_of(card)]
        goes_on = (move == HIT) & (TOTAL[row] < 21) & (card != NO_CARD)
        # STAND is 0, so the product ends the hand without a branch that is hard to predict.
        move = choose_move(policy, shoe, row, up, rulebook.later_moves(row)) * goes_on
    return total_of(row)


@helper
def _play_split(
    shoe: Record,
    rules: Record,
    policy: Record,
    estimates: Record,
    state: Record,
    card: int,
    up: int,
) -> int:
    """Split a pair and play every hand. Returns the lowest total."""
    state.hands, done, lowest = 2, 0, BUST
    alone = AFTER_CARD[0, value_of(card)]
    while done < state.hands:
        second = deal(shoe, state, luck.player_estimate(estimates, SPLIT, alone, up))
        row, pair = OPENING[value_of(card), value_of(second)], rulebook.is_pair(rules, card, second)
        legal = rulebook.opening_moves(rules, row, up, pair, state.hands, value_of(card) == ACE)
        move = STAND if legal == ONLY_STAND else choose_move(policy, shoe, row, up, legal)
        if move == SPLIT:
            state.hands += 1
            continue
        total = _play_hand(shoe, policy, estimates, state, row, up, move)
        state.totals[done], state.stakes[done] = total, 1 + (move == DOUBLE)
        lowest = min(lowest, total)
        done += 1
    return lowest


@inlined
def settle(rules: Record, state: Record, move: int, total: int, dealer: int) -> int:
    if move == SURRENDER:
        return rulebook.surrender_payoff(rules, dealer)
    if rulebook.refunds_added_stakes(rules, dealer):
        return rulebook.payoff(rules, total, dealer)
    if move != SPLIT:
        return (1 + (move == DOUBLE)) * rulebook.payoff(rules, total, dealer)
    won = 0
    for hand in range(state.hands):
        won += state.stakes[hand] * rulebook.payoff(rules, as_int64(state.totals[hand]), dealer)
    return won


ROUND_RESULT = record(
    won="i2",  # hundredths of the bet, over all spots
    true_count="i1",  # before the deal, rounded down
    spots="u1",
    bet="i4",  # on each spot
    shoe="i4",  # its number in the chunk
    luck="f4",  # in bets
)


@kernel
def play_rounds(
    tables: Array,  # [1]
    policies: Array,  # [1]
    scratch: Array,  # [1]
    estimates: Record,
    counter: Record,
    bets: Array,
    steps: Array,  # the count or edge from which each bet after the first is made
    rounds: Array,  # the output
    shoes: Array,  # [round, value - 1]: the unseen cards before the first rounds; an output
) -> None:
    shoe, rules, policy, state = tables[0].shoe, tables[0].rules, policies[0], scratch[0]
    for index in range(len(rounds)):
        begin_round(shoe)
        result = rounds[index]
        result.bet, result.spots = bets[choose_bet(policy, shoe, steps, len(bets))], 1
        record_shoe(shoe, counter, result, shoes, index)
        if result.bet:
            result.won = play_round(shoe, rules, policy, estimates, state)
        else:
            watch_round(shoe, rules, state)
            result.won = 0
        result.luck = state.luck / LUCK_UNIT


@inlined
def record_shoe(shoe: Record, counter: Record, result: Record, shoes: Array, index: int) -> None:
    """As it is before the deal."""
    result.true_count = math.floor(min(max(counts(counter, shoe.unseen_by_value)[1], -99.0), 99.0))
    result.shoe = as_int64(shoe.number) - 1
    if index < len(shoes):
        for value in range(10):
            shoes[index, value] = shoe.unseen_by_value[value + 1]
