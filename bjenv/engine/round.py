"""A round of blackjack for one to seven seats, from the bets to the payouts.

This is the only code that plays a round: `Table`, the envs, the simulator and the learner's
rollouts all call it. A round is `open_round`, `place_bet` for each seat, `deal`, and then
`make_move` until the phase is SETTLED. `table` is a record of one of the types in state.py.

If `estimates` is an `ESTIMATE_TABLE` record, each seat's luck is added up as the cards are drawn
(see luck.py). With None, that code is compiled out.
"""

import numpy as np

from bjenv.engine import luck, rulebook
from bjenv.engine.hands import (
    ACE,
    AFTER_CARD,
    NO_CARD,
    OPENING,
    TOTAL,
    card_value,
    current_seat,
    seat_count,
)
from bjenv.engine.jit import Record, as_int64, helper, inlined, not_inlined
from bjenv.engine.rulebook import INSURANCE_MOVES, ONLY_STAND, PAID_MOVES, SURRENDERED
from bjenv.engine.shoe import begin_round, draw, reveal, shuffle
from bjenv.engine.state import (
    BETTING,
    CHIP,
    DOUBLE,
    HIT,
    INSURE,
    INSURING,
    PLAYING,
    SETTLED,
    SPLIT,
    SURRENDER,
)


@inlined
def open_round(table: Record) -> None:
    """Clear the table for bets, shuffling if that is due. Stakes still on it are forfeited."""
    if table.hole != NO_CARD:
        reveal(table.shoe, as_int64(table.hole))
    begin_round(table.shoe)
    clear_table(table)


@inlined
def clear_table(table: Record) -> None:
    """Remove the hands and the bets, and leave the shoe as it is."""
    table.hole = NO_CARD
    table.dealer.row = table.dealer.size = table.dealer.total = 0
    for index in range(seat_count(table)):
        seat = table.seats[index]
        seat.bet = seat.staked = seat.won = seat.luck = seat.hand_count = 0
        seat.insured = seat.stand_in = False
    table.phase = BETTING
    table.turn = table.active_hand = table.moves = 0


@inlined
def change_shoe(table: Record) -> None:
    """Clear the table and begin the next shoe, whether or not a shuffle is due."""
    open_round(table)
    shuffle(table.shoe)


@inlined
def place_bet(seat: Record, amount: int) -> None:
    """Set the seat's bet, replacing any earlier one."""
    _stake(seat, amount - seat.bet)
    seat.bet = amount


@helper
def deal(table: Record, estimates: Record) -> None:
    """Deal the opening cards, and advance to the first decision or to the end of the round."""
    shoe = table.shoe  # with its discards, it always has enough cards for this
    for index in range(seat_count(table)):
        seat = table.seats[index]
        if seat.bet or seat.stand_in:
            card = draw(shoe)
            luck.add_deal_luck(shoe, seat, NO_CARD, NO_CARD, card, estimates)
            seat.hand_count = 1
            _start_hand(seat.hands[0], reveal(shoe, card))
    up = draw(shoe)
    luck.add_up_card_luck(table, up, estimates)
    _start_hand(table.dealer, reveal(shoe, up))
    for index in range(seat_count(table)):
        seat = table.seats[index]
        if seat.hand_count:
            card = draw(shoe)
            luck.add_deal_luck(shoe, seat, as_int64(seat.hands[0].cards[0]), up, card, estimates)
            _add_second_card(seat.hands[0], reveal(shoe, card))
            seat.hands[0].total = rulebook.opening_total(table.rules, seat.hands[0].row)
    if rulebook.has_hole_card(table.rules):
        table.hole = draw(shoe)
    table.turn = 0
    if rulebook.offers_insurance(table.rules, card_value(up)) and _offer_insurance(table):
        return
    _begin_play(table, estimates)
    _advance(table, estimates)


