"""The agents that need no training."""

import dataclasses
import functools

import numpy as np

from agents import _betting, _decisions, _linear
from agents._agent import Advice, Agent
from agents._kernels.policy import CHART, POLICY, RANDOM
from agents._short_shoe import solve_hand, solve_round
from agents._simulation import sample_shoes
from bjenv._actions import MOVES
from bjenv._counting import HI_LO
from bjenv._kernels.hands import PAIR_ROWS, SOFT, TEN, TOTAL
from bjenv._kernels.jit import Array
from bjenv._kernels.state import (
    DECLINE,
    DOUBLE,
    FIRST_BET,
    HIT,
    INSURE,
    INSURING,
    PLAY_MOVES,
    SPLIT,
    STAND,
)
from bjenv._rules import Rules
from bjenv._situation import Situation, full_shoe, situation
from bjenv.solver._analysis import insurance_gain
from bjenv.solver._strategy import basic_scores
from bjenv.solver._values import situation_values

# Don Schlesinger's Illustrious 18 (Blackjack Attack, 3rd edition), for six decks:
# (row, up card): (true count, the move from there up, the move below). A hard total is its row.
INDEX_PLAYS = {
    (16, 9): (5, STAND, HIT),
    (16, 10): (0, STAND, HIT),
    (15, 10): (4, STAND, HIT),
    (13, 2): (-1, STAND, HIT),
    (13, 3): (-2, STAND, HIT),
    (12, 2): (4, STAND, HIT),
    (12, 3): (2, STAND, HIT),
    (12, 4): (0, STAND, HIT),
    (12, 5): (-1, STAND, HIT),
    (12, 6): (-1, STAND, HIT),
    (11, 1): (1, DOUBLE, HIT),
    (10, 10): (4, DOUBLE, HIT),
    (10, 1): (4, DOUBLE, HIT),
    (9, 2): (1, DOUBLE, HIT),
    (9, 7): (4, DOUBLE, HIT),
    (PAIR_ROWS + TEN, 5): (5, SPLIT, STAND),
    (PAIR_ROWS + TEN, 6): (5, SPLIT, STAND),
}
INSURANCE_INDEX = 3
_WELL_OFF = 5  # true counts from an index
_NUDGE = 1e-3  # makes "at the index" count as above it; true counts lie further apart


class Baseline(Agent):
    def _rebuilt(self, rules: Rules, bets: tuple[int, ...]) -> Agent:
        return type(self)(self.name, rules, bets)


class BasicAgent(Baseline):
    _needs_shares = False

    def _scores(self, decisions: Array, observations: Array | None) -> Array:
        scores = np.zeros((len(decisions), FIRST_BET))
        scores[:, :PLAY_MOVES] = basic_scores(self.rules)[decisions["row"], decisions["up"]]
        scores[:, DECLINE] = 1
        return scores

    def _compiled(self) -> Array:
        return _basic_policy(self.rules).copy()


class HiLoAgent(_linear.LinearAgent, Baseline):
    def __init__(self, name: str, rules: Rules, bets: tuple[int, ...]) -> None:
        super().__init__(name, rules, bets)
        one, true_count = _linear.constant(), _linear.true_count_weights(HI_LO)
        scores = basic_scores(rules)[..., None] * one
        for (row, up), (index, above, below) in sound_index_plays(rules).items():
            # A pair that is not split is played as its hard total.
            alike = np.flatnonzero((row == TOTAL) & ~SOFT) if row < PAIR_ROWS else [row]
            for cell in (scores[each, up] for each in alike):
                cell[below] = np.maximum(cell[above], cell[below])
                cell[above] = cell[below] + 1e-6 * (true_count - (index - _NUDGE) * one)
        insurance = true_count - (INSURANCE_INDEX - _NUDGE) * one
        # The edge takes two solves, so it is left out until a bet needs it.
        self._policy = _linear.LinearPolicy(scores - scores[:, :, STAND, None], insurance, 0 * one)

    def _edges(self, unseen: Array) -> Array:
        return _linear.quadratic(edge_by_count(self.rules), unseen)

    def _compiled(self) -> Array:
        return dataclasses.replace(self._policy, edge=edge_by_count(self.rules)).compiled()

    def _edges_to_come(self) -> Array:
        return _count_edges(self.rules)


