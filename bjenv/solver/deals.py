"""Solving every opening deal from one shoe, for the value of a round and for basic strategy.

An *opening* is the player's first two card values. A *deal* is an opening and an up card.
"""

import functools
from dataclasses import dataclass

import numpy as np

from bjenv.engine import rulebook
from bjenv.engine.hands import OPENING, ROWS, TEN
from bjenv.engine.jit import Array
from bjenv.engine.luck import ESTIMATE, LUCK_UNIT
from bjenv.engine.shoe import PER_DECK
from bjenv.engine.state import HIT, PLAY_MOVES, SPLIT
from bjenv.game import rule_queries
from bjenv.game.rules import Rules, rules_namespace
from bjenv.game.situation import count_values, full_shoe
from bjenv.game.value_estimates import ESTIMATE_COUNT, estimates_from_values, second_card_states
from bjenv.solver.analysis import (
    Analysis,
    TooFewCardsError,
    insurance_gain,
    legal_moves_by_hand,
    match_probability,
    payouts,
)

OPENINGS = tuple((low, high) for low in range(1, 11) for high in range(low, 11))
# Two ten-values are listed twice: as a pair, and last as two ranks that the table may not split.
DEALS = (*OPENINGS, (TEN, TEN))
_PAIR_OF_TENS = DEALS.index((TEN, TEN))
_MIXED_TENS = len(OPENINGS)
_ILLEGAL_SCORE = -9.0  # below the value of every legal move
_POLICY_ITERATIONS = 2
_VALUE_ITERATIONS = 16  # each carries the payouts back by one card, and longer rounds hardly matter


@dataclass(frozen=True)
class Deals:
    """The solution of every deal from one shoe. Arrays are indexed [up - 1, index in `DEALS`]."""

    probabilities: Array  # the probability that the deal occurs and that no peek ends the round
    values: Array  # [..., move], given that no peek ended the round; NaN for an illegal move
    round_value: float  # with best play and no insurance
    insurance_value: float  # what insuring adds to the round, if it is taken only when it pays


def solve_deals(rules: Rules, unseen: Array) -> Deals:
    """Solve every deal from the unseen cards, or raise `TooFewCardsError`."""
    if unseen.sum() < 4:
        raise TooFewCardsError
    probabilities = np.zeros((10, len(DEALS)))
    values = np.full((10, len(DEALS), PLAY_MOVES), np.nan)
    total = insurance = 0.0
    for up in np.flatnonzero(unseen).tolist():  # the up card's value - 1
        analysis = Analysis(rules, unseen - (np.arange(10) == up), up + 1)
        dealt = np.append(opening_probabilities(analysis.shoe), 0) * unseen[up] / unseen.sum()
        dealt[_MIXED_TENS] = dealt[_PAIR_OF_TENS] * (1 - match_probability(rules, TEN, 1, 1))
        dealt[_PAIR_OF_TENS] -= dealt[_MIXED_TENS]
        values[up, :_MIXED_TENS] = _solve_openings(analysis)
        values[up, _MIXED_TENS] = values[up, _PAIR_OF_TENS]
        values[up, _MIXED_TENS, SPLIT] = np.nan
        insurable = rule_queries.offers_insurance(rules, up + 1)
        for index in np.flatnonzero(dealt).tolist():
            cards = DEALS[index]
            ends_at_peek = analysis.peek_ends_probability(analysis.hand_indexes[cards])
            peek_value = ends_at_peek * payouts(rules).against_natural[OPENING[cards]]
            total += dealt[index] * (np.nanmax(values[up, index]) + peek_value)
            if insurable:
                gain = insurance_gain(analysis.shoe - count_values(cards))
                insurance += dealt[index] * max(gain, 0)
            probabilities[up, index] = dealt[index] * (1 - ends_at_peek)
            if ends_at_peek < 1:
                values[up, index] /= 1 - ends_at_peek
    return Deals(probabilities, values, float(total), float(insurance))


