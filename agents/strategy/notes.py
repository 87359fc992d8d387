"""Notes on a strategy at one table, such as an index play that can never be made there."""

import itertools

import numpy as np

from agents.strategy.files import StrategyFile
from agents.strategy.model import Deviation, Strategy, count_text, hand_text
from agents.strategy.notation import ROWS_BY_KIND, TOTALS, UP_CARDS
from bjenv.engine.state import HIT
from bjenv.game import rule_queries
from bjenv.game.actions import MOVES
from bjenv.game.cards import value_name
from bjenv.game.rules import Rules, describe_rules
from bjenv.game.shoes import shuffles_every_round
from bjenv.game.situation import full_shoe


def strategy_notes(file: StrategyFile, rules: Rules, brief: bool = False) -> list[str]:
    """Return what a player should be told before using a strategy file at this table.

    With `brief`, the plays that can never be made there share one note, for a game's small screen.
    """
    strategy = file.strategy
    notes = []
    if strategy == Strategy() and not file.rules:
        notes.append("it sets nothing, so it is basic strategy with flat bets")
    if file.rules and file.rules != rules:
        notes.append(
            f"it was made for other rules ({file.rules.preset or describe_rules(file.rules)})"
        )
    if strategy.chart and (missing := _describe_gaps(strategy)):
        notes.append(f"basic strategy fills in what its chart leaves out: {missing}")
    reasons = {play: _why_unreachable(strategy, play, rules) for play in strategy.deviations}
    unreachable = [f'"{p}" can never happen at this table: {r}' for p, r in reasons.items() if r]
    if brief and len(unreachable) > 1:
        unreachable = [f"{len(unreachable)} of its plays can never happen at this table"]
    notes += unreachable
    if strategy.insure is not None and not rule_queries.offers_insurance(rules):
        notes.append(f"insurance from {count_text(strategy.insure)} can never happen at this table")
    if len(strategy.bets) > 1 and shuffles_every_round(rules):
        notes.append("this table shuffles before every round, so its bet never changes")
    return [f"{file.name}: {note}" for note in notes]


def _describe_gaps(strategy: Strategy) -> str:
    """Return the rows and the cells that the chart lacks, as in "9 to 10; 12 v 2, 3; A,2"."""
    given = {(cell.row, cell.up) for cell in strategy.chart}
    given |= {(play.row, play.up) for play in strategy.deviations}
    gaps = []
    for rows in ([row for row in rows if row in TOTALS] or rows for rows in ROWS_BY_KIND.values()):
        lacking = {row: [value_name(u) for u in UP_CARDS if (row, u) not in given] for row in rows}
        for ups, (first, *others) in itertools.groupby(rows, lacking.__getitem__):
            hands = " to ".join(map(hand_text, [first, *others[-1:]]))
            if ups:
                gaps.append(hands if len(ups) == len(UP_CARDS) else f"{hands} v {', '.join(ups)}")
    return "; ".join(gaps)


def _why_unreachable(strategy: Strategy, play: Deviation, rules: Rules) -> str | None:
    masks = [rule_queries.opening_moves(rules, row, play.up) for row in play.covered_rows()]
    if play.move > HIT and not any(legal >> play.move & 1 for legal in masks):
        return f"that hand cannot {MOVES[play.move]}"
    # The count is at an extreme when only the cards on one side of some tag are left.
    tags = np.array(strategy.counting.system.tags)
    are_left = np.concatenate([tags <= tags[:, None], tags >= tags[:, None]])
    counts = strategy.counting.estimate_batch(rules.decks, full_shoe(rules) * are_left)
    if play.low > counts.max() or play.high <= counts.min():
        return f"the {strategy.counting.name} never gets there"
    return None
