"""What a player should know about a strategy at one table."""

import itertools
import math

import numpy as np

from agents.strategy.files import StrategyFile
from agents.strategy.model import (
    Deviation,
    Strategy,
    count_text,
    hand_text,
    move_rankings,
    moves_by_count,
    rows_of,
)
from agents.strategy.notation import ROWS_BY_KIND
from bjenv.engine.hands import PAIR_ROWS, TOTAL
from bjenv.engine.rulebook import later_moves
from bjenv.game import rule_queries
from bjenv.game.actions import MOVES
from bjenv.game.rules import Rules
from bjenv.game.shoes import cut_card, shuffles_every_round
from bjenv.game.situation import full_shoe

# Every row with a choice in it, but those that only a pair makes.
_NEEDED = [*ROWS_BY_KIND["hard"][1:-1], *ROWS_BY_KIND["soft"][1:-1], *ROWS_BY_KIND["pair"]]
_LONGEST_ROUND = 20  # cards, near enough


def strategy_notes(file: StrategyFile, rules: Rules) -> list[str]:
    strategy, notes = file.strategy, list(file.notes)
    if file.rules and file.rules != rules:
        notes.append(f"it was made for other rules ({file.rules})")
    if strategy.chart and (missing := _left_out(strategy)):
        notes.append(f"basic strategy fills in what its chart leaves out: {missing}")
    reach = _reach(strategy, rules)
    for play in strategy.deviations:
        if cause := _why_never(strategy, play, rules, reach):
            notes.append(f'"{play}" can never happen at this table: {cause}')
    if strategy.insure is not None and not rule_queries.offers_insurance(rules):
        notes.append(f"insurance from {count_text(strategy.insure)} can never happen at this table")
    if len(strategy.bets) > 1 and shuffles_every_round(rules):
        notes.append("this table shuffles before every round, so its bet never changes")
    return [f"{file.name}: {note}" for note in notes]


def _left_out(strategy: Strategy) -> str:
    given = {cell.row for cell in strategy.chart}
    missing = [row for row in _NEEDED if row not in given]
    runs = (
        [row for _, row in run]
        for _, run in itertools.groupby(enumerate(missing), lambda each: each[1] - each[0])
    )
    return "; ".join(" to ".join(map(hand_text, sorted({run[0], run[-1]}))) for run in runs)


def _reach(strategy: Strategy, rules: Rules) -> tuple[float, float]:
    """The lowest and the highest count that the cards dealt from one shoe could make."""
    tags, full = np.array(strategy.counting.system.tags), full_shoe(rules)
    values = np.repeat(np.arange(10), full)[np.repeat(tags, full).argsort()]
    depth = min(cut_card(rules) + _LONGEST_ROUND, len(values) - 1)
    gone = [np.eye(10)[order[:depth]].cumsum(axis=0) for order in (values, values[::-1])]
    counts = strategy.counting.counts_for(rules.decks, full - np.concatenate(gone))
    return float(counts.min()), float(counts.max())


def _why_never(
    strategy: Strategy, play: Deviation, rules: Rules, reach: tuple[float, float]
) -> str | None:
    hands = {row: _legal_moves(rules, row, play.up) for row in rows_of(play)}
    if not any(legal >> play.move & 1 for each in hands.values() for legal in each):
        return f"that hand cannot {MOVES[play.move]}"
    if play.low > reach[1] or play.high <= reach[0]:
        return f"the {strategy.counting.name} never gets there"
    orders = move_rankings(strategy.chart, rules)
    for row, legals in hands.items():
        indexes, moves = moves_by_count(
            orders[row, play.up], strategy.deviations, row, play.up, legals
        )
        for count, made in zip([-math.inf, *indexes], moves, strict=True):
            if play.holds(count) and play.move in made:
                return None
    return "another move always comes first"


def _legal_moves(rules: Rules, row: int, up: int) -> list[int]:
    """As dealt, after a split, and with more cards."""
    dealt = [rule_queries.opening_moves(rules, row, up, hands) for hands in (1, 2)]
    return dealt if row > PAIR_ROWS or TOTAL[row] < 6 else [*dealt, int(later_moves(row))]
