"""A round of blackjack for one to seven seats, from the bets to the payouts.

A round is `open_round`, `place_bet` for each seat, `deal`, and then `make_move` until the phase is
SETTLED. Other kernels call these with a `TABLE` record. Python calls the kernels whose names end in
`_at`, with an array of tables and an index.

If `estimates` is an `ESTIMATE_TABLE` record, each seat's luck is added up as the cards are drawn
(see luck.py). With None, that code is compiled out.
"""

from bjenv.engine import luck, rulebook
from bjenv.engine.hands import ACE, AFTER_CARD, NO_CARD, OPENING, card_value
from bjenv.engine.jit import Array, Record, helper, inlined, kernel
from bjenv.engine.rulebook import INSURANCE_MOVES, ONLY_STAND, PAID_MOVES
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
    _reveal_hole_card(table)
    begin_round(table.shoe)
    _clear_hand(table.dealer)
    for index in range(table.seat_count):
        seat = table.seats[index]
        seat.bet = seat.staked = seat.won = seat.luck = seat.hand_count = 0
        seat.insured = seat.stand_in = False
    table.phase = BETTING
    table.turn = table.active_hand = table.moves = 0


@inlined
def place_bet(seat: Record, amount: int) -> None:
    """Set the seat's bet, replacing any earlier one."""
    _stake(seat, amount - seat.bet)
    seat.bet = amount


@helper
def deal(table: Record, estimates: Record) -> None:
    """Deal the opening cards, and advance to the first decision or to the end of the round."""
    for index in range(table.seat_count):
        seat = table.seats[index]
        if seat.bet or seat.stand_in:
            seat.hand_count = 1
            _clear_hand(seat.hands[0])
            _deal_to(table, seat, seat.hands[0], estimates)
    _deal_to_dealer(table, estimates)
    for index in range(table.seat_count):
        if table.seats[index].hand_count:
            _deal_to(table, table.seats[index], table.seats[index].hands[0], estimates)
    if rulebook.has_hole_card(table.rules):
        table.hole = draw(table.shoe)
    table.turn = 0
    if rulebook.offers_insurance(table.rules, card_value(table.dealer.cards[0])):
        _offer_insurance(table, estimates)
    else:
        _begin_play(table, estimates)


