"""Exact values of moves and rounds, for any unseen cards and any rules. See docs/solver.md.

`unseen` is ten counts, ace first and all ten-values last, of the cards not yet seen. `None`
means a full shoe less the cards named in the call. Values are per unit of the original bet.

Users have the names in `__all__`. Other rooms may use every module without an underscore.
"""

from bjenv.solver.analysis import TooFewCardsError
from bjenv.solver.values import action_values, dealer_totals, insurance_value, round_value

__all__ = ["TooFewCardsError", "action_values", "dealer_totals", "insurance_value", "round_value"]
