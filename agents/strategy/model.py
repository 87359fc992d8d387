"""The parts of a strategy, and their compilation into the lookup tables that agents play by.

A hand is identified by its `row` in a chart, as `bjenv.engine.hands` numbers them. A ranking lists
the moves of one cell of the chart, best first.
"""

import functools
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from agents.simulator.policy import CHART, POLICY
from bjenv.engine.count import COUNTING_METHOD, estimate_counts, rounded_count, true_count
from bjenv.engine.hands import BUST, PAIR_ROWS, ROWS, SOFT, SOFT_ROWS, TOTAL
from bjenv.engine.jit import Array
from bjenv.engine.state import DOUBLE, HIT, PLAY_MOVES, SPLIT, STAND, SURRENDER
from bjenv.game import rule_queries
from bjenv.game.actions import MOVES
from bjenv.game.cards import value_name
from bjenv.game.counting import HI_LO, CountingSystem
from bjenv.game.rules import Rules
from bjenv.solver.deals import basic_strategy_scores

ROUNDINGS = ("floor", "truncate", "round", "exact", "running")  # as bjenv.engine.count numbers them
_ALL_LEGAL_MASKS = range(1 << PLAY_MOVES)
_STAND_AND_HIT = {STAND, HIT}
_EXACT_STEP = 0.001


@dataclass(frozen=True)
class CountingMethod:
    """How a player gets from the cards seen to the count that their indexes refer to."""

    system: CountingSystem = HI_LO
    true_count: str = "floor"  # one of `ROUNDINGS`; with "running", the running count is used
    deck_estimate: float = 0.0  # the decks left are judged to a multiple of this; 0 is exact
    start: float | None = None  # the running count after a shuffle; None is the system's own

    @classmethod
    def default(cls, system: CountingSystem) -> "CountingMethod":
        """Return the default method: the floored true count, or the running count if unbalanced."""
        return cls(system, "running" if system.deck_sum else "floor")

    @property
    def uses_true_count(self) -> bool:
        return self.true_count != "running"

    @property
    def name(self) -> str:
        return "true count" if self.uses_true_count else "running count"

    @property
    def step(self) -> float:
        """The difference between one count and the next. For an exact count, it is nominal."""
        if self.uses_true_count:
            return _EXACT_STEP if self.true_count == "exact" else 1.0
        terms = (*self.system.tags, self.start or 0)
        return next((s for s in (1.0, 0.5) if not any(term % s for term in terms)), _EXACT_STEP)

    def count_after(self, count: float) -> float:
        """Return the lowest count above this one that the method can give."""
        return round(float(np.floor(count / self.step + 1e-9) + 1) * self.step, 9)

    def initial_count(self, decks: int) -> float:
        """Return the running count after a shuffle."""
        return self.system.initial_count(decks) if self.start is None else self.start

    def running_count(self, decks: int, unseen: Sequence[int]) -> float:
        """Return the running count when these cards are still unseen."""
        shift = self.initial_count(decks) - self.system.initial_count(decks)
        return self.system.running_count(unseen) + shift

    def estimate(self, decks: int, unseen: Sequence[int]) -> float:
        """Return the count that the player plays by when these cards are still unseen."""
        return round(float(self.estimate_batch(decks, np.array([unseen]))[0]), 3)

    def estimate_batch(self, decks: int, unseen: Array) -> Array:
        """Return the count to play by for each shoe in `unseen`, [shoe, value - 1].

        Each count is slightly high, so that rounding errors cannot leave it below an equal index.
        """
        unseen_by_value = np.zeros((len(unseen), 11))
        unseen_by_value[:, 1:] = unseen
        counts = np.empty(len(unseen))
        estimate_counts(self.compiled(decks), unseen_by_value, counts)
        return counts

    def from_running(self, running: float, decks_left: float) -> float:
        """Return the true count, as this method rounds it, for a balanced running count."""
        exact = true_count(running, 52 * decks_left, 52 * decks_left, 0)
        return rounded_count(exact, ROUNDINGS.index(self.true_count))

    def compiled(self, decks: int) -> Array:
        """Return the method as an array of one `COUNTING_METHOD` record."""
        if self.uses_true_count and self.start is None:
            # This is the system's own true count, which corrects for an unbalanced count's drift.
            pivot, drift = 0.0, self.system.deck_sum
        else:
            pivot, drift = self.initial_count(decks) + self.system.deck_sum * decks, 0.0
        rounding = ROUNDINGS.index(self.true_count)
        return np.array(
            [(self.system.tags, pivot, drift, self.deck_estimate, rounding)], COUNTING_METHOD
        )


