"""The dealer's final totals, for many shoes at once.

The chance of a dealer's hand depends on which cards it holds, not on their order. So the hands
on which the dealer stands are listed once, in a prefix tree, each with its number of legal
orders. Each node then costs one multiplication for each shoe, in SIMD lanes.

The value of every player's hand against one up card.

Hands are multisets of values, about 3,000 in all. Where a dealer's natural costs the same
whatever the player does, as after a peek, a value counts only the deals without one, and is not
divided by their chance.
"""

import functools
from collections import Counter

import numpy as np

from bjenv.engine import rulebook
from bjenv.engine.hands import ACE, AFTER_CARD, BUST, OPENING, ROWS, TOTAL, total_of
from bjenv.engine.jit import Array, Record, as_int64, helper, kernel
from bjenv.engine.rulebook import NATURAL
from bjenv.engine.state import CHIP, DOUBLE, HIT, STAND, record
from bjenv.game.rules import Rules, rules_record

BATCH_SIZE, TREE_DEPTH = 96, 14
STANDING_TOTALS = (17, 18, 19, 20, 21)

NODE = record(
    orders="f8",  # in which the dealer draws just these cards and stands; 0 for a mere prefix
    earlier="f8",  # cards of this value higher up the branch
    depth="u1",
    value="u1",  # less 1
    total="u1",  # less 17
)
DEALER_WORKSPACE = record(
    counts=("f8", (10, BATCH_SIZE)),  # [value - 1, lane]: the input
    chances=("f8", (len(STANDING_TOTALS), BATCH_SIZE)),  # [total - 17, lane]: the output
    products=("f8", (TREE_DEPTH, BATCH_SIZE)),
    scale=("f8", (TREE_DEPTH, BATCH_SIZE)),  # 1 / (n (n - 1) ...), `depth` factors
)


@functools.lru_cache(maxsize=1024)
def dealer_tree(rules: Rules, up: int) -> Array:
    """The tree in depth-first order. Busts and naturals are left out."""
    table = rules_record(rules)
    draws = tuple(rulebook.dealer_draws(table, row) for row in range(ROWS))
    return _tree(up, draws, rulebook.natural_card(table, up))


@functools.cache
def _tree(up: int, draws: tuple[bool, ...], natural_card: int) -> Array:
    after = AFTER_CARD.tolist()
    drawing: Counter[tuple[tuple[int, ...], int]] = Counter({((), after[0][up]): 1})
    stands: dict[tuple[int, ...], tuple[int, int]] = {}
    while drawing:
        grown: Counter[tuple[tuple[int, ...], int]] = Counter()
        for (cards, row), orders in drawing.items():
            for value in range(1, 11):
                if after[row][value] != BUST:
                    grown[tuple(sorted((*cards, value))), after[row][value]] += orders
        drawing = Counter()
        for (cards, row), orders in grown.items():
            if draws[row]:
                drawing[cards, row] = orders
            elif cards != (natural_card,):
                stands[cards] = orders, int(TOTAL[row]) - STANDING_TOTALS[0]
    nodes = []
    for cards in sorted({hand[:n] for hand in stands for n in range(1, len(hand) + 1)}):
        orders, total = stands.get(cards, (0, 0))
        nodes.append((orders, cards.count(cards[-1]) - 1, len(cards), cards[-1] - 1, total))
    return np.array(nodes, NODE)


@helper
def dealer_pass(tree: Array, work: Record, lanes: int) -> None:
    """Fill `work.chances` for the shoes in the first lanes of `work.counts`."""
    width = (lanes + 15) // 16 * 16  # whole SIMD blocks; the spare lanes hold stale shoes
    for lane in range(width):
        cards = 0.0
        for value in range(10):
            cards += work.counts[value, lane]
        work.products[0, lane] = work.scale[0, lane] = 1.0
        for depth in range(1, TREE_DEPTH):
            work.scale[depth, lane] = work.scale[depth - 1, lane] / max(cards - depth + 1, 1.0)
        for total in range(len(STANDING_TOTALS)):
            work.chances[total, lane] = 0.0
    for index in range(len(tree)):
        node = tree[index]
        above, here = work.products[node.depth - 1], work.products[node.depth]
        counts, earlier, orders = work.counts[node.value], node.earlier, node.orders
        if orders:
            chances, scale = work.chances[node.total], work.scale[node.depth]
            for lane in range(width):
                product = above[lane] * (counts[lane] - earlier)
                here[lane] = product
                chances[lane] += orders * product * scale[lane]
        else:
            for lane in range(width):
                here[lane] = above[lane] * (counts[lane] - earlier)


@kernel
def dealer_pass_single(tree: Array, works: Array) -> None:
    dealer_pass(tree, works[0], 1)


HAND_NODE = record(  # a hand's cards, in no order
    cards=("u1", 10),  # [value - 1]
    size="u1",
    row="u1",
    after=("i2", 10),  # [value - 1]: the hand with one more card, or BUSTED
)
BUSTED = -1
HAND_COUNT = 3083  # with the empty hand and the single cards

WORKSPACE = record(
    dealer=DEALER_WORKSPACE,
    lane_hands=("i2", BATCH_SIZE),
    stood=("u1", HAND_COUNT),  # whether the hand's value for standing is needed
    best=("f8", HAND_COUNT),
)


