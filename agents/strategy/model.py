"""What a strategy is made of.

Which move a strategy makes. Kernels and agents only look up the tables that are made here.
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
from bjenv.solver.deals import basic_scores

ROUNDINGS = ("floor", "truncate", "round", "exact", "running")  # in the kernel's order


@dataclass(frozen=True)
class CountingMethod:
    """How a player gets from the cards seen to the count that their indexes speak of."""

    system: CountingSystem = HI_LO
    true_count: str = "floor"
    deck_estimate: float = 0.0
    start: float | None = None  # the running count after a shuffle, if it is not the system's

    @classmethod
    def usual(cls, system: CountingSystem) -> "CountingMethod":
        return cls(system, "running" if system.deck_sum else "floor")

    @property
    def uses_true_count(self) -> bool:
        return self.true_count != "running"

    @property
    def name(self) -> str:
        return "true count" if self.uses_true_count else "running count"

    def first(self, decks: int) -> float:
        """The running count after a shuffle."""
        return self.system.initial_count(decks) if self.start is None else self.start

    def running(self, decks: int, unseen: Sequence[int]) -> float:
        shift = self.first(decks) - self.system.initial_count(decks)
        return self.system.running_count(unseen) + shift

    def of(self, decks: int, unseen: Sequence[int]) -> float:
        """The count to play by."""
        return round(float(self.counts_for(decks, np.array([unseen]))[0]), 3)

    def counts_for(self, decks: int, unseen: Array) -> Array:
        """For [shoe, value - 1]. Each is a hair high, so that it has reached an equal index."""
        unseen_by_value, counts = np.zeros((len(unseen), 11)), np.empty(len(unseen))
        unseen_by_value[:, 1:] = unseen
        estimate_counts(self.compiled(decks), unseen_by_value, counts)
        return counts

    def from_running(self, running: float, decks_left: float) -> float:
        """Return the true count, as this method rounds it, for a balanced running count."""
        exact = true_count(running, 52 * decks_left, 52 * decks_left, 0)
        return rounded_count(exact, ROUNDINGS.index(self.true_count))

    def compiled(self, decks: int) -> Array:
        pivot, drift = self.first(decks) + self.system.deck_sum * decks, 0.0
        if (
            self.uses_true_count and self.start is None
        ):  # the system's own true count, which has no drift
            pivot, drift = 0.0, self.system.deck_sum
        rounding = ROUNDINGS.index(self.true_count)
        return np.array(
            [(self.system.tags, pivot, drift, self.deck_estimate, rounding)], COUNTING_METHOD
        )


@dataclass(frozen=True)
class Deviation:
    """Make `move` from the count `low` up and below `high`, where it is legal, and not outside."""

    row: int
    up: int
    move: int
    low: float = -math.inf
    high: float = math.inf

    def covers(self, row: int) -> bool:
        """A total covers a pair too, for when that is not split."""
        return self.row in (row, total_row(row))

    def holds(self, count: float) -> bool:
        return self.low <= count < self.high

    @property
    def indexes(self) -> list[float]:
        return [index for index in (self.low, self.high) if math.isfinite(index)]

    @property
    def condition(self) -> str:
        """Such as "from +2"."""
        ends = (("from", self.low), ("below", self.high))
        words = (f"{word} {count_text(index)}" for word, index in ends if math.isfinite(index))
        return " ".join(words) or "always"

    def __str__(self) -> str:
        hand = f"{hand_text(self.row)} v {value_name(self.up)}"
        return f"{hand}: {MOVES[self.move]} {self.condition}"


@dataclass(frozen=True)
class RampStep:
    """Made from this count up."""

    count: float
    amount: int  # on each spot; 0 sits out
    spots: int = 1

    def __str__(self) -> str:
        if not self.amount:
            return "sit out"
        return f"{self.spots} × {self.amount:,}" if self.spots > 1 else f"{self.amount:,}"


@dataclass(frozen=True)
class ChartCell:
    """Of a chart: its moves, best first. A pair with none is played as its total."""

    row: int
    up: int
    moves: tuple[int, ...]
    needs_das: bool = False  # its split stands only where split hands may double


@dataclass(frozen=True)
class Strategy:
    """As it stands, flat basic strategy."""

    counting: CountingMethod = CountingMethod()
    chart: tuple[ChartCell, ...] = ()  # the cells that it leaves out are basic strategy's
    deviations: tuple[Deviation, ...] = ()
    insure: float | None = None  # from this count up
    bets: tuple[RampStep, ...] = ()  # by ascending count; the first covers all below it too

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


def total_row(row: int) -> int:
    """The row of a pair's total. Any other row is itself."""
    return int(TOTAL[row] + SOFT_ROWS * SOFT[row])


def hand_text(row: int) -> str:
    """As players write it: "16", "A,7" or "8,8"."""
    if row > PAIR_ROWS:
        return ",".join([value_name(row - PAIR_ROWS)] * 2)
    if row <= BUST:
        return str(row)
    return f"A,{TOTAL[row] - 11}" if TOTAL[row] > 12 else f"soft {TOTAL[row]}"


def count_text(count: float) -> str:
    return f"{count:+g}" if count else "0"


_EVERY_LEGAL = range(1 << PLAY_MOVES)
_STAND_OR_HIT = {STAND, HIT}


