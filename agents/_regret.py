"""Regret: the exact value that a policy loses to wrong first moves.

Every deal from a shoe is solved and weighted by its chance, so no luck of the cards enters. The
only sampling error is in which shoes are chosen.
"""

from dataclasses import dataclass

import numpy as np

from agents import _decisions
from agents._baselines import typical_shoes
from agents._kernels.policy import DEPTH
from agents._linear import shoe_features
from agents._short_shoe import solve_round
from bjenv._kernels.hands import OPENING, PAIR_ROWS, TEN
from bjenv._kernels.jit import Array
from bjenv._kernels.shoe import PER_DECK
from bjenv._kernels.state import PLAY_MOVES, SPLIT
from bjenv._rules import Rules
from bjenv._setup import cut_card
from bjenv._situation import full_shoe
from bjenv.solver._analysis import OPENINGS

_ROUNDS_APART, _EVEN_SHARE = 5, 0.05


def always_fresh(rules: Rules) -> bool:
    return cut_card(rules) <= 4  # no round takes fewer cards


def regret_shoes(rules: Rules, count: int, seed: int) -> tuple[Array, Array]:
    """Shoes at every depth, and the weight of each one's regret in the mean.

    Nearly all regret comes from a few lopsided shoes, so those are drawn more often and weigh
    less. Where each round has a fresh shoe, one says it all.
    """
    if always_fresh(rules):
        return full_shoe(rules)[None], np.ones(1)
    pool = typical_shoes(rules, min(max(200 * count, 50_000), 400_000), seed, _ROUNDS_APART)
    lopsided = (shoe_features(pool)[:, 1:DEPTH] ** 2 / PER_DECK[1:]).sum(axis=1)
    odds = lopsided / lopsided.mean() + _EVEN_SHARE
    chosen = np.random.default_rng(seed).choice(len(pool), count, p=odds / odds.sum())
    return pool[chosen], odds.mean() / odds[chosen]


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
    low, high = np.array(OPENINGS)[openings].T
    rows, one = OPENING[low, high], np.eye(10)
    decisions = _decisions.new_decisions(unseen - one[ups] - one[low - 1] - one[high - 1])
    decisions["row"], decisions["up"] = rows, ups + 1
    if rules.split_by == "rank":  # most pairs of ten-values cannot be split, so leave that out
        values[rows == PAIR_ROWS + TEN, SPLIT] = np.nan
    decisions["legal"] = np.isfinite(values) @ (1 << np.arange(PLAY_MOVES))
    return FirstDecisions(decisions, chances, np.nanmax(values, axis=1, keepdims=True) - values)
