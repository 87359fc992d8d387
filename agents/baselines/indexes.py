"""The Hi-Lo index plays: the Illustrious 18 and the Fab 4, with the indexes for a table."""

import dataclasses
import functools
from collections.abc import Iterable
from dataclasses import dataclass

from agents.baselines._best_index import best_index
from bjenv.engine.hands import ACE, PAIR_ROWS, ROWS, SOFT, TEN, TOTAL
from bjenv.engine.state import DECLINE, DOUBLE, HIT, INSURE, SPLIT, STAND, SURRENDER
from bjenv.game import rulings
from bjenv.game.rules import Rules, changes


@dataclass(frozen=True)
class Index:
    """Make `move` from this true count up, where it is legal, and not below."""

    row: int | None  # a hard total is its own row; insurance has none
    up: int
    true_count: int
    move: int
    otherwise: int

    def covers(self, row: int) -> bool:
        """A total covers a pair too, for when that is not split."""
        return self.row is None or row == self.row or (TOTAL[row] == self.row and not SOFT[row])


# Don Schlesinger, Blackjack Attack, 3rd edition: six decks, and the dealer stands on soft 17.
ILLUSTRIOUS_18 = (
    Index(None, ACE, 3, INSURE, DECLINE),
    Index(16, 9, 5, STAND, HIT),
    Index(16, 10, 0, STAND, HIT),
    Index(15, 10, 4, STAND, HIT),
    Index(13, 2, -1, STAND, HIT),
    Index(13, 3, -2, STAND, HIT),
    Index(12, 2, 4, STAND, HIT),
    Index(12, 3, 2, STAND, HIT),
    Index(12, 4, 0, STAND, HIT),
    Index(12, 5, -1, STAND, HIT),
    Index(12, 6, -1, STAND, HIT),
    Index(11, ACE, 1, DOUBLE, HIT),
    Index(10, 10, 4, DOUBLE, HIT),
    Index(10, ACE, 4, DOUBLE, HIT),
    Index(9, 2, 1, DOUBLE, HIT),
    Index(9, 7, 4, DOUBLE, HIT),
    Index(PAIR_ROWS + TEN, 5, 5, SPLIT, STAND),
    Index(PAIR_ROWS + TEN, 6, 5, SPLIT, STAND),
)
FAB_4 = (
    Index(14, 10, 3, SURRENDER, HIT),
    Index(15, 10, 0, SURRENDER, HIT),
    Index(15, 9, 2, SURRENDER, HIT),
    Index(15, ACE, 1, SURRENDER, HIT),
)
# A table may differ from the standard one in these, and the published indexes still serve. Any
# other rule, and so any new one, makes them be worked out.
_HARMLESS_RULES = {
    "penetration",
    "blackjack_pays",
    "double_on",
    "double_after_split",
    "max_hands",
    "split_by",
    "resplit_aces",
    "hit_split_aces",
    "insurance",
}


PLAYS = ILLUSTRIOUS_18 + FAB_4


def indexes_for(rules: Rules, plays: Iterable[Index] = PLAYS) -> tuple[Index, ...]:
    """Those that are legal here. One that gains at no index is left to basic strategy."""
    legal = [index for index in plays if _is_legal(rules, index)]
    if _is_published_for(rules):
        return tuple(legal)
    return tuple(found for index in legal if (found := _worked_out(rules, index)))


@functools.lru_cache(maxsize=64 * len(PLAYS))
def _worked_out(rules: Rules, index: Index) -> Index | None:
    rows = list(filter(index.covers, range(ROWS)))
    true_count = best_index(rules, rows, index.up, index.move, index.otherwise)
    return None if true_count is None else dataclasses.replace(index, true_count=true_count)


def _is_legal(rules: Rules, index: Index) -> bool:
    if index.row is None:
        return rulings.offers_insurance(rules)
    return bool(rulings.opening_moves(rules, index.row, index.up) >> index.move & 1)


def _is_published_for(rules: Rules) -> bool:
    others = {name: value for name, value in changes(rules).items() if name not in _HARMLESS_RULES}
    return others in ({}, {"surrender": "late"})
