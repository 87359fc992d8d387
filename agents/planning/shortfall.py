"""What a strategy gives up against the advisor."""

from dataclasses import dataclass

import numpy as np

from agents.evaluation.charts import cell_name
from agents.evaluation.results import Evaluation
from agents.planning._ramps import round_amounts, stakings
from agents.planning._survey import Choices, Surveyor
from agents.strategies.agent import StrategyAgent
from bjenv.checks import smallest_stake
from bjenv.game.actions import MOVES

_CHOICE_ROUNDS, _ODDS_ROUNDS = 500_000, 3_000_000
_COSTLIEST = 6


@dataclass(frozen=True)
class Costly:
    hand: str  # such as "hard 16 v 10"
    move: str
    advisors_move: str
    cost: float  # in a round


@dataclass(frozen=True)
class Shortfall:
    """Amounts are for a round, in the strategy's own money."""

    advisors_mean: float  # within the same limits, and with no larger swings
    moves: float  # what the advisor's moves would add to the strategy's own bets
    costliest: tuple[Costly, ...]


def shortfall(agent: StrategyAgent, result: Evaluation, workers: int | None = None) -> Shortfall:
    """`result` is the agent's own evaluation."""
    strategy, surveyor = agent.strategy, Surveyor(agent.rules, result.seed, result.others, workers)
    choices = surveyor.choices(agent, strategy.counting, _CHOICE_ROUNDS, strategy.most_spots)
    costs = _costs(choices)
    stakes = [bet.amount * bet.spots for bet in strategy.bets] or [smallest_stake(agent.bets)]
    amounts = ([0] if 0 in stakes else []) + round_amounts(smallest_stake(stakes), max(stakes))
    every = list(stakings(surveyor.advisors_odds(_ODDS_ROUNDS), amounts))
    # Even with the same bets, its moves make the swings a little larger.
    allowed = max(result.stdev**2, min((each.variance for each in every), default=0))
    best = max((each.mean for each in every if each.variance <= allowed), default=0.0)
    moves = sum(each.cost for each in costs)
    return Shortfall(max(best, result.mean + moves), moves, tuple(costs[:_COSTLIEST]))


def _costs(choices: Choices) -> list[Costly]:
    """The costliest first."""
    best, each = choices.values.argmax(axis=1), np.arange(len(choices.moves))
    lost = (choices.values[each, best] - choices.values[each, choices.moves]) * choices.bets
    lines = np.stack([choices.rows, choices.ups, choices.moves, best], axis=1)[lost > 0]
    kinds, places = np.unique(lines, axis=0, return_inverse=True)
    sums = np.bincount(places.ravel(), lost[lost > 0]) / choices.rounds
    costs = (
        Costly(cell_name(row, up) if row else "insurance", MOVES[made], MOVES[better], cost)
        for (row, up, made, better), cost in zip(kinds.tolist(), sums.tolist(), strict=True)
    )
    return sorted(costs, key=lambda costly: -costly.cost)
