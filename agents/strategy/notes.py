"""Warnings about a strategy at one table, such as an index play that can never be made there."""

import functools
import itertools
import math

import numpy as np

from agents.strategy.files import StrategyFile
from agents.strategy.model import (
    ChartCell,
    Deviation,
    Strategy,
    count_text,
    hand_text,
    move_rankings,
    moves_by_count,
)
from agents.strategy.notation import ROWS_BY_KIND
from bjenv.engine.hands import PAIR_ROWS, TOTAL
from bjenv.engine.jit import Array
from bjenv.engine.rulebook import later_moves
from bjenv.engine.state import HIT, STAND, SURRENDER
from bjenv.game import rule_queries
from bjenv.game.actions import MOVES
from bjenv.game.cards import value_name
from bjenv.game.rules import Rules
from bjenv.game.shoes import cut_card, shuffles_every_round
from bjenv.game.situation import full_shoe
from bjenv.solver.infinite_deck import values_by_up_card

# The rows of a complete chart. It needs no 21, and no hard 4 or soft 12, which only pairs make.
_EXPECTED_ROWS = [*ROWS_BY_KIND["hard"][1:-1], *ROWS_BY_KIND["soft"][1:-1], *ROWS_BY_KIND["pair"]]
_MAX_ROUND_CARDS = 20  # roughly the most that one round uses
_MAX_CHART_COST = 0.003  # in bets a round; a chart for slightly different rules costs far less
_COSTLIEST_CELLS = 5
_MAX_FILE_NOTES = 12


def strategy_notes(file: StrategyFile, rules: Rules, brief: bool = False) -> list[str]:
    """Return what a player should be told before using a strategy file at this table.

    With `brief`, the plays that can never be made there share one note, for a game's small screen.
    """
    strategy = file.strategy
    notes = list(file.notes[:_MAX_FILE_NOTES])
    if more := len(file.notes) - len(notes):
        notes.append(f"there are {more:,} more notes on its lines")
    if file.rules and file.rules != rules:
        notes.append(f"it was made for other rules ({file.rules})")
    if strategy.chart and (missing := _describe_missing_rows(strategy)):
        notes.append(f"basic strategy fills in what its chart leaves out: {missing}")
    if strategy.chart and (loss := _describe_loss(strategy.chart, rules)):
        notes.append(loss)
    notes += [
        f'"{first}" and "{second}" contradict each other where both apply, '
        f"and the {MOVES[max(first.move, second.move)]} is then made wherever it is legal"
        for first, second in itertools.combinations(strategy.deviations, 2)
        if _contradict(first, second)
    ]
    count_range = _count_range(strategy, rules)
    unreachable = [
        f'"{play}" can never happen at this table: {reason}'
        for play in strategy.deviations
        if (reason := _why_unreachable(strategy, play, rules, count_range))
    ]
    if brief and len(unreachable) > 1:
        unreachable = [f"{len(unreachable)} of its plays can never happen at this table"]
    notes += unreachable
    if strategy.insure is not None and not rule_queries.offers_insurance(rules):
        notes.append(f"insurance from {count_text(strategy.insure)} can never happen at this table")
    if len(strategy.bets) > 1 and shuffles_every_round(rules):
        notes.append("this table shuffles before every round, so its bet never changes")
    return [f"{file.name}: {note}" for note in notes]


def _describe_missing_rows(strategy: Strategy) -> str:
    """Return the rows that the chart lacks, as in "9 to 10; 12; A,2 to A,6"."""
    missing = set(_EXPECTED_ROWS) - {cell.row for cell in strategy.chart}
    starts = sorted(row for row in missing if row - 1 not in missing)
    ends = sorted(row for row in missing if row + 1 not in missing)
    return "; ".join(
        hand_text(start) if start == end else f"{hand_text(start)} to {hand_text(end)}"
        for start, end in zip(starts, ends, strict=True)
    )


