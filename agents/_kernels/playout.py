"""The fast loop: one seat with unlimited chips, and no record of who holds which card.

It shares the engine's shoe and rulebook. A test shows that it settles the same shoes alike.
Results are in hundredths of the bet.
"""

from agents._kernels.policy import choose_move, insures
from bjenv._kernels import rulebook
from bjenv._kernels.hands import ACE, AFTER_CARD, BUST, OPENING, TOTAL, value_of
from bjenv._kernels.jit import Record, helper, inlined
from bjenv._kernels.rulebook import NATURAL, ONLY_STAND
from bjenv._kernels.shoe import draw, show
from bjenv._kernels.state import DOUBLE, HIT, MAX_HANDS, SPLIT, STAND, SURRENDER, record

SPLIT_HANDS = record(count="u1", totals=("u1", MAX_HANDS), stakes=("u1", MAX_HANDS))


@inlined
def play_round(shoe: Record, rules: Record, policy: Record, split: Record) -> int:
    first = show(shoe, draw(shoe))
    up = value_of(show(shoe, draw(shoe)))
    second = show(shoe, draw(shoe))
    hole = draw(shoe) if rules.peek else 0
    insured = up == ACE and rules.insurance and insures(policy, shoe)
    row = OPENING[value_of(first), value_of(second)]
    total, stake, move = rulebook.opening_total(rules, row), 1, STAND
    if total < 21 and rulebook.opening_total(rules, OPENING[up, value_of(hole)]) != NATURAL:
        legal = rulebook.opening_moves(rules, row, rulebook.is_pair(rules, first, second), 1, False)
        move = choose_move(policy, shoe, row, up, legal)
        if move == SPLIT:
            total = play_split(shoe, rules, policy, first, up, split)
        elif move != SURRENDER:
            total, stake = play_hand(shoe, policy, row, up, move), 1 + (move == DOUBLE)
    second = show(shoe, hole if rules.peek else draw(shoe))
    row = OPENING[up, value_of(second)]
    dealer = rulebook.opening_total(rules, row)
    if (total < BUST) & (move != SURRENDER) & rulebook.dealer_draws(rules, row):
        while rulebook.dealer_draws(rules, row):
            row = AFTER_CARD[row, value_of(show(shoe, draw(shoe)))]
        dealer = TOTAL[row] + 0
    won = settle(rules, move, total, stake, split, dealer)
    return won + rulebook.insurance_payoff(dealer) if insured else won


@inlined
def play_hand(shoe: Record, policy: Record, row: int, up: int, move: int) -> int:
    """Stand, hit or double, then follow the policy. Returns the final total."""
    while move != STAND:
        row = AFTER_CARD[row, value_of(show(shoe, draw(shoe)))]
        goes_on = (move == HIT) & (TOTAL[row] < 21)
        move = choose_move(policy, shoe, row, up, rulebook.later_moves(row)) * goes_on
    return int(TOTAL[row] + 0)


@helper
def play_split(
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
        total = play_hand(shoe, policy, row, up, move)
        split.totals[done], split.stakes[done] = total, 1 + (move == DOUBLE)
        lowest = min(lowest, total)
        done += 1
    return lowest


@inlined
def settle(rules: Record, move: int, total: int, stake: int, split: Record, dealer: int) -> int:
    if move == SURRENDER:
        return rulebook.surrender_payoff(dealer)
    if move != SPLIT:
        return stake * rulebook.payoff(rules, total, dealer)
    won = 0
    for hand in range(split.count):
        won += split.stakes[hand] * rulebook.payoff(rules, split.totals[hand] + 0, dealer)
    return won
