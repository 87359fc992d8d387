"""The compiled simulator's round, for a table with other players or with several spots.

`seats` holds a `ROUND_STATE` for each spot that is dealt in, with the other players' first. That
many hands can exhaust the shoe, which makes the round void.
"""

from agents.simulator import playout
from agents.simulator.playout import record_shoe
from agents.simulator.policy import choose_bet, choose_move, takes_insurance
from bjenv.engine import luck, rulebook
from bjenv.engine.hands import AFTER_CARD, NO_CARD, OPENING, card_value, row_total
from bjenv.engine.jit import Array, Record, as_int64, inlined, kernel
from bjenv.engine.luck import LUCK_UNIT
from bjenv.engine.shoe import begin_round, draw, reveal
from bjenv.engine.state import STAND, SURRENDER


@kernel
def play_seats(
    tables: Array,  # [1]
    policies: Array,  # the player's, then that of the other players
    states: Array,  # [seat]
    estimates: Record,
    counter: Record,
    others: int,
    bets: Array,
    spots: Array,  # the number of spots for each bet
    thresholds: Array,
    results: Array,  # this and `shoes` are outputs, as in `play_rounds`
    shoes: Array,
) -> None:
    """Play a round for each element of `results`, which counts only the player's spots."""
    shoe, rules = tables[0].shoe, tables[0].rules
    for index in range(len(results)):
        begin_round(shoe)
        result = results[index]
        record_shoe(shoe, counter, result, shoes, index)
        level = choose_bet(policies[0], shoe, thresholds, len(bets))
        result.bet, result.spots = bets[level], spots[level]
        result.won = result.luck = 0
        seats = states[: others + (spots[level] if bets[level] else 0)]
        if not len(seats):
            playout.sit_out_round(shoe, rules, states[0])
            continue
        up = _deal(shoe, rules, estimates, seats, others)
        dealer_must_draw = _play(shoe, rules, policies, estimates, seats, others, up)
        dealer = _play_dealer(
            shoe, rules, estimates, seats[others:], seats[0].hole, up, dealer_must_draw
        )
        if not shoe.exhausted:
            _settle(rules, seats[others:], dealer, result)


@inlined
def _deal(shoe: Record, rules: Record, estimates: Record, seats: Array, others: int) -> int:
    """Deal the opening cards, and return the up card's value."""
    for state in seats:
        state.luck, state.hole = 0, NO_CARD
        state.first = playout.deal(shoe, state, luck.deal_estimate(estimates, NO_CARD, 0))
    card = draw(shoe)
    for state in seats[others:]:
        state.luck += luck.card_luck(luck.deal_estimate(estimates, state.first, 0), shoe, card)
    up = card_value(reveal(shoe, card))
    for state in seats:
        state.second = playout.deal(shoe, state, luck.deal_estimate(estimates, state.first, up))
    hole = draw(shoe) if rulebook.has_hole_card(rules) else NO_CARD
    for state in seats:
        state.hole = hole
    return up


@inlined
def _play(
    shoe: Record,
    rules: Record,
    policies: Array,
    estimates: Record,
    seats: Array,
    others: int,
    up: int,
) -> bool:
    """Play every spot, and return whether the dealer must draw. Other players never insure."""
    insured = rulebook.offers_insurance(rules, up) and takes_insurance(policies[0], shoe)
    for state in seats[others:]:
        state.insured = insured
        playout.add_peek_luck(shoe, rules, estimates, state, _opening_row(state), up, insured)
    dealer_total = rulebook.opening_total(rules, OPENING[up, card_value(seats[0].hole)])
    dealer_must_draw = False
    for seat in range(len(seats)):
        state, policy = seats[seat], policies[int(seat < others)]
        row, first = _opening_row(state), as_int64(state.first)
        total, move = rulebook.opening_total(rules, row), STAND
        if total < 21 and not rulebook.ends_before_play(rules, dealer_total):
            pair = rulebook.is_pair(rules, first, state.second)
            legal = rulebook.opening_moves(rules, row, up, pair, 1, False)
            move = choose_move(policy, shoe, row, up, legal)
            total = playout.play_move(shoe, rules, policy, estimates, state, first, row, up, move)
        state.move, state.total = move, total
        dealer_must_draw |= rulebook.waits_for_dealer(total, move == SURRENDER)
    return dealer_must_draw


@inlined
def _play_dealer(
    shoe: Record,
    rules: Record,
    estimates: Record,
    player_seats: Array,
    hole: int,
    up: int,
    dealer_must_draw: bool,
) -> int:
    """Play the dealer's hand, and return its final total."""
    card = as_int64(hole) if rulebook.has_hole_card(rules) else draw(shoe)
    for state in player_seats:
        move, total = as_int64(state.move), as_int64(state.total)
        playout.add_second_card_luck(
            shoe, rules, estimates, state, up, move, total, state.insured, card
        )
    row = OPENING[up, card_value(reveal(shoe, card))]
    dealer = rulebook.opening_total(rules, row)
    while dealer_must_draw and rulebook.dealer_draws(rules, row) and not shoe.exhausted:
        card = draw(shoe)
        for state in player_seats:
            move, total = as_int64(state.move), as_int64(state.total)
            playout.add_dealer_card_luck(shoe, estimates, state, move, total, row, 2, NO_CARD, card)
        row = AFTER_CARD[row, card_value(reveal(shoe, card))]
        dealer = row_total(row)
    return dealer


@inlined
def _settle(rules: Record, player_seats: Array, dealer: int, result: Record) -> None:
    won = total_luck = 0
    for state in player_seats:
        won += playout.settle(rules, state, as_int64(state.move), as_int64(state.total), dealer)
        won += rulebook.insurance_payoff(dealer) if state.insured else 0
        total_luck += state.luck
    result.won, result.luck = won, total_luck / LUCK_UNIT


@inlined
def _opening_row(state: Record) -> int:
    return as_int64(OPENING[card_value(state.first), card_value(state.second)])
