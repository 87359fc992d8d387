"""A shortcut for the simplest simulation: one spot, no other players, and no luck to measure.

It keeps a round in local variables, and so is much faster than the engine, which must store the
round after every move. It is only an optimization. A test holds its results equal to the engine's,
and `covers` leaves any rule that was added after it to the engine, so a new rule need not be added
here.
"""

from agents.simulator.kernel import BATCH_SIZE, begin_and_bet, record_shoes
from agents.simulator.policy import choose_move, takes_insurance
from bjenv.engine import rulebook
from bjenv.engine.hands import ACE, AFTER_CARD, BUST, OPENING, TOTAL, card_value, row_total
from bjenv.engine.jit import Array, Record, as_int64, inlined, large_kernel, not_inlined
from bjenv.engine.rulebook import ONLY_STAND, SURRENDERED
from bjenv.engine.shoe import draw, reveal
from bjenv.engine.state import DOUBLE, HIT, SPLIT, STAND, SURRENDER
from bjenv.game.rules import RULE_SPECS, Rules, non_default_rules

# The shortcut knows this many leading fields of `Rules`.
_KNOWN_RULES = 16


def covers(rules: Rules, seats: int, bets: Array) -> bool:
    """Return whether the shortcut can play this table. It cannot sit a round out."""
    later_rules = list(RULE_SPECS)[_KNOWN_RULES:]
    return (
        seats == 1 and bool(bets.all()) and non_default_rules(rules).keys().isdisjoint(later_rules)
    )


@large_kernel("the simulator")
def play_raw_rounds(
    tables: Array,
    policies: Array,
    counter: Record,
    bets: Array,
    spots: Array,
    thresholds: Array,
    results: Array,
    shoes: Array,
    workspace: Record,
) -> None:
    """Play as `kernel.play_rounds` does, whose arguments these are."""
    table, policy = tables[0], policies[0]
    for start in range(0, len(results), BATCH_SIZE):
        batch = results[start : start + BATCH_SIZE]
        for index in range(len(batch)):
            result = batch[index]
            begin_and_bet(table.shoe, policy, bets, spots, thresholds, result, workspace, index)
            result.won, result.luck = _play_round(table, policy), 0
        record_shoes(workspace, counter, batch, shoes[start : start + len(batch)])


@inlined
def _play_round(table: Record, policy: Record) -> int:
    """Play a round from the table's shoe, and return the win in hundredths of the bet."""
    shoe, rules, seat = table.shoe, table.rules, table.seats[0]
    first = reveal(shoe, draw(shoe))
    up = card_value(reveal(shoe, draw(shoe)))
    second = reveal(shoe, draw(shoe))
    hole = draw(shoe) if rulebook.has_hole_card(rules) else 0
    insured = rulebook.offers_insurance(rules, up) and takes_insurance(policy, shoe)

    row = OPENING[card_value(first), card_value(second)]
    total, move = rulebook.opening_total(rules, row), STAND
    peeked = rulebook.opening_total(rules, OPENING[up, card_value(hole)])
    if total < 21 and not rulebook.ends_before_play(rules, peeked):
        legal = rulebook.opening_moves(
            rules, row, up, rulebook.is_pair(rules, first, second), 1, False
        )
        move = choose_move(policy, shoe, row, up, legal)
        if move == SPLIT:
            total = _play_split(table, policy, first, up)
        elif move == SURRENDER:
            total = SURRENDERED
        else:
            total = _play_hand(shoe, policy, row, up, move)

    row = OPENING[up, card_value(reveal(shoe, hole or draw(shoe)))]
    dealer = rulebook.opening_total(rules, row)
    if rulebook.waits_for_dealer(total):
        while rulebook.dealer_draws(rules, row):
            row = AFTER_CARD[row, card_value(reveal(shoe, draw(shoe)))]
            dealer = row_total(row)

    won = rulebook.insurance_payoff(dealer) if insured else 0
    if rulebook.refunds_added_stakes(rules, dealer):
        return won + rulebook.payoff(rules, total, dealer)
    if move != SPLIT:
        return won + (1 + (move == DOUBLE)) * rulebook.payoff(rules, total, dealer)
    for index in range(seat.hand_count):
        hand = seat.hands[index]
        won += (1 + hand.doubled) * rulebook.payoff(rules, hand.total, dealer)
    return won


@inlined
def _play_hand(shoe: Record, policy: Record, row: int, up: int, move: int) -> int:
    """Stand, hit or double, then follow the policy. Return the final total."""
    while move != STAND:
        row = AFTER_CARD[row, card_value(reveal(shoe, draw(shoe)))]
        may_hit = (move == HIT) & (TOTAL[row] < 21)
        # STAND is 0, so the product ends the hand without a branch that is hard to predict.
        move = choose_move(policy, shoe, row, up, rulebook.later_moves(row)) * may_hit
    return row_total(row)


@not_inlined
def _play_split(table: Record, policy: Record, card: int, up: int) -> int:
    """Split a pair, and store each hand's result in the first seat. Return the lowest total."""
    shoe, rules, seat = table.shoe, table.rules, table.seats[0]
    hands, played, lowest = 2, 0, BUST
    while played < hands:
        second = reveal(shoe, draw(shoe))
        row = OPENING[card_value(card), card_value(second)]
        pair = rulebook.is_pair(rules, card, second)
        legal = rulebook.opening_moves(rules, row, up, pair, hands, card_value(card) == ACE)
        move = STAND if legal == ONLY_STAND else choose_move(policy, shoe, row, up, legal)
        if move == SPLIT:
            hands += 1
        else:
            hand = seat.hands[played]
            hand.total, hand.doubled = _play_hand(shoe, policy, row, up, move), move == DOUBLE
            lowest = min(lowest, as_int64(hand.total))
            played += 1
    seat.hand_count = hands
    return lowest