@helper
def make_move(table: Record, move: int, estimates: Record) -> None:
    """Make a legal move, and advance to the next decision or to the end of the round."""
    seat = table.seats[table.turn]
    if table.phase == INSURING:
        if move == INSURE:
            seat.insured = True
            _stake(seat, seat.bet // 2)
        table.turn += 1
        _offer_insurance(table, estimates)
        return
    hand = seat.hands[table.active_hand]
    if move == SPLIT:
        _split(seat, table.active_hand)
    elif move == HIT:
        _deal_to(table, seat, hand, estimates)
    else:
        if move == DOUBLE:
            _stake(seat, seat.bet)
            hand.doubled = True
            _deal_to(table, seat, hand, estimates)
        hand.surrendered = move == SURRENDER
        table.active_hand += 1
    _find_next_decision(table, estimates)


@inlined
def available_chips(seat: Record) -> int:
    """Return the chips that the seat can still stake."""
    return 2**62 if seat.unlimited else int(seat.chips)


@inlined
def can_afford(seat: Record, amount: int) -> bool:
    """Return whether the seat can stake this much more."""
    return available_chips(seat) >= amount


@inlined
def has_split_aces(seat: Record) -> bool:
    """Return whether the seat's hands come from splitting aces."""
    return bool(seat.hand_count > 1 and card_value(seat.hands[0].cards[0]) == ACE)


@kernel
def shuffle_at(tables: Array, index: int) -> None:
    """Clear the table and begin the next shoe, whether or not that is due."""
    open_round(tables[index])
    shuffle(tables[index].shoe)


@kernel
def open_round_at(tables: Array, index: int) -> None:
    """Call `open_round` on `tables[index]`."""
    open_round(tables[index])


@kernel
def place_bet_at(tables: Array, index: int, seat: int, amount: int) -> None:
    """Call `place_bet` on a seat of `tables[index]`."""
    place_bet(tables[index].seats[seat], amount)


@kernel
def deal_at(tables: Array, index: int) -> None:
    """Call `deal` on `tables[index]`."""
    deal(tables[index], None)


@kernel
def make_move_at(tables: Array, index: int, move: int) -> None:
    """Call `make_move` on `tables[index]`."""
    make_move(tables[index], move, None)


@helper
def _offer_insurance(table: Record, estimates: Record) -> None:
    """Advance to the next seat that can afford insurance, or else begin play."""
    table.phase = INSURING
    table.moves = INSURANCE_MOVES
    while table.turn < table.seat_count:
        seat = table.seats[table.turn]
        if seat.bet and can_afford(seat, seat.bet // 2):
            return
        table.turn += 1
    _begin_play(table, estimates)


@inlined
def _begin_play(table: Record, estimates: Record) -> None:
    table.phase = PLAYING
    table.turn = table.active_hand = 0
    luck.add_peek_luck(table, estimates)
    dealer_row = AFTER_CARD[table.dealer.row, card_value(table.hole)]
    if rulebook.ends_before_play(table.rules, rulebook.opening_total(table.rules, dealer_row)):
        _finish_round(table, estimates)
    else:
        _find_next_decision(table, estimates)


@helper
def _find_next_decision(table: Record, estimates: Record) -> None:
    while table.turn < table.seat_count and not table.shoe.exhausted:
        seat = table.seats[table.turn]
        if table.active_hand >= seat.hand_count:
            table.turn += 1
            table.active_hand = 0
        elif _draws_automatically(table.rules, seat, seat.hands[table.active_hand]):
            _deal_to(table, seat, seat.hands[table.active_hand], estimates)
        elif seat.stand_in:
            table.active_hand += 1
        else:
            table.moves = _legal_moves(table, seat, seat.hands[table.active_hand])
            if table.moves != ONLY_STAND:
                return
            table.active_hand += 1
    _finish_round(table, estimates)


@inlined
def _legal_moves(table: Record, seat: Record, hand: Record) -> int:
    if hand.size > 2:
        return rulebook.later_moves(hand.row)
    rules = table.rules
    up = card_value(table.dealer.cards[0])
    pair = rulebook.is_pair(rules, hand.cards[0], hand.cards[1])
    moves = rulebook.opening_moves(rules, hand.row, up, pair, seat.hand_count, has_split_aces(seat))
    return moves if can_afford(seat, seat.bet) else moves & ~PAID_MOVES


@inlined
def _draws_automatically(rules: Record, seat: Record, hand: Record) -> bool:
    """A split hand takes its second card, and a stand-in follows the dealer's rule."""
    return bool(hand.size == 1 or (seat.stand_in and rulebook.dealer_draws(rules, hand.row)))


@inlined
def _split(seat: Record, index: int) -> None:
    _stake(seat, seat.bet)
    # The hands to the right hold one card each, and move along to make room.
    for i in range(seat.hand_count, index, -1):
        previous = seat.hands[i - 1]
        _start_hand(seat.hands[i], previous.cards[previous.size - 1])
    _start_hand(seat.hands[index], seat.hands[index].cards[0])
    seat.hand_count += 1


@helper
def _finish_round(table: Record, estimates: Record) -> None:
    dealer = table.dealer
    if table.hole != NO_CARD:
        luck.add_dealer_card_luck(table, table.hole, estimates)
    _reveal_hole_card(table)
    if dealer.size == 1:
        _deal_to_dealer(table, estimates)
    if _dealer_must_play(table):
        while rulebook.dealer_draws(table.rules, dealer.row) and not table.shoe.exhausted:
            _deal_to_dealer(table, estimates)
    dealer_total = _final_total(table.rules, dealer, 1)
    for index in range(table.seat_count):
        seat = table.seats[index]
        if not table.shoe.exhausted:  # otherwise the round is void
            _settle(table.rules, seat, dealer_total)
        seat.chips += seat.staked + seat.won
        seat.staked = 0
    table.phase = SETTLED
    table.turn = table.active_hand = table.moves = 0


@inlined
def _dealer_must_play(table: Record) -> bool:
    for index in range(table.seat_count):
        seat = table.seats[index]
        for i in range(seat.hand_count):
            hand = seat.hands[i]
            total = _final_total(table.rules, hand, seat.hand_count)
            if rulebook.waits_for_dealer(total, hand.surrendered):
                return True
    return False


@inlined
def _settle(rules: Record, seat: Record, dealer_total: int) -> None:
    won = rulebook.insurance_payoff(dealer_total) if seat.insured else 0
    first_bet_only = rulebook.refunds_added_stakes(rules, dealer_total)
    for i in range(seat.hand_count):
        hand = seat.hands[i]
        if hand.surrendered:
            hand.won = rulebook.surrender_payoff(rules, dealer_total)
        else:
            total = _final_total(rules, hand, seat.hand_count)
            stakes = int(i == 0) if first_bet_only else 1 + hand.doubled
            hand.won = rulebook.payoff(rules, total, dealer_total) * stakes
        won += hand.won
    seat.won = won * (seat.bet // CHIP)


@inlined
def _final_total(rules: Record, hand: Record, hand_count: int) -> int:
    return rulebook.final_total(rules, hand.row, hand.size, hand_count)


@inlined
def _stake(seat: Record, amount: int) -> None:
    seat.chips -= amount
    seat.staked += amount


@inlined
def _reveal_hole_card(table: Record) -> None:
    if table.hole != NO_CARD:
        _add_card(table.dealer, reveal(table.shoe, table.hole))
        table.hole = NO_CARD


@inlined
def _deal_to(table: Record, seat: Record, hand: Record, estimates: Record) -> None:
    card = draw(table.shoe)
    if card != NO_CARD:
        luck.add_player_card_luck(table, seat, hand, card, estimates)
        _add_card(hand, reveal(table.shoe, card))


@inlined
def _deal_to_dealer(table: Record, estimates: Record) -> None:
    card = draw(table.shoe)
    if card != NO_CARD:
        luck.add_dealer_card_luck(table, card, estimates)
        _add_card(table.dealer, reveal(table.shoe, card))


@inlined
def _add_card(hand: Record, card: int) -> None:
    if hand.size == 1:
        hand.row = OPENING[card_value(hand.cards[0]), card_value(card)]
    else:
        hand.row = AFTER_CARD[hand.row, card_value(card)]
    hand.cards[hand.size] = card
    hand.size += 1


@inlined
def _start_hand(hand: Record, card: int) -> None:
    _clear_hand(hand)
    _add_card(hand, card)


@inlined
def _clear_hand(hand: Record) -> None:
    hand.row = hand.size = hand.won = 0
    hand.doubled = hand.surrendered = False
