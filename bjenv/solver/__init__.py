"""Exact values of moves and rounds, for any unseen cards and any rules. See docs/solver.md.

A value is an expected win per unit of the original bet. `unseen` is ten counts of the cards not yet
seen, ace first and all ten-values last. `None` means a full shoe less the cards named in the call.

Only the names in `__all__` are public. Other subpackages may use every module here.
"""

from bjenv.solver.analysis import TooFewCardsError
from bjenv.solver.values import action_values, dealer_totals, insurance_value, round_value

__all__ = ["TooFewCardsError", "action_values", "dealer_totals", "insurance_value", "round_value"]
