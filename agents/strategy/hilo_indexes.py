"""The Hi-Lo index plays: the Illustrious 18 and the Fab 4, with the indexes for a table.

Working out the Hi-Lo index of a play.

An index is the whole number that wins most, against basic strategy, over the hands and true
counts of the table. The hand's own cards matter: in one deck they are much of the count.
"""

import dataclasses
import functools
import math

import numpy as np

from agents.strategy.agent import basic_chart
from agents.strategy.model import Deviation, Strategy, rows_of
from bjenv.engine.count import true_count
from bjenv.engine.hands import ACE, PAIR_ROWS, ROWS, TEN
from bjenv.engine.jit import Array
from bjenv.engine.state import DECLINE, DOUBLE, HIT, INSURE, SPLIT, STAND, SURRENDER
from bjenv.game import rule_queries
from bjenv.game.counting import HI_LO
from bjenv.game.rules import Rules, non_default_rules
from bjenv.game.shoes import CARDS_PER_ROUND, cut_card
from bjenv.game.situation import full_shoe
from bjenv.solver.analysis import Analysis, insurance_gain, legal_moves_by_hand
from bjenv.solver.deals import OPENINGS, opening_chances

# Don Schlesinger, Blackjack Attack, 3rd edition: six decks, and the dealer stands on soft 17.
INSURE_FROM = 3
ILLUSTRIOUS_18 = (  # with insurance, the first of them
    Deviation(16, 9, STAND, 5),
    Deviation(16, 10, STAND, 0),
    Deviation(15, 10, STAND, 4),
    Deviation(13, 2, STAND, -1),
    Deviation(13, 3, STAND, -2),
    Deviation(12, 2, STAND, 4),
    Deviation(12, 3, STAND, 2),
    Deviation(12, 4, STAND, 0),
    Deviation(12, 5, STAND, -1),
    Deviation(12, 6, STAND, -1),
    Deviation(11, ACE, DOUBLE, 1),
    Deviation(10, 10, DOUBLE, 4),
    Deviation(10, ACE, DOUBLE, 4),
    Deviation(9, 2, DOUBLE, 1),
    Deviation(9, 7, DOUBLE, 4),
    Deviation(PAIR_ROWS + TEN, 5, SPLIT, 5),
    Deviation(PAIR_ROWS + TEN, 6, SPLIT, 5),
)
FAB_4 = (
    Deviation(14, 10, SURRENDER, 3),
    Deviation(15, 10, SURRENDER, 0),
    Deviation(15, 9, SURRENDER, 2),
    Deviation(15, ACE, SURRENDER, 1),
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
        if rule_queries.opening_moves(rules, play.row, play.up) >> play.move & 1
    ]
    insures = rule_queries.offers_insurance(rules)
    if _is_published_for(rules):
        return Strategy(deviations=tuple(legal), insure=INSURE_FROM if insures else None)
    plays = tuple(found for play in legal if (found := with_best_index(rules, play)))
    insure = best_index(rules, list(range(ROWS)), ACE, INSURE, DECLINE) if insures else None
    return Strategy(deviations=plays, insure=insure)


def with_best_index(rules: Rules, play: Deviation) -> Deviation | None:
    otherwise = STAND if play.move == SPLIT else HIT
    index = best_index(rules, rows_of(play), play.up, play.move, otherwise)
    return None if index is None else dataclasses.replace(play, low=index)


def _is_published_for(rules: Rules) -> bool:
    others = {
        name: value
        for name, value in non_default_rules(rules).items()
        if name not in _HARMLESS_RULES
    }
    return others in ({}, {"surrender": "late"})


_TAGS = np.array(HI_LO.tags)
_TILT = np.array([1, -1, -1, -1, -1, -1, 0, 0, 0, 4])  # five high cards for five low ones
_CANDIDATES = np.arange(-10, 11)
_MOST_CARDS = 5  # longer hands are too rare to move an index
_DEPTHS = 10
_DEVIATIONS = np.linspace(-4, 4, 65)  # of the running count at one depth
_UNMET = 1e-7  # the weight of a count that a lone player never meets; it only breaks ties


