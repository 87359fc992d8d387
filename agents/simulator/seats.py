"""The fast loop for a table with other players, or with several spots.

`seats` holds an IN_PLAY for each hand that is dealt, the other players' first. So many hands can
empty a shoe, which makes the round void.
"""

from agents.simulator import playout
from agents.simulator.playout import record_shoe
from agents.simulator.policy import choose_bet, choose_move, insures
from bjenv.engine import luck, rulebook
from bjenv.engine.hands import AFTER_CARD, NO_CARD, OPENING, total_of, value_of
from bjenv.engine.jit import Array, Record, as_int64, inlined, kernel
from bjenv.engine.luck import LUCK_UNIT
from bjenv.engine.shoe import begin_round, draw, reveal
from bjenv.engine.state import STAND, SURRENDER


@kernel
def play_seats(
    tables: Array,  # [1]
    policies: Array,  # the player's, then the others'
    scratch: Array,  # [seat]
    estimates: Record,
    counter: Record,
    others: int,
    bets: Array,
    spots: Array,  # for each bet
    steps: Array,
    rounds: Array,  # this and `shoes` are outputs, as in `play_rounds`
    shoes: Array,
) -> None:
    shoe, rules = tables[0].shoe, tables[0].rules
    for index in range(len(rounds)):
        begin_round(shoe)
        result = rounds[index]
        record_shoe(shoe, counter, result, shoes, index)
        step = choose_bet(policies[0], shoe, steps, len(bets))
        result.bet, result.spots, result.won, result.luck = bets[step], spots[step], 0, 0
        seats = scratch[: others + (spots[step] if bets[step] else 0)]
        if not len(seats):
            playout.watch_round(shoe, rules, scratch[0])
            continue
        up = _deal(shoe, rules, estimates, seats, others)
        waits = _play(shoe, rules, policies, estimates, seats, others, up)
        dealer = _play_dealer(shoe, rules, estimates, seats[others:], seats[0].hole, up, waits)
        if not shoe.exhausted:
            _settle(rules, seats[others:], dealer, result)


@inlined
def _deal(shoe: Record, rules: Record, estimates: Record, seats: Array, others: int) -> int:
    """Returns the up card's value."""
    for state in seats:
        state.luck, state.hole = 0, NO_CARD
        state.first = playout.deal(shoe, state, luck.deal_estimate(estimates, NO_CARD, 0))
    card = draw(shoe)
    for state in seats[others:]:
        state.luck += luck.card_luck(luck.deal_estimate(estimates, state.first, 0), shoe, card)
    up = value_of(reveal(shoe, card))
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
    """Returns whether any hand waits for the dealer's. The other players never insure."""
    insured = rulebook.offers_insurance(rules, up) and insures(policies[0], shoe)
    for state in seats[others:]:
        state.insured = insured
        playout.add_peek_luck(shoe, rules, estimates, state, _opening(state), up, insured)
    peeked = rulebook.opening_total(rules, OPENING[up, value_of(seats[0].hole)])
    waits = False
    for place in range(len(seats)):
        state, policy = seats[place], policies[int(place < others)]
        row, first = _opening(state), as_int64(state.first)
        total, move = rulebook.opening_total(rules, row), STAND
        if total < 21 and not rulebook.ends_before_play(rules, peeked):
            pair = rulebook.is_pair(rules, first, state.second)
            legal = rulebook.opening_moves(rules, row, up, pair, 1, False)
            move = choose_move(policy, shoe, row, up, legal)
            total = playout.play_move(shoe, rules, policy, estimates, state, first, row, up, move)
        state.move, state.total = move, total
        waits |= rulebook.waits_for_dealer(total, move == SURRENDER)
    return waits


@inlined
def _play_dealer(
    shoe: Record, rules: Record, estimates: Record, own: Array, hole: int, up: int, waits: bool
) -> int:
    """Returns the dealer's final total."""
    card = as_int64(hole) if rulebook.has_hole_card(rules) else draw(shoe)
    for state in own:
        move, total = as_int64(state.move), as_int64(state.total)
        playout.add_second_card_luck(
            shoe, rules, estimates, state, up, move, total, state.insured, card
        )
    row = OPENING[up, value_of(reveal(shoe, card))]
    dealer = rulebook.opening_total(rules, row)
    while waits and rulebook.dealer_draws(rules, row) and not shoe.exhausted:
        card = draw(shoe)
        for state in own:
            move, total = as_int64(state.move), as_int64(state.total)
            playout.add_dealer_card_luck(shoe, estimates, state, move, total, row, 2, NO_CARD, card)
        row = AFTER_CARD[row, value_of(reveal(shoe, card))]
        dealer = total_of(row)
    return dealer


@inlined
def _settle(rules: Record, own: Array, dealer: int, result: Record) -> None:
    won = lucky = 0
    for state in own:
        won += playout.settle(rules, state, as_int64(state.move), as_int64(state.total), dealer)
        won += rulebook.insurance_payoff(dealer) if state.insured else 0
        lucky += state.luck
    result.won, result.luck = won, lucky / LUCK_UNIT


@inlined
def _opening(state: Record) -> int:
    return as_int64(OPENING[value_of(state.first), value_of(state.second)])
