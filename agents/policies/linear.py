"""Agents that are linear in the shoe's features: the advisors."""

import numpy as np

from agents.policies.agent import Agent
from agents.policies.decisions import unseen_in
from agents.simulator.linear import LinearPolicy, quadratic, shoe_features
from bjenv.engine.jit import Array
from bjenv.engine.state import FIRST_BET, HIT, INSURE, PLAY_MOVES, STAND


class LinearAgent(Agent):
    _policy: LinearPolicy

    def _scores(self, decisions: Array, observations: Array | None) -> Array:
        policy, features = self._policy, shoe_features(unseen_in(decisions))
        weights = policy.play[decisions["row"], decisions["up"]]
        scores = np.zeros((len(decisions), FIRST_BET))
        scores[:, :PLAY_MOVES] = np.einsum("dmf,df->dm", weights, features)
        scores[:, HIT:PLAY_MOVES] += scores[:, STAND, None]
        scores[:, INSURE] = features @ policy.insurance
        scores[scores[:, INSURE] == 0, INSURE] = -1e-300  # in doubt, decline, as the kernel does
        return scores

    def _edges(self, unseen: Array) -> Array:
        return quadratic(self._policy.edge, unseen)

    def _compiled(self) -> Array:
        return self._policy.compiled()
