"""Every deal from one shoe, solved.

Total-dependent basic strategy, derived for the rules.
"""

import functools
from dataclasses import dataclass

import numpy as np

from bjenv.engine.hands import OPENING, ROWS, TEN
from bjenv.engine.jit import Array
from bjenv.engine.state import HIT, PLAY_MOVES, SPLIT
from bjenv.game import rule_queries
from bjenv.game.rules import Rules
from bjenv.game.situation import count_values, full_shoe
from bjenv.game.value_estimates import infinite_deck_estimates
from bjenv.solver.analysis import (
    Analysis,
    TooFewCardsError,
    insurance_gain,
    legal_moves_by_hand,
    match_chance,
    payouts,
)

OPENINGS = tuple((low, high) for low in range(1, 11) for high in range(low, 11))
# Two ten-values come twice: as a pair, and last as the unlike ranks that some tables do not split.
DEALS = (*OPENINGS, (TEN, TEN))
_PAIR_OF_TENS, _UNLIKE_TENS = DEALS.index((TEN, TEN)), len(OPENINGS)


@dataclass(frozen=True)
class Deals:
    """Every first decision from one shoe: [up - 1, the player's cards in the order of `DEALS`]."""

    chances: Array  # of the deal and, if the dealer peeks, of no dealer's natural
    values: Array  # [..., move], given no natural after a peek; NaN if the move is not legal
    round_value: float
    insurance_value: float  # what insuring adds to the round, if it is taken just when it pays


def solve_deals(rules: Rules, unseen: Array) -> Deals:
    if unseen.sum() < 4:
        raise TooFewCardsError
    chances = np.zeros((10, len(DEALS)))
    values = np.full((10, len(DEALS), PLAY_MOVES), np.nan)
    total = insurance = 0.0
    for up in np.flatnonzero(unseen).tolist():
        analysis = Analysis(rules, unseen - (np.arange(10) == up), up + 1)
        dealt = np.append(opening_chances(analysis.shoe), 0) * unseen[up] / unseen.sum()
        dealt[_UNLIKE_TENS] = dealt[_PAIR_OF_TENS] * (1 - match_chance(rules, TEN, 1, 1))
        dealt[_PAIR_OF_TENS] -= dealt[_UNLIKE_TENS]
        values[up, :_UNLIKE_TENS] = solve_openings(analysis)
        values[up, _UNLIKE_TENS] = values[up, _PAIR_OF_TENS]
        values[up, _UNLIKE_TENS, SPLIT] = np.nan
        insurable = rule_queries.offers_insurance(rules, up + 1)
        for index in np.flatnonzero(dealt).tolist():
            cards = DEALS[index]
            unplayed = analysis.unplayed_chance(analysis.places[cards])
            peeked = unplayed * payouts(rules).dealers_natural[OPENING[cards]]
            total += dealt[index] * (np.nanmax(values[up, index]) + peeked)
            if insurable:
                insurance += dealt[index] * max(
                    insurance_gain(analysis.shoe - count_values(cards)), 0
                )
            chances[up, index] = dealt[index] * (1 - unplayed)
            values[up, index] /= 1 - unplayed if unplayed < 1 else 1
    return Deals(chances, values, float(total), float(insurance))


def opening_chances(shoe: Array) -> Array:
    low, high = np.transpose(OPENINGS) - 1
    ways = np.where(low == high, shoe[low] * (shoe[low] - 1), 2 * shoe[low] * shoe[high])
    return np.array(ways / (shoe.sum() * (shoe.sum() - 1)))


def solve_openings(analysis: Analysis) -> Array:
    """[opening, move]: NaN if the move is not legal or the hand cannot be dealt."""
    moves = legal_moves_by_hand(analysis.rules, analysis.up)
    possible = np.flatnonzero(opening_chances(analysis.shoe)).tolist()
    hands = [analysis.places[OPENINGS[index]] for index in possible]
    analysis.solve(hands, moves)
    values = np.full((len(OPENINGS), PLAY_MOVES), np.nan)
    for index, hand in zip(possible, hands, strict=True):
        for move, value in analysis.move_values(hand, int(moves[hand])).items():
            values[index, move] = value
    return values


NEVER = -9.0  # the score of a move that a row cannot make
_SWEEPS = 2


@functools.lru_cache(maxsize=64)
def basic_scores(rules: Rules) -> Array:
    """[row, up, move]: basic strategy makes the legal move with the highest score."""
    scores = np.full((ROWS, 11, PLAY_MOVES), NEVER)
    for up in range(1, 11):
        scores[:, up] = _column(Analysis(rules, full_shoe(rules) - (np.arange(1, 11) == up), up))
    return scores


@functools.lru_cache(maxsize=16)
def basic_value_estimates(rules: Rules) -> Array:
    """The guesses by which any policy's luck is measured. They suit a good one best."""
    return infinite_deck_estimates(rules, basic_scores(rules))


def _column(analysis: Analysis) -> Array:
    """Each row averages its two-card hands, as published charts do, and later play follows it."""
    rows, moves = analysis.hands["row"], legal_moves_by_hand(analysis.rules, analysis.up)
    first = np.array([analysis.places[cards] for cards in OPENINGS])
    opening = solve_openings(analysis)
    weights = (np.arange(ROWS)[:, None] == rows[first]) * opening_chances(analysis.shoe)
    weights /= np.maximum(weights.sum(axis=1, keepdims=True), 1e-300)  # [row, opening]
    # A row without two-card hands, such as hard 21, scores 0 throughout, and so stands.
    scores: Array = weights @ np.nan_to_num(opening, nan=NEVER)
    for _ in range(_SWEEPS):
        chosen = scores[rows, : HIT + 1].argmax(axis=1)
        analysis.solve(first, moves, (1 << chosen).astype(np.uint8))
        scores[:, HIT] = weights @ np.where(
            moves[first] >> HIT & 1, analysis.values[first, HIT], NEVER
        )
    return scores
