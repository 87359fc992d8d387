"""The solver's compiled loops: the dealer's final totals, and the value of every player's hand.

The probability of a dealer's hand depends on which cards it holds, not on their order. So the hands
on which the dealer stands are listed once, in a prefix tree, each with its number of legal orders.
A pass over the tree costs one multiplication per node and shoe, and runs a batch of shoes in SIMD.

A player's hand is a multiset of values too, and there are about 3,000. Each one removes different
cards, so each leaves a different shoe. Dynamic programming values the hands, largest first.

Where a dealer's natural costs the same whatever the player does, as after a peek, a value sums only
the deals without one, and is not divided by their probability.
"""

import functools
from collections import Counter

import numpy as np

from bjenv.engine import rulebook
from bjenv.engine.hands import ACE, AFTER_CARD, BUST, OPENING, ROWS, TOTAL, row_total
from bjenv.engine.jit import (
    IS_COMPILED,
    Array,
    Record,
    as_int64,
    elementwise,
    helper,
    kernel,
    large_kernel,
)
from bjenv.engine.rulebook import NATURAL
from bjenv.engine.state import CHIP, DOUBLE, HIT, STAND, record
from bjenv.game.rules import Rules, rules_record

STANDING_TOTALS = (17, 18, 19, 20, 21)
_BATCH_SIZE = 96 if IS_COMPILED else 1024  # without compilation, NumPy gains from long loops
_TREE_DEPTH = 14
_HAND_COUNT = 3083  # including the empty hand and the single cards
_BUSTED = -1

_DEALER_NODE = record(  # the cards that the dealer has drawn to the up card, in ascending order
    orders="f8",  # in how many orders the dealer draws these cards and stands; 0 for only a prefix
    drawn_before="f8",  # how many earlier cards have the same value as the last
    depth="u1",  # the number of cards
    value="u1",  # the last card's value - 1
    total="u1",  # the final total - 17
)
_PLAYER_HAND = record(
    cards=("u1", 10),  # [value - 1]: how many of each value it holds
    size="u1",
    row="u1",
    after=("i2", 10),  # [value - 1]: the index of the hand with one more card, or _BUSTED
)
# Kernels cannot allocate, so their callers pass in these workspaces.
DEALER_WORKSPACE = record(
    counts=("f8", (10, _BATCH_SIZE)),  # [value - 1, shoe]: the input
    probabilities=("f8", (len(STANDING_TOTALS), _BATCH_SIZE)),  # [total - 17, shoe]: the output
    products=("f8", (_TREE_DEPTH, _BATCH_SIZE)),  # [depth, shoe]: the ways to draw this branch
    scale=("f8", (_TREE_DEPTH, _BATCH_SIZE)),  # [depth, shoe]: 1 / the ways to draw any cards
)
WORKSPACE = record(
    dealer=DEALER_WORKSPACE,
    batch_hands=("i2", _BATCH_SIZE),  # [shoe]: the player's hand that was removed from it
    needs_stand=("u1", _HAND_COUNT),  # [hand]: whether the value of standing is needed
    best=("f8", _HAND_COUNT),  # [hand]: the value of the move that the player makes
)


@functools.lru_cache(maxsize=1024)
def dealer_tree(rules: Rules, up: int) -> Array:
    """Return the prefix tree of the dealer's hands, depth first, without busts and naturals."""
    engine_rules = rules_record(rules)
    draws = tuple(rulebook.dealer_draws(engine_rules, row) for row in range(ROWS))
    return _build_tree(up, draws, rulebook.natural_card(engine_rules, up))


@functools.cache
def all_hands() -> tuple[Array, dict[tuple[int, ...], int]]:
    """Return every hand that is not bust, fewest cards first, and their indexes by card values."""
    hands: list[tuple[int, ...]] = [()]
    indexes = {hands[0]: 0}
    rows = [0]
    edges = []
    for index, cards in enumerate(hands):  # a breadth-first search: the loop appends to `hands`
        for value in range(1, min(10, 21 - sum(cards)) + 1):
            extended = tuple(sorted((*cards, value)))
            if extended not in indexes:
                indexes[extended] = len(hands)
                hands.append(extended)
                is_opening = len(extended) == 2
                rows.append(OPENING[extended] if is_opening else AFTER_CARD[rows[index], value])
            edges.append((index, value - 1, indexes[extended]))
    table = np.zeros(_HAND_COUNT, _PLAYER_HAND)
    table["cards"] = [[cards.count(value) for value in range(1, 11)] for cards in hands]
    table["size"] = [len(cards) for cards in hands]
    table["row"] = rows
    table["after"] = _BUSTED
    source, value_added, target = np.transpose(edges)
    table["after"][source, value_added] = target
    return table, indexes


