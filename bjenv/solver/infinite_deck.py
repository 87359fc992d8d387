"""The state values of an infinite deck, by value iteration, as the control variate's estimates.

Evaluations take the luck out with these. No learner and no env may import them.
"""

import numpy as np

from bjenv.engine import rulebook
from bjenv.engine.jit import Array
from bjenv.engine.luck import ESTIMATE, LUCK_UNIT
from bjenv.engine.shoe import PER_DECK
from bjenv.game.rules import Rules, rules_namespace
from bjenv.game.value_estimates import (
    ESTIMATE_COUNT,
    estimates_from_values,
    second_card_states,
)

_ITERATIONS = 16  # each carries the payouts back by one card, and longer rounds hardly matter


def infinite_deck_estimates(rules: Rules, scores: Array) -> Array:
    """Return the estimates for an infinite deck. `scores` is as for `estimates_from_values`."""
    probabilities = np.tile(PER_DECK.astype(float), (ESTIMATE_COUNT, 1))  # [state, value]
    # After a peek, the dealer's second card cannot be the one that makes a natural.
    for up in range(1, 11):
        probabilities[second_card_states(up), rulebook.peeked_card(rules_namespace(rules), up)] = 0
    probabilities /= probabilities.sum(axis=1, keepdims=True)

    estimates = np.zeros(ESTIMATE_COUNT, ESTIMATE)
    for _ in range(_ITERATIONS):
        # A state's value is the mean of its estimate over the next card.
        state_values = (estimates["after"] * probabilities).sum(axis=1) / LUCK_UNIT
        estimates = estimates_from_values(rules, scores, state_values)
    return estimates
