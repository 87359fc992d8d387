"""A professional's game: basic strategy, the Hi-Lo index plays and a ramp on the true count."""

import functools

import numpy as np

from agents.baselines.basic import typical_shoes
from agents.baselines.indexes import hilo_strategy
from agents.policies.agent import Agent
from agents.policies.betting import edge_quantiles
from agents.simulator.linear import constant, quadratic, true_count_weights
from agents.strategies.agent import StrategyAgent
from bjenv.engine.jit import Array
from bjenv.game.counting import HI_LO
from bjenv.game.rules import Rules
from bjenv.game.situation import full_shoe
from bjenv.solver.short_shoe import perfect_edge


class HiLoAgent(StrategyAgent):
    """Its plays are a strategy's. Its ramp is made for whatever bets it is given."""

    def __init__(self, name: str, rules: Rules, bets: tuple[int, ...]) -> None:
        super().__init__(name, rules, bets, hilo_strategy(rules))
        self._sees = "count"

    def _rebuilt(self, rules: Rules, bets: tuple[int, ...]) -> Agent:
        return HiLoAgent(self.name, rules, bets)

    def _edges(self, unseen: Array) -> Array:
        return quadratic(_edge(self.rules), unseen)

    def _compiled(self) -> Array:
        policy = super()._compiled()
        policy["edge"] = _edge(self.rules)
        return policy

    def _edges_to_come(self) -> Array:
        return edges_by_count(self.rules)


def edges_by_count(rules: Rules) -> Array:
    """The edges that a Hi-Lo counter expects over the rounds of this table."""
    return edge_quantiles(quadratic(_edge(rules), typical_shoes(rules, 200_000)))


@functools.lru_cache(maxsize=64)
def _edge(rules: Rules) -> Array:
    """The edge as a line in the Hi-Lo true count, through a full shoe and a rich one."""
    full = full_shoe(rules)
    rich = full - rules.decks * (np.array(HI_LO.tags) > 0)
    base, high = (perfect_edge(rules, tuple(shoe.tolist())) for shoe in (full, rich))
    slope = (high - base) / HI_LO.true_count(rich.tolist())
    return np.outer(constant(), base * constant() + slope * true_count_weights(HI_LO))
