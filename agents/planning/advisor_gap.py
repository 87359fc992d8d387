"""What a strategy gives up against the advisor."""

from dataclasses import dataclass

import numpy as np

from agents.evaluation.charts import cell_name
from agents.evaluation.results import Evaluation
from agents.planning.sampling import DecisionSample, Sampler, ramp_candidates, round_amounts
from agents.strategy.agent import StrategyAgent
from bjenv.game.actions import MOVES
from bjenv.game.money import smallest_nonzero_bet

_CHOICE_ROUNDS, _ODDS_ROUNDS = 500_000, 3_000_000
_COSTLIEST = 6


@dataclass(frozen=True)
class CostlyMove:
    hand: str  # such as "hard 16 v 10"
    move: str
    advisor_move: str
    cost: float  # in a round


@dataclass(frozen=True)
class AdvisorGap:
    """Amounts are for a round, in the strategy's own money."""

    advisor_mean: float  # within the same limits, and with no larger swings
    moves: float  # what the advisor's moves would add to the strategy's own bets
    costliest: tuple[CostlyMove, ...]


def advisor_gap(agent: StrategyAgent, result: Evaluation, workers: int | None = None) -> AdvisorGap:
    """`result` is the agent's own evaluation."""
    strategy, surveyor = agent.strategy, Sampler(agent.rules, result.seed, result.others, workers)
    choices = surveyor.choices(agent, strategy.counting, _CHOICE_ROUNDS, strategy.max_spots)
    costs = _costs(choices)
    stakes = [bet.amount * bet.spots for bet in strategy.bets] or [smallest_nonzero_bet(agent.bets)]
    amounts = ([0] if 0 in stakes else []) + round_amounts(
        smallest_nonzero_bet(stakes), max(stakes)
    )
    every = list(ramp_candidates(surveyor.advisors_odds(_ODDS_ROUNDS), amounts))
    # Even with the same bets, its moves make the swings a little larger.
    allowed = max(result.stdev**2, min((each.variance for each in every), default=0))
    best = max((each.mean for each in every if each.variance <= allowed), default=0.0)
    moves = sum(each.cost for each in costs)
    return AdvisorGap(max(best, result.mean + moves), moves, tuple(costs[:_COSTLIEST]))


def _costs(choices: DecisionSample) -> list[CostlyMove]:
    """The costliest first."""
    best, each = choices.values.argmax(axis=1), np.arange(len(choices.moves))
    lost = (choices.values[each, best] - choices.values[each, choices.moves]) * choices.bets
    lines = np.stack([choices.rows, choices.ups, choices.moves, best], axis=1)[lost > 0]
    kinds, places = np.unique(lines, axis=0, return_inverse=True)
    sums = np.bincount(places.ravel(), lost[lost > 0]) / choices.rounds
    costs = (
        CostlyMove(cell_name(row, up) if row else "insurance", MOVES[made], MOVES[better], cost)
        for (row, up, made, better), cost in zip(kinds.tolist(), sums.tolist(), strict=True)
    )
    return sorted(costs, key=lambda costly: -costly.cost)