class ExactAgent(Baseline):
    """Where the unseen cards might run out, it answers from those and the discards together."""

    _estimates = True
    _usual_rounds = 500

    def _advise(self, at: Situation) -> Advice:
        values, _ = solve_hand(self.rules, at)
        return Advice(max(values, key=values.__getitem__), values)

    def _scores(self, decisions: Array, observations: Array | None) -> Array:
        scores = np.zeros((len(decisions), FIRST_BET))
        for score, decision in zip(scores, decisions, strict=True):
            unseen = np.rint(decision["unseen"][1:]).astype(np.int64)
            if decision["phase"] == INSURING:
                score[INSURE] = insurance_gain(unseen if unseen.any() else full_shoe(self.rules))
                continue
            hand = _decisions.typical_hand(int(decision["row"]))
            up, legal, hands = (int(decision[name]) for name in ("up", "legal", "hands"))
            values, _ = solve_hand(self.rules, Situation(hand, up, unseen, legal, hands))
            for move, value in values.items():
                score[MOVES.index(move)] = value
        return scores

    def _edges(self, unseen: Array) -> Array:
        return np.array([perfect_edge(self.rules, tuple(map(round, shoe))) for shoe in unseen])

    def _edges_to_come(self) -> Array:
        # Solving thousands of shoes would take minutes, and the best rate is a broad optimum.
        return _count_edges(self.rules)


class RandomAgent(Baseline):
    _needs_shares = False

    def __init__(
        self, name: str, rules: Rules, bets: tuple[int, ...], seed: int | None = None
    ) -> None:
        super().__init__(name, rules, bets)
        self._seed, self._generator = seed, np.random.default_rng(seed)

    def _rebuilt(self, rules: Rules, bets: tuple[int, ...]) -> Agent:
        return RandomAgent(self.name, rules, bets, self._seed)

    def _act(self, decisions: Array, masks: Array, observations: Array | None = None) -> Array:
        return np.array((self._generator.random(masks.shape) * masks).argmax(axis=1))

    def _scores(self, decisions: Array, observations: Array | None) -> Array:
        return self._generator.random((len(decisions), FIRST_BET))

    def _wanted_bets(self, decisions: Array, observations: Array | None) -> Array:
        return self._generator.choice(self.bets, len(decisions))

    def _compiled(self) -> Array:
        policy = np.zeros(1, POLICY)
        policy["kind"] = RANDOM
        return policy


@functools.lru_cache(maxsize=64)
def sound_index_plays(rules: Rules) -> dict[tuple[int, int], tuple[int, int, int]]:
    """Those of the Illustrious 18 that are legal here, and right well above and below the index."""
    big, plays = dataclasses.replace(rules, decks=8, penetration=0), {}
    for (row, up), (index, above, below) in INDEX_PLAYS.items():
        hand, legal = _decisions.typical_hand(row), 1 << above | 1 << below
        shoes = _decisions.typical_shoe(big, HI_LO, index + np.array([_WELL_OFF, -_WELL_OFF]))
        if not situation(big, hand, up).legal >> above & 1:
            continue
        high, low = (
            situation_values(big, Situation(hand, up, np.rint(shoe).astype(np.int64), legal, 1))
            for shoe in shoes
        )
        if [max(each, key=each.__getitem__) for each in (high, low)] == [
            MOVES[above],
            MOVES[below],
        ]:
            plays[row, up] = index, above, below
    return plays


@functools.lru_cache(maxsize=1024)
def perfect_edge(rules: Rules, unseen: tuple[int, ...]) -> float:
    """A round's value with best play, and insurance whenever it pays."""
    deals, _ = solve_round(rules, np.array(unseen))
    return deals.round_value + deals.insurance_value


@functools.lru_cache(maxsize=64)
def edge_by_count(rules: Rules) -> Array:
    """The edge as a line in the Hi-Lo true count, through a full shoe and a rich one."""
    full = full_shoe(rules)
    rich = full - rules.decks * (np.array(HI_LO.tags) > 0)
    base, high = (perfect_edge(rules, tuple(shoe.tolist())) for shoe in (full, rich))
    slope = (high - base) / HI_LO.true_count(rich.tolist())
    line = base * _linear.constant() + slope * _linear.true_count_weights(HI_LO)
    return np.outer(_linear.constant(), line)


@functools.lru_cache(maxsize=64)
def _basic_policy(rules: Rules) -> Array:
    legal = np.arange(1 << PLAY_MOVES)[:, None, None, None] >> np.arange(PLAY_MOVES) & 1
    policy = np.zeros(1, POLICY)
    policy["kind"] = CHART
    policy["chart"] = np.where(legal, basic_scores(rules), -np.inf).argmax(axis=-1)
    return policy


def typical_shoes(rules: Rules, count: int, seed: int = 0, apart: int = 1) -> Array:
    """[shoe, value - 1]: the unseen cards before rounds that basic strategy plays."""
    shoes = sample_shoes(rules, _basic_policy(rules).copy(), count * apart, seed)
    return shoes[apart - 1 :: apart].astype(np.int64)


def _count_edges(rules: Rules) -> Array:
    shoes = typical_shoes(rules, 200_000)
    return _betting.edge_quantiles(_linear.quadratic(edge_by_count(rules), shoes))


BASELINES: dict[str, type[Baseline]] = {
    "basic": BasicAgent,
    "hilo": HiLoAgent,
    "exact": ExactAgent,
    "random": RandomAgent,
}
