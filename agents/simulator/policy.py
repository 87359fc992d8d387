"""Policies that kernels can follow: a chart, linear in the shoe's features, or random."""

from bjenv.engine.hands import ROWS
from bjenv.engine.jit import Array, Record, inlined
from bjenv.engine.shoe import PER_DECK, below, cards_unseen, random_bits
from bjenv.engine.state import HIT, PLAY_MOVES, STAND, record

CHART, LINEAR, RANDOM = range(3)

# A shoe's features: 1, then each value's surplus of cards in thirteen, then the depth.
FEATURES, BIAS, SHOE_DEPTH = 12, 0, 11
SHALLOWEST = 13  # cards; the depth stops growing here

POLICY = record(
    random="u8",
    kind="u1",
    features=("f8", FEATURES),  # scratch
    insurance=("f8", FEATURES),
    edge=("f8", (FEATURES, FEATURES)),  # upper triangle of a quadratic form
    chart=("u1", (1 << PLAY_MOVES, ROWS, 11)),  # [legal moves, row, up]
    # [row, up, move]: the value of standing, then each other move's gain over standing
    play=("f8", (ROWS, 11, PLAY_MOVES, FEATURES)),
)


@inlined
def read_shoe(policy: Record, shoe: Record) -> None:
    cards = cards_unseen(shoe)
    each = 13 / max(cards, 1)
    policy.features[BIAS] = 1
    for value in range(1, 11):
        policy.features[value] = (
            shoe.unseen_of[value] * each - PER_DECK[value] / 4 if cards else 0.0
        )
    policy.features[SHOE_DEPTH] = min(4 * each, 52 / SHALLOWEST)


@inlined
def dot(weights: Array, features: Array) -> float:
    total = 0.0
    for index in range(FEATURES):
        total += weights[index] * features[index]
    return total


@inlined
def choose_move(policy: Record, shoe: Record, row: int, up: int, legal: int) -> int:
    if policy.kind == CHART:
        return int(policy.chart[legal & 31, row, up])
    if policy.kind == RANDOM:
        return _random_move(policy, legal)
    return best_move(policy, shoe, row, up, legal)[0]


@inlined
def best_move(policy: Record, shoe: Record, row: int, up: int, legal: int) -> tuple[int, float]:
    """A linear policy's move, and its lead over the next best."""
    read_shoe(policy, shoe)
    choice, best, second = STAND, 0.0, -9.0
    for move in range(HIT, PLAY_MOVES):
        if legal >> move & 1:
            gain = dot(policy.play[row, up, move], policy.features)
            second = max(second, min(best, gain))
            choice, best = (move, gain) if gain > best else (choice, best)
    return choice, best - second


@inlined
def insures(policy: Record, shoe: Record) -> bool:
    if policy.kind == LINEAR:
        read_shoe(policy, shoe)
        return dot(policy.insurance, policy.features) > 0
    return bool(policy.kind == RANDOM and below(random_bits(policy), 2) == 1)


@inlined
def expected_edge(policy: Record, shoe: Record) -> float:
    read_shoe(policy, shoe)
    edge = 0.0
    for first in range(FEATURES):
        edge += policy.features[first] * dot(policy.edge[first], policy.features)
    return edge


@inlined
def _random_move(policy: Record, legal: int) -> int:
    while True:
        move = int(below(random_bits(policy), PLAY_MOVES))
        if legal >> move & 1:
            return move
