"""The built-in agents `hilo`, `exact` and `random`, which need no training.

The other baseline, `basic`, is a `StrategyAgent` with the default strategy.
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

_EDGE_SAMPLE_SHOES = 200_000


class HiLoAgent(StrategyAgent):
    """Basic strategy with the Hi-Lo index plays, and a ramp that is fitted to the allowed bets."""

    def __init__(self, name: str, rules: Rules, bets: tuple[int, ...]) -> None:
        super().__init__(name, rules, bets, hilo_strategy(rules))
        self.min_observe = "count"

    def edges(self, unseen: Array) -> Array:
        return quadratic_edge(_hilo_edge_weights(self.rules), unseen)

    def edge_sample(self) -> Array:
        return _hilo_edge_sample(self.rules)

    def simulator_policy(self) -> Array:
        policy = super().simulator_policy()
        if len(self.bets) > 1:  # this takes two solved shoes, and only the bets need it
            policy["edge"] = _hilo_edge_weights(self.rules)
        return policy

    def _copy_for(self, rules: Rules, bets: tuple[int, ...]) -> Self:
        return type(self)(self.name, rules, bets)


class ExactAgent(Agent):
    """An agent that asks the solver about every decision.

    If the unseen cards might run out during the hand, it solves for them and the discards together.
    """

    scores_are_values = True
    default_rounds = 100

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
        # Solving thousands of shoes would take minutes. The Hi-Lo edges are close enough, because
        # SCORE changes little around the best bet scale.
        return _hilo_edge_sample(self.rules)

    def _advise(self, situation: Situation) -> Advice:
        values, _ = solve_hand(self.rules, situation)
        return Advice(max(values, key=values.__getitem__), values)


class RandomAgent(Agent):
    """An agent that chooses uniformly among the legal actions."""

    min_observe = "hand"
    adapts_to_rules = False

    def __init__(
        self, name: str, rules: Rules, bets: tuple[int, ...], seed: int | None = None
    ) -> None:
        super().__init__(name, rules, bets)
        self._seed = seed
        self._rng = np.random.default_rng(seed)

    def move_scores(self, decisions: Array, observations: Array | None = None) -> Array:
        return self._rng.random((len(decisions), FIRST_BET))

    def preferred_bets(self, decisions: Array, observations: Array | None = None) -> Array:
        return self._rng.choice(self.bets, len(decisions))

    def bet_ramp(self) -> Ramp:
        return Ramp(self._sorted_bets, np.zeros(0))

    def simulator_policy(self) -> Array:
        policy = np.zeros(1, POLICY)
        policy["kind"] = RANDOM
        return policy

    def _copy_for(self, rules: Rules, bets: tuple[int, ...]) -> Self:
        return type(self)(self.name, rules, bets, self._seed)

    @property
    def _compiled(self) -> None:
        return None  # its actions come from its own seed

    def _best_actions(self, decisions: Array, masks: Array, observations: Array | None) -> Array:
        return np.array((self._rng.random(masks.shape) * masks).argmax(axis=1))


def _hilo_edge_sample(rules: Rules) -> Array:
    """Return quantiles of the edge that a Hi-Lo counter estimates before this table's rounds."""
    shoes = typical_shoes(rules, _EDGE_SAMPLE_SHOES)
    return edge_quantiles(quadratic_edge(_hilo_edge_weights(rules), shoes))


@functools.lru_cache(maxsize=64)
def _hilo_edge_weights(rules: Rules) -> Array:
    """Return weights for `quadratic_edge` that make the edge linear in the Hi-Lo true count.

    The line passes through the exact edges of a full shoe and of one that lacks some low cards.
    """
    full = full_shoe(rules)
    rich = full - rules.decks * (np.array(HI_LO.tags) > 0)
    full_edge, rich_edge = (perfect_edge(rules, tuple(shoe.tolist())) for shoe in (full, rich))
    slope = (rich_edge - full_edge) / HI_LO.true_count(rich.tolist())
    line = full_edge * constant_weights() + slope * true_count_weights(HI_LO)
    return np.outer(constant_weights(), line)