@kernel
def dealer_pass_single(tree: Array, workspaces: Array) -> None:
    """Compute the probabilities of the dealer's totals for the workspace's first shoe alone."""
    _dealer_pass(tree, workspaces[0], 1)


@large_kernel
def value_hands(
    hands: Array,
    tree: Array,
    rules: Record,
    shoe: Array,  # [value - 1]: the unseen cards, plus the player's cards
    up: int,
    moves_to_value: Array,  # [hand]: the moves to value, as bits
    policy_moves: Array,  # [hand]: of those, the moves that the player chooses among
    reached: Array,  # [hand]: marks the starting hands, and on return all that they lead to
    workspaces: Array,
    values: Array,  # [hand, move]: the output
) -> bool:
    """Value the starting hands and all that follow. Return False if the cards might run out."""
    work = workspaces[0]
    enough = _mark_hands(hands, rules, shoe, up, moves_to_value, reached, work)
    batch_size = 0
    for index in range(len(hands)):
        if work.needs_stand[index]:
            for value in range(10):
                work.dealer.counts[value, batch_size] = shoe[value] - hands[index].cards[value]
            work.batch_hands[batch_size] = index
            batch_size += 1
        if batch_size == _BATCH_SIZE or (batch_size and index == len(hands) - 1):
            _dealer_pass(tree, work.dealer, batch_size)
            _value_standing(hands, rules, up, work, batch_size, values)
            batch_size = 0
    for index in range(len(hands) - 1, -1, -1):
        if reached[index]:
            if moves_to_value[index] != 1 << STAND:
                _value_drawing(hands, index, rules, shoe, up, work, values)
            best = -9.0  # below every real value
            for move in range(STAND, DOUBLE + 1):
                if (policy_moves[index] & moves_to_value[index]) >> move & 1:
                    best = max(best, values[index, move])
            work.best[index] = best
    return enough


@functools.cache
def _build_tree(up: int, draws: tuple[bool, ...], natural_card: int) -> Array:
    after = AFTER_CARD.tolist()
    # (cards drawn, row) -> number of orders, for the hands that must draw again.
    drawing: Counter[tuple[tuple[int, ...], int]] = Counter({((), after[0][up]): 1})
    stands: dict[tuple[int, ...], tuple[int, int]] = {}  # cards -> (orders, total - 17)
    while drawing:
        extended: Counter[tuple[tuple[int, ...], int]] = Counter()
        for (cards, row), orders in drawing.items():
            for value in range(1, 11):
                if after[row][value] != BUST:
                    extended[tuple(sorted((*cards, value))), after[row][value]] += orders
        drawing = Counter()
        for (cards, row), orders in extended.items():
            if draws[row]:
                drawing[cards, row] = orders
            elif cards != (natural_card,):
                stands[cards] = orders, int(TOTAL[row]) - STANDING_TOTALS[0]
    nodes = []
    for cards in sorted({hand[:n] for hand in stands for n in range(1, len(hand) + 1)}):
        orders, total = stands.get(cards, (0, 0))
        nodes.append((orders, cards.count(cards[-1]) - 1, len(cards), cards[-1] - 1, total))
    return np.array(nodes, _DEALER_NODE)


@helper
def _dealer_pass(tree: Array, work: Record, batch_size: int) -> None:
    """Fill `work.probabilities` for the first `batch_size` shoes of `work.counts`."""
    width = (batch_size + 15) // 16 * 16  # whole SIMD blocks, padded with stale shoes
    for i in elementwise(width):
        cards = 0.0
        for value in range(10):
            cards += work.counts[value, i]
        work.products[0, i] = work.scale[0, i] = 1.0
        for depth in range(1, _TREE_DEPTH):
            work.scale[depth, i] = work.scale[depth - 1, i] / np.maximum(cards - depth + 1, 1.0)
        for total in range(len(STANDING_TOTALS)):
            work.probabilities[total, i] = 0.0
    for index in range(len(tree)):
        node = tree[index]
        parent, current = work.products[node.depth - 1], work.products[node.depth]
        counts = work.counts[node.value]
        drawn_before, orders = node.drawn_before, node.orders
        if orders:
            probabilities = work.probabilities[node.total]
            scale = work.scale[node.depth]
            for i in elementwise(width):
                product = parent[i] * (counts[i] - drawn_before)
                current[i] = product
                probabilities[i] += orders * product * scale[i]
        else:
            for i in elementwise(width):
                current[i] = parent[i] * (counts[i] - drawn_before)


