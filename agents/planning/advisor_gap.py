"""How much less a strategy wins than the advisor, and which of its moves cost the most."""

from dataclasses import dataclass

import numpy as np

from agents.evaluation.charts import cell_name
from agents.evaluation.results import Evaluation
from agents.planning.sampling import (
    INSURANCE_ROW,
    DecisionSample,
    Sampler,
    bet_steps,
    ramp_candidates,
)
from agents.strategy.agent import StrategyAgent
from bjenv.game.actions import MOVES
from bjenv.game.money import smallest_nonzero_bet

_DECISION_ROUNDS = 500_000  # to sample the strategy's decisions
_EDGE_ROUNDS = 3_000_000  # to measure the advisor's edges
_MOVES_LISTED = 6


@dataclass(frozen=True)
class CostlyMove:
    """A move of the strategy where the advisor would make another."""

    hand: str  # such as "hard 16 v 10", or "insurance"
    move: str
    advisor_move: str
    cost: float  # per round, by the advisor's values


@dataclass(frozen=True)
class AdvisorGap:
    """A comparison with the advisor. Amounts are per round, in the units of the strategy's bets."""

    advisor_mean: float  # within the same bet limits, and with no more variance
    move_cost: float  # what the strategy would gain from the advisor's moves, with its own bets
    costliest: tuple[CostlyMove, ...]  # the moves that account for most of that, costliest first


def advisor_gap(agent: StrategyAgent, result: Evaluation, workers: int | None = None) -> AdvisorGap:
    """Compare a strategy with the advisor, given the strategy's own evaluation."""
    strategy = agent.strategy
    sampler = Sampler(agent.rules, result.seed, result.others, workers)
    sample = sampler.decisions(agent, _DECISION_ROUNDS)
    costly_moves = _costly_moves(sample)
    total_cost = sum(move.cost for move in costly_moves)

    bets = [bet.amount * bet.spots for bet in strategy.bets] or [smallest_nonzero_bet(agent.bets)]
    amounts = bet_steps(smallest_nonzero_bet(bets), max(bets))
    if 0 in bets:
        amounts.insert(0, 0)
    ramps = list(ramp_candidates(sampler.advisor_edges(_EDGE_ROUNDS), amounts))
    # The advisor's moves add a little variance even with the same bets, so its safest ramp is
    # always allowed.
    max_variance = max(result.stdev**2, min((ramp.variance for ramp in ramps), default=0))
    best_mean = max((ramp.mean for ramp in ramps if ramp.variance <= max_variance), default=0.0)
    advisor_mean = max(best_mean, result.mean + total_cost)
    return AdvisorGap(advisor_mean, total_cost, tuple(costly_moves[:_MOVES_LISTED]))


def _costly_moves(sample: DecisionSample) -> list[CostlyMove]:
    """Sum the losses by hand, up card and move, and return them with the costliest first."""
    best_moves = sample.values.argmax(axis=1)
    move_values = sample.values[np.arange(len(sample.moves)), sample.moves]
    losses = (sample.values.max(axis=1) - move_values) * sample.bets
    is_mistake = losses > 0
    mistakes = np.stack([sample.rows, sample.ups, sample.moves, best_moves], axis=1)[is_mistake]
    groups, inverse = np.unique(mistakes, axis=0, return_inverse=True)
    costs = np.bincount(inverse.ravel(), losses[is_mistake]) / sample.rounds
    costly_moves = []
    for (row, up, move, best_move), cost in zip(groups.tolist(), costs.tolist(), strict=True):
        hand = "insurance" if row == INSURANCE_ROW else cell_name(row, up)
        costly_moves.append(CostlyMove(hand, MOVES[move], MOVES[best_move], cost))
    return sorted(costly_moves, key=lambda move: -move.cost)
