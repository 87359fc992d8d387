"""Which move a strategy makes. Kernels and agents only look up the tables that are made here."""

import functools
import math
from collections.abc import Iterable, Sequence

import numpy as np

from agents.simulator.policy import CHART, POLICY
from agents.strategies.strategy import Cell, Play, Strategy, total_row
from bjenv.engine.hands import PAIR_ROWS, ROWS, SOFT, TOTAL
from bjenv.engine.jit import Array
from bjenv.engine.state import DOUBLE, HIT, PLAY_MOVES, SPLIT, STAND, SURRENDER
from bjenv.game import rulings
from bjenv.game.rules import Rules
from bjenv.solver.basic import basic_scores

_EVERY_LEGAL = range(1 << PLAY_MOVES)
_STAND_OR_HIT = {STAND, HIT}


@functools.lru_cache(maxsize=32)
def policy_of(strategy: Strategy, rules: Rules) -> Array:
    """A POLICY, which is shared: copy it to play by it."""
    policy = np.zeros(1, POLICY)
    own, orders = policy[0], chart_orders(strategy.chart, rules)
    own["kind"], own["bets_by_count"] = CHART, bool(strategy.bets)
    own["reckoning"] = strategy.counting.compiled(rules.decks)[0]
    own["insure_from"] = math.inf if strategy.insure is None else strategy.insure
    legal = np.array(_EVERY_LEGAL)[:, None, None, None] >> np.arange(PLAY_MOVES) & 1
    own["chart"][0] = np.where(legal, orders.argsort(axis=-1), PLAY_MOVES).argmin(axis=-1)
    own["indexes"] = math.inf
    for row, up in {(row, play.up) for play in strategy.plays for row in rows_of(play)}:
        indexes, moves = moves_by_count(orders[row, up], strategy.plays, row, up, _EVERY_LEGAL)
        own["index_count"][row, up] = len(indexes)
        own["indexes"][row, up, : len(indexes)] = indexes
        own["chart"][: len(moves), :, row, up] = moves
    return policy


@functools.lru_cache(maxsize=64)
def chart_orders(chart: tuple[Cell, ...], rules: Rules) -> Array:
    """[row, up, place]: the moves, best first. Where a chart is silent, basic strategy speaks."""
    basic = np.argsort(-basic_scores(rules), axis=-1, kind="stable")
    orders = basic.copy()
    for cell in sorted(chart, key=lambda cell: cell.row):  # totals before pairs
        rest, total = basic[cell.row, cell.up], (total_row(cell.row), cell.up)
        if cell.row > PAIR_ROWS and (orders[total] != basic[total]).any():
            rest = orders[total]
        first = list(cell.moves)
        if cell.needs_das and not rulings.doubles_after_split(rules):
            first.remove(SPLIT)
        if not first:
            first = [move for move in rest.tolist() if move != SPLIT]
        legal = rulings.opening_moves(rules, cell.row, cell.up)
        if not _says_the_same(first, rest.tolist(), legal):
            rest = np.array([*first, *(move for move in rest if move not in first)])
        orders[cell.row, cell.up] = rest
    return orders


def _says_the_same(first: list[int], order: list[int], legal: int) -> bool:
    """Whether an order begins with these moves, as far as the table allows them."""
    wanted, usual = ([move for move in moves if legal >> move & 1] for moves in (first, order))
    return usual[: len(wanted)] == wanted


def rows_of(play: Play) -> list[int]:
    return list(filter(play.covers, range(ROWS)))


def moves_by_count(
    order: Array, plays: Iterable[Play], row: int, up: int, legals: Sequence[int]
) -> tuple[list[float], list[list[int]]]:
    """A cell's indexes, and its moves: [indexes reached, each of `legals`]."""
    own, best_first = plays_for(plays, row, up), order.tolist()
    indexes = sorted({index for play in own for index in play.indexes})
    counts = [-math.inf, *indexes]
    return indexes, [[_move(best_first, own, row, legal, c) for legal in legals] for c in counts]


def plays_for(plays: Iterable[Play], row: int, up: int) -> list[Play]:
    """A pair's own play takes the place of its total's for the same choice."""
    covering = [play for play in plays if play.up == up and play.covers(row)]
    own = {max(play.move, HIT) for play in covering if play.row == row}
    return [play for play in covering if play.row == row or max(play.move, HIT) not in own]


def _move(order: list[int], plays: list[Play], row: int, legal: int, count: float) -> int:
    """Plays bar moves from the chart's `order`, and add their own. docs/strategies.md says how."""
    made, barred = set(), set()
    for play in plays:
        other = rival(order, play)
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


def rival(order: list[int], play: Play) -> int | None:
    """The double or split that a play to stand or hit is really about, as in "9 v 3: hit"."""
    rivals = (DOUBLE, SPLIT) if play.row > PAIR_ROWS else (DOUBLE,)
    best_two = [move for move in order if move in (STAND, HIT, *rivals)][:2]
    if play.move not in _STAND_OR_HIT or play.move not in best_two:
        return None
    return next((move for move in best_two if move in rivals), None)


def _can_only_improve(row: int) -> bool:
    return bool(TOTAL[row] <= (17 if SOFT[row] else 11))
