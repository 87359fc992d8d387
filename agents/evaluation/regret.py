"""Regret: the exact value that a policy loses to wrong first moves.

Every deal from a shoe is solved and weighted by its probability, so the luck of the cards plays no
part. The only sampling error comes from the choice of shoes.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from agents.policies.decisions import new_decisions
from agents.simulator.policy import SURPLUSES, shoe_features
from agents.strategy.agent import typical_shoes
from bjenv.engine.hands import OPENING
from bjenv.engine.jit import Array
from bjenv.engine.shoe import PER_DECK
from bjenv.engine.state import PLAY_MOVES
from bjenv.game.rules import Rules
from bjenv.game.shoes import shuffles_every_round
from bjenv.game.situation import full_shoe
from bjenv.solver.deals import DEALS
from bjenv.solver.values import solve_round

_POOL_STRIDE = 5  # the rounds between one candidate shoe and the next
_MIN_IMPORTANCE = 0.05  # lets balanced shoes be drawn too, and bounds their weights
# The weighted regret of the worst shoe in a few hundred is about this many times the mean.
_OUTLIER_RATIO = 6


@dataclass(frozen=True)
class FirstDecisions:
    """The first decision of every deal from one shoe, solved exactly.

    Attributes:
        decisions: A `DECISION` record for each deal that gives the player a choice.
        probabilities: The probability of each of those deals.
        costs: The value lost against the best move, [decision, move]. It is NaN if illegal.
    """

    decisions: Array
    probabilities: Array
    costs: Array

    def regret(self, moves: Array) -> float:
        """Return the expected loss per round from making these moves, one for each decision."""
        return float(self.probabilities @ self.costs[np.arange(len(moves)), moves])


def first_decisions(rules: Rules, unseen: Array) -> FirstDecisions:
    """Solve every deal from a shoe."""
    deals, unseen = solve_round(rules, unseen)
    has_choice = np.isfinite(deals.values).sum(axis=2) > 1  # [up - 1, opening hand]
    ups, openings = np.nonzero((deals.probabilities > 0) & has_choice)
    values = deals.values[ups, openings]
    low, high = np.array(DEALS)[openings].T
    one_hot = np.eye(10)
    decisions = new_decisions(unseen - one_hot[ups] - one_hot[low - 1] - one_hot[high - 1])
    decisions["row"] = OPENING[low, high]
    decisions["up"] = ups + 1
    decisions["legal"] = np.isfinite(values) @ (1 << np.arange(PLAY_MOVES))
    costs = np.nanmax(values, axis=1, keepdims=True) - values
    return FirstDecisions(decisions, deals.probabilities[ups, openings], costs)


def sample_regret_shoes(rules: Rules, num_shoes: int, seed: int) -> tuple[Array, Array]:
    """Return shoes from every depth, [shoe, value - 1], and their importance weights.

    Nearly all regret comes from a few shoes that are far from a full shoe's composition, so those
    are drawn more often and weigh less. A table that shuffles every round has only one shoe.
    """
    if shuffles_every_round(rules):
        return full_shoe(rules)[None], np.ones(1)
    pool_size = min(max(200 * num_shoes, 50_000), 400_000)
    pool = typical_shoes(rules, pool_size, seed, _POOL_STRIDE)
    imbalance = (shoe_features(pool)[:, SURPLUSES] ** 2 / PER_DECK[1:]).sum(axis=1)
    importance = imbalance / imbalance.mean() + _MIN_IMPORTANCE
    rng = np.random.default_rng(seed)
    chosen = rng.choice(len(pool), num_shoes, p=importance / importance.sum())
    return pool[chosen], importance.mean() / importance[chosen]


def regret_stderr(rules: Rules, regrets: Sequence[float]) -> float | None:
    """Return the standard error of the mean of the shoes' weighted regrets, or None for one shoe.

    Regrets are skewed, so a sample that misses the rare costly shoes has both a low mean and a low
    variance. The error therefore allows for one such shoe having been missed.
    """
    if shuffles_every_round(rules):
        return 0.0
    if len(regrets) < 2:
        return None
    sample_error = float(np.std(regrets, ddof=1)) / math.sqrt(len(regrets))
    missed_outlier = _OUTLIER_RATIO * float(np.mean(regrets)) / len(regrets)
    return math.hypot(sample_error, missed_outlier)