@functools.lru_cache(maxsize=64)
def basic_strategy_scores(rules: Rules) -> Array:
    """Derive total-dependent basic strategy for the rules, as scores of shape [row, up, move].

    The strategy makes the legal move with the highest score.
    """
    scores = np.full((ROWS, 11, PLAY_MOVES), _ILLEGAL_SCORE)
    for up in range(1, 11):
        shoe = full_shoe(rules) - count_values([up])
        scores[:, up] = _basic_scores_by_row(Analysis(rules, shoe, up))
    return scores


@functools.lru_cache(maxsize=16)
def basic_value_estimates(rules: Rules) -> Array:
    """Return the control variate's value estimates for basic strategy and an infinite deck.

    They are valid for any policy, and remove the most variance for one that plays well.
    """
    probabilities = np.tile(PER_DECK.astype(float), (ESTIMATE_COUNT, 1))  # [state, value]
    # After a peek, the dealer's second card cannot be the one that makes a natural.
    for up in range(1, 11):
        probabilities[second_card_states(up), rulebook.peeked_card(rules_namespace(rules), up)] = 0
    probabilities /= probabilities.sum(axis=1, keepdims=True)

    estimates = np.zeros(ESTIMATE_COUNT, ESTIMATE)
    for _ in range(_VALUE_ITERATIONS):
        # A state's value is the mean of its estimate over the next card.
        state_values = (estimates["after"] * probabilities).sum(axis=1) / LUCK_UNIT
        estimates = estimates_from_values(rules, basic_strategy_scores(rules), state_values)
    return estimates


def opening_probabilities(shoe: Array) -> Array:
    low, high = np.transpose(OPENINGS) - 1
    ways = np.where(low == high, shoe[low] * (shoe[low] - 1), 2 * shoe[low] * shoe[high])
    return np.array(ways / (shoe.sum() * (shoe.sum() - 1)))


def _solve_openings(analysis: Analysis) -> Array:
    """Return the values [opening, move], with NaN for illegal moves and impossible openings."""
    moves = legal_moves_by_hand(analysis.rules, analysis.up)
    possible = np.flatnonzero(opening_probabilities(analysis.shoe)).tolist()
    hands = [analysis.hand_indexes[OPENINGS[index]] for index in possible]
    analysis.solve(hands, moves)
    values = np.full((len(OPENINGS), PLAY_MOVES), np.nan)
    for index, hand in zip(possible, hands, strict=True):
        for move, value in analysis.move_values(hand, int(moves[hand])).items():
            values[index, move] = value
    return values


def _basic_scores_by_row(analysis: Analysis) -> Array:
    """Return the scores [row, move] against one up card.

    A row's score is the mean over its two-card hands, as in published charts. Hitting is then
    valued again, with later moves following the chart instead of the exact cards.
    """
    rows = analysis.hands["row"]
    moves = legal_moves_by_hand(analysis.rules, analysis.up)
    opening_hands = np.array([analysis.hand_indexes[cards] for cards in OPENINGS])
    opening_values = _solve_openings(analysis)
    weights = (np.arange(ROWS)[:, None] == rows[opening_hands]) * opening_probabilities(
        analysis.shoe
    )
    weights /= np.maximum(weights.sum(axis=1, keepdims=True), 1e-300)  # [row, opening]
    # A row without two-card hands, such as hard 21, scores 0 throughout, and so stands.
    scores: Array = weights @ np.nan_to_num(opening_values, nan=_ILLEGAL_SCORE)
    for _ in range(_POLICY_ITERATIONS):
        chosen = scores[rows, : HIT + 1].argmax(axis=1)
        analysis.solve(opening_hands, moves, (1 << chosen).astype(np.uint8))
        hit_values = analysis.values[opening_hands, HIT]
        may_hit = moves[opening_hands] >> HIT & 1
        scores[:, HIT] = weights @ np.where(may_hit, hit_values, _ILLEGAL_SCORE)
    return scores
