"""A strategy for one table and count, distilled from the advisor.

Choosing the index plays that are worth most.

A play is worth the advisor's gain from its moves, times the bet, over the choices that were met.
"""

import dataclasses
import functools
import math
from collections import defaultdict
from dataclasses import dataclass

import numpy as np

from agents.planning.sampling import (
    DecisionSample,
    EdgeTable,
    RampCandidate,
    Sampler,
    ramp_candidates,
    round_amounts,
)
from agents.strategy.agent import StrategyAgent
from agents.strategy.model import (
    CountingMethod,
    Deviation,
    RampStep,
    Strategy,
    competing_move,
    move_rankings,
    moves_by_count,
    total_row,
)
from bjenv.checks import InputError
from bjenv.engine.hands import ACE, PAIR_ROWS
from bjenv.engine.jit import Array
from bjenv.engine.state import DECLINE, DOUBLE, INSURE, SPLIT, STAND, SURRENDER
from bjenv.game.counting import CountingSystem
from bjenv.game.rules import Rules

_CHOICE_ROUNDS, _FIRST_ROUNDS, _ODDS_ROUNDS = 1_000_000, 1_000_000, 8_000_000
_QUICK_ROUNDS, _QUICK_PLAYS = 300_000, 22
# Of a round's standard deviation: about three errors of the mean, so that the risk holds.
_CAUTION = 1.2e-4


@dataclass(frozen=True)
class BetLimits:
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
    worths: dict[Deviation, float]  # in a round
    insurance_worth: float


def make_plan(
    rules: Rules,
    count: CountingSystem,
    plays: int,
    limits: BetLimits,
    *,
    seed: int = 0,
    others: int = 0,
    workers: int | None = None,
) -> Plan:
    """Plays are weighed by the bets, and bets depend on the plays, so each is chosen twice."""
    surveyor, plain = Sampler(rules, seed, others, workers), Strategy(CountingMethod.usual(count))
    choices = surveyor.choices(_flat(plain, rules), plain.counting, _CHOICE_ROUNDS)
    strategy = plain
    for rounds in (_FIRST_ROUNDS, _ODDS_ROUNDS):
        odds = surveyor.odds(_flat(strategy, rules), plain.counting, rounds)
        staking = _best_staking(odds, limits)
        picks = _best_deviations(rules, choices, _bets_at(choices, odds, staking), plays)
        strategy = _with_picks(plain, picks)
    _check_beaten(staking, odds, limits)
    return Plan(
        dataclasses.replace(strategy, bets=_ramp(odds, staking)),
        {pick.play: pick.worth for pick in picks if pick.play.move != INSURE},
        sum(pick.worth for pick in picks if pick.play.move == INSURE),
    )


@functools.lru_cache(maxsize=32)
def quick_counting_strategy(rules: Rules, count: CountingSystem) -> Strategy:
    """The plays that a counter with a spread of 1 to 8 should learn first. It takes a second."""
    surveyor, plain = Sampler(rules), Strategy(CountingMethod.usual(count))
    choices = surveyor.choices(_flat(plain, rules), plain.counting, _QUICK_ROUNDS)
    odds = surveyor.odds(_flat(plain, rules), plain.counting, _QUICK_ROUNDS)
    bets = _bets_at(choices, odds, _best_staking(odds, BetLimits(1, 8)))
    return _with_picks(plain, _best_deviations(rules, choices, bets, _QUICK_PLAYS))


def rounded_up(bankroll: float) -> int:
    """To two figures, as no more are known."""
    step = 10 ** max(len(str(int(bankroll))) - 2, 0)
    return int(math.ceil(bankroll / step) * step)


def _flat(strategy: Strategy, rules: Rules) -> StrategyAgent:
    return StrategyAgent("plan", rules, (1,), strategy)


def _needs(staking: RampCandidate, limits: BetLimits) -> float:
    cautious = staking.mean - _CAUTION * math.sqrt(staking.variance)
    return limits.bankroll_for(cautious, staking.variance)


def _best_staking(odds: EdgeTable, limits: BetLimits) -> RampCandidate:
    """If none keeps to the limits, the one that comes nearest."""
    every = list(ramp_candidates(odds, limits.amounts)) or list(
        ramp_candidates(odds, [limits.min_bet])
    )
    if all(math.isinf(_needs(each, limits)) for each in every):
        return max(every, key=lambda each: each.mean)
    if limits.bankroll is None:
        return max(every, key=lambda each: each.merit)
    if safe := [each for each in every if _needs(each, limits) <= limits.bankroll]:
        return max(safe, key=lambda each: each.mean)
    return min(every, key=lambda each: _needs(each, limits))


def _check_beaten(staking: RampCandidate, odds: EdgeTable, limits: BetLimits) -> None:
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


def _bets_at(choices: DecisionSample, odds: EdgeTable, staking: RampCandidate) -> Array:
    return np.array(staking.bets[np.searchsorted(odds.levels[1:], choices.opening_counts, "right")])


def _with_picks(plain: Strategy, picks: list["_ScoredDeviation"]) -> Strategy:
    plays = tuple(pick.play for pick in picks if pick.play.move != INSURE)
    insure = next((pick.play.low for pick in picks if pick.play.move == INSURE), None)
    return dataclasses.replace(plain, deviations=plays, insure=insure)