@helper
def _mark_hands(
    hands: Array,
    rules: Record,
    shoe: Array,
    up: int,
    moves_to_value: Array,
    reached: Array,
    work: Record,
) -> bool:
    """Mark the hands that can be reached and stood on. Return whether the cards suffice."""
    enough = True
    needs_stand = work.needs_stand
    for index in elementwise(len(hands)):
        needs_stand[index] = False
    for index in range(len(hands)):
        if not (reached[index] or needs_stand[index]):
            continue
        moves = moves_to_value[index] * reached[index]
        needs_stand[index] |= moves >> STAND & 1
        held, after = hands[index].cards, hands[index].after
        cards = 0
        pips = as_int64(up)  # the dealer's hard total after drawing every card that is left
        for value in range(10):
            left = shoe[value] - held[value]
            cards += left
            pips += left * (value + 1)
            if left > 0 and after[value] != _BUSTED:
                reached[after[value]] |= moves >> HIT & 1
                needs_stand[after[value]] |= moves >> DOUBLE & 1
        if moves > 1 << STAND and cards < 2:
            enough = False
        if needs_stand[index] and pips < 17:
            has_ace = up == ACE or shoe[0] > held[0]
            row = AFTER_CARD[pips - 1, ACE] if has_ace else pips
            enough &= not rulebook.dealer_draws(rules, row)
    return enough


@helper
def _value_standing(
    hands: Array, rules: Record, up: int, work: Record, batch_size: int, values: Array
) -> None:
    dealer = work.dealer
    natural_card = rulebook.natural_card(rules, up)
    for i in range(batch_size):
        index = work.batch_hands[i]
        total = row_total(hands[index].row)
        natural = dealer.counts[natural_card - 1, i] * dealer.scale[1, i] if natural_card else 0.0
        bust = 1 - natural
        won = 0.0
        for j in range(len(STANDING_TOTALS)):
            probability = dealer.probabilities[j, i]
            bust -= probability
            won += probability * rulebook.payoff(rules, total, STANDING_TOTALS[0] + j)
        won += bust * rulebook.payoff(rules, total, BUST)
        if not _excluded_card(rules, up):
            won += natural * rulebook.payoff(rules, total, NATURAL)
        values[index, STAND] = won / CHIP


@helper
def _value_drawing(
    hands: Array, index: int, rules: Record, shoe: Array, up: int, work: Record, values: Array
) -> None:
    """Value hitting and doubling. A result is valid only if its move is in `moves_to_value`."""
    hand = hands[index]
    cards = 0
    for value in range(10):
        cards += shoe[value] - hand.cards[value]
    excluded = _excluded_card(rules, up)
    bust_payoff = rulebook.payoff(rules, BUST, BUST) / CHIP
    hit = double = 0.0
    for value in range(10):
        left = shoe[value] - hand.cards[value]
        after = hand.after[value]
        if left > 0 and after != _BUSTED:
            hit += left * work.best[after]
            double += left * values[after, STAND]
        elif left > 0:
            # A bust counts only in the deals where the hole card is not the excluded one.
            copies = shoe[excluded - 1] - hand.cards[excluded - 1] - (value == excluded - 1)
            busts = left * (1 - copies / max(cards - 1, 1) if excluded else 1.0)
            hit += busts * bust_payoff
            double += busts * bust_payoff
    values[index, HIT] = hit / max(cards, 1)
    values[index, DOUBLE] = 2 * double / max(cards, 1)


@helper
def _excluded_card(rules: Record, up: int) -> int:
    """Return the value of the dealer's second card whose deals the values leave out, or 0."""
    return rulebook.peeked_card(rules, up) or rulebook.refund_card(rules, up)
