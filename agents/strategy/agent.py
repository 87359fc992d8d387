"""An agent that follows a strategy.

Basic strategy, and the shoes that it meets.
"""

import math
from typing import Any, Self, SupportsFloat

import numpy as np

from agents.policies.agent import Advice, Agent
from agents.policies.decisions import unseen_in
from agents.simulator.run import Ramp, sample_shoes
from agents.strategy.model import Strategy, compile_strategy
from bjenv.checks import InputError
from bjenv.engine.jit import Array
from bjenv.engine.state import DECLINE, FIRST_BET, INSURE
from bjenv.game.rules import Rules
from bjenv.game.situation import Unseen


class StrategyAgent(Agent):
    def __init__(self, name: str, rules: Rules, bets: tuple[int, ...], strategy: Strategy) -> None:
        super().__init__(name, rules, bets)
        if missing := [amount for amount in strategy.amounts if amount not in bets]:
            raise InputError(
                f"{name} makes its own bets, and {missing[0]:,} is not among those allowed; "
                "change its [bets], or leave the allowed bets out"
            )
        self.strategy, self.observed_count = strategy, strategy.counting.system
        self._policy = compile_strategy(strategy, rules)
        self.min_observe = "shoe" if strategy.uses_count else "hand"

    def advise_bet(
        self,
        unseen: Unseen = None,
        bankroll: SupportsFloat | None = None,
        *,
        min_bet: int | None = None,
        max_bet: int | None = None,
    ) -> Advice:
        """A strategy's own bet is made as it is written, but for the limits and the bankroll."""
        advice = super().advise_bet(unseen, bankroll, min_bet=min_bet, max_bet=max_bet)
        if not self.strategy.bets:
            return advice
        bet = self.strategy.bet_at(self._counts(self._next_shoe(unseen)[None])[0])
        chips = math.inf if bankroll is None else float(bankroll)
        amount = bet.amount
        if amount and (min_bet or max_bet):
            amount = int(min(max(amount, min_bet or 0), max_bet or math.inf, chips))
        elif amount > chips:
            amount = advice.bet or 0
        spots = int(min(bet.spots, chips / amount)) if amount else 1
        return Advice("bet", bet=amount, spots=spots)

    def move_at(self, row: int, up: int, legal: int, count: float) -> int:
        """At a count as the strategy reckons it."""
        return int(self.moves_at(np.array([row]), np.array([up]), np.array([legal]), count)[0])

    def moves_at(self, rows: Array, ups: Array, legals: Array, counts: Array | float) -> Array:
        policy = self._policy[0]
        reached = (np.reshape(counts, (-1, 1)) >= policy["indexes"][rows, ups]).sum(axis=1)
        moves = policy["chart"][reached, legals & 31, rows, ups]
        insurance = np.where(counts >= policy["insure_from"], INSURE, DECLINE)
        return np.array(np.where(legals >> INSURE & 1, insurance, moves))

    def _counts(self, unseen: Array) -> Array:
        if not self.strategy.uses_count:
            return np.zeros(len(unseen))
        return self.strategy.counting.counts_for(self.rules.decks, unseen)

    def move_scores(self, decisions: Array, observations: Array | None = None) -> Array:
        counts = self._counts(unseen_in(decisions))
        moves = self.moves_at(decisions["row"], decisions["up"], decisions["legal"], counts)
        return np.array(np.eye(FIRST_BET)[moves])

    def game_settings(self) -> dict[str, Any]:
        count = {"count": self.strategy.counting.system} if self.strategy.uses_count else {}
        return super().game_settings() | count

    def _copy_for(self, rules: Rules, bets: tuple[int, ...]) -> Self:
        return type(self)(self.name, rules, bets, self.strategy)

    def preferred_bets(self, decisions: Array, observations: Array | None = None) -> Array:
        if not self.strategy.bets:
            return super().preferred_bets(decisions, observations)
        ramp, counts = self.bet_ramp(), self._counts(unseen_in(decisions))
        return np.array(ramp.bets[np.searchsorted(ramp.steps, counts, side="right")])

    def bet_ramp(self) -> Ramp:
        if not (bets := self.strategy.bets):
            return super().bet_ramp()
        return Ramp(
            np.array([bet.amount for bet in bets], np.int64),
            np.array([bet.count for bet in bets[1:]], float),
            np.array([bet.spots for bet in bets]) if self.strategy.max_spots > 1 else None,
        )

    def compiled(self) -> Array:
        return self._policy.copy()


BASIC = Strategy()


def basic_agent(name: str, rules: Rules, bets: tuple[int, ...]) -> StrategyAgent:
    return StrategyAgent(name, rules, bets, BASIC)


def basic_policy(rules: Rules) -> Array:
    return compile_strategy(BASIC, rules)


def typical_shoes(rules: Rules, count: int, seed: int = 0, apart: int = 1) -> Array:
    """[shoe, value - 1]: the unseen cards before rounds that basic strategy plays."""
    shoes = sample_shoes(rules, basic_policy(rules).copy(), count * apart, seed)
    return shoes[apart - 1 :: apart].astype(np.int64)


def basic_chart(rules: Rules) -> Array:
    """[legal moves as bits, row, up]: the move to make."""
    return np.array(basic_policy(rules)["chart"][0, 0])