@dataclass(frozen=True)
class Deviation:
    """An index play: `move` is made, where it is legal, if and only if `low` <= count < `high`."""

    row: int
    up: int
    move: int
    low: float = -math.inf
    high: float = math.inf

    def __str__(self) -> str:
        hand = f"{hand_text(self.row)} v {value_name(self.up)}"
        return f"{hand}: {MOVES[self.move]} {self.condition}"

    @property
    def indexes(self) -> list[float]:
        """The finite ends of its range of counts."""
        return [index for index in (self.low, self.high) if math.isfinite(index)]

    @property
    def condition(self) -> str:
        """Its range of counts in words, such as "from +2"."""
        ends = (("from", self.low), ("below", self.high))
        words = (f"{word} {count_text(index)}" for word, index in ends if math.isfinite(index))
        return " ".join(words) or "always"

    def covers(self, row: int) -> bool:
        """Return whether it is about this hand. A total also covers a pair that is not split."""
        return self.row in (row, total_row(row))

    def covered_rows(self) -> list[int]:
        return [row for row in range(ROWS) if self.covers(row)]

    def applies_at(self, count: float) -> bool:
        return self.low <= count < self.high


@dataclass(frozen=True)
class RampStep:
    """The bet that is made from a count up."""

    count: float
    amount: int  # on each spot; 0 sits out
    spots: int = 1

    def __str__(self) -> str:
        if not self.amount:
            return "sit out"
        return f"{self.spots} × {self.amount:,}" if self.spots > 1 else f"{self.amount:,}"


@dataclass(frozen=True)
class ChartCell:
    row: int
    up: int
    moves: tuple[int, ...]  # best first; basic strategy gives any hit or stand that they lack
    needs_das: bool = False  # whether it splits only where split hands may double


@dataclass(frozen=True)
class Strategy:
    """A complete way to play and bet. The defaults give basic strategy with flat bets."""

    counting: CountingMethod = CountingMethod()
    chart: tuple[ChartCell, ...] = ()  # the cells that replace those of basic strategy
    deviations: tuple[Deviation, ...] = ()
    insure: float | None = None  # the count from which insurance is taken, or None for never
    bets: tuple[RampStep, ...] = ()  # by ascending count; the first also covers all lower counts

    @property
    def uses_count(self) -> bool:
        return bool(self.deviations) or self.insure is not None or len(self.bets) > 1

    @property
    def amounts(self) -> tuple[int, ...]:
        return tuple(sorted({bet.amount for bet in self.bets}))

    @property
    def max_spots(self) -> int:
        return max((bet.spots for bet in self.bets), default=1)

    def bet_at(self, count: float) -> RampStep:
        return next((bet for bet in reversed(self.bets) if count >= bet.count), self.bets[0])


@functools.lru_cache(maxsize=32)
def compile_strategy(strategy: Strategy, rules: Rules) -> Array:
    """Return an array of one `POLICY` record. It is cached, so copy it before simulating."""
    policies = np.zeros(1, POLICY)
    policy = policies[0]
    policy["kind"] = CHART
    policy["bets_by_count"] = bool(strategy.bets)
    policy["counting_method"] = strategy.counting.compiled(rules.decks)[0]
    policy["insure_from"] = math.inf if strategy.insure is None else strategy.insure
    policy["indexes"] = math.inf

    # Without index plays, each cell has the legal move with the lowest rank.
    rankings = move_rankings(strategy.chart, rules)
    ranks = rankings.argsort(axis=-1)  # [row, up, move]
    is_legal = np.array(_ALL_LEGAL_MASKS)[:, None, None, None] >> np.arange(PLAY_MOVES) & 1
    policy["chart"][0] = np.where(is_legal, ranks, PLAY_MOVES).argmin(axis=-1)

    plays = strategy.deviations
    for row, up in {(row, play.up) for play in plays for row in play.covered_rows()}:
        indexes, moves = moves_by_count(rankings[row, up], plays, row, up, _ALL_LEGAL_MASKS)
        policy["index_count"][row, up] = len(indexes)
        policy["indexes"][row, up, : len(indexes)] = indexes
        policy["chart"][: len(moves), :, row, up] = moves
    return policies


@functools.lru_cache(maxsize=64)
def move_rankings(chart: tuple[ChartCell, ...], rules: Rules) -> Array:
    """Return every cell's ranking, [row, up, rank]. Basic strategy fills the chart's gaps."""
    basic = np.argsort(-basic_strategy_scores(rules), axis=-1, kind="stable")
    rankings = basic.copy()
    given = {(cell.row, cell.up) for cell in chart}
    # Totals come first, because a pair falls back on its total if the chart has changed that.
    for cell in sorted(chart, key=lambda cell: cell.row):
        preferred = list(cell.moves)
        if cell.needs_das and not rule_queries.doubles_after_split(rules):
            preferred.remove(SPLIT)
        total = (total_row(cell.row), cell.up)
        follows_total = (rankings[total] != basic[total]).any() or (
            total in given and not preferred
        )
        ranking = (rankings[total] if follows_total else basic[cell.row, cell.up]).tolist()
        if not preferred:  # the cell says no: to splitting a pair, or to surrendering a total
            declined = SPLIT if cell.row > PAIR_ROWS else SURRENDER
            preferred = [move for move in ranking if move != declined]
        elif preferred[-1] == DOUBLE or (preferred == [SURRENDER] and cell.row <= PAIR_ROWS):
            preferred.append(next(move for move in ranking if move in _STAND_AND_HIT))
        legal = rule_queries.opening_moves(rules, cell.row, cell.up)
        if not _starts_with(ranking, preferred, legal):
            ranking = preferred + [move for move in ranking if move not in preferred]
        rankings[cell.row, cell.up] = ranking
    return rankings


