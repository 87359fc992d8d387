"""Policies that are linear in the shoe's features: the advisors, and counters too."""

from dataclasses import dataclass

import numpy as np

from agents._agent import Agent
from agents._kernels.policy import BIAS, DEPTH, FEATURES, LINEAR, POLICY, SHALLOWEST
from bjenv._counting import CountingSystem
from bjenv._kernels.hands import ROWS
from bjenv._kernels.jit import Array
from bjenv._kernels.shoe import PER_DECK
from bjenv._kernels.state import FIRST_BET, HIT, INSURE, PLAY_MOVES, STAND

SHAPES = {
    "play": (ROWS, 11, PLAY_MOVES, FEATURES),
    "insurance": (FEATURES,),
    "edge": (FEATURES, FEATURES),
}


def shoe_features(unseen: Array) -> Array:
    """[shoe, feature]: what the kernel's `read_shoe` gives, for a batch."""
    cards = unseen.sum(axis=1, keepdims=True)
    features = np.ones((len(unseen), FEATURES))
    features[:, 1:DEPTH] = unseen * (13 / np.maximum(cards, 1)) - PER_DECK[1:] / 4 * (cards > 0)
    features[:, DEPTH:] = 52 / np.maximum(cards, SHALLOWEST)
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


class LinearAgent(Agent):
    _policy: LinearPolicy

    def _scores(self, decisions: Array, observations: Array | None) -> Array:
        features = shoe_features(decisions["unseen"][:, 1:])
        weights = self._policy.play[decisions["row"], decisions["up"]]
        scores = np.zeros((len(decisions), FIRST_BET))
        scores[:, :PLAY_MOVES] = np.einsum("dmf,df->dm", weights, features)
        scores[:, HIT:PLAY_MOVES] += scores[:, STAND, None]
        scores[:, INSURE] = features @ self._policy.insurance
        scores[scores[:, INSURE] == 0, INSURE] = -1e-300  # in doubt, decline, as the kernel does
        return scores

    def _edges(self, unseen: Array) -> Array:
        return quadratic(self._policy.edge, unseen)

    def _compiled(self) -> Array:
        return self._policy.compiled()
