"""The shoe's features, and the weights of a policy that is linear in them."""

from dataclasses import dataclass

import numpy as np

from agents.simulator.policy import BIAS, FEATURES, LINEAR, POLICY, SHALLOWEST, SHOE_DEPTH
from bjenv.engine.hands import ROWS
from bjenv.engine.jit import Array
from bjenv.engine.shoe import PER_DECK
from bjenv.engine.state import PLAY_MOVES
from bjenv.game.counting import CountingSystem

SURPLUSES = slice(1, SHOE_DEPTH)  # the features of the ten values
UPPER = np.triu_indices(FEATURES)  # the edge's terms
SHAPES = {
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
    features[:, SHOE_DEPTH:] = 52 / np.maximum(cards, SHALLOWEST)
    return features


def constant() -> Array:
    """The weights that give 1 for every shoe."""
    return np.array(np.eye(FEATURES)[BIAS])


def true_count_weights(count: CountingSystem) -> Array:
    """The weights that give this system's true count."""
    return np.array([0, *(-4 * (np.array(count.tags) - count.deck_sum / 52)), 0])


def quadratic(edge: Array, unseen: Array) -> Array:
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
        for name in SHAPES:
            policy[name] = getattr(self, name)
        return policy
