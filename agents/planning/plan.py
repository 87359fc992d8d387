"""A strategy for one table and count, distilled from the advisor."""

import dataclasses
import functools
import math
from dataclasses import dataclass

import numpy as np

from agents.planning._plays import Pick, best_plays
from agents.planning._ramps import Staking, round_amounts, stakings
from agents.planning._survey import Choices, Odds, Surveyor
from agents.strategies.agent import StrategyAgent
from agents.strategies.strategy import Bet, Counting, Play, Strategy
from bjenv.checks import InputError
from bjenv.engine.jit import Array
from bjenv.engine.state import INSURE
from bjenv.game.counting import CountingSystem
from bjenv.game.rules import Rules

_CHOICE_ROUNDS, _FIRST_ROUNDS, _ODDS_ROUNDS = 1_000_000, 1_000_000, 8_000_000
_QUICK_ROUNDS, _QUICK_PLAYS = 300_000, 22
# Of a round's standard deviation: about three errors of the mean, so that the risk holds.
_CAUTION = 1.2e-4


@dataclass(frozen=True)
class Limits:
    min_bet: int
    max_bet: int
    bankroll: float | None = None  # without one, the ramp has the best SCORE
    risk: float = 0.135  # of ever losing the bankroll
    sit_out: bool = False

    @property
    def amounts(self) -> list[int]:
        return ([0] if self.sit_out else []) + round_amounts(self.min_bet, self.max_bet)

    def bankroll_for(self, mean: float, variance: float) -> float:
        """The least that keeps to the risk."""
        return -math.log(self.risk) * variance / (2 * mean) if mean > 0 else math.inf


@dataclass(frozen=True)
class Plan:
    strategy: Strategy
    worths: dict[Play, float]  # in a round
    insurance_worth: float


def make_plan(
    rules: Rules,
    count: CountingSystem,
    plays: int,
    limits: Limits,
    *,
    seed: int = 0,
    others: int = 0,
    workers: int | None = None,
) -> Plan:
    """Plays are weighed by the bets, and bets depend on the plays, so each is chosen twice."""
    surveyor, plain = Surveyor(rules, seed, others, workers), Strategy(Counting.usual(count))
    choices = surveyor.choices(_flat(plain, rules), plain.counting, _CHOICE_ROUNDS)
    strategy = plain
    for rounds in (_FIRST_ROUNDS, _ODDS_ROUNDS):
        odds = surveyor.odds(_flat(strategy, rules), plain.counting, rounds)
        staking = _best_staking(odds, limits)
        picks = best_plays(rules, choices, _bets_at(choices, odds, staking), plays)
        strategy = _with_picks(plain, picks)
    _check_beaten(staking, odds, limits)
    return Plan(
        dataclasses.replace(strategy, bets=_ramp(odds, staking)),
        {pick.play: pick.worth for pick in picks if pick.play.move != INSURE},
        sum(pick.worth for pick in picks if pick.play.move == INSURE),
    )


@functools.lru_cache(maxsize=32)
def counters_strategy(rules: Rules, count: CountingSystem) -> Strategy:
    """The plays that a counter with a spread of 1 to 8 should learn first. It takes a second."""
    surveyor, plain = Surveyor(rules), Strategy(Counting.usual(count))
    choices = surveyor.choices(_flat(plain, rules), plain.counting, _QUICK_ROUNDS)
    odds = surveyor.odds(_flat(plain, rules), plain.counting, _QUICK_ROUNDS)
    bets = _bets_at(choices, odds, _best_staking(odds, Limits(1, 8)))
    return _with_picks(plain, best_plays(rules, choices, bets, _QUICK_PLAYS))


def rounded_up(bankroll: float) -> int:
    """To two figures, as no more are known."""
    step = 10 ** max(len(str(int(bankroll))) - 2, 0)
    return int(math.ceil(bankroll / step) * step)


def _flat(strategy: Strategy, rules: Rules) -> StrategyAgent:
    return StrategyAgent("plan", rules, (1,), strategy)


def _needs(staking: Staking, limits: Limits) -> float:
    cautious = staking.mean - _CAUTION * math.sqrt(staking.variance)
    return limits.bankroll_for(cautious, staking.variance)


def _best_staking(odds: Odds, limits: Limits) -> Staking:
    """If none keeps to the limits, the one that comes nearest."""
    every = list(stakings(odds, limits.amounts)) or list(stakings(odds, [limits.min_bet]))
    if all(math.isinf(_needs(each, limits)) for each in every):
        return max(every, key=lambda each: each.mean)
    if limits.bankroll is None:
        return max(every, key=lambda each: each.merit)
    if safe := [each for each in every if _needs(each, limits) <= limits.bankroll]:
        return max(safe, key=lambda each: each.mean)
    return min(every, key=lambda each: _needs(each, limits))


def _check_beaten(staking: Staking, odds: Odds, limits: Limits) -> None:
    bets, needed = f"bets of {limits.min_bet:,} to {limits.max_bet:,}", _needs(staking, limits)
    if math.isinf(needed):
        best = f"loses {-100 * staking.mean:,.2f} in 100 rounds"
        remedy = "No count that comes up gives you the edge"
        if (odds.edges > 0).any():
            remedy = "Try a wider spread" + ("" if limits.sit_out else ", or sitting out")
        raise InputError(
            f"this table cannot be beaten with {bets}: the best ramp "
            f"{best if staking.mean < 0 else 'about breaks even'}. {remedy}"
        )
    if limits.bankroll is not None and needed > limits.bankroll:
        raise InputError(
            f"this table cannot be beaten with {bets} and a bankroll of {limits.bankroll:,.0f}: "
            f"a risk of {100 * limits.risk:.3g}% needs about {rounded_up(needed):,}"
        )


def _bets_at(choices: Choices, odds: Odds, staking: Staking) -> Array:
    return np.array(staking.bets[np.searchsorted(odds.levels[1:], choices.opening_counts, "right")])


def _with_picks(plain: Strategy, picks: list[Pick]) -> Strategy:
    plays = tuple(pick.play for pick in picks if pick.play.move != INSURE)
    insure = next((pick.play.low for pick in picks if pick.play.move == INSURE), None)
    return dataclasses.replace(plain, plays=plays, insure=insure)


def _ramp(odds: Odds, staking: Staking) -> tuple[Bet, ...]:
    changes = (np.flatnonzero(np.diff(staking.bets)) + 1).tolist()
    rising = [Bet(float(odds.levels[place]), int(staking.bets[place])) for place in changes]
    return (Bet(rising[0].count - 1 if rising else 0.0, int(staking.bets[0])), *rising)
