"""Regret: the exact value that a policy loses to wrong first moves.

Every deal from a shoe is solved and weighted by its chance, so no luck of the cards enters. The
only sampling error is in which shoes are chosen.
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

_ROUNDS_APART, _EVEN_SHARE = 5, 0.05
_RARE_SHOE = 6  # times the mean: about what the worst shoe in a few hundred adds, as weighted


def sample_regret_shoes(rules: Rules, count: int, seed: int) -> tuple[Array, Array]:
    """Shoes at every depth, and the weight of each one's regret in the mean.

    Nearly all regret comes from a few lopsided shoes, so those are drawn more often and weigh
    less. Where each round has a fresh shoe, one says it all.
    """
    if shuffles_every_round(rules):
        return full_shoe(rules)[None], np.ones(1)
    pool = typical_shoes(rules, min(max(200 * count, 50_000), 400_000), seed, _ROUNDS_APART)
    lopsided = (shoe_features(pool)[:, SURPLUSES] ** 2 / PER_DECK[1:]).sum(axis=1)
    odds = lopsided / lopsided.mean() + _EVEN_SHARE
    chosen = np.random.default_rng(seed).choice(len(pool), count, p=odds / odds.sum())
    return pool[chosen], odds.mean() / odds[chosen]


def regret_stderr(rules: Rules, regrets: Sequence[float]) -> float | None:
    """Of the mean of the shoes' weighted regrets.

    Those are skewed: a sample that misses the rare costly shoes has a low mean and a low spread
    too. So the error allows for one such shoe having been missed.
    """
    if shuffles_every_round(rules):
        return 0.0
    if (count := len(regrets)) < 2:
        return None
    spread = float(np.std(regrets, ddof=1)) / math.sqrt(count)
    return math.hypot(spread, _RARE_SHOE * float(np.mean(regrets)) / count)


@dataclass(frozen=True)
class FirstDecisions:
    decisions: Array
    chances: Array
    costs: Array  # [decision, move]; NaN if not legal

    def regret(self, moves: Array) -> float:
        return float(self.chances @ self.costs[np.arange(len(moves)), moves])


def first_decisions(rules: Rules, unseen: Array) -> FirstDecisions:
    deals, unseen = solve_round(rules, unseen)
    ups, openings = np.nonzero((deals.chances > 0) & (np.isfinite(deals.values).sum(axis=2) > 1))
    values, chances = deals.values[ups, openings], deals.chances[ups, openings]
    low, high = np.array(DEALS)[openings].T
    rows, one = OPENING[low, high], np.eye(10)
    decisions = new_decisions(unseen - one[ups] - one[low - 1] - one[high - 1])
    decisions["row"], decisions["up"] = rows, ups + 1
    decisions["legal"] = np.isfinite(values) @ (1 << np.arange(PLAY_MOVES))
    return FirstDecisions(decisions, chances, np.nanmax(values, axis=1, keepdims=True) - values)
