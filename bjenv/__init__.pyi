# The public names. `__init__.py` reads this file, and imports each name when it is first used.

from . import solver, wrappers
from ._actions import Action
from ._cards import Card, parse_cards
from ._core import OBSERVATION_NAMES
from ._counting import COUNTING_SYSTEMS, CountingSystem
from ._env import BlackjackEnv
from ._rules import PRESETS, Rules
from ._table import IllegalMoveError, Table
from ._vector import BlackjackVectorEnv
from ._view import HandView, PlayerView, ShoeView, TableView

__version__: str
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
    "solver",
    "wrappers",
]
