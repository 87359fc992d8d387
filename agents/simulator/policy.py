"""The policies that the compiled simulator can follow, and the features of a shoe.

A `POLICY` record holds one of three kinds: a chart with index plays, a policy whose action values
are linear in the shoe's features, or random play. Kernels ask it through `choose_bet` and
`choose_action`.
"""

from dataclasses import dataclass

import numpy as np

from bjenv.engine.count import COUNTING_METHOD, estimated_count
from bjenv.engine.hands import ROWS, current_seat
from bjenv.engine.jit import Array, Record, as_int64, inlined
from bjenv.engine.round import up_card
from bjenv.engine.shoe import PER_DECK, cards_unseen, random_below, random_bits
from bjenv.engine.state import DECLINE, HIT, INSURE, INSURING, PLAY_MOVES, STAND, record
from bjenv.game.counting import CountingSystem

CHART, LINEAR, RANDOM = range(3)  # the kinds of policy
MAX_INDEXES = 7  # the most indexes that one hand can have against one up card

# A shoe has twelve features:
FEATURES = 12
BIAS = 0  # the constant 1
SURPLUSES = slice(1, 11)  # each value's cards per 13 unseen cards, minus that of a full shoe
SHOE_DEPTH = 11  # 1 / the number of unseen decks
_MIN_DEPTH_CARDS = 13  # with fewer unseen cards than this, the depth grows no further

UPPER_TRIANGLE = np.triu_indices(FEATURES)  # the entries of `LinearPolicy.edge` that are used
LINEAR_SHAPES = {
    "play": (ROWS, 11, PLAY_MOVES, FEATURES),
    "insurance": (FEATURES,),
    "edge": (FEATURES, FEATURES),
}

POLICY = record(
    rng_state="u8",  # the state of a RANDOM policy's generator
    kind="u1",
    features=("f8", FEATURES),  # scratch space, which `update_features` fills
    # `LinearPolicy` describes the next three. A chart may bet by `edge` too.
    insurance=("f8", LINEAR_SHAPES["insurance"]),
    edge=("f8", LINEAR_SHAPES["edge"]),
    play=("f8", LINEAR_SHAPES["play"]),
    # The rest are for a CHART.
    counting_method=COUNTING_METHOD,
    bets_by_count="?",  # whether the bet ramp's thresholds are counts, and not edges
    insure_from="f8",  # the lowest count at which it takes insurance
    index_count=("u1", (ROWS, 11)),  # [row, up]: how many `indexes` the hand has
    indexes=("f8", (ROWS, 11, MAX_INDEXES)),  # the counts at which the move changes, ascending
    # [indexes reached, legal moves as bits, row, up]: the move to make
    chart=("u1", (MAX_INDEXES + 1, 1 << PLAY_MOVES, ROWS, 11)),
)
_PLAY_MOVE_BITS = (1 << PLAY_MOVES) - 1


@dataclass(frozen=True)
class LinearPolicy:
    """The weights of a policy that is linear in the shoe's features, in `LINEAR_SHAPES`."""

    play: Array  # [row, up, move, feature]: the value of standing, and other moves' gains over it
    insurance: Array  # [feature]: insurance is taken when these give a positive value
    edge: Array  # [feature, feature]: the upper triangle of a quadratic form for the round's edge

    def simulator_policy(self) -> Array:
        """Return a new `POLICY` array of one record."""
        policy = np.zeros(1, POLICY)
        policy["kind"] = LINEAR
        for name in LINEAR_SHAPES:
            policy[name] = getattr(self, name)
        return policy


def shoe_features(unseen: Array) -> Array:
    """Return features as [shoe, feature] for unseen cards as [shoe, value - 1].

    This is the NumPy form of `update_features`.
    """
    cards = unseen.sum(axis=1, keepdims=True)
    features = np.ones((len(unseen), FEATURES))
    surpluses = unseen * (13 / np.maximum(cards, 1)) - PER_DECK[1:] / 4
    features[:, SURPLUSES] = np.where(cards > 0, surpluses, 0)
    features[:, SHOE_DEPTH:] = 52 / np.maximum(cards, _MIN_DEPTH_CARDS)
    return features


def constant_weights() -> Array:
    """Return the weights that give 1 for every shoe."""
    return np.array(np.eye(FEATURES)[BIAS])


def true_count_weights(count: CountingSystem) -> Array:
    """Return the weights that give a counting system's exact true count.

    They are the linear form of `bjenv.engine.count.true_count`, and a test holds the two equal.
    """
    balanced_tags = np.array(count.tags) - count.deck_sum / 52
    weights = np.zeros(FEATURES)
    # A surplus of 1 card in 13 is 4 cards in a deck, and unseen cards count against their tag.
    weights[SURPLUSES] = -4 * balanced_tags
    return weights


