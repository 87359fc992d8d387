"""The dealer's final totals, for many shoes at once.

The chance of a dealer's hand depends on which cards it holds, not on their order. So the hands
on which the dealer stands are listed once, in a prefix tree, each with its number of legal
orders. Each node then costs one multiplication for each shoe, in SIMD lanes.
"""

import functools
from collections import Counter

import numpy as np

from bjenv.engine import rulebook
from bjenv.engine.hands import AFTER_CARD, BUST, ROWS, TOTAL
from bjenv.engine.jit import Array, Record, helper, kernel
from bjenv.engine.state import record
from bjenv.game.rules import Rules, compiled_rules

LANES, TREE_DEPTH = 96, 14
STANDS = (17, 18, 19, 20, 21)

NODE = record(
    orders="f8",  # in which the dealer draws just these cards and stands; 0 for a mere prefix
    earlier="f8",  # cards of this value higher up the branch
    depth="u1",
    value="u1",  # less 1
    total="u1",  # less 17
)
LANE_WORK = record(
    counts=("f8", (10, LANES)),  # [value - 1, lane]: the input
    chances=("f8", (len(STANDS), LANES)),  # [total - 17, lane]: the output
    products=("f8", (TREE_DEPTH, LANES)),
    scale=("f8", (TREE_DEPTH, LANES)),  # 1 / (n (n - 1) ...), `depth` factors
)


@functools.lru_cache(maxsize=1024)
def dealer_tree(rules: Rules, up: int) -> Array:
    """The tree in depth-first order. Busts and naturals are left out."""
    table = compiled_rules(rules)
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
                stands[cards] = orders, int(TOTAL[row]) - STANDS[0]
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
        for total in range(len(STANDS)):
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
def one_shoe(tree: Array, works: Array) -> None:
    dealer_pass(tree, works[0], 1)
