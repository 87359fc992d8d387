"""Distilling the advisor into index plays and a bet ramp, for one table and counting system.

The index plays are chosen greedily. A play's gain is the change that its moves make to the
advisor's values, times the bet, summed over a sample of decisions. While they are chosen, insurance
is treated as one more index play.
"""

import dataclasses
import functools
import math
from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass

import numpy as np

from agents.evaluation.results import required_bankroll
from agents.planning.sampling import (
    INSURANCE_ROW,
    DecisionSample,
    EdgeTable,
    RampCandidate,
    Sampler,
    bet_steps,
    ramp_candidates,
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

_DECISION_ROUNDS = 1_000_000  # to sample decisions
_FIRST_PASS_ROUNDS = 1_000_000  # to measure the edge at each count, without index plays
_EDGE_ROUNDS = 8_000_000  # to measure it again, with them
_QUICK_ROUNDS, _QUICK_PLAYS = 300_000, 22
# A ramp's mean is lowered by this many standard deviations of a round before its risk is computed.
# That is about three standard errors, so that the risk holds on fresh shoes too.
_SAFETY_MARGIN = 1.2e-4
_BANKROLL_MARGIN = 1.02  # with the bankroll that a refusal names, the plays may differ a little
# A play that gains less than this share of the average bet per round is not worth remembering.
_MIN_GAIN = 1e-7
# A round that is sat out weighs this share of the average bet, so that an index is right there too.
_SAT_OUT_WEIGHT = 0.01


@dataclass(frozen=True)
class BetLimits:
    min_bet: int  # other than sitting out
    max_bet: int
    bankroll: float | None = None  # with one, win the most within `risk`; else get the best SCORE
    risk: float = 0.135  # the acceptable probability of ever losing the bankroll
    sit_out: bool = False

    @property
    def amounts(self) -> list[int]:
        """The amounts that a ramp may bet. A high risk alone would allow more than the bankroll."""
        max_bet = int(min(self.max_bet, self.bankroll or math.inf))
        return ([0] if self.sit_out else []) + bet_steps(self.min_bet, max_bet)


@dataclass(frozen=True)
class Plan:
    """A strategy, and the gain per round from each of its index plays and from insurance."""

    strategy: Strategy
    gains: dict[Deviation, float]
    insurance_gain: float


@dataclass(frozen=True)
class _DecisionGroup:
    """The sampled decisions that share a row, an up card and their legal moves."""

    row: int
    legal: int
    values: Array  # [count, move]: the sum of the advisor's value times the bet, per round


def make_plan(
    rules: Rules,
    count: CountingSystem,
    max_plays: int,
    limits: BetLimits,
    *,
    seed: int = 0,
    others: int = 0,
    workers: int | None = None,
) -> Plan:
    """Choose the best index plays and bet ramp, or refuse a table that they cannot beat."""
    if limits.bankroll is not None and limits.bankroll < limits.min_bet:
        raise InputError(
            f"a bankroll of {limits.bankroll:,.0f} does not cover the smallest bet, "
            f"{limits.min_bet:,}"
        )
    sampler = Sampler(rules, seed, others, workers)
    counting = CountingMethod.default(count)
    strategy = Strategy(counting)
    sample = sampler.decisions(_flat_bettor(strategy, rules), _DECISION_ROUNDS)
    # The plays are weighted by the bets, and the bets depend on the plays, so there are two passes.
    for rounds in (_FIRST_PASS_ROUNDS, _EDGE_ROUNDS):
        table = sampler.edges_by_count(_flat_bettor(strategy, rules), rounds)
        ramp = _best_ramp(table, limits)
        gains = _best_deviations(rules, sample, table, ramp, max_plays)
        strategy = _build_strategy(counting, gains)
    _check_beatable(ramp, table, limits)
    return Plan(
        dataclasses.replace(strategy, bets=_ramp_steps(table, ramp)),
        {play: gains[play] for play in strategy.deviations},
        sum(gain for play, gain in gains.items() if play.move == INSURE),
    )


@functools.lru_cache(maxsize=32)
def quick_counting_strategy(rules: Rules, count: CountingSystem) -> Strategy:
    """Return the index plays to learn first with a spread of 1 to 8. It takes about a second."""
    sampler = Sampler(rules)
    counting = CountingMethod.default(count)
    agent = _flat_bettor(Strategy(counting), rules)
    sample = sampler.decisions(agent, _QUICK_ROUNDS)
    table = sampler.edges_by_count(agent, _QUICK_ROUNDS)
    ramp = _best_ramp(table, BetLimits(1, 8))
    return _build_strategy(counting, _best_deviations(rules, sample, table, ramp, _QUICK_PLAYS))


def round_up_bankroll(bankroll: float) -> int:
    """Round a bankroll up to two significant figures, which is all that the estimate supports."""
    step = 10 ** max(len(str(int(bankroll))) - 2, 0)
    return int(math.ceil(bankroll / step) * step)


def _flat_bettor(strategy: Strategy, rules: Rules) -> StrategyAgent:
    return StrategyAgent("plan", rules, (1,), strategy)


def _build_strategy(counting: CountingMethod, chosen: Collection[Deviation]) -> Strategy:
    plays = tuple(play for play in chosen if play.move != INSURE)
    insure = next((play.low for play in chosen if play.move == INSURE), None)
    return Strategy(counting, deviations=plays, insure=insure)


def _best_ramp(table: EdgeTable, limits: BetLimits) -> RampCandidate:
    """Return the best ramp within the limits, or else the one that comes nearest to them."""
    ramps = list(ramp_candidates(table, limits.amounts))
    if not ramps:  # every candidate would sit out every round
        ramps = list(ramp_candidates(table, [limits.min_bet]))
    if all(math.isinf(_safe_bankroll(ramp, limits)) for ramp in ramps):
        return max(ramps, key=lambda ramp: ramp.mean)
    if limits.bankroll is None:
        return max(ramps, key=lambda ramp: ramp.mean / math.sqrt(ramp.variance))  # as SCORE ranks
    if affordable := [ramp for ramp in ramps if _safe_bankroll(ramp, limits) <= limits.bankroll]:
        return max(affordable, key=lambda ramp: ramp.mean)
    return min(ramps, key=lambda ramp: _safe_bankroll(ramp, limits))


def _safe_bankroll(ramp: RampCandidate, limits: BetLimits) -> float:
    """Return the bankroll that a ramp needs, allowing for the error in its mean."""
    cautious_mean = ramp.mean - _SAFETY_MARGIN * math.sqrt(ramp.variance)
    return required_bankroll(cautious_mean, ramp.variance, limits.risk)


def _check_beatable(ramp: RampCandidate, table: EdgeTable, limits: BetLimits) -> None:
    if limits.bankroll is not None and _safe_bankroll(ramp, limits) > limits.bankroll:
        # A small bankroll also caps the bets, so ask which bankroll would do without that cap.
        unlimited = dataclasses.replace(limits, bankroll=None)
        ramps = [*ramp_candidates(table, unlimited.amounts), ramp]
        ramp = min(ramps, key=lambda each: (_safe_bankroll(each, limits), -each.mean))
    needed = _safe_bankroll(ramp, limits)
    bets = f"with bets of {limits.min_bet:,} to {limits.max_bet:,}"
    if math.isinf(needed):
        outcome = "about breaks even"
        if ramp.mean < 0:
            outcome = f"loses {-100 * ramp.mean:,.2f} in 100 rounds"
        remedy = "No count that comes up gives you the edge"
        if (table.edges > 0).any():
            remedy = "Try a wider spread" + ("" if limits.sit_out else ", or sitting out")
        raise InputError(f"this table cannot be beaten {bets}: the best ramp {outcome}. {remedy}")
    if limits.bankroll is not None and max(needed, ramp.bets.max()) > limits.bankroll:
        enough = round_up_bankroll(_BANKROLL_MARGIN * max(needed, ramp.bets.max()))
        raise InputError(
            f"this table can be beaten {bets}, but a risk of {100 * limits.risk:.3g}% needs a "
            f"bankroll of about {enough:,}, not {limits.bankroll:,.0f}"
        )


def _ramp_steps(table: EdgeTable, ramp: RampCandidate) -> tuple[RampStep, ...]:
    changes = (np.flatnonzero(np.diff(ramp.bets)) + 1).tolist()
    raises = [RampStep(float(table.bins[i]), int(ramp.bets[i])) for i in changes]
    lowest = RampStep(raises[0].count - 1 if raises else 0.0, int(ramp.bets[0]))
    return (lowest, *raises)


def _best_deviations(
    rules: Rules, sample: DecisionSample, table: EdgeTable, ramp: RampCandidate, max_plays: int
) -> dict[Deviation, float]:
    """Choose the plays that gain most, best first, each with its gain over those before it."""
    # What the ramp would have bet on the round of each sampled decision.
    bets = ramp.bets[np.searchsorted(table.bins[1:], sample.betting_counts, "right")]
    counts, groups = _group_decisions(sample, np.maximum(bets, _SAT_OUT_WEIGHT * bets.mean()))
    rankings = move_rankings((), rules)
    min_gain = _MIN_GAIN * float(bets.mean())
    cells = [_CellSearch(total, up, groups[total, up], counts, rankings) for total, up in groups]
    # A play affects only its own cell, so only that cell is searched again once it is chosen.
    gains = {cell: cell.new_plays() for cell in cells}
    chosen: dict[Deviation, float] = {}
    while len(chosen) < max_plays and any(gains.values()):
        candidates = ((gain, play, cell) for cell in cells for play, gain in gains[cell].items())
        gain, play, cell = max(candidates, key=lambda candidate: candidate[0])
        if gain <= min_gain:
            break
        chosen[play] = gain
        cell.plays.append(play)
        gains[cell] = cell.new_plays()
    return chosen


def _group_decisions(
    sample: DecisionSample, bets: Array
) -> tuple[Array, dict[tuple[int, int], list[_DecisionGroup]]]:
    """Return the whole counts that came up, and the groups by their total's row and up card."""
    counts, count_index = np.unique(np.floor(sample.counts), return_inverse=True)
    packed = sample.rows << 16 | sample.ups << 8 | sample.legal  # `unique` is faster in 1-D
    keys, key_index = np.unique(packed, return_inverse=True)
    bins = key_index * len(counts) + count_index
    sums = [
        np.bincount(bins, bets * move_values, len(keys) * len(counts)) / sample.rounds
        for move_values in np.nan_to_num(sample.values, neginf=0).T
    ]
    values_by_key = np.stack(sums, axis=1).reshape(len(keys), len(counts), -1)
    cells = defaultdict(list)
    for key, values in zip(keys.tolist(), values_by_key, strict=True):
        row, up, legal = key >> 16, key >> 8 & 255, key & 255
        cells[total_row(row), up].append(_DecisionGroup(row, legal, values))
    return counts, cells


@dataclass(eq=False)
class _CellSearch:
    """The search for index plays in one cell: a total, with its pair, and an up card."""

    total: int  # the total's row, or `INSURANCE_ROW`
    up: int
    groups: list[_DecisionGroup]
    counts: Array  # the whole counts that came up, ascending, which are the possible indexes
    rankings: Array  # basic strategy's `move_rankings`
    plays: list[Deviation] = dataclasses.field(default_factory=list)  # those chosen so far

    def new_plays(self) -> dict[Deviation, float]:
        """Return each play, with its best index, and what it adds to those already chosen."""
        if len(self.counts) < 2:
            return {}
        indexes = self.counts[1:] + 0.0  # never -0.0
        current = self._values(self.plays)
        scored = {}
        for play in self._candidates():
            # A play changes the moves outside its range too, because it bars its move there.
            never = dataclasses.replace(play, low=math.inf)
            inside = self._values([*self.plays, play]) - current
            outside = self._values([*self.plays, never]) - current
            # Entry i of these is the gain at the counts below indexes[i].
            inside_below, outside_below = inside.cumsum()[:-1], outside.cumsum()[:-1]

            gains = inside.sum() - inside_below + outside_below
            from_index = dataclasses.replace(play, low=float(indexes[gains.argmax()]))
            scored[from_index] = float(gains.max())
            if play.move != INSURE:
                gains = inside_below + outside.sum() - outside_below
                below_index = dataclasses.replace(play, high=float(indexes[gains.argmax()]))
                scored[below_index] = float(gains.max())
        return scored

    def _candidates(self) -> list[Deviation]:
        """Return the plays that could be added, with no index yet.

        None is a hit, because a play to stand covers that. Only a split is specific to a pair.
        """
        if self.total == INSURANCE_ROW:
            return [] if self.plays else [Deviation(INSURANCE_ROW, ACE, INSURE)]
        plays = []
        for move in (SURRENDER, SPLIT, DOUBLE, STAND):
            rows = {group.row for group in self.groups if group.legal >> move & 1}
            if move == SPLIT:
                plays += [Deviation(row, self.up, move) for row in rows if row > PAIR_ROWS]
            elif rows:
                plays.append(Deviation(self.total, self.up, move))
        chosen = {(play.row, play.move) for play in self.plays}
        return [
            play
            for play in plays
            if (play.row, play.move) not in chosen and not self._mirrors_a_double(play)
        ]

    def _mirrors_a_double(self, play: Deviation) -> bool:
        """Return whether this is a play to stand that a play to double would express as well."""
        rankings = (self.rankings[group.row, self.up].tolist() for group in self.groups)
        return any(competing_move(ranking, play) is not None for ranking in rankings)

    def _values(self, plays: list[Deviation]) -> Array:
        """Return the value of the cell's decisions at each count, if these plays are followed."""
        values = np.zeros(len(self.counts))
        for group in self.groups:
            values += group.values[np.arange(len(self.counts)), self._moves(group, plays)]
        return values

    def _moves(self, group: _DecisionGroup, plays: list[Deviation]) -> Array:
        if self.total == INSURANCE_ROW:
            insures = [any(play.applies_at(count) for play in plays) for count in self.counts]
            return np.where(insures, INSURE, DECLINE)
        ranking = self.rankings[group.row, self.up]
        indexes, moves = moves_by_count(ranking, plays, group.row, self.up, [group.legal])
        indexes_reached = np.searchsorted(indexes, self.counts, side="right")
        return np.take(np.ravel(moves), indexes_reached)
