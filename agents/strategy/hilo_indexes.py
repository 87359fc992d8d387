"""The Hi-Lo index plays, the Illustrious 18 and the Fab 4, with the right indexes for a table.

The published indexes are used at the tables that they were made for. Elsewhere, an index is the
whole number that gains most over basic strategy, averaged over the table's hands and true counts.
The hand's own cards are taken into account, because with one deck they are much of the count.
"""

import dataclasses
import functools
import math

import numpy as np

from agents.strategy.agent import basic_policy
from agents.strategy.model import Deviation, Strategy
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
from bjenv.solver.deals import OPENINGS, opening_probabilities

# Don Schlesinger, Blackjack Attack, 3rd edition: six decks, and the dealer stands on soft 17.
_INSURANCE_INDEX = 3
ILLUSTRIOUS_18 = (  # insurance is the first of the 18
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
# The published indexes still hold if a table differs from the standard one only in these rules.
# Any other rule, including one that is added later, causes the indexes to be computed.
_IRRELEVANT_RULES = {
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

_TAGS = np.array(HI_LO.tags)
_TAG_VARIANCE = 40 / 52  # 40 cards of a deck have a tag of +1 or -1
_SWAP = np.array([1, -1, -1, -1, -1, -1, 0, 0, 0, 4])  # replaces five low cards by five high ones
_CANDIDATE_INDEXES = np.arange(-10, 11)
_MAX_HAND_CARDS = 5  # longer hands are too rare to move an index
_NUM_DEPTHS = 10
_Z_SCORES = np.linspace(-4, 4, 65)  # the grid of running counts at one depth
_TIE_BREAK_WEIGHT = 1e-7  # for the counts that a lone player may never meet


@functools.lru_cache(maxsize=64)
def hilo_strategy(rules: Rules) -> Strategy:
    """Return the strategy with those of the plays that are legal and gain at this table."""
    plays = [
        play
        for play in ILLUSTRIOUS_18 + FAB_4
        if rule_queries.opening_moves(rules, play.row, play.up) >> play.move & 1
    ]
    insures = rule_queries.offers_insurance(rules)
    changed = non_default_rules(rules)
    differences = {name: changed[name] for name in changed.keys() - _IRRELEVANT_RULES}
    if differences in ({}, {"surrender": "late"}):  # the published indexes hold
        return Strategy(deviations=tuple(plays), insure=_INSURANCE_INDEX if insures else None)
    fitted = [with_best_index(rules, play) for play in plays]
    insure = _best_index(rules, list(range(ROWS)), ACE, INSURE, DECLINE) if insures else None
    return Strategy(deviations=tuple(play for play in fitted if play), insure=insure)


def with_best_index(rules: Rules, play: Deviation) -> Deviation | None:
    """Return the play with its index for this table, or None if it gains at no index."""
    move_below = STAND if play.move == SPLIT else HIT
    index = _best_index(rules, play.covered_rows(), play.up, play.move, move_below)
    return None if index is None else dataclasses.replace(play, low=index)


def _best_index(rules: Rules, rows: list[int], up: int, move: int, move_below: int) -> int | None:
    """Return the best count from which to make `move`, or None if basic strategy is as good.

    Each hand is solved for a poor, a neutral and a rich shoe. A move's gain at any other count is
    read off the parabola through those three.
    """
    analysis = Analysis(rules, full_shoe(rules) - (np.arange(1, 11) == up), up)
    swap = math.ceil(rules.decks / 2) * _SWAP
    shoes = analysis.shoe + np.outer([-1, 0, 1], swap)
    hands, frequencies, basic_moves = _relevant_hands(analysis, rows, move)
    in_every_shoe = (analysis.hands["cards"][hands] <= shoes.min(axis=0)).all(axis=1)
    hands, frequencies, basic_moves = (x[in_every_shoe] for x in (hands, frequencies, basic_moves))
    if not len(hands):
        return None
    # [shoe, hand, move]
    values = np.array([_move_values(Analysis(rules, shoe, up), hands, move) for shoe in shoes])
    basic_values = values[:, np.arange(len(hands)), basic_moves]
    unseen = analysis.shoe - analysis.hands["cards"][hands]
    true_counts, weights = _true_count_distribution(rules, unseen)
    # x is the number of swaps that gives each count, so the three shoes are at -1, 0 and 1.
    unseen_tags = true_counts * unseen.sum(axis=1)[:, None] / -52
    x = (unseen_tags - (unseen @ _TAGS)[:, None]) / (swap @ _TAGS)

    def weighted_gains(chosen: int) -> Array:  # [hand, count]
        poor, neutral, rich = (values[:, :, chosen] - basic_values)[..., None]
        gains = neutral + x * (rich - poor) / 2 + x**2 * ((rich + poor) / 2 - neutral)
        return np.array(frequencies[:, None] * weights * gains)

    above, below = weighted_gains(move), weighted_gains(move_below)
    totals = [np.where(true_counts >= index, above, below).sum() for index in _CANDIDATE_INDEXES]
    best = int(np.argmax(totals))
    is_interior = 0 < best < len(totals) - 1
    return int(_CANDIDATE_INDEXES[best]) if totals[best] > 0 and is_interior else None


def _relevant_hands(analysis: Analysis, rows: list[int], move: int) -> tuple[Array, Array, Array]:
    """Return the hands that a play affects, how often basic strategy meets each, and its moves."""
    all_hands = analysis.hands
    frequencies = np.zeros(len(all_hands))
    frequencies[[analysis.hand_indexes[cards] for cards in OPENINGS]] = opening_probabilities(
        analysis.shoe
    )
    if move == INSURE:
        hands = np.flatnonzero(frequencies)
        return hands, frequencies[hands], np.full(len(hands), DECLINE)
    legal = legal_moves_by_hand(analysis.rules, analysis.up)
    basic_moves = basic_policy(analysis.rules)[0]["chart"][0, legal, all_hands["row"], analysis.up]
    for size in range(2, _MAX_HAND_CARDS):
        hits = np.flatnonzero(
            (all_hands["size"] == size) & (basic_moves == HIT) & (frequencies > 0)
        )
        unseen = analysis.shoe - all_hands["cards"][hits]
        next_hands = all_hands["after"][hits]  # [hand, value - 1]; negative for a bust
        draws = frequencies[hits, None] * unseen / unseen.sum(axis=1, keepdims=True)
        np.add.at(frequencies, next_hands[next_hands >= 0], draws[next_hands >= 0])
    affected = np.isin(all_hands["row"], rows) & (legal >> move & 1 == 1) & (frequencies > 0)
    hands = np.flatnonzero(affected & np.isin(basic_moves, [move, HIT, STAND]))
    return hands, frequencies[hands], basic_moves[hands]


def _move_values(analysis: Analysis, hands: Array, move: int) -> Array:
    """Return the values, [hand, move], of this move and of those that it may replace."""
    values = np.zeros((len(hands), DECLINE + 1))
    if move == INSURE:
        unseen = analysis.shoe - analysis.hands["cards"][hands]
        values[:, INSURE] = [insurance_gain(cards) for cards in unseen]
        return values
    to_solve = np.append(hands, analysis.after_split(TEN)) if move == SPLIT else hands
    analysis.solve(to_solve, legal_moves_by_hand(analysis.rules, analysis.up))
    values[:, : DOUBLE + 1] = analysis.values[hands]
    if move > DOUBLE:
        values[:, move] = [analysis.move_values(hand, 1 << move)[move] for hand in hands.tolist()]
    return values


def _true_count_distribution(rules: Rules, unseen: Array) -> tuple[Array, Array]:
    """Return the true counts at which each hand is played, [hand, count], and their weights.

    `unseen` is the full shoe less each hand. At each depth, the running count of the earlier
    rounds' cards is taken to be normally distributed.
    """
    cut = cut_card(rules)
    cards = unseen.sum(axis=1)[:, None, None]
    unseen_tags = (unseen @ _TAGS)[:, None, None]
    depths = np.arange(0, max(cut, 1), max(cut / _NUM_DEPTHS, CARDS_PER_ROUND))[:, None]
    dealt = np.minimum(depths, cards - 5)
    stdev = np.sqrt(_TAG_VARIANCE * dealt * (cards - dealt) / (cards - 1))
    # [hand, depth, z-score]
    running = np.rint(unseen_tags * dealt / cards + stdev * _Z_SCORES) - unseen_tags
    counts = true_count(running, cards - dealt, cards - dealt, 0).clip(-15, 15)
    density = np.tile(np.exp(-(_Z_SCORES**2) / 2), len(depths))
    tie_breakers = np.tile(_CANDIDATE_INDEXES + 0.5, (len(unseen), 1))
    weights = np.append(density / density.sum(), [_TIE_BREAK_WEIGHT] * len(_CANDIDATE_INDEXES))
    return np.hstack([counts.reshape(len(unseen), -1), tie_breakers]), weights
