"""Exact values of moves and rounds, for any unseen cards and any rules. See docs/solver.md.

`unseen` is ten counts, ace first and all ten-values last, of the cards not yet seen. `None`
means a full shoe less the cards named in the call. Values are per unit of the original bet.
"""

from bjenv.solver._analysis import TooFewCardsError
from bjenv.solver._values import action_values, dealer_totals, insurance_value, round_value

__all__ = ["TooFewCardsError", "action_values", "dealer_totals", "insurance_value", "round_value"]
