"""Regret: the exact value that a policy loses to wrong first moves.

Every deal from a shoe is solved and weighted by its chance, so no luck of the cards enters. The
only sampling error is in which shoes are chosen.
"""

from dataclasses import dataclass

import numpy as np

from agents import _decisions
from agents._baselines import typical_shoes
from agents._kernels.policy import PLAY_MOVES
from bjenv._kernels.hands import OPENING, PAIR_ROWS, TEN
from bjenv._kernels.jit import Array
from bjenv._kernels.state import SPLIT, STAND
from bjenv._rules import Rules
from bjenv._situation import full_shoe
from bjenv.solver import TooFewCardsError
from bjenv.solver._analysis import OPENINGS, solve_deals

_ROUNDS_APART = 101  # more than a shoe holds, so that the samples are independent


def regret_shoes(rules: Rules, count: int, seed: int) -> Array:
    """Shoes at every depth. Where each round has a fresh shoe, one says it all."""
    shoes = typical_shoes(rules, count, seed, _ROUNDS_APART)
    return shoes[:1] if round(rules.penetration * 52 * rules.decks) <= 4 else shoes


@dataclass(frozen=True)
class FirstDecisions:
    decisions: Array
    chances: Array
    costs: Array  # [decision, move]; NaN if not legal

    def regret(self, actions: Array) -> float:
        """An illegal action counts as standing, as in the environment."""
        moves = np.where(actions < PLAY_MOVES, actions, STAND)
        costs = self.costs[np.arange(len(moves)), moves]
        return float(self.chances @ np.where(np.isnan(costs), self.costs[:, STAND], costs))


def first_decisions(rules: Rules, unseen: Array) -> FirstDecisions:
    try:
        deals = solve_deals(rules, unseen)
    except TooFewCardsError:  # the discards would be shuffled in
        unseen = full_shoe(rules)
        deals = solve_deals(rules, unseen)
    ups, openings = np.nonzero((deals.chances > 0) & (np.isfinite(deals.values).sum(axis=2) > 1))
    values, chances = deals.values[ups, openings], deals.chances[ups, openings]
    low, high = np.array(OPENINGS)[openings].T
    rows, one = OPENING[low, high], np.eye(10)
    decisions = _decisions.new_decisions(unseen - one[ups] - one[low - 1] - one[high - 1])
    decisions["row"], decisions["up"] = rows, ups + 1
    if rules.split_by == "rank":  # most pairs of ten-values cannot be split, so leave that out
        values[rows == PAIR_ROWS + TEN, SPLIT] = np.nan
    decisions["legal"] = np.isfinite(values) @ (1 << np.arange(PLAY_MOVES))
    return FirstDecisions(decisions, chances, np.nanmax(values, axis=1, keepdims=True) - values)
