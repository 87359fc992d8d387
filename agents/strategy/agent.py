"""The agent that follows a `Strategy`, and basic strategy as the default one."""

import math
from typing import Self, SupportsFloat

import numpy as np

from agents.policies.agent import Advice, Agent
from agents.policies.decisions import unseen_in
from agents.simulator.run import Ramp, sample_shoes
from agents.strategy.model import Strategy, compile_strategy
from bjenv.checks import InputError
from bjenv.engine.jit import Array
from bjenv.engine.state import DECLINE, FIRST_BET, INSURE, PLAY_MOVES
from bjenv.game.rules import Rules
from bjenv.game.situation import Unseen

_BASIC_STRATEGY = Strategy()
_PLAY_MOVE_BITS = (1 << PLAY_MOVES) - 1  # masks the insurance moves out of the legal ones


class StrategyAgent(Agent):
    """An agent that follows a chart, index plays and, if the strategy has one, a bet ramp."""

    def __init__(self, name: str, rules: Rules, bets: tuple[int, ...], strategy: Strategy) -> None:
        super().__init__(name, rules, bets)
        if missing := [amount for amount in strategy.amounts if amount not in bets]:
            raise InputError(
                f"{name} makes its own bets, and {missing[0]:,} is not among those allowed; "
                "change its [bets], or leave the allowed bets out"
            )
        self.strategy = strategy
        self.observed_count = strategy.counting.system
        self.min_observe = "shoe" if strategy.uses_count else "hand"
        self._policy = compile_strategy(strategy, rules)

    def advise_bet(
        self,
        unseen: Unseen = None,
        bankroll: SupportsFloat | None = None,
        *,
        min_bet: int | None = None,
        max_bet: int | None = None,
    ) -> Advice:
        """Recommend the bet that the strategy's ramp gives, within the limits and bankroll."""
        default = super().advise_bet(unseen, bankroll, min_bet=min_bet, max_bet=max_bet)
        if not self.strategy.bets:
            return default
        step = self.strategy.bet_at(self._counts(self._next_shoe(unseen)[None])[0])
        chips = math.inf if bankroll is None else float(bankroll)
        amount = step.amount
        if amount and (min_bet or max_bet):
            amount = int(min(max(amount, min_bet or 0), max_bet or math.inf, chips))
        elif amount > chips:
            amount = default.bet or 0
        spots = int(min(step.spots, chips / amount)) if amount else 1
        return Advice("bet", bet=amount, spots=spots)

    def move_at(self, row: int, up: int, legal: int, count: float) -> int:
        """Return the move for one hand, at a count that is already estimated and rounded."""
        return int(self.moves_at(np.array([row]), np.array([up]), np.array([legal]), count)[0])

    def moves_at(self, rows: Array, ups: Array, legal: Array, counts: Array | float) -> Array:
        policy = self._policy[0]
        reached = (np.reshape(counts, (-1, 1)) >= policy["indexes"][rows, ups]).sum(axis=1)
        moves = policy["chart"][reached, legal & _PLAY_MOVE_BITS, rows, ups]
        insurance = np.where(counts >= policy["insure_from"], INSURE, DECLINE)
        return np.array(np.where(legal >> INSURE & 1, insurance, moves))

    def move_scores(self, decisions: Array, observations: Array | None = None) -> Array:
        counts = self._counts(unseen_in(decisions))
        moves = self.moves_at(decisions["row"], decisions["up"], decisions["legal"], counts)
        return np.array(np.eye(FIRST_BET)[moves])

    def preferred_bets(self, decisions: Array, observations: Array | None = None) -> Array:
        if not self.strategy.bets:
            return super().preferred_bets(decisions, observations)
        ramp = self.bet_ramp()
        counts = self._counts(unseen_in(decisions))
        return np.array(ramp.bets[np.searchsorted(ramp.thresholds, counts, side="right")])

    def bet_ramp(self) -> Ramp:
        if not (bets := self.strategy.bets):
            return super().bet_ramp()
        return Ramp(
            np.array([bet.amount for bet in bets], np.int64),
            np.array([bet.count for bet in bets[1:]], float),
            np.array([bet.spots for bet in bets]) if self.strategy.max_spots > 1 else None,
        )

    def simulator_policy(self) -> Array:
        return self._policy.copy()

    @property
    def keeps_count(self) -> bool:
        return self.strategy.uses_count or super().keeps_count

    def _copy_for(self, rules: Rules, bets: tuple[int, ...]) -> Self:
        return type(self)(self.name, rules, bets, self.strategy)

    def _counts(self, unseen: Array) -> Array:
        if not self.strategy.uses_count:
            return np.zeros(len(unseen))
        return self.strategy.counting.estimate_batch(self.rules.decks, unseen)


def basic_agent(name: str, rules: Rules, bets: tuple[int, ...]) -> StrategyAgent:
    return StrategyAgent(name, rules, bets, _BASIC_STRATEGY)


def basic_policy(rules: Rules) -> Array:
    """Return basic strategy's `POLICY` record, which is cached and must not be changed."""
    return compile_strategy(_BASIC_STRATEGY, rules)


def typical_shoes(rules: Rules, num_shoes: int, seed: int = 0, stride: int = 1) -> Array:
    """Return basic strategy's unseen cards, [shoe, value - 1], before every `stride`th round."""
    shoes = sample_shoes(rules, basic_policy(rules).copy(), num_shoes * stride, seed)
    return shoes[stride - 1 :: stride].astype(np.int64)
