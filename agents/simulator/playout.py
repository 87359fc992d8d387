"""The fast loop: one seat with unlimited chips, and no record of who holds which card.

It shares the engine's shoe and rulebook. A test shows that it settles the same shoes alike.
Results are in hundredths of the bet.
"""

from agents.simulator.policy import choose_move, insures
from bjenv.engine import rulebook
from bjenv.engine.hands import ACE, AFTER_CARD, BUST, NO_CARD, OPENING, TOTAL, total_of, value_of
from bjenv.engine.jit import Record, helper, inlined, widened
from bjenv.engine.rulebook import ONLY_STAND
from bjenv.engine.shoe import draw, show
from bjenv.engine.state import DOUBLE, HIT, MAX_HANDS, SPLIT, STAND, SURRENDER, record

SPLIT_HANDS = record(count="u1", totals=("u1", MAX_HANDS), stakes=("u1", MAX_HANDS))


@inlined
def play_round(shoe: Record, rules: Record, policy: Record, split: Record) -> int:
    first = show(shoe, draw(shoe))
    up = value_of(show(shoe, draw(shoe)))
    second = show(shoe, draw(shoe))
    hole = draw(shoe) if rulebook.has_hole_card(rules) else NO_CARD
    insured = rulebook.offers_insurance(rules, up) and insures(policy, shoe)
    row = OPENING[value_of(first), value_of(second)]
    total, move = rulebook.opening_total(rules, row), STAND
    peeked = rulebook.opening_total(rules, OPENING[up, value_of(hole)])
    if total < 21 and not rulebook.ends_before_play(rules, peeked):
        legal = rulebook.opening_moves(rules, row, rulebook.is_pair(rules, first, second), 1, False)
        move = choose_move(policy, shoe, row, up, legal)
        total = play_move(shoe, rules, policy, first, row, up, move, split)
    second = show(shoe, hole if rulebook.has_hole_card(rules) else draw(shoe))
    row = OPENING[up, value_of(second)]
    dealer = rulebook.opening_total(rules, row)
    if rulebook.waits_for_dealer(total, move == SURRENDER):
        dealer = play_dealer(shoe, rules, row, face_up=True)
    won = settle(rules, move, total, split, dealer)
    return won + rulebook.insurance_payoff(dealer) if insured else won


@inlined
def play_dealer(shoe: Record, rules: Record, row: int, face_up: bool) -> int:
    """Draw to the dealer's two cards. Returns the final total."""
    total = rulebook.opening_total(rules, row)
    while rulebook.dealer_draws(rules, row):
        card = draw(shoe)
        row = AFTER_CARD[row, value_of(show(shoe, card) if face_up else card)]
        total = total_of(row)
    return total


@inlined
def play_move(
    shoe: Record,
    rules: Record,
    policy: Record,
    first: int,
    row: int,
    up: int,
    move: int,
    split: Record,
) -> int:
    """Make any move with a hand that began with `first`, then follow the policy.

    Returns the final total, which after a split is the lowest of them.
    """
    if move == SPLIT:
        return _play_split(shoe, rules, policy, first, up, split)
    return total_of(row) if move == SURRENDER else _play_hand(shoe, policy, row, up, move)


@inlined
def _play_hand(shoe: Record, policy: Record, row: int, up: int, move: int) -> int:
    """Stand, hit or double, then follow the policy. Returns the final total."""
    while move != STAND:
        row = AFTER_CARD[row, value_of(show(shoe, draw(shoe)))]
        goes_on = (move == HIT) & (TOTAL[row] < 21)
        # STAND is 0, so the product ends the hand without a branch that is hard to predict.
        move = choose_move(policy, shoe, row, up, rulebook.later_moves(row)) * goes_on
    return total_of(row)


@helper
def _play_split(
    shoe: Record, rules: Record, policy: Record, card: int, up: int, split: Record
) -> int:
    """Split a pair and play every hand into `split`. Returns the lowest total."""
    split.count, done, lowest = 2, 0, BUST
    while done < split.count:
        second = show(shoe, draw(shoe))
        row, pair = OPENING[value_of(card), value_of(second)], rulebook.is_pair(rules, card, second)
        legal = rulebook.opening_moves(rules, row, pair, split.count, value_of(card) == ACE)
        move = STAND if legal == ONLY_STAND else choose_move(policy, shoe, row, up, legal)
        if move == SPLIT:
            split.count += 1
            continue
        total = _play_hand(shoe, policy, row, up, move)
        split.totals[done], split.stakes[done] = total, 1 + (move == DOUBLE)
        lowest = min(lowest, total)
        done += 1
    return lowest


@inlined
def settle(rules: Record, move: int, total: int, split: Record, dealer: int) -> int:
    if move == SURRENDER:
        return rulebook.surrender_payoff(dealer)
    if move != SPLIT:
        return (1 + (move == DOUBLE)) * rulebook.payoff(rules, total, dealer)
    won = 0
    for hand in range(split.count):
        won += split.stakes[hand] * rulebook.payoff(rules, widened(split.totals[hand]), dealer)
    return won
