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
from bjenv.engine.hands import NO_CARD, ROWS, card_value
from bjenv.engine.jit import Record, as_int64, inlined, not_inlined
from bjenv.engine.rulebook import NATURAL
from bjenv.engine.shoe import cards_unseen
from bjenv.engine.state import BETTING, HIT, SPLIT, record

# One bet, in the fixed-point units of values and luck. Integer sums do not depend on their order,
# so the engine and the compiled simulator agree exactly.
LUCK_UNIT = 1 << 26

# The range of a finished hand's final total, as an index of the `dealer` estimates.
LOWEST_TOTAL = 16  # every total up to 16 has the same result against the dealer
SURRENDERED = NATURAL + 1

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


@not_inlined
def card_luck(
    estimate: Record, shoe: Record, card: int, excluded: int = NO_CARD, copies: int = 0
) -> int:
    """Return the luck of a card that has been drawn but not yet revealed, and record the use.

    The card could have been any unseen card, except for `copies` cards of the value `excluded`.
    """
    if estimate is None:
        return 0
    total = -copies * as_int64(estimate.after[excluded])
    cards = -copies
    for value in range(1, 11):
        total += as_int64(estimate.after[value]) * shoe.unseen_by_value[value]
        cards += as_int64(shoe.unseen_by_value[value])
    mean = int(total / cards)
    estimate.uses += 1
    estimate.sum_of_means += mean
    return as_int64(estimate.after[card_value(card)]) - mean


@inlined
def player_card_luck(estimate: Record, shoe: Record, card: int, hole: int) -> int:
    """Return the luck of a player's card, which cannot have been the face-down `hole` card."""
    return card_luck(estimate, shoe, card, card_value(hole), int(hole != NO_CARD))


@inlined
def dealer_card_luck(estimate: Record, shoe: Record, card: int, size: int, peeked: int) -> int:
    """Return the luck of a card that joins the dealer's `size` face-up cards.

    `peeked` is the value that the dealer peeked for, or 0. The peek's luck has already counted
    whether the second card has that value.
    """
    if size > 1:
        return card_luck(estimate, shoe, card)
    # Once the discards are shuffled in, the hole card is not a uniform draw from the unseen cards.
    if card_value(card) == peeked or shoe.end > shoe.size:
        return 0
    return card_luck(estimate, shoe, card, peeked, as_int64(shoe.unseen_by_value[peeked]))


@inlined
def refund_luck(rules: Record, shoe: Record, up: int, card: int) -> int:
    """Return the luck of the dealer's second card for each stake added by a double or a split.

    The estimates assume that a dealer's natural takes these stakes. This term corrects that where
    the rules refund them.
    """
    refund_card = rulebook.refund_card(rules, up)
    if not refund_card or shoe.end > shoe.size:
        return 0
    mean = LUCK_UNIT * as_int64(shoe.unseen_by_value[refund_card]) // cards_unseen(shoe)
    return LUCK_UNIT * (card_value(card) == refund_card) - mean


@inlined
def deal_estimate(estimates: Record, first: int, up: int) -> Record:
    """Return the estimate for the next opening card. `first` and `up` are 0 until dealt."""
    if estimates is None:
        return None
    return estimates.deal[card_value(first), up]


@inlined
def peek_estimate(estimates: Record, row: int, up: int) -> Record:
    """Return the estimate for the dealer's peek at the hole card."""
    if estimates is None:
        return None
    return estimates.peek[row, up]


@inlined
def player_estimate(estimates: Record, move: int, row: int, up: int) -> Record:
    """Return the estimate for the card of a hit or a double, or a split hand's second card."""
    if estimates is None:
        return None
    return estimates.player[move - HIT, row, up]


@inlined
def dealer_estimate(estimates: Record, total: int, row: int, size: int) -> Record:
    """Return the estimate for a finished hand, when the dealer's `size` cards make `row`."""
    if estimates is None:
        return None
    return estimates.dealer[min(size, 2) - 1, max(total - LOWEST_TOTAL, 0), row]


@inlined
def insurance_estimate(estimates: Record) -> Record:
    """Return the estimate for the card that settles the insurance bet."""
    if estimates is None:
        return None
    return estimates.insurance


@not_inlined
def add_player_card_luck(
    table: Record, seat: Record, hand: Record, card: int, estimates: Record
) -> None:
    """Add the luck of a card to the seat's total, just before the card joins its hand."""
    if estimates is None:
        return
    up = card_value(table.dealer.cards[0]) if table.dealer.size else 0
    if table.phase == BETTING:
        estimate = deal_estimate(estimates, hand.cards[0] if hand.size else NO_CARD, up)
    else:
        move = SPLIT if hand.size == 1 else HIT + hand.doubled
        estimate = player_estimate(estimates, move, hand.row, up)
    seat.luck += player_card_luck(estimate, table.shoe, card, table.hole)


@not_inlined
def add_peek_luck(table: Record, estimates: Record) -> None:
    """Add the luck of the dealer's peek to each seat. Call this after the insurance decisions."""
    if estimates is None:
        return
    up = card_value(table.dealer.cards[0])
    if rulebook.peeked_card(table.rules, up):
        for index in range(table.seat_count):
            seat = table.seats[index]
            if seat.bet:
                estimate = peek_estimate(estimates, seat.hands[0].row, up)
                seat.luck += card_luck(estimate, table.shoe, table.hole)
            if seat.insured:
                seat.luck += card_luck(insurance_estimate(estimates), table.shoe, table.hole)


@not_inlined
def add_dealer_card_luck(table: Record, card: int, estimates: Record) -> None:
    """Add the luck of a card to each seat's total, just before it joins the dealer's hand."""
    if estimates is None:
        return
    for index in range(table.seat_count):
        seat = table.seats[index]
        if seat.bet:
            seat.luck += _dealer_card_luck_for_seat(table, seat, card, estimates)


@not_inlined
def _dealer_card_luck_for_seat(table: Record, seat: Record, card: int, estimates: Record) -> int:
    dealer, shoe = table.dealer, table.shoe
    if dealer.size == 0:
        return card_luck(deal_estimate(estimates, seat.hands[0].cards[0], 0), shoe, card)
    up = card_value(dealer.cards[0])
    peeked = rulebook.peeked_card(table.rules, up)
    luck = stakes = 0
    if seat.insured and dealer.size == 1 and not peeked:
        luck += dealer_card_luck(insurance_estimate(estimates), shoe, card, 1, peeked)
    for i in range(seat.hand_count):
        hand = seat.hands[i]
        total = rulebook.final_total(table.rules, hand.row, hand.size, seat.hand_count)
        estimate = dealer_estimate(
            estimates, SURRENDERED if hand.surrendered else total, dealer.row, dealer.size
        )
        luck += (1 + hand.doubled) * dealer_card_luck(estimate, shoe, card, dealer.size, peeked)
        stakes += 1 + hand.doubled
    if dealer.size == 1:
        luck += (stakes - 1) * refund_luck(table.rules, shoe, up, card)
    return luck