@functools.lru_cache(maxsize=32)
def compile_strategy(strategy: Strategy, rules: Rules) -> Array:
    """A POLICY, which is shared: copy it to play by it."""
    policy = np.zeros(1, POLICY)
    own, orders = policy[0], move_rankings(strategy.chart, rules)
    own["kind"], own["bets_by_count"] = CHART, bool(strategy.bets)
    own["counting_method"] = strategy.counting.compiled(rules.decks)[0]
    own["insure_from"] = math.inf if strategy.insure is None else strategy.insure
    legal = np.array(_EVERY_LEGAL)[:, None, None, None] >> np.arange(PLAY_MOVES) & 1
    own["chart"][0] = np.where(legal, orders.argsort(axis=-1), PLAY_MOVES).argmin(axis=-1)
    own["indexes"] = math.inf
    for row, up in {(row, play.up) for play in strategy.deviations for row in rows_of(play)}:
        indexes, moves = moves_by_count(orders[row, up], strategy.deviations, row, up, _EVERY_LEGAL)
        own["index_count"][row, up] = len(indexes)
        own["indexes"][row, up, : len(indexes)] = indexes
        own["chart"][: len(moves), :, row, up] = moves
    return policy


@functools.lru_cache(maxsize=64)
def move_rankings(chart: tuple[ChartCell, ...], rules: Rules) -> Array:
    """[row, up, place]: the moves, best first. Where a chart is silent, basic strategy speaks."""
    basic = np.argsort(-basic_scores(rules), axis=-1, kind="stable")
    orders = basic.copy()
    for cell in sorted(chart, key=lambda cell: cell.row):  # totals before pairs
        rest, total = basic[cell.row, cell.up], (total_row(cell.row), cell.up)
        if cell.row > PAIR_ROWS and (orders[total] != basic[total]).any():
            rest = orders[total]
        first = list(cell.moves)
        if cell.needs_das and not rule_queries.doubles_after_split(rules):
            first.remove(SPLIT)
        if not first:
            first = [move for move in rest.tolist() if move != SPLIT]
        legal = rule_queries.opening_moves(rules, cell.row, cell.up)
        if not _says_the_same(first, rest.tolist(), legal):
            rest = np.array([*first, *(move for move in rest if move not in first)])
        orders[cell.row, cell.up] = rest
    return orders


def _says_the_same(first: list[int], order: list[int], legal: int) -> bool:
    """Whether an order begins with these moves, as far as the table allows them."""
    wanted, usual = ([move for move in moves if legal >> move & 1] for moves in (first, order))
    return usual[: len(wanted)] == wanted


def rows_of(play: Deviation) -> list[int]:
    return list(filter(play.covers, range(ROWS)))


def moves_by_count(
    order: Array, plays: Iterable[Deviation], row: int, up: int, legals: Sequence[int]
) -> tuple[list[float], list[list[int]]]:
    """A cell's indexes, and its moves: [indexes reached, each of `legals`]."""
    own, best_first = deviations_for(plays, row, up), order.tolist()
    indexes = sorted({index for play in own for index in play.indexes})
    counts = [-math.inf, *indexes]
    return indexes, [[_move(best_first, own, row, legal, c) for legal in legals] for c in counts]


def deviations_for(plays: Iterable[Deviation], row: int, up: int) -> list[Deviation]:
    """A pair's own play takes the place of its total's for the same choice."""
    covering = [play for play in plays if play.up == up and play.covers(row)]
    own = {max(play.move, HIT) for play in covering if play.row == row}
    return [play for play in covering if play.row == row or max(play.move, HIT) not in own]


def _move(order: list[int], plays: list[Deviation], row: int, legal: int, count: float) -> int:
    """Plays bar moves from the chart's `order`, and add their own. docs/strategies.md says how."""
    made, barred = set(), set()
    for play in plays:
        other = competing_move(order, play)
        if play.holds(count):
            made.add(play.move)
            barred.add(other)
            if play.row > PAIR_ROWS and play.move != SURRENDER:
                barred.add(SPLIT)
        elif other is not None:
            if legal >> other & 1:
                barred.add(play.move)
        elif play.move != HIT or not _can_only_improve(row):
            barred.add(play.move)
    if barred >= _STAND_OR_HIT:  # between a play to hit and one to stand
        barred -= _STAND_OR_HIT
    possible = [move for move in order if legal >> move & 1] or [STAND]
    charts = next((move for move in possible if move not in barred - made), possible[0])
    for move in (SURRENDER, SPLIT, DOUBLE):
        if move in possible and (move in made or move == charts):
            return move
    return next((move for move in (STAND, HIT) if move in made and move in possible), charts)


def competing_move(order: list[int], play: Deviation) -> int | None:
    """The double or split that a play to stand or hit is really about, as in "9 v 3: hit"."""
    rivals = (DOUBLE, SPLIT) if play.row > PAIR_ROWS else (DOUBLE,)
    best_two = [move for move in order if move in (STAND, HIT, *rivals)][:2]
    if play.move not in _STAND_OR_HIT or play.move not in best_two:
        return None
    return next((move for move in best_two if move in rivals), None)


def _can_only_improve(row: int) -> bool:
    return bool(TOTAL[row] <= (17 if SOFT[row] else 11))
