"""A card's luck: how much better it was for a seat than the average card that could have come.

Before each card, a *guess* says what the seat's round will be worth after each value. The luck is
the guess for the card that came, less the guess averaged by the true odds. That averages zero
whatever the guesses and the policy are, so poor guesses cost precision and never correctness. The
idea is AIVAT's (Burch, Schmid, Moravčík and Bowling, arXiv 1612.06915).

The hole card counts when the players learn of it: at the peek, and when it is turned. Guesses that
knew it sooner would add noise wherever a policy made another move than they expect.

Where `guesses` is None, all of this compiles to nothing.
"""

from bjenv.engine import rulebook
from bjenv.engine.hands import NO_CARD, ROWS, value_of
from bjenv.engine.jit import Record, as_int64, inlined, not_inlined
from bjenv.engine.rulebook import NATURAL
from bjenv.engine.shoe import cards_unseen
from bjenv.engine.state import BETTING, HIT, SPLIT, record

# Of a bet. Whole numbers add up alike in any order, so the engine and the fast loop agree exactly.
LUCK_UNIT = 1 << 26

LOWEST_TOTAL, SURRENDERED = 16, NATURAL + 1  # to the dealer, all totals up to 16 are alike

ESTIMATE = record(
    after=("i4", 11),  # [the card's value]; the first is 0, for NO_CARD
    uses="u4",  # how often it was used
    sum_of_means="i8",  # over those uses; a learner fits its estimates to these two
)
ESTIMATE_TABLE = record(
    deal=(ESTIMATE, (11, 11)),  # [first card, up card], each 0 until it is dealt
    peek=(ESTIMATE, (ROWS, 11)),  # [row, up]
    player=(ESTIMATE, (SPLIT - HIT + 1, ROWS, 11)),  # [move - HIT, row, up]
    # [the dealer's cards - 1, the hand's total - LOWEST_TOTAL, the dealer's row]
    dealer=(ESTIMATE, (2, SURRENDERED - LOWEST_TOTAL + 1, ROWS)),
    insurance=ESTIMATE,
)


@not_inlined
def card_luck(
    estimate: Record, shoe: Record, card: int, barred: int = NO_CARD, copies: int = 0
) -> int:
    """Of a card that was just drawn and is not yet shown.

    It could have been any unseen card but so many `copies` of the value `barred`.
    """
    if estimate is None:
        return 0
    total = -copies * as_int64(estimate.after[barred])
    cards = -copies
    for value in range(1, 11):
        total += as_int64(estimate.after[value]) * shoe.unseen_by_value[value]
        cards += as_int64(shoe.unseen_by_value[value])
    average = int(total / cards)
    estimate.uses += 1
    estimate.sum_of_means += average
    return as_int64(estimate.after[value_of(card)]) - average


@inlined
def player_card_luck(estimate: Record, shoe: Record, card: int, hole: int) -> int:
    """As `luck_of`, where one of the unseen cards may be lying face down."""
    return card_luck(estimate, shoe, card, value_of(hole), int(hole != NO_CARD))


@inlined
def dealer_card_luck(estimate: Record, shoe: Record, card: int, size: int, peeked: int) -> int:
    """Of a card as it joins the dealer's `size` cards.

    A peek has settled whether the second is of the value `peeked`.
    """
    if size > 1:
        return card_luck(estimate, shoe, card)
    # Once the discards are back in, a hole card is no longer just any of the unseen cards.
    if value_of(card) == peeked or shoe.end > shoe.size:
        return 0
    return card_luck(estimate, shoe, card, peeked, as_int64(shoe.unseen_by_value[peeked]))


@inlined
def refund_luck(rules: Record, shoe: Record, up: int, card: int) -> int:
    """Of the dealer's second card, for each added stake: guesses take it that a natural wins it."""
    returning = rulebook.refund_card(rules, up)
    if not returning or shoe.end > shoe.size:
        return 0
    average = LUCK_UNIT * as_int64(shoe.unseen_by_value[returning]) // cards_unseen(shoe)
    return LUCK_UNIT * (value_of(card) == returning) - average


