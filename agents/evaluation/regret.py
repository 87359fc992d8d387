"""Regret: the exact value that a policy loses to wrong first moves.

There are two ways to measure it, with the same expected result:

- By shoes. The policy is asked about every deal from a shoe, and each is weighted by its
  probability. The only sampling error comes from the choice of shoes.
- By rounds. The first moves that the policy really made are solved. This is noisier, but it asks
  the policy nothing, and so it also works for one with a memory.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from agents.policies.decisions import new_decisions
from agents.simulator.policy import SURPLUSES, shoe_features
from agents.strategy.agent import typical_shoes
from bjenv.engine.hands import OPENING, VALUE_BITS
from bjenv.engine.jit import Array
from bjenv.engine.shoe import PER_DECK
from bjenv.engine.state import PLAY_MOVES, STAND, record
from bjenv.game.actions import MOVES
from bjenv.game.rules import Rules
from bjenv.game.shoes import rounds_per_shoe, shuffles_every_round
from bjenv.game.situation import Situation, full_shoe
from bjenv.solver.deals import DEALS
from bjenv.solver.values import solve_hand, solve_round

_POOL_STRIDE = 5  # the rounds between one candidate shoe and the next
_MIN_IMPORTANCE = 0.05  # lets balanced shoes be drawn too, and bounds their weights
# The weighted regret of the worst shoe in a few hundred is about this many times the mean. For an
# agent that seldom errs it is far more: this many times the variance over the mean.
_OUTLIER_RATIO, _DISPERSION_RATIO = 6, 8
_MIN_SHOES = 30  # a smaller sample can miss by many times the error that its spread gives
_TYPICAL_MISTAKE = 0.1  # in bets

FIRST_MOVE = record(
    hand=("u1", 2),  # the values of the cards
    up="u1",
    legal="u1",  # the legal moves, as bits; 0 if the round has had no move
    move="u1",
    unseen=("u2", 10),  # [value - 1]
)


@dataclass(frozen=True)
class FirstDecisions:
    """The first decision of every deal from one shoe, solved exactly."""

    decisions: Array  # a `DECISION` record for each deal that gives the player a choice
    probabilities: Array  # [decision]
    costs: Array  # [decision, move]: the value lost against the best move, or NaN if illegal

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


def regret_from_shoes(
    tables: Sequence[Rules], regrets: Sequence[Sequence[float]]
) -> tuple[float, float | None]:
    """Return the regret and its standard error, from the weighted regrets of each table's shoes."""
    lengths = np.array([rounds_per_shoe(rules) for rules in tables])
    shares = lengths / lengths.sum()  # of the rounds, as the tables deal equal numbers of shoes
    mean = float(shares @ [np.mean(each) for each in regrets])
    errors = list(map(_shoes_stderr, tables, regrets))
    return mean, None if None in errors else math.hypot(*shares * np.array(errors))


def record_first_moves(first_moves: Array, tables: Array, playing: Array, actions: Array) -> None:
    """Write the `FIRST_MOVE` of each env in `playing` whose round has none yet."""
    envs = playing[first_moves["legal"][playing] == 0]
    legal = tables["moves"][envs]
    first_moves["hand"][envs] = tables["seats"]["hands"]["cards"][envs, 0, 0, :2] & VALUE_BITS
    first_moves["up"][envs] = tables["dealer"]["cards"][envs, 0] & VALUE_BITS
    first_moves["legal"][envs] = legal
    first_moves["move"][envs] = np.where(legal >> actions[envs] & 1, actions[envs], STAND)
    first_moves["unseen"][envs] = tables["shoe"]["unseen_by_value"][envs, 1:]


def move_costs(rules: Rules, first_moves: Array) -> Array:
    """Return the value that each `FIRST_MOVE` lost against the best move."""
    costs = np.zeros(len(first_moves))
    for index in np.flatnonzero(first_moves["legal"]):
        hand, up, legal, move, unseen = first_moves[index].item()
        situation = Situation(tuple(hand.tolist()), up, unseen.astype(np.int64), legal, hands=1)
        values, _ = solve_hand(rules, situation)
        costs[index] = max(values.values()) - values[MOVES[move]]
    return costs


def sums_by_shoe(costs: Array, shoes: Array) -> Array:
    """Return a row for each shoe: the number of its `costs`, their sum and their sum of squares."""
    _, rows = np.unique(shoes, return_inverse=True)
    return np.stack([np.bincount(rows, costs**power) for power in range(3)], axis=1)


def regret_from_rounds(by_shoe: Array) -> tuple[float | None, float | None]:
    """Return the regret and its standard error from `sums_by_shoe`, or None if there is no round.

    A small sample may have no mistake at all, so the error allows for one having been missed.
    """
    rounds, costs, squares = by_shoe.T
    if not (total := float(rounds.sum())):
        return None, None
    mean = float(costs.sum()) / total
    # A shoe's rounds are not independent, but a few shoes can agree by chance, so the larger holds.
    deviations = max(((costs - mean * rounds) ** 2).sum(), squares.sum() - total * mean**2)
    return mean, math.sqrt(deviations + _TYPICAL_MISTAKE**2) / total


def _shoes_stderr(rules: Rules, regrets: Sequence[float]) -> float | None:
    """Return the standard error of the mean of the shoes' weighted regrets, or None for too few.

    Regrets are skewed, so a sample that misses the rare costly shoes has both a low mean and a low
    variance. The error therefore allows for one such shoe having been missed.
    """
    if shuffles_every_round(rules):
        return 0.0
    if len(regrets) < _MIN_SHOES:
        return None
    mean, variance = float(np.mean(regrets)), float(np.var(regrets, ddof=1))
    outlier = max(_OUTLIER_RATIO * mean, _DISPERSION_RATIO * variance / mean) if mean > 0 else 0
    return math.hypot(math.sqrt(variance / len(regrets)), outlier / len(regrets))
