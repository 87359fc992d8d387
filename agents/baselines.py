"""A professional's game: basic strategy, the Hi-Lo index plays and a ramp on the true count.

The solver as an agent.

An agent that picks any legal action, each as likely as the next.
"""

import functools
from typing import Self

import numpy as np

from agents.policies.agent import Advice, Agent, edge_quantiles
from agents.policies.decisions import unseen_in
from agents.simulator.policy import (
    POLICY,
    RANDOM,
    constant_weights,
    quadratic_edge,
    true_count_weights,
)
from agents.simulator.run import Ramp
from agents.strategy.agent import StrategyAgent, typical_shoes
from agents.strategy.hilo_indexes import hilo_strategy
from bjenv.engine.jit import Array
from bjenv.engine.state import FIRST_BET, INSURE, INSURING
from bjenv.game.actions import MOVES
from bjenv.game.counting import HI_LO
from bjenv.game.rules import Rules
from bjenv.game.situation import Situation, full_shoe, typical_hand
from bjenv.solver.analysis import insurance_gain
from bjenv.solver.values import perfect_edge, solve_hand


class HiLoAgent(StrategyAgent):
    """Its plays are a strategy's. Its ramp is made for whatever bets it is given."""

    def __init__(self, name: str, rules: Rules, bets: tuple[int, ...]) -> None:
        super().__init__(name, rules, bets, hilo_strategy(rules))
        self.min_observe = "count"

    def _copy_for(self, rules: Rules, bets: tuple[int, ...]) -> Self:
        return type(self)(self.name, rules, bets)

    def edges(self, unseen: Array) -> Array:
        return quadratic_edge(_hilo_edge(self.rules), unseen)

    def compiled(self) -> Array:
        policy = super().compiled()
        policy["edge"] = _hilo_edge(self.rules)
        return policy

    def edge_sample(self) -> Array:
        return edges_by_count(self.rules)


def edges_by_count(rules: Rules) -> Array:
    """The edges that a Hi-Lo counter expects over the rounds of this table."""
    return edge_quantiles(quadratic_edge(_hilo_edge(rules), typical_shoes(rules, 200_000)))


@functools.lru_cache(maxsize=64)
def _hilo_edge(rules: Rules) -> Array:
    """The edge as a line in the Hi-Lo true count, through a full shoe and a rich one."""
    full = full_shoe(rules)
    rich = full - rules.decks * (np.array(HI_LO.tags) > 0)
    base, high = (perfect_edge(rules, tuple(shoe.tolist())) for shoe in (full, rich))
    slope = (high - base) / HI_LO.true_count(rich.tolist())
    return np.outer(
        constant_weights(), base * constant_weights() + slope * true_count_weights(HI_LO)
    )


class ExactAgent(Agent):
    """Where the unseen cards might run out, it answers from those and the discards together."""

    scores_are_values = True
    default_rounds = 100

    def _advise(self, situation: Situation) -> Advice:
        values, _ = solve_hand(self.rules, situation)
        return Advice(max(values, key=values.__getitem__), values)

    def move_scores(self, decisions: Array, observations: Array | None = None) -> Array:
        scores = np.zeros((len(decisions), FIRST_BET))
        shoes = np.rint(unseen_in(decisions)).astype(np.int64)
        for score, decision, unseen in zip(scores, decisions, shoes, strict=True):
            if decision["phase"] == INSURING:
                score[INSURE] = insurance_gain(unseen if unseen.any() else full_shoe(self.rules))
                continue
            hand = typical_hand(int(decision["row"]))
            up, legal, hands = (int(decision[name]) for name in ("up", "legal", "hands"))
            values, _ = solve_hand(self.rules, Situation(hand, up, unseen, legal, hands))
            for move, value in values.items():
                score[MOVES.index(move)] = value
        return scores

    def edges(self, unseen: Array) -> Array:
        return np.array([perfect_edge(self.rules, tuple(map(round, shoe))) for shoe in unseen])

    def edge_sample(self) -> Array:
        # Solving thousands of shoes would take minutes, and the best rate is a broad optimum.
        return edges_by_count(self.rules)


class RandomAgent(Agent):
    min_observe = "hand"

    def __init__(
        self, name: str, rules: Rules, bets: tuple[int, ...], seed: int | None = None
    ) -> None:
        super().__init__(name, rules, bets)
        self._seed, self._generator = seed, np.random.default_rng(seed)

    def _copy_for(self, rules: Rules, bets: tuple[int, ...]) -> Self:
        return type(self)(self.name, rules, bets, self._seed)

    def _best_actions(self, decisions: Array, masks: Array, observations: Array | None) -> Array:
        return np.array((self._generator.random(masks.shape) * masks).argmax(axis=1))

    def move_scores(self, decisions: Array, observations: Array | None = None) -> Array:
        return self._generator.random((len(decisions), FIRST_BET))

    def preferred_bets(self, decisions: Array, observations: Array | None = None) -> Array:
        return self._generator.choice(self.bets, len(decisions))

    def compiled(self) -> Array:
        policy = np.zeros(1, POLICY)
        policy["kind"] = RANDOM
        return policy

    def bet_ramp(self) -> Ramp:
        return Ramp(self._sorted_bets, np.zeros(0))
