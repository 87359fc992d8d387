"""The compiled simulator's round, for one seat with unlimited chips.

Unlike the engine, it keeps no record of who holds which card. It shares the engine's shoe, rulebook
and control variate, and a test checks that both settle the same shoes alike. Wins are in hundredths
of the bet. If `estimates` is None, luck is not measured.
"""

import math

from agents.simulator.policy import choose_bet, choose_move, takes_insurance
from bjenv.engine import luck, rulebook
from bjenv.engine.count import counts
from bjenv.engine.hands import ACE, AFTER_CARD, BUST, NO_CARD, OPENING, TOTAL, card_value, row_total
from bjenv.engine.jit import Array, Record, as_int64, helper, inlined, kernel, not_inlined
from bjenv.engine.luck import LUCK_UNIT, SURRENDERED
from bjenv.engine.rulebook import ONLY_STAND
from bjenv.engine.shoe import begin_round, draw, reveal
from bjenv.engine.state import DOUBLE, HIT, MAX_HANDS, SPLIT, STAND, SURRENDER, record

ROUND_STATE = record(  # the state of one spot's round that is not kept in local variables
    luck="i8",
    hole="u1",  # the hole card, while it is face down
    # These three are used only after a split.
    hands="u1",
    totals=("u1", MAX_HANDS),
    stakes=("u1", MAX_HANDS),  # in bets
    # The rest are used only by `seats`.
    first="u1",  # the first two cards
    second="u1",
    move="u1",  # the first move
    total="u1",  # the result of `play_move`
    insured="?",
)

ROUND_RESULT = record(
    won="i2",  # in hundredths of the bet, summed over all spots
    true_count="i1",  # before the deal, rounded down
    spots="u1",
    bet="i4",  # on each spot
    shoe="i4",  # the shoe's number in the chunk
    luck="f4",  # in bets
)


@inlined
def play_round(
    shoe: Record, rules: Record, policy: Record, estimates: Record, state: Record
) -> int:
    """Deal and play a round, and return its net win. Its luck is left in `state.luck`."""
    state.luck, state.hole = 0, NO_CARD
    first = deal(shoe, state, luck.deal_estimate(estimates, NO_CARD, 0))
    up = card_value(deal(shoe, state, luck.deal_estimate(estimates, first, 0)))
    second = deal(shoe, state, luck.deal_estimate(estimates, first, up))
    row = OPENING[card_value(first), card_value(second)]
    state.hole = hole = draw(shoe) if rulebook.has_hole_card(rules) else NO_CARD
    insured = rulebook.offers_insurance(rules, up) and takes_insurance(policy, shoe)
    add_peek_luck(shoe, rules, estimates, state, row, up, insured)
    total, move = rulebook.opening_total(rules, row), STAND
    dealer_total = rulebook.opening_total(rules, OPENING[up, card_value(hole)])
    if total < 21 and not rulebook.ends_before_play(rules, dealer_total):
        pair = rulebook.is_pair(rules, first, second)
        legal = rulebook.opening_moves(rules, row, up, pair, 1, False)
        move = choose_move(policy, shoe, row, up, legal)
        total = play_move(shoe, rules, policy, estimates, state, first, row, up, move)
    return finish_round(shoe, rules, estimates, state, up, move, total, insured)


@not_inlined
def sit_out_round(shoe: Record, rules: Record, state: Record) -> None:
    """Deal a round that the player sits out. A stand-in plays the hand by the dealer's rules."""
    state.luck, state.hole = 0, NO_CARD
    first = card_value(deal(shoe, state, None))
    up = card_value(deal(shoe, state, None))
    row = OPENING[first, card_value(deal(shoe, state, None))]
    state.hole = draw(shoe) if rulebook.has_hole_card(rules) else NO_CARD
    total = rulebook.opening_total(rules, row)
    dealer_total = rulebook.opening_total(rules, OPENING[up, card_value(state.hole)])
    while rulebook.dealer_draws(rules, row) and not rulebook.ends_before_play(rules, dealer_total):
        row = AFTER_CARD[row, card_value(deal(shoe, state, None))]
        total = row_total(row)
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
    """Make a move with a hand whose first card is `first`, and then follow the policy.

    Returns:
        The hand's final total. After a split, it is the lowest total of the hands.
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
    """Play the dealer's hand, and return the net win. `total` is the result of `play_move`."""
    card = as_int64(state.hole) if rulebook.has_hole_card(rules) else draw(shoe)
    peeked = rulebook.peeked_card(rules, up)
    add_second_card_luck(shoe, rules, estimates, state, up, move, total, insured, card)
    row = OPENING[up, card_value(reveal(shoe, card))]
    dealer = rulebook.opening_total(rules, row)
    if rulebook.waits_for_dealer(total, move == SURRENDER):
        while rulebook.dealer_draws(rules, row):
            card = draw(shoe)
            add_dealer_card_luck(shoe, estimates, state, move, total, row, 2, peeked, card)
            row = AFTER_CARD[row, card_value(reveal(shoe, card))]
            dealer = row_total(row)
    won = settle(rules, state, move, total, dealer)
    return won + rulebook.insurance_payoff(dealer) if insured else won