@functools.lru_cache(maxsize=32)
def _describe_loss(chart: tuple[ChartCell, ...], rules: Rules) -> str | None:
    """Return a warning if a chart is so much worse than basic strategy that it may be misread."""

    def values(rankings: Array) -> Array:
        return values_by_up_card(rules, -rankings.argsort(axis=-1))

    basic, own = move_rankings((), rules), move_rankings(chart, rules)
    basic_values = values(basic)
    loss = float((basic_values - values(own)).sum())
    if loss <= _MAX_CHART_COST:
        return None
    # A cell affects only its own up card, so changing one row measures all of its cells.
    costs = np.zeros(basic.shape[:2])  # [row, up]
    for row in np.flatnonzero((own != basic).any(axis=(1, 2))):
        changed = basic.copy()
        changed[row] = own[row]
        costs[row] = basic_values - values(changed)
    worst = sorted(np.ndindex(costs.shape), key=lambda cell: -costs[cell])[:_COSTLIEST_CELLS]
    cells = (
        f"{hand_text(row)} v {value_name(up)}: {_move_text(own, rules, row, up)} "
        f"({costs[row, up]:.2%})"
        for row, up in worst
        if costs[row, up] >= 0.00005
    )
    return (
        f"its chart loses about {loss:.1%} of a bet a round against basic strategy, so check that "
        f"it was read as you meant. The costliest cells are {'; '.join(cells)}"
    )


def _move_text(rankings: Array, rules: Rules, row: int, up: int) -> str:
    legal = rule_queries.opening_moves(rules, row, up)
    return str(MOVES[next((move for move in rankings[row, up] if legal >> move & 1), STAND)])


def _contradict(first: Deviation, second: Deviation) -> bool:
    """Return whether two plays call for different moves with the same hand and count."""
    moves = {first.move, second.move}
    # A total's play to stand or hit is for the hands of three cards, which cannot surrender.
    is_fallback = SURRENDER in moves and moves & {STAND, HIT} and first.row <= PAIR_ROWS
    is_same_cell = (first.row, first.up) == (second.row, second.up)
    return is_same_cell and first.overlaps(second) and not is_fallback


def _count_range(strategy: Strategy, rules: Rules) -> tuple[float, float]:
    """Return the lowest and the highest count, which come from a shoe that is sorted by tag."""
    tags = np.array(strategy.counting.system.tags)
    full = full_shoe(rules)
    cards = np.repeat(np.arange(10), full)[np.repeat(tags, full).argsort()]
    depth = min(cut_card(rules) + _MAX_ROUND_CARDS, len(cards) - 1)
    dealt = [np.eye(10)[order[:depth]].cumsum(axis=0) for order in (cards, cards[::-1])]
    counts = strategy.counting.estimate_batch(rules.decks, full - np.concatenate(dealt))
    return float(counts.min()), float(counts.max())


def _why_unreachable(
    strategy: Strategy, play: Deviation, rules: Rules, count_range: tuple[float, float]
) -> str | None:
    masks_by_row = {row: _legal_masks(rules, row, play.up) for row in play.covered_rows()}
    if not any(legal >> play.move & 1 for masks in masks_by_row.values() for legal in masks):
        return f"that hand cannot {MOVES[play.move]}"
    min_count, max_count = count_range
    if play.low > max_count or play.high <= min_count:
        return f"the {strategy.counting.name} never gets there"
    rankings = move_rankings(strategy.chart, rules)
    for row, masks in masks_by_row.items():
        ranking = rankings[row, play.up]
        indexes, moves = moves_by_count(ranking, strategy.deviations, row, play.up, masks)
        for count, moves_at_count in zip([-math.inf, *indexes], moves, strict=True):
            if play.applies_at(count) and play.move in moves_at_count:
                return None
    return "another move always comes first"


def _legal_masks(rules: Rules, row: int, up: int) -> list[int]:
    """Return a hand's legal moves as it is dealt, after a split, and with three cards or more."""
    masks = [rule_queries.opening_moves(rules, row, up, hands) for hands in (1, 2)]
    if row <= PAIR_ROWS and TOTAL[row] >= 6:  # three cards can make this total
        masks.append(int(later_moves(row)))
    return masks