def quadratic_edge(edge: Array, unseen: Array) -> Array:
    """Return the edge that the quadratic form `edge` gives for each shoe in a batch."""
    features = shoe_features(unseen)
    return np.array((features @ edge * features).sum(axis=1))


@inlined
def choose_bet(policy: Record, shoe: Record, thresholds: Array, num_bets: int) -> int:
    """Return the index of a bet in a `Ramp` with these thresholds."""
    if policy.kind == RANDOM:
        return int(random_below(random_bits(policy), num_bets))
    if not len(thresholds):
        return 0
    if policy.bets_by_count:
        level = estimated_count(policy.counting_method, shoe.unseen_by_value)
    else:
        level = _expected_edge(policy, shoe)
    reached = 0
    for i in range(len(thresholds)):
        reached += level >= thresholds[i]
    return reached


@inlined
def choose_action(table: Record, policy: Record) -> int:
    """Return the policy's move, or its insurance decision, for the seat whose turn it is."""
    if table.phase == INSURING:
        return INSURE if takes_insurance(policy, table.shoe) else DECLINE
    row = as_int64(current_seat(table).hands[table.active_hand].row)
    return choose_move(policy, table.shoe, row, up_card(table), as_int64(table.moves))


@inlined
def takes_insurance(policy: Record, shoe: Record) -> bool:
    if policy.kind == LINEAR:
        update_features(policy, shoe)
        return _dot(policy.insurance, policy.features) > 0
    if policy.kind == RANDOM:
        return bool(random_below(random_bits(policy), 2) == 1)
    if policy.insure_from == np.inf:
        return False
    return bool(estimated_count(policy.counting_method, shoe.unseen_by_value) >= policy.insure_from)


@inlined
def choose_move(policy: Record, shoe: Record, row: int, up: int, legal: int) -> int:
    if policy.kind == CHART:
        reached = _indexes_reached(policy, shoe, row, up) if policy.index_count[row, up] else 0
        return int(policy.chart[np.uint8(reached), legal & _PLAY_MOVE_BITS, row, up])
    if policy.kind == RANDOM:
        return _random_move(policy, legal)
    return best_move(policy, shoe, row, up, legal)[0]


@inlined
def best_move(policy: Record, shoe: Record, row: int, up: int, legal: int) -> tuple[int, float]:
    """Return a linear policy's move, and how much higher its value is than the next best."""
    update_features(policy, shoe)
    second_gain = -9.0  # lower than any move's gain over standing
    choice, best_gain = STAND, 0.0 if legal >> STAND & 1 else second_gain
    for move in range(HIT, PLAY_MOVES):
        if legal >> move & 1:
            gain = _dot(policy.play[row, up, move], policy.features)
            second_gain = max(second_gain, min(best_gain, gain))
            choice, best_gain = (move, gain) if gain > best_gain else (choice, best_gain)
    return choice, best_gain - second_gain


@inlined
def update_features(policy: Record, shoe: Record) -> None:
    cards = cards_unseen(shoe)
    scale = 13 / max(cards, 1)
    policy.features[BIAS] = 1
    for value in range(1, 11):
        policy.features[value] = (
            shoe.unseen_by_value[value] * scale - PER_DECK[value] / 4 if cards else 0.0
        )
    policy.features[SHOE_DEPTH] = min(4 * scale, 52 / _MIN_DEPTH_CARDS)


@inlined
def _expected_edge(policy: Record, shoe: Record) -> float:
    update_features(policy, shoe)
    edge = 0.0
    for column in range(FEATURES):  # by column, so that SIMD loads are contiguous
        total = 0.0
        for row in range(FEATURES):
            total += policy.features[row] * policy.edge[row, column]
        edge += total * policy.features[column]
    return edge


@inlined
def _indexes_reached(policy: Record, shoe: Record, row: int, up: int) -> int:
    count = estimated_count(policy.counting_method, shoe.unseen_by_value)
    reached = 0
    for i in range(policy.index_count[row, up]):
        reached += count >= policy.indexes[row, up, i]
    return reached


@inlined
def _random_move(policy: Record, legal: int) -> int:
    while True:
        move = int(random_below(random_bits(policy), PLAY_MOVES))
        if legal >> move & 1:
            return move


@inlined
def _dot(weights: Array, features: Array) -> float:
    total = 0.0
    for i in range(FEATURES):
        total += weights[i] * features[i]
    return total