@helper
def make_move(table: Record, move: int, estimates: Record) -> None:
    """Make a legal move, and advance to the next decision or to the end of the round."""
    seat = current_seat(table)
    if table.phase == INSURING:
        if move == INSURE:
            seat.insured = True
            _stake(seat, seat.bet // 2)
        table.turn += 1
        if _offer_insurance(table):
            return
        _begin_play(table, estimates)
    elif move == SPLIT:
        _split(seat, table.active_hand)
    else:
        hand = seat.hands[table.active_hand]
        if move == HIT:
            _hit(table, seat, hand, HIT, estimates)
            table.moves = rulebook.later_moves(hand.row)
            if table.moves != ONLY_STAND and not table.shoe.exhausted:
                return
        elif move == DOUBLE:
            _stake(seat, seat.bet)
            hand.doubled = True
            _hit(table, seat, hand, DOUBLE, estimates)
        elif move == SURRENDER:
            hand.total = SURRENDERED
        table.active_hand += 1
    _advance(table, estimates)


@inlined
def up_card(table: Record) -> int:
    """Return the value of the dealer's up card."""
    return card_value(table.dealer.cards[0])


@inlined
def available_chips(seat: Record) -> int:
    return 2**62 if seat.unlimited else int(seat.chips)


@inlined
def can_afford(seat: Record, amount: int) -> bool:
    return bool(seat.unlimited or seat.chips >= amount)


@inlined
def has_split_aces(seat: Record) -> bool:
    return bool(seat.hand_count > 1 and card_value(seat.hands[0].cards[0]) == ACE)


@inlined
def _offer_insurance(table: Record) -> bool:
    """Pass the turn to the next seat that can afford insurance. Return whether there is one."""
    table.phase = INSURING
    table.moves = INSURANCE_MOVES
    while table.turn < seat_count(table):
        seat = current_seat(table)
        if seat.bet and can_afford(seat, seat.bet // 2):
            return True
        table.turn += 1
    return False


@inlined
def _begin_play(table: Record, estimates: Record) -> None:
    """Let the dealer peek. If that finds a natural, the turn passes every seat."""
    table.phase = PLAYING
    table.active_hand = 0
    luck.add_peek_luck(table, estimates)
    table.turn = seat_count(table) if peek_ends_round(table) else 0


@inlined
def peek_ends_round(table: Record) -> bool:
    """Return whether the dealer's peek at the hole card ends the round before any seat plays."""
    dealer_row = AFTER_CARD[table.dealer.row, card_value(table.hole)]
    return rulebook.ends_before_play(table.rules, rulebook.opening_total(table.rules, dealer_row))


@helper
def _advance(table: Record, estimates: Record) -> None:
    """Move on to the next hand that needs a decision. If there is none, finish the round."""
    while table.turn < seat_count(table):
        seat = current_seat(table)
        while table.active_hand < seat.hand_count:
            if _begin_hand(table, seat, seat.hands[table.active_hand], estimates):
                return
            table.active_hand += 1
        table.turn += 1
        table.active_hand = 0
    _finish_round(table, estimates)


@inlined
def _begin_hand(table: Record, seat: Record, hand: Record, estimates: Record) -> bool:
    """Set the legal moves of a hand whose turn has come, and return whether it has a choice."""
    rules, up = table.rules, up_card(table)
    if seat.stand_in:
        _play_stand_in(table, seat, hand)
        return False
    if hand.size == 1:  # it was split
        card = draw(table.shoe)
        if card != NO_CARD:
            luck.add_player_card_luck(table, seat, SPLIT, hand, card, estimates)
            _add_second_card(hand, reveal(table.shoe, card))
    pair = rulebook.is_pair(rules, hand.cards[0], hand.cards[1])
    if seat.hand_count == 1:  # with constant arguments, this case compiles to half the code
        moves = rulebook.opening_moves(rules, hand.row, up, pair, 1, False)
    else:
        hands = as_int64(seat.hand_count)
        moves = rulebook.opening_moves(rules, hand.row, up, pair, hands, has_split_aces(seat))
    table.moves = moves if can_afford(seat, seat.bet) else moves & ~PAID_MOVES
    return table.moves != ONLY_STAND and not table.shoe.exhausted


@not_inlined
def _play_stand_in(table: Record, seat: Record, hand: Record) -> None:
    """Play the hand of a seat that has no bet, by the dealer's rule."""
    while rulebook.dealer_draws(table.rules, hand.row) and not table.shoe.exhausted:
        _hit(table, seat, hand, HIT, None)


@inlined
def _hit(table: Record, seat: Record, hand: Record, move: int, estimates: Record) -> None:
    """Deal the card of a hit or a double."""
    card = draw(table.shoe)
    if card != NO_CARD:
        luck.add_player_card_luck(table, seat, move, hand, card, estimates)
        _add_card(hand, reveal(table.shoe, card))


@not_inlined
def _split(seat: Record, index: int) -> None:
    _stake(seat, seat.bet)
    # The hands to the right hold one card each, and move along to make room.
    for i in range(seat.hand_count, index, -1):
        previous = seat.hands[i - 1]
        _start_hand(seat.hands[i], as_int64(previous.cards[previous.size - 1]))
    _start_hand(seat.hands[index], as_int64(seat.hands[index].cards[0]))
    seat.hand_count += 1


@helper
def _finish_round(table: Record, estimates: Record) -> None:
    _play_dealer(table, estimates)
    for index in range(seat_count(table)):
        seat = table.seats[index]
        if not table.shoe.exhausted:  # otherwise the round is void
            _settle(table.rules, seat, table.dealer.total)
        seat.chips += seat.staked + seat.won
        seat.staked = 0
    table.phase = SETTLED
    table.turn = table.active_hand = table.moves = 0


@inlined
def _play_dealer(table: Record, estimates: Record) -> None:
    """Turn over or draw the dealer's second card, and draw on if any hand waits for that."""
    dealer, shoe = table.dealer, table.shoe
    must_play = _any_hand_waits(table)
    card = as_int64(table.hole) if rulebook.has_hole_card(table.rules) else draw(shoe)
    table.hole = NO_CARD
    if card != NO_CARD:
        luck.add_second_card_luck(table, card, estimates)
        _add_second_card(dealer, reveal(shoe, card))
        dealer.total = rulebook.opening_total(table.rules, dealer.row)
    while must_play and rulebook.dealer_draws(table.rules, dealer.row):
        card = draw(shoe)
        if card == NO_CARD:
            return
        luck.add_dealer_card_luck(table, card, estimates)
        _add_card(dealer, reveal(shoe, card))


@inlined
def _any_hand_waits(table: Record) -> bool:
    for index in range(seat_count(table)):
        seat = table.seats[index]
        for i in range(seat.hand_count):
            if rulebook.waits_for_dealer(seat.hands[i].total):
                return True
    return False


@inlined
def _settle(rules: Record, seat: Record, dealer_total: int) -> None:
    won = rulebook.insurance_payoff(dealer_total) if seat.insured else 0
    first_bet_only = rulebook.refunds_added_stakes(rules, dealer_total)
    for i in range(seat.hand_count):
        hand = seat.hands[i]
        stakes = int(i == 0) if first_bet_only else 1 + hand.doubled
        hand.won = rulebook.payoff(rules, hand.total, dealer_total) * stakes
        won += hand.won
    seat.won = won * as_int64(np.uint64(seat.bet) // np.uint64(CHIP))  # unsigned is faster


@inlined
def _stake(seat: Record, amount: int) -> None:
    seat.chips -= amount
    seat.staked += amount


@inlined
def _start_hand(hand: Record, card: int) -> None:
    hand.row = AFTER_CARD[0, card_value(card)]
    hand.size = 1
    hand.total = hand.won = 0
    hand.doubled = False
    hand.cards[0] = card


@inlined
def _add_second_card(hand: Record, card: int) -> None:
    hand.row = OPENING[card_value(hand.cards[0]), card_value(card)]
    hand.total = TOTAL[hand.row]
    hand.size = 2
    hand.cards[1] = card


@inlined
def _add_card(hand: Record, card: int) -> None:
    size = hand.size
    hand.row = AFTER_CARD[hand.row, card_value(card)]
    hand.total = TOTAL[hand.row]
    hand.size = size + 1
    hand.cards[size] = card
