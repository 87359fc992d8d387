"""Basic strategy, and the shoes that it meets."""

import numpy as np

from agents.simulator.chunks import sample_shoes
from agents.strategies.agent import StrategyAgent
from agents.strategies.moves import policy_of
from agents.strategies.strategy import Strategy
from bjenv.engine.jit import Array
from bjenv.game.rules import Rules

BASIC = Strategy()


def basic_agent(name: str, rules: Rules, bets: tuple[int, ...]) -> StrategyAgent:
    return StrategyAgent(name, rules, bets, BASIC)


def basic_policy(rules: Rules) -> Array:
    return policy_of(BASIC, rules)


def typical_shoes(rules: Rules, count: int, seed: int = 0, apart: int = 1) -> Array:
    """[shoe, value - 1]: the unseen cards before rounds that basic strategy plays."""
    shoes = sample_shoes(rules, basic_policy(rules).copy(), count * apart, seed)
    return shoes[apart - 1 :: apart].astype(np.int64)


def basic_chart(rules: Rules) -> Array:
    """[legal moves as bits, row, up]: the move to make."""
    return np.array(basic_policy(rules)["chart"][0, 0])