def moves_by_count(
    ranking: Array, plays: Iterable[Deviation], row: int, up: int, legal_masks: Sequence[int]
) -> tuple[list[float], list[list[int]]]:
    """Return a cell's indexes in ascending order, and its moves, [indexes reached, legal mask]."""
    cell_plays = deviations_for(plays, row, up)
    indexes = sorted({index for play in cell_plays for index in play.indexes})
    best_first = ranking.tolist()
    moves = [
        [_choose_move(best_first, cell_plays, row, legal, count) for legal in legal_masks]
        for count in [-math.inf, *indexes]
    ]
    return indexes, moves


def deviations_for(plays: Iterable[Deviation], row: int, up: int) -> list[Deviation]:
    """Return the plays for a cell. A pair's play overrides its total's play for the same move."""
    covering = [play for play in plays if play.up == up and play.covers(row)]
    overridden = {play.move for play in covering if play.row == row}
    if overridden & _STAND_AND_HIT:  # these are two sides of one decision
        overridden |= _STAND_AND_HIT
    return [play for play in covering if play.row == row or play.move not in overridden]


def competing_move(ranking: list[int], play: Deviation) -> int | None:
    """Return the double or split that a play to stand or hit replaces, if there is one.

    For example, "9 v 3: hit below -1" chooses between hitting and doubling, not standing.
    """
    rivals = (DOUBLE, SPLIT) if play.row > PAIR_ROWS else (DOUBLE,)
    best_two = [move for move in ranking if move in (STAND, HIT, *rivals)][:2]
    if play.move not in _STAND_AND_HIT or play.move not in best_two:
        return None
    return next((move for move in best_two if move in rivals), None)


def total_row(row: int) -> int:
    """Return the row of a pair's total. Any other row is returned unchanged."""
    return int(TOTAL[row] + SOFT_ROWS * SOFT[row])


def hand_text(row: int) -> str:
    """Return a hand as players write it: "16", "A,7" or "8,8"."""
    if row > PAIR_ROWS:
        return ",".join([value_name(row - PAIR_ROWS)] * 2)
    if row <= BUST:
        return str(row)
    return f"A,{TOTAL[row] - 11}" if TOTAL[row] > 12 else f"soft {TOTAL[row]}"


def count_text(count: float) -> str:
    """Return a count as players write it: "+2", "0" or "-1.5"."""
    return f"{count:+g}" if count else "0"


def _starts_with(ranking: list[int], prefix: list[int], legal: int) -> bool:
    """Return whether a ranking starts with these moves, if illegal moves are ignored in both."""
    ranking, prefix = ([move for move in moves if legal >> move & 1] for moves in (ranking, prefix))
    return ranking[: len(prefix)] == prefix


def _choose_move(
    ranking: list[int], plays: list[Deviation], row: int, legal: int, count: float
) -> int:
    """Combine a cell's ranking with its plays, as "Plays" in docs/strategies.md describes."""
    called_for, barred = set(), set()
    for play in plays:
        rival = competing_move(ranking, play)
        if play.applies_at(count):
            called_for.add(play.move)
            if rival is not None:
                barred.add(rival)
            if play.row > PAIR_ROWS and play.move != SURRENDER:
                barred.add(SPLIT)
        elif rival is not None:
            if legal >> rival & 1:
                barred.add(play.move)
        elif not (play.move == HIT and _hit_cannot_hurt(row)):
            barred.add(play.move)
    if barred >= _STAND_AND_HIT:  # the count lies between a play to hit and a play to stand
        barred -= _STAND_AND_HIT
    barred -= called_for

    legal_moves = [move for move in ranking if legal >> move & 1] or [STAND]
    chart_move = next((move for move in legal_moves if move not in barred), legal_moves[0])
    for move in (SURRENDER, SPLIT, DOUBLE):
        if move in legal_moves and (move in called_for or move == chart_move):
            return move
    for move in (STAND, HIT):
        if move in legal_moves and move in called_for:
            return move
    return chart_move


def _hit_cannot_hurt(row: int) -> bool:
    return bool(TOTAL[row] <= (17 if SOFT[row] else 11))
