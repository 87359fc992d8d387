"""The Hi-Lo index plays: the Illustrious 18 and the Fab 4, with the indexes for a table."""

import dataclasses
import functools

from agents.baselines._best_index import best_index
from agents.strategies.moves import rows_of
from agents.strategies.strategy import Play, Strategy
from bjenv.engine.hands import ACE, PAIR_ROWS, ROWS, TEN
from bjenv.engine.state import DECLINE, DOUBLE, HIT, INSURE, SPLIT, STAND, SURRENDER
from bjenv.game import rulings
from bjenv.game.rules import Rules, changes

# Don Schlesinger, Blackjack Attack, 3rd edition: six decks, and the dealer stands on soft 17.
INSURE_FROM = 3
ILLUSTRIOUS_18 = (  # with insurance, the first of them
    Play(16, 9, STAND, 5),
    Play(16, 10, STAND, 0),
    Play(15, 10, STAND, 4),
    Play(13, 2, STAND, -1),
    Play(13, 3, STAND, -2),
    Play(12, 2, STAND, 4),
    Play(12, 3, STAND, 2),
    Play(12, 4, STAND, 0),
    Play(12, 5, STAND, -1),
    Play(12, 6, STAND, -1),
    Play(11, ACE, DOUBLE, 1),
    Play(10, 10, DOUBLE, 4),
    Play(10, ACE, DOUBLE, 4),
    Play(9, 2, DOUBLE, 1),
    Play(9, 7, DOUBLE, 4),
    Play(PAIR_ROWS + TEN, 5, SPLIT, 5),
    Play(PAIR_ROWS + TEN, 6, SPLIT, 5),
)
FAB_4 = (
    Play(14, 10, SURRENDER, 3),
    Play(15, 10, SURRENDER, 0),
    Play(15, 9, SURRENDER, 2),
    Play(15, ACE, SURRENDER, 1),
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


@functools.lru_cache(maxsize=64)
def hilo_strategy(rules: Rules) -> Strategy:
    """The plays that are legal here. One that gains at no index is left to basic strategy."""
    legal = [
        play
        for play in ILLUSTRIOUS_18 + FAB_4
        if rulings.opening_moves(rules, play.row, play.up) >> play.move & 1
    ]
    insures = rulings.offers_insurance(rules)
    if _is_published_for(rules):
        return Strategy(plays=tuple(legal), insure=INSURE_FROM if insures else None)
    plays = tuple(found for play in legal if (found := worked_out(rules, play)))
    insure = best_index(rules, list(range(ROWS)), ACE, INSURE, DECLINE) if insures else None
    return Strategy(plays=plays, insure=insure)


def worked_out(rules: Rules, play: Play) -> Play | None:
    otherwise = STAND if play.move == SPLIT else HIT
    index = best_index(rules, rows_of(play), play.up, play.move, otherwise)
    return None if index is None else dataclasses.replace(play, low=index)


def _is_published_for(rules: Rules) -> bool:
    others = {name: value for name, value in changes(rules).items() if name not in _HARMLESS_RULES}
    return others in ({}, {"surrender": "late"})