@inlined
def deal(shoe: Record, state: Record, estimate: Record) -> int:
    """Deal a card face up, add its luck to the state, and return it."""
    card = draw(shoe)
    state.luck += luck.player_card_luck(estimate, shoe, card, state.hole)
    return reveal(shoe, card)


@inlined
def add_peek_luck(
    shoe: Record, rules: Record, estimates: Record, state: Record, row: int, up: int, insured: bool
) -> None:
    """Add the luck of the dealer's peek, if the dealer peeks under this up card."""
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
    """Add the luck of the dealer's second card, as it is turned over or drawn."""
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
    """Add the luck of a card that joins the dealer's `size` cards, for each bet at stake."""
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
    added_stakes = int(move == DOUBLE)
    if move == SPLIT:
        added_stakes = -1
        for hand in range(state.hands):
            added_stakes += state.stakes[hand]
    state.luck += added_stakes * luck.refund_luck(rules, shoe, up, card)


@inlined
def _play_hand(
    shoe: Record, policy: Record, estimates: Record, state: Record, row: int, up: int, move: int
) -> int:
    """Stand, hit or double, and then follow the policy. Return the final total."""
    while move != STAND:
        card = deal(shoe, state, luck.player_estimate(estimates, move, row, up))
        row = AFTER_CARD[row, card_value(card)]
        continues = (move == HIT) & (TOTAL[row] < 21) & (card != NO_CARD)
        # STAND is 0, so the product ends the hand without a branch that is hard to predict.
        move = choose_move(policy, shoe, row, up, rulebook.later_moves(row)) * continues
    return row_total(row)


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
    """Split a pair, play every hand, and return the lowest total."""
    state.hands = 2
    done = 0
    lowest = BUST
    one_card_row = AFTER_CARD[0, card_value(card)]
    while done < state.hands:
        second = deal(shoe, state, luck.player_estimate(estimates, SPLIT, one_card_row, up))
        row = OPENING[card_value(card), card_value(second)]
        pair = rulebook.is_pair(rules, card, second)
        legal = rulebook.opening_moves(rules, row, up, pair, state.hands, card_value(card) == ACE)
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
    """Return the net win of a spot's hands against the dealer's total, without insurance."""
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


@kernel
def play_rounds(
    tables: Array,  # [1]
    policies: Array,  # [1]
    states: Array,  # [1]
    estimates: Record,
    counter: Record,
    bets: Array,
    thresholds: Array,  # the count or the edge from which each bet after the first is made
    results: Array,  # [round]; this and the next are outputs
    shoes: Array,  # [round, value - 1]: the unseen cards before each round, until it is full
) -> None:
    """Play a round for each element of `results`."""
    shoe, rules, policy, state = tables[0].shoe, tables[0].rules, policies[0], states[0]
    for index in range(len(results)):
        begin_round(shoe)
        result = results[index]
        result.bet = bets[choose_bet(policy, shoe, thresholds, len(bets))]
        result.spots = 1
        record_shoe(shoe, counter, result, shoes, index)
        if result.bet:
            result.won = play_round(shoe, rules, policy, estimates, state)
        else:
            sit_out_round(shoe, rules, state)
            result.won = 0
        result.luck = state.luck / LUCK_UNIT


@inlined
def record_shoe(shoe: Record, counter: Record, result: Record, shoes: Array, index: int) -> None:
    """Record the true count, the shoe's number and the unseen cards before a round is dealt."""
    result.true_count = math.floor(min(max(counts(counter, shoe.unseen_by_value)[1], -99.0), 99.0))
    result.shoe = as_int64(shoe.number) - 1
    if index < len(shoes):
        for value in range(10):
            shoes[index, value] = shoe.unseen_by_value[value + 1]