def _ramp(odds: EdgeTable, staking: RampCandidate) -> tuple[RampStep, ...]:
    changes = (np.flatnonzero(np.diff(staking.bets)) + 1).tolist()
    rising = [RampStep(float(odds.levels[place]), int(staking.bets[place])) for place in changes]
    return (RampStep(rising[0].count - 1 if rising else 0.0, int(staking.bets[0])), *rising)


_TOO_LITTLE = 1e-7  # of the average bet, in a round: not worth remembering
# Of the average bet. Rounds that are sat out weigh this much, so an index is right for them too.
_UNPLAYED = 0.01


@dataclass(frozen=True)
class _ScoredDeviation:
    play: Deviation  # insurance is one too, here
    worth: float  # in a round, beside the plays that were picked before it


@dataclass(frozen=True)
class _Hand:
    """The choices with one row, up card and set of legal moves."""

    row: int
    legal: int
    worths: Array  # [count, move]


def _best_deviations(
    rules: Rules, choices: DecisionSample, bets: Array, most: int
) -> list[_ScoredDeviation]:
    """`bets` has each choice's. The best play comes first."""
    counts, cells = _summed(choices, np.maximum(bets, _UNPLAYED * bets.mean()))
    orders, picks = move_rankings((), rules), list[_ScoredDeviation]()

    def best_in(cell: tuple[int, int]) -> _ScoredDeviation | None:
        taken = [pick.play for pick in picks]
        return _best_pick(cells[cell], cell, counts, orders, taken)

    offers = {cell: best_in(cell) for cell in cells}
    least = _TOO_LITTLE * float(bets.mean())
    while len(picks) < most:
        worths = {cell: offer.worth for cell, offer in offers.items() if offer}
        cell = max(worths, key=worths.__getitem__, default=None)
        if cell is None or (offer := offers[cell]) is None or offer.worth <= least:
            break
        picks.append(offer)
        offers[cell] = best_in(cell)
    return picks


def _summed(
    choices: DecisionSample, bets: Array
) -> tuple[Array, dict[tuple[int, int], list[_Hand]]]:
    """The whole counts that were met, and the hands by total (0 for insurance) and up card."""
    counts, places = np.unique(np.floor(choices.counts), return_inverse=True)
    packed = choices.rows << 16 | choices.ups << 8 | choices.legals
    kinds, kind_of = np.unique(packed, return_inverse=True)
    values = np.nan_to_num(choices.values, neginf=0)
    size, slots = len(kinds) * len(counts), kind_of * len(counts) + places
    sums = [np.bincount(slots, bets * column, size) / choices.rounds for column in values.T]
    worths = np.stack(sums, axis=1).reshape(len(kinds), len(counts), -1)
    cells = defaultdict(list)
    for kind, worth in zip(kinds.tolist(), worths, strict=True):
        row, up, legal = kind >> 16, kind >> 8 & 255, kind & 255
        cells[total_row(row), up].append(_Hand(row, legal, worth))
    return counts, cells


def _best_pick(
    hands: list[_Hand], cell: tuple[int, int], counts: Array, orders: Array, taken: list[Deviation]
) -> _ScoredDeviation | None:
    total, up = cell

    def worths_with(*more: Deviation) -> Array:
        """[count]"""
        sums, plays = np.zeros(len(counts)), [*taken, *more]
        for hand in hands:
            if total:
                order = orders[hand.row, up]
                indexes, moves = moves_by_count(order, plays, hand.row, up, [hand.legal])
                made = np.array(moves)[np.searchsorted(indexes, counts, side="right"), 0]
            else:
                insures = any(play.move == INSURE and play.low == -math.inf for play in more)
                made = np.full(len(counts), INSURE if insures else DECLINE)
            sums += hand.worths[np.arange(len(counts)), made]
        return sums

    now, offers = worths_with(), []
    for play in _candidates(hands, total, up, taken):
        if play.move == STAND and any(
            competing_move(orders[h.row, up].tolist(), play) for h in hands
        ):
            continue  # it would say what a play to double says
        inside = worths_with(play) - now
        outside = worths_with(dataclasses.replace(play, low=math.inf)) - now
        before = [np.append(0, gains.cumsum()[:-1]) for gains in (inside, outside)]
        by_index = {"low": inside.sum() - before[0] + before[1]}
        if play.move != INSURE:
            by_index["high"] = before[0] + outside.sum() - before[1]
        for end, worths in by_index.items() if len(counts) > 1 else ():
            place = 1 + int(worths[1:].argmax())
            ends = {"low": -math.inf, "high": math.inf, end: float(counts[place]) + 0.0}
            chosen = dataclasses.replace(play, low=ends["low"], high=ends["high"])
            offers.append(_ScoredDeviation(chosen, float(worths[place])))
    return max(offers, key=lambda offer: offer.worth, default=None)


def _candidates(hands: list[_Hand], total: int, up: int, taken: list[Deviation]) -> list[Deviation]:
    """Plays with no index yet. A hit is where a stand is not, and only a split is for a pair."""
    plays = [] if total else [Deviation(0, ACE, INSURE)]
    for move in (SURRENDER, SPLIT, DOUBLE, STAND) if total else ():
        rows = {hand.row for hand in hands if hand.legal >> move & 1}
        if move == SPLIT:
            plays += [Deviation(row, up, move) for row in rows if row > PAIR_ROWS]
        elif rows:
            plays.append(Deviation(total, up, move))
    done = {(play.row, play.up, play.move) for play in taken}
    return [play for play in plays if (play.row, play.up, play.move) not in done]
