"""Basic strategy, and the shoes that it meets."""

import functools

import numpy as np

from agents.policies.agent import Agent
from agents.simulator.chunks import sample_shoes
from agents.simulator.policy import CHART, POLICY
from bjenv.engine.jit import Array
from bjenv.engine.state import DECLINE, FIRST_BET, PLAY_MOVES
from bjenv.game.rules import Rules
from bjenv.solver.basic import basic_scores


class BasicAgent(Agent):
    _sees = "hand"

    def _scores(self, decisions: Array, observations: Array | None) -> Array:
        scores = np.zeros((len(decisions), FIRST_BET))
        scores[:, :PLAY_MOVES] = basic_scores(self.rules)[decisions["row"], decisions["up"]]
        scores[:, DECLINE] = 1
        return scores

    def _compiled(self) -> Array:
        return _policy(self.rules).copy()


def typical_shoes(rules: Rules, count: int, seed: int = 0, apart: int = 1) -> Array:
    """[shoe, value - 1]: the unseen cards before rounds that basic strategy plays."""
    shoes = sample_shoes(rules, _policy(rules).copy(), count * apart, seed)
    return shoes[apart - 1 :: apart].astype(np.int64)


@functools.lru_cache(maxsize=64)
def basic_chart(rules: Rules) -> Array:
    """[legal moves as bits, row, up]: the move to make."""
    legal = np.arange(1 << PLAY_MOVES)[:, None, None, None] >> np.arange(PLAY_MOVES) & 1
    return np.array(np.where(legal, basic_scores(rules), -np.inf).argmax(axis=-1))


@functools.lru_cache(maxsize=64)
def _policy(rules: Rules) -> Array:
    policy = np.zeros(1, POLICY)
    policy["kind"], policy["chart"] = CHART, basic_chart(rules)
    return policy
