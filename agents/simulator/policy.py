"""Policies that kernels can follow: a chart with indexes, linear in the shoe, or random."""

from agents.simulator.reckoning import RECKONING, reckoned
from bjenv.engine.hands import ROWS
from bjenv.engine.jit import Array, Record, inlined
from bjenv.engine.shoe import PER_DECK, below, cards_unseen, random_bits
from bjenv.engine.state import HIT, PLAY_MOVES, STAND, record

CHART, LINEAR, RANDOM = range(3)
MOST_INDEXES = 7  # for one hand against one up card

# A shoe's features: 1, then each value's surplus of cards in thirteen, then the depth.
FEATURES, BIAS, SHOE_DEPTH = 12, 0, 11
SHALLOWEST = 13  # cards; the depth stops growing here

POLICY = record(
    random="u8",
    kind="u1",
    features=("f8", FEATURES),  # scratch
    insurance=("f8", FEATURES),
    edge=("f8", (FEATURES, FEATURES)),  # upper triangle of a quadratic form
    # [row, up, move]: the value of standing, then each other move's gain over standing
    play=("f8", (ROWS, 11, PLAY_MOVES, FEATURES)),
    reckoning=RECKONING,
    bets_by_count="?",  # and not by the edge
    insure_from="f8",  # a count
    index_count=("u1", (ROWS, 11)),  # [row, up]
    indexes=("f8", (ROWS, 11, MOST_INDEXES)),  # the counts at which a move changes, ascending
    # [indexes reached, legal moves, row, up]
    chart=("u1", (MOST_INDEXES + 1, 1 << PLAY_MOVES, ROWS, 11)),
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
        reached = _indexes_reached(policy, shoe, row, up) if policy.index_count[row, up] else 0
        return int(policy.chart[reached, legal & 31, row, up])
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
    if policy.kind == RANDOM:
        return bool(below(random_bits(policy), 2) == 1)
    return bool(reckoned(policy.reckoning, shoe.unseen_of) >= policy.insure_from)


@inlined
def choose_bet(policy: Record, shoe: Record, steps: Array, choices: int) -> int:
    """Its place in a ramp. `steps` holds the count or edge for each choice after the first."""
    if policy.kind == RANDOM:
        return int(below(random_bits(policy), choices))
    if not len(steps):
        return 0
    if policy.bets_by_count:
        level = reckoned(policy.reckoning, shoe.unseen_of)
    else:
        level = expected_edge(policy, shoe)
    step = 0
    for place in range(len(steps)):
        step += level >= steps[place]
    return step


@inlined
def expected_edge(policy: Record, shoe: Record) -> float:
    read_shoe(policy, shoe)
    edge = 0.0
    for first in range(FEATURES):
        edge += policy.features[first] * dot(policy.edge[first], policy.features)
    return edge


@inlined
def _indexes_reached(policy: Record, shoe: Record, row: int, up: int) -> int:
    count, reached = reckoned(policy.reckoning, shoe.unseen_of), 0
    for place in range(policy.index_count[row, up]):
        reached += count >= policy.indexes[row, up, place]
    return reached


@inlined
def _random_move(policy: Record, legal: int) -> int:
    while True:
        move = int(below(random_bits(policy), PLAY_MOVES))
        if legal >> move & 1:
            return move
