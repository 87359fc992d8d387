"""Policies that kernels can follow: a chart with indexes, linear in the shoe, or random.

The shoe's features, and the weights of a policy that is linear in them.
"""

from dataclasses import dataclass

import numpy as np

from bjenv.engine.count import COUNTING_METHOD, estimated_count
from bjenv.engine.hands import ROWS
from bjenv.engine.jit import Array, Record, inlined
from bjenv.engine.shoe import PER_DECK, cards_unseen, random_below, random_bits
from bjenv.engine.state import HIT, PLAY_MOVES, STAND, record
from bjenv.game.counting import CountingSystem

CHART, LINEAR, RANDOM = range(3)
MAX_INDEXES = 7  # for one hand against one up card

# A shoe's features: 1, then each value's surplus of cards in thirteen, then the depth.
FEATURES, BIAS, SHOE_DEPTH = 12, 0, 11
MIN_DEPTH_CARDS = 13  # cards; the depth stops growing here

POLICY = record(
    random="u8",
    kind="u1",
    features=("f8", FEATURES),  # scratch
    insurance=("f8", FEATURES),
    edge=("f8", (FEATURES, FEATURES)),  # upper triangle of a quadratic form
    # [row, up, move]: the value of standing, then each other move's gain over standing
    play=("f8", (ROWS, 11, PLAY_MOVES, FEATURES)),
    counting_method=COUNTING_METHOD,
    bets_by_count="?",  # and not by the edge
    insure_from="f8",  # a count
    index_count=("u1", (ROWS, 11)),  # [row, up]
    indexes=("f8", (ROWS, 11, MAX_INDEXES)),  # the counts at which a move changes, ascending
    # [indexes reached, legal moves, row, up]
    chart=("u1", (MAX_INDEXES + 1, 1 << PLAY_MOVES, ROWS, 11)),
)


@inlined
def update_features(policy: Record, shoe: Record) -> None:
    cards = cards_unseen(shoe)
    each = 13 / max(cards, 1)
    policy.features[BIAS] = 1
    for value in range(1, 11):
        policy.features[value] = (
            shoe.unseen_by_value[value] * each - PER_DECK[value] / 4 if cards else 0.0
        )
    policy.features[SHOE_DEPTH] = min(4 * each, 52 / MIN_DEPTH_CARDS)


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
    update_features(policy, shoe)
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
        update_features(policy, shoe)
        return dot(policy.insurance, policy.features) > 0
    if policy.kind == RANDOM:
        return bool(random_below(random_bits(policy), 2) == 1)
    return bool(estimated_count(policy.counting_method, shoe.unseen_by_value) >= policy.insure_from)


@inlined
def choose_bet(policy: Record, shoe: Record, steps: Array, choices: int) -> int:
    """Its place in a ramp. `steps` holds the count or edge for each choice after the first."""
    if policy.kind == RANDOM:
        return int(random_below(random_bits(policy), choices))
    if not len(steps):
        return 0
    if policy.bets_by_count:
        level = estimated_count(policy.counting_method, shoe.unseen_by_value)
    else:
        level = expected_edge(policy, shoe)
    step = 0
    for place in range(len(steps)):
        step += level >= steps[place]
    return step


@inlined
def expected_edge(policy: Record, shoe: Record) -> float:
    update_features(policy, shoe)
    edge = 0.0
    for first in range(FEATURES):
        edge += policy.features[first] * dot(policy.edge[first], policy.features)
    return edge


@inlined
def _indexes_reached(policy: Record, shoe: Record, row: int, up: int) -> int:
    count, reached = estimated_count(policy.counting_method, shoe.unseen_by_value), 0
    for place in range(policy.index_count[row, up]):
        reached += count >= policy.indexes[row, up, place]
    return reached


@inlined
def _random_move(policy: Record, legal: int) -> int:
    while True:
        move = int(random_below(random_bits(policy), PLAY_MOVES))
        if legal >> move & 1:
            return move


SURPLUSES = slice(1, SHOE_DEPTH)  # the features of the ten values
UPPER_TRIANGLE = np.triu_indices(FEATURES)  # the edge's terms
LINEAR_SHAPES = {
    "play": (ROWS, 11, PLAY_MOVES, FEATURES),
    "insurance": (FEATURES,),
    "edge": (FEATURES, FEATURES),
}


def shoe_features(unseen: Array) -> Array:
    """[shoe, feature]: what the kernel's `read_shoe` gives, for a batch."""
    cards = unseen.sum(axis=1, keepdims=True)
    features = np.ones((len(unseen), FEATURES))
    surpluses = unseen * (13 / np.maximum(cards, 1)) - PER_DECK[1:] / 4
    features[:, SURPLUSES] = np.where(cards > 0, surpluses, 0)
    features[:, SHOE_DEPTH:] = 52 / np.maximum(cards, MIN_DEPTH_CARDS)
    return features


def constant_weights() -> Array:
    """The weights that give 1 for every shoe."""
    return np.array(np.eye(FEATURES)[BIAS])


def true_count_weights(count: CountingSystem) -> Array:
    """The weights that give this system's true count."""
    return np.array([0, *(-4 * (np.array(count.tags) - count.deck_sum / 52)), 0])


def quadratic_edge(edge: Array, unseen: Array) -> Array:
    features = shoe_features(unseen)
    return np.array((features @ edge * features).sum(axis=1))


@dataclass(frozen=True)
class LinearPolicy:
    """The arrays of `SHAPES`, as the kernel's POLICY describes them."""

    play: Array
    insurance: Array
    edge: Array

    def compiled(self) -> Array:
        policy = np.zeros(1, POLICY)
        policy["kind"] = LINEAR
        for name in LINEAR_SHAPES:
            policy[name] = getattr(self, name)
        return policy