@functools.cache
def all_hands() -> tuple[Array, dict[tuple[int, ...], int]]:
    """Every hand that is not bust, smallest first, and each one's place by its sorted values."""
    hands: list[tuple[int, ...]] = [()]
    places, rows, edges = {hands[0]: 0}, [0], []
    for place, cards in enumerate(hands):  # grows as it goes
        for value in range(1, min(10, 21 - sum(cards)) + 1):
            grown = tuple(sorted((*cards, value)))
            if grown not in places:
                places[grown] = len(hands)
                hands.append(grown)
                rows.append(OPENING[grown] if len(grown) == 2 else AFTER_CARD[rows[place], value])
            edges.append((place, value - 1, places[grown]))
    table = np.zeros(HAND_COUNT, HAND_NODE)
    table["cards"] = [[cards.count(value) for value in range(1, 11)] for cards in hands]
    table["size"], table["row"], table["after"] = list(map(len, hands)), rows, BUSTED
    source, value_added, target = np.transpose(edges)
    table["after"][source, value_added] = target
    return table, places


@kernel
def value_hands(
    hands: Array,
    tree: Array,
    rules: Record,
    shoe: Array,  # [value - 1]: the unseen cards, with the player's own put back
    up: int,
    valued: Array,  # [hand]: the moves to value, as bits
    followed: Array,  # [hand]: of those, the moves that the player chooses among
    played: Array,  # [hand]: marks the first hands; all that they lead to are marked on return
    works: Array,
    values: Array,  # [hand, move]: the output
) -> bool:
    """Returns False if the cards might run out."""
    work = works[0]
    enough = _mark_hands(hands, rules, shoe, up, valued, played, work)
    lanes = 0
    for index in range(len(hands)):
        if work.stood[index]:
            for value in range(10):
                work.dealer.counts[value, lanes] = shoe[value] - hands[index].cards[value]
            work.lane_hands[lanes] = index
            lanes += 1
        if lanes == BATCH_SIZE or (lanes and index == len(hands) - 1):
            dealer_pass(tree, work.dealer, lanes)
            _value_standing(hands, rules, up, work, lanes, values)
            lanes = 0
    for index in range(len(hands) - 1, -1, -1):
        if played[index]:
            if valued[index] != 1 << STAND:
                _value_drawing(hands, index, rules, shoe, up, work, values)
            best = -9.0
            for move in range(STAND, DOUBLE + 1):
                if (followed[index] & valued[index]) >> move & 1:
                    best = max(best, values[index, move])
            work.best[index] = best
    return enough


@helper
def _mark_hands(
    hands: Array, rules: Record, shoe: Array, up: int, valued: Array, played: Array, work: Record
) -> bool:
    enough = True
    for index in range(len(hands)):
        work.stood[index] = False
    for index in range(len(hands)):
        hand, moves = hands[index], valued[index] * played[index]
        work.stood[index] |= moves >> STAND & 1
        if not (moves or work.stood[index]):
            continue
        cards, pips = 0, as_int64(up)
        for value in range(10):
            left = shoe[value] - hand.cards[value]
            cards += left
            pips += left * (value + 1)
            if left > 0 and hand.after[value] != BUSTED:
                played[hand.after[value]] |= moves >> HIT & 1
                work.stood[hand.after[value]] |= moves >> DOUBLE & 1
        if moves > 1 << STAND and cards < 2:
            enough = False
        if work.stood[index] and pips < 17:
            has_ace = up == ACE or shoe[0] > hand.cards[0]
            row = AFTER_CARD[pips - 1, ACE] if has_ace else pips
            enough &= not rulebook.dealer_draws(rules, row)
    return enough


@helper
def _value_standing(
    hands: Array, rules: Record, up: int, work: Record, lanes: int, values: Array
) -> None:
    dealer, needed = work.dealer, rulebook.natural_card(rules, up)
    for lane in range(lanes):
        index = work.lane_hands[lane]
        total = total_of(hands[index].row)
        natural = dealer.counts[needed - 1, lane] * dealer.scale[1, lane] if needed else 0.0
        bust, won = 1 - natural, 0.0
        for place in range(len(STANDING_TOTALS)):
            bust -= dealer.chances[place, lane]
            won += dealer.chances[place, lane] * rulebook.payoff(
                rules, total, STANDING_TOTALS[0] + place
            )
        won += bust * rulebook.payoff(rules, total, BUST)
        if not _card_left_out(rules, up):
            won += natural * rulebook.payoff(rules, total, NATURAL)
        values[index, STAND] = won / CHIP


@helper
def _value_drawing(
    hands: Array, index: int, rules: Record, shoe: Array, up: int, work: Record, values: Array
) -> None:
    """The values of hitting and doubling. Only those that were asked for mean anything."""
    hand, cards = hands[index], 0
    for value in range(10):
        cards += shoe[value] - hand.cards[value]
    left_out = _card_left_out(rules, up)
    busting = rulebook.payoff(rules, BUST, BUST) / CHIP
    hit = double = 0.0
    for value in range(10):
        left, after = shoe[value] - hand.cards[value], hand.after[value]
        if left > 0 and after != BUSTED:
            hit += left * work.best[after]
            double += left * values[after, STAND]
        elif left > 0:
            holes = shoe[left_out - 1] - hand.cards[left_out - 1] - (value == left_out - 1)
            busts = left * (1 - holes / max(cards - 1, 1) if left_out else 1.0)
            hit += busts * busting
            double += busts * busting
    values[index, HIT] = hit / max(cards, 1)
    values[index, DOUBLE] = 2 * double / max(cards, 1)


@helper
def _card_left_out(rules: Record, up: int) -> int:
    """The dealer's second card whose deals the values do not count, or 0."""
    return rulebook.peeked_card(rules, up) or rulebook.refund_card(rules, up)