@inlined
def deal_estimate(estimates: Record, first: int, up: int) -> Record:
    if estimates is None:
        return None
    return estimates.deal[value_of(first), up]


@inlined
def peek_estimate(estimates: Record, row: int, up: int) -> Record:
    if estimates is None:
        return None
    return estimates.peek[row, up]


@inlined
def player_estimate(estimates: Record, move: int, row: int, up: int) -> Record:
    """The card of a hit or a double or, for SPLIT, the second card of a split hand."""
    if estimates is None:
        return None
    return estimates.player[move - HIT, row, up]


@inlined
def dealer_estimate(estimates: Record, total: int, row: int, size: int) -> Record:
    """For each chip on a finished hand, while the dealer shows `size` cards that make `row`."""
    if estimates is None:
        return None
    return estimates.dealer[min(size, 2) - 1, max(total - LOWEST_TOTAL, 0), row]


@inlined
def insurance_estimate(estimates: Record) -> Record:
    if estimates is None:
        return None
    return estimates.insurance


@not_inlined
def add_player_card_luck(
    table: Record, seat: Record, hand: Record, card: int, estimates: Record
) -> None:
    if estimates is None:
        return
    up = value_of(table.dealer.cards[0]) if table.dealer.size else 0
    if table.phase == BETTING:
        estimate = deal_estimate(estimates, hand.cards[0] if hand.size else NO_CARD, up)
    else:
        move = SPLIT if hand.size == 1 else HIT + hand.doubled
        estimate = player_estimate(estimates, move, hand.row, up)
    seat.luck += player_card_luck(estimate, table.shoe, card, table.hole)


@not_inlined
def add_peek_luck(table: Record, estimates: Record) -> None:
    """Insurance has been taken or declined by now."""
    if estimates is None:
        return
    up = value_of(table.dealer.cards[0])
    if rulebook.peeked_card(table.rules, up):
        for index in range(table.seat_count):
            seat = table.seats[index]
            if seat.bet:
                seat.luck += card_luck(
                    peek_estimate(estimates, seat.hands[0].row, up), table.shoe, table.hole
                )
            if seat.insured:
                seat.luck += card_luck(insurance_estimate(estimates), table.shoe, table.hole)


@not_inlined
def add_dealer_card_luck(table: Record, card: int, estimates: Record) -> None:
    if estimates is None:
        return
    for index in range(table.seat_count):
        seat = table.seats[index]
        if seat.bet:
            seat.luck += _luck_of_dealers_card(table, seat, card, estimates)


@not_inlined
def _luck_of_dealers_card(table: Record, seat: Record, card: int, estimates: Record) -> int:
    dealer, shoe, luck = table.dealer, table.shoe, 0
    if dealer.size == 0:
        return card_luck(deal_estimate(estimates, seat.hands[0].cards[0], 0), shoe, card)
    up, stakes = value_of(dealer.cards[0]), 0
    peeked = rulebook.peeked_card(table.rules, up)
    if seat.insured and dealer.size == 1 and not peeked:
        luck += dealer_card_luck(insurance_estimate(estimates), shoe, card, 1, peeked)
    for place in range(seat.hand_count):
        hand = seat.hands[place]
        total = rulebook.final_total(table.rules, hand.row, hand.size, seat.hand_count)
        estimate = dealer_estimate(
            estimates, SURRENDERED if hand.surrendered else total, dealer.row, dealer.size
        )
        luck += (1 + hand.doubled) * dealer_card_luck(estimate, shoe, card, dealer.size, peeked)
        stakes += 1 + hand.doubled
    if dealer.size == 1:
        luck += (stakes - 1) * refund_luck(table.rules, shoe, up, card)
    return luck