def best_index(rules: Rules, rows: list[int], up: int, move: int, otherwise: int) -> int | None:
    """None if basic strategy does as well as any index."""
    fresh = Analysis(rules, full_shoe(rules) - (np.arange(1, 11) == up), up)
    tilt = math.ceil(rules.decks / 2) * _TILT
    shoes = fresh.shoe + np.outer([-1, 0, 1], tilt)
    hands, chances, usual = _hands_met(fresh, rows, move)
    cards = fresh.hands["cards"][hands]
    kept = (cards <= shoes.min(axis=0)).all(axis=1)
    hands, chances, usual, cards = hands[kept], chances[kept], usual[kept], cards[kept]
    if not len(hands):
        return None
    values = np.array([_values(Analysis(rules, shoe, up), hands, move) for shoe in shoes])
    unseen = fresh.shoe - cards
    true_counts, weights = _true_counts(rules, unseen)  # [hand, count]
    # How far along the tilt each count lies: the three shoes are at -1, 0 and 1.
    along = (true_counts * unseen.sum(axis=1)[:, None] / -52 - (unseen @ _TAGS)[:, None]) / (
        tilt @ _TAGS
    )

    def gain(chosen: int) -> Array:
        gains = values[:, :, chosen] - values[:, np.arange(len(hands)), usual]
        poor, plain, rich = gains[..., None]
        curve = plain + along * (rich - poor) / 2 + along**2 * ((rich + poor) / 2 - plain)
        return np.array(chances[:, None] * weights * curve)

    above, below = gain(move), gain(otherwise)
    won = [np.where(true_counts >= index, above, below).sum() for index in _CANDIDATES]
    best = int(np.argmax(won))
    return int(_CANDIDATES[best]) if won[best] > 0 and 0 < best < len(won) - 1 else None


def _hands_met(fresh: Analysis, rows: list[int], move: int) -> tuple[Array, Array, Array]:
    """The hands that the play is about, how often basic strategy meets each, and its moves."""
    table, legal = fresh.hands, legal_moves_by_hand(fresh.rules, fresh.up)
    chances = np.zeros(len(table))
    chances[[fresh.places[cards] for cards in OPENINGS]] = opening_chances(fresh.shoe)
    if move == INSURE:
        hands = np.flatnonzero(chances)
        return hands, chances[hands], np.full(len(hands), DECLINE)
    usual = basic_chart(fresh.rules)[legal, table["row"], fresh.up]
    for size in range(2, _MOST_CARDS):
        hitting = np.flatnonzero((table["size"] == size) & (usual == HIT) & (chances > 0))
        left, after = fresh.shoe - table["cards"][hitting], table["after"][hitting]
        reached = chances[hitting, None] * left / left.sum(axis=1, keepdims=True)
        np.add.at(chances, after[after >= 0], reached[after >= 0])
    concerned = np.isin(table["row"], rows) & (legal >> move & 1 == 1) & (chances > 0)
    hands = np.flatnonzero(concerned & np.isin(usual, [move, HIT, STAND]))
    return hands, chances[hands], usual[hands]


def _values(analysis: Analysis, hands: Array, move: int) -> Array:
    """[hand, move], for this move and those that it may replace."""
    values = np.zeros((len(hands), DECLINE + 1))
    if move == INSURE:
        unseen = analysis.shoe - analysis.hands["cards"][hands]
        values[:, INSURE] = [insurance_gain(each) for each in unseen]
        return values
    first = np.append(hands, analysis.after_split(TEN)) if move == SPLIT else hands
    analysis.solve(first, legal_moves_by_hand(analysis.rules, analysis.up))
    values[:, : DOUBLE + 1] = analysis.values[hands]
    if move > DOUBLE:
        values[:, move] = [analysis.move_values(hand, 1 << move)[move] for hand in hands.tolist()]
    return values


def _true_counts(rules: Rules, unseen: Array) -> tuple[Array, Array]:
    """The true counts at which each hand is played, [hand, count], and their shares, [count].

    `unseen` is the full shoe less each hand. At a depth, the count of the earlier rounds' cards
    is taken to be normal.
    """
    cut = cut_card(rules)
    cards, tags = unseen.sum(axis=1)[:, None, None], (unseen @ _TAGS)[:, None, None]
    depths = np.arange(0, max(cut, 1), max(cut / _DEPTHS, CARDS_PER_ROUND))[:, None]
    dealt = np.minimum(depths, cards - 5)
    spread = np.sqrt(40 / 52 * dealt * (cards - dealt) / (cards - 1))
    running = np.rint(tags * dealt / cards + spread * _DEVIATIONS) - tags
    met = (
        true_count(running, cards - dealt, cards - dealt, 0).reshape(len(unseen), -1).clip(-15, 15)
    )
    shares = np.tile(np.exp(-(_DEVIATIONS**2) / 2), len(depths))
    unmet = np.broadcast_to(_CANDIDATES + 0.5, (len(unseen), len(_CANDIDATES)))
    return np.hstack([met, unmet]), np.append(shares / shares.sum(), [_UNMET] * len(_CANDIDATES))
