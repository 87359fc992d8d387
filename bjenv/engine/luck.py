"""Luck: a control variate that removes most of the variance from a round's result.

Just before a card is drawn, a *value estimate* lists ten state values: what the seat expects to win
after an ace, after a 2, and so on. The card's luck is

    V(state after the card that came) - mean of V(state after a card) over the unseen cards

The mean uses the true probabilities, so luck has an expectation of zero whatever the estimates and
the policy are. A round's result minus the luck of all its cards is therefore an unbiased estimate
of the expected result. Good estimates make its variance small, and poor ones cost only precision.
The idea is AIVAT's (Burch, Schmid, Moravčík and Bowling, arXiv 1612.06915).

The hole card's luck is counted when the players learn about it: at the peek, and when it is turned
over. Estimates that knew the card sooner would add noise wherever the policy made a different move
from the one that they assume.

game/value_estimates.py computes the estimates. Where they are None, this code is compiled out.
"""

from bjenv.engine import rulebook
from bjenv.engine.hands import NO_CARD, ROWS, card_value, seat_count
from bjenv.engine.jit import Record, as_int64, helper, inlined, not_inlined
from bjenv.engine.rulebook import SURRENDERED
from bjenv.engine.shoe import cards_unseen
from bjenv.engine.state import HIT, SPLIT, record

# One bet, in the fixed-point units of values and luck. Integer sums do not depend on their order,
# so the result is the same however the compiler arranges them.
LUCK_UNIT = 1 << 26

# The `dealer` estimates are indexed by final totals from this one, as all lower ones fare alike.
LOWEST_TOTAL = 16

ESTIMATE = record(  # the value estimate for one state in which a card is about to be drawn
    after=("i4", 11),  # [value]: the state value after that card; 0 for NO_CARD
    # `card_luck` adds to these. Training takes sum_of_means / uses as the value of this state.
    uses="u4",
    sum_of_means="i8",
)
ESTIMATE_TABLE = record(  # an estimate for every state, grouped by the card that comes next
    # One of the three opening cards: [the player's first card, up], each 0 until it is dealt.
    deal=(ESTIMATE, (11, 11)),
    # The hole card, as far as the peek reveals it: [row, up].
    peek=(ESTIMATE, (ROWS, 11)),
    # The card of a hit or a double, or the second card of a split hand: [move - HIT, row, up].
    player=(ESTIMATE, (SPLIT - HIT + 1, ROWS, 11)),
    # A dealer's card, for each bet on a finished hand:
    # [0 for the second card and 1 for later ones, final total - LOWEST_TOTAL, the dealer's row].
    dealer=(ESTIMATE, (2, SURRENDERED - LOWEST_TOTAL + 1, ROWS)),
    # The dealer's second card, for the insurance bet.
    insurance=ESTIMATE,
)


@inlined
def card_luck(estimate: Record, shoe: Record, card: int, excluded: int, copies: int) -> int:
    """Return the luck of a card that has been drawn but not yet revealed, and record the use.

    The card could have been any unseen card, except for `copies` cards of the value `excluded`.
    """
    return as_int64(estimate.after[card_value(card)]) - _mean(estimate, shoe, excluded, copies)


@helper
def add_deal_luck(
    shoe: Record, seat: Record, first: int, up: int, card: int, estimates: Record
) -> None:
    """Add the luck of one of the three opening cards. `first` and `up` are NO_CARD until dealt."""
    if estimates is not None and _measures_luck(seat):
        estimate = estimates.deal[card_value(first), card_value(up)]
        seat.luck += card_luck(estimate, shoe, card, NO_CARD, 0)


@helper
def add_up_card_luck(table: Record, card: int, estimates: Record) -> None:
    if estimates is None:
        return
    for index in range(seat_count(table)):
        seat = table.seats[index]
        add_deal_luck(table.shoe, seat, as_int64(seat.hands[0].cards[0]), NO_CARD, card, estimates)


@helper
def add_peek_luck(table: Record, estimates: Record) -> None:
    """Add the luck of the dealer's peek to each seat. Call this after the insurance decisions."""
    if estimates is None:
        return
    up, hole = card_value(table.dealer.cards[0]), as_int64(table.hole)
    if rulebook.peeked_card(table.rules, up):
        for index in range(seat_count(table)):
            seat = table.seats[index]
            if _measures_luck(seat):
                estimate = estimates.peek[seat.hands[0].row, up]
                seat.luck += card_luck(estimate, table.shoe, hole, NO_CARD, 0)
                if seat.insured:
                    seat.luck += card_luck(estimates.insurance, table.shoe, hole, NO_CARD, 0)


