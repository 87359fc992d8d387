"""Blackjack: the rules, a table, Gymnasium environments and an exact solver.

Importing this package registers `bjenv/Blackjack-v0`. The public names are those in `__all__`
here and in `bjenv.solver`, `bjenv.wrappers`, `bjenv.multiseat` and `bjenv.sb3`.
"""

import gymnasium

from bjenv._actions import Action
from bjenv._cards import Card, parse_cards
from bjenv._core import OBSERVATION_NAMES
from bjenv._counting import COUNTING_SYSTEMS, CountingSystem
from bjenv._env import BlackjackEnv
from bjenv._rules import PRESETS, Rules
from bjenv._table import IllegalMoveError, Table
from bjenv._vector import BlackjackVectorEnv
from bjenv._view import HandView, PlayerView, ShoeView, TableView

__version__ = "0.1.0"
__all__ = [
    "COUNTING_SYSTEMS",
    "OBSERVATION_NAMES",
    "PRESETS",
    "Action",
    "BlackjackEnv",
    "BlackjackVectorEnv",
    "Card",
    "CountingSystem",
    "HandView",
    "IllegalMoveError",
    "PlayerView",
    "Rules",
    "ShoeView",
    "Table",
    "TableView",
    "parse_cards",
]

# The env checks its own calls, so it goes without the two wrappers that would slow every step.
gymnasium.register(
    "bjenv/Blackjack-v0",
    entry_point="bjenv:BlackjackEnv",
    vector_entry_point="bjenv:BlackjackVectorEnv",
    order_enforce=False,
    disable_env_checker=True,
)