@helper
def add_player_card_luck(
    table: Record, seat: Record, move: int, hand: Record, card: int, estimates: Record
) -> None:
    """Add the luck of the card of a hit, a double or a split hand, before it joins the hand."""
    if estimates is not None and _measures_luck(seat):
        estimate = estimates.player[move - HIT, hand.row, card_value(table.dealer.cards[0])]
        hole = as_int64(table.hole)  # the card cannot have been this one
        seat.luck += card_luck(estimate, table.shoe, card, card_value(hole), int(hole != NO_CARD))


@helper
def add_second_card_luck(table: Record, card: int, estimates: Record) -> None:
    """Add the luck of the dealer's second card to each seat, as it is turned over or drawn."""
    if estimates is None:
        return
    shoe, up = table.shoe, card_value(table.dealer.cards[0])
    # The peek's luck has already counted whether the card has the value that was peeked for.
    peeked = rulebook.peeked_card(table.rules, up)
    # Once the discards are shuffled in, the hole card is not a uniform draw from the unseen cards.
    if card_value(card) == peeked or shoe.end > shoe.size:
        return
    copies = as_int64(shoe.unseen_by_value[peeked])
    refund_card = rulebook.refund_card(table.rules, up)
    for index in range(seat_count(table)):
        seat = table.seats[index]
        if _measures_luck(seat):
            _add_hands_luck(table, seat, estimates, 0, card, peeked, copies)
            if seat.insured and not peeked:
                seat.luck += card_luck(estimates.insurance, shoe, card, NO_CARD, 0)
            if refund_card:
                seat.luck += _refund_luck(shoe, seat, refund_card, card)


@helper
def add_dealer_card_luck(table: Record, card: int, estimates: Record) -> None:
    """Add the luck of a later card of the dealer's to each seat, before it joins the hand."""
    if estimates is None:
        return
    for index in range(seat_count(table)):
        seat = table.seats[index]
        if _measures_luck(seat):
            _add_hands_luck(table, seat, estimates, 1, card, NO_CARD, 0)


@inlined
def _add_hands_luck(
    table: Record,
    seat: Record,
    estimates: Record,
    later: int,
    card: int,
    excluded: int,
    copies: int,
) -> None:
    """Add the luck of a dealer's card for each bet on the seat's finished hands."""
    for i in range(seat.hand_count):
        hand = seat.hands[i]
        total_index = max(as_int64(hand.total) - LOWEST_TOTAL, 0)
        estimate = estimates.dealer[later, total_index, table.dealer.row]
        seat.luck += (1 + hand.doubled) * card_luck(estimate, table.shoe, card, excluded, copies)


@not_inlined
def _refund_luck(shoe: Record, seat: Record, refund_card: int, card: int) -> int:
    """Return the luck of the dealer's second card for the stakes added by doubles and splits.

    The estimates assume that a dealer's natural takes these stakes. This term corrects that where
    the rules refund them.
    """
    added_stakes = -1
    for i in range(seat.hand_count):
        added_stakes += 1 + seat.hands[i].doubled
    mean = LUCK_UNIT * as_int64(shoe.unseen_by_value[refund_card]) // cards_unseen(shoe)
    return added_stakes * (LUCK_UNIT * (card_value(card) == refund_card) - mean)


@inlined
def _measures_luck(seat: Record) -> bool:
    return bool((seat.bet != 0) & (not seat.skips_luck))


@not_inlined
def _mean(estimate: Record, shoe: Record, excluded: int, copies: int) -> int:
    """Return an estimate's mean over the cards that could come, and record it for training."""
    total = -copies * as_int64(estimate.after[excluded])
    cards = -copies
    for value in range(1, 11):
        total += as_int64(estimate.after[value]) * shoe.unseen_by_value[value]
        cards += as_int64(shoe.unseen_by_value[value])
    mean = int(total / cards)
    estimate.uses += 1
    estimate.sum_of_means += mean
    return mean
